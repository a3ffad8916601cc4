"""The command `arhide evaluate`."""

from typing import Any

import click

import arhide
from arhide.cli import options
from arhide.cli.console import escape_controls, ignore_closed_pipe, print_message, show_progress
from arhide.cli.reading import reading
from arhide.model.stopwatch import Stopwatch
lazy from arhide.cli.report import list_warnings, print_report
lazy from arhide.io.output import check_outputs, write_output
lazy from arhide.io.serialization import encode_json
lazy from arhide.rules.writer import encode_results

_requirement_option = options.make_section("Further requirements")


@click.command("evaluate", cls=options.Command)
@click.argument("original", type=options.FILE)
@click.argument("release", type=options.FILE)
@options.mining
@options.sensitive
@options.catalog
@_requirement_option(
    "--protection",
    type=options.make_choice("unlinked", "guarded", "minimal"),
    help="With guarded, no rule may disclose a sensitive one. With unlinked, a sensitive pair must "
    "not be among its items' top partners either. Default: minimal.",
)
@_requirement_option("--max-lift", metavar="L", help=options.MAX_LIFT_HELP)
@_requirement_option("--previous", type=options.FILE, metavar="RELEASE", help=options.PREVIOUS_HELP)
@_requirement_option(
    "--edits",
    type=options.make_choice("auto", "remove", "move", "replace", "any"),
    help="The only edits that the release may have. Default: any.",
)
@_requirement_option(
    "--within",
    multiple=True,
    metavar="NAMES",
    help="No item's count may rise among the transactions that agree in these columns.",
)
@_requirement_option(
    "--hide-by",
    type=options.make_choice("auto", "either", "confidence", "support"),
    help="Which threshold a sensitive rule must miss.",
)
@_requirement_option(
    "--keep", type=options.FILE, metavar="FILE", help="Rules that must still be strong."
)
@_requirement_option(
    "--protect", multiple=True, metavar="ITEM", help="An item or group that must be unedited."
)
@reading
@options.output_option(
    "--list", "list_rules", is_flag=True, help="Also list the lost and ghost rules."
)
@options.output_option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@options.report
@options.value
@options.quiet
def command(
    original: str,
    release: str,
    list_rules: bool,
    as_json: bool,
    report_path: str | None,
    quiet: bool,
    **values: Any,
) -> None:
    """Evaluate any release: its exposed, lost and ghost rules.

    The rows may be in any order. The exit code is 1 if a sensitive rule is still strong, or if a
    further requirement is not met.

    \b
    Example:
      arhide evaluate shop.dat release.dat -s 2% -c 60% --sensitive secret.txt --list
    """
    other_inputs = (values[name] for name in ("sensitive", "keep", "catalog", "previous"))
    check_outputs([report_path, "-"], [original, release, *other_inputs])
    with show_progress(quiet) as progress:
        keywords = options.pop_options(values)
        report = arhide.evaluate(original, release, stopwatch=Stopwatch(progress), **keywords)
    if report_path:
        report.save(report_path)
    tables = {"lost": report.lost_rules(), "ghost": report.ghost_rules()} if list_rules else {}
    with ignore_closed_pipe():
        if as_json:
            rule_lists = {f"{kind}_rules": list(map(str, table)) for kind, table in tables.items()}
            write_output("-", [encode_json(report.to_dict() | rule_lists)])
        else:
            if not quiet:
                print_report(report)
            for kind, table in tables.items():
                click.echo(f"\n# {len(table):,} {kind} rules")
                for chunk in encode_results(table):
                    click.echo(escape_controls(chunk.decode()), nl=False)
    for warning in list_warnings(report) if quiet else ():
        print_message(warning)
    report.require()
