"""Evaluating a release that any tool has made."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Unpack

from arhide.api.inputs import Data, read, read_release, reject_on_partitions
from arhide.api.job import EditChoice, HideBy, Job, Protection, Request, drop_unset
from arhide.api.rules import Items, Rules
from arhide.api.signatures import expand_read_keywords
from arhide.api.within import Columns
from arhide.errors import Option
from arhide.evaluation.assessment import Assessment
from arhide.evaluation.formatting import format_examples
from arhide.evaluation.report import Report
from arhide.evaluation.result import EditAccuracy, EditCounts, StrataSummary
from arhide.hiding.requirements import Requirements, resolve_edit_kind
from arhide.layouts.options import ReadKeywords
from arhide.model.edits import Edits
from arhide.model.stopwatch import Stopwatch
from arhide.model.thresholds import Criteria, Proportion
from arhide.model.transactions import Transactions
from arhide.release.matching import EditLimits, Matching, match_release
from arhide.release.provenance import check_provenance
from arhide.release.strata import compute_net_changes
lazy from arhide.api.value import Valuation


@expand_read_keywords
def evaluate(
    original: Data,
    release: Data,
    sensitive: Rules,
    *,
    min_support: Proportion | None = None,
    min_confidence: Proportion | None = None,
    min_count: int | None = None,
    max_length: int | None = None,
    max_consequent: int | None = None,
    allow_weak: bool = False,
    catalog: Data | None = None,
    protection: Protection | None = None,
    max_lift: Proportion | None = None,
    previous: Data | None = None,
    edits: EditChoice | None = None,
    within: Columns = (),
    hide_by: HideBy | None = None,
    keep: Rules | None = None,
    protect: Items = (),
    value: str | None = None,
    stopwatch: Stopwatch | None = None,
    **reading: Unpack[ReadKeywords],
) -> Report:
    """Report which sensitive rules a release still exposes or discloses, and what it cost.

    The release may have its rows in any order. The parameters from `protection` to `protect` add
    requirements. An unmet requirement raises nothing until the report's `require` is called.

    Parameters
    ----------
    original, release : path, DataFrame, iterable of iterables, or a result of `read` or `sanitize`
        The transactions before and after the edits. The reading options describe `original`.
    {sensitive}
    {thresholds}
    {allow_weak}
    {catalog}
    protection : {"unlinked", "guarded", "minimal"}, optional
        With "guarded", no rule may disclose a sensitive one. With "unlinked", a sensitive pair
        must not be among its items' top partners either. The default is "minimal".
    max_lift : float, str or Fraction, optional
        The highest lift that a sensitive rule may have in the release.
    previous : data, optional
        The last release. Its transactions must be unchanged, and the rules must also be hidden in
        the new transactions alone.
    edits : {"auto", "remove", "move", "replace", "any"}, optional
        The only edits that the release may have. The default is "any".
    within : str or sequence of str, optional
        Columns of `original`, such as "store_id,week". No item's count may rise among the
        transactions that agree in them. The report gives the costs for each column.
    hide_by : {"auto", "either", "confidence", "support"}, optional
        Which threshold a sensitive rule must miss, as in `sanitize`.
    keep : rules, optional
        Rules that must still be strong, in any form that `sensitive` accepts.
    protect : item or iterable of items, optional
        Items or groups that must be unedited.
    value : str, optional
        An SQL expression for the value of a row, such as "quantity * price". The report then
        also gives the cost in that value.
    {stopwatch}
    {reading}

    Returns
    -------
    Report

    Raises
    ------
    InputError
        If `release` was evidently not made from `original`.

    Examples
    --------
    >>> before, after = [["a", "b"], ["a", "b"], ["c"]], [["a", "b"], ["a"], ["c"]]
    >>> evaluate(before, after, ["a ==> b"], min_count=2, min_confidence=1)
    <report: 0 exposed, 1 lost, 0 ghost>
    """
    request = Request(
        sensitive,
        Criteria(min_support, min_confidence, min_count, max_length, max_consequent),
        allow_weak=allow_weak,
        catalog=catalog,
        max_lift=max_lift,
        previous=previous,
        protection=protection,
        edits=edits,
        hide_by=hide_by,
        keep=keep,
        protect=protect,
        within=within,
    )
    for keyword, option_value in ("previous", previous), ("value", value):
        if option_value is not None:
            reject_on_partitions(original, Option(keyword))
    stopwatch = stopwatch or Stopwatch()
    with stopwatch.measure("read"):
        original = read(original, **reading)
        release = read_release(release, original)
        after = release.database.with_labels(original.database.labels)
        before = original.database.with_labels(after.labels)
        job = Job(original, request, before)
        valuation = None if value is None else Valuation(original, value)
        check_provenance(before, after, release.name)
        requirements = _resolve_requirements(job)
        if within:
            requirements = job.assign_strata(requirements)
            before = job.data.with_groups({})
        limits = EditLimits(requirements.protect, is_removal_only=requirements.edits == "remove")
        matching = match_release(original, release, before, after, limits)
        applied_edits = Edits.from_difference(matching.before, matching.after) if matching else None
        edit_counts, edit_accuracy = _count_edits(before, after, matching, applied_edits)
        is_exact = matching is not None and not matching.is_by_content
        strata, strata_failures = _check_strata(job, applied_edits if is_exact else None)
        if job.previous:  # the requirements apply to the edits since that release
            previous_rows, baseline = job.previous.constraint
            limits = limits._replace(previous_rows=previous_rows)
            matching = match_release(original, release, baseline, after, limits)
    with stopwatch.measure("mine"):
        job.mine_original()
    with stopwatch.measure("evaluate"):
        assessment = job.assess_release(after)
        item_values = valuation.compare_with(release, applied_edits) if valuation else None
        failures = list(_iter_failures(requirements, job.data, assessment, after, matching))

    settings = drop_unset(required=drop_unset(protection=protection, edits=edits, hide_by=hide_by))
    return job.build_report(
        assessment,
        edit_counts,
        seconds=stopwatch.seconds,
        edit_accuracy=edit_accuracy,
        item_values=item_values,
        strata=strata,
        failures=[*failures, *strata_failures],
        notes=_iter_notes(before, after, matching),
        settings=settings | {"release": release.name, "release_sha256": release.sha256},
    )


def _resolve_requirements(job: Job) -> Requirements:
    """Return the job's requirements with the requested kind of edits, or with any edits."""
    requirements = job.requirements
    if not job.request.edits:
        return requirements
    edit_kind = resolve_edit_kind(
        job.request.edits,
        requirements.protection,
        bool(job.data.attributes),
        bool(requirements.max_lift),
    )
    return replace(requirements, edits=edit_kind)


def _check_strata(job: Job, edits: Edits | None) -> tuple[StrataSummary | None, list[str]]:
    """Return the summary of the job's strata, if it has any, and the failures of `edits` there."""
    if job.strata is None:
        return None, []
    if edits is None or edits.strata is None:
        return None, ["The transactions cannot be matched exactly, so no stratum can be checked."]
    failures = []
    if excess_count := int(compute_net_changes(edits).clip(min=0).sum()):
        failures = [
            f"Insertions without a removal of that item in their stratum: {excess_count:,}."
        ]
    return job.strata.summarize(edits), failures


def _count_edits(
    before: Transactions, after: Transactions, matching: Matching | None, edits: Edits | None
) -> tuple[EditCounts, EditAccuracy]:
    """Count the `edits` of `matching` or, without one, the fewest that the item totals imply."""
    differences = after.counts - before.counts
    size_difference = abs(after.transaction_count - before.transaction_count)
    min_counts = EditCounts(
        removed=int(-differences[differences < 0].sum()),
        inserted=int(differences[differences > 0].sum()),
        transactions_changed=max(int(abs(differences).max()), size_difference),
    )
    if matching is None or edits is None:
        return min_counts, "lower_bound"
    counts = EditCounts.from_edits(edits)
    if not matching.is_by_content:
        return counts, "exact"
    return counts, "lower_bound" if counts.removed == min_counts.removed else "upper_bound"


def _iter_notes(
    before: Transactions, after: Transactions, matching: Matching | None
) -> Iterator[str]:
    if after.transaction_count != before.transaction_count:
        yield (
            f"The release has {after.transaction_count:,} transactions and the original "
            f"{before.transaction_count:,}."
        )
    if matching is None:
        yield "The transactions cannot be matched, so the edit counts are the fewest possible."
    elif matching.is_by_content:
        yield "The release has another row order, so its transactions were matched by their items."


def _iter_failures(
    requirements: Requirements,
    data: Transactions,
    assessment: Assessment,
    release: Transactions,
    matching: Matching | None,
) -> Iterator[str]:
    """Yield a message for each unmet requirement that `assessment` does not already show."""
    if requirements.has_stratified_moves:
        # Only `within` can say which strata the release was made with. `_check_strata` tests those.
        requirements = replace(requirements, edits="any")
        if (release.counts > data.counts[: data.item_count]).any():
            yield "An item's total rises, although only moves are allowed."
    if requirements.previous_release or requirements.protect or requirements.edits != "any":
        if matching:
            for failure in requirements.iter_edit_failures(matching.before, matching.after):
                yield f"{failure[0].upper()}{failure[1:]}."
        else:
            yield "The transactions cannot be matched, so the edits cannot be checked."
    is_same_size = data.transaction_count == release.transaction_count
    if requirements.previous_release and matching and is_same_size:
        release = matching.after  # whose row numbers identify the new transactions
    else:
        requirements = replace(requirements, previous_release=None)
    reported_rules = {
        result.rule
        for result in assessment.sensitive_rules
        if result.after.strong or result.over_lift
    }
    for problem, rules in requirements.iter_rule_failures(data, release):
        named_rules = map(data.decode_rule, rules)
        if texts := [str(rule) for rule in named_rules if rule not in reported_rules]:
            yield f"{problem.capitalize()}: {format_examples(texts)}"
