"""Finding, among millions of rules, those that are related to a few reference rules."""

from collections.abc import Iterable, Sequence

import numpy as np

from arhide.mining.incidence import Bits
from arhide.model.arrays import Bools
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Rule
from arhide.model.tables import RuleTable


class RelatedRules:
    """A relation between the rules over `itemsets` and the reference `rules`, one bit for each.

    A rule is related to `rules[i]` if it contains all of its items, and its antecedent is in the
    mask `antecedents[i]`.
    """

    def __init__(
        self, itemsets: Itemsets, rules: Sequence[Rule], antecedents: Iterable[Bools]
    ) -> None:
        shape = len(itemsets), max(1, -(-len(rules) // 64))
        self._itemset_bits, self._antecedent_bits = (
            np.zeros(shape, np.uint64),
            np.zeros(shape, np.uint64),
        )
        for index, (rule, antecedent_mask) in enumerate(zip(rules, antecedents, strict=True)):
            word, bit = index // 64, np.uint64(1 << index % 64)
            self._itemset_bits[itemsets.contains_all(rule.items), word] |= bit
            self._antecedent_bits[antecedent_mask, word] |= bit

    @classmethod
    def from_extensions(cls, itemsets: Itemsets, rules: Sequence[Rule]) -> RelatedRules:
        """Relate each reference rule to itself, and to the rules that add items on either side."""
        antecedents = (
            itemsets.contains_all(antecedent) & (itemsets.count_overlap(consequent) == 0)
            for antecedent, consequent in rules
        )
        return cls(itemsets, rules, antecedents)

    def compute_relation_bits(self, table: RuleTable) -> Bits:
        """Return, for each rule in `table`, one bit per reference rule that it is related to."""
        itemset_bits = self._itemset_bits.take(table.itemset_indices, axis=0)
        return itemset_bits & self._antecedent_bits.take(table.left, axis=0)

    @property
    def itemset_mask(self) -> Bools:
        """A mask of the itemsets from which a related rule can be formed."""
        return np.bitwise_or.reduce(self._itemset_bits, axis=1) > 0

    def is_related(self, table: RuleTable) -> Bools:
        return np.bitwise_or.reduce(self.compute_relation_bits(table), axis=1) > 0
