"""The options of the public interval functions. No numpy is imported, so `--help` is fast."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, Literal, get_args

from arhide.arguments import check_choice, check_range, to_list
from arhide.errors import InputError, Option
from arhide.layouts.options import parse_separator

type MethodName = Literal["swap", "hidesen"]
type Protection = Literal["guarded", "minimal"]
type Search = Literal["auto", "genetic"]
type Width = Literal["rows", "domain"]

METHODS, PROTECTIONS, SEARCHES, WIDTHS = (
    get_args(choices.__value__) for choices in (MethodName, Protection, Search, Width)
)

_RANGES = frozendict(
    min_fitness=(0, 1000),
    width_penalty=(0, 1000),
    attribute_bonus=(0, 1000),
    grid=(2, 4096),
    population=(2, 10_000),
    clusters=(1, 100),
    crossover=(0, 1),
    mutation=(0, 1),
    patience=(1, 1000),
    seed=(0, math.inf),
)

OPTIONS_DOC = """
templates : str or sequence of str, optional
    The templates to mine, such as "department, years ==> salary". The default is every pair of
    numeric columns that are not ids.
columns : str or sequence of str, optional
    Mine every pair of these columns, or draw `random_templates` from them.
random_templates : int, optional
    Draw this many templates of two to four columns.
min_fitness : float, default 0.5
    The minimum fitness of a live rule, which is one that mining reports.
min_coverage : float, str or Fraction, default "5%"
    The minimum fraction of the rows that support a live rule.
width : {"rows", "domain"}, default "rows"
    Whether an interval's width is its fraction of the rows or of the column's range.
width_penalty : float, default 1
    The fitness that a rule loses for each unit of width.
attribute_bonus : float, default 0
    The fitness that a rule gains for each column.
search : {"auto", "genetic"}, default "auto"
    "auto" is exact for two columns, and otherwise combines the genetic search with a beam search.
grid : int, default 1024
    A column with more distinct values is mined at this many quantiles.
seed : int, default 0
    The seed of all random choices.
population : int, default 80
    The number of rules in each generation of the genetic search.
clusters : int, default 3
    The number of k-means clusters for each column, from which the first generation is built.
crossover : float, default 0.6
    The probability that a new rule is a crossover of two parents.
mutation : float, default 0.4
    The probability that an interval of a new rule mutates.
patience : int, default 30
    The genetic search stops after this many generations without improvement.
separator : str, optional
    The character between cells, or "tab". By default it is detected.
decimal : {".", ","}, optional
    The decimal mark. By default it is detected.
header : bool, optional
    Whether the first row is a header. By default it is detected.
encoding : str, default "utf-8"
    The encoding of a text file.
sheet : str, optional
    The sheet of a workbook. The default is the first.
where : str, optional
    An SQL condition that selects the rows to read and to release, such as "age >= 18".
ignore_column : str or sequence of str, optional
    Columns that are neither read nor released.
"""


@dataclass(frozen=True)
class IntervalOptions:
    """The validated keywords of the Python API, which OPTIONS_DOC describes."""

    templates: Sequence[str] = ()
    columns: Sequence[str] = ()
    random_templates: int | None = None
    min_fitness: float = 0.5
    min_coverage: str | float | Fraction = "5%"
    width: Width = "rows"
    width_penalty: float = 1.0
    attribute_bonus: float = 0.0
    search: Search = "auto"
    grid: int = 1024
    seed: int = 0
    population: int = 80
    clusters: int = 3
    crossover: float = 0.6
    mutation: float = 0.4
    patience: int = 30
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    where: str | None = None
    ignore_column: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("templates", "columns", "ignore_column"):
            object.__setattr__(self, name, tuple(map(str, to_list(getattr(self, name)))))
        if self.separator is not None:
            object.__setattr__(self, "separator", parse_separator(self.separator))
        for name, bounds in _RANGES.items():
            check_range(name, getattr(self, name), *bounds)
        check_choice("width", self.width, WIDTHS)
        check_choice("search", self.search, SEARCHES)
        if self.decimal not in (None, ".", ","):
            raise InputError(t'{Option("decimal")} must be "." or ","; got "{self.decimal}".')

    def collect_non_defaults(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, with the keys of the JSON report."""
        return {
            "template" if field.name == "templates" else field.name: (
                value if isinstance(value, int | float | tuple) else str(value)
            )
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        }


@dataclass(frozen=True)
class EvaluationOptions(IntervalOptions):
    """The options of `sanitize` and `evaluate`, which also define when a rule is hidden."""

    fitness_margin: float = 0.0
    allow_weak: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fitness_margin and not 0 < self.fitness_margin < self.min_fitness:
            raise InputError(
                t"{Option('fitness_margin')} must be at least 0 and less than "
                t"{Option('min_fitness', self.min_fitness)}; got {self.fitness_margin}."
            )
