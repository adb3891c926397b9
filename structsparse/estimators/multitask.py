"""Linear models with weights for each task, and penalties that tie the tasks together."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from structsparse._native import core
from structsparse._wording import listed
from structsparse.estimators.base import LinearModel
from structsparse.estimators.labels import class_targets, likeliest, probabilities, real_targets
from structsparse.estimators.tasks import TaskGraph, TaskLayout, distinct_tasks, task_labels, task_numbers
from structsparse.estimators.training import TrainingSet
from structsparse.estimators.unpenalised import Floats


class MultiTaskModel(LinearModel):
    """The base of `MultiTaskClassifier` and `MultiTaskRegressor`."""

    _solvers = ("auto", "admm", "fista")
    __metadata_request__fit: ClassVar = {"task": True}
    __metadata_request__score: ClassVar = {"task": False}

    def __init__(
        self,
        *,
        l1: float = 0.0,
        l2: float | None = None,
        l21: float = 0.0,
        net: float = 0.0,
        trace: float = 0.0,
        task_graph: TaskGraph | None = None,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.l1 = l1
        self.l2 = l2
        self.l21 = l21
        self.net = net
        self.trace = trace
        self.task_graph = task_graph
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: ArrayLike, task: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Minimise the objective until the duality gap is at most ``tol`` times its value.

        ``task`` has a hashable label for each row. Without it, all rows are one task.
        """
        return self._fit(X, y, task=task, sample_weight=sample_weight)

    def _targets(self, y: NDArray[Any], weights: Floats, task: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """One row of targets, and the samples' weights in the loss."""
        raise NotImplementedError

    def _training_set(self, X: Any, y: Any, sample_weight: ArrayLike | None = None, task: Any = None) -> TrainingSet:
        shape: Any = np.shape(y) if isinstance(y, list) else getattr(y, "shape", ())
        if len(shape) == 2 and shape[1] > 1:
            raise ValueError(
                "Stack the tasks' rows: X of shape (samples, features), y of shape (samples,), and task= with each "
                f"row's label. Received X of shape {np.shape(X)} and y of shape {shape}."
            )
        X, y, weights = self._checked(X, y, sample_weight)
        labels = task_labels([0] * len(X) if task is None else task, len(X))
        self.tasks_ = distinct_tasks(labels)
        numbers = task_numbers(labels, self.tasks_)
        if weightless := self.tasks_[np.bincount(numbers, weights) == 0].tolist():
            raise ValueError(
                f"Every sample_weight is zero in task {listed(map(repr, weightless))}. Leave out its rows."
            )
        targets, weights = self._targets(y, weights, numbers)
        if (np.diff(numbers) < 0).any():  # the core reads each task's rows as one block
            order = np.argsort(numbers, kind="stable")
            X, targets, weights = X[order], targets[:, order], weights[order]
        starts = [0, *np.bincount(numbers).cumsum().tolist()]
        layout = TaskLayout(X.shape[1], self.tasks_, starts, self.task_graph)
        return TrainingSet(X, self._loss, targets, weights, starts, layout, self.fit_intercept)

    def _decisions(self, X: ArrayLike, task: Any) -> Floats:
        check_is_fitted(self)
        if task is None:
            return self._scores(X, self.coef_.mean(axis=0))[0] + self.intercept_.mean()
        scores = self._scores(X)
        numbers = task_numbers(task_labels(task, scores.shape[1]), self.tasks_)
        return scores[numbers, np.arange(len(numbers))] + self.intercept_[numbers]


class MultiTaskClassifier(ClassifierMixin, MultiTaskModel):
    """Binary logistic regression across cohorts, solved to a certified optimum.

    Each task ``t`` has its own rows, weights ``w_t`` and unpenalised intercept ``b_t``. With sample weights ``s``
    scaled to sum to 1 in each task, it minimises::

        sum_t sum_{i in t} s_i log(1 + exp(-y_i (x_i.w_t + b_t))) + l1 |W|_1 + l2/2 |W|^2
            + l21 sum_j |W_.j|_2 + net sum_t |w_t - mean(w)|^2 + trace |W|_*

    X is not rescaled. It is copied if its rows are not already in the order of ``tasks_``.

    Parameters
    ----------
    l1, l21, net, trace : float, default=0
        Strengths of the penalties, in any mix.
    l2 : float, default=None
        Strength of the ridge. None is 0.01 if there is no other penalty, and 0 otherwise.
    task_graph : dict or list, default=None
        Pairs of task labels, or a dict from such pairs to weights ``a``. It makes the net term
        ``net sum_{s~t} a_st |w_s - w_t|^2``. Edges to tasks that the training rows lack are left out.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights. "balanced" gives both classes the same total within each task.
    solver : {"auto", "admm", "fista"}, default="auto"
        Each solves every mix. "auto" is a Newton method where that applies, and "admm" elsewhere.
    tol, max_iter, warm_start, n_threads
        As in `StructuredClassifier`.

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
        The labels, sorted if they can be.
    coef_ : ndarray of shape (n_tasks, n_features)
        Positive weights favour ``classes_[1]``. The model's one map is the mean of the rows.
    intercept_ : ndarray of shape (n_tasks,)
    classes_, objective_, dual_gap_, n_iter_, converged_
        As in `StructuredClassifier`.
    """

    _loss = core.LossKind.logistic

    def __init__(
        self,
        *,
        l1: float = 0.0,
        l2: float | None = None,
        l21: float = 0.0,
        net: float = 0.0,
        trace: float = 0.0,
        task_graph: TaskGraph | None = None,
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
            l21=l21,
            net=net,
            trace=trace,
            task_graph=task_graph,
            fit_intercept=fit_intercept,
            solver=solver,
            tol=tol,
            max_iter=max_iter,
            warm_start=warm_start,
            n_threads=n_threads,
        )
        self.class_weight = class_weight

    def decision_function(self, X: ArrayLike, task: Any = None) -> Floats:
        """Log-odds of ``classes_[1]`` under each row's own task, or their mean over the tasks if ``task`` is None."""
        return self._decisions(X, task)

    def predict(self, X: ArrayLike, task: Any = None) -> NDArray[Any]:
        """The more probable class of each row."""
        scores = self._decisions(X, task)
        return likeliest(self.classes_, scores)

    def predict_proba(self, X: ArrayLike, task: Any = None) -> Floats:
        """A column per class."""
        return probabilities(self._decisions(X, task))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, task: Any = None) -> float:
        """The accuracy of `predict`."""
        return accuracy_score(y, self.predict(X, task), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _targets(self, y: NDArray[Any], weights: Floats, task: NDArray[np.intp]) -> tuple[Floats, Floats]:
        self.classes_, targets, weights = class_targets(y, weights, self.class_weight, task)
        names = self.tasks_.tolist()
        if len(self.classes_) > 2:
            found = listed(f"{name!r} has {np.unique(y[task == t]).tolist()}" for t, name in enumerate(names))
            raise ValueError(f"Only binary classification is supported. Code every task's two classes alike: {found}.")
        lacking = np.minimum(*(np.bincount(task, weights * (targets[0] == sign)) for sign in (-1, 1))) == 0
        if lacking.any():
            raise ValueError(
                f"Only one class has any weight in task {listed(map(repr, self.tasks_[lacking].tolist()))}, so its "
                "intercept has no optimum. Leave out its rows; they can still be predicted."
            )
        return targets, weights


class MultiTaskRegressor(RegressorMixin, MultiTaskModel):
    """Least squares across cohorts, solved to a certified optimum.

    The objective, parameters and attributes are `MultiTaskClassifier`'s, with the loss ``(y_i - x_i.w_t - b_t)^2 / 2``
    and without ``class_weight``.
    """

    _loss = core.LossKind.squared

    def predict(self, X: ArrayLike, task: Any = None) -> Floats:
        """The fitted value under each row's own task, or the mean over the tasks if ``task`` is None."""
        return self._decisions(X, task)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, task: Any = None) -> float:
        """The R squared of `predict`."""
        return r2_score(y, self.predict(X, task), sample_weight=sample_weight)

    def _targets(self, y: NDArray[Any], weights: Floats, task: NDArray[np.intp]) -> tuple[Floats, Floats]:
        return real_targets(y), weights
