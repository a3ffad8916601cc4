"""Lost and ghost rules: the two set differences between the strong rules before and after."""

from collections.abc import Iterator, Sequence

import numpy as np

from arhide.mining.rules import RulePredicate, iter_rule_batches, make_strength_predicate
from arhide.model.arrays import Bools, Ints
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Rule
from arhide.model.tables import RuleTable
from arhide.model.thresholds import Scope

MAX_EXAMPLES = 25  # of lost rules, and of ghost rules

_KEY_SHIFT = 32  # a rule's key is (itemset index << 32) | antecedent index


class SideEffects:
    """Counts lost and ghost rules batch by batch, without storing either set of strong rules.

    `before` and `after` are the frequent itemsets of the original and of the release, with the
    same item codes. `scopes` has the scope of each. A sensitive rule never counts as lost.
    """

    def __init__(
        self,
        before: Itemsets,
        after: Itemsets,
        scopes: tuple[Scope, Scope],
        sensitive_rules: Sequence[Rule],
    ) -> None:
        # An itemset has the count 0 where it is infrequent, so none of its rules is strong there.
        self._before = before.merge(after)
        self._after = self._before.with_counts(self._before.lookup_counts(after))
        self._scopes = scopes
        self._sensitive_keys = self._before.find_rule_keys(sensitive_rules)
        self._has_sensitive_rule = np.isin(
            np.arange(len(self._before)), self._sensitive_keys >> _KEY_SHIFT
        )
        self._lost_examples = RuleTable.concatenate(self._before, [])
        self._ghost_examples = RuleTable.concatenate(self._after, [])
        counts = np.zeros(5, np.int64)
        for batch, was_strong, is_strong in self._iter_batches():
            is_sensitive = self._mask_sensitive(batch)
            is_lost, is_ghost = was_strong & ~is_strong & ~is_sensitive, is_strong & ~was_strong
            masks = was_strong, is_strong, was_strong & ~is_sensitive, is_lost, is_ghost
            counts += [np.count_nonzero(mask) for mask in masks]
            self._lost_examples = _merge_examples(self._lost_examples, batch, is_lost)
            self._ghost_examples = _merge_examples(self._ghost_examples, batch, is_ghost)
        self.rules_before, self.rules_after, self.non_sensitive_before = map(int, counts[:3])
        self.lost, self.ghost = map(int, counts[3:])

    def find_lost_rules(self) -> RuleTable:
        """Return the lost rules, with their measures in the original."""
        batches = [
            batch[was_strong & ~is_strong & ~self._mask_sensitive(batch)]
            for batch, was_strong, is_strong in self._iter_batches()
        ]
        return RuleTable.concatenate(self._before, batches)

    def find_ghost_rules(self) -> RuleTable:
        """Return the ghost rules, with their measures in the release."""
        batches = [
            batch[is_strong & ~was_strong] for batch, was_strong, is_strong in self._iter_batches()
        ]
        return RuleTable.concatenate(self._after, batches)

    def filter_weakened(self, rules: Sequence[Rule]) -> list[Rule]:
        """Return those of `rules` that are strong only in the original, shortest first."""
        max_consequent = self._scopes[0].max_consequent or len(self._before.labels)
        rules = [
            rule for rule in rules if rule.antecedent and len(rule.consequent) <= max_consequent
        ]
        keys = self._before.find_rule_keys(rules)
        indices = np.argsort(keys)
        indices = indices[keys[indices] >= 0]
        itemsets, antecedents = np.divmod(keys[indices], 1 << _KEY_SHIFT)
        was_strong, is_strong = (test(itemsets, antecedents) for test in self._make_predicates())
        return [rules[index] for index in indices[was_strong & ~is_strong].tolist()]

    def list_examples(self) -> tuple[list[Rule], list[Rule]]:
        """Return the shortest lost rules and ghost rules, the most frequent first in a length."""
        return self._lost_examples.to_coded_rules(), self._ghost_examples.to_coded_rules()

    def _make_predicates(self) -> list[RulePredicate]:
        """Return the tests of whether a rule is strong in the original, and in the release."""
        return [
            make_strength_predicate(itemsets.counts, scope.thresholds)
            for itemsets, scope in zip((self._before, self._after), self._scopes, strict=True)
        ]

    def _iter_batches(self) -> Iterator[tuple[RuleTable, Bools, Bools]]:
        """Yield the rules that are strong before or after, with a mask for each of the two."""
        was_strong, is_strong = self._make_predicates()

        def is_ever_strong(itemsets: Ints, antecedents: Ints) -> Bools:
            return was_strong(itemsets, antecedents) | is_strong(itemsets, antecedents)

        max_consequent = self._scopes[0].max_consequent
        for batch in iter_rule_batches(self._before, is_ever_strong, max_consequent):
            indices = batch.itemset_indices, batch.left
            yield batch, was_strong(*indices), is_strong(*indices)

    def _mask_sensitive(self, batch: RuleTable) -> Bools:
        mask = self._has_sensitive_rule.take(batch.itemset_indices)
        mask[mask] = np.isin(batch[mask].keys, self._sensitive_keys)
        return mask


def _merge_examples(examples: RuleTable, batch: RuleTable, mask: Bools) -> RuleTable:
    """Return the shortest rules of `examples` and `batch[mask]`. Batches ascend in length."""
    lengths = examples.itemsets.lengths
    if not len(batch) or (
        len(examples) == MAX_EXAMPLES
        and lengths[examples.itemset_indices[-1]] < lengths[batch.itemset_indices[0]]
    ):
        return examples
    rules = RuleTable.concatenate(examples.itemsets, [examples, batch[mask]])
    order = np.lexsort((rules.keys, -rules.count, lengths[rules.itemset_indices]))
    return rules[order[:MAX_EXAMPLES]]
