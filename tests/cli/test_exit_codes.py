import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from arhide.cli.main import COMMANDS
from tests.commands import spawn_cli

SANITIZE = "sanitize data.dat -s 0.5 -c 1 --method brda --sensitive"
EVALUATE = "evaluate data.dat -s 0.5 -c 1 --sensitive secret.txt"


@pytest.fixture(autouse=True)
def input_files(write_file):
    write_file("data.dat", "a b x2 / b c x2")
    write_file("release.dat", "b x2 / b c x2")
    write_file("secret.txt", "a ==> b")


def test_evaluate_exits_0_if_files_have_different_items(run_cli):
    result = run_cli(f"{EVALUATE} release.dat --json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["exposed"], report["lost"], report["ghost"]) == (0, 0, 0, 0)


@pytest.mark.parametrize("options", ["", "--max-length 1"])
def test_evaluate_exits_1_for_exposed_rule_at_any_max_length(run_cli, options):
    result = run_cli(f"{EVALUATE} data.dat {options}")
    assert result.exit_code == 1
    assert "EXPOSED" in result.stdout and "a ==> b" in result.stderr


def test_list_prints_lost_and_ghost_rules(run_cli):
    result = run_cli(f"{EVALUATE} - --list", stdin="a c\na c\nb\nb\n")
    assert "# 1 lost rules\nc ==> b #SUP: 2" in result.stdout
    assert "# 2 ghost rules" in result.stdout


@pytest.mark.parametrize(
    "command, stdin, fragments",
    [
        ("mine data.dat -s 5", "", ["--min-support", "0.05 or 5%", "--min-count"]),
        ("mine data.dat -s 0", "", ["0.05 or 5%"]),
        ("mine data.dat -s 1 -c nan", "", ["--min-confidence", "0.05 or 5%"]),
        ("mine data.dat", "", ["--min-support"]),
        ("mine data.dat -s 1 --lhs a", "", ["--lhs", "-c"]),
        ("mine data.dat -s 1 --by lift", "", ["--by", "count, support"]),
        ("mine data.dat -s 1 -o data.dat", "", ["data.dat", "also an input"]),
        ("mine missing.dat -s 1", "", ["missing.dat", "No such file"]),
        ("mine . -s 1", "", ["different extensions"]),
        ("mine - -s 1", "", ["standard input", "no transaction"]),
        ("mine - -s 1", b"tea\ncaf\xe9\n", ["standard input, line 2", "--encoding"]),
        ("mine - -s 1", "a b\na\xa0b\n", ["U+00A0", "--layout fimi"]),
        ("select-sensitive data.dat -s 1 --top 1", "", ["--min-confidence"]),
        (f"{SANITIZE} -", "# ours\n\na ==> bb\n", ["line 3", '"bb"', 'Did you mean "b"?']),
        (f"{SANITIZE} -", "# nothing\n", ["standard input", "no rule"]),
        (f"{SANITIZE} -", "b ==> a\n", ["line 1", "support 0.5", "confidence 0.5", "--allow-weak"]),
        (f"{SANITIZE.replace('brda', 'brad')} secret.txt", "", ['Did you mean "brda"?']),
        (f"{SANITIZE} secret.txt --protect a", "", ["--protect", "--method search"]),
        ("sanitize - --sensitive - -s 1 -c 1", "a b\n", ["only one argument"]),
        ("evaluate data.dat release.dat --sensitive - -s 1 -c 1", "a ==> b", ["not strong"]),
    ],
)
def test_bad_input_exits_2_with_one_message(run_cli, command, stdin, fragments):
    result = run_cli(command, stdin=stdin)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert [fragment for fragment in fragments if fragment not in result.stderr] == []


@pytest.mark.parametrize("option", ["--allow-weak", "--confidence-margin 0.5"])
def test_weak_rule_is_accepted_with_allow_weak_or_margin(run_cli, option):
    assert run_cli(f"{SANITIZE} - {option}", stdin="b ==> a\n").exit_code == 0


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("command", ["mine data.dat -s 0.5", f"{EVALUATE} release.dat", "--help"])
def test_closed_pipe_exits_0_without_message(closed_pipe, command):
    result = spawn_cli(command, stdout=closed_pipe)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("option", ["--json", "--list"])
def test_closed_pipe_still_exits_1_for_exposed_rule(closed_pipe, option):
    result = spawn_cli(f"{EVALUATE} data.dat {option}", stdout=closed_pipe)
    assert (result.returncode, result.stderr) == (1, b"error: still strong in data.dat: a ==> b\n")


def test_closed_stderr_does_not_fail_sanitize(closed_pipe):
    assert spawn_cli(f"{SANITIZE} secret.txt -o new.dat", stderr=closed_pipe).returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        f"{SANITIZE} secret.txt",
        f"{SANITIZE} secret.txt --report - -o release.dat",
        f"{EVALUATE} data.dat --report /dev/fd/PIPE",
    ],
)
def test_closed_pipe_exits_2_if_output_is_incomplete(closed_pipe, command):
    streams = {"pass_fds": [closed_pipe]} if "PIPE" in command else {"stdout": closed_pipe}
    result = spawn_cli(command.replace("PIPE", str(closed_pipe)), **streams)
    assert result.returncode == 2 and b"a pipe was closed" in result.stderr


def run_shell(command, **environment):
    line = f'"{sys.executable}" -m arhide {command}'
    return subprocess.run(["sh", "-c", line], capture_output=True, env=os.environ | environment)


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full.")
@pytest.mark.parametrize(
    "command, code",
    [
        (f"{SANITIZE} secret.txt -o new.dat >&- 2>&- <&-", 0),
        (f"{SANITIZE} secret.txt -o new.dat 2>/dev/full", 0),
        (f"{SANITIZE} missing.txt 2>/dev/full", 2),
        ("mine --no-such-option 2>/dev/full", 2),
        (f"{EVALUATE} data.dat 2>&-", 1),
        (f"{SANITIZE} secret.txt >&-", 2),
        (f"{EVALUATE} release.dat >&-", 2),
        ("mine - -s 1 <&-", 2),
        ("--help >/dev/full", 2),
    ],
)
def test_closed_or_full_stream_preserves_exit_code(command, code):
    result = run_shell(command)
    assert (result.returncode, Path("new.dat").exists()) == (code, code == 0)
    assert b"Traceback" not in result.stderr


def test_unencodable_item_is_escaped(write_file):
    write_file("data.dat", "żurek b x2 / b c x2")
    write_file("secret.txt", "żurek ==> b")
    result = run_shell(f"{EVALUATE} release.dat --list", PYTHONIOENCODING="cp1252")
    assert result.returncode == 0 and rb"\u017curek ==> b" in result.stdout


@pytest.mark.parametrize(
    "outputs, added",
    [
        ("-o /dev/stdout >> log", "b c\n"),
        ("-o new.dat --edit-log /dev/stderr 2>> log", "line,action,item\n"),
    ],
)
def test_output_to_redirected_stream_appends(write_file, outputs, added):
    log = write_file("log", b"earlier\n")
    assert run_shell(f"{SANITIZE} secret.txt {outputs}").returncode == 0
    assert log.read_text().startswith("earlier\n") and added in log.read_text()


@pytest.mark.parametrize("outputs", ["--report /dev/stdout", ">> data.dat"])
def test_stdout_must_differ_from_inputs_and_other_outputs(outputs):
    result = run_shell(f"{SANITIZE} secret.txt {outputs}")
    assert (result.returncode, result.stdout) == (2, b"") and b"is also an" in result.stderr


@pytest.mark.parametrize("error", ["KeyError", "EOFError", "BaseException"])
def test_unexpected_exception_exits_70(error):
    script = (
        "import arhide.cli.main, arhide.cli.mine\n"
        f"def fail(**_): raise {error}\n"
        "arhide.cli.mine.command.callback = fail; arhide.cli.main.main()"
    )
    result = subprocess.run([sys.executable, "-c", script, "mine", "x"], capture_output=True)
    assert result.returncode == 70 and error.encode() in result.stderr


def draw_baskets(seed, count=300):
    rng = random.Random(seed)
    return [["a", "b", *map(str, rng.sample(range(40), 4))] for _ in range(count)]


def encode_lines(baskets):
    return "".join(" ".join(basket) + "\n" for basket in baskets).encode()


@pytest.mark.parametrize(
    "release, code",
    [
        (draw_baskets(2), 2),
        (draw_baskets(2, count=280), 2),
        ([basket[1:] for basket in draw_baskets(1)], 0),
        ([basket[row % 3 == 0 :] for row, basket in enumerate(draw_baskets(1))][:99:-1], 1),
        ([basket[1:] for basket in draw_baskets(1)][::-1], 0),
    ],
    ids=[
        "another month",
        "of another size",
        "every row edited",
        "some rows",
        "edited and reordered",
    ],
)
def test_evaluate_rejects_unrelated_baskets(run_cli, write_file, release, code):
    write_file("data.dat", encode_lines(draw_baskets(1)))
    write_file("release.dat", encode_lines(release))
    result = run_cli(f"{EVALUATE} release.dat")
    assert result.exit_code == code
    assert ("not a release of the original" in result.stderr) == (code == 2)


def test_evaluate_rejects_foreign_ids(run_cli, write_file):
    write_file("may.csv", "order,item / 1,a / 1,b / 2,a / 2,b")
    write_file("june.csv", "order,item / 3,a / 4,b")
    result = run_cli("evaluate may.csv june.csv --layout long -s 1 -c 1 --sensitive secret.txt")
    assert result.exit_code == 2 and "2 of its 2 transaction ids" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(run_cli, command):
    result = run_cli(command, "--help")
    assert result.exit_code == 0 and f"arhide {command}" in result.stdout.split("Example")[1]


def test_help_loads_neither_numpy_nor_rich():
    script = (
        "import sys; from arhide.cli.main import COMMANDS, cli\n"
        "for words in [], *([name] for name in COMMANDS):\n"
        "    cli([*words, '--help'], standalone_mode=False)\n"
        "print(sorted({'click', 'numpy', 'pyroaring', 'rich'} & sys.modules.keys()))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.endswith("['click']\n")
