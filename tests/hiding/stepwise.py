"""The published methods as docs/methods.md specifies them: on Python sets, one edit at a time.

No code comes from arhide. Each `run_` function is one pass over the rules that are still strong.
As in the papers, a rule is a pair of sets (x, y), and `mct` is the minimum confidence.
"""

import math
from collections import Counter
from fractions import Fraction
from functools import partial
from statistics import multimode

from tests import oracle


class State:
    def __init__(self, baskets, min_support, min_confidence, sensitive):
        self.rows = [set(basket) for basket in baskets]
        self.thresholds = min_support, min_confidence
        self.min_count = Fraction(min_support) * len(baskets)
        self.mct = Fraction(min_confidence)
        self.sensitive = sensitive
        self.candidates = set(oracle.mine_rules(baskets, min_support, 0)) - set(sensitive)

    def count(self, items):
        return oracle.count_support(self.rows, items)

    def compute_confidence(self, rule):
        return Fraction(self.count(rule[0] | rule[1]), self.count(rule[0]) or 1)

    def filter_live(self, rules):
        return [rule for rule in rules if oracle.is_strong(self.rows, rule, *self.thresholds)]

    def find_supporting(self, *rules):
        return [row for row in self.rows if find_supported(row, rules)]

    def find_most_frequent(self, items):
        return max(sorted(items), key=lambda item: self.count([item]))

    def find_destinations(self, items):
        """Return the rows that lack `items`, and would gain no sensitive rule with them."""
        find_rules = partial(find_supported, rules=self.sensitive)
        rows = [row for row in self.rows if not items <= row]
        return [row for row in rows if find_rules(row | items) == find_rules(row)]


def find_supported(row, rules):
    return [(x, y) for x, y in rules if x | y <= row]


def count_uses(rules):
    return Counter(item for x, y in rules for item in x | y)


def sort_by_sensitivity(rows, rules):
    points = count_uses(rules)
    return sorted(rows, key=lambda row: (-sum(points[item] for item in row), len(row)))


def cluster_rules(rules):
    groups = [[rule for rule in rules if rule[1] == y] for y in dict.fromkeys(y for _, y in rules)]
    return sorted(groups, key=lambda group: -count_uses(group).total())


def run_dsr(state, rules, victims=lambda x, y: y):
    for rule in rules:
        victim = state.find_most_frequent(victims(*rule))
        while state.filter_live([rule]):
            min(state.find_supporting(rule), key=len).remove(victim)


def run_verykios_2a(state, rules):
    run_dsr(state, rules, lambda x, y: x | y)


def run_isl(state, rules):
    for x, y in rules:
        for row in sorted(state.rows, key=len):
            if state.filter_live([(x, y)]) and not x <= row and not y <= row:
                row |= x


def run_wsda(state, rules):
    for x, y in rules:
        if state.filter_live([(x, y)]):
            related = [
                rule for rule in state.filter_live(state.candidates) if y & (rule[0] | rule[1])
            ]
            weight = {rule: 1 - (state.compute_confidence(rule) - state.mct) for rule in related}
            victim, rows = state.find_most_frequent(y), state.find_supporting((x, y))
            for row in sorted(
                rows, key=lambda row: sum(map(weight.get, find_supported(row, related)))
            ):
                if state.compute_confidence((x, y)) >= state.mct:
                    row.remove(victim)


def run_brda(state, rules):
    for rule in rules:
        if state.filter_live([rule]):
            victim = state.find_most_frequent(rule[1])
            edits = math.floor(_compute_slack(state, rule, victim)) + 1
            positive, negative = {}, {}
            for x, y in state.candidates:
                excess = state.count(x) - state.count(x | y) / state.mct
                if victim not in x | y or state.count(x | y) < state.min_count:
                    continue
                if excess <= 0 and (slack := _compute_slack(state, (x, y), victim)) < edits:
                    positive[x, y] = Fraction(1, math.floor(slack) + 1)
                if victim in x and 0 < excess <= edits:
                    negative[x, y] = Fraction(1, math.ceil(excess))
            rows = state.find_supporting(rule)
            relevances = [
                (
                    sum(weight for (x, y), weight in positive.items() if x | y <= row),
                    sum(weight for (x, y), weight in negative.items() if x <= row and not y <= row),
                    index,
                )
                for index, row in enumerate(rows)
            ]
            for *_, index in sorted(relevances)[:edits]:
                rows[index].remove(victim)


def _compute_slack(state, rule, victim):
    itemset = state.count(rule[0] | rule[1])
    surplus = itemset - state.mct * state.count(rule[0])
    if victim in rule[0]:
        surplus = surplus / (1 - state.mct) if state.mct < 1 else math.inf
    return min(itemset - state.min_count, surplus)


def run_dsrrc(state, rules):
    for cluster in cluster_rules(rules):
        score = count_uses(cluster).__getitem__
        while live := state.filter_live(cluster):
            row = max(state.find_supporting(*live), key=lambda row: sum(map(score, row)))
            row -= cluster[0][1]


def run_adsrrc(state, rules):
    order = sort_by_sensitivity(state.rows, rules)
    for cluster in cluster_rules(rules):
        for row in order:
            if find_supported(row, state.filter_live(cluster)):
                row -= cluster[0][1]


def run_rrlr(state, rules):
    order = sort_by_sensitivity(state.rows, rules)
    for x, y in sorted(rules, key=lambda rule: -state.compute_confidence(rule)):
        while state.filter_live([(x, y)]):
            next(row for row in order if x | y <= row).difference_update(x)
            next((row for row in order if not x <= row and not y <= row), set()).update(x)


def run_mdsrrc(state, _):
    before = None
    while live := state.filter_live(state.sensitive):
        if live != before:
            victim = state.find_most_frequent(multimode(item for _, y in live for item in y))
        rows = state.find_supporting(*(rule for rule in live if victim in rule[1]))
        sort_by_sensitivity(rows, live)[0].remove(victim)
        before = live


def run_fhsar(state, _):
    while live := state.filter_live(state.sensitive):
        rows = state.find_supporting(*live)
        max_counts = [max(count_uses(find_supported(row, live)).values()) for row in rows]
        weights = [
            Fraction(count, 2 ** (len(row) - 1))
            for count, row in zip(max_counts, rows, strict=True)
        ]
        row = rows[weights.index(max(weights))]
        counts = count_uses(find_supported(row, live))
        row.remove(max(sorted(counts), key=counts.get))


def run_dcmhar(state, rules):
    x_items, y_items = (Counter(item for rule in rules for item in rule[side]) for side in (0, 1))
    items, hide = (x_items, _insert) if len(x_items) < len(y_items) else (y_items, _remove)
    for item in sorted(sorted(items), key=items.get, reverse=True):
        hide(state, item, rules)


def _remove(state, item, rules):
    if cluster := [rule for rule in state.filter_live(rules) if item in rule[1]]:
        leading_rule = max(cluster, key=state.compute_confidence)
        edits = math.floor(_compute_slack(state, leading_rule, item)) + 1
        rows = state.find_supporting(*cluster)
        rows.sort(key=lambda row: (-len(find_supported(row, cluster)), len(row)))
        for row in rows[:edits]:
            row.remove(item)


def _insert(state, item, rules):
    if cluster := [rule for rule in state.filter_live(rules) if item in rule[0]]:
        x, y = max(cluster, key=state.compute_confidence)
        edits = math.floor(state.count(x | y) / state.mct - state.count(x)) + 1
        rows = state.find_destinations(x)
        if len(rows) < edits:
            _remove(state, state.find_most_frequent(y), rules)
        else:
            for row in sorted(rows, key=lambda row: (x - row != {item}, len(row)))[:edits]:
                row |= x


def run_fha(state, _):
    other = count_uses(state.filter_live(state.candidates))
    while live := state.filter_live(state.sensitive):
        cost = {item: Fraction(other[item], count) for item, count in count_uses(live).items()}
        leaders = _build_leaders(state, live, cost)
        for victim, x, y, edits in sorted(leaders, key=lambda leader: leader[0] in leader[2]):
            for _ in range(edits):
                if not (sources := state.find_supporting((x, y))):
                    break
                sources[0].remove(victim)
                rows = state.find_destinations(x)
                if not rows:
                    break
                rows[0] |= x


def _build_leaders(state, live, cost):
    leaders = []
    for x, y in live:
        min_cost = min(map(cost.get, x | y))
        victim = state.find_most_frequent(item for item in x | y if cost[item] == min_cost)
        surplus = math.ceil(state.count(x | y) - state.mct * state.count(x))
        edits = max(1, surplus if victim in x else math.ceil(surplus / (1 + state.mct)))
        for leader in leaders:
            x_union, y_union, max_edits = leader[1] | x, leader[2] | y, max(leader[3], edits)
            can_merge = leader[0] == victim and not x_union & y_union
            if can_merge and state.count(x_union | y_union) >= max_edits:
                leader[1:] = x_union, y_union, max_edits
                break
        else:
            leaders.append([victim, x, y, edits])
    return leaders


PASSES = {
    name.removeprefix("run_").removeprefix("verykios_"): function
    for name, function in globals().items()
    if name.startswith("run_")
}
