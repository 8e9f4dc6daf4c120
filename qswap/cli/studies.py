"""`qswap reproduce`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

import qswap as qs
from qswap.cli.common import option

Study = Literal["sample-complexity", "hierarchy", "quddpm", "clifford-moments", "separation"]


def reproduce(
    name: Annotated[Study, typer.Argument(show_default=False)],
    out: Annotated[
        Path, option("The folder for results and figures.", "--out", "-o", metavar="DIR")
    ],
    quick: Annotated[bool, option("A small version, in under a minute.", "--quick")] = False,
    seed: Annotated[int, option("The same seed gives the same results.", min=0)] = 0,
    scheduler: Annotated[
        str | None, option("A Dask scheduler's address.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Run one of the papers' experiments. The same command goes on after a kill.

    \b
    Examples:
      qswap reproduce hierarchy --out results --quick
      qswap reproduce sample-complexity --out results --scheduler tcp://HOST:8786
    """
    with ExitStack() as stack:
        executor = None
        if scheduler:
            from qswap._internal.arguments import extra

            with extra("dask", "Dask clusters"):
                from distributed import Client
            client = stack.enter_context(Client(scheduler))
            executor = client.get_executor()
        results = qs.reproduce(name, out, quick=quick, seed=seed, executor=executor)
        print(json.dumps(results, indent=2))
