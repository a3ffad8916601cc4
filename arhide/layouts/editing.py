"""From the pairs of an original and its edits to the pairs of a release, in release order.

Transactions are in the order of their ids. The items of a transaction are ascending, or in the
order of a carried position. Every random draw follows a sort, so the result does not depend on
the order of the input's rows or items.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from arhide.io.values import concat_columns, format_labels, is_text
from arhide.layouts.carried import ColumnKinds, filter_by_kind, parse_numbers
from arhide.layouts.dataset import ReleaseOptions
from arhide.layouts.ids import argsort_ids, format_ids
from arhide.layouts.item_order import detect_item_order
from arhide.layouts.pairs import ITEM, ROW, SOURCE_ROW, Pairs, build_pair_frame, sort_pairs
from arhide.model.arrays import Ints
from arhide.model.database import make_natural_key
from arhide.model.edits import Edits

_RANK = " rank"
_STRATUM = " stratum"
_PAIR_KEY = pl.col(ROW).cast(pl.UInt64) * (1 << 32) + pl.col(ITEM)


@dataclass(frozen=True, eq=False)
class PairEditor:
    """Builds the pairs of one release.

    Attributes
    ----------
    original
        The original's pairs, with only the columns that are released.
    key_names
        The columns of `original.transactions` that form a distinct id, if there is one.
    kinds
        The kind of each carried column.
    previous
        The pairs of `options.previous`, with the column names of `original`.
    options
        How the release is written.
    """

    original: Pairs
    key_names: Sequence[str]
    kinds: ColumnKinds
    previous: Pairs | None
    options: ReleaseOptions

    def build_release(self, edits: Edits, edit_labels: Sequence[str]) -> Pairs:
        """Return the sorted pairs of the release, whose transactions have a SOURCE_ROW.

        The items of `edits` are indices into `edit_labels`.
        """
        original, previous = self.original, self.previous
        labels = {*original.labels, *(previous.labels if previous else ())}
        labels |= {edit_labels[item] for item in np.unique(edits.items).tolist()}
        sorted_labels = sorted(labels, key=make_natural_key)
        transactions = original.transactions.with_row_index(SOURCE_ROW)
        rows = self.options.order_new_rows(transactions.height)

        def select_new_pairs(frame: pl.DataFrame, labels: Sequence[str]) -> Pairs:
            return (
                Pairs(frame, transactions, labels)
                .recode_items(sorted_labels)
                .select_transactions(rows)
            )

        pairs = select_new_pairs(original.frame, original.labels)
        changes = build_pair_frame(edits.rows, edits.items)
        strata = np.zeros(len(edits.rows), np.int32) if edits.strata is None else edits.strata
        changes = changes.with_columns(pl.Series(_STRATUM, strata))
        removals = select_new_pairs(changes.filter(~edits.is_insertion), edit_labels).frame
        insertions = select_new_pairs(changes.filter(edits.is_insertion), edit_labels).frame
        frame = self._apply_edits(pairs, removals, insertions)
        pairs = self._renumber_columns(replace(pairs, frame=frame).drop_empty_transactions())
        return self._merge_previous(previous, pairs) if previous else pairs

    def _apply_edits(
        self, pairs: Pairs, removals: pl.DataFrame, insertions: pl.DataFrame
    ) -> pl.DataFrame:
        """Remove every occurrence of each removed item, add the inserted ones, and sort."""
        frame = pairs.frame
        is_removed = _PAIR_KEY.is_in(removals.select(_PAIR_KEY).to_series().implode())
        if frame.width == 2 or insertions.is_empty():
            return self._sort_pairs(
                pl.concat([frame.filter(~is_removed), insertions.drop(_STRATUM)], how="diagonal")
            )
        random = np.random.default_rng(self.options.seed).spawn(1)[0]
        positions = filter_by_kind(self.kinds, "position")[:1]
        new_pairs = self._complete_pairs(frame, removals, insertions, random).drop(positions)
        frame = sort_pairs(pl.concat([frame.filter(~is_removed), new_pairs], how="diagonal"))
        for name in positions:
            frame = frame.with_columns(parse_numbers(frame[name]))
            frame = frame.with_columns(pl.col(name).rank("ordinal").over(ROW))
            original = self._sort_pairs(pairs.frame)
            ranks = detect_item_order(
                original[ROW].to_numpy(), original[ITEM].to_numpy(), pairs.labels
            )
            frame = _fill_positions(frame, name, ranks, random)
        return self._sort_pairs(frame)

    def _complete_pairs(
        self,
        frame: pl.DataFrame,
        removals: pl.DataFrame,
        insertions: pl.DataFrame,
        random: np.random.Generator,
    ) -> pl.DataFrame:
        """Give each of `insertions` the cells of its transaction, and those of a donor.

        The donor is a random transaction that has the item or, for a move, one of the same
        stratum that loses it. All of the donor's rows with that item are copied.
        """
        shared_names = [name for name in filter_by_kind(self.kinds, "transaction") if name in frame]
        priorities = pl.Series(random.permutation(int(frame[ROW].to_numpy().max()) + 1))
        donors = frame.filter(pl.col(ITEM).is_in(insertions[ITEM].implode())).drop(shared_names)
        keys = [ITEM]
        if self.options.insertions_are_moves:
            donors, keys = donors.join(removals, [ROW, ITEM]), [ITEM, _STRATUM]
        donors = donors.with_columns(priorities[donors[ROW]].alias(_RANK))
        donors = donors.with_columns(pl.col(_RANK).rank("dense").over(keys)).drop(ROW)
        donor_counts = donors.group_by(keys).agg(pl.col(_RANK).max())
        turns = (pl.col(ROW).rank("ordinal").over(keys) - 1) % pl.col(_RANK) + 1
        insertions = insertions.join(donor_counts, keys, "left").with_columns(turns.alias(_RANK))
        neighbors = frame.filter(pl.col(ROW).is_in(insertions[ROW].implode()))
        neighbors = sort_pairs(neighbors).unique(ROW, keep="first").select(ROW, *shared_names)
        new_pairs = insertions.join(donors, [*keys, _RANK], "left").join(neighbors, ROW)
        return new_pairs.drop(_RANK, _STRATUM)

    def _sort_pairs(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = sort_pairs(frame)
        positions = [parse_numbers(frame[name]) for name in filter_by_kind(self.kinds, "position")]
        return frame.sort(ROW, pl.lit(positions[0]), maintain_order=True) if positions else frame

    def _renumber_columns(self, pairs: Pairs) -> Pairs:
        """Number the positions and counters without gaps, and the ids if they are replaced."""
        frame, transactions, previous = pairs.frame, pairs.transactions, self.previous
        for name in filter_by_kind(self.kinds, "position", "counter"):
            cells, ranks = self.original.frame[name], pl.int_range(pl.len())
            numbers = parse_numbers(cells).drop_nulls().cast(pl.Int64).to_numpy()
            start, step = int(numbers.min()), int(np.gcd.reduce(numbers - numbers.min()))
            if self.kinds[name] == "position":
                ranks = ranks.over(ROW)
            elif previous:
                start = _find_max_integer(previous.frame[name]) + step
            frame = frame.with_columns(
                _convert_like(start + step * frame.select(ranks).to_series(), cells)
            )
        for name in self.key_names if self._replaces_ids() else ():
            start = (
                _find_max_integer(previous.transactions[name]) + 1
                if previous
                else self.options.first_id
            )
            ids = pl.Series(start + np.arange(transactions.height))
            transactions = transactions.with_columns(_convert_like(ids, transactions[name]))
        return Pairs(frame, transactions, pairs.labels)

    def _replaces_ids(self) -> bool:
        """Return whether the release is shuffled, or continues one whose ids were replaced."""
        if self.previous is None or self.options.previous_rows is None or not self.key_names:
            return self.options.shuffle
        ids = format_ids(self.original.transactions[self.key_names][self.options.previous_rows])
        return self.options.shuffle or not ids.equals(
            format_ids(self.previous.transactions[self.key_names])
        )

    def _merge_previous(self, previous: Pairs, pairs: Pairs) -> Pairs:
        """Put the transactions of `previous` before `pairs`, or among them if there are ids."""
        transactions = previous.transactions.with_columns(
            pl.Series(SOURCE_ROW, self.options.previous_rows)
        )
        frame = pairs.frame.with_columns(pl.col(ROW) + transactions.height)
        transactions = _concat_frames(transactions, pairs.transactions)
        pairs = Pairs(
            _concat_frames(previous.recode_items(pairs.labels).frame, frame),
            transactions,
            pairs.labels,
        )
        order = argsort_ids(transactions[self.key_names]) if self.key_names else None
        pairs = pairs if order is None else pairs.select_transactions(order)
        return replace(pairs, frame=self._sort_pairs(pairs.frame))


def _fill_positions(
    frame: pl.DataFrame, name: str, item_ranks: Ints | None, random: np.random.Generator
) -> pl.DataFrame:
    """Fill the nulls of the column `name`, whose other cells are 1 to n in each transaction.

    A new row goes where `item_ranks` sorts its item or, without those, to a random gap.
    """
    position = pl.col(name)
    if item_ranks is None:
        draws = pl.Series(random.random(frame.height)) * (position.count().over(ROW) + 1)
        return frame.with_columns(position.fill_null(draws))
    frame = frame.with_columns(pl.Series(_RANK, item_ranks[frame[ITEM]]))
    frame = frame.sort(ROW, _RANK, maintain_order=True)
    gaps = position.cum_count().over(ROW) + (pl.col(_RANK) + 1) / (len(item_ranks) + 1)
    return frame.with_columns(position.fill_null(gaps)).drop(_RANK)


def _concat_frames(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """Concatenate the columns that `second` has, in its types where those are exact."""
    return pl.DataFrame(
        {cells.name: concat_columns([first[cells.name], cells]) for cells in second}
    )


def _convert_like(integers: pl.Series, template: pl.Series) -> pl.Series:
    """Give `integers` the name of `template`, and its type if that can represent them."""
    cells = (
        integers.cast(pl.String)
        if is_text(template)
        else concat_columns([integers, template.clear()])
    )
    return cells.alias(template.name)


def _find_max_integer(cells: pl.Series) -> int:
    return int(format_labels(cells).cast(pl.Int64, strict=False).fill_null(0).to_numpy().max())
