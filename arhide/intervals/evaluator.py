"""Evaluate a release against its original: the exposed, lost and ghost rules."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from arhide.errors import InputError, Message, MessageLike, Option
from arhide.evaluation.candidates import CANDIDATES_PER_RULE
from arhide.evaluation.formatting import format_count
from arhide.intervals.fitness import ScoredRule
from arhide.intervals.miner import IntervalMiner
from arhide.intervals.options import EvaluationOptions, IntervalOptions
from arhide.intervals.report import CorrelationChange, IntervalReport, IntervalRuleResult
from arhide.intervals.rules import IntervalRule, Template, compute_overlap
from arhide.intervals.space import OverlapConstraint
from arhide.intervals.table import RankedTable
from arhide.intervals.templates import deduplicate_templates, select_templates
from arhide.model.stopwatch import Stopwatch

MIN_EXPOSING_OVERLAP = 0.25  # a live rule that overlaps a sensitive rule this much exposes it
MIN_EQUIVALENT_OVERLAP = 0.5  # two rules that overlap this much count as one with shifted bounds
NEAR_MISS_FACTOR = 0.5  # of min_fitness; by default, independent columns come close to this
MIN_RELIABLE_ROW_COUNT = 500  # with fewer rows, independent columns can have live rules
MAX_REPORTED_CORRELATIONS = 10


class MinedRules(NamedTuple):
    """The fittest rule of each template, by descending fitness.

    A near miss is not live, but has at least NEAR_MISS_FACTOR times min_fitness.
    """

    live: list[ScoredRule]
    near_misses: list[ScoredRule]


class ReleaseEvaluator:
    """Mines the original once, and evaluates any number of releases against it."""

    def __init__(
        self,
        original: RankedTable,
        sensitive_rules: Mapping[IntervalRule, str],
        options: EvaluationOptions,
        stopwatch: Stopwatch,
    ) -> None:
        """`sensitive_rules` maps each rule to its location in the rule file."""
        self.original, self.sensitive_rules = original, sensitive_rules
        self.options, self.stopwatch = options, stopwatch
        self.candidate_count = CANDIDATES_PER_RULE * len(sensitive_rules)  # see IntervalReport
        self.miner = IntervalMiner.from_options(options)
        self.margin_miner = self.miner.with_thresholds(options.min_fitness - options.fitness_margin)
        self.templates = deduplicate_templates(
            [*select_templates(original, options), *(rule.template for rule in sensitive_rules)]
        )
        with stopwatch.measure("mine"):
            self.exposed_in_original = [
                rule for rule in sensitive_rules if self._find_exposing_rule(rule, original)
            ]
            for rule in sensitive_rules:
                if rule not in self.exposed_in_original and not options.allow_weak:
                    raise self._make_weak_rule_error(rule)
            self.original_rules = self._mine_rules(original, self.templates)
        self.non_sensitive_rules = [
            scored
            for scored in self.original_rules.live
            if all(
                compute_overlap(scored.rule, rule, original) < MIN_EXPOSING_OVERLAP
                for rule in sensitive_rules
            )
        ]

    def build_constraint(self, sensitive_rule: IntervalRule) -> OverlapConstraint:
        """Return the constraint that the rules which expose `sensitive_rule` satisfy."""
        return OverlapConstraint(sensitive_rule, self.original, MIN_EXPOSING_OVERLAP)

    def has_equivalent_rule(self, table: RankedTable, scored: ScoredRule) -> bool:
        """Return whether a rule is live in `table`, possibly with shifted bounds."""
        constraint = OverlapConstraint(scored.rule, self.original, MIN_EQUIVALENT_OVERLAP)
        return self.miner.find_overlapping(table, constraint) is not None

    def evaluate(self, release: RankedTable) -> IntervalReport:
        """Mine `release` as a recipient would. Its rows must be in the original's order."""
        changed = self.original.count_changed_cells(release)
        with self.stopwatch.measure("side effects"):
            mined = self._mine_release(release, changed)
            lost = [
                scored
                for scored in self.non_sensitive_rules
                if not self.has_equivalent_rule(release, scored)
            ]
            ghost = [
                scored
                for scored in mined.live
                if not self.has_equivalent_rule(self.original, scored)
            ]
            correlations = self._compare_correlations(release, changed)
        with self.stopwatch.measure("verify"):
            results = [self._evaluate_rule(rule, release, mined) for rule in self.sensitive_rules]
        notes = [
            *self._describe_missing_templates(mined),
            *describe_mining_limits(self.original, self.templates, self.options),
        ]
        # Shuffling renumbers ids, which is not an edit.
        edited = {name: count for name, count in changed.items() if not release[name].is_id}
        return IntervalReport(
            table_name=self.original.name,
            row_count=release.row_count,
            criteria=self.miner.criteria,
            fitness_margin=self.options.fitness_margin,
            secrets=tuple(results),
            rules_before=len(self.original_rules.live),
            rules_after=len(mined.live),
            non_sensitive=len(self.non_sensitive_rules),
            lost_rules=tuple(lost),
            ghost_rules=tuple(ghost),
            changed_by_column=frozendict(edited),
            distributions_kept=all(
                np.array_equal(self.original[name].sorted_values, release[name].sorted_values)
                for name in edited
            ),
            correlations=tuple(correlations),
            near_misses=len(mined.near_misses),
            notes=tuple(map(Message, notes)),
            options=frozendict(self.options.collect_non_defaults()),
        )

    def _mine_rules(
        self, table: RankedTable, templates: Iterable[Template], reused: Iterable[ScoredRule] = ()
    ) -> MinedRules:
        """Mine `templates`, and merge the results with the `reused` rules of other templates."""
        near_miss_miner = self.miner.with_thresholds(NEAR_MISS_FACTOR * self.options.min_fitness)
        rules = [
            self.miner.criteria.score_rule(scored.rule, table)
            for scored in (*reused, *near_miss_miner.mine_rules(table, templates))
        ]
        rules.sort(key=lambda scored: -scored.fitness)
        return MinedRules(
            live=[scored for scored in rules if scored.live],
            near_misses=[scored for scored in rules if not scored.live],
        )

    def _mine_release(self, release: RankedTable, changed: Mapping[str, int]) -> MinedRules:
        """Mine only the templates with a `changed` column, and reuse the original's other rules."""
        affected = [template for template in self.templates if changed.keys() & template.columns]
        reused = (
            scored
            for scored in (*self.original_rules.live, *self.original_rules.near_misses)
            if changed.keys().isdisjoint(scored.rule.template.columns)
        )
        return self._mine_rules(release, affected, reused)

    def _find_exposing_rule(self, rule: IntervalRule, table: RankedTable) -> ScoredRule | None:
        return self.margin_miner.find_overlapping(table, self.build_constraint(rule))

    def _evaluate_rule(
        self, rule: IntervalRule, release: RankedTable, mined: MinedRules
    ) -> IntervalRuleResult:
        exposing = self._find_exposing_rule(rule, release)
        ranks = {scored.rule.template.key: rank for rank, scored in enumerate(mined.near_misses, 1)}
        return IntervalRuleResult(
            before=self.margin_miner.criteria.score_rule(rule, self.original),
            after=self.margin_miner.criteria.score_rule(rule, release),
            exposing_rule=exposing,
            overlap=compute_overlap(rule, exposing.rule, self.original) if exposing else 0.0,
            near_miss_rank=ranks.get(rule.template.key),
        )

    def _describe_missing_templates(self, mined: MinedRules) -> list[str]:
        """Return a note if so few templates lack a live rule that they disclose hidden ones."""
        live_keys = {scored.rule.template.key for scored in mined.live}
        missing_keys = {template.key for template in self.templates} - live_keys
        disclosed_count = sum(rule.template.key in missing_keys for rule in self.sensitive_rules)
        if not disclosed_count or len(missing_keys) > min(self.candidate_count, len(mined.live)):
            return []
        return [
            f"All but {len(missing_keys)} of the {len(self.templates)} templates have a live rule, "
            f"which discloses the columns of {format_count(disclosed_count, 'sensitive rule')}. "
            "No edit can prevent that."
        ]

    def _compare_correlations(
        self, release: RankedTable, changed: Mapping[str, int]
    ) -> list[CorrelationChange]:
        """Return the correlations between measures that changed most."""
        names = [name for name, column in self.original.measures.items() if not column.parse_error]
        changes = [
            CorrelationChange(
                pair,
                self.original.compute_correlation(*pair),
                release.compute_correlation(*pair),
                any({*pair} <= {*rule.template.columns} for rule in self.sensitive_rules),
            )
            for pair in combinations(names, 2)
            if changed.keys() & pair
        ]
        changes.sort(key=lambda correlation: -abs(correlation.change))
        return changes[:MAX_REPORTED_CORRELATIONS]

    def _make_weak_rule_error(self, rule: IntervalRule) -> InputError:
        criteria = self.margin_miner.criteria
        scored = criteria.score_rule(rule, self.original)
        return InputError(
            t"{self.sensitive_rules[rule]}: neither {rule} nor any overlapping rule is live in "
            t"{self.original.name}. It has fitness {scored.fitness:.4f} and {scored.support:,} "
            t"rows, and requires {criteria.min_fitness:g} and "
            t"{criteria.compute_min_support(self.original.row_count):,}. Check the rule, "
            t"{Option('min_fitness')} and {Option('min_coverage')}, or accept it with "
            t"{Option('allow_weak', True)}."
        )


def describe_mining_limits(
    table: RankedTable, templates: Sequence[Template], options: IntervalOptions
) -> Iterator[MessageLike]:
    """Yield a note for each condition that limits the results of mining `templates`."""
    mined_names = {name for template in templates for name in template.columns}
    skipped = [
        f"{name} ({'id' if column.is_id else 'text'})"
        for name, column in table.columns.items()
        if name not in mined_names and not column.is_measure
    ]
    binned = [
        name
        for name, column in table.columns.items()
        if name in mined_names and not column.is_text and len(column.levels) > options.grid
    ]
    if skipped and not (options.templates or options.columns):
        yield (
            t"Not mined: {', '.join(skipped)}. To mine one, name it in {Option('columns')} or "
            t"{Option('templates')}."
        )
    if binned:
        yield t"Mined at {options.grid:,} quantiles ({Option('grid')}): {', '.join(binned)}."
    if not all(template.is_pair for template in templates):
        yield (
            "Templates of three or more columns are mined, and their hiding is checked, "
            "by a heuristic search, which can miss a rule."
        )
    if table.row_count < MIN_RELIABLE_ROW_COUNT:
        yield f"With only {table.row_count} rows, independent columns can have live rules."
