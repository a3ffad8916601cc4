"""The command `arhide sanitize`."""

from typing import Any

import click

import arhide
from arhide.cli import options
from arhide.cli.console import print_message, show_progress
from arhide.cli.reading import READ_KEYWORDS, carry, reading
from arhide.hiding.methods import PUBLISHED
from arhide.model.stopwatch import Stopwatch
lazy from arhide.api.inputs import has_partitions
lazy from arhide.api.sanitize import check_partition_support
lazy from arhide.cli.report import list_warnings, print_report
lazy from arhide.io.file_formats import get_output_format
lazy from arhide.io.output import OutputBatch, check_outputs
lazy from arhide.io.serialization import encode_csv
lazy from arhide.layouts.fimi.numbered import list_names_paths
lazy from arhide.partitions.publishing import check_release_directory

_method_option = options.make_section("Method")
_requirement_option = options.make_section("Requirements, for --method search")

_requirements = options.combine_options(
    _requirement_option(
        "--protection",
        type=options.make_choice("unlinked", "guarded", "minimal"),
        help="minimal only makes each rule weak. guarded also hides every rule that discloses "
        "one. unlinked (the default) also takes each pair out of its items' top partners.",
    ),
    _requirement_option("--max-lift", metavar="L", help=options.MAX_LIFT_HELP),
    _requirement_option(
        "--previous", type=options.FILE, metavar="RELEASE", help=options.PREVIOUS_HELP
    ),
    _requirement_option(
        "--edits",
        type=options.make_choice("auto", "remove", "move", "replace", "any"),
        help="The allowed edits. auto (the default) moves items if the release is unlinked or has "
        "--max-lift, and otherwise removes them. It replaces values in attribute data, unless the "
        "protection is minimal. remove releases only true purchases.",
    ),
    _requirement_option(
        "--within",
        multiple=True,
        metavar="NAMES",
        help="Move an item only between transactions that agree in these columns, such as "
        "store_id,week. Default: the carried columns that leave about ten transactions together, "
        "or else blocks of the input.",
    ),
    _requirement_option(
        "--hide-by",
        type=options.make_choice("auto", "either", "confidence", "support"),
        help="Which threshold a sensitive rule must miss. auto (the default) is either, but a "
        "guarded rule must not be confident while its antecedent is frequent.",
    ),
    _requirement_option(
        "--hide-extensions",
        is_flag=True,
        help="Also hide every strong rule that extends a sensitive rule with more items.",
    ),
    _requirement_option(
        "--keep", type=options.FILE, metavar="FILE", help="Rules that must stay strong."
    ),
    _requirement_option(
        "--protect", multiple=True, metavar="ITEM", help="An item or group that must not be edited."
    ),
)
_method = options.combine_options(
    _method_option(
        "--method",
        default="search",
        metavar="NAME",
        help=f"search (the default), or a published method: {', '.join(PUBLISHED)}.",
    ),
    _method_option(
        "--effort",
        type=options.make_choice("quick", "normal", "thorough"),
        help="How long to search for fewer side effects. Default: normal.",
    ),
)


@click.command("sanitize", cls=options.Command)
@click.argument("data", type=options.FILE)
@options.mining
@options.sensitive
@options.margins
@options.catalog
@_requirements
@_method
@reading
@carry
@options.make_output_option("the release")
@options.output_option(
    "--output-format",
    type=options.make_choice("same", "fimi"),
    help="same (the default) keeps the layout. fimi numbers the items, and writes their names to "
    "FILE.names.",
)
@options.order
@options.report
@options.value
@options.output_option(
    "--edit-log", type=options.FILE, metavar="FILE", help="Save a list of the edits, as CSV."
)
@options.output_option("--dry-run", is_flag=True, help="Do everything except write the release.")
@options.quiet
@options.seed
def command(
    data: str,
    report_path: str | None,
    edit_log: str | None,
    dry_run: bool,
    output: str | None,
    quiet: bool,
    **values: Any,
) -> None:
    """Hide the sensitive rules, verify the result, and write it as a release.

    \b
    Example:
      arhide sanitize shop.dat -s 2% -c 60% --sensitive secret.txt -o release.dat
    """
    release_path = output or "-"
    output_paths = [report_path, edit_log]
    input_paths = [data, *(values[name] for name in ("sensitive", "keep", "catalog", "previous"))]
    check_partition_support(
        data, values["method"], values["previous"], values["value"], values["output_format"]
    )
    if output or not dry_run:
        if has_partitions(data):
            check_release_directory(release_path, data, output_paths)
        else:
            get_output_format(output)  # rejects an extension that cannot be written
            output_paths.append(release_path)
    check_outputs(output_paths, input_paths)

    with show_progress(quiet) as progress:
        stopwatch = Stopwatch(progress)
        with stopwatch.measure("read"):
            dataset = arhide.read(data, **options.pop_options(values, (*READ_KEYWORDS, "carry")))
        if values["output_format"] == "fimi" and not dry_run:
            names_paths = list_names_paths(release_path, dataset.database.labels)
            check_outputs([*output_paths, *names_paths], input_paths)
        keywords = options.pop_options(values)
        result = arhide.sanitize(dataset, output_name=output, stopwatch=stopwatch, **keywords)

    with OutputBatch() as batch:
        if report_path:
            batch.add_file(report_path, [result.report.serialize(report_path)], private=True)
        if edit_log:
            header = ["transaction" if dataset.has_ids else "line", "action", "item"]
            batch.add_file(edit_log, encode_csv(header, result.edit_log()), private=True)
        if not dry_run:
            result.release.stage_output(batch, release_path)

    if quiet:
        for warning in list_warnings(result.report):
            print_message(warning)
        return
    print_report(result.report, stderr=True)
    if dry_run:
        print_message("Dry run: no release was written.")
