"""Mining rules and itemsets, and selecting the sensitive rules."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Unpack

import numpy as np

from arhide.api.inputs import Data, read
from arhide.api.rules import Items, RuleEncoder
from arhide.api.signatures import expand_read_keywords
from arhide.arguments import check_choice, check_positive, parse_lift, to_list
from arhide.errors import InputError, Message, Option
from arhide.layouts.options import ReadKeywords
from arhide.mining import filtering
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import Limits
from arhide.mining.rules import build_rule_table, generate_strong_rules, mine_scope_itemsets
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Rule
from arhide.model.tables import ItemsetTable, RuleTable
from arhide.model.thresholds import Criteria, Proportion, Scope
from arhide.model.transactions import Transactions

type Shape = Literal["one-one", "one-many", "many-one", "many-many"]
type Measure = Literal["confidence", "lift", "support", "count"]

_ITEMS_OPTION = Option("items", flag="item")


class _Filters(NamedTuple):
    """The conditions that a mined rule must meet, as the caller provided them."""

    items: Items
    lhs: Items
    rhs: Items
    shape: Shape | None
    min_lift: Proportion | None

    def validate(self) -> None:
        parse_lift("min_lift", self.min_lift)
        if self.shape is not None:
            check_choice("shape", self.shape, filtering.SHAPES)


@expand_read_keywords
def mine(
    data: Data,
    *,
    min_support: Proportion | None = None,
    min_confidence: Proportion | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    max_consequent: int | None = None,
    min_lift: Proportion | None = None,
    items: Items = (),
    lhs: Items = (),
    rhs: Items = (),
    shape: Shape | None = None,
    top: int | None = None,
    by: Measure | None = None,
    catalog: Data | None = None,
    level: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> RuleTable:
    """Mine the strong rules.

    Parameters
    ----------
    {data}
    {thresholds}
    {filters}
    {catalog}
    {level}
    {reading}

    Returns
    -------
    RuleTable
        The rules, shortest first, or ranked if `top` or `by` is provided.

    Examples
    --------
    >>> baskets = [["tea", "jam"], ["tea", "jam"], ["tea"]]
    >>> [str(rule) for rule in mine(baskets, min_support=0.5, min_confidence="90%")]
    ['jam ==> tea']
    """
    criteria = Criteria(min_support, min_confidence, min_count, max_length, max_consequent)
    criteria.require_confidence()
    check_positive("top", top)
    filters = _Filters(items, lhs, rhs, shape, min_lift)
    filters.validate()
    encoder = RuleEncoder(read(data, **reading), catalog, level)
    rules, hint = _mine_rules(encoder, criteria, filters, top, by)
    if hint:
        encoder.notes.append(Message(t"No rule was found. {hint}"))
    return encoder.annotate(rules)


@expand_read_keywords
def mine_itemsets(
    data: Data,
    *,
    min_support: Proportion | None = None,
    min_confidence: Proportion | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    max_consequent: int | None = None,
    items: Items = (),
    top: int | None = None,
    by: Literal["support", "count"] | None = None,
    catalog: Data | None = None,
    level: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> ItemsetTable:
    """Mine the frequent itemsets.

    `min_confidence` and `max_consequent` have no effect. They are accepted so that one set of
    thresholds serves both this function and `mine`.

    Parameters
    ----------
    {data}
    {thresholds}
    items : item or iterable of items, optional
        An itemset must contain one of these. Each may also be a group or a `*` pattern.
    top : int, optional
        Return only this many itemsets, the most frequent ones.
    by : {"support", "count"}, optional
        The measure to rank by.
    {catalog}
    {level}
    {reading}

    Returns
    -------
    ItemsetTable
        The itemsets, shortest first, or ranked if `top` or `by` is provided.
    """
    criteria = Criteria(min_support, min_confidence, min_count, max_length, max_consequent)
    check_positive("top", top)
    encoder = RuleEncoder(read(data, **reading), catalog, level)
    item_codes = encoder.encode_items(items, _ITEMS_OPTION)
    min_count = criteria.to_thresholds(encoder.data.transaction_count).min_count
    frequent = mine_frequent_itemsets(encoder.data, min_count, max_length, Limits(rules=None))
    table = ItemsetTable(frequent, np.arange(1, len(frequent), dtype=np.int32))
    if item_codes:
        table = filtering.filter_by_itemset(table, frequent.count_overlap(item_codes) > 0)
    if not len(table):
        hint = _describe_highest_support(encoder.data, item_codes)
        encoder.notes.append(Message(f"No itemset was found. {hint}"))
    return encoder.annotate(filtering.select_top(table, top, by or "count") if top or by else table)


@expand_read_keywords
def select_sensitive(
    data: Data,
    *,
    min_support: Proportion | None = None,
    min_confidence: Proportion | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    max_consequent: int | None = None,
    rules: str | Sequence[str] = (),
    random: int | None = None,
    seed: int = 0,
    min_lift: Proportion | None = None,
    items: Items = (),
    lhs: Items = (),
    rhs: Items = (),
    shape: Shape | None = None,
    top: int | None = None,
    by: Measure | None = None,
    catalog: Data | None = None,
    level: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> RuleTable:
    """Select strong rules to hide: by name, at random, by rank, or all that pass some filters.

    Parameters
    ----------
    {data}
    {thresholds}
    rules : str or sequence of str, optional
        Exactly these rules or `*` patterns. This excludes `random`, `top` and the filters.
    random : int, optional
        Draw this many of the rules that pass the filters.
    seed : int, default 0
        The seed for `random`.
    {filters}
    {catalog}
    {level}
    {reading}

    Returns
    -------
    RuleTable
        The selected rules, which `sanitize` accepts as `sensitive`.

    Raises
    ------
    InputError
        If one of `rules` is not strong, or too few rules pass the filters.
    """
    criteria = Criteria(min_support, min_confidence, min_count, max_length, max_consequent)
    check_positive("random", random)
    check_positive("top", top)
    filters = _Filters(items, lhs, rhs, shape, min_lift)
    filters.validate()
    has_filters = any(map(to_list, filters))
    selector_count = sum(map(bool, [random, top, rules]))
    if selector_count > 1 or (rules and has_filters) or not (selector_count or has_filters):
        raise InputError(
            t"select rules with one of {Option('random')}, {Option('top')} and {Option('rules')}, "
            t"or with the filters {_ITEMS_OPTION}, {Option('lhs')}, {Option('rhs')}, "
            t"{Option('shape')} and {Option('min_lift')}, which also narrow the first two."
        )
    criteria.require_confidence()
    encoder = RuleEncoder(read(data, **reading), catalog, level)
    if rules:
        thresholds = criteria.to_thresholds(encoder.data.transaction_count)
        coded = encoder.encode_rules(
            encoder.read_rules(to_list(rules)), criteria, thresholds, "Check the thresholds."
        )
        return encoder.annotate(build_rule_table(coded, encoder.data))
    table, hint = _mine_rules(encoder, criteria, filters, top, by)
    if hint:
        raise InputError("no strong rule matches.", hint)
    return encoder.annotate(filtering.select_random(table, random, seed) if random else table)


def _mine_rules(
    encoder: RuleEncoder, criteria: Criteria, filters: _Filters, top: int | None, by: Measure | None
) -> tuple[RuleTable, Message | None]:
    """Return the strong rules that pass `filters` and, if there is none, a hint on why."""
    codes_by_side = {
        "itemset_indices": encoder.encode_items(filters.items, _ITEMS_OPTION),
        "left": encoder.encode_items(filters.lhs, Option("lhs")),
        "right": encoder.encode_items(filters.rhs, Option("rhs")),
    }
    scope = criteria.to_scope(encoder.data.transaction_count)
    itemsets, measure = mine_scope_itemsets(encoder.data, scope), by or "confidence"
    min_lift = parse_lift("min_lift", filters.min_lift)
    masks_by_side = {
        side: itemsets.count_overlap(codes) > 0 for side, codes in codes_by_side.items() if codes
    }

    def filter_batch(rules: RuleTable) -> RuleTable:
        rules = filtering.filter_by_shape(rules, filters.shape)
        for side, mask in masks_by_side.items():
            rules = filtering.filter_by_itemset(rules, mask, side)
        rules = filtering.filter_by_lift(rules, min_lift)
        return filtering.select_top(rules, top, measure) if top else rules

    rules = generate_strong_rules(itemsets, scope, filter_batch)
    item_codes = sorted(set().union(*codes_by_side.values()))
    hint = None if len(rules) else _explain_no_rules(encoder.data, itemsets, scope, item_codes)
    return filtering.select_top(rules, top, measure) if top or by else rules, hint


def _explain_no_rules(
    data: Transactions, itemsets: Itemsets, scope: Scope, item_codes: list[int]
) -> Message:
    """Name the threshold that excludes every rule, or every rule with one of `item_codes`."""
    if scope.max_length == 1:
        return Message(t"A rule has at least two items, so raise {Option('max_length')}.")
    pairs = np.flatnonzero(itemsets.lengths == 2)
    pairs = pairs[itemsets.count_overlap(item_codes)[pairs] > 0] if item_codes else pairs
    if not len(pairs):
        return Message(_describe_highest_support(data, item_codes))
    confidences = itemsets.counts[pairs, None] / data.counts[itemsets.items[pairs, :2]]
    pair_index, antecedent_index = np.unravel_index(confidences.argmax(), confidences.shape)
    pair = itemsets[pairs[pair_index]]
    rule = data.decode_rule(Rule((pair[antecedent_index],), (pair[1 - antecedent_index],)))
    return Message(
        f"The most confident pair is {rule}, at {confidences.max():.1%}. "
        "Lower the thresholds, or loosen any filters."
    )


def _describe_highest_support(data: Transactions, item_codes: list[int]) -> str:
    item = max(item_codes, key=data.counts.__getitem__) if item_codes else int(data.counts.argmax())
    count, total, label = int(data.counts[item]), data.transaction_count, data.labels[item]
    support = f"{count / total:.4g} ({count:,} of {total:,} transactions)"
    if item_codes:
        return f'"{label}" has support {support}, and is in no frequent pair. Lower the support.'
    return f'The highest support is {support}, of the item "{label}". Lower the thresholds.'
