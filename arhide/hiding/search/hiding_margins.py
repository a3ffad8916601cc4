"""Hiding margins: how far below the thresholds a guarded release puts each sensitive rule.

The fewest edits leave a sensitive rule one transaction short of strong. A recipient can find such
rules by ranking the near misses (weak rules that are almost strong) by deficit, by confidence or
by lift, and taking the top of each ranking as candidates. So each sensitive rule is moved to a
random rank past the end of those candidate lists. The rankings are computed on the unedited data,
among the rules that are no longer than the sensitive rule. The user docs call the margin "depth".
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from arhide.evaluation.candidates import (
    CANDIDATES_PER_RULE,
    NearMisses,
    Ranking,
    compute_near_miss_min_count,
    find_near_misses,
)
from arhide.evaluation.disclosure import EquivalentRules, Supersets
from arhide.hiding.requirements import Requirements
from arhide.hiding.search.constraints import (
    Condition,
    ConstraintGroup,
    Tier,
    make_confidence_condition,
    make_lift_condition,
    make_support_condition,
)
from arhide.hiding.search.objective import mine_within_budget
from arhide.hiding.search.sampling import draw_uniform_sample
from arhide.hiding.search.tuning import MarginTuning, Tuning
from arhide.mining.counting import count_itemsets, count_rules
from arhide.model.arrays import Bools, Floats, Ints
from arhide.model.itemset_rows import RuleRows
from arhide.model.rule import Rule
from arhide.model.thresholds import Scope, Thresholds
from arhide.model.transactions import Transactions


class HidingMargins(NamedTuple):
    """For each sensitive rule, the measures at which it drops off each candidate list."""

    deficit: Floats  # the number of transactions by which it misses being strong
    confidence_deficit: Floats  # the minimum confidence less its confidence
    lift: Floats
    max_fraction: Floats  # a rule that misses a threshold by this fraction is not a near miss


class MarginConstraints:
    """An iterable of the constraint groups that enforce `HidingMargins`."""

    def __init__(
        self,
        data: Transactions,
        index_by_rule: Mapping[Rule, int],
        margins: HidingMargins,
        requirements: Requirements,
        tuning: MarginTuning,
        with_target: Collection[int],
    ) -> None:
        """`index_by_rule` has each sensitive rule's index among the constrained rules.

        The rules at the indices `with_target` have a target count in place of a minimum lift.
        """
        self._data, self._margins = data, margins
        self._requirements, self._tuning = requirements, tuning
        self._rules = list(index_by_rule)
        self._rule_indices = np.array(list(index_by_rule.values()))
        self._has_target = np.isin(self._rule_indices, list(with_target))
        self._thresholds = requirements.to_target_thresholds(data.transaction_count)
        self._min_count = self._thresholds.min_count
        self._min_confidence = float(self._thresholds.min_confidence)
        self._rule_rows = RuleRows.from_rules(self._rules, len(data.labels))
        self._counts = itemset, antecedent, consequent = count_rules(data, self._rules)
        self._lifts = itemset * data.transaction_count / np.maximum(antecedent * consequent, 1)
        self._has_antecedent = np.array([bool(rule.antecedent) for rule in self._rules])

    def __iter__(self) -> Iterator[ConstraintGroup]:
        yield from self._build_deficit_and_lift_constraints()
        yield self._build_confidence_constraints()
        yield self._build_antecedent_constraints()
        yield self._build_min_lift_constraints()

    def _build_deficit_and_lift_constraints(self) -> Iterator[ConstraintGroup]:
        """Yield constraints that keep rules off the candidate lists by deficit and by lift.

        These candidates are itemsets, so every rule on a sensitive rule's itemset is constrained.
        """
        min_count, min_confidence = self._min_count, self._min_confidence
        own_itemsets = Supersets(
            np.arange(len(self._rules)), self._rule_rows.itemset, len(self._data.labels)
        )
        splits = EquivalentRules.from_supersets(self._rules, own_itemsets)
        itemsets, antecedents, indices = splits.itemset, splits.antecedent, splits.rule_index
        deficit, _, lift, max_fraction = (field[indices] for field in self._margins)

        # A rule that is still frequent is not a near miss. The condition is passive, because edits
        # that keep the rule frequent would work against the hiding.
        is_infrequent = make_support_condition(itemsets, min_count).negate()
        is_infrequent = is_infrequent.restrict_to(self._find_non_disclosing(splits))
        is_infrequent = is_infrequent._replace(is_passive=True)

        required_counts = min_confidence * count_itemsets(self._data, antecedents)
        support_slack = np.minimum(deficit, max_fraction * min_count)
        confidence_slack = np.minimum(deficit, max_fraction * required_counts)
        by_deficit = [
            make_support_condition(itemsets, min_count - support_slack),
            make_confidence_condition(itemsets, antecedents, min_confidence, confidence_slack),
        ]
        yield self._build_group(indices, [*by_deficit, is_infrequent])
        by_lift = [
            make_support_condition(itemsets, (1 - max_fraction) * min_count),
            make_confidence_condition(itemsets, antecedents, (1 - max_fraction) * min_confidence),
            make_lift_condition(itemsets, antecedents, splits.consequent[:, None], lift),
        ]
        yield self._build_group(indices, [*by_lift, is_infrequent])

    def _find_non_disclosing(self, splits: EquivalentRules) -> Bools:
        """Return a mask of the `splits` that may stay strong, since they disclose nothing."""
        _, needs_all_items = splits.evaluate_in(self._data, self._thresholds)
        pairs = zip(splits.rule_index, splits.consequent, strict=True)
        is_other_rule = np.array(
            [self._rules[index].consequent != (item,) for index, item in pairs]
        )
        return ~needs_all_items & is_other_rule & self._has_antecedent[splits.rule_index]

    def _build_confidence_constraints(self) -> ConstraintGroup:
        """Return constraints that keep frequent rules off the candidate list by confidence."""
        indices, margins = np.flatnonzero(self._has_antecedent), self._margins
        confidence_deficits = np.minimum(
            margins.confidence_deficit, margins.max_fraction * self._min_confidence
        )
        itemsets, antecedents, _ = self._rule_rows.select(indices)
        conditions = [
            make_support_condition(itemsets, self._min_count),
            make_confidence_condition(
                itemsets, antecedents, self._min_confidence - confidence_deficits[indices]
            ),
        ]
        return self._build_group(indices, conditions)

    def _build_group(self, indices: Ints, conditions: list[Condition]) -> ConstraintGroup:
        """Return constraints that also count as satisfied once a lift over 1 has fallen below 1."""
        final_lift = (1 + self._tuning.min_lift) / 2  # leaves room for the edits of other rules
        has_lift = make_lift_condition(*self._rule_rows.select(indices), final_lift)
        conditions = [*conditions, has_lift.restrict_to(self._lifts[indices] > 1)]
        return ConstraintGroup(
            self._rule_indices[indices], Tier.HIDING_MARGIN, conditions, hides_rule=True
        )

    def _build_antecedent_constraints(self) -> ConstraintGroup:
        """Return constraints that make the antecedent infrequent if the consequent is in every row.

        A recipient could restore such a consequent.
        """
        is_vacuous = [self._requirements.is_vacuous(rule, self._data) for rule in self._rules]
        indices = np.flatnonzero(is_vacuous)
        is_frequent = make_support_condition(self._rule_rows.antecedent[indices], self._min_count)
        return ConstraintGroup(self._rule_indices[indices], Tier.HIDING_MARGIN, [is_frequent])

    def _build_min_lift_constraints(self) -> ConstraintGroup:
        """Return constraints that a positive association does not become a negative one.

        They apply to the rules that can be hidden by confidence without passing the minimum lift.
        """
        tuning, (itemset, antecedent, consequent) = self._tuning, self._counts
        removals = np.maximum(itemset - self._min_confidence * antecedent + 1, 0)
        expected = antecedent * (consequent - removals) / self._data.transaction_count
        is_constrained = (self._lifts > 1 / tuning.min_lift) & ~self._has_target
        is_constrained &= itemset - removals >= tuning.min_lift * expected
        if (max_lift := self._requirements.max_lift) is not None:
            is_constrained &= (float(max_lift) - tuning.min_lift) * expected > tuning.min_lift_gap
        indices = np.flatnonzero(is_constrained)
        has_lift = make_lift_condition(*self._rule_rows.select(indices), tuning.min_lift)
        return ConstraintGroup(self._rule_indices[indices], Tier.HIDING_MARGIN, [has_lift.negate()])


def draw_hiding_margins(
    data: Transactions,
    rules: list[Rule],
    requirements: Requirements,
    frequent_itemset_count: int,
    tuning: Tuning,
    rng: np.random.Generator,
) -> HidingMargins:
    """Draw a random margin for each of `rules`, from the near misses in a sample of `data`."""
    weight = -(-data.transaction_count // tuning.multilevel.max_rows)
    sample = draw_uniform_sample(data, data, weight, rng)
    target = requirements.to_target_thresholds(data.transaction_count)
    min_count = max(1, round(target.min_count / weight))
    thresholds = Thresholds(min_count, target.min_confidence)
    lengths = np.array([len(rule.items) for rule in rules])
    itemsets, _ = mine_within_budget(
        sample.current,
        Scope(thresholds, int(lengths.max()), 1),
        compute_near_miss_min_count(thresholds),
        tuning.objective.mining_fractions,
        2 * frequent_itemset_count + tuning.margin.spare_itemsets,
    )
    list_length = CANDIDATES_PER_RULE * len(requirements.sensitive_rules)

    def draw_scores(ranking: Ranking, rank_range: tuple[float, float], count: int) -> Floats:
        """Return the scores at `count` random ranks past the end of the candidate list."""
        ranks = (rng.uniform(*rank_range, count) * list_length).astype(int)
        if len(ranking.scores) < list_length:  # the list contains every near miss
            return np.full(count, np.inf)
        return ranking.scores.take(ranks, mode="clip")

    rank_range = tuning.margin.rank_range
    margins = HidingMargins(*np.zeros((4, len(rules))))
    margins.max_fraction[:] = rng.uniform(*tuning.margin.max_fraction_range, len(rules))
    for length in np.unique(lengths).tolist() if itemsets else ():
        assert itemsets
        indices = np.flatnonzero(lengths == length)
        misses = find_near_misses(itemsets, thresholds, length)
        # The rules on the sensitive itemsets will be gone from the lists.
        sensitive_itemsets = itemsets.find_tuples([rule.items for rule in rules])
        is_non_sensitive = ~np.isin(misses.itemset, sensitive_itemsets)
        misses = NearMisses._make(field[is_non_sensitive] for field in misses)
        counts = itemsets.counts[misses.itemset]
        confidence_deficits = (
            float(target.min_confidence) - counts / itemsets.counts[misses.antecedent]
        )
        is_frequent = counts >= min_count
        by_confidence = Ranking.from_scores(
            misses.itemset[is_frequent], confidence_deficits[is_frequent]
        )
        deficits = draw_scores(misses.rank_by_deficit(), rank_range, len(indices))
        margins.deficit[indices] = deficits * weight
        margins.confidence_deficit[indices] = draw_scores(
            by_confidence, tuning.margin.confidence_rank_range, len(indices)
        )
        margins.lift[indices] = -draw_scores(misses.rank_by_lift(), rank_range, len(indices))
    return margins._replace(lift=np.maximum(margins.lift, tuning.margin.unremarkable_lift))
