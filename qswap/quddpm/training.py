"""Training, one denoising step at a time, from the noisiest to the last."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal import storage
from qswap._internal.arguments import (
    MAX_K,
    ComplexArray,
    FloatArray,
    Seed,
    check_amplitudes,
    fraction,
    generator,
    one_of,
    whole,
)
from qswap._internal.progress import progress
from qswap.ensembles import Ensemble, haar
from qswap.ensembles.ensemble import check_comparable
from qswap.quddpm.diagnostics import warn_if_failed, warn_if_loss_is_blind, warn_if_schedule_is_weak
from qswap.quddpm.diffusion import checked_schedule, qubit_states, scrambled
from qswap.quddpm.embedding import Embedding
from qswap.quddpm.model import Model, read_model, write_model
from qswap.quddpm.quality import COMPARED_STATES, quality_of
from qswap.variational.ansatz import OPTIMIZERS, Ansatz

MAX_MODEL_QUBITS = 12
# Beyond this many, one step's isometry and its gradient take gigabytes, and a training hours.
MAX_DENOISED_QUBITS = 8
MAX_LAYERS = 1000
# Room is left for this many arrays the size of a step's branches, which its gradient keeps.
_BRANCH_COPIES = 8

# The paper's order; and for one and two denoised qubits, higher ones whose moments are still cheap.
_FIRST_ORDER = 2
_LATER_ORDERS = {1: [8, 12], 2: [4]}
# With fewer noise states, a later training would fit their chance shares of the data's modes.
_LATER_SIZE = 1500

# The default number of noise states. A step can fit a few of them without denoising fresh ones, so
# MMD takes at least this many. The Wasserstein loss solves a transport problem at each iteration,
# and takes fewer. Both are rules of thumb.
_MIN_MMD_SIZE = 300
_WASSERSTEIN_SIZE = 200

# The standard deviation of the first step's starting angles. Small angles avoid the barren plateau
# of a random circuit, and zero would be a symmetric point. The value is a rule of thumb.
_START_ANGLE_STD = 0.1

# Adam's iterations for each step, as in Appendix D of arXiv:2601.22005.
_ADAM_ITERATIONS = 5000
# L-BFGS's. While more than this share of the steps is still to come, a step goes from noise to
# noise, and needs few. All three are rules of thumb.
_LBFGS_ITERATIONS = 60
_EARLY_LBFGS_ITERATIONS = 15
_EARLY_SHARE_TO_COME = 0.6

# This last share of the steps has no penalty on clumping, which would pull the samples off the
# data. It was set by simulation, on the circular ensemble.
_UNPENALIZED_SHARE = 0.25

# A step's own draws come from the seed, this label and the step, so that a resumed training repeats
# them. The forward process has another label.
_TRAINING_STREAM = 2

_CHECKPOINT_KIND = "QuDDPM checkpoint"
_CHECKPOINT_REMEDY = "Delete it and run again: training then starts from the first step."


@dataclass(frozen=True)
class _Settings:
    """All that a training depends on. A model keeps these by name, as JSON, in its `settings`."""

    data: str  # The ensemble's fingerprint.
    shape: list[int]  # That of one step's angles.
    schedule: list[float]
    k: int | None  # None stands for the Wasserstein loss.
    size: int
    outcomes: str
    optimizer: str
    iterations: int | None
    learning_rate: float
    spread: float
    seed: int


def train(
    data: Ensemble,
    steps: int = 60,
    layers: int = 6,
    ancillas: int = 2,
    loss: str = "mmd",
    k: int | None = None,
    rng: Seed = None,
    *,
    size: int | None = None,
    schedule: ArrayLike | None = None,
    outcomes: str = "all",
    optimizer: str | None = None,
    iterations: int | None = None,
    learning_rate: float = 5e-4,
    spread: float = 0.01,
    subspace: bool = True,
    store: storage.PathLike | None = None,
) -> Model:
    """Train a QuDDPM to turn Haar noise into states like those of `data`.

    `diffuse` scrambles the data S_0 into ever noisier ensembles S_1, ..., S_T. A denoising step
    applies a circuit U(theta) to a state and to ancillas in |0>, and measures those. The outcome m
    leaves the state K_m psi / sqrt(p_m), where

        K_m = <m| U(theta) |0>,    p_m = |K_m psi|^2.

    The steps are trained one at a time, for t = T down to 1. Each takes what the steps before it
    made of Haar noise, and minimises the distance from its outputs to S_(t-1). The circuits are
    simulated as arrays; the trained model can run on a backend.

    The model is that of Zhang, Xu, Chen and Zhuang (arXiv:2310.05866). The MMD-k loss, and the
    defaults of `steps`, `layers`, `ancillas` and `learning_rate`, follow Appendix D of Yao, Li,
    Chen and Zhuang (arXiv:2601.22005).

    Args:
        data: Pure or mixed states. A dimension that is no power of 2 is padded to whole qubits.
        steps: The number T of denoising steps, at most 1,000.
        layers: The layers of RX, RY and CZ in each step, at most 1,000.
        ancillas: The qubits that each step measures. With the data's, there may be 12.
        loss: "mmd" for MMD-k, or "wasserstein", which is far slower.
        k: The order of MMD-k; 2 is the paper's. By default 2 is tried first. If the samples are then
            above the floor, higher orders are tried, and the best model kept. The Wasserstein loss
            ignores it.
        rng: A seed or a NumPy Generator, for the diffusion, the noise and the starting angles.
        size: The number of noise states to train on. For MMD-k it is by default that of the data,
            and at least 300; for the Wasserstein loss, 200.
        schedule: Each forward step's strength h, which gives angles within +-h pi / 8. By default
            it is that of `diffuse`.
        outcomes: "all" keeps every outcome of the ancillas with its Born weight. "sampled" draws
            one for each state at each iteration.
        optimizer: "lbfgs", the default, or "adam". Sampled outcomes need Adam, and default to it.
        iterations: The most for each step; by default up to 60 of L-BFGS, or 5,000 of Adam.
        learning_rate: Adam's step size, between 0 and 1.
        spread: The weight, from 0 to below 1, of a penalty on clumping, which fades to 0 before
            the last steps. Among ensembles with the same k moments, it picks the most spread out.
            It acts on MMD-k for one or two qubits, where higher moments are cheap.
        subspace: Whether to denoise only as many qubits as the data's span needs, and then embed
            those. Mixed states need it.
        store: A folder for a checkpoint after each step. The same call resumes from it, and gives
            the model that it would have given without the break. Unless `rng` is an int, the
            checkpoint's seed is used.

    Returns:
        The model. Its `history` holds each step's losses, with the penalty; and its `quality` how far
        its samples are from the data.

    Raises:
        TypeError: If `data` is no Ensemble.
        ValueError: If mixed states span too many dimensions, an argument is out of range, the
            arrays would take more than 1 GB, or `store` holds a damaged checkpoint or that of another
            training.
        ImportError: If the `train` extra is missing.

    Warns:
        UserWarning: If a given k cannot tell the data from Haar noise, if `schedule` ends far from
            Haar noise, or if the trained model is far from the data.

    Examples:
        Haar noise is far from a cluster, and the model's samples are close to it.

        >>> data = qs.ensembles.cluster(40, rng=0)
        >>> model = qs.quddpm.train(data, steps=6, layers=3, ancillas=1, rng=1)
        >>> qs.wasserstein(qs.ensembles.haar(200, rng=2), data) > 0.3
        True
        >>> qs.wasserstein(model.sample(200, rng=2), data) < 0.05
        True
    """
    check_comparable(data)
    optimizer = _checked_optimizer(optimizer, outcomes)
    one_of("loss", loss, ("mmd", "wasserstein"))
    order = whole("k", _FIRST_ORDER if k is None else k, 1, MAX_K) if loss == "mmd" else None
    checkpoint = None if store is None else Path(store).expanduser() / "checkpoint.npz"
    model = None
    if checkpoint is not None and checkpoint.exists():
        model = read_model(checkpoint, _CHECKPOINT_KIND, _CHECKPOINT_REMEDY)
        embedding = model.embedding
    else:
        embedding = Embedding.principal(data) if subspace else None
    width = data.num_qubits if embedding is None else embedding.num_qubits
    ansatz = _checked_ansatz(width, ancillas, layers)
    # The gradient keeps each layer's part of the isometry.
    check_amplitudes(
        _BRANCH_COPIES // 2 * layers * 2**width, 2**ansatz.num_qubits, "Use fewer layers."
    )
    strengths = checked_schedule(schedule, steps)
    settings = _Settings(
        data=data.fingerprint,
        shape=list(ansatz.shape),
        schedule=strengths.tolist(),
        k=order,
        size=_checked_size(size, len(data), loss, ansatz),
        outcomes=outcomes,
        optimizer=optimizer,
        iterations=None if iterations is None else whole("iterations", iterations),
        learning_rate=fraction("learning_rate", learning_rate),
        spread=0 if spread == 0 else fraction("spread", spread),
        seed=int(generator(rng).integers(2**63)),
    )

    if model is None:
        angles = np.empty((0, *ansatz.shape))
        model = Model(data.num_qubits, angles, [], asdict(settings), embedding)
    else:
        if not isinstance(rng, int):
            settings = replace(settings, seed=model.settings["seed"])
        _check_same_training(model, settings, subspace, store)

    states = qubit_states(data) if embedding is None else embedding.coordinates(data)
    stages = list(scrambled(states, strengths, settings.seed))
    if order is not None and k is not None:
        warn_if_loss_is_blind(Ensemble(states, data.weights), order)
    if schedule is not None:
        warn_if_schedule_is_weak(Ensemble(stages[-1], data.weights))
    with nullcontext() if checkpoint is None else storage.only_writer(checkpoint.parent):
        model = _trained(model, stages, data.weights, settings, checkpoint)
        more_states = settings.size if size is not None else max(settings.size, _LATER_SIZE)
        for higher in _LATER_ORDERS.get(width, []) if k is None and order is not None else []:
            assert model.quality is not None
            if not model.quality.at_floor:
                settings = replace(settings, k=higher, size=more_states)
                model = _better_of_two(model, stages, data.weights, settings, checkpoint)
    assert model.quality is not None
    warn_if_failed(model.quality)
    return model


def _better_of_two(
    first: Model,
    stages: list[ComplexArray],
    weights: FloatArray,
    settings: _Settings,
    first_checkpoint: Path | None,
) -> Model:
    """Train again with other settings, and return the model that is nearer to the data."""
    second = replace(
        first, angles=first.angles[:0], history=[], settings=asdict(settings), quality=None
    )
    checkpoint = first_checkpoint and first_checkpoint.with_stem(
        f"checkpoint-k{settings.k}-{settings.seed}"
    )
    if checkpoint is not None and checkpoint.exists():
        second = read_model(checkpoint, _CHECKPOINT_KIND, _CHECKPOINT_REMEDY)
        _check_same_training(second, settings, True, checkpoint)
    second = _trained(second, stages, weights, settings, checkpoint)
    assert first.quality is not None and second.quality is not None
    return second if second.quality.beats(first.quality) else first


def _checked_optimizer(optimizer: str | None, outcomes: str) -> str:
    """Return the user's optimiser, or the default one for these outcomes."""
    if one_of("outcomes", outcomes, ("all", "sampled")) == "sampled":
        # L-BFGS's line search needs the same loss from the same angles.
        return one_of("optimizer", optimizer or "adam", ("adam",))
    return one_of("optimizer", optimizer or "lbfgs", OPTIMIZERS)


def _checked_ansatz(num_qubits: int, ancillas: int, layers: int) -> Ansatz:
    """Return the circuit of one step."""
    width = num_qubits + whole("ancillas", ancillas)
    if num_qubits > MAX_DENOISED_QUBITS:
        raise ValueError(
            f"These data need {num_qubits} denoised qubits, and the limit is {MAX_DENOISED_QUBITS}: "
            "from Haar noise, training stalls above about five. Wide data need a low rank."
        )
    return Ansatz(
        num_qubits=whole("Qubits and ancillas", width, 2, MAX_MODEL_QUBITS),
        layers=whole("layers", layers, 1, MAX_LAYERS),
    )


def _checked_size(size: int | None, data_size: int, loss: str, ansatz: Ansatz) -> int:
    """Return the number of noise states: the user's, or the default one for this loss."""
    if size is None:
        size = max(data_size, _MIN_MMD_SIZE) if loss == "mmd" else _WASSERSTEIN_SIZE
    size = whole("size", size)
    check_amplitudes(_BRANCH_COPIES * size, 2**ansatz.num_qubits)
    return size


def _check_same_training(model: Model, settings: _Settings, subspace: bool, store: object) -> None:
    """Refuse a checkpoint's model if it was trained with other settings."""
    changed = [name for name, value in asdict(settings).items() if value != model.settings[name]]
    if model.embedding is not None and not subspace:
        changed.append("subspace")
    if changed:
        raise ValueError(
            f"{store} holds a training with another {' and '.join(changed)}. Call with the "
            "same arguments to go on with it, or choose another store."
        )


def _trained(
    model: Model,
    stages: list[ComplexArray],
    weights: FloatArray,
    settings: _Settings,
    checkpoint: Path | None,
) -> Model:
    """Pass noise back through the forward process's stages, train each step that is missing, and judge."""
    # JAX loads only here, so that loading and sampling a model need none.
    from qswap.losses.arrays import double_precision

    targets = list(reversed(stages[:-1]))
    # `Model.trajectory` draws in the same way, and so finds these states again.
    rng = np.random.default_rng(settings.seed)
    states = haar(settings.size, model.denoised_qubits, rng).states
    with double_precision(), progress(len(targets), "steps", "Training") as bar:
        for step, target in enumerate(targets):
            if step == len(model.angles):
                model = _with_next_step(model, states, Ensemble(target, weights), settings)
                if checkpoint is not None:
                    write_model(model, checkpoint, _CHECKPOINT_KIND)
                bar.set_postfix(loss=model.history[-1][-1], refresh=False)
            states = model.denoise(states, step, rng)
            bar.update()
    unembedded = Model(model.denoised_qubits, model.angles)
    samples = unembedded.sample(COMPARED_STATES, rng)
    return replace(model, quality=quality_of(samples, Ensemble(stages[0], weights), rng))


def _with_next_step(
    model: Model, inputs: ComplexArray, target: Ensemble, settings: _Settings
) -> Model:
    """Return the model with one more step, which is trained to take `inputs` to `target`."""
    from qswap.quddpm.objective import objective
    from qswap.variational.optimize import descend

    step = len(model.angles)
    share_to_come = 1 - (step + 1) / len(settings.schedule)
    rng = np.random.default_rng([settings.seed, _TRAINING_STREAM, step])
    # Neighbouring steps have similar work to do, so each starts from the angles of the one before.
    start = model.angles[-1] if step > 0 else rng.normal(0, _START_ANGLE_STD, model.ansatz.shape)
    loss = objective(
        model.ansatz,
        inputs,
        target,
        () if settings.k is None else (settings.k,),
        sampling=rng if settings.outcomes == "sampled" else None,
        spread=settings.spread * max(0.0, share_to_come - _UNPENALIZED_SHARE)
        if settings.spread
        else None,
    )
    iterations = _iterations(settings, share_to_come)
    angles, losses = descend(loss, start, iterations, settings.optimizer, settings.learning_rate)
    return replace(
        model, angles=np.vstack([model.angles, angles[None]]), history=[*model.history, losses]
    )


def _iterations(settings: _Settings, share_to_come: float) -> int:
    """Return the most iterations for a step, given the share of the steps that follow it."""
    if settings.iterations is not None:
        return settings.iterations
    if settings.optimizer == "adam":
        return _ADAM_ITERATIONS
    if share_to_come > _EARLY_SHARE_TO_COME:
        return _EARLY_LBFGS_ITERATIONS
    return _LBFGS_ITERATIONS
