"""Render an evaluation as JSON. The keys are a released interface: see docs/reports.md."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from arhide.evaluation.column_costs import ColumnCosts
from arhide.evaluation.findings import Finding
from arhide.evaluation.measures import SensitiveRuleResult
from arhide.evaluation.partners import PartnerRank
from arhide.evaluation.recipient import Trace
from arhide.evaluation.rendering.sentences import describe_costs, describe_verdict
from arhide.evaluation.result import Evaluation, OrderCheck, StrataSummary
from arhide.evaluation.totals import Totals
from arhide.model.rule import NamedRule

_RATE_DECIMALS = 6


def render_metrics(evaluation: Evaluation) -> dict[str, Any]:
    """Return the counts and rates at the top level of the report."""
    assessment, effects = evaluation.assessment, evaluation.assessment.side_effects
    rates = assessment.rule_rates
    return {
        "transactions": assessment.transaction_count,
        "sensitive": len(assessment.sensitive_rules),
        "rules_before": effects.rules_before,
        "rules_after": effects.rules_after,
        "exposed": assessment.exposed_count,
        "told": assessment.disclosed_count,
        "lost": effects.lost,
        "ghost": effects.ghost,
        **{f"{name}_rate": round(rate, _RATE_DECIMALS) for name, rate in rates.items()},
        **evaluation.edits._asdict(),
        **({} if assessment.max_lift is None else {"over_lift": assessment.over_lift_count}),
        **evaluation.method_metrics,
    }


def render_json(evaluation: Evaluation) -> dict[str, Any]:
    """Return the complete report, which shares no mutable value with `evaluation`."""
    assessment = evaluation.assessment
    fractions = assessment.item_fractions if assessment.is_attribute_data else None
    return render_metrics(evaluation) | {
        "outliers": assessment.outlier_count if assessment.recipient else None,
        "max_ranked_items": assessment.max_ranked_items,
        "hidden_member_rules": assessment.hidden_member_count,
        "edit_accuracy": evaluation.edit_accuracy,
        "order_check": evaluation.order_check and render_order_check(evaluation.order_check),
        "verdict": describe_verdict(evaluation).level,
        "failures": [failure.render("cli") for failure in evaluation.failures],
        "passed_over": list(evaluation.skip_warnings),
        "secrets": list(map(_render_sensitive_rule, assessment.sensitive_rules)),
        "patterns": {text: _render_rules(rules) for text, rules in evaluation.patterns.items()},
        "lost_telling": _render_rules(assessment.lost_disclosing_rules),
        "receiver": _render_recipient(evaluation),
        "costs": list(describe_costs(evaluation)),
        "totals": _render_totals(assessment.item_counts),
        "shares": fractions and _render_totals(fractions),
        "value": evaluation.value_totals and _render_totals(evaluation.value_totals),
        "catalog_columns": list(map(_render_column, assessment.column_costs)),
        "strata": evaluation.strata and _render_strata(evaluation.strata),
        "names": _select_names(evaluation),
        "notes": list(evaluation.notes),
        "settings": deepcopy(dict(evaluation.settings)),
        "seconds": dict(evaluation.seconds),
    }


def render_order_check(check: OrderCheck) -> dict[str, Any]:
    return {"policy": check.policy, "shuffled": check.is_shuffled, "signals": list(check.signals)}


def _render_rules(rules: Iterable[NamedRule]) -> list[str]:
    return list(map(str, rules))


def _render_sensitive_rule(result: SensitiveRuleResult) -> dict[str, Any]:
    return {
        "rule": str(result.rule),
        "before": result.before._asdict(),
        "after": result.after._asdict(),
        "told_by": _render_rules(result.disclosing_rules),
        "told_by_kept": _render_rules(result.kept_disclosing_rules),
        "over_lift": result.over_lift,
        "outlier": result.tail,
        "partner_ranks": {
            "before": list(map(_render_rank, result.ranks_before)),
            "after": list(map(_render_rank, result.ranks_after)),
        },
    }


def _render_rank(rank: PartnerRank) -> dict[str, Any]:
    return rank._asdict() | {"tail": rank.tail}


def _render_column(costs: ColumnCosts) -> dict[str, Any]:
    effects = costs.side_effects
    return {
        "column": costs.column,
        "totals": _render_totals(costs.totals),
        "rules_before": effects.rules_before,
        "rules_after": effects.rules_after,
        "lost": effects.lost,
        "ghost": effects.ghost,
        "reduced_length": costs.reduced_length,
    }


def _render_strata(strata: StrataSummary) -> dict[str, Any]:
    totals = {
        totals.measure: [
            {"value": value, "before": before, "after": after}
            for value, before, after in totals.changes
        ]
        for totals in strata.totals
    }
    return strata._asdict() | {"columns": list(strata.columns), "totals": totals}


def _render_recipient(evaluation: Evaluation) -> dict[str, Any] | None:
    if not (recipient := evaluation.assessment.recipient):
        return None
    return {
        "findings": list(map(_render_finding, evaluation.list_findings())),
        "gaps": recipient.missing_value_count,
        "secrets": list(map(_render_trace, recipient.traces)),
    }


def _render_finding(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "secrets": finding.rule_count,
        "text": finding.description.render("cli"),
        "examples": _render_rules(finding.examples),
        "remedy": finding.suggestion.render("cli") or None,
    }


def _render_trace(trace: Trace) -> dict[str, Any]:
    reappears_at, ranks, extensions = None, None, trace.extensions
    if thresholds := trace.reappears_at:
        confidence = float(thresholds.min_confidence)
        reappears_at = {"min_count": thresholds.min_count, "min_confidence": confidence}
    if trace.ranks:
        ranks = {"nearest": trace.ranks.by_deficit, "by_lift": trace.ranks.by_lift}
    return {
        "rule": str(trace.rule),
        "shortfall": trace.deficit,
        "reappears_at": reappears_at,
        "innocent_rules": trace.non_sensitive_count._asdict(),
        "places": ranks,
        "nearest_miss": trace.is_candidate_by_deficit,
        "highest_lift": trace.is_candidate_by_lift,
        "restatements": _render_rules(trace.restatements),
        "extensions": {
            **extensions.rule_count._asdict(),
            "examples": _render_rules(extensions.examples),
        },
        "reverse": trace.reverse and str(trace.reverse),
        "kept_confidence": trace.is_confident,
        "refilled": trace.is_strong_after_imputation,
    }


def _render_totals(totals: Totals) -> dict[str, Any]:
    _, before, after = totals.overall_change
    return {
        **({"before": before, "after": after} if totals.kind == "sum" else {}),
        "measure": totals.measure,
        "items": [change._asdict() for change in totals.changes],
        "top_sellers": [change._asdict() for change in totals.find_rank_changes()],
    }


def _select_names(evaluation: Evaluation) -> dict[str, str]:
    """Return the catalogue's names of the items that the report mentions."""
    rules = list(evaluation.assessment.lost_disclosing_rules)
    for result in evaluation.assessment.sensitive_rules:
        rules += [result.rule, *result.disclosing_rules]
    labels = {str(item) for rule in rules for item in (*rule.antecedent, *rule.consequent)}
    for totals in evaluation.list_totals():
        labels |= {change.item for change in [*totals.changes, *totals.find_rank_changes()]}
    return {label: evaluation.names[label] for label in sorted(labels & evaluation.names.keys())}
