"""A summary of data: how it was read, its anomalies, and which thresholds give rules."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from arhide.api.inputs import Data, read
from arhide.api.rules import RuleEncoder
from arhide.api.signatures import expand_read_keywords
from arhide.arguments import check_positive
from arhide.errors import LimitError, Message, MessageLike, Option, format_list
from arhide.layouts.options import ReadKeywords
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import Limits
from arhide.mining.rules import iter_rule_batches, make_strength_predicate
from arhide.model.arrays import to_bitmap
from arhide.model.database import Database
from arhide.model.sampling import sample_rows
from arhide.model.selection import concatenate_databases, select_rows
from arhide.model.thresholds import Criteria
from arhide.model.transactions import Transactions

_SUPPORT_PERCENTAGES = (90, 70, 50, 30, 20, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.02)
_CONFIDENCES = ("20%", "40%", "60%", "80%", "95%")

# These four bounds keep the grid of rule counts within seconds.
_MAX_SAMPLE_ROWS = 200_000
_MAX_SAMPLE_OCCURRENCES = 2_000_000  # items, summed over the baskets
_LIMITS = Limits(itemsets=300_000, rules=20_000_000)
_LAST_ROW_ITEMSET_COUNT = 10_000  # the next support would give several times as many

_MIN_GRID_COUNT = 3  # a rule with a lower count is noise
_TOP_ITEM_COUNT = 10
_UBIQUITOUS_SUPPORT = 0.9
_OUTLIER_LENGTH_FACTOR = 20  # times the mean length
_PLACEHOLDER = re.compile(
    r"(.*=)?[(<\[#]?(none|null|nil|n/?a|nan|unknown|missing|undefined|blank|\\N|\?+|-+|\.)[)>\]]?",
    re.IGNORECASE,
)


@dataclass(frozen=True, repr=False)
class Description:
    """The result of `describe`.

    Attributes
    ----------
    name, layout
        The data's name, and the layout in which it was read.
    transactions, items
        The numbers of transactions and of distinct items.
    mean_length, max_length
        The mean and the maximum number of items in a transaction.
    top_items
        The most frequent items, each with the keys "item", "name", "count" and "support".
    groups
        The number of groups in each column of the catalogue.
    notes, oddities
        Remarks on how the data was read, and on probable errors in it.
    rules
        The number of strong rules, by minimum support and then by minimum confidence.
    sample
        The number of transactions in which those rules were counted.
    """

    name: str
    layout: str
    transactions: int
    items: int
    mean_length: float
    max_length: int
    top_items: list[dict[str, Any]]
    groups: dict[str, int]
    notes: list[Message]
    oddities: list[Message]
    rules: dict[str, dict[str, int]]
    sample: int

    def to_dict(self) -> dict[str, Any]:
        """Return what `describe --json` prints."""
        return asdict(self) | {
            "notes": [note.render("cli") for note in self.notes],
            "oddities": [oddity.render("cli") for oddity in self.oddities],
        }

    def __repr__(self) -> str:
        return f"<{self.name}: {self.transactions:,} transactions, {self.items:,} items>"

    def _repr_html_(self) -> str:
        def format_row(*cells: object) -> str:
            return f"<tr>{''.join(f'<td>{html.escape(str(cell))}</td>' for cell in cells)}</tr>"

        lines = [repr(self)[1:-1], *map(str, self.notes), *map(str, self.oddities)]
        item_rows = (
            format_row(entry["item"], entry["name"] or "", f"{entry['support']:.1%}")
            for entry in self.top_items
        )
        grid_rows = [format_row("rules at support / confidence", *_CONFIDENCES)]
        grid_rows += [format_row(support, *row.values()) for support, row in self.rules.items()]
        return (
            f"<p>{'<br>'.join(map(html.escape, lines))}</p>"
            f"<table>{''.join(item_rows)}</table><table>{''.join(grid_rows)}</table>"
        )


@expand_read_keywords
def describe(
    data: Data,
    *,
    max_length: int | None = None,
    catalog: Data | None = None,
    **reading: Unpack[ReadKeywords],
) -> Description:
    """Summarize the data: its size, top items and anomalies, and its numbers of strong rules.

    Parameters
    ----------
    {data}
    max_length : int, optional
        The maximum number of items in the rules that are counted.
    {catalog}
    {reading}

    Returns
    -------
    Description

    Examples
    --------
    >>> description = describe([["tea", "jam"]] * 6 + [["tea"], ["NONE"]] * 2)
    >>> description, description.rules["50%"]["80%"]
    (<the baskets: 10 transactions, 3 items>, 1)
    """
    check_positive("max_length", max_length)
    dataset = read(data, **reading)
    encoder = RuleEncoder(dataset, catalog)
    database, names, table = encoder.data, encoder.names, encoder.resolver.catalog
    row_count, occurrence_count = database.transaction_count, int(database.counts.sum())
    longest_length = max(database.map(_compute_max_length))
    fraction = min(1, _MAX_SAMPLE_ROWS / row_count, _MAX_SAMPLE_OCCURRENCES / occurrence_count)
    sample = concatenate_databases(list(database.map(partial(_draw_sample, fraction=fraction))))
    top_codes = np.argsort(-database.counts, kind="stable")[:_TOP_ITEM_COUNT]
    top_counts = {database.labels[code]: int(database.counts[code]) for code in top_codes}
    return Description(
        name=dataset.name,
        layout=dataset.layout,
        transactions=row_count,
        items=len(database.labels),
        mean_length=occurrence_count / row_count,
        max_length=longest_length,
        top_items=[
            {"item": item, "name": names.get(item), "count": count, "support": count / row_count}
            for item, count in top_counts.items()
        ],
        groups={
            column: len(table.build_groups(database, column))
            for column, values in table.columns.items()
            if values is not table.names
        },
        notes=encoder.notes,
        oddities=list(map(Message, _iter_anomalies(database, longest_length))),
        rules=dict(_iter_grid_rows(sample, max_length)),
        sample=sample.transaction_count,
    )


def _compute_max_length(partition: Database) -> int:
    return int(partition.compute_lengths().max(initial=0))


def _draw_sample(partition: Database, fraction: float) -> Database:
    return select_rows(partition, to_bitmap(sample_rows(partition, fraction)))


def _iter_anomalies(data: Transactions, max_length: int) -> Iterator[MessageLike]:
    """Yield a sentence for each probable error in the data."""
    labels, counts = data.labels, data.counts
    hint = "" if data.attributes else t" {Option('ignore_item')} excludes an item."
    if placeholders := [label for label in labels if _PLACEHOLDER.fullmatch(label)]:
        total = counts[[data.codes[label] for label in placeholders]].sum()
        yield t"Probable placeholders occur {total:,} times: {format_list(placeholders)}.{hint}"
    variants = defaultdict[str, list[str]](list)
    for label in labels:
        variants[" ".join(label.casefold().split())].append(label)
    if similar := [label for group in variants.values() if len(group) > 1 for label in group]:
        yield f"These separate items differ only in case or spacing: {format_list(similar)}."
    if len(codes := np.flatnonzero(counts >= _UBIQUITOUS_SUPPORT * data.transaction_count)):
        items = format_list([labels[code] for code in codes.tolist()])
        yield t"These are in nearly every transaction, and therefore in many rules: {items}.{hint}"
    if max_length == 1:
        option = Option("transaction_column")
        yield t"Each transaction has one item, so there is no rule. Check {option}."
    elif max_length > _OUTLIER_LENGTH_FACTOR * counts.sum() / data.transaction_count:
        yield f"One transaction has {max_length:,} items. Several transactions may share its id."


def _iter_grid_rows(data: Database, max_length: int | None) -> Iterator[tuple[str, dict[str, int]]]:
    """Yield each support that gives rules, with their number at each confidence, up to a limit."""
    for support in (f"{percentage}%" for percentage in _SUPPORT_PERCENTAGES):
        thresholds_by_confidence = {
            confidence: Criteria(support, confidence).to_thresholds(data.transaction_count)
            for confidence in _CONFIDENCES
        }
        lowest = thresholds_by_confidence[_CONFIDENCES[0]]
        if lowest.min_count < min(_MIN_GRID_COUNT, data.transaction_count // 2):
            return
        try:
            frequent = mine_frequent_itemsets(data, lowest.min_count, max_length, _LIMITS)
        except LimitError:
            return
        rule_counts = dict.fromkeys(_CONFIDENCES, 0)
        is_strong = make_strength_predicate(frequent.counts, lowest)
        for rules in iter_rule_batches(frequent, is_strong, None):
            counts = rules.count, frequent.counts[rules.left]
            for confidence, thresholds in thresholds_by_confidence.items():
                rule_counts[confidence] += int(thresholds.is_strong(*counts).sum())
        if any(rule_counts.values()):
            yield support, rule_counts
        if len(frequent) > _LAST_ROW_ITEMSET_COUNT:
            return
