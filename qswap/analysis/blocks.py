"""Sparse counts of SWAP-test outcomes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap._internal.values import storable
from qswap.analysis.twirls import Twirls
from qswap.planning.plans import Design, Pairing, Pairs


@storable
@dataclass(frozen=True, eq=False)
class Block(Pairs):
    """Pairs with their outcomes.

    Attributes:
        zeros: For each pair, how many of its shots gave 0.
        bits: Every shot's outcome, pair after pair. None where only counts were drawn.
        as_read: Where readout errors were undone shot by shot, the outcomes before that.
        twirls: The counts of each twirl; None where no two shots share one.
        common_design_effect: What multiplies every variance, where one twirl's shots fall on many
            pairs, as they do with measured labels.
    """

    zeros: IntArray
    bits: BoolArray | None = None
    as_read: Block | None = None
    twirls: Twirls | None = None
    common_design_effect: float = 1.0

    @classmethod
    def of(cls, pairs: Pairs, zeros: IntArray, bits: BoolArray | None = None) -> Block:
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
    ) -> Block:
        """Add up random pairs that come in any order, and more than once."""
        return cls(Design.RANDOM, rows, columns, shots, shots, zeros, bits).renamed(
            pairing, rows, columns
        )

    def renamed(self, pairing: Pairing, rows: IntArray, columns: IntArray) -> Block:
        """Give each pair other states, and add up those that then have the same."""
        if pairing.within:
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        return _merged(replace(self, rows=rows, columns=columns))

    @property
    def means(self) -> FloatArray:
        """Each pair's mean outcome, counting 0 as +1 and 1 as -1."""
        return 2 * self.zeros / self.shots - 1

    @property
    def stderr(self) -> FloatArray:
        """The means' standard errors. Half a shot of each outcome keeps them above zero."""
        shots, zeros = self.effective_counts
        smoothed = (zeros + 0.5) / (shots + 1)
        return 2 * np.sqrt(smoothed * (1 - smoothed) / shots)

    @property
    def independent_draws(self) -> IntArray:
        """Each pair's number of twirls, or of shots where those are independent."""
        return self.shots if self.twirls is None else self.twirls.counts

    @cached_property
    def effective_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The shots and zeros that would give each mean and its variance, were shots independent."""
        if self.twirls is None:
            return self.shots, self.zeros
        shots = np.maximum(self.shots / self.twirls.design_effects(), self.twirls.counts)
        return shots, self.zeros / self.shots * shots

    def whole_effective_counts(self, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        """Allow for the common design effect too, and round at random, which biases no mean."""
        if self.twirls is None and self.common_design_effect == 1:
            return self.shots, self.zeros
        shots = np.round(self.effective_counts[0] / self.common_design_effect).astype(int).clip(1)
        zeros = np.floor(self.zeros * shots / self.shots + rng.random(len(self))).astype(int)
        return shots, zeros

    @property
    def raw(self) -> Block:
        """The outcomes as the device gave them."""
        return self if self.as_read is None else self.as_read

    def find(self, row: int, column: int) -> int:
        """Return the position of a pair."""
        found = np.flatnonzero((self.rows == row) & (self.columns == column))
        if not len(found):
            raise ValueError(f"The pair ({row}, {column}) was not measured.")
        return int(found[0])

    def __add__(self, other: Block) -> Block:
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
            _joint_twirls(self, other),
            max(self.common_design_effect, other.common_design_effect),
        )
        return _merged(both)


def _joint_twirls(first: Block, second: Block) -> Twirls | None:
    """Return the twirls of one block's pairs, followed by the other's."""
    if first.twirls is None and second.twirls is None:
        return None
    x, y = (own.twirls or Twirls.of_single_shots(own.shots, own.zeros) for own in (first, second))
    return Twirls(
        np.append(x.pairs, len(first) + y.pairs),
        np.append(x.shots, y.shots),
        np.append(x.zeros, y.zeros),
    )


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

    twirls = block.twirls
    if twirls is not None:
        places = np.searchsorted(keys[order[starts]], keys)
        twirls = Twirls.of(places[twirls.pairs], twirls.shots, twirls.zeros)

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
        twirls,
        block.common_design_effect,
    )
