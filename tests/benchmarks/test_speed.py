"""The benchmark's own checks must be able to fail."""

import sys

import pytest

from arhide import NamedRule
from benchmarks.problems import Problem, Setting, draw_problems, load_cases
from benchmarks.speed.answers import compute_digest, count_exposed
from benchmarks.speed.harness import Harness, Run
from benchmarks.speed.tables import format_speedup
from datasets import SAMPLES


@pytest.mark.parametrize(
    "other, is_equal",
    [
        ("c ==> a #SUP: 2 #CONF: 1.0 / b a ==> c #SUP: 3 #CONF: 0.5", True),
        ("a ==> b c #SUP: 3 / c ==> a #SUP: 2", False),
        ("a b ==> c #SUP: 2 / c ==> a #SUP: 3", False),
        ("a b ==> c #SUP: 3", False),
    ],
)
def test_digest_depends_only_on_rules_and_counts(write_file, other, is_equal):
    expected = compute_digest(write_file("ours", "a b ==> c #SUP: 3 / c ==> a #SUP: 2"))
    assert (expected == compute_digest(write_file("theirs", other))) == is_equal


def test_exposed_rules_are_counted(write_file):
    setting = Setting(write_file("data.dat", "a b x2 / a / c"), "0.5", "0.7")
    rules = [NamedRule(("a",), ("b",)), NamedRule(("b",), ("a",))]
    assert count_exposed(setting.path, Problem("", setting, rules)) == 1


def test_run_has_own_memory_exit_code_and_timeout(tmp_path):
    def time_python(code, **options):
        return Harness(tmp_path, max_repetitions=1).time_command(
            sys.executable, "-c", code, **options
        )

    assert time_python("b'x' * 60_000_000").peak_bytes > 60e6 > 2 * time_python("pass").peak_bytes
    assert time_python("raise SystemExit('no')")[2:] == (1, "no")
    assert time_python("import time; time.sleep(60)", timeout=0.1).exit_code is None


def test_peer_timeout_gives_lower_bound():
    assert (
        format_speedup([(Run(1, 0, 0), Run(2, 0, 0)), (Run(1, 0, 0), Run(8, 0, None))])
        == "over 4.00x"
    )


def test_drawn_problem_is_seeded_and_loads_as_case(write_file, tmp_path):
    shop = Setting(
        write_file("shop.dat", (SAMPLES / "shop.dat").read_bytes()).resolve(), "2%", "60%", 2
    )
    (drawn,) = draw_problems(shop, [3], seed=1)
    assert [drawn] == draw_problems(shop, [3], seed=1) != draw_problems(shop, [3], seed=2)
    drawn.write_sensitive_rules(tmp_path / "a.txt")
    header = "suite,dataset,min_support,min_confidence,max_length,sensitive,rules,lost"
    write_file("cases.csv", f"{header} / pairs,shop.dat,2%,60%,2,a.txt,7,")
    assert list(load_cases(tmp_path)) == [Problem("pairs", shop, drawn.sensitive, {"rules": 7})]
