"""Finding where a table has its baskets: in one column, in ragged rows or in several columns."""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress, takewhile

from arhide.errors import InputError, Option, format_list
from arhide.io.table import Table
from arhide.layouts.baskets import BasketsMapping
from arhide.layouts.headers import (
    ID_NAME,
    ITEM_NAME,
    find_series,
    has_header,
    is_basket_header,
)
from arhide.layouts.list_cells import contains_lists
from arhide.layouts.mapping import ColumnRoles, find_id_columns
from arhide.layouts.options import ReadOptions
from arhide.layouts.validation import MIN_SAMPLE_ROWS, InvalidResultError
from arhide.model.database import Database

_MIN_BODY_ROWS = 5
_RARE_FRACTION = 0.1  # a kind of row that is rarer than this in the sample is an exception


def find_list_column(table: Table, options: ReadOptions) -> int | None:
    """Return the column whose cells are complete baskets, if there is one."""

    def has_baskets(column: int) -> bool:
        cells = table.get_sample(column)
        # In text, some list must have a comma or a quote, because `[large]` may be an item.
        return contains_lists(cells) and (
            not table.is_text or bool(re.search("[,\"']", "".join(cells)))
        )

    named_columns = table.match_columns(ITEM_NAME)
    if options.item_column:
        columns = [table.find_column(options.item_column, "item_column")]
    else:
        columns = named_columns or list(range(len(table.first_row)))
    if not (options.item_separator or table.is_list_lines):
        columns = list(filter(has_baskets, columns))
    if len(columns) > 1:
        raise InputError(
            t"{table.format_location()}: name the column that contains the baskets with "
            t"{Option('item_column')}. The columns are {format_list(table.first_row, 20)}."
        )
    return next(iter(columns), None)


def create_list_mapping(table: Table, options: ReadOptions, column: int) -> BasketsMapping:
    """Return the mapping of baskets that are each in one cell of `column`."""
    cell = "".join(table.first_row[column : column + 1])
    is_basket = (
        table.is_list_lines or contains_lists([cell]) or (options.item_separator or "\n") in cell
    )
    is_named = not (options.item_column or "1").isdigit() or is_basket_header([cell])
    may_be_header = len(table.first_row) > 1 or not options.item_separator
    header = not is_basket and (is_named or (may_be_header and has_header(table, [column])))
    header = header if options.header is None else options.header
    table = replace(table, preamble_row_count=table.preamble_row_count * header).with_header(header)
    ids = find_id_columns(
        table,
        options,
        sorted({*table.match_columns(ID_NAME)} - {column}) if table.has_header else [],
    )
    if column in ids:
        raise InputError(f"{table.format_location()}: one column cannot contain ids and baskets.")
    roles = ColumnRoles.from_options(table, options, ids, [column])
    return BasketsMapping(table.filter_rows(options.where), roles, options)


def create_row_mapping(table: Table, options: ReadOptions) -> BasketsMapping:
    """Return the mapping of baskets that have one item in each cell of a row."""
    if options.item_column:
        raise InvalidResultError(
            t"{Option('item_column')} does not apply to {Option('layout', 'baskets')}, unless "
            t"that column contains lists, or items with an {Option('item_separator')} between them."
        )
    table = _locate_header(table, options)
    series = find_series(table.first_row) if table.has_header else []
    # An index, and the columns beside `Item 1` and `Item 2`, contain no items.
    other_columns = [
        column
        for column, name in enumerate(table.first_row if table.has_header else ())
        if (column not in series if series else column == 0 and not name)
    ]
    id_candidates = (
        column
        for column in other_columns
        if (not table.first_row[column] or column in table.match_columns(ID_NAME))
        and len({*table.get_sample(column)}) == len(table.sample_rows)
    )
    ids = find_id_columns(table, options, id_candidates)
    excluded = {*other_columns, *ids, *table.find_columns(options.ignore_column, "ignore_column")}
    if (
        table.is_text
        and excluded == {*range(len(excluded))}
        and not (options.where or options.carry)
    ):
        names = table.names if table.has_header else ["transaction"] * (ids == [0])
        names = [*names, *(f"column{index + 1}" for index in range(len(names), len(excluded)))]
        table = replace(
            table,
            is_ragged=True,
            name_overrides=names if len(names) > len(excluded) else [*names, "items"],
        )
    roles = ColumnRoles.from_options(table, options, ids)
    roles = roles._replace(items=sorted({*roles.items} - excluded) or roles.items)
    mapping = BasketsMapping(table.filter_rows(options.where), roles, options)
    if table.is_ragged and (heading_count := table.preamble_row_count + table.has_header):
        cells, _, line = table.sample[heading_count - 1]
        mapping.notes.append(
            f"The heading ends at line {line} ({format_list(cells, 3)}), and is no basket."
        )
    return mapping


def _locate_header(table: Table, options: ReadOptions) -> Table:
    """Return the table with its header and titles settled. A short row may well be a basket."""
    references = "".join([*options.transaction_column, *options.ignore_column, *options.carry])
    if table.has_schema or options.where or re.search(r"[^\d,]", references):
        return table.with_header(options.header is not False)
    for skipped_count in (0, table.preamble_row_count) if options.header is not False else ():
        row, *body = (row.cells for row in table.sample[skipped_count:])
        names = {row[column] for column in find_series(row)}
        numbers = [other[0] for other in body if other[0].isdigit()]
        is_excluded = "1" in (*options.transaction_column, *options.ignore_column)
        is_index = len(numbers) == len(body) > 0 and (
            is_excluded and not row[0].isdigit() if row[0] else len({*numbers}) == len(body)
        )
        is_unique = all((names or {row[-1]}).isdisjoint(other) or other == row for other in body)
        is_word = is_basket_header(row) and row not in body
        if ("0" in names and not skipped_count) or (is_unique and (names or is_index or is_word)):
            return replace(table, preamble_row_count=skipped_count, has_header=True)
    # A title is a comment, or is the only row with a blank line below it, and has no item.
    (first_row, _, line), *rows = table.sample
    is_spaced = len(rows) >= _MIN_BODY_ROWS and line + 1 < rows[0].line == rows[1].line - 1
    is_title = is_spaced and all({*first_row}.isdisjoint(row.cells) for row in rows)
    comments = list(takewhile(lambda row: row.cells[0].startswith("# "), table.sample[:-1]))
    title_count = max(len(comments), is_title) if options.header is None else 0
    return replace(table, preamble_row_count=title_count, has_header=bool(options.header))


def check_detected_baskets(mapping: BasketsMapping, database: Database) -> None:
    """Raise InvalidResultError if rows that no other layout matched may not be baskets either."""
    table = mapping.table
    if table.has_header and (table.is_ragged or find_series(table.first_row)):
        return
    first_row, *rows = (
        row.cells[mapping.roles.items[0] :] or [""]
        for row in table.sample[table.preamble_row_count :]
    )
    raw_widths = [len(row.raw_cells) for row in table.sample[table.preamble_row_count :]]
    ((width, width_count),) = Counter(map(len, [first_row, *rows])).most_common(1)
    max_exceptions = _RARE_FRACTION * len(rows) * (len(rows) >= MIN_SAMPLE_ROWS)
    shared_items = set(compress(database.labels, database.counts > 1))
    isolated_count = sum(map(shared_items.isdisjoint, rows))
    firsts, others = [row[0] for row in rows], [cell for row in rows for cell in row[1:]]
    evidence = {
        f"its rows have {width} cells": width > 1 and len(rows) + 1 - width_count <= max_exceptions,
        "its rows have empty cells between others": len({*raw_widths}) == 1
        and sum("" in row for row in rows) > _RARE_FRACTION * len(raw_widths),
        "its first row may be a header": len(first_row) > 1
        and {*first_row}.isdisjoint([*firsts, *others])
        and 3 * raw_widths.count(raw_widths[0]) > 2 * len(raw_widths)
        and table.first_row != ["0", "1"],
        "its first row shares no item with the rest": table.is_ragged
        and shared_items.isdisjoint(first_row)
        and len(rows) >= _MIN_BODY_ROWS
        and 2 * isolated_count < _RARE_FRACTION * len(rows),
        "its first cells look like ids or counts": len(firsts) > 1
        and (
            (all(map(str.isdigit, firsts)) and not all(map(str.isdigit, others)))
            or (
                len({*firsts}) == len(firsts) >= MIN_SAMPLE_ROWS
                and 2 * len({*others}) < len(others)
            )
        ),
    }
    for cause in compress(evidence, evidence.values()):
        raise InvalidResultError(
            f"{table.format_location()}: the layout is ambiguous, because {cause}. The first row "
            f"is {format_list(table.first_row)}."
        )
