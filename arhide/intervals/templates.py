"""Select the templates to mine, from the options `templates`, `columns` and `random_templates`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from arhide.errors import InputError, LimitError, Option
from arhide.intervals.options import IntervalOptions
from arhide.intervals.parser import parse_columns, parse_template
from arhide.intervals.rules import Template
from arhide.intervals.table import RankedTable

MAX_TEMPLATE_COUNT = 5000  # admits all pairs of 100 columns
MAX_RANDOM_TEMPLATE_SIZE = 4


def select_templates(table: RankedTable, options: IntervalOptions) -> list[Template]:
    """Return the explicit and the random templates, or by default every pair of measures."""
    templates = [parse_template(text, table) for text in options.templates]
    random_count = options.random_templates
    if templates and not options.columns and random_count is None:
        return deduplicate_templates(templates)
    names = _select_columns(table, options.columns)
    count = len(names) * (len(names) - 1) // 2 if random_count is None else random_count
    if not 1 <= count <= MAX_TEMPLATE_COUNT:
        raise LimitError(
            t"{table.name}: the options select {count:,} templates, and the count must be in "
            t"[1, {MAX_TEMPLATE_COUNT:,}]. Select them with {Option('columns')}, "
            t"{Option('templates')} or {Option('random_templates')}."
        )
    if random_count is None:
        templates += (Template(pair[:1], pair[1:]) for pair in itertools.combinations(names, 2))
    else:
        templates += _draw_templates(names, random_count, options.seed)
    return deduplicate_templates(templates)


def deduplicate_templates(templates: Iterable[Template]) -> list[Template]:
    """Return the first template of each key, so `B ==> A` is dropped after `A ==> B`."""
    by_key: dict[object, Template] = {}
    for template in templates:
        by_key.setdefault(template.key, template)
    return list(by_key.values())


def _select_columns(table: RankedTable, raw_names: Sequence[str]) -> list[str]:
    requested = [column for text in raw_names for column in parse_columns(text, table, "columns")]
    names = list(dict.fromkeys(column.name for column in requested) or table.measures)
    if len(names) < 2:
        raise InputError(
            t"{table.name}: a rule requires two columns, but only {len(names)} of "
            t"{', '.join(table.columns)} can be mined. Id and text columns are mined only if "
            t"{Option('columns')} names them."
        )
    for name in names:
        table[name].check_parsed()
    return names


def _draw_templates(names: Sequence[str], count: int, seed: int) -> Iterator[Template]:
    rng = np.random.default_rng(seed)
    for _ in range(count):
        size = rng.integers(2, min(MAX_RANDOM_TEMPLATE_SIZE, len(names)), endpoint=True)
        columns = tuple(names[index] for index in rng.permutation(len(names))[:size].tolist())
        split_index = rng.integers(1, size)
        yield Template(columns[:split_index], columns[split_index:])
