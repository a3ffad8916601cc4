"""Fixtures and settings for all tests."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import datasets
from tests.commands import expand_lines, invoke_cli

# The same examples on every run, and no verdict that depends on the machine's speed.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def public_data():
    """A function from the name of a public data file to its path. It skips if there is none."""

    def locate_or_skip(name):
        try:
            return datasets.locate(name)
        except FileNotFoundError as error:
            pytest.skip(str(error))

    return locate_or_skip


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """A function that runs a command line, such as "mine data.dat -s 5%", in an empty directory.

    It returns click's result, with `exit_code`, `stdout`, `stdout_bytes` and `stderr`.
    """
    monkeypatch.chdir(tmp_path)
    return invoke_cli


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """A function that writes bytes, or lines such as "a b x2 / c", in the test's own directory."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        Path(name).write_bytes(
            content if isinstance(content, bytes) else expand_lines(content).encode()
        )
        return Path(name)

    return write
