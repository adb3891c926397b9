"""Scores of a two-class predictor, and the stability of its maps. A measure that is undefined is NaN."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["accuracy", "auc", "balanced_accuracy", "r_beta", "sensitivity", "specificity"]


def auc(y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The chance that a positive row (``y`` = 1) scores above a negative one (``y`` = 0), ties counting half."""
    positive, score, weight = _checked(y, score, sample_weight)
    pairs = weight[positive].sum() * weight[~positive].sum()
    if pairs == 0:
        return np.nan
    order = np.argsort(score[~positive])
    negatives = score[~positive][order]
    weight_below = np.concatenate([[0], np.cumsum(weight[~positive][order])])
    beaten = weight_below[np.searchsorted(negatives, score[positive], "left")]
    beaten_or_tied = weight_below[np.searchsorted(negatives, score[positive], "right")]
    return float(weight[positive] @ (beaten + beaten_or_tied) / (2 * pairs))


def sensitivity(y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of positive rows that score above 0."""
    positive, score, weight = _checked(y, score, sample_weight)
    return _share(score > 0, weight * positive)


def specificity(y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of negative rows that score 0 or less."""
    positive, score, weight = _checked(y, score, sample_weight)
    return _share(score <= 0, weight * ~positive)


def balanced_accuracy(y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The mean of sensitivity and specificity."""
    return (sensitivity(y, score, sample_weight) + specificity(y, score, sample_weight)) / 2


def accuracy(y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of rows whose score is on their class's side of 0."""
    positive, score, weight = _checked(y, score, sample_weight)
    return _share((score > 0) == positive, weight)


def r_beta(maps: ArrayLike) -> float:
    """The mean correlation between pairs of weight maps, given as rows. Undefined if a map is empty or constant."""
    maps = np.asarray(maps, np.float64)
    if maps.ndim != 2:
        raise ValueError(f"maps must have one row per map and one column per feature, but has shape {maps.shape}.")
    if len(maps) < 2 or (np.ptp(maps, axis=1) == 0).any():
        return np.nan
    return float(np.corrcoef(maps)[np.triu_indices(len(maps), 1)].mean())


def _share(hit: NDArray[np.bool_], weight: NDArray[np.float64]) -> float:
    return float(weight[hit].sum() / weight.sum()) if weight.any() else np.nan


def _checked(
    y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[NDArray[np.bool_], NDArray[np.float64], NDArray[np.float64]]:
    y, score = np.asarray(y), np.asarray(score, np.float64)
    weight = np.ones(y.shape) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if y.ndim != 1 or not y.shape == score.shape == weight.shape:
        raise ValueError(
            f"y, score and weights must be equally long vectors: {y.shape}, {score.shape}, {weight.shape}."
        )
    if not ((y == 0) | (y == 1)).all():
        raise ValueError("y must be 1 or True for the positive class, and 0 or False for the negative one.")
    if np.isnan(score).any() or not (weight >= 0).all():
        raise ValueError("Scores must not be NaN, and weights must be 0 or more.")
    return y == 1, score, weight
