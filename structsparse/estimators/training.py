"""One training set, checked once and solved at any number of penalties."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structsparse._native import core, serial_blas
from structsparse.estimators.penalties import Layout, Strengths
from structsparse.estimators.unpenalised import Floats, orthonormal_basis, piece_sums, separates

# Below this tolerance, iterations on float32 data run in double from the start.
_SINGLE_PRECISION_TOL = 5e-6
# The solvers square the data and the weights, whose size is its inverse, in double.
_MAX_SCALE = 1e100


@dataclass(frozen=True)
class Options:
    method: core.Method
    tol: float
    max_iter: int
    threads: int
    keep_flow: bool


@dataclass(frozen=True)
class Fit:
    """The models of one penalty, a row per target. The objective and the gap are sums over targets."""

    coefs: Floats
    intercepts: Floats
    objective: float
    gap: float
    n_iter: int
    converged: bool
    flows: list[Floats]


def readable_in_place(X: NDArray[Any]) -> NDArray[Any]:
    """X in a layout that the core reads. Rows or columns that are contiguous need no copy."""
    return X if X.itemsize in X.strides and X.flags.aligned else np.array(X, order="C")


def checked_product(X: NDArray[Any], vectors: Floats, threads: int) -> Floats:
    """vectors @ X.T, if X is finite. The rows' sums, which show that, come from the same pass over X."""
    products = core.multiply(X, np.vstack([np.ones(X.shape[1]), vectors]), False, threads)
    _check_finite(X, products[0])
    return products[1:]


def check_trainable(X: NDArray[Any], threads: int) -> None:
    """Raise unless X is finite and of a size that the solvers can square."""
    sums = core.multiply(X, np.ones((1, X.shape[1])), False, threads)[0]
    _check_finite(X, sums)
    if not 1 / _MAX_SCALE < np.abs(sums).max() < _MAX_SCALE:  # spares most X two more passes
        _check_scale("X", X)


def _check_finite(X: NDArray[Any], sums: Floats) -> None:
    if (suspects := np.flatnonzero(~np.isfinite(sums))).size:
        row = X[suspects[0]]
        column = np.argmax(np.where(np.isnan(row), np.inf, np.abs(row)))
        what = "NaN" if np.isnan(row[column]) else "infinity or a value too large to add"
        raise ValueError(f"X contains {what} at row {suspects[0]}, column {column}.")


def _check_scale(name: str, values: NDArray[Any]) -> None:
    largest = float(max(values.max(), -values.min()))
    if largest > _MAX_SCALE or 0 < largest < 1 / _MAX_SCALE:
        raise ValueError(f"{name} has values of size {largest:.1e}, too extreme to square. Rescale it.")


class TrainingSet:
    """``targets`` has a row per model: signs for the logistic loss, values for the squared. ``weights`` sum to 1."""

    def __init__(
        self,
        X: NDArray[Any],
        loss: core.LossKind,
        targets: Floats,
        weights: Floats,
        layout: Layout,
        fit_intercept: bool,
    ) -> None:
        self.n_covariates = X.shape[1] - layout.n_features
        self.X, self.loss, self.weights, self.layout = X[:, self.n_covariates :], loss, weights, layout
        self.fit_intercept = fit_intercept
        # A large mean would drown the squared loss's dual value in rounding.
        self.offsets = np.zeros(len(targets))
        if fit_intercept and loss is core.LossKind.squared:
            self.offsets = np.clip(targets @ weights, targets.min(axis=1), targets.max(axis=1))
        self.targets = targets - self.offsets[:, None]
        _check_scale("y", self.targets)
        self.columns = np.column_stack([np.full(len(X), float(fit_intercept)), X[:, : self.n_covariates]])
        self.basis, self.mix = orthonormal_basis(self.columns, weights)
        self._free_bases: dict[tuple[bool, bool], Floats] = {}
        if self.n_covariates and self._separated_by(self.basis):
            raise ValueError(
                "The unpenalised covariates separate the classes, so the objective has no minimiser. Leave out the "
                "covariate that gives the class away, or penalise it: lower n_covariates and set l2 > 0."
            )

    def solve(self, points: Sequence[Strengths], options: Options, start: Fit | None = None) -> list[Fit]:
        n_targets = len(self.targets)
        starts: list[tuple[Any, Any]] = [((), ())] * n_targets
        if start is not None:
            starts = list(zip(start.coefs[:, self.n_covariates :], start.flows, strict=True))
        problems = [
            core.Problem(self.loss, target, self.weights, self.basis, self._free(point), core.Strengths(*point), *warm)
            for point in points
            for target, warm in zip(self.targets, starts, strict=True)
        ]
        settings = core.Settings(options.method, options.tol, options.max_iter, self.fit_intercept, options.keep_flow)
        single = options.tol >= _SINGLE_PRECISION_TOL
        with serial_blas():
            solutions = core.solve(self.X, self.layout.geometry, problems, settings, single, options.threads)
        return [self._fit(solutions[k : k + n_targets]) for k in range(0, len(solutions), n_targets)]

    def dual_norm(self, point: Strengths, threads: int) -> float:
        """The penalty's dual norm at the empty model's gradient, the largest over targets."""
        self.layout.check(point)
        with serial_blas():
            residuals = [core.empty_residuals(self.loss, target, self.weights, self.basis) for target in self.targets]
        gradients = core.multiply(self.X, np.array(residuals), True, threads)
        return max(core.dual_norm(each, self.layout.geometry, core.Strengths(*point), threads) for each in gradients)

    def _free(self, point: Strengths) -> Floats:
        """A basis of every unpenalised direction in the space of samples."""
        self.layout.check(point)
        key = point.has_separable, point.has_differences
        if key not in self._free_bases:
            free = self.basis
            if (pieces := self.layout.free_pieces(point)) is not None:
                free, _ = orthonormal_basis(np.column_stack([self.columns, piece_sums(self.X, pieces)]), self.weights)
                if self._separated_by(free):
                    raise ValueError(
                        "Directions that the penalty leaves free separate the classes, so the objective has no "
                        "minimiser. Set l2 > 0, with a positive penalty_factor."
                    )
            self._free_bases[key] = free
        return self._free_bases[key]

    def _separated_by(self, basis: Floats) -> bool:
        return self.loss is core.LossKind.logistic and any(separates(basis, y, self.weights) for y in self.targets)

    def _fit(self, solutions: Sequence[core.Solution]) -> Fit:
        unpenalised = np.array([each.coefficients @ self.mix for each in solutions])
        objective, gap = sum(each.objective for each in solutions), sum(each.gap for each in solutions)
        if not np.isfinite(objective):
            raise ValueError("The objective overflows: X, y or a penalty is too large. Rescale the data.")
        return Fit(
            coefs=np.hstack([unpenalised[:, 1:], [each.weights for each in solutions]]),
            intercepts=unpenalised[:, 0] * self.fit_intercept + self.offsets,
            objective=objective,
            gap=gap,
            n_iter=max(each.iterations for each in solutions),
            converged=all(each.converged for each in solutions),
            flows=[each.flow.copy() for each in solutions],
        )
