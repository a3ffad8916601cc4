"""Hiding margins, restatements and the kinds of edit in a guarded release."""

import random
from pathlib import Path

import pytest

import arhide
from datasets import SAMPLES
from tests import oracle
from tests.commands import expand_lines

SHOP = SAMPLES / "shop.dat"
SHOP_THRESHOLDS = {"min_support": "0.02", "min_confidence": "0.6"}
SHOP_RULES = [
    "nappies ==> energy_drink",
    "oat_milk ==> dark_chocolate",
    "fig_chutney ==> red_wine",
]
THRESHOLDS = {"min_support": "0.2", "min_confidence": "0.7"}
GUARDED = {"protection": "guarded", "effort": "quick"}


def hide_rule(shorthand, sensitive_rule, **options):
    baskets = [line.split() for line in expand_lines(shorthand).splitlines()]
    return arhide.sanitize(baskets, [sensitive_rule], **THRESHOLDS, **GUARDED | options)


def is_strong(result, rule):
    return oracle.is_strong(result.baskets(), oracle.parse_rule(rule), **THRESHOLDS)


def compute_deficit(baskets, rule):
    """Return how many more supporting transactions would make a rule strong in the shop."""
    antecedent, consequent = oracle.parse_rule(rule)
    required_count = max(
        -(-len(baskets) // 50), -(-3 * oracle.count_support(baskets, antecedent) // 5)
    )
    return required_count - oracle.count_support(baskets, antecedent | consequent)


def compute_shop_deficits(**options):
    result = arhide.sanitize(SHOP, SHOP_RULES, **SHOP_THRESHOLDS, **GUARDED | options)
    release = result.baskets()
    return [compute_deficit(release, rule) for rule in SHOP_RULES], result.report


def test_minimal_has_no_margin_and_guarded_margins_vary():
    assert compute_shop_deficits(protection="minimal")[0] == [1, 1, 1]
    draws = [compute_shop_deficits(seed=seed)[0] for seed in range(5)]
    deficits = [deficit for draw in draws for deficit in draw]
    assert min(deficits) >= 1 and sum(deficit > 1 for deficit in deficits) >= 12
    assert len(set(map(tuple, draws))) >= 3


def test_infeasible_margin_is_dropped_only_for_its_rule():
    baskets = [line.split() for line in SHOP.read_text().splitlines()]
    baskets += [["x", "y"]] * 299 + [
        ["x"],
        ["y"],
    ] * 201  # one transaction short, and not to be edited
    options = {"allow_weak": True, "protect": ["x", "y"], **GUARDED, **SHOP_THRESHOLDS}
    result = arhide.sanitize(baskets, [*SHOP_RULES, "x ==> y"], **options)
    assert "allow no hiding margin for: x ==> y." in " ".join(result.report.notes)
    assert sum(compute_deficit(result.baskets(), rule) > 1 for rule in SHOP_RULES) >= 2


@pytest.mark.parametrize("length_limits", [{}, {"max_length": 2}, {"max_consequent": 1}])
@pytest.mark.parametrize(
    ("sensitive_rule", "restatements"),
    [
        ("a ==> b", ["a c ==> b", "a ==> b c"]),
        ("a c ==> b", ["a ==> b"]),
        ("a ==> b c", ["a ==> b"]),
    ],
)
def test_restatements_are_hidden_under_any_length_limit(
    sensitive_rule, restatements, length_limits
):
    result = hide_rule(
        "a b c x16 / a c x4 / b c x10 / c d x5 / b d x5", sensitive_rule, **length_limits
    )
    assert not any(is_strong(result, rule) for rule in [sensitive_rule, *restatements])
    assert f"hidden too: {len(restatements)}." in " ".join(result.report.notes)


def test_universal_consequent_is_hidden_by_support():
    data, sensitive_rule = "a z x12 / b z x8", "a ==> z"
    guarded, minimal = (
        hide_rule(data, sensitive_rule),
        hide_rule(data, sensitive_rule, protection="minimal"),
    )
    imputed = [{*row, "z"} for row in guarded.baskets()]
    assert (
        oracle.count_support(guarded.baskets(), "az")
        < 4
        <= oracle.count_support(minimal.baskets(), "az")
    )
    assert "is in every transaction, so the rule is hidden by support" in " ".join(
        guarded.report.notes
    )
    assert not oracle.is_strong(imputed, oracle.parse_rule(sensitive_rule), **THRESHOLDS)


def test_hide_extensions_hides_longer_rules():
    data = "a b c x12 / a b x12 / a x6 / b x5 / c x5"
    result = hide_rule(data, "a ==> b", hide_extensions=True)
    strong = oracle.mine_rules(result.baskets(), **THRESHOLDS)
    assert not [rule for rule in strong if "a" in rule[0] and "b" in rule[1]]
    assert is_strong(hide_rule(data, "a ==> b", protection="minimal"), "a c ==> b")


@pytest.fixture
def survey(write_file):
    """Six attributes of three values, where 20 mostly goes with 10."""
    rng = random.Random(1)
    rows = [[f"{column}{rng.randrange(3)}" for column in range(1, 7)] for _ in range(200)]
    for row in rows:
        row[1] = "20" if row[0] == "10" and rng.random() < 0.8 else row[1]
    write_file("data.dat", " / ".join(map(" ".join, rows)))
    write_file("rules.txt", "10 ==> 20")
    return rows


COMMAND = "sanitize data.dat --sensitive rules.txt -s 0.1 -c 0.7 --effort quick --order original"


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("", "replace"),
        ("--protection minimal", "remove"),
        ("--protection minimal --edits replace", "replace"),
        ("--edits remove", "remove"),
    ],
)
def test_attribute_data_is_edited_as_reported(run_cli, survey, options, kind):
    result = run_cli(f"{COMMAND} {options}")
    release = [line.split() for line in result.stdout.splitlines()]
    edits = oracle.count_edits(survey, release)
    assert f"edits {kind}" in " ".join(result.stderr.split())
    assert not oracle.is_strong(release, oracle.parse_rule("10 ==> 20"), "0.1", "0.7")
    assert edits["inserted"] == (edits["removed"] if kind == "replace" else 0)
    assert all([item[0] for item in row] == list("123456") for row in release) == (
        kind == "replace"
    )


def test_table_keeps_every_cell_filled(run_cli, write_file, survey):
    write_file("data.csv", " / ".join(map(",".join, ["abcdef", *survey])))
    write_file("rules.txt", "a=10 ==> b=20")
    release = run_cli(COMMAND.replace("data.dat", "data.csv --layout table")).stdout.splitlines()
    rows = [line.split(",") for line in release[1:]]
    assert len(rows) == len(survey) and rows != survey
    assert all([cell[:1] for cell in row] == list("123456") for row in rows)


def test_baskets_get_insertions_only_if_allowed(run_cli, write_file):
    write_file("data.dat", "a b x8 / a x2 / c x10")
    write_file("rules.txt", "a ==> b")
    write_file("keep.txt", "b ==> a")
    original = oracle.parse_baskets(Path("data.dat").read_text())
    result = run_cli(f"{COMMAND} --protection guarded")
    assert "edits remove" in " ".join(result.stderr.split())
    assert oracle.count_edits(original, oracle.parse_baskets(result.stdout))["inserted"] == 0
    result = run_cli(f"{COMMAND} --edits any --protect b --keep keep.txt")
    assert oracle.count_edits(original, oracle.parse_baskets(result.stdout))["inserted"] >= 2
    result = run_cli(f"{COMMAND} --edits replace")
    assert (result.exit_code, "one value of each attribute" in result.stderr) == (2, True)


@pytest.mark.parametrize(("name", "support"), [("mushroom.dat", "0.4"), ("chess.dat", "0.9")])
def test_public_attribute_data_has_no_missing_value_or_restatement(public_data, name, support):
    path, mining = public_data(name), {"min_support": support, "min_confidence": "0.9"}
    sensitive_rules = list(arhide.select_sensitive(path, random=3, max_length=3, **mining))
    result = arhide.sanitize(path, sensitive_rules, effort="quick", max_length=3, **mining)
    original = [line.split() for line in path.read_text().splitlines()]
    column = {item: index for row in original for index, item in enumerate(row)}
    release = result.baskets()
    assert all(sorted(map(column.get, row)) == list(range(len(original[0]))) for row in release)

    original_sets, release_sets = list(map(set, original)), list(map(set, release))
    for antecedent, consequent in oracle.to_rule_set(sensitive_rules):
        cover = [row for row in original_sets if antecedent <= row]
        implied = (
            set.intersection(*(row for row in cover if consequent <= row)) - antecedent - consequent
        )
        forms = [(antecedent, consequent), *((antecedent, consequent | {item}) for item in implied)]
        forms += [
            (antecedent | {item}, consequent)
            for item in set.intersection(*cover) - antecedent - consequent
        ]
        assert not oracle.find_exposed(release_sets, forms, **mining)


@pytest.mark.parametrize("seed", range(4))
def test_sensitive_rule_is_not_among_most_confident_weak_rules(seed):
    baskets = oracle.parse_baskets((SAMPLES / "shop.dat").read_text())
    sensitive_rule = "nappies ==> energy_drink"
    release = arhide.sanitize(
        baskets,
        [sensitive_rule],
        min_support="2%",
        min_confidence="60%",
        max_length=3,
        seed=seed,
        protection="guarded",
    ).baskets()
    confidences = {
        rule: itemset_count / antecedent
        for rule, (itemset_count, antecedent) in oracle.mine_rules(
            release, "0.02", "0.4", 3
        ).items()
    }
    weak = sorted((rule for rule in confidences if confidences[rule] < 0.6), key=confidences.get)
    assert oracle.parse_rule(sensitive_rule) in weak[:-2]
