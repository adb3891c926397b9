import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn import metrics as reference

from structsparse import metrics


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_match_scikit_learn_with_ties(weighted):
    rng = np.random.default_rng(0)
    y = rng.random(80) < 0.3
    score = np.round(y + rng.standard_normal(80))
    weight = rng.random(80) if weighted else None
    expected = {
        metrics.auc: reference.roc_auc_score(y, score, sample_weight=weight),
        metrics.accuracy: reference.accuracy_score(y, score > 0, sample_weight=weight),
        metrics.balanced_accuracy: reference.balanced_accuracy_score(y, score > 0, sample_weight=weight),
        metrics.sensitivity: reference.recall_score(y, score > 0, sample_weight=weight),
        metrics.specificity: reference.recall_score(~y, score <= 0, sample_weight=weight),
    }
    for measure, value in expected.items():
        assert measure(y, score, weight) == pytest.approx(value, abs=1e-12)


def test_auc_is_never_flipped():
    assert metrics.auc([1, 1, 0, 0], [0, 2, 1, 3]) == 0.25


def test_one_class_leaves_only_its_own_rate_defined():
    y, score = [1, 1, 1, 1], [1, 2, 3, -1]
    assert metrics.sensitivity(y, score) == 0.75
    assert np.isnan([metrics.auc(y, score), metrics.specificity(y, score), metrics.balanced_accuracy(y, score)]).all()


def test_r_beta_is_the_mean_pairwise_correlation_and_undefined_for_an_empty_map():
    a, b, c = np.random.default_rng(0).standard_normal((3, 50)) + np.arange(50) / 20
    assert metrics.r_beta([a, b, c]) == pytest.approx((pearsonr(a, b)[0] + pearsonr(a, c)[0] + pearsonr(b, c)[0]) / 3)
    assert np.isnan(metrics.r_beta([a, b, 0 * c]))


@pytest.mark.parametrize(
    ("y", "score", "message"),
    [([1, 2], [0, 1], "positive class"), ([0, 1], [0, 1, 2], "equally long"), ([0, 1], [0, np.nan], "NaN")],
)
def test_bad_input_is_named(y, score, message):
    with pytest.raises(ValueError, match=message):
        metrics.auc(y, score)
