"""Run side-by-side speed comparisons, and write each one's tables into docs/performance.md."""

import argparse
import os
import sys
import traceback
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

from bench import document
from bench.comparisons import FAST, SLOW
from bench.context import Context, Unavailable
from bench.measure import timed

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"all by default. 'fast' stands for {', '.join(FAST)}; 'slow' for {', '.join(SLOW)}")
    add("--quick", action="store_true", help="tiny sizes, to check that everything runs; writes only to --page")
    add("--only", default="", metavar="REGEX", help="the sweep's cells to run, as 'work, size'; writes only to --page")
    add("--seed", type=int, default=1, help="of the simulated data (default: 1; the solvers were tuned on 0)")
    add("--peers", action="append", default=[], metavar="PYTHON", help="an interpreter that has peers; repeatable")
    add("--data", type=Path, default=os.environ.get("STRUCTSPARSE_DATA"), help="default: $STRUCTSPARSE_DATA")
    add("--page", type=Path, help="the Markdown file to update in place of docs/performance.md")
    options = parser.parse_args()
    sets = {"fast": FAST, "slow": SLOW}
    options.names = dict.fromkeys(each for name in options.names or sets for each in sets.get(name, [name]))
    if unknown := [name for name in options.names if name not in FAST + SLOW]:
        parser.error(f"unknown comparison {', '.join(unknown)}. Choose from {', '.join([*sets, *FAST, *SLOW])}.")
    return options


def compare(name: str, context: Context, page: Path | None) -> None:
    module = import_module(f"bench.comparisons.{name}")
    with threadpool_limits(1, user_api="blas"):
        context.time_a_pass()
        report, seconds = timed(module.run, context)
    text = document.section(name, module.__doc__, report, context, seconds)
    print(text, flush=True)
    if page:
        document.update(page, name, text, report.curves)


def main() -> int:
    options = parse()
    context = Context(options.seed, options.quick, [*options.peers, sys.executable], options.data, options.only)
    failures = []
    for name in options.names:
        try:
            compare(name, context, options.page or (None if options.quick or options.only else PAGE))
        except Unavailable as missing:
            failures.append(f"{name} was not run: {missing}")
        except Exception as error:  # the other comparisons still run
            traceback.print_exc()
            failures.append(f"{name} failed: {error!r}")
    for failure in failures:
        print(failure, file=sys.stderr)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
