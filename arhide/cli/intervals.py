"""The `arhide intervals` commands. Their shared options are the fields of `IntervalOptions`."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

from arhide import intervals
from arhide.cli import options
from arhide.cli.console import (
    ignore_closed_pipe,
    make_console,
    make_table,
    print_message,
    show_progress,
)
from arhide.errors import HidingError
from arhide.intervals.options import METHODS, PROTECTIONS, SEARCHES, WIDTHS, EvaluationOptions
from arhide.model.stopwatch import Stopwatch
lazy from arhide.cli.report import build_side_effects_table, build_verdict_line, print_frame
lazy from arhide.io.output import check_outputs, write_output
lazy from arhide.io.serialization import encode_json

_PRINTED_CORRELATION_COUNT = 5


def _make_section(heading: str) -> Callable[..., options.Decorator]:
    """Return a factory of options under `heading`, whose defaults are those of the Python API."""

    def make_option(
        flag: str, metavar: str | None, help_text: str, **settings: Any
    ) -> options.Decorator:
        default = getattr(EvaluationOptions, flag.removeprefix("--").replace("-", "_"))
        return options.make_section(heading)(
            flag, default=default, show_default=True, metavar=metavar, help=help_text, **settings
        )

    return make_option


_TEMPLATES_HEADING, _READING_HEADING = "Templates", "Reading the table"
_template_option = _make_section(_TEMPLATES_HEADING)
_threshold_option = _make_section("Thresholds and fitness")
_reading_option = _make_section(_READING_HEADING)
_search_option = _make_section("Search")

_mining_options = options.combine_options(
    options.seed,
    options.make_section(_TEMPLATES_HEADING)(
        "--template",
        "templates",
        multiple=True,
        metavar="'A, B ==> C'",
        help="Mine these columns. Default: every pair of numeric columns.",
    ),
    _template_option("--columns", "A,B,C", "Mine every pair of these columns.", multiple=True),
    _template_option(
        "--random-templates", "N", "Draw N templates of 2 to 4 columns.", type=options.COUNT
    ),
    _threshold_option("--min-fitness", "F", "Minimum fitness of a live rule."),
    _threshold_option("--min-coverage", "FRACTION", "Minimum fraction of the rows in a live rule."),
    _threshold_option(
        "--width",
        None,
        "An interval's width is its fraction of the rows, or of the column's range.",
        type=options.make_choice(*WIDTHS),
    ),
    _threshold_option("--width-penalty", "PSI", "Fitness lost for each unit of width."),
    _threshold_option("--attribute-bonus", "MU", "Fitness gained for each column."),
    _reading_option("--separator", "CHAR", "Between cells: ',', ';' or tab. Default: detected."),
    _reading_option("--decimal", "CHAR", "The decimal mark: '.' or ','. Default: detected."),
    options.make_section(_READING_HEADING)(
        "--header/--no-header",
        default=None,
        help="Whether the first row is a header. Default: detected.",
    ),
    _reading_option("--encoding", "NAME", "The encoding of a text file."),
    _reading_option("--sheet", "NAME", "The sheet of a workbook. Default: the first."),
    _reading_option("--where", "SQL", "Read and release only these rows, such as 'age >= 18'."),
    options.make_section(_READING_HEADING)(
        "--ignore-column",
        multiple=True,
        metavar="NAME",
        help="A column that is neither read nor released.",
    ),
    _search_option(
        "--search",
        None,
        "auto is exact for two columns, and otherwise combines the genetic and a beam search.",
        type=options.make_choice(*SEARCHES),
    ),
    _search_option("--grid", "N", "Mine a column with more distinct values at N quantiles."),
    _search_option("--population", "N", "Genetic search: rules in each generation."),
    _search_option("--clusters", "K", "Genetic search: k-means clusters for the first generation."),
    _search_option("--crossover", "P", "Genetic search: probability of a crossover."),
    _search_option("--mutation", "P", "Genetic search: probability that an interval mutates."),
    _search_option("--patience", "N", "Genetic search: maximum generations without improvement."),
)

_evaluation_options = options.combine_options(
    options.sensitive_option(
        "--sensitive", type=options.FILE, required=True, metavar="FILE", help="The rules to hide."
    ),
    options.sensitive_option("--allow-weak", is_flag=True, help="Accept rules that are not live."),
    _make_section("Sensitive rules")(
        "--fitness-margin", "M", "Hide the rules this far below --min-fitness."
    ),
    options.report,
)


@click.group("intervals", cls=options.Group)
def command() -> None:
    """Mine and hide interval rules in a numeric table.

    \b
    Example:
      arhide intervals mine staff.csv
      arhide intervals select-sensitive staff.csv --involving salary -o sensitive.txt
      arhide intervals sanitize staff.csv --sensitive sensitive.txt -o release.csv
    """


@command.command()
@click.argument("table", type=options.FILE)
@_mining_options
@click.option("--json", "as_json", is_flag=True, help="Write the rules as JSON.")
@options.make_output_option("the rules")
def mine(table: str, as_json: bool, output: str | None, **keywords: Any) -> None:
    """List the fittest live rule of each template.

    \b
    Example:
      arhide intervals mine staff.csv --template 'department ==> salary'
    """
    check_outputs([output], [table])
    with show_progress() as progress:
        rules = intervals.mine(table, stopwatch=Stopwatch(progress), **keywords)
    if as_json or (output or "").lower().endswith(".json"):
        write_output(output or "-", [encode_json([rule.to_dict() for rule in rules])])
    else:
        _write_rules(rules, output)
    for note in rules.notes:
        print_message(note)
    if not rules:
        print_message("No rule is live. Lower --min-fitness or --min-coverage.")


@command.command("select-sensitive")
@click.argument("table", type=options.FILE)
@click.option("--rule", "rules", multiple=True, metavar="RULE", help="Exactly this rule.")
@click.option("--random", type=options.COUNT, metavar="N", help="N mined rules at random.")
@click.option("--top", type=options.COUNT, metavar="N", help="The N fittest rules.")
@click.option("--involving", multiple=True, metavar="COLUMN", help="With any of these columns.")
@_mining_options
@options.make_output_option("the rules")
def select_sensitive(table: str, output: str | None, **keywords: Any) -> None:
    """Choose the rules to hide.

    --involving narrows --random and --top. By itself, it chooses every matching rule.

    \b
    Example:
      arhide intervals select-sensitive staff.csv --top 2 -o sensitive.txt
    """
    check_outputs([output], [table])
    with show_progress() as progress:
        rules = intervals.select_sensitive(table, stopwatch=Stopwatch(progress), **keywords)
    _write_rules(rules, output, private=True)
    for note in rules.notes:
        print_message(note)


@command.command()
@click.argument("table", type=options.FILE)
@_evaluation_options
@click.option(
    "--method",
    type=options.make_choice(*METHODS),
    default="swap",
    help="swap (the default) exchanges values within a column; hidesen is the published method.",
)
@click.option(
    "--protection",
    type=options.make_choice(*PROTECTIONS),
    default="guarded",
    help="With guarded (the default), swap also lowers each rule below the top near misses.",
)
@click.option(
    "--single-pass",
    is_flag=True,
    help="Report what one pass of hidesen leaves exposed, and write no release.",
)
@_mining_options
@options.make_output_option("the release")
@options.order
@options.quiet
def sanitize(
    table: str, output: str | None, report_path: str | None, quiet: bool, **keywords: Any
) -> None:
    """Hide the sensitive rules, verify that by mining again, and write a release.

    \b
    Example:
      arhide intervals sanitize staff.csv --sensitive sensitive.txt -o release.csv
    """
    output = output if keywords["single_pass"] else output or "-"
    with show_progress(quiet) as progress:
        report = intervals.sanitize(
            table, output=output, report=report_path, stopwatch=Stopwatch(progress), **keywords
        ).report
    if not quiet:
        _print_report(report, stderr=True)
    elif report.verdict.level == "told":
        print_message(f"warning: {report.verdict.headline}.")
    if report.exposed:
        raise HidingError(f"after one pass of hidesen,{report.format_exposures()}")


@command.command()
@click.argument("original", type=options.FILE)
@click.argument("release", type=options.FILE)
@_evaluation_options
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@_mining_options
def evaluate(
    original: str, release: str, report_path: str | None, as_json: bool, **keywords: Any
) -> None:
    """Count the exposed, lost and ghost rules of any release.

    Exits with 1 if a live rule of the release overlaps a sensitive rule.

    \b
    Example:
      arhide intervals evaluate staff.csv release.csv --sensitive sensitive.txt
    """
    check_outputs([report_path, "-"], [])
    with show_progress() as progress:
        report = intervals.evaluate(
            original, release, report=report_path, stopwatch=Stopwatch(progress), **keywords
        )
    with ignore_closed_pipe():
        if as_json:
            write_output("-", [encode_json(report.to_dict())])
        else:
            _print_report(report)
    if report.exposed:
        raise HidingError(f"in {release},{report.format_exposures()}")


def _write_rules(
    rules: intervals.IntervalRuleTable, output: str | None, *, private: bool = False
) -> None:
    """Print a table on a terminal, and write a rule file to any other destination."""
    if output is not None or not sys.stdout.isatty():
        rules.write(output or "-", private=private)
    elif rules:
        rows = [
            (scored.rule, f"{scored.fitness:.3f}", scored.support, f"{scored.confidence:.1%}")
            for scored in rules
        ]
        headers = ["rule", "fitness", "rows", "confidence"]
        make_console().print(make_table(headers, rows, title=f"{len(rules):,} rules"))


def _print_report(report: intervals.IntervalReport, *, stderr: bool = False) -> None:
    rule_rows = [
        (
            result.before.rule,
            "EXPOSED" if result.exposing_rule else "hidden",
            result.check,
            f"{result.before.fitness:.3f}",
            f"{result.after.fitness:.3f}",
            f"{result.before.lift:.2f}",
            f"{result.after.lift:.2f}",
            result.near_miss_rank or "-",
        )
        for result in report.secrets
    ]
    headers = ["sensitive rule", "", "check", "fitness", "after", "lift", "after", "rank"]
    tables = [
        make_table(headers, rule_rows, text_column_count=3),
        build_side_effects_table(report.to_dict(), report.rates),
    ]
    if correlation_rows := [
        (
            ", ".join(correlation.columns),
            "sensitive" if correlation.sensitive else "",
            f"{correlation.before:.3f}",
            f"{correlation.after:.3f}",
        )
        for correlation in report.correlations[:_PRINTED_CORRELATION_COUNT]
    ]:
        headers = ["largest changes in correlation", "", "before", "after"]
        tables.append(make_table(headers, correlation_rows, text_column_count=2))
    blocks = [block for table in tables for block in (table, "")]
    verdict_line = build_verdict_line(report.verdict.level, report.exposed, len(report.secrets))
    print_frame(blocks, _iter_summary_lines(report), report.seconds, verdict_line, stderr=stderr)


def _iter_summary_lines(report: intervals.IntervalReport) -> Iterator[str]:
    yield from (f"Lost: {rule}" for rule in report.lost_rules)
    yield from (f"Ghost: {rule}" for rule in report.ghost_rules)
    if live_count := sum(result.after.live for result in report.secrets):
        yield f"Sensitive rules that are still live with their exact intervals: {live_count}."
    yield f"Rules: {report.rules_before:,} before, {report.rules_after:,} after."
    by_column = ", ".join(f"{name} {count:,}" for name, count in report.changed_by_column.items())
    yield (
        f"Edits: {'about ' if report.edit_accuracy == 'estimate' else ''}{report.cells_changed:,} "
        f"cells ({by_column or 'none'}), in a table of {report.row_count:,} rows."
    )
    yield (
        "Every column keeps exactly its values."
        if report.distributions_kept
        else "The distribution of some column has changed."
    )
    yield (
        f"Near misses: {report.near_misses:,}. A recipient who tries the top "
        f"{report.candidate_count} finds {report.guessed} of the sensitive rules."
    )
    if cost := report.depth_cost:
        yield (
            f"Guarded protection accounts for {cost.cells_changed:,} cells, {cost.lost} lost and "
            f"{cost.ghost} ghost rules."
        )
    yield (
        f"Hiding was checked at fitness {report.checked_fitness:g}. Mining at a lower fitness may "
        "find the sensitive rules: see --fitness-margin."
    )
    yield from (note.render("cli") for note in report.notes)
    if report.verdict.level == "told":
        yield f"Warning: {report.verdict.headline}."
