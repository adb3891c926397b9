from collections.abc import Sequence
from enum import Enum, IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

class InstructionSet(IntEnum):
    plain = 0
    avx2 = 1
    avx512 = 2

class LossKind(Enum):
    logistic = 0
    squared = 1

class Method(Enum):
    admm = 0
    fista = 1
    conesta = 2

class Differences:
    @staticmethod
    def of_grid(mask: NDArray[np.bool_], zero_outside: bool, /) -> Differences: ...
    @staticmethod
    def of_graph(n_features: int, edges: NDArray[np.int32], weights: NDArray[np.float64], /) -> Differences: ...
    def apply(self, w: ArrayLike, /) -> NDArray[np.float64]: ...
    def adjoint(self, flow: ArrayLike, /) -> NDArray[np.float64]: ...
    def free_pieces(self, bare: NDArray[np.bool_], /) -> NDArray[np.int32]: ...

class Geometry:
    def __init__(
        self, n_features: int, differences: Differences | None, groups: ArrayLike, factors: ArrayLike, /
    ) -> None: ...

class Strengths:
    def __init__(self, l1: float = 0, l2: float = 0, tv: float = 0, graphnet: float = 0, group: float = 0) -> None: ...

class Settings:
    def __init__(
        self, method: Method, tolerance: float, max_iterations: int, has_intercept: bool, keep_flow: bool
    ) -> None: ...

class Problem:
    def __init__(
        self,
        loss: LossKind,
        targets: ArrayLike,
        weights: ArrayLike,
        unpenalised: ArrayLike,
        free: ArrayLike,
        strengths: Strengths,
        start: ArrayLike,
        flow: ArrayLike,
    ) -> None: ...

class Solution:
    weights: NDArray[np.float64]
    flow: NDArray[np.float64]
    coefficients: NDArray[np.float64]
    objective: float
    gap: float
    iterations: int
    converged: bool

def best_instruction_set() -> InstructionSet: ...
def use_instruction_set(instruction_set: InstructionSet, /) -> None: ...
def default_threads() -> int: ...
def use_blas(table: object, /) -> None: ...
def solve(
    X: NDArray[Any], geometry: Geometry, problems: Sequence[Problem], settings: Settings, single: bool, threads: int
) -> list[Solution]: ...
def empty_residuals(
    loss: LossKind, targets: ArrayLike, weights: ArrayLike, unpenalised: ArrayLike, /
) -> NDArray[np.float64]: ...
def multiply(X: NDArray[Any], vectors: ArrayLike, transposed: bool, threads: int) -> NDArray[np.float64]: ...
def prox(
    v: NDArray[Any], geometry: Geometry, strengths: Strengths, tolerance: float, max_steps: int, threads: int, /
) -> tuple[NDArray[Any], float]: ...
def dual_norm(c: ArrayLike, geometry: Geometry, strengths: Strengths, threads: int, /) -> float: ...
