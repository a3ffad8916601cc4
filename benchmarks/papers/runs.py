"""Running methods on seeded draws of sensitive rules, and summarizing the runs."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes

import arhide
import datasets
from arhide.hiding.methods import METHODS
from benchmarks.papers.results import ResultWriter, Row, format_mean_and_range
from benchmarks.problems import Setting

# Replaces the public data in quick runs.
SHOP = Setting(datasets.SAMPLES / "shop.dat", "0.01", "0.3")


def list_seeds(quick: bool) -> range:
    return range(1 if quick else 5)


@dataclass
class Runs:
    """One record for each method on each problem. A `problem` names its case and its draw."""

    records: list[dict[str, Any]] = field(default_factory=list)

    def add(self, trials: Iterable[arhide.Trial], **case: object) -> None:
        problem = ", ".join(f"{name} {value}" for name, value in case.items())
        for trial in trials:
            record = case | {"problem": problem, "method": trial.method, "status": trial.status}
            if report := trial.report:
                record |= {name: getattr(report, name) for name in report.rates}
                record |= {f"{name} %": 100 * rate for name, rate in report.rates.items()}
                record["side effects"] = report.exposed + report.lost + report.ghost
                record["edits"] = report.edits.removed + report.edits.inserted
                record["inserted"] = report.edits.inserted
                record["passes"] = report.method_metrics.get("passes", 1)
                record["hiding ms"] = 1000 * trial.seconds["hide"]
                record["seconds"] = trial.seconds["hide"] + trial.seconds["evaluate"]
            self.records.append(record)

    def filter_records(self, **expected: object) -> Runs:
        return Runs([record for record in self.records if expected.items() <= record.items()])

    def list_values(self, name: str) -> list[Any]:
        return [record[name] for record in self.records if name in record]

    def list_distinct(self, name: str) -> list[Any]:
        return list(dict.fromkeys(self.list_values(name)))

    def compute_mean(self, name: str, **expected: object) -> float:
        return statistics.fmean(self.filter_records(**expected).list_values(name))

    def format_values(self, name: str, precision: int = 0) -> str:
        values = self.list_values(name)
        return (
            format_mean_and_range(values, precision)
            if values
            else ", ".join(self.list_distinct("status"))
        )

    def save(self, results: ResultWriter, name: str) -> None:
        """Write every run, and the problems on which removals by another method beat `search`."""
        results.write_csv(f"{name}-runs", self.records)
        search_runs = self.filter_records(method="search", status="hidden").records
        search_counts = {record["problem"]: record["side effects"] for record in search_runs}
        better = []
        for record in self.filter_records(status="hidden", inserted=0).records:
            problem, count = record["problem"], record["side effects"]
            if (search_count := search_counts.get(problem, count)) > count:
                better.append(
                    f"- {problem}: {record['method']} has {count:,}, `search` {search_count:,}"
                )
        problem_count = len(self.list_distinct("problem"))
        summary = (
            f"`search` hid every rule in {len(search_counts)} of {problem_count} problems. "
            f"Runs of another method with removals only and fewer side effects: {len(better)}."
        )
        results.write_text(f"{name}-search", "\n".join([summary, "", *better]).strip())

    def plot(self, axis: Axes, x: str, y: str, *, bars: bool = False) -> None:
        """Draw each method's mean of y against x, with the range of the draws."""
        methods, x_values = self.list_distinct("method"), self.list_distinct(x)
        for index, method in enumerate(methods):
            draws = {
                x_value: self.filter_records(method=method, **{x: x_value}).list_values(y)
                for x_value in x_values
            }
            draws = {x_value: values for x_value, values in draws.items() if values}
            means = list(map(statistics.fmean, draws.values()))
            minima, maxima = list(map(min, draws.values())), list(map(max, draws.values()))
            style: dict[str, Any] = {"color": f"C{METHODS.index(method) % 10}"}
            if bars:
                width = 0.8 / len(methods)
                slots = {
                    x_value: slot - 0.4 + (index + 0.5) * width
                    for slot, x_value in enumerate(x_values)
                }
                positions = [slots[x_value] for x_value in draws]
                for x_value, slot in slots.items():
                    if not any(draws.get(x_value, [])):
                        annotation = " 0" if x_value in draws else " unsupported"
                        axis.text(
                            slot, 0, annotation, rotation=90, ha="center", va="bottom", size=8
                        )
                axis.bar(positions, means, width, label=method, **style)
                axis.vlines(positions, minima, maxima, color="black", linewidth=0.8)
                axis.set_xticks(
                    range(len(x_values)), [str(x_value).replace("-", "-\n") for x_value in x_values]
                )
            else:
                axis.plot(list(draws), means, marker="os^D"[index % 4], label=method, **style)
                axis.fill_between(list(draws), minima, maxima, alpha=0.12, linewidth=0, **style)
        axis.set(xlabel=x, ylabel=y)
        axis.set_ylim(0, max(axis.get_ylim()[1], 0 if any(self.list_values(y)) else 1))


def evaluate_claim(text: str, outcomes: Sequence[bool], unit: str, detail: str = "") -> Row:
    """Evaluate a claim by whether all, some or none of `outcomes` confirm it."""
    true_count = sum(outcomes)
    verdict = (
        "holds"
        if true_count == len(outcomes)
        else "holds in part"
        if true_count
        else "does not hold"
    )
    verdict = verdict if outcomes else "not tested"
    measured = f"{true_count} of {len(outcomes)} {unit}" + (f"; {detail}" if detail else "")
    return {"the paper's claim": text, "true here in": measured, "verdict": f"**{verdict}**"}


def has_lowest_mean(
    case: Runs, name: str, method: str, baselines: Iterable[str], *, allow_ties: bool
) -> bool:
    """Return whether `method` has a lower mean of `name` than each baseline that has a value."""
    baseline_means = [
        case.compute_mean(name, method=method)
        for method in baselines
        if case.filter_records(method=method).list_values(name)
    ]
    method_mean = case.compute_mean(name, method=method)
    return method_mean <= min(baseline_means) if allow_ties else method_mean < min(baseline_means)
