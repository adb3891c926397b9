"""Nested cross-validation of several models, from a samples table and images to scores and weight maps."""

from structsparse.study.results import StudyResult
from structsparse.study.run import run_study
from structsparse.study.settings import Settings

__all__ = ["Settings", "StudyResult", "run_study"]
