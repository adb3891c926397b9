"""Intervals and p-values for means over folds, from a jackknife that leaves out one subject at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from structsparse.metrics.inputs import Floats, crossed, numbered, one_predictor, ratio, scored_rows
from structsparse.metrics.leaving import without_each
from structsparse.metrics.scores import MEASURES, Measure

# In cross-validation two subjects meet twice: each is scored by a model that learnt from the other. Held-out scores
# show the two terms as independent. Without a signal they are equal, and the variance is twice what it appears.
_CROSS_VALIDATION_FACTOR = 2


@dataclass(frozen=True)
class Estimate:
    """A mean over folds with its confidence interval. ``n_subjects`` counts those who contribute to it."""

    value: float
    low: float
    high: float
    p_value: float
    standard_error: float
    n_subjects: int


def mean_score(
    measure: str,
    y: ArrayLike,
    score: ArrayLike,
    *,
    fold: ArrayLike | None = None,
    subject: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    cross_validated: bool = True,
    level: float = 0.95,
) -> Estimate:
    """The mean of a measure over the folds where it is defined, and a one-sided test that it is better than chance.

    Each ``fold`` is scored on its own. Rows of one ``subject``, in any folds, are one observation, so with repeated
    cross-validation it is required. By default a subject's rows of one class in one fold weigh 1 together. Give
    ``cross_validated=False`` if no scored row was used to train any of the models.
    """
    spread = _jackknife(measure, y, [score], fold, subject, sample_weight, cross_validated)
    value, error, chance = spread.value, spread.error, MEASURES[measure].chance
    t = _quantile(level, spread.freedom)
    with np.errstate(divide="ignore", invalid="ignore"):
        if MEASURES[measure].classes:
            low, high, statistic = _wilson(value, error, spread.most_trials, t, chance)
        else:
            forward, slope, back = _SCALES[measure]
            centre, width = forward(value), error and error * slope(np.float64(value))
            low, high = back(centre - t * width), back(centre + t * width)
            statistic = (centre - forward(chance)) / width
    return spread.estimate(low, high, special.stdtr(spread.freedom, -statistic))


def score_difference(
    measure: str,
    y: ArrayLike,
    score_a: ArrayLike,
    score_b: ArrayLike,
    *,
    fold: ArrayLike | None = None,
    subject: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    cross_validated: bool = True,
    level: float = 0.95,
) -> Estimate:
    """`mean_score` of ``score_a`` less that of ``score_b`` on the same rows, and a two-sided test that it is 0."""
    spread = _jackknife(measure, y, [score_a, score_b], fold, subject, sample_weight, cross_validated)
    value, error, limit = spread.value, spread.error, np.inf
    if MEASURES[measure].classes:
        # Models that agree on every subject seen may still differ on the next: allow for one who does.
        error, limit = np.maximum(error, 1 / np.sqrt(spread.most_trials * spread.n_subjects)), 1
    low, high = np.clip(value + np.array([-1, 1]) * _quantile(level, spread.freedom) * error, -limit, limit)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = 0 if value == 0 else np.divide(abs(value), error)
    return spread.estimate(low, high, 2 * special.stdtr(spread.freedom, -statistic))


# Scales on which a score is nearer to normal and has no bound: the rising map, its slope and its inverse.
_SCALES: dict[str, Any] = {
    "r2": (lambda v: -np.log1p(-v), lambda v: 1 / (1 - v), lambda z: -np.expm1(-z)),
    "mae": (np.log, lambda v: 1 / v, np.exp),
    "correlation": (lambda v: np.arctanh(np.clip(v, -1, 1)), lambda v: 1 / abs(1 - v**2), np.tanh),
}


@dataclass(frozen=True)
class _Spread:
    value: float
    error: float
    freedom: float
    most_trials: float  # the independent trials that a share of these subjects can be worth
    n_subjects: int

    def estimate(self, low: float, high: float, p_value: float) -> Estimate:
        return Estimate(self.value, float(low), float(high), float(p_value), self.error, self.n_subjects)


def _jackknife(
    name: str,
    y: ArrayLike,
    scores: list[ArrayLike],
    fold: ArrayLike | None,
    subject: ArrayLike | None,
    sample_weight: ArrayLike | None,
    cross_validated: bool,
) -> _Spread:
    """The spread of one model's mean over folds, or of the first's less the second's."""
    if name not in MEASURES:
        raise ValueError(f"Unknown measure {name!r}. Choose from {', '.join(MEASURES)}.")
    measure, checked = MEASURES[name], [scored_rows(y, score, sample_weight) for score in scores]
    for _, score, weight in checked:
        one_predictor(score, weight)
    y, stack, sign = checked[0][0], np.array([each[1] for each in checked]), np.array([1, -1])[: len(scores)]
    rows = np.arange(len(y))
    fold, subject = numbered("fold", fold, 0 * rows), numbered("subject", subject, rows)
    unit = crossed(subject, (y == 1).astype(np.intp)) if measure.classes else subject
    if sample_weight is None:
        cell = crossed(unit, fold)
        weight = 1 / np.bincount(cell)[cell]

    folds = [np.flatnonzero((fold == each) & (weight > 0)) for each in np.unique(fold)]
    values = np.array([sign @ measure.function(y[at], stack[:, at], weight[at]) for at in folds])
    folds, values = [folds[k] for k in np.flatnonzero(~np.isnan(values))], values[~np.isnan(values)]
    if not folds:
        return _Spread(np.nan, np.nan, np.nan, np.nan, 0)

    shift, share = np.zeros(len(y)), np.zeros(len(y))  # each subject's effect on the mean; each row's part in it
    for k, at in enumerate(folds):
        present, member = np.unique(subject[at], return_inverse=True)
        without = sign @ [without_each(name, y[at], score[at], weight[at], member) for score in stack]
        # A fold that is undefined without a subject leaves the mean to the other folds.
        others = ratio(values.sum() - values[k], len(folds) - 1)
        shift[present] += (np.where(np.isnan(without), others, without) - values[k]) / len(folds)
        share[at] = _shares(measure, y[at], weight[at]) / len(folds)

    factor = _CROSS_VALIDATION_FACTOR if cross_validated else 1
    part = np.bincount(subject, share)
    n_subjects = int(np.count_nonzero(part))
    variance = factor * (shift @ shift) * (n_subjects - 1) / n_subjects
    trials = 1 / (np.bincount(unit, share) ** 2).sum()  # Kish's effective number
    return _Spread(
        float(values.mean()), float(variance**0.5), float(1 / (part @ part) - 1), trials / factor, n_subjects
    )


def _shares(measure: Measure, y: Floats, weight: Floats) -> Floats:
    """Each row's part in one fold's score."""
    if not measure.classes or measure is MEASURES["accuracy"]:
        return weight / weight.sum()
    return np.mean([weight * (y == each) / weight[y == each].sum() for each in measure.classes], axis=0)


def _wilson(value: float, error: float, most_trials: float, t: float, chance: float) -> tuple[float, float, float]:
    """Wilson's interval and statistic, for the number of trials that gives this variance. It never has width 0."""
    spread = value * (1 - value)
    trials = most_trials if spread <= 0 else np.minimum(np.divide(spread, error**2), most_trials)
    centre, half = value + t**2 / (2 * trials), t * np.sqrt(spread / trials + (t / (2 * trials)) ** 2)
    low, high = np.clip(np.array([centre - half, centre + half]) / (1 + t**2 / trials), [0, value], [value, 1])
    return low, high, (value - chance) * np.sqrt(trials / (chance * (1 - chance)))


def _quantile(level: float, freedom: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    return special.stdtrit(freedom, (1 + level) / 2)
