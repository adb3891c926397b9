"""Linear models with l1, ridge, total-variation, GraphNet and group penalties."""

from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from structsparse._checks import integer
from structsparse._native import core
from structsparse.estimators.base import LinearModel
from structsparse.estimators.labels import class_targets, likeliest, probabilities, real_targets
from structsparse.estimators.penalties import FeatureLayout
from structsparse.estimators.training import Fit, TrainingSet
from structsparse.estimators.unpenalised import Floats
from structsparse.structures import Structure


class StructuredModel(LinearModel):
    """The base of `StructuredClassifier` and `StructuredRegressor`."""

    _solvers = ("auto", "admm", "fista", "conesta")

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
        return self._fit(X, y, sample_weight=sample_weight)

    def _targets(self, y: NDArray[Any], weights: Floats) -> tuple[Floats, Floats]:
        """A row of targets per model, and the samples' weights in the loss."""
        raise NotImplementedError

    def _training_set(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> TrainingSet:
        X, y, weights = self._checked(X, y, sample_weight)
        n_columns = X.shape[1]
        if integer("n_covariates", self.n_covariates, minimum=0) >= n_columns:
            raise ValueError(f"n_covariates={self.n_covariates} leaves none of the {n_columns} columns to penalise.")
        source = f"X after its {self.n_covariates} covariates" if self.n_covariates else "X"
        layout = FeatureLayout(n_columns - self.n_covariates, self.structure, self.groups, self.penalty_factor, source)
        return TrainingSet(X, self._loss, *self._targets(y, weights), [0, len(X)], layout, self.fit_intercept)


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
        Each solves every mix. "auto" is a Newton method for the lasso, the elastic net and a ridge on wide X, and
        "admm" for the rest, unless X has over 4,096 of both rows and columns.
    tol : float, default=1e-4
        Stop once ``dual_gap_ <= tol * objective_``.
    max_iter : int, default=None
        None is 5,000 for "admm", 100,000 for "fista" and 1,000,000 for "conesta". Reaching it warns.
    warm_start : bool, default=False
        Start from the previous fit, unless its penalty was over 20 times weaker.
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
        return likeliest(self.classes_, scores)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """A column per class. Probabilities of one class against the rest are scaled to sum to 1."""
        return probabilities(self.decision_function(X))

    def _targets(self, y: NDArray[Any], weights: Floats) -> tuple[Floats, Floats]:
        self.classes_, targets, weights = class_targets(y, weights, self.class_weight)
        return targets, weights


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
        return real_targets(y), weights

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.coef_, self.intercept_ = fit.coefs[0], float(fit.intercepts[0])
