"""scikit-learn estimators on the compiled solvers."""

from structsparse.estimators.base import EmptyModelWarning, StructuredModel
from structsparse.estimators.path import PenaltyPath, critical_scale, fit_path
from structsparse.estimators.penalties import PENALTY_NAMES
from structsparse.estimators.structured import StructuredClassifier, StructuredRegressor

__all__ = [
    "PENALTY_NAMES",
    "EmptyModelWarning",
    "PenaltyPath",
    "StructuredClassifier",
    "StructuredModel",
    "StructuredRegressor",
    "critical_scale",
    "fit_path",
]
