"""The pairs that a block averages over, and draws from them."""

from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import MAX_PAIRS, FloatArray, IntArray
from qswap.planning.plans import Pairing, Side

# Weights are binned in steps of a quarter of a factor of 2, down to 2^-60 of the largest.
_BINS_AN_OCTAVE = 4
_OCTAVES = 60


@dataclass(frozen=True, eq=False)
class Population:
    """The pairs of one block, with the chance that two independent draws give each.

    Attributes:
        p: The weights of the first state.
        q: Those of the second.
        within: Whether both are of one ensemble, so that a pair is listed once.
        skip_diagonal: Whether a state's pair with itself is left out. For a pure state, that
            overlap is known.
    """

    p: FloatArray
    q: FloatArray
    within: bool = False
    skip_diagonal: bool = False

    @classmethod
    def of(cls, pairing: Pairing, a: Side, b: Side, diagonal: bool = True) -> Population:
        """Return the pairs of one block that need measuring."""
        first, second = pairing.pick(a, b)
        skip_diagonal = pairing.within and (first.pure or not diagonal)
        return cls(first.weights, second.weights, pairing.within, skip_diagonal)

    @property
    def size(self) -> int:
        """The number of pairs that have weight."""
        n = int(np.count_nonzero(self.p))
        if not self.within:
            return n * int(np.count_nonzero(self.q))
        return n * (n - 1 if self.skip_diagonal else n + 1) // 2

    @property
    def mass(self) -> float:
        """The pairs' total weight."""
        return float(self.p @ _others(self.p)) if self.skip_diagonal else 1.0

    def weights(self, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return the weights of some pairs; 0 for those left out."""
        weights = self.p[rows] * self.q[columns]
        if self.within:
            on_diagonal = 0 if self.skip_diagonal else 1
            weights *= np.where(rows == columns, on_diagonal, 2)
        return weights

    def all(self) -> tuple[IntArray, IntArray]:
        """List the pairs that have weight."""
        check_pairs(self.size)
        rows, columns = np.flatnonzero(self.p), np.flatnonzero(self.q)
        if not self.within:
            return np.repeat(rows, len(columns)), np.tile(columns, len(rows))
        i, j = np.triu_indices(len(rows), 1 if self.skip_diagonal else 0)
        return rows[i], rows[j]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[IntArray, IntArray, IntArray]:
        """Draw pairs by weight; return the distinct ones, and how often each came up."""
        if self.size <= min(count, MAX_PAIRS):
            rows, columns = self.all()
            weights = self.weights(rows, columns)
            counts = rng.multinomial(count, weights / weights.sum())
            return rows[counts > 0], columns[counts > 0], counts[counts > 0]
        check_pairs(count)
        first = self.p * _others(self.p) if self.skip_diagonal else self.p
        rows = np.repeat(np.arange(len(first)), rng.multinomial(count, first / first.sum()))
        if self.skip_diagonal:
            columns = self._draw_others(rows, rng)
        else:
            columns = np.repeat(np.arange(len(self.q)), rng.multinomial(count, self.q))
            rng.shuffle(columns)
        if self.within:
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        keys, counts = np.unique(rows * len(self.q) + columns, return_counts=True)
        rows, columns = np.divmod(keys, len(self.q))
        return rows, columns, counts

    def _draw_others(self, rows: IntArray, rng: np.random.Generator) -> IntArray:
        """Draw a partner for each state, from the weights with its own stretch cut out."""
        ends = np.cumsum(self.p)
        spots = rng.random(len(rows)) * _others(self.p)[rows]
        spots = np.where(spots < (ends - self.p)[rows], spots, spots + self.p[rows])
        return np.searchsorted(ends, spots, "right").clip(0, np.flatnonzero(self.p)[-1])

    def classes(self) -> tuple[FloatArray, FloatArray]:
        """Return the pairs' weights, rounded into a few classes, and how many pairs each has."""
        p, p_sizes = _binned(self.p)
        q, q_sizes = _binned(self.q)
        weights = np.outer(p, q)
        sizes = np.outer(p_sizes, q_sizes)
        if not self.within:
            return weights.ravel(), sizes.ravel()
        on_diagonal = np.zeros(len(p)) if self.skip_diagonal else p_sizes
        off_diagonal = (sizes - np.diag(p_sizes)) / 2
        return np.append(2 * weights, p * p), np.append(off_diagonal, on_diagonal)


def _binned(weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean weight in each bin that has states, and their number."""
    weights = weights[weights > 0]
    octaves = np.log2(weights.max() / weights).clip(0, _OCTAVES)
    bins = np.round(_BINS_AN_OCTAVE * octaves).astype(int)
    sizes = np.bincount(bins).astype(float)
    used = sizes > 0
    return np.bincount(bins, weights)[used] / sizes[used], sizes[used]


def _others(weights: FloatArray) -> FloatArray:
    """Return 1 - weights, keeping its digits where one weight is nearly 1."""
    rest = 1 - weights
    top = weights.argmax()
    rest[top] = np.delete(weights, top).sum()
    return rest


def check_pairs(count: int) -> None:
    """Refuse a plan with more pairs than fit in memory."""
    if count > MAX_PAIRS:
        raise ValueError(
            f"This needs {count:,} different pairs of states, and the limit is {MAX_PAIRS:,}. "
            'Use fewer states, or estimate_mmd with access="chosen". For Wasserstein at one qubit, 150 '
            "shots a state lift this limit, up to 50,000 states."
        )
