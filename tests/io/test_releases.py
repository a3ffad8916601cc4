"""File formats and cell types through the command line, from the original to its release."""

import datetime
import gzip
from compression import zstd
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from arhide.io.dialect import Dialect
from arhide.io.table import read_table
from arhide.io.writer import write_table

HIDE = "-s 10% -c 60% --sensitive rules.txt --method brda"


@pytest.fixture
def orders(write_file):
    """A long table of 60 orders, in which flour implies yeast."""
    write_file("rules.txt", "flour ==> yeast")
    random, rows = np.random.default_rng(0), []
    for order in range(60):
        items = random.choice(["salt", "basil", "oil", "tea", "jam"], 2, replace=False).tolist()
        items += ["flour", "yeast"] * bool(random.random() < 0.4)
        day = datetime.date(2026, 1, 1) + datetime.timedelta(order)
        rows += [(100 + 3 * order, item, day, Decimal(len(item)) / 2) for item in items]
    schema = {"order": pl.Int64, "item": pl.String, "date": pl.Date, "price": pl.Decimal(6, 2)}
    return pl.DataFrame(rows, schema, orient="row")


@pytest.fixture
def run_ok(run_cli):
    def run(command):
        result = run_cli(command)
        assert result.exit_code == 0, result.stderr
        return result

    return run


@pytest.mark.parametrize(
    ("name", "decompress"), [("R.CSV.GZ", gzip.decompress), ("r.csv.ZST", zstd.decompress)]
)
def test_compressed_input_and_output(orders, run_ok, name, decompress):
    Path("data.zst").write_bytes(zstd.compress(orders.write_csv().encode()))
    run_ok(f"sanitize data.zst {HIDE} -o {name}")
    assert decompress(Path(name).read_bytes()).startswith(b"order,item\n100,")
    run_ok(f"evaluate data.zst {name} -s 10% -c 60% --sensitive rules.txt")


def test_ignored_item_is_not_a_category_of_the_release(orders, run_ok):
    orders.cast({"item": pl.Enum(orders["item"].unique().sort())}).write_parquet("data.parquet")
    run_ok(f"sanitize data.parquet {HIDE} --ignore-item basil -o release.parquet")
    categories = pl.read_parquet("release.parquet")["item"].dtype.categories
    assert categories.to_list() == ["flour", "jam", "oil", "salt", "tea", "yeast"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
def test_wide_one_hot_table_with_a_column_named_like_a_pattern(orders, run_ok, suffix):
    names = ["^b.*$", *(f"rare {index}" for index in range(40))]
    rare = pl.DataFrame({"order": orders["order"].unique().sort()[: len(names)], "item": names})
    pairs = pl.concat([orders.select("order", "item"), rare])
    baskets = pairs.group_by("order", maintain_order=True).agg("item")["item"].to_list()
    items = pairs["item"].unique(maintain_order=True).to_list()
    rows = [
        ",".join(items),
        *(",".join("01"[item in basket] for item in items) for basket in baskets),
    ]
    Path("data.csv").write_text("\n".join(rows))
    run_ok(f"sanitize data.csv {HIDE} -o release.{suffix}")
    assert read_table(f"release.{suffix}").sample[0].raw_cells == items
    assert "^b.*$" in run_ok(f"mine release.{suffix} -s 1% -c 100% --max-length 2").stdout


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_previous_release_in_another_format(orders, run_ok, suffix):
    orders.filter(pl.col("order") < 190).write_parquet("first.parquet")
    orders.write_parquet("all.parquet")
    options = "-s 10% -c 60% --sensitive rules.txt --effort quick --carry date,price"
    run_ok(f"sanitize first.parquet {options} -o previous.{suffix}")
    run_ok(f"sanitize all.parquet {options} --previous previous.{suffix} -o release.{suffix}")
    previous, release = (read_table(f"{name}.{suffix}").frame for name in ("previous", "release"))
    assert release.schema == previous.schema
    assert release.head(previous.height).equals(previous)


def test_workbook_codes_keep_their_cell_types(orders, run_ok):
    codes = {"salt": 40128, "basil": 40107}
    frame = orders.select("order", pl.col("item").replace({key: str(codes[key]) for key in codes}))
    typed_values = {"item": {str(code): code for code in codes.values()}}
    Path("data.xlsx").write_bytes(
        write_table(frame, Dialect("xlsx", typed_values=typed_values)).read_bytes()
    )
    run_ok(f"sanitize data.xlsx {HIDE} -o release.xlsx")
    assert read_table("release.xlsx").dialect.typed_values == typed_values


def test_where_rejects_unquoted_date(orders, run_cli):
    orders.write_csv("data.csv")
    result = run_cli("mine data.csv -s 10% -c 60% --where date>=2026-01-15")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--where" in result.stderr
