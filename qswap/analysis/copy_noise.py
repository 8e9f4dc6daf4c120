"""What a device made of known single copies, and the correction and the bounds that follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap._internal.values import storable
from qswap._internal.walsh import walsh_transform
from qswap.analysis.residual import LIMIT_STDERRS
from qswap.analysis.snapshots.correction import Correction

# The jackknife leaves out this many groups of rows in turn.
_GROUPS = 16
# A limit on time: misread labels are undone while all states have at most this many coordinates.
_MOST_UNMIXED_ENTRIES = 2**20
# A share of wrong labels can turn a state by twice that share, if their states are its opposite.
_LABEL_REACH = 2


@storable
@dataclass(frozen=True, eq=False)
class KnownCopies:
    """One circuit's shots of product states, whose bits should read all 0 or all 1.

    Attributes:
        shots: The shots of each row, which share their states and their twirl.
        expected: The bit that each row should give on every qubit.
        bits: What the shots read, row after row: the state's qubits, and then any of a label.
        twirled: Whether the readout was twirled, which makes it err alike on 0 and on 1.
        gate_share: The share of its errors that may come from entangling gates or resets.
    """

    shots: IntArray
    expected: BoolArray
    bits: BoolArray
    twirled: bool
    gate_share: float

    def __add__(self, other: KnownCopies) -> KnownCopies:
        return replace(
            self,
            shots=np.append(self.shots, other.shots),
            expected=np.append(self.expected, other.expected),
            bits=np.vstack([self.bits, other.bits]),
        )

    def error_chance(self, first_bit: int = 0) -> float:
        """Return a limit on the chance that a shot has a wrong bit, from some bit on."""
        is_wrong = self._wrong[:, first_bit:].any(1)
        chance = float(is_wrong.mean())
        by_row = np.add.reduceat(is_wrong - chance, np.cumsum(self.shots) - self.shots)
        # One more error than was seen keeps a perfect record from claiming to be exact.
        variance = by_row @ by_row * len(by_row) / (len(by_row) - 1) + 1
        return min(1.0, chance + LIMIT_STDERRS * math.sqrt(variance) / len(is_wrong))

    def correction(self, num_qubits: int) -> Correction:
        """Return the correction of a state of this many qubits, with a jackknife's variations."""
        label_bits = self.bits.shape[1] - num_qubits
        label_residual = 0.0
        unmixes = self.twirled and 2**label_bits * 4**num_qubits <= _MOST_UNMIXED_ENTRIES
        if label_bits and not unmixes:
            label_residual = _LABEL_REACH * self.error_chance(num_qubits)
            label_bits = 0
        # Each group gets its share of both expected bits.
        ranks = np.argsort(np.argsort(self.expected, kind="stable"))
        count = min(_GROUPS, len(ranks) // 2)
        groups = np.repeat(ranks % count, self.shots)

        whole = self._measured(num_qubits, label_bits, np.ones(len(groups), bool))
        variations = []
        for group in range(count):
            rest = self._measured(num_qubits, label_bits, groups != group)
            variations.append(_towards(whole, rest, math.sqrt(1 - 1 / count)))
        one_more_error = whole.gains * (1 - 2 / len(groups))
        one_more_error[:, 0, 0] = 1
        variations.append(replace(whole, gains=one_more_error))
        return replace(
            whole,
            variations=tuple(variations),
            gate_error=self.gate_share * self.error_chance(),
            label_residual=label_residual,
        )

    @property
    def _wrong(self) -> BoolArray:
        return self.bits != np.repeat(self.expected, self.shots)[:, None]

    def _measured(self, num_qubits: int, label_bits: int, kept: BoolArray) -> Correction:
        """Return the offsets and the gains that some of the shots show."""
        width = num_qubits + label_bits
        patterns = self._wrong[kept, :width] @ (1 << np.arange(width))
        expected = np.repeat(self.expected, self.shots)[kept]
        # For each expected bit, the mean product of the signs of each set of qubits' errors.
        means = np.array(
            [
                walsh_transform(np.bincount(own, minlength=2**width) / len(own))
                for own in (patterns[~expected], patterns[expected])
            ]
        )
        offsets = np.zeros(num_qubits)
        if not self.twirled:
            offsets = (means[0] - means[1])[1 << np.arange(num_qubits)] / 2
        for qubit, offset in enumerate(offsets):
            by_qubit = means.reshape(2, -1, 2, 2**qubit)
            by_qubit[:, :, 1] -= np.array([offset, -offset])[:, None, None] * by_qubit[:, :, 0]
        return Correction(offsets[None], means.mean(0).reshape(1, -1, 2**num_qubits))


def _towards(start: Correction, end: Correction, share: float) -> Correction:
    offsets = start.offsets + share * (end.offsets - start.offsets)
    return Correction(offsets, start.gains + share * (end.gains - start.gains))


def joined(corrections: Sequence[Correction], circuits: IntArray) -> Correction:
    """Join the corrections of several circuits, given each state's circuit."""
    if len(corrections) == 1:
        return corrections[0]

    def stacked(parts: Sequence[Correction]) -> Correction:
        offsets = np.vstack([each.offsets for each in parts])
        return Correction(offsets, np.vstack([each.gains for each in parts]), circuits)

    # Independent errors can be varied together. Only their last variations all point one way.
    count = max(len(each.variations) for each in corrections)
    padded = [(*[each] * (count - len(each.variations)), *each.variations) for each in corrections]
    variations = tuple(map(stacked, zip(*padded, strict=True)))
    gate_error = max(each.gate_error for each in corrections)
    return replace(stacked(corrections), variations=variations, gate_error=gate_error)


def gain_stderr(correction: Correction) -> FloatArray:
    """Return the standard error of each gain."""
    return np.linalg.norm([each.gains - correction.gains for each in correction.variations], axis=0)
