"""The states and bases of single copies."""

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.planning.plans import Settings
from qswap.planning.units import in_units

_Z_BASIS = 2


def pauli_settings(
    weights: FloatArray, num_qubits: int, parts: int, shots: int, rng: np.random.Generator
) -> Settings:
    """Give each state `parts` independent sets of shots, each spread evenly over the bases."""
    members = np.flatnonzero(weights)
    spare = shots // parts - len(members)
    if spare < 0:
        raise ValueError(
            f"An ensemble of {len(members):,} states needs {parts * len(members):,} of the shots, "
            f"and gets {shots:,}. SWAP tests of chosen pairs need no more shots as the states grow."
        )
    counts = np.repeat(1 + (spare * weights[members] + 1e-9).astype(int), parts)
    sets = np.repeat(np.arange(len(counts)), counts)
    position = np.arange(len(sets)) - (np.cumsum(counts) - counts)[sets]
    # Each set walks through the bases from a random start, by a random stride that is coprime to
    # their number, so each of its shots is uniform.
    num_bases = 3**num_qubits
    first, stride = rng.integers(num_bases, size=(2, len(counts)))
    stride[stride % 3 == 0] += 1
    bases = (first[sets] + stride[sets] * position) % num_bases
    digits = (np.arange(num_bases)[:, None] // 3 ** np.arange(num_qubits) % 3).astype(np.uint8)
    return Settings(members[sets // parts], digits[bases], sets % parts)


def computational_settings(
    weights: FloatArray, num_qubits: int, count: int, unit: int, rng: np.random.Generator
) -> Settings:
    """Let each shot draw its state by weight, and return `count` units of those, in the Z basis."""
    drawn = in_units(rng.multinomial(count * unit, weights), unit)
    states = np.repeat(np.arange(len(weights)), drawn)
    return Settings(states, np.full((count, num_qubits), _Z_BASIS, np.uint8), np.zeros_like(states))
