"""The input and the output of a hiding method, and the protocol that every method implements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, runtime_checkable

from arhide.hiding.requirements import Requirements
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Rule
from arhide.model.thresholds import Scope, Thresholds
from arhide.model.transactions import Transactions


@dataclass(frozen=True, eq=False)
class Problem:
    """What a `Solver` receives.

    Parameters
    ----------
    database : Transactions
        The original data.
    frequent : Itemsets
        The frequent itemsets of `database`, with their counts.
    requirements : Requirements
        The sensitive rules, the thresholds, and every other condition on the release.
    seed : int
        The user's seed for random choices.
    """

    database: Transactions
    frequent: Itemsets
    requirements: Requirements
    seed: int = 0

    @cached_property
    def scope(self) -> Scope:
        """The thresholds and length limits of the rules whose loss or gain is a side effect."""
        return self.requirements.criteria.to_scope(self.database.transaction_count)

    @cached_property
    def target(self) -> Thresholds:
        """The thresholds that a sensitive rule must miss: those of `scope`, less the margins."""
        return self.requirements.to_target_thresholds(self.database.transaction_count)

    @property
    def sensitive(self) -> Sequence[Rule]:
        return self.requirements.sensitive_rules

    @property
    def start(self) -> Transactions:
        """The data to edit: the original, with the rows of a previous release as released."""
        previous = self.requirements.previous_release
        return previous.data if previous else self.database


@dataclass(frozen=True)
class Outcome:
    """What a `Solver` returns. The caller verifies it against the requirements.

    Parameters
    ----------
    release : Transactions
        The edited data, with the item codes and the row order of the problem's data.
    findings : mapping of str to int
        The method's own metrics, for the report.
    notes : sequence of str
        Sentences for the report.
    """

    release: Transactions
    findings: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()


@runtime_checkable
class Solver(Protocol):
    """A hiding method. It cannot change the requirements that its release is verified against."""

    @property
    def name(self) -> str:
        """The name in reports."""

    @property
    def defaults(self) -> Mapping[str, str]:
        """The values of `protection` and `edits` that apply unless the user sets them."""

    def admit(self, requirements: Requirements, data: Transactions) -> None:
        """Raise UnsupportedError if the method does not support `requirements` or `data`."""

    def solve(self, problem: Problem) -> Outcome:
        """Return a release for `problem`, or raise HidingError if none is found."""
