"""The command line: parse, call, print. Commands import what they need, so that help is instant."""

import json
import os
import sys

import typer

from qswap.cli import clifford, distance, models, records, runs, verdicts

app = typer.Typer(
    help="Distances between ensembles of quantum states, from SWAP-test circuits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
app.command()(distance.distance)
app.command("plan", help="Show what `qswap distance` would cost, and run nothing.")(
    distance.distance
)
app.command("test")(verdicts.two_sample)
for command in (
    records.analyze,
    models.train,
    models.generate,
    verdicts.hierarchy,
    verdicts.design,
    verdicts.shots,
    runs.resume,
    runs.status,
    runs.cancel,
    runs.check,
    clifford.sample,
    clifford.learn,
):
    app.command()(command)


def main() -> None:
    """Run the command line, and report bad input without a traceback."""
    # POT would spend seconds importing any of these that is installed.
    for library in ("JAX", "PYTORCH", "TENSORFLOW", "CUPY"):
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{library}", "1")
    try:
        app(prog_name="qswap")
    except (ValueError, OSError, RuntimeError, ImportError, MemoryError) as error:
        if hasattr(error, "folder"):  # --no-wait left the jobs in the queue, as was asked.
            print(json.dumps({"pending": str(error.folder)}) if "--json" in sys.argv else error)
            sys.exit(0)
        lines = [f"Error: {str(error) or 'out of memory.'}", *getattr(error, "__notes__", ())]
        print(*lines, sep="\n", file=sys.stderr)
        sys.exit(1)
