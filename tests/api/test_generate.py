import gzip
from collections import Counter
from itertools import combinations
from statistics import mean, pstdev

import pytest

from arhide.api.generate import generate
from arhide.errors import InputError


@pytest.fixture
def generate_rows(tmp_path):
    def generate_and_read(*arguments, **options):
        generate(tmp_path / "baskets.dat", *arguments, **options)
        return read_rows(tmp_path / "baskets.dat")

    return generate_and_read


def read_rows(path):
    return [list(map(int, line.split())) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("transactions", "items", "length", "options"),
    [
        (20_000, 1000, 10, {}),
        (5000, 1, 1, {}),
        (5000, 1000, 1, {}),
        (5000, 500, 2.5, {}),
        (5000, 100, 40, {"pattern_length": 10}),
        (5000, 1000, 6, {"patterns": 10}),
        (5000, 200_000, 20, {"pattern_length": 20}),
        (300, 100_000, 1000, {}),
    ],
)
def test_baskets_match_parameters(generate_rows, transactions, items, length, options):
    rows = generate_rows(transactions, items=items, length=length, **options)
    assert len(rows) == transactions
    assert all(row and row == sorted(set(row)) and 0 <= row[0] <= row[-1] < items for row in rows)
    assert mean(map(len, rows)) == pytest.approx(length, rel=0.03)


def test_seed_determines_baskets_and_more_rows_append(generate_rows):
    rows = generate_rows(25_000, seed=3)
    assert generate_rows(12_000, seed=3) == rows[:12_000]
    assert generate_rows(1, seed=3) == rows[:1]
    assert generate_rows(10, seed=4) != rows[:10]
    assert len(set(map(tuple, rows))) > 20_000  # a block has about 10,000, and none repeats


def test_gzip_output_has_same_content(tmp_path):
    generate(tmp_path / "a.dat", 100)
    generate(tmp_path / "a.dat.gz", 100)
    assert (
        gzip.decompress((tmp_path / "a.dat.gz").read_bytes()) == (tmp_path / "a.dat").read_bytes()
    )


def compute_statistics(rows):
    items = Counter(item for row in rows for item in row)
    pairs = Counter(pair for row in rows for pair in combinations(row, 2))
    return {
        "spread of lengths": pstdev(map(len, rows)),
        "items in use": len(items),
        "items in 1%": sum(count >= len(rows) / 100 for count in items.values()),
        "commonest item": max(items.values()),
        "pairs in 0.25%": sum(count >= len(rows) / 400 for count in pairs.values()),
    }


def test_defaults_resemble_ibm_file(generate_rows, public_data):
    reference = read_rows(public_data("T10I4D100K.dat"))[:20_000]
    assert compute_statistics(generate_rows(20_000)) == pytest.approx(
        compute_statistics(reference), rel=0.2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transactions": 0}, "`transactions` .* got 0"),
        ({"items": 10**9}, "`items` must be from 1 to 10,000,000"),
        ({"length": float("nan")}, "`length` .* got nan"),
        ({"patterns": 0}, "`patterns` .* got 0"),
        ({"pattern_length": 0.5}, "`pattern_length` .* got 0.5"),
        ({"seed": -1}, "`seed` .* got -1"),
        ({"items": 5}, "not 10. Raise `items`"),
        ({"patterns": 1}, "not 10. Raise `items` or `patterns`"),
        ({"length": 2, "pattern_length": 20}, "not 2. Lower `pattern_length`"),
    ],
)
def test_invalid_parameters_write_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        generate(tmp_path / "baskets.dat", **options)
    assert not list(tmp_path.iterdir())
