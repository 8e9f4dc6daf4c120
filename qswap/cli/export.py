"""`qswap export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, Source, count, option
from qswap.cli.device_flags import qubit_list


@common.shared_options
def export(
    read: Any,
    context: typer.Context,
    a: Source,
    out: Annotated[Path, option("A new folder for the files.", "--out", "-o", metavar="DIR")],
    b: Annotated[str | None, typer.Argument(help="The same, for a distance between two.")] = None,
    metric: Annotated[common.Quantity, option("What to estimate.")] = "mmd",
    k: common.Order = 2,
    shots: Annotated[
        int | None,
        option("The budget.  [default: 1e5; 1e6 for wasserstein]", parser=count, metavar="N"),
    ] = None,
    samples: Annotated[
        bool, option("The states are samples: drop the diagonal.", "--samples")
    ] = False,
    access: common.Access = "chosen",
    method: common.Method = "auto",
    test: common.Test = "cswap",
    mitigate: Annotated[bool, option("Include circuits that calibrate noise.")] = True,
    no_twirl: common.NoTwirl = False,
    backend: Annotated[
        str | None, option("Compile for this: fake_torino, ibm_fez, ...", metavar="NAME")
    ] = None,
    on_qubits: common.OnQubits = None,
    parallel: common.Parallel = None,
    seed: common.SeedOption = None,
    as_json: Json = False,
) -> None:
    """Write an estimate's circuits as OpenQASM, to run on any machine. Nothing runs here.

    DIR/manifest.csv lists each file with its shots. Save their counts as JSON, under the names
    in the manifest, and give them to `qswap analyze DIR`.

    \b
    Example:
      qswap export mine.npy haar:20 --test bell --shots 1e5 --out job
    """
    from qswap.tasks.prepared import check_export_folder

    check_export_folder(out)
    functions: dict[str, Any] = {
        "mmd": qs.estimate_mmd,
        "wasserstein": qs.estimate_wasserstein,
        "frame-potential": qs.estimate_frame_potential,
        "haar-distance": qs.estimate_haar_distance,
    }
    sources = [a] if b is None else [a, b]
    if metric in ("mmd", "wasserstein") and b is None:
        raise ValueError(f"--metric {metric} needs two ensembles.")
    if metric not in ("mmd", "wasserstein") and b is not None:
        raise ValueError(f"--metric {metric} takes one ensemble.")
    if metric == "wasserstein":
        common.refuse_flags(context, "it is not for wasserstein", "k", "samples")
    seed = common.some_seed(seed)
    keywords = {
        "shots": shots,
        "access": access,
        "method": method,
        "test": test,
        "mitigate": mitigate,
    }
    keywords |= common.given(qubits=qubit_list(on_qubits), parallel=parallel)
    if no_twirl:
        keywords["twirl"] = False
    if metric != "wasserstein":
        keywords |= {"k": k, "diagonal": not samples}
    ensembles = read(seed, *sources)
    batch = qs.prepare(functions[metric], *ensembles, backend=backend, rng=seed, **keywords)
    batch.export(out)
    table = {
        "Circuits": f"{batch.num_circuits:,}, listed in {out / 'manifest.csv'}",
        "Shots": f"{batch.shots:,}",
        "Seed": seed,
        "Then": f"qswap analyze {out} COUNTS.json",
    }
    record = {"out": str(out), "circuits": batch.num_circuits, "shots": batch.shots, "seed": seed}
    common.show(table, record, as_json)
