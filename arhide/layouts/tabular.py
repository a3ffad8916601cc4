"""The dataset of any table layout: its database, and the staging of its releases."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from arhide.errors import InputError, Message, MessageLike, Option, format_list
from arhide.io.codes import factorize
from arhide.io.file_formats import FileFormat, detect_content, get_named_format
from arhide.io.labels import UNNAMED_INDEX
from arhide.io.source import NoTransactionsError, PathLike, Source
from arhide.io.table import Table, read_table
from arhide.io.writer import stage_table
from arhide.layouts.attributes import detect_attributes
from arhide.layouts.carried import (
    ColumnKinds,
    classify_columns,
    encode_constant_column,
    filter_by_kind,
    find_unsupported_edits,
)
from arhide.layouts.dataset import EditKind, FileDataset, ReleaseOptions, RowKeys
from arhide.layouts.editing import PairEditor
from arhide.layouts.ids import argsort_ids, format_ids, make_sort_key
from arhide.layouts.indexing import TidlistBuilder
from arhide.layouts.mapping import LayoutMapping
from arhide.layouts.options import ReadOptions
from arhide.layouts.pairs import ITEM, LINE_NUMBER, ROW, SOURCE_ROW, Pairs
from arhide.model.database import Database
from arhide.model.edits import Edits

_PAIRS_PER_BATCH = 1 << 21
_MAX_LISTED_COLUMNS = 20


class TabularDataset(FileDataset):
    """The transactions that `mapping` extracts from its table, numbered in release order."""

    # For a staged release: the original, the pairs that were written, and their format.
    staged_from: tuple[TabularDataset, Pairs, FileFormat] | None = None

    def __init__(self, mapping: LayoutMapping) -> None:
        table = mapping.table
        self.mapping, self.name, self.layout = mapping, table.name, mapping.layout
        self.options, self.origin = mapping.options, table.source or Table(table.reader)
        self.pairs = self._sort_transactions(mapping.extract_pairs().drop_empty_transactions())
        self.database = self._build_database()
        self.ignored_items, self.has_integer_items = (
            mapping.ignored_items,
            mapping.has_integer_items,
        )
        self.notes = [Message(note) for note in (*mapping.notes, *table.notes)]
        names = table.names if mapping.has_named_columns else []
        self.column_names = [name for name in names if not UNNAMED_INDEX.match(name)]

    @property
    def sha256(self) -> str:
        return self.mapping.table.sha256

    @property
    def aliases(self) -> Mapping[str, str]:
        codes = self.database.codes
        return {alias: label for alias, label in self.mapping.aliases.items() if label in codes}

    @property
    def resolved_options(self) -> ReadOptions:
        mapping, table = self.mapping, self.mapping.table
        has_item_column = mapping.has_named_columns and not mapping.has_item_columns
        return replace(
            self.options,
            layout=self.layout,
            separator=None if table.is_list_lines else table.separator,
            header=table.has_header if mapping.has_named_columns else self.options.header,
            transaction_column=list(map(mapping.refer_to_column, mapping.roles.ids)),
            item_column=self.options.item_column
            or (mapping.refer_to_column(mapping.roles.items[0]) if has_item_column else None),
        )

    @property
    def unsupported_edits(self) -> Mapping[EditKind, Message]:
        return {**self.mapping.unsupported_edits, **find_unsupported_edits(self._kinds)}

    @cached_property
    def ids(self) -> pl.Series | None:  # type: ignore[override]
        return format_ids(self.pairs.transactions[self.mapping.id_names]) if self.has_ids else None

    @property
    def row_keys(self) -> RowKeys:
        kinds = self.staged_from[0]._kinds if self.staged_from else self._kinds
        names, frame = filter_by_kind(kinds, "transaction", "time"), self.pairs.frame
        sort_keys = {
            cells.name: make_sort_key(cells)
            for cells in self.pairs.transactions
            if cells.name in names
        }
        for cells in (cells for cells in frame if cells.name in names):
            codes, values = factorize(cells)  # a transaction's rows repeat its value
            keys = pl.DataFrame({ROW: frame[ROW], "key": make_sort_key(values)[codes]})
            sort_keys[cells.name] = keys.group_by(ROW).min().sort(ROW)["key"]
        return RowKeys(self.ids, sort_keys, self.source_rows)

    @property
    def constant_keys(self) -> RowKeys:
        id_names = self.mapping.id_names
        # The columns of a composite id, such as the store of a receipt number, are released too.
        names = dict.fromkeys([*(id_names if len(id_names) > 1 else ()), *self._kinds])
        columns = {
            name: encode_constant_column(self.pairs, name, self._kinds.get(name)) for name in names
        }
        return RowKeys(constants={name: column for name, column in columns.items() if column})

    def stage_release(self, edits: Edits, options: ReleaseOptions) -> TabularDataset:
        pairs = replace(self.pairs, frame=self.pairs.frame.drop(self.mapping.factor_names))
        previous = self._get_previous_pairs(options.previous) if options.previous else None
        key_names = self.mapping.id_names if self.has_ids else []
        editor = PairEditor(pairs, key_names, self._kinds, previous, options)
        pairs = editor.build_release(edits, options.item_labels or self.database.labels)
        release = self._stage_pairs(pairs, options.output_name)
        release.notes = list(map(Message, self._iter_release_notes(edits)))
        return release

    def convert_release(self, output_name: PathLike) -> FileDataset:
        assert self.staged_from
        original, pairs, staged_format = self.staged_from
        if original.mapping.get_dialect(output_name).format == staged_format:
            return self
        return check_conversion(original._stage_pairs(pairs, output_name), self)

    def iter_bytes(self) -> Iterator[bytes]:
        assert self.mapping.table.source
        return self.mapping.table.source.iter_bytes()

    def read_similar(self, data: Any) -> TabularDataset:
        original = self.mapping.table
        separator, sheet = original.separator, None
        if isinstance(data, Source):
            data_format = get_named_format(data.name)
            is_converted = data_format not in (None, original.format, get_named_format(self.name))
            if is_converted or original.is_list_lines:
                separator = "\t" if data_format == "tsv" else ","
            sheet = self.options.sheet if detect_content(data) == "workbook" else None
        table = read_table(
            data,
            separator=separator,
            has_header=original.has_header,
            sheet=sheet,
            expected_names=[*self.mapping.id_names, *self.mapping.item_names[:1]],
        )
        if not (original.has_header or original.preamble_row_count):  # a short row is no title
            table = replace(table, preamble_row_count=0)
        return TabularDataset(self.mapping.match_table(table))

    def _rename_items(self, label_map: Mapping[str, str]) -> None:
        labels = [label_map.get(label, label) for label in self.pairs.labels]
        self.pairs = replace(self.pairs, labels=labels)

    def _sort_transactions(self, pairs: Pairs) -> Pairs:
        """Sort the transactions by id if they have distinct ids, and take their line numbers."""
        if pairs.frame.is_empty():
            raise NoTransactionsError(
                t"{self.name}: with {Option('layout', self.layout)}, it has no transaction."
            )
        id_names = self.mapping.id_names
        if id_names and (order := argsort_ids(pairs.transactions[id_names])) is not None:
            pairs, self.has_ids = pairs.select_transactions(order), True
        elif id_names and not self.mapping.has_item_columns:
            ids = format_ids(pairs.transactions[id_names])
            raise InputError(
                f'{self.name}: the transaction "{ids.filter(ids.is_duplicated())[0]}" has several '
                "rows, each with a list.",
                t"Put its items in one list or, if each row is a transaction, use "
                t"{Option('ignore_column', id_names)}.",
            )
        if LINE_NUMBER in pairs.transactions:
            self.line_numbers = pairs.transactions[LINE_NUMBER].to_numpy()
        aliases = self.mapping.original.aliases if self.mapping.original else {}
        return replace(pairs, labels=[aliases.get(label, label) for label in pairs.labels])

    def _build_database(self) -> Database:
        pairs, builder = self.pairs, TidlistBuilder()
        for frame in pairs.frame.iter_slices(_PAIRS_PER_BATCH):
            builder.add_cells(frame[ITEM].to_numpy(), frame[ROW].to_numpy())
        database = builder.build_database(pairs.labels, pairs.transactions.height)
        if attributes := list(filter(None, self.mapping.group_attributes(database.labels))):
            return replace(database, attributes=attributes)
        return detect_attributes(database, pairs.labels, pairs.items, pairs.rows)

    @cached_property
    def _kinds(self) -> ColumnKinds:
        """The kind of each carried column. An id column with duplicates counts as carried."""
        names = [*(() if self.has_ids else self.mapping.id_names), *self.mapping.carried_names]
        return classify_columns(self.pairs, names) if names else {}

    def _get_previous_pairs(self, previous: FileDataset) -> Pairs:
        """Return the pairs of an earlier release, with the names of this dataset's id columns."""
        if not isinstance(previous, TabularDataset) or previous.layout != self.layout:
            raise InputError(
                t"{previous.name}: it is not in {Option('layout', self.layout)}, as {self.name} is."
            )
        mapping, other = self.mapping, previous.mapping
        is_alike = (len(other.id_names), other.carried_names) == (
            len(mapping.id_names),
            mapping.carried_names,
        )
        if not is_alike or (other.table.has_header and other.omitted_names):
            names = format_list([*mapping.id_names, *mapping.carried_names], _MAX_LISTED_COLUMNS)
            raise InputError(
                f"{previous.name}: it has the columns "
                f"{format_list(other.table.names, _MAX_LISTED_COLUMNS)}, but this release would "
                f"have {names or 'none'} beside its items.",
                t"Use the same {Option('carry')} as for that release.",
            )
        new_names = dict(zip(other.id_names, mapping.id_names, strict=True))
        return replace(previous.pairs, transactions=previous.pairs.transactions.rename(new_names))

    def _stage_pairs(self, pairs: Pairs, output_name: PathLike | None) -> TabularDataset:
        """Write `pairs` in this dataset's layout, and read those bytes back."""
        dialect = self.mapping.get_dialect(output_name)
        table = stage_table(
            self.mapping.build_frames(pairs), dialect, f"the release of {self.name}"
        )
        release = TabularDataset(self.mapping.match_table(table))
        release.staged_from = self, pairs, dialect.format
        release.source_rows = pairs.transactions[SOURCE_ROW].to_numpy()
        return release

    def _iter_release_notes(self, edits: Edits) -> Iterator[MessageLike]:
        if omitted := [
            name for name in self.mapping.omitted_names if not UNNAMED_INDEX.match(name)
        ]:
            yield (
                t"The release omits the column{'s' * (len(omitted) > 1)} "
                t"{format_list(omitted, _MAX_LISTED_COLUMNS)}, which could disclose an edit. Use "
                t"{Option('carry')} to retain one."
            )
        if renumbered := filter_by_kind(self._kinds, "position", "counter"):
            yield f"The release renumbers {format_list(renumbered)}, so no gap discloses an edit."
        if copied := [name for name in self.mapping.carried_names if name not in renumbered]:
            yield (
                f"The release carries {format_list(copied, _MAX_LISTED_COLUMNS)}. Make sure that "
                "no value there depends on the other items of its transaction."
            )
        cell_count = self.database.transaction_count * len(self.database.attributes)
        is_complete = self.layout == "table" and self.database.counts.sum() == cell_count
        if is_complete and (empty_count := edits.removed - edits.inserted):
            yield (
                t"The original has no empty cell and the release has {empty_count:,}, so each one "
                t"discloses an edit. {Option('method', 'search')} with "
                t"{Option('edits', 'replace')} leaves none."
            )


def check_conversion(converted: FileDataset, release: FileDataset) -> FileDataset:
    """Return `converted` as the same release, if it has the transactions that were verified."""
    actual, expected = converted.database, release.database
    if [*actual.labels] != [*expected.labels] or [*actual.tidlists] != [*expected.tidlists]:
        raise InputError(f"{release.name}: that format would change its items. Choose another.")
    converted.source_rows = release.source_rows
    return converted
