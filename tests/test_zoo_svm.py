"""The SVM's two solvers, against cvxpy, libsvm and values worked out on paper."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import minimise
from sklearn.svm import SVC, SVR

from structsparse._native import core
from structsparse.study.zoo import TrainingSet, make_model
from structsparse.study.zoo.hinges import Hinges

SVM = make_model("svm")
KINDS = pytest.mark.parametrize("continuous", [False, True], ids=["classes", "continuous"])


@pytest.fixture(params=[4096, 0], ids=["gram", "interior"])
def either_solver(request, monkeypatch):
    monkeypatch.setattr("structsparse.study.zoo.svm.most_gram_rows", lambda _: request.param)
    if request.param:  # or it would make up for the other's faults
        monkeypatch.setattr("structsparse.study.zoo.interior._MAX_STEPS", 1)


def rows_of(X, y, weight=None, continuous=False):
    weight = np.ones(len(y)) if weight is None else weight
    return TrainingSet(np.asarray(X, np.float32), np.asarray(y), weight, np.zeros(len(y)), continuous)


def simulate(n, p, continuous, seed=0):
    """Correlated rows, a sixth of them with no weight."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)).cumsum(axis=1) / np.sqrt(p)
    y = X[:, -1] + rng.standard_normal(n)
    weight = np.where(np.arange(n) % 6 == 5, 0, rng.uniform(0.5, 2, n))
    y[:2] = -3, 3
    return rows_of(X - X.mean(axis=0), y if continuous else (y > 0) * 1, weight, continuous)


def objective(data, C, w, b):
    scores = data.X.astype(float) @ w + b
    excess = cp.abs(data.target - scores) - 0.1 if data.continuous else 1 - cp.multiply(2 * data.y - 1, scores)
    return cp.sum_squares(w) / 2 + C * data.weight @ cp.pos(excess)


def assert_gap_is_true(data, C, tol):
    fit = SVM.fit(data, {"C": C}, tol)
    optimum = minimise(objective(data, C, cp.Variable(data.X.shape[1]), cp.Variable()))
    reached = objective(data, C, cp.Constant(fit.coef / data.unit), fit.intercept / data.unit).value
    assert fit.converged
    assert (reached - optimum) / reached - 1e-7 <= fit.relative_gap <= tol


@KINDS
@pytest.mark.parametrize("shape", [(48, 12), (30, 80)])
@pytest.mark.parametrize("tol", [1e-2, 1e-6])
def test_it_minimises_its_objective(shape, continuous, tol, either_solver, instruction_set):
    assert_gap_is_true(simulate(*shape, continuous), 0.3, tol)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(2, 40), st.integers(1, 60), st.booleans(), st.integers(-3, 3), st.integers(0, 99))
def test_the_gap_bounds_the_distance_to_the_optimum(n, p, continuous, power, seed):
    assert_gap_is_true(simulate(n, p, continuous, seed), 10.0**power, 1e-4)


@pytest.mark.parametrize(("C", "slope"), [(0.1, 0.2), (0.5, 1), (1e5, 1)])
def test_two_points(C, slope, either_solver):
    """At 2 and 4, the objective is w^2 / 2 + 2 C max(0, 1 - w)."""
    fit = SVM.fit(rows_of([[2], [4]], [0, 1]), {"C": C}, 1e-8)
    assert fit.coef == pytest.approx([slope], abs=1e-4)
    assert abs(fit.intercept + 3 * slope) <= 1 - slope + 1e-3


@KINDS
def test_a_fit_that_stops_early_says_so(continuous, either_solver, monkeypatch):
    monkeypatch.setattr("structsparse.study.zoo.interior._MAX_STEPS", 2)
    monkeypatch.setattr("structsparse.study.zoo.svm._MAX_ROUNDS", 0)
    fit = SVM.fit(simulate(48, 12, continuous), {"C": 0.3}, 1e-4)
    assert not fit.converged
    assert fit.relative_gap > 0.1


@KINDS
def test_a_grid_in_any_order_gives_each_single_fit(continuous):
    data = simulate(20, 60, continuous)
    points = [{"C": C} for C in (1e-3, 10, 1e3, 1e-2, 1, 1e-3)]
    singles = [SVM.fit(data, point, 1e-7).scores(data.X) for point in points]
    np.testing.assert_allclose(SVM.validate(data, points, 1e-7, data.X).scores, singles, atol=1e-5)


@KINDS
@pytest.mark.parametrize("shape", [(400, 6), (150, 300)])
def test_it_is_libsvms_and_is_certified_along_the_papers_grid(shape, continuous, either_solver):
    data = simulate(*shape, continuous)
    data.X[:, 4], data.X[:, 5], data.X[1] = data.X[:, 0], 0, data.X[0]
    assert SVM.validate(data, SVM.paper_grid(), 1e-4, data.X[:1]).converged.all()
    fit, kept = SVM.fit(data, {"C": 0.05}, 1e-8), data.weight > 0
    peer = (SVR if continuous else SVC)(kernel="linear", C=0.05, tol=1e-8)
    peer.fit(data.X[kept], data.target[kept], sample_weight=data.weight[kept])
    np.testing.assert_allclose(fit.coef / data.unit, peer.coef_[0], atol=1e-4)
    assert fit.intercept / data.unit == pytest.approx(peer.intercept_[0], abs=1e-4)


@KINDS
def test_block_pivoting_solves_correlated_wide_rows_in_one_round(continuous, monkeypatch):
    monkeypatch.setattr("structsparse.study.zoo.svm._MAX_ROUNDS", 1)
    assert_gap_is_true(simulate(80, 300, continuous), 3, 1e-8)


def test_a_site_of_one_class_is_not_fitted_by_the_gram_matrixs_rounding():
    """Centred by site, those rows sum to 0 and cannot all be separated, so their multipliers grow with C."""
    X = np.random.default_rng(0).standard_normal((4, 10, 400))
    y = np.maximum(np.arange(40) % 2, np.arange(40) < 10)
    y[-10:] = 0
    assert_gap_is_true(rows_of((X - X.mean(axis=1, keepdims=True)).reshape(40, -1), y), 1e4, 1e-4)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_rows_whose_products_leave_single_precision(scale):
    data = simulate(20, 60, False)
    scaled = SVM.fit(rows_of(data.X * scale, data.y, data.weight), {"C": 1 / scale**2}, 1e-5)
    assert scaled.converged
    np.testing.assert_allclose(scaled.coef * scale, SVM.fit(data, {"C": 1}, 1e-8).coef, atol=1e-3)


def test_constant_rows_give_the_heavier_class(either_solver):
    fit = SVM.fit(rows_of(np.zeros((5, 8)), [1, 1, 1, 0, 0]), {"C": 1}, 1e-6)
    assert not fit.coef.any()
    assert fit.intercept == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_balanced_classes_at_a_small_c_part_midway_between_their_means(seed, either_solver):
    data = simulate(41, 30, False, seed)
    data.weight[:] /= np.bincount(data.y, data.weight)[data.y]
    scores = SVM.fit(data, {"C": 1e-3}, 1e-4).scores(data.X)
    controls, cases = np.bincount(data.y, data.weight * scores)
    assert cases > 0
    assert controls == pytest.approx(-cases, rel=1e-6)


@pytest.mark.parametrize("offset", [-1e6, -1e4, 30, 1e6])
def test_a_targets_offset_moves_only_the_intercept(offset, either_solver):
    data = simulate(60, 200, True)
    plain, moved = (SVM.fit(replace(data, y=data.y + shift), {"C": 1}, 1e-8) for shift in (0, offset))
    assert moved.converged
    np.testing.assert_allclose(moved.coef, plain.coef, atol=1e-5)
    assert moved.intercept - offset == pytest.approx(plain.intercept, abs=1e-5)


def test_the_multipliers_sum_to_0_when_residuals_round():
    data, ones = simulate(60, 200, True), np.ones(60)
    gram = data.gram(False, 1)
    duals = core.solve_svm(gram, data.y - 1e4, np.array([-ones, ones]), 0.1, np.logspace(-3, 1, 5), 1e-9, 100)
    np.testing.assert_allclose(duals.sum(axis=1), 0, atol=1e-10)


def test_a_dual_that_does_not_sum_to_0_certifies_nothing():
    """For one case and three controls at 0, the optimum is 2, at an intercept of -1. An intercept of 0 costs 4."""
    loss = Hinges(rows_of(np.zeros((4, 1)), [1, 0, 0, 0]), slice(None))
    assert loss.relative_gap(1, np.zeros(1), np.zeros(4), loss.y, np.zeros(1)) >= 0.5


def test_tall_columns_of_very_unequal_scales_are_certified():
    data = simulate(300, 10, True)
    data.X[:] *= np.logspace(-3, 3, 10)
    assert SVM.validate(data, SVM.paper_grid(), 1e-4, data.X[:1]).converged.all()
