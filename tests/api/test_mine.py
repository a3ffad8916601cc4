import inspect
import pickle
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import arhide
from tests import oracle, strategies
from tests.strategies import caps, confidences, supports

MEASURES = ["count", "support", "confidence", "lift"]
SHAPES = ["one-one", "one-many", "many-one", "many-many"]
DENSE = [list("abcd")] * 3 + [list("abc"), list("ab"), list("cd")]
HALF = {"min_support": 0.5, "min_confidence": 0.5}


def compute_measures(baskets, rule):
    left, right, itemset = (
        oracle.count_support(baskets, item_set) for item_set in (*rule, rule[0] | rule[1])
    )
    return {
        "count": itemset,
        "support": Fraction(itemset, len(baskets)),
        "confidence": Fraction(itemset, left),
        "lift": Fraction(itemset * len(baskets), left * right),
    }


@given(strategies.databases(), supports, confidences, caps, caps)
def test_rules_match_oracle(baskets, support, confidence, length, consequent):
    caps = {"max_length": length, "max_consequent": consequent}
    results = arhide.mine(baskets, min_support=support, min_confidence=confidence, **caps)
    expected = oracle.mine_rules(baskets, support, confidence, **caps)
    assert oracle.to_rule_set(results) == set(expected)
    assert len(results) == len(expected)


@given(st.sampled_from(MEASURES), strategies.problems(), st.integers(1, 8))
def test_top_rules_match_oracle(measure, problem, top):
    baskets = problem.baskets
    results = arhide.mine(baskets, top=top, by=measure, **problem.thresholds)
    all_values = [
        compute_measures(baskets, rule)[measure]
        for rule in oracle.mine_rules(baskets, **problem.thresholds)
    ]
    top_values = [
        compute_measures(baskets, oracle.parse_rule(str(rule)))[measure] for rule in results
    ]
    assert top_values == sorted(all_values, reverse=True)[:top]
    assert getattr(results, measure).tolist() == list(map(float, top_values))


@given(strategies.problems(), st.data(), st.sampled_from([None, *SHAPES]))
def test_filters_combine_as_conjunction(problem, data, shape):
    present = st.sampled_from(sorted(set().union(*problem.baskets)))
    items, lhs, rhs = (data.draw(st.lists(present, max_size=2)) for _ in range(3))
    filters = {"items": items, "lhs": lhs, "rhs": rhs, "shape": shape}

    def is_selected(left, right):
        sides = (items, left | right), (lhs, left), (rhs, right)
        rule_shape = "-".join("many" if len(side) > 1 else "one" for side in (left, right))
        return shape in (None, rule_shape) and all(
            not item_set or side & {*item_set} for item_set, side in sides
        )

    results = arhide.mine(problem.baskets, **filters, **problem.thresholds)
    strong = oracle.mine_rules(problem.baskets, **problem.thresholds)
    assert oracle.to_rule_set(results) == {rule for rule in strong if is_selected(*rule)}


@given(strategies.problems())
def test_explicit_rules_are_deduplicated_in_order(problem):
    results = arhide.select_sensitive(
        problem.baskets, rules=problem.sensitive_texts * 2, **problem.thresholds
    )
    assert list(map(str, results)) == problem.sensitive_texts
    lifts = [float(compute_measures(problem.baskets, rule)["lift"]) for rule in problem.sensitive]
    assert results.lift.tolist() == lifts


def test_random_selection_respects_seed_and_filters():
    def draw_rules(seed):
        return list(arhide.select_sensitive(DENSE, random=5, seed=seed, rhs=["a"], **HALF))

    assert draw_rules(1) == draw_rules(1) != draw_rules(2)
    assert len(set(draw_rules(1))) == 5
    assert set(draw_rules(1)) < set(arhide.mine(DENSE, rhs=["a"], **HALF))


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "select rules with"),
        ({"top": 1, "random": 1}, "select rules with"),
        ({"rules": ["a ==> b"], "items": ["a"]}, "select rules with"),
        ({"random": 51}, "exceeds the 50 strong rules"),
        ({"items": ["A"]}, 'Did you mean "a"'),
        ({"top": 1, "by": "luck"}, "^`by` must"),
        ({"shape": "round"}, "^`shape` must"),
        ({"top": 1, "max_length": 1}, "no strong rule matches"),
        ({"rules": ["a ==> d"], "min_confidence": 0.7}, "confidence 0.6,"),
    ],
)
def test_invalid_selection_is_rejected(options, message):
    with pytest.raises(arhide.InputError, match=message):
        arhide.select_sensitive(DENSE, **HALF | options)


def test_itemsets_are_filtered_and_ranked():
    frame = arhide.mine_itemsets(DENSE, min_count=1, items=["d"], top=3).to_frame()
    assert frame["items"].tolist() == [("d",), ("c", "d"), ("a", "d")]
    assert frame["count"].tolist() == [4, 4, 3]


@pytest.mark.parametrize(
    "name, support, confidence, length, itemsets, rules, simple_rules",
    [
        ("mushroom.dat", "0.05", None, None, 3_755_511, None, None),
        ("mushroom.dat", "0.05", "0.5", 2, 1_402, 1_096, 1_096),
        ("mushroom.dat", "0.05", "0.5", 3, 12_020, 26_010, 20_015),
        ("mushroom.dat", "0.05", "0.5", 4, 60_246, 293_794, 159_540),
        ("mushroom.dat", "0.2", "0.8", None, 53_583, 13_734_285, 356_907),
        ("chess.dat", "0.5", None, None, 1_272_932, None, None),
        ("chess.dat", "0.85", "0.95", None, 2_669, 38_317, 10_765),
        ("retail.dat", "0.001", "0.5", None, 7_589, 6_192, 5_731),
        ("bms1.dat", "0.001", "0.2", None, 3_991, 10_653, 7_090),
        ("bms2.dat", "0.002", "0.2", None, 3_683, 46_523, 11_787),
    ],
)
def test_result_counts_match_other_miners(
    public_data, name, support, confidence, length, itemsets, rules, simple_rules
):
    data = arhide.read(public_data(name))
    mining = {"min_support": support, "min_confidence": confidence, "max_length": length}
    assert len(arhide.mine_itemsets(data, **mining)) == itemsets
    if confidence:
        assert len(arhide.mine(data, **mining)) == rules
        assert len(arhide.mine(data, max_consequent=1, **mining)) == simple_rules


@pytest.mark.parametrize("measure", ["confidence", "lift", "count"])
def test_top_rules_do_not_depend_on_batch_size(monkeypatch, measure):
    baskets = [[item for item in range(6) if (row + 1) * (item + 2) % 7 < 5] for row in range(20)]
    options = {"min_count": 2, "min_confidence": 0.3, "by": measure, "rhs": ["1", "2"]}
    ranked = list(arhide.mine(baskets, **options))
    monkeypatch.setattr("arhide.mining.rules._CANDIDATES_PER_BATCH", 4)
    assert len(ranked) > 25
    assert list(arhide.mine(baskets, top=25, **options)) == ranked[:25]


@given(strategies.problems(), st.sampled_from(["1", "1.2", "1.25", "2"]))
def test_min_lift_is_exact(problem, lift):
    results = arhide.mine(problem.baskets, min_lift=lift, **problem.thresholds)
    strong = oracle.mine_rules(problem.baskets, **problem.thresholds)
    expected = {
        rule for rule in strong if compute_measures(problem.baskets, rule)["lift"] >= Fraction(lift)
    }
    assert oracle.to_rule_set(results) == expected


@pytest.mark.parametrize(
    ("item", "expected_text"),
    [("x", '"x" has support 0.1429 (1 of 7'), ("d", "most confident pair is d ==> c, at 100.0%")],
)
def test_empty_result_hint_names_filtered_item(item, expected_text):
    results = arhide.mine([*DENSE, ["x"]], items=item, min_lift=9, **HALF)
    assert not len(results) and expected_text in str(results.notes[-1])


def test_columns_are_indexed_by_name():
    rules = pickle.loads(pickle.dumps(arhide.mine(DENSE, **HALF)))
    assert rules["antecedent"] == rules.antecedent == [rule.antecedent for rule in rules]
    assert rules["lift"].tolist() == rules.to_pandas()["lift"].tolist() == rules.lift.tolist()
    assert rules.to_polars()["consequent"].to_list() == [list(rule.consequent) for rule in rules]
    assert len(rules[rules["lift"] > 1]) == (rules.lift > 1).sum()
    with pytest.raises(KeyError, match="antecedent, consequent"):
        rules["whole"]


def test_integer_items_stay_integers():
    rules = arhide.mine([[1, 20], [1, 20], [1]], min_count=2, min_confidence=1, lhs=20)
    assert [(rule.antecedent, rule.consequent) for rule in rules] == [((20,), (1,))]
    assert rules.to_polars()["antecedent"].to_list() == [[20]]
    assert list(arhide.mine_itemsets([["1"], ["007"]], min_count=1).items) == [("1",), ("007",)]


def test_sensitive_accepts_text_objects_and_frames():
    rules = arhide.select_sensitive(DENSE, rules="a ==> b", **HALF)
    frame = rules.to_polars()
    for output_format in (
        "a ==> b",
        *rules,
        rules,
        rules.to_pandas(),
        frame,
        frame.lazy(),
        frame.to_arrow(),
    ):
        [sensitive_rule] = arhide.evaluate(DENSE, DENSE, output_format, **HALF).secrets
        assert str(sensitive_rule.rule) == "a ==> b"


def test_version_matches_cli(run_cli):
    assert run_cli("--version").stdout.split()[-1] == arhide.__version__


def test_notebook_html_shows_first_rules_escaped():
    html = arhide.mine([list("abc<")], min_count=1, min_confidence=1)._repr_html_()
    assert "50 rules, the first 10" in html and html.count("<tr>") == 11
    assert "<td>&lt;</td>" in html


@pytest.mark.parametrize(
    "function_name",
    ["describe", "mine", "mine_itemsets", "select_sensitive", "sanitize", "evaluate", "compare"],
)
def test_signature_lists_read_keywords_and_typo_is_named(function_name):
    function = getattr(arhide, function_name)
    assert {"max_length", "layout", "item_column"} <= {*inspect.signature(function).parameters}
    with pytest.raises(TypeError, match='Did you mean "max_length"'):
        function(DENSE, max_len=2)


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(run_cli, write_file):
    with pytest.raises(arhide.InputError, match=r"^provide either `min_support`, such as 5%, or"):
        arhide.mine(DENSE)
    assert "either --min-support" in run_cli("mine", write_file("data", "a b")).stderr
