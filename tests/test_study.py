"""Whole studies, from files to files."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from study_files import REGION, SHAPE, save_volume, simulate, write

from structsparse.study import run_study

MODELS = ["svm", "enet", "graphnet", "enettv"]
SITES = {"a": (10, 14), "b": (13, 9), "c": (8, 8)}


def scores(result):
    return result.predictions.set_index(["model", "sample"])["score"].sort_index()


def test_a_study_finds_the_region_and_its_files_agree(tmp_path):
    table, volumes = simulate(SITES)
    out = tmp_path / "out"
    result = run_study(**write(tmp_path, table, volumes) | {"models": None}, out=out)
    summary, folds = pd.read_csv(out / "summary.csv", index_col="model"), pd.read_csv(out / "folds.csv")
    predictions = pd.read_csv(out / "predictions.csv", dtype={"sample": str})

    assert summary.index.tolist() == MODELS
    assert (summary["auc"] > 0.8).all()
    assert summary.loc["enettv", "r_beta"] > summary.loc["enet", "r_beta"]
    assert (summary["n_unconverged"] == 0).all()
    assert (folds["relative_gap"] <= 1e-4).all()
    assert predictions.columns.tolist() == ["model", "sample", "fold", "truth", "score", "predicted"]
    for model, rows in predictions.groupby("model"):
        assert rows[["sample", "fold", "truth"]].to_numpy().tolist() == table.iloc[:, :3].to_numpy().tolist()
        aucs = [roc_auc_score(site["truth"] == "case", site["score"]) for _, site in rows.groupby("fold")]
        assert summary.loc[model, "auc"] == pytest.approx(np.mean(aucs))
        weights = nib.load(out / f"weights/{model}.nii.gz").get_fdata()
        np.testing.assert_array_equal(weights.ravel(), result.weights[model])
        assert weights[REGION].mean() > 2 * np.abs(weights[~REGION]).mean()


def test_held_out_scores_match_scikit_learn_pipelines(tmp_path):
    table, volumes = simulate({"a": (12, 12), "b": (10, 10)})
    penalties = {"svm": [{"C": 0.002}], "enet": [{"l2": 0.5}]}
    study = write(tmp_path, table, volumes) | {"models": ["svm", "enet"], "penalties": penalties, "tol": 1e-8}
    found = scores(run_study(**study))
    X, y = volumes.reshape(len(table), -1), table["group"] == "case"
    peers = {"svm": SVC(C=0.002, kernel="linear", tol=1e-8), "enet": LogisticRegression(C=1 / (0.5 * 24), tol=1e-10)}
    for model, peer in peers.items():
        expected = make_pipeline(StandardScaler(), peer).fit(X[:24], y[:24]).decision_function(X[24:])
        np.testing.assert_allclose(found[model][24:], expected, atol=2e-3)


def test_a_held_out_sites_labels_cannot_change_its_predictions(tmp_path):
    table, volumes = simulate(SITES)
    table["age"] = np.random.default_rng(0).uniform(20, 60, len(table))
    extra = {"models": MODELS, "covariates": "age"}
    before = run_study(**write(tmp_path, table, volumes) | extra).predictions
    table.loc[table["site"] == "a", "group"] = ["control", "case", "case"] * 8
    after = run_study(**write(tmp_path, table) | extra).predictions
    held_out = before["fold"] == "a"
    assert before["score"][held_out].tolist() == after["score"][held_out].tolist()
    assert before["score"][~held_out].tolist() != after["score"][~held_out].tolist()


def test_a_held_out_image_cannot_change_the_predictions_of_its_site(tmp_path):
    table, volumes = simulate(SITES)
    before = scores(run_study(**write(tmp_path, table, volumes)))
    volumes[0] = 100 * volumes[0] + 50
    after = scores(run_study(**write(tmp_path, table, volumes)))
    assert before.iloc[1:24].tolist() == after.iloc[1:24].tolist()


def test_text_labels_equal_their_coding_as_numbers(tmp_path):
    table, volumes = simulate(SITES)
    text = run_study(**write(tmp_path, table, volumes))
    table["group"] = (table["group"] == "case").astype(int)
    coded = run_study(**write(tmp_path, table) | {"positive": None})
    np.testing.assert_array_equal(text.weights["enet"], coded.weights["enet"])
    assert text.summary["auc"][0] == coded.summary["auc"][0]
    assert (
        text.predictions["predicted"].tolist() == np.where(coded.predictions["score"] > 0, "case", "control").tolist()
    )
    assert text.summary["positive"][0] == "case"
    assert "Positive class 'case'" in text.notes[0]


def test_other_labels_are_counted_and_letter_case_loses_no_row(tmp_path):
    table, volumes = simulate(SITES)
    table.loc[:3, "group"] = ["sibling", "sibling", "", "CASE"]
    result = run_study(**write(tmp_path, table, volumes), negative="Control")
    assert len(result.predictions) == len(table) - 3
    assert "Left out 3 of 62 rows for their 'group': 2 with 'sibling', 1 with ''." in result.notes


def test_a_penalty_that_empties_the_model_scores_exactly_chance(tmp_path):
    table, volumes = simulate({"a": (14, 3), "b": (3, 14), "c": (8, 8)}, effect=0)
    result = run_study(**write(tmp_path, table, volumes), penalties={"enet": [{"l1": 10, "l2": 1}]})
    summary = result.summary.iloc[0]
    assert summary["auc"] == summary["balanced_accuracy"] == 0.5
    assert np.isnan(summary["r_beta"])
    assert summary["n_empty"] == summary["n_fits"] == 24
    assert any("no feature was selected in 3 of 3" in note for note in result.notes)


def test_unconverged_fits_are_counted_and_said(tmp_path, recwarn):
    study = write(tmp_path, *simulate(SITES)) | {"models": ["svm", "enettv"], "max_iter": 1, "tol": 1e-10}
    result = run_study(**study, penalties={"enettv": [{"l1": 1e-4, "l2": 1e-4, "tv": 1e-4}], "svm": [{"C": 1}]})
    assert result.summary["n_unconverged"].tolist() == [24, 24]
    assert not result.folds["converged"].any()
    assert np.isfinite(result.weights["enettv"]).all()
    assert sum("24 of 24 fits did not converge" in note and "1e-10" in note for note in result.notes) == 2
    assert not recwarn


def test_ties_go_to_the_stronger_penalty_without_emptying_the_model(tmp_path):
    study = write(tmp_path, *simulate(SITES, effect=5))
    assert run_study(**study).summary["auc"][0] == 1
    points = [{"l1": l1, "l2": 0.1} for l1 in (0.01, 0.1, 0.03)]
    assert set(run_study(**study, penalties={"enet": points}).folds["l1"]) == {0.1}


def test_unequal_case_ratios_do_not_teach_the_scanner(tmp_path):
    table, volumes = simulate({"a": (30, 6), "b": (6, 30), "c": (10, 10)}, effect=0)
    volumes[table["site"] == "a"] += 5 * REGION
    volumes[table["site"] == "b"] -= 5 * REGION
    study = write(tmp_path, table, volumes) | {"penalties": {"enet": [{"l2": 100}]}}
    balanced, pooled = (run_study(**study | {"site": site}).weights["enet"][REGION.ravel()] for site in ("site", None))
    assert abs(balanced.mean()) < pooled.mean() / 10


def test_covariates_are_regressed_out(tmp_path):
    table, volumes = simulate({"a": (40, 40), "b": (40, 40)}, effect=0)
    table["age"] = np.random.default_rng(1).normal(40 + 10 * (table["group"] == "case"), 7)
    volumes += table["age"].to_numpy()[:, None, None, None] * REGION
    study = write(tmp_path, table, volumes)
    assert run_study(**study).summary["auc"][0] > 0.75
    assert run_study(**study, covariates=["age"]).summary["auc"][0] < 0.62


@pytest.mark.parametrize("subject", [None, "person"])
def test_repeated_rows_change_nothing(tmp_path, subject):
    table, volumes = simulate({"a": (20, 20)}, effect=0.3)
    table["person"] = table["id"]
    extra = {"subject": subject, "penalties": {"enet": [{"l1": 0.02, "l2": 0.5}]}, "tol": 1e-8}
    once = run_study(**write(tmp_path, table, volumes) | extra)
    copies = table[5:25].assign(id="copy" + table["id"])
    twice = run_study(**write(tmp_path, pd.concat([table, copies])) | extra)
    np.testing.assert_allclose(scores(twice)[:40], scores(once), atol=2e-3)
    assert twice.summary["auc"][0] == pytest.approx(once.summary["auc"][0])
    assert any("'005' and 'copy005'" in note for note in twice.notes) == (subject is None)


def test_a_site_with_one_class_is_predicted_but_has_no_auc(tmp_path):
    result = run_study(**write(tmp_path, *simulate(SITES | {"d": (0, 6)})))
    folds = result.folds.set_index("fold")
    assert np.isnan(folds.loc["d", "auc"])
    assert folds.loc["d", "specificity"] > 0.5
    assert result.summary["auc"][0] == pytest.approx(folds["auc"].iloc[:3].mean())
    assert any("one class" in note and "'d'" in note for note in result.notes)


def test_a_mask_of_eight_voxels_gives_eight_weights(tmp_path):
    study = write(tmp_path, *simulate(SITES))
    inside = np.zeros(SHAPE)
    inside[1:3, 1:3, 1:3] = 1
    result = run_study(**study | {"mask": save_volume(tmp_path / "eight.nii", inside), "models": MODELS})
    assert {weights.shape for weights in result.weights.values()} == {(8,)}


def test_a_computed_mask_loses_its_islands_and_is_saved(tmp_path):
    table, volumes = simulate(SITES)
    inside = np.zeros(SHAPE)
    inside[:4] = inside[5, 0, 0] = 1
    result = run_study(**write(tmp_path, table, volumes * inside) | {"mask": None}, out=tmp_path / "out")
    inside[5, 0, 0] = 0
    np.testing.assert_array_equal(nib.load(tmp_path / "out/mask.nii.gz").get_fdata(), inside)
    assert any("Dropped 1 of the mask's voxels" in note for note in result.notes)


def test_study_toml_reruns_the_study(tmp_path):
    table, volumes = simulate({"a": (15, 15)})
    table["group"] = table["group"].replace("control", 'contrôle "\\🧠')
    points = [{"l1": 1e-5, "l2": 1}, {"l1": 0.05, "l2": 0.1}]
    study = write(tmp_path, table, volumes) | {"seed": 3, "tune": "accuracy", "penalties": {"enet": points}}
    first = run_study(**study, out=tmp_path / "first")
    run_study(config=tmp_path / "first/study.toml", out=tmp_path / "second")
    for name in ["study.toml", "summary.csv", "folds.csv", "predictions.csv", "weights/enet.nii.gz"]:
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()
    reseeded = run_study(config=tmp_path / "first/study.toml", seed=4)
    assert reseeded.predictions["sample"].tolist() != first.predictions["sample"].tolist()


def test_nothing_is_replaced_unasked_and_inputs_never(tmp_path):
    study, out = write(tmp_path, *simulate(SITES)) | {"models": "svm"}, tmp_path / "out"
    out.mkdir()
    (out / "summary.csv").write_text("mine")
    (out / "thesis.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="--overwrite"):
        run_study(**study, out=out)
    assert (out / "summary.csv").read_text() == "mine"
    run_study(**study, out=out, overwrite=True)
    run_study(**study | {"models": "enet"}, out=out, overwrite=True)
    assert [path.name for path in (out / "weights").iterdir()] == ["enet.nii.gz"]
    assert (out / "thesis.txt").read_text() == "mine"
    with pytest.raises(FileExistsError, match="its own input"):
        run_study(**study | {"mask": out / "mask.nii.gz"}, out=out, overwrite=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"site": "scanner"}, "Leave out --site"),
        ({"target": "site", "positive": "a"}, "'a', 'b', 'c'.*--positive and --negative"),
        ({"target": "scanner", "positive": None}, "two different classes"),
        ({"negative": "CASE"}, "two different classes"),
        ({"positive": "patient"}, "No row has the --positive value 'patient'.*'case', 'control'"),
        ({"id": "site"}, "line 3.*not unique"),
        ({"covariates": "on_medication"}, "determine the target"),
        ({"models": "enet,forest"}, "choose from svm, enet"),
        ({"threads": 0}, "threads cannot be 0"),
        ({"penalties": {"enet": [{"tv": 1}]}}, "keys among l1, l2"),
        ({"penalties": {"enet": [{"l1": -1}]}}, "-1 is not a number"),
        ({"mask": None, "mask_threshold": 0.5}, "needs --mask"),
        ({"images": None}, "Give --images"),
        ({"sight": "site"}, "no setting 'sight'"),
    ],
)
def test_bad_settings_are_refused_before_any_image_is_read(tmp_path, change, message):
    table, _ = simulate(SITES)
    table = table.assign(scanner="trio", on_medication=table["group"] == "case", image="samples.csv")
    with pytest.raises(ValueError, match=message):
        run_study(**write(tmp_path, table) | change)


@pytest.mark.realdata
def test_enettv_tells_painful_heat_from_warmth(real_data):
    folder = real_data / "woo2014_pain_rejection"
    columns = {"images": "image", "target": "condition", "subject": "subject"}
    classes = {"positive": "heat", "negative": "warmth"}
    result = run_study(folder / "labels.tsv", mask=folder / "mask.nii.gz", models="enettv", **columns, **classes)
    assert result.summary["auc"][0] >= 0.83
    assert result.summary["n_unconverged"][0] == 0
