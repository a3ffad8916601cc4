"""The options that several commands share, and the click classes that list them in sections."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import click

from arhide.release.policy import ORDERS

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(allow_dash=True, readable=False)
COUNT = click.IntRange(min=1)

MAX_LIFT_HELP = "The highest lift that a sensitive rule may have in the release, such as 1.2."
PREVIOUS_HELP = (
    "The last release. Its transactions must stay unchanged, and the rules must also be "
    "hidden in the new transactions alone."
)


class SectionOption(click.Option):
    """An option that --help lists under a heading."""

    def __init__(self, *names: Any, heading: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.heading = heading


class Command(click.Command):
    """A command that lists its options in sections, and rejects a repeated single-valued option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _, _, provided = self.make_parser(ctx).parse_args(list(args))
            for option, count in Counter(provided).items():
                if count > 1 and _is_single_valued(option):
                    flags = "/".join([*option.opts, *option.secondary_opts])
                    raise click.UsageError(f"{flags} is given {count} times. Give it once.", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections.setdefault(getattr(option, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


class Group(click.Group):
    """A group whose subcommands are of the class `Command`."""

    command_class = Command


def _is_single_valued(option: click.Parameter) -> bool:
    is_switch = isinstance(option, click.Option) and option.is_flag and not option.secondary_opts
    return not (option.multiple or is_switch)


def make_section(heading: str) -> Callable[..., Decorator]:
    """Return a variant of `click.option` whose options --help lists under `heading`."""
    return partial(click.option, cls=SectionOption, heading=heading)


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds several options, which --help lists in this order."""

    def add_options(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add_options


def make_choice(*names: str) -> click.Choice[str]:
    """Return a parameter type that accepts one of `names`, in any letter case."""
    return click.Choice(names, case_sensitive=False)


def pop_options(values: dict[str, Any], names: Iterable[str] | None = None) -> dict[str, Any]:
    """Remove `names`, or all keys, from `values`. Return those that the user provided."""
    removed = {name: values.pop(name) for name in list(values if names is None else names)}
    return {name: value for name, value in removed.items() if value not in (None, ())}


threshold_option = make_section("Thresholds")
sensitive_option = make_section("Sensitive rules")
selection_option = make_section("Selection")
catalog_option = make_section("Catalogue")
output_option = make_section("Output")


def make_output_option(content: str) -> Decorator:
    """Return the option -o of a command that writes `content`, such as "the release"."""
    help_text = f"Write {content} to this file instead of standard output."
    return output_option("-o", "--output", type=FILE, metavar="FILE", help=help_text)


seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="S", help="Seed of the random choices."
)
sensitive = combine_options(
    sensitive_option(
        "--sensitive",
        type=FILE,
        required=True,
        metavar="FILE",
        help="The rules to hide, one on each line.",
    ),
    sensitive_option(
        "--allow-weak",
        is_flag=True,
        help="Accept rules that are not strong, and skip those with an item that the data lacks.",
    ),
)
catalog = catalog_option(
    "--catalog",
    type=FILE,
    metavar="FILE",
    help="A table of the items' names and groups. Rules can then use groups, such as brand=own.",
)
level = catalog_option(
    "--level", metavar="COLUMN", help="Mine the groups in this column instead of the items."
)
margins = combine_options(
    sensitive_option(
        "--support-margin", metavar="FRACTION", help="Hide the rules this far below -s."
    ),
    sensitive_option(
        "--confidence-margin", metavar="FRACTION", help="Hide the rules this far below -c."
    ),
)
order = output_option(
    "--order",
    type=make_choice(*ORDERS),
    help="The row order. auto keeps it unless it identifies the edited rows; shuffled also "
    "renumbers the ids. Default: auto, or original with minimal protection.",
)
report = output_option(
    "--report",
    "report_path",
    type=FILE,
    metavar="FILE",
    help="Save the report: as HTML if the name ends in .html, and otherwise as JSON.",
)
value = output_option(
    "--value",
    metavar="SQL",
    help="Also report the cost in this value of each row, such as 'quantity * price'.",
)
quiet = output_option("-q", "--quiet", is_flag=True, help="Print only errors and warnings.")

MINING_KEYWORDS = ("min_support", "min_count", "min_confidence", "max_length", "max_consequent")
mining = combine_options(
    threshold_option(
        "-s", "--min-support", metavar="FRACTION", help="Minimum support, such as 0.05 or 5%."
    ),
    threshold_option("--min-count", type=COUNT, metavar="N", help="Minimum support, as a count."),
    threshold_option(
        "-c", "--min-confidence", metavar="FRACTION", help="Minimum confidence, such as 0.6 or 60%."
    ),
    threshold_option(
        "--max-length", type=COUNT, metavar="K", help="Maximum number of items in a rule."
    ),
    threshold_option(
        "--max-consequent", type=COUNT, metavar="K", help="Maximum number of items in a consequent."
    ),
)

selection = combine_options(
    selection_option("--top", type=COUNT, metavar="N", help="Only the N highest-ranked."),
    selection_option(
        "--by",
        type=make_choice("confidence", "lift", "support", "count"),
        help="Rank by this measure. Default with --top: confidence, or count for itemsets.",
    ),
    selection_option("--min-lift", metavar="L", help="Only rules with at least this lift."),
    selection_option(
        "--item", "items", multiple=True, metavar="ITEM", help="Only those with one of these items."
    ),
    selection_option(
        "--lhs", multiple=True, metavar="ITEM", help="Only rules with one of these on the left."
    ),
    selection_option(
        "--rhs", multiple=True, metavar="ITEM", help="Only rules with one of these on the right."
    ),
    selection_option(
        "--shape",
        type=make_choice("one-one", "one-many", "many-one", "many-many"),
        help="Only rules with these numbers of items on the left and on the right.",
    ),
)
result_format = output_option(
    "--format",
    "result_format",
    type=make_choice("spmf", "fimi", "csv", "json"),
    help="Default: the extension of -o (.csv, .json, .parquet, .xlsx), and otherwise spmf for "
    "rules and fimi for itemsets.",
)
