"""Rules that use a catalogue's item names and groups, and patterns."""

from fnmatch import fnmatchcase
from itertools import product

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arhide
from tests import oracle, strategies

DATA = "1 3 x3 / 2 4 x3 / 1 5 / 5 x3"
CATALOG = (
    "sku,name,brand,aisle / 1,own nappies,own,baby / 2,own wipes,own,baby / 3,IPA,hop,craft beer"
    " / 4,stout,hop,craft beer / 5,tea,,pantry / 6,sherry,oak,wine"
)
JOB = "data -s 30% -c 70% --catalog catalog.csv"


@pytest.fixture
def shop(write_file):
    write_file("data", DATA), write_file("catalog.csv", CATALOG)


def select_rules(run_cli, rule):
    result = run_cli(f"select-sensitive {JOB} --rule", rule)
    assert result.exit_code == 0, result.stderr
    return [line.partition(" #")[0] for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("raw_text", "expected"),
    [
        ("brand=own ==> aisle=craft beer", ['brand=own ==> "aisle=craft beer"']),
        ('brand = own -> aisle="craft beer"', ['brand=own ==> "aisle=craft beer"']),
        ("own nappies ==> IPA", ["1 ==> 3"]),
        ("own* ==> *", ["1 ==> 3", "2 ==> 4"]),
        ("brand=own ==> aisle=*", ['brand=own ==> "aisle=craft beer"']),
    ],
)
def test_rule_accepts_names_groups_and_patterns(shop, run_cli, raw_text, expected):
    assert select_rules(run_cli, raw_text) == expected


@pytest.mark.parametrize(
    ("raw_text", "expected_text"),
    [
        ("brand=onw ==> IPA", '"brand=onw" is not a group in catalog.csv. Did you mean "own"?'),
        ("shelf=top ==> IPA", 'catalog.csv has no column "shelf"'),
        ("aisle=wine ==> IPA", 'no transaction contains "aisle=wine"'),
        ("gin* ==> *", 'no transaction contains "gin*"'),
        ("te* ==> *", "no strong rule matches te* ==> *"),
    ],
)
def test_error_names_unresolved_word(shop, run_cli, raw_text, expected_text):
    result = run_cli(f"select-sensitive {JOB} --rule", raw_text)
    assert result.exit_code == 2 and expected_text in result.stderr


@pytest.mark.parametrize(
    ("catalog", "expected_text"),
    [
        (
            f"{CATALOG} / 1,own nappies,hop,baby",
            '"1" is listed twice, with the brand "own" and "hop"',
        ),
        (CATALOG.replace("wipes,own", "wipes,Own"), 'has both "Own", "own"'),
        (CATALOG.replace("/ 2,", "/ 02,"), 'it has "02", and the data "2"'),
        (CATALOG.partition(" / ")[2], "no header"),
        ("brand,sku / own,1", "its first column must contain the data's items"),
        ("sku / 1", "needs a header, a column of items"),
    ],
)
def test_inconsistent_catalog_is_rejected(shop, write_file, run_cli, catalog, expected_text):
    write_file("catalog.csv", catalog)
    result = run_cli(f"select-sensitive {JOB} --rule 'brand=own ==> brand=hop'")
    assert result.exit_code == 2 and expected_text in result.stderr


def test_note_lists_items_missing_from_catalog(shop, write_file, run_cli):
    write_file("catalog.csv", "sku;brand / 1;own / 1;own / 3;hop")
    assert 'in no group: "2", "4", "5"' in run_cli(f"mine {JOB} --level brand").stderr


def test_catalog_column_name_is_case_insensitive(shop, write_file, run_cli):
    write_file("catalog.csv", CATALOG.replace("brand,aisle", "Brand,AISLE"))
    assert select_rules(run_cli, "brand=own ==> aisle=*") == ['Brand=own ==> "AISLE=craft beer"']
    assert "Brand=own ==> Brand=hop" in run_cli(f"mine {JOB} --level brand").stdout


def test_allow_weak_rejects_ambiguous_name(shop, write_file):
    write_file("catalog.csv", CATALOG.replace("stout", "IPA"))
    job = {"catalog": "catalog.csv", "allow_weak": True, "min_count": 1, "min_confidence": 1}
    with pytest.raises(arhide.InputError, match='"IPA" is the name of "3", "4"'):
        arhide.sanitize("data", "1 ==> IPA", **job)


def test_groups_require_catalog(shop, run_cli):
    for options in ("--level brand", "--item brand=own"):
        result = run_cli(f"mine data -s 30% -c 70% {options}")
        assert result.exit_code == 2 and "--catalog" in result.stderr


@given(strategies.problems(), st.data())
def test_level_rules_match_oracle_on_grouped_baskets(problem, data):
    items = sorted(set().union(*problem.baskets))
    aisles = {item: data.draw(st.sampled_from("xyz")) for item in items}
    catalog = pl.DataFrame({"item": items, "aisle": list(aisles.values())})
    rules = arhide.mine(problem.baskets, catalog=catalog, level="aisle", **problem.thresholds)
    grouped = [{f"aisle={aisles[item]}" for item in basket} for basket in problem.baskets]
    assert oracle.to_rule_set(rules) == set(oracle.mine_rules(grouped, **problem.thresholds))


WORDS = st.lists(st.sampled_from(["*", "a*", "*1", "b*"]), min_size=1, max_size=2, unique=True)
ITEMS = ["a1", "a2", "b1", "b2"]


@given(st.lists(st.sets(st.sampled_from(ITEMS), min_size=1), max_size=8), WORDS, WORDS)
def test_pattern_expands_to_matching_strong_rules(baskets, left, right):
    def is_match(side, words):
        pairs = [pair for pair in product(side, words) if fnmatchcase(*pair)]
        return {item for item, _ in pairs} == side and {word for _, word in pairs} == {*words}

    baskets = [*baskets, {*ITEMS}]
    expected = {
        rule
        for rule in oracle.mine_rules(baskets, 0.1, 0.5)
        if is_match(rule[0], left) and is_match(rule[1], right)
    }
    raw_text = f"{' '.join(left)} ==> {' '.join(right)}"
    try:
        rules = arhide.select_sensitive(
            baskets, rules=raw_text, min_support=0.1, min_confidence=0.5
        )
    except arhide.InputError as error:
        assert "no strong rule matches" in str(error)
        rules = []
    assert oracle.to_rule_set(rules) == expected


def test_item_with_asterisk_is_not_a_pattern():
    baskets = [["a*", "ab", "c"]] * 2
    rules = arhide.select_sensitive(baskets, rules="a* ==> c", min_count=2, min_confidence=1)
    assert list(map(str, rules)) == ["a* ==> c"]
