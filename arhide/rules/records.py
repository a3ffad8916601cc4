"""Rules in records with named columns: frames, delimited text and JSON."""

import ast
import csv
import json
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

lazy import polars as pl

from arhide.errors import InputError
from arhide.model.rule import NamedRule
from arhide.rules.parser import RuleParser

type ParsedRules = Iterator[NamedRule | None]  # None stands for a rule that was skipped

# The columns that contain the rule, in the tables of arhide, Spark, mlxtend and arules.
_RULE_COLUMNS = (
    ("antecedent", "consequent"),
    ("antecedents", "consequents"),
    ("lhs", "rhs"),
    ("rules",),
    ("items",),
    ("itemsets",),
)
_METRIC_COLUMNS = frozenset({"support", "confidence", "count", "freq"})
_PYTHON_COLLECTION = re.compile(r"(?:frozenset)?\(.*\)|\[.*\]|\{['\"].*\}", re.DOTALL)
_STRING_OR_CONSTRUCTOR = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|\b(?:frozenset|np\.\w+)(?=\()"""
)
_NON_SPACE = re.compile(r"\S")


def find_rule_columns(header: Sequence[Any], *, require_metric: bool = True) -> list[int]:
    """Return the indices of the antecedent and consequent columns, or of the one rule column.

    With `require_metric`, one column such as `items` only counts beside a metric such as `count`.
    """
    names = [str(name).strip().casefold() for name in header]
    has_metric = not require_metric or not _METRIC_COLUMNS.isdisjoint(names)
    for columns in _RULE_COLUMNS:
        if {*columns} <= {*names} and (len(columns) == 2 or has_metric):
            return [names.index(column) for column in columns]
    return []


def parse_rule_frame(name: str, frame: pl.DataFrame, parser: RuleParser) -> ParsedRules:
    """Yield the rules or itemsets in the rows of `frame`. Errors cite it as `name`."""
    header = frame.columns
    if not (columns := find_rule_columns(header, require_metric=False)):
        raise InputError(f'{name}: it needs the columns "antecedent" and "consequent".')
    is_native = _is_native_header(header, columns)
    rows = zip(*(frame.to_series(index).to_list() for index in columns), strict=True)
    for row_number, cells in enumerate(rows, 1):
        yield parse_cells(cells, parser, f"{name}, row {row_number}", is_native=is_native)


def parse_delimited_rules(
    name: str, lines: Sequence[str], header_index: int, separator: str, parser: RuleParser
) -> ParsedRules:
    """Yield the rules of the delimited table whose header is `lines[header_index]`."""
    (_, header), *rows = _split_records(name, lines, header_index, separator)
    columns = find_rule_columns(header)
    for origin, cells in rows:
        # R writes a name before each row, with no header above it.
        offset = len(cells) == len(header) + 1 and cells[0].isdigit() and "{" in cells[1]
        if not columns or len(cells) - offset <= max(columns) or any(cells[len(header) + offset :]):
            raise InputError(
                f"{origin}: this row has {len(cells)} cells, and the header {len(header)}. "
                "Put a cell with several items in double quotes."
            )
        sides = [cells[index + offset] for index in columns]
        yield parse_cells(sides, parser, origin, is_native=_is_native_header(header, columns))


def parse_json_rules(name: str, text: str, parser: RuleParser) -> ParsedRules:
    """Yield the rules of a JSON document, or of JSON Lines."""
    records = (record for value in _decode_json(name, text) for record in _list_records(value))
    for entry_number, record in enumerate(records, 1):
        origin = f"{name}, entry {entry_number}"
        keys = list(record) if isinstance(record, Mapping) else []
        if not (columns := find_rule_columns(keys, require_metric=False)):
            raise InputError(f'{origin}: it needs "antecedent" and "consequent", or "items".')
        yield _parse_collections([record[keys[index]] for index in columns], parser, origin)


def parse_cells(
    cells: Sequence[Any], parser: RuleParser, origin: str, *, is_native: bool = False
) -> NamedRule | None:
    """Parse a rule from two cells, or a rule or itemset from one. A cell is text or a list."""
    if not all(isinstance(cell, str) for cell in cells):
        return _parse_collections(cells, parser, origin)
    texts = [cell.strip() for cell in cells]
    if all(collections := list(map(_parse_python_collection, texts))):
        return _parse_collections(collections, parser, origin)
    if len(texts) == 2:
        return parser.parse_sides(texts[0], texts[1], origin, is_native=is_native)
    if is_native:
        return parser.parse_sides(None, texts[0], origin, is_native=True)
    return parser.parse_rule(texts[0], origin)


def _is_native_header(header: Sequence[str], columns: Sequence[int]) -> bool:
    """Return whether `header` is one that arhide writes."""
    names = [header[index] for index in columns]
    is_match = names in (["antecedent", "consequent"], ["items"])
    return is_match and "count" in header and columns[0] == 0


def _parse_collections(sides: Sequence[Any], parser: RuleParser, origin: str) -> NamedRule | None:
    """Build a rule from two collections of items, or an itemset from one."""
    for side in sides:
        if not (_is_collection(side) and len(side)) or any(map(_is_collection, side)):
            raise InputError(f"{origin}: each side of a rule must be a list of one or more items.")
    *antecedents, consequent = (tuple(sorted(map(str, side))) for side in sides)
    antecedent = antecedents[0] if antecedents else ()
    return parser.resolver.resolve_rule(NamedRule(antecedent, consequent, origin))


def _is_collection(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


def _parse_python_collection(text: str) -> Any:
    """Return the collection whose `repr` is `text`, as pandas saves it, or None.

    >>> [*map(_parse_python_collection, ["frozenset({np.int64(7)})", "('a', 'b')", "(a)"])]
    [{7}, ('a', 'b'), None]
    """
    if not _PYTHON_COLLECTION.fullmatch(text):
        return None
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
    ):
        value = ast.literal_eval(_STRING_OR_CONSTRUCTOR.sub(r"\1", text))
        # [1] is more likely to be a label than a list.
        if isinstance(value, tuple | set) or (isinstance(value, list) and "'" in text):
            return value
    return None


def _split_records(
    name: str, lines: Sequence[str], start: int, separator: str
) -> Iterator[tuple[str, list[str]]]:
    """Yield the origin and cells of each non-blank row. It uses `csv` to avoid importing polars."""
    # R escapes a quote with a backslash, unless it writes CSV.
    unescaped = [
        re.sub(r'(?<=[^\\])\\"(?=.*\})', '""', line) if '"{' in line else line
        for line in lines[start:]
    ]
    reader = csv.reader(unescaped, delimiter=separator, skipinitialspace=True, strict=True)
    line_number = start + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield f"{name}, line {line_number}", cells
            line_number = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line_number}: a quote is not closed, or text follows it ({error}). "
            'Put the entire cell in quotes, and write a quote inside it as "".'
        ) from None


def _decode_json(name: str, text: str) -> Iterator[Any]:
    """Yield the consecutive JSON values in `text`, with numbers as text."""
    decoder, offset = json.JSONDecoder(parse_int=str, parse_float=str), 0
    while start := _NON_SPACE.search(text, offset):
        try:
            value, offset = decoder.raw_decode(text, start.start())
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{name}: this is not valid JSON ({error}). Correct it.") from None
        yield value


def _list_records(value: Any) -> list[Any]:
    """Return the records of a JSON value: a record, a list, or pandas' mapping of columns."""
    if isinstance(value, dict) and all(isinstance(column, dict) for column in value.values()):
        index = dict.fromkeys(key for column in value.values() for key in column)
        return [{name: column.get(key) for name, column in value.items()} for key in index]
    return value if isinstance(value, list) else [value]
