"""Finding the header of a table below its preamble: a title, a date or other comments."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from statistics import median_low

from arhide.io.labels import NUMBER, normalize_column_name
from arhide.io.reader import Row

_MAX_PREAMBLE_ROW_COUNT = 20


def find_common_width(rows: Sequence[Row]) -> int:
    """Return the most frequent number of cells in `rows`. A tie goes to the earliest row."""
    return Counter(len(row.raw_cells) for row in rows).most_common(1)[0][0]


def count_preamble_rows(rows: Sequence[Row], expected_names: Sequence[str]) -> int:
    """Count the rows above the header: those of text that fill at most half of the columns."""
    names = {normalize_column_name(name) for name in expected_names if not name.isdigit()}
    for index, row in enumerate(rows[:_MAX_PREAMBLE_ROW_COUNT] if names else ()):
        if names <= set(map(normalize_column_name, row.cells)):
            return index
    max_width, common_width = max(len(row.cells) for row in rows), find_common_width(rows[::-1])
    median_width = median_low(len(row.cells) for row in rows)

    def is_preamble(row: Row) -> bool:
        cells = [cell for cell in row.cells if cell]
        if len(row.raw_cells) < common_width:
            return 2 * len(cells) <= common_width + 1 and not NUMBER.fullmatch(cells[0])
        if len(cells) > 1 and len(cells) == median_width:  # only a remark made some row wider
            return False
        is_index_header = max_width == 2 and not row.cells[0]  # an unnamed index, and one column
        has_number = any(map(NUMBER.fullmatch, cells))
        return 2 * len(cells) <= max_width and not is_index_header and not has_number

    row_count = len(list(takewhile(is_preamble, rows)))
    return row_count if row_count < len(rows) else 0
