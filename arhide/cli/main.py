"""The `arhide` command: its subcommands, and the conversion of errors to exit codes."""

import atexit
import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import click

import arhide
from arhide.cli.console import discard_stream, prepare_streams, print_message
from arhide.errors import ArhideError, HidingError, MessageLike, Option
from arhide.release.policy import OrderWarning

# Each is the attribute `command` of the module with its name.
COMMANDS = [
    "describe",
    "mine",
    "select-sensitive",
    "sanitize",
    "evaluate",
    "compare",
    "generate",
    "intervals",
]

EXIT_NOT_HIDDEN, EXIT_BAD_INPUT, EXIT_BUG = 1, 2, 70
EXIT_SIGNAL_BASE = 128  # plus the number of the signal, as in a shell

# Exit code 0 of these commands certifies a release, so a closed pipe must not end them with it.
_CERTIFYING_COMMANDS = frozenset({"sanitize", "evaluate"})


class _Termination(KeyboardInterrupt):
    """SIGTERM, raised as an exception so that every clean-up runs as it does for Ctrl-C."""


class _LazyGroup(click.Group):
    """A group that imports a subcommand when it is used, and converts errors to exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"arhide.cli.{cmd_name.replace('-', '_')}").command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arhide.command_names"] = args[:2] if args[:1] == ["intervals"] else args[:1]
        with _convert_errors(command_names=()):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with (
            _convert_errors(ctx.meta["arhide.command_names"]),
            warnings.catch_warnings(action="always", category=OrderWarning),
        ):
            warnings.showwarning = lambda message, *_: print_message(f"warning: {message}")
            super().invoke(ctx)
            sys.stdout.flush()


@contextmanager
def _convert_errors(command_names: Sequence[str]) -> Iterator[None]:
    """Turn errors into exit codes before click does, since it would give 1 for several."""
    try:
        yield
    except ArhideError as error:
        exit_code = EXIT_NOT_HIDDEN if isinstance(error, HidingError) else EXIT_BAD_INPUT
        _exit_with_error(exit_code, error.render("cli"))
    except MemoryError:
        message = t"out of memory. Raise the thresholds, or lower {Option('max_length')}."
        _exit_with_error(EXIT_BAD_INPUT, message)
    except BrokenPipeError:
        discard_stream(sys.stdout)
        if _CERTIFYING_COMMANDS.isdisjoint(command_names):
            sys.exit(0)
        _exit_with_error(EXIT_BAD_INPUT, "a pipe was closed early, so the output is incomplete.")
    except OSError as error:
        discard_stream(sys.stdout)
        location = error.filename or "standard output or the temporary directory (TMPDIR)"
        _exit_with_error(EXIT_BAD_INPUT, f"{location}: {error.strerror or error}.")
    except KeyboardInterrupt as interrupt:
        print_message("interrupted")
        number = signal.SIGTERM if isinstance(interrupt, _Termination) else signal.SIGINT
        sys.exit(EXIT_SIGNAL_BASE + number)


def _exit_with_error(exit_code: int, message: MessageLike) -> NoReturn:
    print_message(t"error: {message}")
    sys.exit(exit_code)


def _raise_termination(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a repeated signal must not abort the clean-up
    raise _Termination


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(arhide.__version__)
def cli() -> None:
    """Hide sensitive association rules in data that you share, and check that they are gone.

    \b
    Example:
      arhide mine shop.dat -s 2% -c 60%
      arhide select-sensitive shop.dat -s 2% -c 60% --top 3 -o secret.txt
      arhide sanitize shop.dat -s 2% -c 60% --sensitive secret.txt -o release.dat

    Exit codes: 0 success, 1 a requirement is not met, 2 bad usage or input, 70 a bug.
    """


def main() -> None:
    """Run the command line as the whole process."""
    # The matrix products are small, and a pool of BLAS threads slows the import of numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A run creates few reference cycles, so collecting them, above all at exit, wastes time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    prepare_streams()
    signal.signal(signal.SIGTERM, _raise_termination)
    try:
        # On Windows, click would otherwise expand globs of partitions and patterns of items.
        sys.exit(cli.main(prog_name="arhide", standalone_mode=False, windows_expand_args=False))
    except click.ClickException as error:
        error.show()
        sys.exit(EXIT_BAD_INPUT)
    except SystemExit:
        raise
    except BaseException:  # a panic in polars is not an Exception
        sys.excepthook(*sys.exc_info())
        _exit_with_error(
            EXIT_BUG, "this is a bug in arhide. Please report it with the lines above."
        )
