"""The command `arhide generate`."""

from typing import Any

import click

import arhide
from arhide.cli import options
from arhide.cli.console import show_progress
from arhide.model.stopwatch import Stopwatch


@click.command("generate", cls=options.Command, context_settings={"show_default": True})
@click.option("-n", "--transactions", default=100_000, metavar="N", help="Number of baskets.")
@click.option("--items", default=1000, metavar="N", help="Number of items, numbered from 0.")
@click.option("--length", default=10.0, metavar="MEAN", help="Mean number of items in a basket.")
@click.option(
    "--patterns", default=2000, metavar="N", help="Number of itemsets that baskets are composed of."
)
@click.option(
    "--pattern-length",
    type=float,
    metavar="MEAN",
    help="Mean number of items in a pattern.  [default: 4, or --length if that is less]",
)
@click.option("--seed", default=0, metavar="S", help="Seed of the random choices.")
@click.option("-o", "--output", default="-", metavar="FILE", help="- is standard output.")
def command(output: str, **keywords: Any) -> None:
    """Generate synthetic baskets, as a FIMI file.

    They follow the IBM Quest generator (Agrawal and Srikant 1994), and the defaults are those of
    its T10I4D100K. Fewer patterns give stronger rules.

    \b
    Example:
      arhide generate -n 1000000 --length 12 --seed 7 -o baskets.dat
    """
    # Standard output may be the terminal that would show the progress.
    with show_progress(quiet=output == "-") as progress, Stopwatch(progress).measure("generate"):
        arhide.generate(output, **keywords)
