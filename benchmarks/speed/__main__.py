"""Time arhide as a process, and print Markdown tables.

A time is the minimum of a few runs, or one long run. Memory is the peak resident size.
The exit code is 1 if arhide fails, if answers differ or if a suite cannot run.
"""

import argparse
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed import features, partitions, peers, scale
from benchmarks.speed.harness import Harness

SUITES: dict[str, Callable[[Harness], None]] = {
    "startup": features.time_startup,
    "pyfim": peers.compare_pyfim,
    "shapes": peers.compare_random_shapes,
    "refusals": scale.time_rejections,
    "drawn": scale.time_random_shapes,
    "spmf": peers.compare_spmf,
    "mlxtend": peers.compare_mlxtend,
    "fhsar": peers.compare_fhsar,
    "search": scale.time_search,
    "commands": features.time_commands,
    "formats": features.time_formats,
    "layouts": features.time_layouts,
    "methods": features.time_methods,
    "dense": scale.time_dense,
    "secrets": scale.time_many_rules,
    "10m": scale.time_ten_million,
    "growth": scale.time_growth,
    "parts": partitions.time_ten_million,
    "workers": partitions.time_workers,
    "spark": partitions.compare_spark,
    "100m": scale.time_hundred_million,
    "100m-parts": partitions.time_hundred_million,
    "100m-workers": partitions.time_hundred_million_on_workers,
}
OPTIONAL_SUITES = ["spark", "100m", "100m-parts", "100m-workers"]


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description=__doc__,
        epilog="suites:\n"
        + "\n".join(f"  {name:14}{suite.__doc__}" for name, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"by default, all but {', '.join(OPTIONAL_SUITES)}",
    )
    add("--quick", action="store_true", help="small inputs, once each, to see that the suites work")
    add("--cases", type=Path, metavar="DIRECTORY", help="hiding problems, in a cases.csv")
    add("--seed", type=int, default=0, help="of the generated data and the drawn problems")
    add("--runs", type=int, default=3, help="the maximum number of runs of a short command (3)")
    add("--peer-limit", type=float, default=20, metavar="SECONDS", help="for a peer's mining (20)")
    add("--spark", type=Path, metavar="PYTHON", help="of a venv with pyspark and numpy")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"{unknown[0]} is not a suite. Use {', '.join(SUITES)}.")
    if options.cases and not (options.cases / "cases.csv").is_file():
        parser.error(f"{options.cases} has no cases.csv.")
    return options


def main(arguments: list[str]) -> int:
    options, start = parse_arguments(arguments), time.perf_counter()
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"# Speed\n\n{machine}, Python {platform.python_version()}, seed {options.seed}.")
    with tempfile.TemporaryDirectory(prefix="arhide-bench-") as directory:
        runs = 1 if options.quick else options.runs
        harness = Harness(
            Path(directory),
            runs,
            options.quick,
            options.cases,
            options.seed,
            options.peer_limit,
            options.spark,
        )
        for name in options.suites or [name for name in SUITES if name not in OPTIONAL_SUITES]:
            print(f"\n## {name}\n\n{SUITES[name].__doc__}")
            try:
                SUITES[name](harness)
            except FileNotFoundError as error:
                harness.failures.append(f"{name} did not finish: {error}")
    print(f"\nThe run took {time.perf_counter() - start:.0f} s.")
    for failure in harness.failures:
        print(f"error: {failure}", file=sys.stderr)
    return int(bool(harness.failures))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
