"""Reading small inputs, and staging their releases, without the command line."""

import csv
import io
from pathlib import Path
from random import Random

import numpy as np
import pytest

from arhide.errors import InputError
from arhide.io.source import Source
from arhide.layouts.dataset import ReleaseOptions
from arhide.layouts.options import ReadOptions
from arhide.layouts.reading import read_dataset
from arhide.model.edits import Edits
from tests.commands import expand_lines

PRODUCTS = ["basil", "flour", "olive oil", "raisins", "salt", "walnuts", "yeast"]


def read(data, **options):
    """Read a path, a frame, lists, bytes, or text in the shorthand of `expand_lines`."""
    if isinstance(data, str):
        data = expand_lines(data).encode()
    if isinstance(data, bytes):
        data = Source("data", io.BytesIO(data), options.get("encoding", "utf-8"))
    return read_dataset(data, ReadOptions(**options))


def capture_error(data, **options):
    """Return the InputError that reading raises."""
    with pytest.raises(InputError) as raised:
        read(data, **options)
    return raised.value


def list_baskets(dataset):
    return dataset.database.to_baskets()


def render_notes(dataset):
    return "\n".join(note.render("cli") for note in dataset.notes)


def encode_csv(rows, **format_options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | format_options).writerows(rows)
    return text.getvalue().encode()


def stage(dataset, removals=(), insertions=(), **options):
    """Stage a release. Each removal or insertion is a row and a label."""
    changes = sorted(
        [*((*edit, False) for edit in removals), *((*edit, True) for edit in insertions)]
    )
    labels = sorted({*dataset.database.labels, *(label for _, label, _ in changes)})
    edits = Edits(
        np.array([row for row, _, _ in changes], np.int32),
        np.array([labels.index(label) for _, label, _ in changes], np.int32),
        np.array([is_insertion for _, _, is_insertion in changes], bool),
    )
    return dataset.stage_release(edits, ReleaseOptions(item_labels=labels, **options))


def get_bytes(release):
    return b"".join(release.iter_bytes())


def save_release(release, path):
    """Write a staged release in the format that `path` selects, and return the path."""
    Path(path).write_bytes(get_bytes(release.convert_release(path)))
    return Path(path)


def draw_baskets(count=40, seed=0):
    """Return sorted baskets of two to five of `PRODUCTS`."""
    random = Random(seed)
    return [sorted(random.sample(PRODUCTS, random.randint(2, 5))) for _ in range(count)]
