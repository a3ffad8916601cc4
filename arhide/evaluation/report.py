"""The public interface to the evaluation of a release."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from arhide.errors import HidingError, Option, join_messages
from arhide.evaluation.findings import Finding
from arhide.evaluation.formatting import format_examples
from arhide.evaluation.measures import SensitiveRuleResult
from arhide.evaluation.recipient import RecipientAnalysis
from arhide.evaluation.rendering.frame import BaseReport, Verdict
from arhide.evaluation.rendering.html_report import render_html
from arhide.evaluation.rendering.json_report import render_json, render_metrics
from arhide.evaluation.rendering.sentences import describe_verdict, format_key_metrics
from arhide.evaluation.result import Evaluation
from arhide.model.tables import RuleTable


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Evaluation, BaseReport):
    """What a release hides, and what that cost.

    A report is immutable. It can be pickled, and its pickle contains no transactions.
    """

    @property
    def exposed(self) -> int:
        """The number of sensitive rules that are strong in the release."""
        return self.assessment.exposed_count

    @property
    def told(self) -> int:
        """The number of sensitive rules that the release discloses, including the exposed ones."""
        return self.assessment.disclosed_count

    @property
    def outliers(self) -> int:
        """The number of sensitive rules in a tail of their partner rankings; 0 from `compare`."""
        return self.assessment.outlier_count

    @property
    def lost(self) -> int:
        """The number of non-sensitive rules that are strong only in the original."""
        return self.assessment.side_effects.lost

    @property
    def ghost(self) -> int:
        """The number of rules that are strong only in the release."""
        return self.assessment.side_effects.ghost

    @property
    def rates(self) -> dict[str, float]:
        """`exposed`, `lost` and `ghost` as fractions of sensitive, other and released rules."""
        return self.assessment.rule_rates

    @property
    def secrets(self) -> list[SensitiveRuleResult]:
        """Each sensitive `rule`, with its measures `before` and `after`."""
        return list(self.assessment.sensitive_rules)

    @property
    def receiver(self) -> RecipientAnalysis | None:
        """The `traces` that the release retains of each hidden rule; None from `compare`."""
        return self.assessment.recipient

    @property
    def verdict(self) -> Verdict:
        return describe_verdict(self)

    @property
    def key_metrics(self) -> dict[str, str]:
        return format_key_metrics(self)

    @property
    def input_paths(self) -> Sequence[str | None]:
        return [self.settings.get(name) for name in ("original", "release", "previous", "catalog")]

    def lost_rules(self) -> RuleTable:
        """Return the lost rules, with their measures in the original."""
        rules = self.assessment.side_effects.find_lost_rules()
        return replace(rules, integer_items=self.assessment.integer_items)

    def ghost_rules(self) -> RuleTable:
        """Return the ghost rules, with their measures in the release."""
        rules = self.assessment.side_effects.find_ghost_rules()
        return replace(rules, integer_items=self.assessment.integer_items)

    def openings(self) -> list[Finding]:
        """Return what a recipient could still learn.

        Returns
        -------
        list of Finding
            Each has a `kind`, a `text`, some rules as `examples`, and as `remedy` the options that
            would prevent it, or None.
        """
        return self.list_findings()

    def require(self) -> None:
        """Check that the release meets every requirement.

        Raises
        ------
        HidingError
            If a sensitive rule is strong, or another requirement is not met.
        """
        release = self.settings.get("release", "the release")
        exposed = [str(result.rule) for result in self.secrets if result.after.strong]
        over_lift = [str(result.rule) for result in self.secrets if result.over_lift]
        messages = []
        if exposed:
            messages.append(t"still strong in {release}: {format_examples(exposed)}")
        if over_lift:
            rules = format_examples(over_lift)
            messages.append(t"still over {Option('max_lift')} in {release}: {rules}")
        if messages or self.failures:
            raise HidingError(join_messages("\n", [*messages, *self.failures]))

    def to_metrics(self) -> dict[str, float]:
        """Return the counts and rates at the top level of the JSON report."""
        return render_metrics(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report as a new dictionary. docs/reports.md lists its keys."""
        return render_json(self)

    def to_html(self) -> str:
        return render_html(self)

    def __repr__(self) -> str:
        return f"<report: {self.exposed} exposed, {self.lost:,} lost, {self.ghost:,} ghost>"
