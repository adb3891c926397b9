import gzip
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from nilearn.masking import apply_mask

from structsparse.io import Volume, compute_mask, drop_islands, load_mask, load_masked, read_table, save_map
from structsparse.io.frames import Frame

AFFINE = np.array([[2.0, 0, 0, -5], [0, 2, 0, -7], [0, 0, 2, 3], [0, 0, 0, 1]])
INSIDE = np.zeros((6, 6, 6), bool)
INSIDE[1:5, 1:4, 2:] = True
VALUES = np.random.default_rng(0).standard_normal((10, 6, 6, 6)).astype(np.float32)


@pytest.fixture
def save(tmp_path):
    def save(name, values, affine=AFFINE, kind=nib.Nifti1Image):
        nib.save(kind(values, affine), tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def mask(save):
    return load_mask(save("mask.nii.gz", INSIDE.astype(np.uint8)))


def test_nan_is_harmless_outside_the_mask_and_located_inside_it(save, mask):
    values = np.where(INSIDE, VALUES, np.nan)
    paths = [save(f"image{i}.nii", volume) for i, volume in enumerate(values)]
    np.testing.assert_array_equal(load_masked(paths, mask, n_threads=2), VALUES[:, INSIDE])
    values[3, 2, 3, 4] = np.nan
    save("image3.nii", values[3])
    with pytest.raises(ValueError, match=r"image3\.nii is NaN .* at 1 of .*\(2, 3, 4\)"):
        load_masked(paths, mask, n_threads=2)


def test_another_grid_is_refused_with_both_affines(save):
    mask = load_mask(save("mask.nii", INSIDE.astype(np.uint8), np.eye(4)))
    with pytest.raises(ValueError, match=r"(?s)scan\.nii is not on the voxel grid.* 2\. .* -7\..*mask\.nii.*\[1\. 0\."):
        load_masked([save("scan.nii", VALUES[0])], mask)


def test_another_shape_is_refused(save, mask):
    with pytest.raises(ValueError, match=r"(?s)\(5, 6, 6\).*\(6, 6, 6\)"):
        load_masked([save("scan.nii", VALUES[0, :5])], mask)


def test_rounding_in_the_affine_is_accepted(save, mask):
    affine = AFFINE.copy()
    affine[:3] += 1e-7
    path = save("scan.nii", VALUES[0], affine, nib.Nifti2Image)
    np.testing.assert_array_equal(load_masked([path], mask)[0], VALUES[0][INSIDE])


@pytest.mark.parametrize("turn", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
def test_images_are_turned_to_the_masks_orientation(save, turn):
    inside, values = INSIDE[:5, :4], VALUES[0, :5, :4]
    mask = load_mask(save("mask.nii", inside.astype(np.uint8)))
    turned = nib.Nifti1Image(values, AFFINE).as_reoriented(turn)
    path = save("scan.nii", np.asarray(turned.dataobj), turned.affine)
    np.testing.assert_array_equal(load_masked([path], mask)[0], values[inside])


def test_scaled_integers_are_read_and_small_weights_saved_exactly(tmp_path, mask):
    image = nib.Nifti1Image(np.full((6, 6, 6), 100, np.int16), AFFINE)
    image.header.set_slope_inter(0.01, 2)
    nib.save(image, tmp_path / "scaled.nii")
    np.testing.assert_allclose(load_masked([tmp_path / "scaled.nii"], mask), 3.0, atol=1e-6, rtol=0)

    weights = 1e-4 * VALUES[0][INSIDE].astype(float).clip(0)
    save_map(tmp_path / "map.nii.gz", weights, mask)
    saved = nib.load(tmp_path / "map.nii.gz")
    np.testing.assert_array_equal(saved.get_fdata()[INSIDE], weights)
    assert not saved.get_fdata()[~INSIDE].any()
    np.testing.assert_array_equal(saved.affine, AFFINE)


@pytest.mark.parametrize("background", [0, 1e-15])
def test_an_empty_mask_is_refused(save, background):
    with pytest.raises(ValueError, match="selects no voxels"):
        load_mask(save("mask.nii", background * VALUES[0]))


@pytest.mark.parametrize("values", [INSIDE + 1e-15 * VALUES[0], 255.0 * INSIDE, np.where(INSIDE, 1, np.nan)])
def test_binary_masks_as_tools_save_them(save, values):
    np.testing.assert_array_equal(load_mask(save("mask.nii", values)).values, INSIDE)


def test_a_probability_map_needs_a_threshold(save):
    probability = np.linspace(0, 0.9, 216).reshape(6, 6, 6)
    path = save("grey.nii", probability)
    with pytest.raises(ValueError, match=r"from 0 to 0\.9.*--mask-threshold"):
        load_mask(path)
    np.testing.assert_array_equal(load_mask(path, 0.5).values, probability > 0.5)
    with pytest.raises(ValueError, match="selects no voxels"):
        load_mask(path, 0.95)


def test_a_computed_mask_survives_one_short_scan_but_holds_no_nan(save):
    values = VALUES * INSIDE
    values[0, :3] = 0
    values[1, 0, 0, 0] = 5
    values[2, 2, 2, 2] = np.nan
    expected = INSIDE.copy()
    expected[2, 2, 2] = False
    mask = compute_mask([save(f"{i}.nii", volume) for i, volume in enumerate(values)])
    np.testing.assert_array_equal(mask.values, expected)


@pytest.mark.parametrize(("depth", "dropped"), [(12, 10), (9, 0)])
def test_islands_go_only_while_they_are_under_a_hundredth_of_the_mask(tmp_path, depth, dropped):
    inside = np.zeros((16, 12, 12), bool)
    inside[:10, :10, :depth] = inside[15, 0, :10] = True
    inside[13, 0, :9] = inside[10, 10, 0] = True  # the last touches the main piece along an edge only
    assert drop_islands(Volume(inside, AFFINE, tmp_path)).values.sum() == inside.sum() - dropped


def test_unreadable_images_are_named(tmp_path, save, mask):
    whole = save("whole.nii.gz", VALUES[0]).read_bytes()
    (tmp_path / "cut.nii.gz").write_bytes(whole[: len(whole) * 3 // 4])
    (tmp_path / "text.nii").write_text("not an image")
    (tmp_path / "cut.nii").write_bytes(gzip.decompress(whole)[:-1])
    save("series.nii", VALUES.transpose(1, 2, 3, 0))
    save("complex.nii", VALUES[0].astype(np.complex64))
    for name in ["cut.nii.gz", "cut.nii", "text.nii", "series.nii", "complex.nii"]:
        with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
            load_masked([tmp_path / name], mask)


def test_volumes_are_read_again_from_a_file_gzipped_in_pieces(tmp_path, save, mask):
    whole = save("series.nii", VALUES.transpose(1, 2, 3, 0)).read_bytes()
    (path := tmp_path / "series.nii.gz").write_bytes(gzip.compress(whole[:3000]) + gzip.compress(whole[3000:]))
    order = [7, 0, 3, 3, 9, 0]
    np.testing.assert_array_equal(load_masked([Frame(path, at) for at in order], mask), VALUES[order][:, INSIDE])


@pytest.mark.parametrize("shape", [(9, 4, 13), (1, 7, 2), (3, 600, 2)])
def test_smoothing_is_nilearns_on_unequal_voxels(shape, save):
    affine, values = np.diag([1.0, -2, 3.5, 1]), np.random.default_rng(0).standard_normal(shape, np.float32)
    path, whole = save("rough.nii", values, affine), save("whole.nii", np.ones(shape, np.uint8), affine)
    expected = apply_mask([path], whole, smoothing_fwhm=7)
    np.testing.assert_allclose(load_masked([path], load_mask(whole), smooth=7), expected, atol=1e-6)


def test_damage_that_only_the_checksum_shows_is_found(tmp_path, save, mask):
    stored = bytearray(gzip.compress(save("whole.nii", VALUES[0]).read_bytes() + bytes(20_000), compresslevel=0))
    stored[700] ^= 1
    (tmp_path / "flipped.nii.gz").write_bytes(stored)
    with pytest.raises(ValueError, match=r"flipped\.nii\.gz.*CRC"):
        load_masked([tmp_path / "flipped.nii.gz"], mask)


def test_a_header_that_claims_terabytes_is_refused(tmp_path, mask):
    header = nib.Nifti1Header()
    header.set_data_shape((30_000,) * 3)
    header.set_data_offset(352)
    (tmp_path / "vast.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(ValueError, match=r"vast\.nii.*claims 27,000,000,000,000 voxels"):
        load_masked([tmp_path / "vast.nii"], mask)


def test_loading_never_holds_the_stack(save):
    rng = np.random.default_rng(0)
    inside = (rng.permutation(64**3) < 5000).reshape(64, 64, 64)
    mask = load_mask(save("mask.nii", inside.astype(np.uint8)))
    files = [save(f"{i}.nii.gz", rng.integers(9, size=inside.shape).astype(np.float32)) for i in range(4)]
    tracemalloc.start()
    X = load_masked(files * 50, mask, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes + 10 * 4 * inside.size
    np.testing.assert_array_equal(X, np.tile(apply_mask(files, mask.source), (50, 1)))


@pytest.mark.realdata
def test_big_endian_analyze_pairs_equal_their_raw_bytes(real_data):
    folder = real_data / "wager2008_emotion_regulation"
    paths = read_table(folder / "labels.tsv", ["image"]).files("image")
    mask = load_mask(folder / "mask.nii.gz")
    raw = [np.frombuffer(gzip.decompress(path.read_bytes()), ">f4").reshape(31, 56, 47).T for path in paths]
    X = load_masked(paths, mask)
    assert X.shape == (4, 75_919)
    np.testing.assert_array_equal(X, np.array(raw)[:, mask.values])
