"""The objectives, written in cvxpy from their definitions alone, and small problems to solve."""

import warnings
from functools import cache
from itertools import product

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.spatial import Delaunay
from sklearn.base import is_classifier

import structsparse as ss

# What evaluating an objective in double may lose, relative to its value.
ROUNDING = 1e-11


@cache
def difference_operator(structure):
    """A matrix per axis with a row per site, and the sites' weights: TV is the weighted sum of the sites' norms."""
    if isinstance(structure, ss.Grid):
        return _grid_operator(structure.mask, structure.boundary == "zero")
    if isinstance(structure, ss.Mesh):
        edges = sorted({(u, v) for corners in structure.triangles.tolist() for u in corners for v in corners if u < v})
        weights = np.ones(len(edges))
    else:
        edges, weights = structure.edges, structure.weights
    identity, (tails, heads) = eye_array(structure.n_features, format="csr"), np.transpose(edges)
    return [identity[tails] - identity[heads]], weights


def _grid_operator(mask, zero_outside):
    padded = np.pad(mask, 1).ravel()
    shape = np.add(mask.shape, 2)
    embed = csr_array((np.ones(mask.sum()), (np.flatnonzero(padded), np.arange(mask.sum()))), (padded.size, mask.sum()))
    sites = np.array(list(product(*(range(side - 1) for side in shape))))
    here = np.ravel_multi_index(sites.T, shape)
    operator = []
    for step in np.eye(mask.ndim, dtype=int):
        ahead = np.ravel_multi_index((sites + step).T, shape)
        counted = zero_outside | (padded[here] & padded[ahead])
        operator.append(csr_array((embed[ahead] - embed[here]) * counted[:, None]))
    used = np.flatnonzero(sum(abs(axis).sum(axis=1) for axis in operator))
    return [axis[used] for axis in operator], np.ones(len(used))


def total_variation(w, structure):
    operator, weights = difference_operator(structure)
    return weights @ cp.norm(cp.vstack([axis @ w for axis in operator]), 2, axis=0)


def group_norm(w, groups):
    return sum(cp.norm(w[np.flatnonzero(np.asarray(groups) == label)], 2) for label in np.unique(groups))


def penalty(model, w):
    factors = np.ones(w.size) if model.penalty_factor is None else np.asarray(model.penalty_factor)
    default_ridge = 0 if model.l1 or model.tv or model.graphnet or model.group else 0.01
    terms = [
        (model.l1, lambda: factors @ cp.abs(w)),
        (default_ridge if model.l2 is None else model.l2, lambda: cp.sum_squares(cp.multiply(factors**0.5, w)) / 2),
        (model.tv, lambda: total_variation(w, model.structure)),
        (model.graphnet, lambda: sum(cp.sum_squares(axis @ w) for axis in difference_operator(model.structure)[0])),
        (model.group, lambda: group_norm(cp.multiply(factors, w), model.groups)),
    ]
    return sum(strength * term() for strength, term in terms if strength > 0)


def minimise(expression, constraints=()):
    problem = cp.Problem(cp.Minimize(expression), list(constraints))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12, accept_unknown=True)
    return problem.value


class Oracle:
    """The objective that an estimator's parameters state for one training set, and its minimum."""

    def __init__(self, model, X, y, sample_weight=None):
        X, y = np.asarray(X, np.float64), np.asarray(y)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, np.float64)
        targets = [y]
        if is_classifier(model):
            classes = np.unique(y[weights > 0])
            factors = model.class_weight or {}
            if factors == "balanced":
                factors = {label: 1 / weights[y == label].sum() for label in classes}
            weights = weights * [factors.get(label, 1) for label in y]
            targets = [np.where(y == label, 1, -1) for label in (classes[1:] if len(classes) == 2 else classes)]
        weights = weights / weights.sum()

        self._variables = [(cp.Variable(X.shape[1]), cp.Variable()) for _ in targets]
        self._objective = 0
        for target, (w, b) in zip(targets, self._variables, strict=True):
            scores = X @ w + b * model.fit_intercept
            if is_classifier(model):
                self._objective += weights @ cp.logistic(cp.multiply(-target, scores))
            else:
                self._objective += cp.sum_squares(cp.multiply(weights**0.5, target - scores)) / 2
            self._objective += penalty(model, w[model.n_covariates :])

        minimise(self._objective)
        self.coefs = np.array([w.value for w, _ in self._variables])
        self.optimum = float(self._objective.value)  # the value at a point, so never below the true minimum

    def value(self, coefs, intercepts):
        for (w, b), *values in zip(self._variables, np.atleast_2d(coefs), np.atleast_1d(intercepts), strict=True):
            w.value, b.value = values
        return float(self._objective.value)

    def assert_honest(self, fitted):
        """The objective is that of the weights, and the gap covers its distance from the optimum."""
        np.testing.assert_allclose(fitted.objective_, self.value(fitted.coef_, fitted.intercept_), rtol=ROUNDING)
        distance = fitted.objective_ - self.optimum * (1 + ROUNDING)
        assert fitted.dual_gap_ >= max(0, distance), f"gap {fitted.dual_gap_}, distance {distance}"
        assert fitted.fit_intercept or not np.any(fitted.intercept_)

    def assert_solved(self, fitted):
        self.assert_honest(fitted)
        assert fitted.converged_, f"gap {fitted.dual_gap_ / fitted.objective_:.1e} after {fitted.n_iter_} iterations"
        assert fitted.dual_gap_ <= fitted.tol * fitted.objective_
        assert self.optimum <= fitted.objective_ * (1 + 1e-7), "cvxpy is too inexact to judge the gap"


def irregular_mask(shape, seed=0):
    """Has holes, and two islands: the first voxel alone, and all that lies past the last plane but one."""
    mask = np.random.default_rng(seed).random(shape) < 0.85
    mask[(slice(2),) * len(shape)] = False
    mask[-2] = False
    mask.flat[[0, -1]] = True
    return mask


def _structures():
    rng = np.random.default_rng(0)
    vertices = rng.random((22, 2))
    edges = np.unique(np.sort(rng.integers(0, 21, (34, 2)), axis=1), axis=0)
    masks = {"1d": irregular_mask((29,)), "2d": irregular_mask((7, 5)), "3d": irregular_mask((5, 3, 4))}
    return {
        **{f"{name}-{edge}": ss.Grid(mask, boundary=edge) for name, mask in masks.items() for edge in ("free", "zero")},
        "mesh": ss.Mesh(vertices, Delaunay(vertices).simplices),
        "graph": ss.Graph(edges, n_features=23, weights=rng.uniform(0.2, 3, len(edges))),
    }


STRUCTURES = _structures()


def sample(loss, n_samples, n_features, seed=0):
    """Correlated, uncentred features, of which the first third carry a noisy signal. X is exact in float32."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_features)) + 0.4 * rng.normal(size=(n_samples, 1))
    signal = X[:, : n_features // 3 + 1].sum(axis=1)
    y = signal / signal.std() + 0.7 * rng.normal(size=n_samples)
    X = (X + rng.normal(size=n_features)).astype(np.float32).astype(np.float64)
    return X, (y > np.quantile(y, 0.4)).astype(int) if loss == "logistic" else y + 3


ESTIMATORS = {"logistic": ss.StructuredClassifier, "squared": ss.StructuredRegressor}
