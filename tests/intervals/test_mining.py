import functools
import itertools
from fractions import Fraction

import numpy as np
import pytest

from arhide import intervals
from arhide.intervals import box_counting
from arhide.intervals.branch_and_bound import find_best_box
from arhide.intervals.genetic import find_clusters
from arhide.intervals.miner import IntervalMiner
from arhide.intervals.options import IntervalOptions
from arhide.intervals.rules import IntervalCondition, Template
from arhide.intervals.space import BinnedAxis, OverlapConstraint, RuleSpace
from arhide.intervals.table import RankedColumn
from tests.intervals import oracle
from tests.intervals.tables import STAFF, build_table, draw_correlated, draw_small_pair, to_box

PAIR = Template(("x",), ("y",))


@pytest.fixture(params=["prefix sums", "wavelet matrix"])
def box_index(request, monkeypatch):
    if request.param == "wavelet matrix":
        monkeypatch.setattr(box_counting, "MAX_PREFIX_SUM_CELLS", 0)


def build_miner(**options):
    return IntervalMiner.from_options(IntervalOptions(**options))


@functools.cache
def draw_optimum_case(seed, width):
    values = draw_small_pair(seed)
    return values, oracle.find_live_boxes(values, 0.7, Fraction(1, 5), width)


@pytest.mark.parametrize("width", ["rows", "domain"])
def test_exact_search_finds_optimum(width, box_index):
    miner = build_miner(min_fitness=0.7, min_coverage="20%", width=width)
    for seed in range(40):
        values, live_boxes = draw_optimum_case(seed, width)
        best = miner.find_best_rule(build_table(values), PAIR)
        assert (best is None) == (not live_boxes), seed
        if best:
            assert best.fitness == pytest.approx(float(max(live_boxes.values())))
            assert to_box(best.rule) in live_boxes


@functools.cache
def draw_overlap_case(seed):
    """Return an original, a release, a rule, and whether both oracles find the rule exposed."""
    original, rng = draw_small_pair(seed), np.random.default_rng(seed)
    release = original.copy()
    release[::2, 0] = rng.permutation(release[::2, 0]) + 0.5 * (seed % 3 == 0)
    x_high, y_low = original[0]
    rule = PAIR.build_rule(
        [IntervalCondition("x", x_high - 1, x_high), IntervalCondition("y", y_low, y_low + 5)]
    )
    is_exposed = any(
        oracle.compute_jaccard(original, box, to_box(rule)) >= 0.25
        for box in oracle.find_live_boxes(release, 0.75, extra_bounds=original)
    )
    assert oracle.is_exposed(original, release, to_box(rule), 0.75) == is_exposed, seed
    return original, release, rule, is_exposed


def test_overlap_search_agrees_with_oracle(box_index):
    miner, outcomes = build_miner(min_fitness=0.75, grid=2), set()
    for seed in range(80):
        original, release, rule, expected = draw_overlap_case(seed)
        constraint = OverlapConstraint(rule, build_table(original), 0.25)
        overlapping = miner.find_overlapping(build_table(release), constraint)
        assert (overlapping is not None) == expected, seed
        outcomes.add(expected)
    assert outcomes == {True, False}


def test_overlap_search_finds_rule_between_bin_edges():
    table = build_table(draw_correlated(1500, 2))
    best = build_miner(grid=1500).find_best_rule(table, PAIR)
    antecedent, consequent = best.rule.conditions
    narrowed = IntervalCondition("x", antecedent.low + 0.3, antecedent.high - 0.3)
    constraint = OverlapConstraint(PAIR.build_rule([narrowed, consequent]), table, 0.25)
    miner = build_miner(min_fitness=best.fitness)
    assert miner.find_overlapping_fast(table, constraint) is None
    assert miner.find_overlapping(table, constraint).fitness == pytest.approx(best.fitness)


def test_beam_search_finds_optimum_of_three_columns():
    criteria = build_miner(min_fitness=0, attribute_bonus=1, min_coverage="10%").criteria
    templates = [Template(("x", "y"), ("z",)), Template(("x",), ("y", "z"))]
    all_bounds = list(itertools.combinations_with_replacement(range(-1, 3), 2))
    conditions = [[IntervalCondition(name, *bounds) for bounds in all_bounds] for name in "xyz"]
    for seed, template in enumerate(templates * 3):
        table = build_table(draw_correlated(60, 3, seed).round().clip(-1, 2))
        all_rules = map(template.build_rule, itertools.product(*conditions))
        all_scored = [criteria.score_rule(rule, table) for rule in all_rules]
        space = RuleSpace(table, template, criteria, None)
        best = criteria.score_rule(space.build_rule(find_best_box(space, beam_width=256)), table)
        expected = max(scored.fitness for scored in all_scored if scored.live)
        assert best.fitness == pytest.approx(expected)


def test_rule_exactly_at_both_thresholds_is_live():
    table = build_table(np.array([[1, 1]] * 7 + [[2, np.nan]] * 21 + [[np.nan, 2]] * 22, float))
    thresholds = {"min_fitness": 1.72, "min_coverage": 0.14}  # 2 - 14/50, and 7 rows of 50
    assert build_miner(**thresholds).find_best_rule(table, PAIR).support == 7
    for raised in ({"min_fitness": 1.7200001}, {"min_coverage": 0.141}):
        assert build_miner(**thresholds | raised).find_best_rule(table, PAIR) is None


def test_value_that_spans_several_quantiles_has_own_bin():
    values = np.concatenate([np.zeros(505), np.arange(1, 496)])
    axis = BinnedAxis(RankedColumn.from_values("x", values), 10, "rows", None)
    assert (axis.bin_minima[0], axis.bin_maxima[0], axis.bin_maxima[-1]) == (0, 0, 495)
    assert axis.bin_count <= 10


def test_k_means_finds_clusters():
    column = RankedColumn.from_values("x", np.array([1, 2, 3, 4, 50, 51, 52, 98, 99.0]))
    assert find_clusters(BinnedAxis(column, None, "rows", None), 3) == [(0, 4), (4, 7), (7, 9)]


def test_genetic_search_finds_planted_rule_of_three_columns():
    values = np.random.default_rng(1).integers(0, 20, (2000, 3)).astype(float)
    is_planted = (values[:, 0] >= 12) & (values[:, 1] <= 7)
    values[:, 2] = np.where(is_planted, 25, values[:, 2])
    template = Template(("x", "y"), ("z",))
    best = build_miner(search="genetic").find_best_rule(build_table(values), template)
    assert str(best.rule) == "x in [12, 19], y in [0, 7] ==> z in [25, 25]"


@pytest.mark.parametrize("search", ["auto", "genetic"])
def test_text_column_is_mined_as_equality(search):
    [scored] = intervals.mine(STAFF, templates="department ==> salary", search=search)
    assert str(scored.rule).startswith("department = engineering ==> salary in [")


@pytest.mark.parametrize(
    "name", ["breast-cancer-wisconsin.data", "winequality-red.csv", "winequality-white.csv"]
)
def test_genetic_search_is_within_five_percent_of_optimum(public_data, name):
    optima = intervals.mine(public_data(name))
    templates = [str(scored.rule.template) for scored in optima]
    evolved = intervals.mine(
        public_data(name), templates=templates, search="genetic", min_fitness=0
    )
    fitness = {scored.rule.template: scored.fitness for scored in evolved}
    ratios = [fitness[scored.rule.template] / scored.fitness for scored in optima]
    assert max(ratios) <= 1 + 1e-9
    assert np.mean(ratios) >= 0.95
