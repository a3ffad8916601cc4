"""SQL expressions over the columns of one row, for the options `where` and `value`.

polars parses and executes the SQL. This module types the columns and checks each comparison, since
polars would compare a date with a number, rank NaN above every number, or let an integer overflow,
all without an error.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, product
from typing import Any

import polars as pl

from arhide.errors import InputError, Option
from arhide.io.codes import factorize
from arhide.io.values import format_labels, is_text

type Node = dict[str, Any]  # an expression in the JSON form of polars

_MAX_TYPING_COUNT = 64  # of the combinations of column types that are tried
_QUOTED = r"""'[^']*'|"[^"]*\""""
_MULTI_ROW_CAUSE = "it must use one row at a time, without an aggregate, a window or a subquery"
_INVALID_SYNTAX = {
    r"\(\s*select\b|\)\s*over\b|\bcount\s*\(": _MULTI_ROW_CAUSE,
    r"\b(\d{4}-\d\d?-\d\d?|\d+/\d\d?/\d{2,4}|\d\d?-\d\d?-\d{4})\b": (
        "a date without quotes is arithmetic; write a date as '2024-03-15'"
    ),
    r"'[^']*\d:\d\d[\d:.]* ?(Z|UTC|[-+][\d:]+)'": "times are local times; omit the time zone",
}

_MISSING = r"(?i)^(|na|n/a|#n/a|nan|null|none|<na>|\\n)$"
_DECIMAL_COMMA = r",(\d{1,2}|\d{4,})$|^-?0,"  # in 1,234 the comma may separate thousands
_ISO_TIMESTAMP = r"^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:Z|UTC|[-+][\d:]+)?)?$"
# Text whose alphabetical order is not its real order: an amount, or a date that is not ISO 8601.
_UNSORTABLE = r"^[-+$€£¥ ]*\d[\d.,/: -]*([%€]|[AP]M)?$|^\d+[- ]\pL{3,9}[- ]\d|^\pL{3,9} \d+, \d"
_SORTABLE = r"^\d{4}-\d\d(-|$)|^\d\d:\d\d[\d:.]*$"


class _ExpressionError(Exception):
    """The expression is invalid, at least for the types that were tried. The text is a clause."""


class SqlExpression:
    """A parsed expression. `option` is the keyword that supplied `sql`, for error messages."""

    def __init__(self, sql: str, option: str, table_names: Sequence[str] = ()) -> None:
        self.sql, self.option = sql, option
        with self._translate_errors():
            for pattern, cause in _INVALID_SYNTAX.items():
                if any(
                    match["error"]
                    for match in re.finditer(rf"(?P<error>{pattern})|{_QUOTED}", sql, re.IGNORECASE)
                ):
                    raise _ExpressionError(cause)
            # SQL would take the column name items.price for a field of the column items.
            expression = pl.sql_expr(
                re.sub(
                    rf"{_QUOTED}|(\w+(?:\.\w+)+)",
                    lambda match: f'"{match[1]}"' if match[1] in table_names else match[0],
                    sql,
                )
            )
            self._tree = expression.meta.serialize(format="json")
            # Without a format, polars would guess whether 03/04/2024 starts with the day.
            self._tree = self._tree.replace('"format":null', '"format":"%F"')
            if alias := json.loads(self._tree).get("Alias"):
                raise _ExpressionError(f'"{alias[1]}" follows the end of the expression')
        self.column_names = list(dict.fromkeys(expression.meta.root_names()))

    def evaluate(self, columns: Mapping[str, pl.Series], dtype: type[pl.DataType]) -> pl.Series:
        """Return the Boolean or Float64 value in each row of `columns`. Null becomes false or 0.

        Each column has its inferred type, or is text if only that makes the expression valid.
        """
        typings = product(*map(_list_typings, columns.values()))
        errors: list[InputError] = []
        for typing in islice(typings, _MAX_TYPING_COUNT):
            try:
                return self._evaluate_frame(
                    pl.DataFrame(dict(zip(columns, typing, strict=True))), dtype
                )
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _evaluate_frame(self, frame: pl.DataFrame, dtype: type[pl.DataType]) -> pl.Series:
        with self._translate_errors():
            root = json.loads(self._tree, object_hook=partial(_check_node, frame))
            result = frame.with_columns(_to_expression(root).alias("\0"))["\0"]
            if _get_kind(result) != ("condition" if dtype == pl.Boolean else "number"):
                raise _ExpressionError(f"its result has the wrong type: {_get_kind(result)}")
            if result.dtype.is_float() and result.is_infinite().any():
                raise _ExpressionError("it is infinite in some rows")
        return result.cast(pl.Float64).fill_nan(0).fill_null(0).cast(dtype)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (_ExpressionError, pl.exceptions.PolarsError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                t'{Option(self.option)} "{self.sql}": {cause}.',
                """In SQL, text and dates have 'single quotes', and names "double quotes".""",
            ) from None


def _list_typings(cells: pl.Series) -> list[pl.Series]:
    """Return `cells` in their inferred type, and text also as its labels."""
    if is_text(cells):
        codes, distinct = factorize(cells)
        labels = format_labels(distinct).replace("", None)
        typed = _parse_texts(labels)
        typings = [labels] if is_text(typed) else [typed, labels]
        has_codes = labels.str.contains(r"^0\d+$").any()  # '007' does not equal '7'
        return [values.gather(codes) for values in (typings[::-1] if has_codes else typings)]
    if cells.dtype.is_integer() or getattr(cells.dtype, "scale", None) == 0:
        return [cells.cast(pl.Int128)]  # so that a product does not overflow
    if cells.dtype.is_numeric() and cells.dtype != pl.Float64:
        cells = cells.cast(pl.String).cast(pl.Float64)  # through text, 0.1 remains 0.1
    if cells.dtype == pl.Datetime:
        return [cells.dt.replace_time_zone(None)]
    return [cells.fill_nan(None) if cells.dtype.is_float() else cells]


def _parse_texts(labels: pl.Series) -> pl.Series:
    """Return `labels` as integers, floats, Booleans or local times, if they all are such."""
    texts = labels.str.replace(_MISSING, "").replace("", None)
    has_comma = texts.str.contains(_DECIMAL_COMMA).any() and not texts.str.contains(r"\.").any()
    date, minutes, seconds = texts.str.extract_groups(_ISO_TIMESTAMP).struct.unnest()
    timestamps = date + " " + minutes.fill_null("00:00") + seconds.fill_null(":00")
    candidates = [
        texts.cast(pl.Int128, strict=False),
        (texts.str.replace(",", ".") if has_comma else texts).cast(pl.Float64, strict=False),
        texts.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None),
        timestamps.str.to_datetime("%F %T%.f", time_unit="us", strict=False),
    ]
    return next((values for values in candidates if values.count() == texts.count()), labels)


def _check_node(frame: pl.DataFrame, node: Node) -> Node:
    """Return `node`, whose children are checked, with the operands of a comparison converted."""
    body = node.get("BinaryExpr") or node.get("Function") or {}
    operation = str(body.get("op") or body.get("function"))
    if re.fullmatch(r"(Not)?Eq.*|[LG]t(Eq)?", operation):
        is_ordering = operation[0] in "LG"
        body["left"], body["right"] = _unify(frame, [body["left"], body["right"]], is_ordering)
    elif "IsIn" in operation:
        body["input"] = _unify(frame, body["input"], is_ordering=False)
    elif (
        (body or "Agg" in node)
        and (expression := _to_expression(node)).meta.root_names()
        and frame.clear(2).select(expression).height < 2
    ):
        raise _ExpressionError(_MULTI_ROW_CAUSE)
    return node


def _unify(frame: pl.DataFrame, nodes: list[Node], is_ordering: bool) -> list[Node]:
    """Give quoted literals the type of the other operand, and reject operands of unlike types."""
    expressions = list(map(_to_expression, nodes))
    operands = [frame.select(expression).to_series() for expression in expressions]
    for index, (cells, other) in enumerate((operands, operands[::-1])):
        is_list = cells.dtype == pl.List  # the right side of IN
        cells = cells.explode(empty_as_null=False) if is_list else cells
        if is_text(cells) and _get_kind(other) != "text" and "Literal" in nodes[index]:
            cells = _parse_texts(cells)
            expressions[index] = pl.lit(cells.implode() if is_list else cells).first()
        elif cells.dtype.is_float() and not is_list:
            expressions[index] = expressions[index].fill_nan(None)
        operands[index] = cells
    kinds = set(map(_get_kind, operands)) - {"null"}
    texts = pl.concat([pl.Series(dtype=pl.String), *filter(is_text, operands[::-1])]).unique(
        maintain_order=True
    )
    # A Boolean column may equal 1, but 1 < a < 3 must not compare the condition `1 < a` with 3.
    if len(kinds) > 1 and (
        is_ordering or kinds != {"condition", "number"} or "Column" not in nodes[0]
    ):
        examples = texts.filter(texts.cast(pl.Float64, strict=False).is_null()).drop_nulls()
        example = f', such as "{examples[0][:40]}"' if len(examples) else ""
        raise _ExpressionError(
            f"it compares values of unlike types: {' and '.join(sorted(kinds))}{example}"
        )
    is_sortable = texts.str.contains(_SORTABLE) | texts.str.contains(_MISSING)
    unsortable = texts.filter(texts.str.contains(_UNSORTABLE) & ~is_sortable)
    if len(unsortable) and (is_ordering or texts.str.contains(_ISO_TIMESTAMP).any()):
        raise _ExpressionError(
            f'"{unsortable[0][:40]}" would be compared alphabetically. Write a date as '
            "'2024-03-15', and parse a column of other dates with strptime(column, '%m/%d/%Y')"
        )
    return [json.loads(expression.meta.serialize(format="json")) for expression in expressions]


def _get_kind(cells: pl.Series) -> str:
    """Return the name of the group of types with which that of `cells` can be compared."""
    dtype = cells.dtype.inner if isinstance(cells.dtype, pl.List) else cells.dtype
    if dtype.is_numeric():
        return "number"
    kinds: dict[Any, str] = {
        pl.Boolean: "condition",
        pl.String: "text",
        pl.Date: "date",
        pl.Datetime: "date",
    }
    return kinds.get(dtype.base_type(), str(dtype.base_type()).lower())


def _to_expression(node: Node) -> pl.Expr:
    return pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")
