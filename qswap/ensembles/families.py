"""Standard families of ensembles. The paper is Yao, Li, Chen and Zhuang, arXiv:2601.22005."""

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal.arguments import (
    MAX_QUBITS,
    MAX_STATES,
    ComplexArray,
    Seed,
    check_amplitudes,
    generator,
    whole,
)
from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.validation import unit_vectors


def _shape(size: int, num_qubits: int) -> tuple[int, int]:
    shape = whole("size", size, 1, MAX_STATES), 2 ** whole("num_qubits", num_qubits, 1, MAX_QUBITS)
    check_amplitudes(*shape)
    return shape


def _gaussian(size: int, num_qubits: int, rng: Seed) -> ComplexArray:
    rows, dimension = _shape(size, num_qubits)
    return generator(rng).normal(size=(rows, 2 * dimension)).view(complex)


def haar(size: int, num_qubits: int = 1, rng: Seed = None) -> Ensemble:
    """Draw states uniformly from all pure states."""
    return Ensemble(_gaussian(size, num_qubits, rng), normalize=True)


def cluster(size: int, num_qubits: int = 1, rng: Seed = None, *, scale: float = 0.08) -> Ensemble:
    """Draw |0> + scale * sum_j c_j |j>, normalised, with standard normal Re c_j and Im c_j."""
    states = scale * _gaussian(size, num_qubits, rng)
    states[:, 0] = 1
    return Ensemble(states, normalize=True)


def circular(size: int, rng: Seed = None) -> Ensemble:
    """Draw exp(-i theta Y)|0> for uniform theta: the X-Z great circle of the Bloch sphere."""
    theta = generator(rng).uniform(0, 2 * np.pi, _shape(size, 1)[0])
    return Ensemble(np.stack([np.cos(theta), np.sin(theta)], -1))


def basis(num_qubits: int = 1, weights: ArrayLike | None = None) -> Ensemble:
    """Return all 2^n computational basis states."""
    dimension = _shape(1, num_qubits)[1]
    check_amplitudes(dimension, dimension)
    return Ensemble(np.eye(dimension), weights)


def hard_pair(size: int) -> tuple[Ensemble, Ensemble]:
    """Return the paper's Lemma B.4: two regular N-gons on the equator, half a step apart.

    Their MMD-k is 0 for k < N, and 8 / 4^N at k = N.
    """
    size = _shape(size, 1)[0]
    phases = np.exp(1j * np.pi * np.arange(2 * size) / size)
    states = np.stack([np.ones(2 * size), phases], -1) / np.sqrt(2)
    return Ensemble(states[::2]), Ensemble(states[1::2])


def ising(
    size: int, num_qubits: int = 4, rng: Seed = None, *, fields: tuple[float, float] = (0.2, 0.4)
) -> Ensemble:
    """Draw ground states of the open chain -sum ZZ - g sum X, for g uniform between `fields`."""
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import eigsh

    rows, dimension = _shape(size, whole("num_qubits", num_qubits, 2, 16))
    if not 0 < fields[0] <= fields[1]:
        raise ValueError(f"fields must be a positive lower and upper limit, not {fields!r}.")
    # The ground state is even under flipping all spins. Solving in that half keeps it apart from
    # the odd state, whose energy is the same but for g^n.
    index, places = np.arange(dimension // 2), np.arange(num_qubits)[:, None]
    z, flipped = 1 - 2 * (index >> places & 1), (index ^ 1 << places).ravel()
    flipped = np.minimum(flipped, dimension - 1 - flipped)
    x = csr_array((np.ones(len(flipped)), (np.tile(index, num_qubits), flipped)))
    zz, halves = diags_array((z[1:] * z[:-1]).sum(0).astype(float)), []
    for g in generator(rng).uniform(*fields, rows):
        if num_qubits < 8:
            halves.append(np.linalg.eigh((zz + g * x).toarray())[1][:, -1])
        else:
            halves.append(eigsh(zz + g * x, 1, which="LA", v0=np.ones(len(index)))[1][:, 0])
    return Ensemble(abs(np.hstack([halves, np.flip(halves, 1)])), normalize=True)


def weyl_orbit(fiducial: ArrayLike) -> Ensemble:
    """Return the d^2 clock-and-shift images of one vector, normalised; a SIC, for its fiducial."""
    states = unit_vectors(fiducial, normalize=True)
    if len(states) != 1:
        raise ValueError(f"fiducial must be one vector, not an array of shape {states.shape}.")
    d = states.shape[1]
    check_amplitudes(d * d, d)
    steps = np.arange(d)
    shifted = states[0, (steps - steps[:, None]) % d]
    clocks = np.exp(2j * np.pi * np.outer(steps, steps) / d)
    return Ensemble((shifted[:, None] * clocks).reshape(-1, d))
