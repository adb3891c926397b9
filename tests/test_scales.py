"""Degenerate data, and data far from unit scale."""

import numpy as np
import pytest
from oracle import ESTIMATORS, STRUCTURES, Oracle, sample
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

import structsparse as ss

pytestmark = pytest.mark.filterwarnings("ignore::structsparse.EmptyModelWarning", "error::RuntimeWarning")

GRID = STRUCTURES["2d-free"]
P = GRID.n_features


@pytest.fixture(params=ESTIMATORS)
def loss(request):
    return request.param


def model_at(loss, scale=1.0, **params):
    """The same model for X times ``scale``."""
    return ESTIMATORS[loss](l1=0.02 * scale, tv=0.01 * scale, structure=GRID, **params)


def assert_same_optimum(model, reference, scale=1.0):
    assert model.converged_
    assert model.objective_ / scale - model.dual_gap_ / scale <= reference.objective_ * (1 + 1e-9)
    assert model.objective_ / scale >= (reference.objective_ - reference.dual_gap_) * (1 - 1e-9)


@pytest.mark.parametrize("solver", ["admm", "fista", "conesta"])
@pytest.mark.parametrize(
    ("dtype", "power"), [(dtype, sign * k) for dtype, k in [("f4", 30), ("f4", 90), ("f8", 200)] for sign in (1, -1)]
)
def test_the_unit_of_x_does_not_matter(loss, solver, dtype, power):
    X, y = sample(loss, 40, P)
    scale = 2.0**power
    model = model_at(loss, scale, solver=solver).fit((X * scale).astype(dtype), y)
    assert_same_optimum(model, model_at(loss, tol=1e-8).fit(X, y))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scale", [1e-60, 1e-25, 1e25, 1e60])
def test_the_unit_of_y_does_not_matter(dtype, scale):
    X, y = sample("squared", 40, P)
    model = model_at("squared", scale).fit(X.astype(dtype), y * scale)
    assert_same_optimum(model, model_at("squared", tol=1e-8).fit(X, y), scale**2)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("name", ["X", "y"])
def test_values_whose_squares_leave_the_range_of_doubles_are_refused(name, scale):
    data = dict(zip("Xy", sample("squared", 40, P), strict=True))
    data[name] *= scale
    with pytest.raises(ValueError, match=f"{name} .*Rescale"):
        model_at("squared", scale).fit(**data)


@pytest.mark.parametrize("n_samples", [16, 60], ids=["wide", "tall"])
@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 1e6)])
def test_the_intercept_absorbs_a_large_mean(loss, n_samples, dtype, offset):
    X, y = sample(loss, n_samples, P)
    shifted = (X + offset).astype(dtype)
    assert_same_optimum(model_at(loss).fit(shifted, y), model_at(loss, tol=1e-8).fit(shifted.astype("f8") - offset, y))


@pytest.mark.parametrize("scale", [1e-300, 1e307])
def test_the_unit_of_the_weights_does_not_matter(scale):
    X, y = sample("logistic", 40, P)
    model = model_at("logistic", class_weight={0: scale, 1: scale}).fit(X, y, np.full(40, scale))
    assert_same_optimum(model, model_at("logistic").fit(X, y))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["l1", "l2", "tv", "graphnet", "group"])
def test_a_huge_penalty_leaves_the_intercept(loss, dtype, name):
    X, y = sample(loss, 40, P)
    model = ESTIMATORS[loss](structure=STRUCTURES["2d-zero"], groups=np.arange(P) // 3, **{name: 1e50})
    assert_same_optimum(model.fit(X.astype(dtype), y), ESTIMATORS[loss](l1=9).fit(X, y))


@pytest.mark.parametrize("solver", ["admm", "fista", "conesta"])
class TestDegenerateData:
    @pytest.mark.parametrize("level", [0, 3.7])
    @pytest.mark.parametrize("params", [{}, {"l1": 0.01}, {"tv": 0.01}, {"l2": 0}], ids=str)
    def test_constant_features_get_no_weight(self, loss, solver, level, params):
        _, y = sample(loss, 30, P)
        model = ESTIMATORS[loss](structure=GRID, solver=solver, **params).fit(np.full((30, P), level), y)
        assert model.converged_
        assert np.abs(model.coef_).max() < 1e-9

    @pytest.mark.parametrize("n_samples", [1, 30])
    def test_a_constant_target_is_the_intercept(self, solver, n_samples):
        X, _ = sample("squared", 30, P)
        model = model_at("squared", solver=solver).fit(X[:n_samples], np.full(n_samples, 0.1))
        assert model.converged_
        assert not model.coef_.any()
        assert model.intercept_ == 0.1

    def test_unpenalised_least_squares_fits_exactly(self, solver):
        X, y = sample("squared", 10, P)
        model = ss.StructuredRegressor(l2=0, solver=solver).fit(X, y)
        assert model.converged_
        np.testing.assert_allclose(model.predict(X), y, atol=1e-8)

    @pytest.mark.parametrize("shape", [(2, 1), (2, 9), (30, 1)])
    def test_the_smallest_matrices(self, loss, solver, shape):
        X, y = sample(loss, *shape)
        model = ESTIMATORS[loss](l1=0.01, tv=0.01, structure=ss.Grid(np.ones(shape[1], bool)), solver=solver)
        Oracle(model, X, y).assert_solved(model.fit(X, y))


@pytest.mark.parametrize("params", [{}, {"l1": 0.01}], ids=str)
@pytest.mark.parametrize(
    ("loss", "load"), [("logistic", load_breast_cancer), ("logistic", load_wine), ("squared", load_diabetes)]
)
def test_unscaled_tables_converge_at_the_defaults(loss, load, params):
    X, y = load(return_X_y=True)
    model = ESTIMATORS[loss](**params)
    Oracle(model, X, y).assert_solved(model.fit(X, y))
