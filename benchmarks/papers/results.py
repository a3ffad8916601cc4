"""Writing an experiment's tables and figures."""

import csv
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks import markdown

RESULTS_DIRECTORY = Path(__file__).parents[2] / "results"

type Row = Mapping[str, object]


@dataclass(frozen=True)
class ResultWriter:
    """Writes the files of one paper. Each is named PAPER-NAME, by which the docs refer to it."""

    directory: Path
    paper: str

    def write_table(self, name: str, rows: Sequence[Row]) -> None:
        """Write rows as CSV and as Markdown. Their keys are the headers."""
        self.write_csv(name, rows)
        headers = _list_headers(rows)
        lines = [markdown.format_row(row.get(header, "") for header in headers) for row in rows]
        self.write_text(name, "\n".join([markdown.format_header(headers), *lines]))

    def write_csv(self, name: str, rows: Sequence[Row]) -> None:
        with self._prepare_path(name, "csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, _list_headers(rows), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)

    def write_text(self, name: str, content: str) -> None:
        self._prepare_path(name, "md").write_text(content + "\n", encoding="utf-8")

    @contextmanager
    def open_figure(self, name: str, rows: int = 1, columns: int = 1) -> Iterator[list[Axes]]:
        """Yield a grid of axes, row by row, and then save it as PNG with one shared legend."""
        figure_size = max(5.5, 3.3 * columns), 0.6 + 2.7 * rows
        figure = Figure(figsize=figure_size, layout="constrained")
        axes: list[Axes] = list(figure.subplots(rows, columns, squeeze=False).flat)
        yield axes
        legend: dict[str, Artist] = {}
        for axis in axes:
            axis.spines[["top", "right"]].set_visible(False)
            handles, labels = axis.get_legend_handles_labels()
            legend.update(zip(labels, handles, strict=True))
        if legend:
            figure.legend(
                legend.values(), list(legend), loc="outside lower center", ncols=6, frameon=False
            )
        figure.savefig(self._prepare_path(name, "png"), dpi=90)

    def _prepare_path(self, name: str, suffix: str) -> Path:
        self.directory.mkdir(parents=True, exist_ok=True)
        return self.directory / f"{self.paper}-{name}.{suffix}"


def format_mean_and_range(values: Sequence[float], precision: int = 0) -> str:
    """Return the mean of `values`, and their range if they differ."""
    mean, minimum, maximum = (
        f"{aggregate(values):,.{precision}f}" for aggregate in (statistics.fmean, min, max)
    )
    return mean if minimum == maximum else f"{mean} ({minimum}\N{EN DASH}{maximum})"


def _list_headers(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(header for row in rows for header in row))
