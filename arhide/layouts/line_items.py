"""Baskets of nested line items: each row has a list of objects, one of whose fields is the item."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

import polars as pl

from arhide.errors import InputError, format_list
from arhide.io.codes import EncodedColumn
from arhide.io.json_lines import parse_json_cells
from arhide.io.table import Table
from arhide.io.values import is_text, split_into_lists
from arhide.layouts.baskets import flatten_lists, repeat_rows
from arhide.layouts.carried import fill_constant_column
from arhide.layouts.headers import ID_NAME
from arhide.layouts.list_cells import contains_objects
from arhide.layouts.mapping import (
    ColumnRoles,
    LayoutMapping,
    find_id_columns,
    get_cells,
    normalize_text,
)
from arhide.layouts.options import ReadOptions
from arhide.layouts.pairs import Pairs


class LineItemsMapping(LayoutMapping):
    """Options name a field by its path, such as `items.product` or `items.product.sku`.

    A release has the item field and the carried fields, in the original's nesting.
    """

    layout = "baskets"
    has_item_columns = False

    @classmethod
    def from_options(cls, table: Table, options: ReadOptions, column: int) -> Self:
        """Take the line items from `column`, and the ids from a column with such a name."""
        table, prefix = table.with_header(True), f"{table.first_row[column]}."
        carry = [name for name in _list_carried(options) if not name.startswith(prefix)]
        ids = find_id_columns(table, options, table.match_columns(ID_NAME))
        roles = ColumnRoles.from_options(table, replace(options, carry=carry), ids, [column])
        return cls(table.filter_rows(options.where), roles, options)

    def extract_pairs(self) -> Pairs:
        (lists,), transactions = self._read_columns(self.roles.items)
        name, item_path = self.item_names[0], self.options.item_column or ""
        lists = parse_json_cells(lists.cast(pl.String)) if is_text(lists) else lists
        objects, lengths = flatten_lists(
            lists if lists.dtype == pl.List else lists.reshape((-1, 1)).arr.to_list()
        )
        fields, rows = _flatten_fields(objects, name), repeat_rows(lengths)
        paths = [path for path in _list_carried(self.options) if path.startswith(f"{name}.")]
        if missing := {item_path, *(() if self.original else paths)} - fields.keys():
            raise InputError(
                f'{self.table.name}: there is no field "{min(missing)}". The fields are '
                f"{format_list(list(fields), 20)}."
            )
        self._paths = [path for path in fields if path in (item_path, *paths)]
        carried_paths = [path for path in self._paths if path != item_path]
        omitted_paths = [path for path in fields if path not in self._paths]
        self.carried_names += carried_paths
        self.omitted_names += omitted_paths
        self.factor_names = [
            path for path in omitted_paths if self.carried_names and fields[path].dtype.is_numeric()
        ]
        columns = (
            fill_constant_column(fields[path], rows).alias(path)
            for path in (*carried_paths, *self.factor_names)
        )
        return self._build_pairs(
            rows, EncodedColumn.from_series(fields[item_path]), transactions, columns
        )

    def build_frames(self, pairs: Pairs) -> Iterator[pl.DataFrame]:
        name, cells = self.item_names[0], normalize_text(get_cells(self._items, pairs.labels))
        fields = {
            path: pairs.frame.get_column(path, default=cells[pairs.items]) for path in self._paths
        }
        lists = split_into_lists(_nest_fields(fields, name), pairs.count_lengths())
        yield self._assemble_frame(pairs.transactions, {name: lists})


def find_object_column(table: Table, options: ReadOptions) -> int | None:
    """Return the column of objects that `options.item_column` names a field of, if it does."""
    path = options.item_column or ""
    columns = (
        column
        for column, name in enumerate(table.first_row)
        if path.startswith(f"{name}.") and contains_objects(table.get_sample(column))
    )
    return None if path in table.first_row else next(columns, None)


def _list_carried(options: ReadOptions) -> list[str]:
    return [name.strip() for names in options.carry for name in names.split(",")]


def _flatten_fields(cells: pl.Series, path: str) -> dict[str, pl.Series]:
    """Return each field of `cells` that is not itself an object, by its path."""
    if not isinstance(cells.dtype, pl.Struct):
        return {path: cells}
    return {
        field_path: values
        for field in cells.struct.unnest()
        for field_path, values in _flatten_fields(field, f"{path}.{field.name}").items()
    }


def _nest_fields(fields: Mapping[str, pl.Series], path: str) -> pl.Series:
    """Invert `_flatten_fields`."""
    if path in fields:
        return fields[path]
    prefix = f"{path}."
    names = (key.removeprefix(prefix).split(".")[0] for key in fields if key.startswith(prefix))
    return pl.DataFrame({name: _nest_fields(fields, prefix + name) for name in names}).to_struct()
