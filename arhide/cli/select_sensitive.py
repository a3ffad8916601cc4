"""The command `arhide select-sensitive`."""

from typing import Any

import click

import arhide
from arhide.cli import options
from arhide.cli.console import show_progress
from arhide.cli.reading import reading
from arhide.model.stopwatch import Stopwatch
lazy from arhide.cli.results import check_result_format, write_results
lazy from arhide.io.output import check_outputs


@click.command("select-sensitive", cls=options.Command)
@click.argument("data", type=options.FILE)
@options.mining
@options.selection_option(
    "--rule", "rules", multiple=True, metavar="'X ==> Y'", help="Exactly this rule or pattern."
)
@options.selection_option("--random", type=options.COUNT, metavar="N", help="N rules at random.")
@options.selection
@options.catalog
@options.level
@reading
@options.make_output_option("the rules")
@options.result_format
@options.quiet
@options.seed
def command(data: str, result_format: Any, output: str | None, quiet: bool, **values: Any) -> None:
    """Select the rules to hide.

    The filters narrow --random and --top. Without those, every rule that passes is selected.

    \b
    Example:
      arhide select-sensitive shop.dat -s 2% -c 60% --top 3 --by lift -o secret.txt
    """
    check_outputs([output], [data, values["catalog"]])
    check_result_format(output, result_format)
    with show_progress(quiet) as progress, Stopwatch(progress).measure("mine"):
        rules = arhide.select_sensitive(data, **options.pop_options(values))
    write_results(rules, output, result_format, quiet=quiet, private=True)
