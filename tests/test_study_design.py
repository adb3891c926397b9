"""The parts of a study that are settled before any fit: folds, weights, duplicates, scaling and grids."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from structsparse.study.duplicates import join_duplicates
from structsparse.study.folds import plan_folds
from structsparse.study.grids import paper_grid, strongest_first
from structsparse.study.samples import Samples
from structsparse.study.scaling import Scaler
from structsparse.study.weighting import balanced_weights


def make_samples(**sites):
    """Each keyword is a site's (cases, controls)."""
    y = np.concatenate([np.repeat([1, 0], counts) for counts in sites.values()])
    site = np.repeat(list(sites), [sum(counts) for counts in sites.values()])
    rows = np.arange(len(y))
    return Samples(rows.astype(str), [], ("control", "case"), y, site, rows, np.empty((len(y), 0)))


def every_split(samples):
    outer, final = plan_folds(samples, 0, [])
    return [(fold.train, fold.test) for fold in outer] + [split for fold in [*outer, final] for split in fold.inner]


def test_a_rare_class_is_named_with_its_count():
    with pytest.raises(ValueError, match=r"'case' has 2 subjects .* 5 stratified folds"):
        plan_folds(make_samples(a=(2, 64)), 0, [])
    with pytest.raises(ValueError, match=r"'case' has 2 subjects .* without site 'b'.* 5 stratified folds"):
        plan_folds(make_samples(a=(2, 64), b=(9, 9)), 0, [])


def test_five_cases_give_every_validation_fold_one():
    samples = make_samples(a=(5, 64))
    assert {samples.y[held_out].sum() for _, held_out in every_split(samples)} == {1}


@pytest.mark.parametrize("n_sites", [2, 4])
def test_inner_folds_are_stratified_by_class_and_site_and_never_see_the_held_out_site(n_sites):
    samples = make_samples(**dict(zip("abcd"[:n_sites], [(11, 23), (17, 6), (8, 9), (3, 12)], strict=False)))
    outer, _ = plan_folds(samples, 0, [])
    assert [fold.name for fold in outer] == list("abcd"[:n_sites])
    cell = np.unique(samples.site, return_inverse=True)[1] * 2 + samples.y
    for fold in outer:
        others = np.flatnonzero(samples.site != fold.name).tolist()
        assert sorted(np.concatenate([validation for _, validation in fold.inner])) == others
        assert all(sorted(np.concatenate(split)) == others for split in fold.inner)
        counts = [np.bincount(cell[validation], minlength=8) for _, validation in fold.inner]
        assert np.ptp(counts, axis=0).max() <= 1


@pytest.mark.parametrize("sites", [{"a": (45, 45)}, {"a": (15, 15), "b": (15, 15), "c": (15, 15)}])
def test_no_subject_is_on_both_sides_of_any_split(sites):
    samples = replace(make_samples(**sites), subject=np.random.default_rng(0).integers(60, size=90))
    for train, held_out in every_split(samples):
        assert set(samples.y[train]) == set(samples.y[held_out]) == {0, 1}
        assert not set(samples.subject[train]) & set(samples.subject[held_out])


def test_sites_confounded_with_the_class_are_refused():
    with pytest.raises(ValueError, match="Sites that hold one class"):
        plan_folds(make_samples(a=(20, 0), b=(0, 20)), 0, [])


def test_weights_balance_each_site_and_count_subjects():
    samples = make_samples(a=(3, 3), b=(2, 2), c=(2, 0))
    samples.subject[:3] = 0
    expected = [0.5] * 3 + [0.5] * 3 + [1] * 4 + [0] * 2  # site a has one case, seen three times
    np.testing.assert_allclose(balanced_weights(samples, np.arange(12)), expected)


def test_copies_are_joined_but_look_alike_anatomy_and_small_odd_sites_are_not():
    rng = np.random.default_rng(0)
    X = 50 * rng.random(3000) + rng.standard_normal((40, 3000))  # every correlation is above 0.99
    X[36:] += 200 * rng.random(3000)
    X[20], X[21], X[22] = X[0], 3 * X[0] + 1, X[1] + 0.02 * rng.standard_normal(3000)
    notes = []
    subject = join_duplicates(make_samples(a=(20, 20)), X.astype(np.float32), notes).subject
    assert subject[0] == subject[20] == subject[21] != subject[1] == subject[22]
    assert len(set(subject)) == 37
    assert "'1' and '22'" in notes[0]


def test_a_cohort_entered_twice_is_joined():
    X = np.random.default_rng(0).standard_normal((20, 2000)).astype(np.float32)
    subject = join_duplicates(make_samples(a=(20, 20)), np.vstack([X, X.round(2)]), []).subject
    assert subject.tolist() == 2 * list(range(20))


@pytest.mark.parametrize("n_covariates", [0, 2])
def test_scaling_is_a_weighted_regression_on_the_training_rows_alone(n_covariates):
    rng = np.random.default_rng(0)
    covariates = (rng.standard_normal((60, 2)) * [10, 1e5] + [40, 1.5e6])[:, :n_covariates]
    X = (1000 + rng.standard_normal((60, 9000)) + covariates[:, :1].sum(axis=1, keepdims=True)).astype(np.float32)
    train, test, weight = np.arange(40), np.arange(40, 60), rng.random(40)
    design = np.column_stack([np.zeros(60), covariates / covariates.std(axis=0)])
    residual = X - LinearRegression().fit(design[train], X[train].astype(float), weight).predict(design)
    expected = residual / np.sqrt(np.average(residual[train] ** 2, axis=0, weights=weight))

    scaler, coefs = Scaler(n_threads=2), rng.standard_normal((3, 9000)) / 9000
    np.testing.assert_allclose(scaler.fit_transform(X, covariates, train, weight), expected[train], atol=1e-4)
    together = scaler.scores(X, covariates, test, coefs)
    np.testing.assert_allclose(together, coefs @ expected[test].T, atol=1e-6)
    for n_parts in (2, 20):
        parts = [scaler.scores(X, covariates, rows, coefs) for rows in np.split(test, n_parts)]
        np.testing.assert_allclose(np.hstack(parts), together, rtol=0, atol=1e-12)


def test_a_feature_with_no_training_residual_is_zero_everywhere():
    age = np.random.default_rng(0).uniform(20, 70, (30, 1))
    X = np.hstack([np.full((30, 1), 0.1), 0.3 * age + 2]).astype(np.float32)
    X[20:] = 9
    scaler = Scaler()
    assert not scaler.fit_transform(X, age, np.arange(20), np.ones(20)).any()
    assert not scaler.scores(X, age, np.arange(20, 30), np.ones((1, 2))).any()


def test_the_papers_grids():
    assert [len(paper_grid(model)) for model in ("svm", "enet", "graphnet", "enettv")] == [11, 9, 90, 90]
    assert {"l1": 0.0092, "l2": 0.0828, "tv": 0.08} in paper_grid("enettv")
    assert strongest_first(paper_grid("enet"))[0] == {"l1": 0.9, "l2": 0.1}
    assert strongest_first(paper_grid("svm"))[0] == {"C": 1e-5}
