"""From labels to the targets and weights of a loss, and from scores back to labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, softmax
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from structsparse._checks import non_negative
from structsparse.estimators.unpenalised import Floats


def real_targets(y: NDArray[Any]) -> Floats:
    targets = y.astype(np.float64)
    if not np.isfinite(targets).all():
        assert_all_finite(targets, input_name="y")
    return targets[None]


def class_targets(
    y: NDArray[Any], weights: Floats, class_weight: object, task: NDArray[np.intp] | int = 0
) -> tuple[NDArray[Any], Floats, Floats]:
    """The classes that have weight, a row of signs for each model, and the weights times the classes'."""
    classes = _classes(y)
    numbers = classes.searchsorted(y)
    if isinstance(class_weight, str) and class_weight == "balanced":
        cells = task * len(classes) + numbers
        totals = np.bincount(cells, weights)
        weights = weights / np.where(totals > 0, totals, 1)[cells]
    elif class_weight is not None:
        weights = weights * _factors(classes.tolist(), class_weight)[numbers]
    (present,) = np.bincount(numbers, weights).nonzero()
    if len(present) < 2:
        found = f"only one class, {classes[present].tolist()[0]!r}," if len(present) else "no class"
        weighted = "among rows with a positive sample_weight and class_weight"
        raise ValueError(f"A classifier needs two classes, but y has {found} {weighted}.")
    positive = present[1:] if len(present) == 2 else present
    return classes[present], np.where(numbers == positive[:, None], 1.0, -1.0), weights


def _classes(y: NDArray[Any]) -> NDArray[Any]:
    """Two small whole numbers are spared scikit-learn's check, which takes as long as a small fit."""
    classes = np.unique(y) if y.dtype.kind in "biuf" else None
    if classes is None or len(classes) > 2 or any(label % 1 or abs(label) > 2**31 for label in classes.tolist()):
        check_classification_targets(y)
    return np.unique(y) if classes is None else classes


def _factors(classes: list[Any], given: object) -> Floats:
    if not isinstance(given, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {given!r}.")
    # A fold may lack a class, so a stray key is a mistake only if a class then goes without.
    if (stray := [key for key in given if key not in classes]) and not set(classes) <= set(given):
        raise ValueError(f"class_weight names {stray}, but the classes are {classes}.")
    factors = np.array([non_negative("class_weight", given.get(label, 1)) for label in classes])
    return factors / (factors.max() or 1)


def likeliest(classes: NDArray[Any], scores: Floats) -> NDArray[Any]:
    return classes[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


def probabilities(scores: Floats) -> Floats:
    return expit(np.column_stack([-scores, scores])) if scores.ndim == 1 else softmax(log_expit(scores), axis=1)
