"""Items whose labels differ only in letter case, such as Nappies and nappies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from arhide.model.database import Database, make_natural_key
from arhide.model.transactions import Transactions


def find_case_variants(data: Transactions) -> list[list[int]]:
    """Return each set of items whose labels differ only in case, with the most frequent first."""
    items_by_key: dict[str, list[int]] = {}
    for item, label in enumerate(data.labels[: data.item_count]):
        items_by_key.setdefault(label.casefold(), []).append(item)
    return [
        sorted(items, key=lambda item: -data.counts[item])
        for items in items_by_key.values()
        if len(items) > 1
    ]


def map_case_variants(labels: Sequence[str], preferred_labels: Sequence[str]) -> dict[str, str]:
    """Map each of `labels` to the one of `preferred_labels` that differs from it only in case.

    >>> map_case_variants(["Tea", "jam", "rye"], ["jam", "tea"])
    {'Tea': 'tea'}
    """
    preferred = {label.casefold(): label for label in preferred_labels}
    label_map = {label: preferred.get(label.casefold(), label) for label in labels}
    return {label: new_label for label, new_label in label_map.items() if label != new_label}


def merge_items(database: Database, label_map: Mapping[str, str]) -> Database:
    """Return `database` with each key of `label_map` replaced by its value. It has no groups."""
    members: dict[str, list[int]] = {}
    for item, label in enumerate(database.labels):
        members.setdefault(label_map.get(label, label), []).append(item)
    labels = sorted(members, key=make_natural_key)
    codes = {item: code for code, label in enumerate(labels) for item in members[label]}
    return replace(
        database,
        labels=labels,
        tidlists=[database.compute_union(members[label]) for label in labels],
        attributes=[sorted({codes[item] for item in items}) for items in database.attributes],
    )
