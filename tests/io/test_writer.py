import datetime
import io
import pickle
from dataclasses import replace
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arhide.io.dialect import Dialect
from arhide.io.frames import to_pandas, to_polars
from arhide.io.table import read_table
from arhide.io.values import concat_columns, format_labels, make_categorical
from arhide.io.writer import stage_table, write_table
from tests.io.tables import read_content, rewrite_table

FORMATS = ["csv", "tsv", "parquet", "xlsx", "jsonl"]
TYPED = pl.DataFrame(
    {
        "code": ["007", "=1+1", "{=A1}"],
        "count": [1, None, 3],
        "price": [1.5, 2.25, 3.0],
        "flag": [True, False, True],
        "day": [datetime.date(2024, 3, day) for day in (1, 2, 3)],
    }
)


@pytest.mark.parametrize("file_format", ["parquet", "xlsx"])
def test_types_survive(file_format):
    table = pickle.loads(pickle.dumps(stage_table(TYPED, Dialect(file_format))))
    assert table.frame.schema == TYPED.schema
    assert read_table(table.source).frame.equals(TYPED)


@pytest.mark.parametrize("file_format", FORMATS)
def test_bytes_depend_only_on_values(file_format):
    encoded = TYPED.reverse().cast({"code": make_categorical()}).reverse()
    contents = {
        write_table(frames, Dialect(file_format)).read_bytes()
        for frames in (TYPED, encoded, TYPED.iter_slices(2))
    }
    assert len(contents) == 1


def test_encoded_text_has_no_excluded_value_in_parquet():
    frame = pl.DataFrame({"item": pl.Series(["excluded", "tea"], dtype=make_categorical())})
    content = write_table(frame[1:], Dialect("parquet")).read_bytes()
    items = pq.read_table(io.BytesIO(content), read_dictionary=["item"])["item"]
    assert items.chunk(0).dictionary.to_pylist() == ["tea"]
    assert pl.read_parquet(content).schema == {"item": pl.String}


@pytest.mark.parametrize("file_format", FORMATS)
def test_labels_survive(file_format):
    frame = TYPED.with_columns(
        binary=pl.Series([b"\xff" * 16, b"tea", b"\0"]),
        time=pl.Series([datetime.datetime(2024, 3, 1, hour) for hour in range(3)]),
        duration=pl.Series([datetime.timedelta(days) for days in range(3)]),
        struct=pl.Series([{"hash": b"\xff", "day": datetime.date(2024, 3, 1)}, None, None]),
    )
    frame = frame.hstack(frame.reverse().select(pl.all().name.suffix(" 2")))
    written = stage_table(frame, Dialect(file_format)).frame
    assert [format_labels(cells).to_list() for cells in written] == [
        format_labels(cells).to_list() for cells in frame
    ]


@pytest.mark.parametrize("file_format", FORMATS)
def test_column_names_are_not_patterns(file_format):
    frame = pl.DataFrame({"^b.*$": ["x"], "bb": ["y"], "*": ["z"]})
    table = read_content(rewrite_table(read_table(frame), f"a.{file_format}"))
    assert (table.sample[0].raw_cells, table.frame[[0]].rows()) == (frame.columns, frame.rows())


@pytest.mark.parametrize("file_format", ["csv", "parquet", "xlsx"])
def test_frame_without_rows_keeps_its_header(file_format):
    assert stage_table(TYPED.clear(), Dialect(file_format)).first_row == TYPED.columns


@pytest.mark.parametrize("file_format", ["parquet", "xlsx", "jsonl"])
def test_text_becomes_numbers_only_where_requested_and_exact(file_format):
    table = read_content("Sales;;\na;b;c\n7;007;1,5\n8;1;2\n")
    dialect = table.get_dialect(f"a.{file_format}", numeric_columns=["b", "c"])
    assert stage_table(table.frame, dialect).frame.rows() == [("7", "007", 1.5), ("8", "1", 2.0)]


def test_decimal_mark_applies_to_numbers_alone():
    frame = pl.DataFrame({"a": [1.5, None], "b": ["1.5", ""]})
    dialect = Dialect(separator=";", decimal_mark=",", has_header=False)
    assert write_table(frame, dialect).read_text() == "1,5;1.5\n;\n"


def test_lists_are_json_unless_dialect_is_ragged():
    frame, dialect = pl.DataFrame({"items": [["a,b", "c"], ["d"]]}), Dialect(has_header=False)
    ragged = replace(dialect, is_ragged=True)
    assert write_table(frame, dialect).read_text() == '"[""a,b"",""c""]"\n"[""d""]"\n'
    assert write_table(frame, ragged).read_text() == '"a,b",c\nd\n'
    assert write_table(frame, replace(ragged, format="jsonl")).read_text() == '["a,b","c"]\n["d"]\n'
    workbook = stage_table(frame, replace(ragged, format="xlsx"))
    assert workbook.frame.rows() == [("a,b", "c"), ("d", None)]


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pa.table, pl.DataFrame, pl.LazyFrame])
def test_frames_of_each_library_are_read(make_frame):
    columns = {"a": [1, 2], "^b$": ["x", None]}
    table = read_table(make_frame(columns))
    assert to_polars(table.frame, table.dialect).to_dict(as_series=False) == columns


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(2), pd.Index([7, 9], name="invoice"), pd.Index(["a", "b"])]
)
def test_pandas_labels_types_and_index_survive(index):
    columns = {
        5: [True, False],
        "count": pd.array([None, 2**53 + 1], "Int64"),
        "size": pd.Categorical(["S", "L"], ["S", "L"], ordered=True),
        "mixed": pd.array([7, "A2"], object),
        "time": pd.to_datetime(["2025-03-01T10:00+05:30"] * 2),
        "day": [datetime.date(2024, 3, 1)] * 2,
        "items": [["tea"], []],
    }
    frame = pd.DataFrame(columns, index=index)
    table = read_table(frame)
    pd.testing.assert_frame_equal(to_pandas(table.frame, table.dialect), frame)
    written = pd.read_parquet(io.BytesIO(rewrite_table(table, "a.parquet")))
    pd.testing.assert_index_equal(written.index, index)


def test_returned_frames_have_no_unused_category():
    table = read_table(pd.DataFrame({"item": pd.Categorical(["excluded", "tea"])}))
    assert to_pandas(table.frame[1:], table.dialect)["item"].cat.categories.tolist() == ["tea"]
    frame = pl.DataFrame({"item": pl.Series(["tea", "jam"], dtype=pl.Enum(["tea", "x", "jam"]))})
    assert to_polars(frame, Dialect()).dtypes == [pl.Enum(["tea", "jam"])]


def test_whole_float_has_label_of_integer():
    assert format_labels(pl.Series([9.0, 9.5, 90.0, None])).to_list() == ["9", "9.5", "90", ""]


@pytest.mark.parametrize("file_format", FORMATS)
def test_concat_columns_restores_types_that_a_format_lost(file_format):
    frame = TYPED.with_columns(
        money=pl.Series([Decimal("1.50"), Decimal("2.00"), None]),
        single=pl.Series([0.1, 2, 3], dtype=pl.Float32),
        time=pl.Series([datetime.datetime(2024, 3, 1, hour) for hour in range(3)]),
        category=pl.Series(["a", "b", None], dtype=pl.Enum(["b", "a"])),
        nested=pl.Series([[1], [], [2, 3]]),
    ).with_columns(zoned=pl.col("time").dt.replace_time_zone("Europe/Paris"))
    for previous, cells in zip(stage_table(frame, Dialect(file_format)).frame, frame, strict=True):
        result = concat_columns([previous, cells])
        assert (result.dtype, result.to_list()) == (cells.dtype, cells.to_list() * 2)
