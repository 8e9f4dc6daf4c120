"""Tomography and MMD-k from randomised Pauli measurements."""

from typing import Unpack

from qswap._internal.arguments import whole
from qswap.analysis.copies import Copies
from qswap.analysis.estimate import Estimate
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.execution.options import NoiseOptions
from qswap.tasks.calls import Call, runs_circuits
from qswap.tasks.copies import ReconstructionTask, ShadowMmdTask
from qswap.tasks.correcting import correcting_call

MAX_COPIES = 10**7
MAX_SHADOW_K = 20
MAX_SHADOW_STATES = 20_000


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

    Raises:
        ValueError: If some state would get no shot, or a measurement chooses the states.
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
) -> Call[Estimate[Copies]]:
    """Estimate MMD-k without bias from single copies, each qubit in a random Pauli basis.

    Each state gets k independent linear estimates, and a pair's overlap^k is the product of the
    overlaps of those. On a noisy device, known states correct each qubit, and the interval includes
    a bound on what that leaves.

    Args:
        a: One ensemble, of up to 6 qubits.
        b: The other.
        k: The order, up to 20.
        shots: The copies in all, half of each ensemble. Every state needs 12k.
        **run: The keywords below.

    Returns:
        The estimate, with a jackknife's error bar.

    Raises:
        ValueError: If the shots are too few, or a measurement chooses the states.
        BackendError: If the device cannot run the circuits.

    Examples:
        >>> z_basis = qs.ensembles.basis(1)
        >>> x_basis = qs.Ensemble([[1, 1], [1, -1]], normalize=True)
        >>> round(qs.tomography.estimate_mmd(z_basis, x_basis, k=2, rng=1).value, 1)
        0.5
    """
    check_comparable(a, b)
    k = whole("k", k, 1, MAX_SHADOW_K)
    shots = whole("shots", shots, 1, MAX_COPIES)
    whole("The number of states for single copies", len(a) + len(b), 1, MAX_SHADOW_STATES)
    return correcting_call(ShadowMmdTask, run, a=a, b=b, k=k, shots=shots)
