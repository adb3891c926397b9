import re
from dataclasses import replace

import matplotlib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from report_pages import Page, figure_texts
from study_files import AFFINE, REGION, SITES, simulate, write, write_genes

from structsparse import plotting
from structsparse.report.files import REPORT_FILES
from structsparse.report.findings import Findings
from structsparse.report.headline import headline
from structsparse.report.methods import methods
from structsparse.report.page import write_report
from structsparse.report.viewer import anatomy_for
from structsparse.run import run_study
from structsparse.spaces import VolumeSpace
from structsparse.study import Note

SCRIPT, MATHS, FORMULA = "<script>alert(1)</script>", "$x$", "=1+1"
ENET = {"enet": [{"l1": 0.1, "l2": 1}, {"l1": 0.03, "l2": 1}]}


def reported(result, folder):
    assert write_report(result, folder) == []
    assert set(files(folder)) <= set(REPORT_FILES)
    return result, folder, Page(folder)


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Sites, a class, a covariate and a region all have names that could be taken for code."""
    folder = tmp_path_factory.mktemp("images")
    table, volumes = simulate(dict(zip([SCRIPT, MATHS, "_c"], SITES.values(), strict=True)), effect=1)
    table["group"] = table["group"].replace("case", "<b>ill")
    table["<i>age"] = np.tile([30, 50], len(table) // 2)
    nib.save(nib.Nifti1Image(REGION.astype(np.uint8), AFFINE), folder / "atlas.nii")
    (folder / "atlas.csv").write_text(f"index,name\n1,{FORMULA}\n")
    settings = write(folder, table, volumes) | {"positive": "<b>ill", "models": ["svm", "enet"], "penalties": ENET}
    result = run_study(**settings, covariates=["<i>age"], match=["<i>age"], atlas=folder / "atlas.nii", simulated=True)
    return reported(result, folder / "report")


@pytest.fixture(scope="module")
def genes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genes")
    table, volumes = simulate(SITES)
    volumes[table["group"] == "case", 0, 0, :3] += 4
    settings = write_genes(folder, table, volumes)
    for path in settings["features"]:
        names = {"g0": SCRIPT, "g1": MATHS, "g2": FORMULA}
        pd.read_csv(path, index_col=0).rename(names).to_csv(path)
    penalties = {"svm": [{"C": 0.01}], "mtl_net": [{"net": 1, "l2": 0.01}]}
    analyses = {"subsets": True, "bootstraps": 3, "retunings": 2, "learning_curve": True, "permutations": 2}
    return reported(run_study(**settings, penalties=penalties, **analyses), folder / "report")


def test_the_first_screen_gives_the_best_model_its_score_and_its_stability(images):
    result, _, page = images
    best = result.summary.loc[result.summary["auc"].idxmax()]
    assert {"svm": "SVM", "enet": "ElasticNet"}[best["model"]] + " scored highest" in page.first_screen
    assert f"AUC {best['auc']:.2f} 95% interval {best['auc_low']:.2f} to {best['auc_high']:.2f}" in page.first_screen
    assert f"Stability of its map {best['r_beta']:.2f}" in page.first_screen


def test_a_winner_is_not_taken_to_beat_chance_unless_the_nested_choice_and_permutations_agree(images):
    result = images[0]
    unsure = replace(result, references=result.references.assign(auc_low=0.49))
    unpermuted = replace(result, summary=result.summary.assign(permutation_p=np.nan))
    refuted = replace(result, summary=result.summary.assign(permutation_p=0.2))
    doubts = ["not shown to beat chance" in headline(Findings(each)).verdict for each in (unsure, unpermuted, refuted)]
    assert doubts == [True, False, True]


def test_the_whole_studys_warnings_come_before_a_models(images):
    notes = [Note("edge", "of a model", True, "svm"), Note("rows", "plain"), Note("confounded", "of all", True)]
    assert headline(Findings(replace(images[0], notes=notes))).warnings == ["of all", "of a model"]


def test_the_cohort_table_counts_each_site_and_class(images):
    table = images[2].tables["Samples in the study"]
    assert table[0] == ["site", "group", "Samples", "<i>age"]
    assert [SCRIPT, "<b>ill", "10", "40.0 ± 10.5"] in table  # five of 30 and five of 50
    assert [row[:3] for row in table[-2:]] == [["All sites", "<b>ill", "31"], ["All sites", "control", "31"]]


def test_matching_shows_the_balance_before_and_after(images):
    result, _, page = images
    assert page.tables["Balance"][0] == ["Site", "Covariate", "Before matching", "After"]
    shown = [float(row[2].replace("\N{MINUS SIGN}", "-")) for row in page.tables["Balance"][1:]]
    assert shown == pytest.approx(result.balance["smd_before"].tolist(), abs=0.005)


def test_scores_by_site_are_those_of_the_folds(genes):
    result, _, page = genes
    folds = result.folds.pivot_table("auc", "fold", "model")[["svm", "mtl_net"]].map("{:.2f}".format)
    assert [[row[0], *row[2:]] for row in page.tables["AUC by site"][1:]] == folds.reset_index().to_numpy().tolist()


def test_the_planted_region_is_found_placed_and_named(images):
    regions = pd.read_csv(images[1] / "regions.csv")
    first = regions[regions["model"] == "enet"].iloc[0]
    assert REGION[tuple((first[["x", "y", "z"]] / 2).astype(int))]
    assert (first["sign"], first["volume_mm3"], first["peak_name"]) == ("positive", 8 * first["size"], f"'{FORMULA}")


def test_names_stay_text(images, genes):
    for _, _, page in (images, genes):
        assert not {"script", "b", "i"} & set(page.tags)
        assert all(name in page.text for name in (SCRIPT, MATHS, FORMULA))
    assert {SCRIPT, MATHS, "_c"} <= set(figure_texts(images[1], "roc_by_site"))
    assert {SCRIPT, MATHS, FORMULA, *SITES} <= set(figure_texts(genes[1], "top_features_mtl_net"))


def test_simulated_data_are_said_to_be_on_the_page_and_on_every_figure(images, genes):
    _, folder, page = images
    assert page.first_screen.startswith("Simulated data")
    assert "62 simulated samples" in page.text
    assert all("Simulated data" in figure_texts(folder, path.stem) for path in (folder / "figures").iterdir())
    assert "imulated" not in genes[2].text


def test_a_figure_is_there_only_if_the_study_has_its_data(images, genes):
    of_images, of_genes = ({path.stem for path in (each[1] / "figures").iterdir()} for each in (images, genes))
    assert of_images - of_genes == {"maps", "projections", "tuning_svm", "tuning_enet"}
    analyses = {"consistency_horizontal", "consistency_vertical", "stability", "learning_curve"}
    assert of_genes - of_images >= analyses | {"retunings_accuracy", "subsets_accuracy", "top_features_mtl_net"}
    assert not (genes[1] / "regions.csv").exists()
    assert "Training sets" not in images[2].text


def test_the_same_study_gives_the_same_bytes_whatever_the_users_plot_settings(images, tmp_path):
    with matplotlib.rc_context({"font.size": 30, "axes.grid": True}):
        write_report(images[0], tmp_path)
        assert matplotlib.rcParams["font.size"] == 30
    assert files(tmp_path) == files(images[1])


def test_the_page_links_to_nothing_outside_itself(images):
    html = (images[1] / "report.html").read_text(encoding="utf-8").replace("&#34;", '"')
    assert set(re.findall(r'\b(?:src|href)="(data:|#|[^"]*)', html)) == {"data:", "#"}


def test_a_figure_that_fails_is_named_and_the_rest_is_kept(genes, tmp_path, monkeypatch):
    monkeypatch.setattr(plotting, "plot_distributions", lambda *_, **__: 1 / 0)
    failures = write_report(genes[0], tmp_path)
    assert any("The figure stability could not" in text and "ZeroDivisionError" in text for text in failures)
    assert all(text in Page(tmp_path).first_screen for text in failures)
    assert "figures/roc.svg" in files(tmp_path)
    assert "figures/stability.svg" not in files(tmp_path)


def test_the_methods_follow_the_settings_and_cite_each_work_once(genes):
    result = genes[0]
    (plain,) = methods(Findings(result))
    settings = replace(result.settings, harmonize="combat", mean_only=True, quantile=True, tol=1e-6, seed=7)
    (other,) = methods(Findings(replace(result, settings=settings)))
    first, second = (" ".join(prose.paragraphs) for prose in (plain, other))
    assert all(words in first for words in ("z-scoring", "each of the 3 sites", "3 stratified bootstraps"))
    assert "ComBat" not in first
    assert all(words in second for words in ("ComBat [2] (parametric, means only)", "1e-06", "seed 7"))
    assert other.items[1].startswith("Johnson")
    for text, prose in [(first, plain), (second, other)]:
        assert list(dict.fromkeys(map(int, re.findall(r"\[(\d+)\]", text)))) == list(range(1, len(prose.items) + 1))


def test_an_empty_model_is_reported_as_such(tmp_path):
    result = run_study(**write(tmp_path, *simulate(SITES)), penalties={"enet": [{"l1": 50}]})
    _, folder, page = reported(result, tmp_path / "report")
    assert "ElasticNet is not shown to beat chance" in page.first_screen
    assert "no feature was selected" in page.first_screen
    assert pd.read_csv(folder / "regions.csv").empty
    assert "nan" not in page.text.split()


def test_a_continuous_target_on_a_mesh(tmp_path):
    rng = np.random.default_rng(0)
    corner = np.arange(36).reshape(6, 6)[:-1, :-1].reshape(-1, 1)
    triangles = np.vstack([corner + np.array([0, 1, 6]), corner + np.array([1, 7, 6])]).astype(np.int32)
    vertices = np.argwhere(np.ones((6, 6, 1))).astype(np.float32)
    arrays = [nib.gifti.GiftiDataArray(*each) for each in [(vertices, "pointset"), (triangles, "triangle")]]
    nib.save(nib.GiftiImage(darrays=arrays), tmp_path / "mesh.surf.gii")
    features = pd.DataFrame(rng.standard_normal((40, 36))).add_prefix("v").rename("s{}".format).rename_axis("id")
    features.to_csv(tmp_path / "thickness.csv")
    (50 - 9 * features["v8"]).add(rng.standard_normal(40)).rename("age").to_csv(tmp_path / "samples.csv")
    inputs = {"features": tmp_path / "thickness.csv", "mesh": tmp_path / "mesh.surf.gii"}
    result = run_study(tmp_path / "samples.csv", **inputs, target="age", continuous=True, models=["lasso"], repeats=2)
    _, folder, page = reported(result, tmp_path / "report")
    assert "Lasso predicts better than chance Held-out R²" in page.first_screen
    figures = {path.stem for path in (folder / "figures").iterdir()}
    assert figures == {"scores", "predictions", "tuning_lasso", "maps", "repeats_r2"}
    assert pd.read_csv(folder / "regions.csv").loc[0, ["sign", "x", "y", "peak_feature"]].tolist() == [
        "negative",
        1,
        2,
        "vertex 8",
    ]


def test_the_template_is_drawn_only_under_a_mask_that_matches_it(images):
    from nilearn.datasets import load_mni152_brain_mask

    brain = load_mni152_brain_mask().slicer[::5, ::5, ::5]
    mask = replace(images[0].space.mask, values=brain.get_fdata() > 0, affine=brain.affine)
    shifted = nib.affines.from_matvec(np.eye(3), [0, 30, 0]) @ brain.affine
    assert anatomy_for(VolumeSpace(mask)) is not None
    assert anatomy_for(VolumeSpace(replace(mask, affine=shifted))) is None
    assert anatomy_for(images[0].space) is None
