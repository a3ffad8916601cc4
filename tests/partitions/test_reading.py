"""Reading the directories that Spark, polars, pandas and Dask write."""

import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import arhide
from tests.partitions.directories import (
    CRITERIA,
    JOB,
    SANITIZE,
    THRESHOLDS,
    UNEVEN_BOUNDS,
    assert_rejected,
    build_long_frame,
    draw_baskets,
    find_exposed_rules,
    read_baskets,
    read_files,
    write_directory,
    write_frame,
)

BASKETS = draw_baskets()
ITEMS = sorted({item for basket in BASKETS for item in basket})
LONG_FRAME = build_long_frame(dict(enumerate(BASKETS)))
BRDA = f"{SANITIZE} --method brda"
HIVE_KEY = "--transaction-column shop --transaction-column order_id"


def split_long_frame(frame=LONG_FRAME):
    return frame.filter(pl.col("order_id") < 200), frame.filter(pl.col("order_id") >= 200)


def assert_reads_all_baskets(data, **options):
    database = arhide.read(data, **options).database
    expected = {item: sum(item in basket for basket in BASKETS) for item in ITEMS}
    assert database.transaction_count == len(BASKETS)
    assert dict(zip(database.labels, database.counts.tolist(), strict=True)) == expected


def test_float_codes_in_one_partition_are_the_same_items(run_cli):
    codes = LONG_FRAME.with_columns(pl.col("item").replace_strict(ITEMS, range(len(ITEMS))))
    integers, floats = split_long_frame(codes)
    for suffix in "parquet", "csv":
        write_frame(f"{suffix}/0.{suffix}", integers)
        write_frame(f"{suffix}/1.{suffix}", floats.cast({"item": pl.Float64}))
    write_frame("single.parquet", codes)
    expected = run_cli(f"mine single.parquet {THRESHOLDS}").stdout
    assert run_cli(f"mine parquet {THRESHOLDS}").stdout == expected != ""
    # In a text file, codes are text.
    assert_rejected(run_cli(f"mine csv {THRESHOLDS}"), 'the item "0.0" and others "0"')


def test_dask_index_is_not_an_item():
    for index in 0, 1:
        rows = range(200 * index, 200 * index + 200)
        cells = {
            f"item{column}": [[*BASKETS[row], *[None] * 7][column] for row in rows]
            for column in range(1, 7)
        }
        columns = {"item0": [BASKETS[row][0] for row in rows], **cells, "__null_dask_index__": rows}
        write_frame(f"data/part.{index}.parquet", pl.DataFrame(columns))
    assert_reads_all_baskets("data", layout="baskets")


def write_spark_json(path, rows):
    """Write JSON Lines as Spark does, without the keys whose value is null."""
    lines = (json.dumps({key: row[key] for key in row if row[key] is not None}) for row in rows)
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines))


@pytest.mark.parametrize("coupon_partition", [0, 1], ids=["largest", "smallest"])
def test_json_partition_may_omit_a_column_of_nulls(run_cli, coupon_partition):
    frames = (
        LONG_FRAME.filter(pl.col("order_id") < 350),
        LONG_FRAME.filter(pl.col("order_id") >= 350),
    )
    for index, frame in enumerate(frames):
        coupon = "SPRING" if index == coupon_partition else None
        write_spark_json(
            f"data/part-{index}.json", frame.with_columns(coupon=pl.lit(coupon)).to_dicts()
        )
    assert_reads_all_baskets("data")
    without_coupon = arhide.read("data", where="coupon IS NULL").database
    assert without_coupon.transaction_count == [50, 350][coupon_partition]
    result = run_cli(f"{BRDA} --carry coupon")
    assert result.exit_code == 0, result.stderr
    assert b"SPRING" in read_files("release")[f"part-{coupon_partition}.json"]
    assert run_cli(f"evaluate data release {JOB}").exit_code == 0


def test_one_hot_json_partitions_may_have_different_keys():
    rows = [dict.fromkeys(basket, True) for basket in sorted(BASKETS, key=lambda b: "tea" in b)]
    write_spark_json("data/0.json", rows[:100])
    write_spark_json("data/1.json", rows[100:])
    assert_reads_all_baskets("data", layout="one-hot")


@pytest.mark.parametrize("is_stored", [False, True], ids=["spark", "polars"])
@pytest.mark.parametrize("layout", ["long", "one-hot"])
def test_hive_column_can_be_part_of_the_key(run_cli, layout, is_stored):
    for shop in 1, 2:
        baskets = dict(enumerate(BASKETS[shop - 1 :: 2]))
        frame = build_long_frame(baskets)
        if layout == "one-hot":
            flags = {item: [item in basket for basket in baskets.values()] for item in ITEMS}
            frame = pl.DataFrame({"order_id": list(baskets), **flags})
        write_frame(
            f"data/shop={shop}/0.parquet", frame.with_columns(shop=shop) if is_stored else frame
        )
    assert_reads_all_baskets("data", layout=layout, transaction_column=["shop", "order_id"])
    if layout == "long":
        assert_rejected(run_cli(SANITIZE), "add that column to --transaction-column")
    else:
        assert_reads_all_baskets("data", layout=layout, transaction_column="order_id")
    options = f"--layout {layout} {HIVE_KEY}"
    result = run_cli(f"{BRDA} {options} --edit-log edits.csv")
    assert result.exit_code == 0, result.stderr
    assert 'directory names contain the values of "shop"' in result.stderr
    assert (
        pl.read_parquet("release/shop=2/0.parquet").schema
        == pl.read_parquet("data/shop=2/0.parquet").schema
    )
    assert layout != "long" or pl.read_csv("edits.csv")["transaction"][0].startswith("1 / ")
    assert run_cli(f"evaluate data release {JOB} {options}").exit_code == 0


def test_key_needs_a_column_of_the_files(run_cli):
    write_directory("data", BASKETS, "long.csv")
    assert_rejected(
        run_cli(f"{BRDA} --transaction-column month"), "only columns of the directories"
    )


@pytest.mark.parametrize("is_stored", [False, True], ids=["spark", "polars"])
def test_ignored_hive_column_can_be_mined_but_not_released(run_cli, is_stored):
    for name, frame in zip(["Kim", "Lee"], split_long_frame(), strict=True):
        frame = frame.with_columns(customer=pl.lit(name)) if is_stored else frame
        write_frame(f"data/customer={name}/0.parquet", frame)
    assert_reads_all_baskets("data", ignore_column="customer")
    assert_rejected(run_cli(f"{BRDA} --ignore-column customer"), "--ignore-column customer cannot")


@pytest.mark.parametrize(
    "condition", ["order_id = max(order_id)", "count(item) OVER (PARTITION BY item) > 50"]
)
def test_where_rejects_aggregates_and_windows(run_cli, condition):
    write_directory("data", BASKETS, "long.csv")
    assert_rejected(run_cli(f"mine data {THRESHOLDS} --where", condition), "--where")


@pytest.mark.parametrize("suffix", ["dat", "long.csv"])
def test_ignored_item_may_be_the_only_item_of_a_partition(run_cli, suffix):
    write_directory("data", [*BASKETS, *[["bag"]] * 3], suffix, bounds=(0, 400, 403))
    assert_reads_all_baskets("data", ignore_item="bag")
    assert_rejected(run_cli(f"mine data {THRESHOLDS} --ignore-item eggz"), 'Did you mean "eggs"')


def test_partition_need_not_look_like_baskets_by_itself():
    baskets = sorted(BASKETS, key=len)
    single_count = sum(len(basket) == 1 for basket in baskets)
    write_directory("data", baskets, "baskets.csv", bounds=(0, single_count, 400))
    assert_reads_all_baskets("data")


@pytest.mark.parametrize(
    "suffix, name, content, message",
    [
        ("long.parquet", "x.parquet", b"PAR1\x15" + bytes(50), "x.parquet: "),
        ("dat.gz", "x.dat.gz", b"\x1f\x8b\x08", "x.dat.gz: the compressed data"),
        ("long.csv", "x.csv", "order_id,item,price / 7,tea,2", "different columns"),
        ("long.csv", "x.csv", "7,tea / 7,jam", "x.csv"),
        ("baskets.csv", "x.csv", "tea;jam;eggs x15 / tea;jam x15", "x.csv has another layout"),
    ],
)
def test_bad_partition_is_named(run_cli, write_file, suffix, name, content, message):
    write_directory("data", BASKETS, suffix)
    write_file(f"data/{name}", content)
    assert_rejected(run_cli(SANITIZE), message)


@pytest.mark.parametrize("elapsed_ns", [0, 10**9])
def test_partition_that_changes_during_the_run_is_rejected(elapsed_ns):
    dataset = arhide.read(write_directory("data", BASKETS))
    path = Path("data/month=0/part-1.dat")
    status = path.stat()
    path.write_text(path.read_text().replace("tea", "jam", 1))
    os.utime(path, ns=(0, status.st_mtime_ns + elapsed_ns))
    with pytest.raises(arhide.InputError, match=r"part-1.dat: this partition changed"):
        arhide.sanitize(dataset, "sensitive.txt", method="brda", **CRITERIA)


def test_dataset_is_read_again_only_with_other_options():
    dataset = arhide.read(write_directory("data", BASKETS, bounds=UNEVEN_BOUNDS))
    assert arhide.read(dataset) is dataset
    assert "tea" not in arhide.read(dataset, ignore_item="tea").database.labels


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_full_temporary_directory_is_named(run_cli, monkeypatch):
    write_directory("data", BASKETS)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda: open("/dev/full", "r+b"))  # noqa: SIM115
    assert_rejected(run_cli(SANITIZE), "TMPDIR")


def test_fimi_partitions_need_neither_polars_nor_dask():
    write_directory("data", BASKETS)
    blocked = "import sys; sys.modules.update(polars=None, dask=None, distributed=None)"
    command = [sys.executable, "-c", f"{blocked}; from arhide.cli.main import main; main()"]
    failed = subprocess.run([*command, *BRDA.split(), "--cluster", "local"], capture_output=True)
    assert failed.returncode == 2 and b'pip install "arhide[cluster]"' in failed.stderr
    subprocess.run([*command, *BRDA.split()], check=True, capture_output=True)
    assert not find_exposed_rules(read_baskets("release"))
