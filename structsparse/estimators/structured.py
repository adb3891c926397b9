"""Linear models with l1, ridge, total-variation, GraphNet and group penalties."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from structsparse._checks import non_negative
from structsparse._native import core
from structsparse.estimators.base import StructuredModel
from structsparse.estimators.training import Fit
from structsparse.estimators.unpenalised import Floats
from structsparse.structures import Structure


class StructuredClassifier(ClassifierMixin, StructuredModel):
    """Logistic regression with structured sparsity, solved to a certified optimum.

    Minimises, over weights ``w`` and an unpenalised intercept ``b``, with sample weights ``s`` scaled to sum to 1::

        sum_i s_i log(1 + exp(-y_i (x_i.w + b))) + l1 |w|_1 + l2/2 |w|^2
            + tv TV(w) + graphnet sum_{u~v} (w_u - w_v)^2 + group sum_g |w_g|_2

    More than two classes are fitted one against the rest. X is not rescaled.

    Parameters
    ----------
    l1, tv, graphnet, group : float, default=0
        Strengths of the penalties, in any mix.
    l2 : float, default=None
        Strength of the ridge. None is 0.01 if there is no other penalty, and 0 otherwise.
    structure : Grid, Mesh or Graph, default=None
        The penalised features' neighbours, for ``tv`` and ``graphnet``.
    groups : array-like, default=None
        Each penalised feature's group label, for ``group``.
    n_covariates : int, default=0
        Leading columns of X that are not penalised, and not part of the structure, groups or factors.
    penalty_factor : array-like, default=None
        Multiplies each penalised feature's l1, l2 and group terms. With ``group`` it is equal within a group.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights. "balanced" gives every class the same total.
    solver : {"auto", "admm", "fista", "conesta"}, default="auto"
        Each solves every mix. "auto" is "admm" unless X has over 4,096 of both rows and columns.
    tol : float, default=1e-4
        Stop once ``dual_gap_ <= tol * objective_``.
    max_iter : int, default=None
        None is 5,000 for "admm", 100,000 for "fista" and 1,000,000 for "conesta". Reaching it warns.
    warm_start : bool, default=False
        Start from the previous fit.
    n_threads : int, default=None
        None uses every core.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features), or (n_classes, n_features) for more than two classes
        With two classes, positive weights favour ``classes_[1]``.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray
        The classes that have positive weight.
    objective_, dual_gap_ : float
        The objective, and a bound on its distance from the minimum. Sums over classes if there are more than two.
    n_iter_ : int
    converged_ : bool
    """

    _loss = core.LossKind.logistic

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
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            l1=l1,
            l2=l2,
            tv=tv,
            graphnet=graphnet,
            group=group,
            structure=structure,
            groups=groups,
            n_covariates=n_covariates,
            penalty_factor=penalty_factor,
            fit_intercept=fit_intercept,
            solver=solver,
            tol=tol,
            max_iter=max_iter,
            warm_start=warm_start,
            n_threads=n_threads,
        )
        self.class_weight = class_weight

    def decision_function(self, X: ArrayLike) -> Floats:
        """Log-odds of ``classes_[1]``, or a column per class if there are more than two."""
        scores = self._scores(X).T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class of each row."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """A column per class. Probabilities of one class against the rest are scaled to sum to 1."""
        scores = self.decision_function(X)
        return expit(np.column_stack([-scores, scores])) if scores.ndim == 1 else softmax(log_expit(scores), axis=1)

    def _targets(self, y: NDArray[Any], weights: Floats) -> tuple[Floats, Floats]:
        check_classification_targets(y)
        classes, numbers = np.unique(y, return_inverse=True)
        weights = weights * self._class_weights(classes.tolist(), np.bincount(numbers, weights))[numbers]
        present = np.flatnonzero(np.bincount(numbers, weights))
        self.classes_: NDArray[Any] = classes[present]
        if len(present) < 2:
            found = f"only one class, {self.classes_.tolist()[0]!r}," if len(present) else "no class"
            weighted = "among rows with a positive sample_weight and class_weight"
            raise ValueError(f"A classifier needs two classes, but y has {found} {weighted}.")
        positive = present[1:] if len(present) == 2 else present
        return np.where(numbers == positive[:, None], 1.0, -1.0), weights

    def _class_weights(self, classes: list[Any], totals: NDArray[Any]) -> Floats:
        given = {} if self.class_weight is None else self.class_weight
        if isinstance(given, Mapping):
            # A fold may lack a class, so a stray key is a mistake only if a class then goes without.
            if (stray := [key for key in given if key not in classes]) and not set(classes) <= set(given):
                raise ValueError(f"class_weight names {stray}, but the classes are {classes}.")
            factors = np.array([non_negative("class_weight", given.get(label, 1)) for label in classes])
            return factors / (factors.max() or 1)
        if not isinstance(given, str) or given != "balanced":
            raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {given!r}.")
        return 1 / np.where(totals > 0, totals, 1)


class StructuredRegressor(RegressorMixin, StructuredModel):
    """Least squares with structured sparsity, solved to a certified optimum.

    The objective, parameters and attributes are `StructuredClassifier`'s, with the loss ``(y_i - x_i.w - b)^2 / 2`` and
    without ``class_weight``. ``coef_`` has shape (n_features,) and ``intercept_`` is a float.
    """

    _loss = core.LossKind.squared

    def predict(self, X: ArrayLike) -> Floats:
        """The fitted value of each row."""
        return self._scores(X)[0] + self.intercept_

    def _targets(self, y: NDArray[Any], weights: Floats) -> tuple[Floats, Floats]:
        targets = y.astype(np.float64)
        assert_all_finite(targets, input_name="y")
        return targets[None], weights

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.coef_, self.intercept_ = fit.coefs[0], float(fit.intercepts[0])
