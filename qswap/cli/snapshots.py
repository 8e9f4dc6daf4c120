"""`qswap snapshots`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, option
from qswap.cli.device_flags import qubit_list

_FILE = "Single copies: a table, text such as X 1 Z -1, or PennyLane's or RandomMeas.jl's arrays."
_OTHER = "The snapshots of a second ensemble."
_METRIC = "What to estimate.  [default: mmd between two, else frame-potential]"
_OF_TWO = ("mmd", "wasserstein")
Metric = Literal[
    "frame-potential", "haar-distance", "collision", "trace-distance", "mmd", "wasserstein"
]


@common.shared_options
def snapshots(
    read: Any,
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help=_FILE, show_default=False)],
    other_file: Annotated[Path | None, typer.Argument(help=_OTHER, show_default=False)] = None,
    known: Annotated[
        str | None, option("Or an ensemble that is known exactly.", metavar="SOURCE")
    ] = None,
    metric: Annotated[Metric | None, option(_METRIC)] = None,
    k: Annotated[int, option("The order.", "--k", "-k")] = 2,
    qubits: Annotated[
        str | None, option("The qubits to keep, such as 0,1,5-7.", metavar="LIST")
    ] = None,
    equal_weights: Annotated[
        bool, option("All labels weigh the same. By default they are counted.", "--equal-weights")
    ] = False,
    seed: common.SeedOption = 0,
    as_json: Json = False,
) -> None:
    """Estimate from single copies that were measured elsewhere, such as classical shadows.

    \b
    Examples:
      qswap snapshots shots.csv --metric trace-distance
      qswap snapshots shadow.txt --k 1 --qubits 0,1      (the purity of two qubits)
      qswap snapshots shots.csv --known states.npy
    """
    if other_file is not None and known is not None:
        raise ValueError("Give a second file of snapshots or --known, and not both.")
    has_other = other_file is not None or known is not None
    metric = metric or ("mmd" if has_other else "frame-potential")
    if metric in _OF_TWO and not has_other:
        raise ValueError(f"--metric {metric} needs a second file of snapshots, or --known.")
    if has_other and metric not in (*_OF_TWO, "trace-distance"):
        raise ValueError(f"--metric {metric} takes one ensemble.")
    if metric == "wasserstein":
        common.refuse_flags(context, "the Wasserstein distance has no order", "k")
    ignore = context.params["ignore"] or ()
    kept = qubit_list(qubits, "--qubits")
    weights = "equal" if equal_weights else None
    data = qs.load_snapshots(file, kept, weights=weights, ignore=ignore)
    others = [] if known is None else read(seed, known, ignore=())
    if other_file is not None:
        if other_file.resolve() == file.resolve():
            raise ValueError("The second file must hold other shots than the first.")
        others = [qs.load_snapshots(other_file, kept, weights=weights, ignore=ignore)]
    order = {} if metric == "wasserstein" else {"k": k}
    common.report(getattr(data, metric.replace("-", "_"))(*others, **order), as_json)
