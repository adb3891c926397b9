from collections import Counter
from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from structsparse import metrics
from structsparse.metrics.leaving import without_each


def predictions(n=60):
    rng = np.random.default_rng(0)
    y = np.arange(n) % 2
    return y, *(y + rng.standard_normal(n) + rng.standard_normal((2, n)))


def test_errors_of_the_auc_approach_delongs():
    y, a, b = predictions(1000)
    wins_a, wins_b = ((score[y == 1, None] > score[y == 0]).astype(float) for score in (a, b))

    def delong(wins):
        return np.sqrt((wins.mean(axis=0).var(ddof=1) + wins.mean(axis=1).var(ddof=1)) / 500)

    single = metrics.mean_score("auc", y, a, cross_validated=False)
    paired = metrics.score_difference("auc", y, a, b, cross_validated=False)
    assert [single.value, paired.value] == pytest.approx([wins_a.mean(), (wins_a - wins_b).mean()])
    assert [single.standard_error, paired.standard_error] == pytest.approx(
        [delong(wins_a), delong(wins_a - wins_b)], rel=1 / 500
    )


def test_a_difference_of_mean_errors_is_the_paired_t_test():
    y, a, b = predictions()
    found = metrics.score_difference("mae", y, a, b, cross_validated=False, level=0.9)
    expected = stats.ttest_rel(abs(a - y), abs(b - y))
    assert [found.low, found.high, found.p_value] == pytest.approx(
        [*expected.confidence_interval(0.9), expected.pvalue]
    )


@pytest.mark.parametrize("correct", [4000, 3990, 2000])
def test_an_accuracy_gets_wilsons_interval_even_if_perfect(correct):
    found = metrics.mean_score("accuracy", np.ones(4000), np.arange(4000) < correct, cross_validated=False)
    expected = stats.binomtest(correct, 4000).proportion_ci(method="wilson")
    assert [found.low, found.high] == pytest.approx(list(expected), abs=2e-5)  # t and n - 1 against z and n


def test_a_correlations_interval_approaches_fishers():
    a, b = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 1000).T
    found = metrics.mean_score("correlation", a, b, cross_validated=False)
    assert [found.low, found.high] == pytest.approx(list(stats.pearsonr(a, b).confidence_interval()), abs=0.005)


@pytest.mark.parametrize("name", metrics.MEASURES)
def test_copies_of_a_subject_and_repeats_of_the_folds_add_no_certainty(name):
    y, score, _ = predictions()
    subject, fold = np.arange(60), np.arange(60) // 20
    once = metrics.mean_score(name, y, score, fold=fold)
    assert once.low < once.value < once.high
    rows = subject.repeat(1 + subject % 3)
    copied = metrics.mean_score(name, y[rows], score[rows], fold=fold[rows], subject=rows)
    rows = np.tile(subject, 2)
    repeated = metrics.mean_score(name, y[rows], score[rows], fold=np.append(fold, fold + 3), subject=rows)
    np.testing.assert_allclose([astuple(copied), astuple(repeated)], [astuple(once)] * 2)


def test_site_offsets_are_no_signal_and_a_one_class_site_is_left_out():
    y, site = np.array([0, 0, 0, 1, 0, 1, 1, 1, 1, 1]), list("aaaabbbbcc")
    found = metrics.mean_score("auc", y, [0] * 4 + [1] * 4 + [2] * 2, fold=site)
    assert (found.value, found.p_value, found.n_subjects) == (0.5, 0.5, 8)
    assert np.isnan(astuple(metrics.mean_score("auc", y, y, fold=np.arange(10)))[:5]).all()


def test_a_site_with_one_case_counts_and_widens_the_interval():
    y, score, _ = predictions()
    more_y, more_score, site = np.append(y, [0, 1]), np.append(score, [1, 0]), np.arange(62) // 60
    found = metrics.mean_score("auc", more_y, more_score, fold=site)
    assert found.value == pytest.approx(roc_auc_score(y, score) / 2)
    assert found.standard_error > 2 * metrics.mean_score("auc", y, score).standard_error


def test_a_few_perfect_predictions_are_not_certainty():
    y = np.array([0, 0, 1, 1])
    assert metrics.mean_score("auc", y, y).p_value > 0.05
    same = metrics.score_difference("auc", y, y, y)
    assert same.low < 0 < same.high
    assert same.p_value == 1


def test_cross_validated_noise_is_rejected_at_the_stated_level_only_with_the_doubled_variance():
    rng, y, fold = np.random.default_rng(0), np.arange(80) % 2, np.arange(80) // 20
    rejected = Counter()
    for _ in range(400):
        X = rng.standard_normal((80, 200))
        score = (X @ X.T * (fold[:, None] != fold)) @ (y - 0.5)  # the difference of the other folds' class means
        for doubled in (True, False):
            rejected[doubled] += metrics.mean_score("auc", y, score, fold=fold, cross_validated=doubled).p_value <= 0.05
    allowed = stats.binom(400, 0.05)
    assert allowed.ppf(0.005) <= rejected[True] <= allowed.ppf(0.995) < rejected[False]


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        ("AUC", {}, "Choose from auc"),
        ("auc", {"level": 95}, "between 0 and 1"),
        ("auc", {"subject": ["a", None]}, "subject has no value at row 1"),
        ("auc", {"fold": [1]}, "fold needs one value for each of the 2 rows"),
    ],
)
def test_bad_input_is_named(measure, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.mean_score(measure, [0, 1], [0, 1], **options)


# Subjects 0-2 are seen only at A, one of them twice; 3 and 4 at both sites; 5 and 6 only at B.
SUBJECT = np.array([0, 0, 1, 2, 3, 4, 3, 4, 5, 6])
SITE = np.array(list("AAAAAABBBB"))
Y = np.array([1, 0, 0, 1, 0, 1, 1])[SUBJECT]


def test_permutations_are_uniform_over_the_labellings_that_keep_subjects_and_sites():
    rng = np.random.default_rng(0)
    seen = Counter(tuple(metrics.permute_labels(Y, site=SITE, subject=SUBJECT, seed=rng)) for _ in range(600))
    allowed = [[*first, *both, 1, 1] for first in np.eye(3, dtype=int) for both in np.eye(2, dtype=int)]
    assert set(seen) == {tuple(np.array(labels)[SUBJECT]) for labels in allowed}
    assert stats.chisquare(list(seen.values())).pvalue > 0.01


def test_labels_that_vary_within_subjects_move_as_blocks_and_are_shuffled_inside():
    draws = {tuple(metrics.permute_labels([1, 2, 3, 4], subject=list("aabb"), seed=seed)) for seed in range(100)}
    assert len(draws) == 8
    assert all({*draw[:2]} in ({1, 2}, {3, 4}) for draw in draws)


def test_labels_stay_at_their_site_when_subjects_have_one_at_each():
    site, subject = list("ABBA"), list("aabb")
    draws = {tuple(metrics.permute_labels([1, 2, 3, 4], site=site, subject=subject, seed=seed)) for seed in range(30)}
    assert draws == {(1, 2, 3, 4), (4, 3, 2, 1)}


def test_a_permutation_p_value_counts_the_observed_score_ties_and_undefined_ones():
    permuted = [0.1, 0.2, 0.3, 0.9]
    assert metrics.permutation_p_value(0.1 + 0.2, permuted) == 3 / 5
    assert metrics.permutation_p_value(0.05, permuted, greater_is_better=False) == 1 / 5
    assert metrics.permutation_p_value(1, [0, np.nan]) == 2 / 3
    assert np.isnan(metrics.permutation_p_value(np.nan, permuted))


def test_bootstraps_draw_whole_subjects_within_site_and_class():
    draws = [metrics.bootstrap_rows(Y, site=SITE, subject=SUBJECT, seed=seed) for seed in range(200)]
    counts = np.array([np.bincount(rows, minlength=10) for rows in draws])
    assert (counts[:, [0, 1, 4, 5, 6, 7]] == 1).all()  # alone in their strata
    for pair in ([2, 3], [8, 9]):
        assert (counts[:, pair].sum(axis=1) == 2).all()
        assert stats.chisquare(np.bincount(counts[:, pair[0]]), [50, 100, 50]).pvalue > 0.01
    np.testing.assert_equal(draws[0], metrics.bootstrap_rows(Y, site=SITE, subject=SUBJECT, seed=0))


def test_a_continuous_target_is_bootstrapped_by_site_alone():
    y, subject = np.arange(40.0), np.arange(40) // 2
    counts = np.bincount(metrics.bootstrap_rows(y, site=y < 10, subject=subject, seed=0, stratify=False), minlength=40)
    assert (counts[:10].sum(), counts.sum()) == (10, 40)
    assert counts.max() > 1
    np.testing.assert_equal(counts[::2], counts[1::2])
    with pytest.raises(ValueError, match="stratify=False"):
        metrics.bootstrap_rows(y, seed=0)


@pytest.mark.parametrize("name", metrics.MEASURES)
def test_a_measure_without_each_subject_is_that_of_the_other_rows(name):
    rng, measure = np.random.default_rng(0), metrics.MEASURES[name]
    for n in [1, 2, 3, 4, 6, 40] * 15:  # few rows often leave one class, or a constant
        y, score = rng.integers(0, 2, n) * 1.0, rng.integers(-2, 3, n) / 3
        y, score = (y, score) if measure.classes else (1e6 + y / 7, 1e6 + score)
        weight, subject = rng.uniform(0.1, 3, n), np.unique(rng.integers(0, n, n), return_inverse=True)[1]
        expected = [measure.function(y, score, weight * (subject != each)) for each in np.unique(subject)]
        np.testing.assert_allclose(without_each(name, y, score, weight, subject), expected, rtol=1e-10, atol=1e-12)
