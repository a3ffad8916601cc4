"""Rules as R, Spark and pandas print them on a console.

Spark and pandas truncate long cells and long tables. Such a listing is rejected, because the rules
that it omits would not be hidden.
"""

import re
from collections.abc import Iterable, Sequence

from arhide.errors import InputError
from arhide.rules.parser import RuleParser
from arhide.rules.records import ParsedRules, find_rule_columns, parse_cells

type NumberedLines = Sequence[tuple[int, str]]

ARULES_ROW = re.compile(r"\s*\[(\d+)\](.*)", re.DOTALL)

_NUMBER = r"(?:[-+]?\d[\d.]*+(?:[eE][-+]?\d+)?|-?inf|NaN)"
_GAP = r"[\s|]++"
_SET_START, _SET_END = r"(?:frozenset\(\{|[(\[])", r"(?:\}\)|[)\]])"
_METRIC_NAME = (
    r"(?:(?:antecedent|consequent) support|support|confidence|lift|representativity|leverage"
    r"|conviction|zhangs_metric|jaccard|certainty|kulczynski)"
)
# Sets of items, between an index and metrics. pandas prints ... for omitted metrics.
_LISTING_ROW = re.compile(
    rf"(?:{_NUMBER}{_GAP})*+{_SET_START}(.*?){_SET_END}(?:{_GAP}(?:{_NUMBER}|\.\.\.))*+"
)
_SET_BOUNDARY = re.compile(rf"{_SET_END}{_GAP}{_SET_START}")
# A border, a blank line, the wrapped metrics of a wide frame, or its footer.
_LISTING_DECORATION = re.compile(
    rf"[-+]+|(?:(?:{_NUMBER}|{_METRIC_NAME}|\\)(?:\s+|$))*+|\[\d+ rows x \d+ columns\]"
)


def join_arules_rows(lines: Iterable[tuple[int, str]]) -> NumberedLines:
    """Join the lines over which R wraps one rule, and drop the repeated column names."""
    rows: dict[int, str] = {}  # by the number of the first line
    first_line_by_row: dict[str, int] = {}  # by R's row number
    first_line = 0
    for line_number, line in lines:
        words = line.split()
        if row := ARULES_ROW.match(line):
            first_line = first_line_by_row.setdefault(row[1], line_number)
            rows[first_line] = f"{rows.get(first_line, '')} {row[2].strip()}"
        elif words[:1] in (["lhs"], ["items"]):  # the header of another listing
            first_line_by_row = {}
        elif rows[first_line].count("{") > rows[first_line].count("}"):
            rows[first_line] += f" {line.strip()}"
        elif not all(re.fullmatch(r"[A-Za-z]\w*", word) for word in words):
            rows[line_number] = line
    return list(rows.items())


def is_listing_header(line: str) -> bool:
    """Return whether `line` is the header of a table that Spark, or pandas for mlxtend, printed."""
    return bool(re.match(r"\|\s*(antecedent|items)\||antecedents |support\s+itemsets", line))


def parse_listing(name: str, lines: NumberedLines, parser: RuleParser) -> ParsedRules:
    """Yield the rules or itemsets of a printed table. The first of `lines` is its header."""
    side_count = len(find_rule_columns(re.split(_GAP, lines[0][1])))
    for line_number, line in lines[1:]:
        origin, text = f"{name}, line {line_number}", line.strip().strip("| ")
        if _LISTING_DECORATION.fullmatch(text):
            continue
        row = _LISTING_ROW.fullmatch(text)
        sides = _SET_BOUNDARY.split(row[1]) if row else []
        if not sides or len(sides) != side_count or any("..." in side for side in sides):
            raise InputError(
                f"{origin}: this is not a complete row of the table. pandas and Spark truncate "
                "what they print, so save the rules as JSON, CSV or Parquet."
            )
        yield parse_cells(["{" + side + "}" for side in sides], parser, origin)
