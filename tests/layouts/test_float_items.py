"""Version 0.2 wrote the item 9 of a float column as 9.0, and such rule files must still work."""

from pathlib import Path

import polars as pl
import pytest

# The orders from 60 on have the items 9 and 3, and they form the smaller partition.
ORDERS = pl.DataFrame(
    [(order, item) for order in range(80) for item in ((1.0, 2.0) if order < 60 else (9.0, 3.0))],
    schema=["order_id", "item"],
    orient="row",
)


@pytest.mark.parametrize("data", ["orders.parquet", "orders.jsonl", "partitions"])
def test_rule_file_may_name_a_float_item_with_its_fraction(run_cli, data):
    ORDERS.write_parquet("orders.parquet")
    ORDERS.write_ndjson("orders.jsonl")
    Path("partitions").mkdir()
    for index, partition in enumerate([ORDERS[:120], ORDERS[120:]]):
        partition.write_parquet(f"partitions/{index}.parquet")
    Path("rules.txt").write_text("9.0 ==> 3.0 #SUP: 20 #CONF: 1.0000 #LIFT: 4.000\n")

    result = run_cli(f"evaluate {data} {data} -s 10% -c 90% --sensitive rules.txt")

    assert result.exit_code == 1
    assert "9 ==> 3" in result.stdout
