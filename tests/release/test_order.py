"""The order check, and what each value of `order` does with its result."""

import json
import warnings
from collections import Counter
from itertools import pairwise
from pathlib import Path
from random import Random

import polars as pl
import pytest

import arhide
from arhide.layouts.dataset import ReleaseOptions
from arhide.model.edits import Edits
from arhide.release.order_check import find_order_signals
from tests import oracle
from tests.release.baskets import (
    RULE,
    SORT_KEYS,
    THRESHOLDS,
    draw_baskets,
    evaluate,
    move_item,
    remove_items,
    sanitize,
    shuffle,
    write_fimi,
    write_long,
)

BASKETS = draw_baskets()
BY_LENGTH = sorted(BASKETS, key=len)
SANITIZE = "sanitize -s 0.1 -c 0.6 --sensitive rules.txt"


@pytest.fixture(autouse=True)
def rule_file(write_file):
    write_file("rules.txt", RULE)


def find_signals(before, after):
    """Run the check on two lists of baskets in the same order."""
    original = arhide.read(write_fimi("before.dat", before))
    edited = arhide.read(write_fimi("after.dat", after)).database
    edits = Edits.from_difference(original.database, edited.with_labels(original.database.labels))
    release = original.stage_release(edits, ReleaseOptions())
    data = release.database.with_labels(original.database.labels)
    return find_order_signals(original.database, data, release.row_keys)


def count_baskets(baskets):
    return Counter(frozenset(map(int, basket)) for basket in baskets)


@pytest.mark.parametrize("sort_key", SORT_KEYS)
@pytest.mark.parametrize("edits", ["20 removals", "most removed", "20 moves", "adjacent removals"])
def test_check_flags_sorted_order(sort_key, edits):
    before = sorted(draw_baskets(1000), key=SORT_KEYS[sort_key])
    rows = [row for row, basket in enumerate(before) if 2 in basket]
    edited = {
        "20 removals": Random(0).sample(rows, 20),
        "most removed": Random(0).sample(rows, 250),
        "adjacent removals": rows[100:130],
    }.get(edits)
    if edited:
        after = [basket - {2} if row in edited else basket for row, basket in enumerate(before)]
    else:
        after = move_item(before, 2, 10)
    assert find_signals(before, after) == ["the row order"]


def test_check_flags_order_that_is_sorted_within_each_day():
    days = [sorted(BASKETS[start : start + 25], key=len) for start in range(0, 400, 25)]
    before = [basket for day in days for basket in day]
    assert find_signals(before, remove_items(before, {2}, 0.4))


def test_check_flags_sorted_lines_with_edits_after_the_first_item():
    before = sorted(draw_baskets(1000, item_count=12), key=sorted)
    assert find_signals(before, remove_items(before, range(4, 9), 0.02))


@pytest.mark.parametrize("seed", range(12))
def test_check_passes_random_order(seed):
    before = draw_baskets([40, 400, 2000][seed % 3], seed)
    for fraction in 0.05, 0.3, 0.8:
        assert find_signals(before, remove_items(before, {1, 2, 7}, fraction, seed)) == []
    assert find_signals(before, move_item(before, 2, len(before) // 10, seed)) == []


@pytest.mark.parametrize("name", ["bms1.dat", "bms2.dat", "retail.dat", "groceries.csv"])
def test_public_basket_data_keeps_its_natural_order(public_data, name):
    data = arhide.read(public_data(name))
    thresholds = {"min_support": 0.005, "min_confidence": 0.3, "max_length": 2}
    rules = arhide.select_sensitive(data, top=4, by="support", **thresholds)
    result = arhide.sanitize(data, rules, method="brda", order="auto", **thresholds)
    assert result.edits.removed > 100
    assert result.report.order_check == ("auto", False, ())


@pytest.mark.parametrize("row_count", [2, 3, 5, 33])
def test_check_accepts_fewer_rows_than_its_window(row_count):
    before = [{1, 2}] * row_count
    assert find_signals(before, [{1}, *before[1:]]) == []


def test_default_keeps_natural_order(run_cli):
    result = run_cli(f"{SANITIZE} --effort quick --report report.json", write_fimi("data", BASKETS))
    release = oracle.parse_baskets(result.stdout)
    changed_count = sum({*map(int, new)} != old for old, new in zip(BASKETS, release, strict=True))
    report = json.loads(Path("report.json").read_text())
    assert changed_count == report["transactions_changed"] < len(BASKETS) / 2
    assert "shuffled" not in result.stderr
    expected = {"policy": "auto", "shuffled": False, "signals": []}
    assert report["order_check"] == expected


def test_default_shuffles_sorted_data_and_warns_even_if_quiet(run_cli):
    result = run_cli(
        f"{SANITIZE} --effort quick -q --edit-log log.csv", write_fimi("data", BY_LENGTH)
    )
    assert result.exit_code == 0 and result.stderr.startswith("warning: The rows were shuffled")
    expected = [set(basket) for basket in BY_LENGTH]
    for line, action, item in pl.read_csv("log.csv").rows():
        assert (item in expected[line - 1]) == (action == "remove")
        expected[line - 1] ^= {item}
    release = oracle.parse_baskets(result.stdout)
    assert count_baskets(release) == count_baskets(expected)
    assert sum(len(first) > len(second) for first, second in pairwise(release)) > 100


def test_python_warning_points_at_the_caller():
    with pytest.warns(arhide.OrderWarning, match="shuffled") as caught:
        result = sanitize(BY_LENGTH)
    assert Path(caught[0].filename).name == "baskets.py"
    assert result.report.order_check == ("auto", True, ("the row order",))


@pytest.mark.parametrize("options", [{"method": "brda"}, {"protection": "minimal"}])
def test_minimal_protection_keeps_the_order_and_reports_the_signal(options):
    with warnings.catch_warnings(action="error"):
        result = arhide.sanitize(BY_LENGTH, RULE, **THRESHOLDS | options)
    assert all(set(new) <= old for old, new in zip(BY_LENGTH, result.baskets(), strict=True))
    assert result.report.order_check == ("original", False, ("the row order",))


def test_sorted_ids_fail_and_write_nothing(run_cli):
    write_long("data.csv", BY_LENGTH)
    result = run_cli(f"{SANITIZE} data.csv --method brda --order auto -o out.csv --report out.json")
    assert result.exit_code == 1 and not list(Path().glob("out*"))
    assert "order of the ids" in result.stderr and "--order shuffled" in result.stderr


def test_sorted_rows_with_unsorted_ids_are_released_in_id_order():
    ids = shuffle(range(1001, 1401))
    result = sanitize(write_long("data.csv", BY_LENGTH, ids))
    assert result.report.order_check == ("auto", False, ())
    assert result.to_polars()["order_id"].cast(int).unique(maintain_order=True).to_list() == sorted(
        ids
    )


def test_shuffled_renumbers_ids_and_logs_the_original_ones():
    result = sanitize(write_long("data.csv", BY_LENGTH), order="shuffled")
    assert result.to_polars()["order_id"].cast(int).unique(maintain_order=True).to_list() == [
        *range(1, 401)
    ]
    expected = [set(basket) for basket in BY_LENGTH]
    for transaction_id, _, item in result.edit_log():
        expected[int(transaction_id) - 1001].remove(int(item))
    assert count_baskets(result.baskets()) == count_baskets(expected) != count_baskets(BY_LENGTH)


def test_shuffle_depends_on_the_seed_and_on_the_sensitive_rules():
    def get_order(rule=RULE, **options):
        result = arhide.sanitize(
            BASKETS, rule, method="brda", order="shuffled", **THRESHOLDS | options
        )
        return [set(basket) - {1, 2} for basket in result.baskets()]

    assert get_order() == get_order()
    assert get_order(seed=1) != get_order() != get_order("2 ==> 1")


@pytest.mark.parametrize("order", ["auto", "shuffled"])
def test_carried_column_that_restores_a_sorted_order_fails(order):
    ranks, by_line = shuffle(range(400)), sorted(BASKETS, key=sorted)
    baskets = [by_line[rank] for rank in ranks]
    write_long("data.csv", baskets, rank=ranks, day=[row // 40 for row in range(400)])
    message = 'sorting by the column "rank" identifies .* Remove it from `?carry'
    with pytest.raises(arhide.HidingError, match=message):
        sanitize("data.csv", carry=["day", "rank"], order=order)
    assert sanitize("data.csv", carry="day", order=order).report.order_check.signals == ()
    result = sanitize("data.csv", carry=["day", "rank"], order="original")
    assert result.report.order_check.signals == ('the column "rank"',)


@pytest.mark.parametrize("order", ["auto", "shuffled"])
@pytest.mark.parametrize("sort_key", ["length", "numbers", "contains an item"])
def test_partitions_cut_from_sorted_data_fail(order, sort_key):
    baskets = sorted(draw_baskets(2000), key=SORT_KEYS[sort_key])
    for index in range(8):
        write_fimi(f"data/{index}.dat", shuffle(baskets[250 * index : 250 * (index + 1)]))
    with pytest.raises(arhide.HidingError, match="the partitioning identifies"):
        sanitize("data", order=order)


@pytest.mark.filterwarnings("ignore::arhide.OrderWarning")
def test_partitions_that_are_each_sorted_are_each_shuffled():
    partitions = [sorted(draw_baskets(300, seed), key=len) for seed in range(3)]
    for index, baskets in enumerate(partitions):
        write_fimi(f"data/{index}.dat", baskets)
    result = sanitize("data")
    result.write("release")
    assert result.report.order_check.is_shuffled
    for index, baskets in enumerate(partitions):
        release = oracle.parse_baskets(Path(f"release/{index}.dat").read_text())
        assert list(map(len, release)) != sorted(map(len, release))
        assert count_baskets(basket - {"1", "2"} for basket in release) == count_baskets(
            basket - {1, 2} for basket in baskets
        )
    assert evaluate("data", "release", edits="remove").edits.removed == result.edits.removed


@pytest.mark.filterwarnings("ignore::arhide.OrderWarning")
def test_numbered_release_of_sorted_ids_is_shuffled_since_it_has_no_ids():
    result = sanitize(write_long("data.csv", BY_LENGTH), output_format="fimi")
    assert result.report.order_check == ("auto", True, ("the row order",))


def test_unknown_order_is_rejected():
    with pytest.raises(arhide.InputError, match="auto, shuffled, original"):
        sanitize(BASKETS, order="random")
