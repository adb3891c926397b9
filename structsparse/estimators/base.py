"""What every estimator shares: the solve, its record, and scores."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_X_y

from structsparse._checks import boolean, by_name, integer, non_negative, non_negative_each
from structsparse._frames import validated
from structsparse._native import core, thread_count
from structsparse.estimators.penalties import Strengths
from structsparse.estimators.training import (
    Fit,
    Options,
    TrainingSet,
    check_trainable,
    checked_product,
    readable_in_place,
)
from structsparse.estimators.unpenalised import Floats

_DEFAULT_MAX_ITER = {"admm": 5_000, "fista": 100_000, "conesta": 1_000_000}
# ADMM factors a square matrix on the shorter side of X, which beyond this costs more than FISTA's extra iterations.
_ADMM_MAX_SIDE = 4096
# Finiteness is checked by the core, in one threaded pass.
_X_FORMAT: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class EmptyModelWarning(UserWarning):
    """The penalty removed every feature."""


class LinearModel(BaseEstimator):
    """The base of the structured and the multi-task estimators."""

    _loss: ClassVar[core.LossKind]
    _solvers: ClassVar[tuple[str, ...]]
    fit_intercept: bool
    solver: str
    tol: float
    max_iter: int | None
    warm_start: bool
    n_threads: int | None

    def _fit(self, X: ArrayLike, y: ArrayLike, **fit_params: Any) -> Self:
        strengths = Strengths.of(self)
        before = dict(vars(self))
        try:
            training = self._training_set(X, y, **fit_params)
            _, (fit,) = training.solve([strengths], self._options(training), self._warm_start(training, strengths))
        except BaseException:  # a refused or interrupted fit leaves the previous model whole
            self.__dict__ = before
            raise
        self._keep(fit)
        warn_if_unconverged([fit], self.tol, stacklevel=4)
        if not fit.coefs[:, training.n_covariates :].any():
            message = "The penalty removed every feature: all penalised weights are 0."
            warnings.warn(message, EmptyModelWarning, stacklevel=3)
        return self

    def _training_set(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> TrainingSet:
        raise NotImplementedError

    def _checked(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> tuple[NDArray[Any], NDArray[Any], Floats]:
        """X as the core reads it, y, and weights of at most 1."""
        boolean("fit_intercept", self.fit_intercept)
        if _need_no_conversion(X, y):  # scikit-learn's validation takes as long as a small fit
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            X, y = check_X_y(validated(self, X, reset=True, **_X_FORMAT), y, estimator=self, **_X_FORMAT)
        X = readable_in_place(X)
        check_trainable(X, thread_count(self.n_threads))
        if sample_weight is None:
            return X, y, np.ones(len(X))
        weights = non_negative_each("sample_weight", sample_weight, len(X), "samples")
        if not weights.any():
            raise ValueError("Every sample_weight is zero.")
        return X, y, weights / weights.max()

    def _options(self, training: TrainingSet) -> Options:
        if not isinstance(self.solver, str) or self.solver not in self._solvers:
            *others, last = map(repr, self._solvers)
            raise ValueError(f"solver must be {', '.join(others)} or {last}, not {self.solver!r}.")
        solver = self.solver
        if solver == "auto":
            solver = "admm" if min(max(training.sizes), training.X.shape[1]) <= _ADMM_MAX_SIDE else "fista"
        max_iter = _DEFAULT_MAX_ITER[solver] if self.max_iter is None else self.max_iter
        return Options(
            method=core.Method[solver],
            shortcuts=self.solver == "auto" and solver == "admm",
            tol=non_negative("tol", self.tol),
            max_iter=integer("max_iter", max_iter, minimum=1),
            threads=thread_count(self.n_threads),
            keep_flow=boolean("warm_start", self.warm_start),
        )

    def _warm_start(self, training: TrainingSet, strengths: Strengths) -> Fit | None:
        previous: Fit | None = getattr(self, "_previous", None)
        if not (self.warm_start and previous and previous.coefs.shape == training.coef_shape):
            return None
        # Step sizes follow the start's gradient, which a much weaker penalty leaves too small to recover from.
        return previous if sum(strengths) <= 20 * sum(previous.strengths) else None

    def _keep(self, fit: Fit) -> None:
        self.coef_: Any = fit.coefs
        self.intercept_: Any = fit.intercepts
        self.objective_ = fit.objective
        self.dual_gap_ = fit.gap
        self.n_iter_ = fit.n_iter
        self.converged_ = fit.converged
        self._previous = fit

    def _scores(self, X: Any, coefs: Floats | None = None) -> Floats:
        """coefs @ X.T, accumulated in double, so that a row's score does not depend on the other rows."""
        check_is_fitted(self)
        threads = thread_count(self.n_threads)
        X = readable_in_place(validated(self, by_name(self, X), reset=False, **_X_FORMAT))
        return checked_product(X, self.coef_ if coefs is None else coefs, threads)


def _need_no_conversion(X: Any, y: Any) -> bool:
    """Whether X is a plain matrix of floats, and y a plain vector with a finite number for each of its rows."""
    if not (type(X) is type(y) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _X_FORMAT["dtype"]):
        return False
    return y.shape == X.shape[:1] and y.dtype.kind in "biuf" and bool(np.isfinite(y).all())


def warn_if_unconverged(fits: Sequence[Fit], tol: float, stacklevel: int) -> None:
    if short := [fit for fit in fits if not fit.converged]:
        worst = max(short, key=lambda fit: fit.gap / fit.objective)
        which = "The fit" if len(fits) == 1 else f"{len(short)} of {len(fits)} fits"
        warnings.warn(
            f"{which} did not converge: tol={tol:g} was asked for, and a relative duality gap of "
            f"{worst.gap / worst.objective:.2e} was reached after {worst.n_iter} iterations. "
            "Raise max_iter, or put the features on one scale.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )
