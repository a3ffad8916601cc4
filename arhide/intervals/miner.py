"""Mining: the fittest rule of each template, and live rules that overlap a given rule."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from arhide.intervals.branch_and_bound import BATCH_SIZE, find_best_box
from arhide.intervals.fitness import FitnessCriteria, ScoredRule
from arhide.intervals.genetic import evolve_box
from arhide.intervals.options import IntervalOptions
from arhide.intervals.rules import Template
from arhide.intervals.space import OverlapConstraint, RuleSpace
from arhide.intervals.table import Integers, RankedTable

_NARROW_BEAM_WIDTH = 256
_COARSE_BIN_COUNT = 256  # for the fast overlap search
_FINE_BIN_COUNT = 1024  # for the thorough overlap search in three or more columns


@dataclass(frozen=True)
class IntervalMiner:
    """Finds the rules that are live under `criteria`, with the search that `options` select."""

    options: IntervalOptions
    criteria: FitnessCriteria

    @classmethod
    def from_options(cls, options: IntervalOptions) -> IntervalMiner:
        return cls(options, FitnessCriteria.from_options(options))

    def with_thresholds(
        self, min_fitness: float, coverage_factor: Fraction = Fraction(1)
    ) -> IntervalMiner:
        """Return a miner with `min_fitness`, and with min_coverage times `coverage_factor`."""
        min_coverage = self.criteria.min_coverage * coverage_factor
        criteria = replace(self.criteria, min_fitness=min_fitness, min_coverage=min_coverage)
        return IntervalMiner(self.options, criteria)

    def mine_rules(self, table: RankedTable, templates: Iterable[Template]) -> list[ScoredRule]:
        """Return the fittest rule of each template that has a live one, by descending fitness."""
        rules = filter(None, (self.find_best_rule(table, template) for template in templates))
        return sorted(rules, key=lambda scored: -scored.fitness)

    def find_best_rule(self, table: RankedTable, template: Template) -> ScoredRule | None:
        space = RuleSpace(table, template, self.criteria, self.options.grid)
        if self.options.search == "genetic":
            return self._run_genetic_search(space)
        if template.is_pair:
            return self._run_branch_and_bound(space, None)
        rules = (
            self._run_genetic_search(space),
            self._run_branch_and_bound(space, _NARROW_BEAM_WIDTH),
        )
        return max(filter(None, rules), key=lambda scored: scored.fitness, default=None)

    def find_overlapping_fast(
        self, table: RankedTable, constraint: OverlapConstraint
    ) -> ScoredRule | None:
        """As `find_overlapping`, but with a narrow beam and coarse bins, so it can miss a rule."""
        scored = self.criteria.score_rule(constraint.rule, table)
        if scored.live:
            return scored
        template = constraint.rule.template
        space = RuleSpace(table, template, self.criteria, _COARSE_BIN_COUNT, constraint)
        return self._run_branch_and_bound(space, _NARROW_BEAM_WIDTH)

    def find_overlapping(
        self, table: RankedTable, constraint: OverlapConstraint
    ) -> ScoredRule | None:
        """Return a live rule that satisfies `constraint`. For two columns the search is exact."""
        template = constraint.rule.template
        max_bins, beam_width = (None, None) if template.is_pair else (_FINE_BIN_COUNT, BATCH_SIZE)
        return self.find_overlapping_fast(table, constraint) or self._run_branch_and_bound(
            RuleSpace(table, template, self.criteria, max_bins, constraint), beam_width
        )

    def _run_branch_and_bound(self, space: RuleSpace, beam_width: int | None) -> ScoredRule | None:
        box = None if space.is_empty else find_best_box(space, beam_width)
        return self._score_if_live(space, box)

    def _run_genetic_search(self, space: RuleSpace) -> ScoredRule | None:
        # Each template has its own generator, so its result is independent of the other templates.
        rng = np.random.default_rng([self.options.seed, zlib.crc32(str(space.template).encode())])
        box = None if space.is_empty else evolve_box(space, self.options, rng)
        return self._score_if_live(space, box)

    def _score_if_live(self, space: RuleSpace, box: Integers | None) -> ScoredRule | None:
        if box is None:
            return None
        scored = self.criteria.score_rule(space.build_rule(box), space.table)
        return scored if scored.live else None
