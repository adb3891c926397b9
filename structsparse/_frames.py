"""scikit-learn's validation of X, made quick for a wide DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, validate_data


def validated(estimator: Any, X: Any, *, reset: bool, **checks: Any) -> NDArray[Any]:
    """Like ``validate_data``, which inspects each column's type in Python, even if they are all plain floats."""
    if isinstance(X, pd.DataFrame) and set(X.dtypes) <= {np.dtype(np.float32), np.dtype(np.float64)}:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return check_array(X.to_numpy(), estimator=estimator, input_name="X", **checks)
    return validate_data(estimator, X, reset=reset, **checks)
