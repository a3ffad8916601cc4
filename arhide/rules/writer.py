"""Vectorized writing of rules and itemsets as text."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from arhide.arguments import check_choice
from arhide.io import cells
from arhide.io.cells import Cells
from arhide.model.arrays import Ints, map_in_threads
from arhide.model.itemsets import Itemsets
from arhide.model.rule import format_item
from arhide.model.tables import ItemsetTable, RuleTable

type ResultFormat = Literal["spmf", "fimi", "csv", "json"]

_BYTES_PER_CHUNK = 1 << 20


@dataclass(frozen=True)
class _LineFormat:
    """The templates of one format. A field is `|attribute|`, or `|attribute:precision|`."""

    rule_template: str
    itemset_template: str
    format_label: Callable[[str], str] = format_item
    item_separator: str = " "


_FORMATS = frozendict(
    spmf=_LineFormat(
        "|left| ==> |right| #SUP: |count| #CONF: |confidence:4| #LIFT: |lift:3|\n",
        "|itemset_indices| #SUP: |count|\n",
    ),
    fimi=_LineFormat(
        "|left| ==> |right| (|count|, |confidence:4|)\n", "|itemset_indices| (|count|)\n"
    ),
    csv=_LineFormat(
        '"|left|","|right|",|count|,|support:8|,|confidence:6|,|lift:6|\n',
        '"|itemset_indices|",|count|,|support:8|\n',
        format_label=lambda label: format_item(label).replace('"', '""'),
    ),
    json=_LineFormat(
        ',\n{"antecedent": [|left|], "consequent": [|right|], "count": |count|, '
        '"support": |support:8|, "confidence": |confidence:6|, "lift": |lift:6|}',
        ',\n{"items": [|itemset_indices|], "count": |count|, "support": |support:8|}',
        format_label=json.dumps,
        item_separator=", ",
    ),
)
_RULE_CSV_HEADER = b"antecedent,consequent,count,support,confidence,lift\n"
_ITEMSET_CSV_HEADER = b"items,count,support\n"


def encode_results(
    table: RuleTable | ItemsetTable, output_format: ResultFormat | None = None
) -> Iterator[bytes]:
    """Yield mined rules or itemsets as chunks of text.

    Parameters
    ----------
    table
        The rules or itemsets.
    output_format
        The text format. The default is ``"spmf"`` for rules and ``"fimi"`` for itemsets.
    """
    has_rules = isinstance(table, RuleTable)
    output_format = output_format or ("spmf" if has_rules else "fimi")
    check_choice("format", output_format, _FORMATS)
    chunks = _encode_lines(table, _FORMATS[output_format])
    if output_format == "json":
        return chain([b"[", next(chunks, b"").removeprefix(b",")], chunks, [b"\n]\n"])
    if output_format == "csv":
        return chain([_RULE_CSV_HEADER if has_rules else _ITEMSET_CSV_HEADER], chunks)
    return chunks


def _encode_lines(table: RuleTable | ItemsetTable, line_format: _LineFormat) -> Iterator[bytes]:
    has_rules = isinstance(table, RuleTable)
    template = (line_format.rule_template if has_rules else line_format.itemset_template).split("|")
    formatter = _ItemsetFormatter(table.itemsets, line_format)

    def encode_rows(rows: RuleTable | ItemsetTable) -> bytes:
        columns: list[Cells | bytes] = []
        for literal, field in zip(template[::2], template[1::2], strict=False):
            attribute, _, precision = field.partition(":")
            values = getattr(rows, attribute)
            columns.append(literal.encode())
            if precision:
                columns += cells.format_decimals(values, int(precision))
            elif attribute == "count":
                columns.append(cells.format_integers(values))
            else:
                columns += formatter.format_itemsets(values)
        return cells.join_columns(*columns, template[-1].encode())

    step = 1 + _BYTES_PER_CHUNK // (formatter.max_width + len("".join(template)))
    slices = (table[start : start + step] for start in range(0, len(table), step))
    return map_in_threads(encode_rows, slices)


class _ItemsetFormatter:
    """Formats members of `itemsets` as their labels, with a separator between them."""

    def __init__(self, itemsets: Itemsets, line_format: _LineFormat) -> None:
        self._itemsets = itemsets
        items = itemsets.items[itemsets.lengths == 1, 0].tolist()
        texts = {item: line_format.format_label(itemsets.labels[item]) for item in items}
        separated = {item: line_format.item_separator + text for item, text in texts.items()}
        self._first_table = cells.build_lookup_table(texts, itemsets.padding + 1)
        self._rest_table = cells.build_lookup_table(separated, itemsets.padding + 1)
        self.max_width = self._rest_table.itemsize * itemsets.items.shape[1]

    def format_itemsets(self, indices: Ints) -> list[Cells]:
        """Return two columns: the first item of each itemset, and its other items."""
        items = self._itemsets.items.take(indices, axis=0)
        max_length = self._itemsets.lengths[indices.max()]  # the itemsets are sorted by length
        return [
            cells.format_codes(self._first_table, items[:, 0]),
            cells.format_codes(self._rest_table, items[:, 1:max_length]),
        ]
