"""Lost rules, ghost rules and edit counts, against the brute-force oracle."""

import random

import pytest

import arhide
from tests import oracle
from tests.evaluation.random_cases import draw_baskets, draw_case


def is_related(original, release):
    """`evaluate` rejects a release that consists mostly of items that the original lacks."""
    known_items = set().union(*original)
    return sum(1 if item in known_items else -1 for basket in release for item in basket) >= 0


def test_side_effects_of_any_release_match_oracle():
    nonempty_sets = set()
    for seed in range(40):
        case, rng, release = draw_case(seed), random.Random(f"release {seed}"), None
        while not (release and is_related(case.original, release)):
            # Items that are in only one database give the two databases different item codes.
            release = draw_baskets(rng, rng.randint(1, 20), "0bcdeg")
        options = case.thresholds | case.limits
        report = arhide.evaluate(case.original, release, case.rule_texts, **options)
        expected = oracle.compute_side_effects(
            case.original, release, case.sensitive_rules, **options
        )
        assert report.to_metrics().items() >= expected.to_counts().items(), seed
        assert oracle.to_rule_set(report.lost_rules()) == expected.lost, seed
        assert oracle.to_rule_set(report.ghost_rules()) == expected.ghost, seed
        nonempty_sets |= {name for name, count in expected.to_counts().items() if count}
    assert nonempty_sets >= {"exposed", "lost", "ghost"}


def test_edit_counts_match_oracle_with_emptied_lines():
    for seed in range(40):
        case, rng = draw_case(seed), random.Random(f"release {seed}")
        release = [case.original[0]]
        for basket in case.original[1:]:
            edited = sorted({*basket} ^ {*rng.sample("abcdefg", rng.randint(1, 2))})
            release += rng.choices([basket, edited, []], weights=[6, 3, 1])
        report = arhide.evaluate(case.original, release, case.rule_texts, **case.thresholds)
        effects = oracle.compute_side_effects(
            case.original, list(filter(None, release)), case.sensitive_rules, **case.thresholds
        )
        assert report.to_metrics().items() >= effects.to_counts().items(), seed
        expected = oracle.count_edits(case.original, release)
        if [] in release or report.edit_accuracy == "exact":
            assert report.edits._asdict() == expected, seed
        else:
            # Pairing the rows by content must need fewer edits than pairing them by position.
            edit_count = report.edits.removed + report.edits.inserted
            assert edit_count < expected["removed"] + expected["inserted"], seed


def test_lost_rules_have_original_measures_and_ghost_rules_have_release_measures():
    original, release = ["ab", "ab", "cd", "cd", "c"], ["ab", "a", "cd", "cd", "e"]
    report = arhide.evaluate(
        map(list, original), map(list, release), ["a ==> b"], min_count=2, min_confidence=1
    )
    assert report.rates == {"exposed": 0, "lost": 1 / 2, "ghost": 1 / 2}
    for table, rule in (report.lost_rules(), "b ==> a"), (report.ghost_rules(), "c ==> d"):
        assert (list(map(str, table)), table.confidence.tolist()) == ([rule], [1])


def test_rates_are_zero_without_rules():
    original = [["1"], ["2"], ["3"]]
    report = arhide.evaluate(
        original, [["3"]], ["1 ==> 2"], allow_weak=True, min_support=0.5, min_confidence=0.5
    )
    assert report.rates == {"exposed": 0, "lost": 0, "ghost": 0}


@pytest.mark.parametrize(
    ("release", "expected_edits", "expected_accuracy", "size_note"),
    [
        ("a b /  / b / c", (1, 0, 1), "exact", None),
        ("a b / b / c", (1, 0, 1), "exact", None),
        ("a b /  /  / c", (2, 0, 1), "exact", "has 2 transactions and the original 3"),
        ("a b / c", (2, 0, 1), "lower_bound", "has 2 transactions and the original 3"),
        ("a b / d / a b / c", (0, 1, 1), "lower_bound", "has 4 transactions and the original 3"),
    ],
)
def test_edit_counts_of_files_with_different_lines(
    write_file, release, expected_edits, expected_accuracy, size_note
):
    paths = write_file("before.dat", "a b /  / a b / c"), write_file("after.dat", release)
    report = arhide.evaluate(*paths, ["a ==> b"], min_count=2, min_confidence=1)
    assert (report.edits, report.edit_accuracy) == (expected_edits, expected_accuracy)
    notes = " ".join(report.notes)
    assert size_note in notes if size_note else "transactions and the original" not in notes
