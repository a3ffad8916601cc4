"""Partner ranks in the verdict, the JSON report, the terminal and the quiet mode."""

import json
import random
import re
from pathlib import Path

import pytest

import arhide
from arhide.evaluation import assessment
from arhide.evaluation.result import EditCounts
from arhide.mining.rules import mine_scope_itemsets
from arhide.model.rule import NamedRule
from arhide.model.thresholds import Criteria
from tests.evaluation.brute_force_ranks import compute_pair_ranks, draw_correlated_baskets

PAIR = "tea", "jam"
THRESHOLDS = {"min_count": 20, "min_confidence": "80%"}
EVALUATE = "evaluate data.dat release.dat --min-count 20 -c 80% --sensitive rules.txt"
PAIR_COUNTS = {"top": 70, None: 25, "bottom": 0}  # that give each tail; 25 means independence


def build_baskets(pair_count):
    """Return 400 baskets, with tea in 100, jam in 100, and both in `pair_count`."""
    baskets = draw_correlated_baskets(3, 40, 400)
    rows = random.Random(0).sample(baskets, 200)
    for basket in rows[:100]:
        basket.append("tea")
    for basket in rows[100 - pair_count : 200 - pair_count]:
        basket.append("jam")
    return baskets


ORIGINAL = build_baskets(90)


def write_job_files(release):
    for name, baskets in ("data.dat", ORIGINAL), ("release.dat", release):
        Path(name).write_text("".join(" ".join(basket) + "\n" for basket in baskets))
    Path("rules.txt").write_text("tea ==> jam\n")


@pytest.mark.parametrize("tail", PAIR_COUNTS)
def test_outlier_changes_verdict_but_not_exit_code(run_cli, tail):
    release = build_baskets(PAIR_COUNTS[tail])
    write_job_files(release)
    result = run_cli(f"{EVALUATE} --report report.json")
    report = json.loads(Path("report.json").read_text())
    [rule] = report["secrets"]
    for key, baskets in ("before", ORIGINAL), ("after", release):
        ranks = rule["partner_ranks"][key]
        actual = [(rank["rank"], rank["bottom_rank"], rank["tail"]) for rank in ranks]
        assert [actual] == compute_pair_ranks(baskets, 20, [PAIR])
        assert [rank["item"] for rank in ranks] == ["tea", "tea", "jam", "jam"]
    assert (rule["outlier"], report["outliers"], report["told"]) == (tail, bool(tail), 0)
    assert (result.exit_code, report["verdict"]) == (0, "told" if tail else "safe")
    assert result.stdout.endswith(f"Disclosed: 0. Outliers: {int(bool(tail))}.\n")
    after_cell = rf"\d+ \({tail}\)" if tail else r"\d+"
    assert re.search(rf"tea ==> jam +41( +1 \(top\) +{after_cell}){{2}}\n", result.stdout)
    assert ("sanitize with --protection unlinked" in result.stdout) == bool(tail)
    assert ("to remove the association" in result.stdout) == (tail == "top")


@pytest.mark.parametrize("tail", PAIR_COUNTS)
def test_quiet_mode_prints_only_outliers(run_cli, tail):
    write_job_files(build_baskets(PAIR_COUNTS[tail]))
    result = run_cli(f"{EVALUATE} -q")
    warning = (
        "tea ==> jam is an outlier: by correlation, "
        f"jam is number 1 from the {tail} of the 41 partners of tea.\n"
    )
    assert (result.stdout, result.stderr) == ("", warning if tail else "")


def test_quiet_mode_explains_rule_that_discloses_itself(run_cli, write_file):
    write_file("data.dat", "a b x5 / b x9")
    write_file("release.dat", "a b x4 / a / b x9")
    write_file("rules.txt", "a ==> b")
    result = run_cli("evaluate data.dat release.dat --min-count 5 -c 70% --sensitive rules.txt -q")
    assert result.stderr.startswith("a ==> b is disclosed by its own confidence, since")


@pytest.mark.parametrize("option", ["", "-q"])
def test_run_without_edits_says_so(run_cli, write_file, option):
    write_file("data.dat", "a b x3 / a x5 / b x5")
    write_file("rules.txt", "a ==> b")
    result = run_cli(
        "sanitize data.dat -s 90% -c 70% --sensitive rules.txt --allow-weak --method brda "
        f"--report report.html {option}"
    )
    assert "No edit was made" in result.stderr
    assert "is already hidden: no edit was made</h1>" in Path("report.html").read_text()


def test_report_names_rules_that_rankings_cannot_judge():
    baskets = [["a", "b", "c"], ["a", "b"], ["c"], ["d"]]
    report = arhide.evaluate(
        baskets, baskets, ["a ==> b", "a c ==> b"], min_count=1, min_confidence=1
    )
    assert "Not ranked: 1 sensitive rule." in report.to_html()
    assert "Too few partners for a ranking with tails: 1 sensitive rule." in report.to_html()


@pytest.mark.parametrize(("tail", "partner_count"), [("top", 29), (None, 41)])
def test_short_rankings_never_give_a_safe_verdict(monkeypatch, tail, partner_count):
    monkeypatch.setattr(assessment, "_MAX_QUICK_RANKED_ITEMS", 30)
    original, criteria = arhide.read(ORIGINAL).database, Criteria(**THRESHOLDS)
    release = arhide.read(build_baskets(PAIR_COUNTS[tail])).database
    frequent = mine_scope_itemsets(original, criteria.to_scope(400))
    rules = [original.encode_rule(NamedRule(("tea",), ("jam",)))]
    result = assessment.assess_release(original, frequent, release, rules, criteria, is_quick=True)
    assert {rank.partner_count for rank in result.sensitive_rules[0].ranks_after} == {partner_count}
    page = arhide.Report(assessment=result, edits=EditCounts(1, 1, 2)).to_html()
    assert ("limited to 30 items" in page) == bool(tail)
