"""An ensemble's k-th moment from each half of its snapshots, and again without each group of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import MAX_AMPLITUDES, FloatArray, IntArray, whole
from qswap.analysis.snapshots.correction import Correction
from qswap.analysis.snapshots.dealing import GROUPS_A_HALF, Cells, dealt
from qswap.analysis.snapshots.moments import Products
from qswap.analysis.snapshots.schedules import Schedule, schedule_of
from qswap.analysis.snapshots.shots import Shots
from qswap.analysis.snapshots.weights import Weighting
from qswap.planning.repeats import TooFewRepeats

MAX_QUBITS = 6
# The entries of snapshots that are formed at once: 512 kB, to stay in the cache.
_CHUNK_ENTRIES = 2**16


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
    """Half of one ensemble's snapshots; or, where no independent twin is needed, all of them.

    Attributes:
        shots: All the snapshots.
        schedule: How their settings came about.
        k: The order.
        weighting: What makes up for states that have too few shots.
        members: The states that have a shot in every factor.
        cells: Their shots, in which each state goes by its place among the members.
    """

    shots: Shots
    schedule: Schedule
    k: int
    weighting: Weighting
    members: IntArray
    cells: Cells

    @classmethod
    def all_of(cls, shots: Shots, k: int, count: int = 2) -> list[Half]:
        """Deal the snapshots for the k-th moment, into two halves or into one whole."""
        n = whole("The number of qubits, which qubits= can pick,", shots.num_qubits, 1, MAX_QUBITS)
        schedule = schedule_of(shots, k)
        weighting = Weighting.of(shots, k, 1 / count)
        halves = []
        for cells in dealt(shots, schedule, k, count):
            has_factor = np.zeros((k, len(shots.side.weights)), bool)
            has_factor[cells.factors, cells.states] = True
            is_member = has_factor.all(0) & (shots.side.weights > 0)
            members = np.flatnonzero(is_member)
            check_members(len(members), k, n)
            places: IntArray = np.cumsum(is_member) - 1
            own = cells._replace(states=places[cells.states]).take(is_member[cells.states])
            halves.append(cls(shots, schedule, k, weighting, members, own))
        return halves

    def seen(self, correction: Correction | None) -> HalfMoment:
        """Return the moment, with or without a correction for noise."""
        return self._seen(self._total, correction)

    def without_each_group(self, correction: Correction | None) -> Iterator[tuple[int, HalfMoment]]:
        """Yield each group that has shots, with the moment that the others give."""
        total = self._total
        for group in np.flatnonzero(
            np.bincount(self.cells.groups, minlength=GROUPS_A_HALF)
        ).tolist():
            part = self._sums(self.cells.take(self.cells.groups == group))
            rest = _Sums(total.signs - part.signs, total.matches - part.matches)
            yield group, self._seen(rest, correction)

    @cached_property
    def _total(self) -> _Sums:
        return self._sums(self.cells)

    def _sums(self, cells: Cells) -> _Sums:
        shots = self.shots
        n = shots.num_qubits
        sums = _Sums(*np.zeros((2, self.k * len(self.members) * 4**n)))
        # Beside the identity, a qubit measures one Pauli if its axis is one, and else all three.
        paulis = shots.axes.argmax(-1, keepdims=True)
        if not shots.are_paulis:
            paulis = np.broadcast_to(np.arange(3), shots.axes.shape)
        components = np.take_along_axis(shots.axes, paulis, -1)
        places = (paulis + 1) * 4 ** np.arange(n)[:, None]
        step = max(1, _CHUNK_ENTRIES // (1 + paulis.shape[-1]) ** n)
        for start in range(0, len(cells.counts), step):
            some = cells.take(slice(start, start + step))
            signs: IntArray = 1 - 2 * (some.outcomes[:, None] >> np.arange(n) & 1)
            rows: IntArray = some.factors * len(self.members) + some.states
            targets = _spread(np.add, rows * 4**n, places[some.settings])
            values = _spread(np.multiply, some.counts, signs[..., None] * components[some.settings])
            np.add.at(sums.signs, targets.ravel(), values.ravel())
            # Other axes are random, so only the identity's count is ever read of them.
            matched = targets if self._divides_by_matches else targets[:1]
            np.add.at(sums.matches, matched.ravel(), np.tile(some.counts, len(matched)))
        return sums

    @property
    def _divides_by_matches(self) -> bool:
        return self.schedule in (Schedule.TOMOGRAPHY, Schedule.EVERY_BASIS)

    def _seen(self, sums: _Sums, correction: Correction | None) -> HalfMoment:
        shape = self.k, len(self.members), 4**self.shots.num_qubits
        signs, matches = (each.reshape(shape) for each in sums)
        needed = matches if self.schedule is Schedule.TOMOGRAPHY else matches[..., :1]
        # Counts are whole, but for the rounding of shares.
        places = np.flatnonzero((needed > 1 / 2).all((0, 2)))
        if not len(places):
            raise TooFewRepeats(
                f"Order {self.k} needs states that come up in several times {2 * self.k} shots, and "
                "in as many settings, and too few do. Use a lower k, or more shots."
            )
        if self.schedule is Schedule.TOMOGRAPHY:
            divisors = matches[:, places]
        else:
            divisors = matches[:, places, :1] * self._shares(matches)
        factors = signs[:, places] / divisors / 2 ** (self.shots.num_qubits / 2)
        states = self.members[places]
        weights = self.weighting.weights[states]
        if correction is not None:
            factors, weights = correction.applied(factors, states, self.weighting.weights)
        return HalfMoment(Products(self.weighting.coefficients(states, weights), factors), states)

    def _shares(self, matches: FloatArray) -> FloatArray:
        """Return the chance that a shot measures each Pauli."""
        if self.schedule is Schedule.EVERY_BASIS:
            return matches.sum((0, 1)) / matches[..., 0].sum()
        return reduce(np.kron, [np.array([1, 1 / 3, 1 / 3, 1 / 3])] * self.shots.num_qubits)


def check_members(count: int, k: int, num_qubits: int) -> None:
    """Refuse more states than fit in memory, with k estimates of each."""
    most = MAX_AMPLITUDES // (k * 4**num_qubits)
    if count > most:
        raise ValueError(
            f"Single copies of {num_qubits} qubits at k = {k} take up to {most:,} states, and this "
            f"has {count:,}. Use fewer states or qubits."
        )


def _spread(combine: np.ufunc, starts: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Combine each start with one term of each qubit, or none, in all ways: a row for each way."""
    result = starts[None]
    for of_qubit in terms.transpose(1, 2, 0):
        result = np.vstack([result, *(combine(result, term) for term in of_qubit)])
    return result
