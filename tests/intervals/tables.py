"""Small tables for the tests."""

import numpy as np

from arhide.intervals.dataset import read_dataset
from arhide.intervals.options import IntervalOptions
from arhide.intervals.table import RankedColumn, RankedTable
from datasets import SAMPLES

STAFF = SAMPLES / "staff.csv"
STAFF_RULE = "overtime in [11, 32] ==> sick days in [10, 17]"
WEAK_STAFF_RULE = "age in [30, 40] ==> commute km in [5, 10]"
# Mines one template instead of 15, for tests that do not look at the other rules.
ONE_TEMPLATE = {"templates": "overtime ==> sick days"}


def build_table(values):
    """Return a table with the columns x, y and optionally z."""
    columns = {
        name: RankedColumn.from_values(name, column.copy())
        for name, column in zip("xyz", values.T, strict=False)
    }
    return RankedTable("table", len(values), columns)


def draw_small_pair(seed):
    """Return two dependent columns with few distinct values, some of them missing."""
    rng = np.random.default_rng(seed)
    row_count = rng.integers(2, 40)
    first = rng.integers(0, 5, row_count)
    is_copied = rng.random(row_count) < rng.random()
    second = np.where(is_copied, first, rng.integers(0, 5, row_count)) ** 2
    values = np.column_stack([first, second]).astype(float)
    values[1:][rng.random((row_count - 1, 2)) < 0.05] = np.nan
    return values


def draw_correlated(row_count, column_count, seed=0):
    rng = np.random.default_rng(seed)
    return 1.5 * rng.normal(size=(row_count, 1)) + rng.normal(size=(row_count, column_count))


def read_text(directory, text, **options):
    (directory / "t.csv").write_bytes(text.encode())
    return read_dataset(directory / "t.csv", IntervalOptions(**options))


def to_box(rule):
    """Return the bounds of a rule as the oracle takes them."""
    return tuple(
        bound for condition in rule.conditions for bound in (condition.low, condition.high)
    )
