"""The experiments of the FHA paper (Fouladfar and Naderi Dehkordi 2015): Tables 7 and 8."""

import arhide
from benchmarks.papers.results import ResultWriter, Row
from benchmarks.papers.runs import SHOP, Runs, evaluate_claim, has_lowest_mean, list_seeds
from benchmarks.problems import Setting, draw_sensitive_rules

BASELINES = ["adsrrc", "dsrrc", "mdsrrc", "rrlr"]
METHODS = [*BASELINES, "fha", "search"]
SETTINGS = {7: Setting("mushroom.dat", "0.6", "0.8"), 8: Setting("chess.dat", "0.85", "0.95")}
SHAPES = {"one-one": "one-one", "any": None}  # every method supports the first

# As printed: failure, lost and ghost in percent, and milliseconds.
PRINTED = {
    "mushroom": {
        "adsrrc": "19.04 / 51.33 / 0 / 44,208",
        "dsrrc": "19.04 / 57.86 / 0 / 73,557",
        "mdsrrc": "11.43 / 52.79 / 0 / 119,233",
        "rrlr": "15.87 / 72.58 / 24.21 / 514,497",
        "fha": "0 / 49.83 / 20.66 / 16,633",
    },
    "chess": {
        "adsrrc": "4.76 / 92.3 / 0 / 1,855",
        "dsrrc": "4.76 / 92.3 / 0 / 3,909",
        "mdsrrc": "0 / 65.94 / 0 / 2,641",
        "rrlr": "0 / 49.43 / 9 / 12,260",
        "fha": "0 / 49.40 / 15.66 / 950",
    },
}


def run(results: ResultWriter, quick: bool) -> None:
    runs, single_pass_runs = Runs(), Runs()
    for table_number, setting in ({7: SHOP} if quick else SETTINGS).items():
        data, name, mining = arhide.read(setting.path), setting.path.stem, setting.mining_keywords
        for label, shape in SHAPES.items():
            for rule_count in (3,) if quick else (3, 5, 7):
                for seed in list_seeds(quick):
                    sensitive_rules = draw_sensitive_rules(data, setting, rule_count, seed, shape)
                    case = {"data": name, "shape": label, "rules": rule_count, "draw": seed}
                    runs.add(
                        arhide.compare(data, sensitive_rules, methods=METHODS, **mining), **case
                    )
                    single = arhide.compare(
                        data, sensitive_rules, methods=METHODS[:-1], single_pass=True, **mining
                    )
                    single_pass_runs.add(single, **case)
        rows = [
            _build_row(runs, single_pass_runs, name, shape, method)
            for shape in SHAPES
            for method in METHODS
        ]
        results.write_table(f"table-{table_number}", rows)
    runs.save(results, "tables-7-8")
    results.write_table("claims", _evaluate_claims(runs, single_pass_runs))


def _build_row(runs: Runs, single_pass_runs: Runs, data: str, shape: str, method: str) -> Row:
    repeated, single = (
        collection.filter_records(data=data, shape=shape, method=method)
        for collection in (runs, single_pass_runs)
    )
    statuses = repeated.list_values("status")
    return {
        "shape": shape,
        "method": method,
        "runs": ", ".join(f"{statuses.count(status)} {status}" for status in sorted(set(statuses))),
        "exposed % after one pass": single.format_values("exposed %", 1),
        **{name: repeated.format_values(name, 1) for name in ("lost %", "ghost %", "hiding ms")},
        "printed: failure / lost / ghost / ms": (
            PRINTED.get(data, {}).get(method, "") if shape == "one-one" else ""
        ),
    }


def _evaluate_claims(runs: Runs, single_pass_runs: Runs) -> list[Row]:
    cases = [runs.filter_records(data=name, shape="one-one") for name in runs.list_distinct("data")]
    removal_methods = BASELINES[:-1]

    def evaluate_lowest(text: str, name: str) -> Row:
        return evaluate_claim(
            text,
            [has_lowest_mean(case, name, "fha", BASELINES, allow_ties=False) for case in cases],
            "tables",
        )

    failing = {
        method: single_pass_runs.compute_mean("exposed %", method=method) for method in BASELINES
    }
    rates = ", ".join(f"{method} {rate:.1f}%" for method, rate in failing.items())
    ghosts = [
        all(
            has_lowest_mean(case, "ghost %", method, ["fha"], allow_ties=False)
            for method in removal_methods
        )
        for case in cases
    ]
    has_no_ghost = [
        count == 0
        for method in removal_methods
        for count in runs.filter_records(method=method).list_values("ghost")
    ]
    hidden = [
        count == 0 for count in single_pass_runs.filter_records(method="fha").list_values("exposed")
    ]
    return [
        evaluate_claim("FHA hides every rule, of any shape", hidden, "runs"),
        evaluate_claim(
            "The baselines fail on some rules", [*map(bool, failing.values())], "baselines", rates
        ),
        evaluate_lowest("FHA loses the fewest rules", "lost %"),
        evaluate_lowest("FHA is the quickest", "hiding ms"),
        evaluate_claim(
            "FHA makes more ghost rules than the methods that only remove", ghosts, "tables"
        ),
        evaluate_claim("The methods that only remove make no ghost rules", has_no_ghost, "runs"),
    ]
