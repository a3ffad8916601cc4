"""Markdown tables, printed a row at a time."""

from collections.abc import Sequence
from statistics import geometric_mean

from benchmarks import markdown
from benchmarks.speed.harness import Run


class Table:
    """A cell is text, a count or a run. A run takes two columns: its time and its memory."""

    def __init__(self, *headers: str) -> None:
        print(f"\n{markdown.format_header(headers)}", flush=True)

    def add(self, *cells: object) -> None:
        print(
            markdown.format_row(column for cell in cells for column in _format_columns(cell)),
            flush=True,
        )


class ComparisonTable(Table):
    """Two programs on the same jobs."""

    def __init__(self, name: str, peer_name: str, *extra_cells: str) -> None:
        super().__init__("job", name, "memory", peer_name, "memory", "speed-up", *extra_cells)
        self.results: list[tuple[Run, Run]] = []

    def add_result(self, job: object, arhide_run: Run, peer_run: Run, *extra_cells: object) -> None:
        is_comparable = arhide_run.succeeded and not peer_run.exit_code
        self.add(
            job,
            arhide_run,
            peer_run,
            format_speedup([(arhide_run, peer_run)]) if is_comparable else "",
            *extra_cells,
        )
        self.results += [(arhide_run, peer_run)] * is_comparable

    def print_summary(self) -> None:
        if self.results:
            minimum = format_speedup(
                [min(self.results, key=lambda pair: pair[1].seconds / pair[0].seconds)]
            )
            total, peer_total = (
                sum(run.seconds for run in side) for side in zip(*self.results, strict=True)
            )
            print(
                f"\nSpeed-up: {format_speedup(self.results)} "
                f"(geometric mean of {len(self.results)}), "
                f"minimum {minimum}. Total: {total:.1f} s against {peer_total:.1f} s."
            )


def format_speedup(results: Sequence[tuple[Run, Run]]) -> str:
    """Return the geometric mean, which is a lower bound if a peer timed out."""
    mean = geometric_mean(peer_run.seconds / arhide_run.seconds for arhide_run, peer_run in results)
    return f"{'' if all(peer_run.succeeded for _, peer_run in results) else 'over '}{mean:.2f}x"


def _format_columns(cell: object) -> list[object]:
    if not isinstance(cell, Run):
        return [cell]
    if cell.exit_code:
        return [f"exit {cell.exit_code}", ""]
    bound = "" if cell.succeeded else "over "
    seconds = f"{cell.seconds:.{3 if cell.seconds < 1 else 2 if cell.seconds < 10 else 1}f}"
    return [f"{bound}{seconds} s", f"{bound}{cell.peak_bytes / 1e6:,.0f} MB"]
