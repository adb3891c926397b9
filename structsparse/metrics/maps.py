"""How alike weight maps are. Features are the last axis; a map that is empty or constant has no correlation."""

from collections.abc import Collection, Hashable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structsparse._checks import one_each
from structsparse._wording import listed
from structsparse.metrics.inputs import Floats, ratio

_CACHED_VALUES = 1 << 16


class Selection(NamedTuple):
    """For each feature, the share of maps in which its weight is not 0, above 0 and below 0."""

    frequency: Floats
    positive: Floats
    negative: Floats


def r_beta(maps: ArrayLike) -> float:
    """The plain mean of the correlations between pairs of maps (de Pierrefeu et al.). See `why_undefined` for a NaN."""
    return _mean_correlation(_checked(maps, "maps"))


def why_undefined(maps: ArrayLike, names: Sequence[str] | None = None) -> str | None:
    """Why `r_beta` of these maps is NaN, or None if it is not."""
    maps = _checked(maps, "maps")
    labels = one_each("names", range(len(maps)) if names is None else names, len(maps), "maps")
    if len(maps) < 2:
        return "there are fewer than two maps"
    for state, flagged in (("empty", ~maps.any(axis=1)), ("the same at every feature", np.ptp(maps, axis=1) == 0)):
        if named := list(map(repr, labels[flagged].tolist())):
            return f"the maps of {listed(named)} are {state}" if named[1:] else f"the map of {named[0]} is {state}"
    return None


def map_correlations(maps: ArrayLike) -> Floats:
    """The matrix of correlations between maps."""
    unit = _standardised(_checked(maps, "maps"))
    return np.clip(unit @ unit.T, -1, 1)


def map_correlation(a: ArrayLike, b: ArrayLike) -> Any:
    """The correlation of two maps, or of each pair along the leading axes of two stacks of maps."""
    a, b = np.broadcast_arrays(a, b)
    if a.ndim > 2:
        return np.array([map_correlation(*pair) for pair in zip(a, b, strict=True)])
    value = np.clip(np.vecdot(_standardised(a), _standardised(b)), -1, 1)
    return value if value.ndim else float(value)


def horizontal_consistency(maps: ArrayLike) -> Floats:
    """For each bootstrap, the mean correlation between the maps of different subsets of cohorts (Cao et al.).

    ``maps`` is bootstraps x subsets x features, for the subsets of one size.
    """
    return np.array([_mean_correlation(each) for each in _checked(maps, "bootstraps", "subsets")])


def vertical_consistency(maps: ArrayLike, full: ArrayLike) -> Floats:
    """For each bootstrap, the mean correlation of the subsets' maps with that of all cohorts (Cao et al.).

    ``maps`` is bootstraps x subsets x features, for the subsets of one size, and ``full`` is bootstraps x features.
    """
    maps, full = _checked(maps, "bootstraps", "subsets"), _checked(full, "bootstraps")
    if full.shape != maps.shape[::2]:
        raise ValueError(f"full must have shape {maps.shape[::2]}, a map for each bootstrap, but has {full.shape}.")
    return np.array([(_standardised(own) @ _standardised(whole)).mean() for own, whole in zip(maps, full, strict=True)])


def stability(maps: ArrayLike) -> Floats:
    """For each subset of cohorts, the mean correlation between its maps in different bootstraps (Cao et al.).

    ``maps`` is bootstraps x subsets x features.
    """
    return horizontal_consistency(_checked(maps, "bootstraps", "subsets").swapaxes(0, 1))


def success_rate(a: ArrayLike, b: ArrayLike) -> float:
    """The share of cases in which ``a`` is strictly above ``b`` (Cao et al.). Undefined if any value is."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    if a.shape != b.shape:
        raise ValueError(f"a and b must be paired, but have shapes {a.shape} and {b.shape}.")
    return np.nan if np.isnan([a, b]).any() else ratio((a > b).sum(), a.size)


def disjoint_stability(maps: ArrayLike, sites: Sequence[Collection[Hashable]]) -> float:
    """The mean correlation over the pairs of maps whose training ``sites`` do not overlap."""
    correlations = map_correlations(maps)
    if len(sites) != len(correlations) or any(isinstance(each, str) for each in sites):
        raise ValueError(f"sites needs a list of training sites for each of the {len(correlations)} maps.")
    pairs = combinations(enumerate(map(set, sites)), 2)
    values = [correlations[i, j] for (i, first), (j, second) in pairs if first.isdisjoint(second)]
    return ratio(sum(values), len(values))


def dice(maps: ArrayLike) -> float:
    """The mean over pairs of maps of ``2 |A & B| / (|A| + |B|)``, for their supports. Undefined for two empty maps."""
    support = (_checked(maps, "maps") != 0).astype(np.float64)
    shared = support @ support.T
    i, j = np.triu_indices(len(support), 1)
    return ratio(ratio(2 * shared[i, j], shared[i, i] + shared[j, j]).sum(), len(i))


def selection_frequency(maps: ArrayLike) -> Selection:
    """How often each feature is selected, and with which sign."""
    maps = _checked(maps, "maps")
    positive, negative = np.count_nonzero(maps > 0, axis=0), np.count_nonzero(maps < 0, axis=0)
    return Selection(*(ratio(count, len(maps)) for count in (positive + negative, positive, negative)))


def _mean_correlation(maps: NDArray[Any]) -> float:
    """Over m unit vectors, the products of different ones sum to |their sum|^2 - m, so no pair need be formed."""
    total, count, step = np.zeros(maps.shape[1]), len(maps), 1 + _CACHED_VALUES // maps.shape[1]
    for first in range(0, count, step):
        total += _standardised(maps[first : first + step]).sum(axis=0)
    return float(np.clip(ratio(total @ total - count, count * (count - 1)), -1, 1))


def _standardised(maps: NDArray[Any]) -> Floats:
    """Centred and of length 1. Taking off the first weight makes a constant map exactly 0, and so NaN."""
    unit = np.subtract(maps, maps[..., :1], dtype=np.float64)
    unit -= unit.mean(axis=-1, keepdims=True)
    unit *= ratio(1, np.sqrt(np.vecdot(unit, unit))[..., None])
    return unit


def _checked(maps: ArrayLike, *axes: str) -> NDArray[Any]:
    maps = np.asarray(maps)
    maps = maps if maps.dtype.kind == "f" else maps.astype(np.float64)
    if maps.ndim != len(axes) + 1 or not maps.shape[-1]:
        raise ValueError(f"Expected an array of {' x '.join(axes)} x features, but got shape {maps.shape}.")
    if not all(np.isfinite(each).all() for each in maps):
        raise ValueError("Maps must be finite. Pass only the weights inside the mask.")
    return maps
