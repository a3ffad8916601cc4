"""Time each published method on hiding problems, as a process.

`python -m benchmarks.papers.timing [DIRECTORY]` reads a cases.csv there, or draws the problems.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from arhide.hiding.methods import PUBLISHED
from benchmarks.papers.results import RESULTS_DIRECTORY, ResultWriter
from benchmarks.problems import Problem, list_problems

_STATUS = {0: "hidden", 1: "failed", 2: "rejected"}


def time_sanitize(problem: Problem, method: str, temporary_directory: Path) -> tuple[float, str]:
    command = [sys.executable, "-m", "arhide", "sanitize", str(problem.setting.path)]
    command += [
        *problem.setting.cli_options,
        f"--method={method}",
        f"--output={temporary_directory / 'release'}",
    ]
    command += [
        f"--sensitive={problem.write_sensitive_rules(temporary_directory / 'sensitive.txt')}"
    ]
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if "Traceback" in process.stderr:
        raise RuntimeError(process.stderr)
    return time.perf_counter() - start, _STATUS[process.returncode]


def main(cases: Path | None) -> None:
    selected_problems, rows = list_problems(cases), []
    with tempfile.TemporaryDirectory() as temporary_directory:
        for method in PUBLISHED:
            runs = [
                (*time_sanitize(problem, method, Path(temporary_directory)), str(problem))
                for problem in selected_problems
            ]
            statuses = [status for _, status, _ in runs]
            seconds, _, slowest = max(runs)
            counts = {status: statuses.count(status) for status in _STATUS.values()}
            rows.append({"method": method, **counts, "slowest, s": f"{seconds:.2f}", "on": slowest})
            print(*rows[-1].values(), flush=True)
    ResultWriter(RESULTS_DIRECTORY, "methods").write_table("times", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
