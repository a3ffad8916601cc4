"""Making a release, and verifying it before it is written."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, Unpack, cast

lazy import pandas
lazy import polars

from arhide.api.inputs import Data, DatasetPair, has_partitions, read, reject_on_partitions
from arhide.api.job import EditChoice, HideBy, Job, Protection, Request, drop_unset
from arhide.api.rules import Items, Rules
from arhide.api.signatures import expand_read_keywords
from arhide.api.within import Columns
from arhide.arguments import check_choice
from arhide.errors import Option, UnsupportedError
from arhide.evaluation.report import Report
from arhide.evaluation.result import EditCounts, OrderCheck
from arhide.hiding.driver import PARTITIONED_METHODS
from arhide.hiding.methods import Effort, get_solver
from arhide.hiding.problem import Solver
from arhide.hiding.requirements import Requirements
from arhide.io.output import OutputBatch, check_outputs
from arhide.io.source import PathLike
from arhide.layouts.dataset import Dataset, FileDataset, ReleaseOptions
from arhide.layouts.options import ReadKeywords
from arhide.model.edits import Edits
from arhide.model.rule import Item
from arhide.model.seed import derive_private_seed
from arhide.model.stopwatch import Stopwatch
from arhide.model.thresholds import Criteria, Proportion
from arhide.model.transactions import Transactions
from arhide.release.order_check import find_order_signals
from arhide.release.policy import Order, resolve_order, stage_in_safe_order
lazy from arhide.api.value import Valuation
lazy from arhide.layouts import frames
lazy from arhide.layouts.fimi.numbered import list_names_paths, stage_numbered_release

type OutputFormat = Literal["same", "fimi"]


@dataclass(frozen=True, eq=False, repr=False)
class Sanitized(DatasetPair):
    """A verified release. Every function accepts it as data.

    Attributes
    ----------
    original, release
        The two datasets.
    report
        The evaluation of the release.
    """

    report: Report
    _edits: Edits
    _input_paths: Sequence[PathLike]  # never overwritten

    @property
    def edits(self) -> EditCounts:
        """The numbers of removed and inserted items, and of changed transactions."""
        return self.report.edits

    def write(self, path: PathLike) -> None:
        """Write the release atomically.

        Parameters
        ----------
        path : path
            A file, whose extension selects the format, or "-" for standard output. A release with
            `output_format="fimi"` also writes PATH.names. A release of partitioned data needs a
            new or empty directory.

        Raises
        ------
        InputError
            If `path` is an input of the job, or cannot be written.
        """
        if isinstance(self.release, FileDataset):
            paths = [path]
            if self.report.settings.get("output_format") == "fimi":
                paths += list_names_paths(path, self.release.database.labels)
            check_outputs(paths, self._input_paths)
        with OutputBatch() as batch:
            self.release.stage_output(batch, path)

    def to_pandas(self) -> pandas.DataFrame:
        """Return the release with its own columns, or else as `transaction` and `item`."""
        return frames.to_pandas(*self._get_files("to_pandas"))

    to_frame = to_pandas

    def to_polars(self) -> polars.DataFrame:
        """Return the release with its own columns, or else as `transaction` and `item`."""
        return frames.to_polars(*self._get_files("to_polars"))

    def baskets(self) -> list[list[Item]]:
        """Return the items of each transaction, in the order of the release."""
        release, _ = self._get_files("baskets")
        convert = int if self.original.has_integer_items else str
        return [list(map(convert, basket)) for basket in release.database.to_baskets()]

    def edit_log(self) -> Iterator[tuple[Any, str, Item]]:
        """Yield each edit: the original's line or id, "remove" or "insert", and the item."""
        edits, labels = self._edits, self.original.database.labels
        convert = int if self.original.has_integer_items else str
        actions = ("insert" if is_insertion else "remove" for is_insertion in edits.is_insertion)
        items = (convert(labels[item]) for item in edits.items.tolist())
        return zip(self.original.get_locations(edits.rows), actions, items, strict=True)

    def _get_files(self, method_name: str) -> tuple[FileDataset, FileDataset]:
        """Return the release and the original, for a method that needs all their rows."""
        if not (isinstance(self.release, FileDataset) and isinstance(self.original, FileDataset)):
            raise UnsupportedError(
                f"{method_name}() does not support partitioned data; call write(path)."
            )
        return self.release, self.original

    def __repr__(self) -> str:
        return f"<release of {self.original.name}, {len(self._edits.rows):,} edits: {self.report}>"

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class _VerifiedRelease(NamedTuple):
    """A staged release that meets the requirements."""

    dataset: Dataset
    data: Transactions  # as read back, with the original's item codes and row numbers


@expand_read_keywords
def sanitize(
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
    method: str | Solver = "search",
    seed: int = 0,
    protection: Protection | None = None,
    max_lift: Proportion | None = None,
    previous: Data | None = None,
    edits: EditChoice | None = None,
    within: Columns = (),
    effort: Effort | None = None,
    hide_by: HideBy | None = None,
    hide_extensions: bool = False,
    keep: Rules | None = None,
    protect: Items = (),
    order: Order | None = None,
    value: str | None = None,
    output_format: OutputFormat = "same",
    output_name: PathLike | None = None,
    stopwatch: Stopwatch | None = None,
    **reading: Unpack[ReadKeywords],
) -> Sanitized:
    """Edit the data so that the sensitive rules are hidden, and verify the result.

    Every requirement is recounted on the bytes of the release. Nothing is written until `write` is
    called on the result. The parameters from `protection` to `protect` need the method "search".

    Parameters
    ----------
    {data}
    {sensitive}
    {thresholds}
    {margins}
    {allow_weak}
    {catalog}
    method : str or Solver, default "search"
        The hiding method: "search", a published one such as "brda", or your own.
    seed : int, default 0
        The seed of the random choices.
    protection : {"unlinked", "guarded", "minimal"}, optional
        "minimal" only makes each sensitive rule weak. "guarded" also hides every rule that
        discloses one. "unlinked", the default, also takes each sensitive pair out of its items'
        top partners.
    max_lift : float, str or Fraction, optional
        The highest lift that a sensitive rule may have in the release.
    previous : data, optional
        The last release. Its transactions stay as they were released, and the rules are also hidden
        in the new transactions alone.
    edits : {"auto", "remove", "move", "replace", "any"}, optional
        The allowed edits. "auto", the default, moves items if the release is unlinked or has a
        `max_lift` and its columns allow it, and otherwise removes them. It replaces values in
        attribute data, unless the protection is minimal.
    within : str or sequence of str, optional
        Columns such as "store_id,week". An unlinked release moves an item only between
        transactions that agree in them, and removes it if there is no destination. The default is
        the carried columns that leave about ten transactions in a stratum, or else contiguous
        blocks of the data.
    effort : {"quick", "normal", "thorough"}, optional
        How long to search for fewer side effects. The default is "normal".
    hide_by : {"auto", "either", "confidence", "support"}, optional
        Which threshold a sensitive rule must miss. "auto", the default, is "either", but a
        guarded rule must not be confident while its antecedent is frequent.
    hide_extensions : bool, default False
        Also hide every strong rule that extends a sensitive rule with more items.
    keep : rules, optional
        Rules that must stay strong, in any form that `sensitive` accepts.
    protect : item or iterable of items, optional
        Items or groups that must not be edited.
    order : {"auto", "shuffled", "original"}, optional
        The row order. "auto" keeps it unless it identifies the edited rows. "shuffled" also
        renumbers the ids. The default is "auto", or "original" with minimal protection.
    value : str, optional
        An SQL expression for the value of a row, such as "quantity * price". The report then
        also gives the cost in that value.
    output_format : {"same", "fimi"}, default "same"
        "same" keeps the layout of the data. "fimi" numbers the items.
    output_name : path, optional
        The name under which the release will be written. It is then staged in that format, which
        saves `write` a conversion, and the report has the digest of those bytes.
    {stopwatch}
    {reading}

    Returns
    -------
    Sanitized

    Raises
    ------
    HidingError
        If a requirement cannot be met, or if ids, partitions or a carried column identify the
        edited rows.

    Warns
    -----
    OrderWarning
        If `order="auto"` shuffles the rows.

    Examples
    --------
    >>> baskets = [["tea", "jam"]] * 3 + [["tea"], ["jam"], ["jam"]]
    >>> result = sanitize(baskets, "tea ==> jam", method="brda", min_count=2, min_confidence=0.7)
    >>> result.report, list(result.edit_log())
    (<report: 0 exposed, 0 lost, 0 ghost>, [(1, 'remove', 'jam')])
    """
    request = Request(
        sensitive,
        Criteria(min_support, min_confidence, min_count, max_length, max_consequent),
        margins=drop_unset(support_margin=support_margin, confidence_margin=confidence_margin),
        allow_weak=allow_weak,
        catalog=catalog,
        max_lift=max_lift,
        previous=previous,
        protection=protection,
        edits=edits,
        hide_by=hide_by,
        hide_extensions=hide_extensions,
        keep=keep,
        protect=protect,
        within=within,
    )
    solver, stopwatch = get_solver(method, effort), stopwatch or Stopwatch()
    order = resolve_order(order, protection or solver.defaults["protection"])
    check_choice("output_format", output_format, ("same", "fimi"))
    check_partition_support(data, method, previous, value, output_format)

    with stopwatch.measure("read"):
        original = read(data, **reading)
        job = Job(original, request)
        requirements = job.resolve_requirements(solver, same_layout=output_format == "same")
        if within or requirements.has_stratified_moves:
            requirements = job.assign_strata(requirements)
        valuation = None if value is None else Valuation(original, value)
        if job.previous and output_format == "same":
            order = job.previous.adapt_order(order)
    with stopwatch.measure("mine"):
        job.mine_original()
    with stopwatch.measure("hide"):
        method_run = job.run_method(solver, requirements, seed)
    with stopwatch.measure("check"):
        options = ReleaseOptions(
            seed=derive_private_seed(job.data, requirements.sensitive_rules, seed),
            output_name=output_name,
            insertions_are_moves=requirements.edits == "move",
            previous=job.previous.dataset if job.previous else None,
            previous_rows=job.previous.source_rows if job.previous else None,
        )
        (release, released_data), order_check = _stage_release(
            job, requirements, method_run.outcome.release, options, order, output_format
        )
        applied_edits = Edits.from_difference(job.data, released_data)
    with stopwatch.measure("evaluate"):
        assessment = job.assess_release(released_data, is_quick=solver.name != "search")
        item_values = valuation.compare_with(release, applied_edits) if valuation else None

    settings = drop_unset(output_format=output_format != "same" and output_format)
    report = job.build_report(
        assessment,
        EditCounts.from_edits(applied_edits),
        seconds=stopwatch.seconds,
        method_run=method_run,
        edit_accuracy="upper_bound" if job.previous and job.previous.is_by_content else "exact",
        order_check=order_check,
        strata=job.strata.summarize(applied_edits) if job.strata else None,
        item_values=item_values,
        notes=release.notes,
        settings=settings | {"order": order, "release_sha256": release.sha256},
    )
    inputs = (original.name, sensitive, keep, catalog, job.previous and job.previous.dataset.name)
    input_paths = [source for source in inputs if isinstance(source, str | os.PathLike)]
    return Sanitized(original, release, report, applied_edits, input_paths)


def check_partition_support(
    data: Data, method: object, previous: object, value: object, output_format: object
) -> None:
    """Raise UnsupportedError if `data` is partitioned and an option needs it in one file."""
    needs_file = isinstance(method, str) and method.lower() not in ("search", *PARTITIONED_METHODS)
    if needs_file:
        suggestion = t"Use {Option('method', 'search')} or brda"
        reject_on_partitions(data, Option("method", method), suggestion)
    if previous is not None:
        reject_on_partitions(data, Option("previous"))
    if value is not None:
        reject_on_partitions(data, Option("value"))
    if output_format == "fimi":
        reject_on_partitions(data, Option("output_format", "fimi"))


def _stage_release(
    job: Job,
    requirements: Requirements,
    edited: Transactions,
    options: ReleaseOptions,
    order: Order,
    output_format: OutputFormat,
) -> tuple[_VerifiedRelease, OrderCheck]:
    """Stage the `edited` data in a safe row order, and verify it as read back from its bytes."""
    original, is_numbered = job.dataset, output_format == "fimi"
    edits = Edits.from_difference(job.data, edited)
    stage: Callable[[Edits, ReleaseOptions], Dataset] = original.stage_release
    if is_numbered:
        stage = partial(stage_numbered_release, cast(FileDataset, original))
    previous_rows, baseline = job.previous.constraint if job.previous else (None, original.database)

    def stage_and_verify(shuffle: bool) -> _VerifiedRelease:
        release = stage(edits, replace(options, shuffle=shuffle))
        data = release.aligned_database.with_labels(original.database.labels)
        requirements.check(job.data, data)
        return _VerifiedRelease(release, data)

    def find_signals(release: _VerifiedRelease) -> list[str]:
        return find_order_signals(baseline, release.data, release.dataset.row_keys, previous_rows)

    return stage_in_safe_order(
        order,
        stage_and_verify,
        find_signals,
        has_ids=original.has_ids and not is_numbered,
        is_partitioned=has_partitions(original),
    )
