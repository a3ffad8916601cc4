"""The suites that time each command, output format, method and layout."""

import json
import sys
from collections.abc import Callable
from typing import NamedTuple

from arhide.hiding.methods import METHODS
from arhide.layouts.options import LAYOUTS
from benchmarks.layouts import write_layout
from benchmarks.problems import Problem, Setting
from benchmarks.speed.answers import read_metrics
from benchmarks.speed.harness import Harness
from benchmarks.speed.tables import Table
from datasets import SAMPLES

_SHOP = Setting(SAMPLES / "shop.dat", "0.02", "0.6")


class Job(NamedTuple):
    """A command, and an API call that prints what `extract_answer` returns for its output."""

    name: str
    arguments: list[object]
    call: str
    extract_answer: Callable[[str], object] = str


def time_startup(harness: Harness) -> None:
    """The time before any work."""
    table = Table("command", "time", "memory")
    table.add("`python -c pass`", harness.time_command(sys.executable, "-c", "pass"))
    for arguments in ["--help"], ["sanitize", "--help"]:
        table.add(f"`arhide {' '.join(arguments)}`", harness.run_arhide(*arguments))


def time_commands(harness: Harness) -> None:
    """Every command, through the command line and through the API."""
    table = Table("command", "data", "command line", "memory", "API", "memory", "same answer")

    def add_row(job: Job, data: object) -> None:
        command = harness.run_arhide(*job.arguments, output="command.txt")
        call = harness.time_command(
            sys.executable, "-c", f"import arhide; {job.call}", output="call.txt"
        )
        if not call.succeeded:
            harness.failures.append(f"{job.call}: {call.message}")
        command_output, call_output = (
            (harness.directory / name).read_text() for name in ("command.txt", "call.txt")
        )
        is_equal = harness.check_agreement(
            [command, call],
            lambda: str(job.extract_answer(command_output)).strip() == call_output.strip(),
            job.call,
        )
        table.add(f"`{job.name}`", data, command, call, is_equal)

    row_count = harness.scale_row_count(200_000)
    for setting in [_SHOP] if harness.quick else [_SHOP, harness.generate_setting(row_count)]:
        for job in _list_rule_jobs(harness, harness.draw_problem(setting, 5)):
            add_row(job, setting)
    add_row(
        Job("generate", ["generate", "-n", row_count], f"arhide.generate('-', {row_count})"),
        f"{row_count:,} rows",
    )
    for job in _list_interval_jobs(harness):
        add_row(job, "staff")


def _list_rule_jobs(harness: Harness, problem: Problem) -> list[Job]:
    setting, arguments = problem.setting, harness.build_arguments(problem)
    data, mining = repr(str(setting.path)), f"**{setting.mining_keywords}"
    keywords = f"'sensitive.txt', {mining}"
    harness.run_sanitize(problem, "--method=brda")
    return [
        Job(
            "mine",
            ["mine", setting.path, *setting.cli_options],
            f"print(len(arhide.mine({data}, {mining})))",
            _count_newlines,
        ),
        Job(
            "mine --itemsets",
            ["mine", setting.path, *setting.cli_options, "--itemsets"],
            f"print(len(arhide.mine_itemsets({data}, {mining})))",
            _count_newlines,
        ),
        Job(
            "select-sensitive",
            ["select-sensitive", setting.path, *setting.cli_options, "--random=5"],
            f"print(*arhide.select_sensitive({data}, random=5, {mining}), sep='\\n')",
            lambda text: "\n".join(line.split(" #")[0] for line in text.splitlines()),
        ),
        Job(
            "sanitize", ["sanitize", *arguments], f"arhide.sanitize({data}, {keywords}).write('-')"
        ),
        Job(
            "evaluate",
            ["evaluate", *arguments, "release.dat", "--json"],
            f"print(arhide.evaluate({data}, 'release.dat', {keywords}).lost)",
            lambda text: json.loads(text)["lost"],
        ),
        Job(
            "compare, two methods",
            ["compare", *arguments, "--method=brda", "--method=fhsar", "--json"],
            f"trials = arhide.compare({data}, {keywords}, methods=['brda', 'fhsar']); "
            "print([trial.report.lost for trial in trials])",
            lambda text: [trial["lost"] for trial in json.loads(text)],
        ),
    ]


def _list_interval_jobs(harness: Harness) -> list[Job]:
    staff = str(SAMPLES / "staff.csv")
    select_arguments: list[object] = ["intervals", "select-sensitive", staff, "--top=2"]
    sanitize_arguments: list[object] = ["intervals", "sanitize", staff, "--sensitive=ranges.txt"]
    harness.run_arhide(*select_arguments, output="ranges.txt")
    harness.run_arhide(*sanitize_arguments, output="release.csv")
    return [
        Job(
            "intervals mine",
            ["intervals", "mine", staff],
            f"print(len(arhide.intervals.mine({staff!r})))",
            _count_newlines,
        ),
        Job(
            "intervals select-sensitive",
            select_arguments,
            f"print(len(arhide.intervals.select_sensitive({staff!r}, top=2)))",
            _count_newlines,
        ),
        Job(
            "intervals sanitize",
            sanitize_arguments,
            f"arhide.intervals.sanitize({staff!r}, 'ranges.txt', '-')",
        ),
        Job(
            "intervals evaluate",
            ["intervals", "evaluate", staff, "release.csv", "--sensitive=ranges.txt", "--json"],
            f"report = arhide.intervals.evaluate({staff!r}, 'release.csv', 'ranges.txt'); "
            "print(report.to_dict()['lost'])",
            lambda text: json.loads(text)["lost"],
        ),
    ]


def _count_newlines(text: str) -> int:
    return text.count("\n")


def time_formats(harness: Harness) -> None:
    """`mine` into each output format, and `sanitize` with each kind of report."""
    large_settings = [Setting("mushroom.dat", "0.25", "0.8"), Setting("chess.dat", "0.5")]
    table = Table("job", "output", "time", "memory", "bytes written")

    def add_row(job: str, name: str, *arguments: object) -> None:
        output = harness.prepare_path(name)
        run = harness.run_arhide(*arguments, output)
        table.add(job, name, run, output.stat().st_size if run.succeeded else "")

    for setting in [_SHOP] if harness.quick else [_SHOP, *large_settings]:
        for suffix in "spmf", "fimi", "csv", "json", "spmf.gz":
            arguments = setting.path, *setting.cli_options, "--format", suffix.removesuffix(".gz")
            add_row(f"`mine` {setting}", f"found.{suffix}", "mine", *arguments, "-o")
    problem = harness.draw_problem(
        _SHOP if harness.quick else Setting("retail.dat", "0.001", "0.5"), 5
    )
    sanitize_arguments = "sanitize", *harness.build_arguments(problem), "--method=brda"
    reports = {"report.json": "--report", "report.html": "--report", "edits.csv": "--edit-log"}
    for name, option in ({"release.dat": "-o", "release.dat.gz": "-o"} | reports).items():
        add_row(f"`sanitize` {problem}", name, *sanitize_arguments, option)


def time_methods(harness: Harness) -> None:
    """`sanitize` by each method. Exit 1 is an exposed rule, and 2 an unsupported problem."""
    settings = [Setting("mushroom.dat", "0.05", "0.5", 2), Setting("retail.dat", "0.001", "0.5", 2)]
    problems = [
        harness.draw_problem(setting, 10)
        for setting in ([_SHOP._replace(max_length=2)] if harness.quick else settings)
    ]
    table = Table(
        "method", *(header for problem in problems for header in (str(problem), "memory"))
    )
    for method in METHODS:
        runs = (
            harness.run_sanitize(problem, "--method", method, allow_rejection=True)
            for problem in problems
        )
        table.add(method, *runs)


def time_layouts(harness: Harness) -> None:
    """`mine` and `sanitize --method brda` on the same transactions in each layout."""
    table = Table("data", "layout", "bytes", "mine", "memory", "sanitize", "memory", "same rules")

    def add_row(setting: Setting, baskets: list[list[str]], layout: str) -> None:
        path = write_layout(baskets, layout, harness.prepare_path("converted"))
        arguments = path, *setting.cli_options, "--layout", layout
        output_path = harness.directory / f"{layout}.txt"
        mined = harness.run_arhide("mine", *arguments, output=output_path.name)
        harness.run_arhide("select-sensitive", *arguments, "--random=5", output="sensitive.txt")
        # In a full table a removal would be visible, so that release is made in FIMI.
        release = "-o", "release", "--output-format", "fimi" if layout == "table" else "same"
        sanitized = harness.run_arhide(
            "sanitize", *arguments, "--sensitive=sensitive.txt", "--method=brda", *release
        )
        is_equal = harness.check_agreement(
            [mined],
            lambda: read_metrics(output_path) == read_metrics(harness.directory / "fimi.txt"),
            layout,
        )
        table.add(setting, layout, path.stat().st_size, mined, sanitized, is_equal)

    # A table needs one value of each attribute in a row, and one-hot data a column for each item.
    layouts_by_setting = {Setting("mushroom.dat", "0.4", "0.8"): list(LAYOUTS)}
    if not harness.quick:
        layouts_by_setting[harness.generate_setting(200_000)] = ["fimi", "baskets", "long"]
    for setting, names in layouts_by_setting.items():
        baskets = list(map(str.split, setting.path.read_text().splitlines()))
        for layout in names:
            add_row(setting, baskets, layout)
