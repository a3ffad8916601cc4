"""Guarded protection: lower hidden rules further, so that they are not the top near misses.

A near miss is a template whose fittest rule is slightly below the thresholds. A recipient who
mines at lower thresholds finds those first. The report calls the cost of this step `depth_cost`.
"""

from fractions import Fraction
from itertools import combinations

from numpy.random import Generator

from arhide.intervals.evaluator import NEAR_MISS_FACTOR, ReleaseEvaluator
from arhide.intervals.fitness import ScoredRule
from arhide.intervals.miner import IntervalMiner
from arhide.intervals.problem import IntervalMethod, TableEditor
from arhide.intervals.rules import IntervalRule
from arhide.intervals.table import RankedTable

MAX_PASSES = 60
COVERAGE_FACTOR = Fraction(3, 4)  # of min_coverage: a rule a few rows short is a near miss too
MASKED_FACTOR = 0.75  # of min_fitness: low enough if mining lists another rule of the template
MIN_JITTER_FACTOR = 0.85  # a fixed ceiling is scaled by a random factor between this and 1
# A rule is pushed below its ceiling by an overshoot, which also lowers rules with nearby bounds.
FITNESS_OVERSHOOT = 0.02
COVERAGE_OVERSHOOT_FACTOR = Fraction(9, 10)
MIN_PRESERVED_CORRELATION = 0.1  # the sign of a weaker correlation may change


class FitnessCeiling:
    """The fitness below which all variants of one sensitive rule must end."""

    def __init__(
        self, evaluator: ReleaseEvaluator, rule: IntervalRule, table: RankedTable, rng: Generator
    ) -> None:
        self.evaluator, self.rule = evaluator, rule
        # The rule must rank below this many near misses of other templates.
        min_rank = evaluator.candidate_count
        self.rank = int(rng.integers(min_rank, 2 * min_rank, endpoint=True))
        self.jittered_fitness = evaluator.options.min_fitness * rng.uniform(MIN_JITTER_FACTOR, 1)
        self.lower_bound = NEAR_MISS_FACTOR * self.jittered_fitness  # too low for a near miss
        # A live rule of the same template, which mining lists instead of any near miss.
        self.masking_rule = evaluator.miner.find_best_rule(table, rule.template)

    def find_violation(
        self, table: RankedTable, near_miss_fitness: list[float]
    ) -> tuple[ScoredRule | None, IntervalMiner]:
        """Return a rule above the ceiling if there is one, and a miner with the ceiling's criteria.

        `near_miss_fitness` has the fitness of the other templates' near misses, highest first.
        """
        miner, template = self.evaluator.miner, self.rule.template
        if self.masking_rule and not miner.criteria.score_rule(self.masking_rule.rule, table).live:
            self.masking_rule = miner.find_best_rule(table, template)
        ceilings = [self.lower_bound, *near_miss_fitness[self.rank - 1 : self.rank]]
        if self.masking_rule:
            ceilings.append(MASKED_FACTOR * self.jittered_fitness)
        miner = miner.with_thresholds(max(ceilings), COVERAGE_FACTOR)
        violation = miner.find_overlapping_fast(table, self.evaluator.build_constraint(self.rule))
        if not violation and not self.masking_rule:  # any near miss would disclose the columns
            violation = miner.find_best_rule(table, template)
        return violation, miner


def suppress_near_misses(
    evaluator: ReleaseEvaluator, editor: TableEditor, method: IntervalMethod, rng: Generator
) -> None:
    """Lower each sensitive rule to its ceiling, or until its association would be reversed."""
    ceilings = [
        FitnessCeiling(evaluator, rule, editor.table, rng) for rule in evaluator.exposed_in_original
    ]
    initial_reversals = _find_reversals(evaluator, editor.table)
    for _ in range(MAX_PASSES):
        near_miss_fitness, has_converged = _score_other_near_misses(evaluator, editor.table), True
        for ceiling in list(ceilings):
            table, source_rows = editor.table, editor.source_rows
            violation, miner = ceiling.find_violation(table, near_miss_fitness)
            if not violation:
                continue
            fitness = miner.criteria.min_fitness
            overshot = miner.with_thresholds(fitness - FITNESS_OVERSHOOT, COVERAGE_OVERSHOOT_FACTOR)
            method.hide_rules({violation.rule: overshot.criteria})
            has_converged &= editor.table is table
            if not _find_reversals(evaluator, editor.table) <= initial_reversals:
                editor.table, editor.source_rows = table, source_rows  # roll back, and bisect
                ceiling.lower_bound = (fitness + violation.fitness) / 2
                if violation.fitness - fitness < FITNESS_OVERSHOOT:
                    ceilings.remove(ceiling)
        if has_converged:
            break


def _score_other_near_misses(evaluator: ReleaseEvaluator, table: RankedTable) -> list[float]:
    """Return the fitness in `table` of the original's non-sensitive near misses, highest first."""
    sensitive_keys = {rule.template.key for rule in evaluator.sensitive_rules}
    rescored = [
        evaluator.miner.criteria.score_rule(near_miss.rule, table)
        for near_miss in evaluator.original_rules.near_misses
        if near_miss.rule.template.key not in sensitive_keys
    ]
    return sorted((scored.fitness for scored in rescored if not scored.live), reverse=True)


def _find_reversals(evaluator: ReleaseEvaluator, table: RankedTable) -> set[object]:
    """Return the sensitive rules whose lift fell below 1, and their sign-flipped column pairs."""
    original, score_rule = evaluator.original, evaluator.miner.criteria.score_rule
    reversals: set[object] = set()
    for rule in evaluator.sensitive_rules:
        if score_rule(rule, original).lift > 1 > score_rule(rule, table).lift:
            reversals.add(rule)
        measures = [name for name in rule.template.columns if original[name].is_measure]
        for pair in combinations(measures, 2):
            before = original.compute_correlation(*pair)
            is_significant = abs(before) >= MIN_PRESERVED_CORRELATION
            if is_significant and before * table.compute_correlation(*pair) < 0:
                reversals.add(pair)
    return reversals
