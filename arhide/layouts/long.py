"""The layout `long`: each row has one item, the id of its transaction, and any other columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import polars as pl

from arhide.errors import InputError, Option, format_list
from arhide.io.codes import EncodedColumn, number_by_first_occurrence
from arhide.io.labels import normalize_column_name
from arhide.io.table import LINE, Table
from arhide.layouts.carried import fill_constant_column, is_numeric
from arhide.layouts.headers import ITEM_NAME, QUANTITY_NAME, TRANSACTION_NAME, has_header
from arhide.layouts.mapping import ColumnRoles, LayoutMapping, get_cells, normalize_text
from arhide.layouts.options import ReadOptions
from arhide.layouts.pairs import ITEM, ROW, Pairs
from arhide.layouts.validation import MIN_SAMPLE_ROWS, InvalidResultError
from arhide.model.arrays import Bools, Ints
from arhide.model.database import Database

_ROWS_PER_BATCH = 1 << 21
_SHOPIFY_COLUMNS = ("name", "lineitemname")  # of the ids and the items


class LongMapping(LayoutMapping):
    """The rows of a transaction need not be adjacent."""

    layout = "long"
    has_item_columns = False

    @classmethod
    def from_options(cls, table: Table, options: ReadOptions) -> Self:
        """Find the id and item columns: from `options`, by their names, or as the only two."""
        ids, item = _find_key_columns(table, options)
        references = {*options.transaction_column[:1], options.item_column}
        is_named = not references <= {None, str(ids[0] + 1), str(item + 1)}
        is_named |= ids[0] in table.match_columns(TRANSACTION_NAME) or has_header(
            table, [ids[0], item]
        )
        table = table.with_header(is_named if options.header is None else options.header)
        roles = ColumnRoles.from_options(table, options, ids, [item])
        if (width := max(*ids, item, *roles.carried) + 1) > table.width:
            table = replace(table, name_overrides=[f"column{index + 1}" for index in range(width)])
        mapping = cls(table, roles, options)
        if not (options.transaction_column and options.item_column):
            mapping.notes.append(
                f"Transactions are in the column {format_list(mapping.id_names)}, and items in "
                f'"{table.names[item]}".'
            )
        for column in table.match_columns(QUANTITY_NAME) if options.where is None else ():
            if any(cell.startswith("-") for cell in table.get_sample(column)):
                mapping.notes.append(
                    t"Rows with a negative quantity, such as returns, count as purchases. Exclude "
                    t"them with {Option('where', f'"{table.names[column]}" > 0')}."
                )
        return mapping

    def extract_pairs(self) -> Pairs:
        items, *keys = self.table.read_encoded([*self.roles.items, *self.roles.ids])
        if any(key.blank_code < len(key.labels) for key in keys):
            keys = self._fill_ids(keys, items)
        rows, id_cells = _combine_keys(keys)
        transactions = pl.DataFrame(
            dict(zip(self.id_names, map(normalize_text, id_cells), strict=True))
        )
        mask = (
            True
            if self.options.where is None
            else self._evaluate_where(self.options.where, keys, rows)
        )
        pairs = self._build_pairs(rows, items, transactions, self._read_carried(rows), mask)
        for key, column in zip(keys, self.roles.ids, strict=True):
            if (
                "" in key.labels
                and (is_missing := self.pair_mask & pl.Series(key.codes == key.blank_code)).any()
            ):
                line = self.table.read_columns([LINE])[0].filter(is_missing)[0]
                raise InputError(
                    t"{self.table.format_location(line)}, column {column + 1}: this item has no "
                    t"transaction id. Add the id, or exclude the row with {Option('where')}."
                )
        return pairs

    def build_frames(self, pairs: Pairs) -> Iterator[pl.DataFrame]:
        cells, ids = get_cells(self._items, pairs.labels), pairs.transactions[self.id_names]
        for frame in pairs.frame.iter_slices(_ROWS_PER_BATCH):
            yield self._assemble_frame(
                frame.hstack(ids[frame[ROW]]), {self.item_names[0]: cells[frame[ITEM]]}
            )

    def validate_columns(self, database: Database) -> None:
        min_count = 1 if self.options.layout is None else MIN_SAMPLE_ROWS
        if database.counts.sum() == database.transaction_count >= min_count:
            raise InvalidResultError(
                f"{self.table.name}: with ids in {format_list(self.id_names)} and items in "
                f"{format_list(self.item_names)}, no transaction has two items."
            )

    def _fill_ids(self, keys: list[EncodedColumn], items: EncodedColumn) -> list[EncodedColumn]:
        """Copy ids to the blank cells below them, if no id is written twice."""
        masks = [key.codes != key.blank_code for key in keys]
        is_complete = np.all(masks, axis=0)
        is_repeated = np.bincount(_combine_keys(keys)[0][is_complete]) > 1
        if is_repeated.any() or (is_complete | (items.codes == items.blank_code)).all():
            return keys
        self.notes.append("Each id is written once, so it also applies to the rows below it.")
        sources = (np.maximum.accumulate(mask * np.arange(len(mask))) for mask in masks)
        return [
            key._replace(codes=key.codes[rows]) for key, rows in zip(keys, sources, strict=True)
        ]

    def _read_carried(self, rows: Ints) -> list[pl.Series]:
        """Read the carried columns, with a transaction's only value on all of its rows."""
        table = self.table
        if not self.carried_names:
            return []
        samples = {name: table.get_sample(table.names.index(name)) for name in self.omitted_names}
        self.factor_names = [
            name for name in samples if is_numeric(pl.Series(samples[name], dtype=pl.String))
        ]
        names = [*self.carried_names, *self.factor_names]
        series = table.read_columns(list(map(table.names.index, names)), categorical=True)
        return [
            fill_constant_column(cells, rows).alias(name)
            for name, cells in zip(names, series, strict=True)
        ]

    def _evaluate_where(self, sql: str, keys: Sequence[EncodedColumn], rows: Ints) -> Bools:
        """Evaluate the condition, with a value given once per transaction on all of its rows.

        Such a value is on first rows only, or on one row of most transactions. A flag on a few
        other rows describes only those rows.
        """
        replacements = {
            column: key.values[key.codes] for column, key in zip(self.roles.ids, keys, strict=True)
        }
        columns = sorted({*self.table.find_sql_columns(sql, "where")} - replacements.keys())
        series = self.table.read_columns(columns, categorical=True) if columns else []
        first_indices = number_by_first_occurrence(rows)[1]
        for column, cells in zip(columns, series, strict=True):
            encoded = EncodedColumn.from_series(cells)
            indices = np.flatnonzero(encoded.codes != encoded.blank_code)
            is_once = np.bincount(rows[indices]).max(initial=0) == 1
            is_common = is_once and (
                2 * len(indices) > len(first_indices) or np.isin(indices, first_indices).all()
            )
            replacements[column] = fill_constant_column(cells, rows) if is_common else cells
        return np.asarray(self.table.with_columns(replacements).filter_rows(sql).row_mask)


def _combine_keys(keys: Sequence[EncodedColumn]) -> tuple[Ints, list[pl.Series]]:
    """Return the transaction of each table row, and each transaction's cell in each key column."""
    rows, cells = keys[0].codes, [keys[0].values]
    for count, key in enumerate(keys[1:], 2):
        rows, indices = number_by_first_occurrence(rows.astype(int) * len(key.labels) + key.codes)
        cells = [earlier.values[earlier.codes[indices]] for earlier in keys[:count]]
    return rows, cells


def find_named_columns(table: Table) -> tuple[list[int], list[int]]:
    """Return the columns whose names denote transactions, and those whose names denote items."""
    names = list(map(normalize_column_name, table.first_row))
    if {*_SHOPIFY_COLUMNS} <= {*names}:
        return [names.index(_SHOPIFY_COLUMNS[0])], [names.index(_SHOPIFY_COLUMNS[1])]
    return table.match_columns(TRANSACTION_NAME), table.match_columns(ITEM_NAME)


def _find_key_columns(table: Table, options: ReadOptions) -> tuple[list[int], int]:
    ids = table.find_columns(options.transaction_column, "transaction_column")
    items = [table.find_column(options.item_column, "item_column")] if options.item_column else []
    ignored = table.find_columns(options.ignore_column, "ignore_column")
    free_columns = {*range(len(table.first_row))} - {*ids, *items, *ignored}
    named_ids, named_items = (
        sorted(free_columns & {*named}) for named in find_named_columns(table)
    )
    ids = ids or (named_ids if len(named_ids) == 1 else [])
    items = items or (named_items if len(named_items) == 1 else [])
    if len(remaining := sorted(free_columns - {*ids, *items})) == [ids, items].count([]):
        ids, items = ids or remaining[:1], items or remaining[-1:]
    if not ids or not items or items[0] in ids:
        raise InvalidResultError(
            t"{table.format_location()}: name the column of ids with "
            t"{Option('transaction_column')}, and another column, of items, with "
            t"{Option('item_column')}. The columns are {format_list(table.first_row, 20)}."
        )
    return ids, items[0]
