"""Compare the side effects of `search` with those of BRDA, on suites of seeded problems.

Times are processor seconds of the API call alone. `benchmarks.speed` times complete processes.
"""

import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import click
import numpy as np

import arhide
from arhide.layouts.dataset import Dataset
from benchmarks.markdown import format_header, format_row
from benchmarks.problems import Problem, Setting, draw_problems, list_problems, select_by_lift

VARIANTS: dict[str, dict[str, Any]] = {
    "brda": {"method": "brda"},
    "minimal": {"protection": "minimal"},
    "quick": {"protection": "minimal", "effort": "quick"},
    "any": {"protection": "minimal", "edits": "any"},
    "thorough": {"protection": "minimal", "effort": "thorough"},
    "guarded": {"protection": "guarded"},
    "default": {},
    "lift": {"max_lift": "1.2"},
    "lift-remove": {"max_lift": "1.2", "edits": "remove"},
}
_BASKET_SETTINGS = [
    Setting("groceries.csv", "0.004", "0.35"),
    Setting("retail.dat", "0.0015", "0.4"),
    Setting("bms1.dat", "0.0025", "0.25"),
    Setting("bms2.dat", "0.004", "0.3"),
]
_ATTRIBUTE_SETTINGS = [
    Setting("mushroom.dat", "0.05", "0.5", 2),
    Setting("chess.dat", "0.5", "0.5", 2),
    Setting("mushroom.dat", "0.4", "0.8"),
]
_PARTNER_RULE_COUNT = 6
_PARTNER_POOL_SIZE = 15  # they are drawn from this many pairs of the highest lift
_REPEAT_COUNT = 50
_NOISY_ROW_COUNTS = (4000, 300_000)
_NOISE_PROBABILITY = 0.05  # that a cell is taken from another row


class SuiteOptions(NamedTuple):
    case_directory: Path | None
    seed: int
    data_directory: Path  # for generated data


def list_paper_problems(options: SuiteOptions) -> list[Problem]:
    return list_problems(options.case_directory, options.seed)


def select_owner_problems(options: SuiteOptions) -> list[Problem]:
    return [select_by_lift(setting, 6, 3, "owner") for setting in _BASKET_SETTINGS]


def select_link_problems(options: SuiteOptions) -> list[Problem]:
    return [select_by_lift(setting, 5, 2, "links") for setting in _BASKET_SETTINGS]


def draw_partner_problems(options: SuiteOptions) -> Iterator[Problem]:
    """Yield problems whose sensitive rules are disjoint pairs of a high lift."""
    rng = random.Random(options.seed)
    for setting in _BASKET_SETTINGS:
        pool = select_by_lift(setting, _PARTNER_POOL_SIZE, 2, "partners")
        rules = rng.sample(pool.sensitive, min(_PARTNER_RULE_COUNT, len(pool.sensitive)))
        yield replace(pool, sensitive=rules)


def draw_with_few_rules(options: SuiteOptions) -> Iterator[Problem]:
    for seed in range(options.seed, options.seed + 5):
        yield from draw_problems(Setting("chess.dat", "0.85", "0.95", 2), [10], seed, "few-rules")


def draw_with_many_rules(options: SuiteOptions) -> list[Problem]:
    return draw_problems(Setting("mushroom.dat", "0.2", "0.8"), [10], options.seed, "many-rules")


def draw_many_sensitive_rules(options: SuiteOptions) -> list[Problem]:
    setting = Setting("retail.dat", "0.001", "0.5")
    return draw_problems(setting, [1000], options.seed, "many-sensitive")


def generate_repeated_problems(options: SuiteOptions) -> Iterator[Problem]:
    """Yield the problems of the suite "papers", with every row repeated."""
    for problem in list_paper_problems(options):
        path = options.data_directory / f"{_REPEAT_COUNT}x-{problem.setting.path.name}"
        if not path.exists():
            lines = problem.setting.path.read_bytes().splitlines()
            path.write_bytes(b"".join((line + b"\n") * _REPEAT_COUNT for line in lines))
        setting = problem.setting._replace(data=path)
        yield replace(problem, suite=f"{problem.suite} x {_REPEAT_COUNT}", setting=setting)


def generate_noisy_problems(options: SuiteOptions) -> Iterator[Problem]:
    """Yield the same sensitive rules on a small and a large noisy resample of attribute data."""
    for setting in _ATTRIBUTE_SETTINGS:
        rng, rows = np.random.default_rng(options.seed), np.loadtxt(setting.path, int)
        resampled_settings = []
        for row_count in _NOISY_ROW_COUNTS:
            sample, noise = rows[rng.integers(len(rows), size=(2, row_count))]
            is_noise = rng.random(sample.shape) < _NOISE_PROBABILITY
            path = options.data_directory / f"{row_count}-{setting.path.name}"
            np.savetxt(path, np.where(is_noise, noise, sample), "%d")
            resampled_settings.append(setting._replace(data=path))
        for problem in draw_problems(resampled_settings[0], [5, 10], options.seed):
            for row_count, resampled in zip(_NOISY_ROW_COUNTS, resampled_settings, strict=True):
                yield replace(problem, suite=f"noisy, {row_count:,} rows", setting=resampled)


def generate_large_problem(options: SuiteOptions) -> list[Problem]:
    path = options.data_directory / "10-million.dat"
    arhide.generate(path, 10_000_000, seed=options.seed)
    return draw_problems(Setting(path, "0.001", "0.5"), [20], options.seed, "generated")


# Each suite's problems, and the variants that it runs besides BRDA.
SUITES: dict[str, tuple[Callable[[SuiteOptions], Iterable[Problem]], list[str]]] = {
    "papers": (list_paper_problems, ["minimal", "default"]),
    "owner": (select_owner_problems, ["default", "lift"]),
    "links": (select_link_problems, ["lift", "lift-remove"]),
    "partners": (draw_partner_problems, ["guarded", "default", "lift"]),
    "few-rules": (draw_with_few_rules, ["minimal", "default"]),
    "many-rules": (draw_with_many_rules, ["default"]),
    "many-sensitive": (draw_many_sensitive_rules, ["default"]),
    "noisy": (generate_noisy_problems, ["minimal"]),
    "repeated": (generate_repeated_problems, ["minimal"]),
    "generated": (generate_large_problem, ["minimal"]),
}
_SLOW_SUITES = ("repeated", "generated")  # these take minutes, so they run only if named


class Metrics(NamedTuple):
    side_effects: int
    edit_count: int
    seconds: float
    sensitive_count: int
    disclosed_count: int
    candidates_by_deficit: int  # sensitive rules in a recipient's list of the nearest misses
    candidates_by_lift: int  # and in the list of the near misses of highest lift
    ranked_count: int  # sensitive rules that have partner ranks
    top_outliers: int
    bottom_outliers: int

    def __str__(self) -> str:
        return f"{self.side_effects} / {self.edit_count} / {self.seconds:.1f}"


def measure_variant(problem: Problem, data: Dataset, variant: str) -> Metrics | None:
    """Return None if there is no release: replacements alone cannot hide every set of rules."""
    start, keywords = time.process_time(), VARIANTS[variant] | problem.setting.mining_keywords
    try:
        report = arhide.sanitize(data, problem.sensitive, allow_weak=True, **keywords).report
    except arhide.HidingError:
        return None
    seconds, fields = time.process_time() - start, report.to_dict()
    traces, tails = fields["receiver"]["secrets"], [result.tail for result in report.secrets]
    return Metrics(
        side_effects=report.lost + report.ghost,
        edit_count=fields["removed"] + fields["inserted"],
        seconds=seconds,
        sensitive_count=len(report.secrets),
        disclosed_count=report.told,
        candidates_by_deficit=sum(bool(trace["nearest_miss"]) for trace in traces),
        candidates_by_lift=sum(bool(trace["highest_lift"]) for trace in traces),
        ranked_count=sum(bool(result.ranks_after) for result in report.secrets),
        top_outliers=tails.count("top"),
        bottom_outliers=tails.count("bottom"),
    )


_SUMMARY_COLUMNS = [
    "released",
    "lost + ghost",
    "to BRDA's",
    "worse than BRDA",
    "edits",
    "to BRDA's",
    "disclosed / nearest / by lift",
    "top / bottom outliers",
    "median / slowest s",
]


def summarize_runs(
    runs: Sequence[Metrics | None], brda_runs: Sequence[Metrics | None]
) -> list[object]:
    """Return the cells of _SUMMARY_COLUMNS, over the problems on which both gave a release."""
    pairs = [(run, brda) for run, brda in zip(runs, brda_runs, strict=True) if run and brda]
    if not pairs:
        return [f"0 of {len(runs)}"]
    total = Metrics._make(map(sum, zip(*(run for run, _ in pairs), strict=True)))
    ratios = [(run.side_effects + 1) / (brda.side_effects + 1) for run, brda in pairs]
    edit_ratios = [(run.edit_count + 1) / (brda.edit_count + 1) for run, brda in pairs]
    seconds = [run.seconds for run, _ in pairs]
    leak_counts = total.disclosed_count, total.candidates_by_deficit, total.candidates_by_lift
    return [
        f"{len(pairs)} of {len(runs)}",
        total.side_effects,
        f"{geometric_mean(ratios):.2f}",
        sum(ratio > 1 for ratio in ratios),
        total.edit_count,
        f"{geometric_mean(edit_ratios):.2f}",
        f"{' / '.join(map(str, leak_counts))} of {total.sensitive_count}",
        f"{total.top_outliers} / {total.bottom_outliers} of {total.ranked_count}",
        f"{median(seconds):.1f} / {max(seconds):.1f}",
    ]


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--run", "variants", multiple=True, type=click.Choice(list(VARIANTS)))
@click.option(
    "--cases", type=click.Path(exists=True, path_type=Path), help="A directory with a cases.csv."
)
@click.option("--seed", default=0, help="The seed for drawing the problems.")
def main(suites: Sequence[str], variants: Sequence[str], cases: Path | None, seed: int) -> None:
    runs: defaultdict[tuple[str, str], list[Metrics | None]] = defaultdict(list)
    for suite in suites or [name for name in SUITES if name not in _SLOW_SUITES]:
        create_problems, default_variants = SUITES[suite]
        names = list(dict.fromkeys(["brda", *(variants or default_variants)]))
        click.echo("\n" + format_header([f"{suite}: lost + ghost / edits / s", *names]))
        with tempfile.TemporaryDirectory() as directory:
            for problem in create_problems(SuiteOptions(cases, seed, Path(directory))):
                data, cells = arhide.read(problem.setting.path), []
                for name in names:
                    metrics = measure_variant(problem, data, name)
                    runs[problem.suite, name].append(metrics)
                    cells.append(metrics or "no release")
                click.echo(format_row([problem, *cells]))
    click.echo("\nRatios are geometric means, of each count plus 1.\n")
    click.echo(format_header(["suite", "run", *_SUMMARY_COLUMNS]))
    for (suite, name), metrics_list in runs.items():
        click.echo(format_row([suite, name, *summarize_runs(metrics_list, runs[suite, "brda"])]))


if __name__ == "__main__":
    main()
