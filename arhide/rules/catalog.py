"""The catalogue: a table of items, with their names and the groups that they belong to."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from arhide.errors import InputError, Option, format_list, suggest_name
from arhide.io.labels import normalize_cell
from arhide.model.case_variants import map_case_variants
from arhide.model.rule import quote
from arhide.model.transactions import Transactions
lazy from arhide.io.table import read_table
lazy from arhide.io.values import format_labels

_NAME_COLUMN = re.compile(r"((item|product|article)[ _]?)?(name|title|description|label)", re.I)
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")
_MIN_DISTINCT_NAME_FRACTION = 0.9  # for a column with any other header to count as the names


@dataclass(frozen=True, repr=False)
class Catalog:
    """A table of items. Each value of each column defines a group, labelled `column=value`."""

    name: str = "the catalogue"
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # each item's value
    items: Sequence[str] = ()
    item_column: str = ""  # the header of the first column

    @classmethod
    def from_rows(cls, name: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Catalog:
        """Build the catalogue called `name` from a table whose first column is the item."""
        item_column, *column_names = header
        if not column_names or not rows:
            raise InputError(
                f"{name}: a catalogue needs a header, a column of items, and then columns of their "
                "names or groups, such as sku,name,brand,aisle."
            )
        values_by_item: dict[str, list[str]] = {}
        for item, *values in rows:
            first_values = values_by_item.setdefault(item, values) if item else values
            for column, first_value, value in zip(column_names, first_values, values, strict=True):
                if first_value != value:
                    raise InputError(
                        f'{name}: "{item}" is listed twice, with the {column} "{first_value}" and '
                        f'"{value}". Its first column must be the item, with one row for each.'
                    )
        columns = {
            column: {
                item: values[index] for item, values in values_by_item.items() if values[index]
            }
            for index, column in enumerate(column_names)
        }
        return cls(name, columns, list(values_by_item), item_column)

    @cached_property
    def names(self) -> Mapping[str, str]:
        """The name of each item, if a column contains names."""
        for column, values in self.columns.items():
            if _NAME_COLUMN.fullmatch(column):
                return values
        for values in self.columns.values():
            distinct_texts = {value for value in values.values() if _TWO_LETTERS.search(value)}
            if len(distinct_texts) >= _MIN_DISTINCT_NAME_FRACTION * len(self.items):
                return values
        return {}

    def build_aliases(self, labels: Iterable[str]) -> dict[str, str]:
        """Map other spellings to the item and group `labels`.

        A name that several items have, in any letter case, is no alias.
        """
        name_counts, aliases = Counter(map(str.casefold, self.names.values())), {}
        for label in labels:
            if name_counts[(name := self.names.get(label, "")).casefold()] == 1:
                aliases[name] = label
            elif column := self.find_group_column(label):
                value = label.partition("=")[2]
                suffixes = f"={value}", f"={quote(value)}", f" = {value}"
                prefixes = column, column.lower()
                aliases |= {prefix + suffix: label for prefix in prefixes for suffix in suffixes}
        return aliases

    def build_groups(self, data: Transactions, column: str | None = None) -> dict[str, list[int]]:
        """Return the item codes of each group that occurs in `data`, for one column or for all."""
        groups: dict[str, list[int]] = {}
        for column_name in [column] if column else self.columns:
            values = self.columns[column_name]
            for code, label in enumerate(data.labels):
                if label in values:
                    groups.setdefault(f"{column_name}={values[label]}", []).append(code)
        return dict(sorted(groups.items()))

    def find_group_column(self, label: str) -> str | None:
        """Return the column of a label of the form `column=value`, or None."""
        column_name, equals_sign, _ = label.partition("=")
        return self._find_column(column_name) if equals_sign else None

    def get_column(self, column_name: str, origin: str | Option) -> str:
        """Return the column that `column_name` denotes, or raise an error that cites `origin`."""
        if (column := self._find_column(column_name)) is None:
            raise InputError(
                t'{origin}: {self.name} has no column "{column_name.strip()}". '
                t"Its groups are in {format_list(list(self.columns))}."
            )
        return column

    def check_group(self, label: str, origin: str | Option) -> None:
        """Reject a group that is not listed, or whose value is listed in two letter cases."""
        column = self.find_group_column(label) or ""
        value = label[len(column) :].strip().removeprefix("=").strip()
        values = set(self.columns[column].values())
        value = value if value in values else value.strip('"')
        if value not in values:
            hint = suggest_name(value, values) or f" It has {format_list(sorted(values))}."
            raise InputError(t'{origin}: "{label}" is not a group in {self.name}.{hint}')
        variants = sorted(other for other in values if other.casefold() == value.casefold())
        if len(variants) > 1:
            raise InputError(
                f"{self.name}: the column {column} has both {format_list(variants)}, so {label} "
                "would miss some of its items. Use one spelling."
            )

    def find_unlisted_items(self, data: Transactions) -> list[str]:
        """Return the items of `data` that are not listed. Reject a catalogue of other data."""
        if self.item_column in data.codes:
            raise InputError(f"{self.name}: it has no header. Add one, such as sku,name,brand.")
        listed_items = set(self.items)
        unlisted_items = [label for label in data.labels if label not in listed_items]
        if len(unlisted_items) == len(data.labels):
            raise InputError(
                f"{self.name}: its first column must contain the data's items, such as "
                f"{format_list(unlisted_items[:3])}. It has {format_list(self.items[:3])}."
            )
        absent_items = {_fold_item(item): item for item in self.items if item not in data.codes}
        for label in unlisted_items:
            if variant := absent_items.get(_fold_item(label)):
                raise InputError(
                    f'{self.name}: it has "{variant}", and the data "{label}". Use one spelling.'
                )
        return unlisted_items

    def _find_column(self, column_name: str) -> str | None:
        """Return the column with this name, preferring one in the same letter case."""
        column_name = normalize_cell(column_name)
        matches = (column for column in self.columns if column.casefold() == column_name.casefold())
        return column_name if column_name in self.columns else next(matches, None)


def read_catalog(data: Any, encoding: str, preferred_labels: Sequence[str] = ()) -> Catalog:
    """Read a catalogue from a frame, or from a file in UTF-8 or in the dataset's `encoding`.

    An item that differs only in letter case from one of `preferred_labels` is replaced by it.
    """
    if encoding != "utf-8":
        with suppress(InputError):
            return read_catalog(data, "utf-8", preferred_labels)
    table = read_table(data, encoding=encoding)
    items, *columns = (format_labels(column).to_list() for column in table.frame)
    label_map = map_case_variants(items, preferred_labels)
    rows = zip([label_map.get(item, item) for item in items], *columns, strict=True)
    return Catalog.from_rows(table.name if table.source else Catalog.name, table.names, list(rows))


def _fold_item(item: str) -> str:
    """Remove the differences that spreadsheets and typists introduce: case and leading zeros."""
    return item.casefold().lstrip("0")
