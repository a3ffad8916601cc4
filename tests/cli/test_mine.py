import json
import os
import pty
from pathlib import Path

import pytest

from tests import oracle
from tests.commands import spawn_cli


def format_items(count):
    return " ".join(map(str, range(1, count + 1)))


@pytest.mark.parametrize(
    "data, options, line_count",
    [
        ("1 2 x7 / 3 x43", "-s 0.14 -c 1", 2),
        ("1 2 x7 / 3 x43", "-s 14% -c 100%", 2),
        ("1 2 x7 / 3 x43", "-s 0.141 -c 1", 0),
        ("1 2 x7 / 3 x43", "--min-count 7 -c 1", 2),
        ("1 2 x3 / 1 / 3", "-s 0.6 -c 0.75", 2),
        ("1 2 / 1 x3 / 3", "-s 0.4 -c 0.2", 0),
        ("1 2 3 x2 / 1 / 2 3", "-s 0.5 -c 0.6", 12),
        ("1 2 3 x2 / 1 / 2 3", "-s 0.5 -c 0.6 --max-consequent 1", 9),
        (f"{format_items(11)} x2", "-s 1 --itemsets", 2_047),
        (f"{format_items(11)} x2", "-s 1 -c 1", 173_052),
        (f"{format_items(40)} x2", "-s 1 -c 1 --max-length 2", 1_560),
    ],
)
def test_result_count(run_cli, write_file, data, options, line_count):
    result = run_cli(f"mine {options}", write_file("data.dat", data))
    assert (result.exit_code, len(set(result.stdout.splitlines()))) == (0, line_count)


@pytest.mark.parametrize(
    "data, options, output",
    [
        ("1 2 x3 / 1 / 3", "-s 0.6 -c 1", "2 ==> 1 #SUP: 3 #CONF: 1.0000 #LIFT: 1.250\n"),
        (
            "1 1 1 2 / 1 2 2 / 1 / 3",
            "-s 0.5 -c 0.6 --lhs 1",
            "1 ==> 2 #SUP: 2 #CONF: 0.6667 #LIFT: 1.333\n",
        ),
        (b"1\t2 \r\n2  1", "-s 1", "1 (2)\n2 (2)\n1 2 (2)\n"),
        (
            "007 7 x2 / 7 / 4006381333931",
            "--min-count 1",
            "007 (2)\n7 (3)\n4006381333931 (1)\n007 7 (2)\n",
        ),
        (b"caf\xe9\n", "-s 1 --encoding cp1252", "café (1)\n"),
    ],
)
def test_result_text(run_cli, write_file, data, options, output):
    result = run_cli(f"mine {options}", write_file("data.dat", data))
    assert (result.exit_code, result.stdout, result.stderr) == (0, output, "")


def test_empty_result_exits_0_with_hint(run_cli):
    result = run_cli("mine - -s 0.5 -c 0.5 --format json", stdin="1\n2\n3\n")
    assert (result.exit_code, json.loads(result.stdout)) == (0, [])
    assert "highest support is 0.3333" in result.stderr


@pytest.mark.parametrize("name, start", [("x.CSV", "items,"), ("x.json", "["), ("x.txt", "a (1)")])
def test_output_extension_selects_format(run_cli, name, start):
    assert run_cli("mine - -s 1 -o", name, stdin="a\n").stdout == ""
    assert Path(name).read_text().startswith(start)


@pytest.mark.parametrize("output_format", ["spmf", "fimi", "csv", "json"])
def test_sanitize_reads_selected_rules_from_stdin(run_cli, write_file, output_format):
    write_file("data.dat", "a b c x3 / a / b / c")
    job = "data.dat -s 0.5 -c 0.6"
    selected = run_cli(
        f"select-sensitive {job} --random 2 --shape many-one --format {output_format}"
    ).stdout
    result = run_cli(f"sanitize {job} --method brda --sensitive - --report r.json", stdin=selected)
    sensitive_rules = [
        oracle.parse_rule(entry["rule"])
        for entry in json.loads(Path("r.json").read_text())["secrets"]
    ]
    assert [tuple(map(len, rule)) for rule in sensitive_rules] == [(2, 1), (2, 1)]
    assert not oracle.find_exposed(
        oracle.parse_baskets(result.stdout), sensitive_rules, "0.5", "0.6"
    )


@pytest.mark.parametrize("command", ["mine", "select-sensitive --top 2"])
def test_terminal_table_escapes_markup_and_controls(write_file, command):
    write_file("data.dat", "[/x] :beer:\x1b[2J x2")
    controller, terminal = pty.openpty()
    result = spawn_cli(f"{command} data.dat -s 1 -c 1 --layout fimi", stdout=terminal)
    os.close(terminal)
    displayed = os.read(controller, 10_000).decode()
    os.close(controller)
    assert result.returncode == 0
    assert "confidence" in displayed and r"[/x] ==> :beer:\x1b[2J" in displayed


def test_hint_names_max_length_of_1(run_cli):
    assert "--max-length" in run_cli("mine - -s 1 -c 1 --max-length 1", stdin="a b\n").stderr
