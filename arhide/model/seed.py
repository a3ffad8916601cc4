"""The private seed, from which every random choice in a release is drawn."""

import hashlib
from collections.abc import Sequence
from functools import partial

from arhide.model.arrays import to_rows
from arhide.model.database import Database
from arhide.model.rule import Rule
from arhide.model.sampling import hash_indices
from arhide.model.transactions import Transactions


def hash_to_seed(*values: object) -> int:
    """Return a 256-bit seed from the SHA-256 digest of the values' `repr`."""
    return int.from_bytes(hashlib.sha256(repr(values).encode()).digest())


def derive_private_seed(original: Transactions, sensitive_rules: Sequence[Rule], seed: int) -> int:
    """Return a seed that a recipient of the release cannot compute.

    It depends on the user's `seed`, on the sensitive rules, and on exactly which rows of `original`
    contain the rules' items and its most frequent item. It does not depend on the file format or on
    how the data is partitioned.
    """
    rule_items = {item for rule in sensitive_rules for item in rule.items}
    items = sorted({*rule_items, int(original.counts.argmax())})
    checksums = zip(*original.map(partial(_compute_checksums, items=items)), strict=True)
    return hash_to_seed(
        int(seed), sorted(sensitive_rules), [sum(sums) % 2**64 for sums in checksums]
    )


def _compute_checksums(partition: Database, items: Sequence[int]) -> list[int]:
    """Return a checksum of each item's rows. The checksums of partitions add up, modulo 2**64."""
    return [
        int(hash_indices(partition.first_row + to_rows(partition.tidlists[item]), item).sum())
        for item in items
    ]
