"""Mine a release, and compare it with the original."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from arhide.errors import LimitError
from arhide.evaluation.column_costs import ColumnCosts, iter_column_costs
from arhide.evaluation.disclosure import find_disclosing_rules
from arhide.evaluation.formatting import compute_rate
from arhide.evaluation.lower_thresholds import ReleaseItemsets
from arhide.evaluation.measures import (
    RuleChange,
    SensitiveRuleResult,
    compute_measures,
    is_over_lift,
)
from arhide.evaluation.partners import MAX_RANKED_ITEMS, Groups, PartnerRank, find_tail, rank_rules
from arhide.evaluation.recipient import RecipientAnalysis, analyze_recipient
from arhide.evaluation.side_effects import SideEffects
from arhide.evaluation.totals import Totals
from arhide.mining.counting import count_rules
from arhide.model.itemsets import Itemsets
from arhide.model.rule import NamedRule, Rule
from arhide.model.thresholds import Criteria
from arhide.model.transactions import Transactions

# Ranking thousands of items would take about as long as a whole job of a published method.
_MAX_QUICK_RANKED_ITEMS = 400


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment:
    """All that is measured from the original and the release, however the release was made."""

    original: Transactions  # None after unpickling: a pickle must not contain the data
    release: Transactions  # likewise
    transaction_count: int
    release_transaction_count: int
    is_attribute_data: bool  # each row has one value of each attribute
    criteria: Criteria
    max_lift: Fraction | None
    sensitive_rules: tuple[SensitiveRuleResult, ...]
    is_disclosure_complete: bool  # False if only rules with one added item could be tested
    side_effects: SideEffects
    hidden_member_count: int  # the member rules that are no longer strong, and not counted as lost
    item_counts: Totals
    max_ranked_items: int  # the size limit of the partner rankings
    integer_items: bool  # the user's items are integers, so the results' items are too
    # These are empty unless the assessment is detailed.
    recipient: RecipientAnalysis | None
    column_costs: tuple[ColumnCosts, ...]
    lost_disclosing_rules: tuple[NamedRule, ...]  # lost rules that disclosed a sensitive rule
    lost_examples: tuple[RuleChange, ...]
    ghost_examples: tuple[RuleChange, ...]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"original": None, "release": None}

    @property
    def exposed_count(self) -> int:
        return sum(result.after.strong for result in self.sensitive_rules)

    @property
    def disclosed_count(self) -> int:
        """The number of sensitive rules with a disclosing rule. An exposed one discloses itself."""
        return sum(bool(result.disclosing_rules) for result in self.sensitive_rules)

    @property
    def outlier_count(self) -> int:
        return sum(bool(result.tail) for result in self.sensitive_rules)

    @property
    def over_lift_count(self) -> int:
        return sum(result.over_lift for result in self.sensitive_rules)

    @property
    def rule_counts(self) -> dict[str, int]:
        """The numbers of exposed, lost and ghost rules."""
        effects = self.side_effects
        return {"exposed": self.exposed_count, "lost": effects.lost, "ghost": effects.ghost}

    @property
    def rule_rates(self) -> dict[str, float]:
        """The `rule_counts` as fractions of the sensitive, non-sensitive and released rules."""
        effects = self.side_effects
        return {
            "exposed": compute_rate(self.exposed_count, len(self.sensitive_rules)),
            "lost": compute_rate(effects.lost, effects.non_sensitive_before),
            "ghost": compute_rate(effects.ghost, effects.rules_after),
        }

    @property
    def item_fractions(self) -> Totals:
        """The fraction of the rows that contain each item."""
        counts = self.item_counts
        before = counts.before / self.transaction_count
        after = counts.after / self.release_transaction_count
        return Totals(counts.labels, before, after, "fraction", "share of rows")


def assess_release(
    original: Transactions,
    frequent: Itemsets,
    release: Transactions,
    sensitive_rules: Sequence[Rule],
    criteria: Criteria,
    *,
    is_detailed: bool = True,
    is_quick: bool = False,
    member_rules: Sequence[Rule] = (),
    peer_groups: Groups = frozendict(),
    is_kept: Callable[[Rule], bool] = lambda rule: False,
    max_lift: Fraction | None = None,
    integer_items: bool = False,
) -> Assessment:
    """Mine `release`, and compare it with `original`.

    Parameters
    ----------
    original, release
        The two databases, with the same item codes and groups.
    frequent
        The frequent itemsets of `original`.
    sensitive_rules
        The rules that `release` should hide.
    criteria
        The thresholds and length limits at which both databases are mined.
    is_detailed
        Whether to add the recipient analysis, the partner ranks, the costs by catalogue column,
        and examples of the side effects.
    is_quick
        Whether short partner rankings suffice, if they already show an outlier.
    member_rules
        The sensitive rules with members in place of their groups, which must be hidden too.
    peer_groups
        All the groups of the catalogue columns that the sensitive rules use.
    is_kept
        Returns whether the user requires a rule to stay strong.
    max_lift
        The highest lift that a sensitive rule may have in `release`.
    integer_items
        Whether to return the items of the sensitive and disclosing rules as integers.
    """
    databases, item_count = (original, release), original.item_count
    original_scope, release_scope = (
        criteria.to_scope(data.transaction_count) for data in databases
    )
    rules_to_hide = [*sensitive_rules, *member_rules]

    counts = count_rules(release, sensitive_rules)
    min_rule_count = int(counts.itemset[counts.itemset > 0].min(initial=release.transaction_count))
    release_itemsets = ReleaseItemsets.from_release(
        release, release_scope, frequent, min_rule_count if is_detailed else None
    )
    scopes = original_scope, release_scope
    effects = SideEffects(frequent, release_itemsets.frequent, scopes, rules_to_hide)
    disclosures, is_disclosure_complete = _find_disclosures(release, rules_to_hide, criteria)

    # One call measures all three lists, because each call is a pass over both databases.
    lost, ghost = effects.list_examples() if is_detailed else ([], [])
    changes = _measure_changes(original, release, [*sensitive_rules, *lost, *ghost], criteria)
    example_changes = changes[len(sensitive_rules) :]

    def decode_rule(rule: Rule) -> NamedRule:
        named = original.decode_rule(rule)
        if not integer_items:
            return named
        return NamedRule(tuple(map(int, named.antecedent)), tuple(map(int, named.consequent)))

    def rank_partners(data: Transactions, max_items: int) -> list[tuple[PartnerRank, ...]]:
        if not is_detailed:
            return [()] * len(sensitive_rules)
        min_count = criteria.to_thresholds(data.transaction_count).min_count
        return rank_rules(data, sensitive_rules, min_count, peer_groups, original, max_items)

    def build_result(
        rule: Rule,
        change: RuleChange,
        over_lift: bool,
        ranks_before: tuple[PartnerRank, ...],
        ranks_after: tuple[PartnerRank, ...],
    ) -> SensitiveRuleResult:
        disclosing_rules = dict.fromkeys(disclosures[rule])
        for member_rule in member_rules:
            if disclosures[member_rule] and _is_member_rule(member_rule, rule, release):
                disclosing_rules |= dict.fromkeys(disclosures[member_rule])
        return SensitiveRuleResult(
            decode_rule(rule),
            change.before,
            change.after,
            disclosing_rules=tuple(map(decode_rule, disclosing_rules)),
            kept_disclosing_rules=tuple(map(decode_rule, filter(is_kept, disclosing_rules))),
            over_lift=over_lift,
            ranks_before=ranks_before,
            ranks_after=ranks_after,
        )

    recipient, lost_disclosing_rules, column_costs = None, [], []
    if is_detailed:
        named_rules = list(map(original.decode_rule, sensitive_rules))
        column_costs = list(iter_column_costs(*databases, peer_groups, named_rules, criteria))
        strong_rule_count = max(effects.rules_before, effects.rules_after)
        recipient = analyze_recipient(
            original, release, release_itemsets, sensitive_rules, counts, strong_rule_count
        )
    if is_detailed and effects.lost:
        original_disclosures, _ = _find_disclosures(original, rules_to_hide, criteria)
        disclosing_rules = set().union(*original_disclosures.values()).difference(rules_to_hide)
        lost_disclosing_rules = effects.filter_weakened(list(disclosing_rules))

    over_lift = is_over_lift(sensitive_rules, counts, release.transaction_count, max_lift)
    tries_short_rankings = is_quick and len(original.labels) > _MAX_QUICK_RANKED_ITEMS
    for max_ranked_items in [_MAX_QUICK_RANKED_ITEMS] * tries_short_rankings + [MAX_RANKED_ITEMS]:
        ranks_before, ranks_after = (rank_partners(data, max_ranked_items) for data in databases)
        if any(map(find_tail, ranks_after)):
            break
    results = map(build_result, sensitive_rules, changes, over_lift, ranks_before, ranks_after)
    return Assessment(
        original=original,
        release=release,
        transaction_count=original.transaction_count,
        release_transaction_count=release.transaction_count,
        is_attribute_data=bool(original.attributes),
        criteria=criteria,
        max_lift=max_lift,
        sensitive_rules=tuple(results),
        is_disclosure_complete=is_disclosure_complete,
        side_effects=effects,
        hidden_member_count=len(effects.filter_weakened(member_rules)),
        item_counts=Totals(
            original.labels[:item_count], original.counts[:item_count], release.counts[:item_count]
        ),
        max_ranked_items=max_ranked_items,
        integer_items=integer_items,
        recipient=recipient,
        column_costs=tuple(column_costs),
        lost_disclosing_rules=tuple(map(original.decode_rule, lost_disclosing_rules)),
        lost_examples=tuple(example_changes[: len(lost)]),
        ghost_examples=tuple(example_changes[len(lost) :]),
    )


def _measure_changes(
    original: Transactions, release: Transactions, rules: Sequence[Rule], criteria: Criteria
) -> list[RuleChange]:
    before, after = (
        compute_measures(
            rules,
            count_rules(data, rules),
            data.transaction_count,
            criteria.to_thresholds(data.transaction_count),
        )
        for data in (original, release)
    )
    return list(map(RuleChange, map(original.decode_rule, rules), before, after))


def _find_disclosures(
    data: Transactions, rules: Sequence[Rule], criteria: Criteria
) -> tuple[dict[Rule, list[Rule]], bool]:
    """Return each rule's disclosing rules, and whether rules of every length could be tested."""
    thresholds = criteria.to_disclosure_thresholds(data.transaction_count)
    try:
        disclosures = find_disclosing_rules(data, rules, thresholds, criteria.max_length)
    except LimitError:
        disclosures = find_disclosing_rules(data, rules, thresholds, max_length=1)
        return dict(zip(rules, disclosures, strict=True)), False
    return dict(zip(rules, disclosures, strict=True)), True


def _is_member_rule(member_rule: Rule, group_rule: Rule, data: Transactions) -> bool:
    """Return whether `member_rule` is `group_rule` with members in place of its groups."""
    for group_side, member_side in zip(group_rule, member_rule, strict=True):
        member_sets = [set(data.groups.get(item, [item])) for item in group_side]
        covers_all_groups = all(members.intersection(member_side) for members in member_sets)
        if not covers_all_groups or not set(member_side) <= set().union(*member_sets):
            return False
    return True
