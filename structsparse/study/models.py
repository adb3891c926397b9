"""The models of a study behind one interface: a default grid, and the fits at any list of penalties."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from structsparse.estimators import StructuredClassifier, critical_scale, fit_path
from structsparse.structures import Grid
from structsparse.study.blocks import map_column_blocks
from structsparse.study.grids import Penalties, sparse_grid, svm_grid

# libsvm has no limit of its own, and can take hours at a large C when the classes overlap. Its steps
# are far smaller than the other solvers', so the max_iter setting does not apply to it.
_SVM_MAX_ITER = 1_000_000


@dataclass(frozen=True)
class TrainingSet:
    """Standardised rows, their 0/1 labels and their positive weights."""

    X: NDArray[np.float32]
    y: NDArray[np.intp]
    weight: NDArray[np.float64]


@dataclass(frozen=True)
class Fits:
    """Linear models, one per point along the first axis."""

    coefs: NDArray[np.float64]
    intercepts: NDArray[np.float64]
    relative_gaps: NDArray[np.float64]
    converged: NDArray[np.bool_]


class Model(Protocol):
    def default_grid(self, data: TrainingSet) -> list[Penalties]: ...

    def fit(self, data: TrainingSet, points: Sequence[Penalties], tol: float) -> Fits: ...


def make_model(name: str, structure: Grid, max_iter: int | None, n_threads: int) -> Model:
    """The model that ``--models`` calls ``name``."""
    if name == "svm":
        return _Svm(n_threads)
    estimator = StructuredClassifier(l2=0.0, structure=None if name == "enet" else structure, n_threads=n_threads)
    return _Logistic(name, estimator.set_params(max_iter=max_iter) if max_iter else estimator)


@dataclass(frozen=True)
class _Logistic:
    name: str
    estimator: StructuredClassifier

    def default_grid(self, data: TrainingSet) -> list[Penalties]:
        def scale_of(ray: Penalties) -> float:
            return critical_scale(clone(self.estimator).set_params(**ray), data.X, data.y, sample_weight=data.weight)

        return sparse_grid(self.name, scale_of)

    def fit(self, data: TrainingSet, points: Sequence[Penalties], tol: float) -> Fits:
        estimator = clone(self.estimator).set_params(tol=tol)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the study counts them
            path = fit_path(estimator, data.X, data.y, points, sample_weight=data.weight)
        return Fits(path.coefs, path.intercepts, path.dual_gaps / path.objectives, path.converged)


@dataclass(frozen=True)
class _Svm:
    """Minimises |w|^2 / 2 + C sum_i weight_i hinge_i, with one Gram matrix for every C."""

    n_threads: int

    def default_grid(self, data: TrainingSet) -> list[Penalties]:
        return svm_grid(float(np.average(np.vecdot(data.X, data.X), weights=data.weight)))

    def fit(self, data: TrainingSet, points: Sequence[Penalties], tol: float) -> Fits:
        gram = self._gram(data.X)
        solutions = [self._solve(gram, data, point["C"], tol) for point in points]
        duals, intercepts, gaps, converged = map(np.array, zip(*solutions, strict=True))
        return Fits((duals.astype(np.float32) @ data.X).astype(np.float64), intercepts, gaps, converged)

    def _gram(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        gram = np.zeros((len(X), len(X)))
        # Blocks much wider than they are tall keep the n x n parts small beside X.
        for part in map_column_blocks(lambda at: X[:, at] @ X[:, at].T, X.shape, self.n_threads, 8 * len(X)):
            gram += part
        return gram

    def _solve(
        self, gram: NDArray[np.float64], data: TrainingSet, C: float, tol: float
    ) -> tuple[NDArray[np.float64], float, float, bool]:
        """(dual, intercept, relative duality gap, converged), where w = X' dual."""
        # libsvm's tolerance bounds errors in the margins, which the gap sums over the rows.
        svc = SVC(C=C, kernel="precomputed", tol=tol / 100, max_iter=_SVM_MAX_ITER)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svc.fit(gram, data.y, sample_weight=data.weight)
        dual = np.zeros(len(gram))
        dual[svc.support_] = svc.dual_coef_[0]
        scores, intercept = gram @ dual, svc.intercept_[0]
        ridge = dual @ scores / 2
        primal = ridge + C * data.weight @ np.maximum(1 - (2 * data.y - 1) * (scores + intercept), 0)
        return dual, intercept, max(primal + ridge - np.abs(dual).sum(), 0) / primal, svc.fit_status_ == 0
