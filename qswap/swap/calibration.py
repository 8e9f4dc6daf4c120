"""Identical and orthogonal states, as rows for the very circuits that measure the data."""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import ComplexArray, IntArray
from qswap.ensembles.preparation import Preparation, dagger, gate_from_zero
from qswap.execution.jobs import Request
from qswap.swap.requests import Templates

_ROWS = 48


def share_out(budget: int, loads: IntArray) -> IntArray:
    """Return each circuit's shots on either kind of pair, given its shots of data."""
    least = 25 if len(loads) == 1 else 100
    if budget < 2 * least * len(loads):
        raise ValueError(
            f"Correcting the noise of {len(loads):,} compiled circuit(s) takes "
            f"{2 * least * len(loads):,} calibration shots, and this budget leaves {budget:,}. "
            f"Use {2 * least * len(loads) / max(budget, 1):.2g} times the shots, or mitigate=False."
        )
    shares = np.sqrt(loads) / np.sqrt(loads).sum()
    return least + (shares * (budget // 2 - least * len(loads))).astype(int)


def calibration_requests(
    templates: Templates,
    request: Request,
    members: tuple[IntArray, IntArray],
    shots: int,
    rng: np.random.Generator,
) -> list[Request]:
    """Return a request of identical pairs and one of orthogonal pairs, for a request of data.

    Args:
        members: the states that the data's rows test.
    """
    rows = min(_ROWS, shots)
    first, second = members
    everyone = np.concatenate(members)
    skeletons = np.unique(templates.structures[everyone])
    flips = rng.integers(2, size=(rows, templates.num_qubits)).astype(bool)
    flips[np.arange(rows), rng.integers(templates.num_qubits, size=rows)] = True
    chosen = np.sort(rng.choice(everyone, rows))
    if len(skeletons) == 1 and templates.is_pure(chosen):
        left = same = templates.preparation(chosen)
        apart = _flipped(same, flips)
    else:
        # Unlike skeletons share no known state, and a mixed one does not overlap itself by 1.
        ends = sorted((first[:1], second[:1]), key=lambda member: templates.structures[member[0]])
        one, other = map(templates.preparation, ends)
        frames = gate_from_zero(_random_qubits((rows, templates.num_qubits), rng))
        states, turned = frames[..., 0], np.where(flips[..., None], frames[..., 1], frames[..., 0])
        left, same = _product(one, states, rng), _product(other, states, rng)
        apart = _product(other, turned, rng)
    counts = np.full(rows, shots // rows)
    return [
        replace(
            request,
            values=np.hstack([left.angles(), right.angles()]),
            shots=counts,
            calibration=True,
        )
        for right in (same, apart)
    ]


def _flipped(preparation: Preparation, flips: np.ndarray) -> Preparation:
    """Return the same circuits with X gates first, which gives orthogonal states."""
    slots = [step[0] for step in preparation.skeleton if len(step) == 1]
    gates = preparation.gates.copy()
    for qubit, rows in enumerate(flips.T):
        gates[rows, slots.index(qubit)] = gates[rows, slots.index(qubit), :, ::-1]
    return replace(preparation, gates=gates)


def _random_qubits(shape: tuple[int, ...], rng: np.random.Generator) -> ComplexArray:
    states = rng.normal(size=(*shape, 4)).view(complex)
    return states / np.linalg.norm(states, axis=-1, keepdims=True)


def _product(model: Preparation, states: ComplexArray, rng: np.random.Generator) -> Preparation:
    """Fill a skeleton so that it ends in the product of `states`, of shape (rows, qubits, 2).

    Each CZ meets a basis state and a random state, so it suffers its noise and entangles nothing.
    """
    rows, basis = len(states), np.eye(2, dtype=complex)
    held = [np.tile(basis[0], (rows, 1))] * model.num_qubits
    gates = np.empty((rows, *model.gates.shape[1:]), complex)
    slots: dict[int, int] = {}

    def steer(qubit: int, state: ComplexArray) -> None:
        gates[:, slots[qubit]] = gate_from_zero(state) @ dagger(gate_from_zero(held[qubit]))

    free = 0
    for step in model.skeleton:
        if len(step) == 1:
            slots[step[0]], free = free, free + 1
            continue
        bit, swap = rng.integers(2, size=(2, rows)).astype(bool)
        plain, other = basis[bit.astype(int)], _random_qubits((rows,), rng)
        after = np.where(bit[:, None], other * [1, -1], other)
        for qubit, is_plain in zip(step, (swap[:, None], ~swap[:, None]), strict=True):
            steer(qubit, np.where(is_plain, plain, other))
            held[qubit] = np.where(is_plain, plain, after)
    for qubit in range(model.num_qubits):
        steer(qubit, states[:, qubit] if qubit < states.shape[1] else _random_qubits((rows,), rng))
    return replace(model, gates=gates)
