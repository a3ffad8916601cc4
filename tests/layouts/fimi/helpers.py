"""FIMI datasets from text, for the tests of this package."""

from arhide.io.source import Source
from arhide.layouts.dataset import ReleaseOptions
from arhide.layouts.fimi.dataset import read_fimi
from arhide.layouts.indexing import build_database
from arhide.layouts.options import ReadOptions
from arhide.model.edits import Edits


def read_text(text, layout="fimi", **options):
    return read_fimi(Source.from_bytes("data", [text.encode()]), ReadOptions(layout, **options))


def compute_edits(dataset, baskets):
    """Return the edits that turn `dataset` into `baskets`, which have no new items."""
    target = build_database(baskets).with_labels(dataset.database.labels)
    return Edits.from_difference(dataset.database, target)


def stage_baskets(dataset, baskets, **options):
    return dataset.stage_release(compute_edits(dataset, baskets), ReleaseOptions(**options))


def get_text(release):
    return b"".join(release.iter_bytes()).decode()


def list_sets(database):
    return list(map(set, database.to_baskets()))
