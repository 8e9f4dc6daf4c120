"""Amplitudes to circuits, with the same 2^n - n - 1 CZ gates for every state.

This uses the multiplexed gates of Bergholm and others (quant-ph/0410066), each built up to a
diagonal that the next step absorbs. All steps have closed forms that hold for degenerate
input, so states next to a product state, on which Qiskit's synthesis fails, need no care.
"""

from collections.abc import Sequence

import numpy as np

from qswap._internal.arguments import ComplexArray
from qswap.ensembles.preparation import Builder, Preparation, dagger, gate_from_zero

MAX_SYNTHESIS_QUBITS = 14


def synthesize(states: ComplexArray) -> Preparation:
    """Return circuits for unit vectors of shape (N, 2^n)."""
    num_qubits = states.shape[1].bit_length() - 1
    builder = Builder(num_qubits, len(states))
    prepare(builder, states, range(num_qubits))
    return builder.finish()


def prepare(builder: Builder, states: ComplexArray, qubits: Sequence[int]) -> None:
    """Add the gates that take `qubits` from |0...0> to `states`."""
    if len(qubits) > MAX_SYNTHESIS_QUBITS:
        raise ValueError(
            f"States given as amplitudes become circuits up to {MAX_SYNTHESIS_QUBITS} qubits, not "
            f"{len(qubits)}. Give the gates that prepare them, with Ensemble.from_circuits."
        )
    stages = []
    for _ in qubits:
        pairs = states.reshape(len(states), -1, 2)
        norms = np.hypot(abs(pairs[..., 0]), abs(pairs[..., 1]))
        empty = norms[..., None] < 1e-150
        directions = np.where(empty, [1, 0], pairs) / np.where(empty, 1, norms[..., None])
        gates, diagonal = _demultiplex(dagger(gate_from_zero(directions)))
        stages.append(gates)
        states = norms * diagonal[..., 0]
    for position, gates in reversed(list(enumerate(stages))):
        for step in reversed(range(len(gates))):
            builder.rotate(qubits[position], dagger(gates[step]))
            if step:
                builder.cz(qubits[position + (step & -step).bit_length()], qubits[position])


def _demultiplex(choices: ComplexArray) -> tuple[list[ComplexArray], ComplexArray]:
    """Write a gate chosen by m controls as 2^m plain gates with a CZ between each two.

    For control value c, the circuit applies diag(diagonal[:, c]) @ choices[:, c].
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
