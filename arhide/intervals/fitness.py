"""The fitness of an interval rule, and the thresholds at which a rule is live (is mined)."""

from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from arhide.intervals.options import IntervalOptions
from arhide.intervals.rules import IntervalRule
from arhide.intervals.table import RankedTable
from arhide.model.thresholds import compute_min_count, parse_proportion

FITNESS_TOLERANCE = 1e-12  # a rule exactly at min_fitness is live despite floating-point error
JSON_DIGITS = 6  # the decimal places of a metric in JSON


@dataclass(frozen=True)
class ScoredRule:
    """An interval rule with its row counts and its fitness in one table."""

    rule: IntervalRule
    support: int
    antecedent_count: int
    consequent_count: int
    row_count: int
    width: float
    fitness: float
    live: bool

    @property
    def confidence(self) -> float:
        return self.support / max(self.antecedent_count, 1)

    @property
    def lift(self) -> float:
        return self.confidence * self.row_count / max(self.consequent_count, 1)

    def to_dict(self) -> dict[str, Any]:
        """Return the rule's text and its metrics, as in the JSON output."""
        return {
            "rule": str(self.rule),
            "fitness": round(self.fitness, JSON_DIGITS),
            "support": self.support,
            "confidence": round(self.confidence, JSON_DIGITS),
            "lift": round(self.lift, JSON_DIGITS),
            "live": self.live,
        }

    def __str__(self) -> str:
        metrics = f"#FITNESS: {self.fitness:.4f} #SUP: {self.support} #CONF: {self.confidence:.4f}"
        return f"{self.rule} {metrics}"


@dataclass(frozen=True)
class FitnessCriteria:
    """The fitness function of Sathiyapriya and Sudha Sadasivam, and the thresholds of a live rule.

    The fields are the options of the same names.
    """

    min_fitness: float
    min_coverage: Fraction
    width: str
    width_penalty: float
    attribute_bonus: float

    @classmethod
    def from_options(cls, options: IntervalOptions) -> FitnessCriteria:
        return cls(
            options.min_fitness,
            parse_proportion(options.min_coverage, "min_coverage"),
            options.width,
            options.width_penalty,
            options.attribute_bonus,
        )

    def compute_min_support(self, row_count: int) -> int:
        return compute_min_count(self.min_coverage, row_count)

    def compute_fitness(
        self,
        support: Any,
        antecedent_count: Any,
        consequent_count: Any,
        width: Any,
        column_count: int,
    ) -> Any:
        """Return the fitness of one rule from scalars, or of many rules from arrays.

        >>> criteria = FitnessCriteria.from_options(IntervalOptions())
        >>> float(criteria.compute_fitness(30, 40, 60, width=0.4 + 0.6, column_count=2))
        0.25
        """
        return (
            support / np.maximum(antecedent_count, 1)
            + support / np.maximum(consequent_count, 1)
            - self.width_penalty * width
            + self.attribute_bonus * column_count
        )

    def is_live(self, fitness: Any, support: Any, row_count: int) -> Any:
        """Return whether both thresholds are met, for scalars or for arrays."""
        has_fitness = fitness >= self.min_fitness - FITNESS_TOLERANCE
        return has_fitness & (support >= self.compute_min_support(row_count))

    def score_rule(self, rule: IntervalRule, table: RankedTable) -> ScoredRule:
        """Count the rows of `rule` in the values of `table`, without any binning."""
        bit_sets = {
            condition: table[condition.column].compute_bit_set(condition.low, condition.high)
            for condition in rule.conditions
        }
        antecedent, consequent = (
            reduce(and_, (bit_sets[condition] for condition in side)) for side in rule.sides
        )
        counts = (
            (antecedent & consequent).bit_count(),
            antecedent.bit_count(),
            consequent.bit_count(),
        )
        if self.width == "rows":
            width = sum(bit_set.bit_count() / table.row_count for bit_set in bit_sets.values())
        else:
            scaled_bounds = (
                table[condition.column].scale_to_domain(np.array([condition.low, condition.high]))
                for condition in rule.conditions
            )
            width = sum(float(high - low) for low, high in scaled_bounds)
        fitness = float(self.compute_fitness(*counts, width, len(rule.conditions)))
        is_live = bool(self.is_live(fitness, counts[0], table.row_count))
        return ScoredRule(rule, *counts, table.row_count, width, fitness, is_live)
