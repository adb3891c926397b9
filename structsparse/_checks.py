"""Checks of the arguments that structures, prox operators and estimators share."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def non_negative(name: str, value: Any) -> float:
    if not isinstance(value, (float, int, Real)) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite, non-negative number, not {value!r}.")
    return float(value)


def integer(name: str, value: Any, *, minimum: int, maximum: int = 2**63 - 1) -> int:
    if not isinstance(value, (int, Integral)) or int(value) < minimum:  # the abstract type alone is slow
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    if int(value) > maximum:
        raise ValueError(f"{name} must be at most {maximum}, not {value!r}.")
    return int(value)


def boolean(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_each(name: str, values: ArrayLike, count: int, things: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (count,):
        raise ValueError(f"{name} needs one value for each of the {count} {things}, but has shape {array.shape}.")
    return array


def non_negative_each(name: str, values: ArrayLike, count: int, things: str) -> NDArray[np.float64]:
    array = one_each(name, values, count, things)
    try:
        array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}.") from error
    if (bad := np.flatnonzero(~np.isfinite(array) | (array < 0))).size:
        raise ValueError(f"{name} must be finite and non-negative, but entry {bad[0]} is {array[bad[0]]}.")
    return array


def group_numbers(groups: ArrayLike, count: int, things: str) -> NDArray[np.int32]:
    """Labels of any sortable type, as numbers from 0 without gaps."""
    labels = one_each("groups", groups, count, things)
    if labels.dtype.kind in "iu" and count and labels.min() >= 0 and labels.max() < count:  # needs no sort
        used = np.zeros(labels.max() + 1, bool)
        used[labels] = True
        return (np.cumsum(used, dtype=np.int32) - 1)[labels]
    if labels.dtype.kind in "fO" and (missing := np.flatnonzero(list(map(is_missing, labels.tolist())))).size:
        raise ValueError(f"groups has no label at entry {missing[0]}. Give such a feature a group of its own.")
    try:
        return np.unique(labels, return_inverse=True)[1].astype(np.int32)
    except TypeError as error:
        raise ValueError(f"groups mixes labels that cannot be sorted together: {error}.") from error


def is_missing(label: object) -> bool:
    """None, NaN, or pandas' NA, whose comparisons are neither true nor false."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def by_name(fitted: Any, X: Any) -> Any:
    """A DataFrame's columns in the order of the fit, if it has them all."""
    if not hasattr(X, "columns"):
        return X
    names, columns = list(getattr(fitted, "feature_names_in_", ())), list(X.columns)
    return X[names] if names and names != columns and set(names) <= set(columns) else X
