"""Suggestions for data that failed validation. Each is first tried on the first rows."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import Any

from arhide.errors import InputError, Message, Option, UnsupportedError, join_messages
from arhide.io.file_formats import detect_content
from arhide.io.labels import NUMBER, normalize_column_name
from arhide.io.source import Source
from arhide.io.table import Table
from arhide.layouts.detection import open_table
from arhide.layouts.fimi_detection import MAX_RUNS_PER_ROW, count_id_runs
from arhide.layouts.headers import BITS, ITEM_NAME, has_header
from arhide.layouts.list_cells import contains_objects
from arhide.layouts.options import ReadOptions
from arhide.layouts.validation import ITEM_SEPARATORS, MIN_SAMPLE_ROWS, InvalidResultError

type Changes = dict[str, Any]
type DatasetReader = Callable[[Any, ReadOptions], object]
type Candidate = tuple[bool, Changes, str]  # whether to try the changes, and when they are right

_TRIAL_ROWS = 1000
_MAX_SUGGESTIONS = 3
_MAX_TRIALS = 12
_MAX_TRIED_COLUMNS = 30


def suggest_options(
    data: Any, options: ReadOptions, error: InvalidResultError, read: DatasetReader
) -> Message:
    """Return a sentence with options under which the first rows pass validation.

    Parameters
    ----------
    data
        The Source, frame or Table that was rejected.
    options
        The options that it was read with.
    error
        The reason for the rejection.
    read
        Reads and validates data with other options.
    """
    if isinstance(data, Source) and detect_content(data) == "text":
        lines = data.read_head().splitlines(keepends=True)[:_TRIAL_ROWS]
        while len(lines) > _TRIAL_ROWS // 2 and b"".join(lines).count(b'"') % 2:
            lines.pop()  # the last row continues within quotes
        sample: Source | Table = Source.from_bytes(data.name, [b"".join(lines)])
    else:
        sample = open_table(data, options).head(_TRIAL_ROWS)
    table = open_table(sample, replace(options, layout="long"))
    for candidates in _list_candidates(table, options, error.columns):
        conditions: dict[Message, str] = {}
        for _, changes, condition in islice(filter(itemgetter(0), candidates), _MAX_TRIALS):
            if verified := _try_changes(sample, options, changes, read):
                flags = join_messages(" ", (Option(*change) for change in verified.items()))
                conditions.setdefault(flags, condition)
        if suggestions := [t"{flags} if {condition}" for flags, condition in conditions.items()]:
            return Message("Use ", join_messages(", or ", suggestions[:_MAX_SUGGESTIONS]), ".")
    return Message(t"Check the data, {Option('layout')} and the options that name columns.")


def _try_changes(
    sample: Any, options: ReadOptions, changes: Changes, read: DatasetReader
) -> Changes | None:
    """Return `changes` if they read `sample`, with any columns that must also be ignored."""
    changes = {name: value for name, value in changes.items() if getattr(options, name) != value}
    try:
        read(sample, replace(options, **changes))
    except InvalidResultError as error:
        if not error.columns or "ignore_column" in changes or changes.get("layout") == "fimi":
            return None
        ignored = [*options.ignore_column, *error.columns]
        return _try_changes(sample, options, changes | {"ignore_column": ignored}, read)
    except UnsupportedError:  # these options reach a cause that no option can remove
        raise
    except InputError:
        return None
    return changes


def _list_candidates(
    table: Table, options: ReadOptions, invalid_columns: Sequence[str]
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the options that a pattern in the sample points to, and then the general layouts.

    A general layout reads almost anything, so it is only offered if no other option succeeds.
    """
    is_named = has_header(table, range(len(table.first_row)))
    columns = {
        name if is_named and name else str(column + 1): table.get_sample(column)
        for column, name in enumerate(table.first_row[:_MAX_TRIED_COLUMNS])
    }
    is_table = len({len(row.raw_cells) for row in table.sample[table.preamble_row_count :]}) == 1
    has_whitespace = options.layout in (None, "fimi") and table.separator in (" ", "\t")
    as_baskets = {"layout": "baskets", "separator": "space" if table.separator == " " else "tab"}
    ignored = {"ignore_column": [*options.ignore_column, *invalid_columns]}
    specific = [
        (
            bool(invalid_columns),
            as_baskets | ignored if has_whitespace else ignored,
            "the other columns contain the items",
        ),
        *_iter_splitting_candidates(columns),
    ]
    if is_table and not any(map(contains_objects, columns.values())):
        specific += _iter_column_candidates(columns, options, is_named=is_named)

    first_row, *rows = (row.cells for row in table.sample)
    ids = [
        name for name, cells in columns.items() if len({*cells}) == len(cells) >= MIN_SAMPLE_ROWS
    ]
    has_numbers = len({row[0] for row in rows if row[0].isdigit()}) == len(rows) > 1
    may_have_header = (
        not table.has_schema and bool(rows) and all(map({*first_row}.isdisjoint, rows))
    )
    has_spaces = table.separator == " " or all(len(row) == 1 and " " in row[0] for row in rows[:1])
    return specific, [
        (has_spaces, {"layout": "fimi"}, "whitespace separates the items of a basket"),
        (
            has_numbers,
            {"layout": "baskets", "transaction_column": "1"},
            "each row is an id and its items",
        ),
        (
            is_table,
            {"layout": "table"} | ({"ignore_column": ids} if ids else {}),
            "each column is an attribute",
        ),
        (
            may_have_header,
            {"layout": "baskets", "header": True},
            "each row below the first is a basket",
        ),
        (not (may_have_header and is_table), {"layout": "baskets"}, "each row is a basket"),
    ]


def _iter_splitting_candidates(columns: Mapping[str, list[str]]) -> Iterator[Candidate]:
    """Yield the columns whose cells have several items, as objects or with a separator."""
    for name, cells in columns.items():
        has_objects = contains_objects(cells)
        for field in dict.fromkeys(re.findall(r'"([^"]+)"\s*:\s*"', "".join(cells))):
            yield has_objects, {"item_column": f"{name}.{field}"}, "that field is the item"
        for separator in () if has_objects else ITEM_SEPARATORS:
            counts = [
                cell.count(separator) for cell in cells if cell and not NUMBER.fullmatch(cell)
            ]
            # Baskets differ in length, whereas each address or name has as many commas.
            is_plausible = 2 * sum(map(bool, counts)) >= len(cells) and len({*counts}) > 1
            changes = {"item_column": name} if len(columns) > 1 else {}
            yield is_plausible, changes | {"item_separator": separator}, "each cell is a basket"


def _iter_column_candidates(
    columns: Mapping[str, list[str]], options: ReadOptions, *, is_named: bool
) -> Iterator[Candidate]:
    """Yield `one-hot` for columns of numbers, and `long` for a column with runs of ids."""
    bit_count = sum({*map(str.casefold, cells)} <= BITS for cells in columns.values())
    texts = [
        name
        for name, cells in columns.items()
        if not all(map(NUMBER.fullmatch, filter(None, cells)))
    ]
    is_plausible = 2 * bit_count >= len(columns) > 1 or (
        is_named and len(texts) <= 1 < len(columns) - 1
    )
    yield (
        is_plausible,
        {"layout": "one-hot"} | ({} if is_named else {"header": False}),
        "each column is an item",
    )

    run_counts = {name: count_id_runs(cells) for name, cells in columns.items()}
    ids = [
        name
        for name, count in run_counts.items()
        if 1 < count <= MAX_RUNS_PER_ROW * (len(columns[name]) + 1)
    ]
    others = [name for name in columns if name not in ids]
    named = [name for name in others if ITEM_NAME.fullmatch(normalize_column_name(name))]
    changes = {
        "layout": "long",
        "transaction_column": max(ids[::-1], key=run_counts.__getitem__, default=""),
    }
    for name in named or [name for name in others if name in texts] or others:
        yield (
            bool(ids) and not options.transaction_column,
            changes | {"item_column": name},
            "each row is one item",
        )
