"""The objective: which rules the search tracks, and the itemsets whose counts it needs.

`select_tracked_rules` alone defines what counts as a side effect. Everything else sees only
weighted pairs of itemset indices. A pair whose antecedent is the itemset itself has a confidence
of 1, so it stands for "this itemset stays frequent" or "stays infrequent".
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from arhide.errors import LimitError
from arhide.hiding.problem import Problem
from arhide.hiding.search.constraints import Constraints
from arhide.hiding.search.tuning import ObjectiveTuning
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import Limits
from arhide.mining.rules import iter_rule_batches, make_strength_predicate
from arhide.model.arrays import Bools, Floats, Ints, sum_by_index
from arhide.model.itemset_rows import deduplicate_rows, remove_items, stack_itemsets
from arhide.model.itemsets import Itemsets
from arhide.model.tables import RuleTable
from arhide.model.thresholds import Scope
from arhide.model.transactions import Transactions


class TrackedRules(NamedTuple):
    """Rules that should stay strong or weak as in the original, as indices of their itemsets."""

    itemset: Ints
    antecedent: Ints
    sign: Floats  # 1 for a rule that should stay weak, and -1 for one that should stay strong
    weight: Floats  # the number of rules that each represents
    is_sampled: bool  # whether they are a random sample, so that their side effects are estimates


class Objective:
    """The tracked rules and the constraints, over one table of `itemsets`.

    The table has the constraints' itemsets first, and then those of the tracked rules.

    It is indexed by item. There is one *entry* for each item of each itemset, and the entry's
    *remainder* is the itemset without that item. Editing an item in a row changes the count of an
    itemset exactly if the row contains the remainder.
    """

    def __init__(
        self, constraints: Constraints, family: Itemsets, rules: TrackedRules, scope: Scope
    ) -> None:
        """The indices in `rules` refer to `family`."""
        self.constraints, self.thresholds = constraints, scope.thresholds
        self.padding = padding = family.padding
        is_used = np.zeros(len(family), bool)
        is_used[rules.itemset] = is_used[rules.antecedent] = True
        self.family_indices = np.flatnonzero(is_used)
        new_indices = len(constraints.itemsets) + np.cumsum(is_used) - 1
        self.rules = rules._replace(
            itemset=new_indices[rules.itemset], antecedent=new_indices[rules.antecedent]
        )
        itemsets = stack_itemsets([constraints.itemsets, family.items[is_used]], padding)
        max_length = max(1, int((itemsets != padding).sum(axis=1).max()))
        self.itemsets = np.ascontiguousarray(itemsets[:, :max_length])

        itemset_indices, positions = np.nonzero(self.itemsets != padding)
        items = self.itemsets[itemset_indices, positions]
        order = np.argsort(items, kind="stable")
        self.entry_itemset, self.entry_item = itemset_indices[order], items[order]
        remainders = remove_items(self.itemsets[self.entry_itemset], self.entry_item, padding)
        self.remainders, self.entry_remainder = deduplicate_rows(
            remainders[:, : max(1, max_length - 1)]
        )
        self._entry_starts = np.searchsorted(self.entry_item, np.arange(padding + 1))

    def find_entries(self, items: Sequence[int] | Ints) -> Ints:
        """Return the indices of the entries of `items`."""
        starts = self._entry_starts
        ranges = [np.arange(starts[item], starts[item + 1]) for item in items]
        return np.concatenate([np.empty(0, np.intp), *ranges])

    def find_supersets(self, itemset_index: int) -> Bools:
        """Return a mask of the itemsets that contain all items of the one at `itemset_index`."""
        padded_items = self.itemsets[itemset_index]
        items = padded_items[padded_items != self.padding]
        itemset_indices = self.entry_itemset[self.find_entries(items)]
        return np.bincount(itemset_indices, minlength=len(self.itemsets)) == len(items)

    def find_overlapping(self, items: Sequence[int] | Ints) -> Bools:
        """Return a mask of the itemsets that contain any of `items`."""
        mask = np.zeros(len(self.itemsets), bool)
        mask[self.entry_itemset[self.find_entries(items)]] = True
        return mask


def select_tracked_rules(
    problem: Problem,
    family: Itemsets,
    is_unavoidable: Callable[[RuleTable], Bools],
    tuning: ObjectiveTuning,
    seed: int,
) -> TrackedRules:
    """Return every rule on the itemsets of `family`, or a weighted sample if there are too many.

    `is_unavoidable` marks the rules that are weak in every feasible release. They are omitted.
    """
    rng, scope = np.random.default_rng(seed), problem.scope
    probabilities, includes_all_affected = _compute_sampling_probabilities(family, problem, tuning)
    is_drawn = rng.random(len(family)) < probabilities
    batches = iter_rule_batches(family, lambda index, _: index > 0, scope.max_consequent, is_drawn)
    rules = RuleTable.concatenate(family, [batch[is_drawn.take(batch.left)] for batch in batches])
    max_rule_count = tuning.max_affected_rules if includes_all_affected else tuning.max_rules
    thinning_factor = max(1.0, len(rules) / max_rule_count)
    rules = rules[rng.random(len(rules)) * thinning_factor < 1]
    rules = rules[~is_unavoidable(rules)]

    itemsets, antecedents = rules.itemset_indices, rules.left
    was_strong = make_strength_predicate(family.lookup_counts(problem.frequent), scope.thresholds)
    weight = thinning_factor / (probabilities[itemsets] * probabilities[antecedents])
    tracked_rules = TrackedRules(
        itemsets,
        antecedents,
        np.where(was_strong(itemsets, antecedents), -1, 1).astype(np.float32),
        weight.astype(np.float32),
        is_sampled=bool((weight > 1).any()),
    )
    requirements = problem.requirements
    if requirements.edits == "remove" and not requirements.previous_release:  # counts only fall
        return _merge_support_bound_rules(tracked_rules, problem.frequent.counts, scope)
    return tracked_rules


def _merge_support_bound_rules(rules: TrackedRules, counts: Ints, scope: Scope) -> TrackedRules:
    """Merge the rules of each itemset that, under removals, are strong as long as it is frequent.

    They become one weighted rule whose antecedent is the itemset itself.
    """
    thresholds = scope.thresholds
    required_counts = counts[rules.antecedent] * float(thresholds.min_confidence)
    is_merged = required_counts <= thresholds.min_count - 1
    weights = sum_by_index(rules.itemset[is_merged], rules.weight[is_merged], len(counts))
    itemsets = np.flatnonzero(weights)
    return rules._replace(
        itemset=np.append(rules.itemset[~is_merged], itemsets),
        antecedent=np.append(rules.antecedent[~is_merged], itemsets),
        sign=np.append(rules.sign[~is_merged], np.full(len(itemsets), -1, np.float32)),
        weight=np.append(rules.weight[~is_merged], weights[itemsets].astype(np.float32)),
    )


def _compute_sampling_probabilities(
    family: Itemsets, problem: Problem, tuning: ObjectiveTuning
) -> tuple[Floats, bool]:
    """Return each itemset's probability of being drawn, and whether it is 1 for all affected ones.

    A rule is tracked if its itemset and its antecedent are both drawn, so that few itemsets give
    many rules. An itemset is affected if it shares an item with a sensitive rule, or is a subset
    of one that does.
    """
    limits = Limits(max_consequent=problem.scope.max_consequent)
    probabilities = np.ones(len(family))
    if limits.compute_size(family.count_by_length())[1] <= tuning.max_rules:
        return probabilities, True
    sensitive_items = [item for rule in problem.sensitive for item in rule.items]
    is_affected = family.count_overlap(sensitive_items) > 0
    for _, level in reversed(list(family.iter_levels())):
        is_affected[family.subset_indices[:, level][:, is_affected[level]]] = True
    affected_by_length = np.bincount(family.lengths[is_affected], minlength=1).tolist()
    _, affected_rule_count = limits.compute_size(enumerate(affected_by_length))
    includes_all_affected = affected_rule_count <= tuning.max_affected_rules
    for mask in [~is_affected] if includes_all_affected else [~is_affected, is_affected]:
        lengths = family.lengths[mask]
        level_sizes = np.bincount(lengths)[lengths]
        probabilities[mask] = np.minimum(1, tuning.itemsets_per_length / level_sizes)
    return probabilities, includes_all_affected


def mine_within_budget(
    data: Transactions,
    scope: Scope,
    lowest_count: int,
    fractions: Sequence[float],
    max_itemsets: int,
) -> tuple[Itemsets | None, Sequence[float]]:
    """Mine `data` as far below the minimum count of `scope` as `max_itemsets` allows.

    Each of `fractions` of the way down to `lowest_count` is tried in turn. Return the itemsets, or
    None if every attempt gives too many, and the fractions from the successful one on.
    """
    limits = Limits(max_itemsets, max_consequent=scope.max_consequent)
    min_count = scope.thresholds.min_count
    for index, fraction in enumerate(fractions):
        count = max(1, min_count - int(fraction * (min_count - lowest_count)))
        with suppress(LimitError):
            return mine_frequent_itemsets(data, count, scope.max_length, limits), fractions[index:]
    return None, []
