"""Rebuild the papers' tables and figures."""

import importlib
import time

import click

from arhide.model.stopwatch import Stopwatch
from benchmarks.papers.results import RESULTS_DIRECTORY, ResultWriter

# Each is a module here with `run(results: ResultWriter, quick: bool) -> None`.
PAPERS = ["brda", "dcmhar", "fha", "intervals"]


@click.command()
@click.argument("papers", nargs=-1, type=click.Choice(PAPERS))
@click.option("--quick", is_flag=True, help="Run a small version, which needs no public data.")
def main(papers: tuple[str, ...], quick: bool) -> None:
    """Rebuild the experiments of all papers, or of those named."""
    directory = RESULTS_DIRECTORY / "quick" if quick else RESULTS_DIRECTORY
    Stopwatch.timer = time.process_time  # so that other work on the machine changes no verdict
    for paper in papers or PAPERS:
        start = time.perf_counter()
        try:
            importlib.import_module(f"benchmarks.papers.{paper}").run(
                ResultWriter(directory, paper), quick
            )
        except FileNotFoundError as error:
            raise click.ClickException(str(error)) from None
        click.echo(f"{paper}: {time.perf_counter() - start:.0f} s, in {directory}")


if __name__ == "__main__":
    main()
