import pickle
import random
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arhide import InputError
from arhide.io import source
from tests.layouts.fimi.helpers import list_sets, read_text

FRAGMENTS = ["a", "7", "007", "é", "a-long-name-é", " ", "\t", "\n", "\r"]


@given(st.lists(st.sampled_from(FRAGMENTS)), st.integers(4, 20))
def test_parser_matches_python_split(fragments, chunk_bytes):
    text = "".join(["\na ", *fragments])
    with patch.object(source, "CHUNK_BYTES", chunk_bytes):
        dataset = read_text(text)
    lines = enumerate(map(str.split, text.splitlines()), 1)
    expected = {line_number: set(items) for line_number, items in lines if items}
    assert list_sets(dataset.database) == list(expected.values())
    assert dataset.line_numbers.tolist() == list(expected)


def test_file_of_many_chunks_is_parsed_on_threads():
    generator = random.Random(0)
    labels = [f"{'product-' * (number % 3)}{number}" for number in range(5000)]
    baskets = [generator.sample(labels, 5) for _ in range(5000)]
    with patch.object(source, "CHUNK_BYTES", 1 << 14):
        dataset = read_text("".join(" ".join(basket) + "\n" for basket in baskets))
    assert list_sets(dataset.database) == list(map(set, baskets))


@pytest.mark.parametrize(
    "text, expected",
    [
        ("#a\n%b\n@c\n1 2\n", [{"1", "2"}]),
        ("# a comment\n#sale tea\n@home\n", [{"#sale", "tea"}, {"@home"}]),
        ("@ a note\n#hide a ==> b\n%hide a -> b\n@hide a → b\n#pay=>5 a\n", [{"#pay=>5", "a"}]),
        ("@ITEM=1=oat milk\n@ITEM=2=cafe\u0301\n1 2 3\n", [{"oat milk", "café", "3"}]),
    ],
)
def test_comments_and_item_names(text, expected):
    assert list_sets(read_text(text).database) == expected


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no transactions"),
        (" \n\n", "no transactions"),
        ("a " + "b" * 1001, "1,000 bytes"),
        ("@ITEM=1=tea\n@ITEM=2=tea\n1 2", "one number and one name"),
        ("@ITEM=1=2\n1 2", '"2" is an item, and also the name of another'),
    ],
)
def test_invalid_data_is_rejected(text, message):
    with pytest.raises(InputError, match=f"^data: .*{message}"):
        read_text(text)


@pytest.mark.parametrize(
    "text, message",
    [
        ("a b\na\xa0b\n", r"U\+00A0"),
        ("a b\na,b\n", "'a,b'"),
        ("My baskets\n" + "1 2\n" * 5, "above lines of numbers"),
    ],
)
def test_doubtful_text_requires_explicit_layout(text, message):
    with pytest.raises(InputError, match=f'{message}.*layout="fimi"'):
        read_text(text, layout=None)
    assert read_text(text).database.transaction_count == text.count("\n")


def test_ignored_items_keep_line_numbers():
    dataset = read_text("@ITEM=1=bag\n1 2\n1\n\n3 4\n", ignore_item=["1", "4", "9"])
    assert list_sets(dataset.database) == [{"2"}, {"3"}]
    assert (dataset.line_numbers.tolist(), dataset.ignored_items) == ([2, 5], {"1", "4"})


def test_attributes_are_detected_after_ignoring_items():
    rows = (f"size={row % 2} colour={row % 3}{' x y z' * (row < 2)}\n" for row in range(12))
    text = "".join(rows)
    assert not read_text(text).database.attributes
    assert read_text(text, ignore_item=[*"xyz"]).database.attributes == [[0, 1, 2], [3, 4]]


def test_dataset_can_be_pickled():
    dataset = pickle.loads(pickle.dumps(read_text("1 2\n2\n")))
    assert b"".join(dataset.iter_bytes()) == b"1 2\n2\n"
