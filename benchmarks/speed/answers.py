"""Comparison of two programs' outputs, without using arhide."""

import re
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from benchmarks.problems import Problem

_RESULT = re.compile(rb"([^=#(]*)(?:==>([^#]*))?(?:#SUP: |\()(\d+)")


class Digest(NamedTuple):
    result_count: int
    hash_sum: int


def compute_digest(path: Path, ignored_count: int | None = None) -> Digest:
    """Hash rules or itemsets with their counts, independently of line and item order."""
    result_count = hash_sum = 0
    with open(path, "rb") as file:
        for line in file:
            if not (match := _RESULT.match(line)):
                raise ValueError(f"{path}: {line!r} is not a rule or itemset")
            antecedent, consequent, count = match.groups(b"")
            if int(count) != ignored_count:
                result_count += 1
                hash_sum += hash(
                    b" ".join(
                        [*sorted(antecedent.split()), b"", *sorted(consequent.split()), count]
                    )
                )
    return Digest(result_count, hash_sum)


def read_metrics(path: Path) -> list[str]:
    """Return the sorted metrics of rules in SPMF's format, without their items."""
    return sorted(line.partition("#SUP")[2] for line in path.read_text().splitlines())


def count_lines(path: Path) -> int:
    with open(path, "rb") as file:
        return sum(not line.isspace() for line in file)


def count_exposed(release: Path, problem: Problem) -> int:
    """Count the sensitive rules that are strong in a release."""
    rows: dict[str, set[int]] = {
        item: set() for rule in problem.sensitive for item in rule.antecedent + rule.consequent
    }
    baskets = list(filter(None, map(str.split, release.read_text().splitlines())))
    for row, basket in enumerate(baskets):
        for item in rows.keys() & basket:
            rows[item].add(row)

    def count_rows(items: Iterable[str]) -> int:
        return len(set.intersection(*(rows[item] for item in items)))

    min_count = Fraction(problem.setting.min_support) * len(baskets)
    confidence = Fraction(problem.setting.min_confidence or 0)
    return sum(
        count_rows(rule.antecedent + rule.consequent)
        >= max(min_count, confidence * count_rows(rule.antecedent))
        for rule in problem.sensitive
    )
