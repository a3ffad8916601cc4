"""Render an evaluation as an HTML page, from the template report.html."""

from arhide.evaluation.formatting import format_count
from arhide.evaluation.recipient import Trace
from arhide.evaluation.rendering import sentences
from arhide.evaluation.rendering.frame import render_page
from arhide.evaluation.rendering.plot import Plot, RankAxis
from arhide.evaluation.result import Evaluation


def render_html(evaluation: Evaluation) -> str:
    """Return a page that needs no script and no network."""
    assessment = evaluation.assessment
    thresholds = assessment.criteria.to_thresholds(assessment.transaction_count)
    min_support = thresholds.min_count / assessment.transaction_count
    return render_page(
        "arhide.evaluation.rendering",
        "report.html",
        verdict=sentences.describe_verdict(evaluation),
        key_metrics=sentences.format_key_metrics(evaluation),
        evaluation=evaluation,
        assessment=assessment,
        thresholds=thresholds,
        findings=evaluation.list_findings(details=False),
        traces=assessment.recipient.sort_by_risk() if assessment.recipient else [],
        plot=Plot(assessment.sensitive_rules, min_support, float(thresholds.min_confidence)),
        names=sentences.NameFormatter(evaluation.names),
        warnings=sentences.iter_warnings(evaluation),
        rank_axis=RankAxis(),
        ranking_limits=sentences.describe_ranking_limits(evaluation),
        format_partner_rank=sentences.format_partner_rank,
        cost_sentences=sentences.describe_costs(evaluation),
        release_sentences=sentences.describe_release(evaluation),
        format_change=sentences.format_change,
        format_ranks=sentences.format_ranks,
        list_evidence=_list_evidence,
    )


def _list_evidence(trace: Trace) -> list[str]:
    """Return a phrase for each kind of evidence that has no column of its own."""
    extensions = trace.extensions
    evidence_by_phrase = {
        "strong after imputation": trace.is_strong_after_imputation,
        "restated": trace.restatements,
        f"in {format_count(extensions.rule_count, 'longer rule')}": extensions.examples,
        "strong in reverse": trace.reverse,
        "still confident": trace.is_confident,
    }
    return [phrase for phrase, evidence in evidence_by_phrase.items() if evidence]
