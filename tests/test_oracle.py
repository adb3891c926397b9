"""The solvers against cvxpy."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from oracle import ESTIMATORS, STRUCTURES, Oracle, minimise, penalty, sample
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import structsparse as ss

pytestmark = pytest.mark.filterwarnings("ignore::structsparse.EmptyModelWarning")

STRENGTHS = {"l1": 0.02, "l2": 0.05, "tv": 0.015, "graphnet": 0.04, "group": 0.04}
MIXES = [
    *STRENGTHS,
    *("l1+l2", "l1+group", "l2+group", "l1+tv", "l2+tv", "tv+group", "tv+graphnet", "l1+graphnet", "graphnet+group"),
    *("l1+l2+tv", "l1+l2+tv+graphnet+group"),
]
MAIN_MIXES = ["l1", "tv", "graphnet", "l1+l2+tv", "tv+group"]
GRID = STRUCTURES["2d-free"]


@pytest.fixture(params=ESTIMATORS)
def loss(request):
    return request.param


@pytest.fixture(params=["admm", "fista", "conesta"])
def solver(request):
    return request.param


@pytest.fixture
def build(loss, solver):
    """Makes every estimator that this file fits."""

    def build(mix, structure=GRID, **params):
        return ESTIMATORS[loss](**penalties(mix, structure) | {"solver": solver, "tol": 1e-6} | params)

    return build


def penalties(mix, structure):
    groups = np.random.default_rng(0).permutation(structure.n_features) // 4
    return {name: STRENGTHS[name] for name in mix.split("+")} | {"structure": structure, "groups": groups}


_solved = {}


def oracle_for(model, X, y, sample_weight=None):
    """Solved once for all solvers, tolerances and layouts."""
    ignored = ("solver", "tol", "max_iter", "warm_start", "structure")
    values = [value for name, value in model.get_params().items() if name not in ignored]
    data = X.astype(np.float64).tobytes(), y.tobytes()
    key = type(model), model.structure, data, repr([np.asarray(each).tolist() for each in (sample_weight, *values)])
    if key not in _solved:
        _solved[key] = Oracle(model, X, y, sample_weight)
    return _solved[key]


def assert_solves(model, X, y, sample_weight=None):
    """Early stops are honest, and the full fit is optimal."""
    oracle = oracle_for(model, X, y, sample_weight)
    stopped = clone(model)
    for max_iter in (1, 2, 5, 20):
        stopped.max_iter = max_iter
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            stopped.fit(X, y, sample_weight)
        assert stopped.n_iter_ <= max_iter
        oracle.assert_honest(stopped)
    oracle.assert_solved(model.fit(X, y, sample_weight))
    return oracle


@pytest.mark.parametrize("shape", [(30, 70), (90, 12)], ids=["wide", "tall"])
@pytest.mark.parametrize(("l1", "l2"), [(0.03, 0), (2e-4, 0), (0.01, 0.05), (0, 0.05)])
@pytest.mark.parametrize("extras", [{}, {"fit_intercept": False}, {"n_covariates": 2}], ids=str)
def test_the_default_solver_on_awkward_columns_and_weights(loss, shape, l1, l2, extras):
    X, y = sample(loss, *shape)
    X[:, -1], X[:, -2], X[:, -3], X[:, 4] = X[:, 3], 0, 7.25, 32 * X[:, 4]
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y)) * (np.arange(len(y)) % 9 > 0)
    for data in (X, np.asfortranarray(X, np.float32)):
        assert_solves(ESTIMATORS[loss](l1=l1, l2=l2, tol=1e-7, **extras), data, y, weights)


@pytest.mark.parametrize("shape", [(30, 70), (90, 12)], ids=["wide", "tall"])
@pytest.mark.parametrize(("l1", "l2"), [(0.03, 0), (2e-4, 0), (2e-4, 0.05)])
def test_the_default_solver_with_penalty_factors(loss, shape, l1, l2):
    factors = np.random.default_rng(1).permutation(np.geomspace(0.03, 30, shape[1]))
    assert_solves(ESTIMATORS[loss](l1=l1, l2=l2, penalty_factor=factors, tol=1e-7), *sample(loss, *shape))


def test_a_lasso_with_factors_on_a_working_set_is_the_lasso_of_rescaled_columns(loss):
    X, y = sample(loss, 40, 9000)
    factors, points = np.random.default_rng(1).lognormal(0, 1, 9000), [{"l1": l1} for l1 in np.geomspace(3, 1e-3, 9)]
    own = ss.fit_path(ESTIMATORS[loss](l2=0, penalty_factor=factors, tol=1e-8), X, y, points)
    plain = ss.fit_path(ESTIMATORS[loss](l2=0, tol=1e-8), X / factors, y, points)
    assert own.converged.all()
    assert own.n_iters.max() < 100  # which ADMM would be far beyond
    np.testing.assert_allclose(own.objectives, plain.objectives, rtol=2e-8)


def test_newton_finishes_a_fit_with_factors_whose_columns_are_too_alike_for_descent(loss):
    X, y = sample(loss, 60, 400)
    X, factors = np.cumsum(X, axis=1), np.random.default_rng(1).lognormal(0, 1, 400)
    model = ESTIMATORS[loss](l1=1e-3, l2=1e-3, penalty_factor=factors, tol=1e-7, max_iter=60).fit(X, y)
    oracle_for(model, X, y).assert_solved(model)


@pytest.mark.parametrize("shape", [(1000, 1020), (1020, 1000)], ids=["wide", "tall"])
def test_admm_with_a_factor_that_is_large_enough_to_keep(shape):
    X, y = sample("logistic", *shape)
    best = ss.StructuredClassifier(l1=0.01, l2=0.01, tol=1e-9).fit(X, y)
    fitted = ss.StructuredClassifier(l1=0.01, l2=0.01, solver="admm", max_iter=100).fit(X.astype(np.float32), y)
    assert fitted.converged_
    assert 0 <= fitted.objective_ - best.objective_ + best.dual_gap_ <= fitted.dual_gap_ + best.dual_gap_


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("mix", ["tv", "graphnet", "l1+l2+tv", "tv+group", "l1+l2+tv+graphnet+group"])
def test_every_structure(build, loss, mix, structure):
    structure = STRUCTURES[structure]
    assert_solves(build(mix, structure), *sample(loss, 40, structure.n_features))


@pytest.mark.parametrize("n_samples", [18, 90], ids=["wide", "tall"])
@pytest.mark.parametrize("mix", MIXES)
def test_every_mix_in_both_precisions(build, loss, mix, n_samples):
    structure = STRUCTURES["3d-free"]
    X, y = sample(loss, n_samples, structure.n_features, seed=1)
    oracle = assert_solves(build(mix, structure), X, y)
    oracle.assert_solved(build(mix, structure).fit(X.astype(np.float32), y))
    assert_solves(build(mix, structure, tol=1e-4), X.astype(np.float32), y)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "every other row": lambda X: np.repeat(X, 2, axis=0)[::2],
    "every other column": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "padded rows": lambda X: np.pad(X, ((0, 0), (1, 2)), constant_values=np.nan)[:, 1:-2],
    "padded columns": lambda X: np.asfortranarray(np.pad(X, ((1, 2), (0, 0)), constant_values=np.nan))[1:-2],
    "reversed rows": lambda X: X[::-1].copy()[::-1],
    "reversed columns": lambda X: np.asfortranarray(X[:, ::-1])[:, ::-1],
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "field of records": lambda X: np.rec.fromarrays([X[:, 0] > 0, X], [("", "?"), ("X", X.dtype, X.shape[1])])["X"],
}


@pytest.mark.parametrize("n_samples", [17, 50], ids=["wide", "tall"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layouts(build, loss, layout, n_samples):
    X, y = sample(loss, n_samples, GRID.n_features + 1)
    model = build("l1+l2+tv", n_covariates=1, tol=1e-5)
    for dtype in (np.float32, np.float64):
        oracle_for(model, X, y).assert_solved(model.fit(LAYOUTS[layout](X.astype(dtype)), y))


@pytest.mark.parametrize("n_samples", [22, 60], ids=["wide", "tall"])
@pytest.mark.parametrize("mix", MAIN_MIXES)
class TestOptions:
    def test_sample_weights(self, build, loss, mix, n_samples):
        X, y = sample(loss, n_samples, GRID.n_features, seed=2)
        weights = np.random.default_rng(0).exponential(size=n_samples) * (np.arange(n_samples) % 9 > 0)
        X[weights == 0] *= 64
        assert_solves(build(mix), X, y, weights)

    def test_no_intercept(self, build, loss, mix, n_samples):
        assert_solves(build(mix, fit_intercept=False), *sample(loss, n_samples, GRID.n_features))

    @pytest.mark.parametrize("fit_intercept", [True, False])
    def test_collinear_covariates(self, build, loss, mix, n_samples, fit_intercept):
        X, y = sample(loss, n_samples, GRID.n_features)
        age, sex = np.random.default_rng(5).integers(20, 80, n_samples), np.arange(n_samples) % 2
        X = np.column_stack([age, sex, 1 - sex, 2 * age, 0 * age, X])
        assert_solves(build(mix, n_covariates=5, fit_intercept=fit_intercept), X, y)

    @pytest.mark.parametrize("lowest", [0, 0.25])
    def test_penalty_factors(self, build, loss, mix, n_samples, lowest):
        model = build(mix)
        model.set_params(penalty_factor=np.linspace(3, lowest, model.groups.max() + 1)[model.groups])
        assert_solves(model, *sample(loss, n_samples, GRID.n_features, seed=2))

    def test_warm_starts(self, build, loss, mix, n_samples):
        X, y = sample(loss, n_samples, GRID.n_features)
        oracle = oracle_for(build(mix), X, y)
        for other in (build("l2"), build("l1+l2+tv", tv=1.0), build("l1+graphnet")):
            model = other.set_params(warm_start=True, tol=1e-3).fit(X[::-1] * 3, y)
            oracle.assert_solved(model.set_params(**build(mix, warm_start=True).get_params()).fit(X, y))


@pytest.mark.parametrize("mix", MAIN_MIXES)
def test_a_warm_start_at_the_optimum_saves_most_iterations(build, loss, mix):
    X, y = sample(loss, 40, GRID.n_features)
    model = build(mix, warm_start=True).fit(X, y)
    assert model.set_params(tol=1e-4).fit(X, y).n_iter_ < build(mix, tol=1e-4).fit(X, y).n_iter_ / 2


@pytest.mark.parametrize("loss", ["logistic"])
@pytest.mark.parametrize("mix", MAIN_MIXES)
class TestClasses:
    @pytest.mark.parametrize("class_weight", ["balanced", {0: 5.0}], ids=["balanced", "dict"])
    def test_class_weights_multiply_sample_weights(self, build, mix, class_weight):
        X, y = sample("logistic", 40, GRID.n_features)
        assert_solves(build(mix, class_weight=class_weight), X, y, 1.0 + np.arange(40) % 3)

    def test_each_of_several_classes_against_the_rest(self, build, mix):
        X, y = sample("squared", 60, GRID.n_features)
        labels = np.array(["low", "middle", "high"])[np.digitize(y, np.quantile(y, [0.3, 0.6]))]
        model = build(mix, class_weight="balanced")
        assert_solves(model, X, labels)
        assert model.coef_.shape == (3, GRID.n_features)


@pytest.mark.parametrize("structure", ["1d-zero", "3d-free", "graph"])
@pytest.mark.parametrize("mix", ["l1", "group", "l1+l2+tv", "l1+tv", "tv+group", "l1+graphnet"])
def test_the_support_at_a_tight_tolerance_is_the_optimums(build, loss, mix, structure):
    structure = STRUCTURES[structure]
    model = build(mix, structure, tol=1e-8)
    model.set_params(group=12 * model.group)  # or TV fuses every group into a map with no zeros
    X, y = sample(loss, 40, structure.n_features)
    scale = round(0.6 * ss.critical_scale(model, X, y), 2)
    model.set_params(l1=scale * model.l1, tv=scale * model.tv, group=scale * model.group)
    oracle = oracle_for(model, X, y)
    oracle.assert_solved(model.fit(X, y))
    support = np.abs(oracle.coefs[0]) > 1e-5  # cvxpy's zeros are up to 1e-6
    assert 0 < support.sum() < support.size
    np.testing.assert_array_equal(model.coef_.ravel() != 0, support)


@pytest.mark.parametrize(
    ("mix", "structure", "strong"),
    [("l1", "mesh", "l1"), ("group", "mesh", "group"), ("l1+l2+tv", "3d-free", "l1"), ("l1+tv", "2d-zero", "tv")]
    + [(mix, "3d-zero", "tv") for mix in ("tv", "l2+tv")],
)
def test_an_empty_optimum_is_exactly_zero(build, loss, mix, structure, strong):
    structure = STRUCTURES[structure]
    model = build(mix, structure, **{strong: 3.0})
    assert_solves(model, *sample(loss, 40, structure.n_features))
    assert not model.coef_.any()


@pytest.mark.parametrize("mix", ["tv", "l1+l2+tv"])
@pytest.mark.parametrize("structure", [ss.Grid(np.ones((4, 3, 3), bool)), STRUCTURES["mesh"]], ids=["box", "mesh"])
def test_strong_tv_gives_a_constant_map(build, loss, mix, structure):
    model = build(mix, structure, tv=5.0)
    assert_solves(model, *sample(loss, 40, structure.n_features))
    assert np.ptp(model.coef_) < 1e-4 * model.coef_.mean()


def test_strong_tv_converges_where_a_constant_map_barely_beats_the_empty_one():
    cohort = ss.datasets.make_brain_cohort(1)
    X, y = (cohort.X - cohort.X.mean(axis=0)) / cohort.X.std(axis=0), cohort.y
    l1 = 0.97 * abs(np.mean((y - y.mean()) @ X)) / len(y)
    points = [{"l1": l1, "l2": 9 * l1, "tv": times * l1} for times in (200, 280, 400)]
    model = ss.StructuredClassifier(structure=ss.Grid(cohort.mask), max_iter=100)
    assert all(model.set_params(**point).fit(X, y).converged_ for point in points)


@pytest.mark.parametrize("loss", ["logistic"])
@pytest.mark.parametrize("mix", ["tv", "graphnet", "tv+graphnet"])
def test_a_free_level_that_separates_the_classes_is_refused(build, mix):
    X, y = sample("logistic", 40, GRID.n_features)
    X += 4 * y[:, None]
    with pytest.raises(ValueError, match=r"separate the classes.*l2 > 0"):
        build(mix).fit(X, y)
    assert_solves(build(mix, l2=0.05), X, y)
    assert_solves(build(mix, STRUCTURES["2d-zero"]), X, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_path_longer_than_a_batch_solves_each_point_in_the_order_given(build, loss, dtype):
    X, y = sample(loss, 30, GRID.n_features)
    X, weights = X.astype(dtype), 1.0 + np.arange(30) % 2
    points = [{name: k * STRENGTHS[name] for name in mix.split("+")} for k in (1, 8) for mix in MIXES][::-1][10:]
    template = build("l1", l1=0.0, tol=1e-5)
    path = ss.fit_path(template, X, y, points, sample_weight=weights)
    assert len(path.estimators) == len(points) > 16
    for k, point in enumerate(points):
        single = clone(template).set_params(**point).fit(X, y, weights)
        oracle = oracle_for(single, X, y, weights)
        oracle.assert_solved(path.estimators[k])
        assert path.objectives[k] == pytest.approx(oracle.value(path.coefs[k], path.intercepts[k]), rel=1e-11)
        assert abs(path.objectives[k] - single.objective_) <= max(path.dual_gaps[k], single.dual_gap_) + 1e-13


@pytest.mark.parametrize("structure", ["1d-free", "3d-zero", "graph"])
@pytest.mark.parametrize("mix", ["l1", "group", "l1+group", "l1+l2+tv", "tv+group", "l1+graphnet"])
def test_the_critical_scale_is_where_the_model_empties(build, loss, mix, structure):
    structure = STRUCTURES[structure]
    X, y = sample(loss, 40, structure.n_features)
    weights = 1.0 + np.arange(40) % 3
    model = build(mix, structure)
    scale = ss.critical_scale(model, X, y, sample_weight=weights)

    gradient = X.T @ (weights * (y - np.average(y, weights=weights))) / weights.sum()
    w = cp.Variable(structure.n_features)
    exact = -minimise(-gradient @ w, [penalty(clone(model).set_params(l2=0, graphnet=0), w) <= 1])
    assert exact * (1 - 1e-8) <= scale <= 1.0101 * exact

    points = [{name: k * scale * getattr(model, name) for name in ("l1", "tv", "group")} for k in (1, 0.9)]
    empty, kept = ss.fit_path(model, X, y, points, sample_weight=weights).coefs
    assert not empty.any()
    assert kept.any()
