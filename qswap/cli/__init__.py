"""The command line: parse, call, print. Commands import what they need, so that help is instant."""

import os
import sys

import typer

from qswap.cli import distance

app = typer.Typer(
    help="Distances between ensembles of quantum states, from SWAP-test circuits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
app.command()(distance.distance)


def main() -> None:
    """Run the command line, and report bad input without a traceback."""
    # POT would spend seconds importing any of these that is installed.
    for library in ("JAX", "PYTORCH", "TENSORFLOW", "CUPY"):
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{library}", "1")
    try:
        app(prog_name="qswap")
    except (ValueError, OSError, RuntimeError, ImportError, MemoryError) as error:
        print(f"Error: {error or 'out of memory.'}", file=sys.stderr)
        sys.exit(1)
