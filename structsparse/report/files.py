"""The names of a report's files. A study without a report needs them too, so this imports nothing that draws."""

from structsparse.study.zoo import MODELS

PAGE, FIGURES, REGIONS_FILE = "report.html", "figures", "regions.csv"
_CHARTS = (
    *("scores", "roc", "roc_by_site", "calibration", "predictions", "maps", "projections", "map_correlations"),
    *("consistency_horizontal", "consistency_vertical", "stability", "learning_curve"),
    *(f"{chart}_{measure}" for chart in ("repeats", "retunings", "subsets") for measure in ("auc", "accuracy", "r2")),
    *(f"{chart}_{model}" for chart in ("tuning", "top_features") for model in MODELS),
)
#: Every file that a report may write.
REPORT_FILES = (PAGE, REGIONS_FILE, *(f"{FIGURES}/{name}.svg" for name in _CHARTS))
