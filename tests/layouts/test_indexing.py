from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arhide import LimitError
from arhide.layouts import indexing
from arhide.layouts.indexing import TidlistBuilder, TokenInterner

# Strings that share their first eight or sixteen bytes, and then differ.
FRAGMENTS = st.sampled_from([b"12345678", b"1234", b"1", "é".encode()])
TOKENS = st.lists(FRAGMENTS, max_size=5).map(b"".join)
PAIRS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9) | st.integers(0, 2**31 - 2)))


@given(st.lists(st.lists(TOKENS, min_size=1), min_size=1, max_size=3))
def test_ids_are_equal_exactly_for_equal_tokens(batches):
    interner, ids = TokenInterner(), []
    for batch in batches:
        lengths = np.array(list(map(len, batch)))
        ids += interner.intern_tokens(b"".join(batch), lengths.cumsum() - lengths, lengths).tolist()
    expected, tokens = [token for batch in batches for token in batch], interner.list_tokens()
    assert [tokens[token_id] for token_id in ids] == expected
    assert len(set(ids)) == len(set(expected))


@given(st.lists(PAIRS, max_size=4))
def test_builder_accepts_pairs_in_any_order(batches):
    labels, builder, expected = ["b", "a", None, "b"], TidlistBuilder(), {}
    with patch.multiple(indexing, _MIN_PAIRS_PER_FLUSH=3, _MIN_PAIRS_PER_ITEM=0):
        for batch in batches:
            builder.add_cells(*np.array(batch, np.int64).reshape(-1, 2).T)
            for item_id, row in batch:
                expected.setdefault(labels[item_id], set()).add(row)
    expected.pop(None, None)
    database = builder.build_database(labels, 2**31 - 1)
    assert dict(zip(database.labels, map(set, database.tidlists), strict=True)) == expected


def test_builder_rejects_too_many_transactions():
    builder = TidlistBuilder()
    builder.add_cells(np.array([0]), np.array([2**31 - 1]))
    with pytest.raises(LimitError, match="2,147,483,647 transactions"):
        builder.build_database(["a"], 2**31)
