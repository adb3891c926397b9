"""Linear support vector machines, certified on X: the core's solver on a Gram matrix, unless X is tall."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from structsparse._native import core, serial_blas
from structsparse.estimators.unpenalised import Floats
from structsparse.study.zoo.base import LinearModel, Solutions
from structsparse.study.zoo.facts import Penalties
from structsparse.study.zoo.interior import iterates
from structsparse.study.zoo.training import TrainingSet

# A round is unlike the other solvers' iterations, so the max_iter setting does not apply.
_MAX_ROUNDS = 300
# Errors that cost a regression nothing, in standard deviations of the target.
_EPSILON = 0.1


def most_gram_rows(n_features: int) -> int:
    """With more rows, the interior-point method is faster, and a Gram matrix would dwarf X."""
    return 1000 + 4 * n_features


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
        costs, order = np.unique([float(point["C"]) for point in points], return_inverse=True)
        problem = _OnGram(data, self.n_threads) if len(data.X) <= most_gram_rows(data.X.shape[1]) else _Tall(data)
        with serial_blas():
            coefs, intercepts, gaps = problem.solve(costs, tol)
        return Solutions(coefs[order, None], intercepts[order, None], gaps[order], gaps[order] <= tol)


# The weights, the intercept and the relative gap of each C.
_Solved = tuple[Floats, Floats, Floats]


class _Problem:
    def __init__(self, data: TrainingSet, rows: slice | NDArray[np.intp]) -> None:
        self.continuous, self.weight = data.continuous, data.weight[rows]
        self.y: Floats = np.asarray(data.target[rows] if data.continuous else 2 * data.y[rows] - 1, np.float64)
        self.epsilon = _EPSILON if data.continuous else 0.0

    def _relative_gap(self, C: Floats | float, w: Floats, scores: Floats, dual: Floats, pull: Floats) -> Floats:
        """Of one fit, or of one in each row. ``pull`` is X' dual."""
        excess = np.abs(self.y - scores) - self.epsilon if self.continuous else 1 - self.y * scores
        primal = np.vecdot(w, w) / 2 + C * (np.maximum(excess, 0) @ self.weight)
        bound = dual @ self.y - self.epsilon * np.abs(dual).sum(axis=-1) - np.vecdot(pull, pull) / 2
        return np.maximum(primal - bound, 0) / np.where(primal > 0, primal, 1)


class _OnGram(_Problem):
    def __init__(self, data: TrainingSet, n_threads: int) -> None:
        super().__init__(data, slice(None))
        self.data, self.n_threads = data, n_threads
        self.bounds = self.weight * np.array([[-1], [1]])
        if not self.continuous:
            self.bounds[self.bounds * self.y < 0] = 0

    def solve(self, costs: Floats, tol: float) -> _Solved:
        # Rounding a singular Gram matrix makes it indefinite.
        single = len(self.y) <= self.data.X.shape[1] and tol >= 5e-6
        coefs, intercepts, gaps = self._attempt(costs, single, tol / 10)
        if (again := ~(gaps <= tol)).any():
            coefs[again], intercepts[again], gaps[again] = self._attempt(costs[again], False, tol / 1000)
        return coefs, intercepts, gaps

    def _attempt(self, costs: Floats, single: bool, clearance: float) -> _Solved:
        """Rows on the margin aim to clear it: a large C would multiply the loss of any that fell just short."""
        X, gram = self.data.X, self.data.gram(single, self.n_threads)
        epsilon = self.epsilon - clearance
        duals, intercepts = core.solve_svm(gram, self.y, self.bounds, epsilon, costs, clearance / 2, _MAX_ROUNDS)
        coefs = core.multiply(X, duals, True, self.n_threads)
        scores = core.multiply(X, coefs, False, self.n_threads) + intercepts[:, None]
        return coefs, intercepts, self._relative_gap(costs, coefs, scores, duals, coefs)


class _Tall(_Problem):
    def __init__(self, data: TrainingSet) -> None:
        super().__init__(data, rows := np.flatnonzero(data.weight))
        self.design = np.column_stack([data.X[rows], np.ones(len(rows))])
        # A regression's loss is two hinges, one for each side of the target.
        self.signs = np.outer([1.0, -1.0], np.ones(len(rows))) if self.continuous else self.y[None]

    def solve(self, costs: Floats, tol: float) -> _Solved:
        models, gaps = map(np.array, zip(*(self._fit(C, tol) for C in costs), strict=True))
        return models[:, :-1], models[:, -1], gaps

    def _fit(self, C: float, tol: float) -> tuple[Floats, Floats]:
        """(w and then the intercept, the relative gap)"""
        found = []
        for model, dual in iterates(self.design, self.signs, self.signs * self.y - self.epsilon, C * self.weight):
            gap = self._relative_gap(C, model[:-1], self.design @ model, dual, (dual @ self.design)[:-1])
            found.append((model, gap))
            if gap <= tol / 100:  # the last steps gain digits quickly
                break
        return min(found, key=lambda each: float(each[1]))
