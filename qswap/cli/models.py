"""`qswap train` and `qswap generate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, SeedOption, Source, count, option, show
from qswap.cli.outputs import NPZ, PICTURES, Output, check_outputs


@common.shared_options
def train(
    read: Any,
    context: typer.Context,
    data: Source,
    out: Annotated[Path, option("The model's .npz file.", "--out", "-o")] = Path("model.npz"),
    steps: Annotated[int, option("Denoising steps.")] = 60,
    layers: Annotated[int, option("Layers in each step.")] = 6,
    ancillas: Annotated[int, option("Qubits that each step measures.")] = 2,
    loss: common.Metric = "mmd",
    k: Annotated[
        int | None, option("The order of MMD-k.  [default: as the data need]", "--k", "-k")
    ] = None,
    store: Annotated[Path | None, option("A folder for checkpoints.", metavar="DIR")] = None,
    seed: SeedOption = None,
    plot: common.Plot = None,
    as_json: Json = False,
) -> None:
    """Train a quantum diffusion model (QuDDPM) on an ensemble.

    \b
    Example:
      qswap train circular:1000 --out circle.npz
    """
    from qswap.cli import sources

    if loss == "wasserstein":
        common.refuse_flags(context, "it is for --loss mmd", "k")
    check_outputs([data], Output(out, NPZ), Output(plot, PICTURES))
    if store and seed is None:
        seed = 0  # The same command must find its checkpoint again, so it cannot draw a new seed.
    seed = common.some_seed(seed)
    (ensemble,) = read(seed, data)
    model = qs.quddpm.train(ensemble, steps, layers, ancillas, loss, k, seed, store=store)
    quality = model.quality
    assert quality is not None
    final_loss = model.history[-1][-1]
    table = {
        "Data": sources.describe(data, ensemble),
        "Model": out,
        "Final loss": f"{final_loss:.2g}",
        "Learned": f"{'yes' if quality.ok else 'NO'}: {quality}",
        "Seed": seed,
    }
    record = {
        "model": str(out),
        "loss": final_loss,
        "ok": quality.ok,
        **quality._asdict(),
        "seed": seed,
    }
    show(table, record, as_json)
    model.save(out)
    if plot:
        qs.plot.save(qs.plot.training(model), plot)


def generate(
    model: Annotated[Path, typer.Argument(help="What `qswap train` wrote.", show_default=False)],
    out: Annotated[
        Path,
        option(
            "States or density matrices as .npy, or the dynamic circuit as .qasm.", "--out", "-o"
        ),
    ] = Path("samples.npy"),
    size: Annotated[int, option("The number of states.", parser=count, metavar="N")] = 1000,
    seed: SeedOption = None,
    plot: common.Plot = None,
    as_json: Json = False,
) -> None:
    """Generate states from a trained model, or export its circuit.

    \b
    Examples:
      qswap generate circle.npz --size 2000 --out states.npy
      qswap generate circle.npz --out circle.qasm
    """
    import numpy as np
    from qiskit import qasm3

    from qswap._internal import storage

    check_outputs([model], Output(out, (".npy", ".qasm")), Output(plot, PICTURES))
    trained = qs.quddpm.load(model)
    seed = common.some_seed(seed)
    with storage.writing(out) as file:
        if out.suffix.lower() == ".qasm":
            file.write(qasm3.dumps(trained.to_circuit()).encode())
        else:
            samples = trained.sample(size, seed)
            np.save(file, samples.states if samples.is_pure else samples.density_matrices)
    if plot:
        qs.plot.save(qs.plot.ensembles(trained.sample(size, seed)), plot)
    table = {"Model": trained, "Wrote": out, "Seed": seed}
    record = {"out": str(out), "seed": seed}
    show(table, record, as_json)
