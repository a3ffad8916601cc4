"""The immutable result of evaluating a numeric release, and its JSON and HTML forms."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from arhide.errors import Message
from arhide.evaluation.candidates import CANDIDATES_PER_RULE
from arhide.evaluation.formatting import compute_rate, format_count
from arhide.evaluation.rendering.frame import BaseReport, Verdict, render_page
from arhide.evaluation.rendering.json_report import render_order_check
from arhide.evaluation.result import OrderCheck
from arhide.intervals.fitness import JSON_DIGITS, FitnessCriteria, ScoredRule


@dataclass(frozen=True)
class IntervalRuleResult:
    """One sensitive rule: its own metrics before and after, and what mining finds of it."""

    before: ScoredRule
    after: ScoredRule
    exposing_rule: ScoredRule | None  # a live rule of the release that overlaps it
    overlap: float  # with `exposing_rule`
    near_miss_rank: int | None  # of its template among the release's near misses, from 1

    @property
    def check(self) -> Literal["exact", "heuristic"]:
        """Whether the search for `exposing_rule` was exhaustive."""
        return "exact" if self.before.rule.template.is_pair else "heuristic"

    def to_dict(self) -> dict[str, Any]:
        exposing, overlap = self.exposing_rule, round(self.overlap, JSON_DIGITS)
        return {
            "rule": str(self.before.rule),
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
            "exposed": exposing is not None,
            "found_again": exposing and {**exposing.to_dict(), "overlap": overlap},
            "check": self.check,
            "place": self.near_miss_rank,
        }


@dataclass(frozen=True)
class CorrelationChange:
    """Pearson's r of two columns, in the original and in the release."""

    columns: tuple[str, str]
    before: float
    after: float
    sensitive: bool  # whether one sensitive rule has both columns

    @property
    def change(self) -> float:
        return self.after - self.before

    def to_dict(self) -> dict[str, Any]:
        return {
            "columns": list(self.columns),
            **{
                key: round(getattr(self, key), JSON_DIGITS) for key in ("before", "after", "change")
            },
            "sensitive": self.sensitive,
        }


@dataclass(frozen=True)
class DepthCost:
    """The costs that guarded protection added after the sensitive rules were first hidden."""

    cells_changed: int
    lost: int
    ghost: int


@dataclass(frozen=True, repr=False, kw_only=True)
class IntervalReport(BaseReport):
    """What a release of a numeric table hides, and what that costs.

    An attribute with the name of a key of `to_dict` has the same meaning.
    """

    table_name: str
    row_count: int
    criteria: FitnessCriteria
    fitness_margin: float
    secrets: tuple[IntervalRuleResult, ...]  # one for each sensitive rule
    rules_before: int
    rules_after: int
    non_sensitive: int  # the original's live rules that overlap no sensitive rule
    lost_rules: tuple[ScoredRule, ...]
    ghost_rules: tuple[ScoredRule, ...]
    changed_by_column: frozendict[str, int]
    distributions_kept: bool  # whether every column has the same multiset of values
    correlations: tuple[CorrelationChange, ...]  # those that changed most
    near_misses: int
    notes: tuple[Message, ...]
    options: frozendict[str, Any]  # those that differ from their defaults
    seconds: frozendict[str, float] = field(default=frozendict(), compare=False)
    input_paths: tuple[str, ...] = ()
    edit_accuracy: Literal["exact", "estimate"] = "exact"  # an estimate if rows were reordered
    # Only `sanitize` sets the remaining fields.
    method: str | None = None
    passes: int | None = None
    depth_cost: DepthCost | None = None
    order_check: OrderCheck | None = None

    @property
    def exposed(self) -> int:
        return sum(result.exposing_rule is not None for result in self.secrets)

    @property
    def checked_fitness(self) -> float:
        """The minimum fitness at which the sensitive rules were searched for."""
        return self.criteria.min_fitness - self.fitness_margin

    @property
    def candidate_count(self) -> int:
        """The number of top near misses that a recipient is assumed to try."""
        return CANDIDATES_PER_RULE * len(self.secrets)

    @property
    def guessed(self) -> int:
        """The number of sensitive rules whose templates are among a recipient's candidates."""
        ranks = filter(None, (result.near_miss_rank for result in self.secrets))
        return sum(rank <= self.candidate_count for rank in ranks)

    @property
    def lost(self) -> int:
        return len(self.lost_rules)

    @property
    def ghost(self) -> int:
        return len(self.ghost_rules)

    @property
    def cells_changed(self) -> int:
        return sum(self.changed_by_column.values())

    @property
    def rates(self) -> dict[str, float]:
        """The exposed, lost and ghost fractions of the sensitive, other and released rules."""
        return {
            "exposed": compute_rate(self.exposed, len(self.secrets)),
            "lost": compute_rate(self.lost, self.non_sensitive),
            "ghost": compute_rate(self.ghost, self.rules_after),
        }

    @property
    def verdict(self) -> Verdict:
        rules = format_count(len(self.secrets), "sensitive rule")
        if self.exposed:
            return Verdict(
                "unsafe", f"Do not share this release: it exposes {self.exposed} of {rules}"
            )
        if (check := self.order_check) and check.signals and not check.is_shuffled:
            sort_keys = " and ".join(check.signals)
            return Verdict(
                "told", f"Hidden, but the edited rows can be identified from {sort_keys}"
            )
        if self.guessed:
            return Verdict("told", f"Hidden, but a recipient can guess {self.guessed} of {rules}")
        return Verdict("safe", f"Hidden: {len(self.secrets)} of {rules}")

    @property
    def key_metrics(self) -> dict[str, str]:
        return {
            "sensitive rules exposed": f"{self.exposed} of {len(self.secrets)}",
            "other rules lost": f"{self.lost:,} of {self.non_sensitive:,}",
            "ghost rules": f"{self.ghost:,}",
            "cells changed": f"{self.cells_changed:,}",
        }

    def format_exposures(self) -> str:
        """Return two indented lines for each exposed rule: the rule, and what exposes it."""
        return "".join(
            f"\n  {result.before.rule}\n    is exposed by {result.exposing_rule}"
            for result in self.secrets
            if result.exposing_rule
        )

    def to_html(self) -> str:
        """Return the report as a page that needs no script and no network."""
        context = {"report": self, "verdict": self.verdict, "key_metrics": self.key_metrics}
        return render_page("arhide.intervals", "report.html", **context)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report as a new dictionary."""
        hiding = {
            "method": self.method,
            "passes": self.passes,
            "depth_cost": self.depth_cost and asdict(self.depth_cost),
            "order_check": self.order_check and render_order_check(self.order_check),
        }
        return {
            **(hiding if self.method else {}),
            "transactions": self.row_count,
            "sensitive": len(self.secrets),
            "rules_before": self.rules_before,
            "rules_after": self.rules_after,
            "exposed": self.exposed,
            "same_intervals_live": sum(result.after.live for result in self.secrets),
            "guessed": self.guessed,
            "near_misses": self.near_misses,
            "lost": self.lost,
            "ghost": self.ghost,
            **{f"{name}_rate": round(rate, JSON_DIGITS) for name, rate in self.rates.items()},
            "cells_changed": self.cells_changed,
            "cells_changed_by_column": dict(self.changed_by_column),
            "edit_accuracy": self.edit_accuracy,
            "distributions_kept": self.distributions_kept,
            "correlations": [correlation.to_dict() for correlation in self.correlations],
            "min_fitness": self.criteria.min_fitness,
            "min_coverage": float(self.criteria.min_coverage),
            "fitness_margin": self.fitness_margin,
            "secrets": [result.to_dict() for result in self.secrets],
            "lost_rules": [rule.to_dict() for rule in self.lost_rules],
            "ghost_rules": [rule.to_dict() for rule in self.ghost_rules],
            "options": dict(self.options),
            "notes": [note.render("cli") for note in self.notes],
            "seconds": dict(self.seconds),
        }

    def __repr__(self) -> str:
        return f"<report: {self.exposed} exposed, {self.lost} lost, {self.ghost} ghost>"
