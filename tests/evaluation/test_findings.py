"""When each kind of finding is reported, and which options it suggests."""

from dataclasses import replace
from itertools import product

import pytest

import arhide
from tests import oracle
from tests.commands import expand_lines

SEARCH = {"method": "search", "protection": "minimal", "edits": "remove", "hide_by": "either"}


def get_findings(original, release, settings=frozendict(), **thresholds):
    """Return the findings on `a ==> b` by kind, as if `settings` had made the release."""
    before, after = (oracle.parse_baskets(expand_lines(text)) for text in (original, release))
    report = arhide.evaluate(before, after, ["a ==> b"], **thresholds)
    report = replace(report, settings=report.settings | settings)
    return {finding.kind: finding for finding in report.openings()}


def get_restated_findings(settings):
    """Use a release in which `a ==> b` is weak, but `a c ==> b` and `b ==> a` are strong."""
    return get_findings(
        "a b c x5 / d x3", "a b c x3 / a x2 / d x3", settings, min_count=2, min_confidence=0.7
    )


def test_findings_have_examples_and_suggestions():
    actual = {
        kind: (list(map(str, finding.examples)), finding.suggestion.render("cli"))
        for kind, finding in get_restated_findings(SEARCH).items()
    }
    assert actual["told"] == (["b ==> a"], "--protection guarded")
    assert actual["restatements"] == (["a c ==> b"], "--protection guarded")
    assert actual["extensions"] == (["a c ==> b"], "--protection guarded")
    assert actual["reverses"] == (["b ==> a"], "--protection guarded")
    assert actual["lower_thresholds"][1] == (
        "--max-lift 1.2 to remove the association, "
        "or --confidence-margin to weaken the rules further"
    )
    assert not {"kept_confidence", "gaps"} & actual.keys()


def test_published_method_gets_suggestion_to_use_search():
    finding = get_restated_findings({"method": "brda"})["told"]
    assert finding.remedy == 'method="search" and protection="guarded"'
    assert finding.suggestion.render("cli") == "--method search and --protection guarded"


def test_options_in_use_are_not_suggested():
    settings = SEARCH | {"protection": "guarded", "max_lift": "1.2", "confidence_margin": "1%"}
    assert {finding.remedy for finding in get_restated_findings(settings).values()} == {None}


@pytest.mark.parametrize(
    ("protection", "expected"),
    [("minimal", 'protection="guarded"'), ("guarded", "`confidence_margin`")],
)
def test_only_near_miss_is_a_candidate(protection, expected):
    settings = SEARCH | {"protection": protection}
    findings = get_findings("a b x9", "a b x5 / a x4", settings, min_count=2, min_confidence=0.6)
    assert findings["nearest_misses"].remedy == expected
    assert findings["lower_thresholds"].text.endswith("without any non-sensitive rule.")


def test_confident_rule_is_a_finding_only_with_frequent_antecedent():
    thresholds = {"min_count": 3, "min_confidence": 0.6}
    settings = SEARCH | {"protection": "guarded"}
    findings = get_findings("a b x3 / c x9", "a b x2 / a / c x9", settings, **thresholds)
    assert findings["kept_confidence"].remedy == findings["told"].remedy == "omit `hide_by`"
    findings = get_findings("a b x3 / c x9", "a b x2 / b / c x9", **thresholds)
    assert not {"told", "kept_confidence"} & findings.keys()


def test_reverse_explained_by_shorter_rule_has_no_suggestion():
    findings = get_findings("a b x9 / a", "a b x3 / a x7", min_count=2, min_confidence=0.7)
    assert "told" not in findings and findings["reverses"].remedy is None


def test_rule_in_no_transaction_has_no_finding():
    assert get_findings("a b x2", "a / b", min_count=2, min_confidence=0.5) == {}


@pytest.mark.parametrize(
    ("replacement", "missing_value_count", "is_restored"), [("", 20, True), ("no", 0, False)]
)
def test_imputation_restores_rule_hidden_by_removing_attribute_values(
    tmp_path, replacement, missing_value_count, is_restored
):
    original_lines, release_lines = [], []
    for first, second, third in product(range(2), range(10), range(10)):
        prefix, answer = f"a{first} b{second} c{third}", "yes" if first or second < 5 else "no"
        original_lines.append(f"{prefix} {answer}\n")
        release_lines.append(f"{prefix} {replacement if first and second < 2 else answer}\n")
    original, release = tmp_path / "original.dat", tmp_path / "release.dat"
    original.write_text("".join(original_lines))
    release.write_text("".join(release_lines))

    report = arhide.evaluate(original, release, ["a1 ==> yes"], min_count=50, min_confidence=0.9)

    recipient = report.to_dict()["receiver"]
    assert recipient["gaps"] == missing_value_count
    assert recipient["secrets"][0]["refilled"] == is_restored
    remedies = [finding["remedy"] for finding in recipient["findings"] if finding["kind"] == "gaps"]
    assert remedies == (["sanitize with --edits replace"] if is_restored else [])
