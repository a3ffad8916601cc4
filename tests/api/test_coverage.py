"""An item must not escape a sensitive rule through the catalogue or through its letter case."""

from collections import Counter

import polars as pl
import pytest

import arhide
from arhide.errors import InputError
from arhide.model.database import Database
from datasets import SAMPLES
from tests.commands import expand_lines, invoke_cli

OPTIONS = {"min_count": 10, "min_confidence": 0.6, "protection": "guarded", "order": "original"}
SHOP = expand_lines(
    "nappies beer tea x20 / Nappies beer jam x8 / nappies tea x4 / beer jam x15 / tea jam x30"
)
BASKETS = [line.split() for line in SHOP.splitlines()]
RULE = "nappies ==> beer"


def make_catalog(*rows):
    return pl.DataFrame(list(rows), ["sku", "name", "aisle"], orient="row")


CATALOG = make_catalog(
    ("nappies", "Dry Nappies", "baby"),
    ("beer", "Pale Ale", "drinks"),
    ("tea", "Green Tea", "drinks"),
    ("jam", "Plum Jam", None),
)


def add_wipes(count):
    return [[item.lower() for item in basket] for basket in BASKETS] + [["wipes", "beer"]] * count


@pytest.mark.parametrize("rule", ["aisle=baby ==> beer", "aisle=* ==> beer", '"Dry*" ==> beer'])
def test_frequent_item_missing_from_catalog_is_rejected(rule):
    with pytest.raises(InputError, match='lacks the frequent item "wipes"'):
        arhide.sanitize(add_wipes(10), rule, catalog=CATALOG, **OPTIONS)


@pytest.mark.parametrize(("count", "rule"), [(9, "aisle=baby ==> beer"), (10, "nap* ==> beer")])
def test_unlisted_item_is_a_note_if_rare_or_if_no_rule_needs_the_catalog(count, rule):
    report = arhide.sanitize(add_wipes(count), rule, catalog=CATALOG, **OPTIONS).report
    assert any('in no group: "wipes"' in note for note in report.notes)


@pytest.mark.parametrize(
    "rules",
    [
        [RULE],
        ["beer ==> nappies"],
        ["nap* ==> beer"],
        ["nappies tea ==> beer", "Nappies ==> beer"],
        [RULE, "Nappies ==> jam"],
        [RULE, "beer ==> Nappies"],
    ],
)
def test_rule_that_misses_a_letter_case_is_rejected(rules):
    with pytest.raises(InputError, match=r'both "nappies" and "Nappies".*fold_case=True'):
        arhide.sanitize(BASKETS, rules, allow_weak=True, **OPTIONS)


def test_group_that_misses_a_letter_case_is_rejected():
    with pytest.raises(InputError, match='both "nappies" and "Nappies"'):
        arhide.sanitize(BASKETS, "aisle=baby ==> beer", catalog=CATALOG, **OPTIONS)


def test_catalog_name_in_two_letter_cases_is_rejected():
    catalog = pl.concat([CATALOG, make_catalog(("wipes", "dry nappies", "baby"))])
    with pytest.raises(InputError, match='is the name of "nappies", "wipes"'):
        arhide.sanitize(add_wipes(5), '"Dry Nappies" ==> beer', catalog=catalog, **OPTIONS)


@pytest.mark.parametrize(
    "rules", [[RULE, "Nappies ==> beer"], ["*appies ==> beer"], ["jam => tea"]]
)
def test_rules_that_cover_both_cases_or_neither_are_accepted(rules):
    options = OPTIONS | {"min_confidence": 0.5}
    assert arhide.sanitize(BASKETS, rules, **options).report.exposed == 0


def write_layout(layout, directory):
    """Write BASKETS, and return the path and the reading options."""
    if layout == "fimi":
        (directory / "shop.dat").write_text(SHOP)
        return directory / "shop.dat", {}
    rows = [(index, item, 1) for index, basket in enumerate(BASKETS) for item in basket]
    frame = pl.DataFrame(rows, ["order", "item", "bit"], orient="row")
    if layout == "one-hot":
        return frame.pivot("item", index="order").fill_null(0), {"layout": layout}
    if layout == "long":
        return frame.drop("bit"), {}
    (directory / "shop").mkdir()
    for (is_first,), rows in frame.drop("bit").group_by(pl.col("order") < 20):
        rows.write_csv(directory / "shop" / f"{is_first}.csv")
    return directory / "shop", {}


@pytest.mark.parametrize("layout", ["fimi", "long", "one-hot", "partitions"])
@pytest.mark.parametrize("rule", [RULE, "Nappies ==> beer", "Nap* ==> beer"])
def test_fold_case_releases_one_spelling_and_hides_the_merged_rule(layout, rule, tmp_path):
    data, reading = write_layout(layout, tmp_path)
    result = arhide.sanitize(data, rule, fold_case=True, **reading, **OPTIONS)
    output = tmp_path / {"fimi": "out.dat", "partitions": "out"}.get(layout, "out.csv")
    result.write(output)
    partitions = arhide.read(output, **reading).database.map(Database.to_baskets)
    baskets = [basket for partition in partitions for basket in partition]
    counts = Counter(item for basket in baskets for item in basket)
    assert set(counts) == {"nappies", "beer", "tea", "jam"}
    assert sum({"nappies", "beer"} <= {*basket} for basket in baskets) < 0.6 * counts["nappies"]
    assert result.report.secrets[0].before.transactions == 28


@pytest.mark.parametrize("layout", ["fimi", "long", "partitions"])
def test_evaluate_folds_a_release_that_has_both_spellings(layout, tmp_path):
    data, _ = write_layout(layout, tmp_path)
    report = arhide.evaluate(data, data, RULE, min_count=25, min_confidence=0.6, fold_case=True)
    assert (report.secrets[0].after.transactions, report.exposed) == (28, 1)
    assert report.edits == (0, 0, 0)


def test_fold_case_applies_to_the_catalog():
    catalog = CATALOG.with_columns(pl.col("sku").str.to_titlecase())
    result = arhide.sanitize(
        BASKETS, "aisle=baby ==> beer", catalog=catalog, fold_case=True, **OPTIONS
    )
    assert result.report.secrets[0].before.transactions == 28


def test_fold_case_rejects_an_ignored_item_with_another_spelling():
    with pytest.raises(InputError, match='does not exclude the spelling "Nappies"'):
        arhide.read(BASKETS, ignore_item="nappies", fold_case=True)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.dat").write_text(SHOP)
    (tmp_path / "rules.txt").write_text(RULE)
    return tmp_path


@pytest.mark.parametrize("command", ["sanitize shop.dat", "evaluate shop.dat shop.dat"])
def test_command_exits_with_2_for_a_missed_letter_case(shop, command):
    result = invoke_cli(f"{command} --min-count 10 -c 60% --sensitive rules.txt")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--fold-case" in result.stderr


@pytest.mark.parametrize("quiet", ["", "-q"])
def test_run_without_edits_says_so(shop, quiet):
    result = invoke_cli(
        f"sanitize shop.dat -s 90% -c 60% --sensitive rules.txt --fold-case --allow-weak {quiet} "
        "--protection guarded -o out.dat"
    )
    assert result.exit_code == 0
    assert "No edit was made" in result.stderr


def test_weak_rule_is_still_unlinked():
    report = arhide.sanitize(
        SAMPLES / "shop.dat",
        "nappies ==> energy_drink",
        min_support="20%",
        min_confidence="60%",
        allow_weak=True,
        effort="quick",
    ).report
    (result,) = report.secrets
    assert result.after.lift < result.before.lift / 2
    assert (result.ranks_before[0].rank, result.tail) == (1, None)


def test_quiet_evaluate_prints_the_disclosed_rule(shop):
    result = invoke_cli(
        "evaluate shop.dat shop.dat --min-count 30 -c 60% --sensitive rules.txt --fold-case "
        "--allow-weak -q"
    )
    assert (result.exit_code, result.stdout) == (0, "")
    assert "nappies ==> beer" in result.stderr
    assert "disclosed" in result.stderr
