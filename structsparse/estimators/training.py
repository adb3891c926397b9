"""One training set, checked once and solved at any number of penalties."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structsparse._native import core, serial_blas
from structsparse.estimators.penalties import Layout, Strengths
from structsparse.estimators.unpenalised import Floats, orthonormal_basis, separates

# Below this tolerance, iterations on float32 data run in double from the start.
SINGLE_PRECISION_TOL = 5e-6
# The solvers square the weights and the gradient, whose sizes are y / X and y X, in double.
_MAX_SCALE = 1e70


@dataclass(frozen=True)
class Options:
    method: core.Method
    shortcuts: bool
    tol: float
    max_iter: int
    threads: int
    keep_flow: bool


@dataclass(frozen=True)
class Fit:
    """The models of one penalty, a row per target or task. The objective and the gap are sums over targets."""

    strengths: Strengths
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
    if not 1 / _MAX_SCALE < np.abs(sums).max() < _MAX_SCALE:  # spares most X two more passes
        _check_finite(X, sums)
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
    """``targets`` has a row per model: signs for the logistic loss, values for the squared.

    Task t is the rows from ``starts[t]`` to the next start. Each has some weight.
    """

    def __init__(
        self,
        X: NDArray[Any],
        loss: core.LossKind,
        targets: Floats,
        weights: Floats,
        starts: list[int],
        layout: Layout,
        fit_intercept: bool,
    ) -> None:
        self.n_covariates = X.shape[1] - layout.n_features
        self.X, self.loss, self.starts, self.layout = X[:, self.n_covariates :], loss, starts, layout
        self.fit_intercept = fit_intercept
        firsts, sizes = np.array(starts[:-1]), [last - first for first, last in pairwise(starts)]
        self.sizes = sizes
        self.coef_shape = len(targets) * len(sizes), X.shape[1]
        self.weights = weights / np.add.reduceat(weights, firsts).repeat(sizes)
        # A large mean would drown the squared loss's dual value in rounding.
        self.offsets, self.targets = np.zeros((len(targets), len(sizes))), targets
        if fit_intercept and loss is core.LossKind.squared:
            least, most = (each.reduceat(targets, firsts, axis=1) for each in (np.minimum, np.maximum))
            self.offsets = np.minimum(np.maximum(np.add.reduceat(targets * self.weights, firsts, axis=1), least), most)
            self.targets = targets - self.offsets.repeat(sizes, axis=1)
        if loss is core.LossKind.squared:
            _check_scale("y", self.targets)
        self.columns = np.full((len(X), 1 + self.n_covariates), float(fit_intercept))
        self.columns[:, 1:] = X[:, : self.n_covariates]
        basis, self.mix = self._unpenalised_basis()
        self._unpenalised = core.Columns(basis, starts)
        self._losses = [core.Loss(loss, target, self.weights, self._unpenalised) for target in self.targets]
        self._free_bases: dict[tuple[bool, ...], core.Columns] = {}

    def solve(
        self, points: Sequence[Strengths], options: Options, start: Fit | None = None
    ) -> tuple[Floats, list[Fit]]:
        """Every point's coefficients in one array, which the core fills in place, and the fits that are views of it."""
        coefs = np.zeros((len(points), *self.coef_shape))
        flows: Sequence[Floats | None] = [None] * len(self.targets)
        if start is not None:
            coefs[:], flows = start.coefs, start.flows
        weights = coefs.reshape(len(points), len(self.targets), -1)[..., self.n_covariates :]
        problems = [
            (loss, self._free(point), point.for_core(), own, flow)
            for point, rows in zip(points, weights, strict=True)
            for loss, own, flow in zip(self._losses, rows, flows, strict=True)
        ]
        settings = core.Settings(
            options.method, options.tol, options.max_iter, self.fit_intercept, options.keep_flow, options.shortcuts
        )
        single = options.tol >= SINGLE_PRECISION_TOL
        with serial_blas():
            solutions = iter(core.solve(self.X, self.layout.geometry, problems, settings, single, options.threads))
        return coefs, [
            self._fit(point, own, [next(solutions) for _ in self.targets])
            for point, own in zip(points, coefs, strict=True)
        ]

    def dual_norms(self, points: Sequence[Strengths], threads: int) -> list[float]:
        """Each penalty's dual norm at the empty model's gradient, the largest over targets."""
        for point in points:
            self.layout.check(point)
        with serial_blas():
            residuals = np.array([loss.empty_residuals() for loss in self._losses])
            gradients = np.hstack(
                [core.multiply(self.X[rows], residuals[:, rows], True, threads) for rows in self._tasks()]
            )
            return [max(self.layout.dual_norm(each, point, threads) for each in gradients) for point in points]

    def _unpenalised_basis(self) -> tuple[Floats, Floats]:
        """As `orthonormal_basis`, within each task. Several tasks have no covariates."""
        if not self.n_covariates:  # the weights sum to 1, so the constant has norm 1
            return self.columns.T[: int(self.fit_intercept)], np.ones((int(self.fit_intercept), 1))
        basis, mix = orthonormal_basis(self.columns, self.weights)
        if self._separated_by(basis, slice(None)):
            raise ValueError(
                "The unpenalised covariates separate the classes, so the objective has no minimiser. Leave out the "
                "covariate that gives the class away, or penalise it: lower n_covariates and set l2 > 0."
            )
        return basis, mix

    def _tasks(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts)]

    def _free(self, point: Strengths) -> core.Columns:
        """A basis of every unpenalised direction in the space of samples."""
        self.layout.check(point)
        key = point.has_separable or point.trace > 0, point.has_differences or point.net > 0
        if key not in self._free_bases:
            found = self.layout.free_columns(self.X, point)
            self._free_bases[key] = self._unpenalised if found is None else self._free_basis(*found)
        return self._free_bases[key]

    def _free_basis(self, columns: Floats, within_tasks: bool) -> core.Columns:
        return self._basis_by_task(columns) if within_tasks or len(self.sizes) == 1 else self._shared_basis(columns)

    def _basis_by_task(self, columns: Floats) -> core.Columns:
        """Of the unpenalised columns and these, if each task weighs them on its own."""
        tasks = self._tasks()
        bases = [orthonormal_basis(np.hstack([self.columns[t], columns[t]]), self.weights[t])[0] for t in tasks]
        for basis, rows in zip(bases, tasks, strict=True):
            self._check_bounded(basis, rows)
        padded = [np.pad(basis, [(0, max(map(len, bases)) - len(basis)), (0, 0)]) for basis in bases]
        return core.Columns(np.hstack(padded), self.starts)

    def _shared_basis(self, columns: Floats) -> core.Columns:
        """Of what these add to the tasks' intercepts, if all tasks weigh them alike."""
        means = np.add.reduceat(self.weights[:, None] * columns, self.starts[:-1]) * self.fit_intercept
        basis = orthonormal_basis(columns, self.weights, means.repeat(self.sizes, axis=0))[0]
        if self.loss is core.LossKind.logistic:
            intercepts = np.eye(len(self.sizes) * self.fit_intercept, len(self.sizes)).repeat(self.sizes, axis=1)
            self._check_bounded(np.vstack([intercepts, basis]), slice(None))
        return core.Columns(basis, [0, len(columns)])

    def _check_bounded(self, basis: Floats, rows: slice) -> None:
        if self._separated_by(basis, rows):
            factors = ", with a positive penalty_factor" * (len(self.sizes) == 1)
            raise ValueError(
                "Directions that the penalty leaves free separate the classes, so the objective has no "
                f"minimiser. Set l2 > 0{factors}."
            )

    def _separated_by(self, basis: Floats, rows: slice) -> bool:
        logistic = self.loss is core.LossKind.logistic
        return logistic and any(separates(basis, y[rows], self.weights[rows]) for y in self.targets)

    def _fit(self, point: Strengths, coefs: Floats, solutions: Sequence[core.Solution]) -> Fit:
        unpenalised = np.array([each.coefficients for each in solutions]).reshape(len(coefs), len(self.mix)) @ self.mix
        coefs[:, : self.n_covariates] = unpenalised[:, 1:]
        objective, gap = sum(each.objective for each in solutions), sum(each.gap for each in solutions)
        if not math.isfinite(objective):
            raise ValueError("The objective overflows: X, y or a penalty is too large. Rescale the data.")
        return Fit(
            strengths=point,
            coefs=coefs,
            intercepts=unpenalised[:, 0] * self.fit_intercept + self.offsets.ravel(),
            objective=objective,
            gap=gap,
            n_iter=max(each.iterations for each in solutions),
            converged=all(each.converged for each in solutions),
            flows=[each.flow.copy() for each in solutions],
        )
