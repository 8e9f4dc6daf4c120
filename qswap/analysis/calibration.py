"""What a device made of pairs whose overlap is known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.values import storable
from qswap.analysis.blocks import Block
from qswap.planning.plans import Pairing

# Two calibrations of one circuit that differ by more standard errors than this show drift. Chance
# does that to one comparison in 150,000.
_DRIFT_STDERRS = 4.5
# Stored runs without held-out pairs keep the allowances that their tests had, which were fitted
# on IBM's fake devices.
FITTED_ALLOWANCES = {"cswap": 0.06, "bell": 0.18}


@storable
class Turn(Enum):
    """The random unitary that both states of a pair get, which leaves their overlap alone."""

    NONE = "none"
    EACH_QUBIT = "one on each qubit"
    WHOLE = "one on all qubits together"


@storable
class HeldOut(Enum):
    """A family of known pairs to which the line is not fitted, and which tests it.

    The Bell test takes its confusion matrices from BASIS, whose mean outcome stays free.
    """

    HALF = "states of overlap 1/2"
    BASIS = "identical states, made by way of basis states"
    ONE_FLIP = "states that are opposite on one qubit"
    ALL_FLIPS = "states that are opposite on every qubit"

    @property
    def overlap(self) -> float:
        """The overlap of each of its pairs."""
        return {HeldOut.HALF: 1 / 2, HeldOut.BASIS: 1.0}.get(self, 0.0)


@storable
@dataclass(frozen=True, eq=False)
class Calibration:
    """What each compiled circuit made of known overlaps. Its row and column are its two skeletons.

    Attributes:
        identical: Its tests of a state against itself.
        orthogonal: Its tests of orthogonal states.
        skeletons: The skeleton of each state; first a's, then b's.
        allowance: How far a corrected overlap may be off by noise that no known pair can show, in
            units of (1 - gain) / gain.
        held_out: Its tests of other known pairs.
        turn: What the pairs were turned by, those of the data included.
        labels: Where labels are measured, the shots whose labels were known. Those that read them
            rightly count as zeros.
        relative_allowance: Another allowance, for each unit of overlap.
        preparation_share: The share of the device's stated errors that falls on making the states.
    """

    identical: Block
    orthogonal: Block
    skeletons: IntArray
    allowance: float
    held_out: Mapping[HeldOut, Block] = field(default_factory=dict)
    turn: Turn = Turn.NONE
    labels: Block | None = None
    relative_allowance: float = 0.0
    preparation_share: float = 1.0

    @property
    def shots(self) -> int:
        """The number of shots that it took."""
        blocks = self.identical, self.orthogonal, *self.held_out.values()
        return sum(int(block.shots.sum()) for block in blocks)

    @property
    def circuits(self) -> set[tuple[int, int]]:
        """The two skeletons of each circuit that it covers."""
        return set(zip(self.identical.rows.tolist(), self.identical.columns.tolist(), strict=True))

    @property
    def gain(self) -> FloatArray:
        """For each circuit, the mean outcome of identical states less that of orthogonal ones."""
        return self.identical.means - self.orthogonal.means

    @property
    def offset(self) -> FloatArray:
        """For each circuit, the mean outcome of orthogonal states."""
        return self.orthogonal.means

    @property
    def gain_stderr(self) -> FloatArray:
        """The gains' standard errors."""
        return np.hypot(self.identical.stderr, self.orthogonal.stderr)

    def circuits_of(self, pairing: Pairing, block: Block, size_a: int) -> IntArray:
        """Return the circuit that each pair of a block ran on, which its two skeletons name."""
        # References are measured only where every state has the first skeleton, as they do.
        of_references = np.zeros(block.columns.max(initial=0) + 1, int)
        by_side = self.skeletons[:size_a], self.skeletons[size_a:]
        of_rows, of_columns = pairing.pick(*by_side, of_references)
        first = of_rows[block.rows]
        second = of_columns[block.columns]
        base = len(self.skeletons)
        wanted = np.minimum(first, second) * base + np.maximum(first, second)
        return np.searchsorted(self.identical.rows * base + self.identical.columns, wanted)

    def __add__(self, other: Calibration) -> Calibration:
        labels = None
        if self.labels is not None and other.labels is not None:
            labels = self.labels + other.labels
        return replace(
            self,
            identical=self.identical + other.identical,
            orthogonal=self.orthogonal + other.orthogonal,
            held_out={kind: own + other.held_out[kind] for kind, own in self.held_out.items()},
            labels=labels,
            preparation_share=max(self.preparation_share, other.preparation_share),
        )

    def differs_from(self, other: Calibration) -> bool:
        """Say whether two calibrations of one circuit differ by more than chance allows."""
        for x, y in ((self.identical, other.identical), (self.orthogonal, other.orthogonal)):
            i, j = np.nonzero((x.rows[:, None] == y.rows) & (x.columns[:, None] == y.columns))
            gaps = abs(x.means[i] - y.means[j])
            if (gaps > _DRIFT_STDERRS * np.hypot(x.stderr[i], y.stderr[j])).any():
                return True
        return False


@storable
@dataclass(frozen=True, eq=False)
class CalibratedRound:
    """One of several rounds or runs, with the calibration of its own jobs.

    Attributes:
        blocks: Its counts.
        calibration: Its known pairs.
        pricing: Whether it priced a transport plan.
    """

    blocks: Mapping[Pairing, Block]
    calibration: Calibration
    pricing: bool

    @classmethod
    def of(
        cls, blocks: Mapping[Pairing, Block], calibration: Calibration, pricing: bool = False
    ) -> CalibratedRound:
        """Keep the counts alone, without each shot and each twirl."""
        counts = {pairing: Block.of(block, block.zeros) for pairing, block in blocks.items()}
        return cls(counts, calibration, pricing)
