"""`qswap distance`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, Source, count, option, show
from qswap.cli.outputs import NPZ, PICTURES, Output, check_outputs


@common.shared_options
def distance(
    read: Any,
    run: dict[str, Any],
    context: typer.Context,
    a: Source,
    b: Source,
    metric: common.Metric = "mmd",
    k: common.Order = 2,
    shots: Annotated[
        int | None,
        option(
            "The budget.  [default: 1e5 for mmd, 1e6 for wasserstein]", parser=count, metavar="N"
        ),
    ] = None,
    exact: Annotated[bool, option("Compute from the states, with no circuits.", "--exact")] = False,
    error: Annotated[float | None, option("Stop once the 95% interval is within this.")] = None,
    samples: Annotated[
        bool, option("A and B are samples: drop MMD's diagonal, or show the floor.", "--samples")
    ] = False,
    groups: Annotated[float | None, option("Group random pairs into balls of this radius.")] = None,
    access: common.Access = "chosen",
    method: common.Method = "auto",
    test: common.Test = "cswap",
    mitigate: common.Mitigate = True,
    no_twirl: common.NoTwirl = False,
    save: Annotated[Path | None, option("Write the tallies to this .npz file.")] = None,
    plot: common.Plot = None,
    as_json: Json = False,
) -> None:
    """Measure the distance between two ensembles with SWAP tests, or single copies.

    \b
    Families: haar:SIZE[:QUBITS], cluster:SIZE[:QUBITS], circular:SIZE,
              ising:SIZE[:QUBITS], basis:QUBITS, hard-a:SIZE, hard-b:SIZE
    Files: FILE.npy:3 picks from a stack; FILE.qasm@0,2 measures those qubits
    Examples:
      qswap distance cluster:300 circular:300 --k 3 --shots 3000
      qswap distance mine.npy qasm_folder --metric wasserstein --exact --json
    """
    from qswap.cli import sources

    planning = context.info_name == "plan"
    if planning:
        common.refuse_flags(
            context, "a plan only shows the cost of circuits", "exact", "save", "plot"
        )
    if exact:
        devices = "shots", "save", "backend", "store", "on_qubits", "options"
        common.refuse_flags(context, "--exact runs no circuits", *devices, *common.MEASURING)
    if metric == "wasserstein":
        common.refuse_flags(context, "it is for --metric mmd", "k", "groups")
    check_outputs([a, b], Output(save, NPZ), Output(plot, PICTURES))
    seed = run["rng"]
    first, second = read(seed, a, b)
    table = {"A": sources.describe(a, first), "B": sources.describe(b, second)}
    if exact:
        record = _exact(first, second, metric, k, samples)
        table[record["name"]] = f"{record['value']:.9g} (exact)"
        if "stderr" in record:
            table["Sampling error"] = f"± {record['stderr']:.2g}"
    else:
        function: Any = qs.estimate_wasserstein
        run |= {
            "shots": shots,
            "error": error,
            "access": access,
            "method": method,
            "test": test,
            "mitigate": mitigate,
        }
        if no_twirl:
            run["twirl"] = False
        if metric == "mmd":
            function = qs.estimate_mmd
            run |= {"k": k, "diagonal": not samples, "groups": groups}
        if planning:
            common.report(qs.plan(function, first, second, **run), as_json)
            return
        estimate = function(first, second, **run)
        table |= _lines(estimate)
        record = estimate.to_dict()
    if samples and metric == "wasserstein":
        record["floor"] = qs.wasserstein_floor(first, second, seed)
        table["Floor"] = f"about {record['floor']:.2g} for two samples of one ensemble"
    show(table | {"Seed": seed}, record | {"seed": seed}, as_json)
    if save:
        estimate.data.save(save)
    if plot:
        qs.plot.save(qs.plot.ensembles(first, second, labels=[a, b]), plot)


def _exact(a: qs.Ensemble, b: qs.Ensemble, metric: str, k: int, samples: bool) -> dict[str, Any]:
    if metric == "wasserstein":
        return {"name": "Wasserstein", "value": qs.wasserstein(a, b), "method": "exact"}
    if not samples:
        return {"name": f"MMD-{k}", "value": qs.mmd(a, b, k), "method": "exact"}
    value: Any = qs.mmd(a, b, k, diagonal=False)
    return {"name": f"MMD-{k} without the diagonal", **value.to_dict(), "method": "exact"}


def _lines(estimate: qs.Estimate[Any]) -> dict[str, str]:
    lines = {
        estimate.name: f"{estimate.format(estimate.value)} ± {estimate.format(estimate.stderr)}",
        "95% interval": " to ".join(map(estimate.format, estimate.interval())),
    }
    if estimate.range_only:
        lines = {estimate.name: f"{lines['95% interval']} (95% interval)"}
    elif estimate.raw != estimate.value:
        lines["Uncorrected"] = estimate.format(estimate.raw)
    if estimate.data.folder:
        lines["Run folder"] = str(estimate.data.folder)
    lines["Shots"] = f"{estimate.shots:,} on {estimate.data.source} ({estimate.method})"
    return lines
