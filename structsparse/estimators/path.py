"""Many penalties on one training set."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from structsparse._native import thread_count
from structsparse.estimators.base import StructuredModel, warn_if_unconverged
from structsparse.estimators.penalties import PENALTY_NAMES, Strengths
from structsparse.estimators.unpenalised import Floats


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """The result of `fit_path`. Every field's first axis is the points, in the order given.

    ``coefs`` is points x features and ``intercepts`` a vector; with more than two classes, both have a second axis for
    the class. ``estimators`` holds the fitted estimators.
    """

    coefs: Floats
    intercepts: Floats
    objectives: Floats
    dual_gaps: Floats
    n_iters: NDArray[np.int64]
    converged: NDArray[np.bool_]
    estimators: list[Any] = field(repr=False)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Every point's scores, as points x rows (x classes), in one pass over X."""
        scores = self.estimators[0]._scores(X, self.coefs.reshape(-1, self.coefs.shape[-1]))
        return np.moveaxis(scores.reshape(*self.intercepts.shape, -1) + self.intercepts[..., None], -1, 1)


def fit_path(
    estimator: StructuredModel,
    X: ArrayLike,
    y: ArrayLike,
    points: Iterable[Mapping[str, float]],
    *,
    sample_weight: ArrayLike | None = None,
) -> PenaltyPath:
    """Fit ``estimator`` at each of ``points``, which share its Gram matrix and each pass over X.

    A point is a dict of penalty strengths, such as ``{"l1": 0.01, "tv": 0.1}``; the others keep the estimator's values.
    The estimator itself is left as it is.
    """
    template = _unfitted(estimator)
    points = list(points)
    if not points:
        raise ValueError("points is empty.")
    strengths = [Strengths.of(_at(template, point)) for point in points]
    training = template._training_set(X, y, sample_weight)
    fits = training.solve(strengths, template._options(training))
    warn_if_unconverged(fits, template.tol)
    models = [_at(template, point) for point in points]
    for model, fit in zip(models, fits, strict=True):
        model._keep(fit)
    rows = 0 if len(training.targets) == 1 else slice(None)
    return PenaltyPath(
        coefs=np.array([fit.coefs[rows] for fit in fits]),
        intercepts=np.array([fit.intercepts[rows] for fit in fits]),
        objectives=np.array([fit.objective for fit in fits]),
        dual_gaps=np.array([fit.gap for fit in fits]),
        n_iters=np.array([fit.n_iter for fit in fits]),
        converged=np.array([fit.converged for fit in fits]),
        estimators=models,
    )


def critical_scale(
    estimator: StructuredModel, X: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The smallest factor on the estimator's ``l1``, ``tv`` and ``group`` that gives the empty model.

    The result is at most 1% too large. It is where a grid of penalties should start.
    """
    template = _unfitted(estimator)
    training = template._training_set(X, y, sample_weight)
    return training.dual_norm(Strengths.of(template), thread_count(template.n_threads))


def _unfitted(estimator: StructuredModel) -> StructuredModel:
    if not isinstance(estimator, StructuredModel):
        raise TypeError(f"Expected a StructuredClassifier or StructuredRegressor, not {type(estimator).__name__}.")
    return clone(estimator)


def _at(template: StructuredModel, point: Mapping[str, float]) -> StructuredModel:
    if not isinstance(point, Mapping) or not set(point) <= set(PENALTY_NAMES):
        raise ValueError(f"A point is a dict that sets some of {', '.join(PENALTY_NAMES)}, not {point!r}.")
    model = copy(template)
    model.__dict__.update(point)
    return model
