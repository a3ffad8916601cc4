"""Each published method makes exactly the edits that its specification gives."""

import random
from dataclasses import replace
from functools import cache

import pytest

import arhide
from arhide.api.job import Job, Request
from arhide.hiding.methods import PUBLISHED, get_solver
from arhide.model.thresholds import Criteria
from tests import oracle
from tests.hiding import stepwise

FHA_TABLE_1 = "acegi bcdef aceg cdh aceh ci gh acei abcef adei"
WANG = "ABC ABC ABC AB A AC"
MODI = "abce ace abc cd ab abc de"
DOMADIYA = "abcde acd abdfg bcde abd cdefh abcg acde acdh"
SPMF = "1245 235 1245 1235 12345 234"


def run_single_pass(method, baskets, rules, **thresholds):
    (trial,) = arhide.compare(baskets, rules, methods=method, single_pass=True, **thresholds)
    return trial.report


def run_example(method, rows, rules, min_count, min_confidence):
    """Run one pass on rows such as `abc ab`, for rules such as `ab>c c>a`."""
    rule_texts = [" ".join(rule).replace(">", "==>") for rule in rules.split()]
    baskets = map(list, rows.split())
    return run_single_pass(
        method, baskets, rule_texts, min_count=min_count, min_confidence=min_confidence
    )


def format_edits(report):
    """Format edits as `3-e` for a removal from row 3, and `4+e` for an insertion."""
    rows = zip(
        report.assessment.original.to_baskets(), report.assessment.release.to_baskets(), strict=True
    )
    return {
        f"{line}{'-' if item in old else '+'}{item}"
        for line, (old, new) in enumerate(rows, 1)
        for item in set(old) ^ set(new)
    }


@pytest.mark.parametrize(
    ("method", "edits", "effects"),
    [
        ("dsr", "3-a 5-a 3-e", (0, 6, 0)),
        ("2a", "3-e 5-e 8-e", (0, 7, 0)),
        ("wsda", "10-a 1-a 1-e", (0, 1, 0)),
        ("isl", "6+e 7+e", (1, 1, 1)),
        ("dsrrc", "1-a 3-a 1-e", (0, 6, 0)),
        ("adsrrc", "3-a 5-a 3-e", (0, 6, 0)),
        ("rrlr", "3-e 6+e 5-e 4+e 8-c 7+c", (0, 7, 1)),
        ("mdsrrc", "3-e 5-a", (0, 5, 0)),
        ("fhsar", "3-e 5-a", (0, 5, 0)),
    ],
)
def test_the_baselines_on_one_table(method, edits, effects):
    report = run_example(method, FHA_TABLE_1, "e>a c>e", 4, "70%")
    assert format_edits(report) == set(edits.split())
    assert (report.exposed, report.lost, report.ghost) == effects


@pytest.mark.parametrize(
    ("method", "problem", "edits", "effects"),
    [
        ("isl", (WANG, "C>A C>B", 2, "70%"), "5+C", (1, 2, 1)),
        ("dsr", (WANG, "C>A C>B", 2, "70%"), "6-A 1-A 1-B", (0, 4, 1)),
        ("dsrrc", (MODI, "b>a b>c c>a", 3, "75%"), "1-a 3-a 1-c", (0, 6, 0)),
        ("adsrrc", (MODI, "b>a b>c c>a", 3, "75%"), "3-a 6-a 3-c", (0, 6, 0)),
        ("mdsrrc", (DOMADIYA, "a>bd a>cd d>ac", 3, "40%"), "1-d 2-c", (0, 8, 0)),
        ("fhsar", (SPMF, "4>1 12>45 5>2", 3, "60%"), "1-1 1-2 2-2 3-2", (0, 45, 0)),
    ],
)
def test_worked_examples(method, problem, edits, effects):
    report = run_example(method, *problem)
    assert format_edits(report) == set(edits.split())
    assert (report.exposed, report.lost, report.ghost) == effects


def test_dsr_on_a_third_rule():
    report = run_example("dsr", WANG, "C>A C>B B>A", 2, "70%")
    assert format_edits(report) == {"6-A", "1-A", "1-B", "4-A"}


def test_fha_turns_its_table_1_into_its_table_4():
    report = run_example("fha", FHA_TABLE_1, "a>e ac>e e>a e>ac", 4, "50%")
    table_4 = "acgi bcdef acg cdeh ach cei egh aci abcef adei"
    assert " ".join(map("".join, report.assessment.release.to_baskets())) == table_4


def test_dcmhar_inserts_when_the_antecedents_have_fewer_items():
    report = run_example("dcmhar", "abc abc abc bde d bc e", "a>bc", 2, "70%")
    assert (format_edits(report), report.notes) == ({"5+a", "7+a"}, ())


def test_dcmhar_removes_on_a_tie():
    assert format_edits(run_example("dcmhar", "abc ab abc d e", "a>b", 2, "70%")) == {"2-b"}


def test_dcmhar_says_when_it_falls_back_to_removal():
    report = run_example("dcmhar", "abc abc abc d", "a>bc", 2, "70%")
    assert format_edits(report) == {"1-b"}
    assert "removed items instead" in report.notes[0]


@cache
def read_baskets(baskets):
    return arhide.read(list(map(list, baskets)))


def assert_matches_stepwise(method, baskets, support, confidence, sensitive, **caps):
    state = stepwise.State(baskets, support, confidence, sensitive)
    stepwise.PASSES[method](state, sensitive)
    rule_texts = list(map(oracle.format_rule, sensitive))
    request = Request(rule_texts, Criteria(support, confidence, **caps), protection="minimal")
    # The solver is called directly, because a report would take most of the time.
    job = Job(read_baskets(tuple(map(tuple, baskets))), request)
    solver = replace(get_solver(method), single_pass=True)
    release = job.run_method(solver, job.resolve_requirements(solver), seed=0).outcome.release
    assert list(map(set, release.to_baskets())) == state.rows


@cache
def draw_problem(seed, one_item_in):
    """Rules that overlap and are near a threshold, so that they often hide and revive others."""
    rng = random.Random(seed)
    frequencies = {item: rng.uniform(0.3, 0.9) for item in "abcde"}
    baskets = [
        [item for item, frequency in frequencies.items() if rng.random() < frequency] or ["f"]
        for _ in range(rng.randint(8, 16))
    ]
    support, confidence = rng.choice(["0.1", "0.3"]), rng.choice(["0.4", "0.6", "0.75", "1"])
    strong = sorted(
        oracle.mine_rules(baskets, support, confidence, 2 + seed % 3), key=oracle.format_rule
    )
    if one_item_in:
        strong = [rule for rule in strong if len(rule[one_item_in == "consequent"]) == 1]
    return baskets, support, confidence, rng.sample(strong, min(len(strong), 1 + seed % 7))


@pytest.mark.parametrize("method", PUBLISHED)
def test_batched_edits_match_stepwise(method):
    problems = [draw_problem(seed, get_solver(method).one_item_in) for seed in range(100)]
    solvable = [problem for problem in problems if problem[-1]]
    assert len(solvable) > 70
    for problem in solvable:
        assert_matches_stepwise(method, *problem)


@pytest.mark.parametrize("method", ["fha", "fhsar", "mdsrrc"])
def test_more_sensitive_items_than_a_machine_word_has_bits(method):
    pairs = [[f"a{line:02}", f"b{line:02}"] for line in range(40)]
    baskets, sensitive = pairs * 3, [oracle.parse_rule(" ==> ".join(pair)) for pair in pairs]
    assert_matches_stepwise(method, baskets, "0.01", "0.5", sensitive, max_length=2)


@pytest.mark.parametrize("method", ["fha", "fhsar", "mdsrrc"])
@pytest.mark.parametrize("seed", range(3))
def test_long_runs_in_which_rules_become_strong_again(method, seed):
    rng = random.Random(seed)
    baskets = [rng.sample("abcdefg", rng.randint(2, 6)) for _ in range(120)]
    strong = sorted(oracle.mine_rules(baskets, "0.05", "0.4", 3), key=oracle.format_rule)
    assert_matches_stepwise(method, baskets, "0.05", "0.4", rng.sample(strong, 16))
