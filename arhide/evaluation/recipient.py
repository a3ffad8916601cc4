"""What the recipient of a release can still learn about the sensitive rules that it hides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.evaluation.candidates import (
    CANDIDATES_PER_RULE,
    compute_near_miss_min_count,
    find_near_misses,
)
from arhide.evaluation.disclosure import find_restatements
from arhide.evaluation.formatting import BoundedCount
from arhide.evaluation.lower_thresholds import ReleaseItemsets, compute_reappearance_thresholds
from arhide.mining.counting import RuleCounts, count_rules
from arhide.mining.incidence import pack_bits, unpack_bits
from arhide.mining.related import RelatedRules
from arhide.mining.rules import iter_rule_batches, make_strength_predicate
from arhide.model.arrays import Ints
from arhide.model.database import Database
from arhide.model.itemsets import Itemsets
from arhide.model.rule import NamedRule, Rule
from arhide.model.thresholds import Scope, Thresholds
from arhide.model.transactions import Transactions

MAX_EXAMPLES = 3  # rules that a finding or a trace lists

_MAX_EXTENSIONS = 10_000  # the count of one rule's extensions stops here
_RULES_PER_PASS = 256  # hidden rules whose extensions are counted in one pass over the strong rules


class Extensions(NamedTuple):
    """The strong rules that are a sensitive rule with more items on either side."""

    rule_count: BoundedCount
    examples: tuple[NamedRule, ...]  # the shortest ones


class CandidateRanks(NamedTuple):
    """A hidden rule's ranks in the two candidate lists, or None if it is not a near miss."""

    by_deficit: int | None = None
    by_lift: int | None = None


@dataclass(frozen=True)
class Trace:
    """The evidence that a release retains of one hidden rule."""

    rule: NamedRule
    deficit: int  # the number of transactions that it lacks to be strong
    reappears_at: Thresholds | None  # None if no transaction contains it
    non_sensitive_count: BoundedCount  # the weak, non-sensitive rules that reappear with it
    ranks: CandidateRanks | None  # None if there are too many near misses to rank
    candidate_count: int  # the length of each candidate list
    restatements: tuple[NamedRule, ...]  # the strong ones
    extensions: Extensions
    reverse: NamedRule | None  # the rule with its sides swapped, if that is strong
    is_confident: bool  # so that only its support hides it
    is_strong_after_imputation: bool  # of the missing values that the edits left

    @property
    def is_candidate_by_deficit(self) -> bool | None:
        """Whether the list of the nearest misses includes the rule; None if that is unknown."""
        return self._is_listed(self.ranks.by_deficit) if self.ranks else None

    @property
    def is_candidate_by_lift(self) -> bool | None:
        """Whether the list of the highest lifts includes the rule; None if that is unknown."""
        return self._is_listed(self.ranks.by_lift) if self.ranks else None

    def _is_listed(self, rank: int | None) -> bool:
        return rank is not None and rank <= self.candidate_count


@dataclass(frozen=True)
class RecipientAnalysis:
    """The evidence that a release retains of all hidden rules."""

    traces: tuple[Trace, ...]  # in the order of the sensitive rules
    missing_value_count: int  # attribute values that rows of the release lack because of edits

    def sort_by_risk(self) -> list[Trace]:
        """Return the traces with the rule that is easiest to identify first."""

        def make_sort_key(trace: Trace) -> tuple[bool, bool, int]:
            is_candidate = trace.is_candidate_by_deficit or trace.is_candidate_by_lift
            return not is_candidate, not trace.reappears_at, trace.non_sensitive_count.number

        return sorted(self.traces, key=make_sort_key)


def analyze_recipient(
    original: Transactions,
    release: Transactions,
    release_itemsets: ReleaseItemsets,
    sensitive_rules: Sequence[Rule],
    counts: RuleCounts,
    strong_rule_count: int,
) -> RecipientAnalysis:
    """Collect a trace for each of `sensitive_rules` that is not strong in `release`.

    `counts` are their counts in `release`. The job's `strong_rule_count` limits the work.
    """
    scope, decode_rule = release_itemsets.scope, original.decode_rule
    thresholds = scope.thresholds
    exposed_rules = _select_strong(sensitive_rules, counts, thresholds)
    count_pairs = zip(counts.itemset.tolist(), counts.antecedent.tolist(), strict=True)
    counts_by_rule = dict(zip(sensitive_rules, count_pairs, strict=True))
    hidden_rules = [rule for rule in counts_by_rule if rule not in exposed_rules]

    reappearances = {
        rule: lowered
        for rule in hidden_rules
        if (lowered := compute_reappearance_thresholds(rule, thresholds, *counts_by_rule[rule]))
    }
    rule_counts = release_itemsets.count_non_sensitive_rules(
        list(reappearances.values()), hidden_rules, strong_rule_count
    )
    non_sensitive_counts = dict(zip(reappearances, rule_counts, strict=True))
    ranks = _rank_candidates(release, release_itemsets, sensitive_rules, counts.itemset)
    all_restatements = find_restatements(original, hidden_rules)
    all_extensions = _find_extensions(release_itemsets.frequent, scope, hidden_rules)
    reverses = {
        rule: Rule(rule.consequent, rule.antecedent) for rule in hidden_rules if rule.antecedent
    }
    related_rules = [*reverses.values(), *(rule for rules in all_restatements for rule in rules)]
    strong_rules = _select_strong(related_rules, count_rules(release, related_rules), thresholds)
    missing_value_count, restored_rules = _impute_values(
        original, release, hidden_rules, thresholds
    )

    def build_trace(rule: Rule, restatements: list[Rule], extensions: Extensions) -> Trace:
        itemset_count, antecedent_count = counts_by_rule[rule]
        is_confident = thresholds.is_confident(itemset_count, antecedent_count)
        return Trace(
            decode_rule(rule),
            deficit=thresholds.adapt_to_rule(rule).compute_deficit(itemset_count, antecedent_count),
            reappears_at=reappearances.get(rule),
            non_sensitive_count=non_sensitive_counts.get(rule, BoundedCount(0)),
            ranks=ranks.get(rule),
            candidate_count=CANDIDATES_PER_RULE * len(sensitive_rules),
            restatements=tuple(map(decode_rule, filter(strong_rules.__contains__, restatements))),
            extensions=extensions,
            reverse=decode_rule(reverses[rule]) if reverses.get(rule) in strong_rules else None,
            is_confident=bool(rule.antecedent and itemset_count and is_confident),
            is_strong_after_imputation=rule in restored_rules,
        )

    traces = map(build_trace, hidden_rules, all_restatements, all_extensions)
    return RecipientAnalysis(tuple(traces), missing_value_count)


def _rank_candidates(
    release: Transactions, release_itemsets: ReleaseItemsets, rules: Sequence[Rule], counts: Ints
) -> dict[Rule, CandidateRanks]:
    """Return each rule's ranks, from its count. Omit a rule whose ranks exceed the work limit."""
    thresholds = release_itemsets.scope.thresholds
    max_length = max((len(rule.items) for rule in rules), default=0)
    is_rare = counts < compute_near_miss_min_count(thresholds)
    if not is_rare.all() and (
        (itemsets := release_itemsets.mine_near_miss_itemsets(release, max_length)) is not None
    ):
        misses = find_near_misses(itemsets, thresholds, max_length)
        indices = itemsets.find_tuples([rule.items for rule in rules])
        by_deficit = misses.rank_by_deficit().find_ranks(indices, itemsets)
        by_lift = misses.rank_by_lift().find_ranks(indices, itemsets)
        return dict(zip(rules, map(CandidateRanks, by_deficit, by_lift), strict=True))
    return {rules[index]: CandidateRanks() for index in np.flatnonzero(is_rare).tolist()}


def _select_strong(rules: Sequence[Rule], counts: RuleCounts, thresholds: Thresholds) -> set[Rule]:
    rows = zip(rules, counts.itemset.tolist(), counts.antecedent.tolist(), strict=True)
    return {
        rule
        for rule, itemset_count, antecedent_count in rows
        if thresholds.adapt_to_rule(rule).is_strong(itemset_count, antecedent_count)
    }


def _impute_values(
    original: Transactions, release: Transactions, rules: Sequence[Rule], thresholds: Thresholds
) -> tuple[int, set[Rule]]:
    """Fill each attribute that lost values with its most frequent value, as a recipient could.

    Return the number of values that were lost, and the `rules` that are strong after the filling.
    """
    attributes = original.attributes
    if not attributes:
        return 0, set()
    count_missing = partial(_count_missing_values, attributes=attributes)
    lost_counts = release.sum_partitions(count_missing) - original.sum_partitions(count_missing)
    values_by_mode = {
        max(values, key=release.counts.__getitem__): values
        for values, lost_count in zip(attributes, lost_counts, strict=True)
        if lost_count > 0
    }
    if not values_by_mode:
        return 0, set()
    count_imputed = partial(_count_imputed_rules, values_by_mode=values_by_mode, rules=rules)
    counts = RuleCounts(*np.sum(list(release.map(count_imputed)), axis=0))
    return int(lost_counts[lost_counts > 0].sum()), _select_strong(rules, counts, thresholds)


def _count_missing_values(partition: Database, attributes: Sequence[Sequence[int]]) -> Ints:
    present_counts = np.array([len(partition.compute_union(values)) for values in attributes])
    return partition.transaction_count - present_counts


def _count_imputed_rules(
    partition: Database, values_by_mode: Mapping[int, Sequence[int]], rules: Sequence[Rule]
) -> RuleCounts:
    all_rows = BitMap(range(partition.transaction_count))
    tidlists = {
        mode: partition.tidlists[mode] | (all_rows - partition.compute_union(values))
        for mode, values in values_by_mode.items()
    }
    return count_rules(partition.with_tidlists(tidlists), rules)


def _find_extensions(frequent: Itemsets, scope: Scope, rules: Sequence[Rule]) -> list[Extensions]:
    """Count the strong rules within `scope` that extend each of the weak `rules`."""
    results = [Extensions(BoundedCount(0), ())] * len(rules)
    # No superset of an infrequent itemset is frequent.
    frequent_indices = np.flatnonzero(frequent.find_tuples([rule.items for rule in rules]) >= 0)
    for indices in batched(frequent_indices.tolist(), _RULES_PER_PASS, strict=False):
        batch_results = _scan_extensions(frequent, scope, [rules[index] for index in indices])
        for index, extensions in zip(indices, batch_results, strict=True):
            results[index] = extensions
    return results


def _scan_extensions(frequent: Itemsets, scope: Scope, rules: Sequence[Rule]) -> list[Extensions]:
    """Find the extensions of `rules` in one pass over the strong rules."""
    related = RelatedRules.from_extensions(frequent, rules)
    counts, is_truncated = np.zeros(len(rules), np.int64), np.zeros(len(rules), bool)
    examples: list[list[NamedRule]] = [[] for _ in rules]
    is_strong = make_strength_predicate(frequent.counts, scope.thresholds)
    for batch in iter_rule_batches(frequent, is_strong, scope.max_consequent, related.itemset_mask):
        is_truncated = counts >= _MAX_EXTENSIONS
        if is_truncated.all():
            break
        bits = related.compute_relation_bits(batch) & pack_bits(~is_truncated[None])
        matches = np.flatnonzero(bits.any(axis=1))
        is_extension = unpack_bits(bits[matches], len(rules))
        batch_counts = is_extension.sum(axis=0, dtype=np.int64)
        for index in np.flatnonzero((batch_counts > 0) & (counts < MAX_EXAMPLES)):
            example_rows = np.flatnonzero(is_extension[:, index])[: MAX_EXAMPLES - counts[index]]
            examples[index] += batch[matches[example_rows]]
        counts += batch_counts
    bounded_counts = map(BoundedCount, counts.tolist(), (~is_truncated).tolist())
    return list(map(Extensions, bounded_counts, map(tuple, examples)))
