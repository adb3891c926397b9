"""Each instruction set against the plain one, and the grid's fast path against the generic one."""

import numpy as np
import pytest
from oracle import ESTIMATORS, irregular_mask, sample

import structsparse as ss
from structsparse._native import core

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PRECISION = {np.float32: 2e-5, np.float64: 1e-12}
# Every length of the last axis up to two vectors and a bit, then each axis as the longest, then one for threads.
SHAPES = [(3, 3, side) for side in range(1, 35, 3)] + [(67,), (5, 33), (33, 5), (19, 4, 3), (4, 19, 3), (31, 30, 29)]


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def with_plain(instruction_set):
    """Calls compute(n_threads) on two threads under the instruction set, and on one under the plain set."""

    def run(compute):
        result = compute(2)
        core.use_instruction_set(core.InstructionSet.plain)
        expected = compute(1)
        core.use_instruction_set(instruction_set)
        return result, expected

    return run


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("transposed", [False, True])
def test_products_are_accumulated_in_double(dtype, order, transposed):
    rng = np.random.default_rng(0)
    for shape in [(1, 1), (1, 9), (9, 1), *((k, 37 - k) for k in range(2, 36)), (67, 4111), (4111, 67)]:
        X = rng.normal(size=shape).astype(dtype, order=order)
        exact = X.astype(np.float64) if transposed else X.astype(np.float64).T
        for count in range(1, 10):
            vectors = rng.normal(size=(count, len(exact)))
            vectors[:, rng.random(len(exact)) < count % 3 / 2.05] = 0
            assert np.abs(core.multiply(X, vectors, transposed, 1 + count % 2) - vectors @ exact).max() < 1e-11


def test_thresholding(with_plain, dtype):
    rng = np.random.default_rng(0)
    for size in [*range(1, 36), 100_003]:
        v, groups = rng.normal(size=size).astype(dtype), rng.integers(0, 1 + size // 20, size)
        result, expected = with_plain(
            lambda n, v=v, groups=groups: [ss.prox.l1(v, 0.5, n_threads=n), ss.prox.group(v, 0.5, groups, n_threads=n)]
        )
        np.testing.assert_allclose(result, expected, atol=PRECISION[dtype])


@pytest.mark.parametrize("boundary", ["free", "zero"])
def test_tv_steps(with_plain, dtype, boundary):
    for shape in SHAPES:
        grid = ss.Grid(irregular_mask(shape), boundary=boundary)
        v = np.random.default_rng(0).normal(size=grid.n_features).astype(dtype)
        result, expected = with_plain(lambda n, v=v, grid=grid: ss.prox.tv(v, 0.1, grid, max_iter=7, n_threads=n))
        np.testing.assert_allclose(result, expected, atol=PRECISION[dtype], err_msg=f"shape {shape}")


@pytest.mark.parametrize("shape", [(20_000,), (170, 300), (83, 40, 30)])
def test_waves_do_not_depend_on_the_threads(shape):
    grid = ss.Grid(irregular_mask(shape))
    v = np.random.default_rng(0).normal(size=grid.n_features)
    one, *others = (ss.prox.tv(v, 0.3, grid, max_iter=30, n_threads=n) for n in (1, 2, 3, 5))
    np.testing.assert_array_equal(others, [one] * 3)


def assert_same_optimum(path, other):
    assert path.converged.all()
    assert other.converged.all()
    assert (np.abs(path.objectives - other.objectives) <= np.maximum(path.dual_gaps, other.dual_gaps) + 1e-13).all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("solver", ["admm", "fista", "conesta"])
def test_batches_of_every_size(with_plain, dtype, solver, order):
    grid = ss.Grid(irregular_mask((4, 3, 7)))
    X, y = sample("logistic", 23, grid.n_features)
    X = X.astype(dtype, order=order)
    mixes = [{"tv": 0.02}, {"graphnet": 0.1}, {"group": 0.03, "tv": 0.01}]
    points = [mix | {"l1": l1} for l1 in (0.01, 0.02, 0.03) for mix in mixes]
    model = ss.StructuredClassifier(l2=0.1, structure=grid, groups=np.arange(grid.n_features) % 7, solver=solver)
    for count in range(1, 10):
        assert_same_optimum(
            *with_plain(lambda n, k=count: ss.fit_path(model.set_params(n_threads=n), X, y, points[:k]))
        )


def test_a_fit_large_enough_for_threads(with_plain, dtype):
    grid = ss.Grid(irregular_mask(SHAPES[-1]))
    X, y = sample("logistic", 21, grid.n_features)
    model = ss.StructuredClassifier(l1=0.03, l2=1.0, structure=grid, tol=1e-3)
    X, points = X.astype(dtype), [{"tv": 0.02}]
    assert_same_optimum(*with_plain(lambda n: ss.fit_path(model.set_params(n_threads=n), X, y, points)))


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("boundary", ["free", "zero"])
@pytest.mark.parametrize("terms", [{"l1": 0.01, "graphnet": 0.01}, {"l1": 0.1}], ids=["dense", "sparse"])
def test_the_fast_path_takes_the_generic_steps(dtype, boundary, terms):
    """Penalty factors switch off waves and the skipping of blocks, even those that are 1 but for rounding."""
    for shape in SHAPES:
        grid = ss.Grid(irregular_mask(shape), boundary=boundary)
        X, y = sample("squared", 6, grid.n_features)
        X[:, np.arange(grid.n_features) % 1500 > 20] *= 0.05  # under a strong l1, most blocks are at rest
        shared = terms | {"tv": 0.02, "structure": grid, "solver": "fista", "max_iter": 2, "n_threads": 2}
        fast, generic = (
            ESTIMATORS["squared"](l2=0.1, penalty_factor=np.full(grid.n_features, k), **shared)
            .fit(X.astype(dtype), y)
            .coef_
            for k in (1, np.nextafter(1, 2))
        )
        assert np.abs(fast - generic).max() <= 10 * PRECISION[dtype] * np.abs(generic).max(), shape


@pytest.mark.parametrize("order", ["C", "F"])
def test_steps_on_the_8_bit_sketch_follow_the_exact_ones(instruction_set, order):
    """80 x 40,003 in float32 is large enough for a sketch, which float64 never uses."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 40_003), np.float32) * rng.uniform(0.5, 2, 40_003).astype("f4") + 3
    X[:, -1] = 7
    y = X[:, :20].sum(axis=1) > 60
    model = ss.StructuredClassifier(l1=0.01, l2=0.5, max_iter=18, tol=1e-5)
    exact = model.fit(X.astype("f8"), y).coef_
    rough = model.fit(np.asarray(X, order=order), y).coef_
    assert np.linalg.norm(rough - exact) < 0.02 * np.linalg.norm(exact)
    model.set_params(max_iter=None).fit(np.asarray(X, order=order), y)
    assert model.converged_
