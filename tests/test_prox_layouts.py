"""The exact proxes against NumPy, on the sizes and layouts at which their kernels change course."""

import numpy as np
import pytest

import structsparse as ss

SIZE = 70_003  # over two threads' pieces, and no whole number of packs
PLACES = np.arange(SIZE)
RANDOM = np.random.default_rng(0).random(SIZE)
LABELS = {
    "one group": 0 * PLACES,
    "singletons": PLACES,
    "equal runs": PLACES // 10,
    **{f"equal runs of {length}": PLACES // length for length in (2, 8, 9, 17, 32, 33)},
    "equal runs with one split": 2 * (PLACES // 10) + (PLACES >= 50_004),
    "equal runs with two joined": PLACES // 10 - (PLACES >= 50_010),
    "equal runs with an end moved": (PLACES + (PLACES == 50_009)) // 10,
    "equal runs that start again": PLACES % 20_000 // 10,
    "short uneven runs": np.cumsum(RANDOM < 0.3),
    "long uneven runs": np.cumsum(RANDOM < 0.004),
    "sorted and far apart": (PLACES // 7 - 5_000) * 10**12,
    "falling runs": PLACES[::-1] // 9,
    "a stray inside a run": np.where(PLACES == 50_004, 3, PLACES // 10),
    "a stray that a skip passes": np.where(PLACES == 32_790, 1, PLACES // 40_000),
    "sorted pieces that share groups": PLACES % 2**15 // 8,
    "the first group returns last": np.where(PLACES == SIZE - 1, 0, PLACES // 10),
    "scattered": (100 * RANDOM).astype(int),
    "a late negative label": np.where(PLACES == SIZE - 2, -1, PLACES % 50),
    "a late huge label": np.where(PLACES == SIZE - 2, 2**32, PLACES % 50),
    "strided": (np.arange(2 * SIZE) // 22)[::2],
    "text": (PLACES % 7).astype(str),
    **{kind: (250 * RANDOM - 50).astype(int).astype(kind) for kind in ["?", "i1", "u1", ">i2", "i4", "u4", "u8"]},
}


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
class TestKernels:
    @pytest.mark.parametrize("layout", LABELS)
    def test_group(self, layout, dtype):
        v, groups = np.random.default_rng(1).normal(size=SIZE).astype(dtype), LABELS[layout]
        numbers = np.unique(groups, return_inverse=True)[1]
        norms = np.sqrt(np.bincount(numbers, v.astype(float) ** 2))
        weight = 0.9 * np.median(norms)
        out = ss.prox.group(v, weight, groups, n_threads=2)
        assert out.dtype == dtype
        assert np.abs(out - v * np.maximum(1 - weight / norms, 0)[numbers]).max() < max(1e-13, 8 * np.finfo(dtype).eps)
        assert not np.signbit(out[out == 0]).any()
        assert np.array_equal(out, ss.prox.group(v, weight, groups, n_threads=1))

    @pytest.mark.parametrize("order", ["C", "F"])
    @pytest.mark.parametrize("kept", [0.2, 0.8])
    def test_trace(self, kept, order, dtype):
        rng = np.random.default_rng(2)
        for shape in [*((23 + n, n) for n in range(1, 35)), (16_390, 1), (6_555, 5), (4_099, 8), (827, 50), (131, 129)]:
            M = rng.normal(size=shape).astype(dtype, order=order)
            left, values, right = np.linalg.svd(M.astype(float), full_matrices=False)
            weight = 0.999 * np.quantile(values, 1 - kept)
            out = ss.prox.trace(M, weight, n_threads=2)
            assert out.dtype == dtype
            error = np.abs(out - left * np.maximum(values - weight, 0) @ right).max()
            assert error < max(1e-13, 2 * np.finfo(dtype).eps), shape


PROXES = {
    "l1": lambda v: ss.prox.l1(v, 1),
    "runs": lambda v: ss.prox.group(v, 1, np.arange(v.size) // 10),
    "scattered": lambda v: ss.prox.group(v, 1, np.arange(v.size) % 10),
    "trace": lambda v: ss.prox.trace(v.reshape(-1, 5), 1),
    "trace by columns": lambda v: ss.prox.trace(np.asfortranarray(v.reshape(-1, 5)), 1),
    "tv": lambda v: ss.prox.tv(v, 1, ss.Grid(np.ones(v.size, bool))),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", PROXES)
class TestChecks:
    def test_a_bad_value_is_found_wherever_it_is(self, name, dtype, capfd):
        for place, value in [(0, np.inf), (40_001, np.nan), (69_999, -np.inf)]:
            v = np.ones(70_000, dtype)
            v[place] = value
            with pytest.raises(ValueError, match=f"NaN or infinite at entry {place}\\."):
                PROXES[name](v)
        assert capfd.readouterr() == ("", "")  # LAPACK prints when it is given NaN

    def test_zeros_stay_zeros(self, name, dtype):
        out = PROXES[name](np.zeros(20, dtype))
        assert out.dtype == dtype
        assert out.size == 20
        assert not out.any()


def test_no_values_give_no_values():
    assert ss.prox.l1([], 1).shape == ss.prox.group([], 1, np.empty(0, int)).shape == (0,)


def test_a_weight_that_rescaling_rounds_to_zero_changes_nothing():
    assert ss.prox.tv([1e300, -1e300], 1e-300, ss.Grid([1, 1])).tolist() == [1e300, -1e300]
