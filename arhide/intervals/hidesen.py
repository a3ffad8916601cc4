"""Hidesen, by Sathiyapriya and Sudha Sadasivam: move values out of one interval of a rule."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np

from arhide.intervals.fitness import FitnessCriteria
from arhide.intervals.problem import HidingTargets, IntervalProblem, TableEditor
from arhide.intervals.rules import IntervalCondition, IntervalRule
from arhide.intervals.table import Integers, RankedColumn, RankedTable

type ColumnSide = tuple[str, int]  # a column name, and 0 for the antecedent or 1 for the consequent

# Every pass but the first edits at least this fraction of the rows. In a large table, the minimum
# number of edits would only shift the rule's bounds by a few rows, for thousands of passes.
MIN_EDIT_FRACTION = 0.002


class Hidesen:
    """Edits first the rows that support the most sensitive rules, then the fewest other rules."""

    max_attempts: ClassVar[int] = 1
    supports_guarded_protection: ClassVar[bool] = False

    def __init__(self, editor: TableEditor, problem: IntervalProblem) -> None:
        self.editor, self.problem = editor, problem
        self.non_sensitive_counts = _count_supported_rules(problem.rules_to_keep, editor.original)
        self.is_next_below = True  # new values alternate between below and above the interval
        self.min_edit_count = 0  # the first pass follows the paper exactly

    def hide_rules(self, targets: HidingTargets) -> None:
        table, rules = self.editor.table, list(targets)
        row_order = np.lexsort((self.non_sensitive_counts, -_count_supported_rules(rules, table)))
        for (column, _), group in group_rules(rules, table, self.problem.editable_columns):
            for rule in group:
                self._hide_rule(rule, targets[rule], column, row_order)
        self.min_edit_count = int(MIN_EDIT_FRACTION * table.row_count)

    def _hide_rule(
        self, rule: IntervalRule, criteria: FitnessCriteria, column: str, row_order: Integers
    ) -> None:
        table = self.editor.table
        victim = next(condition for condition in rule.conditions if condition.column == column)
        edit_count = count_edits_to_hide(rule, victim, table, criteria)
        if not edit_count:
            return
        supporting_rows = row_order[rule.compute_cover(table)[row_order]]
        rows = supporting_rows[: max(edit_count, self.min_edit_count)]
        sources_below, sources_above = _find_source_rows(victim, self.editor.original[column])
        is_below = (np.arange(len(rows)) % 2 == 0) == self.is_next_below
        self.is_next_below ^= len(rows) % 2 == 1
        if not len(sources_below) or not len(sources_above):
            is_below[:] = len(sources_below) > 0
        for sources, edited in ((sources_below, rows[is_below]), (sources_above, rows[~is_below])):
            if len(edited):
                source_rows = self.problem.rng.choice(sources, len(edited))
                self.editor.copy_values(column, edited, source_rows)


def group_rules(
    rules: Sequence[IntervalRule], table: RankedTable, editable_columns: Collection[str]
) -> list[tuple[ColumnSide, list[IntervalRule]]]:
    """Group `rules` by a column that they share on one side. A rule joins its largest group.

    A column that is in the antecedent of one rule and the consequent of another is chosen last.
    """
    members: dict[ColumnSide, list[IntervalRule]] = defaultdict(list)
    for rule in rules:
        for side, conditions in enumerate(rule.sides):
            for condition in conditions:
                spans_column = condition.contains(table[condition.column].sorted_values).all()
                if condition.column in editable_columns and not spans_column:
                    members[condition.column, side].append(rule)
    keys = sorted(members, key=lambda key: ((key[0], 1 - key[1]) in members, -len(members[key])))
    groups, assigned = [], set[IntervalRule]()
    for key in keys:
        if group := [rule for rule in members[key] if rule not in assigned]:
            groups.append((key, group))
            assigned.update(group)
    return groups


def count_edits_to_hide(
    rule: IntervalRule, victim: IntervalCondition, table: RankedTable, criteria: FitnessCriteria
) -> int:
    """Return the minimum number of supporting rows that must leave `victim`: the paper's DF."""
    scored = criteria.score_rule(rule, table)
    edit_counts = np.arange(scored.support + 1)
    fitness = criteria.compute_fitness(
        scored.support - edit_counts,
        scored.antecedent_count - edit_counts * (victim in rule.antecedent),
        scored.consequent_count - edit_counts * (victim in rule.consequent),
        scored.width - edit_counts / table.row_count * (criteria.width == "rows"),
        len(rule.conditions),
    )
    return int(criteria.is_live(fitness, scored.support - edit_counts, table.row_count).argmin())


def _count_supported_rules(rules: Sequence[IntervalRule], table: RankedTable) -> Integers:
    """Return the number of `rules` that each row supports: the paper's impact factor."""
    counts = np.zeros(table.row_count, np.int64)
    for rule in rules:
        counts += rule.compute_cover(table)
    return counts


def _find_source_rows(
    condition: IntervalCondition, column: RankedColumn
) -> tuple[Integers, Integers]:
    """Return one row for each distinct value of `column` below `condition`, and above it."""
    start_rank = np.searchsorted(column.levels, condition.low)
    stop_rank = np.searchsorted(column.levels, condition.high, side="right")
    row_by_rank = np.empty(len(column.levels) + 1, np.int64)
    row_by_rank[column.ranks] = np.arange(len(column.ranks))
    return row_by_rank[:start_rank], row_by_rank[stop_rank:-1]
