"""Interval rules in numeric tables: `mine`, `select_sensitive`, `sanitize` and `evaluate`."""

lazy from arhide.intervals.api import evaluate, mine, sanitize, select_sensitive
lazy from arhide.intervals.report import IntervalReport
lazy from arhide.intervals.results import IntervalRelease, IntervalRuleTable

__all__ = [
    "IntervalRelease",
    "IntervalReport",
    "IntervalRuleTable",
    "evaluate",
    "mine",
    "sanitize",
    "select_sensitive",
]
