"""The registry of hiding methods. Their code is imported on first use, to keep `--help` fast."""

import importlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

from arhide.arguments import check_choice
from arhide.errors import InputError, Option, suggest_name
lazy from arhide.hiding.driver import PARTITIONED_METHODS, Method, make_unsupported_error
lazy from arhide.hiding.problem import Outcome, Problem, Solver
lazy from arhide.hiding.requirements import Requirements
lazy from arhide.hiding.search.solver import run_search
lazy from arhide.hiding.search.tuning import EFFORTS
lazy from arhide.model.database import Database
lazy from arhide.model.transactions import Transactions

type Effort = Literal["quick", "normal", "thorough"]

# Each method's name, and the module of `arhide.hiding.published` that defines it as METHOD.
PUBLISHED = frozendict(
    {
        "brda": "brda",
        "dcmhar": "dcmhar",
        "fha": "fha",
        "wsda": "wsda",
        "2a": "verykios_2a",
        "dsrrc": "dsrrc",
        "adsrrc": "adsrrc",
        "mdsrrc": "mdsrrc",
        "rrlr": "rrlr",
        "fhsar": "fhsar",
        "isl": "isl",
        "dsr": "dsr",
    }
)
METHODS = ["search", *PUBLISHED]

# The published methods whose releases the search compares with its own, by kind of edits.
_BASELINES = frozendict(remove=("brda",), any=("brda", "isl"))


@dataclass(frozen=True)
class Search:
    """The default method, as a `Solver`. It supports every requirement."""

    effort: str = "normal"
    name: str = "search"

    def __post_init__(self) -> None:
        check_choice("effort", self.effort, get_args(Effort.__value__))

    @property
    def defaults(self) -> Mapping[str, str]:
        return {"protection": "unlinked", "edits": "auto", "effort": self.effort}

    def admit(self, requirements: Requirements, data: Transactions) -> None:
        pass

    def solve(self, problem: Problem) -> Outcome:
        return run_search(problem, EFFORTS[self.effort], generate_baselines)


def get_solver(method: str | Solver, effort: str | None = None) -> Solver:
    """Return the solver that `method` names, or `method` itself if it is a solver.

    Only the search accepts an `effort`.
    """
    name = method.lower() if isinstance(method, str) else None
    if name == "search":
        return Search(effort or Search.effort)
    if effort:
        raise make_unsupported_error(getattr(method, "name", str(name)), Option("effort"))
    if not isinstance(method, str) and hasattr(method, "solve"):
        return method
    if name is None or name not in PUBLISHED:
        suggestion = (
            suggest_name(name or "", METHODS).strip() or f"Use one of {', '.join(METHODS)}."
        )
        raise InputError(t'{Option("method")}: "{method}" is unknown.', suggestion)
    return _import_method(name)


def generate_baselines(problem: Problem) -> Iterator[Transactions]:
    """Yield the releases of the published methods that apply to `problem` and its kind of edits.

    They ignore sensitive itemsets and rules to keep, so a release may be infeasible.
    """
    requirements = problem.requirements
    rules = [rule for rule in requirements.sensitive_rules if rule.antecedent]
    is_unsupported = (
        requirements.is_guarded
        or requirements.protect
        or requirements.previous_release
        or requirements.max_lift
        or problem.database.groups
    )
    if is_unsupported or not rules:
        return
    simplified = replace(problem, requirements=replace(requirements, sensitive_rules=rules))
    for name in _BASELINES.get(requirements.edits, ()):
        if isinstance(problem.database, Database) or name in PARTITIONED_METHODS:
            yield _import_method(name).solve(simplified).release


def _import_method(name: str) -> Method:
    return importlib.import_module(f"arhide.hiding.published.{PUBLISHED[name]}").METHOD
