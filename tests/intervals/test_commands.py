import errno
import gzip
import json
import os
import shutil
import stat
from pathlib import Path

import polars as pl
import pytest

from arhide import InputError, intervals
from arhide.intervals.dataset import NumericDataset
from datasets.samples import staff
from tests.commands import spawn_cli
from tests.intervals.tables import ONE_TEMPLATE, STAFF, STAFF_RULE

TEMPLATE = "--template 'overtime ==> sick days'"
SANITIZE = f"intervals sanitize staff.csv --sensitive rules.txt {TEMPLATE}"


@pytest.fixture(autouse=True)
def input_files(run_cli):
    shutil.copy(STAFF, "staff.csv")
    Path("rules.txt").write_text(f"{STAFF_RULE}\n")


def test_committed_sample_matches_generator(tmp_path):
    staff.write_sample(tmp_path)
    assert (tmp_path / "staff.csv").read_bytes() == STAFF.read_bytes()


def test_mine_select_sanitize_and_evaluate(run_cli):
    mined = run_cli("intervals mine staff.csv")
    assert f"{STAFF_RULE} #FITNESS: " in mined.stdout
    assert "Not mined: id (id), department (text). To mine one, name it in --col" in mined.stderr
    assert run_cli("intervals select-sensitive staff.csv --top 2 -o rules.txt").exit_code == 0
    assert Path("rules.txt").read_text().splitlines() == mined.stdout.splitlines()[:2]
    sanitized = run_cli(
        "intervals sanitize staff.csv --sensitive rules.txt -o r.csv --report r.json"
    )
    assert (sanitized.exit_code, sanitized.stdout) == (0, "")
    assert "Hidden: 2 of 2" in sanitized.stderr
    evaluated = run_cli("intervals evaluate staff.csv r.csv --sensitive rules.txt --json")
    saved, printed = json.loads(Path("r.json").read_text()), json.loads(evaluated.stdout)
    for key in ("exposed", "lost", "ghost", "cells_changed", "secrets", "rules_after"):
        assert saved[key] == printed[key]
    assert (evaluated.exit_code, printed["exposed"], printed["distributions_kept"]) == (0, 0, True)
    for name in ("rules.txt", "r.json"):
        assert stat.S_IMODE(os.stat(name).st_mode) == 0o600


def test_quiet_prints_nothing(run_cli):
    result = run_cli(f"{SANITIZE} -o release.csv --quiet")
    assert (result.exit_code, result.output, Path("release.csv").exists()) == (0, "", True)


def test_quiet_warns_of_identifiable_edits(run_cli):
    pl.read_csv(STAFF).sort("overtime", "sick days").drop("id").write_csv("staff.csv")
    result = run_cli(f"{SANITIZE} -o release.csv --quiet --order original")
    assert result.exit_code == 0
    assert "can be identified from the row order" in result.stderr


def test_closed_pipe_publishes_no_file():
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = spawn_cli(f"{SANITIZE} --report - -o release.csv", stdout=write_end)
    os.close(write_end)
    assert (process.returncode, Path("release.csv").exists()) == (2, False)


def test_failed_release_retains_previous_report(run_cli, monkeypatch):
    def fail_after_header(dataset):
        yield b"id"
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(NumericDataset, "iter_bytes", fail_after_header)
    Path("report.json").write_text("previous")
    result = run_cli(f"{SANITIZE} --report report.json -o release.csv")
    assert (result.exit_code, Path("report.json").read_text()) == (2, "previous")


def test_unedited_table_is_exposed(run_cli):
    result = run_cli(f"intervals evaluate staff.csv staff.csv --sensitive rules.txt {TEMPLATE}")
    assert result.exit_code == 1
    assert "EXPOSED" in result.stdout
    assert STAFF_RULE in result.stderr


def test_single_pass_writes_no_release(run_cli):
    result = run_cli(f"{SANITIZE} --method hidesen --single-pass")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "is exposed by" in result.stderr


@pytest.mark.parametrize("method", ["swap", "hidesen"])
def test_release_is_reproducible_in_another_process(run_cli, method):
    command = f"{SANITIZE} --method {method} --seed"
    expected = run_cli(command, 3).stdout_bytes
    piped = spawn_cli(command.replace("staff.csv", "-"), 3, input=gzip.compress(STAFF.read_bytes()))
    assert piped.stdout == expected
    assert STAFF.read_bytes() != expected != run_cli(command, 4).stdout_bytes


def test_template_options(run_cli):
    def count_conditions(options):
        output = run_cli(f"intervals mine staff.csv --json --min-fitness 0 {options}").stdout
        return [rule["rule"].count(" in [") for rule in json.loads(output)]

    assert count_conditions("--columns age,years,salary") == [2, 2, 2]
    assert max(count_conditions("--random-templates 6 --attribute-bonus 1 --patience 2")) > 2


@pytest.mark.parametrize(
    "options", ["--involving overtime", f"--rule '{STAFF_RULE}'", "--involving overtime --random 1"]
)
def test_selection_options(run_cli, options):
    [line] = run_cli(f"intervals select-sensitive staff.csv {options}").stdout.splitlines()
    assert line.startswith(STAFF_RULE)


def test_empty_result_is_not_an_error(run_cli):
    result = run_cli("intervals mine staff.csv --min-fitness 2")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "Lower --min-fitness" in result.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{SANITIZE} -o staff.csv", "also an input"),
        (f"{SANITIZE} --report rules.txt", "also an input"),
        (f"{SANITIZE} --single-pass", "--method hidesen"),
        (f"{SANITIZE} --method hidesen --single-pass -o r.csv", "without --output"),
        (f"{SANITIZE} --min-fitness nan", "--min-fitness must be from 0"),
        (f"{SANITIZE} --min-coverage 5", "For 5 percent, write"),
        (f"{SANITIZE} --fitness-margin 0.5", "less than --min-fitness"),
        (f"{SANITIZE} --fitness-margin -0.1", "at least 0"),
        (f"intervals sanitize staff.csv --sensitive {os.devnull}", "there is no rule"),
        ("intervals select-sensitive staff.csv", "one of --random, --top and --rule"),
        ("intervals select-sensitive staff.csv --top 9", "9 of the 4 live rules"),
        ("intervals mine staff.csv --template 'age ==> salry'", 'Did you mean "salary"'),
        ("intervals evaluate staff.csv short.csv --sensitive rules.txt", "keeps the rows"),
    ],
)
def test_invalid_usage_exits_2_and_changes_nothing(run_cli, command, message):
    Path("short.csv").write_text("".join(STAFF.read_text().splitlines(True)[:50]))
    result = run_cli(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert Path("staff.csv").read_bytes() == STAFF.read_bytes()


@pytest.mark.parametrize("rule_encoding", ["cp1252", "utf-8", "utf-8-sig"])
def test_rule_file_is_in_table_encoding_or_utf8(run_cli, rule_encoding):
    Path("staff.csv").write_bytes(STAFF.read_text().replace("overtime", "durée").encode("cp1252"))
    Path("rules.txt").write_bytes(STAFF_RULE.replace("overtime", "durée").encode(rule_encoding))
    result = run_cli(f"{SANITIZE} --encoding cp1252 -o r.csv".replace("overtime", "durée"))
    assert result.exit_code == 0, result.stderr
    assert "durée" in result.stderr


def test_frame_is_accepted_as_table():
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv("staff.csv")
    assert [*map(str, intervals.mine(frame))] == [*map(str, intervals.mine("staff.csv"))]
    result = intervals.sanitize(frame, "rules.txt", "r.csv", **ONE_TEMPLATE)
    report = intervals.evaluate(frame, pandas.read_csv("r.csv"), "rules.txt", **ONE_TEMPLATE)
    assert (report.exposed, report.cells_changed) == (0, result.cells_changed)
    with pytest.raises(InputError, match="got a list"):
        intervals.mine([[1, 2]])
