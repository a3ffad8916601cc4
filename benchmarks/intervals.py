"""The measurements of docs/intervals.md. They need `make datasets`.

python -m benchmarks.intervals [hiding] [depth] [evolution] [timings]
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import datasets
from arhide import intervals
from arhide.errors import HidingError
from benchmarks.papers.results import RESULTS_DIRECTORY, ResultWriter, Row, format_mean_and_range

TABLES = {
    "breast cancer": "breast-cancer-wisconsin.data",
    "red wine": "winequality-red.csv",
    "white wine": "winequality-white.csv",
}
METHODS: dict[str, dict[str, Any]] = {
    "hidesen, one pass": {"method": "hidesen", "single_pass": True},
    "hidesen": {"method": "hidesen"},
    "swap": {"method": "swap"},
}
DRAW_COUNT = 5
PROTECTION_DRAW_COUNT = 10
SENSITIVE_RULE_COUNT = 3
CANDIDATE_COUNT = 2 * SENSITIVE_RULE_COUNT
# The thresholds at which a recipient mines for near misses, by the heading of their column.
RECIPIENT_THRESHOLDS: dict[str, dict[str, Any]] = {
    "fitness 0.25": {"min_fitness": 0.25},
    "and coverage 3.75%": {"min_fitness": 0.25, "min_coverage": "3.75%"},
    "any fitness": {"min_fitness": 0},
}
LARGE_TABLE_SHAPE = 100_000, 12


def hide_random_rules(
    table: Path, method: str, draw_count: int = DRAW_COUNT
) -> list[intervals.IntervalReport]:
    """Return the report of each draw of sensitive rules, except those that give no release."""
    reports = []
    for seed in range(draw_count):
        rules = intervals.select_sensitive(table, random=SENSITIVE_RULE_COUNT, seed=seed)
        with suppress(HidingError):
            reports.append(intervals.sanitize(table, rules, seed=seed, **METHODS[method]).report)
    return reports


def measure_hiding(name: str, method: str) -> Row:
    reports = hide_random_rules(datasets.locate(TABLES[name]), method)
    if len(reports) < DRAW_COUNT:
        method += f" ({len(reports)} of {DRAW_COUNT} finished)"
    exposed_count = sum(report.exposed for report in reports)
    return {
        "table": name,
        "method": method,
        "exposed": f"{exposed_count} of {SENSITIVE_RULE_COUNT * len(reports)}",
        "lost": f"{statistics.fmean(report.lost for report in reports):.1f}",
        "ghost": f"{statistics.fmean(report.ghost for report in reports):.1f}",
        "cells changed": format_mean_and_range([report.cells_changed for report in reports]),
    }


def measure_protection(name: str, protection: Any) -> Row:
    """Count the sensitive rules whose templates are among a recipient's top near misses."""
    table = datasets.locate(TABLES[name])
    reports, guessed_counts = [], dict.fromkeys(RECIPIENT_THRESHOLDS, 0)
    for seed in range(DRAW_COUNT, DRAW_COUNT + PROTECTION_DRAW_COUNT):
        rules = intervals.select_sensitive(table, random=SENSITIVE_RULE_COUNT, seed=seed)
        result = intervals.sanitize(table, rules, seed=seed, protection=protection)
        reports.append(result.report)
        live_templates = compute_fitness_by_template(result.release)
        for heading, thresholds in RECIPIENT_THRESHOLDS.items():
            templates = compute_fitness_by_template(result.release, **thresholds)
            near_misses = [template for template in templates if template not in live_templates]
            candidates = near_misses[:CANDIDATE_COUNT]
            guessed_counts[heading] += sum(scored.rule.template in candidates for scored in rules)
    min_lift = min(result.after.lift for report in reports for result in report.secrets)
    return {
        "table": name,
        "protection": protection,
        **guessed_counts,
        "minimum lift": f"{min_lift:.2f}",
        "lost + ghost": sum(report.lost + report.ghost for report in reports),
        "mean cells": f"{statistics.fmean(report.cells_changed for report in reports):,.0f}",
    }


def compute_fitness_by_template(table: Any, **options: Any) -> dict[object, float]:
    """Mine `table`, and return the fitness of each live template, in descending order."""
    return {scored.rule.template: scored.fitness for scored in intervals.mine(table, **options)}


def measure_genetic_search(name: str) -> Row:
    """Compare the genetic search's fitness with the exact optimum, for each template."""
    table = datasets.locate(TABLES[name])
    optima = compute_fitness_by_template(table, min_fitness=0)
    live_templates = compute_fitness_by_template(table)
    runs = [
        compute_fitness_by_template(table, search="genetic", min_fitness=0, seed=seed)
        for seed in range(DRAW_COUNT)
    ]
    live_ratios, all_ratios = (
        [run.get(template, 0) / optima[template] for run in runs for template in templates]
        for templates in (live_templates, optima)
    )
    return {
        "table": name,
        "live rules": len(live_templates),
        "their mean": f"{statistics.fmean(live_ratios):.1%}",
        "their minimum": f"{min(live_ratios):.1%}",
        "mean over all templates": f"{statistics.fmean(all_ratios):.1%}",
    }


def time_commands(name: str, table: Path, directory: Path) -> Row:
    """Measure each command's processor time. The fittest rules are hidden, which takes longest."""
    rule_file, release = directory / "sensitive.txt", directory / "release.csv"
    commands: dict[str, list[object]] = {
        "mine": [],
        "select-sensitive": ["--top", SENSITIVE_RULE_COUNT, "-o", rule_file],
        "sanitize": ["--sensitive", rule_file, "-o", release],
        "evaluate": [release, "--sensitive", rule_file],
        "sanitize --method hidesen": ["--sensitive", rule_file, "-o", release],
        "mine --search genetic": [],
    }
    row = {"table": name}
    for command, arguments in commands.items():
        argv = [sys.executable, "-m", "arhide", "intervals", *command.split(), table, *arguments]
        start = _measure_child_seconds()
        subprocess.run([*map(str, argv)], check=True, capture_output=True)
        row[command] = f"{_measure_child_seconds() - start:.1f} s"
    return row


def _measure_child_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def write_correlated_table(path: Path, row_count: int, column_count: int) -> Path:
    """Write continuous columns that share one factor, so that every pair has a live rule."""
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(row_count, 1)) * np.linspace(1, 2.5, column_count)
    np.savetxt(path, factor + rng.normal(size=(row_count, column_count)), "%.6f", ",")
    return path


def time_all_tables() -> list[Row]:
    with tempfile.TemporaryDirectory() as directory:
        large_table = write_correlated_table(Path(directory, "large.csv"), *LARGE_TABLE_SHAPE)
        tables = {
            "white wine": datasets.locate(TABLES["white wine"]),
            "{:,} x {}".format(*LARGE_TABLE_SHAPE): large_table,
        }
        return [time_commands(name, table, Path(directory)) for name, table in tables.items()]


def main() -> None:
    """Write the result tables that the arguments name, by default the timings."""
    experiments: dict[str, Callable[[], list[Row]]] = {
        "hiding": lambda: [measure_hiding(name, method) for name in TABLES for method in METHODS],
        "depth": lambda: [
            measure_protection(name, protection)
            for name in TABLES
            for protection in ("minimal", "guarded")
        ],
        "evolution": lambda: [measure_genetic_search(name) for name in TABLES],
        "timings": time_all_tables,
    }
    for name in sys.argv[1:] or ["timings"]:
        ResultWriter(RESULTS_DIRECTORY, "intervals").write_table(name, experiments[name]())
        print((RESULTS_DIRECTORY / f"intervals-{name}.md").read_text(encoding="utf-8"), flush=True)


if __name__ == "__main__":
    main()
