"""Exact overlaps Tr(rho sigma), a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from qswap._internal.arguments import MAX_AMPLITUDES, FloatArray, IntArray
from qswap._internal.threads import Result, threaded
from qswap.ensembles.ensemble import Ensemble, check_comparable

_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Kernel:
    """The overlaps among the states of several ensembles, numbered one after another.

    An overlap is a product over `factors`: of |<x|y>|^2 for rows of a complex factor, which are
    state vectors, or of x . y for rows of a real one, which are flattened density matrices.
    Rounding can leave it just outside [0, 1].
    """

    factors: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, *ensembles: Ensemble) -> "Kernel":
        """Choose the cheapest way to hold the states."""
        check_comparable(*ensembles)
        if ensembles[0].num_qubits > 10 and all(e.preparations for e in ensembles):
            parts = _unentangled_parts(ensembles)
            return cls(tuple(np.concatenate([e.simulate(p) for e in ensembles]) for p in parts))
        if ensembles[0].dimension > 8 and all(e.is_pure for e in ensembles):
            return cls((np.concatenate([e.states for e in ensembles]),))
        matrices = np.concatenate([e.density_matrices for e in ensembles])
        # The real part is symmetric and the imaginary antisymmetric, so their sum loses nothing.
        return cls(((matrices.real + matrices.imag).reshape(len(matrices), -1),))

    def block(self, rows: slice | IntArray, columns: slice | IntArray) -> FloatArray:
        """Return a block of overlaps."""
        return _product(self._left(rows), self._right(columns))

    def pairs(self, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return the overlaps of the pairs (rows[e], columns[e])."""
        step, result = max(1, 2**16 // max(f.shape[1] for f in self.factors)), np.ones(len(rows))
        for some in (slice(start, start + step) for start in range(0, len(rows), step)):
            for f in self.factors:
                inner = np.einsum(
                    "ij,ij->i", f.take(rows[some], 0).conj(), f.take(columns[some], 0)
                )
                result[some] *= abs(inner) ** 2 if np.iscomplexobj(f) else inner
        return result

    def strips(
        self, rows: IntArray, columns: IntArray, use: Callable[[slice, FloatArray], Result]
    ) -> list[Result]:
        """Call `use` on the overlaps of a few rows at a time, with those rows' positions."""
        right, step = self._right(columns), max(16, 2**17 // len(columns))
        return threaded(
            lambda some: use(some, _product(self._left(rows[some]), right)),
            [slice(start, start + step) for start in range(0, len(rows), step)],
        )

    def purities(self) -> FloatArray:
        """Return each state's overlap with itself."""
        everyone = np.arange(len(self.factors[0]))
        return self.pairs(everyone, everyone)

    def power_sum(self, weights: FloatArray, k: int) -> float:
        """Return the sum over all i and j of weights[i] weights[j] overlap[i, j]^k."""
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(weights), _BLOCK)]
        rights = [self._right(block) for block in blocks]

        def strip(i: int) -> float:
            left, p = self._left(blocks[i]), weights[blocks[i]]
            sums = [
                p @ power(_product(left, right), k) @ weights[block]
                for block, right in zip(blocks[i:], rights[i:], strict=True)
            ]
            return float(2 * sum(sums) - sums[0])

        return sum(threaded(strip, range(len(blocks))))

    # A complex product takes three real ones, not four; these are their operands.
    def _left(self, rows: slice | IntArray) -> list[FloatArray]:
        parts = (f[rows] for f in self.factors)
        return [
            np.stack([x.real + x.imag, x.imag, x.real]) if np.iscomplexobj(x) else x for x in parts
        ]

    def _right(self, columns: slice | IntArray) -> list[FloatArray]:
        parts = (np.ascontiguousarray(f[columns].T) for f in self.factors)
        return [
            np.stack([y.real, y.imag - y.real, -y.real - y.imag]) if np.iscomplexobj(y) else y
            for y in parts
        ]


def _product(lefts: list[FloatArray], rights: list[FloatArray]) -> FloatArray:
    def overlap(left: FloatArray, right: FloatArray) -> FloatArray:
        terms = left @ right
        if terms.ndim == 2:
            return terms
        parts = terms[1:]
        parts += terms[0]
        parts *= parts
        return np.add(parts[0], parts[1], out=terms[0])

    return reduce(np.multiply, map(overlap, lefts, rights))


def power(values: FloatArray, k: int) -> FloatArray:
    """Return values^k by squaring, which is many times faster than NumPy's general power."""
    if k == 1:
        return values
    result = np.square(power(values, k // 2))
    return result * values if k % 2 else result


def _unentangled_parts(ensembles: tuple[Ensemble, ...]) -> list[list[int]]:
    """Split the qubits into sets that no gate of any circuit joins."""
    labels = np.arange(ensembles[0].num_qubits)
    for qubits in {q for e in ensembles for p in e.preparations for q in p.skeleton}:
        labels[labels == labels[qubits[-1]]] = labels[qubits[0]]
    return [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]


def overlaps(a: Ensemble, b: Ensemble) -> FloatArray:
    """Return the (Na, Nb) matrix of Tr(rho sigma), which is |<psi|phi>|^2 for pure states."""
    check_comparable(a, b)
    if len(a) * len(b) > 2 * MAX_AMPLITUDES:
        raise ValueError(f"A matrix of {len(a):,} x {len(b):,} overlaps passes the limit of 2 GB.")
    result = np.empty((len(a), len(b)))
    rows, columns = np.arange(len(a)), len(a) + np.arange(len(b))
    Kernel.of(a, b).strips(rows, columns, lambda some, block: block.clip(0, 1, out=result[some]))
    return result
