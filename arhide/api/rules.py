"""Converting the rules and items that the user names into item codes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

from arhide.api.inputs import Data
from arhide.arguments import to_list
from arhide.errors import InputError, LimitError, Message, MessageLike, Option, format_list
from arhide.io.source import PathLike
from arhide.layouts.dataset import Dataset
from arhide.mining.counting import count_rules
from arhide.mining.filtering import match_pattern, project_items
from arhide.mining.rules import mine_scope_itemsets
from arhide.model.database import make_natural_key
from arhide.model.rule import Item, NamedRule, Rule
from arhide.model.tables import ItemsetTable, RuleTable
from arhide.model.thresholds import Criteria, Thresholds
from arhide.model.transactions import Transactions
from arhide.rules.catalog import read_catalog
from arhide.rules.resolver import ItemResolver
lazy from arhide.io.table import read_table
lazy from arhide.rules.files import read_rule_file
lazy from arhide.rules.parser import ARROW, RuleParser
lazy from arhide.rules.records import parse_rule_frame

type Rules = PathLike | Iterable[NamedRule | str] | Any  # or a frame
type Items = Item | Iterable[Item]

MAX_PATTERN_MATCHES = 100_000


class RuleEncoder:
    """Reads the rules and items that one job names, and encodes them for its dataset.

    Parameters
    ----------
    dataset
        The data that the names refer to.
    catalog
        A table of the items' names and groups.
    level
        A column of `catalog`. Its groups replace the items.
    data
        The dataset's transactions, if they need other item codes than its own.

    Attributes
    ----------
    data
        The transactions. They gain each group that an encoded rule uses.
    patterns
        The rules that each `*` pattern has matched.
    notes
        Remarks for the user on the dataset, the catalogue and the rules.
    """

    def __init__(
        self,
        dataset: Dataset,
        catalog: Data | None = None,
        level: str | None = None,
        data: Transactions | None = None,
    ) -> None:
        self._dataset, self._level = dataset, level
        self.data = data or dataset.database
        self.patterns: dict[str, list[NamedRule]] = {}
        self.notes: list[Message] = list(dataset.notes)
        table = None
        if catalog is not None:
            preferred_labels = self.data.labels if dataset.options.fold_case else ()
            table = read_catalog(catalog, dataset.options.encoding, preferred_labels)
        if table and (unlisted := table.find_unlisted_items(self.data)):
            items = format_list(unlisted, 3)
            self.notes.append(Message(f"Not in {table.name}, and therefore in no group: {items}."))
        if level is not None:
            if not table:
                raise InputError(t"{Option('level')} requires {Option('catalog')}.")
            groups = table.build_groups(self.data, table.get_column(level, Option("level")))
            self.data = project_items(self.data, groups)
        self._ungrouped_data = self.data
        self.resolver = ItemResolver(self.data, dataset.aliases, table, dataset.label_map)

    @property
    def names(self) -> dict[str, str]:
        """The catalogue's name for each item of the data."""
        names = self.resolver.catalog.names
        return {item: name for item, name in names.items() if item in self.data.codes}

    @property
    def has_integer_items(self) -> bool:
        """Whether results should have integer items, because the data has them."""
        return self._dataset.has_integer_items and self._level is None and not self.data.groups

    def annotate[Table: (RuleTable, ItemsetTable)](self, table: Table) -> Table:
        """Return `table` with the item type, the item names and the notes."""
        return replace(
            table, integer_items=self.has_integer_items, names=self.names, notes=self.notes
        )

    def encode_items(self, words: object, option: Option) -> list[int]:
        """Return the codes of the items, groups and patterns that `option` names."""
        resolver, codes = self.resolver, set[int]()
        for word in map(str, to_list(words)):
            if label := resolver.resolve_word(word):
                codes.update(*map(resolver.get_members, resolver.expand_pattern(label)))
            else:
                resolver.handle_unknown_word(word, option)
        return sorted(codes)

    def read_rules(self, rules: Rules) -> list[NamedRule]:
        """Read a rule file, a frame, or rules given as text or objects. Patterns stay as such."""
        if isinstance(rules, str) and ARROW.search(rules) and not os.path.exists(rules):
            rules = rules.splitlines()
        parser = RuleParser(self.resolver)
        if isinstance(rules, str | os.PathLike):
            source_name = "standard input" if rules == "-" else os.fspath(rules)
            parsed = list(read_rule_file(rules, parser, self._dataset.options.encoding))
        elif hasattr(type(rules), "columns") and not isinstance(rules, RuleTable | ItemsetTable):
            source_name = "the frame of rules"
            parsed = list(parse_rule_frame(source_name, read_table(rules).frame, parser))
        else:
            source_name = "the list of rules"
            parsed = [self._parse_rule(rule, parser) for rule in to_list(rules)]
        if len(parsed) == len(parser.empty_antecedent_origins):
            raise InputError(f"{source_name} contains no rule.", "Write each as X ==> Y.")
        if parser.empty_antecedent_origins:
            first, *others = parser.empty_antecedent_origins
            more = f" So are {len(others):,} more." if others else ""
            self.notes.append(Message(f"{first}: a rule with no antecedent is skipped.{more}"))
        return [rule for rule in parsed if rule]

    def encode_rules(
        self,
        rules: Sequence[NamedRule],
        criteria: Criteria,
        required_thresholds: Thresholds | None,
        suggestion: MessageLike,
        new_data: Transactions | None = None,
    ) -> list[Rule]:
        """Return the distinct rules, with each pattern replaced by the strong rules it matches.

        Parameters
        ----------
        rules
            The result of `read_rules`.
        criteria
            The thresholds at which patterns are expanded.
        required_thresholds
            If provided, a rule that is weak at these is an error. That reveals mistyped thresholds.
        suggestion
            The next step that this error suggests.
        new_data
            The transactions since a previous release. Patterns also match rules strong in these.
        """
        explicit_rules, all_rules = [], []
        for rule in rules:
            if any(map(self.resolver.is_pattern, (*rule.antecedent, *rule.consequent))):
                all_rules += self._expand_pattern(rule, criteria, new_data)
            else:
                explicit_rules.append(rule)
                all_rules.append(rule)
        self._add_groups(all_rules)
        if required_thresholds:
            self._check_strong(explicit_rules, required_thresholds, suggestion)
        return list(dict.fromkeys(map(self.data.encode_rule, all_rules)))

    def find_peer_groups(self, rules: Sequence[Rule]) -> frozendict[str, list[int]]:
        """Return the members of every group in the catalogue columns that `rules` name."""
        find_column, data = self.resolver.catalog.find_group_column, self.data
        groups = {item for rule in rules for item in rule.items} & data.groups.keys()
        columns = {find_column(data.labels[group]) for group in groups}
        return frozendict(
            (label, members)
            for label, members in self.resolver.groups.items()
            if columns and find_column(label) in columns
        )

    def _parse_rule(self, rule: object, parser: RuleParser) -> NamedRule | None:
        if isinstance(rule, str):
            return parser.parse_rule(rule, f'"{rule}"')
        if not isinstance(rule, NamedRule):
            raise InputError(
                f"{rule!r} is not a rule.", 'Write it as "X ==> Y", or as a NamedRule.'
            )
        return self.resolver.resolve_rule(rule)

    def _expand_pattern(
        self, pattern: NamedRule, criteria: Criteria, new_data: Transactions | None
    ) -> list[NamedRule]:
        views = filter(None, [self._ungrouped_data, new_data])
        matches = [rule for data in views for rule in self._mine_matches(pattern, data, criteria)]
        if not matches:
            problem = pattern.locate(f"no strong rule matches {pattern}")
            self.resolver.skip_rule(Message(problem), " Check the thresholds.")
        matches = self.patterns[str(pattern)] = list(dict.fromkeys(matches))
        return matches

    def _mine_matches(
        self, pattern: NamedRule, data: Transactions, criteria: Criteria
    ) -> list[NamedRule]:
        """Return the strong rules that match `pattern`. Only its items and groups are mined."""
        resolver, scope = self.resolver, criteria.to_scope(data.transaction_count)
        sides = [
            list(map(resolver.expand_pattern, side))
            for side in (pattern.antecedent, pattern.consequent)
        ]
        labels = {label for side in sides for word in side for label in word}
        members = {
            label: resolver.get_members(label) for label in sorted(labels, key=make_natural_key)
        }
        data = project_items(data, members)
        antecedent, consequent = (
            [[data.codes[label] for label in word] for word in side] for side in sides
        )
        table = match_pattern(mine_scope_itemsets(data, scope), scope, antecedent, consequent)
        if len(table) > MAX_PATTERN_MATCHES:
            cause = f"{pattern} matches {len(table):,} rules; the limit is {MAX_PATTERN_MATCHES:,}."
            raise LimitError(pattern.locate(cause), t"Narrow it, or lower {Option('max_length')}.")
        return [rule for rule in table if not _has_nested_groups(rule, members)]

    def _add_groups(self, rules: Sequence[NamedRule]) -> None:
        """Add the groups that `rules` use to the data. Existing groups keep their codes."""
        groups = {self.data.labels[code]: members for code, members in self.data.groups.items()}
        for rule in rules:
            for label in (*rule.antecedent, *rule.consequent):
                if label not in self.data.codes and label not in groups:
                    self.resolver.catalog.check_group(label, rule.origin)
                    groups[label] = self.resolver.groups[label]
        if len(groups) > len(self.data.groups):
            self.data = self.data.with_groups(groups)

    def _check_strong(
        self, named_rules: Sequence[NamedRule], thresholds: Thresholds, suggestion: MessageLike
    ) -> None:
        rules = list(map(self.data.encode_rule, named_rules))
        counts = count_rules(self.data, rules)
        rows = list(
            zip(
                named_rules, rules, counts.itemset.tolist(), counts.antecedent.tolist(), strict=True
            )
        )
        # A rule for a rare spelling may be weak, since it is required beside the frequent one.
        strong_texts = {
            str(named_rule).casefold()
            for named_rule, rule, count, antecedent_count in rows
            if thresholds.adapt_to_rule(rule).is_strong(count, antecedent_count)
        }
        for named_rule, rule, count, antecedent_count in rows:
            if str(named_rule).casefold() in strong_texts:
                continue
            actual = f"support {count / self.data.transaction_count:.4g} (count {count:,})"
            required = f"count {thresholds.min_count:,}"
            if rule.antecedent:
                actual += f" and confidence {count / max(antecedent_count, 1):.4g}"
                required += f" and confidence {float(thresholds.min_confidence):g}"
            cause = f"{named_rule} is not strong in the original: it has {actual}, and needs"
            raise InputError(named_rule.locate(f"{cause} {required}."), suggestion)


def _has_nested_groups(rule: NamedRule, members: Mapping[str, Sequence[int]]) -> bool:
    """Return whether `rule` is trivial, because one of its groups contains another of its items."""
    item_sets = [set(members[label]) for label in (*rule.antecedent, *rule.consequent)]
    return any(first <= second for first, second in permutations(item_sets, 2))
