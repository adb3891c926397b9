"""The command line. Heavy libraries are imported inside the commands, so that --help is quick."""

import atexit
import gc
from typing import Annotated

import typer
from typer import Option

from structsparse.cli import demo, predict, prepare, study
from structsparse.cli.console import PlainErrors

app = typer.Typer(cls=PlainErrors, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(study.study)
app.command()(demo.demo)
app.command()(predict.predict)
app.command()(prepare.prepare)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"structsparse {version('structsparse')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Certified structured-sparse models and leak-free multi-site validation for brain images and gene expression."""
    # The libraries' objects live to the end. Searching them all for garbage, while they load and again on leaving,
    # would be much of a short command's time.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
