"""`arhide compare`"""

from collections.abc import Iterator, Sequence
from typing import Any

import click

import arhide
from arhide.cli import options
from arhide.cli.console import escape_controls, make_console, make_table, show_progress
from arhide.cli.reading import reading
from arhide.errors import InputError
from arhide.hiding.methods import METHODS
lazy from arhide.api.compare import Trial
lazy from arhide.io.output import check_outputs, write_output
lazy from arhide.io.serialization import encode_csv, encode_json
lazy from arhide.model.stopwatch import Stopwatch

method_option = options.make_section("Methods")

_TABLE_HEADERS = ("method", "status", "exposed", "lost", "ghost", "removed", "inserted", "seconds")
_CSV_METRICS = (
    *("transactions", "sensitive", "rules_before", "rules_after"),
    *("exposed", "lost", "ghost", "exposed_rate", "lost_rate", "ghost_rate"),
    *("removed", "inserted", "transactions_changed"),
)


@click.command("compare", cls=options.Command)
@click.argument("data", type=options.FILE)
@options.mining
@options.sensitive
@options.margins
@options.catalog
@method_option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME",
    help=f"A method to run; repeat it for more. By default, all: {', '.join(METHODS)}.",
)
@method_option("--single-pass", is_flag=True, help="Run each published method once, as published.")
@reading
@options.output_option("--json", "as_json", is_flag=True, help="Print a list of reports, as JSON.")
@options.output_option("--csv", "as_csv", is_flag=True, help="Print the metrics as CSV.")
@options.seed
def command(data: str, as_json: bool, as_csv: bool, **arguments: Any) -> None:
    """Run several methods on one problem, side by side.

    It writes no release, and exits with 0 even if a method fails. `search` runs with
    --protection minimal, so that all solve the same problem.

    \b
    Example:
      arhide compare shop.dat -s 2% -c 60% --sensitive secret.txt --method search --method brda
    """
    if as_json and as_csv:
        raise InputError("--json and --csv both print to standard output.", "Pass only one.")
    check_outputs(["-"], [data, arguments["sensitive"], arguments["catalog"]])
    with show_progress() as progress:
        trials = arhide.compare(
            data, stopwatch=Stopwatch(progress), **options.pop_options(arguments)
        )
    if as_json:
        write_output("-", [encode_json([trial.to_dict() for trial in trials])])
    elif as_csv:
        write_output("-", _encode_trials(trials))
    else:
        _print_trials(trials)


def _encode_trials(trials: Sequence[Trial]) -> Iterator[bytes]:
    """Return CSV with a row for each trial, whose metrics are empty if it has no report."""

    def build_row(trial: Trial) -> list[object]:
        metrics = [trial.metrics[name] if trial.report else None for name in _CSV_METRICS]
        reason = trial.error_message.render("cli")
        return [trial.method, trial.status, *metrics, trial.seconds.get("hide"), reason]

    header = ["method", "status", *_CSV_METRICS, "seconds", "reason"]
    return encode_csv(header, map(build_row, trials))


def _print_trials(trials: Sequence[Trial]) -> None:
    output = make_console()
    output.print(make_table(_TABLE_HEADERS, map(_build_table_row, trials), text_column_count=2))
    reports = [trial.report for trial in trials if trial.report]
    size = "{sensitive:,} sensitive rules of {rules_before:,}, in {transactions:,} transactions."
    lines = [size.format(**reports[0].to_metrics())] if reports else []
    for trial in trials:
        if reason := trial.error_message.render("cli"):
            lines.append(reason if reason.startswith(trial.method) else f"{trial.method}: {reason}")
    lines += dict.fromkeys(note for report in reports for note in report.notes)
    output.print(escape_controls("\n".join(["", *lines])), soft_wrap=True)


def _build_table_row(trial: Trial) -> list[object]:
    if not (report := trial.report):
        return [trial.method, trial.status]
    effects = [f"{trial.metrics[name]:,} ({rate:.1%})" for name, rate in report.rates.items()]
    edits = report.edits.removed, report.edits.inserted
    return [trial.method, trial.status, *effects, *edits, f"{trial.seconds['hide']:.2f}"]
