"""Recognising a header row, and the column names that exports commonly use."""

import re
import string
from collections.abc import Iterable, Sequence

from arhide.io.labels import NUMBER, normalize_column_name
lazy from arhide.io.table import Table

# These patterns match a column name after `normalize_column_name`.
TRANSACTION_NAME = re.compile(
    r"(sales)?(order|transaction|trans|txn|invoice|basket|receipt|ticket|bill|cart|session|visit)"
    r"(id|no|nr|num|number|key)?|tid"
)
ID_NAME = re.compile(rf"{TRANSACTION_NAME.pattern}|id|index|unnamed0")
ITEM_NAME = re.compile(
    r"(lineitem|item|product|article|sku|stock)s?(id|no|nr|number|name|code|key|description)?"
    r"|description"
)
QUANTITY_NAME = re.compile(r".*(quantity|qty).*|units?(sold)?|pieces|pcs")

# The cells that by themselves identify a one-hot table, in lower case.
BITS = frozenset({"1", "1.0", "1,0", "true", "0", "0.0", "0,0", "false", ""})

_DIGITS = re.compile(r"\d+")
_MAX_REPEATED_HEADER_FRACTION = 0.25  # of the sampled rows


def has_header(table: Table, columns: Iterable[int]) -> bool:
    """Return whether most of the first row's cells in `columns` are names and not values.

    A value is a number, or recurs in its column, perhaps with other digits.
    """
    first_row, rows = table.first_row, table.sample_rows
    if rows.count(first_row) < _MAX_REPEATED_HEADER_FRACTION * len(rows):
        rows = [row for row in rows if row != first_row]  # concatenated exports repeat the header

    def is_value(column: int) -> bool:
        shapes = {_DIGITS.sub("0", row[column]) for row in rows if column < len(row)}
        return bool(NUMBER.fullmatch(cell := first_row[column])) or _DIGITS.sub("0", cell) in shapes

    verdicts = [is_value(index) for index in columns if any(first_row[index : index + 1])]
    return table.has_schema or bool(find_series(first_row)) or 2 * sum(verdicts) < len(verdicts)


def find_series(names: Sequence[str]) -> list[int]:
    """Return the columns whose `names` are one prefix with consecutive numbers, such as `Item 1`.

    Unless the prefix denotes items, they must be all the columns, except perhaps the first. Bare
    numbers must start with 0 and be in three columns, since `1,2` is more likely a basket.

    >>> headers = ["Order", "Item 1", "Item 2", "Total"], ["", "0", "1"], ["1", "2", "3"]
    >>> list(map(find_series, headers))
    [[1, 2], [1, 2], []]
    """
    stems = [name.rstrip(string.digits) for name in names]
    item_stems = [stem for stem in stems if stem not in names and is_basket_header([stem])]
    prefix = item_stems[0] if item_stems else stems[-1]
    columns = [column for column, name in enumerate(names) if name and stems[column] == prefix]
    first_number = 0 if f"{prefix}0" in names or not prefix else 1
    is_numbered = all(
        names[column] == f"{prefix}{number}" for number, column in enumerate(columns, first_number)
    )
    is_distinctive = item_stems or (len(columns) + 1 >= len(names) > (1 if prefix else 2))
    return columns if is_numbered and is_distinctive and len(columns) > 1 else []


def is_basket_header(cells: Sequence[str]) -> bool:
    """Return whether a row is one word such as `items` or `baskets`."""
    word = normalize_column_name(cells[0]).removesuffix("s") if len(cells) == 1 else ""
    return bool(ITEM_NAME.fullmatch(word) or TRANSACTION_NAME.fullmatch(word))
