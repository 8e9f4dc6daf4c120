"""What a device made of known single copies, and the correction and the bounds that follow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap.analysis.noise import usable_margin
from qswap.analysis.residual import LIMIT_STDERRS


class _Mean(NamedTuple):
    value: FloatArray
    stderr: FloatArray


@dataclass(frozen=True, eq=False)
class KnownCopies:
    """One circuit's shots of product states, whose bits should read all 0 or all 1.

    Attributes:
        shots: The shots of each row, which share their states and their twirl.
        expected: The bit that each row should give on every qubit.
        bits: What the shots read, row after row, with qubit i in column i.
        twirled: Whether the readout was twirled, which makes it err alike on 0 and on 1.
        unseen_share: How far real states may fare otherwise, as a share of the chance of an error.
    """

    shots: IntArray
    expected: BoolArray
    bits: BoolArray
    twirled: bool
    unseen_share: float

    @property
    def gain(self) -> _Mean:
        """For each qubit, what multiplies the mean of its sign."""
        return self._mean(np.where(self._wrong, -1.0, 1.0))

    @property
    def offset(self) -> _Mean:
        """For each qubit, what is added to that. Both expected bits have as many shots."""
        if self.twirled:
            return _Mean(*np.zeros((2, self.bits.shape[1])))
        expected_sign = np.where(np.repeat(self.expected, self.shots), -1.0, 1.0)[:, None]
        return self._mean(np.where(self.bits, -1.0, 1.0) - self.gain.value * expected_sign)

    @property
    def error_chance(self) -> float:
        """A limit on the chance that a shot has a wrong bit."""
        chance = self._mean(self._wrong.max(1)[:, None])
        return min(1.0, float(chance.value[0] + LIMIT_STDERRS * chance.stderr[0]))

    @property
    def is_usable(self) -> bool:
        """Whether every qubit's gain can be divided by."""
        return bool(usable_margin(*self.gain).min() > 0)

    def signs(self, bits: BoolArray, gain_shift: float = 0, offset_shift: float = 0) -> FloatArray:
        """Correct each qubit's sign, by a line that is shifted by some standard errors."""
        gain, offset = self.gain, self.offset
        centred = np.where(bits, -1.0, 1.0) - offset.value - offset_shift * offset.stderr
        return centred / (gain.value + gain_shift * gain.stderr)

    @property
    def residual(self) -> float:
        """Bound the relative error that correcting each qubit alone leaves in a state."""
        # The product of all signs is held out: it shows errors that strike qubits together.
        expected_sign = np.where(np.repeat(self.expected, self.shots), -1.0, 1.0)[:, None]
        parity = self._mean((self.signs(self.bits) * expected_sign).prod(1, keepdims=True))
        departure = np.sqrt(((parity.value - 1) ** 2 - parity.stderr**2).clip(0))
        return float(departure[0]) + self.unseen_share * self.error_chance

    @property
    def _wrong(self) -> BoolArray:
        return self.bits != np.repeat(self.expected, self.shots)[:, None]

    def _mean(self, values: np.ndarray) -> _Mean:
        """Average each column, with an error that allows for shots of one row being alike."""
        mean = values.mean(0)
        by_row = np.add.reduceat(values - mean, np.cumsum(self.shots) - self.shots)
        rows = len(self.shots)
        # One more error than was seen keeps a perfect record from claiming to be exact.
        variance = ((by_row**2).sum(0) * rows / (rows - 1) + 1) / len(values) ** 2
        return _Mean(mean, np.sqrt(variance))
