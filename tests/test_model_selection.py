"""PenaltySearchCV against GridSearchCV."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import STRUCTURES, sample
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import structsparse as ss

GRID = STRUCTURES["2d-free"]
X, Y = sample("logistic", 60, GRID.n_features)
SITES, WEIGHTS = np.arange(60) % 3, np.random.default_rng(0).uniform(0.1, 3, 60)
PENALTIES = {"l1": [0.001, 0.03], "tv": [0, 0.02]}
STEP_PENALTIES = {f"model__{name}": values for name, values in PENALTIES.items()}


def classifier():
    return ss.StructuredClassifier(l2=0.05, structure=GRID, tol=1e-11)


def pipeline():
    return Pipeline([("scale", StandardScaler()), ("model", classifier())])


def assert_same_search(estimator, grid, fit_params=None, X=X, y=Y, **options):
    options = {"cv": 3, "scoring": "neg_log_loss"} | options
    ours = ss.PenaltySearchCV(estimator, grid, **options).fit(X, y, **fit_params or {})
    theirs = GridSearchCV(estimator, grid, error_score="raise", **options | {"n_jobs": 1}).fit(X, y, **fit_params or {})
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert list(map(str, ours.cv_results_[key])) == list(map(str, expected))
        elif not key.endswith("_time"):
            np.testing.assert_allclose(ours.cv_results_[key], expected, atol=1e-4, err_msg=key)
    for name in ("best_index_", "best_params_", "n_splits_", "multimetric_", "n_features_in_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    assert getattr(ours, "best_score_", 0) == pytest.approx(getattr(theirs, "best_score_", 0), abs=1e-4)
    if ours.refit:
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    return ours


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": None, "return_train_score": True, "n_jobs": 2},
        {"refit": False},
        {"refit": lambda results: 2},
        {"scoring": lambda model, X, y: -log_loss(y, model.predict_proba(X))},
        {"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss", "return_train_score": True},
        {"scoring": {"score": "accuracy", "loss": "neg_log_loss"}, "refit": "loss"},
        {"scoring": ["accuracy", "neg_log_loss"], "refit": False},
        {"scoring": lambda model, X, y: {"hits": model.score(X, y), "size": model.coef_.std()}, "refit": "size"},
        {"cv": [(np.arange(60) < 40, np.arange(60) >= 40)]},
    ],
    ids="+".join,
)
def test_options(options):
    assert_same_search(classifier(), PENALTIES, **options)


def test_a_regressor():
    model = ss.StructuredRegressor(structure=GRID, tol=1e-11)
    assert_same_search(model, PENALTIES, y=sample("squared", 60, GRID.n_features)[1], scoring=None)


def test_several_classes_in_a_data_frame():
    frame = pd.DataFrame(X, index=np.arange(60)[::-1]).add_prefix("voxel")
    labels = pd.Series(np.array(["a", "b", "c"])[Y + (X[:, 0] > 1)], frame.index)
    search = assert_same_search(
        classifier(), PENALTIES, {"sample_weight": pd.Series(WEIGHTS, frame.index)}, frame, labels
    )
    assert list(search.feature_names_in_) == list(frame)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(frame), search.predict_proba(frame))


def test_other_parameters_and_lists_of_grids():
    grids = [
        {"l1": np.array([0.01, 0.03]), "class_weight": [None, {0: 3}], "fit_intercept": np.array([True, False])},
        {"tv": [0.02], "structure": [GRID, STRUCTURES["2d-zero"]]},
        {"l2": [None], "penalty_factor": [np.linspace(1, 2, GRID.n_features)]},
    ]
    assert_same_search(classifier(), grids)


def test_candidates_that_differ_only_in_penalties_share_a_path(monkeypatch):
    lengths = []

    def counted(model, X, y, points, **params):
        lengths.append(len(points))
        return ss.fit_path(model, X, y, points, **params)

    monkeypatch.setattr("structsparse.model_selection.fit_path", counted)
    ss.PenaltySearchCV(classifier(), PENALTIES | {"tol": np.array([1e-3, 1e-4])}, cv=2).fit(X, Y)
    assert lengths == [4] * 4


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", lambda model, X, y: model.score(X, y)])
@pytest.mark.filterwarnings("ignore:.*does not support sample_weight")
def test_groups_and_sample_weights(scoring):
    params = {"groups": SITES, "sample_weight": WEIGHTS}
    assert_same_search(classifier(), PENALTIES, params, cv=LeaveOneGroupOut(), scoring=scoring)


@pytest.mark.parametrize(
    ("estimator", "grid", "params"),
    [
        (pipeline(), STEP_PENALTIES | {"scale": [StandardScaler(), MinMaxScaler(), "passthrough"]}, {}),
        (pipeline(), STEP_PENALTIES, {"model__sample_weight": WEIGHTS, "scale__sample_weight": WEIGHTS[::-1]}),
        (pipeline(), {"model": [classifier(), classifier().set_params(l2=1.0)], "model__l1": [0, 0.01]}, {}),
        (Pipeline([("model", classifier())]), STEP_PENALTIES, {"model__sample_weight": WEIGHTS}),
        (
            Pipeline([("pick", SelectKBest()), ("rest", pipeline().set_params(model__structure=None))]),
            {"pick__k": [3, 9], "rest__model__l1": [0, 0.02]},
            {"rest__model__sample_weight": WEIGHTS},
        ),
    ],
    ids=["steps", "weights", "models", "one step", "nested"],
)
def test_pipelines(estimator, grid, params):
    assert_same_search(estimator, grid, params)


@pytest.mark.parametrize("request_", [True, False, "other_weight"])
@pytest.mark.parametrize("several", [False, True], ids=["one scorer", "two scorers"])
@config_context(enable_metadata_routing=True)
def test_metadata_routing(request_, several):
    model = pipeline()
    model["scale"].set_fit_request(sample_weight=request_)
    model["model"].set_fit_request(sample_weight=True)
    scoring = get_scorer("neg_log_loss").set_score_request(sample_weight=request_)
    if several:
        scoring = {"loss": scoring, "hits": get_scorer("accuracy").set_score_request(sample_weight=True)}
    params = {"groups": SITES, "sample_weight": WEIGHTS} | (
        {request_: WEIGHTS[::-1]} if isinstance(request_, str) else {}
    )
    assert_same_search(model, STEP_PENALTIES, params, cv=GroupKFold(3), scoring=scoring, refit="loss", n_jobs=2)


@config_context(enable_metadata_routing=True)
def test_groups_reach_the_inner_loop_of_nested_validation():
    ours, theirs = (
        cross_validate(
            search(classifier(), PENALTIES, cv=LeaveOneGroupOut(), scoring="neg_log_loss"),
            X,
            Y,
            cv=LeaveOneGroupOut(),
            params={"groups": SITES},
        )["test_score"]
        for search in (ss.PenaltySearchCV, GridSearchCV)
    )
    np.testing.assert_allclose(ours, theirs, equal_nan=False)


def test_the_estimator_given_is_left_alone():
    model = pipeline()
    search = clone(ss.PenaltySearchCV(model, STEP_PENALTIES, cv=2)).set_params(estimator=model).fit(X, Y)
    assert hasattr(search.best_estimator_["scale"], "mean_")
    assert not hasattr(model["scale"], "mean_")
    assert vars(model["model"]) == vars(classifier())


@pytest.mark.parametrize(
    ("estimator", "grid", "options", "error", "message"),
    [
        (LogisticRegression(), {"C": [1]}, {}, TypeError, "not LogisticRegression"),
        (classifier(), {"alpha": [1]}, {}, ValueError, "alpha"),
        (classifier(), {"l1": [-1]}, {}, ValueError, "l1 must be"),
        (classifier(), [], {}, ValueError, "No fits were performed"),
        (classifier(), PENALTIES, {"cv": []}, ValueError, "No fits were performed"),
        (classifier(), PENALTIES, {"scoring": ["accuracy", "roc_auc"]}, ValueError, "refit must be"),
        (classifier(), PENALTIES, {"scoring": lambda *_: np.nan}, ValueError, "score is undefined"),
    ],
)
def test_bad_searches_are_named(estimator, grid, options, error, message):
    with pytest.raises(error, match=message):
        ss.PenaltySearchCV(estimator, grid, **options).fit(X, Y)
