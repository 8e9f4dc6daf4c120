"""Training, one denoising step at a time, from the noisiest to the last."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal import storage
from qswap._internal.arguments import (
    MAX_K,
    Seed,
    check_amplitudes,
    fraction,
    generator,
    one_of,
    whole,
)
from qswap._internal.progress import progress
from qswap.ensembles import Ensemble, haar
from qswap.exact.moments import haar_distance
from qswap.formulas import haar_frame_potential
from qswap.quddpm.diffusion import checked_schedule, qubit_states, scrambled
from qswap.quddpm.model import Model, load
from qswap.variational.ansatz import OPTIMIZERS, Ansatz

MAX_MODEL_QUBITS = 12
_CHECKPOINT = "QuDDPM checkpoint"


def train(
    data: Ensemble,
    steps: int = 60,
    layers: int = 6,
    ancillas: int = 2,
    loss: str = "mmd",
    k: int = 2,
    rng: Seed = None,
    *,
    size: int | None = None,
    schedule: ArrayLike | None = None,
    outcomes: str = "all",
    optimizer: str | None = None,
    iterations: int | None = None,
    learning_rate: float = 5e-4,
    spread: float = 0.01,
    store: storage.PathLike | None = None,
) -> Model:
    """Train a QuDDPM to turn Haar noise into states like those of `data`.

    Args:
        loss: "mmd" for MMD-k, or "wasserstein".
        size: the noise states to train on; by default as many as the data, and at least 300.
        schedule: each forward step's strength h, which gives angles within +-h pi / 8.
        outcomes: "all" keeps every ancilla branch with its weight; "sampled" draws one a state.
        optimizer: "lbfgs", or for sampled outcomes "adam", which takes `learning_rate`.
        iterations: for each step; by default up to 60 of L-BFGS, or 5,000 of Adam.
        spread: a small penalty on clumping, which fades to 0 before the last steps. Among
            ensembles with the same k moments, it picks the most spread out.
        store: a folder for a checkpoint after each step. The same call resumes from it.
    """
    states, n = qubit_states(data), data.num_qubits
    sampled = one_of("outcomes", outcomes, ("all", "sampled")) == "sampled"
    optimizer = one_of("optimizer", optimizer or OPTIMIZERS[sampled], OPTIMIZERS[sampled:])
    order = (
        whole("k", k, 1, MAX_K) if one_of("loss", loss, ("mmd", "wasserstein")) == "mmd" else None
    )
    width = whole("Qubits and ancillas", n + whole("ancillas", ancillas), 2, MAX_MODEL_QUBITS)
    ansatz, strengths = (
        Ansatz(width, whole("layers", layers, 1, 1000)),
        checked_schedule(schedule, steps),
    )
    size = whole("size", (max(len(data), 300) if order else 200) if size is None else size)
    check_amplitudes(8 * size, 2**width)
    settings: dict[str, Any] = {
        "data": data.fingerprint,
        "shape": list(ansatz.shape),
        "schedule": strengths.tolist(),
        "k": order,
        "size": size,
        "outcomes": outcomes,
        "optimizer": optimizer,
        "iterations": None if iterations is None else whole("iterations", iterations),
        "learning_rate": fraction("learning_rate", learning_rate),
        "spread": spread and fraction("spread", spread),
        "seed": int(generator(rng).integers(2**63)),
    }
    model = Model(n, np.empty((0, *ansatz.shape)), [], settings)
    checkpoint = None if store is None else Path(store).expanduser() / "checkpoint.npz"
    if checkpoint and checkpoint.exists():
        model = _resumed(checkpoint, settings, isinstance(rng, int))
    seed = model.settings["seed"]
    stages = list(scrambled(states, strengths, seed))
    _warn_of_blindness(
        Ensemble(states, data.weights),
        Ensemble(stages[-1], data.weights),
        order,
        schedule is not None,
    )

    from qswap.quddpm.losses import objective
    from qswap.variational.optimize import descend, double_precision

    if checkpoint:
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
    stream = np.random.default_rng(seed)  # As in `Model.trajectory`.
    current = haar(size, n, stream).states
    with double_precision(), progress(len(strengths), "steps", "Training") as bar:
        for step, target in enumerate(reversed(stages[:-1])):
            if step == len(model.angles):
                own, left = np.random.default_rng([seed, 2, step]), 1 - (step + 1) / len(strengths)
                start = model.angles[-1] if step else own.normal(0, 0.1, ansatz.shape)
                penalty, sampling = spread * max(0, left - 0.25), own if sampled else None
                function = objective(
                    ansatz, current, Ensemble(target, data.weights), order, sampling, penalty
                )
                # The first steps go from noise to noise, and need little.
                budget = iterations or (5000 if optimizer == "adam" else 15 if left > 0.6 else 60)
                angles, history = descend(function, start, budget, optimizer, learning_rate)
                model = Model(
                    n,
                    np.vstack([model.angles, angles[None]]),
                    [*model.history, history],
                    model.settings,
                )
                if checkpoint:
                    model.save(checkpoint, kind=_CHECKPOINT)
                bar.set_postfix(loss=history[-1], refresh=False)
            current = model.denoise(current, step, stream)
            bar.update()
    return model


def _resumed(path: Path, settings: dict[str, Any], seeded: bool) -> Model:
    model = load(path, kind=_CHECKPOINT)
    changed = [n for n in settings if settings[n] != model.settings[n] and (seeded or n != "seed")]
    if changed:
        raise ValueError(
            f"{path.parent} holds a training with another {' and '.join(changed)}. Call with the same "
            "arguments to go on with it, or choose another store."
        )
    return model


def _is_noise(ensemble: Ensemble, k: int) -> bool:
    """Whether MMD-k to Haar is small, and no more than a sample of Haar states might show."""
    floor = (1 - haar_frame_potential(ensemble.dimension, k)) * (
        ensemble.weights @ ensemble.weights
    )
    return haar_distance(ensemble, k) < min(6 * floor, 0.02)


def _warn_of_blindness(data: Ensemble, last: Ensemble, k: int | None, own_schedule: bool) -> None:
    if k and _is_noise(data, k):
        exact = haar_distance(data, k) < 1e-9  # A design shows its order, however few its states.
        seen = (
            j
            for j in range(k + 1, k + 7)
            if not _is_noise(data, j) or (exact and haar_distance(data, j) > 1e-9)
        )
        better = next(seen, None)
        advice = f"Use k={better}." if better else f"Nor can any k up to {k + 6}."
        warnings.warn(
            f"MMD-{k} cannot tell these data from Haar noise, so training will not learn them. {advice}",
            stacklevel=3,
        )
    if (
        own_schedule
        and (distance := haar_distance(last, 1)) > 0.02 + 6 * last.weights @ last.weights
    ):
        warnings.warn(
            f"The schedule ends far from Haar noise (MMD-1 = {distance:.2g}). Make it stronger.",
            stacklevel=3,
        )
