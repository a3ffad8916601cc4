"""The layout `one-hot`: each item has a column, whose cells are truth values or quantities."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from arhide.errors import InputError, Option
from arhide.io.codes import EncodedColumn, factorize
from arhide.io.labels import UNNAMED_INDEX, normalize_cell, normalize_column_name
from arhide.io.table import Table
from arhide.io.values import format_cells, format_labels, make_categorical
from arhide.layouts.headers import BITS, ID_NAME
from arhide.layouts.mapping import (
    ColumnRoles,
    LayoutMapping,
    check_distinct_names,
    find_id_columns,
    gather_columns,
    get_cells,
)
from arhide.layouts.options import ReadOptions
from arhide.layouts.pairs import ITEM, LINE_NUMBER, ROW, Pairs, build_pair_frame
from arhide.layouts.validation import MIN_SAMPLE_ROWS, InvalidResultError, find_measures
from arhide.model.arrays import Floats, Ints
from arhide.model.database import Database

_OPPOSITES = frozendict(true="false", t="f", yes="no", y="n", x="")
_FALSE_WORDS = frozenset({*_OPPOSITES.values(), "?", "nan", "na"})
_QUANTITY_TEXT = re.compile(r"-?\d*[.,]?\d+([eE][-+]\d\d?)?")  # numpy writes 1.0e+00
_TOTAL_NAME = re.compile(r"(grand)?totals?|sum|all")
_MIN_BIT_FRACTION = 0.95  # of the non-blank sample cells, for the layout to be detected
_SAMPLE_CELL_COUNT = 100  # of a batch, among which a false value is sought

_CELL, _COUNT = "cell", "count"
_QUANTITY = " quantity"  # the pair column with the text of each quantity other than 1


class OneHotMapping(LayoutMapping):
    """A release has one cell for true and one for false: the most frequent of each type."""

    layout = "one-hot"
    _has_total_row = False

    @classmethod
    def from_options(cls, table: Table, options: ReadOptions) -> Self:
        """Find the header and the id column."""
        is_data = {cell.casefold() for cell in table.first_row} <= BITS
        if (
            options.header is None
            and is_data
            and table.first_row not in (["0", "1"], ["", "0", "1"])
        ):
            raise InputError(
                t"{table.format_location()}: there is no header to name the items. Add one, or "
                t"use {Option('header', False)} to name them column1, column2 and so on."
            )
        table = table.with_header(options.header is not False)
        ids = find_id_columns(table, options, _iter_id_candidates(table))
        roles = ColumnRoles.from_options(table, options, ids)
        check_distinct_names(table, roles.items)
        return cls(table.filter_rows(options.where), roles, options)

    def extract_pairs(self) -> Pairs:
        is_item = self._select_items(list(map(normalize_cell, self.item_names)))
        self._columns = list(compress(self.roles.items, is_item))
        names = list(compress(self.item_names, is_item))
        sparse_cells, transactions = self._read_sparse_cells(names)
        self._cells: dict[pl.DataType, EncodedColumn] = {}
        frames = [build_pair_frame(*np.zeros((2, 0), int))]
        for dtype, batches in sparse_cells.items():
            frame = pl.concat(batches)
            encoded = EncodedColumn.from_series(frame[_CELL])
            # The codes of `_cells` are in descending order of frequency.
            values = pl.DataFrame(
                {_COUNT: np.bincount(encoded.codes, frame[_COUNT]), _CELL: encoded.labels}
            ).with_row_index("code")
            order = values.filter(pl.col(_COUNT) > 0).sort(_COUNT, _CELL, descending=True)["code"]
            self._cells[dtype] = EncodedColumn.from_series(encoded.values[order])
            amounts = _parse_amounts(encoded.labels)
            texts = encoded.labels.clone().scatter(np.flatnonzero(amounts == 1), None)
            frame = frame.select(ROW, ITEM, texts[encoded.codes].alias(_QUANTITY))
            frames.append(frame.filter(amounts[encoded.codes] != 0))
        frame = pl.concat(frames, how="diagonal")
        self._has_quantities = bool(names and frame[_QUANTITY].count())
        if self._has_quantities:
            frame = self._filter_quantities(frame, transactions)
        pandas_labels = (self.table.dialect.pandas_columns.get(name, [name])[0] for name in names)
        self.has_integer_items = all(isinstance(label, int) for label in pandas_labels)
        labels = [normalize_cell(name) for name in names if name not in self.omitted_names]
        return Pairs(frame, transactions, labels)

    def build_frames(self, pairs: Pairs) -> Iterator[pl.DataFrame]:
        name_by_label = {normalize_cell(name): name for name in self._dtypes}
        groups = defaultdict[pl.DataType, dict[str, int]](dict)  # the items, by column name
        for item, label in enumerate(pairs.labels):
            name = name_by_label.get(label, label)  # a previous release may have other items
            groups[self._dtypes.get(name, next(iter(self._cells)))][name] = item
        columns: dict[str, pl.Series] = {}
        for dtype, item_by_name in groups.items():
            encoded, items = self._cells[dtype], list(item_by_name.values())
            false, true = _choose_truth_texts(encoded)
            frame = pairs.frame.filter(pl.col(ITEM).is_in(items))
            texts = EncodedColumn.from_series(frame[_QUANTITY].fill_null(true))
            indices = np.zeros((len(items), pairs.transactions.height), np.uint32)
            indices[np.searchsorted(items, frame[ITEM]), frame[ROW]] = 1 + texts.codes
            columns |= gather_columns(
                list(item_by_name), get_cells(encoded, [false, *texts.labels]), indices
            )
        yield self._assemble_frame(pairs.transactions, columns)

    def validate_columns(self, database: Database) -> None:
        if not self._has_quantities:
            return
        if measures := [self.refer_to_column(self._columns[item]) for item in self._measures]:
            raise InvalidResultError(
                f'{self.table.name}: the column "{measures[0]}" is almost never 0, so it is a '
                "measure and not an item.",
                measures,
            )
        if self.options.layout is None:
            raise InvalidResultError(
                f"{self.table.name}: the layout is ambiguous, because it has other numbers among "
                "its 0s and 1s."
            )

    def _read_sparse_cells(
        self, names: Sequence[str]
    ) -> tuple[dict[pl.DataType, list[pl.DataFrame]], pl.DataFrame]:
        """Return the results of `_sparsify_cells` for each type of column, and the transactions."""
        frames, first_row = defaultdict[pl.DataType, list[pl.DataFrame]](list), 0
        keys, others = self.roles.transaction_keys, []
        for batch in self.table.iter_batches([*self._columns, *keys]):
            series = batch.get_columns()
            self._dtypes = dict(zip(names, batch.dtypes, strict=False))
            for dtype in dict.fromkeys(self._dtypes.values()):
                items = np.flatnonzero([other == dtype for other in self._dtypes.values()])
                cells = pl.concat(series[item] for item in items)
                frames[dtype].append(_sparsify_cells(cells, items, first_row))
            others.append(pl.DataFrame(series[len(names) :]))
            first_row += batch.height
        transactions = self.table.convert_strings(pl.concat(others), make_categorical())
        return frames, self._build_transactions(transactions)

    def _filter_quantities(self, frame: pl.DataFrame, transactions: pl.DataFrame) -> pl.DataFrame:
        """Reject invalid cells. Drop negative quantities, and the totals of a pivot table."""
        values = _parse_amounts(frame[_QUANTITY].fill_null("1"))
        if len(invalid := frame.filter(np.isnan(values))):
            row, item, text = invalid.sort(ITEM, ROW).row(0)
            cause = (
                f"{self.table.format_location(transactions[LINE_NUMBER][row])}, column "
                f'{self._columns[item] + 1}: "{text[:40]}" is not 0, 1, true, false or a quantity.'
            )
            # To ignore a column with a few invalid cells would drop a real item.
            items = np.flatnonzero(np.bincount(frame[ITEM], np.isnan(values) - 0.5) > 0)
            columns = [self.refer_to_column(self._columns[index]) for index in items]
            raise (
                InvalidResultError(cause, columns)
                if item in items
                else InputError(cause, "Correct the cell.")
            )
        amounts = np.zeros((len(self._columns), frame[ROW].to_numpy().max() + 1), np.float32)
        amounts[frame[ITEM], frame[ROW]] = values
        is_large = amounts.shape[1] > MIN_SAMPLE_ROWS
        last_name = self.table.names[self._columns[-1]]
        if not self.original and _ends_with_total(
            amounts, [last_name], is_large and len(amounts) > 2
        ):
            self.notes.append(f'The column "{last_name}" is read as totals, and omitted.')
            self.omitted_names.append(self.item_names.pop())
            amounts = amounts[:-1]
        titles = [format_cells(transactions[name])[amounts.shape[1] - 1] for name in self.id_names]
        if getattr(self.original, "_has_total_row", True) and _ends_with_total(
            amounts.T, titles, is_large
        ):
            self.notes.append("The last row is read as totals, and omitted.")
            amounts, self._has_total_row = amounts[:, :-1], True
        if (values < 0).any():
            self.notes.append("Negative quantities, such as net returns, are read as false.")
        self._measures = find_measures(amounts)
        return frame.filter(values > 0, pl.col(ITEM) < len(amounts), pl.col(ROW) < amounts.shape[1])


def _sparsify_cells(cells: pl.Series, items: Ints, first_row: int) -> pl.DataFrame:
    """Return ROW, ITEM, _CELL and _COUNT for `cells`, the concatenated columns of `items`.

    Most cells have the same false value. They share one row, and each other cell has its own.
    """
    sample = cells.gather_every(1 + len(cells) // _SAMPLE_CELL_COUNT)
    false = sample.filter(_parse_amounts(sample) == 0).extend_constant(None, 1).head(1)
    is_other = cells.ne_missing(false)
    columns, rows = np.divmod(is_other.arg_true().to_numpy(), len(cells) // len(items))
    frame = build_pair_frame(first_row + rows, items[columns]).with_columns(
        cells.filter(is_other).alias(_CELL), pl.lit(1, pl.Int64).alias(_COUNT)
    )
    shared = pl.DataFrame({_CELL: false, _COUNT: [len(cells) - frame.height]})
    return pl.concat([frame, shared], how="diagonal")


def _parse_amount(label: str) -> float:
    """Return 0 for false, 1 for true, a quantity, or NaN for any other text."""
    if (word := label.casefold()) in _OPPOSITES or word in _FALSE_WORDS:
        return word in _OPPOSITES
    return float(label.replace(",", ".")) if _QUANTITY_TEXT.fullmatch(label) else np.nan


def _parse_amounts(cells: pl.Series) -> Floats:
    codes, values = factorize(cells)
    return np.array(list(map(_parse_amount, format_labels(values))), np.float32)[codes]


def _choose_truth_texts(cells: EncodedColumn) -> tuple[str, str]:
    """Return the first texts for false and true. An absent one follows from the other."""
    default = "True" if cells.values.dtype == pl.Boolean else "1"
    true = next((text for text in cells.labels if _parse_amount(text) == 1), default)
    convert_case = str.upper if true.isupper() else str.title if true.istitle() else str.lower
    opposite = convert_case(_OPPOSITES.get(true.lower(), re.sub(r"\d+", "0", true)))
    return next((text for text in cells.labels if _parse_amount(text) == 0), opposite), true


def _ends_with_total(amounts: Floats, titles: Iterable[str], may_compare: bool) -> bool:
    """Return whether the last of `amounts` has the title of a total, or is the others' sum."""
    is_titled = any(_TOTAL_NAME.fullmatch(normalize_column_name(title)) for title in titles)
    is_sum = may_compare and np.allclose(amounts[:-1].sum(axis=0), amounts[-1])
    return len(amounts) > 1 and (is_titled or is_sum)


def _iter_id_candidates(table: Table) -> Iterator[int]:
    """Yield the columns with distinct values that have the name of an id, or are the first."""
    named_columns = table.match_columns(ID_NAME)
    rows = [row for row in table.sample_rows if row != table.first_row]
    for column in [*named_columns, 0]:
        values = {"".join(row[column : column + 1]) for row in rows}
        is_item = {*map(_parse_amount, values)} <= {0, 1} or (
            "0" in values and len(values) < MIN_SAMPLE_ROWS
        )
        is_id = (column in named_columns and len(values) > 1) or not is_item
        if not table.first_row[column] or (is_id and len(values) == len(rows)):
            yield column


def is_one_hot(table: Table, options: ReadOptions) -> bool:
    """Return whether the sample has a header above cells that are nearly all 0 or 1."""
    names = [name.casefold() for name in table.first_row]
    other_columns = {
        *table.find_columns(options.ignore_column, "ignore_column"),
        *table.find_columns(options.carry, "carry"),
        *find_id_columns(table, options, _iter_id_candidates(table)),
        *table.match_columns(_TOTAL_NAME),
        *(column for column, name in enumerate(names) if UNNAMED_INDEX.match(name)),
    }
    cells = Counter(
        cell.casefold()
        for row in table.sample_rows
        if row != table.first_row and not _TOTAL_NAME.fullmatch(normalize_column_name(row[0]))
        for column, cell in enumerate(row)
        if cell and column not in other_columns
    )
    has_names = table.has_schema or (len(names) > 1 and not {*names} <= BITS)
    # Without a false cell and below numbers, these could be baskets that contain the item 1.
    values = {cell for row in table.sample_rows for cell in row[1:]}
    is_distinctive = len(values) > 1 or values == {"True"} or not any(map(str.isdigit, names))
    return (
        has_names
        and is_distinctive
        and sum(cells[bit] for bit in BITS) > _MIN_BIT_FRACTION * cells.total()
    )
