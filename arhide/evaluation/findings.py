"""Describe how a release still points to its hidden rules, and suggest options against that."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal, NamedTuple

from arhide.errors import Message, MessageLike, Option, join_messages, join_options
from arhide.evaluation.assessment import Assessment
from arhide.evaluation.formatting import BoundedCount, format_count
from arhide.evaluation.partners import Tail
from arhide.evaluation.recipient import MAX_EXAMPLES, Trace
from arhide.model.rule import NamedRule

# These values are part of the JSON report, and docs/reports.md defines them.
type FindingKind = Literal[
    "told",
    "kept",
    "outliers",
    "gaps",
    "restatements",
    "extensions",
    "reverses",
    "nearest_misses",
    "highest_lift",
    "kept_confidence",
    "lower_thresholds",
]

# The terminal and the page omit these, because "told" includes any disclosure among them.
DETAIL_KINDS = frozenset({"extensions", "reverses", "kept_confidence"})

_SUGGESTED_MAX_LIFT = 1.2


class Finding(NamedTuple):
    """One way in which a release still points to some of its hidden rules."""

    kind: FindingKind
    rule_count: int  # the number of sensitive rules that it concerns
    description: Message
    examples: list[NamedRule]
    suggestion: Message  # empty if every option that would help is already in use

    @property
    def text(self) -> str:
        """The description, with options as Python keywords."""
        return str(self.description)

    @property
    def remedy(self) -> str | None:
        """The suggestion, with options as Python keywords; None if there is none."""
        return str(self.suggestion) or None


def list_findings(assessment: Assessment, settings: Mapping[str, Any]) -> list[Finding]:
    """Return the findings of a detailed `assessment`.

    `settings` has the method and the options that made the release, if they are known.
    """
    if assessment.recipient is None:
        return []
    builder = _FindingBuilder(assessment, settings)
    recipient = assessment.recipient
    return list(builder.iter_findings(recipient.traces, recipient.missing_value_count))


class _FindingBuilder:
    """Has a method for each kind of finding, which takes the traces that the finding concerns."""

    def __init__(self, assessment: Assessment, settings: Mapping[str, Any]) -> None:
        self._results = {result.rule: result for result in assessment.sensitive_rules}
        self._thresholds = assessment.criteria.to_thresholds(assessment.release_transaction_count)
        self._settings = settings

    def iter_findings(self, traces: Sequence[Trace], missing_value_count: int) -> Iterator[Finding]:
        if disclosed := list(filter(self._list_avoidable_disclosures, traces)):
            yield self._describe_disclosures(disclosed)
        if missing_value_count:
            restored = [trace for trace in traces if trace.is_strong_after_imputation]
            yield self._describe_missing_values(restored, missing_value_count)
        for describe, matching_traces in (
            (self._describe_kept_rules, filter(self._get_kept_disclosures, traces)),
            (self._describe_outliers, filter(self._get_tail, traces)),
            (self._describe_restatements, (trace for trace in traces if trace.restatements)),
            (self._describe_extensions, (trace for trace in traces if trace.extensions.examples)),
            (self._describe_reverses, (trace for trace in traces if trace.reverse)),
            (self._describe_deficits, (trace for trace in traces if trace.is_candidate_by_deficit)),
            (self._describe_lifts, (trace for trace in traces if trace.is_candidate_by_lift)),
            (self._describe_confident_rules, filter(self._is_self_disclosing, disclosed)),
            (self._describe_lower_thresholds, (trace for trace in traces if trace.reappears_at)),
        ):
            if matches := list(matching_traces):
                yield describe(matches)

    def _get_kept_disclosures(self, trace: Trace) -> Sequence[NamedRule]:
        return self._results[trace.rule].kept_disclosing_rules

    def _get_tail(self, trace: Trace) -> Tail | None:
        return self._results[trace.rule].tail

    def _list_avoidable_disclosures(self, trace: Trace) -> list[NamedRule]:
        """Return the disclosing rules that `keep` does not require."""
        kept_rules = set(self._get_kept_disclosures(trace))
        rules = self._results[trace.rule].disclosing_rules
        return [rule for rule in rules if rule not in kept_rules]

    def _is_self_disclosing(self, trace: Trace) -> bool:
        return trace.rule in self._results[trace.rule].disclosing_rules[:1]

    def _describe_disclosures(self, traces: Sequence[Trace]) -> Finding:
        rule_lists = list(map(self._list_avoidable_disclosures, traces))
        rules = format_count(len(set().union(*rule_lists)), "rule")
        text = f"Mining at these thresholds discloses {_format_rule_count(traces)} through {rules}."
        if self_disclosing := list(filter(self._is_self_disclosing, traces)):
            text += (
                " A program that applies the minimum support to the antecedent alone, as PyFIM "
                f"does, prints {_format_rule_count(self_disclosing)} verbatim."
            )
        examples = _interleave_examples(rule_lists)
        return _build_finding("told", traces, text, self._suggest_guards(traces), examples)

    def _describe_kept_rules(self, traces: Sequence[Trace]) -> Finding:
        keep = Option("keep")
        text = t"The rules that {keep} requires disclose {_format_rule_count(traces)}."
        examples = _interleave_examples(list(map(self._get_kept_disclosures, traces)))
        return _build_finding("kept", traces, text, t"remove these rules from {keep}", examples)

    def _describe_outliers(self, traces: Sequence[Trace]) -> Finding:
        tails = list(map(self._get_tail, traces))
        text = (
            "Ranking each item's partners, which needs no thresholds, finds "
            f"{_format_rule_count(traces)}: {tails.count('top'):,} at the top and "
            f"{tails.count('bottom'):,} at the bottom."
        )
        suggestion = self._suggest_option("protection", "unlinked")
        if not suggestion:
            text += (
                " A pair ends there if the other requirements need a lower count than predicted."
            )
        return _build_finding("outliers", traces, text, suggestion)

    def _describe_missing_values(self, traces: Sequence[Trace], value_count: int) -> Finding:
        text = (
            f"The release lacks {format_count(value_count, 'attribute value')}. Filling in each "
            f"attribute's most frequent value restores {_format_rule_count(traces)}."
        )
        return _build_finding("gaps", traces, text, self._suggest_option("edits", "replace"))

    def _describe_restatements(self, traces: Sequence[Trace]) -> Finding:
        rules = dict.fromkeys(rule for trace in traces for rule in trace.restatements)
        text = (
            f"{_format_rule_count(traces)} can be inferred from "
            f"{format_count(len(rules), 'strong rule')} with the same counts in the original."
        )
        suggestion = self._suggest_option("protection", "guarded")
        return _build_finding("restatements", traces, text, suggestion, rules)

    def _describe_extensions(self, traces: Sequence[Trace]) -> Finding:
        max_count = max(trace.extensions.rule_count for trace in traces)
        if len(traces) == 1:
            rules = format_count(max_count, "strong rule")
            text = f"1 sensitive rule appears with more items in {rules}."
        else:
            text = (
                f"{_format_rule_count(traces)} appear with more items in strong rules "
                f"(the maximum for one rule is {max_count})."
            )
        examples = _interleave_examples([trace.extensions.examples for trace in traces])
        return self._describe_related_rules("extensions", traces, text, examples)

    def _describe_reverses(self, traces: Sequence[Trace]) -> Finding:
        text = f"The reverse of {_format_rule_count(traces)} is strong."
        examples = [trace.reverse for trace in traces if trace.reverse]
        return self._describe_related_rules("reverses", traces, text, examples)

    def _describe_related_rules(
        self, kind: FindingKind, traces: Sequence[Trace], text: str, examples: Iterable[NamedRule]
    ) -> Finding:
        """Describe strong rules that contain a hidden rule's items, and need not disclose it."""
        if disclosed := [trace for trace in traces if self._results[trace.rule].disclosing_rules]:
            return _build_finding(kind, traces, text, self._suggest_guards(disclosed), examples)
        text += " That is not a disclosure, because a rule without one of the items explains it."
        return _build_finding(kind, traces, text, "", examples)

    def _describe_deficits(self, traces: Sequence[Trace]) -> Finding:
        text = (
            f"The {traces[0].candidate_count:,} rules that are nearest to being strong include "
            f"{_format_rule_count(traces)}."
        )
        suggestion = self._suggest_option("protection", "guarded") or self._suggest_margins(traces)
        return _build_finding("nearest_misses", traces, text, suggestion)

    def _describe_lifts(self, traces: Sequence[Trace]) -> Finding:
        text = (
            f"The {traces[0].candidate_count:,} near misses with the highest lift include "
            f"{_format_rule_count(traces)}."
        )
        suggestion = self._suggest_option("max_lift", _SUGGESTED_MAX_LIFT)
        if "max_lift" in self._settings:
            suggestion = Message(t"a lower {Option('max_lift')}")
        return _build_finding("highest_lift", traces, text, suggestion)

    def _describe_confident_rules(self, traces: Sequence[Trace]) -> Finding:
        text = (
            f"{_format_rule_count(traces)} kept the confidence of a strong rule. A program that "
            "applies the minimum support to the antecedent alone prints such a rule."
        )
        return _build_finding("kept_confidence", traces, text, self._suggest_guards(traces))

    def _describe_lower_thresholds(self, traces: Sequence[Trace]) -> Finding:
        text = (
            f"Mining at lower thresholds finds {_format_rule_count(traces)}, "
            f"{_describe_non_sensitive_rules(traces)}."
        )
        if "max_lift" in self._settings:
            lift = max(self._results[trace.rule].after.lift or 0 for trace in traces)
            text += f" The highest sensitive lift is {lift:.2f}, where 1 means no association."
            return _build_finding("lower_thresholds", traces, text, "", examples=())
        if all(self._results[trace.rule].is_unlinked for trace in traces):
            text += " None of them is among its items' top partners."
            return _build_finding("lower_thresholds", traces, text, "", examples=())
        max_lift = self._suggest_option("max_lift", _SUGGESTED_MAX_LIFT)
        suggestion = t"{max_lift} to remove the association"
        if margins := self._suggest_margins(traces):
            suggestion += t", or {margins} to weaken the rules further"
        return _build_finding("lower_thresholds", traces, text, suggestion, examples=())

    def _suggest_guards(self, traces: Sequence[Trace]) -> Message:
        """Suggest the options that would remove the disclosing rules of `traces`."""
        suggestions = [self._suggest_option("protection", "guarded")]
        allows_confident_rules = self._settings.get("hide_by") in ("either", "support")
        if allows_confident_rules and any(map(self._is_self_disclosing, traces)):
            suggestions.append(Message(t"omit {Option('hide_by')}"))
        return join_messages(", and ", filter(None, suggestions))

    def _suggest_option(self, keyword: str, value: object) -> Message:
        """Suggest an option of the search, or nothing if the release was made with it."""
        if "method" not in self._settings:  # `evaluate` does not know how the release was made
            return Message(t"sanitize with {Option(keyword, value)}")
        if self._settings["method"] != "search":
            return join_options({"method": "search", keyword: value})
        current_value = self._settings.get(keyword)
        is_in_use = current_value == value or (current_value, value) == ("unlinked", "guarded")
        return Message() if is_in_use else Message(Option(keyword, value))

    def _suggest_margins(self, traces: Sequence[Trace]) -> Message:
        """Suggest a margin for each threshold that some rule misses, unless it is in use."""
        lowered, stated = [trace.reappears_at for trace in traces], self._thresholds
        keywords = []
        if any(lower and lower.min_count < stated.min_count for lower in lowered):
            keywords.append("support_margin")
        if any(lower and lower.min_confidence < stated.min_confidence for lower in lowered):
            keywords.append("confidence_margin")
        unused = [keyword for keyword in keywords if keyword not in self._settings]
        return join_messages(" and ", map(Option, unused))


def _build_finding(
    kind: FindingKind,
    traces: Sequence[Trace],
    description: MessageLike,
    suggestion: MessageLike,
    examples: Iterable[NamedRule] | None = None,
) -> Finding:
    """Return a finding with the first distinct `examples`, by default the rules of `traces`."""
    if examples is None:
        examples = (trace.rule for trace in traces)
    first_examples = list(islice(dict.fromkeys(examples), MAX_EXAMPLES))
    return Finding(kind, len(traces), Message(description), first_examples, Message(suggestion))


def _format_rule_count(traces: Sequence[Trace]) -> str:
    return format_count(len(traces), "sensitive rule")


def _describe_non_sensitive_rules(traces: Sequence[Trace]) -> str:
    """Return a phrase for the fewest non-sensitive rules that reappear with one of `traces`."""
    min_count, is_single = min(trace.non_sensitive_count for trace in traces), len(traces) == 1
    if min_count.number:
        count = BoundedCount(min_count.number, exact=min_count.exact and is_single)
        return f"{'with' if is_single else 'each with'} {format_count(count, 'non-sensitive rule')}"
    prefix = "" if is_single else "at worst "
    if min_count.exact:
        return f"{prefix}without any non-sensitive rule"
    return f"{prefix}with an unknown number of non-sensitive rules"


def _interleave_examples(rule_lists: Sequence[Sequence[NamedRule]]) -> list[NamedRule]:
    """Return the first rule of every list, then the second of every list, and so on."""
    return [
        rules[index] for index in range(MAX_EXAMPLES) for rules in rule_lists if index < len(rules)
    ]
