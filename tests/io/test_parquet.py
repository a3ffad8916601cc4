import datetime
import io
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arhide.errors import InputError
from arhide.io.dialect import Dialect
from arhide.io.writer import write_table
from tests.io.tables import read_content, rewrite_table


def write_parquet(columns, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "unused",
    [
        pa.array([b"\xfc\xcd"]),
        pa.array([{"ends": 253_402_560_000_000}], pa.struct([("ends", pa.timestamp("ms"))])),
        pa.array([[{"hash": b"\xff"}]]),
        pa.array([2**63 - 1], pa.timestamp("us")),
        pa.array([2**31 - 1], pa.date32()),
        pa.array([0], pa.timestamp("us", "+05:30")),
        pa.array([Decimal(1)], pa.decimal256(50, 2)),
        pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        pa.array(["{}"], pa.json_()),
        pa.array([datetime.timedelta(1)]),
        pa.nulls(1),
    ],
    ids=lambda column: str(column.type),
)
def test_unused_column_is_never_an_error(unused, capfd):
    table = read_content(write_parquet({"order": [7], "unused": unused, "item": ["tea"]}))
    assert table.sample_rows[0][::2] == ["7", "tea"]
    assert [column.labels[0] for column in table.read_encoded([0, 2])] == ["7", "tea"]
    assert not capfd.readouterr().err  # polars prints its panics


def test_page_with_wrong_checksum_is_rejected():
    options = {"write_page_checksum": True, "compression": "none", "write_statistics": False}
    content = write_parquet({"item": ["flour"]}, **options).replace(b"flour", b"floor")
    with pytest.raises(InputError, match="checksum"):
        read_content(content).read_columns([0])


def test_truncated_file_is_rejected():
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read_content(write_parquet({"a": [1]})[:-20])


def test_uuid_labels_are_canonical_text():
    ids = [uuid.UUID(int=number << 100 | 255) for number in (1, 1, 2)]
    table = read_content(write_parquet({"id": pa.array([value.bytes for value in ids], pa.uuid())}))
    (column,) = table.read_encoded([0])
    assert column.labels.gather(column.codes).to_list() == list(map(str, ids))
    assert rewrite_table(table, "a.csv").decode().split() == ["id", *map(str, ids)]


def test_fractional_offset_is_read_as_local_time():
    table = read_content(write_parquet({"time": pa.array([0], pa.timestamp("us", "+05:30"))}))
    assert table.frame.item() == datetime.datetime(1970, 1, 1, 5, 30)


def test_int96_is_written_in_microseconds_with_its_dates():
    times = [datetime.datetime(2026, 1, 1, 1), datetime.datetime(9999, 12, 31)]
    content = write_parquet({"time": times}, use_deprecated_int96_timestamps=True)
    written = pq.read_table(io.BytesIO(rewrite_table(read_content(content))))["time"]
    assert (written.type, written.to_pylist()) == (pa.timestamp("us"), times)


def test_real_nanoseconds_are_retained():
    times = pa.array([1_000_000_001], pa.timestamp("ns"))
    content = rewrite_table(read_content(write_parquet({"time": times})))
    assert pq.read_table(io.BytesIO(content))["time"].chunk(0) == times


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2),
        pd.Index([7, 9], name="invoice"),
        pd.RangeIndex(2300, 2320, 10, name="invoice"),
        pd.Index(["a", "b"]),
        pd.MultiIndex.from_tuples([("x", 1), ("y", 1)], names=["shop", "receipt"]),
    ],
)
def test_pandas_types_and_index_survive(index):
    columns = {
        "customer": pd.array([None, 39], "Int64"),
        "flag": pd.array([True, None], "boolean"),
        "product": pd.Categorical(["jam", "tea"]),
        "time": pd.to_datetime(["2025-03-01", "2025-03-02"]).tz_localize("Europe/Paris"),
        "price": [Decimal("14.24"), Decimal("1.50")],
    }
    frame = pd.DataFrame(columns, index=index)
    content = rewrite_table(read_content(frame.to_parquet()))
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(content)), frame)


@pytest.mark.parametrize("name", ["__index_level_0__", "__null_dask_index__"])
def test_stored_row_numbers_are_not_a_column(name):
    assert read_content(write_parquet({"item": ["tea"], name: [4]})).names == ["item"]


def test_metadata_has_no_excluded_column_or_attribute():
    frame = pd.DataFrame({"item": ["tea"], "diagnosis": [1]}, index=pd.Index([1], name="patient"))
    frame.attrs["comment"] = "confidential"
    table = read_content(frame.to_parquet())
    content = rewrite_table(table, frame=table.frame.select("item"))
    assert not any(word in content for word in (b"diagnosis", b"patient", b"confidential"))
    assert pd.read_parquet(io.BytesIO(content)).columns.tolist() == ["item"]


@pytest.mark.parametrize("dtype", [pl.Enum(["tea", "excluded", "jam"]), pl.Categorical])
@pytest.mark.parametrize("nesting", ["flat", "list", "struct"])
def test_excluded_value_is_in_no_category_list(dtype, nesting):
    item = pl.col("item")
    nested = {"flat": item, "list": pl.concat_list(item), "struct": pl.concat_list(pl.struct(item))}
    frame = pl.DataFrame({"item": pl.Series(["excluded", "jam", "tea"], dtype=dtype)})
    frame = frame.select(nested[nesting])[1:]
    written = pq.read_table(io.BytesIO(write_table(frame, Dialect("parquet")).read_bytes()))
    assert written.to_pydict() == frame.to_dict(as_series=False)
    assert "dictionary" in str(written.schema)
    assert "excluded" not in f"{written['item']}{written.schema.serialize().to_pybytes()}"
