"""Each model's fits, against its definition solved by cvxpy or against scikit-learn."""

import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from oracle import minimise
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import structsparse as ss
from structsparse.estimators.forest import Forest
from structsparse.study.zoo import MODELS, TrainingSet, make_model

N_FEATURES = 12
GROUPS = np.repeat([7, 3, 5], [8, 3, 1])
SITES = np.repeat(["north", "east", "west"], [10, 16, 22])
KINDS = pytest.mark.parametrize("continuous", [False, True], ids=["classes", "continuous"])


def training_set(continuous=False, n_covariates=0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((len(SITES), n_covariates + N_FEATURES), np.float32)
    y = np.arange(len(SITES)) % 2
    X[:, :5] += 0.8 * y[:, None]
    if continuous:
        y = 50 + 7 * X[:, :5].sum(axis=1, dtype=float) + 5 * rng.standard_normal(len(y))
    return TrainingSet(X, y, rng.uniform(0.5, 2, len(y)), SITES, continuous, n_covariates)


def model(name, **options):
    return make_model(name, structure=ss.Grid(np.ones(N_FEATURES, bool)), groups=GROUPS, **options)


def grid(name, data):
    return [{"trees": 20}] if name == "rf" else model(name).grid(data, "default")


def deviation(data):
    mean = np.average(data.y, weights=data.weight)
    return np.sqrt(np.average((data.y - mean) ** 2, weights=data.weight)) if data.continuous else 1


def losses(data, scores, rows=slice(None)):
    if data.continuous:
        return cp.square(data.y[rows] / deviation(data) - scores) / 2
    return cp.logistic(-cp.multiply(2 * data.y[rows] - 1, scores))


def assert_minimises(objective, coefs, intercepts, data):
    """``objective(w, b)`` is stated for a target of unit variance."""
    optimum = minimise(objective(cp.Variable(np.shape(coefs)), cp.Variable(np.shape(intercepts))))
    reached = objective(cp.Constant(coefs / deviation(data)), cp.Constant(intercepts / deviation(data))).value
    assert np.any(coefs)
    assert reached == pytest.approx(optimum, rel=1e-5)


SINGLE_TASK = {
    "lasso": ({"l1": 0.03}, lambda w: 0.03 * cp.norm1(w)),
    "enet": ({"l1": 0.03, "l2": 0.2}, lambda w: 0.03 * cp.norm1(w) + 0.1 * cp.sum_squares(w)),
    "graphnet": ({"l1": 0.03, "graphnet": 0.2}, lambda w: 0.03 * cp.norm1(w) + 0.2 * cp.sum_squares(cp.diff(w))),
    "enettv": ({"l1": 0.03, "tv": 0.02}, lambda w: 0.03 * cp.norm1(w) + 0.02 * cp.norm1(cp.diff(w))),
    "group": ({"group": 0.03}, lambda w: 0.03 * (8**0.5 * cp.norm(w[:8]) + 3**0.5 * cp.norm(w[8:11]) + cp.abs(w[11]))),
}


@KINDS
@pytest.mark.parametrize("n_covariates", [0, 2])
@pytest.mark.parametrize("name", SINGLE_TASK)
def test_single_task_models_minimise_their_objectives(name, n_covariates, continuous):
    data, (point, penalty) = training_set(continuous, n_covariates), SINGLE_TASK[name]
    fit = model(name).fit(data, point, 1e-7)

    def objective(w, b):
        return data.weight @ losses(data, data.X @ w + b) / data.weight.sum() + penalty(w[n_covariates:])

    assert_minimises(objective, fit.coef, fit.intercept, data)
    assert fit.map.tolist() == fit.coef[n_covariates:].tolist()


def spread(W):
    return sum(cp.sum_squares(W[task] - cp.sum(W, axis=0) / 3) for task in range(3))


def l21(W):
    return cp.sum(cp.norm(W, 2, axis=0))


# Equations 2-6 of Cao et al. at lambda = 0.1, with the small ridge where the mean of the tasks would be free.
EQUATIONS = [
    ("mtl_net", 0.1, lambda W: 0.1 * spread(W) + 0.001 / 2 * cp.sum_squares(W)),
    ("mtl_snet", 0.07, lambda W: 0.1 * (0.7 * spread(W) + 0.3 * cp.sum(cp.abs(W)))),
    ("mtl_snet", 0.1, lambda W: 0.1 * spread(W) + 0.001 / 2 * cp.sum_squares(W)),
    ("mtl_l21", 0.1, lambda W: 0.1 * l21(W)),
    ("mtl_en", 0.07, lambda W: 0.1 * (0.7 * l21(W) + 0.3 * cp.sum_squares(W))),
    ("mtl_trace", 0.1, lambda W: 0.1 * cp.normNuc(W)),
]


@KINDS
@pytest.mark.parametrize(("name", "first_penalty", "penalty"), EQUATIONS)
def test_points_of_the_papers_grids_minimise_the_papers_equations(name, first_penalty, penalty, continuous):
    data = training_set(continuous)
    point = next(point for point in reversed(model(name).paper_grid()) if next(iter(point.values())) == first_penalty)
    fit = model(name).fit(data, point, 1e-7)

    def objective(W, b):
        tasks = enumerate(site == SITES for site in ("east", "north", "west"))
        return penalty(W) + sum(
            data.weight[rows] @ losses(data, data.X[rows] @ W[task] + b[task], rows) / data.weight[rows].sum()
            for task, rows in tasks
        )

    assert fit.tasks == ("east", "north", "west")
    assert_minimises(objective, fit.task_coefs, fit.task_intercepts, data)
    np.testing.assert_allclose(fit.map, fit.task_coefs.mean(axis=0))
    np.testing.assert_allclose(fit.scores(data.X), (data.X @ fit.task_coefs.T + fit.task_intercepts).mean(axis=1))


@pytest.mark.parametrize("name", [name for name in MODELS if MODELS[name].multitask])
@pytest.mark.parametrize("dropped", [("north",), ("east", "north")])
def test_a_site_left_with_one_class_is_dropped_and_named(name, dropped):
    data = training_set()
    kept = ~np.isin(SITES, dropped)
    partial = data.reweighted(data.weight * (kept | (data.y == 1)))
    without = TrainingSet(data.X[kept], data.y[kept], data.weight[kept], SITES[kept])
    point = grid(name, partial)[-1]
    fit, expected = (model(name).fit(each, point, 1e-6) for each in (partial, without))
    assert fit.dropped_sites == model(name).validate(partial, [point], 1e-3, data.X).dropped_sites == dropped
    assert (fit.tasks, expected.dropped_sites) == (expected.tasks, ())
    np.testing.assert_allclose(fit.task_coefs, expected.task_coefs)


def test_a_multi_task_model_needs_one_site_with_both_classes():
    data = replace(training_set(), y=(SITES == "east").astype(int))
    with pytest.raises(ValueError, match="mtl_l21 needs a site with both classes"):
        model("mtl_l21").fit(data, {"l21": 0.1}, 1e-3)


@KINDS
@pytest.mark.parametrize("name", MODELS)
def test_a_grid_in_small_batches_scores_as_single_fits_do(name, continuous, monkeypatch):
    for limit in ("_BATCH_BYTES", "_STRUCTURED_BATCH_BYTES"):
        monkeypatch.setattr(f"structsparse.study.zoo.base.{limit}", 8 * N_FEATURES * 9)
    data = training_set(continuous)
    points, new = grid(name, data), data.X[:7] + np.float32(0.5)
    trial = pickle.loads(pickle.dumps(model(name))).validate(data, points, 1e-9, new)
    fits = [model(name).fit(data, point, 1e-9) for point in points]
    np.testing.assert_allclose(trial.scores, [fit.scores(new) for fit in fits], atol=1e-2 * deviation(data))
    assert trial.n_selected.tolist() == [np.count_nonzero(fit.map) for fit in fits]
    assert trial.converged.all()
    assert not trial.empty.any()
    assert len(points) == model(name).grid_size("default")


@pytest.mark.parametrize(
    ("name", "first_step"),
    [
        ("enettv", 0.4),
        ("graphnet", 0.4),
        ("mtl_snet", 0.4),
        ("mtl_en", 0.4),
        ("group", 0.4**0.5),
        ("mtl_trace", 0.4**0.5),
    ],
)
@KINDS
def test_a_default_grid_starts_one_step_below_the_empty_model(name, first_step, continuous):
    data = training_set(continuous)
    strongest = grid(name, data)[0]
    points = [{key: factor * value / first_step for key, value in strongest.items()} for factor in (1.01, 0.97)]
    assert model(name).validate(data, points, 1e-8, data.X).empty.tolist() == [True, False]


@pytest.mark.parametrize("name", [name for name in MODELS if name != "rf"])
def test_the_units_of_a_target_change_no_grid_and_only_scale_the_map(name):
    data = training_set(continuous=True)
    other = replace(data, y=1000 * data.y - 3)
    assert grid(name, other) == grid(name, data)
    maps = [model(name).fit(each, grid(name, data)[1], 1e-9).map for each in (data, other)]
    np.testing.assert_allclose(maps[1] / 1000, maps[0], atol=1e-3)


@KINDS
@pytest.mark.parametrize("name", MODELS)
def test_a_row_of_weight_zero_is_left_out(name, continuous):
    data = training_set(continuous)
    kept, point = np.arange(len(SITES)) % 5 > 0, grid(name, data)[-1]
    model(name).fit(data, point, 1e-3)  # fills whatever the reweighted rows will share
    without = TrainingSet(data.X[kept], data.y[kept], data.weight[kept], SITES[kept], continuous)
    scores = [
        model(name).fit(each, point, 1e-9).scores(data.X) for each in (data.reweighted(data.weight * kept), without)
    ]
    np.testing.assert_allclose(*scores, atol=1e-2 * deviation(data))


@pytest.mark.parametrize(("n_rows", "middle"), [(4, 1 / 48), (12, 1 / 48), (48, 1 / 192)])
def test_the_svms_grid_is_scaled_by_the_rows_norm_and_number(n_rows, middle):
    X = np.full((n_rows, N_FEATURES), 2, np.float32)
    points = grid("svm", TrainingSet(X, np.arange(n_rows) % 2, np.ones(n_rows), SITES[:n_rows]))
    assert [point["C"] / middle for point in points] == pytest.approx([0.01, 0.1, 1, 10, 100], rel=5e-3)


def test_the_group_lasso_keeps_its_default_grid_when_the_papers_is_asked_for():
    assert model("group").grid(training_set(), "paper") == grid("group", training_set())
    assert model("group").grid_size("paper") == 8


@KINDS
def test_a_forests_arrays_predict_as_scikit_learn_does(continuous):
    data = training_set(continuous)
    forest = (RandomForestRegressor if continuous else RandomForestClassifier)(30, random_state=0).fit(data.X, data.y)
    new = np.random.default_rng(1).standard_normal((9000, N_FEATURES))
    arrays = Forest.of(forest)
    arrays.check(N_FEATURES)
    if continuous:
        np.testing.assert_allclose(arrays.scores(new), forest.predict(new))
    else:
        np.testing.assert_allclose(expit(arrays.scores(new)), forest.predict_proba(new)[:, 1].clip(1 / 62, 61 / 62))


def test_a_forests_map_is_its_importances_whatever_the_threads():
    data = training_set()
    state = np.random.RandomState(np.random.MT19937(3))
    reference = RandomForestClassifier(40, random_state=state).fit(data.X, data.y, sample_weight=data.weight)
    for n_threads in (1, 2):
        fit = model("rf", seed=3, n_threads=n_threads).fit(data, {"trees": 40}, 1e-4)
        np.testing.assert_allclose(fit.map, reference.feature_importances_)


def test_arrays_that_are_not_trees_are_refused():
    forest = model("rf").fit(training_set(), {"trees": 3}, 1e-4).forest
    for damage in [
        {"left": np.zeros_like(forest.left)},
        {"right": forest.right + len(forest.right)},
        {"feature": forest.feature + N_FEATURES},
        {"roots": forest.roots[:0]},
        {"value": forest.value[1:]},
        {"threshold": forest.threshold * np.nan},
    ]:
        with pytest.raises(ValueError, match="do not describe trees over 12 features"):
            replace(forest, **damage).check(N_FEATURES)
