"""MMD-k, frame potentials and moment operators."""

import math
from functools import lru_cache

import numpy as np

from qswap._internal.arguments import MAX_K, ComplexArray, FloatArray, IntArray, whole
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.overlaps import Kernel
from qswap.formulas import haar_frame_potential
from qswap.verdicts import check_samples

MAX_OPERATOR_SIDE = 4096


def mmd(a: Ensemble, b: Ensemble, k: int = 2, *, diagonal: bool = True) -> float:
    """Return MMD-k = F(a, a) + F(b, b) - 2 F(a, b), where F is the mean of overlap^k.

    The means include each state's overlap with itself, so this is the distance between the two
    ensembles as they are given: the squared distance between their k-th moment operators.
    `diagonal=False` leaves those out, which is unbiased for the ensembles that a and b sample.
    """
    k = whole("k", k, 1, MAX_K)
    if not diagonal:
        return mmd(a, b, k) + sum(
            frame_potential(e, k, diagonal=False) - frame_potential(e, k) for e in (a, b)
        )
    if _moments_are_cheaper(k, a, b):
        return _norm(_symmetric_moment(a, k) - _symmetric_moment(b, k))
    return max(0.0, Kernel.of(a, b).power_sum(np.concatenate([a.weights, -b.weights]), k))


def frame_potential(a: Ensemble, k: int = 2, *, diagonal: bool = True) -> float:
    """Return the mean of overlap^k between two draws from the ensemble; distinct, if not `diagonal`."""
    k = whole("k", k, 1, MAX_K)
    if not diagonal:
        check_samples(a.weights, equal=False)
        own = a.weights**2 @ (np.ones(len(a)) if a.is_pure else Kernel.of(a).purities() ** k)
        return float((frame_potential(a, k) - own) / (1 - a.weights @ a.weights))
    if _moments_are_cheaper(k, a):
        return _norm(_symmetric_moment(a, k))
    return Kernel.of(a).power_sum(a.weights, k)


def haar_distance(a: Ensemble, k: int = 2) -> float:
    """Return MMD-k to the Haar ensemble of pure states: 0 exactly for a k-design."""
    k = whole("k", k, 1, MAX_K)
    cheaper = _moments_are_cheaper(k, a)
    haar = haar_frame_potential(a.dimension, k)
    if cheaper:
        moment = _symmetric_moment(a, k)
        return _norm(moment - haar * np.eye(len(moment)))
    symmetric_share = 1.0
    if not a.is_pure:
        # Tr(rho^k P_sym) is the complete symmetric polynomial of degree k in the eigenvalues.
        sums = np.zeros((k + 1, len(a)))
        sums[0] = 1
        for eigenvalues in np.linalg.eigvalsh(a.density_matrices).T:
            for degree in range(1, k + 1):
                sums[degree] += eigenvalues * sums[degree - 1]
        symmetric_share = float(a.weights @ sums[k])
    return max(0.0, frame_potential(a, k) + haar * (1 - 2 * symmetric_share))


def moment_operator(a: Ensemble, k: int = 2, *, symmetric: bool = False) -> ComplexArray:
    """Return the mean of rho^(tensor k), a d^k x d^k matrix.

    For pure states, `symmetric=True` gives it on the symmetric subspace alone, whose
    C(d + k - 1, k) basis states are ordered as `itertools.combinations_with_replacement`.
    """
    k = whole("k", k, 1, MAX_K)
    check_comparable(a)
    d = min(a.dimension, MAX_OPERATOR_SIDE + 1)
    side = math.comb(d + k - 1, k) if symmetric else d**k
    if side > MAX_OPERATOR_SIDE:
        raise ValueError(
            f"The moment operator for k = {k} would have more than {MAX_OPERATOR_SIDE} rows. "
            "Try symmetric=True; mmd and frame_potential do not need the operator."
        )
    if symmetric:
        return _symmetric_moment(a, k)
    total = np.zeros((side // d, side // d, d, d), complex)
    matrices, step = a.density_matrices, max(1, 2**20 // (side // d) ** 2)
    for start in range(0, len(a), step):
        rho = matrices[start : start + step]
        product: np.ndarray = a.weights[start : start + step, None, None]
        for _ in range(k - 1):
            size = product.shape[1] * d
            product = np.einsum("nab,ncd->nacbd", product, rho).reshape(len(rho), size, size)
        total += np.tensordot(product, rho, (0, 0))
    return total.transpose(0, 2, 1, 3).reshape(side, side)


def _norm(operator: ComplexArray) -> float:
    return float(np.vdot(operator, operator).real)


def _moments_are_cheaper(k: int, *ensembles: Ensemble) -> bool:
    """Compare the operators' cost, linear in N, with that of all overlaps, quadratic in N."""
    check_comparable(*ensembles)
    d, size = ensembles[0].dimension, sum(map(len, ensembles))
    if d > MAX_OPERATOR_SIDE or not all(e.is_pure for e in ensembles):
        return False
    side = math.comb(d + k - 1, k)
    if side > MAX_OPERATOR_SIDE:
        return False
    # Small operators are always taken: their difference keeps digits that sums of overlaps cancel.
    return side * (side + 25 * (d + k) // d) < max(size * (d + 15) / 2, 10**6 / size)


@lru_cache(maxsize=8)
def symmetric_steps(dimension: int, k: int) -> list[tuple[IntArray, IntArray, FloatArray]]:
    """Return how to extend the coordinates of psi^(tensor j) on the symmetric subspace to j + 1.

    Each of the k steps gives new = old[parents] * psi[letters] * scales.
    """
    steps = []
    last, repeats = np.zeros(1, int), np.zeros(1, int)
    for degree in range(1, k + 1):
        parents = np.repeat(np.arange(len(last)), dimension - last)
        letters = np.concatenate([np.arange(first, dimension) for first in last])
        last, repeats = letters, np.where(letters == last[parents], repeats[parents] + 1, 1)
        steps.append((parents, letters, np.sqrt(degree / repeats)))
    return steps


def symmetric_vectors(states: ComplexArray, k: int) -> ComplexArray:
    """Return psi^(tensor k) on the symmetric subspace, with one column for each row of `states`."""
    columns, vectors = np.ascontiguousarray(states.T), np.ones((1, len(states)), complex)
    for parents, letters, scales in symmetric_steps(len(columns), k):
        vectors = vectors[parents] * columns[letters] * scales[:, None]
    return vectors


def _symmetric_moment(a: Ensemble, k: int) -> ComplexArray:
    side = math.comb(a.dimension + k - 1, k)
    total, chunk = np.zeros((side, side), complex), max(256, 2**15 // side)
    for some in (slice(start, start + chunk) for start in range(0, len(a), chunk)):
        vectors = symmetric_vectors(a.states[some], k)
        total += (vectors * a.weights[some]) @ vectors.conj().T
    return total
