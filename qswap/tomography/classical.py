"""The classical limit: ensembles of basis states, which one measurement identifies."""

from typing import Unpack

import numpy as np

from qswap._internal.arguments import whole
from qswap.analysis.estimate import Estimate
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.ensembles.preparation import Preparation
from qswap.execution.options import NoiseOptions
from qswap.schemes.copy_data import CopyData
from qswap.tasks.calls import Call, runs_circuits
from qswap.tasks.copies import MAX_COPIES
from qswap.tasks.correcting import correcting_call
from qswap.tasks.tomography import ClassicalMmdTask

_LEAST_SHOTS = 8
# An amplitude above this is 1 but for rounding.
_CERTAIN = 1 - 1e-9
# Wider circuits are followed qubit by qubit, rather than simulated.
_MOST_SIMULATED_QUBITS = 10


@runs_circuits
def classical_mmd(
    a: Ensemble, b: Ensemble, shots: int = 10_000, **run: Unpack[NoiseOptions]
) -> Call[Estimate[CopyData]]:
    """Estimate MMD-k of basis states, which is the sum of (p - q)^2 at every k.

    The shots needed depend neither on k nor on the number of states (Theorem VIII.1 of
    arXiv:2601.22005). On a noisy device, the interval includes a bound on what wrong bits do.

    Args:
        a: One ensemble of computational basis states, of any width.
        b: The other.
        shots: The copies in all, half of each ensemble.
        **run: The keywords below.

    Returns:
        The unbiased estimate.

    Raises:
        ValueError: If some state cannot be shown to be a basis state.
        BackendError: If the device cannot run the circuits.
    """
    check_comparable(a, b)
    shots = whole("shots", shots, _LEAST_SHOTS, MAX_COPIES)
    call = correcting_call(ClassicalMmdTask, run, a=a, b=b, shots=shots)
    if not (_is_classical(a) and _is_classical(b)):
        raise ValueError(
            "The classical limit needs basis states, and these are not. Use estimate_mmd."
        )
    return call


def _is_classical(ensemble: Ensemble) -> bool:
    if not ensemble.is_pure:
        return False
    preparations = source_of(ensemble).preparations
    if ensemble.num_qubits <= _MOST_SIMULATED_QUBITS or not preparations:
        return bool((abs(ensemble.states).max(1) > _CERTAIN).all())
    return all(map(_ends_in_basis_states, preparations))


def _ends_in_basis_states(preparation: Preparation) -> bool:
    """Follow each qubit's own state, and give up where a CZ would entangle two."""
    held = np.tile([1, 0j], (preparation.num_qubits, len(preparation.gates), 1))
    gates = iter(preparation.gates.swapaxes(0, 1))
    for step in preparation.skeleton:
        if len(step) == 1:
            held[step[0]] = np.einsum("nij,nj->ni", next(gates), held[step[0]])
            continue
        # A CZ entangles nothing if one of its qubits is in a basis state.
        sizes = abs(held[list(step)])
        if (sizes.max((0, 2)) < _CERTAIN).any():
            return False
        held[list(step), :, 1] *= np.where(sizes[::-1, :, 1] > _CERTAIN, -1, 1)
    return bool((abs(held).max(2) > _CERTAIN).all())
