"""The public members of `Report`, and the sentences that the renderers share."""

import json
import pickle
from dataclasses import FrozenInstanceError, replace
from fractions import Fraction

import pytest

import arhide
from arhide.errors import Message, Option
from arhide.evaluation import disclosure
from arhide.evaluation.assessment import assess_release
from arhide.evaluation.result import EditCounts, OrderCheck
from arhide.evaluation.totals import ItemValues
from arhide.mining.rules import mine_scope_itemsets
from arhide.model.thresholds import Criteria
from tests import oracle
from tests.commands import expand_lines

THRESHOLDS = {"min_count": 2, "min_confidence": 0.7}


def parse_baskets(text):
    return [line.split() for line in expand_lines(text).splitlines()]


def evaluate_release(original, release):
    baskets = parse_baskets(original), parse_baskets(release)
    return arhide.evaluate(*baskets, ["a ==> b"], **THRESHOLDS)


def build_report(original, release, rule_texts, groups=None, member_rule_texts=(), **options):
    """Call `assess_release` directly, which accepts inputs that are hard to get through a job."""
    before = arhide.read(parse_baskets(original)).database
    after = arhide.read(parse_baskets(release)).database.with_labels(before.labels)
    codes = {name: before.encode_items(items, name) for name, items in (groups or {}).items()}
    before, after = before.with_groups(codes), after.with_groups(codes)
    rules, member_rules = (
        [
            before.encode_rule(arhide.NamedRule(*map(tuple, oracle.parse_rule(text))))
            for text in texts
        ]
        for texts in (rule_texts, member_rule_texts)
    )
    criteria = Criteria(**THRESHOLDS)
    frequent = mine_scope_itemsets(before, criteria.to_scope(before.transaction_count))
    assessment = assess_release(
        before, frequent, after, rules, criteria, member_rules=member_rules, **options
    )
    return arhide.Report(assessment=assessment, edits=EditCounts(0, 0, 0))


def test_disclosed_rule_passes_require_but_is_not_safe():
    report = evaluate_release("a b x4 / c x4", "a b x2 / a x2 / c x4")
    report.require()
    assert '<header class="told">' in report.to_html()


def test_failed_requirement_makes_verdict_unsafe():
    report = evaluate_release("a b x2", "a / b")
    assert '<header class="safe">' in report.to_html()
    report = replace(report, failures=(Message(t"An item of {Option('protect')} changed."),))
    with pytest.raises(arhide.HidingError, match="An item of `protect` changed"):
        report.require()
    assert report.to_dict()["failures"] == ["An item of --protect changed."]
    page = report.to_html()
    assert '<header class="unsafe">' in page and "An item of --protect changed." in page


@pytest.mark.parametrize(
    ("max_lift", "over_lift_count", "level", "sentence"),
    [
        ("2", 0, "safe", "Every rule meets that limit."),
        ("1.999999", 1, "unsafe", "fails for 1 rule"),
    ],
)
def test_max_lift_is_compared_exactly(max_lift, over_lift_count, level, sentence):
    data = "a b / a / b / c x5"
    report = build_report(data, data, ["a ==> b"], max_lift=Fraction(max_lift))
    assert (report.to_dict()["over_lift"], report.verdict.level) == (over_lift_count, level)
    assert sentence in report.to_html()


def test_disclosure_by_kept_rule_has_its_own_finding():
    original, release = "a b x4 / c x4", "a b x2 / a x2 / c x4"
    report = build_report(original, release, ["a ==> b"], is_kept=lambda rule: True)
    findings = {finding.kind: finding for finding in report.openings()}
    assert report.told == 1 and "told" not in findings
    assert list(map(str, findings["kept"].examples)) == ["b ==> a"]


def test_member_rule_discloses_group_rule():
    original, release = "a x x3 / b x x5 / c x9", "a x x3 / b x5 / x x5 / c x4"
    groups = {"G": ["a", "b"], "H": ["x"]}
    report = build_report(original, release, ["G ==> H"], groups, ["a ==> x", "b ==> x"])
    [result] = report.secrets
    assert (result.status, list(map(str, result.disclosing_rules))) == ("disclosed", ["a ==> x"])
    assert report.lost == 0
    assert [change["item"] for change in report.to_dict()["totals"]["items"]] == ["c"]


def test_costs_describe_totals_ranks_and_value_with_catalog_names():
    values_before, values_after = (
        {"a": 0.3, "b": 60, "c": 39.7},
        {"a": 0.1 + 0.2, "b": 30, "c": 39.7},
    )
    report = replace(
        evaluate_release("a b x4 / b x2 / c x5", "a b / a x3 / b x2 / c x5"),
        names=frozendict(b="Beer", a="Tea", c="Tea"),
        value_totals=ItemValues("price", values_before, values_after).to_totals(),
    )
    content = report.to_dict()
    assert content["costs"] == [
        "Transaction counts changed for 1 item. "
        "The largest relative change is for Beer: from 6 to 3 (-50.0%).",
        "Among the top 3 sellers, the order changed: Beer from rank 1 to 3; "
        "Tea (c) from rank 2 to 1; Tea (a) from rank 3 to 2.",
        "The sum of price went from 100.00 to 70.00 (-30.0%). "
        "The largest relative change is for Beer: from 60.00 to 30.00 (-50.0%).",
        "Among the top 3 sellers by that sum, the order changed: Beer from rank 1 to 2; "
        "Tea (c) from rank 2 to 1.",
    ]
    assert content["totals"]["items"] == [{"item": "b", "before": 6, "after": 3}]
    assert content["value"]["items"] == [{"item": "b", "before": 60, "after": 30}]
    assert content["names"]["b"] == "Beer" and ">Beer</bdi>" in report.to_html()


def test_costs_state_that_moved_rows_are_not_true_purchases():
    costs = evaluate_release("a b x2 / c x2", "a x2 / c b x2").to_dict()["costs"]
    assert costs[0] == "Every item keeps its exact total."
    assert costs[1].startswith("Moved rows are not true purchases: baskets gained 2 items")


def test_costs_of_attribute_data_are_fractions_of_rows(write_file):
    write_file("old.csv", "size,colour / big,red x4 / small,blue x4")
    write_file("new.csv", "size,colour / big,red x2 / big,blue x2 / small,blue x4")
    original = arhide.read("old.csv", layout="table")
    report = arhide.evaluate(original, "new.csv", ["size=big ==> colour=red"], **THRESHOLDS)
    content = report.to_dict()
    assert content["costs"][0].endswith("colour=blue: from 50.00% to 75.00% (+25.00 points).")
    assert content["costs"][1] == "Replaced values are not true: 2 in all."
    assert content["shares"]["items"][1]["after"] == 0.25


def test_pattern_is_listed_with_its_rules():
    report = evaluate_release("a b x2", "a / b")
    report = replace(report, patterns=frozendict({"a* ==> *": (report.secrets[0].rule,)}))
    assert report.to_dict()["patterns"] == {"a* ==> *": ["a ==> b"]}
    assert "matched 1 rule" in report.to_html()


@pytest.mark.parametrize(
    ("accuracy", "qualifier"),
    [("exact", ""), ("lower_bound", "at least "), ("upper_bound", "at most ")],
)
def test_edit_counts_are_marked_as_bounds(accuracy, qualifier):
    report = replace(evaluate_release("a b x2", "a / b"), edit_accuracy=accuracy)
    assert report.to_dict()["edit_accuracy"] == accuracy
    assert f"Edits: {qualifier}2 items removed" in report.to_html()
    assert report.key_metrics["of transactions changed"] == f"{qualifier}100.00%"


@pytest.mark.parametrize(("policy", "is_shuffled"), [("original", False), ("auto", True)])
def test_order_signal_is_a_warning_unless_release_is_shuffled(policy, is_shuffled):
    check = OrderCheck(policy, is_shuffled, ("the row order",))
    report = replace(evaluate_release("a b x2", "a / b"), order_check=check)
    expected = {"policy": policy, "shuffled": is_shuffled, "signals": ["the row order"]}
    assert report.to_dict()["order_check"] == expected
    page = report.to_html()
    assert ("can be identified from the row order" in page) != is_shuffled
    assert ("are shuffled" in page) == is_shuffled


def test_report_is_unchanged_by_its_users(tmp_path):
    baskets = parse_baskets("a b x4 / a c x2 / b / c d x2")
    result = arhide.sanitize(baskets, ["b ==> a"], protect=["d"], effort="quick", **THRESHOLDS)
    report, expected = result.report, json.dumps(result.report.to_dict())
    with pytest.raises(FrozenInstanceError):
        report.notes = ()
    with pytest.raises(TypeError):
        report.settings["seed"] = 1
    report.secrets.clear()
    report.to_dict()["settings"]["protect"].clear()
    result.write(tmp_path / "release.csv")
    assert json.dumps(report.to_dict()) == expected


def test_pickle_has_everything_but_the_transactions():
    report = evaluate_release("a b c x4 / d x4", "a c x2 / a b c x2 / d x4")
    copy = pickle.loads(pickle.dumps(report))
    assert (copy.to_dict(), copy.to_html()) == (report.to_dict(), report.to_html())
    assert list(copy.lost_rules()) == list(report.lost_rules()) != []
    assert copy.assessment.original is copy.assessment.release is None
    assert len(repr(copy)) < 60
    assert report.verdict.headline in copy._repr_html_()


def test_report_without_sensitive_rules_renders():
    report = build_report("a b x2", "a b x2", [])
    assert report.to_dict()["told"] == 0 and "no sensitive rule to hide" in report.to_html()


def test_superset_limit_gives_note_instead_of_error(monkeypatch):
    monkeypatch.setattr(disclosure, "MAX_SUPERSETS", 1000)
    original = [["a", "b", *map(str, range(40))], ["a", "b"], ["c"]]
    release = [original[0], ["a"], ["c"]]
    report = arhide.evaluate(original, release, ["a ==> b"], min_support=0.5, min_confidence=0.9)
    assert report.told == 1 and "only those with one more item" in report.notes[0]
