"""Render the report on a release for the terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from arhide.cli.console import escape_controls, make_console, make_table
from arhide.evaluation.findings import Finding
from arhide.evaluation.formatting import format_count, format_percent
from arhide.evaluation.measures import SensitiveRuleResult
from arhide.evaluation.partners import Measure, PartnerRank, find_extreme_rank
from arhide.evaluation.recipient import Trace
from arhide.evaluation.rendering import sentences
from arhide.evaluation.rendering.frame import VerdictLevel
from arhide.evaluation.rendering.sentences import NameFormatter
from arhide.evaluation.result import Evaluation

_MAX_RULE_ROWS = 10
_MAX_ITEM_ROWS = 5
_MAX_EXAMPLES = 2
_MIN_TEXT_WIDTH = 20
_STATUS_ORDER = ("exposed", "over lift", "disclosed", "outlier", "hidden")
_VERDICT_STYLES = frozendict(safe="bold green", told="bold yellow", unsafe="bold red")


def print_report(evaluation: Evaluation, *, stderr: bool = False) -> None:
    """Print a report whose length does not grow with the number of rules or items."""
    names = NameFormatter(evaluation.names)
    blocks = [
        *_render_sensitive_rules(evaluation, names),
        *_render_partner_ranks(evaluation, names),
        *_render_recipient(evaluation, names, make_console(stderr=stderr).width),
        *_render_costs(evaluation, names),
    ]
    summary_lines = ["", *sentences.describe_release(evaluation)]
    verdict_line = _render_verdict(evaluation)
    print_frame(blocks, summary_lines, evaluation.seconds, verdict_line, stderr=stderr)


def list_warnings(evaluation: Evaluation) -> list[str]:
    """Return the lines of the report that must be printed even in quiet mode."""
    names, rule_warnings = NameFormatter(evaluation.names), []
    for result in _sort_by_status(evaluation):
        if result.disclosing_rules and not result.after.strong:
            rule_warnings.append(sentences.describe_disclosure(result, names))
        if result.tail and not result.after.strong:
            rule_warnings.append(sentences.describe_outlier(result, names))
    return [*evaluation.skip_warnings, *rule_warnings, *sentences.iter_warnings(evaluation)]


def print_frame(
    blocks: Iterable[RenderableType],
    summary_lines: Iterable[str],
    seconds: Mapping[str, float],
    verdict_line: Text,
    *,
    stderr: bool = False,
) -> None:
    """Print any kind of report. The verdict is last, so that it stays on the screen.

    Control characters are escaped in `summary_lines`; the caller must escape them in `blocks`.
    """
    output = make_console(stderr=stderr)
    times = ", ".join(f"{phase} {duration:.2f} s" for phase, duration in seconds.items())
    summary = escape_controls("\n".join([*summary_lines, f"Time: {times}"]))
    for block in (*blocks, summary):
        output.print(block, soft_wrap=isinstance(block, str) and not output.is_terminal)
    output.print(verdict_line, soft_wrap=True)


def build_side_effects_table(counts: Mapping[str, int], rates: Mapping[str, float]) -> Table:
    """Return a table with the count and the rate for each key of `rates`."""
    rows = [(name, counts[name], f"{rate:.2%}") for name, rate in rates.items()]
    return make_table(["rules", "count", "rate"], rows)


def build_verdict_line(level: VerdictLevel, exposed_count: int, sensitive_count: int) -> Text:
    """Return the start of a report's last line, in the colour of `level`."""
    count = f"Exposed: {exposed_count}" if exposed_count else f"Hidden: {sensitive_count}"
    return Text(f"{count} of {sensitive_count} sensitive rules.", _VERDICT_STYLES[level])


def _render_verdict(evaluation: Evaluation) -> Text:
    assessment, level = evaluation.assessment, sentences.describe_verdict(evaluation).level
    line = build_verdict_line(level, assessment.exposed_count, len(assessment.sensitive_rules))
    line.append(f" Disclosed: {assessment.disclosed_count:,}.")
    if any(result.ranks_after for result in assessment.sensitive_rules):
        line.append(f" Outliers: {assessment.outlier_count:,}.")
    if assessment.max_lift is not None:
        max_lift = float(assessment.max_lift)
        line.append(f" With a lift over {max_lift:g}: {assessment.over_lift_count:,}.")
    if evaluation.skip_warnings:
        line.append(f" Skipped: {len(evaluation.skip_warnings):,}.", "bold yellow")
    for warning in sentences.iter_warnings(evaluation):
        line.append(f"\nWarning: {escape_controls(warning)}", "bold yellow")
    for failure in evaluation.failures:
        line.append(f"\nFailed: {escape_controls(failure.render('cli'))}")
    return line


def _sort_by_status(evaluation: Evaluation) -> list[SensitiveRuleResult]:
    results = evaluation.assessment.sensitive_rules
    return sorted(results, key=lambda result: _STATUS_ORDER.index(result.status))


def _render_sensitive_rules(
    evaluation: Evaluation, names: NameFormatter
) -> Iterator[RenderableType]:
    def build_row(result: SensitiveRuleResult) -> list[object]:
        status = result.status if result.status == "hidden" else result.status.upper()
        before, after = result.before, result.after
        cells = [names.format_rule(result.rule), status, before.transactions, after.transactions]
        if result.rule.antecedent:
            cells += [format_percent(before.confidence), format_percent(after.confidence)]
            cells += [f"{before.lift:.2f}", f"{after.lift:.2f}"]
        return cells

    results = _sort_by_status(evaluation)
    headers = ["sensitive rule", "", "count", "after", "confidence", "after", "lift", "after"]
    yield make_table(headers, map(build_row, results[:_MAX_RULE_ROWS]), text_column_count=2)
    yield _describe_omitted_rows(results, _MAX_RULE_ROWS)
    lines = [
        sentences.describe_disclosure(result, names)
        for result in results[:_MAX_RULE_ROWS]
        if result.disclosing_rules and not result.after.strong
    ]
    lines += [
        f"{pattern} matched {format_count(len(rules), 'rule')}: "
        f"{names.format_rules(rules, _MAX_RULE_ROWS)}"
        for pattern, rules in evaluation.patterns.items()
    ]
    if lines:
        yield escape_controls("\n".join([*lines, ""]))


def _render_partner_ranks(evaluation: Evaluation, names: NameFormatter) -> Iterator[RenderableType]:
    """Yield a table with each rule's most extreme rank by each measure."""

    def format_extreme_rank(ranks: Sequence[PartnerRank], measure: Measure) -> str:
        candidates = (rank for rank in ranks if rank.measure == measure)
        return sentences.format_partner_rank(find_extreme_rank(candidates)) if ranks else "none"

    def build_row(result: SensitiveRuleResult) -> list[object]:
        cells = (
            format_extreme_rank(ranks, measure)
            for measure in ("correlation", "partial_correlation")
            for ranks in (result.ranks_before, result.ranks_after)
        )
        partner_count = max(rank.partner_count for rank in result.ranks_after)
        return [names.format_rule(result.rule), partner_count, *cells]

    results = [result for result in _sort_by_status(evaluation) if result.ranks_after]
    results.sort(key=lambda result: not result.tail)
    if results:
        headers = ["\nrank as a partner", "\nof", "by\ncorrelation", "\nafter"]
        headers += ["by partial\ncorrelation", "\nafter"]
        yield make_table(headers, map(build_row, results[:_MAX_RULE_ROWS]))
        yield _describe_omitted_rows(results, _MAX_RULE_ROWS)
    if lines := list(sentences.describe_ranking_limits(evaluation)):
        yield "\n".join([*lines, ""])


def _render_recipient(
    evaluation: Evaluation, names: NameFormatter, width: int
) -> Iterator[RenderableType]:
    def build_row(trace: Trace) -> list[object]:
        if not (thresholds := trace.reappears_at):
            return [names.format_rule(trace.rule), "never"]
        return [
            names.format_rule(trace.rule),
            thresholds.min_count,
            format_percent(thresholds.min_confidence),
            trace.non_sensitive_count,
            *sentences.format_ranks(trace.ranks),
        ]

    assessment, findings = evaluation.assessment, evaluation.list_findings(details=False)
    if not assessment.recipient or not findings:
        return
    yield Text("What a recipient could still learn", "bold")
    yield from (_render_finding(finding, names, width) for finding in findings)
    yield ""
    kinds = [finding.kind for finding in findings]
    is_unlinked = all(result.is_unlinked for result in assessment.sensitive_rules)
    if (is_unlinked or assessment.max_lift is not None) and kinds == ["lower_thresholds"]:
        return  # without an association, the thresholds at which rules reappear add nothing
    traces = assessment.recipient.sort_by_risk()
    headers = ["\nhidden rule", "reappears\nat count", "and\nconfidence", "other\nrules"]
    headers += ["rank by\ndeficit", "by\nlift"]
    yield make_table(headers, map(build_row, traces[:_MAX_RULE_ROWS]))
    yield _describe_omitted_rows(traces, _MAX_RULE_ROWS)


def _render_finding(finding: Finding, names: NameFormatter, width: int) -> Text:
    def wrap_text(text: str, prefix: str) -> str:
        text_width = max(_MIN_TEXT_WIDTH, width - len(prefix))
        lines = textwrap.wrap(escape_controls(text), text_width, break_on_hyphens=False)
        return prefix + f"\n{' ' * len(prefix)}".join(lines)

    # The examples of these two kinds are already listed with the sensitive rules.
    examples = [] if finding.kind in ("told", "outliers") else finding.examples[:_MAX_EXAMPLES]
    lines = [wrap_text(finding.description.render("cli"), "- ")]
    lines += [wrap_text(names.format_rule(rule), "    ") for rule in examples]
    bullet = Text("\n".join(lines))
    if suggestion := finding.suggestion.render("cli"):
        bullet.append("\n" + wrap_text(f"Suggestion: {suggestion}", "  "), "cyan")
    return bullet


def _render_costs(evaluation: Evaluation, names: NameFormatter) -> Iterator[RenderableType]:
    yield Text("Cost of hiding", "bold")
    yield escape_controls("\n".join([*sentences.describe_costs(evaluation), ""]))
    for totals in evaluation.list_totals():
        if changes := totals.changes:
            rows = [
                [names.format_item(change.item), *sentences.format_change(totals, change)]
                for change in changes[:_MAX_ITEM_ROWS]
            ]
            yield make_table(["item", escape_controls(totals.measure), "after", "change"], rows)
            yield _describe_omitted_rows(changes, _MAX_ITEM_ROWS)
    assessment = evaluation.assessment
    yield build_side_effects_table(assessment.rule_counts, assessment.rule_rates)


def _describe_omitted_rows(rows: Sequence[object], max_count: int) -> str:
    omitted_count = len(rows) - max_count
    return f"and {omitted_count:,} more: --report saves them all.\n" if omitted_count > 0 else ""
