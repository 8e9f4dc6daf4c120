"""Overlaps of states that are held in arrays, a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement, product

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray, IntArray
from qswap._internal.threads import threaded

# Up to so many amplitudes, 128 MB, the states are held in several copies that are quicker to multiply.
COPIED_AMPLITUDES = 2**23
# Beyond that they are multiplied in tiles of this many states and amplitudes: 16 MB each.
_TILE_SIDE = 1024

# The rest are matters of speed, which `python -m tuning.exact_costs` times.
# The side of the square blocks that a sum over all pairs takes: 512 kB, to stay in the cache.
_BLOCK_SIDE = 256
# The overlaps in a strip of whole rows: 1 MB, likewise.
_STRIP_OVERLAPS = 2**17
# The fewest rows in a strip, since each strip costs a pass over all the columns' states.
_STRIP_ROWS = 16
# The entries of states that are gathered at once for single pairs: up to 1 MB a side.
_GATHERED_ENTRIES = 2**16


@dataclass(frozen=True, eq=False)
class Kernel:
    """The overlaps among the states of several ensembles, numbered one after another.

    An overlap is a product over the factors. Rounding can leave it just outside [0, 1].

    Attributes:
        factors: Arrays with a row for each state. The rows of a complex one are state vectors, and
            give |<x|y>|^2. Those of a real one are flattened density matrices, and give x . y.
    """

    factors: tuple[np.ndarray, ...]

    def block(self, rows: slice | IntArray, columns: slice | IntArray) -> FloatArray:
        """Return a block of overlaps."""
        return _product(self._left(rows), self._right(columns))

    def pairs(self, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return the overlaps of the pairs (rows[e], columns[e])."""
        widest = max(factor.shape[1] for factor in self.factors)
        step = max(1, _GATHERED_ENTRIES // widest)
        result = np.ones(len(rows))
        for start in range(0, len(rows), step):
            chunk = slice(start, start + step)
            for factor in self.factors:
                first: np.ndarray = factor.take(rows[chunk], 0)
                second: np.ndarray = factor.take(columns[chunk], 0)
                inner = np.einsum("ij,ij->i", first.conj(), second)
                result[chunk] *= abs(inner) ** 2 if np.iscomplexobj(factor) else inner
        return result

    def strips[Result](
        self, rows: IntArray, columns: IntArray, use: Callable[[slice, FloatArray], Result]
    ) -> list[Result]:
        """Call `use` on the overlaps of a few rows at a time, with those rows' positions."""
        right = self._right(columns)
        step = max(_STRIP_ROWS, _STRIP_OVERLAPS // len(columns))

        def use_strip(strip: slice) -> Result:
            return use(strip, _product(self._left(rows[strip]), right))

        return threaded(use_strip, _slices(len(rows), step))

    def __len__(self) -> int:
        return len(self.factors[0])

    def keys(self, states: IntArray) -> np.ndarray:
        """Return a random projection of some states, which only equal ones share."""
        rng = np.random.default_rng(0)
        return np.sum(
            [(each[states] * rng.random(each.shape[1])).sum(1) for each in self.factors], 0
        )

    def purities(self) -> FloatArray:
        """Return each state's overlap with itself."""
        everyone = np.arange(len(self))
        return self.pairs(everyone, everyone)

    def power_sum(self, weights: FloatArray, k: int) -> float:
        """Return the sum over all i and j of weights[i] weights[j] overlap[i, j]^k."""
        blocks = _slices(len(weights), _BLOCK_SIDE)
        rights = [self._right(block) for block in blocks]

        def from_diagonal(i: int) -> float:
            left = self._left(blocks[i])
            row_weights = weights[blocks[i]]
            sums = [
                row_weights @ power(_product(left, right), k) @ weights[block]
                for block, right in zip(blocks[i:], rights[i:], strict=True)
            ]
            # Each block right of the diagonal stands for its mirror image too.
            return float(2 * sum(sums) - sums[0])

        return sum(threaded(from_diagonal, range(len(blocks))))

    def _left(self, rows: slice | IntArray) -> list[FloatArray]:
        """Return each factor's left operand for `_factor_overlaps`."""
        operands = []
        for factor in self.factors:
            x = factor[rows]
            if np.iscomplexobj(x):
                x = np.stack([x.real + x.imag, x.imag, x.real])
            operands.append(x)
        return operands

    def _right(self, columns: slice | IntArray) -> list[FloatArray]:
        """Return each factor's right operand for `_factor_overlaps`."""
        operands = []
        for factor in self.factors:
            chosen: np.ndarray = factor[columns]
            y = np.ascontiguousarray(chosen.T)
            if np.iscomplexobj(y):
                y = np.stack([y.real, y.imag - y.real, -y.real - y.imag])
            operands.append(y)
        return operands


class LargeKernel(Kernel):
    """The same for state vectors that are too many to copy. Its `factors` are the ensembles' own arrays."""

    def __len__(self) -> int:
        return sum(map(len, self.factors))

    def block(self, rows: slice | IntArray, columns: slice | IntArray) -> FloatArray:
        """Return a block of overlaps."""
        rows, columns = (np.arange(len(self))[each] for each in (rows, columns))
        result = np.empty((len(rows), len(columns)))
        for i, j in product(_slices(len(rows), _TILE_SIDE), _slices(len(columns), _TILE_SIDE)):
            parts = (
                self._at(rows[i], part).conj() @ self._at(columns[j], part).T
                for part in self._parts
            )
            result[i, j] = abs(sum(parts)) ** 2
        return result

    def pairs(self, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return the overlaps of the pairs (rows[e], columns[e])."""
        inner = np.zeros(len(rows), complex)
        for some, part in product(_slices(len(rows), _TILE_SIDE), self._parts):
            inner[some] += np.vecdot(self._at(rows[some], part), self._at(columns[some], part))
        return abs(inner) ** 2

    def strips[Result](
        self, rows: IntArray, columns: IntArray, use: Callable[[slice, FloatArray], Result]
    ) -> list[Result]:
        """Call `use` on the overlaps of a few rows at a time, with those rows' positions."""
        step = max(_STRIP_ROWS, min(_TILE_SIDE, COPIED_AMPLITUDES // len(columns)))
        return [use(strip, self.block(rows[strip], columns)) for strip in _slices(len(rows), step)]

    def keys(self, states: IntArray) -> np.ndarray:
        """Return a random projection of some states, which only equal ones share."""
        direction = np.random.default_rng(0).random(self.factors[0].shape[1])
        return np.concatenate([np.einsum("ij,j->i", each, direction) for each in self.factors])[
            states
        ]

    def power_sum(self, weights: FloatArray, k: int) -> float:
        """Return the sum over all i and j of weights[i] weights[j] overlap[i, j]^k."""
        tiles = combinations_with_replacement(_slices(len(weights), _TILE_SIDE), 2)
        sums = (
            (1 + (i != j)) * weights[i] @ power(self.block(i, j), k) @ weights[j] for i, j in tiles
        )
        return float(sum(sums))

    @property
    def _parts(self) -> list[slice]:
        return _slices(self.factors[0].shape[1], _TILE_SIDE)

    def _at(self, states: IntArray, part: slice) -> ComplexArray:
        """Return some amplitudes of some states."""
        result = np.empty((len(states), self.factors[0][:0, part].shape[1]), complex)
        start = 0
        for each in self.factors:
            own = (states >= start) & (states < start + len(each))
            result[own] = each[states[own] - start, part]
            start += len(each)
        return result


def _slices(size: int, step: int) -> list[slice]:
    """Cut range(size) into runs of `step`."""
    return [slice(start, start + step) for start in range(0, size, step)]


def _product(lefts: list[FloatArray], rights: list[FloatArray]) -> FloatArray:
    """Return the overlaps of whole states, from the operands of their factors."""
    return reduce(np.multiply, map(_factor_overlaps, lefts, rights, strict=True))


def _factor_overlaps(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return one factor's overlaps. For state vectors, that takes three real products, not four."""
    terms = left @ right
    if terms.ndim == 2:  # Density matrices.
        return terms
    # Adding the first term to the other two gives Re <x|y> and -Im <x|y>. All is done in place.
    parts = terms[1:]
    parts += terms[0]
    parts *= parts
    return np.add(parts[0], parts[1], out=terms[0])


def power(values: FloatArray, k: int) -> FloatArray:
    """Return values^k by squaring, which is many times faster than NumPy's general power."""
    if k == 1:
        return values
    result = np.square(power(values, k // 2))
    return result * values if k % 2 else result
