"""The command line: parse, call, print. Commands import what they need, so that help is instant."""

import atexit
import gc
import json
import os
import sys
import threading
import warnings
from collections.abc import Callable

import typer

from qswap._internal.errors import Pending
from qswap.cli import (
    analyze,
    clifford,
    distance,
    export,
    models,
    runs,
    snapshots,
    studies,
    verdicts,
)

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# Typer's exit code after Ctrl-C.
_INTERRUPTED = 130

app = typer.Typer(
    help="Distances between ensembles of quantum states, from SWAP-test circuits.",
    epilog="Try: qswap distance cluster:300 circular:300 --k 3 --shots 3000",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
_COMMANDS: dict[str, Callable[..., None]] = {
    "distance": distance.distance,
    "test": verdicts.two_sample,
    "hierarchy": verdicts.hierarchy,
    "design": verdicts.design,
    "shots": verdicts.shots,
    "export": export.export,
    "analyze": analyze.analyze,
    "snapshots": snapshots.snapshots,
    "check": runs.check,
    "plan": distance.distance,
    "status": runs.status,
    "resume": runs.resume,
    "cancel": runs.cancel,
    "sample": clifford.sample,
    "learn": clifford.learn,
    "train": models.train,
    "generate": models.generate,
    "reproduce": studies.reproduce,
}
for name, command in _COMMANDS.items():
    about = "Show what `qswap distance` would cost, and run nothing." if name == "plan" else None
    app.command(name, help=about)(command)


def main() -> None:
    """Run the command line, and report bad input without a traceback."""
    # POT would spend seconds importing any of these that is installed.
    for library in ("JAX", "PYTORCH", "TENSORFLOW", "CUPY"):
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{library}", "1")
    # Importing Qiskit makes so many objects that Python would spend a sixth of a short command
    # searching them for garbage, while it runs and again as it exits.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="qswap")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED and threading.active_count() > 1:
            # Python would wait for Aer's thread to end its job. Every file is whole already.
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        raise
    except (ValueError, OSError, RuntimeError, ImportError, MemoryError) as error:
        if isinstance(error, Pending):  # --no-wait left the jobs in the queue, as was asked.
            print(json.dumps({"pending": str(error.folder)}) if "--json" in sys.argv else error)
            sys.exit(0)
        lines = [f"Error: {str(error) or 'out of memory.'}", *getattr(error, "__notes__", ())]
        print(*lines, sep="\n", file=sys.stderr)
        sys.exit(1)
