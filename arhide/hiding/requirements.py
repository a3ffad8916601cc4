"""The requirements on a release, and their verification, which is independent of any method.

docs/protection.md defines the terms: guarded and unlinked release, disclosing rule and restatement.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.arguments import check_choice
from arhide.errors import HidingError, InputError, Option
from arhide.evaluation.disclosure import (
    find_disclosing_rules,
    find_restatements,
    mine_frequent_supersets,
)
from arhide.evaluation.formatting import format_examples
from arhide.evaluation.measures import is_over_lift
from arhide.evaluation.partners import Groups, find_tail, rank_rules
from arhide.mining.counting import count_rules
from arhide.model.arrays import find_differing_rows, to_rows
from arhide.model.database import Database
from arhide.model.itemset_rows import unpad_itemsets
from arhide.model.rule import Rule
from arhide.model.selection import select_rows
from arhide.model.thresholds import Criteria, Proportion, Thresholds
from arhide.model.transactions import Transactions

CHOICES = frozendict(
    protection=("unlinked", "guarded", "minimal"),
    edits=("remove", "replace", "move", "any"),
    hide_by=("auto", "either", "confidence", "support"),
)

# `max_lift` also covers the rules that a miner reports at half the minimum support and half the
# minimum confidence. Their counts can be this fraction of the minimum count.
_MAX_LIFT_COUNT_FRACTION = Fraction(1, 4)


class Bound(NamedTuple):
    """A rule, and the thresholds that decide whether it is strong."""

    rule: Rule
    thresholds: Thresholds


class PreviousRelease(NamedTuple):
    """The transactions of an earlier release, which the new release must repeat unchanged."""

    rows: BitMap
    data: Database  # the original, with `rows` as they were released

    @property
    def new_rows(self) -> BitMap:
        return self.rows.flip(0, self.data.transaction_count)


@dataclass(frozen=True)
class Requirements:
    """The conditions that a release must satisfy.

    The fields are the options of `sanitize` with the same names, with items as integer codes.
    """

    sensitive_rules: Sequence[Rule]
    criteria: Criteria
    margins: Mapping[str, Proportion] = field(default_factory=dict)
    protection: str = "minimal"
    edits: str = "any"
    hide_by: str = "auto"  # like "either", but see `guards_sensitive_rule`
    hide_extensions: bool = False
    keep: Sequence[Rule] = ()
    protect: Sequence[int] = ()
    max_lift: Fraction | None = None
    previous_release: PreviousRelease | None = None
    peer_groups: Groups = frozendict()  # among which the sensitive groups are ranked

    def __post_init__(self) -> None:
        for keyword, choices in CHOICES.items():
            check_choice(keyword, getattr(self, keyword), choices)

    @property
    def is_guarded(self) -> bool:
        """Whether the requirements of a guarded release apply. An unlinked one is guarded too."""
        return self.protection != "minimal"

    @property
    def is_unlinked(self) -> bool:
        return self.protection == "unlinked"

    @property
    def has_stratified_moves(self) -> bool:
        """Whether each insertion needs a removal in its stratum, while a removal needs nothing."""
        return self.is_unlinked and self.edits == "move"

    @property
    def guards_sensitive_rule(self) -> bool:
        """Whether a sensitive rule must also be weak if support is that of its antecedent."""
        return self.is_guarded and self.hide_by in ("auto", "confidence")

    def to_target_thresholds(self, transaction_count: int) -> Thresholds:
        """Return the thresholds less the margins."""
        return self.criteria.to_thresholds(transaction_count, **self.margins)

    def to_disclosure_thresholds(self, transaction_count: int) -> Thresholds:
        """Return the target thresholds with the minimum count rounded down, as some miners do."""
        return self.criteria.to_disclosure_thresholds(transaction_count, **self.margins)

    def list_views(self, release: Transactions) -> list[Transactions]:
        """Return what a recipient can mine: `release` and, after a previous one, its new rows."""
        previous = self.previous_release
        if previous and previous.rows and previous.new_rows:
            assert isinstance(release, Database)
            return [release, select_rows(release, previous.new_rows)]
        return [release]

    def find_member_rules(self, data: Transactions) -> list[Rule]:
        """Return the rules between members of the sensitive groups that a miner can report."""
        min_count = self.compute_min_member_count(data.transaction_count)
        pending = [rule for rule in self.sensitive_rules if _list_groups(rule, data)]
        member_rules: dict[Rule, None] = {}
        while pending:
            expansions = chain.from_iterable(_expand_first_group(rule, data) for rule in pending)
            candidates = list(dict.fromkeys(expansions))
            frequent = list(
                compress(candidates, count_rules(data, candidates).itemset >= min_count)
            )
            pending = [rule for rule in frequent if _list_groups(rule, data)]
            member_rules |= {rule: None for rule in frequent if not _list_groups(rule, data)}
        return [rule for rule in member_rules if rule not in self.sensitive_rules]

    def compute_min_member_count(self, transaction_count: int) -> int:
        """Return the smallest count at which some miner can report a rule."""
        thresholds = self.to_disclosure_thresholds(transaction_count)
        count = thresholds.min_count * thresholds.min_confidence
        is_lowered = self.max_lift and not self.is_unlinked
        return max(1, math.ceil(count * (_MAX_LIFT_COUNT_FRACTION if is_lowered else 1)))

    def compute_min_lift_count(self, transaction_count: int) -> int:
        """Return the smallest count at which `max_lift` applies to a rule between members.

        Two rare members have a high lift if they meet even once. An unlinked release must let
        them meet, because their groups would otherwise be a bottom outlier.
        """
        if self.is_unlinked:
            return self.criteria.to_thresholds(transaction_count).min_count
        return self.compute_min_member_count(transaction_count)

    def find_restatements(self, original: Transactions) -> list[list[Rule]]:
        """Return, for each sensitive rule, the restatements that must be hidden with it."""
        if self.is_guarded:
            return find_restatements(original, self.sensitive_rules)
        return [[] for _ in self.sensitive_rules]

    def build_hiding_bounds(
        self, rules: Sequence[Rule], original: Transactions, transaction_count: int
    ) -> list[Bound]:
        """Pair each of `rules` with the thresholds that it must miss in a release."""
        if self.is_guarded:
            target = self.to_disclosure_thresholds(transaction_count)
        else:
            target = self.to_target_thresholds(transaction_count)

        def select_thresholds(rule: Rule) -> Thresholds:
            if not rule.antecedent or self.hide_by == "support" or self.is_vacuous(rule, original):
                return Thresholds(target.min_count)
            return Thresholds(1, target.min_confidence) if self.hide_by == "confidence" else target

        return [Bound(rule, select_thresholds(rule)) for rule in rules]

    def build_keep_bounds(self, transaction_count: int) -> list[Bound]:
        """Pair each rule to keep with the thresholds that it must reach in a release."""
        thresholds = self.criteria.to_thresholds(transaction_count)
        return [Bound(rule, thresholds.adapt_to_rule(rule)) for rule in self.keep]

    def is_vacuous(self, rule: Rule, original: Transactions) -> bool:
        """Return whether `rule` must be hidden by support because its consequent is in every row.

        A recipient could restore such a consequent.
        """
        if not self.is_guarded or not rule.antecedent:
            return False
        if self.hide_by == "confidence" and rule in self.sensitive_rules:
            return False
        return all(original.counts[item] == original.transaction_count for item in rule.consequent)

    def is_kept(self, rule: Rule) -> bool:
        """Return whether a rule to keep implies that `rule` is strong, so that it is exempt."""
        return any(
            keep_rule.antecedent
            and set(keep_rule.antecedent) <= set(rule.antecedent)
            and set(rule.items) <= set(keep_rule.items)
            for keep_rule in self.keep
        )

    def check(self, original: Transactions, release: Transactions) -> None:
        """Raise HidingError if `release` fails a requirement.

        `release` must have the item codes and the row order of `original`.
        """
        if release.transaction_count != original.transaction_count:
            raise HidingError("a transaction is emptied, so there is no release.")
        for failure in self.iter_edit_failures(original, release):
            raise HidingError(f"{failure}, so there is no release.")
        for failure, rules in self.iter_rule_failures(original, release):
            names = format_examples([str(original.decode_rule(rule)) for rule in rules])
            raise HidingError(f"{failure}, so there is no release: {names}")

    def is_satisfied_by(self, original: Transactions, release: Transactions) -> bool:
        edit_failures = self.iter_edit_failures(original, release)
        return not any(edit_failures) and not any(self.iter_rule_failures(original, release))

    def iter_rule_failures(
        self, original: Transactions, release: Transactions
    ) -> Iterator[tuple[str, list[Rule]]]:
        """Yield a description of each failed requirement on rules, with the rules that fail it.

        The rows of `release` need not correspond to those of `original`.
        """
        release = release.with_groups_of(original)
        restatements = list(chain.from_iterable(self.find_restatements(original)))
        suffixes = ("", " in the new transactions alone")
        for view, suffix in zip(self.list_views(release), suffixes, strict=False):
            for failure, rules in self._find_exposed_rules(original, view, restatements):
                if rules:
                    yield failure + suffix, list(dict.fromkeys(rules))
        strong_rules = _filter_strong(release, self.build_keep_bounds(release.transaction_count))
        if lost_rules := [rule for rule in self.keep if rule not in strong_rules]:
            yield "no longer strong", lost_rules

    def iter_edit_failures(self, original: Transactions, release: Transactions) -> Iterator[str]:
        """Yield a description of each kind of forbidden edit in `release`."""
        previous = self.previous_release
        initial, fixed_rows = (previous.data, previous.rows) if previous else (original, BitMap())
        list_failures = partial(
            _list_edit_failures, edit_kind=self.edits, protect=self.protect, fixed_rows=fixed_rows
        )
        yield from dict.fromkeys(chain.from_iterable(initial.map(list_failures, release)))
        items = slice(initial.item_count)
        if self.has_stratified_moves:
            if any(list(initial.map(_has_insertion_across_strata, release))):
                yield "an item's count rises in a stratum, although moves must stay within strata"
        elif self.edits == "move" and (initial.counts[items] != release.counts[items]).any():
            yield "an item's total changes, although only moves are allowed"

    def _find_exposed_rules(
        self, original: Transactions, view: Transactions, restatements: Sequence[Rule]
    ) -> Iterator[tuple[str, list[Rule]]]:
        """Yield, for each hiding requirement, its failure message and the rules that fail it."""
        rules, transaction_count = (
            [*self.sensitive_rules, *self.find_member_rules(view)],
            view.transaction_count,
        )
        bounds = self.build_hiding_bounds([*rules, *restatements], original, transaction_count)
        yield "still strong", _filter_strong(view, bounds)
        if self.hide_extensions:
            extension_bounds = self._build_extension_bounds(view, rules)
            yield "still strong with more items", _filter_strong(view, extension_bounds)
        if self.max_lift is not None:
            counts = count_rules(view, rules)
            is_covered = counts.itemset >= self.compute_min_lift_count(transaction_count)
            is_covered[: len(self.sensitive_rules)] = True
            is_over = is_covered & is_over_lift(rules, counts, transaction_count, self.max_lift)
            yield f"still over a lift of {float(self.max_lift):g}", list(compress(rules, is_over))
        if self.is_guarded:
            yield "a sensitive rule is still disclosed", self._find_disclosing_rules(view, rules)
        if self.is_unlinked:
            yield "still among an item's top partners", self._find_top_outliers(original, view)

    def _find_top_outliers(self, original: Transactions, view: Transactions) -> list[Rule]:
        min_count = self.criteria.to_thresholds(view.transaction_count).min_count
        ranks = rank_rules(view, self.sensitive_rules, min_count, self.peer_groups, original)
        return list(compress(self.sensitive_rules, (find_tail(row) == "top" for row in ranks)))

    def _build_extension_bounds(self, view: Transactions, rules: Sequence[Rule]) -> list[Bound]:
        """Return the frequent rules that add items to the antecedent of one of `rules`.

        Items that are added to the consequent cannot raise the confidence, so they need no check.
        """
        target = self.to_target_thresholds(view.transaction_count)
        max_length = self.criteria.max_length or len(view.labels)
        supersets = mine_frequent_supersets(view, rules, target.min_count, max_length)
        itemsets = unpad_itemsets(supersets.items, supersets.padding)
        bounds = []
        for rule_index, items in zip(supersets.rule_index, itemsets, strict=True):
            rule = rules[rule_index]
            if len(rule.items) < len(items) <= max_length and not _list_groups(rule, view):
                antecedent = tuple(item for item in items if item not in rule.consequent)
                bounds.append(Bound(Rule(antecedent, rule.consequent), target))
        return bounds

    def _find_disclosing_rules(self, view: Transactions, rules: Sequence[Rule]) -> list[Rule]:
        """Return the rules that disclose one of `rules`, with or without the confidence margin.

        A lower confidence does not find all that the stated one finds, so both are checked.
        """
        with_margin = self.to_disclosure_thresholds(view.transaction_count)
        min_confidence = self.criteria.to_thresholds(view.transaction_count).min_confidence
        without_margin = Thresholds(with_margin.min_count, min_confidence)
        results: list[Rule] = []
        for thresholds in dict.fromkeys([with_margin, without_margin]):
            by_rule = find_disclosing_rules(view, rules, thresholds, self.criteria.max_length)
            for sensitive_rule, disclosing_rules in zip(rules, by_rule, strict=True):
                results += (
                    rule
                    for rule in disclosing_rules
                    if not self.is_kept(rule)
                    and (rule != sensitive_rule or self.guards_sensitive_rule)
                )
        return results


def resolve_edit_kind(edits: str, protection: str, has_attributes: bool, has_max_lift: bool) -> str:
    """Validate the option `edits`, and replace "auto" by the default for the data and options."""
    check_choice("edits", edits, ("auto", *CHOICES["edits"]))
    if edits == "replace" and not has_attributes:
        raise InputError(
            t"{Option('edits', 'replace')} needs one value of each attribute in every row.",
            t"Use {Option('edits', 'remove')} or {Option('edits', 'any')}, "
            t"or {Option('layout', 'table')} if each column is an attribute.",
        )
    if edits != "auto":
        return edits
    if has_attributes:
        return "replace" if protection != "minimal" or has_max_lift else "remove"
    return "move" if protection == "unlinked" or has_max_lift else "remove"


def _filter_strong(data: Transactions, bounds: Sequence[Bound]) -> list[Rule]:
    """Return the rules of `bounds` that reach their thresholds in `data`."""
    counts = count_rules(data, [bound.rule for bound in bounds])
    rows = zip(bounds, counts.itemset.tolist(), counts.antecedent.tolist(), strict=True)
    return [
        bound.rule
        for bound, itemset_count, antecedent_count in rows
        if bound.thresholds.is_strong(itemset_count, antecedent_count)
    ]


def _list_groups(rule: Rule, data: Transactions) -> list[int]:
    return [item for item in rule.items if item in data.groups]


def _expand_first_group(rule: Rule, data: Transactions) -> Iterator[Rule]:
    """Yield `rule` with each member of its first group in place of that group."""
    group = _list_groups(rule, data)[0]
    for member in data.groups[group]:
        antecedent, consequent = (
            {member if item == group else item for item in side} for side in rule
        )
        if not antecedent & consequent:
            yield Rule(tuple(sorted(antecedent)), tuple(sorted(consequent)))


def _list_edit_failures(
    old: Database, new: Database, edit_kind: str, protect: Sequence[int], fixed_rows: BitMap
) -> list[str]:
    """Describe the forbidden edits between two versions of one partition."""
    all_items, edited_items = range(old.item_count), old.find_differing_items(new)
    failures = [
        f'the protected item "{old.labels[item]}" is edited'
        for item in set(protect).intersection(edited_items)
    ]
    if len(new.compute_union(all_items)) < len(old.compute_union(all_items)):
        failures.append("a transaction is emptied")
    if find_differing_rows(old.tidlists, new.tidlists, edited_items).intersect(fixed_rows):
        failures.append("a transaction of the previous release is edited")
    if edit_kind == "replace" and not _has_only_replacements(old, new, edited_items):
        failures.append("there are edits other than replacements")
    if edit_kind == "remove" and not all(
        new.tidlists[item].issubset(old.tidlists[item]) for item in edited_items
    ):
        failures.append("there are edits other than removals")
    return failures


def _has_insertion_across_strata(old: Database, new: Database) -> bool:
    """Return whether some item is in more transactions of a stratum in `new` than in `old`."""
    strata = old.row_strata
    stratum_count = int(strata.max(initial=0)) + 1
    for item in old.find_differing_items(new):
        before, after = old.tidlists[item], new.tidlists[item]
        removed, inserted = (
            np.bincount(strata[to_rows(rows)], minlength=stratum_count)
            for rows in (before - after, after - before)
        )
        if (inserted > removed).any():
            return True
    return False


def _has_only_replacements(old: Database, new: Database, edited_items: Sequence[int]) -> bool:
    """Return whether every row of `new` has as many values of each attribute as in `old`."""
    return set(edited_items) <= set(chain.from_iterable(old.attributes)) and all(
        old.compute_union(values) == new.compute_union(values)
        and old.counts[list(values)].sum() == new.counts[list(values)].sum()
        for values in old.attributes
    )
