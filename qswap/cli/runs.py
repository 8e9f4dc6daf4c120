"""`qswap resume`, `status`, `cancel` and `check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, count, option, report

RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.", show_default=False)]


def resume(
    folder: RunFolder,
    yes: common.Yes = False,
    wait: common.Wait = True,
    resubmit: Annotated[
        bool,
        option(
            "Pay again for a job that ran too long, at twice its cap, or that cannot be got back.",
            "--resubmit",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Go on with a stored run, and print its result."""
    confirm = None if yes else common.ask
    report(qs.resume(folder, wait=wait, confirm=confirm, resubmit=resubmit), as_json)


def status(folder: RunFolder, as_json: Json = False) -> None:
    """Show where a stored run stands, and the QPU time that it was billed."""
    report(qs.status(folder), as_json)


def cancel(folder: RunFolder, as_json: Json = False) -> None:
    """Cancel a run's unfinished jobs. Finished shots stay."""
    report(qs.cancel(folder), as_json)


@common.shared_options
def check(
    run: dict[str, Any],
    qubits: Annotated[int, option("The qubits of one state.")] = 1,
    shots: Annotated[int, option("The budget.", parser=count, metavar="N")] = 10_000,
    test: Annotated[str, option("cswap; or bell, with far fewer gates.", metavar="NAME")] = "cswap",
    as_json: Json = False,
) -> None:
    """Say whether a device can do SWAP tests at some width. Exits with 3 if not.

    \b
    Example:
      qswap check --backend fake_torino --qubits 2 --test bell
    """
    if run["backend"] is None:
        raise ValueError("Name the device to check, with --backend.")
    result = qs.check_backend(qubits, shots, test=test, **run)
    report(result, as_json)
    raise typer.Exit(0 if result.ok else 3)
