"""Choosing penalties by cross-validation."""

import time
from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.metadata_routing import process_routing

from structsparse.estimators import PENALTY_NAMES, fit_path

Params = dict[str, Any]


class PenaltySearchCV(GridSearchCV):
    """`sklearn.model_selection.GridSearchCV`, with each fold's penalties solved together by `fit_path`.

    ``estimator`` is a structured estimator, or a `Pipeline` that ends in one, whose other steps are then fitted on each
    fold's training rows. ``param_grid`` may set any parameter; candidates that differ only in their penalties share a
    path. The other arguments, the attributes and the methods are `GridSearchCV`'s. A fit that fails raises its error.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            error_score="raise",
            return_train_score=return_train_score,
        )

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Score every candidate, then refit the best on all rows. ``groups`` goes to the splitter."""
        X, y = indexable(X, y)
        scorers = self._scorers()
        split_params, fit_params, score_params = self._route(params)
        candidates = list(ParameterGrid(self.param_grid))
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, **split_params))
        if not candidates or not splits:
            raise ValueError(f"The search has {len(candidates)} candidates and {len(splits)} splits.")

        def evaluate(train: NDArray[Any], test: NDArray[Any]) -> list[dict[str, float]]:
            parts = {"test": test, "train": train} if self.return_train_score else {"test": test}
            return _evaluate(self.estimator, candidates, X, y, train, parts, scorers, fit_params, score_params)

        folds = Parallel(self.n_jobs, prefer="threads")(delayed(evaluate)(*split) for split in splits)
        self.cv_results_ = _tabulate(candidates, folds)
        self.n_splits_ = len(splits)
        self.multimetric_ = "score" not in scorers
        self.scorer_ = scorers if self.multimetric_ else scorers["score"]
        if self.refit or not self.multimetric_:
            self._choose(candidates)
        if self.refit:
            start = time.perf_counter()
            self.best_estimator_ = _candidate(self.estimator, self.best_params_).fit(X, y, **fit_params)
            self.refit_time_ = time.perf_counter() - start
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def _scorers(self) -> dict[str, Callable[..., float]]:
        if self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring):
            return {"score": check_scoring(self.estimator, self.scoring)}
        named = self.scoring if isinstance(self.scoring, dict) else {name: name for name in self.scoring}
        if self.refit and not callable(self.refit) and self.refit not in named:
            raise ValueError(f"With several scorers, refit must be False or one of {list(named)}, not {self.refit!r}.")
        return {name: check_scoring(self.estimator, scoring) for name, scoring in named.items()}

    def _route(self, params: Params) -> tuple[Params, Params, Params]:
        """The arguments of the splitter, the fit and the scorers."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return routed.splitter.split, routed.estimator.fit, routed.scorer.score
        fit_params = {name: value for name, value in params.items() if name != "groups"}
        weights = {name: value for name, value in params.items() if name == "sample_weight" and value is not None}
        return {"groups": params.get("groups")}, fit_params, weights

    def _choose(self, candidates: list[Params]) -> None:
        if callable(self.refit):
            self.best_index_ = self.refit(self.cv_results_)
        else:
            scores = self.cv_results_[f"mean_test_{self.refit if self.multimetric_ else 'score'}"]
            if np.isnan(scores).all():
                raise ValueError("Every candidate's score is undefined. Does a validation fold hold only one class?")
            self.best_index_ = int(np.nanargmax(scores))
            self.best_score_ = scores[self.best_index_]
        self.best_params_ = candidates[self.best_index_]


def _candidate(estimator: Any, params: Params) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))


def _paths(estimator: Any, candidates: list[Params]) -> Iterator[tuple[Any, dict[int, Params]]]:
    """Each setting of the other parameters, with the penalties of its candidates by index."""
    prefix = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
    penalties = {prefix + name: name for name in PENALTY_NAMES}
    paths: dict[frozenset[tuple[str, int]], tuple[Params, dict[int, Params]]] = {}
    for index, candidate in enumerate(candidates):
        others = {name: value for name, value in candidate.items() if name not in penalties}
        _, points = paths.setdefault(frozenset((name, id(value)) for name, value in others.items()), (others, {}))
        points[index] = {penalties[name]: value for name, value in candidate.items() if name in penalties}
    for others, points in paths.values():
        yield _candidate(estimator, others), points


def _fit_models(model: Any, X: Any, y: Any, points: list[Params], params: Params) -> list[Any]:
    if not isinstance(model, Pipeline):
        return fit_path(model, X, y, points, **params).estimators
    *head, (name, last) = model.steps
    if get_config()["enable_metadata_routing"]:
        own = process_routing(model, "fit", **params)[name].fit
        params = {key: params[key] for key in model[:-1].get_metadata_routing().consumes("fit_transform", params)}
    else:
        own = {key.removeprefix(f"{name}__"): params[key] for key in params if key.startswith(f"{name}__")}
        params = {key: params[key] for key in params if not key.startswith(f"{name}__")}
    if head:
        transformer = model[:-1]
        X, head = transformer.fit_transform(X, y, **params), transformer.steps
    return [Pipeline([*head, (name, fitted)]) for fitted in fit_path(last, X, y, points, **own).estimators]


def _evaluate(
    estimator: Any,
    candidates: list[Params],
    X: Any,
    y: Any,
    train: NDArray[Any],
    parts: dict[str, NDArray[Any]],
    scorers: dict[str, Callable[..., float]],
    fit_params: Params,
    score_params: Params,
) -> list[dict[str, float]]:
    """Each candidate's times and scores on one fold."""

    def take(rows: NDArray[Any], params: Params) -> tuple[Any, Any, Params]:
        per_row = {name: _safe_indexing(value, rows) for name, value in params.items() if np.ndim(value) > 0}
        return _safe_indexing(X, rows), _safe_indexing(y, rows), params | per_row

    X_train, y_train, train_params = take(train, fit_params)
    scored = {part: take(rows, score_params) for part, rows in parts.items()}
    results: list[dict[str, float]] = [{} for _ in candidates]
    for model, points in _paths(estimator, candidates):
        start = time.perf_counter()
        models = _fit_models(model, X_train, y_train, list(points.values()), train_params)
        fit_time = (time.perf_counter() - start) / len(points)
        for index, fitted in zip(points, models, strict=True):
            start = time.perf_counter()
            for part, rows in scored.items():
                results[index] |= {f"{part}_{name}": _score(scorer, fitted, *rows) for name, scorer in scorers.items()}
            results[index] |= {"fit_time": fit_time, "score_time": time.perf_counter() - start}
    return results


def _score(scorer: Callable[..., float], model: Any, X: Any, y: Any, params: Params) -> float:
    accepted = signature(scorer).parameters
    return scorer(model, X, y, **{name: params[name] for name in params if name in accepted or "kwargs" in accepted})


def _tabulate(candidates: list[Params], folds: list[list[dict[str, float]]]) -> dict[str, Any]:
    table: dict[str, Any] = {"params": candidates}
    for index, candidate in enumerate(candidates):
        for name, value in candidate.items():
            table.setdefault(f"param_{name}", np.ma.masked_all(len(candidates), object))[index] = value
    for key in folds[0][0]:
        values = np.array([[result[key] for result in fold] for fold in folds], float)
        table |= {f"mean_{key}": values.mean(axis=0), f"std_{key}": values.std(axis=0)}
        if key not in ("fit_time", "score_time"):
            table |= {f"split{k}_{key}": row for k, row in enumerate(values)}
        if key.startswith("test_"):
            table[f"rank_{key}"] = rankdata(-np.nan_to_num(values.mean(axis=0), nan=-np.inf), "min").astype(np.int32)
    return table
