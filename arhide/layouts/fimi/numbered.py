"""Any dataset as numbered FIMI for other tools, with the item names in a `.names` file."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, count

from arhide.errors import InputError, Option
from arhide.io.file_formats import get_output_format
from arhide.io.output import OutputBatch
from arhide.io.source import PathLike, Source
from arhide.layouts.dataset import FileDataset, ReleaseOptions
from arhide.layouts.fimi import comments
from arhide.layouts.fimi.dataset import FimiDataset
from arhide.layouts.fimi.parser import parse_source
from arhide.layouts.fimi.rows import apply_edits, order_rows
from arhide.layouts.fimi.writer import FimiDialect, encode_lines
from arhide.model.edits import Edits

_INT32_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")  # other tools store an item in 32 bits
_OPTION = Option("output_format", "fimi")


class NumberedRelease(FimiDataset):
    """A staged release in numbered FIMI, which is published together with its `.names` file."""

    def convert_release(self, output_name: PathLike) -> NumberedRelease:
        if get_output_format(output_name) in ("parquet", "xlsx", "jsonl"):
            raise InputError(t"{output_name}: {_OPTION} writes plain text. End the name in .dat.")
        return self

    def stage_output(self, batch: OutputBatch, path: PathLike) -> FileDataset:
        release = super().stage_output(batch, path)
        for names_path in list_names_paths(path, self.database.labels):
            batch.add_file(names_path, [comments.encode_item_names(self.content.names)])
        return release


def stage_numbered_release(
    original: FileDataset, edits: Edits, options: ReleaseOptions
) -> NumberedRelease:
    """Do what `original.stage_release` does, but write numbered FIMI.

    Parameters
    ----------
    original
        A dataset in any layout.
    edits
        The edits to apply.
    options
        How to write the release. The items of a numbered `previous` keep their numbers.
    """
    name = f"the release of {original.name}"
    database, source_rows = order_rows(apply_edits(original.database, edits, options), options)
    labels = list(compress(database.labels, database.counts))
    for label in labels:
        if re.search(r"[\r\n]|\A[ \t\v\f]|[ \t\v\f]\Z|\A\Z", label):
            raise InputError(
                f"{name}: a .names file cannot contain {label!r}. Remove line breaks and padding."
            )
    previous_names = (
        options.previous.content.names if isinstance(options.previous, FimiDataset) else {}
    )
    numbers = assign_numbers(labels, previous_names, database.labels)
    names = {str(numbers[label]): label for label in sorted(labels, key=numbers.__getitem__)}
    tokens = [str(numbers.get(label, "")) for label in database.labels]
    source = Source.from_bytes(name, encode_lines(database, tokens, FimiDialect()))
    release = NumberedRelease(parse_source(source, names))
    release.source_rows = source_rows
    return release.convert_release(options.output_name or "")


def assign_numbers(
    labels: Sequence[str], previous_names: Mapping[str, str], original_labels: Iterable[str]
) -> dict[str, int]:
    """Return a number for each of `labels`.

    A label keeps the number that `previous_names` gives it. A label that is a number keeps that,
    and no other label takes a number from `original_labels`, so no number can mean two items.

    >>> assign_numbers(["007", "2", "jam", "tea"], {"1": "tea"}, ["2", "4"])
    {'007': 3, '2': 2, 'jam': 5, 'tea': 1}
    """
    names = {label: label for label in original_labels} | dict(previous_names)
    ordered = [*(token for token in names if token not in previous_names), *previous_names]
    fixed = {names[token]: int(token) for token in filter(_INT32_NUMBER.fullmatch, ordered)}
    reserved = set(fixed.values())
    unused = (number for number in count(1) if number not in reserved)
    return {label: fixed[label] if label in fixed else next(unused) for label in labels}


def get_names_path(release_path: PathLike) -> str:
    """Return the path of the `.names` file that belongs to a numbered release."""
    return f"{os.fspath(release_path)}.names"


def list_names_paths(release_path: PathLike, labels: Sequence[str]) -> list[str]:
    """Return the `.names` file to write. Standard output has none, so `labels` must be numbers."""
    if release_path != "-":
        return [get_names_path(release_path)]
    if not all(map(_INT32_NUMBER.fullmatch, labels)):
        raise InputError(
            t"{_OPTION} writes a .names file beside the release, so it cannot write to standard "
            t"output. Name an output file."
        )
    return []


def read_numbered(path: PathLike) -> FimiDataset:
    """Read the numbered release at `path`, with the names in its `.names` file."""
    names_source = Source.open(get_names_path(path))
    names = comments.parse_item_names(
        names_source.read_text().encode().splitlines(), names_source.name
    )
    return FimiDataset(parse_source(Source.open(path), names))
