"""Sparse penalties on X so wide that "auto" solves it on a part of the columns."""

import numpy as np
import pytest
from oracle import ESTIMATORS, difference_operator, irregular_mask, sample

import structsparse as ss

MASK = irregular_mask((30, 28, 26))
GRAPHNET = [{"l1": l1, "graphnet": g} for l1 in (5, 0.2, 0.05, 0.01) for g in (0.01, 0.3)] + [
    {"l1": 1e-5, "graphnet": 1}
]
TV = [{"l1": l1, "tv": share * l1} for l1 in (5, 0.2, 0.05) for share in (0.1, 1)] + [
    {"l1": 0.1, "tv": 0.05, "graphnet": 0.1}
]
LINE = np.arange(MASK.sum())
STRUCTURES = {
    "free": ss.Grid(MASK),
    "zero": ss.Grid(MASK, boundary="zero"),
    "flat": ss.Grid(MASK.reshape(140, 156)),
    "graph": ss.Graph(np.c_[LINE[1:], LINE[:-1] // 2], n_features=len(LINE), weights=0.5 + LINE[1:] % 3),
}


def objective(model, X, y):
    w, scores = np.ravel(model.coef_), X.astype(np.float64) @ np.ravel(model.coef_) + model.intercept_
    classifier = isinstance(model, ss.StructuredClassifier)
    losses = np.logaddexp(0, (1 - 2 * y) * scores) if classifier else (y - scores) ** 2 / 2
    operator, site_weights = difference_operator(model.structure)
    squares = sum((axis @ w) ** 2 for axis in operator)
    roughness = model.graphnet * squares.sum() + model.tv * site_weights @ np.sqrt(squares)
    return losses.mean() + model.l1 * np.abs(w).sum() + model.l2 / 2 * w @ w + roughness


@pytest.mark.parametrize(
    ("loss", "structure", "l2", "dtype", "points"),
    [
        ("logistic", "free", 0.1, np.float32, GRAPHNET + TV),
        ("squared", "zero", 0, np.float64, GRAPHNET),
        ("squared", "zero", 0.1, np.float64, TV),
        ("logistic", "flat", 0.01, np.float32, TV),
        ("logistic", "graph", 0.1, np.float32, [GRAPHNET[3], *TV[-3:]]),
    ],
)
def test_a_screened_grid_has_the_optima_of_the_whole_problem(loss, structure, l2, dtype, points):
    X, y = sample(loss, 30, MASK.sum())
    assert X.shape[1] >= 16_000
    model = ESTIMATORS[loss](l2=l2, structure=STRUCTURES[structure])
    screened = ss.fit_path(model, X.astype(dtype), y, points)
    whole = ss.fit_path(model.set_params(solver="admm", tol=1e-5), X.astype(dtype), y, points)
    assert screened.converged.all()
    assert (screened.objectives - screened.dual_gaps <= whole.objectives * (1 + 1e-12)).all()
    np.testing.assert_allclose(screened.objectives, whole.objectives, rtol=1e-4)
    for fitted in screened.estimators:
        assert fitted.objective_ == pytest.approx(objective(fitted, X.astype(dtype), y), rel=1e-10)


@pytest.mark.parametrize("factors", [None, 0.5 + LINE % 900 % 4])
@pytest.mark.parametrize("structure", [None, STRUCTURES["free"]])
def test_screened_groups_and_factors_have_the_optima_of_the_whole_problem(structure, factors):
    X, y = sample("logistic", 30, MASK.sum())
    points = [{"group": 0.2}, {"group": 0.1, "l1": 0.05}, {"l1": 0.05}]
    points += [{"l1": 0.1, "group": 0.05, "tv": 0.03}, {"l1": 0.1, "tv": 0.03}] * (structure is not None)
    model = ss.StructuredClassifier(l2=0.05, structure=structure, groups=LINE % 900, penalty_factor=factors)
    screened, whole = (ss.fit_path(model.set_params(solver=solver), X, y, points) for solver in ("auto", "admm"))
    assert screened.converged.all()
    assert (screened.objectives - screened.dual_gaps <= whole.objectives * (1 + 1e-12)).all()
    np.testing.assert_allclose(screened.objectives, whole.objectives, rtol=1e-4)


def test_threads_each_follow_a_part_of_a_long_grid():
    X, y = sample("logistic", 30, MASK.sum())
    points = [{"l1": l1, term: 0.05} for l1 in np.geomspace(0.3, 0.1, 16) for term in ("graphnet", "tv")]
    model = ss.StructuredClassifier(l2=0.1, structure=STRUCTURES["free"])
    one, two = (ss.fit_path(model.set_params(n_threads=n), X, y, points) for n in (1, 2))
    np.testing.assert_allclose(two.objectives, one.objectives, rtol=1e-4)


@pytest.mark.parametrize("term", [{"graphnet": 0.3}, {"tv": 0.02}])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::structsparse.EmptyModelWarning")
def test_a_fit_that_ends_on_too_few_columns_reports_the_whole_gap(term):
    X, y = sample("logistic", 30, MASK.sum())
    model = ss.StructuredClassifier(l1=0.03, l2=0.1, **term, structure=ss.Grid(MASK))
    best = model.fit(X, y).objective_
    for max_iter in (1, 3, 8, 20):
        model.set_params(max_iter=max_iter).fit(X, y)
        assert model.objective_ - model.dual_gap_ <= best
        assert model.objective_ == pytest.approx(objective(model, X, y), rel=1e-10)
