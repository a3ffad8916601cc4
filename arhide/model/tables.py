"""Results of mining, in columns: there can be tens of millions of rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, overload
lazy import html

import numpy as np
from numpy.typing import NDArray
lazy import pandas
lazy import polars

from arhide.errors import MessageLike
from arhide.model.arrays import Floats, Ints
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Item, NamedRule, Rule

MEASURES = ("count", "support", "confidence", "lift")

_NOTEBOOK_ROW_COUNT = 10


@dataclass(frozen=True, eq=False, repr=False)
class _Table(ABC):
    """A table that is indexed by a column name, or like an array by an index, slice or mask."""

    noun: ClassVar[str]
    sides: ClassVar[dict[str, str]]  # maps each item column to the attribute with its indices
    measures: ClassVar[Sequence[str]]

    itemsets: Itemsets
    itemset_indices: Ints  # into `itemsets`
    integer_items: bool = field(default=False, kw_only=True)  # whether to decode to int
    names: Mapping[str, str] = field(default_factory=dict, kw_only=True)  # from a catalogue
    notes: Sequence[MessageLike] = field(default=(), kw_only=True)

    @abstractmethod
    def _select(self, selection: Any) -> Self: ...

    @property
    def columns(self) -> list[str]:
        return [*self.sides, *self.measures]

    @cached_property
    def count(self) -> Ints:
        return self.itemsets.counts.take(self.itemset_indices)

    @property
    def support(self) -> Floats:
        return self.count / self.itemsets.counts[0]

    def __len__(self) -> int:
        return len(self.itemset_indices)

    @overload
    def __getitem__(self, selection: str) -> Any: ...
    @overload
    def __getitem__(self, selection: int | slice | list[int] | NDArray[Any]) -> Self: ...
    def __getitem__(self, selection: Any) -> Any:
        if not isinstance(selection, str):
            return self._select(selection)
        if selection not in self.columns:
            raise KeyError(f"no column {selection!r}; the columns are {', '.join(self.columns)}")
        if selection in self.sides:
            return self._decode_itemsets(getattr(self, self.sides[selection]))
        return getattr(self, selection)

    def head(self, rows: int = 5) -> Self:
        """Return the first `rows` rows."""
        return self[:rows]

    def to_pandas(self) -> pandas.DataFrame:
        """Return a frame in which each side is a tuple of items."""
        return pandas.DataFrame({name: self[name] for name in self.columns})

    to_frame = to_pandas

    def to_polars(self) -> polars.DataFrame:
        """Return a frame in which each side is a list of items."""
        labels = polars.Series(self.itemsets.labels, dtype=polars.String)
        labels = labels.cast(polars.Int64) if self.integer_items else labels

        def to_list_series(indices: Ints) -> polars.Series:
            distinct, inverse = np.unique(indices, return_inverse=True)
            codes = self.itemsets.items[distinct]
            items = labels.extend_constant(None, 1).gather(codes.ravel())
            return items.reshape(codes.shape).arr.to_list().list.drop_nulls().gather(inverse)

        sides = {
            name: to_list_series(getattr(self, indices)) for name, indices in self.sides.items()
        }
        return polars.DataFrame(sides | {name: self[name] for name in self.measures})

    def __repr__(self) -> str:
        return f"<{len(self):,} {self.noun}>"

    def _repr_html_(self) -> str:
        def format_cell(value: Any) -> str:
            if isinstance(value, tuple):
                return html.escape(", ".join(map(str, value)))
            return f"{value:.4g}" if isinstance(value, float) else f"{value:,}"

        head = self.head(_NOTEBOOK_ROW_COUNT)
        rows = zip(*(head[name] for name in self.columns), strict=True)
        body = "".join(
            f"<tr><td>{'</td><td>'.join(map(format_cell, row))}</td></tr>" for row in rows
        )
        caption_suffix = f", the first {len(head)}" if len(head) < len(self) else ""
        return (
            f"<table><caption>{len(self):,} {self.noun}{caption_suffix}</caption>"
            f"<tr><th>{'</th><th>'.join(self.columns)}</th></tr>{body}</table>"
        )

    def _decode_itemsets(self, indices: Ints) -> list[tuple[Item, ...]]:
        distinct, inverse = np.unique(indices, return_inverse=True)
        family, item_type = self.itemsets, int if self.integer_items else str
        rows = zip(family.items[distinct].tolist(), family.lengths[distinct].tolist(), strict=True)
        decoded = [
            tuple(item_type(family.labels[item]) for item in row[:length]) for row, length in rows
        ]
        return list(map(decoded.__getitem__, inverse.tolist()))


@dataclass(frozen=True, eq=False, repr=False)
class ItemsetTable(_Table):
    """Itemsets with their `items`, `count` and `support`. It iterates over named rules."""

    noun = "itemsets"
    sides: ClassVar = {"items": "itemset_indices"}
    measures = MEASURES[:2]

    def _select(self, selection: Any) -> Self:
        return replace(self, itemset_indices=np.atleast_1d(self.itemset_indices[selection]))

    def __iter__(self) -> Iterator[NamedRule]:
        return (NamedRule((), items) for items in self.items)

    @property
    def items(self) -> list[tuple[Item, ...]]:
        return self["items"]


@dataclass(frozen=True, eq=False, repr=False)
class RuleTable(_Table):
    """Rules with their `antecedent`, `consequent`, `count`, `support`, `confidence` and `lift`.

    Iterating yields a `NamedRule` per rule. `itemset_indices`, `left` and `right` are the indices
    in `itemsets` of each rule's itemset, antecedent and consequent.
    """

    noun = "rules"
    sides: ClassVar = {"antecedent": "left", "consequent": "right"}
    measures = MEASURES

    left: Ints
    consequent_positions: Ints  # a bit mask of the consequent's positions in the rule's itemset

    @classmethod
    def concatenate(cls, itemsets: Itemsets, tables: Sequence[RuleTable]) -> RuleTable:
        def concatenate_column(name: str) -> Ints:
            return np.concatenate(
                [np.empty(0, np.int32), *(getattr(table, name) for table in tables)]
            )

        return cls(
            itemsets,
            concatenate_column("itemset_indices"),
            concatenate_column("left"),
            concatenate_column("consequent_positions"),
        )

    def _select(self, selection: Any) -> Self:
        columns = self.itemset_indices, self.left, self.consequent_positions
        itemset_indices, left, positions = (np.atleast_1d(column[selection]) for column in columns)
        return replace(
            self, itemset_indices=itemset_indices, left=left, consequent_positions=positions
        )

    def __iter__(self) -> Iterator[NamedRule]:
        return map(NamedRule, self.antecedent, self.consequent)

    def to_coded_rules(self) -> list[Rule]:
        sides = zip(self.left, self.right, strict=True)
        return [Rule(self.itemsets[left], self.itemsets[right]) for left, right in sides]

    @property
    def keys(self) -> Ints:
        """One integer for each rule, distinct within its family of itemsets."""
        return self.itemset_indices.astype(np.int64) << 32 | self.left

    @cached_property
    def right(self) -> Ints:
        indices = self.itemset_indices
        for position in reversed(range(self.itemsets.lengths[indices.max(initial=0)])):
            is_in_consequent = self.consequent_positions & (1 << position)
            indices = np.where(
                is_in_consequent, indices, self.itemsets.subset_indices[position].take(indices)
            )
        return indices

    @property
    def antecedent(self) -> list[tuple[Item, ...]]:
        return self["antecedent"]

    @property
    def consequent(self) -> list[tuple[Item, ...]]:
        return self["consequent"]

    @property
    def confidence(self) -> Floats:
        return self.count / self.itemsets.counts.take(self.left)

    @property
    def lift(self) -> Floats:
        counts = self.itemsets.counts
        return self.count * counts[0] / (counts.take(self.left) * counts.take(self.right))
