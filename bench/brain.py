"""Cold fits, thread scaling, memory and the paper's grid, on the simulated 606 x 125,959 brain cohort.

Usage: python bench/brain.py [SEED]
"""

import re
import sys
from pathlib import Path

import numpy as np
from common import SIX_FITS, brain, objective, one_pass, paper_grid, standardised, timed

import structsparse as ss

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
X, y, grid = brain(seed)
unit = one_pass(X)
print(f"seed {seed}: one pass takes {1e3 * unit:.1f} ms\n")


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


if sys.platform == "linux":
    model = ss.StructuredClassifier(l1=0.007, l2=0.063, tv=0.03, structure=grid)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = memory("VmRSS")
    model.fit(X, y)
    print(f"A fit adds {(memory('VmHWM') - before) / X.nbytes:.2f} of the size of X to memory.\n")

print("| l1 | l2 | tv | objective | above the listed optimum | non-zero | iterations | passes | two threads |")
print("| --- " * 9 + "|")
passes, speedups = [], []
for (l1, l2, tv), optimum in SIX_FITS.items():
    model = ss.StructuredClassifier(l1=l1, l2=l2, tv=tv, structure=grid)
    two, one = (timed(model.set_params(n_threads=threads).fit, X, y)[1] for threads in (2, 1))
    value = objective(X, y, grid.mask, model.coef_, model.intercept_[0], l1, l2, tv)
    assert model.converged_
    passes.append(one / unit)
    speedups.append(one / two)
    above = f"{value / optimum - 1:.0e}" if seed == 0 else ""
    counts = f"{np.count_nonzero(model.coef_):,} | {model.n_iter_}"
    print(f"| {l1} | {l2} | {tv} | {value:.6f} | {above} | {counts} | {passes[-1]:.0f} | {speedups[-1]:.2f} |")
print(f"\nMedian: {np.median(passes):.0f} passes; two threads are {np.median(speedups):.2f} times as fast.\n")

print("| grid | rows | tol | certified | most iterations | passes a point |")
print("| --- " * 6 + "|")
inner = np.sort(np.random.default_rng(seed).permutation(len(y))[:485])
for spatial, rows, tol in [("tv", slice(None), 1e-4), ("tv", inner, 1e-3), ("graphnet", inner, 1e-3)]:
    model = ss.StructuredClassifier(structure=grid, tol=tol, n_threads=1)
    path, seconds = timed(ss.fit_path, model, standardised(X[rows]), y[rows], paper_grid(spatial))
    counts = f"{path.converged.sum()} of 90 | {path.n_iters.max()}"
    print(f"| {spatial} | {len(y[rows])} | {tol:g} | {counts} | {seconds / unit / 90:.0f} |", flush=True)
