"""The classical limit: ensembles of basis states, which one measurement identifies."""

import math
from typing import Any

import numpy as np

from qswap._internal.arguments import whole
from qswap.analysis.estimate import Estimate
from qswap.ensembles.ensemble import Ensemble
from qswap.tomography.measuring import Copies, Design, measure
from qswap.tomography.shadows import MAX_COPIES


def classical_mmd(a: Ensemble, b: Ensemble, shots: int = 10_000, **run: Any) -> Estimate[Copies]:
    """Estimate MMD-k, which for basis states is the sum of (p - q)^2 at every k.

    The shots needed depend neither on k nor on the number of states (Theorem VIII.1).
    """
    each = whole("shots", shots, 8, MAX_COPIES) // 2

    def design(ensemble: Ensemble, rng: np.random.Generator) -> Design:
        if not (ensemble.is_pure and _is_classical(ensemble)):
            raise ValueError(
                "The classical limit needs basis states, and these are not. Use estimate_mmd."
            )
        states = np.repeat(np.arange(len(ensemble)), rng.multinomial(each, ensemble.weights))
        return states, np.full((each, ensemble.num_qubits), 2, np.uint8), 0 * states

    copies = measure(
        "tomography.classical_mmd", {"a": a, "b": b}, {"shots": int(shots)}, design, run
    )
    outcomes = np.unique(np.packbits(np.vstack(copies.bits), axis=1), axis=0, return_inverse=True)[
        1
    ]
    p, q = (
        np.bincount(half, minlength=outcomes.max() + 1) / each for half in outcomes.reshape(2, -1)
    )
    value = float((p - q) @ (p - q) - (2 - p @ p - q @ q) / (each - 1))
    linear = sum(w @ (p - q - w @ (p - q)) ** 2 for w in (p, q))
    stderr = math.sqrt(4 * linear / each + 2 * (p + q) @ (p + q) / each**2)

    def limits(z: float) -> tuple[float, float]:
        # An outcome that was never seen may weigh z^2 / 2 shots.
        half = z * math.hypot(stderr, z * (1 + np.ptp(np.append(p - q, 0))) / each)
        return value - half, value + half

    return Estimate("MMD-k", value, stderr, "classical", copies, limits, copies.notes, value)


def _is_classical(ensemble: Ensemble) -> bool:
    """Whether all states are basis states. Wide circuits show it qubit by qubit, or not at all."""
    if ensemble.num_qubits <= 10 or not ensemble.preparations:
        return bool((abs(ensemble.states).max(1) > 1 - 1e-9).all())
    for preparation in ensemble.preparations:
        held = np.tile([1, 0j], (preparation.num_qubits, len(preparation.gates), 1))
        gates = iter(preparation.gates.swapaxes(0, 1))
        for step in preparation.skeleton:
            if len(step) == 1:
                held[step[0]] = np.einsum("nij,nj->ni", next(gates), held[step[0]])
                continue
            # A CZ entangles nothing if one of its qubits is in a basis state.
            sizes = abs(held[list(step)])
            if (sizes.max((0, 2)) < 1 - 1e-9).any():
                return False
            held[list(step), :, 1] *= np.where(sizes[::-1, :, 1] > 1 - 1e-9, -1, 1)
        if (abs(held).max(2) < 1 - 1e-9).any():
            return False
    return True
