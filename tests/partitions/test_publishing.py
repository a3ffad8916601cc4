"""A release directory is published completely, together with the other outputs, or not at all."""

import errno
import os
import stat
from pathlib import Path

import pytest

from tests.partitions.directories import (
    JOB,
    SANITIZE,
    assert_rejected,
    draw_baskets,
    read_files,
    write_directory,
)

BRDA = f"{SANITIZE} --method brda"


@pytest.fixture(autouse=True)
def write_data(write_sensitive_rules):
    write_directory("data", draw_baskets())


def test_full_disk_leaves_no_release_and_replaces_no_output(run_cli, write_file, monkeypatch):
    def fail_after_first_partition(_descriptor):
        if any(Path().glob(".arhide*/*/part*")):
            raise OSError(errno.ENOSPC, "No space left on device")

    previous_outputs = [write_file(name, "old") for name in ("report.json", "edits.csv")]
    monkeypatch.setattr(os, "fsync", fail_after_first_partition)
    result = run_cli(f"{BRDA} --report report.json --edit-log edits.csv")
    assert_rejected(result, "release/month=0/part-1.dat: cannot write it: No space left")
    assert [path.read_text() for path in previous_outputs] == ["old\n"] * 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_failure_to_write_the_edit_log_leaves_no_release(run_cli):
    assert_rejected(run_cli(f"{BRDA} --edit-log /dev/full"), "No space left")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_existing_directory_keeps_its_identity_and_passes_on_its_group(run_cli):
    release = Path("release")
    release.mkdir()
    if os.geteuid() == 0:
        os.chown(release, 1234, 5678)
    release.chmod(0o2750)
    before = release.stat()
    assert run_cli(BRDA).exit_code == 0
    after = release.stat()
    assert os.path.samestat(before, after)
    assert (after.st_uid, stat.S_IMODE(after.st_mode)) == (before.st_uid, 0o2750)
    assert {path.stat().st_gid for path in release.rglob("*")} == {before.st_gid}


def test_working_directory_can_be_the_output(run_cli, monkeypatch):
    assert run_cli(BRDA).exit_code == 0
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    command = f"sanitize ../data {JOB.replace('sensitive.txt', '../sensitive.txt')} --method brda"
    assert_rejected(run_cli(f"{command} -o . --edit-log edits.csv"), "inside the release")
    assert run_cli(f"{command} -o .").exit_code == 0
    assert os.listdir() == ["month=0"] and read_files(".") == read_files("../release")
