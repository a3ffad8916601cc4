"""Run a hiding method until no live rule overlaps a sensitive rule."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from arhide.errors import HidingError, Option, UnsupportedError
from arhide.intervals.evaluator import ReleaseEvaluator
from arhide.intervals.fitness import FitnessCriteria, ScoredRule
from arhide.intervals.hidesen import Hidesen
from arhide.intervals.miner import IntervalMiner
from arhide.intervals.near_misses import suppress_near_misses
from arhide.intervals.options import MethodName
from arhide.intervals.problem import HidingTargets, IntervalMethod, IntervalProblem, TableEditor
from arhide.intervals.report import DepthCost, IntervalReport
from arhide.intervals.rules import IntervalRule
from arhide.intervals.space import OverlapConstraint
from arhide.intervals.swap import SwapMethod
from arhide.intervals.table import RankedTable
from arhide.model.seed import hash_to_seed

type OverlapSearch = Callable[[IntervalMiner, RankedTable, OverlapConstraint], ScoredRule | None]

METHODS: dict[str, type[IntervalMethod]] = {"swap": SwapMethod, "hidesen": Hidesen}
MAX_PASSES = 300  # a pass hides its targets, but rules with nearby bounds can remain live
HEURISTIC_MARGIN = 0.02  # of fitness, for templates whose verification can miss a rule


def derive_seed(evaluator: ReleaseEvaluator, purpose: str) -> int:
    """Return a seed for `purpose` that a recipient of the release cannot compute.

    It depends on the option `seed`, the sensitive rules and the original's numeric columns, but
    not on the file format.
    """
    measures = evaluator.original.measures.values()
    digests = [hashlib.sha256(column.ranks.astype("<i8")).hexdigest() for column in measures]
    rules = sorted(map(str, evaluator.sensitive_rules))
    return hash_to_seed(int(evaluator.options.seed), rules, digests, purpose)


def hide_rules(
    evaluator: ReleaseEvaluator, method: MethodName, *, is_guarded: bool, single_pass: bool
) -> tuple[TableEditor, IntervalReport]:
    """Return the edits of the best attempt, and their report. A rule can still be exposed."""
    method_class, editable_columns = METHODS[method], frozenset(evaluator.original.measures)
    problem = IntervalProblem(
        criteria=evaluator.miner.criteria,
        editable_columns=editable_columns,
        sensitive_rules=evaluator.exposed_in_original,
        rules_to_keep=[scored.rule for scored in evaluator.non_sensitive_rules],
        rules_to_avoid=[],
        rng=np.random.default_rng(derive_seed(evaluator, "edits")),
    )
    outcomes = []
    for _ in range(method_class.max_attempts):
        attempt = _Attempt(evaluator, method_class, problem)
        with evaluator.stopwatch.measure("hide"):
            if single_pass:
                attempt.run_single_pass()
            else:
                attempt.run_until_hidden(is_guarded)
        if forbidden := attempt.editor.source_rows.keys() - editable_columns:
            raise HidingError(
                f'no release: {method} changed "{min(forbidden)}", which is read-only.'
            )
        report = evaluator.evaluate(attempt.editor.table)
        cost = attempt.compute_depth_cost(report) if is_guarded else None
        outcomes.append(
            (
                attempt.editor,
                replace(report, method=method, passes=attempt.pass_count, depth_cost=cost),
            )
        )
        if report.exposed or not report.lost + report.ghost:
            break
        problem = replace(
            problem,
            rules_to_keep=[*problem.rules_to_keep, *(lost.rule for lost in report.lost_rules)],
            rules_to_avoid=[*problem.rules_to_avoid, *(ghost.rule for ghost in report.ghost_rules)],
        )
    return min(outcomes, key=lambda outcome: _rank_report(outcome[1]))


def check_editable(table: RankedTable, sensitive_rules: Mapping[IntervalRule, str]) -> None:
    """Raise UnsupportedError unless each rule, given with its location, has a measure to edit."""
    for rule, location in sensitive_rules.items():
        if table.measures.keys().isdisjoint(rule.template.columns):
            raise UnsupportedError(
                f"{location}: the rule has only text and id columns, which are never edited.",
                t"For rules between labels, use the basket commands with "
                t"{Option('layout', 'table')}.",
            )


def _rank_report(report: IntervalReport) -> tuple[int, int, int, int]:
    """Return a sort key that is lower for a better release."""
    return report.exposed, report.guessed, report.lost + report.ghost, report.cells_changed


class _Attempt:
    """One run of a method, which starts from the original."""

    def __init__(
        self,
        evaluator: ReleaseEvaluator,
        method_class: type[IntervalMethod],
        problem: IntervalProblem,
    ) -> None:
        self.evaluator, self.pass_count = evaluator, 0
        self.editor = TableEditor(evaluator.original)
        self.method = method_class(self.editor, problem)
        self.unguarded_table = evaluator.original  # the state before `suppress_near_misses`

    def run_single_pass(self) -> None:
        """Run the paper's single pass, which has no margin for heuristic verification."""
        rules = (rule for rule, _ in self._iter_targets(IntervalMiner.find_overlapping))
        self._run_pass(dict.fromkeys(rules, self.evaluator.margin_miner.criteria))

    def run_until_hidden(self, is_guarded: bool) -> None:
        """Run passes until no target remains. The slow, exact search for targets runs last."""
        fast, exact = IntervalMiner.find_overlapping_fast, IntervalMiner.find_overlapping
        while self._run_pass(dict(self._iter_targets(fast))):
            pass
        self.unguarded_table = self.editor.table
        if is_guarded and not any(self._iter_targets(fast)):
            rng = np.random.default_rng(derive_seed(self.evaluator, "ceilings"))
            suppress_near_misses(self.evaluator, self.editor, self.method, rng)
        while self._run_pass(
            dict(self._iter_targets(fast)) or dict(islice(self._iter_targets(exact), 1))
        ):
            pass

    def compute_depth_cost(self, report: IntervalReport) -> DepthCost:
        """Return the part of the costs in `report` that guarded protection added."""
        evaluator, table = self.evaluator, self.unguarded_table
        unguarded_count = sum(evaluator.original.count_changed_cells(table).values())
        return DepthCost(
            cells_changed=max(report.cells_changed - unguarded_count, 0),
            lost=sum(evaluator.has_equivalent_rule(table, lost) for lost in report.lost_rules),
            ghost=sum(
                not evaluator.has_equivalent_rule(table, ghost) for ghost in report.ghost_rules
            ),
        )

    def _run_pass(self, targets: HidingTargets) -> bool:
        """Run the method unless MAX_PASSES is reached, and return whether it edited any cell."""
        previous_table = self.editor.table
        if targets and self.pass_count < MAX_PASSES:
            self.pass_count += 1
            self.method.hide_rules(targets)
        return self.editor.table is not previous_table

    def _iter_targets(
        self, search: OverlapSearch
    ) -> Iterator[tuple[IntervalRule, FitnessCriteria]]:
        """Yield the live rules that expose sensitive rules, each with the criteria it must fail."""
        evaluator = self.evaluator
        min_fitness = evaluator.margin_miner.criteria.min_fitness
        for rule in evaluator.sensitive_rules:
            margin = 0 if rule.template.is_pair else HEURISTIC_MARGIN
            miner = evaluator.miner.with_thresholds(min_fitness - margin)
            if exposing := search(miner, self.editor.table, evaluator.build_constraint(rule)):
                yield exposing.rule, miner.criteria
