"""Everything that is specific to `edits="move"`, under which no item's total rises.

A move removes an item from one row and inserts it into another. In an unlinked release both rows
are in one stratum, and a removal may stay unmatched at a high cost. Otherwise any two rows may be
paired, and the totals are restored after edits that were not made in pairs.
"""

import numpy as np

from arhide.hiding.search.state import SearchState
from arhide.hiding.search.strata import LocalStrata, rank_within_runs
from arhide.hiding.search.subproblem import FORBIDDEN_COST, find_most_negative
from arhide.model.arrays import Floats, Ints, to_bitmap, to_rows
from arhide.model.transactions import Transactions


def select_moves(costs: Floats, directions: Floats, max_count: int) -> tuple[Ints, Ints]:
    """Return up to `max_count` moves of negative cost, cheapest first, no two in the same row.

    `costs` and `directions` are the item-by-row matrices of a `Subproblem`. Each item's k-th
    cheapest removal is paired with its k-th cheapest insertion. The result is the items and the
    rows, with two columns each: the removal and the insertion.
    """
    costs_by_direction = [
        np.where((directions == direction) & (costs != 0), costs, FORBIDDEN_COST)
        for direction in (-1, 1)
    ]
    orders = [_find_smallest(matrix, max_count) for matrix in costs_by_direction]
    removal_costs, insertion_costs = map(np.take_along_axis, costs_by_direction, orders, (1, 1))
    cheapest = find_most_negative((removal_costs + insertion_costs).ravel(), max_count)
    items, ranks = np.divmod(cheapest, removal_costs.shape[1])
    rows = np.column_stack([order[items, ranks] for order in orders])
    return _drop_overlapping(np.column_stack([items, items]), rows)


def select_stratified_moves(
    costs: Floats, directions: Floats, strata: LocalStrata, unmatched_cost: float, max_count: int
) -> tuple[Ints, Ints]:
    """Return moves as `select_moves` does, but pair the edits of each item within each stratum.

    A removal without a destination costs `unmatched_cost` more, and an insertion that matches an
    earlier such removal costs that much less. Only a covered stratum may get such a removal. The
    item of the missing half is -1.
    """
    stratum_count = strata.vacancies.shape[1]
    keys = (stratum_count * np.arange(len(costs))[:, None] + strata.of_row).ravel()
    costs, directions, vacancies = costs.ravel(), directions.ravel(), strata.vacancies.ravel()
    removal_costs, insertion_costs = (
        np.where((directions == direction) & (costs != 0), costs, FORBIDDEN_COST)
        for direction in (-1, 1)
    )

    # Sorting is slow, so omit the edits that do not pay even with their cheapest counterpart.
    is_covered = np.resize(strata.is_covered, len(vacancies))
    max_insertion_costs = np.where(is_covered, unmatched_cost, FORBIDDEN_COST).astype(costs.dtype)
    min_insertion_costs = max_insertion_costs.copy()
    np.minimum.at(min_insertion_costs, keys, insertion_costs)
    removals = find_most_negative(removal_costs + min_insertion_costs[keys], 2 * max_count)
    min_removal_costs = np.where(vacancies > 0, -unmatched_cost, FORBIDDEN_COST).astype(costs.dtype)
    np.minimum.at(min_removal_costs, keys[removals], costs[removals])
    is_useful = insertion_costs < np.minimum(-min_removal_costs, max_insertion_costs)[keys]
    removals, insertions = (
        cells[np.lexsort((costs[cells], keys[cells]))]
        for cells in (removals, np.flatnonzero(is_useful))
    )

    # In each key's run, the first insertions fill its vacancies, and the next ones match removals.
    insertion_keys, removal_keys = keys[insertions], keys[removals]
    fillers = insertions[rank_within_runs(insertion_keys) < vacancies[insertion_keys]]
    matches = insertion_keys.searchsorted(removal_keys) + rank_within_runs(removal_keys)
    matches += vacancies[removal_keys]
    is_matched = matches < insertion_keys.searchsorted(removal_keys, side="right")
    destinations = removals.copy()
    destinations[is_matched] = insertions[matches[is_matched]]
    move_costs = costs[removals] + np.where(is_matched, costs[destinations], unmatched_cost)
    # An unmatched removal waits if its stratum has a destination, which the next step can use.
    must_wait = ~is_covered | (min_insertion_costs < max_insertion_costs)
    move_costs[~is_matched & must_wait[removal_keys]] = 0

    cheapest = find_most_negative(np.append(move_costs, costs[fillers] - unmatched_cost), max_count)
    cells = np.column_stack([np.append(removals, fillers), np.append(destinations, fillers)])
    items, rows = np.divmod(cells[cheapest], len(strata.of_row))
    items[rows[:, 0] == rows[:, 1], 1] = -1
    return _drop_overlapping(items, rows)


def compute_surpluses(original: Transactions, current: Transactions) -> Ints:
    """Return each item's total in `current` less its total in `original`."""
    return (current.counts - original.counts)[: current.item_count]


def cancel_surpluses(state: SearchState, surpluses: Ints, rng: np.random.Generator) -> None:
    """Undo randomly chosen insertions or removals, as many as each item's surplus."""
    for item in np.flatnonzero(surpluses).tolist():
        current, original = state.data.tidlists[item], state.original.tidlists[item]
        if surpluses[item] > 0:
            rows = to_rows(current - original)
            rows = rows[state.row_lengths[rows] > 1]
        else:
            rows = to_rows(original - current)
        undone_rows = to_bitmap(rng.permutation(rows)[: abs(surpluses[item])])
        state.set_tidlists({item: current ^ undone_rows})


def _drop_overlapping(items: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Return the moves that share no row with an earlier one."""
    is_first_use = np.zeros(rows.size, bool)
    is_first_use[np.unique(rows, return_index=True)[1]] = True
    is_disjoint = (is_first_use.reshape(rows.shape) | (items < 0)).all(axis=1)
    return items[is_disjoint], rows[is_disjoint]


def _find_smallest(matrix: Floats, count: int) -> Ints:
    """Return the column indices of the `count` smallest values in each row, smallest first."""
    indices = np.argpartition(matrix, min(count, matrix.shape[1] - 1), axis=1)[:, :count]
    order = np.take_along_axis(matrix, indices, 1).argsort(axis=1, kind="stable")
    return np.take_along_axis(indices, order, 1)
