"""The owner's requirements from end to end: lift, moves, groups and previous releases."""

import csv
import json
import pickle
import random
from collections import Counter
from fractions import Fraction
from itertools import product
from pathlib import Path

import polars as pl
import pytest

import arhide
from tests import oracle

SUPPORT, CONFIDENCE = "0.1", "0.5"
THRESHOLDS = {"min_support": SUPPORT, "min_confidence": CONFIDENCE}
QUICK = THRESHOLDS | {"effort": "quick"}
JOB = f"-s {SUPPORT} -c {CONFIDENCE} --sensitive secret"
SENSITIVE_RULE = oracle.parse_rule("a ==> b")
AISLES = {"a": "baby", "c": "baby", "b": "beer", "d": "beer"} | dict.fromkeys("efgh", "rest")
CATALOG = pl.DataFrame({"item": list(AISLES), "aisle": list(AISLES.values())})
SEEDS = range(4)


def draw_baskets(seed, count=60):
    """Return baskets in which b is associated with a, and d with c."""
    rng = random.Random(seed)
    baskets = [set(rng.sample("efgh", rng.randint(1, 3))) for _ in range(count)]
    for row, basket in enumerate(baskets):
        basket |= {0: {"a", "b"}, 1: {"c", "d"}}.get(row % 5, set())
        basket |= {item for item in "abcd" if rng.random() < 0.05}
    return baskets


def compute_lift(baskets, rule):
    antecedent_count, consequent_count, itemset_count = (
        oracle.count_support(baskets, item) for item in (*rule, rule[0] | rule[1])
    )
    return (
        Fraction(itemset_count * len(baskets), antecedent_count * consequent_count)
        if itemset_count
        else 0
    )


def count_items(baskets):
    return Counter(item for basket in baskets for item in basket)


def is_strong(baskets, rule):
    return oracle.is_strong(baskets, rule, SUPPORT, CONFIDENCE)


def write_sales(baskets, name="data.csv"):
    """Write one row for each item, with a date for each basket and a price for each row."""
    rows = [
        [
            f"T{row}",
            f"2024-03-{1 + row // 10:02}",
            item,
            1 + (row + ord(item)) % 3,
            1 + row * ord(item) % 7 / 4,
        ]
        for row, basket in enumerate(baskets)
        for item in sorted(basket)
    ]
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([["order_id", "date", "product", "quantity", "price"], *rows])


def sum_revenue(name):
    sums = Counter()
    for row in csv.DictReader(Path(name).read_text().splitlines()):
        sums[row["product"]] += int(row["quantity"]) * float(row["price"])
    return sums


@pytest.fixture
def rule_file(write_file):
    write_file("secret", "a ==> b")


@pytest.mark.parametrize(("seed", "edits"), [*product(SEEDS, ["auto"]), (0, "remove"), (1, "any")])
def test_max_lift_is_met_and_moves_keep_totals(seed, edits):
    baskets, max_lift = draw_baskets(seed), ["1", "1.2", "2"][seed % 3]
    result = arhide.sanitize(baskets, ["a ==> b"], max_lift=max_lift, edits=edits, **QUICK)
    release = result.baskets()
    assert (
        compute_lift(release, SENSITIVE_RULE)
        <= Fraction(max_lift)
        < compute_lift(baskets, SENSITIVE_RULE)
    )
    assert len(release) == len(baskets) and not is_strong(release, SENSITIVE_RULE)
    assert count_items(release) == count_items(baskets) or edits != "auto"
    expected = oracle.compute_side_effects(baskets, release, [SENSITIVE_RULE], SUPPORT, CONFIDENCE)
    assert (result.report.lost, result.report.ghost) == (len(expected.lost), len(expected.ghost))


def test_max_lift_accepts_weak_rule():
    result = arhide.sanitize(
        draw_baskets(0), ["a ==> b"], max_lift=1.1, min_support=0.9, min_confidence=1
    )
    assert compute_lift(result.baskets(), SENSITIVE_RULE) <= Fraction("1.1")


@pytest.mark.parametrize(
    ("seed", "protection"), [(0, "unlinked"), (1, "unlinked"), (2, "guarded"), (3, "guarded")]
)
def test_group_rule_is_hidden_for_groups_and_members(seed, protection):
    max_lift = [None, "1.2"][seed % 2]
    options = QUICK | {"max_lift": max_lift, "protection": protection}
    sensitive_rules = ["aisle=baby ==> aisle=beer"]
    release = arhide.sanitize(
        draw_baskets(seed), sensitive_rules, catalog=CATALOG, **options
    ).baskets()
    grouped = [{AISLES[item] for item in basket} for basket in release]
    checks = [(grouped, oracle.parse_rule("baby ==> beer"))]
    checks += [(release, oracle.parse_rule(f"{item} ==> {y}")) for item, y in product("ac", "bd")]
    for baskets, rule in checks:
        assert not is_strong(baskets, rule)
    if max_lift:
        # In an unlinked release, the limit applies only to members that are frequent together.
        min_count = Fraction(SUPPORT) * len(release) if protection == "unlinked" else 0
        for baskets, rule in checks[0], checks[1], checks[4]:
            if baskets is grouped or oracle.count_support(baskets, rule[0] | rule[1]) >= min_count:
                assert compute_lift(baskets, rule) <= Fraction(max_lift)


@pytest.mark.parametrize("seed", SEEDS)
def test_previous_rows_are_unchanged_and_new_rows_hide_rule(seed):
    baskets, options = draw_baskets(seed, 100), THRESHOLDS | {"max_lift": [None, "1.3"][seed % 2]}
    first = arhide.sanitize(baskets[:50], ["a ==> b"], effort="quick", **options).baskets()
    second = arhide.sanitize(
        baskets, ["a ==> b"], previous=first, effort="quick", **options
    ).baskets()
    assert second[:50] == first
    for view in (second, second[50:]):
        assert not is_strong(view, SENSITIVE_RULE)
        assert compute_lift(view, SENSITIVE_RULE) <= Fraction(options["max_lift"] or 99)
    report = arhide.evaluate(baskets, second, ["a ==> b"], previous=first, **options)
    assert report.failures == () and report.verdict.level == "safe"


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_previous_orders_keep_their_cells_in_any_input_order(run_cli, rule_file, extension):
    baskets, options = (
        draw_baskets(0, 100),
        f"{JOB} --max-lift 1.2 --effort quick --carry date,quantity,price",
    )
    write_sales(baskets[:50], "march.csv"), write_sales(baskets)
    pl.read_csv("data.csv").reverse().write_csv("data.csv")
    assert run_cli(f"sanitize march.csv {options} -o first.{extension}").exit_code == 0
    assert (
        run_cli(
            f"sanitize data.csv {options} --previous first.{extension} -o second.{extension}"
        ).exit_code
        == 0
    )
    first, second = (
        getattr(pl, f"read_{extension}")(f"{item}.{extension}") for item in ("first", "second")
    )
    last_release = second.filter(pl.col("order_id").is_in(first["order_id"].to_list()))
    assert sorted(last_release.rows()) == sorted(first.rows())


def test_release_without_new_rows_equals_previous():
    first = arhide.sanitize(draw_baskets(0), "a ==> b", **QUICK)
    assert (
        arhide.sanitize(draw_baskets(0), "a ==> b", previous=first, seed=1, **QUICK).baskets()
        == first.baskets()
    )
    assert not is_strong(arhide.read(first).database.to_baskets(), SENSITIVE_RULE)


def test_rule_exposed_by_previous_release_fails():
    last_release = [["a", "b"]] * 20
    with pytest.raises(arhide.HidingError, match="only 2 of the 22 transactions are new"):
        arhide.sanitize(
            [*last_release, ["a", "b"], ["c"]], ["a ==> b"], previous=last_release, **QUICK
        )


@pytest.mark.parametrize(
    ("previous", "expected_text"),
    [
        (draw_baskets(1, 40)[1:], "do not match"),
        (draw_baskets(0, 70), "it has more transactions"),
        ([*draw_baskets(0, 30), {"z"}], 'other items: "z"'),
    ],
)
def test_previous_release_of_other_data_is_rejected(previous, expected_text):
    with pytest.raises(arhide.InputError, match=expected_text):
        arhide.sanitize(draw_baskets(0), ["a ==> b"], previous=previous, **THRESHOLDS)


def test_previous_release_with_shifted_tail_is_rejected():
    baskets = draw_baskets(0, 1000)
    with pytest.raises(arhide.InputError, match="come 1 row later"):
        arhide.sanitize(
            baskets, ["a ==> b"], previous=baskets[:700] + baskets[701:820], **THRESHOLDS
        )


def test_previous_release_with_foreign_ids_is_rejected(run_cli, rule_file):
    write_sales(draw_baskets(0, 60), "last_release.csv"), write_sales(draw_baskets(0, 50))
    result = run_cli(f"sanitize data.csv {JOB} --previous last_release.csv")
    assert result.exit_code == 2
    assert "it has another transaction: T5" in result.stderr


def test_output_must_not_be_previous_release(run_cli, rule_file):
    write_sales(draw_baskets(0)), write_sales(draw_baskets(0, 30), "last_release.csv")
    result = run_cli(f"sanitize data.csv {JOB} --previous last_release.csv -o last_release.csv")
    assert result.exit_code == 2 and "also an input" in result.stderr


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("", None),
        ("--protection guarded", "still disclosed"),
        ("--max-lift 1.2", "max-lift"),
        ("--edits move", "total changes"),
        ("--edits remove", None),
        ("--protect b", '"b" is edited'),
        ("--keep keep", "No longer strong: b x ==> a"),
        ("--previous last_release", "of the previous release is edited"),
        ("--previous first", "in the new transactions alone"),
    ],
)
def test_evaluate_checks_each_requirement(run_cli, write_file, rule_file, options, expected_text):
    write_file("data", "a b x x4 / a y x2 / z x9 / a b x2"), write_file("keep", "b x ==> a")
    write_file("release", "a x x4 / a y x2 / z x9 / a b x2")
    write_file("last_release", "a b x x4"), write_file("first", "a x x4 / a y x2 / z x9")
    result = run_cli(f"evaluate data release {JOB} --quiet {options}")
    assert (result.exit_code, result.stdout) == (1 if expected_text else 0, "")
    assert expected_text in result.stderr if expected_text else "error" not in result.stderr


def test_evaluate_checks_members_of_group_rule():
    before = [["a", "b"]] * 4 + [["c", "d"]] * 6
    after = [["a", "b"]] * 4 + [["c"]] * 6
    report = arhide.evaluate(
        before, after, ["aisle=baby ==> aisle=beer"], catalog=CATALOG, **THRESHOLDS
    )
    assert (report.exposed, *map(str, report.failures)) == (0, "Still strong: a ==> b")


@pytest.mark.parametrize("edits", ["remove", "move"])
def test_value_totals_do_not_depend_on_carried_columns(run_cli, rule_file, edits):
    write_sales(draw_baskets(0))
    job = f"sanitize data.csv {JOB} --edits {edits} --value 'quantity * price' --report -"
    reports = [
        run_cli(f"{job} -o {name}.csv {carry}")
        for name, carry in [("bare", ""), ("full", "--carry quantity,price")]
    ]
    before, after = sum_revenue("data.csv"), sum_revenue("full.csv")
    assert (before == after) == (edits == "move")
    for value in (json.loads(report.stdout)["value"] for report in reports):
        changed = {entry["item"]: entry["after"] for entry in value["items"]}
        assert changed == pytest.approx(
            {item: after[item] for item in before if before[item] != after[item]}
        )


@pytest.mark.parametrize(
    ("data", "options", "expected_text"),
    [
        ("data.csv", "--value 'quantity * prize'", "prize"),
        ("data", "--value price", "--layout long"),
        ("data", "--max-lift 1,2", 'got "1,2"'),
        ("data", "--max-lift 0", "above 0"),
        ("data", "--max-lift 2 --method brda", "--max-lift"),
        ("data", "--sensitive secret", "--sensitive is given 2 times"),
        ("data", "--header --no-header", "given 2 times"),
    ],
)
def test_error_names_invalid_option(run_cli, write_file, rule_file, data, options, expected_text):
    write_sales(draw_baskets(0)), write_file("data", "a b x4 / c")
    result = run_cli(f"sanitize {data} {JOB} {options}")
    assert (result.exit_code, result.stdout) == (2, "") and expected_text in result.stderr


def test_allow_weak_skips_absent_item_and_warns_if_quiet(run_cli, write_file):
    write_file("data", "a b c x4 / c x4"), write_file("secret", "gin ==> b / a ==> b / rum* ==> *")
    assert run_cli(f"sanitize data {JOB}").exit_code == 2
    result = run_cli(f"sanitize data {JOB} --allow-weak --quiet")
    assert result.exit_code == 0 and not is_strong(
        oracle.parse_baskets(result.stdout), SENSITIVE_RULE
    )
    gin, rum = result.stderr.splitlines()
    assert 'line 1: no transaction contains "gin", so it is skipped' in gin and "rum*" in rum


def test_release_is_unedited_if_all_rules_are_skipped(run_cli, write_file):
    write_file("data", "a b x4 / c"), write_file("secret", "gin ==> b")
    result = run_cli(f"sanitize data {JOB} --allow-weak --report r.html")
    assert (result.exit_code, result.stdout) == (0, Path("data").read_text())
    assert "Skipped: 1.\n" in result.stderr and "No edit was made" in result.stderr
    assert "1 rule skipped" in Path("r.html").read_text().partition("</header>")[0]


@pytest.mark.parametrize("raw_text", ["A ==> b", "brand=own ==> b", "a ==> b (ours)"])
def test_allow_weak_rejects_malformed_item(raw_text):
    with pytest.raises(arhide.InputError, match="no transaction contains"):
        arhide.sanitize(draw_baskets(0), [raw_text], allow_weak=True, **THRESHOLDS)


@pytest.mark.parametrize("raw_text", ["Bire", "red wien", "red wnie*"])
@pytest.mark.parametrize("items", [None, ["brie", "red wine", "cola 1", "cola 2", "sherry"]])
def test_allow_weak_rejects_typo(raw_text, items):
    catalog = items and pl.DataFrame({"item": items, "aisle": "food"})
    baskets = [["brie", "red wine"]] * 4 + [["cola 1"]]
    job = THRESHOLDS | {"allow_weak": True, "catalog": catalog}
    with pytest.raises(arhide.InputError, match="no sales, list it in"):
        arhide.sanitize(baskets, f'"{raw_text}" ==> brie', **job)
    unsold = [f"{item} ==> brie" for item in ("sherry", "cola 2", "sher*")]
    assert len(arhide.sanitize(baskets, unsold, **job).report.skip_warnings) == 3


@pytest.mark.parametrize("row", [0, 150, 260, 288])
@pytest.mark.parametrize("change", ["dropped", "added"])
def test_previous_release_is_rejected_if_data_shifted_by_one_row(row, change):
    baskets = draw_baskets(0, 400)
    first = arhide.sanitize(baskets[:300], ["a ==> b"], **QUICK)
    baskets[row : row + 1] = [] if change == "dropped" else [{"e"}, baskets[row]]
    with pytest.raises(arhide.InputError, match="is not a release of"):
        arhide.sanitize(baskets, ["a ==> b"], previous=first, **QUICK)


def test_report_lists_pattern_matches():
    baskets = draw_baskets(0)
    report = arhide.sanitize(baskets, ["a ==> *"], **THRESHOLDS).report
    expected = {
        rule for rule in oracle.mine_rules(baskets, SUPPORT, CONFIDENCE) if rule[0] == {"a"}
    }
    assert oracle.to_rule_set(report.patterns["a ==> *"]) == expected
    assert oracle.to_rule_set(rule_file.rule for rule_file in report.secrets) == expected


def test_pattern_matches_rules_strong_only_in_new_rows():
    last_release, new = [["a", "x"], ["y"]] * 20, [["a", "b", "x"], ["y"]] * 5
    result = arhide.sanitize(last_release + new, ["a* ==> b"], previous=last_release, **THRESHOLDS)
    assert not is_strong(result.baskets()[len(last_release) :], SENSITIVE_RULE) and is_strong(
        new, SENSITIVE_RULE
    )


def test_result_pickles_and_preserves_integer_items():
    baskets = [[1, 2, 3]] * 4 + [[3]] * 4
    result = pickle.loads(pickle.dumps(arhide.sanitize(baskets, ["1 ==> 2"], **THRESHOLDS)))
    assert {type(item) for basket in result.baskets() for item in basket} == {int}
    assert {item for _, _, item in result.edit_log()} <= {1, 2}
    assert type(result.report.lost_rules().antecedent[0][0]) is int
    assert result.report.secrets[0].rule.antecedent == (1,)
    assert result.report.to_dict()["secrets"][0]["rule"] == "1 ==> 2" and result.report.to_html()
    assert len(repr(result)) < 100 and "<table" in result._repr_html_()
