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
from study_files import REGION, SHAPE, SITES, said, save_volume, simulate, write

from structsparse import run_study
from structsparse.study.output import MARKER

MODELS = ["svm", "enet", "graphnet", "enettv"]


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
    assert predictions.columns[:6].tolist() == ["model", "sample", "fold", "truth", "score", "predicted"]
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
        expected = make_pipeline(StandardScaler(), peer).fit(X[:24], y[:24]).decision_function(X)
        if model == "svm":  # every multiplier is at its bound, which leaves the intercept open
            assert np.abs(peer.dual_coef_[0]).tolist() == [0.002] * 24
            expected -= expected[:24].mean()
        np.testing.assert_allclose(found[model][24:], expected[24:], atol=2e-3)


def test_a_held_out_image_cannot_change_the_predictions_of_its_site(tmp_path):
    table, volumes = simulate(SITES)
    before = scores(run_study(**write(tmp_path, table, volumes)))
    volumes[0] = 10 * volumes[0] + 50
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
    assert "Positive class 'case'" in text.notes[0].text


def test_other_labels_are_counted_and_letter_case_loses_no_row(tmp_path):
    table, volumes = simulate(SITES)
    table.loc[:3, "group"] = ["sibling", "sibling", "", "CASE"]
    result = run_study(**write(tmp_path, table, volumes), negative="Control")
    assert len(result.predictions) == len(table) - 3
    assert said(result, "rows") == "Left out 3 of 62 rows for their 'group': 2 with 'sibling', 1 with ''."


def test_a_penalty_that_empties_the_model_scores_exactly_chance(tmp_path):
    table, volumes = simulate({"a": (14, 3), "b": (3, 14), "c": (8, 8)}, effect=0)
    result = run_study(**write(tmp_path, table, volumes), penalties={"enet": [{"l1": 10, "l2": 1}]})
    summary = result.summary.iloc[0]
    assert summary["auc"] == summary["balanced_accuracy"] == 0.5
    assert np.isnan(summary["r_beta"])
    assert summary["n_empty"] == summary["n_fits"] == 24
    assert any("no feature was selected in 3 of 3" in note for note in map(str, result.notes))


def test_unconverged_fits_are_counted_and_said(tmp_path, recwarn, monkeypatch):
    monkeypatch.setattr("structsparse.study.zoo.svm._MAX_ROUNDS", 0)
    study = write(tmp_path, *simulate(SITES)) | {"models": ["svm", "enettv"], "max_iter": 1, "tol": 1e-10}
    result = run_study(**study, penalties={"enettv": [{"l1": 1e-4, "l2": 1e-4, "tv": 1e-4}], "svm": [{"C": 1}]})
    assert result.summary["n_unconverged"].tolist() == [24, 24]
    assert not result.folds["converged"].any()
    assert np.isfinite(result.weights["enettv"]).all()
    assert sum("24 of 24 fits did not converge" in note and "1e-10" in note for note in map(str, result.notes)) == 2
    assert [note.split(":")[0] for note in map(str, result.notes) if "max_iter" in note] == ["enettv"]
    assert not recwarn


def test_max_iter_does_not_limit_the_svm(tmp_path):
    result = run_study(**write(tmp_path, *simulate(SITES)) | {"models": "svm"}, max_iter=1)
    assert result.summary["n_unconverged"][0] == 0


def test_own_penalties_may_be_zero_and_are_said_to_replace_the_papers_grid(tmp_path):
    study = write(tmp_path, *simulate(SITES)) | {"models": "svm,enet,enettv", "grid": "paper"}
    result = run_study(**study, penalties={"enet": [{"l1": 0.05, "l2": 0}], "enettv": [{"l1": 0.05, "tv": 0}]})
    np.testing.assert_allclose(result.weights["enet"], result.weights["enettv"], atol=0.02)
    assert [note.split(":")[0] for note in map(str, result.notes) if "--grid paper was not used" in note] == [
        "enet",
        "enettv",
    ]


@pytest.mark.parametrize("heading", ["subject", "Participant_ID", "patient no.", "src_subject_id", "SubjID", "PTID"])
def test_a_repeating_column_of_people_needs_subject(tmp_path, heading):
    table, volumes = simulate(SITES)
    table[heading] = table.index // 2
    with pytest.raises(ValueError, match=f"line 3.*repeats.*--subject '{heading}', or --subject 'id'"):
        run_study(**write(tmp_path, table, volumes))


def test_subject_says_whether_rows_are_independent(tmp_path):
    table, volumes = simulate(SITES)
    study = write(tmp_path, table.assign(subject=table.index // 2), volumes) | {"models": "svm"}
    for column, count in [("subject", 31), ("id", 62)]:
        note = run_study(**study, subject=column).notes[0].text
        assert f"{count} subjects" in note
        assert "different person" not in note


def test_columns_that_show_no_repeated_person_need_no_subject(tmp_path):
    table, volumes = simulate(SITES)
    table = table.assign(patient=table["group"], patient_age=table.index // 2, person=table.index % 7, donor="")
    table["subject"] = ["009", "", "", *table["id"][3:]]
    table.loc[0, "group"] = "sibling"
    result = run_study(**write(tmp_path, table, volumes) | {"models": "svm"}, negative="control", covariates="person")
    assert "each row is taken as a different person" in result.notes[0].text


@pytest.mark.parametrize(
    ("factor", "offset", "message"),
    [
        (0, 0, r"constant inside the mask: \S*007\.nii\."),
        (0, 0.1, r"constant inside the mask: \S*007\.nii\."),
        (100, 0, r"deviation of 1\.?\d*,.*007\.nii \(100\)"),
        (0.01, 0, r"007\.nii \(0\.01\)"),
        (1e25, 0, r"007\.nii \(1e\+25\)"),
    ],
)
def test_a_blank_or_rescaled_image_is_refused_by_name(tmp_path, recwarn, factor, offset, message):
    table, volumes = simulate(SITES)
    volumes[7] = factor * volumes[7] / volumes[7].std() + offset
    with pytest.raises(ValueError, match=message):
        run_study(**write(tmp_path, table, volumes))
    assert not recwarn


def test_whole_numbers_match_by_value_and_sites_are_counted(tmp_path):
    table, volumes = simulate({"1": (10, 14), "2": (13, 9), "3": (4, 8)})
    table.loc[::2, "site"] += ".0"
    table["group"] = (table["group"] == "case").astype(float)
    result = run_study(**write(tmp_path, table, volumes) | {"positive": "1", "models": "svm"})
    assert result.notes[1].text.endswith(
        "'1.0' and '0.0' at each site: '1.0' 10 and 14, '2.0' 13 and 9, '3.0' 4 and 8."
    )
    assert result.notes[2].text.endswith("noisy scores, which count fully in the means: '3.0'.")


def test_too_few_subjects_is_explained(tmp_path):
    table, volumes = simulate({"a": (10, 10), "b": (10, 10)})
    with pytest.raises(ValueError, match=r"0 subjects .* 20 rows were dropped .* also in the held-out site"):
        run_study(**write(tmp_path, table.assign(number=table.index % 20), volumes), subject="number")
    with pytest.raises(ValueError, match=r"has 1 subject in .* Duplicates were joined"):
        run_study(**write(tmp_path, table.assign(image="000.nii")))


def test_a_covariate_that_nearly_determines_the_class_is_noted(tmp_path):
    table, volumes = simulate(SITES)
    table["age"] = np.random.default_rng(0).normal(40, 4, len(table))
    table["dose"] = table["age"] * (table["group"] == "case")
    study = write(tmp_path, table, volumes) | {"models": "svm"}
    for covariate in ("age", "dose"):
        notes = run_study(**study, covariates=covariate).notes
        assert any("may fall to chance" in note for note in map(str, notes)) == (covariate == "dose")


@pytest.mark.parametrize("swap", [{"positive": "Control"}, {"negative": "case"}])
def test_naming_a_saved_studys_other_class_swaps_the_two(tmp_path, swap):
    table, volumes = simulate(SITES)
    table.loc[0, "group"] = "sibling"
    run_study(**write(tmp_path, table, volumes) | {"models": "svm"}, negative="control", out=tmp_path / "out")
    settings = run_study(config=tmp_path / "out/study.toml", **swap).settings
    assert (settings.positive, settings.negative) == ("control", "case")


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


@pytest.mark.parametrize("subject", [None, "origin"])
def test_repeated_rows_change_nothing(tmp_path, subject):
    table, volumes = simulate({"a": (20, 20)}, effect=0.3)
    table["origin"] = table["id"]
    extra = {"subject": subject, "penalties": {"enet": [{"l1": 0.02, "l2": 0.5}]}, "tol": 1e-8}
    once = run_study(**write(tmp_path, table, volumes) | extra)
    copies = table[5:25].assign(id="copy" + table["id"])
    twice = run_study(**write(tmp_path, pd.concat([table, copies])) | extra)
    np.testing.assert_allclose(scores(twice)[:40], scores(once), atol=2e-3)
    assert twice.summary["auc"][0] == pytest.approx(once.summary["auc"][0])
    assert any("'005' and 'copy005'" in note for note in map(str, twice.notes)) == (subject is None)


def test_a_site_with_one_class_is_predicted_but_has_no_auc(tmp_path):
    result = run_study(**write(tmp_path, *simulate(SITES | {"d": (0, 6)})))
    folds = result.folds.set_index("fold")
    assert np.isnan(folds.loc["d", "auc"])
    assert folds.loc["d", "specificity"] > 0.5
    assert result.summary["auc"][0] == pytest.approx(folds["auc"].iloc[:3].mean())
    assert any("one class" in note and "'d'" in note for note in map(str, result.notes))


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
    assert any("Dropped 1 of the mask's voxels" in note for note in map(str, result.notes))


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
    (out / "thesis.txt").write_text("mine")
    run_study(**study, out=out)
    with pytest.raises(FileExistsError, match="--overwrite"):
        run_study(**study, out=out)
    run_study(config=out / "study.toml", models="enet", out=out, overwrite=True)
    assert [path.name for path in (out / "weights").iterdir()] == ["enet.nii.gz"]
    assert (out / "thesis.txt").read_text() == "mine"
    with pytest.raises(FileExistsError, match="its own input"):
        run_study(**study | {"mask": out / "mask.nii.gz"}, out=out, overwrite=True)
    (out / "study.toml").write_text("seed = 1")
    with pytest.raises(FileExistsError, match="its own input"):
        run_study(**study, config=out / "study.toml", out=out, overwrite=True)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["study.toml", "notes.txt", "mask.nii.gz", "summary.csv"])
@pytest.mark.parametrize("copied_config", [False, True])
def test_files_that_no_study_wrote_are_never_replaced(tmp_path, name, overwrite, copied_config):
    if copied_config:
        (tmp_path / "study.toml").write_text(MARKER)
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match=r"not part of an earlier study\. Choose another --out\.$"):
        run_study("samples.csv", images="image", target="group", out=tmp_path, overwrite=overwrite)
    assert (tmp_path / name).read_text() == "mine"


def test_a_failed_study_removes_only_the_folders_that_it_made(tmp_path):
    for out in (tmp_path / "new/out", tmp_path):
        with pytest.raises(FileNotFoundError):
            run_study(tmp_path / "absent.csv", images="image", target="group", out=out)
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"site": "scanner"}, "Leave out --site"),
        ({"target": "site", "positive": "a"}, "'a', 'b', 'c'.*--positive and --negative"),
        ({"target": "scanner", "positive": None}, "two different classes"),
        ({"negative": "CASE"}, "both positive and negative"),
        ({"positive": "patient"}, "No row has the --positive value 'patient'.*'case', 'control'"),
        ({"id": "site"}, "line 3.*not unique"),
        ({"covariates": "on_medication"}, "determine the target"),
        ({"models": "enet,forest"}, "choose from svm, enet"),
        ({"threads": 0}, "threads cannot be 0"),
        ({"penalties": {"enet": [{"tv": 1}]}}, "keys among l1, l2"),
        ({"penalties": {"enet": [{"l1": -1, "l2": 1}]}}, "no negative one"),
        ({"penalties": {"enet": [{"l1": 0, "l2": 0}]}}, "needs a positive value"),
        ({"penalties": {"svm": [{"C": 0}]}}, "needs a positive value"),
        ({"mask": None, "mask_threshold": 0.5}, "needs a --mask"),
        ({"images": None}, "needs --images or --features"),
        ({"harmonize": "combat", "keep": "group"}, "leak held-out labels"),
        ({"predictors": "on_medication"}, "leak held-out labels"),
        ({"harmonize": "combat", "site": None}, "needs --site"),
        ({"controls_only": True}, "Add --harmonize combat"),
        ({"harmonize": "combat", "reference_site": "z"}, "Choose among 'a', 'b', 'c'"),
        ({"repeats": 3}, "such as --folds 5"),
        ({"folds": 1}, "whole number from 2"),
        ({"folds": "scanner"}, "Leave out --folds"),
        ({"site": "Group"}, "cannot also be --site"),
        ({"subject": "group"}, "cannot also be --subject"),
        ({"threshold": 1}, "above 0 and below 1"),
        ({"tune": "r2"}, "has two classes. Choose from auc"),
        ({"continuous": True, "positive": None}, "needs numbers that vary"),
        ({"models": "mtl_l21", "site": None}, "needs --site"),
        ({"analysis_models": "svm"}, "Add it to --models"),
        ({"bootstraps": 1}, "2 or more"),
        ({"permutations": 10**9}, "to 100,000"),
        ({"harmonise": "none"}, "Did you mean harmonize"),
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
