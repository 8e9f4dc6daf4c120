"""Snapshots as arrays: which state each shot met, along which axes, and what it read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap.analysis.snapshots.correction import Correction
from qswap.planning.plans import Side

X, Y, Z = range(3)
# An assumption is dropped if the counts lie this many standard deviations from what it implies.
REFUTING_Z = 5
# A matter of speed: so many keys are looked at first.
_FIRST_FEW = 2**13


class Planned(NamedTuple):
    """How a run met its states.

    Attributes:
        sets: Each shot's independent set. Odd ones make up the second half.
        draws: How often a state was drawn by weight; 0 if the states were chosen.
        chances: If only some were chosen, each one's chance to be in one half.
    """

    sets: IntArray
    draws: int
    chances: FloatArray | None


class Visits(NamedTuple):
    """The pairs of a state and a setting that have shots, with their counts; and each shot's pair."""

    states: IntArray
    settings: IntArray
    counts: IntArray
    of_shots: IntArray


@dataclass(frozen=True, eq=False)
class Shots:
    """One ensemble's snapshots.

    Attributes:
        side: Its states' labels and weights.
        states: Each shot's state.
        settings: Each shot's setting, as an index in `axes`.
        axes: For each distinct setting and each qubit, the Bloch vector that reads as 0. Those along
            X, Y or Z point the positive way.
        bits: What each shot read, with qubit j in column j.
        changes: For each shot but the first, whether any qubit's basis changes there.
        correction: What undoes the device's noise, if anything does.
        planned: How a run chose its shots; None if they were taken elsewhere.
    """

    side: Side
    states: IntArray
    settings: IntArray
    axes: FloatArray
    bits: BoolArray
    changes: BoolArray
    correction: Correction | None = None
    planned: Planned | None = None

    def __len__(self) -> int:
        return len(self.states)

    @property
    def num_qubits(self) -> int:
        """The qubits of one state."""
        return self.bits.shape[1]

    @cached_property
    def are_paulis(self) -> bool:
        """Whether every axis is X, Y or Z."""
        return bool((self.axes.max(-1) == 1).all())

    @cached_property
    def visits(self) -> Visits:
        """The shots by state and setting."""
        keys = self.settings
        if len(self.side.weights) > 1:
            keys = self.states * len(self.axes) + keys
        examples, kinds = numbered(keys)
        return Visits(self.states[examples], self.settings[examples], np.bincount(kinds), kinds)

    @cached_property
    def runs(self) -> IntArray:
        """Each shot's run: the shots for which a setting was drawn once, or a plan's set."""
        return np.append(0, np.cumsum(self.changes)) if self.planned is None else self.planned.sets

    @cached_property
    def outcomes(self) -> IntArray:
        """Each shot's bits as a number, with qubit 0 lowest. That takes at most 8 qubits."""
        outcomes = np.zeros(len(self), np.uint8)
        for qubit, column in enumerate(self.bits.T):
            outcomes |= column.view(np.uint8) << qubit
        return outcomes

    @cached_property
    def label_draws(self) -> int:
        """How often a state was drawn: for each shot, or for each block if all have a common size."""
        if self.planned is not None:
            return self.planned.draws
        starts = np.flatnonzero(np.diff(self.states, prepend=-1))
        counts = np.bincount(self.states)
        if len(starts) == len(counts) or not np.ptp(counts):  # Sorted, or planned.
            return len(self)
        return len(self) // int(np.gcd.reduce(np.diff(starts, append=len(self))))

    def for_mean_state(self) -> Self:
        """Drop labels that a run drew by unknown weights. The mean state needs none to repeat."""
        correction = self.correction
        unlike_circuits = correction is not None and correction.circuits is not None
        if self.planned is None or not self.side.counted or unlike_circuits:
            return self
        return replace(
            self,
            side=Side(np.ones(1), pure=False),
            states=np.zeros_like(self.states),
            correction=None if correction is None else correction.without_labels(),
        )


def distinct_rows(table: np.ndarray, base: int) -> tuple[IntArray, IntArray]:
    """Return one row of each kind in a table of digits, and each row's kind."""
    kinds = table[:, 0].astype(int)
    count = base
    for column in table.T[1:]:
        if count > len(table):  # Numbering the kinds afresh keeps wide rows from overflowing.
            examples, kinds = numbered(kinds)
            count = len(examples)
        kinds *= base
        kinds += column
        count *= base
    return numbered(kinds)


def numbered(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return any one position of each distinct key, in increasing order, and each key's place among those."""
    largest = keys.max()
    if keys.min() < 0 or largest > len(keys):
        _, examples, places = np.unique(keys, return_index=True, return_inverse=True)
        return examples, places
    # Small keys need no sort; and if the first few hold them all, they are their own places.
    positions = np.full(largest + 1, -1)
    for some in (keys[:_FIRST_FEW], keys):
        positions[some] = np.arange(len(some))
        if positions.min() >= 0:
            return positions, keys
    return positions[positions >= 0], (np.cumsum(positions >= 0) - 1)[keys]
