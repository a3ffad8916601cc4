"""The count of a pair that other items predict, as a function of itemset counts.

Let u and v be the covariances of the pair's two items with the predictors, and G the covariance
matrix of the predictors. The pair's predicted count exceeds its count under independence by
u' G^-1 v. Each covariance is count(item, predictor) - count(item) * frequency(predictor), so the
search can track a prediction as it tracks any other itemset counts. G is held constant.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from arhide.model.arrays import Floats, Ints

_DECIMALS = 7  # of a regression coefficient


class Prediction(NamedTuple):
    """The regression of one pair on its predictors."""

    pair: Ints
    predictors: Ints
    frequencies: Floats  # of the predictors
    inverse: Floats  # of the predictors' covariance matrix, times the transaction count

    def list_itemsets(self, padding: int) -> Ints:
        """Return, for each item of the pair, that item alone and then with each predictor."""
        cells = np.broadcast_arrays(self.pair[:, None], np.append(padding, self.predictors))
        return np.sort(np.stack(cells, axis=-1).reshape(-1, 2))


class Predictions(NamedTuple):
    """Several predictions as arrays, padded with predictors that have no effect."""

    itemsets: Ints  # by prediction, item of the pair, and index in `Prediction.list_itemsets`
    frequencies: Floats
    inverses: Floats

    @classmethod
    def from_list(cls, predictions: Sequence[Prediction], itemsets: Sequence[Ints]) -> Self:
        """`itemsets` has, for each of `predictions`, the indices of its `list_itemsets`."""
        count = len(predictions)
        width = max((len(prediction.predictors) for prediction in predictions), default=0)
        result = cls(
            np.zeros((count, 2, 1 + width), np.intp),
            np.zeros((count, 1, width)),
            np.zeros((count, width, width), np.float32),
        )
        for index, (_, predictors, frequencies, inverse) in enumerate(predictions):
            size = len(predictors)
            result.itemsets[index, :, : 1 + size] = itemsets[index].reshape(2, -1)
            result.frequencies[index, :, :size] = frequencies
            result.inverses[index, :size, :size] = inverse
        return result

    def evaluate(self, counts: Floats, indices: Ints) -> tuple[Floats, Floats]:
        """Return the predictions at `indices`, and their derivatives by the counts of `itemsets`.

        The results are rounded, because processors differ in the last bits.
        """
        distinct, inverse = np.unique(indices, return_inverse=True)
        selection = slice(None) if len(distinct) == len(self.itemsets) else distinct
        pair_counts, frequencies = counts[self.itemsets[selection]], self.frequencies[selection]
        covariances = pair_counts[..., 1:] - pair_counts[..., :1] * frequencies
        coefficients = (covariances[:, ::-1] @ self.inverses[selection]).round(_DECIMALS)
        intercepts = -(coefficients * frequencies).sum(axis=-1, keepdims=True)
        values = (covariances[:, 0] * coefficients[:, 0]).sum(axis=-1)
        return values[inverse], np.concatenate([intercepts, coefficients], axis=-1)[inverse]
