import io
import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn import datasets, image
from sklearn.utils import Bunch

from structsparse import StructuredClassifier
from structsparse.spaces import MAP_SUFFIXES, TableSpace, load_features, read_sample_table, space_from_arrays

AFFINE = np.array([[2.0, 0, 0, -8], [0, 2, 0, -6], [0, 0, 2, 4], [0, 0, 0, 1]])
INSIDE = np.zeros((9, 7, 5), bool)
INSIDE[1:8, 1:6, 1:4] = True
VALUES = np.random.default_rng(0).normal(5, 1, (9, 7, 5, 4)).astype(np.float32)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("mask.nii", INSIDE.astype(np.uint8))
    for number, name in enumerate("abcd"):
        save(f"{name}.nii", VALUES[..., number])
    save("run2.nii.gz", VALUES[..., :2])
    save("run10.nii.gz", VALUES[..., 2:])


def save(name, values, affine=AFFINE):
    nib.save(nib.Nifti1Image(values, affine), name)


def samples(cells="a.nii b.nii c.nii d.nii", images="image", kept=(True,) * 4):
    pd.DataFrame({"id": list("abcd"), "dx": [0, 1, 0, 1], "image": cells.split()}).to_csv("samples.csv", index=False)
    table = read_sample_table(Path("samples.csv"), ["dx"], images).select(np.array(kept))
    return table, table.column("id")


def reloaded(space):
    meta, arrays = space.to_arrays()
    np.savez(file := io.BytesIO(), **arrays)
    return space_from_arrays(json.loads(json.dumps(meta)), np.load(io.BytesIO(file.getvalue()), allow_pickle=False))


def volumes(*, notes=None, **options):
    return load_features(*samples(), images="image", notes=notes, **{"mask": ["mask.nii"], **options})


def tables(*texts, notes=None):
    paths = [Path(f"cohort{number}.csv") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return load_features(*samples(images=None), features=paths, notes=notes)


@pytest.mark.parametrize(
    ("cells", "images"),
    [
        ("a.nii b.nii c.nii d.nii", "image"),
        ("run2.nii.gz run2.nii.gz run10.nii.gz run10.nii.gz", "Image"),
        ("absent.nii run2.nii.gz,2 c.nii run10.nii.gz,2", "image"),
        ("- - - -", "run*.nii.gz"),
    ],
)
def test_volumes_keep_their_rows_when_others_are_left_out(cells, images):
    table, ids = samples(cells, images, kept=[False, True, True, True])
    X, _ = load_features(table, ids, images=images, mask=["mask.nii"], n_threads=2)
    np.testing.assert_array_equal(X, VALUES[INSIDE].T[1:])
    assert table.column(images).is_unique


@pytest.mark.parametrize(
    ("cells", "images", "message"),
    [
        ("run2.nii.gz run2.nii.gz run2.nii.gz d.nii", "image", r"line 2.*\(3 such rows\).*holds 2 volumes"),
        ("run2.nii.gz b.nii c.nii d.nii", "image", r"run2\.nii\.gz.*holds 2 volumes"),
        ("run2.nii.gz,0 b.nii c.nii d.nii", "image", "no volume 0.*counted from 1"),
        ("- - - -", "run2.nii.gz", "has 4 rows, but run2.nii.gz hold 2 volumes"),
        ("- - - -", "?.nii", "must be named in a column"),
        ("- - - -", "bold*.nii", "no file relative to"),
        ("- - - -", "scan", "no column 'scan'"),
    ],
)
def test_rows_that_do_not_fit_the_volumes_are_refused(cells, images, message):
    with pytest.raises(ValueError, match=message):
        load_features(*samples(cells, images), images=images)


def test_a_computed_mask_loses_its_islands():
    inside = np.pad(np.ones((7, 5, 3), bool), [(0, 2), (0, 2), (0, 2)])
    for number, name in enumerate("abcd"):
        save(f"{name}.nii", np.where(inside | (np.arange(315) == 314).reshape(9, 7, 5), VALUES[..., number], 0))
    X, space = volumes(mask=(), notes=(notes := []))
    np.testing.assert_array_equal(space.structure.mask, inside)
    assert X.shape == (4, 105)
    assert "Dropped 1 of the mask's voxels" in notes[1]


@pytest.mark.parametrize(("factor", "message"), [(0, r"constant inside the mask: c\.nii"), (50, r"off it: c\.nii")])
def test_a_blank_image_or_one_in_other_units_is_refused(factor, message):
    save("c.nii", factor * VALUES[..., 2])
    with pytest.raises(ValueError, match=message):
        volumes()


def test_smoothing_and_resampling_equal_nilearns_and_are_repeated_for_new_samples():
    X, space = volumes(smooth=5, voxel_size=4)
    smoothed = image.smooth_img(nib.Nifti1Image(VALUES, AFFINE), 5).get_fdata()
    # Voxels of twice the size, centred, fall on every other voxel.
    np.testing.assert_allclose(X, smoothed[::2, ::2, ::2][INSIDE[::2, ::2, ::2]].T, rtol=1e-5)
    np.testing.assert_allclose(space.mask.affine, AFFINE @ np.diag([2, 2, 2, 1]))
    np.testing.assert_array_equal(reloaded(space).read(*samples(), images="image"), X)


def test_resampling_interpolates_and_takes_a_mask_on_another_grid():
    for number, name in enumerate("abcd", 1):
        save(f"{name}.nii", number * (np.indices((9, 7, 5))[0] * 2 - 8).astype(np.float32))  # x in mm
    save("fine.nii", np.kron(INSIDE, np.ones((2, 2, 2), np.uint8)), AFFINE @ np.diag([0.5, 0.5, 0.5, 1]))
    X, space = volumes(mask=["fine.nii"], voxel_size=3)
    np.testing.assert_allclose(X[1], 2 * space.coordinates[:, 0], atol=1e-5)
    np.testing.assert_array_equal(space.native.values, INSIDE)


@pytest.mark.parametrize("options", [{}, {"smooth": 4}, {"voxel_size": 3}])
def test_new_images_must_be_on_the_grid_and_finite(options):
    space = reloaded(volumes(**options)[1])
    save("b.nii", VALUES[..., 1], np.eye(4))
    with pytest.raises(ValueError, match=r"b\.nii is not on the voxel grid of the model's mask"):
        space.read(*samples(), images="image")
    save("b.nii", np.where(VALUES[..., 1] > 6, np.nan, VALUES[..., 1]))
    with pytest.raises(ValueError, match=r"b\.nii is NaN"):
        space.read(*samples(), images="image")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --images"),
        ({"images": "image", "features": ["x"]}, "either --images"),
        ({"features": ["x"], "smooth": 4}, "apply to volumes"),
        ({"features": ["x"], "mask": ["mask.nii"]}, "not to a table"),
        ({"images": "image", "mask_threshold": 0.5}, "needs a --mask"),
        ({"images": "image", "mask": ["mask.nii"] * 2}, "one --mask"),
        ({"images": "image", "smooth": -1}, "from 0 to 100"),
        ({"images": "image", "voxel_size": 0}, "positive"),
        ({"images": "image", "voxel_size": 1e-4}, "limit"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        load_features(*samples(), **options)


def test_a_mask_of_eight_voxels_gives_eight_weights():
    save("mask.nii", np.pad(np.ones((2, 2, 2), np.uint8), [(0, 7), (0, 5), (0, 3)]))
    X, space = volumes()
    model = StructuredClassifier(l2=0.1, tv=0.01, structure=space.structure).fit(X, [0, 1, 0, 1])
    (path,) = space.write_map("weights", model.coef_.ravel())
    assert np.count_nonzero(nib.load(path).dataobj) == 8


def test_volume_maps():
    X, space = volumes()
    paths = space.write_map(Path("model.v1"), X[0], {"x": X[1], "y": X[2]})
    assert [path.name.removeprefix("model.v1") for path in paths] == list(MAP_SUFFIXES[:2])
    np.testing.assert_array_equal(nib.load(paths[0]).dataobj, VALUES[..., 0] * INSIDE)
    np.testing.assert_array_equal(nib.load(paths[1]).dataobj, VALUES[..., 1:3] * INSIDE[..., None])
    assert space.feature_names[0] == "(-6, -4, 6) mm"


def save_atlas():
    """1 mm and stored right to left: 7 where x < -1 mm, 30 where x > 3 mm."""
    x = 10 - np.indices((21, 14, 10))[0]
    affine = np.array([[-1.0, 0, 0, 10], [0, 1, 0, -6], [0, 0, 1, 4], [0, 0, 0, 1]])
    save("atlas.nii.gz", np.select([x < -1, x > 3], [7, 30]).astype(np.int16), affine)


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("atlas.tsv", "index\tname\n30\tRight\n7\tLeft side\n", ("Left side", "Right")),
        ("atlas.nii.txt", "0 Unclassified\r\n7 Left side 2001\r\n", ("Left side", "region 30")),
        ("atlas.txt", "7 Area 44\n30 Area 45\n", ("Area 44", "Area 45")),
        ("atlas.CSV", "index,name\n7,\n30,Right\n", ("region 7", "Right")),
        ("other.txt", "", ("region 7", "region 30")),
    ],
)
def test_an_atlas_is_resampled_to_the_mask_and_named(name, text, names):
    save_atlas()
    Path(name).write_text(text)
    space = volumes()[1]
    groups, x = space.groups("atlas.nii.gz"), space.coordinates[:, 0]
    np.testing.assert_array_equal(groups.codes, np.select([x < -1, x > 3], [0, 1], -1))
    assert groups.names == names
    assert sorted(np.bincount(groups.for_penalty())) == [1] * 30 + [30, 45]


@pytest.mark.parametrize(("rows", "message"), [("7,L\n7,R", "region 7 both 'L' and 'R'"), ("7.5,L", "line 2.*whole")])
def test_names_that_could_be_another_regions_are_refused(rows, message):
    save_atlas()
    Path("atlas.csv").write_text(f"index,name\n{rows}\n")
    with pytest.raises(ValueError, match=rf"atlas\.csv.*{message}"):
        volumes()[1].groups("atlas.nii.gz")


def test_an_atlas_by_name_comes_from_nilearn(monkeypatch):
    save_atlas()
    lut = pd.DataFrame({"index": [0, 7, 30], "name": ["Background", "L", "R"]})
    monkeypatch.setattr(datasets, "fetch_atlas_aal", lambda version, verbose: Bunch(maps="atlas.nii.gz", lut=lut))
    assert volumes()[1].groups("AAL").names == ("L", "R")


def test_what_is_no_atlas_of_the_mask_is_refused():
    space = volumes()[1]
    save("far.nii", np.ones((3, 3, 3), np.uint8), AFFINE + 500 * np.eye(4, k=3))
    with pytest.raises(ValueError, match=r"far\.nii"):
        space.groups("far.nii")
    with pytest.raises(ValueError, match=r"a\.nii is not an atlas"):
        space.groups("a.nii")
    with pytest.raises(FileNotFoundError, match="neither a file nor one of aal"):
        space.groups("all")


def test_cohorts_are_joined_by_id_and_name_and_the_target_is_no_feature():
    first, second = "gene,d,a\nMYC,1,2\nonly,0,0\nEGFR,3,NA\ndx,1,0\n", "id,Egfr,DX,myc\nc,5,0,6\nb,7,1,8\nz,0,0,0\n"
    X, space = tables(first, second, notes=(notes := []))
    np.testing.assert_array_equal(X, np.float32([[np.nan, 2], [7, 8], [5, 6], [3, 1]]), strict=True)
    assert (space.feature_names.tolist(), space.structure) == (["EGFR", "MYC"], None)
    assert "cohort0.csv has 4, cohort1.csv has 3" in notes[0]
    assert "another role: 'dx'" in notes[1]


def test_genes_that_differ_only_in_case_stay_apart():
    X, space = tables("gene,a,b\nDl,1,2\ndl,3,4\n", "gene,c,d\ndl,5,6\nDl,7,8\n")
    assert dict(zip(space.feature_names, X.T.tolist(), strict=True)) == {"Dl": [1, 2, 7, 8], "dl": [3, 4, 5, 6]}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("gene,c\nG,1\n", r"1 samples of samples\.csv are not in .*: 'd'"),
        ("gene,b,c,d\nG,1,2,3\n", r"cohort0\.csv and cohort1\.csv both hold b"),
        ("gene,c,d\n7157,1,2\n", r"cohort1\.csv shares no feature.*7157"),
    ],
)
def test_cohorts_that_do_not_fit_together_are_refused(second, message):
    with pytest.raises(ValueError, match=message):
        tables("gene,a,b\nG,1,2\n", second)


def test_new_tables_are_read_by_name():
    space, (table, _) = reloaded(TableSpace(["G1", "G2"])), samples()
    Path("new.csv").write_text("id,extra,G2,G1\na,0,1,2\nb,0,3,4\n")
    assert space.read(table, ["b", "a"], features=["new.csv"]).tolist() == [[4, 3], [2, 1]]
    with pytest.raises(ValueError, match=r"new\.csv lacks 1 of the 2 features needed: G3"):
        TableSpace(["G1", "G3"]).read(table, ["a"], features=["new.csv"])
    with pytest.raises(ValueError, match="Give --features"):
        space.read(table, ["a"], images="image")


def test_a_table_of_weights_has_each_cohort_and_no_formula():
    (path,) = TableSpace(["=1+1", "007"]).write_map(Path("m"), np.array([2, -0.5]), {"a": [1, 0], "=b": [3, -1]})
    assert path.read_text() == '"feature","weight","a","\'=b"\n"\'=1+1",2,1,3\n"007",-0.5,0,-1\n'


def test_groups_from_a_table():
    space = TableSpace(["A", "B", "C", "D"])
    Path("sets.csv").write_text("group;gene\nrepair;d\nGrowth;B\nRepair;A\nother;Z\nrepair;A\n;C\n")
    groups = space.groups("sets.csv", notes := [])
    assert (groups.codes.tolist(), groups.names) == ([1, 0, -1, 1], ("Growth", "repair"))
    assert notes == ["sets.csv gives 2 groups; 1 of the features are in none."]
    Path("sets.csv").write_text("gene,set\nA,x\nA,y\n")
    with pytest.raises(ValueError, match=r"'A' is in the groups \['x', 'y'\]"):
        space.groups("sets.csv")


def test_a_damaged_description_is_refused():
    meta, arrays = volumes()[1].to_arrays()
    for change, others in [
        ({"kind": "?"}, {}),
        ({"smooth": "a"}, {}),
        ({}, {"mask": INSIDE[0]}),
        ({"resampled": 1}, {}),
    ]:
        with pytest.raises(ValueError, match="damaged"):
            space_from_arrays(meta | change, arrays | others)


@pytest.mark.realdata
def test_twelve_runs_are_the_rows_of_their_labels(real_data):
    folder, runs = real_data / "haxby_slice", "run*_bold.nii.gz"
    table = read_sample_table(folder / "labels.tsv", ["label"], runs)
    table = table.select(faces := (table.column("label") == "face").to_numpy())
    X, space = load_features(table, table.column(runs), images=runs, mask=[folder / "mask.nii.gz"])
    series = np.concatenate([nib.load(path).get_fdata() for path in sorted(folder.glob(runs))], axis=3)
    assert X.shape == (108, 530)
    np.testing.assert_array_equal(X, series[space.mask.values].T[faces])
