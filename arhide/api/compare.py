"""Run several hiding methods on one problem."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, Unpack

from arhide.api.inputs import Data, read
from arhide.api.job import Job, Request, drop_unset
from arhide.api.rules import Rules
from arhide.api.signatures import expand_read_keywords
from arhide.arguments import to_list
from arhide.errors import (
    ArhideError,
    HidingError,
    LimitError,
    Message,
    UnsupportedError,
    join_messages,
)
from arhide.evaluation.report import Report
from arhide.evaluation.result import EditCounts
from arhide.hiding.driver import Method
from arhide.hiding.methods import METHODS, get_solver
from arhide.hiding.problem import Solver
from arhide.layouts.options import ReadKeywords
from arhide.model.database import Database
from arhide.model.edits import Edits
from arhide.model.stopwatch import Stopwatch
from arhide.model.thresholds import Criteria, Proportion

type TrialStatus = Literal["hidden", "failed", "unsupported"]


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """The result of one method in a comparison.

    Attributes
    ----------
    method
        The name of the method.
    status
        "hidden" if the method met every requirement, "failed" if it did not, and "unsupported"
        if it cannot run on this problem.
    error_message
        The reason for the status; empty if that is "hidden".
    report
        The report on the edited data; None if the method produced none.
    metrics
        The counts and rates of `report`, or of the unedited original if there is no report.
    seconds
        The duration of each phase.
    """

    method: str
    status: TrialStatus
    error_message: Message
    report: Report | None
    metrics: frozendict[str, float]
    seconds: frozendict[str, float]

    @property
    def reason(self) -> str:
        """The `error_message`, with options as Python keywords."""
        return str(self.error_message)

    def to_dict(self) -> dict[str, Any]:
        """Return this trial as an entry of `arhide compare --json`."""
        return {
            "method": self.method,
            "status": self.status,
            **self.metrics,
            "reason": self.error_message.render("cli"),
            "notes": list(self.report.notes) if self.report else [],
            "seconds": dict(self.seconds),
        }

    def __repr__(self) -> str:
        return f"<{self.method}, {self.status}: {self.report or self.reason}>"


@expand_read_keywords
def compare(
    data: Data,
    sensitive: Rules,
    *,
    min_support: Proportion | None = None,
    min_confidence: Proportion | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    max_consequent: int | None = None,
    support_margin: Proportion = 0,
    confidence_margin: Proportion = 0,
    allow_weak: bool = False,
    catalog: Data | None = None,
    methods: str | Solver | Iterable[str | Solver] = METHODS,
    single_pass: bool = False,
    seed: int = 0,
    stopwatch: Stopwatch | None = None,
    **reading: Unpack[ReadKeywords],
) -> list[Trial]:
    """Run each method on the same problem, and count its side effects. No release is made.

    The method `search` runs with minimal protection, so that all methods solve the same problem.

    Parameters
    ----------
    {data}
    {sensitive}
    {thresholds}
    {margins}
    {allow_weak}
    {catalog}
    methods : str, Solver or an iterable of them, optional
        The methods to run. By default, all of them.
    single_pass : bool, default False
        Do not run a published method again on the rules that it leaves exposed.
    seed : int, default 0
        The seed of every method's random choices.
    {stopwatch}
    {reading}

    Returns
    -------
    list of Trial
        One for each distinct method, in the order of `methods`.

    Examples
    --------
    >>> baskets = [["tea", "jam"]] * 3 + [["tea"], ["jam"], ["jam"]]
    >>> thresholds = {"min_count": 2, "min_confidence": 0.7}
    >>> for trial in compare(baskets, ["tea ==> jam"], methods=["dsr", "isl"], **thresholds):
    ...     print(trial.method, trial.status, trial.report)
    dsr hidden <report: 0 exposed, 0 lost, 0 ghost>
    isl failed <report: 1 exposed, 0 lost, 0 ghost>
    """
    request = Request(
        sensitive,
        Criteria(min_support, min_confidence, min_count, max_length, max_consequent),
        margins=drop_unset(support_margin=support_margin, confidence_margin=confidence_margin),
        allow_weak=allow_weak,
        catalog=catalog,
        protection="minimal",
    )
    stopwatch = stopwatch or Stopwatch()
    solvers = [
        replace(solver, single_pass=True) if single_pass and isinstance(solver, Method) else solver
        for solver in dict.fromkeys(map(get_solver, to_list(methods)))
    ]
    with stopwatch.measure("read"):
        job = Job(read(data, **reading), request)
    with stopwatch.measure("mine"):
        job.mine_original()

    @cache
    def get_unedited_report() -> Report:
        assessment = job.assess_release(job.data, is_detailed=False)
        return job.build_report(assessment, EditCounts(0, 0, 0))

    setup_seconds, trials = dict(stopwatch.seconds), []
    for solver in solvers:
        with stopwatch.measure(solver.name):
            trials.append(_run_trial(job, solver, seed, setup_seconds, get_unedited_report))
    return trials


def _run_trial(
    job: Job,
    solver: Solver,
    seed: int,
    setup_seconds: dict[str, float],
    get_unedited_report: Callable[[], Report],
) -> Trial:
    """Run `solver`, and record an error as the trial's status instead of raising it."""
    stopwatch, report = Stopwatch(), None
    stopwatch.seconds |= setup_seconds

    def build_trial(status: TrialStatus, error: ArhideError | None = None) -> Trial:
        metrics = frozendict((report or get_unedited_report()).to_metrics())
        message = join_messages(" ", filter(None, [error.cause, error.suggestion] if error else []))
        return Trial(solver.name, status, message, report, metrics, frozendict(stopwatch.seconds))

    try:
        requirements = job.resolve_requirements(solver)
        with stopwatch.measure("hide"):
            method_run = job.run_method(solver, requirements, seed)
        release = method_run.outcome.release
        with stopwatch.measure("evaluate"):
            if any(release.map(_has_empty_row)):
                raise HidingError("a transaction would be emptied, so there is no release.")
            edits = EditCounts.from_edits(Edits.from_difference(job.data, release))
            assessment = job.assess_release(release, is_detailed=False)
        report = job.build_report(
            assessment, edits, seconds=stopwatch.seconds, method_run=method_run
        )
        requirements.check(job.data, release)
    except UnsupportedError as error:
        return build_trial("unsupported", error)
    except (HidingError, LimitError) as error:
        return build_trial("failed", error)
    return build_trial("hidden")


def _has_empty_row(partition: Database) -> bool:
    return len(partition.compute_union(range(partition.item_count))) < partition.transaction_count
