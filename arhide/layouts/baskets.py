"""The layout `baskets`: each row is a transaction, with one item in each cell or all in one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import numpy as np
import polars as pl

from arhide.errors import InputError
from arhide.io.codes import EncodedColumn
from arhide.io.dialect import Dialect
from arhide.io.source import PathLike
from arhide.io.table import LINE, Table
from arhide.io.values import (
    concat_columns,
    format_cells,
    is_encoded_text,
    narrow_type,
    split_into_lists,
)
from arhide.layouts.list_cells import LIST_PATTERN, contains_lists, parse_elements, split_lists
from arhide.layouts.mapping import (
    ColumnRoles,
    LayoutMapping,
    gather_columns,
    get_cells,
    normalize_text,
)
from arhide.layouts.pairs import LINE_NUMBER, Pairs
from arhide.layouts.validation import check_item_columns
from arhide.model.arrays import Ints
from arhide.model.database import Database

LISTS_NAME = "the baskets"  # of the table that lists in memory become

_PADDING_WORDS = ("nan", "NaN", "NA", "<NA>", "None", "NULL", "null")
_SAMPLE_CELLS = 200


class BasketsMapping(LayoutMapping):
    """The items are in the cells of a ragged row, in several columns, or in a column of lists.

    The names of a ragged table are those of its leading columns, and then those of its items.
    """

    layout = "baskets"
    _padding_word = ""

    @property
    def has_named_columns(self) -> bool:  # type: ignore[override]
        table = self.table
        return not (table.is_ragged or table.is_list_lines or table.name == LISTS_NAME)

    def extract_pairs(self) -> Pairs:
        cells, lengths, transactions = self._read_cells()
        if cells.dtype.is_nested():
            raise InputError(
                f"{self.table.name}: items must be text or numbers; got {cells.dtype}."
            )
        items, rows = EncodedColumn.from_series(cells), repeat_rows(lengths)
        if self.has_item_columns and len(np.unique(lengths[lengths > 1])) == 1:
            self._padding_word = self._find_padding_word(items, rows)
        mask = items.codes != items.get_code(self._padding_word)
        return self._build_pairs(rows, items, transactions, mask=mask)

    def build_frames(self, pairs: Pairs) -> Iterator[pl.DataFrame]:
        names, cells = self.item_names, get_cells(self._items, pairs.labels)
        lengths, separator = pairs.count_lengths(), self.options.item_separator
        if self.has_item_columns and (self.has_named_columns or len(names) > 1):
            positions = np.arange(pairs.frame.height) - (np.cumsum(lengths) - lengths)[pairs.rows]
            names = self._extend_item_names(int(lengths.max()))
            indices = np.full((len(names), len(lengths)), len(cells), np.uint32)
            indices[positions, pairs.rows] = pairs.items
            columns = gather_columns(names, cells.extend_constant(None, 1), indices)
        else:
            cells = format_cells(cells) if separator or is_encoded_text(cells.dtype) else cells
            lists = split_into_lists(cells[pairs.items], lengths)
            columns = {names[0]: lists.list.join(separator) if separator else lists}
        yield self._assemble_frame(pairs.transactions, columns)

    def get_dialect(self, output_name: PathLike | None) -> Dialect:
        has_header = self.table.has_header and self.table.name != LISTS_NAME
        return replace(super().get_dialect(output_name), has_header=has_header)

    def match_table(self, table: Table) -> LayoutMapping:
        if self.has_named_columns:
            return super().match_table(table)
        id_count, original = len(self.id_names), self.table
        if not table.has_schema:
            # The release may repeat the header, and one of version 0.2 also the titles.
            heading = original.sample[
                : original.preamble_row_count + self.get_dialect(None).has_header
            ]
            cells = {cell for row in heading for cell in row.cells}
            first_rows = (row.cells[id_count:] or row.cells for row in table.sample[: len(heading)])
            skipped_count = sum(not cells.isdisjoint(row) for row in first_rows)
            table = replace(table, preamble_row_count=skipped_count, has_header=False)
        if table.is_text and not table.is_list_lines:
            table = replace(table, is_ragged=True, name_overrides=[*self.id_names, "items"])
        return BasketsMapping(
            table, ColumnRoles(range(id_count), range(id_count, table.width)), self.options, self
        )

    def validate_columns(self, database: Database) -> None:
        table, columns = self.table, self.roles.items
        rows = [row.cells for row in table.sample[table.preamble_row_count + table.has_header :]]
        if table.is_ragged:
            columns = range(columns[0], max(map(len, rows), default=0))
        check_item_columns(
            table.name, rows, {column: self.refer_to_column(column) for column in columns}
        )

    def _read_cells(self) -> tuple[pl.Series, Ints, pl.DataFrame]:
        """Return the item cells of all rows, how many each row has, and the other columns."""
        if self.table.is_ragged:
            lists, lines = self.table.read_columns([0, LINE])
            ids = (
                normalize_text(lists.list.get(column, null_on_oob=True))
                for column in self.roles.ids
            )
            transactions = pl.DataFrame(
                {**dict(zip(self.id_names, ids, strict=True)), LINE_NUMBER: lines}
            )
            return *flatten_lists(lists.list.slice(self.roles.items[0])), transactions
        series, transactions = self._read_columns(self.roles.items)
        if len(series) == 1 and (result := self._split_cells(series[0], transactions[LINE_NUMBER])):
            self.has_item_columns = False
            return *result, transactions
        by_row = np.arange(len(series) * transactions.height).reshape(len(series), -1).T.ravel()
        # Padding may have turned integers into floats, and a column without items has any type.
        series = [narrow_type(cells) if cells.count() else cells.cast(pl.Null) for cells in series]
        return (
            concat_columns(series)[by_row],
            np.full(transactions.height, len(series)),
            transactions,
        )

    def _split_cells(self, cells: pl.Series, lines: pl.Series) -> tuple[pl.Series, Ints] | None:
        """Return the items in a column of lists and their counts, or None if it has no lists."""
        if isinstance(cells.dtype, pl.List | pl.Array):
            return flatten_lists(cells.cast(pl.List(cells.dtype.inner)))
        texts = format_cells(cells)
        if self.options.item_separator:
            return flatten_lists(texts.str.split(self.options.item_separator))
        if not (self.table.is_list_lines or contains_lists(texts.head(_SAMPLE_CELLS).to_list())):
            return None
        if len(invalid_lines := lines.filter(~texts.str.contains(LIST_PATTERN))):
            location = self.table.format_location(invalid_lines[0])
            raise InputError(f"{location}: this cell is not a list, as the others are.")
        elements, lengths = flatten_lists(split_lists(texts))
        return parse_elements(elements), lengths

    def _find_padding_word(self, items: EncodedColumn, rows: Ints) -> str:
        """Return a word such as `nan` that only fills the ends of rows, or ""."""
        if isinstance(self.original, BasketsMapping):
            return self.original._padding_word
        for word in filter(items.labels.__contains__, _PADDING_WORDS):
            is_word = items.codes == items.get_code(word)
            is_followed_by_word = is_word[1:][is_word[:-1] & (rows[1:] == rows[:-1])]
            if is_followed_by_word.all() and (len(is_followed_by_word) or word.lower() == "nan"):
                self.notes.append(
                    f'"{word}" only occurs at the end of rows, so it is read as padding.'
                )
                return word
        return ""

    def _extend_item_names(self, width: int) -> list[str]:
        """Return the names of the item columns, and as many more as make `width`."""
        names = self.item_names
        prefix = names[-1].rstrip("0123456789")
        numbers = count(int(names[-1].removeprefix(prefix) or len(names)) + 1)
        new_names = (
            name for number in numbers if (name := f"{prefix}{number}") not in self.table.names
        )
        return [*names, *islice(new_names, max(0, width - len(names)))]


def flatten_lists(lists: pl.Series) -> tuple[pl.Series, Ints]:
    """Return the elements of all `lists`, and the length of each list."""
    lengths = lists.list.len().fill_null(0).to_numpy().astype(int)
    return lists.explode(empty_as_null=False, keep_nulls=False), lengths


def repeat_rows(lengths: Ints) -> Ints:
    """Return each row's index, as many times as `lengths` gives for it."""
    return np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
