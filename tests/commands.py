"""Running the command line, and writing its small inputs."""

import re
import shlex
import subprocess
import sys

from click.testing import CliRunner

from arhide.cli.main import cli

ARHIDE = [sys.executable, "-m", "arhide"]


def expand_lines(shorthand):
    r"""Return the text of a file: `/` separates lines, and `x3` repeats one.

    >>> expand_lines("a b x2 / c")
    'a b\na b\nc\n'
    """
    matches = (re.fullmatch(r"(.*?)(?: x(\d+))?", line, re.S) for line in shorthand.split(" / "))
    return "".join(f"{match[1]}\n" * int(match[2] or 1) for match in matches)


def split_arguments(command, arguments):
    return [*shlex.split(command), *map(str, arguments)]


def invoke_cli(command, *arguments, stdin=None):
    """Run arhide in this process. What a user would see as a traceback is raised."""
    return CliRunner().invoke(
        cli, split_arguments(command, arguments), input=stdin, catch_exceptions=False
    )


def spawn_cli(command, *arguments, **options):
    """Run arhide in a process of its own, with the options of `subprocess.run`."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120}
    return subprocess.run(
        [*ARHIDE, *split_arguments(command, arguments)], check=False, **defaults | options
    )
