"""Between image files and rows of in-mask voxels, which are in the mask's C order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from structsparse.io.volumes import Volume, read_on_grid

# Each reader holds a whole volume.
_MAX_READERS = 4


def load_masked(
    paths: Sequence[Path], mask: Volume, *, n_threads: int = 1, on_image: Callable[[], object] = lambda: None
) -> NDArray[np.float32]:
    """A row per image. Each is masked as it is read, so memory holds the result and a few volumes."""
    voxels = np.nonzero(mask.values)
    offsets = np.ravel_multi_index(voxels, mask.values.shape, order="F")  # files store the first axis fastest
    X = np.empty((len(paths), len(offsets)), np.float32)

    def fill(row: NDArray[np.float32], path: Path) -> None:
        with np.errstate(over="ignore"):
            row[:] = read_on_grid(path, mask).ravel(order="F")[offsets]
        if (bad := np.flatnonzero(~np.isfinite(row))).size:
            first = tuple(int(axis[bad[0]]) for axis in voxels)
            raise ValueError(
                f"{path} is NaN or infinite at {bad.size} of the mask's voxels, first at mask voxel {first}. "
                "Mend the image, or use a mask that leaves them out."
            )

    with ThreadPoolExecutor(min(n_threads, _MAX_READERS)) as pool:
        for _ in pool.map(fill, X, paths):
            on_image()
    return X


def save_map(path: Path, row: NDArray[Any], mask: Volume) -> None:
    """Write a row as NIfTI in the row's own type, unscaled, with 0 outside the mask."""
    values = np.zeros(mask.values.shape, row.dtype)
    values[mask.values] = row
    image = nib.Nifti1Image(values, mask.affine)
    image.header.set_xyzt_units("mm")
    nib.save(image, path)


def save_mask(path: Path, mask: Volume) -> None:
    """Write a mask as 0 and 1."""
    save_map(path, np.ones(mask.values.sum(), np.uint8), mask)
