import copy
import pickle

import nibabel as nib
import numpy as np
import pytest
from oracle import STRUCTURES, irregular_mask, sample

import structsparse as ss

MASK = irregular_mask((4, 5, 6))


@pytest.mark.parametrize(
    "values",
    [
        MASK.astype(np.uint8) * 255,
        MASK + 1e-15 * np.random.default_rng(0).normal(size=MASK.shape),
        np.where(MASK, 1, np.nan),
        np.asfortranarray(MASK),
        MASK[..., None],
        MASK.tolist(),
        nib.Nifti1Image(MASK.astype(np.float32), np.eye(4)),
    ],
    ids=["0 and 255", "noise", "NaN outside", "fortran", "one volume", "lists", "image"],
)
def test_masks_of_the_same_voxels(values):
    np.testing.assert_array_equal(ss.Grid(values).mask, MASK)


def test_a_mask_is_read_from_a_path(tmp_path):
    nib.save(nib.Nifti1Image(MASK.astype(np.uint8), np.eye(4)), tmp_path / "mask.nii.gz")
    np.testing.assert_array_equal(ss.Grid(tmp_path / "mask.nii.gz").mask, MASK)


def test_a_mask_of_eight_voxels_gives_eight_weights():
    grid = ss.Grid(np.pad(np.ones((2, 2, 2), bool), 2))
    model = ss.StructuredClassifier(l2=0.1, tv=0.01, structure=grid).fit(*sample("logistic", 30, 8))
    assert np.count_nonzero(grid.unmask(model.coef_)[2:4, 2:4, 2:4]) == model.coef_.size == 8


def test_features_are_in_c_order():
    grid = ss.Grid(np.asfortranarray([[True, True], [False, True]]))
    np.testing.assert_array_equal(grid.unmask([1, 2, 3]), [[1, 2], [0, 3]])


def test_a_grid_does_not_follow_later_changes_to_its_mask():
    mask = MASK.copy()
    grid = ss.Grid(mask)
    mask[:] = True
    np.testing.assert_array_equal(grid.mask, MASK)


def test_an_edge_counts_once_and_loops_and_zero_weights_not_at_all():
    graph = ss.Graph([[1, 0], [0, 1], [2, 2], [2, 3], [3, 1]], n_features=5, weights=[2, 2, 1, 0, 3])
    assert graph.edges.tolist() == [[0, 1], [1, 3]]
    assert graph.weights.tolist() == [2, 3]


@pytest.mark.parametrize("name", ["3d-zero", "mesh", "graph"])
def test_a_used_structure_is_pickled_and_shared_by_copies(name):
    structure = STRUCTURES[name]
    v = np.sin(np.arange(structure.n_features))
    expected = ss.prox.tv(v, 0.1, structure)
    np.testing.assert_array_equal(ss.prox.tv(v, 0.1, pickle.loads(pickle.dumps(structure))), expected)
    assert copy.deepcopy(structure) is structure


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.Grid(np.zeros((3, 3))), "selects no voxels"),
        (lambda: ss.Grid(np.zeros((0, 3), bool)), "selects no voxels"),
        (lambda: ss.Grid(np.linspace(0, 0.9, 8)), "from 0 to 0.9.*threshold"),
        (lambda: ss.Grid([0, 1, 2]), "not binary"),
        (lambda: ss.Grid([0, 1, np.inf]), "not binary"),
        (lambda: ss.Grid(np.ones((2, 2, 2, 2), bool)), "1 to 3 axes"),
        (lambda: ss.Grid(True), "1 to 3 axes"),
        (lambda: ss.Grid(MASK, boundary="wrap"), "boundary must be"),
        (lambda: ss.Grid(MASK).unmask([1, 2]), "2 values were given"),
        (lambda: ss.Graph([[0, 3]], n_features=3), "from 0 to 2, but run from 0 to 3"),
        (lambda: ss.Graph([[0, -1]], n_features=3), "from 0 to 2"),
        (lambda: ss.Graph([[0, 1.5]], n_features=3), "must be integers"),
        (lambda: ss.Graph([[0, np.nan]], n_features=3), "must be integers"),
        (lambda: ss.Graph([0, 1], n_features=3), r"shape \(n, 2\)"),
        (lambda: ss.Graph([[0, 1]], n_features=0), "n_features must be"),
        (lambda: ss.Graph([[0, 2**32 + 1]], n_features=2**33), "n_features must be"),
        (lambda: ss.Graph([[0, 1]], n_features=3, weights=[-1]), "non-negative"),
        (lambda: ss.Graph([[0, 1]], n_features=3, weights=[1, 1]), "each of the 1 edges"),
        (lambda: ss.Graph([[0, 1], [1, 0]], n_features=3, weights=[1, 2]), "different weights"),
        (lambda: ss.Mesh(np.eye(3), [[1, 2, 3]]), "triangles must be indices from 0 to 2"),
        (lambda: ss.Mesh(np.ones(3), [[0, 1, 2]]), "vertices must have shape"),
    ],
)
def test_bad_structures_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
