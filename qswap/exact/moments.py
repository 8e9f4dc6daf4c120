"""MMD-k, frame potentials and moment operators.

Each distance has two routes: a sum over all overlaps, quadratic in the number of states; or, for
pure states, the moment operator on the symmetric subspace, which is linear in it.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import MAX_K, ComplexArray, FloatArray, IntArray, whole
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.overlaps import kernel_of
from qswap.exact.samples import SampleValue, mean_powers
from qswap.formulas import haar_frame_potential
from qswap.verdicts import check_samples
from qswap.witnesses import Witness, balanced

# A memory limit: an operator with so many rows takes 256 MB.
MAX_OPERATOR_SIDE = 4096
# A memory limit: tensor powers of density matrices are formed 16 MB at a time.
_TENSOR_ENTRIES = 2**20
# For accuracy: operators that cost less than this in all are used even where overlaps are cheaper.
# Their difference keeps digits that sums of overlaps cancel. The unit is one complex multiply-add.
_NEGLIGIBLE_COST = 10**6

# The next four are matters of speed, which `python -m tuning.exact_costs` times.
# The cost of building one coordinate of a tensor power, in multiply-adds of a matrix product.
_COORDINATE_COST = 25
# The cost of squaring, raising and summing one overlap, on top of the d of its inner product.
_OVERLAP_COST = 15
# The coordinates of tensor powers that are built at once: 512 kB, to stay in the cache.
_CHUNK_COORDINATES = 2**15
# The fewest states in such a chunk, since each chunk costs a pass over the whole operator.
_CHUNK_STATES = 256


def mmd(a: Ensemble, b: Ensemble, k: int = 2, *, diagonal: bool = True) -> float:
    """Return MMD-k, the squared distance between the k-th moments of two ensembles.

    MMD-k = F(a, a) + F(b, b) - 2 F(a, b), where F is the weighted mean of Tr(rho sigma)^k. It equals
    Tr[(M_a - M_b)^2] for the moment operators M (Eqs. 3 and 4 of arXiv:2601.22005).

    Args:
        a: The first ensemble.
        b: The second ensemble, of the same dimension.
        k: The order, from 1 to 1,000.
        diagonal: Whether the means include each state's overlap with itself. With it, this is the
            distance between the ensembles as they are given. Without it, this is unbiased for the
            ensembles that a and b are samples of.

    Returns:
        The distance. Without the diagonal it can be negative, and has `.stderr` and `.interval()`
        for the error of sampling.

    Raises:
        ValueError: If the dimensions differ, `k` is out of range, or the diagonal is left out of
            an ensemble of one state.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        The Z and X bases have the same mean state, and differ in their second moments.

        >>> z = qs.Ensemble([[1, 0], [0, 1]])
        >>> x = qs.Ensemble([[1, 1], [1, -1]], normalize=True)
        >>> round(qs.mmd(z, x, k=1), 6), round(qs.mmd(z, x, k=2), 6)
        (0.0, 0.5)
    """
    k = whole("k", k, 1, MAX_K)
    if not diagonal:
        return SampleValue(mmd(a, b, k) - _of_diagonal(a, k) - _of_diagonal(b, k), (a, b), k)
    if _moments_are_cheaper(k, a, b):
        return _squared_norm(_symmetric_moment(a, k) - _symmetric_moment(b, k))
    kernel = kernel_of(a, b)
    signed_weights = np.concatenate([a.weights, -b.weights])
    return max(0.0, kernel.power_sum(signed_weights, k))


def witness(a: Ensemble, b: Ensemble, k: int = 2) -> Witness:
    """Say which states make the difference between two ensembles.

    The witness function of MMD-k is f(rho) = sum_i p_i Tr(rho rho_i)^k - sum_j q_j Tr(rho sigma_j)^k.
    With c the mean of f over both ensembles, a state of `a` has the part p (f - c), and one of `b`
    the part q (c - f). All parts add up to MMD-k.

    Args:
        a: The first ensemble.
        b: The second ensemble, of the same dimension.
        k: The order, from 1 to 1,000.

    Returns:
        The arrays `.a` and `.b` of each state's part, and the `.largest()` of them.

    Raises:
        ValueError: If the dimensions differ, or `k` is out of range.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> data = qs.ensembles.cluster(50, rng=1)
        >>> model = qs.Ensemble([*data.states[:49], [0, 1]])
        >>> qs.witness(data, model).largest(1)[0][:2]
        ('b', 49)
    """
    k = whole("k", k, 1, MAX_K)
    if _moments_are_cheaper(k, a, b):
        difference = _symmetric_moment(a, k) - _symmetric_moment(b, k)
        of_a, of_b = _expectations(difference, a, k), _expectations(-difference, b, k)
    else:
        of_a = mean_powers(a, a, k) - mean_powers(a, b, k)
        of_b = mean_powers(b, b, k) - mean_powers(b, a, k)
    parts = balanced(a.weights * of_a, b.weights * of_b, a.weights, b.weights)
    return Witness(k, *parts, np.zeros(len(a)), np.zeros(len(b)))


def frame_potential(a: Ensemble, k: int = 2, *, diagonal: bool = True) -> float:
    """Return the k-th frame potential, the sum over i and j of p_i p_j Tr(rho_i rho_j)^k.

    This is F(a, a) in Eq. 3 of arXiv:2601.22005. For pure states it is at least
    `haar_frame_potential`, with equality exactly for a k-design.

    Args:
        a: The ensemble.
        k: The order, from 1 to 1,000.
        diagonal: Whether the terms with i = j count. Without them, this is the mean over distinct
            states, which is unbiased for the ensemble that `a` is a sample of.

    Returns:
        The frame potential, from 0 to 1. Without the diagonal it has `.stderr` and `.interval()`.

    Raises:
        ValueError: If `k` is out of range, or the diagonal is left out of an ensemble of one state.
        TypeError: If `a` is not an `Ensemble`.

    Examples:
        >>> round(qs.frame_potential(qs.ensembles.basis(2), k=2), 6)
        0.25
    """
    k = whole("k", k, 1, MAX_K)
    if not diagonal:
        check_samples(a.weights, equal=False)
        self_overlaps = np.ones(len(a)) if a.is_pure else kernel_of(a).purities() ** k
        off_diagonal = frame_potential(a, k) - a.weights**2 @ self_overlaps
        return SampleValue(off_diagonal / (1 - a.weights @ a.weights), (a,), k)
    if _moments_are_cheaper(k, a):
        return _squared_norm(_symmetric_moment(a, k))
    return kernel_of(a).power_sum(a.weights, k)


def _of_diagonal(a: Ensemble, k: int) -> float:
    """Return what the states' overlaps with themselves add to a frame potential."""
    return frame_potential(a, k) - frame_potential(a, k, diagonal=False)


def haar_distance(a: Ensemble, k: int = 2, *, diagonal: bool = True) -> float:
    """Return MMD-k to the Haar ensemble of pure states, which is 0 exactly for a k-design.

    Haar's k-th moment is P / D, where P projects on the symmetric subspace, of dimension
    D = C(d + k - 1, k). So Eq. 4 of arXiv:2601.22005 gives F(a, a) + (1 - 2 Tr(M_a P)) / D, which
    for pure states is F(a, a) - 1 / D.

    Args:
        a: The ensemble, pure or mixed.
        k: The order, from 1 to 1,000.
        diagonal: False leaves out each state's overlap with itself. That is unbiased for the
            ensemble that `a` is a sample of.

    Returns:
        The distance. Without the diagonal it can be negative, and has `.stderr` and `.interval()`.

    Raises:
        ValueError: If `k` is out of range, or the diagonal is left out of an ensemble of one state.
        TypeError: If `a` is not an `Ensemble`.

    Examples:
        A basis is a 1-design, and no 2-design.

        >>> basis = qs.ensembles.basis(1)
        >>> round(qs.haar_distance(basis, k=1), 4), round(qs.haar_distance(basis, k=2), 4)
        (0.0, 0.1667)
    """
    k = whole("k", k, 1, MAX_K)
    by_moments = _moments_are_cheaper(k, a)
    haar = haar_frame_potential(a.dimension, k)
    if not diagonal:
        own_terms = None if a.is_pure else -2 * haar * _symmetric_shares(a, k)
        return SampleValue(haar_distance(a, k) - _of_diagonal(a, k), (a,), k, own_terms)
    if by_moments:
        moment = _symmetric_moment(a, k)
        return _squared_norm(moment - haar * np.eye(len(moment)))
    symmetric_share = 1.0 if a.is_pure else float(a.weights @ _symmetric_shares(a, k))
    return max(0.0, frame_potential(a, k) + haar * (1 - 2 * symmetric_share))


def _symmetric_shares(a: Ensemble, k: int) -> FloatArray:
    """Return each state's Tr(rho^(tensor k) P), where P projects on the symmetric subspace."""
    # That trace is the complete symmetric polynomial of degree k in the eigenvalues of rho.
    polynomials = np.zeros((k + 1, len(a)))
    polynomials[0] = 1
    for eigenvalues in np.linalg.eigvalsh(a.density_matrices).T:
        for degree in range(1, k + 1):
            polynomials[degree] += eigenvalues * polynomials[degree - 1]
    return polynomials[k]


def moment_operator(a: Ensemble, k: int = 2, *, symmetric: bool = False) -> ComplexArray:
    """Return the k-th moment operator, the sum over i of p_i rho_i^(tensor k).

    MMD-k is the squared Hilbert-Schmidt distance between two of these (Proposition III.2 of
    arXiv:2601.22005).

    Args:
        a: The ensemble.
        k: The order.
        symmetric: For pure states, give the operator on the symmetric subspace alone, whose basis
            states are ordered as `itertools.combinations_with_replacement(range(d), k)`.

    Returns:
        A Hermitian matrix of trace 1, with d^k rows, or C(d + k - 1, k) if `symmetric`.

    Raises:
        ValueError: If `k` is out of range, the operator would have more than 4,096 rows, or
            `symmetric` is asked of mixed states.
        TypeError: If `a` is not an `Ensemble`.

    Examples:
        >>> basis = qs.ensembles.basis(1)
        >>> qs.moment_operator(basis, k=2).diagonal().real.tolist()
        [0.5, 0.0, 0.0, 0.5]
        >>> qs.moment_operator(basis, k=2, symmetric=True).shape
        (3, 3)
    """
    k = whole("k", k, 1, MAX_K)
    check_comparable(a)
    d = min(a.dimension, MAX_OPERATOR_SIDE + 1)  # Any larger one is refused just the same.
    side = math.comb(d + k - 1, k) if symmetric else d**k
    if side > MAX_OPERATOR_SIDE:
        raise ValueError(
            f"The moment operator for k = {k} would have more than {MAX_OPERATOR_SIDE} rows. "
            "Try symmetric=True; mmd and frame_potential do not need the operator."
        )
    return _symmetric_moment(a, k) if symmetric else _full_moment(a, k)


def _full_moment(a: Ensemble, k: int) -> ComplexArray:
    """Return the moment operator on all of the k-fold space."""
    d = a.dimension
    inner_side = d ** (k - 1)
    total = np.zeros((inner_side, inner_side, d, d), complex)
    matrices = a.density_matrices
    step = max(1, _TENSOR_ENTRIES // inner_side**2)
    for start in range(0, len(a), step):
        rho = matrices[start : start + step]
        product: np.ndarray = a.weights[start : start + step, None, None]
        for _ in range(k - 1):
            side = product.shape[1] * d
            product = np.einsum("nab,ncd->nacbd", product, rho).reshape(len(rho), side, side)
        # The last factor joins in the sum over states, so no state's whole power is ever held.
        total += np.tensordot(product, rho, (0, 0))
    return total.transpose(0, 2, 1, 3).reshape(d**k, d**k)


def _squared_norm(operator: ComplexArray) -> float:
    """Return the squared Hilbert-Schmidt norm."""
    return float(np.vdot(operator, operator).real)


def _moments_are_cheaper(k: int, *ensembles: Ensemble) -> bool:
    """Whether to go by moment operators rather than by overlaps, from each route's cost a state."""
    check_comparable(*ensembles)
    d = ensembles[0].dimension
    if d > MAX_OPERATOR_SIDE or not all(each.is_pure for each in ensembles):
        return False
    side = math.comb(d + k - 1, k)
    if side > MAX_OPERATOR_SIDE:
        return False
    size = sum(map(len, ensembles))
    # The tensor powers up to the k-th have side (d + k) / d coordinates in all.
    by_moments = side * (side + _COORDINATE_COST * (d + k) // d)
    # Overlaps are symmetric, so each state meets half of the others.
    by_overlaps = size * (d + _OVERLAP_COST) / 2
    return by_moments < by_overlaps or by_moments * size < _NEGLIGIBLE_COST


class SymmetricStep(NamedTuple):
    """From psi^(tensor j) on the symmetric subspace to j + 1: old[parents] * psi[letters] * scales.

    A basis state of that subspace is a sorted word of j letters, each from 0 to d - 1.

    Attributes:
        parents: For each longer word, the index of the word that it extends.
        letters: The letter that it adds.
        scales: The ratio of the two words' normalisations.
    """

    parents: IntArray
    letters: IntArray
    scales: FloatArray


@lru_cache(maxsize=8)
def symmetric_steps(dimension: int, k: int) -> list[SymmetricStep]:
    """Return the k steps that build psi^(tensor k) on the symmetric subspace from the number 1."""
    steps = []
    last_letters = np.zeros(1, int)
    repeats = np.zeros(1, int)  # How often each word holds its last letter.
    for degree in range(1, k + 1):
        parents = np.repeat(np.arange(len(last_letters)), dimension - last_letters)
        letters = np.concatenate([np.arange(last, dimension) for last in last_letters])
        repeats = np.where(letters == last_letters[parents], repeats[parents] + 1, 1)
        steps.append(SymmetricStep(parents, letters, np.sqrt(degree / repeats)))
        last_letters = letters
    return steps


def symmetric_vectors(states: ComplexArray, k: int) -> ComplexArray:
    """Return psi^(tensor k) on the symmetric subspace, with one column for each row of `states`."""
    columns = np.ascontiguousarray(states.T)
    vectors = np.ones((1, len(states)), complex)
    for parents, letters, scales in symmetric_steps(len(columns), k):
        vectors = vectors[parents] * columns[letters] * scales[:, None]
    return vectors


def _symmetric_moment(a: Ensemble, k: int) -> ComplexArray:
    """Return the moment operator of pure states on the symmetric subspace."""
    side = math.comb(a.dimension + k - 1, k)
    total = np.zeros((side, side), complex)
    for chunk, vectors in _in_chunks(a, k):
        total += (vectors * a.weights[chunk]) @ vectors.conj().T
    return total


def _expectations(operator: ComplexArray, a: Ensemble, k: int) -> FloatArray:
    """Return the expectation of an operator on the symmetric subspace, in each state's k-th power."""
    parts = [(vectors.conj() * (operator @ vectors)).sum(0).real for _, vectors in _in_chunks(a, k)]
    return np.concatenate(parts)


def _in_chunks(a: Ensemble, k: int) -> Iterator[tuple[slice, ComplexArray]]:
    """Yield some states at a time, with their `symmetric_vectors`."""
    step = max(_CHUNK_STATES, _CHUNK_COORDINATES // math.comb(a.dimension + k - 1, k))
    for start in range(0, len(a), step):
        chunk = slice(start, start + step)
        yield chunk, symmetric_vectors(a.states[chunk], k)
