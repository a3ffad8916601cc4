"""Enumeration of every release of a tiny database, and tiny seeded problems.

Nothing here uses arhide. Rules have the oracle's form, in which an empty antecedent denotes an
itemset.
"""

import random
from fractions import Fraction
from itertools import product

import numpy as np

from tests import oracle
from tests.strategies import Problem

_BITS_PER_COUNT = 4  # a release is one integer, with a count for each of at most 15 distinct rows
ATTRIBUTES = ["A=0", "A=1"], ["B=0", "B=1"], ["C=0", "C=1"]


class Releases:
    """All releases that a kind of edits can reach, ignoring the order of rows.

    Each array, such as `edit_counts`, has one element for each release.
    """

    def __init__(self, baskets, edits="remove", protect=()):
        items = sorted(set().union(*baskets))
        self._baskets, self._possible_rows = baskets, list(oracle.iter_subsets(items))
        if edits == "replace":
            attributes = ([item for item in values if item in items] for values in ATTRIBUTES)
            self._possible_rows = list(map(frozenset, product(*attributes)))
        assert max(len(baskets), len(self._possible_rows)) < 2**_BITS_PER_COUNT
        shifts = _BITS_PER_COUNT * np.arange(len(self._possible_rows))
        keys = self.edit_counts = np.zeros(1, np.int64)
        for row in map(frozenset, baskets):
            choices = [
                (1 << shift, len(row ^ edited))
                for shift, edited in zip(shifts.tolist(), self._possible_rows, strict=True)
                if (edits != "remove" or edited <= row) and (row ^ edited).isdisjoint(protect)
            ]
            increments, distances = np.array(choices).T
            keys = np.add.outer(keys, increments).ravel()
            edit_counts = np.add.outer(self.edit_counts, distances).ravel()
            order = np.argsort(edit_counts, kind="stable")
            keys, first_indices = np.unique(keys[order], return_index=True)
            self.edit_counts = edit_counts[order[first_indices]]
        self._row_counts = ((keys >> shifts[:, None]) % 2**_BITS_PER_COUNT).astype(np.int8)
        self._supports = {}

    def count_support(self, items):
        if items not in self._supports:
            is_superset = [items <= row for row in self._possible_rows]
            self._supports[items] = self._row_counts[is_superset].sum(axis=0, dtype=np.int32)
        return self._supports[items]

    def is_strong(self, rule, min_support, min_confidence):
        antecedent, consequent = rule
        counts = self.count_support(antecedent | consequent)
        support, confidence = Fraction(min_support), Fraction(min_confidence if antecedent else 0)
        is_frequent = counts * support.denominator >= support.numerator * len(self._baskets)
        required = confidence.numerator * self.count_support(antecedent)
        return is_frequent & (counts * confidence.denominator >= required)

    def count_lost_and_ghost(self, sensitive_rules, **thresholds):
        original_rules = oracle.mine_rules(self._baskets, **thresholds)
        lost, ghost = np.zeros((2, len(self.edit_counts)), np.int64)
        for rule in oracle.mine_rules(self._possible_rows, 0, 0).keys() - set(sensitive_rules):
            if rule in original_rules:
                lost += ~self.is_strong(rule, **thresholds)
            else:
                ghost += self.is_strong(rule, **thresholds)
        return lost, ghost


def evaluate_feasible_releases(problem, edits="remove"):
    """Return the lost, ghost and edit counts of each release that hides the sensitive rules."""
    releases, thresholds = Releases(problem.baskets, edits), problem.thresholds
    is_exposed = np.any([releases.is_strong(rule, **thresholds) for rule in problem.sensitive], 0)
    metrics = *releases.count_lost_and_ghost(problem.sensitive, **thresholds), releases.edit_counts
    return [values[~is_exposed] for values in metrics]


def find_optimum(problem: Problem, edits: str = "remove") -> tuple[int, int]:
    """Return the minimum of lost + ghost, and the fewest edits that reach it."""
    lost, ghost, edit_counts = evaluate_feasible_releases(problem, edits)
    minimum = (lost + ghost).min()
    return int(minimum), int(edit_counts[lost + ghost == minimum].min())


def draw_tiny_problem(seed, row_range=(6, 10), is_table=False):
    """Draw baskets of four items, or a table of three attributes, and 1 to 3 sensitive rules."""
    rng, strong_rules = random.Random(seed), []
    while not strong_rules:
        row_count = rng.randint(*row_range)
        if is_table:
            baskets = [list(map(rng.choice, ATTRIBUTES)) for _ in range(row_count)]
        else:
            baskets = [
                sorted(rng.sample("abcd", rng.choice([1, 2, 2, 3, 3, 4]))) for _ in range(row_count)
            ]
        thresholds = rng.choice(["0.2", "0.3", "0.4"]), rng.choice(["0.5", "0.6", "0.75", "0.9"])
        strong_rules = sorted(oracle.mine_rules(baskets, *thresholds), key=oracle.format_rule)
    rule_count = min(len(strong_rules), rng.randint(1, 3))
    return Problem(baskets, *thresholds, rng.sample(strong_rules, rule_count))


def to_table(baskets):
    """Convert rows such as `A=0 B=1` to a header and rows of cells."""
    header = [item.split("=")[0] for item in baskets[0]]
    return [header, *([item.split("=")[1] for item in row] for row in baskets)]
