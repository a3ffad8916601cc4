"""The command `arhide describe`."""

from collections.abc import Iterator
from typing import Any

import click
lazy from rich.table import Table

import arhide
from arhide.cli import options
from arhide.cli.console import escape_controls, make_console, make_table, show_progress
from arhide.cli.reading import reading
from arhide.errors import MessageLike, Option
from arhide.model.stopwatch import Stopwatch
lazy from arhide.api.describe import Description
lazy from arhide.io.output import check_outputs, write_output
lazy from arhide.io.serialization import encode_json


@click.command("describe", cls=options.Command)
@click.argument("data", type=options.FILE)
@reading
@options.catalog
@click.option(
    "--max-length", type=options.COUNT, metavar="K", help="Maximum number of items in a rule."
)
@click.option("--json", "as_json", is_flag=True, help="Print the description as JSON.")
def command(data: str, as_json: bool, **values: Any) -> None:
    """Show how the data is read, and what is in it.

    The output has the data's size, top items and anomalies, and the number of strong rules over a
    grid of thresholds.

    \b
    Example:
      arhide describe shop.csv
    """
    check_outputs(["-"], [data, values["catalog"]])
    with show_progress() as progress, Stopwatch(progress).measure("describe"):
        description = arhide.describe(data, **options.pop_options(values))
    if as_json:
        write_output("-", [encode_json(description.to_dict())])
        return
    console = make_console()
    for block in _iter_blocks(description):
        if isinstance(block, Table):
            console.print(block)
        else:
            console.print(escape_controls(block), soft_wrap=True)


def _iter_blocks(description: Description) -> Iterator[MessageLike | Table]:
    """Yield the lines and tables of the terminal output."""
    yield (
        f"{description.name}, read as --layout {description.layout}: "
        f"{description.transactions:,} transactions, {description.items:,} items."
    )
    # The note that announces a detected layout would repeat the first line.
    layout_option = Option("layout", description.layout)
    yield from (note for note in description.notes if note.options != [layout_option])
    yield (
        f"Transactions have {description.mean_length:.1f} items on average, "
        f"and at most {description.max_length:,}."
    )
    if description.groups:
        counts = (f"{count:,} by {column}" for column, count in description.groups.items())
        yield f"Groups: {', '.join(counts)}."
    yield ""
    yield _make_item_table(description.top_items)
    if description.oddities:
        yield "\nAnomalies"
        yield from (t"- {oddity}" for oddity in description.oddities)
    if not description.rules:
        yield "\nThe usual thresholds give no rule, or too many to count: try --max-length 2."
        return
    is_sampled = description.sample < description.transactions
    suffix = f", in a sample of {description.sample:,}" if is_sampled else ""
    yield f"\nStrong rules, by support (-s) and confidence (-c){suffix}"
    confidences = next(iter(description.rules.values()))
    yield make_table(
        ["-s", *(f"-c {confidence}" for confidence in confidences)],
        ([support, *counts.values()] for support, counts in description.rules.items()),
    )


def _make_item_table(top_items: list[dict[str, Any]]) -> Table:
    text_keys = ["item", "name"] if any(entry["name"] for entry in top_items) else ["item"]
    rows = (
        [*(entry[key] or "" for key in text_keys), entry["count"], f"{entry['support']:.1%}"]
        for entry in top_items
    )
    headers = [*text_keys, "count", "support"]
    return make_table(headers, rows, title="Top items", text_column_count=len(text_keys))
