"""Training a user's own circuit on an ensemble."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qswap._internal.arguments import (
    MAX_K,
    MAX_SHOTS,
    FloatArray,
    Seed,
    check_amplitudes,
    fraction,
    generator,
    one_of,
    whole,
)
from qswap._internal.circuit_files import circuit_bytes, circuit_fingerprint, circuits_from
from qswap._internal.progress import progress
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.ensembles.lowering import lower_rotations
from qswap.ensembles.trainable import Trainable
from qswap.ensembles.validation import numbers, probabilities
from qswap.execution.options import SwapOptions
from qswap.schemes.pairs import pair_scheme
from qswap.tasks.calls import Call, Computation, runs_circuits
from qswap.tasks.correcting import correcting_call
from qswap.tasks.fit_result import Fit
from qswap.tasks.fitting import FitTask
from qswap.variational.adjoint import objective
from qswap.variational.optimize import descend

MAX_ITERATIONS = 100_000
_EXACT_ITERATIONS = 500
_TOLERANCE = 1e-10
# `python -m tuning.fit_steps` compares these two with others. On a device each iteration is a job.
_MEASURED_ITERATIONS = 60
_LEARNING_RATE = 0.6
# An exact fit that ends in a local minimum starts again, up to this many times in all.
_STARTS = 8
_MOST_REWRITES = 10
# The states, their gradient, and what a gate makes of both.
_STATE_COPIES = 8


@runs_circuits
def fit(
    circuit: QuantumCircuit,
    data: Ensemble,
    latent: Mapping[Any, ArrayLike] | None = None,
    k: int = 2,
    shots: int | None = None,
    *,
    weights: ArrayLike | None = None,
    initial: ArrayLike | Mapping[Any, float] | None = None,
    iterations: int | None = None,
    learning_rate: float | None = None,
    loss: str = "mmd",
    tolerance: float | None = None,
    **run: Unpack[SwapOptions],
) -> Call[Fit] | Computation[Fit]:
    """Train a parameterised circuit, so that the states it makes of some latent values match `data`.

    Without shots, L-BFGS follows exact gradients. With them, each iteration is one round of SWAP
    tests that gives an unbiased gradient by parameter shifts, and a last round measures the
    distance that was reached.

    Args:
        circuit: It prepares a state from |0...0>. A parameter may occur in several gates, and in
            any expression that Qiskit can differentiate.
        data: The ensemble to match, pure or mixed.
        latent: For each parameter that is not trained, its value in each of the model's N states.
            A key is a Parameter or its name; or a ParameterVector, with values of shape (N, its
            length). Without any, the model is one state.
        k: The order of MMD-k.
        shots: The whole budget, or None for an exact fit.
        weights: The probabilities of the model's N states. By default they are equal.
        initial: The trained parameters' first values, in the circuit's order or as a dict such as
            an earlier fit's `parameters`. By default they are random, and an exact fit that stops
            above `tolerance` tries eight starts and keeps the best.
        iterations: By default at most 500 of an exact fit, and 60 from shots.
        learning_rate: From shots, about how far the first steps turn each angle: under 1
            radian, and by default 0.6. Lower it to refine a good `initial`.
        loss: "mmd"; or, for an exact fit, "wasserstein".
        tolerance: The distance at which an exact fit stops; by default 1e-10.
        **run: The keywords below. An exact fit takes only `rng`.

    Returns:
        The trained `parameters` and `ensemble`, the `distance` reached, and its `history`.

    Raises:
        TypeError: If `circuit` is no QuantumCircuit, or `data` no Ensemble.
        ValueError: If no parameter is left to train, the latent values or the dimensions do not
            fit, or the shots are too few.
        NoiseError: If the device cannot tell identical from orthogonal states.

    Examples:
        Find the plane that a circle of states lies in.

        >>> from qiskit.circuit import Parameter, QuantumCircuit
        >>> z, tilt = Parameter("z"), Parameter("tilt")
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(z, 0), circuit.rz(tilt, 0)
        >>> turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        >>> data = qs.Ensemble.from_template(circuit, [(0.7, each) for each in turns])
        >>> fit = qs.fit(circuit, data, latent={z: turns}, rng=1)
        >>> print(f"{fit.parameters[tilt] % np.pi:.3f}")
        0.700
    """
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(f"circuit must be a QuantumCircuit, not a {type(circuit).__name__}.")
    check_comparable(data)
    k = whole("k", k, 1, MAX_K)
    names, values = _latent_table(circuit, {} if latent is None else latent)
    model = Trainable(circuit, names, values, probabilities(weights, len(values)))
    if not model.num_rotations:
        raise ValueError("The circuit has no parameter to train, beside the latent ones.")
    if data.dimension != 2**model.num_qubits:
        raise ValueError(
            f"The circuit makes states of dimension {2**model.num_qubits:,}, and the data have "
            f"{data.dimension:,}."
        )
    start = None if initial is None else _checked_start(model, initial)
    if iterations is None:
        iterations = _EXACT_ITERATIONS if shots is None else _MEASURED_ITERATIONS
    iterations = whole("iterations", iterations, 1, MAX_ITERATIONS)
    order = k if one_of("loss", loss, ("mmd", "wasserstein")) == "mmd" else None
    options: dict[str, Any] = dict(run)

    if shots is None:
        rng = options.pop("rng", None)
        options["learning_rate"] = learning_rate
        if given := [name for name, value in options.items() if value is not None]:
            raise ValueError(f"{given[0]} is for a fit from shots. Give shots too.")
        enough = _TOLERANCE if tolerance is None else tolerance and fraction("tolerance", tolerance)
        return Computation(
            partial(_fit_exactly, model, data, order, start, iterations, enough, rng)
        )
    if order is None or tolerance is not None:
        raise ValueError('loss="wasserstein" and tolerance are for an exact fit, without shots.')
    if not source_of(data).chosen:
        raise ValueError(
            "A fit must choose each datum that it tests, and a measurement chooses these. Prepare "
            "them directly: Ensemble(data.states, data.weights)."
        )
    return correcting_call(
        FitTask,
        {name: value for name, value in options.items() if name != "test"},
        circuit=_in_standard_gates(circuit),
        data=data,
        latent=names,
        values=values.tolist(),
        weights=model.weights.tolist(),
        initial=None if start is None else start.tolist(),
        k=k,
        shots=whole("shots", shots, 1, MAX_SHOTS),
        iterations=iterations,
        learning_rate=fraction(
            "learning_rate", _LEARNING_RATE if learning_rate is None else learning_rate
        ),
        test=pair_scheme(options.get("test", "cswap")).name,
    )


def _fit_exactly(
    model: Trainable,
    data: Ensemble,
    k: int | None,
    start: FloatArray | None,
    iterations: int,
    enough: float,
    rng: Seed,
) -> Fit:
    check_amplitudes(_STATE_COPIES * len(model.weights), data.dimension)
    rng = generator(rng)
    starts = [model.random_parameters(rng) for _ in range(_STARTS)] if start is None else [start]
    descents = []
    with progress(len(starts) * iterations, "gradients", "Training") as bar:
        loss = objective(model, data, k)

        def counted_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
            bar.update()
            return loss(parameters)

        for each in starts:
            descents.append(descend(counted_loss, each, iterations, enough=enough))
            if descents[-1][1][-1] <= enough:
                break
    parameters, losses = min(descents, key=lambda descent: descent[1][-1])
    history = np.clip(losses, 0, None)
    name = "Wasserstein" if k is None else f"MMD-{k}"
    return Fit(
        name, float(history[-1]), model.ensemble(parameters), model.named(parameters), history
    )


def _latent_table(
    circuit: QuantumCircuit, latent: Mapping[Any, ArrayLike]
) -> tuple[list[str], FloatArray]:
    """Return the latent parameters' names in order, and a row of their values for each state."""
    if not isinstance(latent, Mapping):
        raise TypeError("latent must be a dict from parameters to their values, as in {z: values}.")
    columns: dict[str, FloatArray] = {}
    for key, given in latent.items():
        is_vector = hasattr(key, "__len__") and not isinstance(key, str)
        names = [_name_in(circuit, each) for each in (key if is_vector else [key])]
        table = numbers(f"latent[{names[0]!r}]", given, float)
        if table.ndim < 2:
            table = table.reshape(-1, 1)
        if table.shape[1:] != (len(names),) or not len(table):
            raise ValueError(
                f"The latent values of {', '.join(names)} must have shape "
                f"(N, {len(names)}), not {np.shape(given)}."
            )
        columns |= dict(zip(names, table.T, strict=True))
    sizes = {name: len(column) for name, column in columns.items()}
    if len(set(sizes.values())) > 1:
        raise ValueError(
            f"Each latent parameter needs one value for each state, and they have {sizes}."
        )
    names = sorted(columns)
    return names, np.column_stack([columns[name] for name in names] or [np.empty((1, 0))])


def _name_in(circuit: QuantumCircuit, parameter: Any) -> str:
    """Return the name of one of a circuit's parameters."""
    name = getattr(parameter, "name", parameter)
    if not isinstance(name, str) or not circuit.has_parameter(name):
        known = ", ".join(each.name for each in circuit.parameters)
        raise ValueError(f"The circuit has no parameter {parameter}. It has {known:.200}.")
    return name


def _checked_start(model: Trainable, initial: ArrayLike | Mapping[Any, float]) -> FloatArray:
    names = [each.name for each in model.parameters]
    if isinstance(initial, Mapping):
        by_name = {getattr(key, "name", key): value for key, value in initial.items()}
        if odd := by_name.keys() ^ names:
            raise ValueError(f"initial must hold just the trained parameters. Check {odd.pop()}.")
        initial = [by_name[name] for name in names]
    start = numbers("initial", initial, float)
    if start.shape != (len(names),):
        raise ValueError(
            f"initial needs a number for each of the {len(names):,} trained parameters, and "
            f"has shape {start.shape}."
        )
    model.at(start)  # It must be defined there.
    return start


def _in_standard_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a circuit for the same states that a run folder can hold, and know again."""
    standard = lower_rotations(circuit).circuit()
    # Those that move no gate stay among the parameters.
    standard.global_phase = sum(set(circuit.parameters) - set(standard.parameters))
    # QPY may rewrite an expression, and a stored run knows its circuit by their text.
    for _ in range(_MOST_REWRITES):
        (stored,) = circuits_from(circuit_bytes([standard]))
        if circuit_fingerprint(stored) == circuit_fingerprint(standard):
            break
        standard = stored
    return standard
