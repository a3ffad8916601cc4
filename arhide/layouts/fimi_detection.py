"""Distinguishing FIMI from a table, by the first lines of a text file and without polars."""

import re
from collections.abc import Sequence
from itertools import groupby

from arhide.errors import format_list
from arhide.io.labels import normalize_column_name
from arhide.layouts.fimi.comments import is_numeric
from arhide.layouts.headers import BITS, TRANSACTION_NAME
from arhide.layouts.validation import InvalidResultError

_SEPARATOR_OR_QUOTE = re.compile(r'[,;|]|(?<!\S)"[^"]+"(?!\S)')
_MIN_ROWS = 10  # for recurring values, or for runs of ids, to be evidence by themselves
_MIN_ID_RUNS = 3

MAX_RUNS_PER_ROW = 0.8  # of a column of ids in the long layout


def is_delimited(lines: Sequence[str]) -> bool:
    """Return whether `lines` have separators other than whitespace, or tabs that delimit cells."""
    rows = [line.split("\t") for line in lines if "\t" in line]
    has_separators = any(map(_SEPARATOR_OR_QUOTE.search, lines))
    if has_separators or not rows or all(is_numeric(line.encode()) for line in lines):
        return has_separators
    has_spaces_or_blanks = any(re.search(r'\S +\S|\t\t|"', line) for line in lines)
    return len(lines) == 1 or _has_header(rows) or has_spaces_or_blanks


def check_not_table(name: str, lines: Sequence[str]) -> None:
    """Raise InvalidResultError if whitespace-separated `lines` are probably a table."""
    rows = [line.split() for line in lines]
    is_binary = all({*row} <= {"0", "1"} and len(row) == len(rows[0]) > 2 for row in rows)
    if rows and (is_binary or _has_header(rows) or _has_id_runs(lines)):
        raise InvalidResultError(
            f"{name}: the layout is ambiguous, because it looks like a table, which starts "
            f"{format_list(rows[0])}."
        )


def _has_header(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether rows of one length are below a first row that is unlike all of them."""
    header, *body = rows
    values, widths = {cell for row in body for cell in row}, {len(row) for row in body}
    # R omits the header cell above the row names.
    if len(widths) != 1 or min(widths) < 2 or min(widths) - len(header) not in (0, 1):
        return False
    if not values.isdisjoint(header) or any(map(str.isdigit, header)):
        return False
    return (
        any(all(row[index].isdigit() for row in body) for index in (0, -1))
        or (2 * len(values) <= len(rows) * min(widths) and len(rows) > _MIN_ROWS)
        or any(TRANSACTION_NAME.fullmatch(normalize_column_name(cell)) for cell in header)
        or {cell.casefold() for cell in values} <= BITS
    )


def _has_id_runs(lines: Sequence[str]) -> bool:
    """Return whether rows of one length start with runs of ids, as in the long layout."""
    is_tabbed = all("\t" in line for line in lines)
    rows = [line.split("\t" if is_tabbed else None) for line in lines]
    if len({*map(len, rows)}) > 1 or len(rows[0]) < 2:
        return False
    max_count = MAX_RUNS_PER_ROW * len({*lines})
    first_count, second_count = (count_id_runs([row[index] for row in rows]) for index in (0, 1))
    is_pairs = len(rows[0]) == 2 and all(re.search(r"\d", row[0]) for row in rows)
    is_table = first_count >= _MIN_ROWS and (is_tabbed or 0 < second_count <= max_count)
    return _MIN_ID_RUNS <= first_count <= max_count and (is_pairs or is_table)


def count_id_runs(cells: Sequence[str]) -> int:
    """Return the number of runs of equal cells, or 0 if a value has more than one run.

    >>> count_id_runs(["7", "7", "8"]), count_id_runs(["7", "8", "7"])
    (2, 0)
    """
    values = [value for value, _ in groupby(cells)]
    return len(values) if len({*values}) == len(values) else 0
