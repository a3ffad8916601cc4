import json
from unittest.mock import patch

import polars as pl
import pytest

from arhide.errors import InputError
from arhide.io import source
from arhide.io.json_lines import parse_json_cells
from tests.io.tables import read_content, rewrite_table


def write_lines(objects):
    return "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in objects)


@pytest.fixture(params=[4, 1 << 18], ids=["many batches", "one batch"], autouse=True)
def chunk_size(request):
    with patch.object(source, "CHUNK_BYTES", request.param):
        yield


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 2**53 + 1],
        [1, "A2", 2.5, True],
        [2**70, 1],
        [["tea"], [], None, ["jam", "tea"]],
        [[], [7, "A2"]],
        [[{"product": "tea", "quantity": 2}], [None]],
    ],
)
def test_values_keep_their_json_types(values):
    text = write_lines({"id": index, "a": value} for index, value in enumerate(values * 3))
    assert rewrite_table(read_content(text)).decode() == text


def test_many_keys_keep_their_order():
    text = write_lines([{f"k{(7 * index) % 40}": index for index in range(40)}] * 2)
    assert rewrite_table(read_content(text)).decode() == text


def test_absent_keys_are_null_and_keys_match_by_name():
    text = write_lines([{"a": 1}] * 6 + [{"b": "x", "a": 2}])
    assert read_content(text).frame.rows() == [(1, None)] * 6 + [(2, "x")]
    assert read_content(text, all_names=["c", "b"]).names == ["c", "b", "a"]


@pytest.mark.parametrize("line", ['{"a": 1,}', '{"a": 1}, {"a": 2}', "[1]", '{"a":' * 200_000])
def test_invalid_line_is_located(line):
    with (
        patch.object(source, "CHUNK_BYTES", 1 << 18),
        pytest.raises(InputError, match="line 10: this is not"),
    ):
        read_content('{"a": 1}\r\n' * 8 + f'\n{line}\n{{"a": 1}}\n')


@pytest.mark.parametrize(
    "unused", ['{"a":' * 500 + "1" + "}" * 500, "[" * 500 + "]" * 500, '"\\ud800"', "1e999"]
)
def test_unused_key_is_never_an_error(unused):
    table = read_content(f'{{"id":1,"x":{unused}}}\n\n{{"id":2,"x":{unused}}}\n{{"id":3,"x":[1]}}')
    assert table.read_columns([0])[0].to_list() == [1, 2, 3]


def test_large_integers_beside_large_float_are_rejected_when_used():
    ids = [2**60 + offset for offset in range(9)] + [float(2**60)]
    table = read_content(write_lines({"id": value, "item": "tea"} for value in ids))
    assert len(table.read_columns([1])[0]) == 10
    with pytest.raises(InputError, match=r'key "id": the float .* may be a rounded integer'):
        table.read_columns([0])


def test_parse_json_cells():
    cells = pl.Series(['[{"product": "tea"}]', None, "[]"])
    assert parse_json_cells(cells).to_list() == [[{"product": "tea"}], None, []]
    with pytest.raises(InputError, match="not valid JSON"):
        parse_json_cells(pl.Series(["[{"]))
