"""The suites with many rows, many rules or many sensitive rules."""

import json
import random
from dataclasses import replace
from statistics import median

import arhide
from benchmarks.layouts import write_layout
from benchmarks.problems import Setting, list_problems
from benchmarks.speed.answers import count_lines
from benchmarks.speed.harness import Harness, Run
from benchmarks.speed.shapes import draw_settings
from benchmarks.speed.tables import Table

_RETAIL = Setting("retail.dat", "0.001", "0.5")


def time_dense(harness: Harness) -> None:
    """`evaluate` and `sanitize` among millions of rules."""
    problem = harness.draw_problem(_get_dense_setting(harness), 10)
    table = Table("job", "time", "memory", "rules")
    run = harness.run_sanitize(problem, "--method=brda")
    table.add(f"`sanitize --method brda` {problem}", run, "")
    run = harness.run_arhide("evaluate", *harness.build_arguments(problem), "release.dat", "--json")
    rules = (
        json.loads((harness.directory / "stdout").read_text())["rules_before"]
        if run.succeeded
        else ""
    )
    table.add(f"`evaluate` {problem}", run, rules)
    problem = harness.draw_problem(
        Setting("chess.dat", "0.9" if harness.quick else "0.6", "0.8"), 3
    )
    table.add(
        f"`sanitize --method brda` {problem}", harness.run_sanitize(problem, "--method=brda"), ""
    )


def time_many_rules(harness: Harness) -> None:
    """The default `sanitize`, with many sensitive rules or among millions of rules."""
    table = Table("data", "sensitive rules", "time", "memory")
    for setting, count in (_RETAIL, _get_rule_count(harness)), (_get_dense_setting(harness), 10):
        table.add(setting, count, harness.run_sanitize_cached(setting, count))


def time_rejections(harness: Harness) -> None:
    """`mine` past the limits, on drawn shapes, beside a run that only reads the data."""
    names = "data", "mining", "count", "rejection", "memory", "reading", "memory", "beyond reading"
    table = Table(*names)
    for setting in draw_settings(
        harness.directory, harness.seed, 1 if harness.quick else 8, harness.quick
    ):
        read = harness.run_arhide("mine", setting.path, "--min-support=1")
        for kind, *options in ("rules", "--min-confidence=1"), ("itemsets",):
            # The support is halved until the job is rejected. Only the top result is requested.
            count = round(float(setting.min_support) * count_lines(setting.path))
            while (count := count // 2) > 1:
                arguments = f"--min-count={count}", *options, "--top=1"
                run = harness.run_arhide("mine", setting.path, *arguments, allow_rejection=True)
                if not run.succeeded:
                    beyond = f"{run.seconds - read.seconds:.2f} s"
                    table.add(
                        setting.path.stem, kind, count, run._replace(exit_code=0), read, beyond
                    )
                    break


def time_random_shapes(harness: Harness) -> None:
    """The default `sanitize` on drawn shapes, numbers of sensitive rules and layouts."""
    table = Table("data", "layout", "sensitive rules", "time", "memory")
    rng = random.Random(harness.seed)
    for setting in draw_settings(
        harness.directory, harness.seed, 1 if harness.quick else 8, harness.quick
    ):
        setting = setting._replace(min_confidence=setting.min_confidence or "0.3")
        layout, count = rng.choice(["fimi", "baskets", "long"]), rng.choice([1, 3, 10, 30, 100])
        try:
            problem = harness.draw_problem(setting, count)
        except arhide.InputError:  # there are too few rules, or too many
            continue
        baskets = list(map(str.split, setting.path.read_text().splitlines()))
        path = write_layout(baskets, layout, harness.prepare_path("converted"))
        problem = replace(problem, setting=setting._replace(data=path))
        table.add(setting, layout, count, harness.run_sanitize(problem, "--layout", layout))


def time_search(harness: Harness) -> None:
    """`sanitize` with the search, over the hiding problems of `fhsar`."""
    table = Table("options", "median", "slowest", "total")
    selected_problems = list_problems(harness.cases, harness.seed)[: 2 if harness.quick else None]
    for options in "", "--protection=minimal", "--protection=minimal --effort=quick":
        seconds = [
            harness.run_sanitize(problem, *options.split()).seconds for problem in selected_problems
        ]
        metrics = median(seconds), max(seconds), sum(seconds)
        table.add(f"`{options}`" if options else "none", *(f"{value:.2f} s" for value in metrics))


def time_ten_million(harness: Harness) -> None:
    """Ten million generated baskets."""
    _time_many_rows(harness, harness.scale_row_count(10_000_000))


def time_hundred_million(harness: Harness) -> None:
    """A hundred million generated baskets. It needs about 12 GB of disk in TMPDIR."""
    _time_many_rows(harness, harness.scale_row_count(100_000_000))


def time_growth(harness: Harness) -> None:
    """The default `sanitize`, with ten times the rows or ten times the sensitive rules."""
    row_count, count = harness.scale_row_count(1_000_000), _get_rule_count(harness)
    pairs = {
        f"{row_count:,} to {10 * row_count:,} rows": [
            (harness.generate_setting(scale * row_count), 20) for scale in (1, 10)
        ],
        f"{count // 10} to {count} sensitive rules, {_RETAIL}": [
            (_RETAIL, count // 10),
            (_RETAIL, count),
        ],
    }
    table = Table("from", "smaller", "memory", "larger", "memory", "growth in time")
    for name, jobs in pairs.items():
        smaller, larger = (harness.run_sanitize_cached(*job) for job in jobs)
        table.add(name, smaller, larger, _format_ratio(larger, smaller))


def _time_many_rows(harness: Harness, row_count: int) -> None:
    setting, table = harness.generate_setting(row_count), Table("job", "time", "memory", "rules")
    run = harness.run_arhide("mine", setting.path, *setting.cli_options)
    table.add(f"`mine` {setting}", run, count_lines(harness.directory / "stdout"))
    table.add(f"`sanitize` {setting}, 20 rules", harness.run_sanitize_cached(setting, 20), "")


def _get_dense_setting(harness: Harness) -> Setting:
    return Setting("mushroom.dat", "0.5" if harness.quick else "0.2", "0.8")


def _get_rule_count(harness: Harness) -> int:
    return 10 if harness.quick else 200


def _format_ratio(larger: Run, smaller: Run) -> str:
    return (
        f"{larger.seconds / smaller.seconds:.1f}x" if larger.succeeded and smaller.succeeded else ""
    )
