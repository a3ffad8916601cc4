"""Measure the cost of optional requirements: `python -m benchmarks.requirements`.

In each data set, the sensitive rules are the five strong pairs of highest lift.
"""

import time
from collections.abc import Sequence
from itertools import chain
from typing import Any

import polars as pl

import arhide
from arhide.model.database import Database
from arhide.model.rule import NamedRule
from arhide.model.tables import RuleTable
from benchmarks import markdown
from benchmarks.problems import Setting

SETTINGS = [
    Setting("groceries.csv", "0.005", "0.3"),
    Setting("retail.dat", "0.002", "0.5"),
    Setting("bms1.dat", "0.002", "0.3"),
]
SENSITIVE_RULE_COUNT, MAX_LIFT, GROUP_SIZE = 5, "1.2", 3


def select_distinct_rules(rules: RuleTable) -> list[NamedRule]:
    """Return the first rules, no two with the same items."""
    by_items: dict[frozenset[str], NamedRule] = {}
    for rule in rules:
        by_items.setdefault(get_itemset(rule), rule)
    return list(by_items.values())[:SENSITIVE_RULE_COUNT]


def get_itemset(rule: NamedRule) -> frozenset[str]:
    return frozenset(rule.antecedent + rule.consequent)


def count_side_effects(report: arhide.Report, sensitive_rules: Sequence[NamedRule]) -> int:
    """Count the ghost rules, and the lost ones that do not contain a sensitive itemset."""
    lost_itemsets = map(get_itemset, report.lost_rules())
    return report.ghost + sum(
        not any(get_itemset(rule) <= items for rule in sensitive_rules) for items in lost_itemsets
    )


def build_group_rules(
    baskets: Sequence[Sequence[str]], sensitive_rules: Sequence[NamedRule]
) -> tuple[list[str], pl.DataFrame]:
    """Return the sensitive rules over groups, and a catalogue with one group for each item."""
    sensitive_items = sorted(set().union(*map(get_itemset, sensitive_rules)))
    other_items = iter(sorted(set(chain.from_iterable(baskets)) - set(sensitive_items)))
    rows = [(item, item) for item in sensitive_items]
    rows += [(next(other_items), item) for item in sensitive_items for _ in range(GROUP_SIZE - 1)]
    rules = [
        f'"group={rule.antecedent[0]}" ==> "group={rule.consequent[0]}"' for rule in sensitive_rules
    ]
    return rules, pl.DataFrame(rows, ["item", "group"], orient="row")


def measure_setting(setting: Setting) -> None:
    data = arhide.read(setting.path)
    sensitive_rules = select_distinct_rules(
        arhide.mine(data, shape="one-one", by="lift", **setting.mining_keywords)
    )
    assert isinstance(data.database, Database)
    baskets = data.database.to_baskets()
    first_half = baskets[: len(baskets) // 2]
    previous = arhide.sanitize(
        first_half, sensitive_rules, allow_weak=True, **setting.mining_keywords
    )
    group_rules, catalog = build_group_rules(baskets, sensitive_rules)
    options: dict[str, dict[str, Any]] = {
        "defaults": {},
        f"--max-lift {MAX_LIFT}": {"max_lift": MAX_LIFT},
        "--edits move": {"edits": "move"},
        "--catalog": {"sensitive": group_rules, "catalog": catalog, "allow_weak": True},
        "--previous": {"previous": previous.release},
    }
    default_seconds = 0.0
    for name, keywords in options.items():
        keywords.setdefault("sensitive", sensitive_rules)
        start = time.process_time()
        result = arhide.sanitize(data, **keywords, **setting.mining_keywords)
        seconds = time.process_time() - start
        default_seconds = default_seconds or seconds
        pairs = zip(previous.baskets(), result.baskets(), strict=False)
        changed_row_count = (
            sum(set(old) != set(new) for old, new in pairs) if "previous" in keywords else ""
        )
        report = result.report
        metrics = (
            count_side_effects(report, sensitive_rules),
            len(report.assessment.item_counts.changes),
            changed_row_count,
        )
        print(
            markdown.format_row(
                [setting, name, *metrics, f"{seconds:.2f}", f"{seconds / default_seconds:.1f}"]
            )
        )


def main() -> None:
    metrics = "other lost or ghost rules", "totals changed", "previous rows changed"
    print(
        markdown.format_header(["data", "options", *metrics, "CPU seconds", "against the defaults"])
    )
    for setting in SETTINGS:
        measure_setting(setting)


if __name__ == "__main__":
    main()
