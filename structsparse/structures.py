"""Which features are neighbours: voxel grids, surface meshes and graphs."""

import os
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structsparse._checks import integer, non_negative_each
from structsparse._native import core

# Interpolation and integer scaling leave a binary mask this far from its two values.
_BINARY_NOISE = 1e-4


class Structure:
    """The base of `Grid`, `Mesh` and `Graph`. Structures are immutable, so copies of an estimator share one."""

    n_features: int

    @cached_property
    def differences(self) -> core.Differences:
        """The compiled difference operator."""
        return self._build()

    def _build(self) -> core.Differences:
        raise NotImplementedError

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "differences"}


class Grid(Structure):
    """The voxels of a mask, in C order. TV is isotropic: the sum over voxels of the norm of the forward differences.

    Parameters
    ----------
    mask : array of 1 to 3 axes, NIfTI image or path
        Boolean, or 0 and one other value. NaN is outside.
    boundary : {"free", "zero"}, default="free"
        "free" takes differences only between voxels of the mask. "zero" extends the image by zeros on every side, so
        that the mask's edge is penalised too.
    """

    def __init__(self, mask: Any, *, boundary: Literal["free", "zero"] = "free") -> None:
        if boundary not in ("free", "zero"):
            raise ValueError(f"boundary must be 'free' or 'zero', not {boundary!r}.")
        if isinstance(mask, str | os.PathLike):
            from nibabel.loadsave import load

            mask = load(mask)
        values = np.asarray(getattr(mask, "dataobj", mask))
        if values.ndim == 0 or np.prod(values.shape[3:]) != 1:
            raise ValueError(f"A mask has 1 to 3 axes, but this one has shape {values.shape}.")
        remedy = "Cut it at a threshold first, as in values > 0.5."
        self.mask = _frozen(binary_mask(values.reshape(values.shape[:3]), "The mask", remedy))
        self.boundary = boundary
        self.n_features = int(np.count_nonzero(self.mask))

    def unmask(self, values: ArrayLike) -> NDArray[Any]:
        """One value per feature, as an array of the mask's shape with 0 outside it."""
        row = np.ravel(values)
        if row.size != self.n_features:
            raise ValueError(f"The mask has {self.n_features} voxels, but {row.size} values were given.")
        image = np.zeros(self.mask.shape, row.dtype)
        image[self.mask] = row
        return image

    def _build(self) -> core.Differences:
        return core.Differences.of_grid(self.mask, self.boundary == "zero")

    def __repr__(self) -> str:
        return f"Grid(shape={self.mask.shape}, n_features={self.n_features}, boundary={self.boundary!r})"


class Graph(Structure):
    """Features joined by undirected edges. TV is the sum over edges of ``weight * |w_u - w_v|``.

    Parameters
    ----------
    edges : array of shape (n_edges, 2)
        Pairs of feature indices. An edge counts once however often, and whichever way round, it is listed.
    n_features : int
    weights : array of shape (n_edges,), default=None
        Each edge's weight in TV, 1 by default. GraphNet counts edges equally. An edge of weight 0 is absent.
    """

    def __init__(self, edges: ArrayLike, *, n_features: int, weights: ArrayLike | None = None) -> None:
        self.n_features = integer("n_features", n_features, minimum=1, maximum=2**31 - 2)
        pairs = np.sort(_indices("edges", edges, 2, self.n_features), axis=1)
        given = np.ones(len(pairs)) if weights is None else non_negative_each("weights", weights, len(pairs), "edges")
        _, first, repeats = np.unique(pairs @ [self.n_features, 1], return_index=True, return_inverse=True)
        if (clashes := np.flatnonzero(given != given[first][repeats])).size:
            raise ValueError(f"The edge {pairs[clashes[0]].tolist()} is listed twice with different weights.")
        kept = first[(given[first] > 0) & (pairs[first, 0] != pairs[first, 1])]
        self.edges = _frozen(pairs[kept].astype(np.int32))
        self.weights = _frozen(given[kept])

    def _build(self) -> core.Differences:
        return core.Differences.of_graph(self.n_features, self.edges, self.weights)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_features={self.n_features}, n_edges={len(self.edges)})"


class Mesh(Graph):
    """A triangulated surface with a feature per vertex: the graph of its edges, each of weight 1.

    Parameters
    ----------
    vertices : array of shape (n_vertices, 3) or (n_vertices, 2)
    triangles : array of shape (n_triangles, 3)
        Vertex indices, from 0.
    """

    def __init__(self, vertices: ArrayLike, triangles: ArrayLike) -> None:
        self.vertices = _frozen(np.asarray(vertices, np.float64))
        if self.vertices.shape[1:] not in ((2,), (3,)):
            raise ValueError(f"vertices must have shape (n_vertices, 3), not {self.vertices.shape}.")
        self.triangles = _frozen(_indices("triangles", triangles, 3, len(self.vertices)))
        super().__init__(self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), n_features=len(self.vertices))


def binary_mask(values: NDArray[Any], name: str, remedy: str) -> NDArray[np.bool_]:
    """Where a two-valued image is not 0. ``name`` and ``remedy`` word the errors."""
    if values.dtype != bool:
        values = np.nan_to_num(values.astype(np.float64), posinf=np.inf, neginf=-np.inf)
        high = values.max(initial=0, where=values < np.inf)
        noise = _BINARY_NOISE * max(high, 1)
        if (np.minimum(np.abs(values), np.abs(values - high)) > noise).any():
            low, high = values.min(), values.max()
            raise ValueError(f"{name} is not binary: its values run from {low:.4g} to {high:.4g}. {remedy}")
        values = values > noise
    if not values.any():
        raise ValueError(f"{name} selects no voxels.")
    return values


def check_structure(structure: object, n_features: int, source: str) -> Structure:
    """The structure, if it is one and has as many features as ``source`` has."""
    if not isinstance(structure, Structure):
        raise TypeError(f"structure must be a Grid, Mesh or Graph, not {type(structure).__name__}.")
    if structure.n_features != n_features:
        raise ValueError(f"The structure has {structure.n_features} features, but {source} has {n_features}.")
    return structure


def _indices(name: str, values: ArrayLike, width: int, count: int) -> NDArray[np.int64]:
    array = np.asarray(values)
    if array.size == 0:
        return np.empty((0, width), np.int64)
    if array.shape[1:] != (width,) or array.dtype.kind not in "iuf" or (array != np.round(array)).any():
        raise ValueError(f"{name} must be integers of shape (n, {width}), not {array.dtype} of shape {array.shape}.")
    if array.min() < 0 or array.max() >= count:
        raise ValueError(f"{name} must be indices from 0 to {count - 1}, but run from {array.min()} to {array.max()}.")
    return array.astype(np.int64)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    copy = np.array(array, order="C")
    copy.flags.writeable = False
    return copy
