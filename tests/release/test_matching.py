"""`evaluate` and `previous` give the same answers for a release in any row order."""

from collections import Counter
from itertools import permutations
from random import Random

import polars as pl
import pytest
from pyroaring import BitMap

import arhide
from arhide.model.selection import select_rows
from arhide.release.pairing import pair_by_content
from tests import oracle
from tests.release.baskets import (
    SORT_KEYS,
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
REORDERINGS = {
    "shuffled": shuffle,
    "reversed": lambda rows: rows[::-1],
    "two rows swapped": lambda rows: [rows[1], rows[0], *rows[2:]],
    "sorted": lambda rows: sorted(rows, key=sorted),
}
SEARCH = {"method": "search", "protection": "minimal", "effort": "quick"}

pytestmark = pytest.mark.usefixtures("write_file")


def get_verdicts(report):
    return report.exposed, report.told, report.lost, report.ghost, list(map(str, report.failures))


@pytest.mark.parametrize("reordering", REORDERINGS)
@pytest.mark.parametrize("item_count", [9, 30, 300])
def test_removals_are_counted_in_any_order(reordering, item_count):
    before = draw_baskets(item_count=item_count)
    after = remove_items(before, range(1, 8), 0.4)
    in_order = evaluate(before, after, edits="remove", protect=8)
    assert in_order.edits._asdict() == oracle.count_edits(before, after)
    assert in_order.edit_accuracy == "exact" and not in_order.failures
    report = evaluate(before, REORDERINGS[reordering](after), edits="remove", protect=8)
    assert (report.edits.removed, report.edits.inserted) == (in_order.edits.removed, 0)
    assert report.edit_accuracy == "lower_bound"
    assert get_verdicts(report) == get_verdicts(in_order)


@pytest.mark.parametrize("reordering", REORDERINGS)
@pytest.mark.parametrize(
    "options", [{"edits": "move"}, {"edits": "remove"}, {"protect": 2}, {"protect": [1, 5, 6]}]
)
def test_verdicts_on_moves_do_not_depend_on_the_order(reordering, options):
    after = move_item(BASKETS, 2, 50)
    in_order = evaluate(BASKETS, after, **options)
    assert (in_order.edits._asdict(), in_order.edit_accuracy) == (
        oracle.count_edits(BASKETS, after),
        "exact",
    )
    assert bool(in_order.failures) == (options in ({"edits": "remove"}, {"protect": 2}))
    report = evaluate(BASKETS, REORDERINGS[reordering](after), **options)
    assert get_verdicts(report) == get_verdicts(in_order)
    if reordering != "two rows swapped":
        assert report.edit_accuracy == "upper_bound"
        assert 40 <= report.edits.removed == report.edits.inserted <= 50


def test_replacements_are_recognized_in_a_shuffled_table():
    random = Random(0)
    before = pl.DataFrame({name: random.choices("xyz", k=300) for name in "abcdef"})
    before = before.with_columns(b="a", f=pl.when(pl.col("e") != "x").then("f"))
    after = before.with_columns(b=pl.when(pl.col("c") == "x").then("d").otherwise("b"))
    options = {"layout": "table", "min_support": 0.1, "min_confidence": 0.9, "edits": "replace"}
    in_order, shuffled = (
        arhide.evaluate(before, release, "a=x ==> b=x", protect="c=x", **options)
        for release in (after, after.sample(fraction=1, shuffle=True, seed=0))
    )
    assert not in_order.failures and get_verdicts(shuffled) == get_verdicts(in_order)
    assert 0 < shuffled.edits.removed == shuffled.edits.inserted <= in_order.edits.removed


def test_pairing_has_only_removals_whenever_some_permutation_does():
    random, outcomes = Random(0), Counter()
    for _ in range(120):
        before = [set(random.sample("abcde", random.randint(2, 4))) for _ in range(6)]
        after = [set(random.sample("abcde", random.randint(1, 2))) for _ in range(6)]
        data = arhide.read([*before, *after], layout="baskets").database
        old, new = (select_rows(data, BitMap(range(start, start + 6))) for start in (0, 6))
        rows = pair_by_content(old, new).tolist()
        expected = any(all(map(set.issubset, after, order)) for order in permutations(before))
        assert sorted(rows) == list(range(6))
        assert (
            all(basket <= before[row] for basket, row in zip(after, rows, strict=True)) == expected
        )
        outcomes[expected] += 1
    assert min(outcomes[True], outcomes[False]) > 15


@pytest.mark.parametrize("first_id", [1, 200, 1001])
def test_renumbered_ids_are_not_taken_for_the_original_ones(first_id):
    write_long("data.csv", BASKETS, range(first_id, first_id + 400))
    result = sanitize("data.csv", order="shuffled")
    result.write("release.csv")
    report = evaluate("data.csv", "release.csv", edits="remove")
    assert (report.edits[:2], list(report.failures)) == (result.edits[:2], [])


def test_baskets_exchanged_between_real_ids_are_edits():
    write_long("data.csv", BASKETS)
    write_long("release.csv", after := REORDERINGS["two rows swapped"](BASKETS))
    report = evaluate("data.csv", "release.csv")
    assert (report.edits._asdict(), report.edit_accuracy) == (
        oracle.count_edits(BASKETS, after),
        "exact",
    )


def test_rows_are_matched_across_partitions():
    before = sorted(BASKETS, key=len)
    after = sorted(remove_items(before, {2}, 0.5), key=len)
    for name, baskets in ("data", before), ("release", after):
        for index in range(4):
            write_fimi(f"{name}/{index}.dat", baskets[100 * index : 100 * (index + 1)])
    report = evaluate("data", "release", edits="remove")
    removed = sum(map(len, before)) - sum(map(len, after))
    assert (report.edits[:2], list(report.failures)) == ((removed, 0), [])


@pytest.mark.filterwarnings("ignore::arhide.OrderWarning")
@pytest.mark.parametrize("sort_key", [None, *SORT_KEYS])
@pytest.mark.parametrize("edits", ["remove", "move"])
def test_previous_release_may_be_shuffled_or_sorted_again(sort_key, edits):
    reorder = (lambda rows: sorted(rows, key=SORT_KEYS[sort_key])) if sort_key else shuffle
    old, new = reorder(BASKETS), draw_baskets(200, seed=1)
    edited = remove_items(old, {2}, 0.6) if edits == "remove" else move_item(old, 2, 70)
    previous = reorder(edited)
    result = sanitize(old + new, previous=previous, **SEARCH)
    release = list(map(set, result.baskets()))
    assert release[:400] == previous
    assert not oracle.is_strong(release[400:], ({1}, {2}), "0.1", "0.6")
    for rows in release, shuffle(release):
        assert not evaluate(old + new, rows, previous=previous).failures
    release[0] |= {1, 2, 3, 4, 5, 6, 7}
    assert evaluate(old + new, shuffle(release), previous=previous).failures


@pytest.mark.parametrize("first_id", [1, 1001])
def test_previous_release_with_renumbered_ids_is_continued(first_id):
    baskets, ids = draw_baskets(600), range(first_id, first_id + 600)
    first = sanitize(write_long("first.csv", baskets[:400], ids[:400]), order="shuffled")
    first.write("last_release.csv")
    write_long("data.csv", baskets, ids)
    second = sanitize("data.csv", previous="last_release.csv", **SEARCH)
    last_release, release = first.to_polars(), second.to_polars()
    assert release.head(len(last_release)).equals(last_release)
    assert release["order_id"].cast(int).unique(maintain_order=True).to_list() == [*range(1, 601)]
    assert not evaluate("data.csv", second, previous="last_release.csv").failures


@pytest.mark.parametrize("edits", ["remove", "move"])
@pytest.mark.parametrize("output_format", ["same", "fimi"])
def test_previous_release_is_found_among_unordered_ids(edits, output_format):
    baskets, ids = draw_baskets(600, item_count=300), shuffle(range(1001, 1601))
    options = SEARCH | {"edits": edits, "output_format": output_format}
    first = sanitize(write_long("first.csv", baskets[:400], ids[:400]), order="shuffled", **options)
    second = sanitize(write_long("data.csv", baskets, ids), previous=first, **options)
    assert second.baskets()[:400] == first.baskets()
    unedited, expected = (
        Counter(frozenset(map(int, basket)) - {1, 2} for basket in rows)
        for rows in (second.baskets()[400:], baskets[400:])
    )
    assert unedited == expected


def test_previous_release_with_ids_allows_late_transactions():
    ids = [*range(1001, 1601)]
    baskets, late = draw_baskets(600), {350, 380}
    rows = [row for row in range(400) if row not in late]
    write_long("first.csv", [baskets[row] for row in rows], [ids[row] for row in rows])
    first = sanitize("first.csv")
    write_long("data.csv", baskets, ids)
    second = sanitize("data.csv", previous=first, **SEARCH)
    assert set(first.to_polars().rows()) < set(second.to_polars().rows())


@pytest.mark.parametrize("item_count", [9, 30, 300])
def test_shuffled_release_of_other_data_is_rejected_as_previous(item_count):
    data, other = (draw_baskets(400, seed, item_count) for seed in (0, 1))
    with pytest.raises(arhide.InputError, match="is not a release of"):
        sanitize(data, previous=shuffle(other[:300]), method="search")
