"""Tomography and MMD-k from randomised Pauli measurements."""

from typing import Unpack

from qswap._internal.arguments import whole
from qswap.analysis.estimate import Estimate
from qswap.analysis.snapshots.estimates import MAX_K
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.execution.options import NoiseOptions
from qswap.schemes.copy_data import CopyData
from qswap.tasks.calls import Call, runs_circuits
from qswap.tasks.copies import MAX_COPIES
from qswap.tasks.correcting import correcting_call
from qswap.tasks.tomography import ReconstructionTask, ShadowMmdTask


@runs_circuits
def reconstruct(a: Ensemble, shots: int = 100_000, **run: Unpack[NoiseOptions]) -> Call[Ensemble]:
    """Estimate each state by tomography.

    Distances between such estimates are biased; `tomography.estimate_mmd` is not.

    Args:
        a: The ensemble, of up to 6 qubits.
        shots: The copies of all its states together, which are shared out by weight.
        **run: The keywords below.

    Returns:
        For each state that has weight, the nearest one to its linear estimate; pure if `a` is.
        Measured labels come in increasing order, with counted weights, if they were seen.

    Raises:
        ValueError: If some state would get under two shots.
        BackendError: If the device cannot run the circuits.

    Examples:
        >>> plus = qs.Ensemble([[1, 1]], normalize=True)
        >>> abs(qs.tomography.reconstruct(plus, rng=1).bloch_vectors).round(1).tolist()
        [[1.0, 0.0, 0.0]]
    """
    check_comparable(a)
    return correcting_call(ReconstructionTask, run, a=a, shots=whole("shots", shots, 1, MAX_COPIES))


@runs_circuits
def estimate_mmd(
    a: Ensemble, b: Ensemble, k: int = 2, shots: int = 100_000, **run: Unpack[NoiseOptions]
) -> Call[Estimate[CopyData]]:
    """Estimate MMD-k without bias from single copies, each qubit in a random Pauli basis.

    This is `qswap.estimate_mmd` with `test="shadow"`, which has more keywords. Here every shot runs
    as a circuit.

    Args:
        a: One ensemble, of up to 6 qubits.
        b: The other.
        k: The order, up to 20.
        shots: The copies in all, half of each ensemble.
        **run: The keywords below.

    Returns:
        The estimate, with a jackknife's error bar.

    Raises:
        ValueError: If the shots are too few.
        BackendError: If the device cannot run the circuits.

    Examples:
        >>> z_basis = qs.ensembles.basis(1)
        >>> x_basis = qs.Ensemble([[1, 1], [1, -1]], normalize=True)
        >>> round(qs.tomography.estimate_mmd(z_basis, x_basis, k=2, rng=1).value, 1)
        0.5
    """
    check_comparable(a, b)
    k = whole("k", k, 1, MAX_K)
    shots = whole("shots", shots, 1, MAX_COPIES)
    return correcting_call(ShadowMmdTask, run, a=a, b=b, k=k, shots=shots)
