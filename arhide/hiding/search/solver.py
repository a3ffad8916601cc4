"""The search's entry point: it solves a problem, and reports on the solution or on the failure."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from arhide.errors import HidingError
from arhide.evaluation.formatting import format_count
from arhide.evaluation.partners import add_peer_groups
from arhide.evaluation.side_effects import SideEffects
from arhide.hiding.problem import Outcome, Problem
from arhide.hiding.requirements import Requirements
from arhide.hiding.search.conflicts import (
    Conflict,
    explain_violations,
    filter_overlapping,
    find_contradiction,
    suggest_relaxations,
)
from arhide.hiding.search.constraints import Tier
from arhide.hiding.search.formulation import Formulation
from arhide.hiding.search.lower_bound import compute_lower_bound
from arhide.hiding.search.multilevel import MultilevelSearch
from arhide.hiding.search.tracking import recount_itemsets
from arhide.hiding.search.tuning import Tuning
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Rule
from arhide.model.seed import derive_private_seed
from arhide.model.transactions import Transactions

type BaselineGenerator = Callable[[Problem], Iterable[Transactions]]

# Each tier's prefix in the report's JSON keys, and its name in the report's text.
_TIER_NAMES = frozendict(
    {
        Tier.DISCLOSURE: ("guard", "the guards"),
        Tier.UNLINKING: ("unlinking", "the unlinking"),
        Tier.HIDING_MARGIN: ("depth", "the hiding margin"),
    }
)


def run_search(problem: Problem, tuning: Tuning, generate_baselines: BaselineGenerator) -> Outcome:
    """Return the best feasible release that the search finds.

    Parameters
    ----------
    problem : Problem
        The data and the requirements.
    tuning : Tuning
        The search's parameters.
    generate_baselines : callable
        Yields other methods' releases for a problem. The search compares its own with them.

    Raises
    ------
    HidingError
        If no feasible release is found. It names the conflict, and suggests only changes of
        options with which the search has found a release.
    """

    # The full search starts with the same construction, so it solves whatever that solves.
    def is_solvable(requirements: Requirements) -> bool:
        relaxed, first_phase = (
            replace(problem, requirements=requirements),
            replace(tuning, effort=0),
        )
        return isinstance(
            _solve(relaxed, first_phase, generate_baselines, with_margins=False), Outcome
        )

    # On matrices this small, BLAS threads only wait for each other.
    with threadpool_limits(1, "blas"):
        result = _solve(problem, tuning, generate_baselines)
        if isinstance(result, Conflict) and tuning.effort < 1:  # do not fail for lack of effort
            result = _solve(problem, replace(tuning, effort=1), generate_baselines)
        if isinstance(result, Conflict) and problem.requirements.has_stratified_moves:
            # Removals are moves without a destination, and the search has more ways to make them.
            requirements = replace(problem.requirements, edits="remove")
            by_removals = replace(problem, requirements=requirements)
            fallback = _solve(by_removals, tuning, generate_baselines)
            result = fallback if isinstance(fallback, Outcome) else result
        if isinstance(result, Conflict):
            raise HidingError(result.cause, suggest_relaxations(problem, result, is_solvable))
    return result


def _solve(
    problem: Problem,
    tuning: Tuning,
    generate_baselines: BaselineGenerator,
    *,
    with_margins: bool = True,
) -> Outcome | Conflict:
    """Search, and on failure retry with fewer optional constraints.

    Those are the hiding margins and the bottom tails: first of the rules in conflict, then of all.
    """
    sensitive_rules, original = problem.sensitive, problem.database
    seed = derive_private_seed(original, sensitive_rules, problem.seed)
    problem = _add_peer_groups(problem)
    without_margin = set[int]() if with_margins else set(range(len(sensitive_rules)))
    top_only = set(without_margin)  # the rules that may end in a bottom tail
    for retry_count in count():
        rng = np.random.default_rng(seed)
        formulation = Formulation(problem, without_margin, tuning, rng, top_only)
        if conflict := find_contradiction(problem, formulation.restatements):
            return conflict
        search = MultilevelSearch(problem, formulation, tuning, rng)
        if not len(violated := search.solve(generate_baselines(problem))):
            break

        constraints = search.tracker.objective.constraints
        mandatory = violated[constraints.tier[violated] < Tier.HIDING_MARGIN]
        failed_rules = [
            formulation.constrained_rules[index]
            for index in np.unique(constraints.rule_index[mandatory])
        ]
        with_margin = set(constraints.rule_index[constraints.tier == Tier.HIDING_MARGIN].tolist())
        with_bottom = formulation.rules_with_targets - top_only if failed_rules else set()
        if not (with_margin or with_bottom):
            return explain_violations(problem, failed_rules)
        in_conflict = set(constraints.rule_index[violated].tolist())
        in_conflict.update(
            map(sensitive_rules.index, filter_overlapping(sensitive_rules, failed_rules))
        )
        if retry_count == 0 and with_margin & in_conflict:
            with_margin &= in_conflict
        if retry_count <= 1 and with_bottom & in_conflict:
            with_bottom &= in_conflict
        without_margin |= with_margin
        top_only |= with_bottom

    release = search.release
    if not search.is_exact and problem.requirements.edits == "remove":
        release = _choose_release(problem, release, generate_baselines(problem))
    findings = {"floor": compute_lower_bound(problem, formulation.restatements)}
    for tier, cost in search.tier_costs.items():
        prefix, _ = _TIER_NAMES[tier]
        findings |= {f"{prefix}_{name}": value for name, value in cost._asdict().items()}
    rules_without_margin = [sensitive_rules[index] for index in sorted(without_margin)]
    notes = _generate_notes(problem, formulation, search, rules_without_margin)
    if problem.database is not original:
        release = release.with_groups_of(original)
    return Outcome(release, findings, list(notes))


def _add_peer_groups(problem: Problem) -> Problem:
    """Return `problem` with codes for the groups that can predict a sensitive group."""
    requirements, frequent = problem.requirements, problem.frequent
    data = (
        add_peer_groups(problem.database, requirements.peer_groups)
        if requirements.is_unlinked
        else problem.database
    )
    if data is problem.database:
        return problem
    items = frequent.items.astype(np.min_scalar_type(len(data.labels)))
    items[items == frequent.padding] = len(data.labels)
    if previous := requirements.previous_release:
        previous = previous._replace(data=previous.data.with_groups_of(data))
    return replace(
        problem,
        database=data,
        frequent=Itemsets(data.labels, items, frequent.counts),
        requirements=replace(requirements, previous_release=previous),
    )


def _choose_release(
    problem: Problem, release: Transactions, baselines: Iterable[Transactions]
) -> Transactions:
    """Return the first feasible baseline with fewer side effects than `release`, or else that.

    All must have only removals, so that the original's frequent itemsets include theirs.
    """

    def count_side_effects(edited: Transactions) -> int:
        itemsets = recount_itemsets(problem.frequent, problem.database, edited)
        effects = SideEffects(problem.frequent, itemsets, (problem.scope,) * 2, problem.sensitive)
        return effects.lost + effects.ghost

    for baseline in baselines:
        is_better = count_side_effects(baseline) < count_side_effects(release)
        if is_better and problem.requirements.is_satisfied_by(problem.database, baseline):
            return baseline
    return release


def _generate_notes(
    problem: Problem,
    formulation: Formulation,
    search: MultilevelSearch,
    rules_without_margin: list[Rule],
) -> Iterator[str]:
    data = problem.database
    for rule in problem.sensitive:
        if problem.requirements.is_vacuous(rule, data):
            yield (
                f"The consequent of {data.decode_rule(rule)} is in every transaction, "
                "so the rule is hidden by support."
            )
    restatements = {rule for rules in formulation.restatements for rule in rules}
    if restatement_count := len(restatements - set(problem.sensitive)):
        yield f"Exact restatements of the sensitive rules, hidden too: {restatement_count:,}."
    if rules_without_margin:
        names = "; ".join(str(data.decode_rule(rule)) for rule in rules_without_margin)
        yield f"The other requirements allow no hiding margin for: {names}."
    for tier, cost in search.tier_costs.items():
        if any(cost):
            _, name = _TIER_NAMES[tier]
            edits, rules = (
                format_count(cost.edits, "edit"),
                format_count(cost.side_effects, "other rule"),
            )
            yield f"Cost of {name}, by estimate: {edits} and {rules}."
