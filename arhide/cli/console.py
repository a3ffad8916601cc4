"""Terminal output: tables, messages and progress. User data is never interpreted as markup."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

lazy import rich.box
lazy import rich.progress
lazy from rich.console import Console
lazy from rich.table import Table

from arhide.errors import Message, MessageLike
from arhide.model.stopwatch import Progress

# Control characters other than the line feed, and Unicode's bidirectional overrides and isolates.
_CONTROL_CODES = [
    *range(0x0A),
    *range(0x0B, 0x20),
    *range(0x7F, 0xA0),
    *range(0x202A, 0x202F),
    *range(0x2066, 0x206A),
]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROL_CODES}
_REDIRECTED_WIDTH = 120  # columns, if the stream is not a terminal


class _LossyFile(io.FileIO):
    """A file that drops what it cannot write."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare_streams() -> None:
    """Configure the standard streams so that their faults cannot falsify the exit code.

    A failed write to standard output raises, and a failed write to standard error is ignored.
    """
    for descriptor, stream in enumerate([sys.stdin, sys.stdout, sys.stderr]):
        if stream is None:
            # Reserve the closed descriptor with a file that reads as empty and rejects writes.
            os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.FileIO(0, closefd=False))
    # An unbuffered stream (PYTHONUNBUFFERED) ignores short writes, whereas a buffered one retries.
    if sys.stdout is None or isinstance(sys.stdout.buffer, io.RawIOBase):
        encoding = sys.stdout.encoding if sys.stdout else None
        sys.stdout = open(1, "w", buffering=1, encoding=encoding, closefd=False)  # noqa: SIM115
    if not (sys.stderr and sys.stderr.isatty()):
        encoding = sys.stderr.encoding if sys.stderr else None
        sys.stderr = io.TextIOWrapper(
            _LossyFile(2, "w", closefd=False), encoding, write_through=True
        )
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def escape_controls(text: MessageLike) -> str:
    r"""Render `text` for the command line, with escapes for the characters that a terminal obeys.

    >>> print(escape_controls("tea\x1b[2J"))
    tea\x1b[2J
    """
    return Message(text).render("cli").translate(_ESCAPES)


def print_message(message: MessageLike) -> None:
    """Print a note, a warning or an error on standard error."""
    print(escape_controls(message), file=sys.stderr)


def discard_stream(stream: IO[str]) -> None:
    """Redirect a failed stream to the null device, so that the flush at exit does not fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def ignore_closed_pipe() -> Iterator[None]:
    """Continue after the block if the reader of standard output, such as `head`, exits early."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        discard_stream(sys.stdout)


def make_console(*, stderr: bool = False) -> Console:
    """Return a rich console that interprets no markup or emoji codes."""

    class TolerantConsole(Console):
        def on_broken_pipe(self) -> None:
            discard_stream(self.file)  # rich would exit with 1, which means that a rule is exposed

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _REDIRECTED_WIDTH
    return TolerantConsole(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def make_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    title: str = "",
    text_column_count: int = 1,
) -> Table:
    """Return a table whose first `text_column_count` columns are left-aligned, the rest right."""
    table = Table(title=title, title_justify="left", title_style="bold", box=rich.box.SIMPLE_HEAD)
    table.show_edge = table.pad_edge = False
    for index, header in enumerate(headers):
        is_text = index < text_column_count
        table.add_column(header, justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_format_cell, row))
    return table


@contextmanager
def show_progress(quiet: bool = False) -> Iterator[Progress | None]:
    """Display the current phase and the elapsed time, if standard error is a terminal.

    Yields the callback that sets the phase, or None if nothing is displayed.
    """
    if quiet or not sys.stderr.isatty():
        yield None
        return
    with rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}"),
        rich.progress.TimeElapsedColumn(),
        console=make_console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task("start")
        yield lambda phase: display.update(task, description=phase)


def _format_cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else escape_controls(str(value))
