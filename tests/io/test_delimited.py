import csv
import io
import pickle
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arhide.errors import InputError
from arhide.io import source
from arhide.io.table import LINE
from tests.io.tables import read_content, rewrite_table

CELLS = st.sampled_from(["a", "007", "", "x y", "1,5;\t|", '12" é', "two\nlines", "=1+1"])
SEPARATORS, NEWLINES = st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"])
QUOTINGS = st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])


def write_csv(rows, separator=",", newline="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(rows)
    return text.getvalue()


@given(
    st.lists(st.tuples(st.just("id"), CELLS, CELLS), min_size=1, max_size=30),
    SEPARATORS,
    NEWLINES,
    QUOTINGS,
)
@settings(max_examples=40)
def test_table_matches_csv_module_and_is_written_with_minimal_quoting(
    rows, separator, newline, quoting
):
    all_rows = [("p", "q", "r"), *rows]
    with patch.object(source, "CHUNK_BYTES", 8):
        table = read_content(write_csv(all_rows, separator, newline, quoting), separator=separator)
        assert table.frame.fill_null("").rows() == rows
        line_counts = [1 + "".join(row).count("\n") for row in rows]
        assert table.lines.to_list() == np.cumsum([2, *line_counts[:-1]]).tolist()
        assert rewrite_table(table).decode() == write_csv(all_rows, separator, newline)


@given(
    st.lists(st.lists(CELLS.filter(bool), min_size=1, max_size=4), min_size=1, max_size=20),
    SEPARATORS,
    NEWLINES,
    QUOTINGS,
)
@settings(max_examples=25)
def test_ragged_rows_match_csv_module(rows, separator, newline, quoting):
    table = read_content(write_csv(rows, separator, newline, quoting), separator=separator)
    table = replace(table, has_header=False, preamble_row_count=0, is_ragged=True)
    (lists,) = table.read_columns([0])
    assert lists.to_list() == rows
    assert rewrite_table(table, frame=lists.to_frame()).decode() == write_csv(
        rows, separator, newline
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"","a","b"\n"1","x",2\n"2",NA,3.5\n', ",a,b\n1,x,2\n2,NA,3.5\n"),
        ('"a","b"\n"1","x",2\n"2","y",3\n', ",a,b\n1,x,2\n2,y,3\n"),
        ('a, b\nx , "y, z"\n"", v\n', 'a,b\nx,"y, z"\n,v\n'),
        ("Sales of a secret;;\n\na;b;\nx;1,5;\ny;2;", "a;b\nx;1,5\ny;2\n"),
        ('a\tb\n12" pizza\tx\n', 'a\tb\n"12"" pizza"\tx\n'),
        ("sep=|\ra|b\rx|y\r", "sep=|\ra|b\rx|y\r"),
        ("\ufeffa,a\nx^,y\n", "\ufeffa,a\nx^,y\n"),
        ('a,b\r\n"x" ,y\r\n\nu,v,,\nw,z\n', "a,b\r\nx,y\r\nu,v\r\nw,z\r\n"),
    ],
)
def test_only_values_and_dialect_are_written(text, expected):
    assert rewrite_table(read_content(text)).decode() == expected


def test_run_of_spaces_is_one_separator():
    table = read_content('  a   b  c \r\n 1 "x  y"  ""  \r\n22    u v\r\n', separator=" ")
    assert table.sample_rows == [["1", "x  y"], ["22", "u", "v"]]
    assert table.frame.rows() == [("1", "x  y", None), ("22", "u", "v")]
    assert rewrite_table(table) == b'a b c\r\n1 "x  y" ""\r\n22 u v\r\n'


def test_text_below_empty_header_cell_is_left_out_with_a_note():
    table = read_content("order,item,,\n1,tea,,remark\n2,jam,,\n")
    assert table.frame.rows() == [("1", "tea"), ("2", "jam")]
    assert "left out" in table.notes[0]


def test_repeated_header_is_not_data():
    table = read_content("order,item\r\n1,tea\r\n\ufefforder,item\r\n2,jam\r\norder,item\r\n")
    assert table.frame.rows() == [("1", "tea"), ("2", "jam")]
    assert table.lines.to_list() == [2, 4]


def test_row_equal_to_numeric_header_is_data():
    assert read_content("0,1\n0,1\n1,1\n").frame.height == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n1,x\n"2,y\n3,z\n', "line 3: a quote is not closed"),
        ('a,b\n1,"12\\" pizza"\n2,cola\n', "line 2: .* not with a backslash"),
        ("a,b\n1,x\n2\n3,y,z\n4,w\n", "line 3: this row has 1 cells"),
        ("a,b\n1,x\n2,y\n\n4,w\n5,y,z\n", "line 6: this row has 3 cells"),
        ('a,b\n1,"x\ny"\n2,y,z\n3,w\n', "line 4: this row has 3 cells"),
    ],
)
@pytest.mark.parametrize("columns", [[0], [0, 1]])
def test_invalid_row_is_located(text, message, columns):
    with pytest.raises(InputError, match=message):
        read_content(text).read_columns(columns)


@pytest.fixture(scope="module")
def long_frame():
    random = np.random.default_rng(0)
    orders = np.sort(random.integers(0, 6000, 60_000))
    orders[-5:] = orders[0]  # a second run of one id
    items = pl.Series(["tea", " tea", "jam", "é"]).gather(random.integers(0, 4, len(orders)))
    return pl.DataFrame({"order": orders.astype(str), "item": items})


def test_encoded_columns_equal_stripped_cells_across_batches(long_frame):
    table = read_content(long_frame.write_csv())
    for encoded, cells in zip(table.read_encoded([0, 1]), long_frame, strict=True):
        expected = cells.str.strip_chars()
        assert encoded.labels.to_list() == expected.unique(maintain_order=True).to_list()
        assert encoded.values.gather(encoded.codes).to_list() == expected.to_list()


def test_limit_mask_and_replacements_apply_across_batches(long_frame):
    replacement = pl.int_range(long_frame.height, eager=True)
    table = read_content(long_frame.write_csv()).with_columns({1: replacement})
    table = pickle.loads(pickle.dumps(table.filter_rows("item % 2 = 0").head(50_000)))
    cells, lines = table.read_columns([1, LINE])
    assert cells.to_list() == (lines - 2).to_list() == list(range(0, 50_000, 2))


@given(st.lists(st.sampled_from([*',,;\t  ""\n\n\r01a#\xa0é[{', "sep=;\n"]), max_size=30))
@settings(max_examples=100)
def test_any_text_is_read_or_rejected(fragments):
    try:
        table = read_content("".join(fragments))
        frame = table.frame
    except InputError:
        return
    assert frame.columns == table.names
