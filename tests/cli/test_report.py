"""The report on the terminal."""

import json
import re
from pathlib import Path

import pytest

from datasets import SAMPLES
from tests.commands import expand_lines

EVALUATE = "evaluate data.dat release.dat --min-count 2 -c 70% --sensitive rules.txt"


def write_job_files(pairs, exposed_pairs=()):
    """Write a rule for each pair, and a release that discloses it or leaves it exposed."""
    original, release = [], []
    for index, pair in enumerate(pairs):
        basket = f"{' '.join(pair)} c{index}"
        original.append(f"{basket} x5")
        release.append(f"{basket} x5" if pair in exposed_pairs else f"{basket} x3 / {pair[0]} x2")
    Path("data.dat").write_text(expand_lines(" / ".join(original)))
    Path("release.dat").write_text(expand_lines(" / ".join(release)))
    Path("rules.txt").write_text("".join(" ==> ".join(pair) + "\n" for pair in pairs))


def test_report_on_many_rules_is_short_and_lists_exposed_first(run_cli):
    pairs = [(f"a{index}", f"b{index}") for index in range(200)]
    write_job_files(pairs, exposed_pairs=pairs[-1:])
    lines = run_cli(EVALUATE, "--report", "report.json").stdout.splitlines()
    assert len(lines) < 100
    assert lines[2].split()[:4] == ["a199", "==>", "b199", "EXPOSED"]
    assert "and 190 more: --report saves them all." in lines
    assert "- Mining at these thresholds discloses 199 sensitive rules through 199 rules." in lines
    # Each original row has one item of each letter. That is attribute data, which is not ranked.
    assert lines[-1] == "Exposed: 1 of 200 sensitive rules. Disclosed: 200."
    assert len(json.loads(Path("report.json").read_text())["receiver"]["secrets"]) == 199


def test_item_names_are_escaped(run_cli):
    write_job_files([("[red]a", "b\x1b[2J"), ("x", "y")])
    output = run_cli(EVALUATE).stdout
    assert "disclosed by: b\\x1b[2J ==> [red]a" in output
    assert "\x1b" not in output


def test_mining_at_reported_thresholds_finds_rule_and_reported_rule_count(run_cli):
    write_job_files([("a", "b")])
    report = json.loads(run_cli(EVALUATE, "--json").stdout)
    [trace] = report["receiver"]["secrets"]
    command = "mine release.dat --min-count {min_count} -c {min_confidence}"
    output = run_cli(command.format(**trace["reappears_at"])).stdout
    assert "a ==> b #" in output
    assert output.count("\n") == report["rules_after"] + 1 + trace["innocent_rules"]["number"]


def test_sanitize_prints_method_and_suggestions_as_flags(run_cli):
    write_job_files([("a", "b")])
    result = run_cli("sanitize data.dat --min-count 2 -c 70% --sensitive rules.txt --method brda")
    assert "Made with: method brda" in result.stderr
    assert "What a recipient could still learn" in result.stderr
    assert "Suggestion: --method search and --max-lift 1.2" in result.stderr


def test_error_lists_first_exposed_rules_and_counts_the_rest(run_cli):
    pairs = [(f"a{index}", f"b{index}") for index in range(12)]
    write_job_files(pairs, exposed_pairs=pairs)
    result = run_cli(EVALUATE)
    assert result.exit_code == 1
    assert result.stderr.endswith("a9 ==> b9; and 2 more\n")


@pytest.mark.parametrize(("option", "exit_code"), [("", 0), ("--protection guarded", 1)])
def test_disclosed_rule_fails_only_with_guarded_protection(run_cli, option, exit_code):
    write_job_files([("a", "b"), ("x", "y")])
    result = run_cli(f"{EVALUATE} {option}")
    assert result.exit_code == exit_code
    assert "a ==> b is disclosed by: b ==> a" in result.stdout


def test_guarded_release_gets_only_suggestions_beyond_its_options(run_cli):
    Path("rules.txt").write_text("nappies ==> energy_drink\nfig_chutney ==> red_wine\n")
    run_cli(
        "sanitize -s 2% -c 60% --sensitive rules.txt --protection guarded --effort quick",
        *("--report", "report.json", SAMPLES / "shop.dat"),
    )
    report = json.loads(Path("report.json").read_text())
    suggestions = " ".join(finding["remedy"] or "" for finding in report["receiver"]["findings"])
    assert (report["told"], report["outliers"], report["verdict"]) == (0, 2, "told")
    assert "--protection unlinked" in suggestions and "guarded" not in suggestions
    expected_flags = {"--protection", "--max-lift", "--support-margin", "--confidence-margin"}
    assert set(re.findall(r"--[a-z-]+", suggestions)) <= expected_flags
