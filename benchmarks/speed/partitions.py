"""The suites for partitioned data: in one process, on a Dask cluster, and beside Spark."""

import filecmp
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.problems import Problem, Setting
from benchmarks.speed.answers import compute_digest, count_lines
from benchmarks.speed.harness import SCRIPTS, Harness, Run
from benchmarks.speed.peers import compute_peer_thresholds
from benchmarks.speed.tables import ComparisonTable, Table

_ROW_COUNT, _PARTITION_COUNT, _SENSITIVE_RULE_COUNT = 10_000_000, 10, 20
_LOOPBACK = "127.0.0.1"


def time_ten_million(harness: Harness) -> None:
    """The default `sanitize` of ten million baskets, in one file and in ten partitions."""
    single_file, partitioned = _build_problems(harness, 1)
    table = Table("data", "time", "memory", "lost + ghost", "edits")
    for problem in single_file, partitioned:
        run = _run_sanitize(harness, problem)
        table.add(problem, run, *_read_costs(harness, run))


def time_hundred_million(harness: Harness) -> None:
    """The default `sanitize` of a hundred million partitioned baskets. Needs 25 GB in TMPDIR."""
    problem = _build_problems(harness, 10)[1]
    table = Table("data", "time", "memory", "lost + ghost", "edits")
    run = _run_sanitize(harness, problem)
    table.add(problem, run, *_read_costs(harness, run))


def time_workers(harness: Harness) -> None:
    """The job of `parts` on one worker of one thread, and on two."""
    _compare_worker_counts(harness, 1)


def time_hundred_million_on_workers(harness: Harness) -> None:
    """The job of `100m-parts` on one worker of one thread, and on two."""
    _compare_worker_counts(harness, 10)


def _compare_worker_counts(harness: Harness, scale: int) -> None:
    problem, runs, mined = _build_problems(harness, scale)[1], [], []
    mine = "mine", problem.setting.path, *problem.setting.cli_options
    memory = ("coordinator", "largest worker")
    traffic = ("bytes to a worker", "bytes from a partition")
    table = Table("workers", "time", *memory, "tasks' time", *traffic, "mine", "memory")
    for worker_count in 1, 2:
        with _start_cluster(harness, worker_count) as client:
            address, release = client.scheduler.address, f"release-{worker_count}"
            runs.append(_run_sanitize(harness, problem, "--cluster", address, output=release))
            seconds, bytes_out, bytes_in = client.run_on_scheduler(_read_counters)
            peak = f"{max(client.run(_read_peak_bytes).values()) / 1e6:,.0f} MB"
            mined.append(harness.run_arhide(*mine, "--cluster", address))
        mean_bytes = bytes_in // (scale * _PARTITION_COUNT)
        table.add(
            worker_count, runs[-1], peak, f"{seconds:.1f} s", bytes_out, mean_bytes, mined[-1]
        )

    def has_same_bytes() -> bool:
        partitions = sorted((harness.directory / "release-1").iterdir())
        return all(
            filecmp.cmp(entry, harness.directory / "release-2" / entry.name, shallow=False)
            for entry in partitions
        )

    hiding, mining = (one.seconds / two.seconds for one, two in (runs, mined))
    print(f"\nTwo are {hiding:.2f}x as fast at `sanitize`, and {mining:.2f}x at `mine`.")
    print(f"Same bytes: {harness.check_agreement(runs, has_same_bytes, problem)}.")


def compare_spark(harness: Harness) -> None:
    """`mine` of ten million baskets in Parquet beside PySpark's FPGrowth. It needs --spark."""
    if not harness.spark:
        raise FileNotFoundError("name a Python that has pyspark and numpy, with --spark.")
    row_count = harness.scale_row_count(_ROW_COUNT)
    setting = _convert_to_parquet(
        _split_file(harness.generate_setting(row_count), row_count // _PARTITION_COUNT)
    )
    output, spark_output = harness.prepare_path("found.txt"), harness.prepare_path("spark.txt")
    runs = (
        harness.run_arhide(
            "mine", setting.path, *setting.cli_options, "--max-consequent=1", "-o", output
        ),
        harness.time_command(
            harness.spark.absolute(),
            SCRIPTS / "with_spark.py",
            *(setting.path, spark_output, *compute_peer_thresholds(setting, row_count)[1:]),
        ),
    )
    is_equal = harness.check_agreement(
        runs, lambda: compute_digest(output) == compute_digest(spark_output), "Spark"
    )
    print("\nSpark's memory is that of its Python process, without the Java one.")
    comparison = ComparisonTable("arhide", "Spark", "results", "same answer")
    comparison.add_result(
        setting, *runs, count_lines(output) if runs[0].succeeded else "", is_equal
    )


def _build_problems(harness: Harness, scale: int) -> tuple[Problem, Problem]:
    """Return one problem with its data in one file, and in partitions of a million rows."""
    row_count = harness.scale_row_count(_ROW_COUNT)
    single_file = harness.generate_setting(scale * row_count)
    problem = harness.draw_problem(
        _split_file(single_file, row_count // _PARTITION_COUNT), _SENSITIVE_RULE_COUNT
    )
    return replace(problem, setting=single_file), problem


def _split_file(setting: Setting, row_count: int) -> Setting:
    directory = setting.path.with_name(f"{setting.path.stem}-in-parts")
    if not directory.exists():
        directory.mkdir()
        with open(setting.path, "rb") as file:
            for index, text in enumerate(iter(lambda: b"".join(islice(file, row_count)), b"")):
                (directory / f"part-{index}.dat").write_bytes(text)
    return setting._replace(data=directory)


def _convert_to_parquet(setting: Setting) -> Setting:
    """Write each basket as a list of integers, which is the form that Spark mines."""
    import polars as pl

    directory = setting.path.with_name(f"{setting.path.name}-of-parquet")
    directory.mkdir(exist_ok=True)
    for partition in setting.path.iterdir():
        lines = pl.read_csv(partition, has_header=False, new_columns=["items"], infer_schema=False)
        baskets = lines.select(pl.col("items").str.split(" ").cast(pl.List(pl.Int32)))
        baskets.write_parquet(directory / f"{partition.stem}.parquet")
    return setting._replace(data=directory)


def _run_sanitize(
    harness: Harness, problem: Problem, *options: object, output: str = "release"
) -> Run:
    """Run once, since an output directory is never overwritten."""
    files = "-o", harness.prepare_path(output), "--report", harness.prepare_path("report.json")
    return replace(harness, max_repetitions=1).run_arhide(
        "sanitize", *harness.build_arguments(problem), *files, *options
    )


def _read_costs(harness: Harness, run: Run) -> tuple[object, object]:
    if not run.succeeded:
        return "", ""
    report = json.loads((harness.directory / "report.json").read_text())
    return report["lost"] + report["ghost"], report["removed"] + report["inserted"]


@contextmanager
def _start_cluster(harness: Harness, worker_count: int) -> Iterator[Any]:
    """Start a scheduler, and workers that spill their data to disk beyond 300 MB."""
    import dask
    import distributed

    dask_api: Any = distributed
    environment = set(os.environ)
    memory = {"target": 1.0, "spill": False, "pause": False, "terminate": False}
    settings = {f"distributed.worker.memory.{name}": value for name, value in memory.items()}
    with (
        dask.config.set(settings | {"temporary-directory": str(harness.directory)}),
        dask_api.LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            memory_limit="300MB",
            silence_logs=logging.ERROR,
        ) as cluster,
        dask_api.Client(cluster) as client,
    ):
        # Dask has set the workers' variables here too, where they would slow the timed process.
        for name in os.environ.keys() - environment:
            del os.environ[name]
        client.run_on_scheduler(_start_counting)
        yield client


def _start_counting(dask_scheduler: Any) -> None:
    from distributed import SchedulerPlugin

    class Counter(SchedulerPlugin):
        seconds, bytes_out, bytes_in = 0.0, 0, 0

        def transition(self, key: Any, start: Any, finish: Any, *_: Any, **details: Any) -> None:
            if (start, finish) == ("processing", "memory"):
                self.seconds += sum(
                    entry["stop"] - entry["start"] for entry in details.get("startstops", ())
                )
                self.bytes_out += dask_scheduler.tasks[key].nbytes * str(key).startswith("bytes")
                self.bytes_in += dask_scheduler.tasks[key].nbytes * ("arhide-result" in str(key))

    dask_scheduler.add_plugin(Counter(), name="counter")


def _read_counters(dask_scheduler: Any) -> tuple[float, int, int]:
    counter = dask_scheduler.plugins["counter"]
    return counter.seconds, counter.bytes_out, counter.bytes_in


def _read_peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
