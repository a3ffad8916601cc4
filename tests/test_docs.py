"""The manual's examples work as shown.

A block marked `sh` is run. A block marked `output` after it holds lines that it must print, in
order; `...` stands for lines left out.
"""

import doctest
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from datasets import SAMPLES
from tests.commands import spawn_cli

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"

SHELL_BLOCK = re.compile(
    r"^```(sh|bash|shell|console)\n(.*?)^```\n(?:\n```output\n(.*?)^```)?", re.S | re.M
)
SETUP_COMMAND = re.compile(
    r"(make|pipx?|uv|git|source|python3? -m (venv|pip)|\S*/pip)\b|\. |cd arhide"
)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """An otherwise empty working directory with the samples, at their path in the repository."""
    shutil.copytree(SAMPLES, tmp_path / "datasets" / "samples")
    monkeypatch.chdir(tmp_path)


def extract_commands(kind, block):
    """Return a block's commands, except those that install or build."""
    lines = block.replace("\\\n", " ").splitlines()
    if kind == "console":
        lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    return [line.removeprefix(".venv/bin/") for line in lines if not SETUP_COMMAND.match(line)]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/intervals.md"])
def test_shell_examples_print_documented_output(checkout, page):
    blocks = SHELL_BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))
    scripts = ["\n".join(extract_commands(kind, block)) for kind, block, _ in blocks]
    if page == "README.md" and not blocks:
        pytest.skip("README.md shows no commands")
    assert any("arhide " in script for script in scripts)
    prelude = f'arhide() {{ {shlex.quote(sys.executable)} -m arhide "$@"; }}; exec 2>&1\n'
    session = prelude + "\nprintf '\\0'\n".join(scripts)
    process = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", session], capture_output=True, text=True, timeout=600
    )
    assert process.returncode == 0, process.stdout
    for (_, _, expected), printed in zip(blocks, process.stdout.split("\0"), strict=True):
        remaining = map(str.rstrip, printed.splitlines())
        for line in expected.splitlines():
            assert line == "..." or line in remaining, f"{line!r} is not in:\n{printed}"


def test_python_examples_print_documented_output(checkout):
    pytest.importorskip("pandas")
    result = doctest.testfile(str(DOCS / "api.md"), module_relative=False, encoding="utf-8")
    assert result.attempted and not result.failed


def test_command_reference_is_current():
    page = runpy.run_path(str(DOCS / "make_cli.py"))["render_page"]()
    assert (DOCS / "cli.md").read_text(encoding="utf-8") == page, "run: python docs/make_cli.py"


def test_every_command_help_has_example():
    sections = (DOCS / "cli.md").read_text(encoding="utf-8").split("\n## arhide")[1:]
    assert len(sections) > 1
    assert [text.partition("\n")[0] for text in sections if "Example" not in text] == []


@pytest.mark.parametrize(
    ("raw_text", "completion"), [("sa", "sanitize"), ("sanitize --hide-by c", "confidence")]
)
def test_shell_completes_commands_and_choices(raw_text, completion):
    variables = {"COMP_WORDS": f"arhide {raw_text}", "COMP_CWORD": str(len(raw_text.split()))}
    process = spawn_cli(
        "", env=os.environ | variables | {"_ARHIDE_COMPLETE": "bash_complete"}, text=True
    )
    assert process.stdout.split() == [f"plain,{completion}"]


def test_every_json_report_key_is_documented(run_cli):
    Path("secret.txt").write_text("nappies ==> energy_drink\n")
    run_cli("sanitize -s 2% -c 60% --sensitive secret.txt --report r.json", SAMPLES / "shop.dat")
    report = json.loads(Path("r.json").read_text())
    receiver = report["receiver"]
    keys = {*report, *receiver, *receiver["findings"][0], *receiver["secrets"][0]}
    assert keys - set(re.findall(r"`(\w+)`", (DOCS / "reports.md").read_text("utf-8"))) == set()
