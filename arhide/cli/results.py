"""Output of mined rules and itemsets: a table on a terminal, and a data file anywhere else."""

import sys
from typing import cast

lazy import polars as pl

from arhide.cli.console import make_console, make_table, print_message
from arhide.errors import InputError, Option
from arhide.io.file_formats import FileFormat, get_output_format, get_suffix
from arhide.io.output import write_output
from arhide.model.rule import NamedRule
from arhide.model.tables import ItemsetTable, RuleTable
from arhide.rules.writer import ResultFormat, encode_results
lazy from arhide.io.dialect import Dialect
lazy from arhide.io.writer import write_table

type Results = RuleTable | ItemsetTable

_MAX_TERMINAL_ROWS = 200
_TEXT_FORMAT_BY_SUFFIX = frozendict({".csv": "csv", ".json": "json"})


def check_result_format(path: str | None, result_format: ResultFormat | None) -> None:
    """Raise InputError if the name `path` selects a format that would not be written."""
    if _get_table_format(path) in ("parquet", "xlsx") and result_format:
        raise InputError(
            t"{path}: the name already selects the format.",
            t"Omit {Option('format', result_format)}.",
        )


def write_results(
    results: Results,
    path: str | None,
    result_format: ResultFormat | None,
    *,
    quiet: bool,
    private: bool = False,
) -> None:
    """Write `results` to `path`, or to standard output if it is None."""
    for note in () if quiet else results.notes:
        print_message(note)
    if path is None and result_format is None and sys.stdout.isatty():
        _print_table(results)
    elif path and result_format is None and (table_format := _get_table_format(path)):
        source = write_table(
            _to_frame(results, table_format),
            Dialect(table_format, separator="\t" if table_format == "tsv" else ","),
        )
        write_output(path, source.iter_bytes(), private=private)
    else:
        default = cast(ResultFormat | None, _TEXT_FORMAT_BY_SUFFIX.get(get_suffix(path or "")))
        write_output(
            path or "-", encode_results(results, result_format or default), private=private
        )
    if path not in (None, "-") and sys.stderr.isatty() and not quiet:
        print_message(f"Wrote {len(results):,} {results.noun} to {path}.")


def _get_table_format(path: str | None) -> FileFormat | None:
    """Return the format that `path` names, if the table writer rather than the text one has it."""
    return None if get_suffix(path or "") in _TEXT_FORMAT_BY_SUFFIX else get_output_format(path)


def _to_frame(results: Results, table_format: FileFormat) -> pl.DataFrame:
    """Return the results, with the items in rule notation if the format has no list cells."""
    frame = results.to_polars()
    if table_format not in ("xlsx", "tsv"):
        return frame
    return frame.with_columns(
        pl.Series(side, [str(NamedRule((), items)) for items in results[side]], pl.String)
        for side in results.sides
    )


def _print_table(results: Results) -> None:
    head = results.head(_MAX_TERMINAL_ROWS)
    columns = {
        results.noun.removesuffix("s"): [rule.with_names(results.names) for rule in head],
        "count": head.count.tolist(),
        "support": [f"{support:.2%}" for support in head.support],
    }
    if isinstance(head, RuleTable):
        columns["confidence"] = [f"{confidence:.1%}" for confidence in head.confidence]
        columns["lift"] = [f"{lift:.2f}" for lift in head.lift]
    if len(results):
        rows = zip(*columns.values(), strict=True)
        title = f"{len(results):,} {results.noun}"
        make_console().print(make_table(list(columns), rows, title=title))
    if len(results) > len(head):
        print_message(f"These are the first {len(head)}. Use --top N, or -o FILE for all.")
