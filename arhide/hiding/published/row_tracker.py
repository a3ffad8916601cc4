"""A view of a draft for the methods that must decide again after every single edit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush

import numpy as np

from arhide.hiding.draft import Draft
from arhide.model.arrays import to_rows
from arhide.model.rule import Rule

type Mask = int  # a set of sensitive items, with a bit for each


class RowTracker:
    """Each row's sensitive items as a mask, so that an edit costs the same in data of any size.

    Edits reach the draft at `commit`.
    """

    def __init__(self, draft: Draft) -> None:
        self.draft, self.rules = draft, draft.problem.sensitive
        self.items = sorted({item for rule in self.rules for item in rule.items})
        self._bits = {item: 1 << index for index, item in enumerate(self.items)}
        masks = np.zeros(draft.transaction_count, np.int64 if len(self.items) < 64 else object)
        for item, bit in self._bits.items():
            masks[to_rows(draft.holding([item]))] += bit
        self.rows: list[Mask] = masks.tolist()
        self.lengths: list[int] = draft.lengths.tolist()
        self.edited_rows: list[int] = []  # the row of each edit
        self._pending: defaultdict[int, set[int]] = defaultdict(set)
        self._supported: dict[Mask, frozenset[Rule]] = {}
        self._counts: dict[Mask, int] = {}
        self._masks_by_item: defaultdict[int, list[Mask]] = defaultdict(list)
        self.masks = {
            rule: (self.to_mask(rule.items), self.to_mask(rule.antecedent)) for rule in self.rules
        }
        self._rules_by_item = {
            item: [(rule, *masks) for rule, masks in self.masks.items() if masks[0] & bit]
            for item, bit in self._bits.items()
        }
        self._strong = {rule: draft.target.is_strong(*self.count_rule(rule)) for rule in self.rules}
        self._dirty_items: set[int] = set()  # items edited since `_strong` was brought up to date
        self._live = tuple(filter(self._strong.get, self.rules))

    def to_mask(self, items: Iterable[int]) -> Mask:
        return sum(map(self._bits.__getitem__, items))

    def to_items(self, mask: Mask) -> list[int]:
        items = []
        while mask:
            items.append(self.items[index := mask.bit_length() - 1])
            mask ^= 1 << index
        return items

    def find_supported_rules(self, row_mask: Mask) -> frozenset[Rule]:
        """Return the sensitive rules that a row with these items supports."""
        if row_mask not in self._supported:
            rules = [
                rule for rule, (itemset, _) in self.masks.items() if row_mask & itemset == itemset
            ]
            self._supported[row_mask] = frozenset(rules)
        return self._supported[row_mask]

    def find_most_frequent(self, items: Iterable[int]) -> int:
        """Return the item of highest support. Ties go to the lower item."""
        return max(sorted(items), key=lambda item: self.count(self._bits[item]))

    def count(self, mask: Mask) -> int:
        """Count the rows that contain the items of `mask`. Later edits update the cached count."""
        if mask not in self._counts:
            items = self.to_items(mask)
            self._counts[mask] = self.commit().support(*items)
            for item in items:
                self._masks_by_item[item].append(mask)
        return self._counts[mask]

    def count_rule(self, rule: Rule) -> tuple[int, int]:
        itemset, antecedent = self.masks[rule]
        return self.count(itemset), self.count(antecedent)

    def get_live_rules(self) -> tuple[Rule, ...]:
        """Return the sensitive rules that are strong: the same tuple, until they change."""
        strong, counts, changed = self.draft.target.is_strong, self._counts, False
        while self._dirty_items:
            for rule, itemset, antecedent in self._rules_by_item[self._dirty_items.pop()]:
                if strong(counts[itemset], counts[antecedent]) != self._strong[rule]:
                    self._strong[rule], changed = not self._strong[rule], True
        if changed:
            self._live = tuple(filter(self._strong.get, self.rules))
        return self._live

    def flip(self, item: int, row: int) -> None:
        """Remove the item from the row, or insert it if it is not there."""
        bit, before = self._bits[item], self.rows[row]
        change, with_item = -1 if before & bit else 1, before | bit
        for mask in self._masks_by_item[item]:
            if with_item & mask == mask:
                self._counts[mask] += change
        self.rows[row] ^= bit
        self.lengths[row] += change
        self.edited_rows.append(row)
        self._pending[item].add(row)
        self._dirty_items.add(item)

    def commit(self) -> Draft:
        while self._pending:
            item, rows = self._pending.popitem()
            containing_rows = {row for row in rows if self.rows[row] & self._bits[item]}
            self.draft.insert(item, containing_rows)
            self.draft.remove(item, rows - containing_rows)
        return self.draft

    def iter_first_matches(self, predicate: Callable[[Mask], bool]) -> Iterator[int | None]:
        """Yield, at each request, the first row whose mask now satisfies `predicate`, or None."""
        masks, row_count, cursor = self.rows, len(self.rows), 0
        revisited_rows: list[int] = []  # a heap of earlier rows that match since an edit
        while True:
            while revisited_rows and not predicate(masks[revisited_rows[0]]):
                heappop(revisited_rows)
            while cursor < row_count and not predicate(masks[cursor]):
                cursor += 1
            seen_edit_count = len(self.edited_rows)
            yield revisited_rows[0] if revisited_rows else cursor if cursor < row_count else None
            for row in self.edited_rows[seen_edit_count:]:
                if row < cursor and predicate(masks[row]):
                    heappush(revisited_rows, row)
