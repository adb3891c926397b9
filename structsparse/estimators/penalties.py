"""An estimator's penalty arguments, checked and in the core's terms."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structsparse._checks import group_numbers, non_negative, non_negative_each
from structsparse._native import core
from structsparse.estimators.unpenalised import Floats, piece_sums
from structsparse.structures import check_structure

_DEFAULT_RIDGE = 0.01


class Strengths(NamedTuple):
    l1: float
    l2: float
    tv: float
    graphnet: float
    group: float
    l21: float
    net: float
    trace: float

    @classmethod
    def of(cls, estimator: Any) -> Self:
        others = {name: non_negative(name, getattr(estimator, name, 0)) for name in cls._fields if name != "l2"}
        default = 0.0 if any(others.values()) else _DEFAULT_RIDGE
        return cls(l2=default if estimator.l2 is None else non_negative("l2", estimator.l2), **others)

    def for_core(self) -> core.Strengths:
        return core.Strengths(self.l1, self.l2, self.tv, self.graphnet, self.group + self.l21, self.net, self.trace)

    @property
    def has_separable(self) -> bool:
        return max(self.l1, self.l2, self.group, self.l21) > 0

    @property
    def has_differences(self) -> bool:
        return max(self.tv, self.graphnet) > 0


PENALTY_NAMES = Strengths._fields


class Layout(Protocol):
    """How the penalised weights relate."""

    n_features: int  # of each task
    geometry: core.Geometry

    def check(self, strengths: Strengths) -> None:
        """Raise if a penalty lacks what it needs."""

    def free_columns(self, X: NDArray[Any], strengths: Strengths) -> tuple[Floats, bool] | None:
        """Columns that span X v for the v that no penalty sees, and whether each task weighs them on its own."""

    def dual_norm(self, gradient: Floats, strengths: Strengths, threads: int) -> float:
        """The factor on the penalty at which 0 is optimal for this gradient, from above."""


class FeatureLayout:
    """The neighbours, groups and penalty factors of a single task's features."""

    def __init__(
        self, n_features: int, structure: object, groups: ArrayLike | None, factors: ArrayLike | None, source: str
    ) -> None:
        things = f"penalised features of {source}"
        self.n_features = n_features
        self.differences = None if structure is None else check_structure(structure, n_features, source).differences
        self.groups = np.empty(0, np.int32) if groups is None else group_numbers(groups, n_features, things)
        given = None if factors is None else non_negative_each("penalty_factor", factors, n_features, things)
        self.factors = np.empty(0) if given is None or (given == 1).all() else given
        self.geometry = core.Geometry(n_features, self.differences, self.groups, self.factors)

    def check(self, strengths: Strengths) -> None:
        if strengths.has_differences and self.differences is None:
            raise ValueError("tv and graphnet need a structure: a Grid, Mesh or Graph of the features.")
        if strengths.group == 0:
            return
        if not self.groups.size:
            raise ValueError("group needs groups: a label for each feature.")
        if self.factors.size:
            shared = np.empty(self.groups.max() + 1)
            shared[self.groups] = self.factors
            if (odd := np.flatnonzero(shared[self.groups] != self.factors)).size:
                raise ValueError(
                    f"penalty_factor must be equal within a group, but varies in that of feature {odd[0]}."
                )

    def free_columns(self, X: NDArray[Any], strengths: Strengths) -> tuple[Floats, bool] | None:
        pieces = self._free_pieces(strengths)
        return None if pieces is None else (piece_sums(X, pieces), True)

    def dual_norm(self, gradient: Floats, strengths: Strengths, threads: int) -> float:
        return core.dual_norm(gradient, self.geometry, strengths.for_core(), threads)

    def _free_pieces(self, strengths: Strengths) -> NDArray[np.int32] | None:
        """Numbers the sets of features whose common level no penalty sees, with -1 elsewhere. None if there is none."""
        bare = self.factors == 0 if strengths.has_separable else np.ones(self.n_features, bool)
        if not bare.any():
            return None
        if strengths.has_differences and self.differences is not None:
            pieces = self.differences.free_pieces(bare)
            return pieces if pieces.max() >= 0 else None
        return np.where(bare, np.cumsum(bare) - 1, -1).astype(np.int32)
