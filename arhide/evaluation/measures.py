"""A rule's support, confidence and lift in the original and in the release."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from arhide.evaluation.formatting import compute_rate
from arhide.evaluation.partners import PartnerRank, Tail, find_tail
from arhide.mining.counting import RuleCounts
from arhide.model.rule import NamedRule, Rule
from arhide.model.thresholds import Thresholds

type RuleStatus = Literal["exposed", "over lift", "disclosed", "outlier", "hidden"]


class Measures(NamedTuple):
    """A rule's measures in one database."""

    transactions: int  # the number that contain all of the rule's items
    support: float
    confidence: float
    strong: bool
    lift: float | None  # None for an itemset


@dataclass(frozen=True)
class RuleChange:
    """A rule with its measures in the original (`before`) and in the release (`after`)."""

    rule: NamedRule
    before: Measures
    after: Measures


@dataclass(frozen=True)
class SensitiveRuleResult(RuleChange):
    """A sensitive rule's measures, and the ways in which the release fails to hide it."""

    disclosing_rules: tuple[NamedRule, ...]  # the rules of the release that disclose it
    kept_disclosing_rules: tuple[NamedRule, ...]  # those among them that `keep` requires
    over_lift: bool  # its lift in the release exceeds `max_lift`
    # Its partner ranks. They are empty for a rule that cannot be ranked, and from `compare`.
    ranks_before: tuple[PartnerRank, ...]
    ranks_after: tuple[PartnerRank, ...]

    @property
    def tail(self) -> Tail | None:
        """The tail of the release's partner rankings that makes the rule an outlier, if any."""
        return find_tail(self.ranks_after)

    @property
    def is_unlinked(self) -> bool:
        """Whether its partner rankings have top tails, and it is in none of them."""
        ranks = self.ranks_after
        return bool(ranks) and all(rank.rank > rank.tail_size > 0 for rank in ranks)

    @property
    def status(self) -> RuleStatus:
        """The most severe status that applies."""
        if self.after.strong:
            return "exposed"
        if self.over_lift:
            return "over lift"
        if self.disclosing_rules:
            return "disclosed"
        return "outlier" if self.tail else "hidden"


def compute_measures(
    rules: Sequence[Rule], counts: RuleCounts, transaction_count: int, thresholds: Thresholds
) -> list[Measures]:
    """Return the measures of `rules`, from their `counts` in one database."""

    def measure_rule(
        rule: Rule, itemset_count: int, antecedent_count: int, consequent_count: int
    ) -> Measures:
        lift = compute_rate(itemset_count * transaction_count, antecedent_count * consequent_count)
        return Measures(
            transactions=itemset_count,
            support=itemset_count / transaction_count,
            confidence=compute_rate(itemset_count, antecedent_count),
            strong=thresholds.adapt_to_rule(rule).is_strong(itemset_count, antecedent_count),
            lift=lift if rule.antecedent else None,
        )

    return list(map(measure_rule, rules, *(column.tolist() for column in counts)))


def is_over_lift(
    rules: Sequence[Rule], counts: RuleCounts, transaction_count: int, max_lift: Fraction | None
) -> list[bool]:
    """Return for each rule whether its exact lift exceeds `max_lift`. An itemset has no lift."""
    if max_lift is None:
        return [False] * len(rules)
    rows = zip(rules, *(column.tolist() for column in counts), strict=True)
    return [
        bool(rule.antecedent)
        and itemset_count * transaction_count > max_lift * antecedent_count * consequent_count
        for rule, itemset_count, antecedent_count, consequent_count in rows
    ]
