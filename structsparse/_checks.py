"""Checks of the arguments that structures, prox operators and estimators share."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def non_negative(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite, non-negative number, not {value!r}.")
    return float(value)


def integer(name: str, value: Any, *, minimum: int) -> int:
    if not isinstance(value, Integral) or not minimum <= int(value) < 2**63:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)


def one_each(name: str, values: ArrayLike, count: int, things: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (count,):
        raise ValueError(f"{name} needs one value for each of the {count} {things}, but has shape {array.shape}.")
    return array


def non_negative_each(name: str, values: ArrayLike, count: int, things: str) -> NDArray[np.float64]:
    array = one_each(name, values, count, things).astype(np.float64)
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
    if labels.dtype.kind in "fO" and (missing := np.flatnonzero([x is None or x != x for x in labels.tolist()])).size:
        raise ValueError(f"groups has no label at entry {missing[0]}. Give such a feature a group of its own.")
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)
