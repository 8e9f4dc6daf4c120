"""Standard families of ensembles. The paper is Yao, Li, Chen and Zhuang, arXiv:2601.22005."""

from typing import Any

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
from qswap.ensembles.ensemble import Ensemble, ensemble_of
from qswap.ensembles.sources import Amplitudes
from qswap.ensembles.validation import norms_of, numbers, purifications, unit_vectors

# A limit on time: each Ising state is an eigenproblem of 2^(n - 1) rows.
MAX_ISING_QUBITS = 16
# From so many qubits on, Lanczos iteration takes the place of dense diagonalisation. A matter of
# speed, which `python -m tuning.exact_costs` times.
_LANCZOS_QUBITS = 8


def _checked_shape(size: int, num_qubits: int) -> tuple[int, int]:
    """Return the number of states and their dimension, which must be within the limits."""
    size = whole("size", size, 1, MAX_STATES)
    dimension = 2 ** whole("num_qubits", num_qubits, 1, MAX_QUBITS)
    check_amplitudes(size, dimension)
    return size, dimension


def _gaussian(size: int, num_qubits: int, rng: Seed) -> ComplexArray:
    """Draw rows of amplitudes with standard normal real and imaginary parts."""
    size, dimension = _checked_shape(size, num_qubits)
    return generator(rng).normal(size=(size, 2 * dimension)).view(complex)


def _normalized(states: ComplexArray) -> Ensemble:
    """Return the ensemble of our own array, which is rescaled in place to save a copy."""
    states /= norms_of(states)[:, None]
    return ensemble_of(Amplitudes(states[:, None]))


def haar(size: int, num_qubits: int = 1, rng: Seed = None) -> Ensemble:
    """Draw states uniformly from all pure states.

    Args:
        size: The number of states.
        num_qubits: The number of qubits of each.
        rng: A seed or a NumPy Generator.

    Returns:
        The states, with equal weights.

    Raises:
        ValueError: If an argument is out of range, or the states would pass 1 GB.

    Examples:
        >>> a = qs.ensembles.haar(1000, num_qubits=2, rng=0)
        >>> a.states.shape, qs.haar_distance(a, k=2) < 0.01
        ((1000, 4), True)
    """
    return _normalized(_gaussian(size, num_qubits, rng))


def scrooge(rho: ArrayLike, size: int, rng: Seed = None) -> Ensemble:
    """Draw from the Scrooge ensemble: the pure states of mean `rho` that reveal the least.

    Its states are sqrt(rho)|phi>, normalised, for Haar-random phi weighted by <phi|rho|phi> (Jozsa,
    Robb and Wootters, Phys. Rev. A 49, 668). It is what deep thermalisation leads to at a finite
    temperature. For a projector over its rank, it is Haar's ensemble in that subspace.

    Args:
        rho: A density matrix.
        size: The number of states.
        rng: A seed or a NumPy Generator.

    Returns:
        Independent draws, with equal weights.

    Raises:
        ValueError: If `rho` is not one density matrix, or the states would pass 1 GB.

    Examples:
        >>> a = qs.ensembles.scrooge(np.diag([0.8, 0.2]), 10_000, rng=0)
        >>> qs.moment_operator(a, k=1).diagonal().real.round(1).tolist()
        [0.8, 0.2]
    """
    # The eigenvectors, each times its eigenvalue's root.
    roots, *others = purifications(np.asarray(rho))
    if others:
        raise ValueError(f"rho must be one density matrix, and this holds {1 + len(others)}.")
    size = whole("size", size, 1, MAX_STATES)
    check_amplitudes(size, roots.shape[1])
    rng = generator(rng)
    amplitudes = rng.normal(size=(size, 2 * len(roots))).view(complex)
    # The weight is a sum over eigenvectors. So pick one by its eigenvalue, and weight by its own
    # square amplitude, which turns that chi-square of 2 degrees of freedom into one of 4.
    eigenvalues = (abs(roots) ** 2).sum(1)
    picked = np.arange(size), rng.choice(len(roots), size, p=eigenvalues / eigenvalues.sum())
    amplitudes[picked] *= np.sqrt(rng.chisquare(4, size)) / abs(amplitudes[picked])
    return Ensemble(amplitudes @ roots, normalize=True)


def cluster(size: int, num_qubits: int = 1, rng: Seed = None, *, scale: float = 0.08) -> Ensemble:
    """Draw states that cluster around |0...0>.

    Each is |0> + scale * sum_j c_j |j> over j > 0, normalised, with standard normal Re c_j and
    Im c_j. The defaults give the cluster ensemble of Section VI A of arXiv:2601.22005.

    Args:
        size: The number of states.
        num_qubits: The number of qubits of each.
        rng: A seed or a NumPy Generator.
        scale: The spread of the cluster.

    Returns:
        The states, with equal weights.

    Raises:
        ValueError: If an argument is out of range, or the states would pass 1 GB.

    Examples:
        >>> z = qs.ensembles.cluster(1000, rng=0).bloch_vectors[:, 2]
        >>> print(f"{z.mean():.1f}")
        1.0
    """
    states = _gaussian(size, num_qubits, rng)
    states *= numbers("scale", scale, float)
    states[:, 0] = 1
    return _normalized(states)


def circular(size: int, rng: Seed = None) -> Ensemble:
    """Draw one-qubit states from the X-Z great circle of the Bloch sphere.

    Each is exp(-i theta Y)|0> for a uniform theta, as in Section VI A of arXiv:2601.22005.

    Args:
        size: The number of states.
        rng: A seed or a NumPy Generator.

    Returns:
        The states, with equal weights.

    Raises:
        ValueError: If an argument is out of range.

    Examples:
        >>> y = qs.ensembles.circular(100, rng=0).bloch_vectors[:, 1]
        >>> np.allclose(y, 0)
        True
    """
    rng = generator(rng)
    size, _ = _checked_shape(size, 1)
    theta = rng.uniform(0, 2 * np.pi, size)
    return Ensemble(np.stack([np.cos(theta), np.sin(theta)], -1))


def basis(num_qubits: int = 1, weights: ArrayLike | None = None) -> Ensemble:
    """Return the computational basis.

    Args:
        num_qubits: The number n of qubits.
        weights: 2^n non-negative numbers, rescaled to sum to 1. Equal if left out.

    Returns:
        All 2^n basis states, in the order of their index.

    Raises:
        ValueError: If `num_qubits` is out of range, or the weights are not as described.

    Examples:
        >>> qs.ensembles.basis(1, weights=[3, 1]).weights.tolist()
        [0.75, 0.25]
    """
    _, dimension = _checked_shape(1, num_qubits)
    check_amplitudes(dimension, dimension)
    return Ensemble(np.eye(dimension), weights)


def hard_pair(size: int) -> tuple[Ensemble, Ensemble]:
    """Return two ensembles that no MMD of an order below their size tells apart.

    They are regular N-gons on the Bloch sphere's equator, half a step apart (Lemma B.4 of
    arXiv:2601.22005). Their MMD-k is 0 for k < N, and 8 / 4^N at k = N.

    Args:
        size: The number N of states in each.

    Returns:
        The two ensembles of one-qubit states, with equal weights.

    Raises:
        ValueError: If `size` is out of range.

    Examples:
        >>> a, b = qs.ensembles.hard_pair(3)
        >>> [round(qs.mmd(a, b, k), 6) for k in (1, 2, 3)]
        [0.0, 0.0, 0.125]
    """
    size, _ = _checked_shape(size, 1)
    phases = np.exp(1j * np.pi * np.arange(2 * size) / size)
    states = np.stack([np.ones(2 * size), phases], -1) / np.sqrt(2)
    return Ensemble(states[::2]), Ensemble(states[1::2])


def ising(
    size: int, num_qubits: int = 4, rng: Seed = None, *, fields: tuple[float, float] = (0.2, 0.4)
) -> Ensemble:
    """Draw ground states of the open transverse-field Ising chain, at random fields.

    The Hamiltonian is H = -sum_i Z_i Z_(i+1) - g sum_i X_i.

    Args:
        size: The number of states.
        num_qubits: The length of the chain, from 2 to 16.
        rng: A seed or a NumPy Generator.
        fields: The lower and upper limit of the field g, which is uniform between them.

    Returns:
        The ground states, with equal weights. Each is even under flipping all spins.

    Raises:
        ValueError: If the limits are not positive and in order, another argument is out of range,
            or the states would pass 1 GB.

    Examples:
        In a weak field, the ground state is nearly a GHZ state.

        >>> a = qs.ensembles.ising(1, num_qubits=3, rng=0, fields=(0.01, 0.02))
        >>> (abs(a.states[0]) ** 2).round(2).tolist()
        [0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.5]
    """
    from scipy.sparse.linalg import eigsh

    size, dimension = _checked_shape(size, whole("num_qubits", num_qubits, 2, MAX_ISING_QUBITS))
    if numbers("fields", fields, float).shape != (2,) or not 0 < fields[0] <= fields[1]:
        raise ValueError(f"fields must be a positive lower and upper limit, not {fields!r}.")
    # The ground state is even under flipping all spins. Solving in that half keeps it apart from
    # the odd state, whose energy is the same but for g^n.
    zz, x = _even_ising_terms(num_qubits, dimension)
    halves = []
    for g in generator(rng).uniform(*fields, size):
        minus_hamiltonian = zz + g * x
        if num_qubits < _LANCZOS_QUBITS:
            _, vectors = np.linalg.eigh(minus_hamiltonian.toarray())
        else:
            _, vectors = eigsh(minus_hamiltonian, 1, which="LA", v0=np.ones(dimension // 2))
        halves.append(vectors[:, -1])
    # Flipping all spins reverses the order of the amplitudes, which all have one sign.
    states = np.hstack([halves, np.flip(halves, 1)])
    return Ensemble(abs(states), normalize=True)


def _even_ising_terms(num_qubits: int, dimension: int) -> tuple[Any, Any]:
    """Return sum ZZ and sum X as sparse matrices on the states |s> + |not s>, for the lower s."""
    from scipy.sparse import csr_array, diags_array

    strings = np.arange(dimension // 2)
    qubits = np.arange(num_qubits)[:, None]
    spins = 1 - 2 * ((strings >> qubits) & 1)
    zz = diags_array((spins[1:] * spins[:-1]).sum(0).astype(float))
    flipped = (strings ^ (1 << qubits)).ravel()
    flipped = np.minimum(flipped, dimension - 1 - flipped)
    x = csr_array((np.ones(len(flipped)), (np.tile(strings, num_qubits), flipped)))
    return zz, x


def weyl_orbit(fiducial: ArrayLike) -> Ensemble:
    """Return the d^2 clock-and-shift images of one vector; a SIC, if it is a SIC's fiducial.

    State a d + b is Z^b X^a applied to the vector, where X|j> = |j + 1 mod d> and
    Z|j> = exp(2 pi i j / d)|j>.

    Args:
        fiducial: A vector of any dimension d >= 2. It is normalised.

    Returns:
        The d^2 states, with equal weights.

    Raises:
        ValueError: If `fiducial` is not one non-zero vector, or the states would pass 1 GB.

    Examples:
        >>> sic = qs.ensembles.weyl_orbit([0, 1, -1])
        >>> len(sic), qs.design_test(sic, t=2).is_design
        (9, True)
    """
    states = unit_vectors(fiducial, normalize=True)
    if len(states) != 1:
        raise ValueError(f"fiducial must be one vector, not an array of shape {states.shape}.")
    d = states.shape[1]
    check_amplitudes(d * d, d)
    steps = np.arange(d)
    shifted = states[0, (steps - steps[:, None]) % d]
    clocks = np.exp(2j * np.pi * np.outer(steps, steps) / d)
    return Ensemble((shifted[:, None] * clocks).reshape(-1, d))
