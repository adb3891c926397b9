"""Linear support vector machines, with their duality gaps: scikit-learn's on a Gram matrix, unless X is tall."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, SVR

from structsparse.estimators.unpenalised import Floats
from structsparse.study.zoo.base import LinearModel, Solutions
from structsparse.study.zoo.facts import Penalties
from structsparse.study.zoo.interior import iterates
from structsparse.study.zoo.training import TrainingSet

# libsvm has no limit of its own, and can take hours at a large C when the classes overlap. Its steps
# are far smaller than the other solvers', so the max_iter setting does not apply to it.
_MAX_ITER = 1_000_000
# Errors that cost a regression nothing, in standard deviations of the target.
_EPSILON = 0.1


def most_gram_rows(n_features: int) -> int:
    """With more rows, the interior-point method is faster than libsvm, and a Gram matrix would dwarf X."""
    return 500 + 2 * n_features


class Svm(LinearModel):
    """Minimises |w|^2 / 2 + C sum_i weight_i loss_i, for the hinge or the epsilon-insensitive loss."""

    def _scales(self, data: TrainingSet, rays: Sequence[Penalties]) -> Sequence[float]:
        # With more rows than features the margin never turns hard, and the summed loss outgrows the ridge with them.
        return [min(data.X.shape[1] / np.count_nonzero(data.weight), 1) / (data.mean_square_norm or 1)]

    def memory(self, n_rows: int, n_features: int, n_points: int, n_tasks: int) -> int:
        """More rows than features take a Gram matrix of the rows too or, past its limit, two copies of X in double."""
        more = 8 * max(3 * min(n_rows, most_gram_rows(n_features)) ** 2, 2 * n_rows * n_features)
        return super().memory(n_rows, n_features, n_points, n_tasks) + (more if n_rows > n_features else 0)

    def _solve(self, data: TrainingSet, points: Sequence[Penalties], tol: float) -> Solutions:
        on_gram = len(data.X) <= most_gram_rows(data.X.shape[1])
        problem = _OnGram(data, self.n_threads) if on_gram else _Tall(data)
        solutions = [problem.solve(point["C"], tol) for point in points]
        weights, intercepts, gaps, converged = map(np.array, zip(*solutions, strict=True))
        coefs = (weights @ data.X).astype(np.float64) if on_gram else weights
        return Solutions(coefs[:, None], intercepts[:, None], gaps, converged)


class _Solution(NamedTuple):
    weights: NDArray[Any]  # of the features or, from a Gram matrix, of the rows of X that sum to those
    intercept: float
    relative_gap: float
    converged: bool


class _Problem:
    """The rows of positive weight, for every C."""

    def __init__(self, data: TrainingSet) -> None:
        self.rows = rows = np.flatnonzero(data.weight)
        self.continuous, self.weight = data.continuous, data.weight[rows]
        self.y: NDArray[Any] = data.target[rows] if data.continuous else 2 * data.y[rows] - 1

    def _relative_gap(self, C: float, scores: Floats, ridge: float, dual: Floats, dual_ridge: float) -> float:
        """The ridges are |w|^2 / 2 and |X' dual|^2 / 2."""
        excess = np.abs(self.y - scores) - _EPSILON if self.continuous else 1 - self.y * scores
        primal = ridge + C * self.weight @ np.maximum(excess, 0)
        bound = self.y @ dual - self.continuous * _EPSILON * np.abs(dual).sum() - dual_ridge
        return max(primal - bound, 0) / (primal or 1)


class _OnGram(_Problem):
    def __init__(self, data: TrainingSet, n_threads: int) -> None:
        super().__init__(data)
        self.X, self.gram = data.X, data.gram(n_threads)[np.ix_(self.rows, self.rows)]
        self._hard: tuple[Floats, float, bool] | None = None
        self._hard_from = np.inf

    def solve(self, C: float, tol: float) -> _Solution:
        # A C that bounds no multiplier leaves the margin hard, and so does any larger one.
        found = self._hard if self._hard and self._hard_from <= C else self._libsvm(C, tol)
        dual, intercept, converged = found
        if converged and (np.abs(dual) < 0.999 * C * self.weight).all():
            self._hard, self._hard_from = found, min(C, self._hard_from)
        weights, products = np.zeros(len(self.X), self.X.dtype), self.gram @ dual
        weights[self.rows], ridge = dual, float(dual @ products / 2)
        return _Solution(weights, intercept, self._relative_gap(C, products + intercept, ridge, dual, ridge), converged)

    def _libsvm(self, C: float, tol: float) -> tuple[Floats, float, bool]:
        """(dual, intercept, converged)"""
        # libsvm's tolerance bounds errors in the margins, which the gap sums over the rows.
        options = {"C": C, "tol": tol / 100, "max_iter": _MAX_ITER, "kernel": "precomputed"}
        svm = SVR(epsilon=_EPSILON, **options) if self.continuous else SVC(**options)
        with (
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),  # the study counts them
            config_context(assume_finite=True, skip_parameter_validation=True),  # checks that outlast a small fit
        ):
            svm.fit(self.gram, self.y, sample_weight=self.weight)
        dual = np.zeros(len(self.y))
        dual[svm.support_] = svm.dual_coef_[0]
        return dual, svm.intercept_[0], svm.fit_status_ == 0


class _Tall(_Problem):
    def __init__(self, data: TrainingSet) -> None:
        super().__init__(data)
        self.design = np.column_stack([data.X[self.rows], np.ones(len(self.rows))])
        # A regression's loss is two hinges, one for each side of the target.
        self.signs = np.outer([1.0, -1.0], np.ones(len(self.y))) if self.continuous else self.y[None].astype(float)

    def solve(self, C: float, tol: float) -> _Solution:
        margins, solutions = self.signs * self.y - self.continuous * _EPSILON, []
        for model, dual in iterates(self.design, self.signs, margins, C * self.weight):
            w, pull = model[:-1], (dual @ self.design)[:-1]
            gap = self._relative_gap(C, self.design @ model, float(w @ w / 2), dual, float(pull @ pull / 2))
            solutions.append(_Solution(w, model[-1], gap, gap <= tol))
            if gap <= tol / 100:  # the last steps gain digits quickly
                break
        return min(solutions, key=lambda each: each.relative_gap)
