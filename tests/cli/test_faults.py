"""Each fault ends with a message where one can be given, and with no partial release."""

import gzip
import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from arhide.layouts.fimi.dataset import FimiDataset
from tests.commands import spawn_cli

JOB = "sanitize data.dat --sensitive secret.txt -s 0.25 -c 0.6 --method brda"
DATA = b"a b c\n" * 3000 + b"a\n" * 1000

# Runs arhide, and blocks in the middle of writing the release until a signal arrives.
BLOCKING_SCRIPT = """
import time
from arhide.cli.main import main
from arhide.layouts.fimi.dataset import FimiDataset

def iter_bytes(dataset):
    yield b"a b\\n" * 100_000
    print("writing", flush=True)
    for _ in range(6000):  # short waits, since a signal may be delivered to another thread
        time.sleep(0.01)

FimiDataset.iter_bytes = iter_bytes
main()
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These faults are made on Linux.")


@pytest.fixture(autouse=True)
def input_files(write_file):
    write_file("data.dat", DATA)
    write_file("secret.txt", "a ==> b")
    write_file("release.dat", b"older")


def assert_nothing_was_written():
    assert sorted(os.listdir()) == ["data.dat", "release.dat", "secret.txt"]
    assert Path("release.dat").read_bytes() == b"older"


def get_error_message(result):
    """Return the one message of a process that ended with exit 2."""
    message = result.stderr.decode()
    assert (result.returncode, message.count("\n")) == (2, 1), message
    return message


def limit_resources(gigabytes):
    """Return subprocess options that limit memory, and processor time as a safeguard."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 2**30),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    return {"preexec_fn": set_limits}


def test_file_size_limit_leaves_output_unchanged():
    def set_limits():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "release.dat: cannot write it" in get_error_message(
        spawn_cli(f"{JOB} -o release.dat", preexec_fn=set_limits)
    )
    assert_nothing_was_written()


@pytest.mark.parametrize(
    "command",
    [JOB, "mine data.dat -s 0.5", "evaluate data.dat data.dat --sensitive secret.txt -s .5 -c .5"],
)
def test_full_stdout_exits_2(command):
    with open("/dev/full", "wb") as full:
        assert "No space left" in get_error_message(spawn_cli(command, stdout=full))


def test_failed_report_prevents_release(run_cli):
    Path("full").symlink_to("/dev/full")
    result = run_cli(f"{JOB} -o release.dat --report full")
    Path("full").unlink()
    assert result.exit_code == 2 and "No space left" in result.stderr
    assert_nothing_was_written()


@pytest.mark.parametrize(
    "signal_number, code, message",
    [
        (signal.SIGINT, 130, b"interrupted\n"),
        (signal.SIGTERM, 143, b"interrupted\n"),
        (signal.SIGKILL, -signal.SIGKILL, b""),
    ],
)
def test_signal_during_write_leaves_output_unchanged(signal_number, code, message):
    with subprocess.Popen(
        [
            sys.executable,
            "-c",
            BLOCKING_SCRIPT,
            *f"{JOB} -o release.dat --report report.json".split(),
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"writing\n"
        process.send_signal(signal_number)
        assert (process.stderr.read(), process.wait()) == (message, code)
    assert_nothing_was_written()


def test_truncated_gzip_is_rejected(run_cli, write_file):
    write_file("data.dat", gzip.compress(DATA)[:-12])
    result = run_cli(f"{JOB} -o release.dat")
    assert result.exit_code == 2 and "data.dat: the compressed data is truncated" in result.stderr
    assert_nothing_was_written()


CHANGES = {
    "one item": DATA[:-2] + b"b\n",
    "more lines": DATA * 2,
    "fewer lines": DATA[:60],
    "no lines": b"",
    "blank lines": b"\n" * len(DATA),
    "new items": DATA.replace(b"b", b"x y"),
    "only the victim": b"b\n" * 4000,
}


@pytest.mark.parametrize("change", CHANGES)
def test_release_ignores_later_changes_to_input(run_cli, write_file, monkeypatch, change):
    expected, stage_release = run_cli(JOB).stdout, FimiDataset.stage_release

    def change_and_stage(*arguments):
        write_file("data.dat", CHANGES[change])
        return stage_release(*arguments)

    monkeypatch.setattr(FimiDataset, "stage_release", change_and_stage)
    result = run_cli(JOB)
    assert (result.exit_code, result.stdout) == (0, expected)


def test_line_of_many_items_exceeds_limit(write_file):
    line = b" ".join(b"%d" % item for item in range(250_000))
    write_file("data.dat", line + b"\n" + b"1 2\n" * 3)
    assert "--max-length" in get_error_message(
        spawn_cli("mine data.dat -s 0.25 -c 1", **limit_resources(0.6))
    )


def test_removal_deletes_every_repeat_of_item(run_cli, write_file):
    write_file("data.dat", b"a b " * 500_000 + b"\nb\n")
    assert run_cli(JOB).stdout == "a\nb\n"


def test_many_rare_items_need_linear_memory(write_file):
    write_file("data.dat", b"".join(b"%d\n" % item for item in range(100_000)))
    result = spawn_cli("mine data.dat --min-count 1 -c 0.5", **limit_resources(0.4))
    assert (result.returncode, result.stdout) == (0, b"")


def test_exponential_result_is_rejected(write_file):
    write_file("data.dat", " ".join(map(str, range(40))) + " x2")
    assert "--max-length" in get_error_message(
        spawn_cli("mine data.dat -s 1 -c 1", **limit_resources(2))
    )


@pytest.mark.parametrize("thresholds", ["-s 0.1", "-s 0.2 -c 0.5", "-s 0.3 -c 0.95"])
def test_chess_at_low_support_is_rejected(public_data, thresholds):
    result = spawn_cli(f"mine {thresholds}", public_data("chess.dat"), **limit_resources(2))
    assert "--max-length" in get_error_message(result)


def test_suggested_max_length_succeeds(public_data):
    command = "mine -s 0.05 -c 0.5 --top 1", public_data("mushroom.dat")
    suggestion = re.search(
        r"--max-length \d+", get_error_message(spawn_cli(*command, **limit_resources(2)))
    )[0]
    result = spawn_cli(*command, *suggestion.split(), **limit_resources(2))
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 1)


def test_out_of_memory_exits_2(write_file):
    write_file("data.dat", " ".join(map(str, range(17))) + " x2")  # 129 million rules
    result = spawn_cli("mine data.dat -s 1 -c 1 -o release.dat", **limit_resources(0.4))
    assert "out of memory" in get_error_message(result)
    assert_nothing_was_written()
