"""Keywords that several public functions share: their signatures and their documentation."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from arhide.errors import suggest_name
from arhide.layouts.options import ReadOptions

_PLACEHOLDER = re.compile(r"^( *)\{(\w+)\}$", re.MULTILINE)

_DATA_DOC = """
data : path, DataFrame, iterable of iterables, or a result of `read` or `sanitize`
    The transactions: a file ("-" is standard input), a directory or glob of partitions, a pandas,
    polars or Arrow frame, or a list of baskets.
"""
_SENSITIVE_DOC = """
sensitive : path, str, iterable of str or NamedRule, RuleTable or DataFrame
    The sensitive rules, such as "nappies ==> beer". They may use groups and `*` patterns.
"""
_THRESHOLDS_DOC = """
min_support : float, str or Fraction, optional
    The minimum support, such as 0.05 or "5%". Provide either this or `min_count`.
min_confidence : float, str or Fraction, optional
    The minimum confidence of a rule, such as 0.6 or "60%".
min_count : int, optional
    The minimum support, as a number of transactions.
max_length : int, optional
    The maximum number of items in a rule or itemset.
max_consequent : int, optional
    The maximum number of items in a rule's consequent.
"""
_MARGINS_DOC = """
support_margin, confidence_margin : float, str or Fraction, default 0
    How far below `min_support` and `min_confidence` the sensitive rules must be hidden.
"""
_ALLOW_WEAK_DOC = """
allow_weak : bool, default False
    Accept sensitive rules that are not strong, and skip those with an item that the data lacks.
"""
_CATALOG_DOC = """
catalog : path or DataFrame, optional
    A table of the items' names and groups. Rules can then use groups, such as "brand=own".
"""
_LEVEL_DOC = """
level : str, optional
    A column of `catalog`. Its groups are mined instead of the items.
"""
_FILTERS_DOC = """
min_lift : float, str or Fraction, optional
    The minimum lift of a rule.
items, lhs, rhs : item or iterable of items, optional
    A rule must have one of `items` on either side, one of `lhs` in its antecedent, and one of
    `rhs` in its consequent. Each may also be a group or a `*` pattern.
shape : {"one-one", "one-many", "many-one", "many-many"}, optional
    The numbers of items in the antecedent and in the consequent.
top : int, optional
    Return only this many rules, those that rank highest.
by : {"confidence", "lift", "support", "count"}, optional
    The measure to rank by. With `top`, the default is "confidence".
"""
_STOPWATCH_DOC = """
stopwatch : Stopwatch, optional
    Receives the duration of each phase, and can report progress.
"""
_READING_DOC = """
layout : {"fimi", "baskets", "long", "one-hot", "table"}, optional
    How the data is laid out. By default it is detected, if the data is unambiguous.
encoding : str, default "utf-8"
    The encoding of a text file.
separator : str, optional
    The character between cells, or "tab". By default it is detected.
header : bool, optional
    Whether the first row is a header. By default it is detected.
sheet : str, optional
    The sheet of a workbook. The default is the first.
transaction_column : str, int or a sequence of them, optional
    The column of ids, by name or by number from 1. Several columns form one key.
item_column : str or int, optional
    The column of items or of baskets, or a nested field such as "items.product".
item_separator : str, optional
    The text between the items in one cell, such as "|".
where : str, optional
    An SQL condition that selects the rows to read, such as "quantity > 0".
ignore_item : item or iterable of items, optional
    Items to exclude.
ignore_column : str, int or a sequence of them, optional
    Columns to exclude.
carry : str, int or a sequence of them, optional
    Columns to release beside the ids and items.
fold_case : bool, default False
    Merge the items that differ only in letter case. A release has the most frequent spelling.
cluster : str or distributed.Client, optional
    For partitioned data: "local", or a Dask scheduler. By default this process does the work.
"""


@dataclass
class _ClusterKeyword:
    cluster: Any = None


def expand_keywords[**Parameters, Result](
    *keyword_classes: type, **fragments: str
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Return a decorator that lists a function's `**keywords` in its signature and docstring.

    The decorated function raises TypeError for any other keyword, and suggests a similar one.

    Parameters
    ----------
    *keyword_classes
        Dataclasses whose fields are the accepted keywords.
    **fragments
        Docstring text. Each replaces a line of the docstring that has its name in braces.
    """

    def insert_fragment(placeholder: re.Match[str]) -> str:
        return textwrap.indent(fragments[placeholder[2]].strip(), placeholder[1])

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        parameters += [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for keyword_class in keyword_classes
            for parameter in inspect.signature(keyword_class).parameters.values()
        ]
        signature = signature.replace(parameters=parameters)

        @functools.wraps(function)
        def check_and_call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            for name in keywords.keys() - signature.parameters.keys():
                hint = suggest_name(name, signature.parameters)
                raise TypeError(f'{function.__name__}() has no keyword "{name}".{hint}')
            return function(*arguments, **keywords)

        check_and_call.__signature__ = signature  # type: ignore[attr-defined]
        check_and_call.__doc__ = _PLACEHOLDER.sub(insert_fragment, function.__doc__ or "")
        return check_and_call

    return decorate


def expand_read_keywords[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Apply `expand_keywords` with the reading options and the shared docstring fragments."""
    return expand_keywords(
        ReadOptions,
        _ClusterKeyword,
        data=_DATA_DOC,
        sensitive=_SENSITIVE_DOC,
        thresholds=_THRESHOLDS_DOC,
        margins=_MARGINS_DOC,
        allow_weak=_ALLOW_WEAK_DOC,
        catalog=_CATALOG_DOC,
        stopwatch=_STOPWATCH_DOC,
        reading=_READING_DOC,
        filters=_FILTERS_DOC,
        level=_LEVEL_DOC,
    )(function)
