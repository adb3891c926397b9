"""Threads, forks and interrupts."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import irregular_mask, sample
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

import structsparse as ss
from structsparse._native import core

GRID = ss.Grid(irregular_mask((30, 30, 30)))
X, Y = sample("logistic", 24, GRID.n_features)


def fit(n_threads):
    model = ss.StructuredClassifier(l1=0.03, l2=1.0, tv=0.02, structure=GRID, tol=1e-3, n_threads=n_threads)
    return model.fit(X.astype(np.float32), Y)


def test_fits_repeat_exactly_and_thread_counts_agree():
    one, four = fit(1), fit(4)
    np.testing.assert_array_equal(fit(1).coef_, one.coef_)
    np.testing.assert_array_equal(fit(4).coef_, four.coef_)
    assert four.objective_ == pytest.approx(one.objective_, rel=one.tol)


@pytest.mark.parametrize("shape", [(513, 1100), (1500, 449)], ids=["wide", "tall"])
@pytest.mark.parametrize(("dtype", "order"), [(np.float32, "C"), (np.float64, "C"), (np.float64, "F")])
def test_threads_that_share_a_gram_matrix_and_its_factor_take_the_steps_of_one(shape, dtype, order):
    """Least squares takes one Newton step for its prox, so an error in either matrix would move the iterates."""
    data, target = sample("squared", *shape)
    data = data.astype(dtype, order=order)
    model = ss.StructuredRegressor(l1=0.01, solver="admm", max_iter=4)
    with pytest.warns(ConvergenceWarning):
        one, three = (model.set_params(n_threads=n).fit(data, target).coef_ for n in (1, 3))
    assert one.any()
    np.testing.assert_allclose(three, one, atol=1e4 * np.finfo(dtype).eps * np.abs(one).max())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_threads():
    parent = fit(4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        child = pool.apply_async(fit, (4,)).get(timeout=300)
    np.testing.assert_array_equal(child.coef_, parent.coef_)


def test_concurrent_fits_agree_and_give_blas_its_threads_back():
    expected = fit(1).coef_
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        for model in pool.map(fit, [1, 1, 1]):
            np.testing.assert_array_equal(model.coef_, expected)
        assert threadpool_info() == before


def endless_fit(solver):
    ss.StructuredClassifier(l1=1e-5, tv=1e-3, structure=GRID, solver=solver, tol=0, max_iter=10**9).fit(X, Y)


def endless_small_fit():
    """It runs on the calling thread."""
    ss.StructuredClassifier(l1=1e-9, solver="fista", tol=0, max_iter=10**9).fit(X[:, :500], Y)


@pytest.mark.parametrize(
    ("entry", "call"),
    [
        *(("solve", lambda solver=solver: endless_fit(solver)) for solver in ("admm", "fista", "conesta")),
        ("solve", endless_small_fit),
        ("prox_tv", lambda: ss.prox.tv(X[0], 0.5, GRID, tol=0, max_iter=10**9)),
    ],
    ids=["admm", "fista", "conesta", "small", "prox"],
)
def test_ctrl_c_stops_the_core(monkeypatch, entry, call):
    """The signal comes from a Python thread, which can run only if the core has released the GIL."""
    native = getattr(core, entry)
    ctrl_c = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])

    def interrupted(*args):
        ctrl_c.start()
        return native(*args)

    monkeypatch.setattr(core, entry, interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        ctrl_c.cancel()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("shape", [(70, 30, 40), (400, 300)])
@pytest.mark.parametrize("busy", [1, 0.3])
def test_threads_that_share_a_grid_take_the_steps_of_one(shape, busy):
    """Each thread has its own slabs, so this checks the seams between them."""
    grid = ss.Grid(np.random.default_rng(0).random(shape) < 0.9)
    v = np.random.default_rng(1).normal(size=grid.n_features).astype(np.float32)
    v[int(busy * len(v)) :] = 0  # the seams move away from a part that is at rest
    one, *others = (ss.prox.tv(v, 0.3, grid, tol=1e-5, n_threads=n) for n in (1, 2, 3))
    for other in others:
        np.testing.assert_array_equal(other, one)
