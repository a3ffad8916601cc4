"""The target counts of the sensitive pairs of an unlinked release.

A pair's count is aimed at the count that the other items predict, and is capped where its
correlation equals that of an ordinary partner. If the prediction is above the cap, the search must
lower the prediction, by moving an item out of the transactions that make the other one likely.

The prediction is a ridge regression on a few of the ranked items. It and the bounds are fitted to
one release, so they are approximate for any other, and `PairTargets.fit` is repeated as needed.
"""

import math
from collections.abc import Collection

import numpy as np

from arhide.evaluation.partners import RIDGE, PartnerModel, Tail, find_tail, iter_models
from arhide.hiding.problem import Problem
from arhide.hiding.search.constraints import Condition, ConstraintGroup, Tier
from arhide.hiding.search.predictions import Prediction
from arhide.hiding.search.tuning import Tuning
from arhide.model.arrays import Floats
from arhide.model.transactions import Transactions

type TargetKey = tuple[int, tuple[int, ...]]  # the index of a view, and a pair of codes

_BOUND_DECIMALS = 2  # bounds are rounded, because processors differ in the last bits

# A pair's constraints: upper bounds on its count and on its residual, which is the count less the
# prediction; lower bounds on the same two; and a lower bound on N less the prediction.
_SIGNS = np.array([1, 1, -1, -1, -1])
_IS_PREDICTED = np.array([False, True, False, True, True])


class PairTargets:
    """The constraints that keep each sensitive pair out of the tails of its partner rankings.

    Attributes
    ----------
    groups : dict
        The constraints of each pair in each view.
    outliers : dict
        For the latest release that was fitted, the tail of each sensitive rule that is in one, by
        the rule's index. A bottom tail that the other requirements force is omitted.
    """

    def __init__(
        self,
        problem: Problem,
        top_only: Collection[int],
        tuning: Tuning,
        rng: np.random.Generator,
    ) -> None:
        """The rules at the indices `top_only` only have to leave the top tails."""
        self._requirements, self._original = problem.requirements, problem.database
        self._top_only = top_only
        self._tuning, rules = tuning, problem.sensitive
        self._rank_factors = rng.uniform(*tuning.unlinking.rank_range, len(rules))
        self._index_by_items = {rule.items: index for index, rule in enumerate(rules)}
        self.groups: dict[TargetKey, ConstraintGroup] = {}
        self.outliers: dict[int, Tail] = {}

    def fit(self, release: Transactions) -> None:
        """Fit `groups` to `release`, which must have the peer groups, and update `outliers`."""
        requirements, self.outliers = self._requirements, {}
        for view_index, view in enumerate(requirements.list_views(release)):
            min_count = requirements.criteria.to_thresholds(view.transaction_count).min_count
            for model, pairs in iter_models(
                view, requirements.sensitive_rules, min_count, self._original
            ):
                directions: dict[frozenset[int], list[tuple[int, ...]]] = {}
                for pair in pairs:
                    directions.setdefault(frozenset(pair), []).append(pair)
                for ranked_pairs in directions.values():
                    self._fit_pair(model, ranked_pairs, view_index)

    def _fit_pair(
        self, model: PartnerModel, ranked_pairs: list[tuple[int, ...]], view_index: int
    ) -> None:
        """`ranked_pairs` has the (item, partner) directions of one pair that `model` ranks."""
        ranks = [rank for pair in ranked_pairs for rank in model.rank_partner(*pair)]
        if not (tail_size := ranks[0].tail_size):
            return
        key = view_index, ranked_pairs[0]
        indices = sorted(map(model.find_index, ranked_pairs[0]), key=model.counts.__getitem__)
        rule_index = self._index_by_items[tuple(sorted(ranked_pairs[0]))]
        independent_count = float(model.counts[indices].prod(dtype=float)) / model.transaction_count
        prediction, residual_scale, error = _fit_prediction(
            model, indices, self._tuning.unlinking.predictor_count
        )
        # In the unedited data, most of the error is due to the rows that will be edited.
        error *= key in self.groups

        # The other partners' scores, as the count or the residual at which the pair equals them.
        owners = [model.find_index(item) for item, _ in ranked_pairs]
        correlations, partial_correlations = (
            np.sort(np.delete([compute_scores(index) for index in owners], indices, axis=1))
            for compute_scores in (model.compute_correlation, model.compute_partial_correlation)
        )
        counts = independent_count + model.deviations[indices].prod() * correlations
        residuals = residual_scale * partial_correlations
        max_count = self._estimate_max_count(model, indices, rule_index, independent_count)
        bottom_count = counts[:, tail_size - 1].max()
        avoids_bottom = rule_index not in self._top_only and max_count > bottom_count

        def compute_bounds(rank: int) -> Floats:
            """Return the bounds of the constraints for a pair that is `rank` from both ends."""
            low, high = _find_inner_interval(counts, rank)
            low_residual, high_residual = _find_inner_interval(residuals, rank)
            high = max(high, 0.5)
            if not avoids_bottom:
                return np.array([high - independent_count, high_residual + error])
            if rank > tail_size:  # stay as near to the prediction above it as below it
                high_residual = min(high_residual, max(abs(low_residual), 1))
            low = min(low, high - 1, (bottom_count + max_count) / 2)
            low_residual = min(low_residual, high_residual - 1)
            # This bound on the prediction alone follows from the others. Without it, the descent
            # would raise and lower the pair's count by turns, and hardly lower the prediction.
            max_prediction = min(high, max_count) - low_residual
            return np.array(
                [
                    high - independent_count,
                    high_residual + error,
                    low - independent_count,
                    low_residual + error,
                    model.transaction_count - max_prediction + error,
                ]
            )

        targets = compute_bounds(math.ceil(tail_size * self._rank_factors[rule_index]))
        # Halfway to the tails, a bound is easy to satisfy, and still allows for a poor prediction.
        bounds = (targets + compute_bounds(tail_size)) / 2
        self.groups[key] = _build_group(model, prediction, bounds, targets)._replace(
            rule_index=np.full(len(_SIGNS), rule_index), view=view_index
        )
        tail = find_tail(ranks)
        if tail == "top" or (tail and avoids_bottom and rule_index not in self.outliers):
            self.outliers[rule_index] = tail

    def _estimate_max_count(
        self, model: PartnerModel, indices: list[int], rule_index: int, independent_count: float
    ) -> int:
        """Return the largest count of a pair that the other requirements are sure to allow."""
        requirements, margin = self._requirements, self._tuning.margin
        rule = requirements.sensitive_rules[rule_index]
        thresholds = requirements.to_disclosure_thresholds(model.transaction_count)
        weak_count = float(thresholds.min_count)
        if rule.antecedent and requirements.hide_by != "support":
            rarer_count = int(model.counts[indices[0]])
            confident_count = float(thresholds.min_confidence) * rarer_count
            is_rare = rarer_count < thresholds.min_count
            weak_count = weak_count if is_rare else confident_count
        # A hiding margin ends at a fraction of the threshold, or where the lift is about 1.
        max_count = max(
            (1 - margin.max_fraction_range[1]) * weak_count,
            min(weak_count, margin.min_lift * independent_count),
        )
        if requirements.max_lift and rule.antecedent:
            max_count = min(max_count, float(requirements.max_lift) * independent_count)
        return math.floor(max_count)


def _find_inner_interval(sorted_scores: Floats, rank: int) -> tuple[float, float]:
    """Return the range of the scores that are `rank` or more from both ends of every row."""
    return float(sorted_scores[:, rank - 1].max()), float(sorted_scores[:, -rank].min())


def _build_group(
    model: PartnerModel, prediction: Prediction, bounds: Floats, targets: Floats
) -> ConstraintGroup:
    """Return the constraints of `_SIGNS`. Those beyond the end of `bounds` always hold."""
    items = np.tile(prediction.pair, (len(_SIGNS), 1))
    itemsets = np.sort(items)
    itemsets[-1] = len(model.labels)  # the empty itemset
    offsets, reserves = np.full(len(_SIGNS), np.inf), np.zeros(len(_SIGNS))
    offsets[: len(bounds)] = -bounds.round(_BOUND_DECIMALS)
    reserves[: len(bounds)] = np.abs(bounds - targets).round(_BOUND_DECIMALS)
    return ConstraintGroup(
        np.zeros(len(_SIGNS), np.intp),
        Tier.UNLINKING,
        [Condition(itemsets, items[:, :1], items[:, 1:], 1.0, offsets, _SIGNS)],
        prediction=prediction,
        is_predicted=_IS_PREDICTED,
        reserve=reserves,
    )


def _fit_prediction(
    model: PartnerModel, indices: list[int], predictor_count: int
) -> tuple[Prediction, float, float]:
    """Regress the two items at `indices` on the `predictor_count` others that matter most.

    Returns
    -------
    prediction : Prediction
        The part of the pair's covariance that the predictors explain.
    scale : float
        The residual count that equals a partial correlation of 1.
    error : float
        What all the other items explain in the counts of `model`, less what the predictors do.
    """
    precision = np.array([model.compute_precision(index) for index in indices])
    residual_covariance = np.linalg.inv(precision[:, indices])
    coefficients = residual_covariance @ precision
    correlations = model.compute_correlation(np.array(indices))
    importance = np.abs(coefficients).sum(axis=0) * np.abs(correlations).sum(axis=0)
    importance[indices] = -1
    order = np.argsort(-importance.astype(np.float32), kind="stable")
    predictors = np.sort(order[: min(predictor_count, len(order) - len(indices))])

    covariance = model.compute_covariance(predictors)
    gram = covariance[:, predictors]
    inverse = np.linalg.inv(gram + RIDGE * np.diag(gram.diagonal()))
    first, second = covariance[:, indices].T
    scale = float(model.deviations[indices].prod())
    explained = scale * (correlations[0, indices[1]] - residual_covariance[0, 1])
    frequencies = model.counts[predictors] / model.transaction_count
    prediction = Prediction(
        model.items[indices], model.items[predictors], frequencies, inverse.astype(np.float32)
    )
    residual_scale = scale * math.sqrt(residual_covariance.diagonal().prod())
    return prediction, residual_scale, float(explained - first @ inverse @ second)
