"""Row weights that count subjects, and that hide each site's case ratio from the model."""

import numpy as np
from numpy.typing import NDArray

from structsparse.study.samples import Rows, Samples


def subject_weights(samples: Samples, rows: Rows) -> NDArray[np.float64]:
    """Weights under which a subject's rows of one class at one site sum to 1."""
    cells = np.column_stack([samples.subject[rows], samples.y[rows], _site_numbers(samples, rows)])
    _, cell, size = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return 1 / size[cell.ravel()]


def balanced_weights(samples: Samples, rows: Rows) -> NDArray[np.float64]:
    """Subject weights times twice the other class's share of the row's site.

    Both classes of a site then weigh 2 n0 n1 / (n0 + n1), the information that it holds about their difference. No
    subject weighs more than 2, and a site with one class weighs nothing.
    """
    weight, site, y = subject_weights(samples, rows), _site_numbers(samples, rows), samples.y[rows]
    totals = np.zeros((len(rows), 2))
    np.add.at(totals, (site, y), weight)
    return 2 * weight * totals[site, 1 - y] / totals.sum(axis=1)[site]


def _site_numbers(samples: Samples, rows: Rows) -> NDArray[np.intp]:
    return np.unique(samples.site[rows], return_inverse=True)[1]
