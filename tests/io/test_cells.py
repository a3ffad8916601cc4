import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from arhide.io import cells


def format_lines(*columns):
    return cells.join_columns(*columns, b"\n").decode().split("\n")[:-1]


@given(st.lists(st.integers(0, 10_001) | st.integers(0, 2**63 - 1), min_size=1))
def test_format_integers_matches_str(values):
    assert format_lines(cells.format_integers(np.array(values))) == list(map(str, values))


@given(st.lists(st.floats(0, 1) | st.floats(0, 1e5), min_size=1), st.integers(1, 8))
def test_format_decimals_rounds_to_precision(values, precision):
    lines = format_lines(*cells.format_decimals(np.array(values), precision))
    for text, value in zip(lines, values, strict=True):
        assert text == f"{float(text):.{precision}f}"
        assert abs(float(text) - value) <= 0.51 * 10**-precision


@given(st.lists(st.text("aÿ€ ", max_size=20), min_size=1, max_size=5), st.data())
def test_join_columns_removes_padding(labels, data):
    table = cells.build_lookup_table(dict(enumerate(labels)), len(labels) + 1)
    codes = st.integers(0, len(labels))
    rows = data.draw(st.lists(st.tuples(codes, codes), min_size=1))
    texts = [*labels, ""]
    expected = [f"<{texts[first]}{texts[second]}" for first, second in rows]
    assert format_lines(b"<", cells.format_codes(table, np.array(rows))) == expected
