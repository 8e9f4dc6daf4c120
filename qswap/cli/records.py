"""`qswap analyze`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, option


def analyze(
    file: Annotated[Path, typer.Argument(help="A CSV file of records, or saved tallies.")],
    metric: Annotated[
        Literal["mmd", "wasserstein", "frame-potential", "haar-distance"],
        option("What to estimate."),
    ] = "mmd",
    k: common.Order = 2,
    block: Annotated[Literal["ab", "aa"] | None, option("Whose states all rows test.")] = None,
    dimension: Annotated[int | None, option("The states' dimension.")] = None,
    mixed: Annotated[bool, option("A label may stand for a mixed state.", "--mixed")] = False,
    as_json: Json = False,
) -> None:
    """Estimate a distance from SWAP tests that were taken before, or elsewhere.

    \b
    Examples:
      qswap analyze records.csv --k 2        (columns: first, second, outcome, block)
      qswap analyze tallies.npz --k 3
    """
    if file.suffix.lower() == ".npz":
        data = qs.load_tallies(file)
    else:
        data = qs.load_records(file, block=block, dimension=dimension, pure=not mixed)
    estimator: Any = getattr(data, metric.replace("-", "_"))
    common.report(estimator() if metric == "wasserstein" else estimator(k), as_json)
