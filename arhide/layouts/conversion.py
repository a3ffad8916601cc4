"""A release that has no columns of its own, such as FIMI, in a table format."""

import polars as pl

from arhide.io.source import PathLike
from arhide.io.values import split_into_lists
from arhide.layouts.dataset import NO_EDITS, FileDataset, ReleaseOptions
from arhide.layouts.detection import read_basket_lists
from arhide.layouts.options import ReadOptions
from arhide.layouts.pairs import Pairs
from arhide.layouts.tabular import check_conversion


def convert_to_baskets(release: FileDataset, output_name: PathLike) -> FileDataset:
    """Stage `release` in the layout `baskets`, in the format that `output_name` selects."""
    pairs = Pairs.from_database(release.database)
    lists = split_into_lists(pl.Series(pairs.labels)[pairs.items], pairs.count_lengths())
    dataset = read_basket_lists(lists, ReadOptions("baskets"))
    converted = dataset.stage_release(NO_EDITS, ReleaseOptions(output_name=output_name))
    return check_conversion(converted, release)
