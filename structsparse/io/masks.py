"""Masks: boolean volumes that say which voxels are features."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from structsparse.io.volumes import Volume, read_on_grid, read_volume
from structsparse.structures import binary_mask

ISLAND_VOXELS = 10
_ISLAND_SHARE = 0.01


def load_mask(path: Path, threshold: float | None = None) -> Volume:
    """Read a binary mask, or keep the voxels of a probability map that exceed ``threshold``. NaN is outside."""
    volume = read_volume(path)
    if threshold is None:
        remedy = "Give --mask-threshold to keep the voxels above a value."
        return replace(volume, values=binary_mask(volume.values, f"The mask {path}", remedy))
    values = np.nan_to_num(volume.values.astype(np.float64))
    low, high = values.min(), values.max()
    if not high > threshold:
        raise ValueError(f"The mask {path} selects no voxels: its values run from {low:.4g} to {high:.4g}.")
    return replace(volume, values=values > threshold)


def compute_mask(paths: Sequence[Path], *, on_image: Callable[[], object] = lambda: None) -> Volume:
    """The voxels that are finite in every image and non-zero in at least half, on the first image's grid."""
    first = read_volume(paths[0])
    finite, filled = np.ones_like(first.values, bool), np.zeros_like(first.values, np.int32)
    for path in paths:
        values = read_on_grid(path, first)
        if not (defined := np.isfinite(values)).any():
            raise ValueError(f"{path} has no finite voxel.")
        finite &= defined
        filled += values != 0
        on_image()
    inside = finite & (2 * filled >= len(paths))
    if not inside.any():
        raise ValueError("No voxel is finite in every image and non-zero in half of them. Give a --mask.")
    return replace(first, values=inside)


def drop_islands(mask: Volume) -> Volume:
    """Remove pieces of under 10 voxels, unless together they hold 1% of the mask or more.

    A spatial penalty costs a voxel without neighbours nothing, so a strong one would select exactly those.
    """
    pieces, _ = ndimage.label(mask.values)
    islands = mask.values & (np.bincount(pieces.ravel()) < ISLAND_VOXELS)[pieces]
    if islands.sum() >= _ISLAND_SHARE * mask.values.sum():
        return mask
    return replace(mask, values=mask.values & ~islands)
