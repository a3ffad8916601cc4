"""A run loads only the readers that it uses, since start-up is much of a small job's time."""

import subprocess
import sys

import pytest

from datasets import SAMPLES

SCRIPT = """
import sys
from arhide.cli.main import cli
cli(standalone_mode=False)
print(*sys.modules)
"""
TABLE_MODULES = {"polars", "layouts.detection"}
RULE_MODULES = {"rules.files", "rules.parser"}


@pytest.mark.parametrize(
    ("command", "data", "expected"),
    [
        ("mine", "shop.dat", set()),
        ("sanitize --method brda --sensitive secret.txt", "shop.dat", RULE_MODULES),
        (
            "sanitize --effort quick --order shuffled --sensitive secret.txt",
            "shop.dat",
            RULE_MODULES,
        ),
        ("mine", "shop.csv", TABLE_MODULES),
    ],
)
def test_command_imports_only_required_readers(tmp_path, command, data, expected):
    (tmp_path / "secret.txt").write_text("nappies ==> energy_drink\n")
    arguments = [*command.split(), SAMPLES / data, "-s", "2%", "-c", "60%", "-o", "out"]
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, *arguments], cwd=tmp_path, text=True
    )
    loaded = {name.removeprefix("arhide.") for name in printed.split()}
    assert loaded & (TABLE_MODULES | RULE_MODULES) == expected
