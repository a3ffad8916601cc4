import csv
import io
import json
import random
from unittest.mock import patch

import pytest

import arhide
from arhide.rules import writer
from tests import oracle

BASKETS = [["tea", "oat milk"]] * 2 + [["tea"], ["jam"]]
AWKWARD_LABELS = ["=1+1", "-2", "@x", 'a "b"', "c,d", "é\\"]


def encode_text(table, output_format=None):
    return b"".join(writer.encode_results(table, output_format)).decode()


@pytest.mark.parametrize(
    "output_format, expected",
    [
        (None, 'tea ==> "oat milk" #SUP: 2 #CONF: 0.6667 #LIFT: 1.333\n'),
        ("fimi", 'tea ==> "oat milk" (2, 0.6667)\n'),
        (
            "csv",
            "antecedent,consequent,count,support,confidence,lift\n"
            '"tea","""oat milk""",2,0.50000000,0.666667,1.333333\n',
        ),
    ],
)
def test_rule_formats(output_format, expected):
    assert (
        encode_text(
            arhide.mine(BASKETS, min_count=2, min_confidence=0.5, lhs=["tea"]), output_format
        )
        == expected
    )


@pytest.mark.parametrize(
    "output_format, expected",
    [
        (None, '"oat milk" (2)\ntea (3)\n"oat milk" tea (2)\n'),
        ("spmf", '"oat milk" #SUP: 2\ntea #SUP: 3\n"oat milk" tea #SUP: 2\n'),
    ],
)
def test_itemset_formats(output_format, expected):
    assert encode_text(arhide.mine_itemsets(BASKETS, min_count=2), output_format) == expected


@pytest.mark.parametrize("support", ["0.1", "0.25", "0.5", "1"])
@pytest.mark.parametrize("seed", range(4))
def test_chunked_json_matches_oracle(seed, support):
    generator = random.Random(seed)
    baskets = [generator.sample(AWKWARD_LABELS, generator.randint(1, 6)) for _ in range(6)]
    mining = {"min_support": support, "min_confidence": "0.5"}
    with patch.object(writer, "_BYTES_PER_CHUNK", 4000):
        rules = json.loads(encode_text(arhide.mine(baskets, **mining), "json"))
        itemsets = json.loads(encode_text(arhide.mine_itemsets(baskets, **mining), "json"))
    assert {frozenset(row["items"]): row["count"] for row in itemsets} == oracle.mine_itemsets(
        baskets, support
    )
    expected = oracle.mine_rules(baskets, **mining)
    assert len(rules) == len(expected)
    for rule in rules:
        count, antecedent_count = expected[
            frozenset(rule["antecedent"]), frozenset(rule["consequent"])
        ]
        assert rule["count"] == count
        assert abs(rule["confidence"] - count / antecedent_count) < 1e-6


def test_no_csv_cell_starts_formula():
    rules = arhide.mine([AWKWARD_LABELS], min_count=1, min_confidence=1)
    _, *rows = csv.reader(io.StringIO(encode_text(rules, "csv")), strict=True)
    assert [f"{row[0]} ==> {row[1]}" for row in rows] == list(map(str, rules))
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)


def test_empty_result_is_valid_in_every_format():
    empty = arhide.mine_itemsets(BASKETS, min_count=9)
    assert encode_text(empty, "spmf") == encode_text(empty, "fimi") == ""
    assert encode_text(empty, "csv") == "items,count,support\n"
    assert json.loads(encode_text(empty, "json")) == []
