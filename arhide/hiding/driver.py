"""`Method`: a solver that repeats one pass of a heuristic until every sensitive rule is weak."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, cast

from arhide.errors import MessageLike, Option, UnsupportedError
from arhide.hiding.draft import Draft
from arhide.hiding.partitioned_draft import PartitionedDraft
from arhide.hiding.problem import Outcome, Problem
from arhide.hiding.repeat import MAX_PASSES, repeat_until_hidden
from arhide.hiding.requirements import Requirements
from arhide.model.database import Database
from arhide.model.rule import Rule
from arhide.model.transactions import Transactions

PARTITIONED_METHODS = ("brda",)  # these call only the methods of BaseDraft

_SEARCH = Option("method", "search")


@dataclass(frozen=True)
class Method:
    """A hiding heuristic, published or your own, for `sanitize` and `compare`.

    Parameters
    ----------
    name : str
        The name in reports.
    run : callable
        One pass. It receives a `Draft` and the sensitive rules that are still strong, and edits
        the draft.
    edits : {"remove", "any"}
        "any" if the method also inserts items.
    one_item_in : {"antecedent", "consequent"}, optional
        The side of a sensitive rule that must have exactly one item.
    single_pass : bool
        Run once, rather than repeat on the rules that are still strong.
    """

    name: str
    run: Callable[[Draft, Sequence[Rule]], None]
    edits: Literal["remove", "any"] = "remove"
    one_item_in: Literal["antecedent", "consequent"] | None = None
    single_pass: bool = False

    @property
    def defaults(self) -> Mapping[str, str]:
        return {"protection": "minimal", "edits": self.edits}

    def admit(self, requirements: Requirements, data: Transactions) -> None:
        """Raise UnsupportedError for the first option or rule that the method does not support."""
        if not isinstance(data, Database) and self.name not in PARTITIONED_METHODS:
            raise UnsupportedError(
                f"{self.name} needs all rows in memory, so it does not support partitioned data.",
                t"Use {_SEARCH} or {Option('method', 'brda')}.",
            )
        unsupported_options = {
            "protection": requirements.is_guarded,
            "edits": requirements.edits not in ("any", self.edits),
            "hide_by": requirements.hide_by not in ("auto", "either"),
            "hide_extensions": requirements.hide_extensions,
            "keep": requirements.keep,
            "protect": requirements.protect,
            "max_lift": requirements.max_lift,
            "previous": requirements.previous_release,
        }
        for keyword, is_requested in unsupported_options.items():
            if is_requested:
                raise make_unsupported_error(self.name, Option(keyword))
        if data.groups:
            raise make_unsupported_error(self.name, t"the groups of {Option('catalog')}")
        for rule in requirements.sensitive_rules:
            self._check_shape(rule, data)

    def solve(self, problem: Problem) -> Outcome:
        """Repeat `run` on the rules that are still strong, until none is or the passes stall."""
        draft = (Draft if isinstance(problem.database, Database) else PartitionedDraft)(problem)
        min_live_count = min_total_support = math.inf
        stalled_pass_count = 0

        def run_pass(live_rules: Sequence[Rule]) -> bool:
            # Slow progress must end, so it is not limited. Edits that undo each other are.
            nonlocal min_live_count, min_total_support, stalled_pass_count
            total_support = sum(draft.support(*rule.items) for rule in problem.sensitive)
            if len(live_rules) >= min_live_count and total_support >= min_total_support:
                stalled_pass_count += 1
            min_live_count = min(min_live_count, len(live_rules))
            min_total_support = min(min_total_support, total_support)
            previous_edit_count = draft.edit_count
            self.run(cast(Draft, draft), live_rules)
            return draft.edit_count > previous_edit_count and stalled_pass_count < MAX_PASSES

        max_passes = 1 if self.single_pass else sys.maxsize
        passes = repeat_until_hidden(run_pass, lambda: draft.live(problem.sensitive), max_passes)
        return Outcome(draft.to_transactions(), {"passes": passes}, sorted(draft.notes))

    def _check_shape(self, rule: Rule, data: Transactions) -> None:
        if not rule.antecedent:
            raise UnsupportedError(
                f"{self.name} hides rules, and {data.decode_rule(rule)} is an itemset.",
                t"Write it as X ==> Y, or use {_SEARCH}.",
            )
        if self.one_item_in and len(getattr(rule, self.one_item_in)) > 1:
            raise UnsupportedError(
                f"{self.name} needs one item in the {self.one_item_in}, and "
                f"{data.decode_rule(rule)} has more.",
                t"Use another method, such as {_SEARCH}.",
            )


def make_unsupported_error(method_name: str, option: MessageLike | Option) -> UnsupportedError:
    """Return the error for an option that only the search supports."""
    return UnsupportedError(
        t"{method_name} follows its paper, and does not support {option}.",
        t"Omit the option, or use {_SEARCH}.",
    )
