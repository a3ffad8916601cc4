"""The validation of a parsed result: what was read as items must be plausible as items.

The same checks apply whether the layout was detected or named, and to each suggestion that an
error makes. The module does not import polars, because FIMI files are validated too.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import compress, pairwise, takewhile
from operator import eq

import numpy as np

from arhide.errors import InputError, MessageLike, UnsupportedError, format_list
from arhide.model.arrays import Floats
from arhide.model.database import Database

MIN_SAMPLE_ROWS = 20  # in fewer rows, a pattern can occur by chance
ITEM_SEPARATORS = "|;,\u3001\uff0c\uff1b"  # also the ideographic and full-width forms

_MIN_AGREEMENT = 0.9  # the fraction of the rows in which a pattern must hold
_MAX_UNBALANCED_FRACTION = 0.2  # of the item occurrences; a few real names are truncated
_MAX_CHECKED_LABELS = 1000  # the most frequent ones
_MAX_DIGITS = 20  # of a row number
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})([ T]\d\d?:\d\d.*)?")
_QUANTITY_AFFIX = re.compile(r"^\d+ ?[x\u00d7*] | [x\u00d7*] ?\d+$")


class InvalidResultError(InputError):
    """The data was probably read in the wrong way, so other options are worth trying.

    `columns` are the names or numbers of the columns that were read as items and contain none.
    """

    def __init__(self, cause: MessageLike, columns: Sequence[str] = ()) -> None:
        super().__init__(cause)
        self.columns = columns


def check_item_columns(
    name: str, rows: Sequence[Sequence[str]], references: Mapping[int, str]
) -> None:
    """Reject baskets whose leading cells are row numbers, lengths, measurements or dates.

    Parameters
    ----------
    name
        The name of the data, for the message.
    rows
        The cells of the first rows, as written.
    references
        The name or number by which an option selects each item column, by the column's index.
    """
    baskets = [[row[column] for column in references if column < len(row)] for row in rows]
    if len(baskets := list(filter(any, baskets))) < MIN_SAMPLE_ROWS:
        return
    descriptions = list(
        takewhile(bool, (_describe_non_items(baskets, index) for index in range(len(references))))
    )
    if 0 < len(descriptions) < len(references):
        columns = list(references.values())[: len(descriptions)]
        examples = format_list([basket[0] for basket in baskets[:3]])
        raise InvalidResultError(
            f'{name}: the column "{columns[0]}" contains {descriptions[0]}, not items: {examples}.',
            columns,
        )


def _describe_non_items(baskets: Sequence[Sequence[str]], index: int) -> str:
    """Return what the cells at `index` contain if it is not items, or else ""."""
    cells = ["".join(basket[index : index + 1]) for basket in baskets]
    min_count = _MIN_AGREEMENT * len(cells)
    if sum(bool(_DATE.fullmatch(cell)) for cell in cells) > min_count:
        return "dates"
    if len({cell for cell in cells if _DECIMAL.fullmatch(cell)}) > min_count:
        return "measurements"
    is_number = [cell.isdecimal() and len(cell) <= _MAX_DIGITS for cell in cells]
    if sum(is_number) <= min_count:  # an undetected header or a stray row must not hide a pattern
        return ""
    numbers = list(map(int, compress(cells, is_number)))
    later_cells = [list(filter(None, row[index + 1 :])) for row in compress(baskets, is_number)]
    if sum(map(eq, numbers, map(len, later_cells))) > min_count and len({*numbers}) > 1:
        return "the number of items in each row"
    if not all(is_number) and len({*map(len, baskets)}) == 1:
        return ""  # a table with a header, for which another layout is suggested
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    others = [cell for row in later_cells for cell in row]
    # Item codes can also rise, if they were assigned in order and seldom recur.
    others_recur = 2 * len({*others}) < len(others)
    return "row numbers" if min(steps) > 0 and (steps == {1} or others_recur) and others else ""


def find_measures(amounts: Floats) -> list[int]:
    """Return the one-hot columns that are almost never 0 and seldom 1, such as an hour.

    `amounts` has a row for each column.
    """
    is_measure = ((amounts != 0).mean(axis=1) > _MIN_AGREEMENT) & (
        2 * (amounts == 1).mean(axis=1) < 1
    )
    return np.flatnonzero(is_measure).tolist() if amounts.shape[1] >= MIN_SAMPLE_ROWS else []


def check_labels(name: str, database: Database) -> None:
    """Reject items that result from splitting the rows in the wrong way."""
    items = np.argsort(-database.counts, kind="stable")[:_MAX_CHECKED_LABELS].tolist()
    counts = {database.labels[item]: int(database.counts[item]) for item in items}

    def compute_fraction(labels: Sequence[str]) -> float:
        return sum(counts[label] for label in labels) / sum(counts.values())

    unbalanced = [
        label for label in counts if sum(map(label.count, "([{")) != sum(map(label.count, ")]}"))
    ]
    if compute_fraction(unbalanced) > _MAX_UNBALANCED_FRACTION and len(unbalanced) > 1:
        raise InvalidResultError(
            f"{name}: many items have unbalanced brackets, such as {format_list(unbalanced[:2])}."
        )
    with_quantity = list(filter(_QUANTITY_AFFIX.search, counts))
    stems = {_QUANTITY_AFFIX.sub("", label) for label in with_quantity}
    if compute_fraction(with_quantity) > _MIN_AGREEMENT and len(stems) < len(with_quantity):
        raise UnsupportedError(
            f"{name}: the items include their quantities, such as "
            f"{format_list(with_quantity[:2])}, so one product would count as several items.",
            "Remove the quantities, or export one row for each item.",
        )
    joined = [label for label in counts if not {*ITEM_SEPARATORS}.isdisjoint(label)]
    has_single_items = database.counts.sum() == database.transaction_count > 1
    if has_single_items and 2 * compute_fraction(joined) > 1:
        raise InvalidResultError(
            f"{name}: each transaction has one item, and most of those contain a separator, such "
            f"as {format_list(joined[:2])}."
        )
