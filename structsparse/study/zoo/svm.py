"""Linear support vector machines, certified on X: the core's solver on a Gram matrix, unless X is tall."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from structsparse._native import core, serial_blas
from structsparse.estimators.training import SINGLE_PRECISION_TOL
from structsparse.estimators.unpenalised import Floats
from structsparse.study.zoo.base import LinearModel, Solutions
from structsparse.study.zoo.facts import Penalties
from structsparse.study.zoo.hinges import Certified, Hinges
from structsparse.study.zoo.interior import iterates
from structsparse.study.zoo.training import TrainingSet

# A round is unlike the other solvers' iterations, so the max_iter setting does not apply.
_MAX_ROUNDS = 100


def most_gram_rows(n_features: int) -> int:
    """With more rows, the interior-point method is faster, and a Gram matrix would dwarf X."""
    return 1000 + 4 * n_features


class Svm(LinearModel):
    """Minimises |w|^2 / 2 + C sum_i weight_i loss_i, for the hinge or the epsilon-insensitive loss."""

    def _scales(self, data: TrainingSet, rays: Sequence[Penalties]) -> Sequence[float]:
        # With more rows than features the margin never turns hard, and the summed loss outgrows the ridge with them.
        return [min(data.X.shape[1] / np.count_nonzero(data.weight), 1) / (data.mean_square_norm or 1)]

    def memory(self, n_rows: int, n_features: int, n_points: int, n_tasks: int) -> int:
        """The base counts Gram matrices of the shorter side. Tall X takes those of its rows too, or two copies."""
        more = 8 * max(3 * min(n_rows, most_gram_rows(n_features)) ** 2, 2 * n_rows * n_features)
        return super().memory(n_rows, n_features, n_points, n_tasks) + (more if n_rows > n_features else 0)

    def _solve(self, data: TrainingSet, points: Sequence[Penalties], tol: float) -> Solutions:
        costs, order = np.unique([float(point["C"]) for point in points], return_inverse=True)
        first, *later = self._attempts(data, tol)
        with serial_blas():
            coefs, intercepts, gaps = first(costs)
            for attempt in later:
                if (left := np.flatnonzero(~(gaps <= tol))).size:
                    again = attempt(costs[left])
                    better = (again.relative_gaps < gaps[left]) | np.isnan(gaps[left])
                    coefs[left[better]], intercepts[left[better]], gaps[left[better]] = (part[better] for part in again)
        return Solutions(coefs[order, None], intercepts[order, None], gaps[order], gaps[order] <= tol)

    def _attempts(self, data: TrainingSet, tol: float) -> list[Callable[[Floats], Certified]]:
        """Each is slower than the one before, and loses less to rounding."""
        (n_rows, n_features), tall = data.X.shape, partial(_solve_tall, data, tol)
        on_gram = partial(_solve_on_gram, data, self.n_threads)
        if n_rows > most_gram_rows(n_features):
            return [tall]
        if n_rows > n_features:  # the Gram matrix is singular, and single precision would make it indefinite
            return [partial(on_gram, False, tol / 10), tall]
        return [partial(on_gram, tol >= SINGLE_PRECISION_TOL, tol / 10), partial(on_gram, False, tol / 1000)]


def _solve_on_gram(data: TrainingSet, n_threads: int, single: bool, clearance: float, costs: Floats) -> Certified:
    """Rows on the margin aim to clear it: a large C would multiply the loss of any that fell just short."""
    loss, gram = Hinges(data, slice(None)), data.gram(single, n_threads)
    # For classes, an epsilon below 0 widens the margin.
    duals = core.solve_svm(gram, loss.y, loss.bounds(), loss.epsilon - clearance, costs, clearance / 2, _MAX_ROUNDS)
    coefs = core.multiply(data.X, duals, True, n_threads)
    return loss.certify(costs, coefs, core.multiply(data.X, coefs, False, n_threads), duals, coefs)


def _solve_tall(data: TrainingSet, tol: float, costs: Floats) -> Certified:
    loss = Hinges(data, rows := np.flatnonzero(data.weight))
    design = np.column_stack([data.X[rows], np.ones(len(rows))])

    def fit(C: float) -> tuple[Floats, Floats]:
        found = []
        for model, dual in iterates(design, loss.signs, loss.margins, C * loss.weight):
            gap = loss.relative_gap(C, model[:-1], design @ model, dual, (dual @ design)[:-1])
            found.append((float(gap), model[:-1], dual))
            if gap <= tol / 100:  # the last steps gain digits quickly
                break
        return min(found, key=lambda each: each[0])[1:]

    coefs, duals = map(np.array, zip(*map(fit, costs), strict=True))
    return loss.certify(costs, coefs, coefs @ design[:, :-1].T, duals, duals @ design[:, :-1])
