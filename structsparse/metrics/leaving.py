"""Each measure without each subject in turn, from sums over the others, in about the time of one score."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from structsparse.metrics.inputs import Floats, crossed, ratio
from structsparse.metrics.scores import MEASURES


def without_each(name: str, y: Floats, score: Floats, weight: Floats, subject: NDArray[np.intp]) -> Floats:
    """``subject`` numbers the rows' subjects from 0, and every weight is positive."""

    def mean(values: Any, among: Any = 1) -> Floats:
        return ratio(_others(subject, weight * among * values), _others(subject, weight * among))

    if name == "auc":
        return _auc(score, weight * (1 - y), weight * y, subject)
    if name == "accuracy":
        return mean((score > 0) == y)
    if classes := MEASURES[name].classes:
        return np.mean([mean((score > 0) == y, y == each) for each in classes], axis=0)
    if name == "mae":
        return mean(abs(y - score))
    # Measured from a row that stays, a constant is exactly 0 and a large mean costs no digits.
    a, b = y - y[0], score - score[0]
    variance = mean(a * a) - mean(a) ** 2
    if name == "r2":
        values = 1 - ratio(mean((y - score) ** 2), variance)
    else:
        spread = np.maximum(variance * (mean(b * b) - mean(b) ** 2), 0)
        values = ratio(mean(a * b) - mean(a) * mean(b), np.sqrt(spread))
    values[subject[0]] = MEASURES[name].function(y, score, weight * (subject != subject[0]))
    return values


def _auc(score: Floats, negative: Floats, positive: Floats, subject: NDArray[np.intp]) -> Floats:
    """The pairs that the others' positive rows win, less those that they win against this subject's negative ones."""
    rank = np.unique(score, return_inverse=True)[1]
    own = _below(crossed(subject, rank), positive)  # ranked by subject first, so it ends with the subject's own rows
    own_above = np.cumsum(np.bincount(subject, positive))[subject] - own
    others_above = _below(rank.max() - rank, positive) - own_above
    won = _others(subject, positive * _below(rank, negative)) - np.bincount(subject, negative * others_above)
    return ratio(won, _others(subject, positive) * _others(subject, negative))


def _below(rank: NDArray[np.intp], weight: Floats) -> Floats:
    """For each row, the weight of a lower rank and half of that of its own."""
    at_rank = np.bincount(rank, weight)
    return (np.cumsum(at_rank) - at_rank / 2)[rank]


def _others(subject: NDArray[np.intp], values: Floats) -> Floats:
    """For each subject, the sum over those before and after it. Subtracting from the total would not give exact 0s."""
    sums: Any = np.pad(np.bincount(subject, values), 1)
    return np.cumsum(sums)[:-2] + np.cumsum(sums[::-1])[::-1][2:]
