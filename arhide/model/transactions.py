"""The interface through which mining, hiding and evaluation reach the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter, methodcaller
from typing import Any, Self

from arhide.errors import InputError, MessageLike, suggest_name
from arhide.model.arrays import Ints
from arhide.model.rule import NamedRule, Rule, normalize_label


class Transactions(ABC):
    """Rows in one or more partitions, each a `Database`. An item's code is its index in `labels`.

    `map` and `transform` are the only access to the rows, and each call can cost a pass over all of
    them. Their functions must be picklable. They receive each partition, followed by the
    corresponding partition of each `aligned` argument.
    """

    labels: Sequence[str]
    transaction_count: int
    # In attribute data, where a row has one value per attribute: the item codes of each attribute.
    attributes: Sequence[Sequence[int]]
    # The members of each group. Groups have the last codes: rules can use them, but they are
    # never mined, edited or released.
    groups: Mapping[int, Sequence[int]]

    @abstractmethod
    def map[Result](
        self, function: Callable[..., Result], *aligned: Transactions
    ) -> Iterator[Result]:
        """Yield the result of `function` for each partition, in order. Results should be small."""

    @abstractmethod
    def transform(self, edit: Callable[..., Any], *aligned: Transactions) -> Self:
        """Return the data with `edit` applied to each partition. It must retain the row count."""

    def sum_partitions(self, count: Callable[[Any], Ints]) -> Ints:
        """Return the sum of the arrays that `count` computes for each partition."""
        return sum(self.map(count))  # type: ignore[return-value]

    @cached_property
    def counts(self) -> Ints:
        """The number of transactions that contain each item."""
        return self.sum_partitions(attrgetter("counts"))

    @property
    def item_count(self) -> int:
        """The number of items, excluding groups."""
        return len(self.labels) - len(self.groups)

    def with_groups(self, groups: Mapping[str, Sequence[int]]) -> Self:
        """Return the data with `groups`, from name to members, in place of its current groups."""
        return self.transform(methodcaller("regroup", groups)) if groups or self.groups else self

    def with_groups_of(self, other: Transactions) -> Self:
        """Return the data with the groups of other data, whose items have the same codes."""
        return self.with_groups(
            {other.labels[code]: members for code, members in other.groups.items()}
        )

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return the data with items coded by their index in `labels`. Other items follow those."""
        known_labels = set(labels)
        merged = [*labels, *(label for label in self.labels if label not in known_labels)]
        return self if merged == self.labels else self.transform(methodcaller("recode", merged))

    def is_aligned_with(self, other: Transactions) -> bool:
        """Return whether the partitions of `other` have the same sizes, as `map` requires."""
        return type(self) is type(other) and self.transaction_count == other.transaction_count

    @cached_property
    def codes(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.labels)}

    def encode_item(self, label: str, origin: MessageLike) -> int:
        """Return the code of `label`. An unknown label is an error, or a typo would seem hidden."""
        label = label if label in self.codes else normalize_label(label)
        if label not in self.codes:
            suggestion = suggest_name(label, self.labels).strip() or "Check its spelling."
            raise InputError(t'{origin}: no transaction contains "{label}".', suggestion)
        return self.codes[label]

    def encode_items(self, labels: str | Iterable[str], origin: MessageLike) -> list[int]:
        labels = [labels] if isinstance(labels, str) else labels
        return sorted({self.encode_item(str(label), origin) for label in labels})

    def encode_rule(self, rule: NamedRule) -> Rule:
        antecedent, consequent = (
            tuple(self.encode_items(side, rule.origin or str(rule)))
            for side in (rule.antecedent, rule.consequent)
        )
        if not consequent or set(antecedent) & set(consequent):
            problem = "has an item on both sides" if consequent else "has no consequent"
            raise InputError(rule.locate(f"{rule} {problem}. Write it as X ==> Y."))
        return Rule(antecedent, consequent)

    def decode_rule(self, rule: Rule) -> NamedRule:
        antecedent, consequent = (tuple(self.labels[item] for item in side) for side in rule)
        return NamedRule(antecedent, consequent)
