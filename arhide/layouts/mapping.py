"""The base of every table layout: a mapping from a table to pairs, and from pairs to a frame."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from arhide.errors import InputError, Message, MessageLike, format_list
from arhide.io.codes import EncodedColumn
from arhide.io.dialect import Dialect
from arhide.io.labels import UNNAMED_INDEX, normalize_cell
from arhide.io.source import PathLike
from arhide.io.table import LINE, Table
from arhide.io.values import concat_columns, format_labels, is_encoded_text, make_categorical
from arhide.layouts.dataset import EditKind
from arhide.layouts.options import Layout, ReadOptions
from arhide.layouts.pairs import LINE_NUMBER, Pairs, build_pair_frame
from arhide.model.arrays import Bools, Ints
from arhide.model.database import Database


class ColumnRoles(NamedTuple):
    """The indices of the columns that are released, by role."""

    ids: Sequence[int]
    items: Sequence[int]
    carried: Sequence[int] = ()

    @classmethod
    def from_options(
        cls, table: Table, options: ReadOptions, ids: Sequence[int], items: Sequence[int] = ()
    ) -> ColumnRoles:
        """Assign the roles. By default, the items are in every column that no option names."""
        ignored = table.find_columns(options.ignore_column, "ignore_column")
        carried = sorted({*table.find_columns(options.carry, "carry")} - {*ids, *items})
        if not items:
            indices = (index for index, name in enumerate(table.names) if UNNAMED_INDEX.match(name))
            items = sorted({*range(table.width)} - {*ids, *ignored, *carried, *indices})
            ids = [column for column in ids if column not in ignored]
        if not items:
            raise InputError(f"{table.format_location()}: no column is left for the items.")
        return cls(ids, items, carried)

    @property
    def transaction_keys(self) -> list[int | str]:
        """The columns that describe a transaction, in a layout with one row for each."""
        return [*self.ids, *self.carried, LINE]


class LayoutMapping(ABC):
    """Maps one table to pairs, and edited pairs back to a frame with the table's conventions.

    Parameters
    ----------
    table
        The table, with its header settled.
    roles
        The role of each column.
    options
        The reading options.
    original
        If the table is a release, its original's mapping, which settles what it leaves open.
    """

    layout: Layout
    has_item_columns = True  # whether every column without another role contains items
    has_named_columns = True  # as opposed to rows of any length
    has_integer_items = False
    unsupported_edits: Mapping[EditKind, Message] = frozendict()
    factor_names: Sequence[str] = ()  # numeric pair columns, only read to recognise carried totals

    def __init__(
        self,
        table: Table,
        roles: ColumnRoles,
        options: ReadOptions,
        original: LayoutMapping | None = None,
    ) -> None:
        self.table, self.roles, self.options, self.original = table, roles, options, original
        self.id_names, self.item_names, self.carried_names = (
            [table.names[column] for column in role] for role in roles
        )
        released_names = {*self.id_names, *self.item_names, *self.carried_names}
        self.omitted_names = [name for name in table.names if name not in released_names]
        self.notes: list[MessageLike] = []
        self.ignored_items: set[str] = set()
        self.aliases: dict[str, str] = {}

    @abstractmethod
    def extract_pairs(self) -> Pairs:
        """Read the table. The pairs have no blank or ignored item."""

    @abstractmethod
    def build_frames(self, pairs: Pairs) -> Iterator[pl.DataFrame]:
        """Yield the rows for `pairs`, which are sorted by transaction, in one or more batches."""

    def group_attributes(self, labels: Sequence[str]) -> list[list[int]]:
        """Return the indices of `labels` for each attribute that the layout itself defines."""
        return []

    def validate_columns(self, database: Database) -> None:  # noqa: B027
        """Raise InvalidResultError if a column that was read as items contains something else."""

    def get_dialect(self, output_name: PathLike | None) -> Dialect:
        """Return the table's dialect in the format that `output_name` selects."""
        numeric_names = [
            *self.carried_names,
            *(self.item_names if self.layout == "one-hot" else ()),
        ]
        dialect = self.table.get_dialect(output_name, numeric_columns=numeric_names)
        return replace(dialect, is_ragged=not self.has_named_columns and len(self.item_names) == 1)

    def refer_to_column(self, column: int) -> str:
        """Return the value by which an option selects `column`: its header cell or its number."""
        cells = self.table.first_row[column : column + 1] if self.table.has_header else []
        return "".join(cells) or str(column + 1)

    def match_table(self, table: Table) -> LayoutMapping:
        """Return the mapping of a release, whose columns are matched with these by name."""
        if not (table.has_header or table.name_overrides):
            released_names = [name for name in self.table.names if name not in self.omitted_names]
            candidates = (
                names for names in (released_names, self.table.names) if len(names) == table.width
            )
            table = replace(table, name_overrides=next(candidates, ()))
        column_by_name = {name: column for column, name in enumerate(table.names)}
        item_names = self.item_names
        if self.has_item_columns:
            other_names = {*self.table.names} - {*item_names}
            item_names = [name for name in table.names if name not in other_names]
        elif missing := sorted({*self.id_names, *item_names} - {*table.names}):
            raise InputError(f"{table.format_location()}: it has no column {format_list(missing)}.")
        roles = (
            [column_by_name[name] for name in names if name in column_by_name]
            for names in (self.id_names, item_names, self.carried_names)
        )
        # `where` is not applied, because a recipient sees every row.
        return type(self)(table, ColumnRoles(*roles), replace(self.options, where=None), self)

    def _select_items(self, labels: Sequence[str]) -> Bools:
        """Return whether each label is an item: neither blank nor ignored."""
        ignored = {normalize_cell(item): item for item in self.options.ignore_item}
        self.ignored_items |= {ignored[label] for label in ignored.keys() & labels}
        return np.array([bool(label) and label not in ignored for label in labels], bool)

    def _build_pairs(
        self,
        rows: Ints,
        items: EncodedColumn,
        transactions: pl.DataFrame,
        columns: Iterable[pl.Series] = (),
        mask: Bools | bool = True,
    ) -> Pairs:
        """Return a pair for each cell of `items` that is an item, and that `mask` selects."""
        labels = items.labels.to_list()
        self._items = items._replace(codes=items.codes[:0].copy())
        self.aliases, self.has_integer_items = list_aliases(items), items.values.dtype.is_integer()
        is_item = self._select_items(labels)
        # Most files have no blank or ignored item, and then need no lookup for each row.
        self.pair_mask = pl.Series(
            (np.ones(len(rows), bool) if is_item.all() else is_item[items.codes]) & mask
        )
        frame = build_pair_frame(rows, items.codes).hstack(list(columns))
        return Pairs(frame.filter(self.pair_mask), transactions, labels)

    def _read_columns(self, columns: Sequence[int]) -> tuple[list[pl.Series], pl.DataFrame]:
        """Read `columns`, and a frame with the ids, carried cells and line number of each row."""
        keys = [*columns, *self.roles.transaction_keys]
        series = self.table.read_columns(keys, categorical=True)
        return series[: len(columns)], self._build_transactions(series[len(columns) :])

    def _build_transactions(self, series: Iterable[pl.Series]) -> pl.DataFrame:
        """Return the columns `roles.transaction_keys` as a frame, with normalized ids."""
        names = [*self.id_names, *self.carried_names, LINE_NUMBER]
        frame = pl.DataFrame(dict(zip(names, series, strict=True)))
        return frame.with_columns(normalize_text(frame[name]) for name in self.id_names)

    def _assemble_frame(self, others: pl.DataFrame, items: Mapping[str, pl.Series]) -> pl.DataFrame:
        """Return the columns in the table's order, followed by any new ones among `items`."""
        columns = {**others.to_dict(), **items}
        names = dict.fromkeys([*(name for name in self.table.names if name in columns), *items])
        return pl.DataFrame({name: columns[name] for name in names})


def normalize_text(cells: pl.Series) -> pl.Series:
    """Return plain text in its normal form. Other types, such as categories, are unchanged."""
    is_plain = cells.dtype == pl.String or is_encoded_text(cells.dtype)
    return format_labels(cells).replace("", None) if is_plain else cells


def get_cells(column: EncodedColumn, labels: Sequence[str]) -> pl.Series:
    """Return the one cell that is written for each of `labels`, which may be new to `column`."""
    known_labels = column.labels.to_list()
    new_labels = sorted({*labels} - {*known_labels})
    code_by_label = {label: code for code, label in enumerate([*known_labels, *new_labels])}
    cells = normalize_text(column.values)
    cells = concat_columns([cells, pl.Series(new_labels)]) if new_labels else cells
    cells = cells[np.array([code_by_label[label] for label in labels], int)]
    return cells.cast(make_categorical()) if cells.dtype == pl.String else cells


def list_aliases(column: EncodedColumn, prefix: str = "") -> dict[str, str]:
    """Map `9.0` to `9` for each float without a fraction, since other programs write it so."""
    labels = column.labels if column.values.dtype.is_float() else ()
    return {f"{prefix}{label}.0": prefix + label for label in labels if label.lstrip("-").isdigit()}


def gather_columns(names: Sequence[str], cells: pl.Series, indices: Ints) -> dict[str, pl.Series]:
    """Return a column of `cells` for each of `names`, given a row of `indices` for each.

    One gather serves all the columns, since there may be thousands of them.
    """
    stacked, length = cells[indices.ravel()], indices.shape[1]
    return {name: stacked.slice(index * length, length) for index, name in enumerate(names)}


def find_id_columns(table: Table, options: ReadOptions, default: Iterable[int] = ()) -> list[int]:
    """Return the id columns that `options` name, or a pandas index, or the first of `default`."""
    ignored = table.find_columns(options.ignore_column, "ignore_column")
    return (
        table.find_columns(options.transaction_column, "transaction_column")
        or [column for column in table.reader.index_columns if column not in ignored]
        or [column for column in default if column not in ignored][:1]
    )


def check_distinct_names(table: Table, columns: Sequence[int]) -> None:
    """Raise InputError unless each of `columns` has a header cell that no other of them has."""
    seen_names = {""}
    for column in columns if table.has_header else ():
        if (name := table.first_row[column]) in seen_names:
            cause = f'"{name}" names two columns' if name else "it has no name"
            location = f"{table.format_location()}, column {column + 1}"
            raise InputError(f"{location}: {cause}.", "Give each column a distinct name.")
        seen_names.add(name)
