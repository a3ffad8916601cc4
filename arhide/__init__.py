"""Association rule hiding: mine rules, select the sensitive ones, sanitize, and evaluate."""

from arhide.errors import ArhideError, HidingError, InputError, LimitError, UnsupportedError

# Lazy, so that the command line starts quickly.
lazy import arhide.intervals as intervals
lazy from arhide.api.compare import Trial, compare
lazy from arhide.api.describe import Description, describe
lazy from arhide.api.evaluate import evaluate
lazy from arhide.api.generate import generate
lazy from arhide.api.inputs import read
lazy from arhide.api.mine import mine, mine_itemsets, select_sensitive
lazy from arhide.api.sanitize import Sanitized, sanitize
lazy from arhide.evaluation.report import Report
lazy from arhide.hiding.draft import Draft
lazy from arhide.hiding.driver import Method
lazy from arhide.hiding.problem import Outcome, Problem, Solver
lazy from arhide.model.rule import NamedRule, Rule
lazy from arhide.model.tables import ItemsetTable, RuleTable
lazy from arhide.release.policy import OrderWarning

__version__ = "0.3.0"

__all__ = [
    "ArhideError",
    "Description",
    "Draft",
    "HidingError",
    "InputError",
    "ItemsetTable",
    "LimitError",
    "Method",
    "NamedRule",
    "OrderWarning",
    "Outcome",
    "Problem",
    "Report",
    "Rule",
    "RuleTable",
    "Sanitized",
    "Solver",
    "Trial",
    "UnsupportedError",
    "compare",
    "describe",
    "evaluate",
    "generate",
    "intervals",
    "mine",
    "mine_itemsets",
    "read",
    "sanitize",
    "select_sensitive",
]
