"""An ensemble's k-th moment from each half of its snapshots, and again without each group of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray, check_amplitudes, whole
from qswap.analysis.snapshots.dealing import GROUPS_A_HALF, dealt
from qswap.analysis.snapshots.moments import Products
from qswap.analysis.snapshots.schedules import Schedule, schedule_of
from qswap.analysis.snapshots.shots import Readout, Shots, numbered

MAX_QUBITS = 6
# The entries of snapshots that are formed at once: 512 kB, to stay in the cache.
_CHUNK_ENTRIES = 2**16


class _Cells(NamedTuple):
    """Shots that are alike in all that matters.

    Attributes:
        rows: Each cell's factor, times the number of states, plus its state.
        groups: Its group.
        examples: One of its shots.
        counts: What they count for together.
    """

    rows: IntArray
    groups: IntArray
    examples: IntArray
    counts: FloatArray

    def take(self, some: np.ndarray | slice) -> _Cells:
        """Return some of the cells."""
        return _Cells(*(each[some] for each in self))


class _Sums(NamedTuple):
    """For each factor of each state and each Pauli: the sum of its signs, and what divides that."""

    signs: FloatArray
    matches: FloatArray


class HalfMoment(NamedTuple):
    """A moment from the states that have a shot in every factor.

    Attributes:
        moment: Their weighted mean.
        states: Their indices.
    """

    moment: Products
    states: IntArray


@dataclass(frozen=True, eq=False)
class Half:
    """Half of one ensemble's snapshots.

    Attributes:
        shots: All the snapshots.
        schedule: How their settings came about.
        k: The order.
        cells: This half's shots.
    """

    shots: Shots
    schedule: Schedule
    k: int
    cells: _Cells

    @classmethod
    def both(cls, shots: Shots, k: int) -> tuple[Half, Half]:
        """Deal the snapshots for the k-th moment."""
        n = whole("The number of qubits, which qubits= can pick,", shots.num_qubits, 1, MAX_QUBITS)
        count = len(shots.side.weights)
        check_amplitudes(k * count, 4**n, "Use fewer qubits, or merge labels.")
        schedule = schedule_of(shots, k)
        halves, factors, groups, shares = dealt(shots, schedule, k)
        rows = factors * count + shots.states
        outcomes = shots.bits @ (1 << np.arange(n))
        keys = (halves * k * count + rows) * GROUPS_A_HALF + groups
        examples, places = numbered((keys * len(shots.axes) + shots.settings) * 2**n + outcomes)
        cells = _Cells(rows[examples], groups[examples], examples, np.bincount(places, shares))
        first, second = (cls(shots, schedule, k, cells.take(halves[examples] == h)) for h in (0, 1))
        return first, second

    def seen(self, readout: Readout | None = None) -> HalfMoment:
        """Return the moment; with `readout`, as that would correct it."""
        return self._seen(self._sums(self.cells, readout or self.shots.readout))

    def without_each_group(self) -> Iterator[tuple[int, Products]]:
        """Yield each group that has shots, with the moment that the others give."""
        total = self._sums(self.cells, self.shots.readout)
        for group in np.unique(self.cells.groups).tolist():
            part = self._sums(self.cells.take(self.cells.groups == group), self.shots.readout)
            rest = _Sums(total.signs - part.signs, total.matches - part.matches)
            yield group, self._seen(rest).moment

    def _sums(self, cells: _Cells, readout: Readout) -> _Sums:
        shots = self.shots
        n = shots.num_qubits
        sums = _Sums(*np.zeros((2, self.k * len(shots.side.weights) * 4**n)))
        # Beside the identity, a qubit measures one Pauli if its axis is one, and else all three.
        paulis = shots.axes.argmax(-1, keepdims=True)
        if not shots.are_paulis:
            paulis = np.broadcast_to(np.arange(3), shots.axes.shape)
        components = np.take_along_axis(shots.axes, paulis, -1)
        places = (paulis + 1) * 4 ** np.arange(n)[:, None]
        step = max(1, _CHUNK_ENTRIES // (1 + paulis.shape[-1]) ** n)
        for start in range(0, len(cells.rows), step):
            some = cells.take(slice(start, start + step))
            settings = shots.settings[some.examples]
            signs = readout.signs[np.arange(n), shots.bits[some.examples].astype(int)]
            counts = some.counts
            targets = _spread(np.add, some.rows * 4**n, places[settings])
            values = _spread(np.multiply, counts, signs[..., None] * components[settings])
            np.add.at(sums.signs, targets.ravel(), values.ravel())
            # Other axes are random, so only the identity's count is ever read of them.
            matched = targets if shots.are_paulis else targets[:1]
            np.add.at(sums.matches, matched.ravel(), np.tile(counts, len(matched)))
        return sums

    def _seen(self, sums: _Sums) -> HalfMoment:
        signs, matches = (each.reshape(self.k, -1, 4**self.shots.num_qubits) for each in sums)
        weights = self.shots.side.weights
        needed = matches if self.schedule is Schedule.TOMOGRAPHY else matches[..., :1]
        # Counts are whole, but for the rounding of shares.
        states = np.flatnonzero((needed > 1 / 2).all((0, 2)) & (weights > 0))
        if not len(states):
            raise ValueError(
                f"Order {self.k} needs states that come up in several times {2 * self.k} shots, and "
                "in as many settings, and too few do. Use a lower k, or more shots."
            )
        if self.schedule is Schedule.TOMOGRAPHY:
            divisors = matches[:, states]
        else:
            divisors = matches[:, states, :1] * self._shares(matches)
        factors = signs[:, states] / divisors / 2 ** (self.shots.num_qubits / 2)
        return HalfMoment(Products(weights[states] / weights[states].sum(), factors), states)

    def _shares(self, matches: FloatArray) -> FloatArray:
        """Return the chance that a shot measures each Pauli."""
        if self.schedule is Schedule.EVERY_BASIS:
            return matches.sum((0, 1)) / matches[..., 0].sum()
        return reduce(np.kron, [np.array([1, 1 / 3, 1 / 3, 1 / 3])] * self.shots.num_qubits)


def _spread(combine: np.ufunc, starts: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Combine each start with one term of each qubit, or none, in all ways: a row for each way."""
    result = starts[None]
    for of_qubit in terms.transpose(1, 2, 0):
        result = np.vstack([result, *(combine(result, term) for term in of_qubit)])
    return result
