import datetime
import sqlite3
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from arhide.errors import InputError
from arhide.io.table import read_table
from tests.io.tables import read_content

FRAME = pl.DataFrame(
    {
        "id": ["1", "2", "C3"],
        "quantity": pl.Series([10, 2, -1], dtype=pl.Int8),
        "price": [9.5, float("nan"), 100.0],
        "date": [datetime.date(2024, 3, day) for day in (1, 15, 20)],
        "the time": [datetime.datetime(2024, 3, 15, hour) for hour in (1, 12, 23)],
        "us_date": ["03/01/2024", "03/15/2024", "01/20/2025"],
        "paid": [True, False, True],
        "items.count": [1, 2, 3],
    }
)


@pytest.fixture(scope="module", params=["typed", "text"])
def table(request):
    return read_table(FRAME) if request.param == "typed" else read_content(FRAME.write_csv())


def select_rows(table, condition):
    return table.filter_rows(condition).row_mask.arg_true().to_list()


@pytest.mark.parametrize(
    ("condition", "expected_rows"),
    [
        ("Quantity > 9", [0]),
        ("id NOT LIKE 'C%' AND quantity < 10", [1]),
        ("quantity = '2'", [1]),
        ("price > '10'", [2]),
        ("price > 5", [0, 2]),
        ("NOT price > 50", [0]),
        ("(quantity - 2) / (quantity - 2) > 0", [0, 2]),
        ("quantity * quantity * quantity > 900", [0]),
        ("quantity * 4000000000 * 4000000000 > 0", [0, 1]),
        ("quantity IN (2, 10)", [0, 1]),
        ("quantity IN ('2')", [1]),
        ("id IN ('1', 'C3')", [0, 2]),
        ("date >= '2024-03-15'", [1, 2]),
        ("date >= DATE '2024-03-15'", [1, 2]),
        ("date BETWEEN '2024-03-02' AND '2024-03-15'", [1]),
        ("date IN ('2024-03-15')", [1]),
        ("date + INTERVAL '5 days' > '2024-03-20'", [2]),
        ("extract(day FROM date) = 20", [2]),
        ("\"the time\" >= '2024-03-15 12:00'", [1, 2]),
        ('"the time" > date', [0, 1]),
        ("strptime(us_date, '%m/%d/%Y') >= '2024-03-15'", [1, 2]),
        ("us_date = '03/15/2024'", [1]),
        ("pow(quantity, 30) > 1e20", [0]),
        ("paid", [0, 2]),
        ("NOT paid OR id = '1'", [0, 1]),
        ("paid = true", [0, 2]),
        ("id || 'x' = '2x'", [1]),
        ("items.count = 2", [1]),
        ("1 = 1", [0, 1, 2]),
    ],
)
def test_condition_compares_by_type(table, condition, expected_rows):
    assert select_rows(table, condition) == expected_rows


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("date >= 2024-03-15", "write a date as"),
        ("quantity >= 3/15/2024", "write a date as"),
        ("date >= 2024", "unlike types: date and number"),
        ("date >= '03/15/2024'", '"03/15/2024"'),
        ("us_date >= '03/15/2024'", "alphabetically"),
        ("us_date >= '2024-03-15'", "alphabetically"),
        ("date(us_date) >= '2024-03-15'", '"03/01/2024"'),
        ("date <> '03/15/2024'", '"03/15/2024"'),
        ("date < '2024-03-15 00:00Z'", "omit the time zone"),
        ("1 < quantity < 3", "unlike types: condition and number"),
        ("id > 0", 'number and text, such as "C3"'),
        ("id > '1'", "alphabetically"),
        ("date = max(date)", "aggregate"),
        ("quantity < count(*)", "aggregate"),
        ("quantity > corr(quantity, price)", "aggregate"),
        ("row_number() OVER (ORDER BY id) = 1", "window"),
        ("quantity IN (SELECT 2)", "subquery"),
        ("quantity > 1 price", '"price" follows the end'),
        ("quantity + 1", "wrong type: number"),
        ("quantity >", "SQL"),
        ("amount > 0", "no column"),
        ("id = 'z'", "no row"),
    ],
)
def test_invalid_condition_is_rejected(table, condition, message):
    with pytest.raises(InputError, match=message):
        table.filter_rows(condition)


def test_aggregate_is_rejected_for_single_row():
    with pytest.raises(InputError, match="aggregate"):
        read_table(FRAME[:1]).filter_rows("quantity > corr(quantity, price)")


@pytest.mark.parametrize(
    ("cells", "condition", "expected_rows"),
    [
        (["1,5", "10,25", "NA"], "a > 2", [1]),
        (["007", "7"], "a = '7'", [1]),
        (["10.0", "9"], "a = '10'", [0]),
        ([str(2**53), str(2**53 + 1)], f"a = {2**53 + 1}", [1]),
        (["apple", "pear"], "a < 'b'", [0]),
        (["2024-03-14 23:30:00 -0500", "2024-03-15 00:30:00 +0100"], "a < '2024-03-15'", [0]),
        (pl.Series([0.1, 0.2], dtype=pl.Float32), "a = 0.1", [0]),
        ([Decimal("0.10"), Decimal("0.20")], "a = 0.1", [0]),
        (pl.Series([2**64 - 1, 2**64 - 2], dtype=pl.UInt64), f"a = '{2**64 - 1}'", [0]),
        (pl.Series([1, 3], dtype=pl.UInt8), "a - 2 < 0", [0]),
        (pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])), "a < 'b'", [1]),
        (
            pl.Series([datetime.datetime(2024, 3, 15, 0, 30)]).dt.replace_time_zone("Asia/Tokyo"),
            "a >= '2024-03-15'",
            [0],
        ),
    ],
)
def test_cell_representations(cells, condition, expected_rows):
    assert select_rows(read_table(pl.DataFrame({"a": cells})), condition) == expected_rows


@pytest.mark.parametrize("cells", [["1,234", "5"], ["1.234", "1,5"], ["$5", "6"]])
def test_ambiguous_number_is_rejected(cells):
    with pytest.raises(InputError, match="number and text"):
        read_table(pl.DataFrame({"a": cells})).filter_rows("a > 2")


def test_value_does_not_overflow():
    frame = pl.DataFrame({"quantity": [12, None], "price": [4999, 1]}).cast(pl.Int16)
    assert read_table(frame).compute_values("quantity * price").to_list() == [12 * 4999, 0]


def test_value_rejects_division_by_zero(table):
    with pytest.raises(InputError, match="infinite"):
        table.compute_values("1 / (quantity - 2)")


def test_conditions_on_text_match_sqlite_on_numbers():
    random = np.random.default_rng(0)
    rows = [[random.choice([None, -2, 0, 3, 10, 25]) for _ in "abc"] for _ in range(60)]
    frame = pl.DataFrame(rows, dict.fromkeys("abc", pl.Int64), orient="row").with_row_index()
    table = read_content(frame.write_csv())
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (a, b, c)")
    connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
    for condition in [
        "a > b",
        "a + b <= c",
        "NOT (a = b OR c IS NULL)",
        "a NOT IN (0, 3)",
        "a BETWEEN b AND c",
        "coalesce(a, 7) > 5",
        "coalesce(a, b) > c",
        "coalesce(a, 0) + coalesce(b, 0) > c",
        "pow(a, 2) > 50",
        "abs(a - b) * 1.5 > c",
        "CASE WHEN a > 0 THEN b ELSE c END >= 10",
        "nullif(a, 3) > 0",
        "round(a * 0.33, 1) = 3.3",
        "a IS DISTINCT FROM b",
    ]:
        expected = connection.execute(f"SELECT rowid - 1 FROM t WHERE {condition}")
        assert select_rows(table, condition) == [row for (row,) in expected], condition
    connection.close()
