import pytest

from arhide.partitions import transactions


@pytest.fixture(autouse=True)
def use_small_partitions(monkeypatch):
    """Concatenate only the smallest files. Otherwise every test would have one partition."""
    monkeypatch.setattr(transactions, "MIN_PARTITION_ROWS", 40)


@pytest.fixture(autouse=True)
def write_sensitive_rules(write_file):
    write_file("sensitive.txt", "beer ==> crisps / tea jam ==> bread")
