"""Maintenance of the objective and of its itemset counts for a complete release."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from arhide.hiding.problem import Problem
from arhide.hiding.search.constraints import CONFIDENCE, FIRST_EXTRA, SUPPORT, Constraints, Tier
from arhide.hiding.search.formulation import Formulation
from arhide.hiding.search.lower_bound import find_dominated_rules
from arhide.hiding.search.objective import Objective, mine_within_budget, select_tracked_rules
from arhide.hiding.search.tuning import Tuning
from arhide.mining.counting import count_itemsets
from arhide.mining.incidence import count_changes
from arhide.mining.rules import mine_scope_itemsets
from arhide.model.arrays import Bools, Floats, Ints, find_differing_rows
from arhide.model.database import Database
from arhide.model.itemset_rows import unpad_itemsets
from arhide.model.itemsets import Itemsets
from arhide.model.tables import RuleTable
from arhide.model.transactions import Transactions


class CriticalItemset(NamedTuple):
    """An itemset whose count decides a violated or nearly violated constraint."""

    row_count: float
    violation: float  # the largest among the constraints that it decides


class Tracker:
    """Maintains the `objective`, and the exact `counts` of its itemsets in the latest release.

    Removals can only change the status of rules on the original's frequent itemsets. Insertions
    can make other itemsets frequent, so the tracker mines the release and extends the objective.
    """

    def __init__(
        self, problem: Problem, formulation: Formulation, tuning: Tuning, seed: int
    ) -> None:
        self._problem, self._formulation = problem, formulation
        self._tuning, self._seed = tuning, seed
        self._has_insertions = problem.requirements.edits != "remove"
        self._mining_fractions: Sequence[float] = tuning.objective.mining_fractions
        self._family = problem.frequent  # the itemsets whose rules are candidates for tracking
        self._counted_release = problem.database  # the data to which the family's counts refer
        self._constraints = formulation.build_constraints()
        constraint_counts = self._count_constraint_itemsets(problem.start)
        self._forbidden_rules = _find_forbidden_rules(self._constraints, constraint_counts)
        if self._has_insertions or problem.requirements.previous_release:
            self._extend_family(problem.start)
        self._build_objective(problem.start, constraint_counts)

    def extend_objective(self, release: Transactions) -> bool:
        """Track the itemsets that insertions made (nearly) frequent. Return whether any are new."""
        has_new_constraints = self._formulation.extend(release)
        if not (self._extend_family(release) or has_new_constraints):
            return False
        if has_new_constraints:
            self._constraints = self._formulation.build_constraints()
        self._build_objective(release, self._count_constraint_itemsets(release))
        return True

    def reload_constraints(self, release: Transactions) -> None:
        """Update `objective` and `counts` for `release`, after the constraints have changed."""
        self._constraints = self._formulation.build_constraints()
        self._build_objective(release, self._count_constraint_itemsets(release))

    def track_release(self, release: Transactions) -> None:
        """Update `objective` and `counts` for `release`."""
        if not (self._has_insertions and self.extend_objective(release)):
            self._update_counts(release, self._count_constraint_itemsets(release))

    def find_violated_constraints(self) -> Ints:
        return np.flatnonzero(self._constraints.compute_violations(self.counts) > 0)

    def compute_deficits(self) -> Floats:
        """Return each constrained rule's largest violation in transactions, or 0 if none."""
        constraints = self._constraints
        deficits = np.zeros(len(self._formulation.constrained_rules))
        np.maximum.at(deficits, constraints.rule_index, constraints.compute_violations(self.counts))
        return deficits

    def find_critical_itemsets(self) -> dict[tuple[int, ...], CriticalItemset]:
        """Return the itemsets of each constrained rule's tightest and most violated constraints."""
        constraints = self._constraints
        violations = constraints.compute_violations(self.counts)
        order, ranks = constraints.rank_within_rules(np.arange(len(constraints)), violations)
        is_most_violated = (violations[order] > 0) & (
            ranks < self._tuning.annealing.constraints_per_rule
        )
        critical = order[(ranks == 0) | is_most_violated]
        indices = constraints.itemset[:FIRST_EXTRA, critical]
        max_violations = np.zeros(len(constraints.itemsets))
        np.maximum.at(max_violations, indices, np.broadcast_to(violations[critical], indices.shape))
        indices = np.unique(indices)
        itemsets = unpad_itemsets(constraints.itemsets[indices], self.objective.padding)
        return {
            items: CriticalItemset(float(self.counts[index]), float(max_violations[index]))
            for items, index in zip(itemsets, indices, strict=True)
            if items
        }

    def _extend_family(self, release: Transactions) -> bool:
        """Add the (nearly) frequent itemsets of `release`. Return whether any are new."""
        scope = self._problem.scope
        max_itemsets = 2 * len(self._problem.frequent) + self._tuning.objective.spare_itemsets
        mined, self._mining_fractions = mine_within_budget(
            release, scope, 1, self._mining_fractions, max_itemsets
        )
        mined = mined or mine_scope_itemsets(release, scope)
        if (self._family.find(mined.items) >= 0).all():
            return False
        self._recount_family(release)
        family = self._family.merge(mined)
        self._family = family.with_counts(np.maximum(family.counts, family.lookup_counts(mined)))
        return True

    def _build_objective(self, release: Transactions, constraint_counts: Floats) -> None:
        problem, family = self._problem, self._family
        dominated = find_dominated_rules(problem, family, self._formulation.restatements)
        itemsets, antecedents = (family.find(items) for items in self._forbidden_rules)
        forbidden_keys = itemsets[itemsets >= 0] << 32 | antecedents[itemsets >= 0]

        def is_unavoidable(rules: RuleTable) -> Bools:
            return dominated.is_related(rules) | np.isin(rules.keys, forbidden_keys)

        rules = select_tracked_rules(
            problem, family, is_unavoidable, self._tuning.objective, self._seed
        )
        self.objective = Objective(self._constraints, family, rules, problem.scope)
        self._update_counts(release, constraint_counts)

    def _update_counts(self, release: Transactions, constraint_counts: Floats) -> None:
        self._recount_family(release)
        rule_counts = self._family.counts[self.objective.family_indices]
        self.counts: Floats = np.append(constraint_counts, rule_counts)

    def _count_constraint_itemsets(self, release: Transactions) -> Floats:
        constraints = self._constraints
        counts = np.zeros(len(constraints.itemsets))
        for view_index, view in enumerate(self._problem.requirements.list_views(release)):
            is_in_view = constraints.view_of_itemset == view_index
            counts[is_in_view] = count_itemsets(view, constraints.itemsets[is_in_view])
        return counts

    def _recount_family(self, release: Transactions) -> None:
        self._family = recount_itemsets(self._family, self._counted_release, release)
        self._counted_release = release


def _find_forbidden_rules(constraints: Constraints, counts: Floats) -> tuple[Ints, Ints]:
    """Return the itemsets and antecedents of the strong rules that a constraint must hide."""
    is_forbidden = (
        (constraints.compute_violations(counts) > 0)
        & constraints.hides_rule
        & (constraints.factor[CONFIDENCE] > 0)
        & (constraints.view_of_itemset[constraints.itemset[SUPPORT]] == 0)
        & (constraints.tier < Tier.HIDING_MARGIN)
    )
    itemsets = constraints.itemset[CONFIDENCE, is_forbidden]
    antecedents = constraints.antecedent[CONFIDENCE, is_forbidden]
    return constraints.itemsets[itemsets], constraints.itemsets[antecedents]


def recount_itemsets(itemsets: Itemsets, data: Transactions, release: Transactions) -> Itemsets:
    """Return `itemsets`, whose counts are those in `data`, with their counts in `release`.

    Only the rows that differ are read.
    """
    if release is data:
        return itemsets
    changes = data.map(partial(_compute_count_changes, itemsets=itemsets.items), release)
    return itemsets.with_counts(sum(changes, itemsets.counts))


def _compute_count_changes(old: Database, new: Database, itemsets: Ints) -> Ints:
    edited_items = old.find_differing_items(new)
    edited_rows = find_differing_rows(old.tidlists, new.tidlists, edited_items)
    is_edited = np.zeros(len(old.labels) + 1, bool)
    is_edited[edited_items] = True
    is_affected = is_edited[itemsets].any(axis=1)
    changes = np.zeros(len(itemsets), np.int64)
    changes[is_affected] = count_changes(
        old.tidlists, new.tidlists, itemsets[is_affected], edited_rows
    )
    return changes
