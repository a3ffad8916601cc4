"""The options that constrain the search, and its errors on infeasible problems."""

import random
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import arhide
from tests import exhaustive, oracle

COMMAND = (
    "sanitize data.dat --sensitive rules.txt --min-count 4 -c 0.7 --effort quick --order original"
)
DATA = "a b x12 / a x2 / b x3 / c d x6 / c x7"


@pytest.fixture
def sanitize(run_cli, write_file):
    def run_command(data, sensitive_rules, options="", keep=None):
        write_file("data.dat", data)
        write_file("rules.txt", sensitive_rules)
        return run_cli(
            f"{COMMAND} {options}", *(["--keep", write_file("keep.txt", keep)] if keep else [])
        )

    return run_command


def count_itemsets(result, *itemsets):
    assert result.exit_code == 0, result.stderr
    return [oracle.count_support(oracle.parse_baskets(result.stdout), items) for items in itemsets]


def test_keep_rule_stays_strong(sanitize):
    itemset_count, a, b = count_itemsets(sanitize(DATA, "a ==> b", keep="b ==> a"), "ab", "a", "b")
    assert 0.7 * b <= itemset_count < 0.7 * a and itemset_count >= 4


@pytest.mark.parametrize("edits", ["remove", "any"])
@pytest.mark.parametrize("item", "ab")
def test_protected_item_is_unchanged_in_every_row(sanitize, item, edits):
    release = oracle.parse_baskets(
        sanitize(DATA, "a ==> b", f"--protect {item} --edits {edits}").stdout
    )
    original = oracle.parse_baskets(Path("data.dat").read_text())
    assert [item in row for row in release] == [item in row for row in original]
    assert not oracle.is_strong(release, oracle.parse_rule("a ==> b"), Fraction(4, 30), "0.7")


def test_hide_by_selects_threshold(sanitize):
    assert count_itemsets(sanitize(DATA, "a ==> b", "--hide-by support"), "ab")[0] < 4
    itemset_count, a = count_itemsets(
        sanitize("a b x4 / c x4", "a ==> b", "--hide-by confidence"), "ab", "a"
    )
    assert itemset_count < 0.7 * a


@pytest.mark.parametrize("options", ["", "--protection minimal", "--hide-by confidence"])
@pytest.mark.parametrize("itemset", ["a b", "d"])
def test_sensitive_itemset_becomes_infrequent(sanitize, itemset, options):
    assert count_itemsets(sanitize(DATA, itemset, options), itemset.split())[0] < 4


def test_sole_item_is_swapped_for_another(sanitize):
    result = sanitize("a x6 / a b x2 / c x3", "a", "--edits any")
    assert count_itemsets(result, "a")[0] < 4 and len(oracle.parse_baskets(result.stdout)) == 11


def test_removed_item_is_restored_so_that_sole_item_can_be_removed():
    baskets = list(map(list, ["abcd", "abcd", "d", "ad", "ab", "bd"]))
    sensitive_rules = ["c ==> a", arhide.NamedRule((), ("a",))]
    options = {"min_count": 1, "min_confidence": "0.75", "hide_by": "support", "effort": "quick"}
    for seed in range(5):
        release = arhide.sanitize(baskets, sensitive_rules, seed=seed, **options).baskets()
        assert all(release) and not oracle.count_support(release, "a")


@pytest.mark.parametrize("rows", [30, 3000])
def test_rule_with_protected_consequent_is_hidden_by_support(rows):
    baskets = [["a", "b"]] * rows + [["c"]] * rows
    options = {"min_support": "0.1", "min_confidence": "1", "protection": "minimal"}
    result = arhide.sanitize(baskets, ["a ==> b"], protect=["b"], effort="quick", **options)
    assert 0.15 * rows < oracle.count_support(result.baskets(), "ab") < 0.2 * rows


def test_quick_effort_finds_narrow_feasible_region():
    baskets, keep = list(map(list, ["b", "bc", "ab", "acd", "ab"])), ["b ==> a"]
    options = {"edits": "any", "effort": "quick", "hide_by": "confidence"}
    thresholds = {"min_support": "0.4", "min_confidence": "0.5"}
    release = arhide.sanitize(baskets, ["a ==> b"], keep=keep, **options, **thresholds).baskets()
    strong_rules = set(map(oracle.format_rule, oracle.mine_rules(release, **thresholds)))
    assert strong_rules >= set(keep) and "a ==> b" not in strong_rules


def test_duplicate_and_reversed_rules_are_all_hidden(sanitize):
    result = sanitize(DATA, "a ==> b / b ==> a / a ==> b", keep="d ==> c / d ==> c")
    itemset_count, a, b = count_itemsets(result, "ab", "a", "b")
    assert itemset_count < max(4, 0.7 * min(a, b)) and "2 of 2" in result.stderr


@pytest.mark.parametrize(
    ("data", "sensitive_rules", "options", "keep", "cause", "suggestion"),
    [
        (
            DATA,
            "a ==> b",
            "",
            "a ==> b / d ==> c",
            "a ==> b cannot stay strong if a ==> b is",
            "remove a ==> b from --keep",
        ),
        (
            DATA,
            "a ==> b",
            "--protect a --protect b",
            None,
            "with a, b protected",
            "leave out --protect",
        ),
        (
            DATA,
            "a ==> b",
            "--hide-by support",
            "b ==> a",
            "b ==> a cannot stay strong",
            "remove b ==> a from --keep, or leave out --hide-by",
        ),
        (
            DATA,
            "a ==> b",
            "--protect b --protection guarded",
            "b ==> a",
            "b ==> a",
            "remove b ==> a from --keep, or leave out --protect, or use --edits any",
        ),
        (DATA, "c", "", None, "no transaction may be emptied", "use --edits any"),
        (
            DATA,
            "c",
            "--protect c",
            None,
            "with c protected",
            "leave out --protect, and use --edits any",
        ),
        (
            "a b c x8 / a c x2 / b x9 / d x9",
            "a ==> b",
            "",
            "a c ==> b",
            "(another form of a sensitive rule)",
            "remove a c ==> b from --keep, or use --protection minimal with --edits remove",
        ),
    ],
)
def test_conflict_names_cause_and_suggestions_work(
    sanitize, data, sensitive_rules, options, keep, cause, suggestion
):
    result = sanitize(data, sensitive_rules, options, keep)
    message = " ".join(result.stderr.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in message and message.endswith(f"To get a release, {suggestion}.")
    for alternative in suggestion.split(", or "):
        new_options, new_keep = options, keep and keep.split(" / ")
        for option in re.findall(r"leave out (\S+?),?(?: |$)", alternative):
            new_options = re.sub(rf"{option} \S+", "", new_options)
        for rule in re.findall("remove (.*) from", alternative):
            new_keep.remove(rule)
        new_options += "".join(re.findall("use( --.*)", alternative)).replace(" with ", " ")
        assert (
            sanitize(data, sensitive_rules, new_options, " / ".join(new_keep or [])).exit_code == 0
        )


def test_unsolvable_problem_suggests_no_option(sanitize):
    result = sanitize("a x5", "a", "--protection guarded")
    assert (result.exit_code, "No other option helps" in result.stderr) == (1, True)


def test_constant_attribute_is_named_as_cause():
    table = arhide.read([["A", "B", "C"], *[["x", "y", value] for value in "pqpq"]], layout="table")
    arguments = table, ["A=x ==> B=y"]
    with pytest.raises(arhide.HidingError, match=r"another value to take.*any.*format.*fimi"):
        arhide.sanitize(*arguments, min_count=2, min_confidence=0.7)
    result = arhide.sanitize(
        *arguments, min_count=2, min_confidence=0.7, edits="any", output_format="fimi"
    )
    assert not result.report.exposed


def draw_constrained_problem(seed):
    """Draw a tiny problem, rules to keep, and options."""
    rng = random.Random(seed)
    problem = exhaustive.draw_tiny_problem(seed, row_range=(3, 5))
    extremes = {"min_support": Fraction(1, len(problem.baskets)), "min_confidence": "1"}
    problem = problem._replace(
        **{name: value for name, value in extremes.items() if rng.random() < 0.25}
    )
    strong_rules = sorted(
        oracle.mine_rules(problem.baskets, **problem.thresholds), key=oracle.format_rule
    )
    options = {
        "edits": rng.choice(["remove", "remove", "any"]),
        "hide_by": rng.choice(["either", "either", "support", "confidence"]),
        "protect": rng.sample(sorted(set().union(*problem.baskets)), rng.randrange(2)),
        "confidence_margin": rng.choice(["0", "0", "0.2"]),
        "max_consequent": rng.choice([None, 1]),
    }
    return problem, rng.sample(strong_rules, min(len(strong_rules), rng.randrange(3))), options


def test_search_fails_only_on_infeasible_problems():
    outcomes = set()
    for seed in range(30):
        problem, keep, options = draw_constrained_problem(seed)
        hide_by, thresholds = options["hide_by"], problem.thresholds
        confidence = Fraction(problem.min_confidence) - Fraction(options["confidence_margin"])
        support = "0.01" if hide_by == "confidence" else problem.min_support
        target = support, 0 if hide_by == "support" else confidence
        releases = exhaustive.Releases(problem.baskets, options["edits"], options["protect"])
        is_satisfied = [~releases.is_strong(rule, *target) for rule in problem.sensitive]
        is_satisfied += [releases.is_strong(rule, **thresholds) for rule in keep]
        outcomes.add(is_feasible := bool(np.all(is_satisfied, axis=0).any()))

        options |= {"protection": "minimal", "effort": "quick", "allow_weak": True, **thresholds}
        options["keep"] = list(map(oracle.format_rule, keep)) or None
        try:
            release = arhide.sanitize(problem.baskets, problem.sensitive_texts, **options).baskets()
        except arhide.HidingError:
            assert not is_feasible, seed
        else:
            assert not oracle.find_exposed(release, problem.sensitive, *target)
            assert oracle.find_exposed(release, keep, **thresholds) == set(keep)
    assert outcomes == {True, False}


def test_conflicting_replacements_name_both_rules():
    rows = [("shop", "size"), *[("open", "small")] * 12, *[("open", "large")] * 8]
    table = arhide.read(rows, layout="table")
    sensitive_rules = ["shop=open ==> size=small", "size=large ==> shop=open"]
    thresholds = {"min_count": 2, "min_confidence": 0.5}
    with pytest.raises(arhide.HidingError, match='use edits="remove"') as error_info:
        arhide.sanitize(table, sensitive_rules, **thresholds)
    assert all(sensitive_rule in str(error_info.value) for sensitive_rule in sensitive_rules)
    assert arhide.sanitize(table, sensitive_rules, edits="remove", **thresholds).report.exposed == 0
