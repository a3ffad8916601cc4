import pytest
from hypothesis import given
from hypothesis import strategies as st

from arhide import InputError, NamedRule
from arhide.layouts.indexing import build_database
from arhide.model.arrays import map_in_threads
from arhide.model.edits import Edits
from tests import oracle, strategies


@given(strategies.databases(), st.data())
def test_counts_and_lengths_match_baskets(baskets, data):
    database = build_database(baskets)
    items = data.draw(st.sets(st.sampled_from(database.labels)))
    assert database.count(database.encode_items(items, "")) == oracle.count_support(baskets, items)
    assert database.compute_lengths().tolist() == list(map(len, baskets))
    assert database.to_baskets() == baskets


def test_lengths_across_blocks_of_rows():
    baskets = [["a"], ["a", "b", "c"], ["b", "c"]] * 25_000
    assert build_database(baskets).compute_lengths().tolist() == [1, 3, 2] * 25_000


def test_cover_is_a_copy():
    database = build_database([["a"], ["a"]])
    database.compute_cover([0]).clear()
    assert database.count([0]) == 2


@pytest.mark.parametrize(
    "sides, message",
    [
        ((("tea",), ("jamm",)), 'no transaction contains "jamm". Did you mean "jam"'),
        ((("tea",), ("tea", "jam")), "on both sides"),
        ((("tea",), ()), "no consequent"),
    ],
)
def test_invalid_rule_error_names_origin(sides, message):
    with pytest.raises(InputError, match=f"^secret.txt, line 3: .*{message}"):
        build_database([["tea", "jam"]]).encode_rule(NamedRule(*sides, origin="secret.txt, line 3"))


@given(st.lists(st.tuples(strategies.baskets("abcd"), strategies.baskets("cdef")), min_size=1))
def test_edits_equal_row_differences_across_item_codings(rows):
    before, after = map(build_database, zip(*rows, strict=True))
    after = after.with_labels(before.labels)
    edits = Edits.from_difference(before.with_labels(after.labels), after)
    changes_by_row = {
        row: tuple({after.labels[item] for item in items} for items in changes)
        for row, *changes in edits.iter_rows()
    }
    assert changes_by_row == {
        row: ({*old} - {*new}, {*new} - {*old}) for row, (old, new) in enumerate(rows) if old != new
    }


@pytest.mark.parametrize("task_count", [0, 2, 3, 50])
def test_threads_keep_the_order(task_count):
    assert list(map_in_threads(str, range(task_count))) == list(map(str, range(task_count)))
