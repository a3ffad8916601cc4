"""A rule in two forms: by item code for the algorithms, and by item name for users."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

ARROW = " ==> "

type Item = Any  # a name, or an integer where the data has integers

# Matches the labels that could be misread as several items, a count or a spreadsheet formula.
_NEEDS_QUOTES = re.compile(r"""[\s"'#,;{}→⇒←]|[-=]>|<[-=]|^[=+\-@(]|^$""")


class Rule(NamedTuple):
    """A rule over sorted item codes. With an empty antecedent, it represents an itemset."""

    antecedent: tuple[int, ...]
    consequent: tuple[int, ...]

    @property
    def items(self) -> tuple[int, ...]:
        return tuple(sorted(self.antecedent + self.consequent))


@dataclass(frozen=True, eq=False)
class NamedRule:
    """A rule over item names.

    Items are compared as text, so 7 and "7" are the same item.

    Parameters
    ----------
    antecedent : tuple
        The items on the left side. If it is empty, the rule represents an itemset.
    consequent : tuple
        The items on the right side.
    origin : str, optional
        Where the rule was read, for error messages.

    Examples
    --------
    >>> print(NamedRule(("oat milk", "tea"), ("jam",)))
    "oat milk" tea ==> jam
    """

    antecedent: tuple[Item, ...]
    consequent: tuple[Item, ...]
    origin: str = field(default="", repr=False)  # such as "secret.txt, line 3"

    def __str__(self) -> str:
        return ARROW.join(_format_side(side) for side in (self.antecedent, self.consequent) if side)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NamedRule) and self._to_text() == other._to_text()

    def __hash__(self) -> int:
        return hash(self._to_text())

    def _to_text(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return tuple(map(str, self.antecedent)), tuple(map(str, self.consequent))

    def with_names(self, names: Mapping[str, str]) -> NamedRule:
        """Return the rule with a catalogue's names for its items, where it has them."""
        sides = self.antecedent, self.consequent
        antecedent, consequent = (
            tuple(names.get(str(item), item) for item in side) for side in sides
        )
        return NamedRule(antecedent, consequent, self.origin)

    def locate(self, message: str) -> str:
        """Prefix `message` with the rule's origin, if it has one."""
        return f"{self.origin}: {message}" if self.origin else message


def normalize_label(item: object) -> str:
    """Return the label of `item`: its text, in Unicode's composed form (NFC)."""
    return unicodedata.normalize("NFC", str(item))


def format_item(label: str) -> str:
    """Return `label` as it is written in a rule, quoted if necessary."""
    return quote(label) if _NEEDS_QUOTES.search(label) else label


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _format_side(labels: Iterable[Item]) -> str:
    return " ".join(format_item(str(label)) for label in labels)
