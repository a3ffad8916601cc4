"""`compare`, from Python and from the command line."""

import csv
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

import arhide
from arhide.api import job
from arhide.hiding.methods import METHODS, PUBLISHED
from tests import oracle
from tests.evaluation.random_cases import draw_case


@pytest.fixture
def run_compare(run_cli, write_file):
    """A function that runs the command on a problem that isl fails and dsrrc does not support."""
    write_file("data.dat", "a b c x4 / b c x2 / d")
    write_file("rules.txt", "a ==> b c")

    def run_command(options, min_confidence="70%"):
        problem = f"data.dat --sensitive rules.txt --min-count 2 -c {min_confidence}"
        return run_cli(f"compare {problem} {options}")

    return run_command


@pytest.mark.parametrize("seed", range(8))
def test_trial_metrics_match_oracle(seed):
    case = draw_case(seed)
    for trial in arhide.compare(case.original, case.rule_texts, **case.thresholds):
        if trial.status != "unsupported":
            assert trial.report, trial.reason
            release = trial.report.assessment.release.to_baskets()
            effects = oracle.compute_side_effects(
                case.original, release, case.sensitive_rules, **case.thresholds
            )
            expected = effects.to_counts() | oracle.count_edits(case.original, release)
            assert expected.items() <= trial.to_dict().items()
            assert trial.status == ("failed" if effects.exposed else "hidden")


def test_json_distinguishes_unsupported_from_failed_and_original_is_mined_once(
    run_compare, monkeypatch
):
    mine_spy = Mock(wraps=job.mine_scope_itemsets)
    monkeypatch.setattr(job, "mine_scope_itemsets", mine_spy)
    result = run_compare("--json")
    assert (result.exit_code, mine_spy.call_count) == (0, 1)
    entries = {entry["method"]: entry for entry in json.loads(result.stdout)}
    assert list(entries) == list(METHODS)
    hidden, failed, unsupported = entries["dsr"], entries["isl"], entries["dsrrc"]
    outcomes = [(entry["status"], entry["exposed"]) for entry in (hidden, failed, unsupported)]
    assert outcomes == [("hidden", 0), ("failed", 1), ("unsupported", 1)]
    unedited = {"transactions": 7, "lost": 0, "ghost": 0, "removed": 0, "inserted": 0}
    assert unedited.items() <= unsupported.items()
    assert unsupported["rules_after"] == hidden["rules_before"]
    assert unsupported.keys() <= hidden.keys()
    assert hidden["seconds"].keys() == {"read", "mine", "hide", "evaluate"}


def test_csv_has_one_row_for_each_selected_method(run_compare):
    output = run_compare("--csv --method dsrrc --method DSR --method dsr").stdout
    rows = csv.DictReader(output.splitlines())
    actual = [(row["method"], row["status"], row["removed"]) for row in rows]
    assert actual == [("dsrrc", "unsupported", ""), ("dsr", "hidden", "2")]


def test_table_has_counts_rates_and_reasons(run_compare):
    output = run_compare("--method isl --method dsrrc").stdout
    assert re.search(r"isl +failed +1 \(100.0%\)", output)
    assert re.search(r"dsrrc +unsupported *\n", output)
    assert re.search(r"dsrrc .*one item in the consequent", output)


def test_rule_within_margin_is_a_failure(run_compare):
    output = run_compare("--confidence-margin 20% --method isl --json", "90%").stdout
    [entry] = json.loads(output)
    assert (entry["status"], entry["exposed"]) == ("failed", 0)


def test_trials_pickle_with_their_reasons():
    baskets = [["a", "b", "c"]] * 4 + [["b", "c"]] * 2
    trials = arhide.compare(
        baskets, ["a ==> b c"], methods=["dsr", "dsrrc"], min_count=2, min_confidence=0.7
    )
    copies = pickle.loads(pickle.dumps(trials))
    assert [trial.to_dict() for trial in copies] == [trial.to_dict() for trial in trials]
    assert [bool(trial.reason) for trial in copies] == [False, True]


@pytest.mark.parametrize(
    ("options", "message"), [("--method brad", '"brda"'), ("--json --csv", "Pass only one")]
)
def test_invalid_options_are_rejected(run_compare, options, message):
    result = run_compare(options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("command", ["sanitize", "compare"])
def test_help_lists_methods_without_importing_numpy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "arhide", command, "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert set(PUBLISHED) <= set(re.findall(r"\w+", result.stdout))
    assert "numpy" not in result.stderr


def test_custom_method_in_manual_runs(monkeypatch, capsys):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(root)
    manual = (root / "docs/methods.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert capsys.readouterr().out.startswith("longest hidden")
