"""The cost of a release to a user who analyses it by a column of the catalogue."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from arhide.errors import LimitError
from arhide.evaluation.partners import Groups
from arhide.evaluation.side_effects import SideEffects
from arhide.evaluation.totals import Totals
from arhide.mining.filtering import project_items
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import Limits
from arhide.model.rule import NamedRule
from arhide.model.thresholds import Criteria
from arhide.model.transactions import Transactions

# Groups are denser than items, so the job's own thresholds can give far more itemsets.
_LIMITS = Limits(itemsets=500_000, rules=10_000_000)
_FALLBACK_LENGTH = 3  # beyond the limits, rules up to this length are counted, or else pairs


class ColumnCosts(NamedTuple):
    """The changes in the data when the groups of one catalogue column replace the items."""

    column: str
    totals: Totals  # the number of transactions that contain each group
    side_effects: SideEffects
    reduced_length: int | None  # the maximum rule length, if a work limit lowered it


def iter_column_costs(
    original: Transactions,
    release: Transactions,
    peer_groups: Groups,
    sensitive_rules: Sequence[NamedRule],
    criteria: Criteria,
) -> Iterator[ColumnCosts]:
    """Yield the costs for each column of `peer_groups`. No sensitive rule counts as lost."""
    groups_by_column: dict[str, dict[str, Sequence[int]]] = {}
    for label, members in peer_groups.items():
        groups_by_column.setdefault(label.partition("=")[0], {})[label] = members
    for column, groups in groups_by_column.items():
        before, after = project_items(original, groups), project_items(release, groups)
        rules = [
            rule
            for rule in sensitive_rules
            if groups.keys() >= {*rule.antecedent, *rule.consequent}
        ]
        totals = Totals(before.labels, before.counts, after.counts)
        yield ColumnCosts(column, totals, *_count_side_effects(before, after, rules, criteria))


def _count_side_effects(
    before: Transactions, after: Transactions, rules: Sequence[NamedRule], criteria: Criteria
) -> tuple[SideEffects, int | None]:
    """Return the side effects, and the maximum length that `_LIMITS` imposed, if any."""
    scopes = criteria.to_scope(before.transaction_count), criteria.to_scope(after.transaction_count)
    sensitive_rules = list(map(before.encode_rule, rules))

    def compare_rules(max_length: int | None, limits: Limits | None) -> SideEffects:
        old, new = (
            mine_frequent_itemsets(data, scope.thresholds.min_count, max_length, limits)
            for data, scope in zip((before, after), scopes, strict=True)
        )
        return SideEffects(old, new, scopes, sensitive_rules)

    for max_length in criteria.max_length, _FALLBACK_LENGTH:
        with suppress(LimitError):
            effects = compare_rules(max_length, _LIMITS)
            return effects, None if max_length == criteria.max_length else max_length
    return compare_rules(2, None), 2
