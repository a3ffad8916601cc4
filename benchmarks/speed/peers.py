"""The suites that run arhide beside another program."""

import importlib.util
import math
import shutil
import sys
from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path

from benchmarks.problems import Setting, list_problems
from benchmarks.speed.answers import compute_digest, count_exposed, count_lines
from benchmarks.speed.harness import SCRIPTS, Harness, Run
from benchmarks.speed.shapes import draw_settings
from benchmarks.speed.tables import ComparisonTable, format_speedup

# Given a setting and its number of transactions: the run, its algorithm and its output.
type Miner = Callable[[Harness, Setting, int], tuple[Run, str, Path]]

_SMALL = [Setting("mushroom.dat", "0.4", "0.8"), Setting("chess.dat", "0.8")]
_MEDIUM = [
    Setting("chess.dat", "0.85", "0.95"),
    Setting("mushroom.dat", "0.05", "0.5", 3),
    Setting("bms1.dat", "0.001", "0.2"),
    Setting("bms2.dat", "0.002", "0.2"),
    Setting("retail.dat", "0.001", "0.5"),
]
_LARGE = [
    Setting("T10I4D100K.dat", "0.001", "0.5"),
    Setting("chess.dat", "0.5"),
    Setting("mushroom.dat", "0.05"),
]
_SHORT_JOB_SECONDS = 0.5  # seconds
_SHAPE_COUNT = 12


def compare_pyfim(harness: Harness) -> None:
    """`mine` beside the fastest of PyFIM's algorithms, with one-item consequents."""
    _locate_module("fim")
    settings = _list_settings(harness, [Setting("mushroom.dat", "0.2", "0.8"), *_LARGE], 500_000)
    _print_pyfim_summary(
        _compare_miner(harness, "PyFIM", _run_pyfim, settings, "--max-consequent=1").results
    )


def compare_random_shapes(harness: Harness) -> None:
    """`mine` beside PyFIM, on data and thresholds drawn at random. Each --seed draws others."""
    _locate_module("fim")
    settings = draw_settings(
        harness.directory, harness.seed, 2 if harness.quick else _SHAPE_COUNT, harness.quick
    )
    _print_pyfim_summary(
        _compare_miner(harness, "PyFIM", _run_pyfim, settings, "--max-consequent=1").results
    )


def _print_pyfim_summary(results: list[tuple[Run, Run]]) -> None:
    if long_jobs := [pair for pair in results if pair[1].seconds >= _SHORT_JOB_SECONDS]:
        minimum = format_speedup(
            [min(long_jobs, key=lambda pair: pair[1].seconds / pair[0].seconds)]
        )
        memory = max(
            arhide_run.peak_bytes / peer_run.peak_bytes for arhide_run, peer_run in long_jobs
        )
        print(
            f"On the {len(long_jobs)} jobs where PyFIM takes {_SHORT_JOB_SECONDS} s or more: "
            f"{format_speedup(long_jobs)} (geometric mean), minimum {minimum}, "
            f"in at most {memory:.2f} times its memory."
        )
    if differences := [
        arhide_run.seconds - peer_run.seconds
        for arhide_run, peer_run in results
        if peer_run.seconds < _SHORT_JOB_SECONDS
    ]:
        print(
            f"On the other jobs, arhide's time minus PyFIM's is at most {max(differences):.2f} s."
        )


def compare_spmf(harness: Harness) -> None:
    """`mine` beside SPMF's FP-Growth."""
    _build_spmf_command()
    # SPMF can cap each side of a rule, but not its length.
    uncapped = [
        setting for setting in _list_settings(harness, _LARGE, 200_000) if not setting.max_length
    ]
    _compare_miner(harness, "SPMF", _run_spmf, uncapped)


def compare_mlxtend(harness: Harness) -> None:
    """`mine` beside mlxtend's FP-Growth."""
    _locate_module("mlxtend")
    _compare_miner(harness, "mlxtend", _run_mlxtend, _list_settings(harness))


def compare_fhsar(harness: Harness) -> None:
    """`sanitize --method brda`, with its check and report, beside SPMF's FHSAR."""
    command = [*_build_spmf_command(), "FHSAR", "in.dat", "out.dat"]
    selected_problems = list_problems(harness.cases, harness.seed)
    comparison = ComparisonTable("arhide", "SPMF", "exposed by arhide", "exposed by SPMF")
    for problem in selected_problems[:2] if harness.quick else selected_problems:
        setting, arhide_run = problem.setting, harness.run_sanitize(problem, "--method=brda")
        harness.prepare_path("in.dat").symlink_to(
            setting.path
        )  # SPMF needs its files in one directory
        releases = harness.directory / "release.dat", harness.prepare_path("out.dat")
        thresholds = setting.min_support, setting.min_confidence
        peer_run = _check_output(
            harness.time_command(*command, *thresholds, "sensitive.txt", timeout=300), releases[1]
        )
        exposed_counts = [
            count_exposed(release, problem) if run.succeeded else ""
            for run, release in zip((arhide_run, peer_run), releases, strict=True)
        ]
        if exposed_counts[0]:
            harness.failures.append(f"{problem}: arhide left a rule exposed")
        comparison.add_result(problem, arhide_run, peer_run, *exposed_counts)
    comparison.print_summary()


def _list_settings(
    harness: Harness, extra_settings: Iterable[Setting] = (), row_count: int = 0
) -> list[Setting]:
    if harness.quick:
        return _SMALL
    return [
        *_SMALL,
        *_MEDIUM,
        *extra_settings,
        *([harness.generate_setting(row_count)] if row_count else []),
    ]


def _compare_miner(
    harness: Harness, peer: str, miner: Miner, settings: Iterable[Setting], *options: str
) -> ComparisonTable:
    comparison = ComparisonTable("arhide", peer, "algorithm", "results", "same answer")

    def compare_setting(setting: Setting) -> None:
        transaction_count = count_lines(setting.path)
        output_path = harness.prepare_path("found.txt")
        arhide_run = harness.run_arhide(
            "mine", setting.path, *setting.cli_options, *options, "-o", output_path
        )
        peer_run, algorithm, output = miner(harness, setting, transaction_count)
        # PyFIM leaves out the itemsets that are in every transaction.
        ignored = transaction_count if peer == "PyFIM" and not setting.min_confidence else None
        is_equal = harness.check_agreement(
            [arhide_run, peer_run],
            lambda: compute_digest(output_path, ignored) == compute_digest(output, ignored),
            f"{peer} on {setting}",
        )
        comparison.add_result(
            setting,
            arhide_run,
            peer_run,
            algorithm,
            count_lines(output_path) if arhide_run.succeeded else "",
            is_equal,
        )

    for setting in settings:
        compare_setting(setting)
    comparison.print_summary()
    return comparison


def _run_pyfim(harness: Harness, setting: Setting, transaction_count: int) -> tuple[Run, str, Path]:
    count, _, confidence = compute_peer_thresholds(setting, transaction_count)
    attempts, timeout = [], harness.peer_timeout
    for algorithm in "fpgrowth", "eclat", "apriori":
        output = harness.prepare_path(f"{algorithm}.txt")
        arguments = algorithm, setting.path, output, count, confidence, setting.max_length or 0
        run = harness.time_command(
            sys.executable, SCRIPTS / "with_pyfim.py", *arguments, timeout=timeout
        )
        attempts.append((run, algorithm, output))
        timeout = min(timeout, 1.1 * run.seconds) if run.succeeded else timeout
    return min(attempts, key=lambda entry: (not entry[0].succeeded, entry[0].seconds))


def _run_spmf(harness: Harness, setting: Setting, transaction_count: int) -> tuple[Run, str, Path]:
    _, support, confidence = compute_peer_thresholds(setting, transaction_count)
    if setting.min_confidence:
        algorithm, options = "FPGrowth_association_rules", [support, confidence]
    else:
        algorithm, options = "FPGrowth_itemsets", [support]
    harness.prepare_path("in.dat").symlink_to(setting.path)
    output = harness.prepare_path("out.txt")
    command = *_build_spmf_command(), algorithm, "in.dat", output.name, *options
    return (
        _check_output(harness.time_command(*command, timeout=harness.peer_timeout), output),
        "FPGrowth",
        output,
    )


def _run_mlxtend(
    harness: Harness, setting: Setting, transaction_count: int
) -> tuple[Run, str, Path]:
    _, support, confidence = compute_peer_thresholds(setting, transaction_count)
    output = harness.prepare_path("out.txt")
    arguments = setting.path, output, support, confidence, setting.max_length or 0
    run = harness.time_command(
        sys.executable, SCRIPTS / "with_mlxtend.py", *arguments, timeout=harness.peer_timeout
    )
    return run, "fpgrowth", output


def compute_peer_thresholds(setting: Setting, transaction_count: int) -> tuple[int, str, str]:
    """Return the minimum count, and slightly lower fractions, since the peers use floats."""
    count = math.ceil(Fraction(setting.min_support) * transaction_count)
    confidence = float(setting.min_confidence) - 1e-12 if setting.min_confidence else 0
    return count, f"{(count - 0.5) / transaction_count:.15f}", f"{confidence:.15f}"


def _check_output(run: Run, output: Path) -> Run:
    """SPMF exits with 0 on errors, so judge it by its output."""
    empty = not output.exists() or not output.stat().st_size
    return run._replace(exit_code=1) if run.succeeded and empty else run


def _build_spmf_command() -> list[object]:
    if not shutil.which("java"):
        raise FileNotFoundError("SPMF needs Java, and `java` is not on the path.")
    return ["java", "-jar", _locate_module("spmf").parent / "binaries" / "spmf.jar", "run"]


def _locate_module(module: str) -> Path:
    if not (spec := importlib.util.find_spec(module)) or not spec.origin:
        raise FileNotFoundError(f"The module {module} is not installed. Run `make peers`.")
    return Path(spec.origin)
