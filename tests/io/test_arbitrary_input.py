"""Any text gives a result or an InputError. The fixed examples were found by fuzzing."""

from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arhide.errors import InputError
from arhide.io.dialect import Dialect
from arhide.io.source import Source
from arhide.io.writer import stage_table
from arhide.layouts.indexing import build_database
from arhide.layouts.options import LAYOUTS, ReadOptions
from arhide.layouts.reading import read_dataset
from arhide.rules.files import parse_rule_text
from arhide.rules.parser import RuleParser
from arhide.rules.resolver import ItemResolver

DATA_FRAGMENTS = [*',,;\t  ""\n\n\r01a#\xa0é', "order", "item", "true", "sep=;\n", "@ITEM=1="]
RULE_FRAGMENTS = [*" ,\"'{}()[]#\n12", "==>", "<-", "a b", "antecedent,consequent\n", "frozenset"]


def build_texts(fragments):
    return st.lists(st.sampled_from(fragments), max_size=30).map("".join)


def read_text(text, options):
    return read_dataset(Source.from_bytes("data", [text.encode()]), options)


def parse_rules(text, items):
    return parse_rule_text("rules", text, RuleParser(ItemResolver(build_database([items]))))


@given(build_texts(DATA_FRAGMENTS), st.sampled_from([None, *LAYOUTS]))
@settings(max_examples=200)
def test_data_is_rejected_or_has_no_empty_transaction(text, layout):
    with suppress(InputError):
        database = read_text(text, ReadOptions(layout)).database
        assert all(database.to_baskets())


@given(build_texts(RULE_FRAGMENTS))
@settings(max_examples=200)
def test_rules_are_rejected_or_have_a_consequent(text):
    with suppress(InputError):
        rules = parse_rules(text, ["1", "2", "a", "b", "a b", "#1"])
        assert all(rule.consequent for rule in rules if rule)


@pytest.mark.parametrize(
    "text",
    ["a -> " * 1900, '"' * 9001, "a " * 4000 + "c", "a " * 9000, "(" * 9000 + ")"],
    ids=["arrows", "quotes", "unknown item", "items", "brackets"],
)
@pytest.mark.parametrize("prefix", ["", "antecedent,consequent\nb,", '[{"items":'])
def test_huge_rule_is_rejected(prefix, text):
    with pytest.raises(InputError):
        list(parse_rules(prefix + text, ["a", "b", "a a"]))


def test_row_without_carried_column_is_located():
    options = ReadOptions("long", transaction_column="1", item_column="2", carry="3")
    with pytest.raises(InputError, match="line 2: this row has 2 cells"):
        read_text("1,a,x\n1,b\n2,a\n2,b\n", options)


def test_staged_cell_is_never_a_declaration_of_the_separator():
    frame = pl.DataFrame({"column1": ["sep=;", "x"]})
    assert stage_table(frame, Dialect(has_header=False)).frame.equals(frame)
