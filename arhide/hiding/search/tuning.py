"""The search's parameters, by component. `make bench-quality` measures the effect of a change.

Temperatures and deficits are in rows of the sample, costs are in side effects, and work is in
estimated nanoseconds.
"""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class BudgetTuning:
    """The length of the search. A sweep is enough iterations to select every rule a few times."""

    work: float = 7e8  # for one sample, at an effort of 1
    work_per_row: float = 400  # raises it for data that takes long to read anyway
    max_size_factor: float = 8  # limits that increase
    base_iterations: int = 4  # in every sweep, and in the cycle after a perturbation
    min_sweeps: int = 2  # the first cycle; and the minimum of the main one, whatever the work
    temperature_per_sweep: float = 10  # ends the main cycle early if it starts cold
    max_stalls_per_rule: float = 4  # consecutive perturbations that remove no side effect


@dataclass(frozen=True)
class EditCostTuning:
    """The cost of an edit. Without one, thousands of edits would be spent to save one rule."""

    base: float = 0.003
    max_per_rule: float = 2  # lowers it, so that the mean deficit costs no more than this
    side_effect_fraction: float = 0.1  # raises it, until the edits cost this part of the total
    maximum: float = 0.02  # limits that increase, or rules would be lost to save edits
    pruning_factor: float = 20  # multiplies it in the last cycle, which undoes needless edits


@dataclass(frozen=True)
class AnnealingTuning:
    min_temperature: float = 0.5  # at half a row, the penalty is close to the count of side effects
    rule_radius: float = 3  # a rule further than temperature + this from changing is ignored
    max_violation_factor: float = 10  # and so is a side effect this many times that from recovery
    constraints_per_rule: int = 8  # in one iteration; hundreds would outweigh the side effects
    extra_condition_weight: float = 4  # of the third and later conditions, which are hard to reach
    avoided_condition_weight: float = 100  # of a condition that proved unreachable or expensive
    min_progress: float = 0.1  # the smallest relative fall of a violation that counts as progress
    max_stall_iterations: int = 40  # in a feasibility repair


@dataclass(frozen=True)
class NeighbourhoodTuning:
    item_count: int = 12  # fewer miss edits that only help together, and more are too slow
    row_count: int = 768  # about where the matrix product costs as much as numpy's overhead
    rows_per_violation: float = 2  # more rows for a large violation, so that there is a choice
    max_cells: int = 12_000_000  # rows * itemsets, which bounds the memory


@dataclass(frozen=True)
class DescentTuning:
    max_steps: int = 7  # on one neighbourhood; after that a new one offers more
    max_batch_trials: int = 3  # of decreasing size, in one step
    batch_growth: float = 1.5  # after an accepted batch; a rejected one undoes two such increases
    multiplier_step: float = 0.4  # the largest relative change in one step; more oscillates
    max_slope_factor: float = 3  # times its multiplier, so that no constraint dominates
    unmatched_cost: float = 100  # in edits, of a removal that should be a move; keeps them rare
    cost_noise: float = 0.01  # without it, equal rows would be edited from the top of the file


@dataclass(frozen=True)
class ObjectiveTuning:
    max_rules: int = 200_000  # of more rules, a weighted sample is tracked
    max_affected_rules: int = 1_000_000  # but all on the sensitive items are tracked, up to this
    itemsets_per_length: int = 600  # in that sample
    spare_itemsets: int = 6000  # that may be mined below the minimum count, to anticipate ghosts
    mining_fractions: tuple[float, ...] = (1, 1 / 3, 1 / 10, 0)  # see `mine_within_budget`


@dataclass(frozen=True)
class MultilevelTuning:
    max_direct_deficit: int = 10_000  # up to this total deficit, no weighted sample is used
    sample_deficit: float = 200  # the median deficit in the first sample; less is too coarse
    min_rows: int = 6000  # in a sample; a smaller one misrepresents rare rows
    max_rows: int = 500_000  # in a sample, which bounds the memory
    weight_ratio: int = 6  # the smallest between two levels
    extrapolation_error: float = 15  # in rows of the sample; a refinement starts this hot
    max_refinements: int = 3  # on the real rows, unless constraints are still violated


@dataclass(frozen=True)
class ExtrapolationTuning:
    max_remainders: int = 4000  # the candidate features; sparse data needs thousands
    cost_terms_per_row: int = 80  # remainders with a cost in the mean row; bounds the time per row
    selection_rounds: int = 4  # of forward selection
    features_per_round: int = 30  # the time of Newton's method is quadratic in the features
    max_unedited_rows: int = 4000  # to fit on; more only slow the fit
    ridge: float = 3  # keeps a few rows from deciding a coefficient


@dataclass(frozen=True)
class MarginTuning:
    """Hiding margins. A rank is a multiple of the length of a recipient's candidate list."""

    rank_range: tuple[float, float] = (1.1, 1.8)  # by deficit and lift; edits add near misses too
    confidence_rank_range: tuple[float, float] = (1, 1.5)  # this list is sparse, so ranks cost more
    max_fraction_range: tuple[float, float] = (0.25, 0.27)  # of a threshold; ends every margin
    unremarkable_lift: float = 1.25  # singles no rule out, however short the list
    min_lift: float = 0.9  # below this, a release would reverse a positive association
    min_lift_gap: float = 3  # transactions between `min_lift` and `max_lift`, for both to apply
    spare_itemsets: int = 46_000  # that may be mined below the minimum count, for the lists


@dataclass(frozen=True)
class UnlinkingTuning:
    rank_range: tuple[float, float] = (2, 4)  # of an ordinary partner, in sizes of a tail
    predictor_count: int = 64  # for each pair; refitting corrects for the other ranked items
    max_fits: int = 8  # of the target counts to a release that still has an outlier


@dataclass(frozen=True)
class Tuning:
    """All parameters. `effort` multiplies the budget, and at 0 the search stops once feasible."""

    effort: float = 1
    budget: BudgetTuning = BudgetTuning()
    edit_cost: EditCostTuning = EditCostTuning()
    annealing: AnnealingTuning = AnnealingTuning()
    neighbourhood: NeighbourhoodTuning = NeighbourhoodTuning()
    descent: DescentTuning = DescentTuning()
    objective: ObjectiveTuning = ObjectiveTuning()
    multilevel: MultilevelTuning = MultilevelTuning()
    extrapolation: ExtrapolationTuning = ExtrapolationTuning()
    margin: MarginTuning = MarginTuning()
    unlinking: UnlinkingTuning = UnlinkingTuning()

    def scale_to_size(self, transaction_count: int) -> Self:
        """Return a copy whose effort is raised for data of `transaction_count` rows."""
        factor = self.budget.work_per_row * transaction_count / self.budget.work
        return replace(self, effort=self.effort * min(max(1, factor), self.budget.max_size_factor))


EFFORTS = {
    "quick": Tuning(effort=0.1, budget=BudgetTuning(min_sweeps=1)),
    "normal": Tuning(),
    "thorough": Tuning(effort=10),
}
