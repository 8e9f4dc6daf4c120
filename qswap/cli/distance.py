"""`qswap distance`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, Normalize, SeedOption, Source, count, option, show


def distance(
    context: typer.Context,
    a: Source,
    b: Source,
    metric: Annotated[Literal["mmd", "wasserstein"], option("The distance.")] = "mmd",
    k: Annotated[int, option("The order of MMD-k.", "--k", "-k")] = 2,
    shots: Annotated[
        int | None,
        option(
            "The budget.  [default: 1e5 for mmd, 1e6 for wasserstein]", parser=count, metavar="N"
        ),
    ] = None,
    exact: Annotated[bool, option("Compute from the states, with no circuits.", "--exact")] = False,
    access: Annotated[
        Literal["chosen", "random"], option("How pairs of states are met.")
    ] = "chosen",
    method: Annotated[Literal["auto", "plugin"], option("The Wasserstein estimator.")] = "auto",
    backend: common.Backend = None,
    test: common.Test = "cswap",
    mitigate: common.Mitigate = True,
    store: common.Store = None,
    fresh: common.Fresh = False,
    yes: common.Yes = False,
    wait: common.Wait = True,
    seed: SeedOption = None,
    normalize: Normalize = False,
    save: Annotated[Path | None, option("Write the tallies to this .npz file.")] = None,
    as_json: Json = False,
) -> None:
    """Measure the distance between two ensembles with SWAP tests.

    \b
    Families: haar:SIZE[:QUBITS], cluster:SIZE[:QUBITS], circular:SIZE,
              basis:QUBITS, hard-a:SIZE, hard-b:SIZE
    Examples:
      qswap distance cluster:300 circular:300 --k 3 --shots 3000
      qswap distance mine.npy qasm_folder --metric wasserstein --exact --json
    """
    from qswap.cli import sources

    planning = context.info_name == "plan"
    if exact and (shots is not None or backend or save or store or planning):
        raise ValueError(
            "--exact runs no circuits, so it takes no plan, --shots, --backend, --store or --save."
        )
    common.check_out(save)
    run = common.run_options(backend, store, seed, fresh, yes, wait)
    seed = run["rng"]
    first, second = (sources.ensemble(s, seed, i, normalize) for i, s in enumerate((a, b)))
    table = {"A": sources.describe(a, first), "B": sources.describe(b, second)}
    record: dict[str, Any]
    if exact:
        name = f"MMD-{k}" if metric == "mmd" else "Wasserstein"
        value = qs.mmd(first, second, k) if metric == "mmd" else qs.wasserstein(first, second)
        table[name] = f"{value:.9g} (exact)"
        record = {"name": name, "value": value, "method": "exact"}
    else:
        run |= {"access": access, "test": test, "mitigate": mitigate}
        if shots is not None:
            run["shots"] = shots
        function: Any = qs.estimate_mmd if metric == "mmd" else qs.estimate_wasserstein
        run |= {"k": k} if metric == "mmd" else {"method": method}
        if planning:
            return common.report(qs.plan(function, first, second, **run), as_json)
        estimate = function(first, second, **run)
        if save:
            estimate.data.save(save)
        table[estimate.name] = (
            f"{estimate.format(estimate.value)} ± {estimate.format(estimate.stderr)}"
        )
        table["95% interval"] = " to ".join(map(estimate.format, estimate.interval()))
        if estimate.raw != estimate.value:
            table["Uncorrected"] = estimate.format(estimate.raw)
        if estimate.data.folder:
            table["Run folder"] = str(estimate.data.folder)
        table["Shots"] = f"{estimate.shots:,} on {estimate.data.source} ({estimate.method})"
        record = estimate.to_dict()
    show(table | {"Seed": seed}, record | {"seed": seed}, as_json)
