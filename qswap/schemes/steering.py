"""Known states from any skeleton: its free gates steer a product state through every CZ."""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import ComplexArray
from qswap._internal.random_states import random_states
from qswap.ensembles.preparation import Preparation, dagger, gate_from_zero

BASIS_STATES = np.eye(2, dtype=complex)


def steered(
    model: Preparation, states: ComplexArray, rng: np.random.Generator, by_basis: bool = False
) -> Preparation:
    """Fill a skeleton so that it ends in a product state, and each CZ still has its noise.

    Args:
        model: Any circuits with the skeleton.
        states: The state of each of the lowest qubits, of shape (rows, qubits, 2). Any other
            qubits end in random states.
        rng: What draws the states on the way.
        by_basis: Whether each CZ meets two basis states, which feel no phase error. Otherwise it
            meets one, and a state on the equator, so that half of its phase errors count. Real
            states feel between none and all, so the gap between the two bounds what they may lose.

    Returns:
        A circuit for each row.
    """
    rows = len(states)
    zero = np.tile(BASIS_STATES[0], (rows, 1))
    held = [zero] * model.num_qubits
    gates = np.tile(BASIS_STATES, (rows, model.gates.shape[1], 1, 1))
    latest_gate: dict[int, int] = {}

    def steer(qubit: int, state: ComplexArray) -> None:
        gates[:, latest_gate[qubit]] = gate_from_zero(state) @ dagger(gate_from_zero(held[qubit]))

    gates_met = 0
    for position, step in enumerate(model.skeleton):
        if len(step) == 1:
            latest_gate[step[0]] = gates_met
            gates_met += 1
            if position in model.resets:
                held[step[0]] = zero
            continue
        bit, first_controls, other_bit = rng.integers(2, size=(3, rows))
        control = BASIS_STATES[bit]
        on_equator = np.exp(2j * np.pi * np.outer(rng.random(rows), [0, 1])) / np.sqrt(2)
        target = BASIS_STATES[other_bit] if by_basis else on_equator
        target_after = np.where(bit[:, None], target * [1, -1], target)
        for qubit, controls in zip(step, (first_controls, 1 - first_controls), strict=True):
            steer(qubit, np.where(controls[:, None], control, target))
            held[qubit] = np.where(controls[:, None], control, target_after)
    for qubit in range(model.num_qubits):
        known = qubit < states.shape[1]
        steer(qubit, states[:, qubit] if known else random_states((rows,), 2, rng))
    return replace(model, gates=gates)


def unseen_share(model: Preparation) -> float:
    """Return how much more than steered states real ones may lose, as a share of the loss."""
    # A product state survives a depolarised CZ with a fidelity of 1/4, and an entangled one with as
    # little as 1/16. So it loses up to 15/16 for 12/16: a quarter more.
    return 1 / 4 if any(len(step) == 2 for step in model.skeleton) else 0.0
