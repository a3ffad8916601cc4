"""The options for reading data. The module does not import numpy, so `--help` can use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

from arhide.arguments import check_choice, to_list
from arhide.errors import InputError, Option

type Layout = Literal["fimi", "baskets", "long", "one-hot", "table"]
type Column = str | int  # a name, or a number from 1

LAYOUTS: tuple[Layout, ...] = get_args(Layout.__value__)

_REPEATABLE_OPTIONS = ("transaction_column", "ignore_item", "ignore_column", "carry")
_ITEM_CELL_OPTIONS = ("item_column", "item_separator")
_TABLE_OPTIONS = ("separator", "sheet", "transaction_column", "where", "ignore_column", "carry")
_INAPPLICABLE_OPTIONS = frozendict(
    {
        "fimi": (*_TABLE_OPTIONS, *_ITEM_CELL_OPTIONS, "header"),
        "one-hot": _ITEM_CELL_OPTIONS,
        "table": _ITEM_CELL_OPTIONS,
    }
)
_SEPARATOR_NAMES = frozendict({"tab": "\t", r"\t": "\t", "space": " "})


class ReadKeywords(TypedDict, total=False):
    """The reading options, as keyword arguments of the Python API."""

    layout: Layout | None
    encoding: str
    separator: str | None
    header: bool | None
    sheet: str | None
    transaction_column: Column | Sequence[Column] | None
    item_column: Column | None
    item_separator: str | None
    where: str | None
    ignore_item: Any  # an item, or several
    ignore_column: Column | Sequence[Column]
    carry: Column | Sequence[Column]
    fold_case: bool
    cluster: Any  # for partitioned data: "local", the address of a Dask scheduler, or a Client


@dataclass(frozen=True)
class ReadOptions:
    """The validated reading options. None means that the value is detected from the data."""

    layout: Layout | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    sheet: str | None = None
    transaction_column: Sequence[str] = ()
    item_column: str | None = None
    item_separator: str | None = None
    where: str | None = None
    ignore_item: Sequence[str] = ()
    ignore_column: Sequence[str] = ()
    carry: Sequence[str] = ()
    fold_case: bool = False

    def __post_init__(self) -> None:
        for name in _REPEATABLE_OPTIONS:
            object.__setattr__(self, name, tuple(map(str, to_list(getattr(self, name)))))
        if self.item_column is not None:
            object.__setattr__(self, "item_column", str(self.item_column))
        if self.separator is not None:
            object.__setattr__(self, "separator", parse_separator(self.separator))
        if self.item_separator == "":
            raise InputError(t"{Option('item_separator')} must not be empty. Use text such as '|'.")
        if self.item_separator is not None:
            separator = _SEPARATOR_NAMES.get(self.item_separator.casefold(), self.item_separator)
            object.__setattr__(self, "item_separator", separator)
        if self.layout is not None:
            check_choice("layout", self.layout, LAYOUTS)

    @property
    def requires_table(self) -> bool:
        """Whether an option is set that only applies to data with columns."""
        return any(getattr(self, name) for name in (*_TABLE_OPTIONS, *_ITEM_CELL_OPTIONS))

    def check_applicable(self, layout: Layout) -> None:
        """Raise InputError if an option is set that `layout` would ignore."""
        for name in _INAPPLICABLE_OPTIONS.get(layout, ()):
            if getattr(self, name):
                raise InputError(
                    t"{Option(name)} does not apply to {Option('layout', layout)}. "
                    t"Omit it, or choose another layout."
                )


def parse_separator(raw_value: str) -> str:
    r"""Return the character that a value of the `separator` option denotes.

    >>> parse_separator("tab"), parse_separator(";")
    ('\t', ';')
    """
    separator = _SEPARATOR_NAMES.get(raw_value.casefold(), raw_value)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(
            t"{Option('separator')} must be one ASCII character such as ';', or the word tab or "
            t"space; got {raw_value!r}."
        )
    return separator
