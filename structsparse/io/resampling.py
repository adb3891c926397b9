"""Smoothing, and changes of grid by nilearn, which is slow to import and so is imported only for those."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np
from nibabel.affines import voxel_sizes
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from structsparse._native import serial_blas
from structsparse.io.volumes import MAX_VOXELS, Volume

# Up to this length, a product with the filter's matrix is quicker than the filter, zeros and all.
_SHORT_AXIS = 512


def smooth_volume(volume: Volume, fwhm: float) -> Volume:
    """Convolve finite values with a Gaussian that is ``fwhm`` mm wide at half its height, mirrored at the edges."""
    values = volume.values.T
    for sigma in fwhm / math.sqrt(8 * math.log(2)) / voxel_sizes(volume.affine):
        # Each turn smooths the last axis and makes it the first.
        *others, length = values.shape
        values = _smooth_columns(values.reshape(-1, length).T, sigma).reshape(length, *others)
    return replace(volume, values=values.T)


def _smooth_columns(lines: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    if len(lines) > _SHORT_AXIS:
        return gaussian_filter1d(lines, sigma, axis=0)
    with serial_blas():  # images are already read on several threads
        return _gaussian(len(lines), sigma) @ lines


@lru_cache(3)
def _gaussian(length: int, sigma: float) -> NDArray[np.float32]:
    return gaussian_filter1d(np.eye(length, dtype=np.float32), sigma, axis=0)


def resample(volume: Volume, grid: Volume, interpolation: Literal["linear", "nearest"]) -> Volume:
    """The volume on the voxels of ``grid``, with 0 beyond its own."""
    from nilearn.image import resample_img
    from nilearn.image.resampling import BoundingBoxError

    try:
        image = resample_img(
            volume.to_image(), grid.affine, grid.values.shape, interpolation, force_resample=True, copy_header=True
        )
    except BoundingBoxError as error:
        raise ValueError(f"{volume.source} and {grid.source} do not overlap. Are they in one space?") from error
    return replace(grid, values=np.asarray(image.dataobj).astype(volume.values.dtype, copy=False))


def with_voxel_size(mask: Volume, size: float) -> Volume:
    """The mask on cubic voxels of ``size`` mm along its own axes, centred in the span of its own voxels' centres."""
    steps = size / voxel_sizes(mask.affine)
    spans = np.array(mask.values.shape) - 1
    counts = np.floor(spans / steps + 1e-6) + 1
    if math.prod(counts.tolist()) > MAX_VOXELS:
        raise ValueError(f"--voxel-size {size:g} would give an image more than the limit of {MAX_VOXELS:,} voxels.")
    to_old = np.diag([*steps, 1])
    to_old[:3, 3] = (spans - (counts - 1) * steps) / 2
    grid = Volume(np.zeros(counts.astype(int), bool), mask.affine @ to_old, mask.source)
    if not (resized := resample(mask, grid, "nearest")).values.any():
        raise ValueError(f"At --voxel-size {size:g} the mask selects no voxels.")
    return resized
