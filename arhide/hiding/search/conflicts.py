"""Diagnosis of an infeasible problem: its cause, and the changes of options that resolve it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from string.templatelib import Template
from typing import Any, NamedTuple

from arhide.errors import Message, MessageLike, Option, join_messages
from arhide.evaluation.formatting import format_examples
from arhide.hiding.problem import Problem
from arhide.hiding.requirements import CHOICES, Requirements
from arhide.hiding.search.lower_bound import Restatements, find_dominated_keep_rules
from arhide.hiding.search.neighbourhoods import find_editable_items
from arhide.model.rule import Rule, format_item
from arhide.model.transactions import Transactions

_MAX_LISTED_RULES = 5


class Conflict(NamedTuple):
    cause: Message
    keep_rules: Sequence[Rule]  # the rules to keep that are involved


class Relaxation(NamedTuple):
    """A change of options: as an instruction to the user, and as fields of `Requirements`."""

    instruction: Template
    changes: dict[str, Any]


def find_contradiction(problem: Problem, restatements: Restatements) -> Conflict | None:
    """Return a conflict if hiding the sensitive rules necessarily hides a rule to keep."""
    dominated = find_dominated_keep_rules(problem, restatements)
    if not dominated:
        return None
    keep_rule, hidden_rule = next(iter(dominated.items()))
    keep_name = problem.database.decode_rule(keep_rule)
    cause = (
        f"{keep_name} cannot stay strong if {_format_rule_to_hide(problem, hidden_rule)} is hidden."
    )
    return Conflict(Message(cause), list(dominated))


def explain_violations(problem: Problem, failed_rules: Sequence[Rule]) -> Conflict:
    """Name the first of `failed_rules`, whose constraints are violated, and the likely cause."""
    data, requirements, rule = problem.database, problem.requirements, failed_rules[0]
    is_to_hide = rule not in requirements.keep
    clauses: list[MessageLike] = []
    if is_to_hide:
        edits = Option("edits", requirements.edits)
        clauses.append(t"found no way to hide {_format_rule_to_hide(problem, rule)} with {edits}")
    else:
        clauses.append(f"found no way to keep {data.decode_rule(rule)}")

    opposite_rules = requirements.keep if is_to_hide else requirements.sensitive_rules
    related_rules = dict.fromkeys([*failed_rules[1:], *_find_rules_on_attributes(problem, rule)])
    if overlapping := filter_overlapping(opposite_rules, [rule]):
        verb = "keeping" if is_to_hide else "hiding"
        clauses.append(f" while {verb} {_format_rules(data, overlapping)}")
    elif other_rules := [other for other in related_rules if other not in requirements.keep]:
        clauses.append(f" together with {_format_rules(data, other_rules)}")
    if protected_items := [item for item in requirements.protect if item in rule.items]:
        names = ", ".join(format_item(data.labels[item]) for item in protected_items)
        clauses.append(f", with {names} protected")
    if is_to_hide and (reason := _explain_edit_limit(problem, rule)):
        clauses.append(f": {reason}")
    return Conflict(Message(*clauses, "."), filter_overlapping(requirements.keep, failed_rules))


def filter_overlapping(rules: Sequence[Rule], other_rules: Sequence[Rule]) -> list[Rule]:
    """Return those of `rules` that share an item with any of `other_rules`."""
    items = {item for rule in other_rules for item in rule.items}
    return [rule for rule in rules if items.intersection(rule.items)]


def suggest_relaxations(
    problem: Problem, conflict: Conflict, is_solvable: Callable[[Requirements], bool]
) -> Message:
    """Suggest each relaxation that suffices alone, or else a minimal combination that suffices."""
    requirements = problem.requirements

    def is_sufficient(relaxations: Sequence[Relaxation]) -> bool:
        relaxed = requirements
        for relaxation in reversed(relaxations):  # so that a change of `edits` alone has precedence
            relaxed = replace(relaxed, **relaxation.changes)
        return is_solvable(relaxed)

    def format_suggestion(relaxations: Sequence[Relaxation], separator: str) -> Message:
        instructions = (relaxation.instruction for relaxation in relaxations)
        return Message(t"To get a release, {join_messages(separator, instructions)}.")

    relaxations = list(_generate_relaxations(problem.database, requirements, conflict))
    if sufficient := [relaxation for relaxation in relaxations if is_sufficient([relaxation])]:
        return format_suggestion(sufficient, ", or ")
    if requirements.keep:
        relaxations = [relaxation for relaxation in relaxations if "keep" not in relaxation.changes]
        relaxations.append(_make_omission("keep", ()))
    if not is_sufficient(relaxations):
        wait = "wait for more new transactions, " if requirements.previous_release else ""
        return Message(f"No other option helps: {wait}hide fewer rules, or use smaller margins.")
    for candidate in reversed(relaxations.copy()):
        remaining = [relaxation for relaxation in relaxations if relaxation is not candidate]
        if remaining and is_sufficient(remaining):
            relaxations = remaining
    return format_suggestion(relaxations, ", and ")


def _generate_relaxations(
    data: Transactions, requirements: Requirements, conflict: Conflict
) -> Iterator[Relaxation]:
    if conflict.keep_rules:
        names = _format_rules(data, conflict.keep_rules, len(conflict.keep_rules))
        remaining = [rule for rule in requirements.keep if rule not in conflict.keep_rules]
        yield Relaxation(t"remove {names} from {Option('keep')}", {"keep": remaining})
    if requirements.protect:
        yield _make_omission("protect", ())
    if requirements.edits in ("replace", "move") and not requirements.has_stratified_moves:
        yield Relaxation(t"use {Option('edits', 'remove')}", {"edits": "remove"})
    if requirements.edits != "any":
        output = (
            t" (for a table, with {Option('output_format', 'fimi')})" if data.attributes else ""
        )
        yield Relaxation(t"use {Option('edits', 'any')}{output}", {"edits": "any"})
    if requirements.hide_by in ("confidence", "support"):
        yield _make_omission("hide_by", "auto")
    if requirements.hide_extensions:
        yield _make_omission("hide_extensions", False)
    if requirements.max_lift is not None:
        yield _make_omission("max_lift", None)
    levels = CHOICES["protection"]
    for protection in levels[levels.index(requirements.protection) + 1 :]:
        # Only an unlinked release has moves that may be removals.
        edits = "remove" if requirements.has_stratified_moves else requirements.edits
        instruction = t"use {Option('protection', protection)}"
        if requirements.has_stratified_moves or (edits, protection) == ("replace", "minimal"):
            instruction += t" with {Option('edits', edits)}"
        yield Relaxation(instruction, {"protection": protection, "edits": edits})


def _make_omission(keyword: str, default: object) -> Relaxation:
    return Relaxation(t"leave out {Option(keyword)}", {keyword: default})


def _find_rules_on_attributes(problem: Problem, rule: Rule) -> list[Rule]:
    """Return the other sensitive rules on the attributes of `rule`, if edits are replacements.

    A replacement that hides one of them can make another strong.
    """
    attributes = problem.database.attributes if problem.requirements.edits == "replace" else ()
    value_sets = [Rule((), tuple(values)) for values in attributes if set(values) & set(rule.items)]
    return [other for other in filter_overlapping(problem.sensitive, value_sets) if other != rule]


def _explain_edit_limit(problem: Problem, rule: Rule) -> str | None:
    """Return what limits the edits that could hide `rule`, if one cause is evident."""
    data, requirements = problem.database, problem.requirements
    if previous := requirements.previous_release:
        return (
            f"only {len(previous.new_rows):,} of the {data.transaction_count:,} transactions "
            "are new and may be edited"
        )
    if find_editable_items(data, requirements)[list(rule.items)].any():
        adds_no_items = requirements.edits == "remove" or requirements.has_stratified_moves
        is_single_item = len(rule.items) == 1 and adds_no_items
        return "no transaction may be emptied" if is_single_item else None
    if set(rule.items) <= set(requirements.protect):
        return "none of its items may be edited"
    return "none of its items has another value to take"


def _format_rule_to_hide(problem: Problem, rule: Rule) -> str:
    note = "" if rule in problem.sensitive else " (another form of a sensitive rule)"
    return f"{problem.database.decode_rule(rule)}{note}"


def _format_rules(
    data: Transactions, rules: Sequence[Rule], max_count: int = _MAX_LISTED_RULES
) -> str:
    return format_examples([str(data.decode_rule(rule)) for rule in rules], max_count)
