"""Checks that sensitive rules cover all the items that their author must have meant.

An item that escapes a rule is not edited, so the rule stays strong for a recipient who knows that
the item belongs to it.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from arhide.errors import InputError, Option, format_list
from arhide.model.case_variants import find_case_variants
from arhide.model.rule import NamedRule
from arhide.rules.resolver import ItemResolver

type _Side = list[set[int]]  # the item codes that each word of a rule's side stands for


def check_catalog_coverage(
    rules: Sequence[NamedRule], resolver: ItemResolver, min_count: int
) -> None:
    """Raise InputError if a rule depends on the catalogue, and that lacks a frequent item."""
    data, catalog = resolver.data, resolver.catalog
    rule = next(
        (rule for rule in rules if any(map(resolver.depends_on_catalog, _list_words(rule)))), None
    )
    if rule is None:
        return
    items = [data.codes[label] for label in catalog.find_unlisted_items(data)]
    items.sort(key=lambda item: -data.counts[item])
    if labels := [data.labels[item] for item in items if data.counts[item] >= min_count]:
        raise InputError(
            f"{catalog.name} lacks the frequent item{'s' * (len(labels) > 1)} "
            f"{format_list(labels)}, which could escape the rule {rule}.",
            "Add a row for each. An item that belongs to no group may have empty cells.",
        )


def check_case_coverage(rules: Sequence[NamedRule], resolver: ItemResolver) -> None:
    """Raise InputError if a rule has an item, and no rule has another letter case in its stead."""
    labels = resolver.data.labels
    variants = {item: items for items in find_case_variants(resolver.data) for item in items}
    if not variants:
        return
    expanded = [
        [
            [{*chain(*map(resolver.get_members, resolver.expand_pattern(word)))} for word in side]
            for side in (rule.antecedent, rule.consequent)
        ]
        for rule in rules
    ]
    for rule, sides in zip(rules, expanded, strict=True):
        for item, variant, variant_sides in _iter_variant_rules(sides, variants):
            if not any(all(map(_is_covered, variant_sides, other)) for other in expanded):
                raise InputError(
                    rule.locate(
                        f'the data has both "{labels[item]}" and "{labels[variant]}", and {rule} '
                        "covers only the first."
                    ),
                    t"Use {Option('fold_case', True)} to merge them, or add a rule for the second.",
                )


def _list_words(rule: NamedRule) -> list[str]:
    return [str(word) for word in (*rule.antecedent, *rule.consequent)]


def _iter_variant_rules(
    sides: Sequence[_Side], variants: dict[int, list[int]]
) -> Iterator[tuple[int, int, list[_Side]]]:
    """Yield an item of a rule, a variant that the rule lacks, and the rule with that variant."""
    words = list(chain(*sides))
    for word in words:
        for item in sorted(word & variants.keys()):
            for variant in variants[item]:
                if variant not in word and {variant} not in words:
                    replaced = [
                        [{variant} if other is word else other for other in side] for side in sides
                    ]
                    yield item, variant, replaced


def _is_covered(side: _Side, other: _Side) -> bool:
    return len(side) == len(other) and all(any(map(word.issubset, other)) for word in side)
