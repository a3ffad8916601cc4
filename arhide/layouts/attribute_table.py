"""The layout `table`: each row is a transaction, whose items are `column=value`."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import polars as pl

from arhide.errors import InputError, Message, Option
from arhide.io.codes import EncodedColumn
from arhide.io.labels import normalize_cell
from arhide.io.table import Table
from arhide.layouts.headers import has_header
from arhide.layouts.mapping import (
    ColumnRoles,
    LayoutMapping,
    check_distinct_names,
    find_id_columns,
    get_cells,
    list_aliases,
)
from arhide.layouts.options import ReadOptions
from arhide.layouts.pairs import ITEM, ROW, Pairs, build_pair_frame

_ONE_VALUE_PER_CELL = Message(
    t"a cell of a table cannot take a second value. Use {Option('method', 'search')} with "
    t"{Option('edits', 'replace')}, or {Option('output_format', 'fimi')}."
)


class AttributeTableMapping(LayoutMapping):
    """An empty cell is a missing value, and no item."""

    layout = "table"
    unsupported_edits = frozendict.fromkeys(("any", "move"), _ONE_VALUE_PER_CELL)

    @classmethod
    def from_options(cls, table: Table, options: ReadOptions) -> Self:
        """Find the header, and an index column with an empty header cell."""
        header = options.header
        table = table.with_header(
            has_header(table, range(table.width)) if header is None else header
        )
        ids = find_id_columns(
            table, options, [0] if table.has_header and not table.first_row[0] else []
        )
        roles = ColumnRoles.from_options(table, options, ids)
        check_distinct_names(table, roles.items)
        mapping = cls(table.filter_rows(options.where), roles, options)
        if not table.has_header:
            mapping.notes.append(
                "There is no header, so the columns are column1, column2 and so on."
            )
        return mapping

    def extract_pairs(self) -> Pairs:
        series, transactions = self._read_columns(self.roles.items)
        self._prefixes = [f"{normalize_cell(name)}=" for name in self.item_names]
        self._cells = list(map(EncodedColumn.from_series, series))
        self._index_by_label: dict[str, int] = {}
        frames, labels = [], list[str]()
        for index, (prefix, cells) in enumerate(zip(self._prefixes, self._cells, strict=True)):
            new_labels = [value and prefix + value for value in cells.labels]
            if duplicates := sorted(self._index_by_label.keys() & new_labels):
                raise InputError(
                    f'{self.table.format_location()}: two columns give the item "{duplicates[0]}".',
                    "Rename one.",
                )
            self._index_by_label |= dict.fromkeys(filter(None, new_labels), index)
            self.aliases |= list_aliases(cells, prefix)
            rows = np.flatnonzero(self._select_items(new_labels)[cells.codes])
            frames.append(build_pair_frame(rows, len(labels) + cells.codes[rows]))
            labels += new_labels
        return Pairs(pl.concat(frames, rechunk=True), transactions, labels)

    def build_frames(self, pairs: Pairs) -> Iterator[pl.DataFrame]:
        columns = {}
        for index, items in enumerate(self.group_attributes(pairs.labels)):
            values = [pairs.labels[item].removeprefix(self._prefixes[index]) for item in items]
            cells = get_cells(self._cells[index], values)
            frame = pairs.frame.filter(pl.col(ITEM).is_in(items))
            codes = np.zeros(pairs.transactions.height, np.uint32)  # 0 is a missing value
            codes[frame[ROW]] = 1 + np.searchsorted(items, frame[ITEM])
            columns[self.item_names[index]] = cells.clear(1).append(cells)[codes]
        yield self._assemble_frame(pairs.transactions, columns)

    def group_attributes(self, labels: Sequence[str]) -> list[list[int]]:
        groups: list[list[int]] = [[] for _ in self._prefixes]
        for item, label in enumerate(labels):
            # An item of another partition or release is assigned by its prefix.
            indices = (
                index for index, prefix in enumerate(self._prefixes) if label.startswith(prefix)
            )
            if (index := self._index_by_label.get(label, next(indices, None))) is not None:
                groups[index].append(item)
        return groups
