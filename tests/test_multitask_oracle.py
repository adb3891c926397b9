"""Every multi-task penalty and solver against cvxpy, with the objective written from its definition alone."""

from functools import cache
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from oracle import ROUNDING, minimise, sample

import structsparse as ss

ESTIMATORS = {"logistic": ss.MultiTaskClassifier, "squared": ss.MultiTaskRegressor}
STRENGTHS = {"l1": 0.02, "l2": 0.05, "l21": 0.04, "net": 0.1, "trace": 0.06}
MIXES = [mix for size in range(1, 6) for mix in combinations(STRENGTHS, size)]
SHAPES = {"wide": ((7, 12, 9), 31), "tall": ((35, 50, 28), 5)}
CHAIN = {(0, 1): 2.0, (2, 1): 0.5}


def cohorts(loss, shape):
    sizes, n_features = SHAPES[shape]
    parts = [sample(loss, size, n_features, seed) for seed, size in enumerate(sizes)]
    X, y = map(np.concatenate, zip(*parts, strict=True))
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order], np.repeat(np.arange(len(sizes)), sizes)[order]


class Oracle:
    def __init__(self, model, X, y, task, weights=None):
        weights = np.ones(len(y)) if weights is None else weights
        self.W, self.b = W, b = cp.Variable((task.max() + 1, X.shape[1])), cp.Variable(task.max() + 1)
        total = 0
        for t in range(task.max() + 1):
            rows = task == t
            scores, s = X[rows] @ W[t] + b[t] * model.fit_intercept, weights[rows] / weights[rows].sum()
            if isinstance(model, ss.MultiTaskClassifier):
                total += s @ cp.logistic(cp.multiply(1 - 2 * y[rows], scores))
            else:
                total += cp.sum_squares(cp.multiply(s**0.5, y[rows] - scores)) / 2
        if model.task_graph is None:
            net = sum(cp.sum_squares(w - cp.mean(W, axis=0)) for w in W)
        else:
            net = sum(a * cp.sum_squares(W[s] - W[t]) for (s, t), a in model.task_graph.items())
        terms = [
            (model.l1, cp.sum(cp.abs(W))),
            (model.l2, cp.sum_squares(W) / 2),
            (model.l21, cp.sum(cp.norm(W, 2, axis=0))),
            (model.net, net),
            (model.trace, cp.normNuc(W)),
        ]
        self.objective = total + sum(strength * term for strength, term in terms if strength)
        minimise(self.objective)
        self.coefs, self.optimum = W.value, float(self.objective.value)

    def assert_honest(self, fitted):
        self.W.value, self.b.value = fitted.coef_, fitted.intercept_
        np.testing.assert_allclose(fitted.objective_, self.objective.value, rtol=10 * ROUNDING)
        assert fitted.dual_gap_ >= max(0, fitted.objective_ - self.optimum * (1 + 10 * ROUNDING))

    def assert_solved(self, fitted):
        self.assert_honest(fitted)
        assert fitted.converged_, f"gap {fitted.dual_gap_ / fitted.objective_:.1e} after {fitted.n_iter_} iterations"
        assert fitted.dual_gap_ <= fitted.tol * fitted.objective_
        assert self.optimum <= fitted.objective_ * (1 + 1e-6), "cvxpy is too inexact to judge the gap"


def model_of(loss, mix, graph=False, **params):
    return ESTIMATORS[loss](**{name: STRENGTHS[name] for name in mix}, task_graph=CHAIN if graph else None, **params)


@cache
def oracle_of(loss, shape, mix, graph=False):
    return Oracle(model_of(loss, mix, graph), *cohorts(loss, shape))


CASES = [
    pytest.param(loss, shape, mix, graph, id="-".join([loss, shape, *mix, *["graph"] * graph]))
    for loss in ESTIMATORS
    for shape in SHAPES
    for mix in MIXES
    for graph in [False, True][: 1 + ("net" in mix)]
    if (shape, mix) != ("wide", ("net",))  # it interpolates, or has no minimiser
]


@pytest.mark.parametrize(("loss", "shape", "mix", "graph"), CASES)
def test_every_solver_reaches_the_optimum_of_every_mix(loss, shape, mix, graph):
    X, y, task = cohorts(loss, shape)
    for solver in ("auto", "admm", "fista"):
        fitted = model_of(loss, mix, graph, solver=solver, tol=1e-6).fit(X, y, task=task)
        oracle_of(loss, shape, mix, graph).assert_solved(fitted)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::structsparse.EmptyModelWarning")
@pytest.mark.parametrize(("loss", "shape", "mix", "graph"), CASES)
def test_the_gap_of_an_unfinished_fit_covers_its_error(loss, shape, mix, graph):
    X, y, task = cohorts(loss, shape)
    for solver, max_iter in [("auto", 1), ("auto", 3), ("auto", 8), ("admm", 4), ("fista", 10)]:
        fitted = model_of(loss, mix, graph, solver=solver, max_iter=max_iter, tol=1e-9).fit(X, y, task=task)
        oracle_of(loss, shape, mix, graph).assert_honest(fitted)
        assert fitted.n_iter_ <= max_iter


PAPER_MIXES = [("l2", "net"), ("l1", "net"), ("l21",), ("l2", "l21"), ("trace",)]


@pytest.mark.parametrize("loss", ESTIMATORS)
@pytest.mark.parametrize("mix", PAPER_MIXES, ids="-".join)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_sample_weights_and_single_precision(loss, mix, fit_intercept):
    X, y, task = cohorts(loss, "wide")
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y)) * (np.arange(len(y)) % 9 > 0)
    model = model_of(loss, mix, fit_intercept=fit_intercept)
    oracle = Oracle(model, X, y, task, weights)
    for data in (X, X.astype(np.float32), np.asfortranarray(X)):
        oracle.assert_solved(model.fit(data, y, task=task, sample_weight=weights))


@pytest.mark.parametrize("loss", ESTIMATORS)
@pytest.mark.parametrize("mix", [("l1",), ("l21",), ("l1", "l21"), ("l1", "net")], ids="-".join)
def test_a_tight_fit_has_the_optimum_s_support(loss, mix):
    X, y, task = cohorts(loss, "wide")
    fitted = model_of(loss, mix, tol=1e-10).fit(X, y, task=task)
    np.testing.assert_array_equal(fitted.coef_ != 0, np.abs(oracle_of(loss, "wide", mix).coefs) > 1e-6)


@pytest.mark.parametrize("graph", [None, {(0, 1): 1.0, (2, 2): 1.0}], ids=["mean", "two pieces"])
@pytest.mark.parametrize("net", [0, 0.3])
@pytest.mark.parametrize("loss", ESTIMATORS)
def test_directions_that_no_penalty_sees(loss, net, graph):
    X, y, task = cohorts(loss, "tall")
    model = ESTIMATORS[loss](l2=0, net=net, task_graph=graph, tol=1e-7)
    Oracle(model, X, y, task).assert_solved(model.fit(X, y, task=task))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("loss", ESTIMATORS)
def test_net_with_a_feature_that_the_intercepts_already_span(loss, fit_intercept):
    X, y, task = cohorts(loss, "tall")
    X[:, 0] = np.array([0.1, 7.3, -2.9])[task]
    model = model_of(loss, ["net"], tol=1e-7, fit_intercept=fit_intercept)
    Oracle(model, X, y, task).assert_solved(model.fit(X, y, task=task))


def dual_gap(X, y, task, W, b, l1, l21):
    """The gap of l1 or l21 from the residuals of the weights alone, in plain NumPy."""
    s, sign = 1 / np.bincount(task)[task], 2 * y - 1
    margins = sign * (np.vecdot(X, W[task]) + b[task])
    primal = s @ np.logaddexp(0, -margins) + l1 * np.abs(W).sum() + l21 * np.linalg.norm(W, axis=0).sum()
    wrong = 1 / (1 + np.exp(margins))
    C = np.array([(s * sign * wrong)[task == t] @ X[task == t] for t in range(len(W))])
    a = wrong / max(1, np.abs(C).max() / l1 if l1 else np.linalg.norm(C, axis=0).max() / l21)
    return primal, primal + s @ (a * np.log(a) + (1 - a) * np.log1p(-a))


@pytest.mark.parametrize("penalty", ["l1", "l21"])
@pytest.mark.parametrize("n_tasks", [1, 3])
@pytest.mark.parametrize("n_threads", [1, 2])
def test_paths_on_a_working_set_are_optimal_on_all_features(penalty, n_tasks, n_threads):
    X, y = sample("logistic", 60, 6000)
    task = np.arange(60) % n_tasks
    strengths = np.random.default_rng(0).permutation(np.geomspace(0.6, 1e-4, 40))
    model = ss.MultiTaskClassifier(tol=1e-9, n_threads=n_threads)
    path = ss.fit_path(model, X, y, [{penalty: each} for each in strengths], task=task)
    assert path.converged.all()
    for strength, W, b, objective in zip(strengths, path.coefs, path.intercepts, path.objectives, strict=True):
        primal, gap = dual_gap(X, y, task, W, b, **{"l1": 0, "l21": 0, penalty: strength})
        assert objective == pytest.approx(primal, rel=1e-10)
        assert gap < 1e-3 * primal  # this dual point is first-order in the weights' error, so it is far looser


@pytest.mark.parametrize("seed", range(6))
def test_a_warm_start_that_all_but_interpolates_leaves_its_working_set(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 3500)) + 3 * rng.normal(size=(20, 1))
    y = X[:, :5].sum(axis=1) + rng.normal(size=20)
    model = ss.StructuredRegressor(l1=1, warm_start=True, max_iter=150)
    top = ss.critical_scale(model, X, y)
    for share in (3e-3, 1e-3):
        assert model.set_params(l1=share * top).fit(X, y).converged_


@pytest.mark.parametrize("penalty", ["l1", "l21"])
def test_tasks_with_too_many_rows_for_newton_are_solved_by_coordinate_descent(penalty):
    X, y = sample("logistic", 2100, 720)
    task = np.arange(len(y)) * 3 // len(y)
    fitted = ss.MultiTaskClassifier(**{penalty: 0.05}, tol=1e-6).fit(X, y, task=task)
    primal, gap = dual_gap(X, y, task, fitted.coef_, fitted.intercept_, **{"l1": 0, "l21": 0, penalty: 0.05})
    assert fitted.objective_ == pytest.approx(primal, rel=1e-10)
    assert gap <= 1.001e-6 * primal
    assert fitted.n_iter_ < 20


@pytest.mark.parametrize("ray", [{"l1": 1, "net": 100}, {"l21": 1, "l2": 100}, {"trace": 10}], ids=str)
def test_points_that_newton_leaves_to_admm_are_optimal(ray):
    X, y = sample("logistic", 330, 400)
    X, task = X + np.roll(X, 1, axis=1) + 2 * X[:, :1], np.arange(330) % 3
    points = [{name: scale * weight for name, weight in ray.items()} for scale in (3e-2, 3e-3, 3e-4)]
    auto, fista = (
        ss.fit_path(ss.MultiTaskClassifier(solver=solver, tol=tol), X, y, points, task=task)
        for solver, tol in [("auto", 1e-7), ("fista", 1e-4)]
    )
    assert auto.converged.all()
    assert (auto.objectives - auto.dual_gaps <= fista.objectives).all()
    assert (fista.objectives - fista.dual_gaps <= auto.objectives).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::structsparse.EmptyModelWarning")
@pytest.mark.parametrize("max_iter", [1, 4, 10, 20, 30])
def test_a_fit_that_ends_on_a_wrong_working_set_reports_the_whole_gap(max_iter):
    X, y = sample("logistic", 60, 6000)
    best = ss.StructuredClassifier(l1=0.002, solver="admm", tol=1e-7).fit(X, y)
    fitted = ss.StructuredClassifier(l1=0.002, max_iter=max_iter).fit(X, y)
    assert fitted.dual_gap_ >= fitted.objective_ - best.objective_
