"""The release depends on the seed, and not on the process's environment."""

import os

import pytest

from datasets import SAMPLES
from tests.commands import spawn_cli

DATA_ARGUMENTS = SAMPLES / "shop.dat", "-s", "2%", "-c", "50%"


@pytest.mark.parametrize("options", ["", "--edits any --hide-extensions --effort quick"])
def test_seed_alone_determines_release_bytes(run_cli, options):
    run_cli("select-sensitive --random 3 -o rules.txt", *DATA_ARGUMENTS)
    command = f"sanitize --sensitive rules.txt {options}"
    release = run_cli(command, *DATA_ARGUMENTS).stdout_bytes
    environment = os.environ | {"PYTHONHASHSEED": "7", "OPENBLAS_NUM_THREADS": "4"}
    assert spawn_cli(command, *DATA_ARGUMENTS, env=environment).stdout == release
    other_release = run_cli(command, *DATA_ARGUMENTS, "--seed", 1).stdout_bytes
    assert len({release, other_release, b"", DATA_ARGUMENTS[0].read_bytes()}) == 4
