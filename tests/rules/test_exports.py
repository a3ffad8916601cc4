"""Rules as pandas (for mlxtend) and Spark print and save them."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from arhide import InputError
from tests.rules.helpers import read_rule_sets

RULES = [
    ({"whole milk", "cola (2)"}, {"ice tea"}),
    ({"ice", "tea"}, {"salt, coarse", "1"}),
    ({"cola (2)"}, {"2"}),
]
METRICS = ["antecedent support", "consequent support", "support", "confidence", "lift"]


@pytest.fixture
def frame():
    """The rules as mlxtend's `association_rules` returns them."""
    rows = [[*map(frozenset, rule), 0.5, 1e-9, 0.25, 1.0, float("inf")] for rule in RULES]
    return pd.DataFrame(rows, columns=["antecedents", "consequents", *METRICS])


def read_text(write_file, text):
    return read_rule_sets(write_file("rules", text.encode()))


def format_spark_table(rows, footer=""):
    """Return what `show` prints for `rows`, the first of which is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    border = "+" + "+".join("-" * width for width in widths) + "+"
    header, *lines = ("|" + "|".join(map(str.rjust, row, widths)) + "|" for row in rows)
    return "\n".join([border, header, border, *lines, border, footer])


def format_spark_list(items):
    return f"[{', '.join(sorted(items))}]"


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "records"])
def test_pandas_json_is_read(write_file, frame, orient, indent):
    assert read_text(write_file, frame.to_json(orient=orient, indent=indent)) == RULES


@pytest.mark.parametrize("orient", ["index", "split", "table"])
def test_other_pandas_json_is_rejected(write_file, frame, orient):
    with pytest.raises(InputError, match='needs "antecedent" and "consequent"'):
        read_text(write_file, frame.to_json(orient=orient))


@pytest.mark.parametrize("options", [{}, {"index": False}, {"line_width": 100}])
def test_pandas_listing_is_read(write_file, frame, options):
    assert read_text(write_file, frame.to_string(**options)) == RULES


def test_pandas_listing_of_itemsets_is_read(write_file, frame):
    itemsets = frame.assign(itemsets=frame["antecedents"])[["support", "itemsets"]]
    assert read_text(write_file, itemsets.to_string()) == [(set(), items) for items, _ in RULES]


def test_listing_of_pandas_2_is_read(write_file):
    text = "      antecedents consequents  lift\n0  (cola (2), tea)   (ice tea)   1.5\n"
    assert read_text(write_file, text) == [({"cola (2)", "tea"}, {"ice tea"})]


@pytest.mark.parametrize(
    "options", [{"max_rows": 2}, {"max_cols": 2}, {"max_colwidth": 25}, {"line_width": 50}]
)
def test_truncated_pandas_listing_is_rejected(write_file, frame, options):
    with pytest.raises(InputError, match=r"line \d.*not a complete row"):
        read_text(write_file, frame.to_string(**options))


def test_rule_below_pandas_listing_is_not_skipped(write_file, frame):
    with pytest.raises(InputError, match="line 5"):
        read_text(write_file, frame.to_string() + "\n1 ==> 2")


def test_spark_listing_is_read(write_file):
    rows = [[*map(format_spark_list, rule), "0.66"] for rule in RULES]
    text = format_spark_table([["antecedent", "consequent", "confidence"], *rows])
    assert read_text(write_file, text) == RULES
    assert read_text(write_file, format_spark_table([["items", "freq"], ["[1, 2]", "7"]])) == [
        (set(), {"1", "2"})
    ]


@pytest.mark.parametrize(
    "cell, footer", [("[whole milk, yogu...", ""), ("[tea]", "only showing top 1 row")]
)
def test_truncated_spark_listing_is_rejected(write_file, cell, footer):
    text = format_spark_table([["antecedent", "consequent"], [cell, "[1]"]], footer)
    with pytest.raises(InputError, match="not a complete row"):
        read_text(write_file, text)


@pytest.mark.parametrize("suffix", ["json", "parquet"])
def test_spark_directory_is_read(tmp_path, suffix):
    records = [{"antecedent": [*left], "consequent": [*right]} for left, right in RULES]
    for index, rows in enumerate([slice(0, 0), slice(0, 2), slice(2, 3)]):
        path = tmp_path / f"part-{index:05}.{suffix}"
        if suffix == "json":
            path.write_text("".join(json.dumps(record) + "\n" for record in records[rows]))
        else:
            pl.DataFrame(records)[rows].write_parquet(path)
        Path(tmp_path, f".{path.name}.crc").write_bytes(b"crc\0")
    (tmp_path / "_SUCCESS").touch()
    assert read_rule_sets(tmp_path) == RULES
    (tmp_path / "_temporary").mkdir()
    with pytest.raises(InputError, match="incomplete"):
        read_rule_sets(tmp_path)
