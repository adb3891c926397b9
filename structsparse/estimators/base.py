"""What the classifier and the regressor share."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from structsparse._checks import boolean, integer, non_negative, non_negative_each
from structsparse._native import core, thread_count
from structsparse.estimators.penalties import Layout, Strengths
from structsparse.estimators.training import (
    Fit,
    Options,
    TrainingSet,
    check_trainable,
    checked_product,
    readable_in_place,
)
from structsparse.estimators.unpenalised import Floats
from structsparse.structures import Structure

_DEFAULT_MAX_ITER = {"admm": 5_000, "fista": 100_000, "conesta": 1_000_000}
# ADMM factors a square matrix on the shorter side of X, which beyond this costs more than FISTA's extra iterations.
_ADMM_MAX_SIDE = 4096
# Finiteness is checked by the core, in one threaded pass.
_X_FORMAT: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class EmptyModelWarning(UserWarning):
    """The penalty removed every feature."""


class StructuredModel(BaseEstimator):
    """The base of `StructuredClassifier` and `StructuredRegressor`."""

    _loss: ClassVar[core.LossKind]

    def __init__(
        self,
        *,
        l1: float = 0.0,
        l2: float | None = None,
        tv: float = 0.0,
        graphnet: float = 0.0,
        group: float = 0.0,
        structure: Structure | None = None,
        groups: ArrayLike | None = None,
        n_covariates: int = 0,
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.l1 = l1
        self.l2 = l2
        self.tv = tv
        self.graphnet = graphnet
        self.group = group
        self.structure = structure
        self.groups = groups
        self.n_covariates = n_covariates
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Minimise the objective until the duality gap is at most ``tol`` times its value."""
        strengths = Strengths.of(self)
        before = dict(vars(self))
        try:
            training = self._training_set(X, y, sample_weight)
            (fit,) = training.solve([strengths], self._options(training), self._warm_start(training))
        except BaseException:  # a refused or interrupted fit leaves the previous model whole
            self.__dict__ = before
            raise
        self._keep(fit)
        warn_if_unconverged([fit], self.tol)
        if not fit.coefs[:, self.n_covariates :].any():
            message = "The penalty removed every feature: all penalised weights are 0."
            warnings.warn(message, EmptyModelWarning, stacklevel=2)
        return self

    def _targets(self, y: NDArray[Any], weights: Floats) -> tuple[Floats, Floats]:
        """A row of targets per model, and the samples' weights in the loss."""
        raise NotImplementedError

    def _training_set(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> TrainingSet:
        fit_intercept = boolean("fit_intercept", self.fit_intercept)
        X, y = validate_data(self, X, y, **_X_FORMAT)
        X = readable_in_place(X)
        check_trainable(X, thread_count(self.n_threads))
        n_samples, n_columns = X.shape
        if integer("n_covariates", self.n_covariates, minimum=0) >= n_columns:
            raise ValueError(f"n_covariates={self.n_covariates} leaves none of the {n_columns} columns to penalise.")
        source = f"X after its {self.n_covariates} covariates" if self.n_covariates else "X"
        layout = Layout(n_columns - self.n_covariates, self.structure, self.groups, self.penalty_factor, source)
        weights = np.ones(n_samples)
        if sample_weight is not None:
            weights = non_negative_each("sample_weight", sample_weight, n_samples, "samples")
        if not weights.any():
            raise ValueError("Every sample_weight is zero.")
        targets, weights = self._targets(y, weights / weights.max())
        return TrainingSet(X, self._loss, targets, weights / weights.sum(), layout, fit_intercept)

    def _options(self, training: TrainingSet) -> Options:
        solver = self.solver
        if solver == "auto":
            solver = "admm" if min(training.X.shape) <= _ADMM_MAX_SIDE else "fista"
        if not isinstance(solver, str) or solver not in _DEFAULT_MAX_ITER:
            raise ValueError(f"solver must be 'auto', 'admm', 'fista' or 'conesta', not {solver!r}.")
        max_iter = _DEFAULT_MAX_ITER[solver] if self.max_iter is None else self.max_iter
        return Options(
            method=core.Method[solver],
            tol=non_negative("tol", self.tol),
            max_iter=integer("max_iter", max_iter, minimum=1),
            threads=thread_count(self.n_threads),
            keep_flow=boolean("warm_start", self.warm_start),
        )

    def _warm_start(self, training: TrainingSet) -> Fit | None:
        previous: Fit | None = getattr(self, "_previous", None)
        shape = len(training.targets), self.n_features_in_
        return previous if self.warm_start and previous and previous.coefs.shape == shape else None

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
        X = readable_in_place(validate_data(self, X, reset=False, **_X_FORMAT))
        return checked_product(X, self.coef_ if coefs is None else coefs, threads)


def warn_if_unconverged(fits: Sequence[Fit], tol: float) -> None:
    if short := [fit for fit in fits if not fit.converged]:
        worst = max(short, key=lambda fit: fit.gap / fit.objective)
        which = "The fit" if len(fits) == 1 else f"{len(short)} of {len(fits)} fits"
        warnings.warn(
            f"{which} did not converge: tol={tol:g} was asked for, and a relative duality gap of "
            f"{worst.gap / worst.objective:.2e} was reached after {worst.n_iter} iterations. "
            "Raise max_iter, or put the features on one scale.",
            ConvergenceWarning,
            stacklevel=3,
        )
