"""The sentences and table cells that the terminal, JSON and HTML reports have in common."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from arhide.evaluation.column_costs import ColumnCosts
from arhide.evaluation.formatting import compute_rate, format_count, format_examples
from arhide.evaluation.measures import SensitiveRuleResult
from arhide.evaluation.partners import MAX_RANKED_ITEMS, PartnerRank, find_extreme_rank
from arhide.evaluation.recipient import CandidateRanks
from arhide.evaluation.rendering.frame import Verdict
from arhide.evaluation.result import Evaluation, StrataSummary
from arhide.evaluation.totals import TOP_SELLER_COUNT, ItemChange, Totals
from arhide.model.rule import NamedRule

_MAX_LISTED_RULES = 3
_MAX_LISTED_SELLERS = 4
_EDIT_QUALIFIERS = frozendict(exact="", lower_bound="at least ", upper_bound="at most ")


class NameFormatter:
    """Formats items and rules with the names that a catalogue gives to the items' labels."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        self._item_counts = Counter(names.values())

    def format_item(self, item: object) -> str:
        """Return the name of `item`, followed by its label if other items have the same name."""
        name = self._names.get(str(item))
        if not name:
            return str(item)
        return name if self._item_counts[name] == 1 else f"{name} ({item})"

    def format_rule(self, rule: NamedRule) -> str:
        antecedent = tuple(map(self.format_item, rule.antecedent))
        return str(NamedRule(antecedent, tuple(map(self.format_item, rule.consequent))))

    def format_rules(self, rules: Sequence[NamedRule], max_count: int = _MAX_LISTED_RULES) -> str:
        return format_examples(list(map(self.format_rule, rules)), max_count)


def describe_verdict(evaluation: Evaluation) -> Verdict:
    """Return the most severe problem of the release, or that it has none."""
    assessment = evaluation.assessment
    rule_count = len(assessment.sensitive_rules)
    rules = format_count(rule_count, "sensitive rule")
    rejection = "Do not share this release"
    if count := assessment.exposed_count:
        return Verdict("unsafe", f"{rejection}: {count:,} of {rules} can still be mined")
    if count := assessment.over_lift_count:
        max_lift = float(assessment.max_lift or 0)
        return Verdict("unsafe", f"{rejection}: {count:,} of {rules} kept a lift over {max_lift:g}")
    if evaluation.failures:
        return Verdict("unsafe", f"{rejection}: it fails a requirement")
    if count := assessment.disclosed_count:
        return Verdict("told", f"Not safe yet: mining still discloses {count:,} of {rules}")
    if count := assessment.outlier_count:
        return Verdict("told", f"Not safe yet: partner rankings reveal {count:,} of {rules}")
    if not rule_count:
        return Verdict("safe", "There is no sensitive rule to hide in this data")
    subject = "The sensitive rule is" if rule_count == 1 else f"All {rules} are"
    state = "already hidden: no edit was made" if is_unedited(evaluation) else "hidden"
    return Verdict("safe", f"{subject} {state}")


def is_unedited(evaluation: Evaluation) -> bool:
    """Return whether the release is known to have the original's transactions."""
    return not any(evaluation.edits) and evaluation.edit_accuracy != "lower_bound"


def iter_warnings(evaluation: Evaluation) -> Iterator[str]:
    """Yield the warnings on the release as a whole, which accompany the verdict."""
    if is_unedited(evaluation):
        yield "No edit was made: the release has the same transactions as the original."
    if order_warning := describe_order_signals(evaluation):
        yield order_warning


def describe_disclosure(result: SensitiveRuleResult, names: NameFormatter) -> str:
    """Return a sentence on what discloses a sensitive rule that is not strong."""
    other_rules = [rule for rule in result.disclosing_rules if rule != result.rule]
    causes = [f"by: {names.format_rules(other_rules)}"] if other_rules else []
    if result.rule in result.disclosing_rules:
        causes.insert(
            0, "by its own confidence, since some miners test only the antecedent's support"
        )
    return f"{names.format_rule(result.rule)} is disclosed {', and '.join(causes)}"


def describe_outlier(result: SensitiveRuleResult, names: NameFormatter) -> str:
    """Return a sentence on the most extreme rank that makes a sensitive rule an outlier."""
    rank = find_extreme_rank(result.ranks_after)
    return (
        f"{names.format_rule(result.rule)} is an outlier: by {rank.measure.replace('_', ' ')}, "
        f"{names.format_item(rank.partner)} is number {min(rank.rank, rank.bottom_rank)} from the "
        f"{rank.tail} of the {rank.partner_count:,} partners of {names.format_item(rank.item)}."
    )


def describe_ranking_limits(evaluation: Evaluation) -> Iterator[str]:
    """Yield sentences on the rules whose partner rankings are absent, short or truncated."""
    assessment = evaluation.assessment
    if assessment.is_attribute_data or not assessment.recipient:
        return
    ranks = [result.ranks_after for result in assessment.sensitive_rules]
    if count := ranks.count(()):
        yield (
            f"Not ranked: {format_count(count, 'sensitive rule')}. Partner ranks need a rule of "
            "two items, each in some transactions but not in all."
        )
    if count := sum(any(not rank.tail_size for rank in rule_ranks) for rule_ranks in ranks):
        yield f"Too few partners for a ranking with tails: {format_count(count, 'sensitive rule')}."
    max_items = assessment.max_ranked_items
    if any(rank.partner_count + 1 == max_items for rule_ranks in ranks for rank in rule_ranks):
        hint = f" `arhide evaluate` ranks up to {MAX_RANKED_ITEMS:,}."
        yield (
            f"The rankings are limited to {max_items:,} items: the sensitive and the most frequent "
            f"ones.{hint if max_items < MAX_RANKED_ITEMS else ''}"
        )


def format_partner_rank(rank: PartnerRank) -> str:
    """Return a table cell with the rank from the top, and the tail if the rank is in one."""
    return f"{rank.rank:,} ({rank.tail})" if rank.tail else f"{rank.rank:,}"


def format_key_metrics(evaluation: Evaluation) -> dict[str, str]:
    """Return the values at the top of the page, by their labels."""
    assessment, effects = evaluation.assessment, evaluation.assessment.side_effects
    results = assessment.sensitive_rules
    hidden_count = sum(result.status == "hidden" for result in results)
    unit = "rows" if assessment.is_attribute_data else "transactions"
    changed_rate = compute_rate(evaluation.edits.transactions_changed, assessment.transaction_count)
    qualifier = _EDIT_QUALIFIERS[evaluation.edit_accuracy]
    other_rules = format_count(effects.non_sensitive_before, "other rule")
    return {
        "sensitive rules hidden without a warning": f"{hidden_count:,} of {len(results):,}",
        f"of {unit} changed": f"{qualifier}{changed_rate:.2%}",
        f"of {other_rules} lost": f"{effects.lost:,}",
        "false (ghost) rules created": f"{effects.ghost:,}",
    } | {
        f"of {costs.side_effects.non_sensitive_before:,} rules by {costs.column} lost": (
            f"{costs.side_effects.lost:,}"
        )
        for costs in assessment.column_costs
    }


def describe_costs(evaluation: Evaluation) -> Iterator[str]:
    """Yield sentences on what the edits cost a user of the data."""
    assessment, names = evaluation.assessment, NameFormatter(evaluation.names)
    for totals in evaluation.list_totals():
        yield from _describe_totals(totals, names)
    if inserted_count := evaluation.edits.inserted:
        qualifier = _EDIT_QUALIFIERS[evaluation.edit_accuracy]
        if assessment.is_attribute_data:
            yield f"Replaced values are not true: {qualifier}{inserted_count:,} in all."
        else:
            is_moved = evaluation.strata or not assessment.item_counts.changes
            subject = "Moved rows" if is_moved else "Inserted items"
            yield (
                f"{subject} are not true purchases: baskets gained "
                f"{qualifier}{format_count(inserted_count, 'item')} that they did not contain."
            )
    if evaluation.strata:
        yield from _describe_strata(evaluation.strata, evaluation.edits.removed)
    yield from map(_describe_column, assessment.column_costs)
    if count := assessment.hidden_member_count:
        yield (
            f"The lost rules omit {format_count(count, 'rule')} between members of the sensitive "
            "groups, which had to be hidden too."
        )
    if rules := assessment.lost_disclosing_rules:
        lost_rules = format_count(assessment.side_effects.lost, "lost rule")
        yield (
            f"{len(rules):,} of {lost_rules} disclosed a sensitive rule in the original: "
            f"{names.format_rules(rules)}."
        )


def describe_release(evaluation: Evaluation) -> Iterator[str]:
    """Yield sentences on the method, the numbers of rules and edits, and the notes."""
    assessment, edits, settings = evaluation.assessment, evaluation.edits, evaluation.settings
    effects = assessment.side_effects
    choices = [name for name in ("method", "protection", "edits") if name in settings]
    if choices:
        yield f"Made with: {', '.join(f'{name} {settings[name]}' for name in choices)}."
    yield f"Rules: {effects.rules_before:,} before, {effects.rules_after:,} after."
    yield (
        f"Edits: {_EDIT_QUALIFIERS[evaluation.edit_accuracy]}"
        f"{format_count(edits.removed, 'item')} removed and {edits.inserted:,} inserted, in "
        f"{edits.transactions_changed:,} of "
        f"{format_count(assessment.transaction_count, 'transaction')}."
    )
    if evaluation.order_check and evaluation.order_check.is_shuffled:
        yield "The transactions of the release are shuffled."
    yield from evaluation.notes


def describe_order_signals(evaluation: Evaluation) -> str | None:
    """Return a warning if the release kept an order that identifies its edited transactions."""
    check = evaluation.order_check
    if not check or check.is_shuffled or not check.signals:
        return None
    return f"The edited transactions can be identified from {' and '.join(check.signals)}."


def format_change(totals: Totals, change: ItemChange) -> list[str]:
    """Return three table cells: one of `totals` before and after, and its change."""
    if totals.kind == "fraction":
        points = f"{100 * change.difference:+.2f} points"
        return [f"{change.before:.2%}", f"{change.after:.2%}", points]
    spec = ",.2f" if totals.kind == "sum" else ","
    relative = "new" if change.relative_difference is None else f"{change.relative_difference:+.1%}"
    return [format(change.before, spec), format(change.after, spec), relative]


def format_ranks(ranks: CandidateRanks | None) -> list[str]:
    """Return two table cells: a hidden rule's ranks by deficit and by lift."""
    if ranks is None:
        return ["unknown"] * len(CandidateRanks._fields)
    return ["none" if rank is None else f"{rank:,}" for rank in ranks]


def _describe_change(totals: Totals, change: ItemChange) -> str:
    return "from {} to {} ({})".format(*format_change(totals, change))


def _describe_breakdown(totals: Totals, column: str, noun: str) -> str:
    """Return a sentence on `totals`, which has one for each `noun` of `column`."""
    labels = format_count(len(totals.labels), noun)
    if not totals.changes:
        return f"By {column}: no total changed, of {labels}."
    largest = totals.changes[0]
    return (
        f"By {column}: the total changed for {len(totals.changes):,} of {labels}, most "
        f"for {largest.item}: {_describe_change(totals, largest)}."
    )


def _describe_strata(strata: StrataSummary, removed_count: int) -> Iterator[str]:
    definition = "contiguous blocks of the input"
    if strata.columns:
        definition = f"transactions with the same {' and '.join(strata.columns)}"
    yield f"Moves stay within strata ({strata.stratum_count:,} in all): {definition}."
    if strata.unmatched_removals:
        yield (
            f"Removed for lack of a destination in their stratum: {strata.unmatched_removals:,} of "
            f"{format_count(removed_count, 'edited row')}."
        )
    for totals in strata.totals:
        yield _describe_breakdown(totals, totals.measure, "value")


def _describe_column(costs: ColumnCosts) -> str:
    effects = costs.side_effects
    scope = f" of up to {costs.reduced_length} groups" if costs.reduced_length else ""
    return (
        f"{_describe_breakdown(costs.totals, costs.column, 'group')} Rules{scope} at this level: "
        f"{effects.lost:,} of {effects.non_sensitive_before:,} lost, {effects.ghost:,} ghost."
    )


def _describe_totals(totals: Totals, names: NameFormatter) -> list[str]:
    describe_change = partial(_describe_change, totals)
    largest = totals.find_largest_relative_change()
    if largest is None:
        return [
            {
                "count": "Every item keeps its exact total.",
                "fraction": "Every value keeps its exact share of the rows.",
                "sum": f"Every item keeps its sum of {totals.measure}.",
            }[totals.kind]
        ]
    if totals.kind == "fraction":
        first = totals.changes[0]
        return [
            f"The share of {format_count(len(totals.changes), 'value')} changed, most for "
            f"{names.format_item(first.item)}: {describe_change(first)}."
        ]
    if totals.kind == "sum":
        overview = f"The sum of {totals.measure} went {describe_change(totals.overall_change)}."
    else:
        overview = f"Transaction counts changed for {format_count(len(totals.changes), 'item')}."
    return [
        f"{overview} The largest relative change is for {names.format_item(largest.item)}: "
        f"{describe_change(largest)}.",
        _describe_top_sellers(totals, names),
    ]


def _describe_top_sellers(totals: Totals, names: NameFormatter) -> str:
    sellers = f"top {min(TOP_SELLER_COUNT, len(totals.labels))} sellers"
    if totals.kind == "sum":
        sellers += " by that sum"
    changes = [
        f"{names.format_item(item)} from rank {old_rank} to {new_rank}"
        for item, old_rank, new_rank in totals.find_rank_changes()
    ]
    if not changes:
        return f"The {sellers} keep their order."
    examples = format_examples(changes, _MAX_LISTED_SELLERS)
    return f"Among the {sellers}, the order changed: {examples}."
