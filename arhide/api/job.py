"""The set-up and the report that `sanitize`, `compare` and `evaluate` have in common."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple, cast

from arhide.api.inputs import Data, has_partitions, read_release
from arhide.api.rules import Items, RuleEncoder, Rules
from arhide.api.within import Columns, build_strata
from arhide.arguments import parse_lift
from arhide.errors import InputError, Message, MessageLike, Option, UnsupportedError
from arhide.evaluation.assessment import Assessment, assess_release
from arhide.evaluation.formatting import format_count
from arhide.evaluation.report import Report
from arhide.evaluation.result import EditAccuracy, EditCounts, OrderCheck, StrataSummary
from arhide.evaluation.totals import ItemValues
from arhide.hiding.problem import Outcome, Problem, Solver
from arhide.hiding.requirements import Requirements, resolve_edit_kind
from arhide.layouts.dataset import Dataset
from arhide.layouts.options import ReadOptions
from arhide.mining.rules import mine_scope_itemsets
from arhide.model.database import Database
from arhide.model.itemsets import Itemsets
from arhide.model.selection import select_rows
from arhide.model.thresholds import Criteria, Proportion
from arhide.model.transactions import Transactions
from arhide.release.strata import Strata
from arhide.rules.coverage import check_case_coverage, check_catalog_coverage
lazy from arhide.release.previous import PreviousMatching, match_previous

type Protection = Literal["unlinked", "guarded", "minimal"]
type EditChoice = Literal["auto", "remove", "move", "replace", "any"]
type HideBy = Literal["auto", "either", "confidence", "support"]

_MOVE_ACROSS_FILES = Message(
    t"a moved row cannot take its carried values to another partition. Use "
    t"{Option('protection', 'unlinked')}, which moves rows within a partition, or "
    t"{Option('edits', 'remove')}, or omit those values from {Option('carry')}."
)


@dataclass(frozen=True)
class Request:
    """What the user requires of a release. None stands for the method's default."""

    sensitive: Rules
    criteria: Criteria
    margins: Mapping[str, Proportion] = field(default_factory=dict)
    allow_weak: bool = False
    catalog: Data | None = None
    max_lift: Proportion | None = None
    previous: Data | None = None
    protection: Protection | None = None
    edits: EditChoice | None = None
    hide_by: HideBy | None = None
    hide_extensions: bool = False
    keep: Rules | None = None
    protect: Items = ()
    within: Columns = ()


class MethodRun(NamedTuple):
    """One run of a hiding method: its arguments and its outcome."""

    solver: Solver
    requirements: Requirements
    seed: int
    outcome: Outcome

    def to_settings(self) -> dict[str, Any]:
        """Return the options that select this method, with the search's defaults resolved."""
        settings: dict[str, Any] = {"method": self.solver.name, "seed": self.seed}
        if "effort" in self.solver.defaults:
            settings |= self.solver.defaults
            for name in ("protection", "edits", "hide_by"):
                settings[name] = getattr(self.requirements, name)
        return settings

    def iter_notes(self, assessment: Assessment) -> Iterator[MessageLike]:
        """Yield the method's lower bound on lost rules, if it has one, and then its notes."""
        if lower_bound := self.outcome.findings.get("floor"):
            effects = assessment.side_effects
            is_optimal = effects.lost + effects.ghost == lower_bound
            ending = ", and this one has no other side effect." if is_optimal else "."
            yield f"Any release must lose at least {format_count(lower_bound, 'rule')}{ending}"
        yield from self.outcome.notes


class Job:
    """A request that is validated against a dataset, which is mined once for all methods.

    `data` replaces the dataset's transactions if they need the item codes of other data.
    """

    def __init__(
        self, dataset: Dataset, request: Request, data: Transactions | None = None
    ) -> None:
        self.dataset, self.request = dataset, request
        criteria = request.criteria.require_confidence()
        transaction_count = dataset.database.transaction_count
        self.scope = criteria.to_scope(transaction_count)
        target_thresholds = criteria.to_thresholds(transaction_count, **request.margins)
        max_lift = parse_lift("max_lift", request.max_lift)
        if max_lift == 0:
            raise InputError(t"{Option('max_lift')} must be above 0, such as 1.2; got 0.")

        encoder = self._encoder = RuleEncoder(dataset, request.catalog, data=data)
        encoder.resolver.allow_absent = request.allow_weak
        self.previous: PreviousMatching | None = None
        previous_release, new_data = None, None
        if request.previous is not None:
            previous = read_release(request.previous, dataset)
            self.previous = match_previous(dataset, encoder.data, previous)
            previous_release = self.previous.constraint
            if previous_release.new_rows:
                new_data = select_rows(previous_release.data, previous_release.new_rows)

        named_rules = encoder.read_rules(request.sensitive)
        min_count = criteria.to_disclosure_thresholds(
            transaction_count, **request.margins
        ).min_count
        check_catalog_coverage(named_rules, encoder.resolver, min_count)
        check_case_coverage(named_rules, encoder.resolver)
        sensitive_rules = encoder.encode_rules(
            named_rules,
            criteria,
            None if request.allow_weak or max_lift else target_thresholds,
            t"Check the thresholds, or use {Option('allow_weak', True)}.",
            new_data,
        )
        self._patterns = frozendict(
            {text: tuple(rules) for text, rules in encoder.patterns.items()}
        )
        keep = []
        if request.keep is not None:
            suggestion = t"Remove it from {Option('keep')}."
            named_rules = encoder.read_rules(request.keep)
            keep = encoder.encode_rules(named_rules, criteria, self.scope.thresholds, suggestion)
        self.data = encoder.data  # now with the groups that those rules use
        self.peer_groups = encoder.find_peer_groups(sensitive_rules)
        self.strata: Strata | None = None  # see `assign_strata`
        self._notes: list[MessageLike] = []
        if previous_release:
            grouped_data = previous_release.data.with_groups_of(self.data)
            previous_release = previous_release._replace(data=grouped_data)
        self.requirements = Requirements(
            sensitive_rules=tuple(sensitive_rules),
            criteria=criteria,
            margins=request.margins,
            protection=request.protection or "minimal",
            hide_by=request.hide_by or "auto",
            hide_extensions=request.hide_extensions,
            keep=keep,
            protect=encoder.encode_items(request.protect, Option("protect")),
            max_lift=max_lift,
            previous_release=previous_release,
            peer_groups=self.peer_groups,
        )

    @cached_property
    def frequent(self) -> Itemsets:
        """The frequent itemsets of the original."""
        return mine_scope_itemsets(self.data, self.scope)

    def mine_original(self) -> Itemsets:
        """Compute `frequent` now, so that its time does not count as the first method's."""
        return self.frequent

    def resolve_requirements(self, solver: Solver, *, same_layout: bool = False) -> Requirements:
        """Return the request's requirements, completed with the defaults of `solver`.

        Raise UnsupportedError if the method or the release's layout does not support them.
        """
        request, requested = self.request, self.requirements
        protection = request.protection or solver.defaults["protection"]
        choice = solver.defaults["edits"] if request.edits in (None, "auto") else request.edits
        edits = resolve_edit_kind(
            str(choice), protection, bool(self.data.attributes), bool(requested.max_lift)
        )
        requirements = replace(requested, protection=protection, edits=edits)
        solver.admit(requirements, self.data)
        if same_layout and (reason := self._find_layout_conflict(requirements)):
            requirements = replace(requirements, edits="remove")
            if (choice, edits) != ("auto", "move") or self._find_layout_conflict(requirements):
                raise UnsupportedError(t"{self.dataset.name}: {reason}")
            self._notes.append(t"Items were removed instead of moved, because {reason}")
        if request.within and not (
            requirements.edits == "remove" or requirements.has_stratified_moves
        ):
            raise UnsupportedError(
                t"{Option('within')} requires {Option('protection', 'unlinked')} with "
                t"{Option('edits', 'move')}, or else {Option('edits', 'remove')}.",
                "Omit it, or change those options.",
            )
        return requirements

    def _find_layout_conflict(self, requirements: Requirements) -> Message | None:
        """Return why a release in the dataset's layout cannot have the allowed edits, if so."""
        reasons: Mapping[Any, Message] = self.dataset.unsupported_edits
        may_cross_files = requirements.edits == "move" and not requirements.has_stratified_moves
        has_row_values = "any" in reasons
        if may_cross_files and has_row_values and has_partitions(self.dataset):
            return reasons.get("move", _MOVE_ACROSS_FILES)
        return reasons.get(requirements.edits)

    def assign_strata(self, requirements: Requirements) -> Requirements:
        """Give `data` its strata, and return `requirements` with the same in a previous release."""
        self.strata = build_strata(self.dataset, self.data, self.request.within)
        self.data = self.strata.data
        if not (previous := requirements.previous_release):
            return requirements
        data = replace(previous.data, strata=cast(Database, self.data).strata)
        return replace(requirements, previous_release=previous._replace(data=data))

    def run_method(self, solver: Solver, requirements: Requirements, seed: int) -> MethodRun:
        """Let `solver` edit the data. Its outcome is not checked."""
        problem = Problem(self.data, self.frequent, requirements, seed)
        outcome = solver.solve(problem) if requirements.sensitive_rules else Outcome(problem.start)
        return MethodRun(solver, requirements, seed, outcome)

    def assess_release(
        self, release: Transactions, *, is_detailed: bool = True, is_quick: bool = False
    ) -> Assessment:
        """Mine `release`, which has the original's item codes, and compare it with the original."""
        requirements = self.requirements
        release = release.with_groups_of(self.data)
        return assess_release(
            self.data,
            self.frequent,
            release,
            requirements.sensitive_rules,
            requirements.criteria,
            is_detailed=is_detailed,
            is_quick=is_quick,
            member_rules=requirements.find_member_rules(release),
            peer_groups=self.peer_groups,
            is_kept=requirements.is_kept,
            max_lift=requirements.max_lift,
            integer_items=self._encoder.has_integer_items,
        )

    def build_report(
        self,
        assessment: Assessment,
        edits: EditCounts,
        *,
        seconds: Mapping[str, float] = frozendict(),
        method_run: MethodRun | None = None,
        edit_accuracy: EditAccuracy = "exact",
        order_check: OrderCheck | None = None,
        strata: StrataSummary | None = None,
        item_values: ItemValues | None = None,
        failures: Iterable[MessageLike] = (),
        notes: Iterable[MessageLike] = (),
        settings: Mapping[str, Any] = frozendict(),
    ) -> Report:
        """Return the finished report. `notes` and `settings` are added to those of the job."""
        method_settings = method_run.to_settings() if method_run else {}
        method_notes = method_run.iter_notes(assessment) if method_run else ()
        all_notes = [*method_notes, *self._iter_notes(assessment), *notes]
        return Report(
            assessment=assessment,
            edits=edits,
            edit_accuracy=edit_accuracy,
            order_check=order_check,
            strata=strata,
            value_totals=item_values.to_totals() if item_values else None,
            names=frozendict(self._encoder.names),
            patterns=self._patterns,
            failures=tuple(map(Message, failures)),
            skip_warnings=_render_messages(self._encoder.resolver.skip_notes),
            notes=_render_messages(all_notes),
            settings=frozendict({**method_settings, **self._collect_settings(), **settings}),
            method_metrics=frozendict(method_run.outcome.findings if method_run else {}),
            seconds=frozendict(seconds),
        )

    def _iter_notes(self, assessment: Assessment) -> Iterator[MessageLike]:
        if not assessment.is_disclosure_complete:
            yield (
                "Too many rules could disclose a sensitive rule, so only those with one more item "
                "were tested."
            )
        yield from self._notes
        yield from self._encoder.notes
        yield from self._encoder.resolver.skip_notes
        if self.previous and (previous_release := self.requirements.previous_release):
            yield (
                f"{len(previous_release.rows):,} transactions were released before, in "
                f"{self.previous.dataset.name}, and {len(previous_release.new_rows):,} are new."
            )

    def _collect_settings(self) -> dict[str, Any]:
        """Return the options and files of the job, in a form that can be typed again."""
        request, requirements, dataset = self.request, self.requirements, self.dataset
        defaults = asdict(ReadOptions())
        read_options = {
            name: value
            for name, value in asdict(dataset.options).items()
            if value != defaults[name]
        }
        if len(key_columns := dataset.options.transaction_column) == 1:
            read_options["transaction_column"] = key_columns[0]
        options = drop_unset(
            **request.margins,
            allow_weak=request.allow_weak,
            max_lift=request.max_lift,
            hide_extensions=request.hide_extensions,
            keep=[str(self.data.decode_rule(rule)) for rule in requirements.keep],
            protect=[self.data.labels[item] for item in requirements.protect],
            within=self.strata and list(self.strata.column_names),
            catalog=request.catalog is not None and self._encoder.resolver.catalog.name,
            previous=self.previous and self.previous.dataset.name,
            previous_sha256=self.previous and self.previous.dataset.sha256,
            **asdict(request.criteria),
        )
        options = {
            name: str(value) if isinstance(value, Fraction) else value
            for name, value in options.items()
        }
        files = {"original": dataset.name, "original_sha256": dataset.sha256}
        return options | read_options | {"layout": dataset.layout} | files


def drop_unset(**options: Any) -> dict[str, Any]:
    """Return the options whose values are not None, False, 0 or empty."""
    return {name: value for name, value in options.items() if value}


def _render_messages(messages: Iterable[MessageLike]) -> tuple[str, ...]:
    """A saved report names options as flags, so it is the same from either interface."""
    return tuple(Message(message).render("cli") for message in messages)
