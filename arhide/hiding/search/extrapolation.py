"""Extrapolation of a sample's edits to all rows.

For each type of edit, a logistic regression on the sample predicts whether a row is edited from
the itemsets that it contains. A fitted logistic model reproduces the total of each of its features,
so drawing the edits of all rows from it changes the itemset counts as the sample's edits did, up
to sampling error.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.hiding.search.objective import Objective
from arhide.hiding.search.sampling import Sample
from arhide.hiding.search.state import SearchState
from arhide.hiding.search.strata import select_destinations
from arhide.hiding.search.tuning import ExtrapolationTuning, Tuning
from arhide.mining.incidence import build_item_matrix, compute_covers, pack_bits, unpack_bits
from arhide.model.arrays import (
    Bools,
    Floats,
    Ints,
    find_differing_rows,
    sum_by_index,
    to_bitmap,
    to_rows,
)
from arhide.model.database import Database
from arhide.model.itemset_rows import unpad_itemsets
from arhide.model.sampling import draw_probabilities
from arhide.model.transactions import Transactions

_COEFFICIENT_RESOLUTION = 32  # coefficients are rounded to multiples of its reciprocal
_EPSILON = 0.01  # a small factor that keeps a scale or a regularisation term positive
_CONVERGENCE_TOLERANCE = 0.05  # Newton's method stops at this gain in log likelihood


class EditType(NamedTuple):
    """The removal of an item, the insertion of one, or both at once: a replacement."""

    removed: int | None
    inserted: int | None

    def find_eligible_rows(
        self, original: Database, initial: Database, current: Database, edit_kind: str
    ) -> BitMap:
        """Return the rows of `current` in which this edit is allowed.

        `initial` is the data before this extrapolation, none of whose edits may be undone.
        """
        rows = current.compute_cover(())
        if self.removed is not None:
            rows = current.tidlists[self.removed] & initial.tidlists[self.removed]
        if self.inserted is not None:
            rows = rows - current.tidlists[self.inserted] - initial.tidlists[self.inserted]
            rows = rows & original.tidlists[self.inserted] if edit_kind == "remove" else rows
        return rows

    def apply_to(self, data: Database, rows: BitMap) -> Database:
        items = [item for item in self if item is not None]
        return data.with_tidlists({item: data.tidlists[item] ^ rows for item in items})


class EditModel(NamedTuple):
    """An edit's log odds in a row are the sum of the coefficients of the itemsets in that row."""

    edit_type: EditType
    coefficients: Mapping[tuple[int, ...], float]
    seed: int
    # If set, the insertions complete this fraction of the item's removals, in the same strata.
    move_fraction: float | None = None


def fit_edit_models(
    sample: Sample,
    state: SearchState,
    constraint_itemsets: Ints,
    edit_kind: str,
    tuning: Tuning,
    rng: np.random.Generator,
) -> Iterator[EditModel]:
    """Yield a model for each type of edit that `state` has made to `sample`.

    The candidate features come from `constraint_itemsets`, and from the tracked rules that are
    nearest to a threshold.
    """
    objective, itemset_count = state.objective, len(state.counts)
    rules, width = state.compute_rule_distances(), tuning.multilevel.extrapolation_error
    marginal_costs = rules.compute_marginal_costs(rules.compute_penalty(width)[1], itemset_count)
    proximity = rules.weight / np.square(1 + np.abs(rules.violation) / width)
    importance = sum_by_index(rules.itemset, proximity, itemset_count)
    importance += sum_by_index(rules.antecedent, proximity, itemset_count)
    importance[constraint_itemsets] = importance.max(initial=0) + 1

    current = sample.current
    for edit_type, edited_rows in _group_edits(sample.current, state.data, edit_kind):
        eligible = edit_type.find_eligible_rows(sample.original, sample.current, current, edit_kind)
        unedited = to_rows(eligible - edited_rows)
        negatives = rng.choice(
            unedited, min(len(unedited), tuning.extrapolation.max_unedited_rows), replace=False
        )
        rows = edited_rows | to_bitmap(negatives)
        labels = ~np.isin(to_rows(rows), negatives)
        row_weights = np.where(labels, 1, len(unedited) / max(1, len(negatives)))

        remainders, costs = _select_remainders(
            objective, edit_type, importance, marginal_costs, tuning.extrapolation.max_remainders
        )
        items, item_indices = np.unique(remainders, return_inverse=True)
        item_bits = pack_bits(build_item_matrix(current.tidlists, items.tolist(), rows))
        incidence = unpack_bits(compute_covers(item_bits, item_indices), len(rows))
        coefficients = fit_coefficients(
            incidence.astype(np.float32), costs, labels, row_weights, tuning.extrapolation
        )

        nonzero = np.flatnonzero(coefficients)
        itemsets = unpad_itemsets(remainders[nonzero], objective.padding)
        terms = zip(itemsets, coefficients[nonzero].tolist(), strict=True)
        yield EditModel(edit_type, dict(sorted(terms)), int(rng.integers(2**63)))
        current = edit_type.apply_to(current, edited_rows)


def pair_edit_models(
    models: Sequence[EditModel], sample: Sample, edited: Database
) -> list[EditModel]:
    """Return `models` with the insertions last, each as the second half of its item's moves."""
    removals, insertions = list[EditModel](), list[EditModel]()
    for model in models:
        if (item := model.edit_type.inserted) is None:
            removals.append(model)
            continue
        old, new = sample.current.tidlists[item], edited.tidlists[item]
        fraction = new.difference_cardinality(old) / max(1, old.difference_cardinality(new))
        insertions.append(model._replace(move_fraction=fraction))
    return removals + insertions


def apply_edit_models(
    original: Transactions, current: Transactions, models: Sequence[EditModel], edit_kind: str
) -> Transactions:
    """Return `current` with edits drawn from each of `models` in turn."""
    edit_partition = partial(_edit_partition, models=models, edit_kind=edit_kind)
    return current.transform(edit_partition, original)


def fit_coefficients(
    incidence: Floats,
    costs: Floats,
    labels: Bools,
    row_weights: Floats,
    tuning: ExtrapolationTuning,
) -> Floats:
    """Return a coefficient for each remainder of the remainder-by-row matrix `incidence`.

    The first remainder is empty, so it is the intercept. Another feature is the sum of the `costs`
    of a row's remainders. Forward selection adds the remainders with the largest residuals.
    """
    remainders_per_row = (incidence @ row_weights.astype(np.float32)).cumsum() / row_weights.sum()
    costs = costs * (remainders_per_row <= tuning.cost_terms_per_row)
    # A row can sum thousands of costs. Rounding them before the fit lets the fit absorb the error.
    costs = np.rint(costs * _COEFFICIENT_RESOLUTION / (np.abs(costs).max() or 1))
    row_costs = costs.astype(np.float32) @ incidence
    mean = row_costs[labels].mean()
    scale = row_costs[labels].std() + _EPSILON * row_costs.std() or 1
    # Remainders with the same rows have the same hash, and only one of them may be a feature.
    hashes = incidence @ np.sqrt(np.arange(incidence.shape[1], dtype=np.float32))
    is_candidate = np.zeros(len(incidence), bool)
    is_candidate[np.unique(hashes, return_index=True)[1]] = True

    selected: Ints = np.zeros(1, np.intp)
    fitted: Floats = np.zeros(2)
    for _ in range(tuning.selection_rounds + 1):
        features = np.vstack([(row_costs - mean) / scale, incidence[selected]], dtype=np.float64)
        fitted = _fit_logistic_regression(features, labels, row_weights, fitted, tuning.ridge)
        residuals = row_weights * (labels - _to_probabilities(fitted @ features))
        is_candidate[selected] = False
        errors = np.abs(incidence @ residuals.astype(np.float32)) * is_candidate
        worst = np.argsort(-errors, kind="stable")[: tuning.features_per_round]
        if not len(worst := worst[errors[worst] > 1]):
            break
        selected, fitted = np.append(selected, worst), np.append(fitted, np.zeros(len(worst)))

    # Rounded, because processors differ in the last bits.
    cost_slope = float(f"{fitted[0] / scale:.3g}")
    fitted[1] -= cost_slope * mean
    coefficients = cost_slope * costs
    coefficients[selected] += (
        np.rint(fitted[1:] * _COEFFICIENT_RESOLUTION) / _COEFFICIENT_RESOLUTION
    )
    return coefficients


def _group_edits(old: Database, new: Database, edit_kind: str) -> list[tuple[EditType, BitMap]]:
    """Return each type of edit between `old` and `new` with its rows, the most frequent first."""
    items = old.find_differing_items(new)
    removals = {item: old.tidlists[item] - new.tidlists[item] for item in items}
    insertions = {item: new.tidlists[item] - old.tidlists[item] for item in items}
    if edit_kind == "replace":
        attributes = ([item for item in values if item in removals] for values in old.attributes)
        groups = [
            (EditType(removed, inserted), removals[removed] & insertions[inserted])
            for values in attributes
            for removed in values
            for inserted in values
        ]
    else:
        groups = [(EditType(item, None), rows) for item, rows in removals.items()]
        groups += [(EditType(None, item), rows) for item, rows in insertions.items()]
    return sorted((group for group in groups if group[1]), key=lambda group: -len(group[1]))


def _select_remainders(
    objective: Objective,
    edit_type: EditType,
    importance: Floats,
    marginal_costs: Floats,
    max_count: int,
) -> tuple[Ints, Floats]:
    """Return remainders of the itemsets that `edit_type` affects, with the cost that each adds.

    A remainder is an itemset without the edited item. The empty one is first, and is followed by
    up to `max_count` others, in descending order of their itemsets' `importance`.
    """
    scores, costs = np.zeros((2, len(objective.remainders)))
    for item, sign in zip(edit_type, (-1, 1), strict=True):
        entries = objective.find_entries([] if item is None else [item])
        remainders, itemsets = objective.entry_remainder[entries], objective.entry_itemset[entries]
        scores += sum_by_index(remainders, importance[itemsets], len(scores))
        costs += sign * sum_by_index(remainders, marginal_costs[itemsets], len(scores))
    scores[objective.remainders[:, 0] == objective.padding] = 0
    best = np.argsort(-scores, kind="stable")[: min(max_count, np.count_nonzero(scores))]
    empty = np.full(objective.remainders.shape[1], objective.padding)
    return np.vstack([empty, objective.remainders[best]]), np.append(0, costs[best])


def _fit_logistic_regression(
    features: Floats, labels: Bools, row_weights: Floats, coefficients: Floats, penalty: float
) -> Floats:
    """Fit a ridge-regularised model by Newton's method, starting from `coefficients`."""
    ridge = np.full(len(features), penalty)
    ridge[1] *= _EPSILON  # the intercept, so that the overall rate of edits is matched

    def compute_loss(coefficients: Floats) -> float:
        log_odds = coefficients @ features
        log_losses = np.logaddexp(0, log_odds) - labels * log_odds
        return row_weights @ log_losses + ridge @ coefficients**2 / 2

    loss = compute_loss(coefficients)
    while True:  # the loss is strictly convex, so the damped steps converge
        probabilities = _to_probabilities(coefficients @ features)
        gradient = features @ (row_weights * (labels - probabilities)) - ridge * coefficients
        scaled = features * np.sqrt(row_weights * probabilities * (1 - probabilities))
        step = np.linalg.solve(scaled @ scaled.T + np.diag(ridge), gradient)
        if not gradient @ step >= _CONVERGENCE_TOLERANCE:
            return coefficients
        while (new_loss := compute_loss(coefficients + step)) > loss:
            step /= 2
        coefficients, loss = coefficients + step, new_loss


def _to_probabilities(log_odds: Floats) -> Floats:
    return (1 + np.tanh(log_odds / 2)) / 2


def _iter_covers(
    data: Database, itemsets: Sequence[tuple[int, ...]], rows: BitMap
) -> Iterator[BitMap]:
    """Yield the cover of each itemset within `rows`. Sorted `itemsets` reuse their prefixes."""
    tidlists = {item: data.tidlists[item] & rows for item in set[int]().union(*itemsets)}
    stack: list[tuple[tuple[int, ...], BitMap]] = [((), rows)]
    for itemset in itemsets:
        while itemset[: len(stack) - 1] != stack[-1][0]:
            stack.pop()
        for item in itemset[len(stack) - 1 :]:
            prefix, cover = stack[-1]
            stack.append(((*prefix, item), cover & tidlists[item] if prefix else tidlists[item]))
        yield stack[-1][1]


def _edit_partition(
    initial: Database, original: Database, models: Sequence[EditModel], edit_kind: str
) -> Database:
    current, log_odds = initial, np.zeros(initial.transaction_count, np.float32)
    items = {item for model in models for item in model.edit_type if item is not None}
    for edit_type, coefficients, seed, move_fraction in models:
        if move_fraction is not None and items:  # before the removals are counted
            current, items = _restore_empty_rows(initial, current, items), set()
        eligible = edit_type.find_eligible_rows(original, initial, current, edit_kind)
        covers = _iter_covers(current, list(coefficients), eligible)
        for cover, coefficient in zip(covers, coefficients.values(), strict=True):
            np.add.at(log_odds, to_rows(cover), np.float32(coefficient))
        rows: Ints = to_rows(eligible)
        draws = draw_probabilities(initial.first_row + rows, seed)
        if move_fraction is None:
            drawn = rows[draws < _to_probabilities(log_odds[rows])]
        else:
            assert edit_type.inserted is not None
            sources = to_rows(
                initial.tidlists[edit_type.inserted] - current.tidlists[edit_type.inserted]
            )
            sources = sources[draw_probabilities(initial.first_row + sources, seed) < move_fraction]
            # Exponential waiting times draw without replacement, in proportion to the odds.
            keys = np.log(-np.log1p(-draws)) - log_odds[rows]
            drawn = select_destinations(initial.row_strata, sources, rows, keys)
        current = edit_type.apply_to(current, to_bitmap(drawn))
        log_odds[rows] = 0
    return _restore_empty_rows(initial, current, items)


def _restore_empty_rows(initial: Database, current: Database, items: set[int]) -> Database:
    """Return `current` with `items` as in `initial` in the rows that their edits emptied."""
    edited_rows = find_differing_rows(initial.tidlists, current.tidlists, items)
    empty_rows = edited_rows - current.compute_union(range(current.item_count))
    return current.with_tidlists(
        {item: current.tidlists[item] | (initial.tidlists[item] & empty_rows) for item in items}
    )
