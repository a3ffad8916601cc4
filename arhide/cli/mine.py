"""The command `arhide mine`."""

from typing import Any

import click

import arhide
from arhide.cli import options
from arhide.cli.console import show_progress
from arhide.cli.reading import READ_KEYWORDS, reading
from arhide.errors import InputError, Option
from arhide.model.stopwatch import Stopwatch
lazy from arhide.cli.results import check_result_format, write_results
lazy from arhide.io.output import check_outputs
lazy from arhide.model.thresholds import Criteria

_RULE_KEYWORDS = frozenset({"lhs", "rhs", "shape", "min_lift"})


@click.command("mine", cls=options.Command)
@click.argument("data", type=options.FILE)
@options.mining
@options.selection_option(
    "--itemsets", is_flag=True, help="List frequent itemsets. This is the default without -c."
)
@options.selection
@options.catalog
@options.level
@reading
@options.make_output_option("the result")
@options.result_format
@options.quiet
def command(
    data: str, itemsets: bool, result_format: Any, output: str | None, quiet: bool, **values: Any
) -> None:
    """List the strong rules, or the frequent itemsets.

    \b
    Example:
      arhide mine shop.dat -s 2% -c 60% --top 10 --by lift
    """
    check_outputs([output], [data, values["catalog"]])
    check_result_format(output, result_format)
    read_keywords = options.pop_options(values, READ_KEYWORDS)
    thresholds = options.pop_options(values, options.MINING_KEYWORDS)
    keywords = options.pop_options(values)
    criteria = Criteria(**thresholds)  # validates them before the data is read
    itemsets = itemsets or criteria.min_confidence is None
    if itemsets and (rule_keywords := keywords.keys() & _RULE_KEYWORDS):
        raise InputError(
            t"{Option(min(rule_keywords))} applies only to rules.",
            "Provide -c, and omit --itemsets.",
        )
    mine = arhide.mine_itemsets if itemsets else arhide.mine
    with show_progress(quiet) as progress:
        stopwatch = Stopwatch(progress)
        with stopwatch.measure("read"):
            dataset = arhide.read(data, **read_keywords)
        with stopwatch.measure("mine"):
            results = mine(dataset, **keywords, **thresholds)
    write_results(results, output, result_format, quiet=quiet)
