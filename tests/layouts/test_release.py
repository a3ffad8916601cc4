"""The release invariant: its bytes depend only on the released values and on the dialect."""

import csv
import io
import json
from collections import Counter
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arhide.errors import InputError
from arhide.io import source
from arhide.layouts.conversion import convert_to_baskets
from arhide.layouts.reading import read_release
from tests.commands import expand_lines
from tests.layouts.helpers import (
    draw_baskets,
    encode_csv,
    get_bytes,
    list_baskets,
    read,
    render_notes,
    save_release,
    stage,
)

# In ascending order, with numbers as numbers.
NAMES = ["007", "7", "10", "#1", '12" pizza', "NA", "a name that is longer than sixteen bytes"]
NAMES += ["a;b", "crème", "oat milk", "salt, coarse", "x ==> y", "茶"]
FORM_OPTIONS = {
    "ragged": {"layout": "baskets", "transaction_column": 1, "header": False},
    "columns": {"layout": "baskets", "transaction_column": "id"},
    "joined": {"layout": "baskets", "item_column": "items", "item_separator": "+"},
    "lists": {"layout": "baskets", "item_column": "items"},
    "long": {"layout": "long"},
    "one-hot": {"layout": "one-hot", "transaction_column": "id"},
    "table": {"layout": "table", "transaction_column": "id"},
}
SUFFIXES = ["", ".tsv", ".parquet", ".xlsx", ".jsonl"]


def build_rows(form, baskets, names=NAMES):
    """Return the header rows and the other rows for `baskets`, a mapping from id to items."""
    pairs = baskets.items()
    width = len(names)
    match form:
        case "ragged":
            return [], [[key, *items] for key, items in pairs]
        case "columns":
            rows = [[key, *items, *[""] * (width - len(items))] for key, items in pairs]
            return [["id", *(f"Item {index + 1}" for index in range(width))]], rows
        case "joined" | "lists":
            encode = (
                "+".join
                if form == "joined"
                else partial(json.dumps, ensure_ascii=False, separators=",:")
            )
            return [["id", "items"]], [[key, encode(items)] for key, items in pairs]
        case "long":
            return [["order", "item"]], [[key, item] for key, items in pairs for item in items]
        case "one-hot":
            rows = [[key, *(int(name in items) for name in names)] for key, items in pairs]
            return [["id", *names]], rows
    rows = [[key, *("y" * (name in items) for name in names)] for key, items in pairs]
    return [["id", *names]], rows


def encode_form(form, baskets, names="abc"):
    header, rows = build_rows(form, baskets, names)
    return encode_csv([*header, *rows])


def to_edits(form, changes):
    return [(row, f"{item}=y" if form == "table" else item) for row, item in changes]


@st.composite
def draw_release(draw):
    """Return the baskets of an original and of its release, by id."""
    basket = st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True)
    ids = draw(st.lists(st.integers(0, 120), min_size=1, max_size=12, unique=True))
    original = {key: draw(basket) for key in ids}
    return original, {key: draw(st.just(original[key]) | basket) for key in ids}


@pytest.mark.parametrize("form", FORM_OPTIONS)
@given(
    draw_release(),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.randoms(use_true_random=False),
)
@settings(max_examples=15)
def test_bytes_depend_only_on_values_and_dialect(
    form, change, separator, newline, encoding, random
):
    original, expected = change
    dialect = {"delimiter": separator, "lineterminator": newline}
    header, rows = build_rows(form, original)  # in a random order of ids and of items
    random.shuffle(rows)
    rows = [[random.choice(["", " "]) + str(cell) for cell in row] for row in rows]
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    data = encode_csv([*header, *rows], quoting=quoting, **dialect).decode().encode(encoding)
    ids = sorted(original)
    removals, insertions = (
        to_edits(
            form, [(ids.index(key), item) for key in ids for item in {*old[key]} - {*new[key]}]
        )
        for old, new in ((original, expected), (expected, original))
    )
    with patch.object(source, "CHUNK_BYTES", random.choice([64, 1 << 18])):
        options = {"separator": separator, "encoding": encoding.removesuffix("-sig")}
        release = stage(read(data, **FORM_OPTIONS[form], **options), removals, insertions)
    header, rows = build_rows(form, {key: sorted(expected[key], key=NAMES.index) for key in ids})
    assert get_bytes(release) == encode_csv([*header, *rows], **dialect).decode().encode(encoding)
    assert release.source_rows.tolist() == list(range(len(ids)))


@pytest.mark.parametrize(
    ("options", "before", "removals", "insertions", "after"),
    [
        ({"layout": "baskets"}, "c , a,, / b,a,a / b", [(0, "a")], [(2, "c")], "c / a,a,b / b,c"),
        ({"layout": "baskets"}, "a,b,a /  / b", [(0, "a")], [], "b / b"),
        ({}, "Item 1,Item 2 / b,a / c,", [], [(0, "c")], "Item 1,Item 2,Item 3 / a,b,c / c,,"),
        ({}, "a,b / TRUE,TRUE / FALSE,true", [(0, "a")], [], "a,b / FALSE,TRUE x2"),
        ({}, "a,b / 1,1 / 1,", [(0, "a")], [], "a,b / ,1 / 1,"),
        ({}, "a,b / True,True", [(0, "a")], [], "a,b / False,True"),
        ({}, "a,b / 1,1 / 0,0 / 0,1", [], [(1, "a")], "a,b / 1,1 x2"),
        ({"layout": "one-hot"}, "a,b / 0,3 / 1,0", [], [(1, "b")], "a,b / 0,3 / 1,3"),
        ({}, "Sales,, / n,order,item / 1,7,a / 2,7,b / 3,7,a", [(0, "a")], [], "order,item / 7,b"),
        ({}, "order,item / R10,a / R9,b / R9,a", [], [], "order,item / R9,a / R9,b / R10,a"),
        (
            {},
            "order,item / 10,a / -1,a / 9.5,a / -1,b",
            [],
            [],
            "order,item / -1,a / -1,b / 9.5,a / 10,a",
        ),
        ({}, "[10, 9] / [2]", [], [(1, "9")], "[9,10] / [2,9]"),
        ({}, "order,item / 1,a / 1,b / 2,a", [(1, "a")], [], "order,item / 1,a / 1,b"),
    ],
)
def test_release_has_one_form(options, before, removals, insertions, after):
    release = stage(read(before, **options), removals, insertions)
    assert get_bytes(release).decode() == expand_lines(after)


def test_edit_log_locations_are_those_of_the_original():
    assert read("id,a,b / 9,1,1 /  / 8,0,1").get_locations(np.arange(2)) == [4, 2]
    assert read("order,item / 10,a / 9,a / 9,b").get_locations(np.arange(2)) == ["9", "10"]


@pytest.mark.parametrize("form", FORM_OPTIONS)
def test_shuffle_renumbers_ids_and_reports_the_permutation(form):
    baskets = draw_baskets()
    names = sorted({item for basket in baskets for item in basket})
    data = encode_form(form, {f"R{key}": row for key, row in enumerate(baskets, 500)}, names)
    dataset = read(data, **FORM_OPTIONS[form])
    release = stage(dataset, shuffle=True, seed=1, first_id=11)
    rows = release.source_rows.tolist()
    assert rows != sorted(rows) == list(range(len(baskets)))
    expected = {11 + index: baskets[row] for index, row in enumerate(rows)}
    assert get_bytes(release) == encode_form(form, expected, names)
    assert release.aligned_database.to_baskets() == list_baskets(dataset)
    assert stage(dataset, shuffle=True, seed=2).source_rows.tolist() != rows


def test_repeated_ids_are_carried_and_not_sorted():
    dataset = read("who,a,b / Bo,1,1 / Ann,1,0 / Bo,0,1", transaction_column="who")
    assert not dataset.has_ids
    assert dataset.row_keys.carried["who"].arg_sort()[0] == 1
    assert get_bytes(stage(dataset)) == b"who,a,b\nBo,1,1\nAnn,1,0\nBo,0,1\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("form", FORM_OPTIONS)
def test_previous_release_in_any_format_is_copied_unchanged(tmp_path, form, suffix):
    baskets = {key: [*items] for key, items in enumerate(["abc", "ab", "c", "ab", "abc", "bc"], 1)}
    first = read(encode_form(form, {key: baskets[key] for key in (1, 2, 5)}), **FORM_OPTIONS[form])
    path = save_release(stage(first, to_edits(form, [(1, "b")])), tmp_path / f"first{suffix}")
    dataset = read(encode_form(form, baskets), **FORM_OPTIONS[form])
    previous = {"previous": read_release(path, dataset), "previous_rows": np.array([0, 1, 4])}
    release = stage(dataset, to_edits(form, [(0, "a"), (3, "b")]), **previous)
    assert get_bytes(release) == encode_form(form, baskets | {2: ["a"], 4: ["a"]})
    assert release.source_rows.tolist() == list(range(6))


@pytest.mark.parametrize("options", [{}, {"shuffle": True}])
@pytest.mark.parametrize("has_ids", [False, True])
def test_shuffled_previous_release_is_continued(tmp_path, has_ids, options):
    def encode(baskets):
        return encode_form("long", dict(enumerate(baskets, 3))) if has_ids else encode_csv(baskets)

    baskets = draw_baskets()
    first_release = stage(read(encode(baskets[:25])), shuffle=True)
    dataset = read(encode(baskets))
    previous = read_release(save_release(first_release, tmp_path / "previous"), dataset)
    release = stage(dataset, previous=previous, previous_rows=first_release.source_rows, **options)
    assert get_bytes(release).startswith(get_bytes(first_release))
    assert release.aligned_database.to_baskets() == baskets
    assert not has_ids or release.ids.to_list() == [str(number) for number in range(1, 41)]


def test_previous_release_with_other_columns_is_rejected(write_file):
    text = "order,item,day / 1,a,Mo / 1,b,Mo"
    for options, previous_text in (({}, text), ({"carry": "day"}, "order,item / 1,a / 1,b")):
        dataset = read(text, **options)
        previous = read_release(write_file("previous", previous_text), dataset)
        with pytest.raises(InputError, match="Use the same `carry`"):
            stage(dataset, previous=previous, previous_rows=np.array([0]))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Sales /  / b, a,, / c,a,b, / b,,, / a,b,, x3", {}),
        ("Item 1,Item 2,Item 3 / b,a,nan / c,a,b / b,nan,nan", {}),
        ("Sales, / order,item / 2,c / 1,b / 2,a / 3,b / 1,a / 2,b", {}),
        ('"id";"a";"b";"c" / 3;0;1;0 / 4;0;0;0 / 1;1;1;0 / 2;1;1;1', {}),
        ("1.5,b,a / 2.5,c,a,b / 3.5,b", {"layout": "baskets", "ignore_column": 1}),
    ],
)
def test_file_in_the_form_of_its_original_is_read_as_a_release(write_file, text, options):
    """Version 0.2 retained titles, padding and row order in a release."""
    dataset = read(text, **options)
    assert list_baskets(dataset)[:3] == [["a", "b"], ["a", "b", "c"], ["b"]]
    assert list_baskets(read_release(write_file("release", text), dataset)) == list_baskets(dataset)


@pytest.mark.parametrize("text", ["tea jam x2 / jam", "tea;jam x2 / jam"])
def test_release_in_another_form_is_not_misread(write_file, text):
    dataset = read("tea,jam x2 / jam")
    assert list_baskets(read_release(write_file("release", text), dataset)) == list_baskets(dataset)


def test_release_of_mostly_unknown_items_is_rejected(write_file):
    with pytest.raises(InputError, match=r'such as "1", .*RELEASE\.names'):
        read_release(write_file("release", "1 2 / 1"), read("tea,jam / jam"))


@pytest.mark.parametrize("emptied", [[0], [0, 1], [1], [2]])
def test_emptied_column_retains_its_index_in_a_workbook_without_header(tmp_path, emptied):
    rows = [[*"axp"], [*"byq"], [*"ayp"]]
    dataset = read(encode_csv(rows), layout="table", header=False)
    labels = [[f"column{index + 1}={cell}" for index, cell in enumerate(row)] for row in rows]
    removals = [(row, labels[row][index]) for row in range(3) for index in emptied]
    path = save_release(stage(dataset, removals), tmp_path / "release.xlsx")
    expected = [[cell for index, cell in enumerate(row) if index not in emptied] for row in labels]
    assert list_baskets(read_release(path, dataset)) == expected


def test_new_empty_cells_of_a_complete_table_are_reported():
    dataset = read("a,b / x,y / z,w", layout="table")
    assert {*dataset.unsupported_edits} == {"any", "move"}
    assert "has no empty cell" in render_notes(stage(dataset, [(0, "b=y")]))
    assert not stage(dataset, [(0, "b=y")], [(0, "b=w")]).notes


def test_moved_one_hot_quantities_are_conserved():
    rows = [[1, 2 + index if index < 10 else 0] for index in range(30)]
    dataset = read(encode_csv([["a", "b"], *rows]), layout="one-hot")
    moves = [(row, "b") for row in range(5)], [(row, "b") for row in range(20, 25)]
    release = stage(dataset, *moves, insertions_are_moves=True)
    written = list(csv.reader(io.StringIO(get_bytes(release).decode())))[1:]
    assert Counter(int(row[1]) for row in written) == Counter(row[1] for row in rows)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx", "a.jsonl"])
def test_fimi_release_is_converted_to_baskets(tmp_path, name):
    dataset = read("007 7 / 7 / 2 10")
    converted = convert_to_baskets(stage(dataset, shuffle=True), name)
    assert converted.aligned_database.to_baskets() == list_baskets(dataset)
    path = save_release(converted, tmp_path / name)
    assert list_baskets(read_release(path, dataset)) == list_baskets(converted)
