"""Carried columns: what the values of each one describe, and which edits they would disclose."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, Literal

import numpy as np
import polars as pl

from arhide.errors import Message, Option, format_list
from arhide.io.codes import EncodedColumn
from arhide.io.labels import normalize_column_name
from arhide.io.values import format_cells, format_labels
from arhide.layouts.dataset import CodedColumn, EditKind
from arhide.layouts.headers import QUANTITY_NAME
from arhide.layouts.ids import make_sort_key
from arhide.layouts.pairs import ITEM, ROW, Pairs
from arhide.model.arrays import Ints

type ColumnKind = Literal[
    "transaction",  # such as the customer; a new row copies it from its transaction
    "row",  # such as the quantity; it moves with its row
    "time",  # each row has its own, close to the others of its transaction
    "position",  # numbers the rows of each transaction
    "counter",  # numbers all the rows
    "total",  # sums or counts the rows of a transaction, or gives each a line code
]
type ColumnKinds = Mapping[str, ColumnKind]

_TIME_TEXT = r"\d:\d\d|^\d{4}-\d\d-\d\d|^\d\d?[./]\d\d?[./]\d{2,4}$"
_SAMPLE_PAIRS = 50_000
_MIN_AGREEMENT = 0.9  # the fraction of the sample in which a pattern must hold
_MIN_TRANSACTIONS = 30  # with fewer, a correlation is noise, so a total must match exactly
_MIN_LENGTH_CORRELATION = 0.5
_MIN_SUM_CORRELATION = 0.95
_MAX_FACTORS = 8  # the numeric columns whose sums, and sums of products, are tried
_MAX_LOCAL_SPREAD = 0.05  # of the ranks within a transaction, as a fraction of all the ranks

_CARRY, _REMOVE = Option("carry"), Option("edits", "remove")
_DISCLOSED_EDITS: Mapping[Any, tuple[tuple[EditKind, ...], Message]] = frozendict(
    row=(
        ("replace", "any"),
        Message(
            t"would have to be invented for an inserted row. Omit it from {_CARRY}, or use "
            t"{_REMOVE} or {Option('edits', 'move')}."
        ),
    ),
    time=(
        ("replace", "move", "any"),
        Message(
            t"gives each row its own time, which would identify an inserted or moved row. Omit "
            t"it from {_CARRY}, or use {_REMOVE}."
        ),
    ),
    total=(
        ("remove", "replace", "move", "any"),
        Message(
            t"sums, counts or numbers the items of each transaction, so it would identify the "
            t"edited ones. Omit it from {_CARRY} and {Option('transaction_column')}."
        ),
    ),
)


def filter_by_kind(kinds: ColumnKinds, *expected: ColumnKind) -> list[str]:
    """Return the names of the columns that have one of the `expected` kinds."""
    return [name for name, kind in kinds.items() if kind in expected]


def find_unsupported_edits(kinds: ColumnKinds) -> dict[EditKind, Message]:
    """Return the kinds of edit that the carried columns would disclose, each with the reason."""
    return {
        edit_kind: Message(t"{format_list(names[:1])} {reason}")
        for column_kind, (edit_kinds, reason) in _DISCLOSED_EDITS.items()
        if (names := filter_by_kind(kinds, column_kind))
        for edit_kind in edit_kinds
    }


def parse_numbers(cells: pl.Series) -> pl.Series:
    """Return `cells` as floats, with null for each cell that is not a number or a price."""
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).fill_nan(None)
    texts = format_cells(cells).str.strip_chars("$€£¥ ")
    texts = texts.str.replace_all(r"[,.'](\d{3}[.,])", "${1}").str.replace(",", ".", literal=True)
    return texts.cast(pl.Float64, strict=False).fill_nan(None)


def is_numeric(cells: pl.Series) -> bool:
    """Return whether nearly all the non-blank `cells` are numbers."""
    return (
        parse_numbers(cells).count()
        > _MIN_AGREEMENT * format_labels(cells).replace("", None).count()
    )


def fill_constant_column(cells: pl.Series, rows: Ints) -> pl.Series:
    """Copy each transaction's value to its blank cells, unless a transaction has two values.

    `rows` has the transaction of each cell.
    """
    encoded = EncodedColumn.from_series(cells)
    is_filled = encoded.codes != encoded.blank_code
    codes = np.full(int(rows.max()) + 1, encoded.blank_code)
    codes[rows[is_filled]] = encoded.codes[is_filled]
    is_constant = np.array_equal(codes[rows[is_filled]], encoded.codes[is_filled])
    return encoded.values[codes[rows]] if is_constant and not is_filled.all() else cells


def encode_constant_column(pairs: Pairs, name: str, kind: ColumnKind | None) -> CodedColumn | None:
    """Return each transaction's value in the column `name`, or None if it describes rows.

    In a column of the `kind` "transaction", a few transactions may have several values, as when
    one spans midnight. Each of those gets a code of its own.
    """
    if name in pairs.transactions:
        encoded = EncodedColumn.from_series(pairs.transactions[name])
        return CodedColumn(encoded.labels, encoded.codes)
    encoded, rows = EncodedColumn.from_series(pairs.frame[name]), pairs.rows
    codes = np.zeros(pairs.transactions.height, np.uint32)
    codes[rows] = encoded.codes
    varying_rows = np.unique(rows[codes[rows] != encoded.codes])
    if len(varying_rows) and kind != "transaction":
        return None
    labels = pl.concat([encoded.labels, encoded.labels[codes[varying_rows]]])
    codes[varying_rows] = np.arange(len(encoded.labels), len(labels))
    return CodedColumn(labels, codes)


def classify_columns(pairs: Pairs, names: Sequence[str]) -> ColumnKinds:
    """Return the kind of each of the columns `names`, from the first transactions of `pairs`.

    A total may be the sum of any numeric column of `pairs.frame`, whether it is carried or not.
    """
    last_row = int(np.searchsorted(np.cumsum(pairs.count_lengths()), _SAMPLE_PAIRS))
    sample = pairs.frame.filter(pl.col(ROW) <= last_row).drop(ITEM)
    factors = [parse_numbers(cells) for cells in sample.drop(ROW) if is_numeric(cells)]
    sample = sample.hstack(pairs.transactions[sample[ROW]])

    def sum_by_transaction(terms: pl.Series) -> pl.Series:
        return pl.Series(np.bincount(sample[ROW], terms.fill_null(0)))

    lengths, kinds = pl.Series(np.bincount(sample[ROW])), {}
    for name in names:
        others = [factor for factor in factors if factor.name != name][:_MAX_FACTORS]
        products = [left * right for left, right in combinations(others, 2)]
        sums = list(map(sum_by_transaction, [*others, *products]))
        kinds[name] = _classify_column(sample[ROW], sample[name], lengths, sums, pairs.frame.height)
    return kinds


def _classify_column(
    rows: pl.Series,
    cells: pl.Series,
    lengths: pl.Series,
    sums: Sequence[pl.Series],
    pair_count: int,
) -> ColumnKind:
    """Classify sample `cells`, given the `lengths` and the `sums` of their transactions."""
    texts, number, has_numbers = format_labels(cells), pl.col("number"), is_numeric(cells)
    ranks = make_sort_key(texts).rank()
    frame = pl.DataFrame({ROW: rows, "text": texts, "number": parse_numbers(cells), "rank": ranks})
    steps = number.sort().diff().drop_nulls()
    groups = frame.group_by(ROW).agg(
        varies=pl.col("text").n_unique() > 1,
        spread=(pl.col("rank").max() - pl.col("rank").min()) / frame.height,
        first=number.min(),
        last=number.max().fill_null(0),
        step=pl.when(steps.min() == steps.max()).then(steps.min()),
    )
    totals = groups.sort(ROW)["last"]
    groups = groups.sort(ROW).filter(lengths > 1)
    tolerance = 0 if has_numbers else 1 - _MIN_AGREEMENT
    if groups["varies"].sum() <= tolerance * groups.height:
        return "total" if has_numbers and _is_total(totals, lengths, sums) else "transaction"

    is_distinct = texts.n_unique() == len(texts) and len(lengths) > 1
    is_quantity = QUANTITY_NAME.fullmatch(normalize_column_name(cells.name))  # never renumbered
    if has_numbers and not is_quantity and (frame["number"] % 1 == 0).all():
        if is_distinct and _MIN_AGREEMENT * np.ptp(frame["number"].to_numpy()) < pair_count:
            return "counter"
        has_median_step = (groups["step"] > 0) & (groups["step"] == groups["step"].median())
        if _is_typical(has_median_step & (groups["first"] == groups["first"].min())):
            return "position"
    if has_numbers and any(
        _is_typical(totals.is_close(sum_, rel_tol=1e-3).filter(lengths > 1)) for sum_ in sums
    ):
        return "total"  # a running total, whose last value is the sum
    is_time = _is_typical(texts.str.contains(_TIME_TEXT))
    if not (is_time or _is_typical(groups.filter("varies")["spread"] < _MAX_LOCAL_SPREAD)):
        return "row"
    if 2 * frame[ROW, "text"].is_duplicated().sum() > lengths.filter(lengths > 1).sum():
        return "transaction"  # such as a time in minutes, which most of its rows share
    return "time" if is_time or has_numbers else "total"  # codes such as 1001-3 number the rows


def _is_typical(mask: pl.Series) -> bool:
    return mask.sum() > _MIN_AGREEMENT * len(mask)


def _is_total(values: pl.Series, lengths: pl.Series, sums: Sequence[pl.Series]) -> bool:
    """Return whether one value for each transaction follows its length, or one of its `sums`."""
    if len(values) < _MIN_TRANSACTIONS or values.n_unique() == 1:
        return any(np.allclose(values, sum_) for sum_ in (lengths, *sums)) and (values > 1).any()
    comparisons = [
        (values, lengths, _MIN_LENGTH_CORRELATION),
        (values.rank(), lengths, _MIN_LENGTH_CORRELATION),
    ]
    comparisons += [(values, sum_, _MIN_SUM_CORRELATION) for sum_ in sums]
    return any(
        pl.select(pl.corr(left, right)).item() > minimum for left, right, minimum in comparisons
    )
