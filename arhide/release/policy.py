"""The `order` option: when to keep the row order, when to shuffle, and when to release nothing."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Literal, get_args

from arhide.arguments import check_choice
from arhide.errors import HidingError, Option
lazy from arhide.evaluation.result import OrderCheck

type Order = Literal["auto", "shuffled", "original"]

ORDERS: tuple[Order, ...] = get_args(Order.__value__)

# The names of sort keys, as messages and the report show them.
ROW_ORDER = "the row order"
ID_ORDER = "the order of the ids"

_PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__))  # a warning points outside it


class OrderWarning(UserWarning):
    """The rows were shuffled, because their order would have identified the edited rows."""


def format_column_key(column_name: str) -> str:
    """Return the name of a column as a sort key."""
    return f'the column "{column_name}"'


def resolve_order(order: Order | None, protection: str) -> Order:
    """Validate `order`, and replace None with the default for `protection`."""
    if order is None:
        return "original" if protection == "minimal" else "auto"
    check_choice("order", order, ORDERS)
    return order


def stage_in_safe_order[Release](
    order: Order,
    stage: Callable[[bool], Release],
    find_signals: Callable[[Release], Sequence[str]],
    *,
    has_ids: bool,
    is_partitioned: bool = False,
    column_option: Literal["carry", "ignore_column"] = "carry",
) -> tuple[Release, OrderCheck]:
    """Stage a release in the row order that `order` selects, and return it with the check's result.

    Parameters
    ----------
    order
        The value of the option, after `resolve_order`.
    stage
        Stages the release. Its argument says whether to shuffle.
    find_signals
        Returns the sort keys that identify the edited rows of a staged release: `ROW_ORDER`, and
        results of `format_column_key`.
    has_ids
        Whether the rows have ids. Shuffling renumbers them, so it needs the caller's consent.
    is_partitioned
        Whether the rows are shuffled within partitions, which can then identify the edited ones.
    column_option
        The option that decides which columns are released.

    Raises
    ------
    HidingError
        If a sort key identifies the edited rows, unless `order` is "original".
    """

    def stage_and_check(shuffle: bool) -> tuple[Release, list[str]]:
        release = stage(shuffle)
        is_random = shuffle and not is_partitioned  # a signal in such a row order is coincidental
        return release, [key for key in find_signals(release) if key != ROW_ORDER or not is_random]

    is_shuffled = order == "shuffled"
    release, signals = stage_and_check(is_shuffled)
    remaining = signals
    if order == "auto" and ROW_ORDER in signals:
        if has_ids:
            raise HidingError(
                t"{ID_ORDER} identifies the edited rows, so there is no release.",
                t"Use {Option('order', 'shuffled')}, which also renumbers the ids from 1. "
                t"To accept the risk, use {Option('order', 'original')}.",
            )
        is_shuffled = True
        release, remaining = stage_and_check(is_shuffled)
    if remaining and order != "original":
        raise _make_error(remaining, column_option)
    if is_shuffled and order == "auto":
        message = "The rows were shuffled, because their order would have identified the edits."
        warnings.warn(message, OrderWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))
    names = (ID_ORDER if has_ids and key == ROW_ORDER else key for key in signals)
    return release, OrderCheck(order, is_shuffled, tuple(names))


def _make_error(signals: Sequence[str], column_option: str) -> HidingError:
    """Return the error for sort keys that shuffling does not neutralize."""
    if ROW_ORDER in signals:
        key = "the partitioning"
        next_step = (
            t"Partition the data by something that does not depend on the items, such as a hash of "
            t"the id, or {Option('protect')} the items that decide the partition."
        )
    else:
        key = "sorting by " + " or ".join(signals)
        verb = "Remove it from" if column_option == "carry" else "Add it to"
        next_step = t"{verb} {Option(column_option)}."
    return HidingError(
        t"{key} identifies the edited rows, so there is no release.",
        t"{next_step} To accept the risk, use {Option('order', 'original')}.",
    )
