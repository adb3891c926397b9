"""From a study's sections to its files. A part that fails is named and left out, and the rest are still written."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import matplotlib.style
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from structsparse._native import serial_blas
from structsparse.io import write_csv
from structsparse.plotting import STYLE
from structsparse.report import cohort, maps, methods, regions, scores, stability
from structsparse.report.blocks import Block, Chart, Sheet
from structsparse.report.files import FIGURES, PAGE
from structsparse.report.findings import Findings
from structsparse.report.headline import headline
from structsparse.study import StudyResult

_SECTIONS: dict[str, list[Callable[[Findings], Iterator[Block]]]] = {
    "Cohort": [cohort.cohort, cohort.balance],
    "Scores": [scores.by_model, scores.by_site, scores.comparisons, scores.curves],
    "Tuning": [scores.tuning],
    "Weights": [maps.reading, maps.pictures, maps.top_features],
    "Regions": [regions.regions],
    "Stability": [stability.across_folds, stability.across_bootstraps],
    "Training sets": [stability.across_training_sets],
    "Methods": [methods.methods],
    "Notes": [methods.notes],
}
_PIXELS_PER_INCH = 112
_RASTER_DPI = 200
# A title without a place of its own has every tick label measured again.
_SETTINGS = {"svg.hashsalt": "structsparse", "axes.titley": 1.0}
_DRAWING = Lock()  # matplotlib's settings are the whole process's


@dataclass(frozen=True)
class Picture:
    """A chart once drawn. In an img element, an SVG can run no script and shares no id with another."""

    name: str
    caption: str
    source: str
    width: int


def write_report(result: StudyResult, folder: Path) -> list[str]:
    """Write report.html, figures/*.svg and, for images and meshes, regions.csv. The same study gives the same bytes.

    Returns a sentence for each part that could not be made, which the page also shows.
    """
    study, failures = Findings(result), list[str]()
    (folder / FIGURES).mkdir(parents=True, exist_ok=True)
    with _DRAWING, serial_blas(), matplotlib.style.context(["default", STYLE, _SETTINGS]):
        sections = {title: list(_blocks(study, title, folder, failures)) for title in _SECTIONS}
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template(PAGE).render(
        headline=headline(study),
        simulated=result.settings.simulated,
        sections={title: blocks for title, blocks in sections.items() if blocks},
        failures=failures,
        kind=lambda block: type(block).__name__,
    )
    (folder / PAGE).write_bytes(page.encode(errors="replace"))
    return failures


def _blocks(study: Findings, title: str, folder: Path, failures: list[str]) -> Iterator[Block | Picture]:
    blocks: list[Block] = []
    for part in _SECTIONS[title]:
        with _tolerated(f"Part of the section {title}", failures):
            blocks.extend(part(study))
    for block in blocks:
        if isinstance(block, Sheet):
            write_csv(block.table, folder / block.name)
        elif isinstance(block, Chart):
            svg = b""
            with _tolerated(f"The figure {block.name}", failures):
                svg, inches = _draw(block, study.settings.simulated)
            if svg:
                (folder / FIGURES / f"{block.name}.svg").write_bytes(svg)
                source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
                yield Picture(block.name, block.caption, source, round(inches * _PIXELS_PER_INCH))
        else:
            yield block


@contextmanager
def _tolerated(what: str, failures: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failures.append(f"{what} could not be made for the report: {type(error).__name__}: {error}")


def _draw(chart: Chart, simulated: bool) -> tuple[bytes, float]:
    """The SVG and its width in inches. The axes fill the figure, and the file grows to hold what is around them."""
    figure, file = Figure(chart.size, dpi=72), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the text is kept as text, for the reader's own fonts
        chart.draw(figure.add_axes((0, 0, 1, 1)))
        box = figure.get_tightbbox()
        if simulated:  # a figure travels without its page
            x, y = box.x1 / chart.size[0], box.y0 / chart.size[1]
            figure.text(x, y, "Simulated data", ha="right", va="top", size=6, color="#666666")
        box = box.padded(0.06, 0.12)
        figure.savefig(file, format="svg", dpi=_RASTER_DPI, bbox_inches=box, metadata={"Date": None, "Creator": None})
    return file.getvalue(), box.width
