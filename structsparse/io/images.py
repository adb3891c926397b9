"""Between image files and rows of in-mask voxels, which are in the mask's C order."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from structsparse.io.frames import Frames, visit_frames
from structsparse.io.resampling import resample, smooth_volume
from structsparse.io.volumes import Volume, on_grid, read_volumes


def load_masked(
    images: Frames,
    mask: Volume,
    *,
    smooth: float | None = None,
    onto: Volume | None = None,
    n_threads: int = 1,
    on_image: Callable[[], object] = lambda: None,
) -> NDArray[np.float32]:
    """A row per image. Each is masked as it is read, so memory holds the result and a few volumes.

    Images must lie on the grid of ``mask`` and be finite inside it. They may then be smoothed, by a Gaussian that is
    ``smooth`` mm wide at half its height, and resampled ``onto`` another mask, whose voxels become the columns.
    """
    offsets = _offsets(mask)
    columns = offsets if onto is None else _offsets(onto)
    X = np.empty((len(images), len(columns)), np.float32)

    def fill(row: int, volume: Volume) -> None:
        values = on_grid(volume, mask)
        with np.errstate(over="ignore"):
            inside = values.ravel(order="F")[offsets].astype(np.float32, copy=False)
        if (bad := np.flatnonzero(~np.isfinite(inside))).size:
            first = tuple(np.argwhere(mask.values)[bad[0]].tolist())
            raise ValueError(
                f"{images[row]} is NaN or infinite at {bad.size} of the mask's voxels, first at mask voxel {first}. "
                "Mend the image, or use a mask that leaves them out."
            )
        if smooth or onto:
            volume = replace(mask, values=values.astype(np.float32, order="F"))
            volume.values[~np.isfinite(volume.values)] = 0
            volume = smooth_volume(volume, smooth) if smooth else volume
            volume = resample(volume, onto, "linear") if onto else volume
            inside = volume.values.ravel(order="F")[columns]
        X[row] = inside

    visit_frames(images, read_volumes, fill, n_threads, on_image)
    return X


def unmask(rows: NDArray[Any], mask: Volume) -> Volume:
    """A row as a volume with 0 outside the mask, or several rows along a fourth axis."""
    values = np.zeros(mask.values.shape + rows.shape[:-1], rows.dtype)
    values[mask.values] = rows.T
    return replace(mask, values=values)


def save_map(path: Path, row: NDArray[Any], mask: Volume) -> None:
    """Write a row, or several as a 4-D image, as NIfTI in the row's own type, unscaled, with 0 outside the mask."""
    nib.save(unmask(row, mask).to_image(), path)


def save_mask(path: Path, mask: Volume) -> None:
    """Write a mask as 0 and 1."""
    nib.save(mask.to_image(), path)


def _offsets(mask: Volume) -> NDArray[np.intp]:
    return np.ravel_multi_index(np.nonzero(mask.values), mask.values.shape, order="F")  # as files store them
