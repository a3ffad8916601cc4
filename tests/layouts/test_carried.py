"""Carried columns: their classification by value, and their cells in an edited release."""

from collections import Counter
from random import Random

import numpy as np
import polars as pl
import pytest

from arhide.layouts.frames import to_polars
from arhide.layouts.reading import read_release
from tests.layouts.helpers import get_bytes, read, render_notes, save_release, stage

PRICES = {"egg": 1, "fig": 2, "ham": 90, "jam": 3, "rye": 2, "tea": 4}
CARRY = "ref,who,line,qty,price"


def build_receipts(count=120):
    """Return the rows of a point-of-sale export, with a column of each kind."""
    random, rows = Random(0), []
    for bill in range(500, 500 + count):
        items = random.sample(sorted(PRICES), random.randint(2, 4))
        common = {"bill": bill, "who": f"c{random.randrange(30)}", "age": random.randint(18, 80)}
        rows += [
            common
            | {"line": 10 * rank, "item": item, "qty": random.randint(1, 3), "price": PRICES[item]}
            for rank, item in enumerate(items, 1)
        ]
    return pl.DataFrame(rows).with_row_index("ref", 9000)


RECEIPTS = build_receipts()


def build_moves(dataset, item="ham", count=20):
    database = dataset.database
    rows = database.tidlists[database.codes[item]]
    others = [row for row in range(database.transaction_count) if row not in rows]
    return [(row, item) for row in list(rows)[:count]], [(row, item) for row in others[-count:]]


@pytest.mark.parametrize(
    "expression",
    [
        (pl.col("qty") * pl.col("price")).sum().over("bill"),
        pl.len().over("bill"),
        pl.col("price").cum_sum().over("bill"),
        pl.format("{}-{}", "bill", "line"),
        pl.when(pl.col("line") == 10).then(pl.col("qty").sum().over("bill")),
    ],
    ids=["sum", "count", "running sum", "line code", "first row only"],
)
def test_total_is_recognised_by_its_values(expression):
    reasons = read(RECEIPTS.with_columns(x=expression), carry="x").unsupported_edits
    assert {*reasons} == {"remove", "replace", "move", "any"}
    assert '"x" sums, counts' in str(reasons["remove"])


def test_total_of_unlisted_prices_is_recognised():
    frame = RECEIPTS.group_by("bill").agg("item", x=pl.col("price").sum())
    assert "remove" in read(frame, carry="x").unsupported_edits


def test_name_alone_does_not_make_a_total():
    assert not read(RECEIPTS.rename({"age": "total"}), carry="total,who").unsupported_edits


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_moved_rows_retain_their_cells_and_positions_are_consecutive(tmp_path, file_format):
    before = RECEIPTS.drop("age")
    getattr(before, f"write_{file_format}")(path := tmp_path / f"data.{file_format}")
    dataset = read(path, carry=CARRY)
    assert {*dataset.unsupported_edits} == {"any", "replace"}
    release = stage(dataset, *build_moves(dataset), insertions_are_moves=True)
    after = getattr(pl, f"read_{file_format}")(get_bytes(release))
    assert after["item"].to_list() != before["item"].to_list()
    assert after["ref"].equals(before["ref"]) and after["bill"].is_sorted()
    assert Counter(after["item", "qty", "price"].rows()) == Counter(
        before["item", "qty", "price"].rows()
    )
    assert {*after["bill", "who"].rows()} == {*before["bill", "who"].rows()}
    for (bill,), basket in after.group_by("bill"):
        assert basket["line"].to_list() == list(range(10, 10 * len(basket) + 1, 10))
        others = pl.col("item") != "ham"
        assert basket.filter(others)["item"].equals(before.filter(others, bill=bill)["item"])


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("carry", [CARRY, "who,qty"])
def test_row_order_of_the_input_does_not_change_the_release(carry, shuffle):
    repeats = RECEIPTS[::7].with_columns(qty=pl.lit(9, pl.Int64), line=pl.col("line") + 40)
    frame = pl.concat([RECEIPTS, repeats]).drop("ref").with_row_index("ref")
    frame = frame.with_columns(who=pl.when(pl.col("line") == 10).then("who"))
    releases = set()
    for rows in (frame, frame.sort("item", "qty"), frame.sample(fraction=1, shuffle=True, seed=0)):
        dataset = read(rows, carry=carry)
        options = {"insertions_are_moves": True, "shuffle": shuffle, "seed": 5}
        releases.add(get_bytes(stage(dataset, *build_moves(dataset), **options)))
    assert len(releases) == 1


def test_inserted_row_gets_a_uniform_position():
    frame = pl.DataFrame(
        [
            (bill, line, item)
            for bill in range(300)
            for line, item in enumerate("ba" if bill % 2 else "ab", 1)
        ],
        ["bill", "line", "item"],
        orient="row",
    )
    dataset = read(frame, carry="line")
    release = to_polars(stage(dataset, insertions=[(row, "c") for row in range(300)]), dataset)
    counts = Counter(release.filter(item="c")["line"])
    assert sorted(counts) == [1, 2, 3] and min(counts.values()) > 70


@pytest.mark.parametrize(
    ("order", "has_exception"),
    [
        (["9", "10", "Fig", "egg", "ham"], True),
        (["ham", "egg", "Fig", "10", "9"], True),
        (["10", "9", "egg", "Fig", "ham"], True),
        (["egg", "10", "ham", "9", "Fig"], False),
    ],
    ids=["ascending", "descending", "as-text", "by-other-data"],
)
def test_inserted_rows_follow_the_item_order_of_the_positions(order, has_exception):
    random = Random(0)
    baskets = [sorted(random.sample(order, 3), key=order.index) for _ in range(60)]
    insertions = [(row, item) for row in range(30) for item in sorted({*order} - {*baskets[row]})]
    if has_exception:
        baskets[-1].reverse()
    rows = [
        (bill, line, item)
        for bill, basket in enumerate(baskets)
        for line, item in enumerate(basket, 1)
    ]
    dataset = read(pl.DataFrame(rows, ["bill", "line", "item"], orient="row"), carry="line")
    release = to_polars(stage(dataset, insertions=insertions), dataset)
    assert release.sort("bill", "line")["item"][:150].to_list() == order * 30


@pytest.mark.parametrize("convert", [pl.from_epoch, pl.Expr.abs], ids=["timestamp", "number"])
def test_time_of_each_row_allows_only_removal(convert):
    frame = RECEIPTS.with_columns(
        time=convert(1_700_000_000 + 600 * pl.col("bill") + pl.col("line"))
    )
    dataset = read(frame, carry="time")
    assert {*dataset.unsupported_edits} == {"any", "replace", "move"}
    after = to_polars(stage(dataset, build_moves(dataset)[0]), dataset)
    assert {*after.rows()} < {*frame.select(after.columns).rows()}


def test_repeated_rows_move_together():
    dataset = read("order,item,qty / 1,tea,1 / 1,jam,3 / 1,jam,2 / 2,egg,1 / 2,tea,4", carry="qty")
    release = stage(dataset, [(0, "jam")], [(1, "jam")], insertions_are_moves=True)
    assert b"1,tea,1\n2,egg,1\n2,jam,2\n2,jam,3\n" in get_bytes(release)


def test_only_carried_columns_are_released():
    dataset = read("order,line,item,day / 1,1,tea,Mo / 1,2,jam,Mo / 2,1,tea,Tu", carry="day")
    release = stage(dataset, [(0, "tea")], [(1, "jam")])
    assert get_bytes(release) == b"order,item,day\n1,jam,Mo\n2,jam,Tu\n2,tea,Tu\n"
    assert 'omits the column "line"' in render_notes(release)


def test_row_keys_sort_by_each_carried_column_of_the_transaction():
    dataset = read("order,item,n,qty / 1,a,10,1 / 1,b,10,2 / 2,a,9,1", carry="n,qty")
    carried = stage(dataset).row_keys.carried
    assert {name: keys.to_list() for name, keys in carried.items()} == {"n": [10, 9]}


@pytest.mark.parametrize("name", ["previous.csv", "previous.parquet", "previous.xlsx"])
def test_previous_rows_retain_their_values_and_types(tmp_path, name):
    frame = RECEIPTS.with_columns(
        price=(pl.col("price") + 0.5).cast(pl.Decimal(6, 2)), day=pl.col("bill").cast(pl.Date)
    )
    first = read(frame.filter(pl.col("bill") < 560), carry=f"{CARRY},day")
    first_release = stage(first, *build_moves(first, count=9), insertions_are_moves=True)
    dataset = read(frame, carry=f"{CARRY},day")
    previous = read_release(save_release(first_release, tmp_path / name), dataset)
    removal = (119, frame["item"][-1])
    release = stage(dataset, [removal], previous=previous, previous_rows=np.arange(60))
    before, after = to_polars(first_release, first), to_polars(release, dataset)
    assert after.schema == before.schema and after[: len(before)].equals(before)
    assert after["ref"].equals(frame["ref"][:-1])


def test_parquet_retains_types_and_csv_gains_them(tmp_path):
    frame = RECEIPTS.select(
        pl.col("bill").cast(pl.Int16), "item", price=pl.col("price") / 2, code=pl.lit("007")
    )
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_csv(tmp_path / "a.csv")
    for name, expected in (("a.parquet", frame), ("a.csv", frame.cast({"bill": pl.String}))):
        release = stage(read(tmp_path / name, carry="price,code"), output_name="b.pq")
        assert pl.read_parquet(get_bytes(release)).schema == expected.schema


def test_quantity_that_is_nearly_always_one_belongs_to_its_row():
    frame = RECEIPTS.with_columns(n=1 + (pl.col("ref") % 50 == 0))
    assert {*read(frame, carry="n").unsupported_edits} == {"any", "replace"}


def test_time_that_most_rows_share_is_taken_from_the_new_transaction():
    minutes = 10 * pl.col("bill") + (pl.col("line") == 40)
    dataset = read(RECEIPTS.with_columns(time=pl.from_epoch(60 * minutes)), carry="time")
    assert not dataset.unsupported_edits
    after = to_polars(stage(dataset, *build_moves(dataset), insertions_are_moves=True), dataset)
    assert (after["time"].dt.epoch("s") // 600).equals(after["bill"], check_names=False)
