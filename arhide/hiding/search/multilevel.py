"""The search at any data size: solve a sample, extrapolate its edits, and refine them."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from arhide.hiding.problem import Problem
from arhide.hiding.search.constraints import Tier
from arhide.hiding.search.extrapolation import apply_edit_models, fit_edit_models, pair_edit_models
from arhide.hiding.search.formulation import Formulation
from arhide.hiding.search.moves import cancel_surpluses, compute_surpluses
from arhide.hiding.search.phases import SampleSearch, TierCost
from arhide.hiding.search.sampling import (
    RowClass,
    Sample,
    apply_sample_edits,
    draw_stratified_sample,
    draw_uniform_sample,
)
from arhide.hiding.search.state import SearchState
from arhide.hiding.search.strata import Strata
from arhide.hiding.search.tracking import Tracker
from arhide.hiding.search.tuning import Tuning
from arhide.model.arrays import Ints, to_rows
from arhide.model.database import Database
from arhide.model.selection import select_rows
from arhide.model.transactions import Transactions


class MultilevelSearch:
    """Edits the data through samples of falling weight, the number of rows that one row represents.

    The last weight is 1, so the last edits are made in real rows and their effect is exact. Small
    problems have only that level. The rows of a previous release are counted, but never sampled.
    """

    def __init__(
        self, problem: Problem, formulation: Formulation, tuning: Tuning, rng: np.random.Generator
    ) -> None:
        tuning = tuning.scale_to_size(problem.database.transaction_count)
        self._problem, self._formulation = problem, formulation
        self._tuning, self._rng = tuning, rng
        self._edit_kind = problem.requirements.edits
        self._is_stratified = problem.requirements.has_stratified_moves
        self._new_rows: Sample | None = None
        self._original = self._current = problem.start  # the editable rows
        if previous := problem.requirements.previous_release:
            self._original = self._current = data = select_rows(previous.data, previous.new_rows)
            self._new_rows = Sample(data, data, to_rows(previous.new_rows), 1)
        self.tracker = Tracker(problem, formulation, tuning, int(rng.integers(2**63)))
        self.tier_costs: dict[Tier, TierCost] = {}
        self.is_exact = True  # whether solutions were compared by exact counts of side effects

    @property
    def release(self) -> Transactions:
        return self._add_previous_rows(self._current)

    def solve(self, baselines: Iterable[Transactions]) -> Ints:
        """Edit `release`, and return the indices of the constraints that it still violates."""
        if not self._current.transaction_count:
            return self.tracker.find_violated_constraints()
        search, violated = self._solve_levels(baselines)
        if self._formulation.rules_with_targets:
            return self._remove_outliers(search, violated)
        return violated

    def _remove_outliers(self, search: SampleSearch, violated: Ints) -> Ints:
        """Refit the pairs' targets and adjust the release, until the rankings have no outlier.

        The targets are approximate, so only the rankings decide whether they count as violated.
        If some bottom outlier remains, the feasible release with the fewest is chosen.
        """
        best: tuple[int, Transactions] | None = None
        previous_count = math.inf  # of the outliers
        for fits_left in reversed(range(self._tuning.unlinking.max_fits)):
            constraints = self.tracker.objective.constraints
            is_target = constraints.tier == Tier.UNLINKING
            has_missed_target = bool(is_target[violated].any())
            violated = violated[~is_target[violated]]
            if len(violated) and not self._is_partial(search):
                break
            outliers = self._formulation.fit_pair_targets(self.release)
            is_top = np.isin(constraints.rule_index, [i for i in outliers if outliers[i] == "top"])
            violated = np.append(violated, np.flatnonzero(is_target & is_top))
            if not len(violated) and (best is None or len(outliers) < best[0]):
                best = len(outliers), self._current
            # Without a feasible release, even slow progress is worth every fit.
            is_stalled = best is not None and has_missed_target and len(outliers) >= previous_count
            if is_stalled or not fits_left or not (outliers or len(violated)):
                break
            previous_count = len(outliers)
            self.tracker.reload_constraints(self.release)
            sample, previous = self._draw_sample(1), search
            search = self._create_search(sample, self._tuning)
            search.adjust(previous)
            self._current = apply_sample_edits(self._current, sample, search.state.data)
            violated = search.annealer.find_violated_constraints().indices
            if self._is_partial(search):  # it could not track the itemsets that became frequent
                self.tracker.track_release(self.release)
                violated = self.tracker.find_violated_constraints()
        if best is None:
            return violated
        _, self._current = best
        return violated[:0]

    def _is_partial(self, search: SampleSearch) -> bool:
        return search.state.data.transaction_count < self._current.transaction_count

    def _solve_levels(self, baselines: Iterable[Transactions]) -> tuple[SampleSearch, Ints]:
        """Return the search of the last level, and the indices of the violated constraints."""
        tuning, (first_weight, *finer_weights) = self._tuning, self._choose_weights()
        sample = self._draw_sample(first_weight)
        is_complete = self._is_complete(sample)
        self.is_exact = is_complete and not self.tracker.objective.rules.is_sampled
        search = self._create_search(sample, tuning)
        if is_complete:
            search.solve(
                draw_uniform_sample(self._original, baseline, 1, self._rng).current
                for baseline in baselines
            )
        else:
            search.solve(())
        estimated_side_effects = search.incumbent.score.side_effects
        self.tier_costs = search.tier_costs
        if is_complete:
            self._current = apply_sample_edits(self._current, sample, search.state.data)
            return search, search.annealer.find_violated_constraints().indices

        weight_ratio = 1.0
        for weight in finer_weights:
            self._extrapolate_edits(sample, search)
            weight_ratio = sample.weight / weight
            sample, search = self._refine_sample(weight, search, weight_ratio)
        return self._refine_until_feasible(sample, search, weight_ratio, estimated_side_effects)

    def _refine_until_feasible(
        self,
        sample: Sample,
        search: SampleSearch,
        weight_ratio: float,
        estimated_side_effects: float,
    ) -> tuple[SampleSearch, Ints]:
        """Refine new samples of weight 1 until the release is feasible or progress stalls.

        Return the last search, and the indices of the violated constraints.
        """
        tolerance, violations = self._tuning.annealing.min_progress, list[float]()
        while True:
            self._set_current(apply_sample_edits(self._current, sample, search.state.data))
            total = self.tracker.compute_deficits().sum() + np.abs(self._compute_surpluses()).sum()
            violations.append(float(total))
            side_effects = search.incumbent.score.side_effects
            is_close = side_effects <= (1 + tolerance) * estimated_side_effects
            is_last = len(violations) >= self._tuning.multilevel.max_refinements
            is_stalled = is_last and total >= (1 - tolerance) * violations[-2]
            if is_stalled or (not total and (is_close or is_last)):
                return search, self.tracker.find_violated_constraints()
            sample, search = self._refine_sample(1, search, weight_ratio)

    def _choose_weights(self) -> list[int]:
        """Return the weight of each level's sample, in descending order and ending with 1."""
        tuning, row_count = self._tuning.multilevel, self._current.transaction_count
        deficits = self.tracker.compute_deficits()
        if deficits.sum() <= tuning.max_direct_deficit:
            return [1]
        min_weight = -(-row_count // tuning.max_rows)
        median_deficit = float(np.median(deficits[deficits > 0]))
        weight = int(min(median_deficit / tuning.sample_deficit, row_count / tuning.min_rows))
        if min_weight == 1 and weight < tuning.weight_ratio:
            return [1]
        weights = [max(weight, min_weight)]
        while (weight := weights[-1] // tuning.weight_ratio) >= max(
            min_weight, tuning.weight_ratio
        ):
            weights.append(weight)
        return [*weights, 1]

    def _create_search(self, sample: Sample, tuning: Tuning) -> SampleSearch:
        tracker = self.tracker
        state = SearchState(sample, tracker.objective, tracker.counts)
        if self._is_stratified:
            # A weighted sample is one stratum, because extrapolation chooses the destinations. An
            # incomplete sample may lack the other half of an earlier move, so it cannot count them.
            row_strata = sample.original.row_strata * (sample.weight == 1)
            initial = sample.original if self._is_complete(sample) else sample.current
            state.strata = Strata.from_indices(row_strata, initial)
        surpluses = np.rint(self._compute_surpluses() / sample.weight).astype(int)
        cancel_surpluses(state, surpluses, self._rng)

        def extend_objective() -> bool:
            if self._edit_kind == "remove" or not self._is_complete(sample):
                return False
            edited = apply_sample_edits(self._current, sample, state.data)
            if is_extended := tracker.extend_objective(self._add_previous_rows(edited)):
                state.set_objective(tracker.objective, tracker.counts)
            return is_extended

        rules, requirements = self._formulation.constrained_rules, self._problem.requirements
        return SampleSearch(state, rules, requirements, extend_objective, tuning, self._rng)

    def _refine_sample(
        self, weight: int, coarser: SampleSearch, weight_ratio: float
    ) -> tuple[Sample, SampleSearch]:
        """Draw a sample and refine it. Its errors are `weight_ratio` times those of `coarser`."""
        sample, tuning = self._draw_sample(weight), self._tuning
        annealing = replace(
            tuning.annealing, rule_radius=weight_ratio * tuning.annealing.rule_radius
        )
        search = self._create_search(sample, replace(tuning, annealing=annealing))
        search.refine(coarser, weight_ratio * tuning.multilevel.extrapolation_error)
        return sample, search

    def _extrapolate_edits(self, sample: Sample, search: SampleSearch) -> None:
        tuning, edit_kind = self._tuning, self._edit_kind
        state = search.state
        constraints = search.annealer.select_active_constraints(tuning.multilevel.sample_deficit)
        itemsets = constraints.add_predictions(state.objective.constraints, state.counts).itemsets
        models = list(fit_edit_models(sample, search.state, itemsets, edit_kind, tuning, self._rng))
        if self._is_stratified:
            models = pair_edit_models(models, sample, state.data)
        self._set_current(apply_edit_models(self._original, self._current, models, edit_kind))

    def _set_current(self, edited: Transactions) -> None:
        self._current = edited
        self.tracker.track_release(self.release)

    def _draw_sample(self, weight: int) -> Sample:
        """Draw a uniform sample, or a stratified one if weight 1 would give too many rows.

        That has equal parts of three kinds: rows that decide the tightest constraints, with more
        for large violations; edited rows; and uniformly drawn rows. For moves within strata, the
        last part is drawn from the strata of the first instead.
        """
        max_rows = self._tuning.multilevel.max_rows
        if weight > 1 or self._current.transaction_count <= max_rows:
            return draw_uniform_sample(self._original, self._current, weight, self._rng)
        critical, base_count = self.tracker.find_critical_itemsets(), max_rows // 3
        rows_per_violation = self._tuning.neighbourhood.rows_per_violation
        row_counts = {
            items: base_count / len(critical) + rows_per_violation * itemset.violation
            for items, itemset in critical.items()
        }
        scale = min(1, max_rows / (2 * base_count + sum(row_counts.values())))
        base_count = int(scale * base_count)
        peer_count, row_classes = base_count * self._is_stratified, list[RowClass]()
        for items, itemset in critical.items():
            class_size, drawn_count = max(1, itemset.row_count), scale * row_counts[items]
            peers_per_row = peer_count / len(critical) / min(class_size, drawn_count)
            row_classes.append(RowClass(items, False, drawn_count / class_size, peers_per_row))
        edit_counts = sum(self._original.map(_count_edits, self._current), np.zeros(1, np.int64))
        edited_items = np.flatnonzero(edit_counts).tolist()
        row_classes += [
            RowClass([item], True, base_count / edit_counts.sum()) for item in edited_items
        ]
        uniform_count = base_count - peer_count
        return draw_stratified_sample(
            self._original, self._current, row_classes, uniform_count, self._rng
        )

    def _is_complete(self, sample: Sample) -> bool:
        return sample.current.transaction_count == self._current.transaction_count

    def _compute_surpluses(self) -> Ints:
        """Return the change of each item's total if totals must stay constant, and else nothing."""
        if self._edit_kind != "move" or self._is_stratified:
            return np.zeros(0, np.int64)
        return compute_surpluses(self._original, self._current)

    def _add_previous_rows(self, edited: Transactions) -> Transactions:
        """Return the complete release, given its editable rows."""
        if self._new_rows is None:
            return edited
        assert isinstance(edited, Database)
        return apply_sample_edits(self._problem.start, self._new_rows, edited)


def _count_edits(original: Database, current: Database) -> Ints:
    """Return the number of edits of each item."""
    edit_counts = np.zeros(original.item_count, np.int64)
    for item in original.find_differing_items(current):
        tidlist = original.tidlists[item]
        edit_counts[item] = tidlist.symmetric_difference_cardinality(current.tidlists[item])
    return edit_counts
