"""Random turns that both states of a pair share. They leave its overlap, and average its noise."""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import BoolArray, ComplexArray
from qswap._internal.random_states import random_states
from qswap.analysis.calibration import Turn
from qswap.ensembles.preparation import Preparation, gate_from_zero
from qswap.ensembles.sources import Amplitudes, Source

# Turning n qubits together takes 4^n operations a row. Amplitudes of more qubits than this take
# over a hundred CZs a state, which no device survives.
_MOST_WHOLE_QUBITS = 6


def turn_for(a: Source, b: Source) -> Turn:
    """Turn all qubits together where that adds no gate: where every state has the same gates."""
    generic = all(
        source.prepares_pure_states and (source.width == 1 or isinstance(source, Amplitudes))
        for source in (a, b)
    )
    return Turn.WHOLE if generic and a.num_qubits <= _MOST_WHOLE_QUBITS else Turn.EACH_QUBIT


def turned_whole(pairs: ComplexArray, rng: np.random.Generator) -> ComplexArray:
    """Apply one Haar unitary to both vectors of each pair, given in shape (2, pairs, d)."""
    # A Haar unitary on m coordinates is one on m - 1, and then a reflection that takes the last
    # axis to a random direction (Diaconis and Shahshahani's subgroup algorithm).
    pairs = pairs.astype(complex)
    for size in range(1, pairs.shape[-1] + 1):
        normal = random_states(pairs.shape[1:2], size, rng)
        phase = np.exp(1j * np.angle(normal[:, -1:]))
        normal[:, -1:] += phase
        normal /= np.linalg.norm(normal, axis=-1, keepdims=True)
        part = pairs[..., :size]
        part -= 2 * normal * (normal.conj() * part).sum(-1, keepdims=True)
        part *= -phase
    return pairs


def turned_by_qubit(
    left: Preparation, right: Preparation, num_qubits: int, rng: np.random.Generator
) -> tuple[Preparation, Preparation]:
    """End each two like qubits of each pair with the same random gate."""
    turns = gate_from_zero(random_states((len(left.gates), num_qubits), 2, rng))
    return left.followed_by(turns), right.followed_by(turns)


def exchanged(
    left: Preparation, right: Preparation, rows: BoolArray
) -> tuple[Preparation, Preparation]:
    """Let the two states of some pairs, which have one skeleton, change places."""
    mask = rows[:, None, None, None]
    return (
        replace(left, gates=np.where(mask, right.gates, left.gates)),
        replace(right, gates=np.where(mask, left.gates, right.gates)),
    )
