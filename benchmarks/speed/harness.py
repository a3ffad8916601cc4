"""Timing processes in a temporary directory, and generating their inputs."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import arhide
from benchmarks.problems import Problem, Setting, draw_problems

SCRIPTS = Path(__file__).parent / "scripts"
ARHIDE = Path(sys.executable).with_name("arhide")

_REPETITION_BUDGET = 1.5  # seconds, after which a command is not repeated
_DEFAULT_TIMEOUT = 3600


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    exit_code: int | None  # None if it was killed at its timeout
    message: str = ""  # the last line on standard error

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0


@dataclass
class Harness:
    """Runs and times commands in `directory`, and collects the failures of all suites."""

    directory: Path
    max_repetitions: int = 3
    quick: bool = False
    cases: Path | None = None
    seed: int = 0
    peer_timeout: float = 20
    spark: Path | None = None  # a Python that has PySpark
    failures: list[str] = field(default_factory=list)
    _sanitize_cache: dict[tuple[Setting, int], Run] = field(default_factory=dict)

    def time_command(
        self, *command: object, output: str = "stdout", timeout: float = _DEFAULT_TIMEOUT
    ) -> Run:
        """Return the fastest of a few runs. Standard output goes to the file `output`."""
        runs = [self._run_once(command, output, timeout)]
        while (
            len(runs) < self.max_repetitions
            and sum(run.seconds for run in runs) < _REPETITION_BUDGET
        ):
            if not runs[-1].succeeded:
                break
            # A repetition that timed out would replace the complete output with a partial one.
            runs.append(self._run_once(command, output, _DEFAULT_TIMEOUT))
        return min(runs, key=lambda run: (not run.succeeded, run.seconds))

    def run_arhide(
        self, *arguments: object, output: str = "stdout", allow_rejection: bool = False
    ) -> Run:
        run = self.time_command(ARHIDE, *arguments, output=output)
        if not run.succeeded and not (allow_rejection and run.message.startswith("error:")):
            self.failures.append(f"arhide {' '.join(map(str, arguments))}: {run.message}")
        return run

    def run_sanitize(
        self, problem: Problem, *options: object, allow_rejection: bool = False
    ) -> Run:
        """Time `sanitize`, which leaves release.dat and report.json in `directory`."""
        files = "-o", self.prepare_path("release.dat"), "--report", self.prepare_path("report.json")
        return self.run_arhide(
            "sanitize",
            *self.build_arguments(problem),
            *files,
            *options,
            allow_rejection=allow_rejection,
        )

    def run_sanitize_cached(self, setting: Setting, rule_count: int) -> Run:
        """Time the default `sanitize` of `rule_count` random rules, and cache the result."""
        if (setting, rule_count) not in self._sanitize_cache:
            self._sanitize_cache[setting, rule_count] = self.run_sanitize(
                self.draw_problem(setting, rule_count)
            )
        return self._sanitize_cache[setting, rule_count]

    def draw_problem(self, setting: Setting, rule_count: int) -> Problem:
        return draw_problems(setting, [rule_count], self.seed)[0]

    def build_arguments(self, problem: Problem) -> list[object]:
        """Return a problem as the arguments of a command."""
        rule_file = problem.write_sensitive_rules(self.directory / "sensitive.txt")
        return [problem.setting.path, *problem.setting.cli_options, "--sensitive", rule_file]

    def generate_setting(self, row_count: int) -> Setting:
        """Return seeded baskets of 10 items on average, with fixed thresholds."""
        path = self.directory / f"generated-{row_count:_}.dat"
        if not path.exists():
            arhide.generate(path, row_count, seed=self.seed)
        return Setting(path, "0.001", "0.5")

    def scale_row_count(self, row_count: int) -> int:
        return max(row_count // 1000, 20_000) if self.quick else row_count

    def prepare_path(self, name: str) -> Path:
        """Return the path `name` in `directory`, after deleting any earlier result there."""
        shutil.rmtree(self.directory / name, ignore_errors=True)
        (self.directory / name).unlink(missing_ok=True)
        return self.directory / name

    def check_agreement(
        self, runs: Sequence[Run], is_equal: Callable[[], bool], description: object
    ) -> str:
        """Return whether the outputs agree, as a table cell. A difference is a failure."""
        if not all(run.succeeded for run in runs):
            return "unknown"
        if is_equal():
            return "yes"
        self.failures.append(f"{description}: the answers differ")
        return "NO"

    def _run_once(self, command: Sequence[object], output: str, timeout: float) -> Run:
        result = self.prepare_path("timing")
        timer = [sys.executable, "-IS", SCRIPTS / "timer.py", result, timeout]
        with open(self.prepare_path(output), "wb") as stdout:
            errors = subprocess.run(
                list(map(str, [*timer, *command])),
                stdout=stdout,
                stderr=subprocess.PIPE,
                cwd=self.directory,
                check=True,
            ).stderr
        code, seconds, peak = map(float, result.read_text().split())
        message = errors.decode(errors="replace").strip().rpartition("\n")[2]
        return Run(seconds, int(peak), None if code and seconds >= timeout else int(code), message)
