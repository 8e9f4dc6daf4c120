"""Snapshots as arrays: which state each shot met, along which axes, and what it read."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap.planning.plans import Side

X, Y, Z = range(3)
# An assumption is dropped if the counts lie this many standard deviations from what it implies.
REFUTING_Z = 5
# A sample of states stands for the others only if it has this many.
_FEWEST_SAMPLED = 50


@dataclass(frozen=True, eq=False)
class Readout:
    """How often each qubit is misread.

    Attributes:
        errors: For each qubit, the chance that a 0 reads as 1, and that a 1 reads as 0.
        shots: The shots that each chance was measured with; None if they are exact.
    """

    errors: FloatArray
    shots: int | None = None

    @property
    def signs(self) -> FloatArray:
        """For each qubit, what a 0 and a 1 must count as, for the mean to be the true sign's."""
        gain = 1 - self.errors.sum(1, keepdims=True)
        offset = np.diff(self.errors, axis=1)
        return (np.array([1, -1]) - offset) / gain

    def shifted(self) -> list[Self]:
        """Return a copy for each chance, in which that one is a standard error higher."""
        if self.shots is None:
            return []
        # One more error than was seen keeps a perfect record from claiming to be exact.
        stderr = np.sqrt((self.errors * (1 - self.errors) + 1 / self.shots) / self.shots)
        steps = np.diag(stderr.ravel()).reshape(-1, *stderr.shape)
        return [replace(self, errors=self.errors + step) for step in steps]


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
        runs: Each shot's run: the stretch of shots for which a setting was drawn once.
        readout: What corrects the bits.
    """

    side: Side
    states: IntArray
    settings: IntArray
    axes: FloatArray
    bits: BoolArray
    runs: IntArray
    readout: Readout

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

    def unseen_weight(self, seen: IntArray) -> float:
        """Return the weight outside some states, unless those are a fair sample of the others."""
        weights = self.side.weights
        missing = max(0.0, 1 - float(weights[seen].sum()))
        if self.side.counted or np.ptp(weights) or len(seen) < _FEWEST_SAMPLED:
            return missing
        counts = np.bincount(self.states, minlength=len(weights))
        dispersion = counts.var() / counts.mean()  # Equal chances give 1, or less if planned.
        return 0.0 if dispersion <= 1 + REFUTING_Z * math.sqrt(2 / len(weights)) else missing

    @cached_property
    def label_draws(self) -> int:
        """How often a state was drawn: for each shot, or for each block if all have a common size."""
        starts = np.flatnonzero(np.diff(self.states, prepend=-1))
        counts = np.bincount(self.states)
        if len(starts) == len(counts) or not np.ptp(counts):  # Sorted, or planned.
            return len(self)
        return len(self) // int(np.gcd.reduce(np.diff(starts, append=len(self))))

    def uncorrected(self) -> Self:
        """Return the same shots, read as they are."""
        return replace(self, readout=Readout(np.zeros_like(self.readout.errors)))


def distinct_rows(table: np.ndarray, base: int) -> tuple[IntArray, IntArray]:
    """Return one row of each kind in a table of digits, and each row's kind."""
    kinds = np.zeros(len(table), int)
    count = 1
    for column in table.T:
        if count > len(table):  # Numbering the kinds afresh keeps wide rows from overflowing.
            examples, kinds = numbered(kinds)
            count = len(examples)
        kinds = kinds * base + column
        count *= base
    return numbered(kinds)


def numbered(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return any one position of each distinct key, in increasing order, and each key's place among those."""
    if keys.min() < 0 or keys.max() > len(keys):
        _, examples, places = np.unique(keys, return_index=True, return_inverse=True)
        return examples, places
    positions = np.full(keys.max() + 1, -1)  # Small keys need no sort.
    positions[keys] = np.arange(len(keys))
    return positions[positions >= 0], (np.cumsum(positions >= 0) - 1)[keys]
