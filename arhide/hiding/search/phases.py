"""The annealing cycles that are run on one sample, and the incumbent that they improve."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.hiding.requirements import Requirements
from arhide.hiding.search.annealing import Annealer, CycleBudget, Iteration, Snapshot
from arhide.hiding.search.constraints import CONFIDENCE, FIRST_EXTRA, SUPPORT, Tier
from arhide.hiding.search.state import SearchState
from arhide.hiding.search.tuning import Tuning
from arhide.model.arrays import sum_by_index, to_bitmap, to_rows
from arhide.model.database import Database
from arhide.model.rule import Rule


class TierCost(NamedTuple):
    """The estimated part of a solution's cost that one tier of constraints causes."""

    side_effects: int
    edits: int


class SampleSearch:
    """The search on one sample. `solve` and `refine` leave `state` at the `incumbent`.

    `extend_objective` makes the state track the itemsets that insertions have made frequent, and
    returns whether there were any.
    """

    def __init__(
        self,
        state: SearchState,
        constrained_rules: Sequence[Rule],
        requirements: Requirements,
        extend_objective: Callable[[], bool],
        tuning: Tuning,
        rng: np.random.Generator,
    ) -> None:
        self.annealer = annealer = Annealer(state, constrained_rules, requirements, tuning, rng)
        self.state, self._edit_kind = state, requirements.edits
        self._extend_objective, self._tuning, self._rng = extend_objective, tuning, rng
        deficits = annealer.initial_deficits[annealer.initial_deficits > 0]
        total_deficit = float(deficits.sum())
        self._mean_deficit = max(1, total_deficit / max(1, len(deficits)))
        self._sweep_length = (  # in iterations
            tuning.budget.base_iterations
            + len(deficits)
            + int(total_deficit / tuning.neighbourhood.row_count)
        )
        self._max_work = tuning.effort * tuning.budget.work
        max_edit_cost = tuning.edit_cost.max_per_rule / self._mean_deficit
        self.edit_cost = min(tuning.edit_cost.base, max_edit_cost)
        annealer.reset_variables(self.edit_cost, self._mean_deficit)
        self._baseline_side_effects = math.inf  # never exceeded in order to save edits
        self._initial = self._verified = self.incumbent = annealer.take_snapshot()
        self.tier_costs: dict[Tier, TierCost] = {}

    def solve(self, baselines: Iterable[Database]) -> None:
        """Run every phase. `baselines` are solutions of other methods, which are tried as well."""
        self._construct_solution()
        # If the real rows are infeasible, the caller should first drop hiding margins.
        tiers = self.state.objective.constraints.tier
        if not (Tier.HIDING_MARGIN in tiers and self.state.weight == 1 and self._is_infeasible()):
            self._try_baselines(baselines)
            if self._max_work:
                self._anneal()
                # Unlinking a pair takes more edits than a short cycle can improve on.
                if Tier.UNLINKING not in tiers or self._is_infeasible():
                    self._iterate_perturbations()
                self._prune_edits()
            self.tier_costs = self._estimate_tier_costs()
        self._restore(self.incumbent)

    def refine(self, coarser: SampleSearch, temperature: float) -> None:
        """Correct the sampling error of the edits that were extrapolated from `coarser`."""
        self._inherit_variables(coarser)
        self.annealer.run_cycle(Iteration(temperature), self._make_budget(math.inf))
        self._update_incumbent()
        self._restore(self.incumbent)

    def adjust(self, previous: SampleSearch) -> None:
        """Adapt the solution of `previous` to constraints that have changed slightly."""
        self._inherit_variables(previous)
        first = Iteration(self._mean_deficit)
        self._run_cycle(first, self._make_budget(0))
        self._restore(self.incumbent)

    def _inherit_variables(self, previous: SampleSearch) -> None:
        scale = self.state.weight / previous.state.weight
        self.edit_cost = previous.edit_cost * scale
        self._restore(
            self.incumbent._replace(
                multipliers=previous.incumbent.multipliers * scale,
                condition_weights=previous.incumbent.condition_weights,
            )
        )

    def _construct_solution(self) -> None:
        """Find a first feasible solution, by a short cycle that targets the nearest conditions."""
        first = Iteration(max(1, self._mean_deficit / 2), is_conservative=True)
        self._run_cycle(
            first, CycleBudget.from_length(self._tuning.budget.min_sweeps * self._sweep_length)
        )
        if self.incumbent.score.violation_count:
            self._swap_sole_items()

    def _try_baselines(self, baselines: Iterable[Database]) -> None:
        """Compare each of `baselines` with the incumbent, after a repair if it is infeasible."""
        for data in baselines if self._is_improvable() else ():
            self._restore(self._initial._replace(data=data))
            if self.annealer.take_snapshot().score.violation_count:
                self.annealer.repair_feasibility()
            elif self._baseline_side_effects == math.inf:
                self._baseline_side_effects = self.state.count_side_effects()
            self._update_incumbent()
            self._verify_incumbent()

    def _anneal(self) -> None:
        """Run the main cycle: from the unedited sample, at a temperature of the mean deficit."""
        tuning = self._tuning
        scaled_cost = tuning.edit_cost.side_effect_fraction * self.incumbent.score.loss_per_edit
        self.edit_cost = max(self.edit_cost, min(scaled_cost, tuning.edit_cost.maximum))
        self._restore(self._initial)
        self._prefer_confidence()
        sweeps = tuning.budget.min_sweeps + self._mean_deficit / tuning.budget.temperature_per_sweep
        self._run_cycle(Iteration(self._mean_deficit), self._make_budget(tuning.effort * sweeps))

    def _iterate_perturbations(self) -> None:
        """Spend the remaining work on iterated local search, one random constrained rule at a time.

        This matters for small deficits, where the main cycle is short and the problem is discrete.
        """
        annealer, budget = self.annealer, self._tuning.budget
        rule_count = len(annealer.constrained_rules)
        score = self.incumbent.score
        target_count = 1 + (
            rule_count if score.violation_count else min(rule_count, score.side_effects)
        )
        max_stall_count = self._tuning.effort * budget.max_stalls_per_rule * target_count
        stall_count = 0
        while (
            annealer.work < self._max_work
            and stall_count < max_stall_count
            and self._is_improvable()
        ):
            previous_score = self.incumbent.score._replace(edit_count=0, unmatched_count=0)
            self._restore(self.incumbent)
            rule_index = int(self._rng.integers(rule_count))
            tabu_items = self._perturb_solution(rule_index)
            temperature = max(1, float(annealer.compute_deficits().max()) * self._rng.random())
            first = Iteration(temperature, focus=rule_index, tabu_items=tabu_items)
            annealer.run_cycle(first, CycleBudget.from_length(budget.base_iterations))
            self._update_incumbent()
            stall_count = 0 if self.incumbent.score < previous_score else stall_count + 1
        self._verify_incumbent()

    def _prune_edits(self) -> None:
        """Run one warm sweep from the incumbent with expensive edits, to undo the needless ones.

        The smoothed penalty rewards edits that only move a rule further from a threshold.
        """
        if self.incumbent.score.violation_count:
            return
        edit_cost = self._tuning.edit_cost.pruning_factor * self.edit_cost
        start = self.incumbent._replace(multipliers=self.incumbent.multipliers + edit_cost)
        self.annealer.restore_snapshot(start, edit_cost)
        first = Iteration(math.sqrt(self._mean_deficit), is_conservative=True)
        self._run_cycle(first, CycleBudget.from_length(self._sweep_length))

    def _run_cycle(self, first: Iteration, budget: CycleBudget) -> None:
        self.annealer.run_cycle(first, budget)
        self._update_incumbent()
        self._verify_incumbent()

    def _make_budget(self, max_sweeps: float) -> CycleBudget:
        """Return a budget of the remaining work, and of at most `max_sweeps`."""
        min_sweeps, length = self._tuning.budget.min_sweeps, self._sweep_length
        work = max(1, self._max_work - self.annealer.work)
        return CycleBudget(min_sweeps * length, max(min_sweeps, max_sweeps) * length, work)

    def _estimate_tier_costs(self) -> dict[Tier, TierCost]:
        """Apportion the incumbent's cost to the tiers, by how much each adds to the deficits."""
        annealer, score = self.annealer, self.incumbent.score
        constraints = self.state.objective.constraints
        self._restore(self._initial._replace(condition_weights=self.incumbent.condition_weights))
        violated = annealer.find_violated_constraints()
        deficits = np.zeros((len(Tier), len(annealer.constrained_rules)))
        cells = constraints.tier[violated.indices], constraints.rule_index[violated.indices]
        np.maximum.at(deficits, cells, violated.violation)
        cumulative_deficits = np.maximum.accumulate(np.ceil(deficits)).sum(axis=1)
        fractions = np.diff(cumulative_deficits, prepend=0) / max(1, cumulative_deficits[-1])
        edit_count = score.edit_count * self.state.weight
        return {
            tier: TierCost(
                round(fractions[tier] * score.side_effects), round(fractions[tier] * edit_count)
            )
            for tier in (Tier.DISCLOSURE, Tier.UNLINKING, Tier.HIDING_MARGIN)
            if (constraints.tier == tier).any()
        }

    def _prefer_confidence(self) -> None:
        """Target a rule's confidence where an infrequent antecedent is nearer but costs more.

        An infrequent antecedent loses every rule that contains it. That loss is compared with the
        extra edits for the confidence, at the incumbent's loss per edit.
        """
        state, objective = self.state, self.state.objective
        constraints, rules = objective.constraints, objective.rules
        strong_rule_counts = sum_by_index(
            rules.itemset, rules.weight * (rules.sign < 0), len(state.counts)
        )
        bounds_antecedent = constraints.itemset[SUPPORT] == constraints.antecedent[CONFIDENCE]
        indices = np.flatnonzero(constraints.hides_rule & bounds_antecedent)
        values = constraints.evaluate_conditions(state.counts, indices, FIRST_EXTRA) / state.weight
        for index, extra_edits in zip(indices, values[CONFIDENCE] - values[SUPPORT], strict=True):
            antecedent, itemset = constraints.itemset[:FIRST_EXTRA, index]
            is_lost = objective.find_supersets(antecedent) & ~objective.find_supersets(itemset)
            if strong_rule_counts[is_lost].sum() > self.incumbent.score.loss_per_edit * extra_edits:
                is_same_rule = constraints.itemset[CONFIDENCE] == itemset
                is_same_rule &= constraints.antecedent[CONFIDENCE] == antecedent
                self.annealer.prefer_condition(is_same_rule, CONFIDENCE)

    def _perturb_solution(self, rule_index: int) -> list[int]:
        """Undo a constrained rule's edits, and return the tabu items that force other ones.

        The victim is the item that the rule's rows have lost. One of three perturbations is drawn:
        ban the victim for every rule, make another item the victim, or prefer a random condition.
        """
        annealer, state, rng = self.annealer, self.state, self._rng
        rule = annealer.constrained_rules[rule_index]
        items = annealer.sampler.list_editable_items(rule.items)
        if not items:
            return []
        cover = state.original.compute_cover(rule.items)
        perturbation = rng.choice(["ban", "victim", "condition"])
        removal_counts = [cover.difference_cardinality(state.data.tidlists[item]) for item in items]
        victim = items[int((removal_counts * rng.random(len(items))).argmax())]
        if perturbation == "ban" or len(items) == 1:
            self._undo_edits([victim], state.original.compute_cover(()))
            return [victim]
        self._undo_edits(items, state.original.compute_cover(rule.antecedent or rule.items))
        if perturbation == "victim":
            new_victim = rng.choice([item for item in items if item != victim])
            return [item for item in items if item != new_victim]
        mask = state.objective.constraints.rule_index == rule_index
        annealer.prefer_condition(mask, int(rng.choice([SUPPORT, CONFIDENCE])))
        return []

    def _undo_edits(self, items: list[int], rows: BitMap) -> None:
        """Restore `items` in `rows`, or in all rows if the items' totals must stay constant."""
        state = self.state
        current, original = state.data.tidlists, state.original.tidlists
        rows = state.original.compute_cover(()) if self._edit_kind == "move" else rows
        items = self.annealer.sampler.add_replacements(items)
        state.set_tidlists(
            {item: (current[item] - rows) | (original[item] & rows) for item in items}
        )

    def _swap_sole_items(self) -> None:
        """Exchange a sensitive item for another item in the rows where it is the only one.

        No row may become empty, so this takes two edits in one row, which a descent cannot make.
        """
        annealer, state = self.annealer, self.state
        self._restore(self.incumbent)
        is_editable, deficits = annealer.sampler.is_editable, annealer.compute_deficits()
        rule_index_by_item = {
            rule.items[0]: index
            for index, rule in enumerate(annealer.constrained_rules)
            if len(rule.items) == 1
        }
        by_frequency = np.argsort(-state.original.counts[: state.data.item_count], kind="stable")
        substitutes = [
            item
            for item in by_frequency.tolist()
            if item not in rule_index_by_item and is_editable[item]
        ]
        for item, index in (
            rule_index_by_item.items() if self._edit_kind in ("remove", "any") else ()
        ):
            rows = to_rows(state.data.tidlists[item])
            rows = self._rng.permutation(rows[state.row_lengths[rows] == 1])
            pending = to_bitmap(rows[: math.ceil(deficits[index]) * is_editable[item]])
            for substitute in substitutes if item < state.data.item_count else ():
                tidlists, swapped = state.data.tidlists, pending
                if self._edit_kind == "remove":
                    swapped = pending & state.original.tidlists[substitute]
                if swapped:
                    state.set_tidlists(
                        {item: tidlists[item] - swapped, substitute: tidlists[substitute] | swapped}
                    )
                    pending = pending - swapped
        if state.data is not self.incumbent.data:
            annealer.repair_feasibility()
            self._update_incumbent()
            self._verify_incumbent()

    def _is_infeasible(self) -> bool:
        """Return whether the incumbent violates more than the pairs' approximate targets."""
        if not self.incumbent.score.violation_count:
            return False
        self._restore(self.incumbent)
        violated = self.annealer.find_violated_constraints().indices
        tiers = self.state.objective.constraints.tier[violated]
        return set(tiers.tolist()) != {Tier.UNLINKING}

    def _is_improvable(self) -> bool:
        return bool(self.incumbent.score.violation_count or self.incumbent.score.side_effects)

    def _update_incumbent(self) -> None:
        snapshot = self.annealer.take_snapshot()
        self.incumbent = min(self.incumbent, snapshot, key=self._compute_sort_key)

    def _verify_incumbent(self) -> None:
        """Re-evaluate the incumbent, including the itemsets that insertions made frequent.

        If it is then worse than the last verified incumbent, return to that one.
        """
        if self.incumbent is self._verified:
            return
        annealer = self.annealer
        self._restore(self.incumbent)
        for _ in range(self._tuning.annealing.max_stall_iterations):
            if not self._extend_objective():
                break
            annealer.extend_variables()
            if not annealer.compute_deficits().any():
                break
            annealer.repair_feasibility()
            if annealer.compute_deficits().any():
                break
        best = min(self._verified, annealer.take_snapshot(), key=self._compute_sort_key)
        self._verified = self.incumbent = best

    def _compute_sort_key(self, snapshot: Snapshot) -> tuple[int, bool, float]:
        violation_count, side_effects, edit_count, unmatched_count = snapshot.score
        edit_count += int(self._tuning.descent.unmatched_cost * unmatched_count)
        cost = side_effects + self.edit_cost * edit_count
        return violation_count, side_effects > self._baseline_side_effects, cost

    def _restore(self, snapshot: Snapshot) -> None:
        self.annealer.restore_snapshot(snapshot, self.edit_cost)
