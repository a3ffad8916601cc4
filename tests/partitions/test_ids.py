"""Finding a transaction that has rows in two partitions."""

import random

import polars as pl
import pytest

import arhide
from arhide.partitions import ids
from tests.partitions.directories import (
    SANITIZE,
    assert_rejected,
    draw_baskets,
    write_partition,
)


def compute_reference_hash(text):
    """The definition of `hash_strings`, in Python's integers."""
    content, multiplier = text.encode(), 0x9E3779B97F4A7C15
    state = len(content) * multiplier % 2**64
    for offset in range(0, len(content), 8):
        state = (
            (state ^ int.from_bytes(content[offset : offset + 8], "little")) * multiplier % 2**64
        )
        state ^= state >> 32
    return state * multiplier % 2**64 >> 1


def test_hash_depends_only_on_the_bytes_of_an_id():
    rng = random.Random(0)
    texts = ["".join(rng.choices("01aé\0", k=rng.randrange(30))) for _ in range(300)]
    assert ids.hash_strings(pl.Series(texts)).tolist() == list(map(compute_reference_hash, texts))


@pytest.mark.parametrize("id_format", ["{}", "invoice-2026-{:012}"])
def test_hashes_of_serial_ids_are_distinct_and_fill_every_pass(id_format):
    hashes = ids.hash_strings(pl.Series([id_format.format(number) for number in range(16_000)]))
    assert len(set(hashes.tolist())) == 16_000
    assert pl.Series(hashes >> 59).value_counts()["count"].is_between(850, 1150).sum() == 16


@pytest.mark.parametrize("raw_id, hashes_collide", [("77", False), ("77", True), ("77.0", False)])
def test_transaction_in_two_partitions_is_named(run_cli, monkeypatch, raw_id, hashes_collide):
    monkeypatch.setattr(ids, "_HASHES_PER_PASS", 50)
    if hashes_collide:
        hash_strings = ids.hash_strings
        monkeypatch.setattr(ids, "hash_strings", lambda texts: hash_strings(texts) >> 58 << 58)
    baskets = list(enumerate(draw_baskets()))
    for parity in 0, 1:
        write_partition(f"data/{parity}.long.csv", dict(baskets[parity::2]))
    assert arhide.read("data").database.transaction_count == 400
    with open("data/0.long.csv", "a") as file:
        file.write(f"{raw_id},tea\n")
    assert_rejected(run_cli(SANITIZE), '"77" has rows in both 0.long.csv and 1.long.csv')
