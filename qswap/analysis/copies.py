"""The shots of single copies."""

from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap.analysis.copy_noise import KnownCopies
from qswap.analysis.data import RunData
from qswap.planning.plans import Settings


@dataclass(frozen=True, eq=False)
class Snapshots:
    """One ensemble's shots.

    Attributes:
        settings: What each measured.
        bits: What it read, with qubit i in column i.
        known: The calibration of each compiled circuit, if noise is corrected.
        circuits: Then, which of those each shot ran on.
    """

    settings: Settings
    bits: BoolArray
    known: tuple[KnownCopies, ...] = ()
    circuits: IntArray | None = None

    def signs(self, gain_shift: float = 0, offset_shift: float = 0) -> FloatArray:
        """Return each qubit's outcome, corrected by a line that is some standard errors off."""
        if self.circuits is None:
            return np.where(self.bits, -1.0, 1.0)
        signs = np.empty(self.bits.shape)
        for index, known in enumerate(self.known):
            shots = self.circuits == index
            signs[shots] = known.signs(self.bits[shots], gain_shift, offset_shift)
        return signs

    def uncorrected(self) -> Snapshots:
        """Set the calibration aside."""
        return Snapshots(self.settings, self.bits)


@dataclass(frozen=True, eq=False, repr=False)
class Copies(RunData):
    """The shots of a run on single copies.

    Attributes:
        sides: Those of each ensemble.
    """

    sides: tuple[Snapshots, ...] = ()

    @property
    def shots(self) -> int:
        """The number of shots in all, calibration included."""
        known = sum(len(each.bits) for side in self.sides for each in side.known)
        return sum(len(side.bits) for side in self.sides) + known + self.other_shots

    def __repr__(self) -> str:
        return f"<Single copies: {self.shots:,} shots from {self.source}>"
