"""The shots of single copies."""

from dataclasses import dataclass

from qswap._internal.arguments import BoolArray
from qswap.analysis.data import RunData
from qswap.planning.plans import Settings


@dataclass(frozen=True, eq=False)
class Snapshots:
    """One ensemble's shots: what each measured, and its bits, with qubit i in column i."""

    settings: Settings
    bits: BoolArray


@dataclass(frozen=True, eq=False, repr=False)
class Copies(RunData):
    """The shots of a run on single copies.

    Attributes:
        sides: Those of each ensemble.
    """

    sides: tuple[Snapshots, ...] = ()

    @property
    def shots(self) -> int:
        """The number of shots in all."""
        return sum(len(side.bits) for side in self.sides) + self.other_shots

    def __repr__(self) -> str:
        return f"<Single copies: {self.shots:,} shots from {self.source}>"
