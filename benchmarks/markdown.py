"""Formatting of Markdown tables."""

from collections.abc import Iterable, Sequence


def format_header(column_names: Sequence[str]) -> str:
    """Return the header line and the delimiter line."""
    return f"{format_row(column_names)}\n{format_row(['---'] * len(column_names))}"


def format_row(cells: Iterable[object]) -> str:
    """Return one line, with thousands separators in integers."""
    texts = (
        f"{cell:,}" if isinstance(cell, int) else str(cell).replace("|", r"\|") for cell in cells
    )
    return f"| {' | '.join(texts)} |"
