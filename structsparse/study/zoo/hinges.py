"""The SVM's loss, with its best intercept and its duality gap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from structsparse.estimators.unpenalised import Floats
from structsparse.study.zoo.training import TrainingSet

# Errors that cost a regression nothing, in standard deviations of the target.
_EPSILON = 0.1


class Certified(NamedTuple):
    """A fit for each C."""

    coefs: Floats
    intercepts: Floats
    relative_gaps: Floats


class Hinges:
    """The sum of weight * max(0, margin - sign * score) over some rows' hinges: a class has one, a quantity two."""

    def __init__(self, data: TrainingSet, rows: slice | NDArray[np.intp]) -> None:
        self.weight, target = data.weight[rows], data.target[rows].astype(np.float64)
        if data.continuous:
            self.epsilon, self.offset = _EPSILON, float(np.average(target, weights=self.weight))
            self.y, self.signs = target - self.offset, np.outer([1.0, -1.0], np.ones(len(target)))
        else:
            self.epsilon, self.offset = 0.0, 0.0
            self.y, self.signs = 2 * target - 1, 2 * target[None] - 1
        self.margins = self.signs * self.y - self.epsilon

    def bounds(self) -> Floats:
        """The least and the greatest multiplier of each row, at C = 1."""
        return self.weight * np.array([self.signs.min(axis=0).clip(max=0), self.signs.max(axis=0).clip(min=0)])

    def certify(self, costs: Floats, coefs: Floats, products: Floats, duals: Floats, pulls: Floats) -> Certified:
        """Each argument has a row for each C. ``products`` are X w."""
        intercepts = self._best_intercepts(products)
        gaps = self.relative_gap(costs, coefs, products + intercepts[:, None], duals, pulls)
        return Certified(coefs, intercepts + self.offset, gaps)

    def relative_gap(self, C: Floats | float, w: Floats, scores: Floats, dual: Floats, pull: Floats) -> Floats:
        """Of one fit, or of one in each row. ``pull`` is X' dual."""
        losses = np.maximum(self.margins - self.signs * scores[..., None, :], 0).sum(axis=-2)
        primal = np.vecdot(w, w) / 2 + C * (losses @ self.weight)
        bound = dual @ self.y - self.epsilon * np.abs(dual).sum(axis=-1) - np.vecdot(pull, pull) / 2
        # The bound holds for a dual that sums to 0, so what rounding leaves of the sum counts against it.
        bound -= np.abs(dual.sum(axis=-1)) * (1 + np.abs(scores).max(axis=-1))
        return np.maximum(primal - bound, 0) / np.where(primal > 0, primal, 1)

    def _best_intercepts(self, products: Floats) -> Floats:
        """Of those that minimise the loss, the nearest to the mean residual.

        The loss's slope rises by a hinge's weight at its kink. For balanced classes at a small C it is 0, but for
        rounding, all the way from where every row is called one class to where every row is called the other.
        """
        kinks = (self.signs * self.margins - products[:, None]).reshape(len(products), -1)
        order, weights = kinks.argsort(), np.tile(self.weight, len(self.signs))
        slopes = weights[order].cumsum(axis=1) - weights @ (self.signs.ravel() > 0)
        rounding, fits = 1e-12 * weights.sum(), np.arange(len(products))
        low, high = (kinks[fits, order[fits, (slopes > level).argmax(axis=1)]] for level in (-rounding, rounding))
        inset = (high - low) / 100  # at an end, rounding could put a row inside its margin
        return np.clip((self.y - products) @ self.weight / self.weight.sum(), low + inset, high - inset)
