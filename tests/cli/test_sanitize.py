"""The guarantees of `sanitize`, for both a published method and the search."""

import json
import os
import stat
from dataclasses import replace
from pathlib import Path

import pytest
from pyroaring import BitMap

import arhide
from arhide.api.job import Job
from arhide.layouts.fimi import dataset as fimi_dataset
from datasets import SAMPLES
from tests import oracle
from tests.commands import spawn_cli

JOB = "sanitize data.dat --sensitive secret.txt -s 0.25 -c 0.6"
ALL_OUTPUTS = "-o release.dat --report report.json --edit-log edits.csv"
INPUTS = ["data.dat", "secret.txt"]
SENSITIVE_RULES = [oracle.parse_rule("a ==> b"), oracle.parse_rule("c ==> a")]


@pytest.fixture(params=["brda", "search"])
def method(request):
    return request.param


@pytest.fixture
def job(method):
    return f"{JOB} --method {method}"


@pytest.fixture(autouse=True)
def input_files(write_file):
    """Hiding the second rule makes the first one strong again."""
    write_file("data.dat", "a b x4 / a / a c x2 / a b c")
    write_file("secret.txt", "a ==> b / c ==> a")


def test_all_rules_are_hidden_and_stdout_has_only_data(run_cli, job):
    result = run_cli(job)
    release = oracle.parse_baskets(result.stdout)
    assert (result.exit_code, len(release)) == (0, 8)
    assert set().union(*release) <= set("abc")
    assert not oracle.find_exposed(release, SENSITIVE_RULES, "0.25", "0.6")
    assert "Hidden: 2 of 2" in result.stderr


def test_margins_hide_rules_at_lower_thresholds(run_cli, job):
    release = oracle.parse_baskets(
        run_cli(f"{job} --support-margin 0.125 --confidence-margin 30%").stdout
    )
    assert len(release) == 8
    assert not oracle.find_exposed(release, SENSITIVE_RULES, "0.125", "0.3")


def skip_edits(job, *arguments, run_method=Job.run_method):
    """Simulate a method that reports success without editing anything."""
    method_run = run_method(job, *arguments)
    return method_run._replace(outcome=replace(method_run.outcome, release=job.data))


@pytest.mark.parametrize("outputs", ["", ALL_OUTPUTS])
@pytest.mark.parametrize(
    "broken",
    [
        (Job, "run_method", skip_edits),
        (fimi_dataset, "apply_edits", lambda database, *_: database),
    ],
    ids=["method", "writer"],
)
def test_failed_verification_writes_nothing(run_cli, job, monkeypatch, broken, outputs):
    monkeypatch.setattr(*broken)
    result = run_cli(f"{job} {outputs}")
    assert (result.exit_code, result.stdout, sorted(os.listdir())) == (1, "", INPUTS)
    assert "a ==> b" in result.stderr


def test_emptied_transaction_fails_verification(run_cli, job, monkeypatch):
    apply_edits = fimi_dataset.apply_edits

    def drop_last_row(*arguments):
        database = apply_edits(*arguments)
        return replace(database, tidlists=[rows - BitMap([7]) for rows in database.tidlists])

    monkeypatch.setattr(fimi_dataset, "apply_edits", drop_last_row)
    result = run_cli(job)
    assert (result.exit_code, result.stdout) == (1, "")


def test_release_equals_original_with_logged_edits(run_cli, job, write_file):
    rows = [row.split() for row in ["", "b a", "b a b", "", "b b a", "a", "c a", "b", "c a"]]

    def encode_rows():
        return "\r\n".join("\t".join(row) for row in rows).encode()

    write_file("data.dat", encode_rows())
    assert run_cli(f"{job} {ALL_OUTPUTS} --confidence-margin 0.3").exit_code == 0
    header, *log = (line.split(",") for line in Path("edits.csv").read_text().splitlines())
    assert header == ["line", "action", "item"] and log
    for line, action, item in log:
        assert action == "remove"
        rows[int(line) - 1] = [other for other in rows[int(line) - 1] if other != item]
    rows = [sorted(set(row)) for row in rows if row]  # no blank line, and each item once, in order
    assert Path("release.dat").read_bytes() == encode_rows() + b"\r\n"


@pytest.mark.parametrize("option", ["-o", "--report", "--edit-log"])
@pytest.mark.parametrize("name", INPUTS)
def test_output_must_not_be_input(run_cli, job, option, name):
    before = Path(name).read_bytes()
    result = run_cli(job, option, name)
    assert (result.exit_code, Path(name).read_bytes()) == (2, before)
    assert "also an input" in result.stderr


def test_output_must_not_be_redirected_stdin(job):
    with open("data.dat", "rb") as data:
        result = spawn_cli(job.replace("data.dat", "-"), "-o", "data.dat", stdin=data)
    assert (result.returncode, b"also an input" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", INPUTS)
def test_write_rejects_input_path(method, name):
    result = arhide.sanitize(*INPUTS, method=method, min_support=0.25, min_confidence=0.6)
    with pytest.raises(arhide.InputError, match="also an input"):
        result.write(name)


def test_release_is_independent_of_hash_seed_and_threads(run_cli, method):
    job = SAMPLES / "shop.dat", "-s", "1%", "-c", "50%"
    run_cli("select-sensitive --random 6 -o secret.txt", *job)
    command = f"sanitize --sensitive secret.txt --method {method}"
    command += " --effort quick" if method == "search" else ""
    expected = run_cli(command, *job).stdout_bytes
    for number in "1", "2":
        environment = os.environ | {"PYTHONHASHSEED": number, "OPENBLAS_NUM_THREADS": number}
        assert spawn_cli(command, *job, env=environment).stdout == expected
    assert expected not in (b"", job[0].read_bytes())


def test_files_with_sensitive_rules_are_private(run_cli, job):
    old_umask = os.umask(0o022)
    try:
        run_cli("select-sensitive data.dat -s 0.25 -c 0.6 --top 1 -o chosen.txt")
        run_cli(f"{job} {ALL_OUTPUTS}")
        run_cli(
            "evaluate data.dat release.dat --sensitive secret.txt -s 0.25 -c 0.6 --report e.json"
        )
    finally:
        os.umask(old_umask)
    modes = {name: stat.S_IMODE(os.stat(name).st_mode) for name in {*os.listdir()} - {*INPUTS}}
    private = ["chosen.txt", "report.json", "edits.csv", "e.json"]
    assert modes == {"release.dat": 0o644} | dict.fromkeys(private, 0o600)


def test_report_metrics_match_oracle(run_cli, job):
    run_cli(f"{job} {ALL_OUTPUTS}")
    files = [oracle.parse_baskets(Path(name).read_text()) for name in ("data.dat", "release.dat")]
    expected = oracle.compute_side_effects(
        *files, SENSITIVE_RULES, "0.25", "0.6"
    ).to_counts() | oracle.count_edits(*files)
    evaluation = run_cli(
        "evaluate data.dat release.dat --sensitive secret.txt -s 0.25 -c 0.6 --json"
    )
    for report in map(json.loads, [Path("report.json").read_text(), evaluation.stdout]):
        assert report.items() >= (expected | {"transactions": 8, "sensitive": 2}).items()
        assert {type(report[key]) for key in expected} == {int}
        assert report["seconds"]["mine"] >= 0


def test_dry_run_writes_no_release(run_cli, job):
    result = run_cli(f"{job} --dry-run -o release.dat")
    assert (result.exit_code, result.stdout, sorted(os.listdir())) == (0, "", INPUTS)
