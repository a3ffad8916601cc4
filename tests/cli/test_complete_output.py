"""Exit code 0 means that every output is complete, and a failure leaves nothing behind."""

import gzip
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from arhide.io.source import MAX_LINE_BYTES
from datasets import SAMPLES
from tests.commands import spawn_cli

THRESHOLDS = "-s 2% -c 60%"
SANITIZE = f"sanitize shop.dat {THRESHOLDS} --sensitive rules.txt --method brda"
FILE_SIZE_LIMIT = 1 << 20

# Runs arhide, and blocks once the data is on the workers until a signal arrives.
BLOCKING_SCRIPT = """
import time
from arhide.api.job import Job
from arhide.cli.main import main

def mine_original(job):
    print("blocked", flush=True)
    for _ in range(6000):
        time.sleep(0.01)

if __name__ == "__main__":
    Job.mine_original = mine_original
    main()
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The faults need Linux.")


@pytest.fixture(autouse=True)
def input_files(write_file):
    write_file("shop.dat", (SAMPLES / "shop.dat").read_bytes())
    write_file("rules.txt", "nappies ==> energy_drink")


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE_LIMIT, FILE_SIZE_LIMIT))


@pytest.mark.parametrize(
    "command",
    [
        SANITIZE,
        f"select-sensitive shop.dat {THRESHOLDS} --top 50",
        f"evaluate shop.dat release.dat {THRESHOLDS} --sensitive rules.txt --quiet --list",
    ],
)
def test_short_write_to_unbuffered_stdout_exits_2(run_cli, command):
    assert run_cli(f"{SANITIZE} -o release.dat").exit_code == 0
    room = len(run_cli(command).stdout_bytes) - 1  # so that only the last write is short
    with open("stdout", "wb") as stdout:
        stdout.seek(FILE_SIZE_LIMIT - room)
        environment = os.environ | {"PYTHONUNBUFFERED": "1"}
        result = spawn_cli(command, stdout=stdout, env=environment, preexec_fn=limit_file_size)
    assert Path("stdout").stat().st_size == FILE_SIZE_LIMIT
    assert result.returncode == 2 and b"File too large" in result.stderr


@pytest.mark.parametrize("failing_option", ["-o", "--report", "--edit-log"])
def test_failed_output_leaves_the_others_unchanged(run_cli, write_file, failing_option):
    paths = {"-o": "release.dat", "--report": "report.json", "--edit-log": "edits.csv"}
    for path in paths.values():
        write_file(path, b"last run")
    names = sorted(os.listdir())
    options = (part for pair in (paths | {failing_option: "/dev/full"}).items() for part in pair)
    result = run_cli(SANITIZE, *options)
    assert result.exit_code == 2 and "No space left" in result.stderr
    assert [Path(path).read_bytes() for path in paths.values()] == [b"last run"] * 3
    assert sorted(os.listdir()) == names


@pytest.mark.parametrize("marker", "#%@")
def test_comment_is_not_copied_into_release(run_cli, write_file, marker):
    expected = run_cli(SANITIZE).stdout
    comment = f"{marker} to hide: nappies ==> energy_drink\n".encode()
    write_file("shop.dat", comment + Path("shop.dat").read_bytes() + comment)
    result = run_cli(SANITIZE)
    assert (result.exit_code, result.stdout) == (0, expected)


def test_sigterm_removes_temporary_files_of_local_cluster(write_file):
    pytest.importorskip("distributed")
    for directory in "data", "temporary":
        Path(directory).mkdir()
    write_file("data/0.dat", Path("shop.dat").read_bytes())
    arguments = f"{SANITIZE.replace('shop.dat', 'data')} --cluster local -o release".split()
    with subprocess.Popen(
        [sys.executable, write_file("block.py", BLOCKING_SCRIPT.encode()), *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": os.path.abspath("temporary")},
    ) as process:
        assert process.stdout.readline() == b"blocked\n"
        assert os.listdir("temporary")
        process.send_signal(signal.SIGTERM)
        assert (process.stderr.read(), process.wait()) == (b"interrupted\n", 143)
    assert os.listdir("temporary") == [] and not Path("release").exists()


def test_gzipped_line_of_a_gigabyte_is_rejected_within_little_memory(write_file):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))

    write_file("long.dat.gz", gzip.compress(b"a" * (1 << 20)) * 1024)  # concatenated members
    result = spawn_cli("mine long.dat.gz -s 1", preexec_fn=limit_memory)
    assert result.returncode == 2 and f"{MAX_LINE_BYTES >> 20} MiB".encode() in result.stderr
