"""Random selection of the items and rows that one iteration may edit."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from arhide.hiding.requirements import Requirements
from arhide.hiding.search.state import SearchState
from arhide.hiding.search.subproblem import Neighbourhood
from arhide.hiding.search.tuning import NeighbourhoodTuning
from arhide.model.arrays import Bools, Floats, Ints, to_bitmap, to_rows
from arhide.model.transactions import Transactions

_ROW_KIND_COUNT = 3  # see `draw_neighbourhood`


def find_editable_items(data: Transactions, requirements: Requirements) -> Bools:
    """Return a mask of the items that may be edited. A group is editable if a member is."""
    is_editable = np.full(len(data.labels), requirements.edits != "replace")
    is_protected = np.isin(np.arange(len(is_editable)), requirements.protect)
    for values in data.attributes if requirements.edits == "replace" else ():
        is_editable[list(values)] = np.count_nonzero(~is_protected[list(values)]) > 1
    is_editable &= ~is_protected
    for group, members in data.groups.items():
        is_editable[group] = is_editable[list(members)].any()
    return is_editable


class NeighbourhoodSampler:
    """Draws neighbourhoods of a `SearchState`, among the items that may be edited."""

    def __init__(
        self,
        state: SearchState,
        requirements: Requirements,
        tuning: NeighbourhoodTuning,
        rng: np.random.Generator,
    ) -> None:
        self._state, self._edit_kind = state, requirements.edits
        self._tuning, self._rng = tuning, rng
        self.is_editable = find_editable_items(state.original, requirements)
        self._attribute_of_item = np.zeros(len(self.is_editable), np.intp)
        self._editable_values: list[Ints] = []  # of each attribute
        attributes = state.original.attributes if self._edit_kind == "replace" else ()
        for values in map(np.array, attributes):
            self._attribute_of_item[values] = len(self._editable_values)
            self._editable_values.append(values[self.is_editable[values]])
        self._get_original_rows = cache(lambda item: to_rows(state.original.tidlists[item]))

    def list_editable_items(
        self, itemset: Sequence[int], max_members: int | None = None
    ) -> list[int]:
        """Return the editable items of `itemset`, with up to `max_members` in place of each group.

        Members that occur with `itemset` more often are more likely to come first.
        """
        data, items = self._state.data, list[int]()
        for item in filter(self.is_editable.__getitem__, itemset):
            if item not in data.groups:
                items.append(item)
                continue
            members = [member for member in data.groups[item] if self.is_editable[member]]
            cover = data.compute_cover(itemset)
            counts = np.array(
                [cover.intersection_cardinality(data.tidlists[member]) for member in members]
            )
            order = np.argsort(-(counts + 1) * self._rng.random(len(members)), kind="stable")
            items += [members[index] for index in order[:max_members]]
        return items

    def add_replacements(self, items: Sequence[int], max_values: int | None = None) -> list[int]:
        """Return `items`, and up to `max_values` of each one's attribute that may replace it."""
        if self._edit_kind != "replace":
            return list(items)
        attributes = [
            self._editable_values[index] for index in self._attribute_of_item[list(items)]
        ]
        replacements = [
            self._draw_subset(values, max_values or len(values)).tolist() for values in attributes
        ]
        return sorted(set(items).union(*replacements))

    def draw_items(
        self, itemsets: Iterable[Sequence[int]], item_scores: Floats
    ) -> tuple[list[int], int]:
        """Return a neighbourhood's items, and the number of `itemsets` that they include.

        About half are the items of the first `itemsets`. The others are drawn by `item_scores`.
        """
        item_count, items, itemset_count = self._tuning.item_count, dict[int, None](), 0
        for itemset in itemsets:
            if len(items) >= item_count // 2:
                break
            itemset_count += 1
            items |= dict.fromkeys(self.list_editable_items(itemset, item_count // 2))
        candidates = np.flatnonzero((item_scores * self.is_editable)[: self._state.data.item_count])
        priorities = item_scores[candidates] * np.square(self._rng.random(len(candidates)))
        ranked = candidates[np.argsort(-priorities, kind="stable")[: item_count + len(items)]]
        other_items = [item for item in ranked.tolist() if item not in items]
        return [*items, *other_items[: max(1, item_count - len(items))]], itemset_count

    def draw_neighbourhood(
        self, itemsets: Sequence[Sequence[int]], items: list[int], row_count: int
    ) -> tuple[Neighbourhood, Floats]:
        """Return a neighbourhood of `items`, and the fraction of each itemset's rows in it.

        It has about `row_count` rows, in equal parts of three kinds: rows in which `items` are
        edited, so that edits can be undone; rows that contain one of `itemsets`; and other rows, in
        which an edit can cancel a side effect. What one kind does not use goes to the next.
        """
        state, rows_per_kind = self._state, row_count // _ROW_KIND_COUNT
        edited_rows = to_rows(state.find_edited_rows(items))
        subsets = [self._draw_subset(edited_rows, rows_per_kind)]
        covers = [state.data.compute_cover(itemset) for itemset in itemsets]
        fractions = np.ones(len(covers))
        remaining = row_count - rows_per_kind - len(subsets[0])
        # Small covers are included completely, which leaves more rows for the large ones.
        for rank, index in enumerate(np.argsort([*map(len, covers)], kind="stable")):
            rows = self._draw_subset(to_rows(covers[index]), remaining // (len(covers) - rank))
            fractions[index] = (len(rows) + 1) / (len(covers[index]) + 1)
            remaining -= len(rows)
            subsets.append(rows)
        rows_per_item = (row_count - sum(map(len, subsets))) // len(items)
        if self._edit_kind != "remove":  # an insertion can be in any row
            rows_per_item //= 2
            size = rows_per_item * len(items)
            rows = self._rng.integers(state.data.transaction_count, size=size)
            if state.strata:  # but a move needs one in the stratum of its source
                sources = self._draw_subset(np.concatenate(subsets), max(size, rows_per_kind))
                rows = state.strata.draw_peers(sources, self._rng)
            subsets.append(rows)
        subsets += [
            self._draw_subset(self._get_original_rows(item), rows_per_item) for item in items
        ]
        return self._build_neighbourhood(items, np.concatenate(subsets)), fractions

    def compute_row_count(self, items: list[int], deficit: float) -> int:
        """Return the row count for a neighbourhood of `items` that must remove `deficit`."""
        tuning, state = self._tuning, self._state
        max_row_count = tuning.max_cells / (1 + state.objective.find_overlapping(items).sum())
        useful_count = min(
            tuning.rows_per_violation * deficit, _ROW_KIND_COUNT * state.data.transaction_count
        )
        row_count = max(tuning.row_count, useful_count)
        return int(min(row_count, max(tuning.item_count, max_row_count)))

    def _build_neighbourhood(self, items: Sequence[int], rows: Ints) -> Neighbourhood:
        all_items = np.array(self.add_replacements(items, self._tuning.item_count), np.intp)
        attributes = self._attribute_of_item[all_items]
        return Neighbourhood(all_items, to_bitmap(rows), self._edit_kind, attributes)

    def _draw_subset(self, population: Ints, size: int) -> Ints:
        """Return one random element from each of `size` equal intervals of `population`."""
        if len(population) <= size:
            return population
        indices = (np.arange(size) + self._rng.random(size)) * (len(population) / max(1, size))
        return population.take(indices.astype(np.intp), mode="clip")
