"""Measure how often `search` reaches the brute-force optimum: `python -m benchmarks.optimum`.

The problems are seeded: 6 to 10 baskets of four items, with up to three sensitive rules. Edits are
removals, and protection is minimal.
"""

from typing import Any

import click

import arhide
from tests.exhaustive import draw_tiny_problem, find_optimum


@click.command(help=__doc__)
@click.option("--problems", "problem_count", default=300, show_default=True)
@click.option("--effort", default="normal", show_default=True)
@click.option("--misses", is_flag=True, help="Print each problem whose optimum is not reached.")
def main(problem_count: int, effort: str, misses: bool) -> None:
    pairs = []  # the search's cost and the optimum, each as side effects and edits
    for problem in map(draw_tiny_problem, range(problem_count)):
        keywords: dict[str, Any] = {"protection": "minimal", "effort": effort, **problem.thresholds}
        report = arhide.sanitize(problem.baskets, problem.sensitive_texts, **keywords).report
        cost, optimum = (report.lost + report.ghost, report.edits.removed), find_optimum(problem)
        pairs.append((cost, optimum))
        if misses and cost != optimum:
            rows = " / ".join(map(" ".join, sorted(problem.baskets)))
            print(f"{cost} for {optimum}: {rows}, {problem.sensitive_texts}, {problem.thresholds}")
    for label, count in (
        ("fewest lost + ghost", sum(cost[0] == optimum[0] for cost, optimum in pairs)),
        ("and the fewest edits too", sum(cost == optimum for cost, optimum in pairs)),
    ):
        print(f"{label}: {count} of {problem_count} ({count / problem_count:.1%})")
    total = sum(cost[0] for cost, _ in pairs)
    print(f"total lost + ghost: {total:,}, against {sum(optimum[0] for _, optimum in pairs):,}")


if __name__ == "__main__":
    main()
