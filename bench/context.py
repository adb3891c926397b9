"""What a comparison is given."""

import os
import pickle
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import structsparse as ss
from bench import cohorts
from bench.measure import Array, Result, timed_often

_VERSION = "import importlib.metadata as m, sys; print(m.version(sys.argv[1]))"
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


class Unavailable(Exception):
    """A peer or a data set is missing."""


@dataclass
class Context:
    seed: int
    quick: bool
    interpreters: list[str]
    data: Path | None
    only: str = ""  # a pattern for the cells of the sweep
    one_pass: float = field(init=False)  # seconds
    peers_used: dict[str, str] = field(init=False)  # versions, by package

    def time_a_pass(self) -> None:
        """Starts a comparison. The time of a product depends only on the matrix's shape and type."""
        X = np.ones((606, 125_959), np.float32)
        self.one_pass = timed_often(np.matmul, X, X[0])[1]
        self.peers_used = {}

    def brain(self, seed: int | None = None) -> tuple[Array, Array, ss.Grid]:
        cohort = cohorts.brain(self.seed if seed is None else seed, self.quick)
        return cohorts.standardised(cohort.X), cohort.y, ss.Grid(cohort.mask)

    def public(self, name: str) -> Path:
        if self.data is None or not (self.data / name).exists():
            raise Unavailable(f"--data must name a folder that holds {name}.")
        return self.data / name

    def note_version(self, package: str) -> None:
        """Of a peer that runs in this process."""
        self.peers_used[package] = version(package)

    def interpreter(self, package: str) -> str:
        """The first that has the package."""
        for python in self.interpreters:
            found = subprocess.run([python, "-c", _VERSION, package], capture_output=True, text=True)
            if found.returncode == 0:
                self.peers_used[package] = found.stdout.strip()
                return python
        raise Unavailable(f"no interpreter has {package}. See --peers in docs/performance.md.")

    def with_peer(self, package: str, function: Callable[..., Result], *args: Any) -> Result:
        """Calls a function of `bench.peers` on one thread, in a fresh process that has the package."""
        python = self.interpreter(package)
        with TemporaryDirectory() as folder:
            exchange = Path(folder, "call")
            exchange.write_bytes(pickle.dumps((function, args), protocol=4))  # NumPy 1 cannot read NumPy 2's 5
            command = [python, "-m", "bench.peers", exchange]
            subprocess.run(command, env=os.environ | _ONE_THREAD, stdout=subprocess.DEVNULL, check=True)
            return pickle.loads(exchange.read_bytes())
