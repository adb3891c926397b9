"""NIfTI, Analyze and MGH files as 3-D arrays on a known voxel grid."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel import orientations
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener
from nibabel.volumeutils import apply_read_scaling
from numpy.typing import NDArray

from structsparse.io.files import check_limit, reading

MAX_VOXELS = 2**29
MAX_VOLUMES = 2**20

# Above the rounding of a header's float32 fields and quaternions, far below any real displacement.
_AFFINE_TOLERANCE_MM = 1e-3
_FORM = "a NIfTI, Analyze or MGH image"


@dataclass(frozen=True)
class Volume:
    """Voxel values, with the affine that places them and the file that gave them that grid."""

    values: NDArray[Any]
    affine: NDArray[np.float64]
    source: Path

    def to_image(self) -> nib.Nifti1Image:
        """As NIfTI, in the values' own type. A mask becomes 0 and 1."""
        values = self.values.astype(np.uint8) if self.values.dtype == bool else self.values
        image = nib.Nifti1Image(values, self.affine, dtype=values.dtype)
        image.header.set_xyzt_units("mm")
        return image


class _Opener(ImageOpener):
    """ISA-L inflates two or three times as fast as zlib."""

    compress_ext_map = ImageOpener.compress_ext_map | dict.fromkeys([".gz", ".mgz"], (igzip.open, ("mode",)))


def count_volumes(path: Path) -> int:
    """How many volumes the header announces."""
    with reading(path, _FORM):
        return int(math.prod(_open(path)[0].shape[3:]))


def read_volume(path: Path) -> Volume:
    """Read a file of one volume, with its scale and offset applied."""
    (volume,) = read_volumes(path, [None])
    return replace(volume, values=volume.values.copy(order="K"))


def read_volumes(path: Path, indices: Sequence[int | None]) -> Iterator[Volume]:
    """Some volumes of a file, read-only, one at a time and fastest in rising order. None stands for the only one."""
    with reading(path, _FORM):
        proxy, affine = _open(path)
        shape = (*map(int, proxy.shape), 1, 1)[:3]
        size = math.prod(shape) * proxy.dtype.itemsize
        with _Opener(proxy.file_like) as stream:
            for index in indices:
                stream.seek(proxy.offset + size * check_index(index, math.prod(proxy.shape[3:])))
                if len(content := stream.read(size)) < size:
                    raise EOFError
                stored = np.ndarray(shape, proxy.dtype, content, order="F")
                yield Volume(apply_read_scaling(stored, proxy.slope, proxy.inter), affine, path)
            while stream.read(2**20):  # gzip verifies its checksum only at the end
                pass


def check_index(index: int | None, count: int) -> int:
    """The position of one of a file's ``count`` volumes."""
    if index is None and count != 1:
        raise ValueError(f"it holds {count} volumes, where one is needed")
    if index is not None and not 0 <= index < count:
        raise ValueError(f"it has no volume {index + 1}, as it holds {count}, counted from 1")
    return index or 0


def on_grid(volume: Volume, grid: Volume) -> NDArray[Any]:
    """A volume's values, flipped and transposed to the orientation of ``grid``. Nothing is ever resampled."""
    if volume.values.shape == grid.values.shape and np.array_equal(volume.affine, grid.affine):
        return volume.values
    turn = orientations.ornt_transform(
        orientations.io_orientation(volume.affine), orientations.io_orientation(grid.affine)
    )
    values = orientations.apply_orientation(volume.values, turn)
    affine = volume.affine @ orientations.inv_ornt_aff(turn, volume.values.shape)
    if values.shape != grid.values.shape or np.abs(affine - grid.affine).max() > _AFFINE_TOLERANCE_MM:
        raise ValueError(
            f"{volume.source} is not on the voxel grid of {grid.source}. Resample one to the other first.\n"
            f"{_describe(volume)}\n{_describe(grid)}"
        )
    return values


def _open(path: Path) -> tuple[Any, NDArray[np.float64]]:
    image: Any = nib.load(path, mmap=False)
    if not isinstance(proxy := getattr(image, "dataobj", None), ArrayProxy) or not hasattr(image, "affine"):
        raise ValueError("it is not a volume. Surface files need a --mesh")
    if proxy.dtype.kind not in "iuf" or min(proxy.shape, default=0) < 1:
        raise ValueError("it is not a volume of real numbers")
    check_limit(math.prod(map(int, proxy.shape[:3])), MAX_VOXELS, "voxels a volume")
    check_limit(math.prod(map(int, proxy.shape[3:])), MAX_VOLUMES, "volumes")
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine) < 4:
        raise ValueError(f"it has no usable affine:\n{image.affine}")
    return proxy, image.affine


def _describe(volume: Volume) -> str:
    affine = np.array2string(volume.affine, precision=4, suppress_small=True)
    return f"{volume.source.name} has shape {volume.values.shape} and affine\n{affine}"
