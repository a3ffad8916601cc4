"""The public functions. Their keywords are the options of the command line."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from arhide.api.signatures import expand_keywords
from arhide.arguments import check_choice, to_list
from arhide.errors import HidingError, InputError, Message, Option
from arhide.intervals.dataset import NumericDataset, TableEdits, read_dataset, read_release
from arhide.intervals.evaluator import ReleaseEvaluator, describe_mining_limits
from arhide.intervals.fitness import ScoredRule
from arhide.intervals.hiding import METHODS, check_editable, derive_seed, hide_rules
from arhide.intervals.miner import IntervalMiner
from arhide.intervals.options import (
    OPTIONS_DOC,
    PROTECTIONS,
    EvaluationOptions,
    IntervalOptions,
    MethodName,
    Protection,
)
from arhide.intervals.order_check import find_order_signals
from arhide.intervals.pairing import align_rows
from arhide.intervals.parser import EXAMPLE_RULE, parse_columns, parse_rules
from arhide.intervals.problem import TableEditor
from arhide.intervals.report import IntervalReport
from arhide.intervals.results import IntervalRelease, IntervalRuleTable
from arhide.intervals.rules import IntervalRule
from arhide.intervals.table import RankedTable, find_changed_cells
from arhide.intervals.templates import select_templates
from arhide.io.file_formats import get_output_format
from arhide.io.output import OutputBatch, check_outputs
from arhide.io.source import PathLike, Source
from arhide.io.table import read_table
from arhide.io.values import format_cells
from arhide.model.stopwatch import Stopwatch
from arhide.release.policy import Order, resolve_order, stage_in_safe_order
from arhide.rules.files import decode_rule_file

type SensitiveRules = PathLike | Iterable[str | IntervalRule | ScoredRule]

# The start of Parquet, of a workbook, or of JSON Lines or delimited text with a `rule` column.
_RULE_TABLE_START = re.compile(rb'PAR1|PK\x03\x04|\{"rule"|(\xef\xbb\xbf)?"?rule"?[,;\t]"?fitness')

_DOC_FRAGMENTS = frozendict(
    table="""
table : path, DataFrame, or the `release` of a result of `sanitize`
    The table: a file ("-" is standard input), or a pandas, polars or Arrow frame.
""",
    sensitive="""
sensitive : path, or iterable of str or rules
    The sensitive rules: a rule file, texts such as "age >= 60 ==> salary in [40, 90]", or a
    result of `mine` or `select_sensitive`.
""",
    evaluation="""
report : path, optional
    A private file for the report: HTML if its name ends in .html, and otherwise JSON.
fitness_margin : float, default 0
    How far below `min_fitness` the sensitive rules must be hidden.
allow_weak : bool, default False
    Accept sensitive rules that no live rule of the original overlaps.
""",
    options=f"""
stopwatch : Stopwatch, optional
    Receives the duration of each phase, and can report progress.
{OPTIONS_DOC.strip()}
""",
)


@expand_keywords(IntervalOptions, **_DOC_FRAGMENTS)
def mine(table: Any, *, stopwatch: Stopwatch | None = None, **keywords: Any) -> IntervalRuleTable:
    """Return the fittest rule of each template that has a live one.

    Parameters
    ----------
    {table}
    {options}

    Returns
    -------
    IntervalRuleTable
        The rules, by descending fitness.
    """
    options, stopwatch = IntervalOptions(**keywords), stopwatch or Stopwatch()
    return _mine_dataset(_read_timed(table, options, stopwatch), options, stopwatch)


@expand_keywords(IntervalOptions, **_DOC_FRAGMENTS)
def select_sensitive(
    table: Any,
    *,
    random: int | None = None,
    top: int | None = None,
    rules: Sequence[str] = (),
    involving: Sequence[str] = (),
    stopwatch: Stopwatch | None = None,
    **keywords: Any,
) -> IntervalRuleTable:
    """Choose the rules to hide.

    Parameters
    ----------
    {table}
    random : int, optional
        Choose this many of the mined rules at random.
    top : int, optional
        Choose this many of the mined rules, those with the highest fitness.
    rules : str or sequence of str, optional
        Choose exactly these rules. A live rule must overlap each of them.
    involving : str or sequence of str, optional
        Choose only among the mined rules that have any of these columns. Without `random` and
        `top`, all of them are chosen.
    {options}

    Returns
    -------
    IntervalRuleTable
        The chosen rules.
    """
    options, stopwatch = EvaluationOptions(**keywords), stopwatch or Stopwatch()
    selectors = [random is not None, top is not None, bool(rules)]
    if sum(selectors) > 1 or (rules and involving) or not (any(selectors) or involving):
        raise InputError(
            t"choose the rules with one of {Option('random')}, {Option('top')} and "
            t"{Option('rules')}, or with {Option('involving')}, which also narrows the first two."
        )
    dataset = _read_timed(table, options, stopwatch)
    if rules:
        parsed = _read_sensitive_rules(to_list(rules), dataset.table, options.encoding)
        evaluator = ReleaseEvaluator(
            dataset.table, parsed, options, stopwatch
        )  # rejects weak rules
        score_rule = evaluator.miner.criteria.score_rule
        return IntervalRuleTable(tuple(score_rule(rule, dataset.table) for rule in parsed))
    names = {
        column.name
        for text in to_list(involving)
        for column in parse_columns(text, dataset.table, "involving")
    }
    mined = _mine_dataset(dataset, options, stopwatch)
    pool = [scored for scored in mined if not names or names & {*scored.rule.template.columns}]
    count = next(value for value in (random, top, max(len(pool), 1)) if value is not None)
    if not 1 <= count <= len(pool):
        raise InputError(
            f"{dataset.table.name}: cannot choose {count} of the {len(pool)} live rules.",
            t"Change the count, or lower {Option('min_fitness')} or {Option('min_coverage')}.",
        )
    indices = np.random.default_rng(options.seed).permutation(len(pool)) if random else range(count)
    return replace(mined, rules=tuple(pool[index] for index in sorted(map(int, indices[:count]))))


@expand_keywords(EvaluationOptions, **_DOC_FRAGMENTS)
def sanitize(
    table: Any,
    sensitive: SensitiveRules,
    output: PathLike | None = None,
    *,
    method: MethodName = "swap",
    protection: Protection = "guarded",
    order: Order | None = None,
    single_pass: bool = False,
    report: PathLike | None = None,
    stopwatch: Stopwatch | None = None,
    **keywords: Any,
) -> IntervalRelease:
    """Return a release in which no live rule overlaps a sensitive rule.

    Parameters
    ----------
    {table}
    {sensitive}
    output : path, optional
        A file for the release. Its suffix selects the format.
    method : {"swap", "hidesen"}, default "swap"
        "swap" exchanges values within a column. "hidesen" is the published method.
    protection : {"guarded", "minimal"}, default "guarded"
        With "guarded", "swap" also lowers each sensitive rule below the top near misses.
    order : {"auto", "shuffled", "original"}, optional
        The row order. "auto" keeps it unless it identifies the edited rows, and "shuffled" also
        renumbers the ids. The default is "auto" for guarded "swap", and otherwise "original".
    single_pass : bool, default False
        Run one pass of "hidesen", and report the exposed rules instead of raising an error.
    {evaluation}
    {options}

    Returns
    -------
    IntervalRelease
        The release, with its report.

    Raises
    ------
    HidingError
        If a rule remains exposed, or if a sort order identifies the edited rows.

    Warns
    -----
    OrderWarning
        If `order` is "auto" and the rows were shuffled.
    """
    options, stopwatch = EvaluationOptions(**keywords), stopwatch or Stopwatch()
    check_choice("method", method, METHODS)
    check_choice("protection", protection, PROTECTIONS)
    if single_pass and (method != "hidesen" or output is not None):
        raise InputError(
            t"{Option('single_pass', True)} reports what one pass of Hidesen leaves exposed, and "
            t"writes no release.",
            t"Use it with {Option('method', 'hidesen')} and without {Option('output')}.",
        )
    is_guarded = protection == "guarded" and METHODS[method].supports_guarded_protection
    policy = resolve_order(order, "guarded" if is_guarded else "minimal")
    input_paths = _list_paths(table, sensitive)
    check_outputs([output, report], input_paths)
    get_output_format(output)  # rejects an unsupported format before the work starts

    original = _read_timed(table, options, stopwatch)
    rules = _read_sensitive_rules(sensitive, original.table, options.encoding)
    check_editable(original.table, rules)
    evaluator = ReleaseEvaluator(original.table, rules, options, stopwatch)
    if policy == "shuffled" and any(
        original.key in template.columns for template in evaluator.templates
    ):
        raise InputError(
            t'{Option("order", policy)} renumbers "{original.key}", so it cannot be mined.'
        )
    editor, outcome = hide_rules(evaluator, method, is_guarded=is_guarded, single_pass=single_pass)
    with stopwatch.measure("rewrite"):
        result = _stage_release(original, evaluator, editor, outcome, policy, output)
    settings = {"protection": protection if protection != "guarded" else None, "order": order}
    outcome = replace(
        _finalize_report(result.report, original, input_paths, stopwatch),
        options=outcome.options | {name: value for name, value in settings.items() if value},
    )
    with OutputBatch() as batch:
        if report is not None:
            batch.add_file(report, [outcome.serialize(report)], private=True)
        if output is not None and not outcome.exposed:
            batch.add_file(output, result.release.iter_bytes())
    if outcome.exposed and not single_pass:
        raise _make_exposure_error(outcome)
    return replace(result, report=outcome)


@expand_keywords(EvaluationOptions, **_DOC_FRAGMENTS)
def evaluate(
    original: Any,
    release: Any,
    sensitive: SensitiveRules,
    *,
    report: PathLike | None = None,
    stopwatch: Stopwatch | None = None,
    **keywords: Any,
) -> IntervalReport:
    """Count the exposed, lost and ghost rules of any release.

    Parameters
    ----------
    original, release : path, DataFrame, or the `release` of a result of `sanitize`
        The tables. Their formats and their row orders can differ.
    {sensitive}
    {evaluation}
    {options}

    Returns
    -------
    IntervalReport
        The result. An exposed rule raises no error.
    """
    options, stopwatch = EvaluationOptions(**keywords), stopwatch or Stopwatch()
    input_paths = _list_paths(original, release, sensitive)
    check_outputs([report], input_paths)
    with stopwatch.measure("read"):
        before = read_dataset(original, options)
        after, is_reordered = align_rows(before.table, read_release(release, options, before).table)
    rules = _read_sensitive_rules(sensitive, before.table, options.encoding)
    evaluator = ReleaseEvaluator(before.table, rules, options, stopwatch)
    for template in evaluator.templates:
        for name in template.columns:
            after[name].check_parsed()
    outcome = replace(
        evaluator.evaluate(after), edit_accuracy="estimate" if is_reordered else "exact"
    )
    outcome = _finalize_report(outcome, before, input_paths, stopwatch)
    if report is not None:
        outcome.save(report)
    return outcome


def _stage_release(
    original: NumericDataset,
    evaluator: ReleaseEvaluator,
    editor: TableEditor,
    report: IntervalReport,
    order: Order,
    output: PathLike | None,
) -> IntervalRelease:
    """Stage the edited table in the row order that `order` selects, and check that order."""

    def stage(is_shuffled: bool) -> IntervalRelease:
        rng = np.random.default_rng(derive_seed(evaluator, "shuffle"))
        permutation = rng.permutation(original.table.row_count) if is_shuffled else None
        edits = TableEdits(editor.source_rows, permutation)
        return IntervalRelease(original, original.stage_release(edits, output), edits, report)

    def find_signals(result: IntervalRelease) -> list[str]:
        rows = slice(None) if result.edits.permutation is None else result.edits.permutation
        edit_masks = {
            name: find_changed_cells(original.table[name], editor.table[name])[rows]
            for name in report.changed_by_column
        }
        templates = [rule.template for rule in evaluator.sensitive_rules]
        row_labels = original.get_row_labels(result.edits)
        return find_order_signals(result.release, edit_masks, templates, row_labels)

    result, order_check = stage_in_safe_order(
        "original" if report.exposed else order,  # an exposed rule is the error to report
        stage,
        find_signals,
        has_ids=original.key is not None,
        column_option="ignore_column",
    )
    if order_check.is_shuffled:
        suffix = f', and "{original.key}" is renumbered from 1' if original.key else ""
        note = Message(f"The rows of the release are shuffled{suffix}.")
        report = replace(report, notes=(*report.notes, note))
    return replace(result, report=replace(report, order_check=order_check))


def _read_timed(table: Any, options: IntervalOptions, stopwatch: Stopwatch) -> NumericDataset:
    with stopwatch.measure("read"):
        return read_dataset(table, options)


def _mine_dataset(
    dataset: NumericDataset, options: IntervalOptions, stopwatch: Stopwatch
) -> IntervalRuleTable:
    templates = select_templates(dataset.table, options)
    with stopwatch.measure("mine"):
        rules = IntervalMiner.from_options(options).mine_rules(dataset.table, templates)
    notes = [*dataset.file.notes, *describe_mining_limits(dataset.table, templates, options)]
    return IntervalRuleTable(tuple(rules), tuple(map(Message, notes)))


def _read_sensitive_rules(
    sensitive: SensitiveRules, table: RankedTable, encoding: str
) -> dict[IntervalRule, str]:
    """Return each distinct rule with its location."""
    if isinstance(sensitive, str | os.PathLike):
        source = Source.open(sensitive)
        name, text = source.name, _read_rule_text(source, encoding)
    else:
        name, text = "the sensitive rules", "\n".join(map(str, sensitive))
    if not (rules := dict(parse_rules(name, text, table))):
        raise InputError(f"{name}: there is no rule.", f"Write one per line, as in: {EXAMPLE_RULE}")
    return rules


def _read_rule_text(source: Source, encoding: str) -> str:
    """Return the text of a rule file, or the `rule` column of a table that `mine` wrote."""
    if not _RULE_TABLE_START.match(next(source.iter_bytes(), b"")):
        return decode_rule_file(source, encoding)
    file = read_table(source)
    rules = format_cells(file.frame.to_series(file.find_column("rule", "sensitive")))
    return "\n".join(["", *rules])  # the header is line 1


def _list_paths(*inputs: object) -> tuple[str, ...]:
    return tuple(os.fspath(value) for value in inputs if isinstance(value, str | os.PathLike))


def _finalize_report(
    report: IntervalReport,
    original: NumericDataset,
    input_paths: tuple[str, ...],
    stopwatch: Stopwatch,
) -> IntervalReport:
    """Add what the evaluator does not know: the files, their notes, and the total times."""
    notes = (*report.notes, *map(Message, original.file.notes))
    return replace(
        report, notes=notes, input_paths=input_paths, seconds=frozendict(stopwatch.seconds)
    )


def _make_exposure_error(report: IntervalReport) -> HidingError:
    suggestion = (
        t"Use {Option('method', 'swap')}."
        if report.method == "hidesen"
        else t"At these thresholds, independent columns may have live rules. Raise "
        t"{Option('min_fitness')}, {Option('min_coverage')} or {Option('width_penalty')}, or lower "
        t"{Option('fitness_margin')}."
    )
    return HidingError(
        t"no release: after pass {report.passes} of {report.method},"
        t"{report.format_exposures()}\n{suggestion}"
    )
