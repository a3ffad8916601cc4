"""Reading a rule file, with detection of its format."""

import csv
import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from arhide.errors import InputError, Option
from arhide.io.source import NoTransactionsError, PathLike, Source
from arhide.rules import printed, records
from arhide.rules.parser import ARROW, RuleParser
from arhide.rules.records import ParsedRules
lazy from arhide.io.table import read_table

_PARQUET_OR_WORKBOOK_MAGIC = b"PAR1\x15", b"PK\x03\x04"
_JSON_START = re.compile(r'\s*(?:\[\s*(?:\{|\]\s*$)|\{\s*"[^"]*"\s*:)')
_WEKA_HEADING = re.compile(r"Best rules found:|FPGrowth found \d+ rules.*")
_SEPARATORS = "\t;,|"
_MAX_PREAMBLE_LINES = 10
_MAX_HEADER_LENGTH = 1000


def read_rule_file(path: PathLike, parser: RuleParser, encoding: str = "utf-8") -> ParsedRules:
    """Yield the rules and itemsets of a file, with None for each one that `parser` skips.

    Parameters
    ----------
    path
        A file, ``"-"`` for standard input, or a directory of files such as Spark writes.
    parser
        The parser, which knows the dataset's items.
    encoding
        The dataset's encoding. A text file can be in this encoding or in UTF-8.
    """
    if path != "-" and os.path.isdir(path):
        for file in _list_rule_files(path):
            with suppress(NoTransactionsError):  # Spark also writes its empty partitions
                yield from read_rule_file(file, parser, encoding)
        return
    source = Source.open(path)
    if not next(source.iter_bytes(), b"").startswith(_PARQUET_OR_WORKBOOK_MAGIC):
        yield from parse_rule_text(source.name, decode_rule_file(source, encoding), parser)
    elif (table := read_table(source)).width > 1 or table.has_schema:
        yield from records.parse_rule_frame(source.name, table.frame, parser)
    else:  # a sheet with a rule typed in each cell of one column
        cells = read_table(source, has_header=False).frame.to_series()
        yield from _parse_lines(source.name, list(map(str, cells)), parser)


def decode_rule_file(source: Source, encoding: str) -> str:
    """Return the text of `source`, which is in UTF-8 or in the dataset's `encoding`."""
    content = source.read_bytes()
    for candidate in dict.fromkeys(["utf-8", encoding]):
        with suppress(UnicodeError):
            if "\0" not in (text := content.decode(candidate)):
                return text.removeprefix("\ufeff")
    raise InputError(
        t"{source.name}: this is not {encoding} text. Save it as UTF-8 or, if the data has the "
        t"same encoding, name that with {Option('encoding')}."
    )


def parse_rule_text(name: str, text: str, parser: RuleParser) -> ParsedRules:
    """Yield the rules and itemsets in `text`. Errors cite it as `name`."""
    if _JSON_START.match(text):
        return records.parse_json_rules(name, text, parser)
    return _parse_lines(name, io.StringIO(text, newline="").readlines(), parser)


def _list_rule_files(directory: PathLike) -> list[Path]:
    """Return the files in `directory`. As in Spark, a name that starts with . or _ is skipped."""
    if Path(directory, "_temporary").exists():
        raise InputError(f"{directory}: it has _temporary, so it is incomplete. Save it again.")
    return sorted(Path(directory).glob("[!._]*"))


def _parse_lines(name: str, lines: Sequence[str], parser: RuleParser) -> ParsedRules:
    """Select a parser by the header among the first lines. With no header, each line is a rule."""
    numbered = list(enumerate(lines, 1))
    for index, line in enumerate(lines):
        if _WEKA_HEADING.fullmatch(line.strip()):
            return _parse_rule_lines(name, numbered[index + 1 :], parser)
    for index, line in enumerate(lines[:_MAX_PREAMBLE_LINES]):
        text = line.strip()[:_MAX_HEADER_LENGTH]
        if text.startswith("#"):
            continue
        if ARROW.search(text) or parser.list_parses(text):
            break
        if printed.is_listing_header(text):
            return printed.parse_listing(name, numbered[index:], parser)
        if separator := _detect_separator(text):
            return records.parse_delimited_rules(name, lines, index, separator, parser)
        words = text.replace('"', "").split()
        if records.find_rule_columns(words) or words == ["lhs"]:  # as arules prints and writes
            rows = numbered[index + 1 :]
            is_printed = rows and printed.ARULES_ROW.match(rows[0][1])
            return _parse_rule_lines(
                name, printed.join_arules_rows(rows) if is_printed else rows, parser
            )
    return _parse_rule_lines(name, numbered, parser)


def _detect_separator(line: str) -> str | None:
    """Return the separator with which `line` is the header of a table of rules, or None."""
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            if records.find_rule_columns(next(csv.reader([line], delimiter=separator), [])):
                return separator
    return None


def _parse_rule_lines(name: str, lines: printed.NumberedLines, parser: RuleParser) -> ParsedRules:
    for line_number, line in lines:
        text, origin = line.strip(), f"{name}, line {line_number}"
        if text.startswith("#"):
            if parser.starts_with_item(text):
                raise InputError(
                    f"{origin}: this can be a comment, or start with an item. Put the item in "
                    "double quotes, or write ## before a comment."
                )
        elif text.strip(",; \t"):
            yield parser.parse_rule(text, origin)
