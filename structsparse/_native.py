"""The compiled core, and the threads that it runs on."""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from threading import Lock

from threadpoolctl import LibController, ThreadpoolController

from structsparse._checks import integer

try:
    import structsparse._core as core
except ModuleNotFoundError as error:
    raise ImportError(
        f"structsparse was imported from {Path(__file__).parent}, which has no compiled core. If that is a source "
        "checkout, it is hiding the installed package: run Python from another folder, or through `uv run`."
    ) from error

__all__ = ["core", "serial_blas", "thread_count"]

_MAX_THREADS = 1024


def thread_count(n_threads: int | None) -> int:
    """None and -1 mean every core, or as many as OMP_NUM_THREADS allows."""
    if n_threads is None or n_threads == -1:
        return core.default_threads()
    return integer("n_threads", n_threads, minimum=1, maximum=_MAX_THREADS)


@cache
def _blas_libraries() -> list[LibController]:
    from structsparse._blas import table

    core.use_blas(table)
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas:
    def __init__(self) -> None:
        self._lock, self._solves = Lock(), 0
        self._limited: dict[LibController, int] = {}  # the threads that each had before

    def __enter__(self) -> None:
        with self._lock:
            if self._solves == 0:
                for library in _blas_libraries():
                    if (threads := library.get_num_threads()) != 1:
                        self._limited[library] = threads
                        library.set_num_threads(1)
            self._solves += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._solves -= 1
            while self._solves == 0 and self._limited:
                library, threads = self._limited.popitem()
                library.set_num_threads(threads)


_SERIAL_BLAS = _SerialBlas()


def serial_blas() -> AbstractContextManager[None]:
    """Lend the core SciPy's BLAS, held to one thread so that it does not fight OpenMP's.

    The limit is process-wide, so the last of any concurrent solves is the one to lift it.
    """
    return _SERIAL_BLAS
