"""Parse the text form of templates and interval rules."""

import re
from collections.abc import Iterator

from arhide.errors import InputError, MessageLike, Option, suggest_name
from arhide.intervals.columns import DECIMAL_MARKS, parse_number
from arhide.intervals.rules import IntervalCondition, IntervalRule, Template
from arhide.intervals.table import RankedColumn, RankedTable, resolve_name

EXAMPLE_RULE = "alcohol in [10.5, 14] ==> quality in [6, 8]"
EXAMPLE_TEMPLATE = "alcohol, pH ==> quality"

_ENCLOSED = r'"[^"]*"|\[[^\]]*\]'  # a delimiter inside quotes or brackets is literal text
_COMMENT = r"#"
_ARROW = r"={1,2}>|-{1,2}>|[→⇒]"
_AND = r"[,&]|(?<=\s)(?i:and)(?=\s)"
_NAME = r'(?P<name>"(?:[^"]|"")*"|[^"=<>]+?)'
_INTERVAL = re.compile(rf"{_NAME}\s*(?:\s(?i:in)|∈)\s*\[(?P<bounds>[^\[\]]*)\]")
_COMPARISON = re.compile(rf"{_NAME}\s*(?P<operator>[<>=]?=|[≤≥])\s*(?P<value>\S.*)")


def parse_rules(
    file_name: str, text: str, table: RankedTable
) -> Iterator[tuple[IntervalRule, str]]:
    """Yield each rule of `text` with its location. Empty lines and # comments are skipped."""
    for line_number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if _split_text(line, _COMMENT)[0]:
            location = f"{file_name}, line {line_number}"
            yield parse_rule(line, table, location), location


def parse_rule(text: str, table: RankedTable, location: str) -> IntervalRule:
    antecedent, consequent = (
        tuple(_parse_condition(term, table, location) for term in side)
        for side in _split_sides(text, location, EXAMPLE_RULE)
    )
    rule = IntervalRule(antecedent, consequent)
    _check_distinct_columns(rule.template, location)
    return rule


def parse_template(text: str, table: RankedTable) -> Template:
    location = t"{Option('templates', text)}"
    antecedent, consequent = (
        tuple(table.resolve_column(_unquote(term), location).name for term in side)
        for side in _split_sides(text, location, EXAMPLE_TEMPLATE)
    )
    template = Template(antecedent, consequent)
    _check_distinct_columns(template, location)
    return template


def parse_columns(text: str, table: RankedTable, option: str) -> list[RankedColumn]:
    """Return the columns in `text`: one name or a comma-separated list, the value of `option`."""
    names = [text] if text in table.columns else _split_text(text, ",")
    return [table.resolve_column(_unquote(name), t"{Option(option)}") for name in names]


def _split_text(text: str, delimiter_pattern: str) -> list[str]:
    fields, start = [], 0
    for match in re.finditer(f"{_ENCLOSED}|({delimiter_pattern})", text):
        if match[1]:
            fields.append(text[start : match.start()])
            start = match.end()
    return [field.strip() for field in (*fields, text[start:])]


def _split_sides(text: str, location: MessageLike, example: str) -> list[list[str]]:
    """Return the terms of the antecedent and of the consequent."""
    without_comment = _split_text(text, _COMMENT)[0]
    sides = [_split_text(side, _AND) for side in _split_text(without_comment, _ARROW)]
    if len(sides) != 2 or not all(map(all, sides)):
        raise InputError(
            t"{location}: expected one ==> with columns on both sides, as in: {example}"
        )
    return sides


def _check_distinct_columns(template: Template, location: MessageLike) -> None:
    for name in template.columns:
        if template.columns.count(name) > 1:
            raise InputError(t'{location}: column "{name}" occurs twice. Name each column once.')


def _unquote(text: str) -> str:
    return text[1:-1].replace('""', '"') if re.fullmatch(r'".*"', text) else text


def _parse_condition(text: str, table: RankedTable, location: str) -> IntervalCondition:
    match = _INTERVAL.fullmatch(text) or _COMPARISON.fullmatch(text)
    if not match:
        raise InputError(
            f'{location}: cannot parse "{text}". Write NAME in [LOW, HIGH], NAME >= LOW, '
            'NAME <= HIGH or NAME = VALUE, and put a name with a comma or "and" in double quotes.'
        )
    column, fields = table.resolve_column(_unquote(match["name"]), location), match.groupdict()
    location = f'{location}, column "{column.name}"'
    if column.labels is not None:
        if fields.get("operator") not in ("=", "=="):
            raise InputError(f"{location}: the column contains text. Write {column.name} = LABEL.")
        return _parse_equality(column.name, column.labels, _unquote(fields["value"]), location)
    if "bounds" in fields:
        low, high = _parse_bounds(fields["bounds"], location)
    else:
        low = high = _parse_bound(fields["value"], location)
        if fields["operator"] in ("<=", "≤"):
            low = float(column.sorted_values.min(initial=low))
        if fields["operator"] in (">=", "≥"):
            high = float(column.sorted_values.max(initial=high))
    return IntervalCondition(column.name, low, high)


def _parse_equality(
    column: str, labels: tuple[str, ...], raw_label: str, location: str
) -> IntervalCondition:
    label = resolve_name(raw_label, labels)
    if label not in labels:
        raise InputError(
            f'{location}: no row has the value "{label}".{suggest_name(label, labels)}'
        )
    return IntervalCondition(column, labels.index(label), labels.index(label), label)


def _parse_bounds(text: str, location: str) -> tuple[float, float]:
    for delimiter_pattern in (";", r",\s", ","):
        if len(bounds := re.split(delimiter_pattern, text)) == 2:
            low, high = (_parse_bound(bound, location) for bound in bounds)
            if low > high:
                raise InputError(f"{location}: [{text}] is empty. Put the lower bound first.")
            return low, high
    raise InputError(f"{location}: [{text}] must have two bounds, as in [10.5, 14] or [10,5; 14].")


def _parse_bound(text: str, location: str) -> float:
    """A point is a decimal mark, and so is a comma that cannot be a thousands separator."""
    with_point, with_comma = (parse_number(text, mark) for mark in DECIMAL_MARKS)
    value = with_comma if with_point is None else with_point
    if value is None or ("," in text and None not in (with_point, with_comma)):
        cause = "is not a number" if value is None else "has an ambiguous decimal mark"
        raise InputError(f'{location}: "{text.strip()}" {cause}. Write numbers as in 1234.5.')
    return value
