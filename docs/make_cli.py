"""Rewrite docs/cli.md from the commands' --help: `python docs/make_cli.py`."""

from collections.abc import Iterator
from pathlib import Path

import click

from arhide.cli.main import cli

PAGE = Path(__file__).with_name("cli.md")

INTRODUCTION = """\
# Command line

This page is generated from `--help` by `python docs/make_cli.py`.

- `-s` and `-c` take a fraction: `0.05` or `5%`. `--min-count` gives the support as a count instead.
- `-` stands for standard input or output. Data goes to standard output. Progress, hints and the
  report of `sanitize` go to standard error, so a pipe carries only data.
- [Formats](formats.md) describes the files, [Releases](releases.md) the row order, and
  [Reports](reports.md) the exit codes.

## Shell completion

To complete commands, options and their choices with Tab, add a line to your shell's start-up file:

| shell | file | line |
| --- | --- | --- |
| bash 4.4 or later | `~/.bashrc` | `eval "$(_ARHIDE_COMPLETE=bash_source arhide)"` |
| zsh | `~/.zshrc`, after `compinit` | `eval "$(_ARHIDE_COMPLETE=zsh_source arhide)"` |
| fish | `~/.config/fish/config.fish` | `_ARHIDE_COMPLETE=fish_source arhide \\| source` |
"""


def iter_sections(context: click.Context) -> Iterator[str]:
    """Yield the help of a command, and then that of each command under it."""
    yield f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if command := group.get_command(context, name):
                yield from iter_sections(click.Context(command, context, name))


def render_page() -> str:
    """Return the Markdown text of the command reference."""
    root = click.Context(cli, info_name="arhide", terminal_width=100, **cli.context_settings)
    return "\n".join([INTRODUCTION, *iter_sections(root)])


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
