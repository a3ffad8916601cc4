"""Table 1 and Figures 2 to 4 of Sathiyapriya and Sudha Sadasivam, for both methods."""

import statistics
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import datasets
from arhide import intervals
from benchmarks.intervals import (
    DRAW_COUNT,
    METHODS,
    TABLES,
    hide_random_rules,
    write_correlated_table,
)
from benchmarks.papers.results import ResultWriter, Row

ROW_COUNTS = range(100, 701, 100)
PAPER_CELL_COUNTS = {  # the "entries modified" of Table 1, for each of ROW_COUNTS
    "breast cancer": [70, 246, 298, 364, 391, 402, 503],
    "red wine": [68, 243, 365, 374, 396, 379, 509],
}
MARKERS = "^so"


@dataclass(frozen=True)
class PrefixResult:
    """The results on the first `row_count` rows of one table."""

    row_count: int
    draw_count: int
    rule_counts: dict[str, int]  # by search
    reports: dict[str, list[intervals.IntervalReport]]  # by method

    def compute_means(self, metric: str) -> dict[str, float]:
        """Return each method's mean of the report attribute `metric`, or NaN without a report."""
        return {
            method: round(statistics.fmean(getattr(report, metric) for report in reports), 1)
            if reports
            else float("nan")
            for method, reports in self.reports.items()
        }


def run(writer: ResultWriter, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as directory:
        if quick:
            tables = {"synthetic": write_correlated_table(Path(directory, "synthetic.csv"), 200, 4)}
        else:
            tables = {name: datasets.locate(TABLES[name]) for name in PAPER_CELL_COUNTS}
        row_counts, draw_count = (ROW_COUNTS[:2], 1) if quick else (ROW_COUNTS, DRAW_COUNT)
        results = {
            name: [
                _measure_prefix(name, table, row_count, draw_count, Path(directory))
                for row_count in row_counts
            ]
            for name, table in tables.items()
        }
    entries = [(name, *entry) for name in results for entry in enumerate(results[name])]
    writer.write_table("table-1", [_build_table_row(*entry) for entry in entries])
    writer.write_csv("figures", [_build_metrics_row(name, result) for name, _, result in entries])
    plot = partial(_plot_figure, writer, results)
    plot("figure-2", "live rules", lambda result: result.rule_counts)
    plot("figure-3", "rules lost", lambda result: result.compute_means("lost"))
    plot("figure-4", "ghost rules", lambda result: result.compute_means("ghost"))
    plot("found-again", "rules exposed, of 3", lambda result: result.compute_means("exposed"))


def _measure_prefix(
    name: str, table: Path, max_row_count: int, draw_count: int, directory: Path
) -> PrefixResult:
    lines = table.read_text(encoding="utf-8").splitlines(keepends=True)
    if name == "breast cancer":  # the paper mines the nine measures, not the id or the class
        lines = [",".join(line.split(",")[1:10]) + "\n" for line in lines]
    has_header = lines[0].startswith('"')
    prefix, lines = directory / "prefix.csv", lines[: max_row_count + has_header]
    prefix.write_text("".join(lines), encoding="utf-8")
    searches = {"genetic search": "genetic", "exact search": "auto"}
    return PrefixResult(
        len(lines) - has_header,
        draw_count,
        {label: len(intervals.mine(prefix, search=search)) for label, search in searches.items()},
        {method: hide_random_rules(prefix, method, draw_count) for method in METHODS},
    )


def _build_table_row(name: str, index: int, result: PrefixResult) -> Row:
    row = {
        "table": name,
        "rows": result.row_count,
        "paper": PAPER_CELL_COUNTS[name][index] if name in PAPER_CELL_COUNTS else "",
    }
    for method, mean in result.compute_means("cells_changed").items():
        finished_count = len(result.reports[method])
        suffix = f" ({finished_count} of {result.draw_count} finished)"
        row[method] = f"{mean:.0f}{suffix if finished_count < result.draw_count else ''}"
    return row


def _build_metrics_row(name: str, result: PrefixResult) -> Row:
    means = {
        f"{metric}: {method}": mean
        for metric in ("lost", "ghost", "exposed")
        for method, mean in result.compute_means(metric).items()
    }
    return {"table": name, "rows": result.row_count, **result.rule_counts, **means}


def _plot_figure(
    writer: ResultWriter,
    results: Mapping[str, list[PrefixResult]],
    figure_name: str,
    y_label: str,
    get_values: Callable[[PrefixResult], Mapping[str, float]],
) -> None:
    """Plot one panel for each table, with one line for each key of `get_values`."""
    with writer.open_figure(figure_name, columns=len(results)) as panels:
        for panel, (name, series) in zip(panels, results.items(), strict=True):
            row_counts = [result.row_count for result in series]
            for label, marker in zip(get_values(series[0]), MARKERS, strict=False):
                values = [get_values(result)[label] for result in series]
                panel.plot(
                    row_counts, values, marker=marker, fillstyle="none", label=label, clip_on=False
                )
            y_limits = 0, max(panel.get_ylim()[1], 1)
            panel.set(title=name, xlabel="rows", ylabel=y_label, ylim=y_limits)
