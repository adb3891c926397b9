from collections.abc import Sequence
from enum import Enum, IntEnum
from typing import Any, TypeAlias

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
    @staticmethod
    def of_tasks(n_columns: int, n_tasks: int, eigenvalues: ArrayLike, eigenvectors: ArrayLike, /) -> Geometry: ...

class Strengths:
    def __init__(
        self,
        l1: float = 0,
        l2: float = 0,
        tv: float = 0,
        graphnet: float = 0,
        group: float = 0,
        net: float = 0,
        trace: float = 0,
    ) -> None: ...

class Settings:
    def __init__(
        self,
        method: Method,
        tolerance: float,
        max_iterations: int,
        has_intercept: bool,
        keep_flow: bool,
        shortcuts: bool,
    ) -> None: ...

class Columns:
    def __init__(self, rows: ArrayLike, task_starts: Sequence[int], /) -> None: ...

class Loss:
    def __init__(self, kind: LossKind, targets: ArrayLike, weights: ArrayLike, unpenalised: Columns, /) -> None: ...
    def empty_residuals(self) -> NDArray[np.float64]: ...

# The loss, the free directions, the strengths, the weights to fill, and the flow if they hold a start.
_Problem: TypeAlias = tuple[Loss, Columns, Strengths, NDArray[np.float64], NDArray[np.float64] | None]

class Solution:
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
    X: NDArray[Any], geometry: Geometry, problems: Sequence[_Problem], settings: Settings, single: bool, threads: int
) -> list[Solution]: ...
def prox_l1(v: NDArray[Any], weight: float, threads: int, /) -> NDArray[Any] | None: ...
def prox_group(v: NDArray[Any], weight: float, labels: NDArray[Any], threads: int, /) -> NDArray[Any] | None: ...
def prox_trace(M: NDArray[Any], weight: float, threads: int, /) -> NDArray[Any] | None: ...
def prox_tv(
    v: NDArray[Any], weight: float, differences: Differences, tolerance: float, max_steps: int, threads: int, /
) -> tuple[NDArray[Any] | None, float]: ...
def gram(X: NDArray[Any], single: bool, threads: int, /) -> NDArray[Any]: ...
def solve_svm(
    gram: NDArray[Any],
    targets: ArrayLike,
    bounds: ArrayLike,
    epsilon: float,
    costs: ArrayLike,
    tolerance: float,
    max_rounds: int,
    /,
) -> NDArray[np.float64]: ...
def multiply(X: NDArray[Any], vectors: ArrayLike, transposed: bool, threads: int) -> NDArray[np.float64]: ...
def dual_norm(c: ArrayLike, geometry: Geometry, strengths: Strengths, threads: int, /) -> float: ...
