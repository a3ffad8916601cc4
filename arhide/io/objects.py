"""Columns built from Python objects, whose types may be mixed or nested."""

import datetime
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from arhide.errors import InputError
from arhide.io.values import MAX_EXACT_INTEGER, split_into_lists
from arhide.model.database import make_natural_key

_MAX_NESTING_DEPTH = 8  # deeper values are stored as JSON text
_MAX_FIELD_COUNT = 200  # objects with more distinct keys are stored as JSON text
_SEQUENCE_TYPES = (list, tuple, set, frozenset, np.ndarray)
_SCALAR_TYPES = {int, float, bool, bytes, Decimal, datetime.timedelta}
_SCALAR_TYPES |= {datetime.date, datetime.datetime, datetime.time}


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or the NA or NaT of pandas."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def build_series(
    values: Sequence[Any], typed_values: dict[str, object] | None = None, depth: int = 0
) -> pl.Series:
    """Return `values` in one polars type if that changes none of them, and otherwise as text.

    Lists become List, and dictionaries Struct. In the text case, `typed_values` receives the
    original of each value that was not a string; `restore_values` is the inverse.

    >>> build_series([1, 2.5]).to_list(), build_series([1, "A2", None]).to_list()
    ([1.0, 2.5], ['1', 'A2', None])
    """
    types = set(map(type, values)) - {NoneType}
    if not types <= {str, int, bool, list, dict}:
        values = [
            None if is_missing(value) else value.item() if isinstance(value, np.generic) else value
            for value in values
        ]
        types = set(map(type, values)) - {NoneType}
    if types <= {str}:
        return pl.Series(values, dtype=pl.String)
    if depth < _MAX_NESTING_DEPTH and all(issubclass(kind, _SEQUENCE_TYPES) for kind in types):
        lists = [() if value is None else _sort_if_set(value) for value in values]
        elements = build_series(list(chain.from_iterable(lists)), typed_values, depth + 1)
        return _copy_nulls(split_into_lists(elements, np.fromiter(map(len, lists), int)), values)
    if depth < _MAX_NESTING_DEPTH and types == {dict}:
        objects = [value or {} for value in values]
        if 0 < len(keys := dict.fromkeys(chain.from_iterable(objects))) <= _MAX_FIELD_COUNT:
            fields = {
                str(key): build_series([entry.get(key) for entry in objects], None, depth + 1)
                for key in keys
            }
            return _copy_nulls(pl.DataFrame(fields).to_struct(), values)
    if types == {int, float} and _has_exact_floats(values):
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if len(types) == 1 and types <= _SCALAR_TYPES:
        with suppress(OverflowError, TypeError, pl.exceptions.PolarsError):
            return pl.Series(values)
    texts = list(map(format_value, values))
    if typed_values is not None:
        typed_values |= {
            text: value for text, value in zip(texts, values, strict=True) if text and text != value
        }
    return pl.Series(texts, dtype=pl.String)


def restore_values(values: Iterable[Any], typed_values: Mapping[str, object]) -> list[Any]:
    """Replace each text in `values` by the typed value that it stands for, if there is one."""
    return [
        restore_values(value, typed_values)
        if isinstance(value, list)
        else typed_values.get(value, value)
        if isinstance(value, str)
        else value
        for value in values
    ]


def build_baskets(baskets: Iterable[Any]) -> pl.Series:
    """Return `baskets` as one column of lists. The items of a set are sorted."""
    items: list[object] = []
    lengths = []
    for basket in baskets:
        if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
            raise InputError(f"a basket must be a list of items; got {repr(basket)[:40]}.")
        previous_count = len(items)
        items.extend(_sort_if_set(basket))
        lengths.append(len(items) - previous_count)
    if (cells := build_series(items)).dtype.is_nested():
        cells = pl.Series(list(map(str, items)))
    return split_into_lists(cells, np.array(lengths, np.int64))


def _copy_nulls(cells: pl.Series, values: Sequence[object]) -> pl.Series:
    """Return `cells`, with null wherever `values` has None."""
    is_present = pl.Series([value is not None for value in values])
    return pl.select(pl.when(is_present).then(cells)).to_series()


def _sort_if_set(values: Any) -> Any:
    if isinstance(values, set | frozenset):
        return sorted(values, key=lambda value: make_natural_key(str(value)))
    return values


def _has_exact_floats(numbers: Sequence[float | None]) -> bool:
    """Return whether every integer among `numbers` is also a float."""
    large = {type(number): number for number in numbers if abs(number or 0) >= MAX_EXACT_INTEGER}
    if len(large) > 1:
        raise InputError(
            f"the float {large[float]!r} may be a rounded integer, since the column also has "
            f"integers such as {large[int]}. Write these values as strings."
        )
    return int not in large


def format_value(value: object) -> str | None:
    """Return the text that `values.format_cells` gives to `value` in a column of its type."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=format_value)
    if isinstance(value, float | datetime.datetime):
        return str(value).removesuffix(".0").removesuffix(" 00:00:00")
    return None if value is None else str(value)
