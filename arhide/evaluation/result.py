"""The immutable result of evaluating a release, which the renderers format."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from arhide.errors import Message
from arhide.evaluation.assessment import Assessment
from arhide.evaluation.findings import DETAIL_KINDS, Finding, list_findings
from arhide.evaluation.totals import Totals
from arhide.model.edits import Edits
from arhide.model.rule import NamedRule

# Edit counts are a bound if the release's transactions cannot be paired with the original's.
type EditAccuracy = Literal["exact", "lower_bound", "upper_bound"]


class EditCounts(NamedTuple):
    """The numbers of items removed and inserted, and of transactions with an edit."""

    removed: int
    inserted: int
    transactions_changed: int

    @classmethod
    def from_edits(cls, edits: Edits) -> Self:
        return cls(edits.removed, edits.inserted, edits.transactions_changed)


class OrderCheck(NamedTuple):
    """The result of testing whether the order of a release identifies its edited transactions."""

    policy: Literal["auto", "shuffled", "original"]
    is_shuffled: bool
    # The sort keys that identified them before any shuffle, as phrases such as "the row order".
    signals: tuple[str, ...]


class StrataSummary(NamedTuple):
    """The strata within which items were moved, and what the moves failed to preserve."""

    columns: tuple[str, ...]  # empty if the strata are contiguous blocks of the input
    stratum_count: int
    unmatched_removals: int  # removals with no insertion of the same item in their stratum
    # For each column: the item occurrences by value of the column, whose name is the `measure`.
    totals: tuple[Totals, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """An assessment of a release, together with what its job knows about it."""

    assessment: Assessment
    edits: EditCounts
    edit_accuracy: EditAccuracy = "exact"
    order_check: OrderCheck | None = None
    strata: StrataSummary | None = None
    value_totals: Totals | None = None  # the sums of the `value` expression
    names: frozendict[str, str] = frozendict()  # the catalogue's name for each item label
    patterns: frozendict[str, tuple[NamedRule, ...]] = frozendict()  # the rules that each matched
    failures: tuple[Message, ...] = ()  # unmet requirements that the assessment does not show
    skip_warnings: tuple[str, ...] = ()  # one for each rule that `allow_weak` skipped
    notes: tuple[str, ...] = ()
    settings: frozendict[str, Any] = frozendict()  # the options and files that reproduce the job
    method_metrics: frozendict[str, int] = frozendict()  # such as the method's number of passes
    seconds: frozendict[str, float] = frozendict()  # by phase

    def list_findings(self, *, details: bool = True) -> list[Finding]:
        """Return the findings. Without `details`, omit the kinds that only add detail to others."""
        findings = list_findings(self.assessment, self.settings)
        return [finding for finding in findings if details or finding.kind not in DETAIL_KINDS]

    def list_totals(self) -> list[Totals]:
        """Return the item totals that a reader needs: in rows, and in value if that is known."""
        assessment = self.assessment
        is_attribute_data = assessment.is_attribute_data
        row_totals = assessment.item_fractions if is_attribute_data else assessment.item_counts
        return [row_totals, self.value_totals] if self.value_totals else [row_totals]
