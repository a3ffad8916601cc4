"""Random problems for the search's components, and itemset counts by brute force."""

import random
from dataclasses import replace

import numpy as np

import arhide
from arhide.hiding.problem import Problem
from arhide.hiding.requirements import Requirements
from arhide.hiding.search.formulation import Formulation
from arhide.hiding.search.sampling import draw_uniform_sample
from arhide.hiding.search.state import SearchState
from arhide.hiding.search.tracking import Tracker
from arhide.hiding.search.tuning import BudgetTuning, MultilevelTuning, Tuning
from arhide.mining.rules import generate_strong_rules, mine_scope_itemsets
from arhide.model.rule import Rule
from arhide.model.thresholds import Criteria

SHORT = Tuning(budget=BudgetTuning(work=3e7, work_per_row=0))
SAMPLED = replace(
    SHORT,
    multilevel=MultilevelTuning(
        max_direct_deficit=0, sample_deficit=5, min_rows=200, weight_ratio=2
    ),
)
CRITERIA = Criteria("0.1", "0.6")


def draw_baskets(seed, row_count):
    """Return baskets of eight items that are correlated in pairs."""
    rng, baskets = random.Random(seed), []
    for _ in range(row_count):
        first_items = {item for item in "aceg" if rng.random() < 0.4}
        second_items = {
            second
            for first, second in ["ab", "cd", "ef", "gh"]
            if rng.random() < 0.1 + 0.6 * (first in first_items)
        }
        baskets.append(sorted(first_items | second_items) or ["z"])
    return baskets


def draw_table(seed, row_count):
    """Return a header and rows of four attributes of three values, correlated in pairs."""
    rng, rows = random.Random(seed), [list("ABCD")]
    for _ in range(row_count):
        values = [rng.randrange(3) for _ in range(4)]
        values[1::2] = [value if rng.random() < 0.7 else rng.randrange(3) for value in values[::2]]
        rows.append([f"v{value}" for value in values])
    return rows


def draw_problem(seed, row_count=200, edits="remove", has_groups=False, **options):
    """Return a problem with two sensitive rules, or one between groups. `options` are required."""
    if edits == "replace":
        data = arhide.read(draw_table(seed, row_count), layout="table").database
    else:
        data = arhide.read(draw_baskets(seed, row_count)).database
    scope = CRITERIA.to_scope(data.transaction_count)
    if has_groups:
        data = data.with_groups({"left": [0, 2], "right": [1, 3]})
    frequent = mine_scope_itemsets(data, scope)
    if has_groups:
        rules = [Rule((data.codes["left"],), (data.codes["right"],))]
    else:
        strong_rules = generate_strong_rules(frequent, scope).to_coded_rules()
        rules = random.Random(seed).sample(strong_rules[:8], 2)
    return Problem(data, frequent, Requirements(rules, CRITERIA, edits=edits, **options), seed)


def override(tuning, component, **changes):
    """Return `tuning` with `changes` to the parameters of one component."""
    return replace(tuning, **{component: replace(getattr(tuning, component), **changes)})


def replace_requirements(problem, **changes):
    return replace(problem, requirements=replace(problem.requirements, **changes))


def create_tracker(problem, tuning=SHORT, seed=0):
    formulation = Formulation(problem, (), tuning, np.random.default_rng(problem.seed))
    return Tracker(problem, formulation, tuning, seed)


def create_state(problem, weight=1):
    """Return the search's initial state, its constrained rules and its random generator."""
    rng = np.random.default_rng(problem.seed)
    formulation = Formulation(problem, (), SHORT, rng)
    tracker = Tracker(problem, formulation, SHORT, seed=0)
    sample = draw_uniform_sample(problem.start, problem.start, weight, rng)
    state = SearchState(sample, tracker.objective, tracker.counts)
    return state, formulation.constrained_rules, rng


def to_item_sets(data):
    """Return each row as a set of item codes, with the groups derived from their members."""
    rows = [set() for _ in range(data.transaction_count)]
    for item in range(data.item_count):
        for row in data.tidlists[item]:
            rows[row].add(item)
    return [
        row | {group for group, members in data.groups.items() if row & {*members}} for row in rows
    ]


def list_itemsets(objective):
    return [set(items) - {objective.padding} for items in objective.itemsets.tolist()]


def count_naively(rows, objective):
    """Return the number of `rows` that contain each itemset of `objective`."""
    return np.array([sum(items <= row for row in rows) for items in list_itemsets(objective)])
