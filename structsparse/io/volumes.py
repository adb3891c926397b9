"""One 3-D NIfTI or Analyze file as an array on a known voxel grid."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel import orientations
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from numpy.typing import NDArray

# Above the rounding of a header's float32 fields and quaternions, far below any real displacement.
_AFFINE_TOLERANCE_MM = 1e-3


@dataclass(frozen=True)
class Volume:
    """Voxel values, with the affine that places them and the file that gave them that grid."""

    values: NDArray[Any]
    affine: NDArray[np.float64]
    source: Path


def read_volume(path: Path) -> Volume:
    """Read a file, with its scale and offset applied."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no image file {path}.")
    try:
        image = nib.load(path, mmap=False)
        if not isinstance(image, SpatialImage) or image.get_data_dtype().kind not in "iuf":
            raise ImageFileError("it is not a volume of real numbers")
        if (count := np.prod(image.shape[3:])) != 1:
            raise ImageFileError(f"it holds {count} volumes, with shape {image.shape}; give one file per volume")
        values = np.asanyarray(image.dataobj).reshape((*image.shape, 1, 1)[:3], order="F")
    except (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, zlib.error) as error:
        raise ValueError(f"Cannot read {path} as a 3-D NIfTI or Analyze image: {error}") from error
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine) < 4:
        raise ValueError(f"{path} has no usable affine:\n{image.affine}")
    return Volume(values, image.affine, path)


def read_on_grid(path: Path, grid: Volume) -> NDArray[Any]:
    """A file's values, flipped and transposed to the orientation of ``grid``. Nothing is ever resampled."""
    volume = read_volume(path)
    turn = orientations.ornt_transform(
        orientations.io_orientation(volume.affine), orientations.io_orientation(grid.affine)
    )
    values = orientations.apply_orientation(volume.values, turn)
    affine = volume.affine @ orientations.inv_ornt_aff(turn, volume.values.shape)
    if values.shape != grid.values.shape or np.abs(affine - grid.affine).max() > _AFFINE_TOLERANCE_MM:
        raise ValueError(
            f"{path} is not on the voxel grid of {grid.source}. Resample one to the other first.\n"
            f"{_describe(volume)}\n{_describe(grid)}"
        )
    return values


def _describe(volume: Volume) -> str:
    affine = np.array2string(volume.affine, precision=4, suppress_small=True)
    return f"{volume.source.name} has shape {volume.values.shape} and affine\n{affine}"
