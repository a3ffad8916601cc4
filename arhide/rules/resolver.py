"""Resolution of the words in a rule to items, groups of items and wildcard patterns."""

import difflib
import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from operator import methodcaller

from arhide.errors import InputError, Message, MessageLike, Option, format_list, suggest_name
from arhide.io.labels import normalize_cell
from arhide.model.rule import NamedRule
from arhide.model.transactions import Transactions
from arhide.rules.catalog import Catalog

_MIN_TYPO_SIMILARITY = 0.75  # difflib's ratio for four letters with two of them transposed
_ANNOTATION_CHARACTERS = frozenset("()[]{}<>:|%")


class ItemResolver:
    """Maps words to the labels of one dataset.

    A word that matches nothing is an error, because a typo must not pass for a hidden rule.

    Parameters
    ----------
    data
        The transactions whose labels the words refer to.
    aliases
        Other spellings of items, each mapped to the item's label.
    catalog
        The catalogue, which adds item names and groups.
    label_map
        Labels that were merged into another item, each mapped to its label. Unlike `aliases`,
        patterns match them.

    Attributes
    ----------
    allow_absent
        Whether to skip a rule with an item that is absent from `data`. The item must be in the
        catalogue or, if there is none, must not resemble any item of `data`.
    skip_notes
        A note for each rule that was skipped.
    """

    def __init__(
        self,
        data: Transactions,
        aliases: Mapping[str, str] | None = None,
        catalog: Catalog | None = None,
        label_map: Mapping[str, str] = frozendict(),
    ) -> None:
        self.data, self.catalog = data, catalog or Catalog()
        self.groups = self.catalog.build_groups(data)
        catalog_aliases = self.catalog.build_aliases([*data.labels, *self.groups])
        self.aliases = {**catalog_aliases, **(aliases or {}), **label_map}
        self._label_map = label_map
        self.allow_absent = False
        self.skip_notes: list[Message] = []

    @cached_property
    def max_word_length(self) -> int:
        """An upper bound on a word's length, allowing for doubled quotes and for wildcards."""
        return 2 * max(map(len, self._known_words)) + len("**")

    @cached_property
    def has_spaces(self) -> bool:
        """Whether any known word contains a space."""
        return any(" " in word for word in self._known_words)

    def resolve_word(self, word: str) -> str | None:
        """Return the label of the item, group or pattern that `word` denotes, or None."""
        if word in self.data.codes:
            return word
        for raw_name in (word, word.replace('""', '"')):
            label = normalize_cell(raw_name)  # other tools keep a cell's padding
            label = label if self._is_present(label) else self.aliases.get(label, label)
            if self._is_present(label):
                return label
        return label if self.is_pattern(label) and self.expand_pattern(label) else None

    def resolve_rule(self, rule: NamedRule) -> NamedRule | None:
        """Return `rule` with a label in place of each word, or None if it is skipped."""
        words = *rule.antecedent, *rule.consequent
        labels = {word: self.resolve_word(str(word)) for word in words}
        for word, label in labels.items():
            if label is None:
                self.handle_unknown_word(str(word), rule.origin or str(rule))
                return None
        antecedent, consequent = (
            tuple(map(labels.get, side)) for side in (rule.antecedent, rule.consequent)
        )
        return NamedRule(antecedent, consequent, rule.origin)

    def is_pattern(self, label: str) -> bool:
        """Return whether `label` has a wildcard, and is not itself an item or a group."""
        return "*" in label and not self._is_present(label)

    def expand_pattern(self, label: str) -> list[str]:
        """Return the items that `label` matches, and also groups if it starts with `column=`."""
        if not self.is_pattern(label):
            return [label]
        if column := self.catalog.find_group_column(label):
            is_match = _compile_pattern(f"{column}={label.partition('=')[2].strip()}")
            return list(filter(is_match, [*self.groups, *self.data.labels]))
        is_match, names = _compile_pattern(label), self.catalog.names
        merged_items = {item for variant, item in self._label_map.items() if is_match(variant)}
        return [
            item
            for item in self.data.labels
            if is_match(item) or item in merged_items or (item in names and is_match(names[item]))
        ]

    def depends_on_catalog(self, label: str) -> bool:
        """Return whether `label` is a group, or a pattern that matches groups or item names."""
        if not self.is_pattern(label):
            return label in self.groups
        is_match, names = _compile_pattern(label), self.catalog.names
        return any(
            match in self.groups or (match in names and not is_match(match))
            for match in self.expand_pattern(label)
        )

    def get_members(self, label: str) -> list[int]:
        """Return the item codes of a group, or the one code of an item."""
        return self.groups.get(label) or [self.data.codes[label]]

    def count_itemset(self, labels: Iterable[str]) -> int | None:
        """Count the transactions that contain all `labels`. Return None if one is not an item."""
        codes = [self.data.codes.get(label, -1) for label in labels]
        return None if -1 in codes else sum(self.data.map(methodcaller("count", codes)))

    def handle_unknown_word(self, word: str, origin: str | Option) -> None:
        """Raise InputError for a `word` that does not resolve, unless its rule may be skipped."""
        word, catalog = normalize_cell(word), self.catalog
        if catalog.find_group_column(word) and "*" not in word:
            catalog.check_group(word, origin)
        problem = t'{origin}: no transaction contains "{word}"'
        if "=" in word and not any("=" in label for label in self.data.labels):
            if not catalog.columns:
                raise InputError(t"{problem}. If it is a group of items, use {Option('catalog')}.")
            catalog.get_column(word.partition("=")[0], origin)
        items = [item for item, name in catalog.names.items() if name.casefold() == word.casefold()]
        if len(items) > 1:
            raise InputError(
                t'{origin}: "{word}" is the name of {format_list(items)}. Use their codes.'
            )
        if self.allow_absent and self._is_absent_item(word):
            self.skip_rule(problem, "" if catalog.items else " Check its spelling.")
            return
        hint = suggest_name(word, self._known_words) or " Check its spelling."
        if not self.allow_absent:
            raise InputError(t"{problem}.{hint}")
        location = catalog.name if catalog.items else t"a {Option('catalog')}"
        raise InputError(t"{problem}.{hint} If it is an item with no sales, list it in {location}.")

    def skip_rule(self, problem: MessageLike, hint: str) -> None:
        """Note that a rule is skipped because of `problem`, or raise unless `allow_absent`."""
        if not self.allow_absent:
            raise InputError(t"{problem}.{hint}")
        self.skip_notes.append(Message(t"{problem}, so it is skipped.{hint}"))

    def _is_present(self, label: str) -> bool:
        return label in self.data.codes or label in self.groups

    def _is_absent_item(self, word: str) -> bool:
        """Return whether an unknown `word` is a real item that the data lacks, and not a typo."""
        if not self.catalog.items:
            return not self._is_probable_typo(word)
        if "*" in word:
            return any(map(_compile_pattern(word), self._catalog_words))
        return word in self._catalog_words or self.catalog.find_group_column(word) is not None

    def _is_probable_typo(self, word: str) -> bool:
        """Return whether `word` is an annotation, or differs from a known word in a few letters."""
        characters = _ANNOTATION_CHARACTERS.intersection(word)
        is_annotation = characters and characters.difference(*self._known_words)
        if is_annotation or _fold_word(word) in self._folded_words:
            return True
        stem = _remove_digits(word)
        if stem in self._stems:  # only the digits differ, so it is another product code
            return False
        return bool(difflib.get_close_matches(stem, self._stems, 1, _MIN_TYPO_SIMILARITY))

    @cached_property
    def _known_words(self) -> list[str]:
        return [*self.data.labels, *self.groups, *self.aliases]

    @cached_property
    def _folded_words(self) -> set[str]:
        return set(map(_fold_word, self._known_words))

    @cached_property
    def _stems(self) -> set[str]:
        return set(map(_remove_digits, self._known_words))

    @cached_property
    def _catalog_words(self) -> set[str]:
        columns = self.catalog.columns.items()
        groups = (f"{column}={value}" for column, values in columns for value in values.values())
        return {*self.catalog.items, *self.catalog.names.values(), *groups}


def _compile_pattern(pattern: str) -> Callable[[str], object]:
    """Return a predicate for the words that match `pattern`, in which only * is special."""
    return re.compile(fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", pattern))).match


def _remove_digits(word: str) -> str:
    return re.sub(r"\d", "", _fold_word(word))


def _fold_word(word: str) -> str:
    """Remove differences of letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", word).casefold()
