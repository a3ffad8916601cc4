"""Attribute data is recognised in every layout, so that the search replaces its values."""

from collections import Counter
from random import Random

import polars as pl
import pytest

import arhide
from tests.layouts.helpers import encode_csv, read


def draw_records(count=400):
    """Return records of five attributes, in which the second is mostly a copy of the first."""
    random = Random(0)
    rows = [random.choices("xyz", k=5) for _ in range(count)]
    return [
        [first, first if random.random() < 0.9 else second, *rest] for first, second, *rest in rows
    ]


def to_baskets(records):
    return [[value + name for value, name in zip(row, "abcde", strict=True)] for row in records]


def list_attribute_names(database):
    return sorted(
        "".join({database.labels[item][1] for item in items}) for items in database.attributes
    )


@pytest.mark.parametrize("layout", ["fimi", "baskets", "long", "one-hot"])
def test_release_of_attribute_data_has_no_short_rows(layout):
    baskets = to_baskets(draw_records())
    del baskets[7][3]  # a missing value
    labels = sorted({item for basket in baskets for item in basket})
    pairs = [(row, item) for row, basket in enumerate(baskets) for item in basket]
    rows = {
        "long": [("order", "item"), *Random(0).sample(pairs, len(pairs))],
        "one-hot": [labels, *([int(item in basket) for item in labels] for basket in baskets)],
    }.get(layout, baskets)
    dataset = read(encode_csv(rows, delimiter=" " if layout == "fimi" else ","), layout=layout)
    assert list_attribute_names(dataset.database) == [*"abcde"]
    result = arhide.sanitize(
        dataset, ["xa ==> xb"], min_support=0.1, min_confidence=0.8, effort="quick"
    )
    assert result.edits.removed
    assert Counter(map(len, result.baskets())) == {5: 399, 4: 1}


@pytest.mark.parametrize("layout", ["fimi", "baskets"])
def test_late_rare_values_are_assigned_by_position(layout):
    baskets = to_baskets(draw_records(30_000))
    baskets.insert(29_001, ["1a", "xb", "0c", "xd", "2e"])
    dataset = read(encode_csv(baskets, delimiter=" " if layout == "fimi" else ","), layout=layout)
    assert list_attribute_names(dataset.database) == [*"abcde"]


def test_dummy_columns_are_attributes_with_few_rows():
    frame = pl.DataFrame(draw_records(12), [*"abcde"], orient="row").to_dummies()
    assert len(read(frame).database.attributes) == 5


def test_baskets_of_one_length_are_not_attribute_data():
    random = Random(0)
    assert not read([random.sample(range(12), 4) for _ in range(500)]).database.attributes
