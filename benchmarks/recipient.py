"""Time the evaluation of a release: `python -m benchmarks.recipient`."""

import time
from timeit import repeat

import arhide
from arhide.evaluation.assessment import assess_release
from arhide.mining.rules import mine_scope_itemsets
from benchmarks.problems import Problem, Setting, draw_problems, list_problems

DENSE = Setting("mushroom.dat", "0.2", "0.8")
SPARSE = Setting("retail.dat", "0.001", "0.5")


def measure_milliseconds(problem: Problem, setting: Setting) -> tuple[float, float]:
    """Return the CPU time to evaluate BRDA's release at `setting`, without and with details."""
    result = arhide.sanitize(
        setting.path, problem.sensitive, method="brda", **problem.setting.mining_keywords
    )
    report = arhide.evaluate(
        result.original, result.release, problem.sensitive, **setting.mining_keywords
    )
    original, release = report.assessment.original, report.assessment.release
    criteria = report.assessment.criteria
    frequent = mine_scope_itemsets(original, criteria.to_scope(original.transaction_count))
    rules = list(map(original.encode_rule, problem.sensitive))

    def time_assessment(is_detailed: bool) -> float:
        def run_assessment() -> None:
            assess_release(original, frequent, release, rules, criteria, is_detailed=is_detailed)

        return 1000 * min(repeat(run_assessment, timer=time.process_time, number=1, repeat=3))

    return time_assessment(False), time_assessment(True)


def main() -> None:
    jobs = [
        (problem, problem.setting) for problem in [*list_problems(), *draw_problems(SPARSE, [1000])]
    ]
    jobs += [(problem, DENSE) for problem in draw_problems(DENSE._replace(max_length=4), [5])]
    print(f"{'CPU time in ms':48} metrics    full")
    for problem, setting in jobs:
        basic, detailed = measure_milliseconds(problem, setting)
        label = f"{setting}, {len(problem.sensitive)} rules"
        print(f"{label:48} {basic:7.0f} {detailed:7.0f}")


if __name__ == "__main__":
    main()
