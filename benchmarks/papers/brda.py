"""The experiments of the BRDA paper (Cheng et al. 2015): Tables 2 and 3, and Figures 1 to 5."""

import random
import tempfile
from pathlib import Path

import arhide
from benchmarks.papers.results import ResultWriter, Row
from benchmarks.papers.runs import SHOP, Runs, evaluate_claim, has_lowest_mean, list_seeds
from benchmarks.problems import SETTINGS, Setting, draw_sensitive_rules

PAPERS_METHODS = ["brda", "wsda", "2a"]
METHODS = [*PAPERS_METHODS, "search"]
BASELINES = ["wsda", "2a"]

# As printed: transactions, items and mean length.
TABLE_2 = {
    "mushroom": "8,124 / 119 / 23",
    "bms1": "59,602 / 497 / 2.5",
    "bms2": "77,512 / 3,340 / 5.0",
    "chess": "3,197 / 75 / 40.2",
    "retail": "88,162 / 16,469 / 10.3",
}
# As printed: for BRDA, WSDA and 2.a, the lost rules, ghost rules, edits and seconds.
TABLE_3 = {
    ("mushroom", 5): [(11, 1, 1061, 78.17), (13, 1, 1547, 184.23), (54, 2, 1469, 45.95)],
    ("mushroom", 10): [(21, 1, 2649, 214.94), (28, 4, 3390, 424.52), (123, 2, 3179, 75.58)],
    ("mushroom", 20): [(72, 5, 7765, 670.34), (87, 6, 8506, 1119.83), (216, 5, 11905, 435.13)],
    ("bms1", 5): [(3, 0, 188, 12.19), (7, 0, 344, 12.49), (3, 0, 188, 8.80)],
    ("bms1", 10): [(7, 3, 936, 38.09), (12, 2, 1095, 38.94), (19, 18, 1057, 31.36)],
    ("bms1", 20): [(17, 4, 3389, 195.30), (23, 3, 3552, 201.05), (53, 33, 4104, 200.08)],
    ("bms2", 5): [(2, 0, 277, 12.36), (9, 0, 474, 18.19), (9, 0, 277, 10.41)],
    ("bms2", 10): [(14, 1, 1642, 69.11), (26, 0, 1908, 92.70), (48, 3, 1909, 50.06)],
    ("bms2", 20): [(19, 0, 2671, 105.24), (36, 0, 3084, 139.67), (73, 4, 3148, 75.45)],
    ("chess", 5): [(17, 0, 1514, 105.05), (131, 0, 4515, 676.61), (121, 0, 1514, 37.47)],
    ("chess", 10): [(24, 0, 2305, 154.22), (256, 0, 8171, 1187.69), (178, 0, 2305, 53.89)],
    ("chess", 20): [(268, 0, 8317, 584.55), (610, 0, 15943, 2055.31), (424, 0, 9041, 264.84)],
    ("retail", 5): [(0, 0, 85, 40.53), (3, 0, 170, 126.64), (6, 0, 117, 19.84)],
    ("retail", 10): [(0, 0, 117, 83.64), (5, 0, 281, 259.69), (7, 0, 149, 35.34)],
    ("retail", 20): [(0, 0, 202, 178.31), (13, 0, 526, 503.31), (9, 0, 234, 66.64)],
}


def run(results: ResultWriter, quick: bool) -> None:
    real, synthetic = build_tables_2_and_3(results, quick), build_figures_1_to_3(results, quick)
    claims = [
        *_evaluate_table_claims(real),
        *_evaluate_growth_claims(synthetic),
        build_figures_4_and_5(results, quick),
    ]
    results.write_table("claims", claims)


def build_tables_2_and_3(results: ResultWriter, quick: bool) -> Runs:
    runs, descriptions = Runs(), []
    for setting in [SHOP._replace(max_length=2)] if quick else SETTINGS["pairs"]:
        data, name = arhide.read(setting.path), setting.path.stem
        rows, counts = data.database.transaction_count, data.database.counts
        descriptions.append(
            {
                "data": name,
                "support / confidence": f"{setting.min_support} / {setting.min_confidence}",
                "transactions / items / mean length": (
                    f"{rows:,} / {len(counts):,} / {counts.sum() / rows:.1f}"
                ),
                "printed": TABLE_2.get(name, ""),
                "rules of two items": len(arhide.mine(data, **setting.mining_keywords)),
            }
        )
        for rule_count in (5,) if quick else (5, 10, 20):
            for seed in list_seeds(quick):
                sensitive_rules = draw_sensitive_rules(data, setting, rule_count, seed)
                trials = arhide.compare(
                    data, sensitive_rules, methods=METHODS, **setting.mining_keywords
                )
                runs.add(trials, data=name, rules=rule_count, draw=seed)
    results.write_table("table-2", descriptions)
    for column, name in enumerate(["lost", "ghost", "edits", "seconds"]):
        results.write_table(
            f"table-3-{name}", [_build_row(case, column, name) for case in _split_cases(runs)]
        )
    runs.save(results, "table-3")
    return runs


def _split_cases(runs: Runs) -> list[Runs]:
    names, rule_counts = runs.list_distinct("data"), runs.list_distinct("rules")
    return [runs.filter_records(data=name, rules=count) for name in names for count in rule_counts]


def _build_row(case: Runs, column: int, name: str) -> Row:
    data, rule_count = case.list_values("data")[0], case.list_values("rules")[0]
    printed = " / ".join(f"{metrics[column]:,}" for metrics in TABLE_3.get((data, rule_count), []))
    measured = {
        method: case.filter_records(method=method).format_values(
            name, 2 if name == "seconds" else 0
        )
        for method in METHODS
    }
    return {"data": data, "rules": rule_count, "printed: brda / wsda / 2a": printed, **measured}


def build_figures_1_to_3(results: ResultWriter, quick: bool) -> Runs:
    """The paper gives 50 items and a mean length of 5. It gives no patterns or thresholds."""
    datasets_by_size, runs = {}, Runs()
    mining = Setting("", "0.01", "0.3", 2).mining_keywords
    with tempfile.TemporaryDirectory() as directory:
        for thousands in (2, 4) if quick else (20, 40, 60, 80, 100):
            path = Path(directory, f"{thousands}.dat")
            arhide.generate(path, 1000 * thousands, items=50, length=5, patterns=100)
            datasets_by_size[thousands] = arhide.read(path)
        strong = [set(map(str, arhide.mine(data, **mining))) for data in datasets_by_size.values()]
        for seed in list_seeds(quick):
            sensitive_rules = random.Random(seed).sample(sorted(set.intersection(*strong)), 10)
            for thousands, data in datasets_by_size.items():
                trials = arhide.compare(data, sensitive_rules, methods=METHODS, **mining)
                runs.add(trials, thousands=thousands, draw=seed)
    with results.open_figure("figures-1-3", columns=3) as axes:
        for index, name in enumerate(["seconds", "side effects", "edits"]):
            runs.plot(axes[index], "thousands", name)
            axes[index].set(title=f"Figure {index + 1}", xlabel="transactions (thousands)")
            axes[index].set_xticks(list(datasets_by_size))
        axes[0].set_yscale("log")
        axes[0].autoscale(axis="y")
    runs.save(results, "figures-1-3")
    return runs


def build_figures_4_and_5(results: ResultWriter, quick: bool) -> Row:
    """Count itemsets and rules of any length, varying one threshold at a time."""
    data = arhide.read((SHOP if quick else Setting("bms1.dat", "")).path)
    supports = [0.7, 1, 2] if quick else [0.07, 0.08, 0.09, 0.1, 0.12, 0.15, 0.2]
    fixed = {"support": 1 if quick else 0.1, "confidence": 20}

    def count_results(support: float, confidence: float) -> dict[str, float]:
        itemsets = arhide.mine_itemsets(data, min_support=f"{support}%")
        rules = arhide.mine(data, min_support=f"{support}%", min_confidence=f"{confidence}%")
        counts = {"itemsets": len(itemsets), "rules": len(rules)}
        return {"support": support, "confidence": confidence, **counts}

    sweeps = {
        "support": [count_results(support, fixed["confidence"]) for support in supports],
        "confidence": [
            count_results(fixed["support"], confidence) for confidence in range(10, 100, 10)
        ],
    }
    with results.open_figure("figures-4-5", columns=2) as axes:
        for index, (varied, rows) in enumerate(sweeps.items()):
            results.write_table(f"figure-{index + 4}", rows)
            for name in ("itemsets", "rules"):
                points = [row[varied] for row in rows], [row[name] for row in rows]
                axes[index].plot(*points, marker="o", label=name)
            axes[index].set(title=f"Figure {index + 4}", xlabel=f"minimum {varied} (%)")
        axes[0].set(yscale="log", ylabel="count")
        axes[0].locator_params("x", nbins=4)
        axes[1].set_ylim(bottom=0)
    lower = [count_results(2 * fixed["support"], 20), count_results(fixed["support"], 40)]
    by_support, by_confidence = (count_results(**fixed)["rules"] / row["rules"] for row in lower)
    detail = f"halving them gives {by_support:.1f} and {by_confidence:.1f} times the rules"
    text = "Lowering the support adds rules faster than lowering the confidence"
    return evaluate_claim(text, [by_support > by_confidence], "comparison", detail)


def _evaluate_table_claims(runs: Runs) -> list[Row]:
    cases, brda = _split_cases(runs), runs.filter_records(method="brda")

    def format_means(name: str) -> str:
        return "means " + ", ".join(
            f"{method} {runs.compute_mean(name, method=method):,.1f}" for method in PAPERS_METHODS
        )

    def list_wins(name: str) -> list[bool]:
        return [has_lowest_mean(case, name, "brda", BASELINES, allow_ties=False) for case in cases]

    # The paper claims "competing or better" ghost rules, and concedes the two BMS files to WSDA.
    competing = [
        case.compute_mean("ghost", method="brda")
        <= 1 + min(case.compute_mean("ghost", method=method) for method in BASELINES)
        for case in cases
        if not case.list_values("data")[0].startswith("bms")
    ]
    wins_on_lost, wins_on_edits = list_wins("lost"), list_wins("edits")
    rows, is_majority = "rows of Table 3", 2 * sum(wins_on_edits) > len(cases)
    edits = f"{sum(wins_on_edits)} of {len(cases)} {rows}; {format_means('edits')}"
    hidden = [
        count == 0
        for method in PAPERS_METHODS
        for count in runs.filter_records(method=method).list_values("exposed")
    ]
    on_retail = brda.filter_records(data="retail").list_values("side effects")
    fastest = [
        has_lowest_mean(case, "seconds", "2a", ["brda", "wsda"], allow_ties=False) for case in cases
    ]
    return [
        evaluate_claim("All three methods hide every rule", hidden, "runs, with repeats"),
        evaluate_claim(
            "BRDA needs a single pass", [count == 1 for count in brda.list_values("passes")], "runs"
        ),
        evaluate_claim("BRDA loses the fewest rules", wins_on_lost, rows, format_means("lost")),
        evaluate_claim(
            "Outside BMS, its ghost rules compete (here: within one rule)", competing, rows
        ),
        {
            **evaluate_claim("BRDA makes the fewest edits in most cases", [is_majority], ""),
            "true here in": edits,
        },
        evaluate_claim(
            "BRDA has no side effect on retail", [count == 0 for count in on_retail], "runs"
        ),
        evaluate_claim("2.a is the quickest", fastest, rows),
    ]


def _evaluate_growth_claims(runs: Runs) -> list[Row]:
    sizes = runs.list_distinct("thousands")
    cases, scale = [runs.filter_records(thousands=size) for size in sizes], sizes[-1] / sizes[0]

    def evaluate_growth(text: str, name: str, min_factor: float, max_factor: float) -> Row:
        factors = {
            method: cases[-1].compute_mean(name, method=method)
            / (cases[0].compute_mean(name, method=method) or 1)
            for method in PAPERS_METHODS
        }
        detail = ", ".join(f"{method} {factor:.1f}" for method, factor in factors.items())
        outcomes = [min_factor <= factor <= max_factor for factor in factors.values()]
        return evaluate_claim(
            text, outcomes, "methods", f"factors {detail}, for {scale:g} times the rows"
        )

    has_no_side_effect = [
        count == 0 for count in runs.filter_records(method="brda").list_values("side effects")
    ]
    wins = [
        has_lowest_mean(case, "side effects", "brda", BASELINES, allow_ties=False) for case in cases
    ]
    return [
        evaluate_claim("BRDA has no side effect on synthetic data", has_no_side_effect, "runs"),
        evaluate_claim("BRDA has the fewest side effects on synthetic data", wins, "sizes"),
        evaluate_growth("Time grows at most linearly with the rows", "seconds", 0, 1.2 * scale),
        evaluate_growth("Edits grow linearly", "edits", 0.8 * scale, 1.2 * scale),
        evaluate_growth("Side effects do not grow", "side effects", 0, 1.2),
    ]
