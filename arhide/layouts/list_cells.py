"""Text cells that contain a list in brackets, as JSON, Python or PostgreSQL write it."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from arhide.io.values import infer_type

_ELEMENT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s"'\[\]{}][^,\[\]{}]*"""
_NULLS = frozenset({"null", "None", "nan", "NULL", "NaN"})

LIST_PATTERN = rf"^\s*[\[{{(]\s*(?:(?:{_ELEMENT})[,\s]*)*[\]}})],?\s*$|^\s*$"


def contains_lists(cells: Sequence[str]) -> bool:
    """Return whether most of the non-blank sample `cells` are in brackets, and are not objects."""
    list_count = sum(cell[:1] + cell.rstrip(",")[-1:] in ("[]", "{}", "()") for cell in cells)
    return 2 * list_count > sum(map(bool, cells)) and not contains_objects(cells)


def contains_objects(cells: Sequence[str]) -> bool:
    """Return whether sample `cells` are JSON objects, or lists of them."""
    return any(re.match(r"""\[?\s*\{\s*["'][^"']*["']\s*:""", cell) for cell in cells)


def split_lists(cells: pl.Series) -> pl.Series:
    """Return the elements of each cell, with their quotes."""
    return cells.str.replace_all(r"^\s*[\[{(]|[\]})],?\s*$", "").str.extract_all(_ELEMENT)


def parse_elements(elements: pl.Series) -> pl.Series:
    r"""Return the values of list elements: integers if all are such, and otherwise text.

    >>> parse_elements(pl.Series([r'"caf\u00e9"', "'tea'", "7", "null"])).to_list()
    ['café', 'tea', '7', None]
    """
    if (numbers := infer_type(elements)).dtype.is_integer():
        return numbers
    distinct = elements.unique().drop_nulls()
    return elements.replace(
        distinct, pl.Series(list(map(_parse_element, distinct)), dtype=pl.String)
    )


def _parse_element(element: str) -> str | None:
    if element[0] not in "\"'":
        return None if element.strip() in _NULLS else element
    with suppress(ValueError, SyntaxError):
        return str((json.loads if element[0] == '"' else ast.literal_eval)(element))
    return element[1:-1]
