"""Sparse counts of SWAP-test outcomes, and the calibration that goes with them."""

from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap._internal.values import storable
from qswap.planning.plans import Design, Pairing, Pairs

# Two calibrations of one circuit that differ by more standard errors than this show drift. Chance
# does that to one comparison in 150,000.
_DRIFT_STDERRS = 4.5


@storable
@dataclass(frozen=True, eq=False)
class Block(Pairs):
    """Pairs with their outcomes.

    Attributes:
        zeros: For each pair, how many of its shots gave 0.
        bits: Every shot's outcome, pair after pair. None where only counts were drawn.
        as_read: Where readout errors were undone shot by shot, the outcomes before that.
    """

    zeros: IntArray
    bits: BoolArray | None = None
    as_read: "Block | None" = None

    @classmethod
    def of(cls, pairs: Pairs, zeros: IntArray, bits: BoolArray | None = None) -> "Block":
        """Return planned pairs with their outcomes."""
        return cls(pairs.design, pairs.rows, pairs.columns, pairs.shots, pairs.draws, zeros, bits)

    @classmethod
    def of_records(
        cls,
        pairing: Pairing,
        rows: IntArray,
        columns: IntArray,
        shots: IntArray,
        zeros: IntArray,
        bits: BoolArray | None = None,
    ) -> "Block":
        """Add up random pairs that come in any order, and more than once."""
        if pairing.within:
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        return _merged(cls(Design.RANDOM, rows, columns, shots, shots, zeros, bits))

    @property
    def means(self) -> FloatArray:
        """Each pair's mean outcome, counting 0 as +1 and 1 as -1."""
        return 2 * self.zeros / self.shots - 1

    @property
    def stderr(self) -> FloatArray:
        """The means' standard errors. Half a shot of each outcome keeps them above zero."""
        smoothed = (self.zeros + 0.5) / (self.shots + 1)
        return 2 * np.sqrt(smoothed * (1 - smoothed) / self.shots)

    @property
    def raw(self) -> "Block":
        """The outcomes as the device gave them."""
        return self if self.as_read is None else self.as_read

    def find(self, row: int, column: int) -> int:
        """Return the position of a pair."""
        found = np.flatnonzero((self.rows == row) & (self.columns == column))
        if not len(found):
            raise ValueError(f"The pair ({row}, {column}) was not measured.")
        return int(found[0])

    def __add__(self, other: "Block") -> "Block":
        bits = None
        if self.bits is not None and other.bits is not None:
            bits = np.append(self.bits, other.bits)
        as_read = None
        if self.as_read is not None or other.as_read is not None:
            as_read = self.raw + other.raw
        both = Block(
            _joint_design(self.design, other.design),
            np.append(self.rows, other.rows),
            np.append(self.columns, other.columns),
            np.append(self.shots, other.shots),
            np.append(self.draws, other.draws),
            np.append(self.zeros, other.zeros),
            bits,
            as_read,
        )
        return _merged(both)


def _joint_design(first: Design, second: Design) -> Design:
    if (first is Design.RANDOM) != (second is Design.RANDOM):
        raise ValueError(
            f"Tallies of {first.value} and of {second.value} cannot be added: the sum would bias "
            "estimates. Estimate from each, and average those."
        )
    if Design.ADAPTIVE in (first, second):
        return Design.ADAPTIVE
    if Design.ALL in (first, second):
        return Design.ALL  # Drawn pairs only add shots to a block that has every pair.
    return first


def _merged(block: Block) -> Block:
    """Sort a block's pairs, and add up those that it lists more than once."""
    keys = block.rows * (block.columns.max(initial=0) + 1) + block.columns
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    bits = block.bits
    if bits is not None:
        bits = bits[np.argsort(np.repeat(keys, block.shots), kind="stable")]

    def summed(counts: IntArray) -> IntArray:
        return np.add.reduceat(counts[order], starts, dtype=int)

    return Block(
        block.design,
        block.rows[order[starts]],
        block.columns[order[starts]],
        summed(block.shots),
        summed(block.draws),
        summed(block.zeros),
        bits,
        block.as_read,
    )


@storable
@dataclass(frozen=True, eq=False)
class Calibration:
    """What each compiled circuit made of known overlaps. Its row and column are its two skeletons.

    Attributes:
        identical: Its tests of a state against itself.
        orthogonal: Its tests of orthogonal states.
        skeletons: The skeleton of each state; first a's, then b's.
        allowance: How far a corrected overlap may be off for its state's own sake, in units of
            (1 - gain) / gain.
    """

    identical: Block
    orthogonal: Block
    skeletons: IntArray
    allowance: float

    @property
    def shots(self) -> int:
        """The number of shots that it took."""
        return int(self.identical.shots.sum() + self.orthogonal.shots.sum())

    @property
    def circuits(self) -> set[tuple[int, int]]:
        """The two skeletons of each circuit that it covers."""
        return set(zip(self.identical.rows.tolist(), self.identical.columns.tolist(), strict=True))

    def __add__(self, other: "Calibration") -> "Calibration":
        identical = self.identical + other.identical
        orthogonal = self.orthogonal + other.orthogonal
        return Calibration(identical, orthogonal, self.skeletons, self.allowance)

    def differs_from(self, other: "Calibration") -> bool:
        """Say whether two calibrations of one circuit differ by more than chance allows."""
        for x, y in ((self.identical, other.identical), (self.orthogonal, other.orthogonal)):
            i, j = np.nonzero((x.rows[:, None] == y.rows) & (x.columns[:, None] == y.columns))
            gaps = abs(x.means[i] - y.means[j])
            if (gaps > _DRIFT_STDERRS * np.hypot(x.stderr[i], y.stderr[j])).any():
                return True
        return False
