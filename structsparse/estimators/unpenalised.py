"""The directions that no penalty sees: the intercept, covariates and free pieces of the structure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.utils import gen_batches

Floats = NDArray[np.float64]

# Centring float32 rows leaves sums of up to about this share of their magnitudes.
_CANCELLED = 3e-5


def orthonormal_basis(columns: Floats, weights: Floats, known: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """Rows orthonormal under ``weights`` that span ``columns - known``, and the matrix that mixes them from those.

    What is left of a column counts as 0 if it is within the column's own rounding.
    """
    roots = np.sqrt(weights)[:, None]
    norms = np.linalg.norm(roots * columns, axis=0)
    columns = columns - known
    norms[norms == 0] = 1
    _, sizes, directions = np.linalg.svd(roots * columns / norms, full_matrices=False)
    kept = sizes > max(columns.shape) * np.finfo(float).eps
    mix = directions[kept] / sizes[kept, None] / norms
    return mix @ columns.T, mix


def piece_sums(X: NDArray[Any], pieces: NDArray[np.int32]) -> Floats:
    """A column per piece: the sum of its features."""
    members = np.flatnonzero(pieces >= 0)
    indicator = csr_array((np.ones(len(members)), (members, pieces[members])), (X.shape[1], pieces.max() + 1))
    blocks = [X[rows] for rows in gen_batches(len(X), max(1, 2**18 // X.shape[1]))]
    sums = np.vstack([block @ indicator for block in blocks])
    sizes = np.abs(sums).max(axis=0)
    if np.any(
        (sizes > 0) & (sizes < _CANCELLED * np.vstack([np.abs(block) @ indicator for block in blocks]).max(axis=0))
    ):
        raise ValueError(
            "The rows of X sum to almost 0 over a connected piece of the structure, as after removing each row's mean. "
            "tv and graphnet leave that piece's level free, so rounding error would decide it. Set l2 > 0."
        )
    return sums


def separates(basis: Floats, signs: Floats, weights: Floats) -> bool:
    """Whether a mix of the rows has a positive margin and no negative one: the loss falls along it for ever."""
    margins = (basis * signs).T[weights > 0]
    if len(basis) in (0, len(margins)):
        return len(basis) > 0
    if _overlap_is_proved(margins):
        return False
    # Margins scale freely, so the best total is 0, or else at least the cap of 1.
    total = margins.sum(axis=0)
    limits = np.r_[np.zeros(len(margins)), 1]
    return bool(linprog(-total, np.vstack([-margins, total]), limits, bounds=(None, None)).fun < -0.5)


def _overlap_is_proved(margins: Floats) -> bool:
    """A quick test that spares most data the linear programme, which is slow and deaf to Ctrl-C.

    No direction separates if some positive mix of the samples' margins is 0 (Stiemke's lemma). A Newton step of the
    logistic loss gives the mix ``wrong * (1 - right * step)``, which is positive close to a minimiser.
    """
    scores = np.zeros(len(margins))
    for _ in range(15):
        wrong, right = expit(-scores), expit(scores)
        sizes, directions = np.linalg.eigh(margins.T * (wrong * right) @ margins)
        if sizes[0] <= 1e-10 * sizes[-1]:
            return False
        step = margins @ (directions @ (wrong @ margins @ directions / sizes))
        if (right * step).max() < 0.5 and wrong.min() > 0:
            return True
        scores += step
    return False
