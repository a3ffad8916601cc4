"""Hiding problems for the benchmarks: seeded draws, or the fixed cases of a directory."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import arhide
import datasets
from arhide.errors import Option
from arhide.layouts.dataset import Dataset
from arhide.model.rule import NamedRule


class Setting(NamedTuple):
    """A data file and its thresholds. `data` is the name of a public file, or a path."""

    data: str | Path
    min_support: str
    min_confidence: str | None = None
    max_length: int | None = None

    @property
    def path(self) -> Path:
        return self.data if isinstance(self.data, Path) else datasets.locate(self.data)

    @property
    def mining_keywords(self) -> dict[str, Any]:
        """The thresholds as keyword arguments of the API."""
        return {
            "min_support": self.min_support,
            "min_confidence": self.min_confidence,
            "max_length": self.max_length,
        }

    @property
    def cli_options(self) -> list[str]:
        """The thresholds as options of the command line."""
        return [
            f"{Option(keyword).render('cli')}={value}"
            for keyword, value in self.mining_keywords.items()
            if value is not None
        ]

    def __str__(self) -> str:
        thresholds = " / ".join(filter(None, [self.min_support, self.min_confidence]))
        length_limit = f", length {self.max_length}" if self.max_length else ""
        return f"{Path(self.data).stem} {thresholds}{length_limit}"


@dataclass(frozen=True)
class Problem:
    suite: str
    setting: Setting
    sensitive: list[NamedRule]
    reference: Mapping[str, int] = field(default_factory=dict)  # a fixed case's known metrics

    def __str__(self) -> str:
        return f"{self.setting}, {len(self.sensitive)} rules"

    def write_sensitive_rules(self, path: Path) -> Path:
        path.write_text("".join(f"{rule}\n" for rule in self.sensitive), encoding="utf-8")
        return path


# Rules of two items, as the papers hide them, and rules of any length.
SETTINGS = {
    "pairs": [
        Setting("mushroom.dat", "0.05", "0.5", 2),
        Setting("bms1.dat", "0.001", "0.2", 2),
        Setting("bms2.dat", "0.002", "0.2", 2),
        Setting("chess.dat", "0.5", "0.5", 2),
        Setting("retail.dat", "0.001", "0.5", 2),
    ],
    "full": [
        Setting("mushroom.dat", "0.6", "0.8"),
        Setting("mushroom.dat", "0.4", "0.8"),
        Setting("chess.dat", "0.85", "0.95"),
        Setting("bms1.dat", "0.001", "0.2"),
        Setting("bms2.dat", "0.002", "0.2"),
        Setting("retail.dat", "0.001", "0.5"),
    ],
}
_RULE_COUNTS = {"pairs": (5, 10, 20), "full": (3, 7)}


def list_problems(case_directory: Path | None = None, seed: int = 0) -> list[Problem]:
    """Return the cases of `case_directory`, or else a draw for each setting and rule count."""
    if case_directory:
        return list(load_cases(case_directory))
    return [
        problem
        for suite, settings in SETTINGS.items()
        for setting in settings
        for problem in draw_problems(setting, _RULE_COUNTS[suite], seed, suite)
    ]


def draw_problems(
    setting: Setting, rule_counts: Iterable[int], seed: int = 0, suite: str = ""
) -> list[Problem]:
    """Return a problem with randomly drawn sensitive rules for each of `rule_counts`."""
    data = arhide.read(setting.path)
    return [
        Problem(suite, setting, draw_sensitive_rules(data, setting, rule_count, seed))
        for rule_count in rule_counts
    ]


def draw_sensitive_rules(
    data: Dataset, setting: Setting, rule_count: int, seed: int, shape: Any = None
) -> list[NamedRule]:
    """Draw strong rules at random. Draws for different rule counts are independent."""
    rules = arhide.select_sensitive(
        data,
        random=rule_count,
        seed=seed << 16 | rule_count,
        shape=shape,
        **setting.mining_keywords,
    )
    return list(rules)


def select_by_lift(setting: Setting, rule_count: int, max_length: int, suite: str) -> Problem:
    """Return a problem whose sensitive rules have the highest lifts, and share no item."""
    keywords: dict[str, Any] = {"max_length": max_length, "max_consequent": 1}
    rules, used_items = list[NamedRule](), set[object]()
    for rule in arhide.mine(setting.path, by="lift", **setting.mining_keywords | keywords):
        items = rule.antecedent + rule.consequent
        if len(rules) < rule_count and used_items.isdisjoint(items):
            rules.append(rule)
            used_items.update(items)
    return Problem(suite, setting, rules)


def load_cases(directory: Path) -> Iterator[Problem]:
    """Yield the problems of cases.csv in `directory`.

    Its columns are suite, dataset, min_support, min_confidence, max_length (which may be empty)
    and sensitive (a rule file in the directory). Any other column is a reference metric.
    """
    with open(directory / "cases.csv", newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            name, max_length = row.pop("dataset"), row.pop("max_length")
            setting = Setting(
                directory.resolve() / name if (directory / name).is_file() else name,
                row.pop("min_support"),
                row.pop("min_confidence"),
                int(max_length) if max_length else None,
            )
            suite, text = row.pop("suite"), (directory / row.pop("sensitive")).read_text("utf-8")
            sides = (line.split("==>") for line in text.splitlines() if line)
            rules = [NamedRule(tuple(left.split()), tuple(right.split())) for left, right in sides]
            reference = {column: int(cell) for column, cell in row.items() if cell.isdigit()}
            yield Problem(suite, setting, rules, reference)
