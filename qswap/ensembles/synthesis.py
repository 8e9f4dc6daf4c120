"""Amplitudes to circuits, with the same 2^n - n - 1 CZ gates for every state.

This uses the multiplexed gates of Bergholm and others (quant-ph/0410066), each built up to a
diagonal that the next step absorbs. All steps have closed forms that hold for degenerate
input, so states next to a product state, on which Qiskit's synthesis fails, need no care.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from qswap._internal.arguments import ComplexArray
from qswap.ensembles.preparation import Builder, Preparation, dagger, gate_from_zero

# A limit on time and size: a state of n qubits takes about 2^n CZ gates.
MAX_SYNTHESIS_QUBITS = 14
# For rounding: a pair of amplitudes with a smaller norm is taken as zero. Dividing by it is safe
# far above the least double, 1e-308, and what is dropped has a probability under 1e-300.
_ZERO_NORM = 1e-150


def synthesize(states: ComplexArray) -> Preparation:
    """Return circuits for unit vectors of shape (N, 2^n)."""
    num_qubits = states.shape[1].bit_length() - 1
    builder = Builder(num_qubits, len(states))
    prepare(builder, states, range(num_qubits))
    return builder.finish()


@cache
def skeleton_for(num_qubits: int) -> Preparation:
    """Return one circuit on the skeleton that all states of this width get."""
    return synthesize(np.eye(1, 2**num_qubits, dtype=complex))


def prepare(builder: Builder, states: ComplexArray, qubits: Sequence[int]) -> None:
    """Add the gates that take `qubits` from |0...0> to `states`."""
    if len(qubits) > MAX_SYNTHESIS_QUBITS:
        raise ValueError(
            f"States given as amplitudes become circuits up to {MAX_SYNTHESIS_QUBITS} qubits, not "
            f"{len(qubits)}. Give the gates that prepare them, with Ensemble.from_circuits."
        )
    # Find the circuit that takes the states to |0...0>, a qubit at a time, and run it backwards.
    stages = []
    for _ in qubits:
        gates, states = _disentangle_lowest(states)
        stages.append(gates)
    for position, gates in reversed(list(enumerate(stages))):
        target = qubits[position]
        for step in reversed(range(len(gates))):
            builder.rotate(target, dagger(gates[step]))
            if step > 0:
                # The controls follow a Gray code: the lowest set bit of the step picks one.
                lowest_bit = step & -step
                builder.cz(qubits[position + lowest_bit.bit_length()], target)


def _disentangle_lowest(states: ComplexArray) -> tuple[list[ComplexArray], ComplexArray]:
    """Return the gates that take the lowest qubit to |0>, and the states left on the others."""
    pairs = states.reshape(len(states), -1, 2)
    norms = np.hypot(abs(pairs[..., 0]), abs(pairs[..., 1]))
    is_zero = norms[..., None] < _ZERO_NORM
    lengths: np.ndarray = np.where(is_zero, 1, norms[..., None])
    nonzero_pairs: np.ndarray = np.where(is_zero, [1, 0], pairs)
    directions = nonzero_pairs / lengths
    gates, diagonal = _demultiplex(dagger(gate_from_zero(directions)))
    return gates, norms * diagonal[..., 0]


def _demultiplex(choices: ComplexArray) -> tuple[list[ComplexArray], ComplexArray]:
    """Write a gate chosen by m controls as 2^m plain gates with a CZ between each two.

    Args:
        choices: The unitary for each state and control value, of shape (N, 2^m, 2, 2).

    Returns:
        The plain gates in order, and a diagonal of shape (N, 2^m, 2). For control value c, they
        apply diag(diagonal[:, c]) @ choices[:, c].
    """
    if choices.shape[1] == 1:
        return [choices[:, 0]], np.ones((len(choices), 1, 2), complex)
    low, high = np.split(choices, 2, axis=1)
    ratio = high @ dagger(low)
    # These phases make the ratio a reflection, u Z u^-1, so that low = u v and high ~ u Z v.
    top = np.exp(-1j * np.angle(ratio[..., 0, 0]))
    phases = np.stack([top, -np.exp(-1j * np.angle(top * np.linalg.det(ratio)))], -1)
    axis = phases * ratio[..., 0] + [1, 0]
    u = gate_from_zero(axis / np.linalg.norm(axis, axis=-1, keepdims=True))
    first, left_over = _demultiplex(dagger(u) @ low)
    second, diagonal = _demultiplex(u * left_over.conj()[..., None, :])
    return first + second, np.concatenate([diagonal, diagonal * phases], axis=1)
