"""Confound regression and standardisation, learnt on training rows."""

import numpy as np
from numpy.typing import NDArray

from structsparse.study.blocks import map_column_blocks
from structsparse.study.samples import Rows

# A residual this small beside the feature's own variation is float32 rounding.
_ROUNDING = 1e-5


class Scaler:
    """Maps each feature to its residual from a weighted regression on the covariates, with unit variance.

    A feature that has no residual in the training rows is 0 in every row.
    """

    def __init__(self, n_threads: int = 1) -> None:
        self.n_threads = n_threads

    def fit_transform(
        self, X: NDArray[np.float32], covariates: NDArray[np.float64], rows: Rows, weight: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        """Learn from ``X[rows]``, which have these weights, and return them transformed."""
        weight = weight / weight.sum()
        self._centre = covariates[rows[0]]
        spread = np.ptp(covariates[rows], axis=0)
        self._covariate_scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        design = self._design(covariates[rows])
        root = np.sqrt(weight)
        solve = (np.linalg.pinv(root[:, None] * design, rtol=1e-10) * root).astype(np.float32)
        design32, weight32 = design.astype(np.float32), weight.astype(np.float32)
        # Measuring from one training row makes a constant feature exactly 0, and a large mean cost no digits.
        self._origin = X[rows[0]].copy()
        self._coefs = np.empty((design.shape[1], X.shape[1]), np.float32)
        self._scale = np.zeros(X.shape[1], np.float32)
        Z = np.empty((len(rows), X.shape[1]), np.float32)

        def fit_block(columns: slice) -> None:
            block = X[rows, columns]
            block -= self._origin[columns]
            self._coefs[:, columns] = coefs = solve @ block
            block -= design32 @ coefs if len(coefs) > 1 else coefs
            deviation = np.sqrt(weight32 @ np.square(block))
            varies = deviation > _ROUNDING * np.abs(coefs).sum(axis=0)
            np.divide(1, deviation, out=self._scale[columns], where=varies)
            np.multiply(block, self._scale[columns], out=Z[:, columns])

        list(map_column_blocks(fit_block, Z.shape, self.n_threads))
        return Z

    def scores(
        self, X: NDArray[np.float32], covariates: NDArray[np.float64], rows: Rows, coefs: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """``coefs`` (points x features) times the transformed ``X[rows]``, in double precision: points x rows.

        The transform is linear, so it is applied to the few points and not to the many rows.
        """
        design = self._design(covariates[rows])

        def score_block(columns: slice) -> NDArray[np.float64]:
            raw = coefs[:, columns] * self._scale[columns]
            expected = (raw @ self._origin[columns])[:, None] + raw @ self._coefs[:, columns].T @ design.T
            return raw @ X[rows, columns].astype(np.float64).T - expected

        return np.sum(list(map_column_blocks(score_block, (len(rows), X.shape[1]), self.n_threads)), axis=0)

    def _design(self, covariates: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.column_stack([np.ones(len(covariates)), (covariates - self._centre) * self._covariate_scale])
