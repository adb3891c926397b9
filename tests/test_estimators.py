"""The estimators' interface, and their answers to bad input."""

import pickle
import tracemalloc
import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from oracle import ESTIMATORS, STRUCTURES, minimise, sample
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import structsparse as ss
from structsparse.estimators.unpenalised import orthonormal_basis, separates

GRID = STRUCTURES["2d-free"]
P = GRID.n_features
X, Y = sample("logistic", 40, P)


def classifier(**params):
    return ss.StructuredClassifier(**{"l1": 0.01, "l2": 0.05, "tv": 0.01, "structure": GRID} | params)


def replaced(array, index, value):
    array = np.array(array, float)
    array[index] = value
    return array


@pytest.mark.filterwarnings("ignore::structsparse.EmptyModelWarning")
@parametrize_with_checks(
    [kind(**params) for kind in ESTIMATORS.values() for params in ({}, {"l1": 0.01})]
    + [ss.PenaltySearchCV(kind(), {"l2": [0.01, 0.1]}, cv=2) for kind in ESTIMATORS.values()]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_default_is_a_small_ridge_that_other_penalties_replace():
    reference = LogisticRegression(C=1 / (0.01 * len(Y)), tol=1e-10, solver="newton-cholesky").fit(X, Y)
    model = ss.StructuredClassifier(tol=1e-12).fit(X, Y)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-5)
    np.testing.assert_array_equal(classifier(l2=None).fit(X, Y).coef_, classifier(l2=0).fit(X, Y).coef_)


def test_pickles_and_clones_give_the_same_model():
    model = classifier(warm_start=True).fit(X, Y)
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(clone(model).fit(X, Y).coef_, model.coef_)
    assert loaded.fit(X, Y).n_iter_ < model.n_iter_


def test_a_warm_start_survives_new_shapes_and_structures():
    model = classifier(warm_start=True).fit(X, Y)
    for structure, y in [(STRUCTURES["2d-zero"], Y), (STRUCTURES["mesh"], Y), (STRUCTURES["mesh"], np.arange(40) % 3)]:
        data, _ = sample("logistic", 40, structure.n_features)
        cold = classifier(structure=structure).fit(data, y)
        assert model.set_params(structure=structure).fit(data, y).objective_ == pytest.approx(cold.objective_, rel=1e-4)


def test_data_frames():
    frame = pd.DataFrame(X).add_prefix("voxel")
    model = classifier().fit(frame, pd.Series(Y, dtype="category"), pd.Series(np.ones(40)))
    assert list(model.feature_names_in_) == list(frame)
    assert model.objective_ == pytest.approx(classifier().fit(X, Y).objective_, rel=1e-4)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame.iloc[:, 1:])
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_text_labels_are_sorted_and_come_back_as_text():
    labels = np.where(Y, "case", "control")
    text, numbers = classifier().fit(X, labels), classifier().fit(X, Y)
    assert text.classes_.tolist() == ["case", "control"]
    np.testing.assert_allclose(text.coef_, -numbers.coef_, atol=1e-12)
    np.testing.assert_array_equal(text.predict(X) == "case", numbers.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_prediction_does_not_depend_on_the_other_rows(dtype):
    model = make_pipeline(StandardScaler(), classifier()).fit(X.astype(dtype), Y)
    new = sample("logistic", 20, P, seed=1)[0].astype(dtype)
    for parts in (2, 20):
        apart = np.vstack([model.predict_proba(rows) for rows in np.split(new, parts)])
        np.testing.assert_allclose(apart, model.predict_proba(new), rtol=0, atol=1e-12)


@pytest.mark.parametrize("solver", ["admm", "fista", "conesta"])
class TestWarnings:
    def test_an_unfinished_fit_says_how_far_it_came(self, solver):
        model = ss.StructuredClassifier(l1=1e-4, max_iter=1, tol=1e-10, solver=solver)
        with pytest.warns(ConvergenceWarning, match="tol=1e-10") as caught:
            model.fit(*sample("logistic", 100, 200))
        assert f"{model.dual_gap_ / model.objective_:.2e}" in str(caught[0].message)
        assert not model.converged_
        assert np.isfinite(model.coef_).all()

    def test_a_path_counts_its_unfinished_fits(self, solver):
        with pytest.warns(ConvergenceWarning, match="1 of 2 fits"):
            path = ss.fit_path(classifier(max_iter=1, solver=solver), X, Y, [{"l1": 9}, {}])
        assert path.converged.tolist() == [True, False]

    def test_an_empty_model_predicts_the_base_rate(self, solver):
        with pytest.warns(ss.EmptyModelWarning, match="removed every feature"):
            model = classifier(l1=10, solver=solver).fit(X, np.arange(40) < 30)
        assert not model.coef_.any()
        assert model.intercept_ == pytest.approx(np.log(3), abs=1e-12)
        np.testing.assert_allclose(model.predict_proba(X)[:, 1], 0.75, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_path_scores_like_its_estimators_and_leaves_the_template_alone(n_classes):
    template = classifier()
    path = ss.fit_path(template, X, np.arange(40) % n_classes, [{"l1": 0.02}, {"tv": 0}, {}])
    np.testing.assert_allclose(path.decision_function(X), [each.decision_function(X) for each in path.estimators])
    assert [(each.l1, each.tv) for each in path.estimators] == [(0.02, 0.01), (0.01, 0), (0.01, 0.01)]
    assert vars(template) == vars(classifier())


def test_a_class_with_no_weight_is_absent():
    y = np.arange(40) % 3
    model = classifier().fit(X, y, y != 1)
    assert model.classes_.tolist() == [0, 2]
    assert model.objective_ == pytest.approx(classifier().fit(X[y != 1], y[y != 1]).objective_, rel=1e-4)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("params", [{"l1": 0.05}, {"l1": 0.05, "n_covariates": 2}, {"graphnet": 1.0}], ids=str)
def test_numpy_does_not_copy_a_float32_matrix(order, params):
    rng = np.random.default_rng(0)
    data, y = np.asarray(rng.standard_normal((400, 20_000), np.float32), order=order), rng.integers(0, 2, 400)
    chain = ss.Grid(np.ones(20_000 - params.get("n_covariates", 0), bool))
    model = ss.StructuredClassifier(structure=chain, tol=1, **params)
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore", category=ss.EmptyModelWarning):
        model.fit(data, y).predict(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < data.nbytes / 2


@pytest.mark.parametrize(
    ("params", "message"),
    [
        *(({name: -1}, f"{name} must be a finite, non-negative") for name in ("l1", "l2", "tv", "graphnet", "group")),
        *(({"l1": value}, "l1 must be") for value in (np.nan, np.inf, "0.1", None, [0.1])),
        ({"tol": -1}, "tol must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"max_iter": 2.5}, "max_iter must be"),
        ({"n_threads": 0}, "n_threads must be"),
        ({"n_threads": 10**6}, "n_threads must be"),
        ({"solver": "newton"}, "solver must be"),
        ({"solver": ["admm"]}, "solver must be"),
        ({"fit_intercept": "no"}, "fit_intercept must be"),
        ({"warm_start": "no"}, "warm_start must be"),
        ({"structure": None}, "need a structure"),
        ({"structure": ss.Grid(np.ones(7, bool))}, f"7 features, but X has {P}"),
        ({"n_covariates": 1}, f"after its 1 covariates has {P - 1}"),
        ({"n_covariates": P}, "leaves none"),
        ({"n_covariates": -1}, "n_covariates must be"),
        ({"group": 0.1}, "needs groups"),
        ({"groups": [0, 1]}, "groups needs one value for each"),
        ({"groups": [None] * P}, "no label at entry 0"),
        ({"groups": pd.array(["a"] * (P - 1) + [None], "string")}, f"no label at entry {P - 1}"),
        ({"groups": np.array(["a"] * (P - 1) + [1], object)}, "groups mixes"),
        ({"penalty_factor": [1]}, "penalty_factor needs one value for each"),
        ({"penalty_factor": -np.ones(P)}, "penalty_factor must be finite and non-negative"),
        ({"penalty_factor": ["heavy"] * P}, "penalty_factor must hold real numbers"),
        ({"group": 0.1, "groups": np.zeros(P), "penalty_factor": np.arange(P)}, "equal within a group"),
        ({"class_weight": "equal"}, "class_weight must be"),
        ({"class_weight": np.array([1, 2])}, "class_weight must be"),
        ({"class_weight": {0: -1}}, "class_weight must be"),
        ({"class_weight": {"case": 2}}, "names .'case'."),
        ({"class_weight": {0: 0}}, "only one class"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        classifier(**params).fit(X, Y)


def test_a_bare_mask_is_not_a_structure():
    with pytest.raises(TypeError, match="Grid, Mesh or Graph, not ndarray"):
        classifier(structure=GRID.mask).fit(X, Y)


BAD_DATA = {
    "NaN at row 3, column 5": (replaced(X, (3, 5), np.nan), Y),
    "NaN at row 39, column 0": (np.asfortranarray(replaced(X, (39, 0), np.nan), np.float32), Y),
    "infinity.* at row 0, column 2": (replaced(X, (0, 2), -np.inf), Y),
    "y contains NaN": (X, replaced(Y, 0, np.nan)),
    "inconsistent numbers of samples": (X, Y[1:]),
    "Expected 2D array": (X[0], Y),
    "dim 3": (X[..., None], Y),
    "0 sample": (X[:0], Y[:0]),
    "only one class, 'case'": (X, ["case"] * 40),
    "continuous": (X, X[:, 0]),
    "Unknown label type": (X, Y / 2),
    "sample_weight needs one value for each of the 40": (X, Y, [1, 2]),
    "sample_weight must be finite and non-negative": (X, Y, Y - 1),
    "sample_weight is zero": (X, Y, 0 * Y),
    "only one class, 1,": (X, Y, Y),
}


@pytest.mark.parametrize("message", BAD_DATA)
def test_bad_data_is_named_and_leaves_the_model_as_it_was(message):
    fresh, fitted = classifier(), classifier().fit(X, np.where(Y, "a", "b"))
    expected = fitted.predict(X)
    for model in (fresh, fitted):
        with pytest.raises(ValueError, match=message):
            model.fit(*BAD_DATA[message])
    np.testing.assert_array_equal(fitted.predict(X), expected)
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@pytest.mark.parametrize(
    ("points", "message"),
    [([], "empty"), ([{"alpha": 1}], "alpha"), ({"l1": [0.1]}, "A point is a dict"), ([{"l1": -1}], "l1 must be")],
)
def test_bad_points_are_named(points, message):
    with pytest.raises(ValueError, match=message):
        ss.fit_path(classifier(), X, Y, points)


@pytest.mark.parametrize("params", [{"l1": 0}, {"penalty_factor": np.arange(P)}], ids=["no l1", "a free feature"])
def test_a_model_that_never_empties_has_no_critical_scale(params):
    with pytest.raises(ValueError, match="l1 or group on every feature"):
        ss.critical_scale(classifier(**params), X, Y)


@pytest.mark.parametrize(
    "params",
    [{"l2": 0}, {"l1": 0.1, "n_covariates": 1}, {"l1": 0.1, "penalty_factor": np.arange(P + 1)}],
    ids=["no penalty", "covariate", "zero factor"],
)
@pytest.mark.parametrize("marker", [Y, Y * (np.arange(40) < 9)], ids=["all cases", "some cases"])
def test_an_unpenalised_marker_of_the_cases_is_refused(params, marker):
    with pytest.raises(ValueError, match=r"separate the classes.*l2 > 0"):
        ss.StructuredClassifier(**params).fit(np.column_stack([marker, X]), Y)


def test_separation_is_found_exactly_when_it_exists():
    """Few distinct values make ties on the boundary common."""
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(100):
        n_samples, n_columns = rng.integers(6, 25), rng.integers(1, 6)
        columns, weights = rng.integers(-1, 2, (n_samples, n_columns)).astype(float), rng.integers(0, 4, n_samples) / 9
        signs = np.sign(columns[:, 0] + rng.normal(size=n_samples))
        direction = cp.Variable(n_columns)
        margins = (columns * signs[:, None])[weights > 0] @ direction
        outcomes.append(minimise(-cp.sum(margins), [margins >= 0, margins <= 1]) < -0.5)
        assert separates(orthonormal_basis(columns, weights)[0], signs, weights) == outcomes[-1]
    assert 20 < sum(outcomes) < 80


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("offset", [0, 5, 100])
def test_centred_rows_leave_the_level_under_tv_undetermined(dtype, offset):
    data = (X + offset).astype(dtype)
    data -= data.mean(axis=1, keepdims=True)
    model = ss.StructuredRegressor(tv=0.1, structure=ss.Grid(np.ones(P, bool)))
    with pytest.raises(ValueError, match=r"sum to almost 0.*l2 > 0"):
        model.fit(data, Y)
    assert model.set_params(l2=1e-4).fit(data, Y).converged_


def test_a_warm_start_survives_a_new_mask_of_the_same_size():
    model = classifier(warm_start=True).fit(X, Y)
    model.set_params(structure=ss.Grid(GRID.mask[::-1].T)).fit(X, Y)
    assert model.converged_
    assert model.objective_ == pytest.approx(clone(model).fit(X, Y).objective_, rel=1e-4)
