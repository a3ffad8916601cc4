"""The experiments of the DCMHAR paper (Kiani Abari and Naderi Dehkordi 2015): Figures 6 to 22.

It gives no thresholds, so these are the ones that the same group used on chess for FHA.
"""

from itertools import pairwise

import arhide
from arhide.layouts.dataset import Dataset
from arhide.mining.filtering import SHAPES
from benchmarks.papers.results import ResultWriter, Row
from benchmarks.papers.runs import SHOP, Runs, evaluate_claim, has_lowest_mean, list_seeds
from benchmarks.problems import Setting, draw_sensitive_rules

CHESS = Setting("chess.dat", "0.85", "0.95")
SENSITIVE_RULE_COUNT = 5
BASELINES = ["mdsrrc", "adsrrc"]
METHODS = ["dcmhar", *BASELINES, "search"]
MEASURES = ["exposed %", "lost %", "ghost %", "hiding ms"]

# What the paper's text reports for each set of figures.
PRINTED = {
    "one-one": "loses 9.54% less than mdsrrc, 9.15% less than adsrrc; no ghosts",
    "one-many": "loses 35.64% less than mdsrrc; no ghosts",
    "many-one": "loses 9.86% less than mdsrrc; 2% ghosts",
    "many-many": "loses 9.86% less than mdsrrc; no ghosts",
}


def run(results: ResultWriter, quick: bool) -> None:
    setting = SHOP._replace(min_confidence="0.1") if quick else CHESS
    data = arhide.read(setting.path)
    shapes = build_figures_6_to_21(results, data, setting, quick)
    sweep = build_figure_22(results, data, setting, quick)
    results.write_table("claims", _evaluate_claims(shapes, sweep))


def build_figures_6_to_21(
    results: ResultWriter, data: Dataset, setting: Setting, quick: bool
) -> Runs:
    runs = Runs()
    for shape in SHAPES:
        for seed in list_seeds(quick):
            sensitive_rules = draw_sensitive_rules(data, setting, SENSITIVE_RULE_COUNT, seed, shape)
            trials = arhide.compare(
                data, sensitive_rules, methods=METHODS, **setting.mining_keywords
            )
            runs.add(trials, shape=shape, draw=seed)
    rows = [
        {"shape": shape, "method": method}
        | {
            name: runs.filter_records(shape=shape, method=method).format_values(name, 1)
            for name in MEASURES
        }
        | {"printed": PRINTED[shape] if method == "dcmhar" else ""}
        for shape in SHAPES
        for method in METHODS
    ]
    results.write_table("figures-6-21", rows)
    with results.open_figure("figures-6-21", 2, 2) as axes:
        for index, name in enumerate(MEASURES):
            runs.plot(axes[index], "shape", name, bars=True)
            numbers = ", ".join(map(str, range(6 + index, 22, 4)))
            axes[index].set(title=f"Figures {numbers}", xlabel="")
        axes[-1].set_yscale("symlog", linthresh=1)
    runs.save(results, "figures-6-21")
    return runs


def build_figure_22(results: ResultWriter, data: Dataset, setting: Setting, quick: bool) -> Runs:
    """Sweep the disclosure threshold, in percentage points off both thresholds."""
    runs, methods = Runs(), ["dcmhar", "search"]
    for seed in list_seeds(quick):
        sensitive_rules = draw_sensitive_rules(data, setting, SENSITIVE_RULE_COUNT, seed)
        for psi in (0.1, 0.5) if quick else (0.1, 0.25, 0.5, 0.75, 1):
            trials = arhide.compare(
                data,
                sensitive_rules,
                methods=methods,
                support_margin=f"{psi}%",
                confidence_margin=f"{psi}%",
                **setting.mining_keywords,
            )
            runs.add(trials, psi=psi, draw=seed)
    rows = [
        {"psi": psi}
        | {
            f"{method}: {name}": runs.filter_records(psi=psi, method=method).format_values(
                name, precision
            )
            for name, precision in (("lost %", 1), ("edits", 0))
            for method in methods
        }
        for psi in runs.list_distinct("psi")
    ]
    results.write_table("figure-22", rows)
    with results.open_figure("figure-22", columns=2) as axes:
        for axis, name in zip(axes, ["lost %", "edits"], strict=True):
            runs.plot(axis, "psi", name)
            axis.set_xlabel("psi (percentage points)")
        axes[0].set_title("Figure 22")
    runs.save(results, "figure-22")
    return runs


def _evaluate_claims(runs: Runs, sweep: Runs) -> list[Row]:
    dcmhar_runs = runs.filter_records(method="dcmhar")
    cases = [runs.filter_records(shape=shape) for shape in SHAPES]

    def evaluate_lowest(text: str, name: str) -> Row:
        outcomes = [
            has_lowest_mean(case, name, "dcmhar", BASELINES, allow_ties=False) for case in cases
        ]
        means = ", ".join(
            f"{method} {runs.compute_mean(name, method=method):,.1f}"
            for method in ("dcmhar", "mdsrrc")
        )
        return evaluate_claim(text, outcomes, "shapes", f"{name}: {means}")

    lost = [
        sweep.compute_mean("lost", method="dcmhar", psi=psi) for psi in sweep.list_distinct("psi")
    ]
    return [
        evaluate_claim(
            "DCMHAR hides every rule",
            [count == 0 for count in dcmhar_runs.list_values("exposed")],
            "runs",
        ),
        evaluate_claim(
            "It does so as printed, in one pass",
            [count == 1 for count in dcmhar_runs.list_values("passes")],
            "runs",
        ),
        evaluate_lowest("It loses fewer rules than MDSRRC and ADSRRC", "lost %"),
        evaluate_lowest("It makes fewer edits", "edits"),
        evaluate_lowest("It is quicker", "hiding ms"),
        evaluate_claim(
            "Its removals make no ghost rules",
            [count == 0 for count in dcmhar_runs.filter_records(inserted=0).list_values("ghost")],
            "runs with removals only",
        ),
        evaluate_claim(
            "A larger psi loses more rules",
            [earlier < later for earlier, later in pairwise(lost)],
            "steps of psi",
        ),
    ]
