"""Validation of arguments. Each function takes the Python keyword that its error should name."""

import math
import re
from collections.abc import Collection, Iterable
from fractions import Fraction
from numbers import Integral
from typing import Any

from arhide.errors import InputError, Option

_DECIMAL = re.compile(r"\d{1,9}(\.\d{0,20})?|\.\d{1,20}", re.ASCII)


def check_choice(keyword: str, value: str, choices: Collection[str]) -> None:
    """Raise InputError unless `value` is one of `choices`."""
    if value not in choices:
        raise InputError(t'{Option(keyword)} must be one of {", ".join(choices)}; got "{value}".')


def check_range(keyword: str, value: float, minimum: float, maximum: float = math.inf) -> None:
    """Raise InputError unless `minimum <= value <= maximum`."""
    if not minimum <= value <= maximum:
        allowed = f"at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
        raise InputError(t"{Option(keyword)} must be {allowed}; got {value}.")


def check_positive(keyword: str, value: int | None) -> None:
    """Raise InputError unless `value` is None or a positive integer."""
    if value is not None and not (isinstance(value, Integral) and value >= 1):
        raise InputError(t"{Option(keyword)} must be a positive integer; got {value}.")


def parse_lift(keyword: str, raw_value: object) -> Fraction | None:
    """Return the exact value of a lift, without the rounding error of a float.

    >>> parse_lift("max_lift", 1.2)
    Fraction(6, 5)
    """
    if raw_value is None:
        return None
    if not isinstance(raw_value, Fraction) and not _DECIMAL.fullmatch(str(raw_value).strip()):
        raise InputError(t'{Option(keyword)} must be a number, such as 1.2; got "{raw_value}".')
    return Fraction(str(raw_value))


def to_list(value: Any) -> list[Any]:
    """Return the values of a keyword that accepts one value, an iterable or None.

    >>> to_list("tea"), to_list(7), to_list({7}), to_list(None)
    (['tea'], [7], [7], [])
    """
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]
