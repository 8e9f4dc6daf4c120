"""The shots of a run on single copies."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap._internal.values import storable
from qswap.analysis.copy_noise import KnownCopies, gain_stderr, joined
from qswap.analysis.data import RunData
from qswap.analysis.noise import NoiseError, may_reach_least_gain, usable_margin
from qswap.analysis.snapshots.correction import Correction
from qswap.analysis.snapshots.shots import Planned, Shots, distinct_rows
from qswap.analysis.tiles import NO_TILES
from qswap.planning.plans import Settings, Side


@storable
@dataclass(frozen=True, eq=False)
class Snapshots:
    """One ensemble's shots.

    Attributes:
        side: What was known of the ensemble before any shot.
        settings: What each shot measured. Where labels are measured, its state is its label.
        bits: What it read, with qubit i in column i.
        circuits: The skeleton of each circuit.
        known: The calibration of each skeleton, if noise is corrected.
        draws: How often a state was drawn by weight; 0 if the states were chosen.
        chances: If only some states were chosen, each one's chance to be in one half of the shots.
    """

    side: Side
    settings: Settings
    bits: BoolArray
    circuits: IntArray
    known: Mapping[int, KnownCopies] = field(default_factory=dict)
    draws: int = 0
    chances: FloatArray | None = None

    @classmethod
    def none(cls, side: Side, num_qubits: int, circuits: IntArray) -> Snapshots:
        """Return no shots of an ensemble."""
        nothing = np.zeros(0, int)
        settings = Settings(nothing, np.zeros((0, num_qubits), np.uint8), nothing)
        return cls(side, settings, np.zeros((0, num_qubits), bool), circuits)

    def __add__(self, later: Snapshots) -> Snapshots:
        if not len(self.bits):
            return later
        # An even step keeps each of the later sets in its half.
        step = (self.settings.parts.max() // 2 + 1) * 2
        settings = Settings(
            np.append(self.settings.states, later.settings.states),
            np.vstack([self.settings.bases, later.settings.bases]),
            np.append(self.settings.parts, later.settings.parts + step),
        )
        known = dict(self.known)
        for circuit, own in later.known.items():
            known[circuit] = known[circuit] + own if circuit in known else own
        chances = None
        if self.chances is not None and later.chances is not None:
            chances = 1 - (1 - self.chances) * (1 - later.chances)
        bits = np.vstack([self.bits, later.bits])
        return Snapshots(
            self.side, settings, bits, self.circuits, known, self.draws + later.draws, chances
        )

    @property
    def kind(self) -> Hashable:
        """What two sets of shots must share, to be added."""
        side = self.side
        twirls = frozenset(each.twirled for each in self.known.values())
        return (
            side.fingerprint,
            side.weights.tobytes(),
            side.counted,
            side.pure,
            not self.draws,
            twirls,
        )

    @property
    def counted_side(self) -> Side:
        """The ensemble, with any unknown weights counted from the labels."""
        if not (self.side.counted and len(self.bits)):
            return self.side
        counts = np.bincount(self.settings.states, minlength=len(self.side.weights))
        return replace(self.side, weights=counts / counts.sum())

    def correction(self) -> Correction | None:
        """Return what undoes the device's noise; None if nothing is to."""
        if not self.known:
            return None
        skeletons = sorted(self.known)
        corrections = [self.known[each].correction(self.bits.shape[1]) for each in skeletons]
        return joined(corrections, np.searchsorted(skeletons, self.circuits))


@dataclass(frozen=True, eq=False, repr=False)
class Copies(RunData):
    """The shots of a run on single copies.

    Attributes:
        sides: Those of each ensemble.
        dimension: The states' dimension.
    """

    sides: tuple[Snapshots, ...] = ()
    dimension: int = 0

    @property
    def shots(self) -> int:
        """The number of shots in all, calibration included."""
        known = sum(len(each.bits) for side in self.sides for each in side.known.values())
        return sum(len(side.bits) for side in self.sides) + known + self.other_shots

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Copies):
            return NotImplemented
        if set(self.runs) & set(other.runs):
            raise ValueError("These hold the same shots. Give each run its own rng.")
        if [each.kind for each in self.sides] != [each.kind for each in other.sides]:
            raise ValueError(
                "Only single copies of the same ensembles add, with the same access and correction."
            )
        return replace(
            self,
            sides=tuple(x + y for x, y in zip(self.sides, other.sides, strict=True)),
            source=" and ".join(dict.fromkeys([self.source, other.source])),
            runs=self.runs + other.runs,
            rounds=self.rounds + other.rounds,
            other_shots=self.other_shots + other.other_shots,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
            tiles=NO_TILES,
            folder=None,
        )

    def __repr__(self) -> str:
        return f"<Single copies: {self.shots:,} shots from {self.source}>"


def shots_of(copies: Copies, index: int, mean_state: bool = False) -> Shots:
    """Return one ensemble's snapshots as estimators take them; maybe only to find their mean state."""
    if index >= len(copies.sides):
        raise ValueError("These single copies are of one ensemble, and this takes two.")
    own = copies.sides[index]
    if not own.settings.parts.any():  # The classical limit has no sets.
        raise ValueError('These copies are all in the Z basis. Measure with test="shadow".')
    examples, settings = distinct_rows(own.settings.bases, 3)
    shots = Shots(
        side=own.counted_side,
        states=own.settings.states,
        settings=settings,
        axes=np.eye(3)[own.settings.bases[examples]],
        bits=own.bits,
        changes=np.zeros(0, bool),
        correction=own.correction(),
        planned=Planned(own.settings.parts, own.draws, own.chances),
    )
    if mean_state:
        shots = shots.for_mean_state()
    if shots.correction is not None:
        _check_usable(copies, shots.correction)
    return shots


def may_become_usable(copies: Copies) -> bool:
    """Say whether more shots could still show every gain to be enough."""
    corrections = [each for side in copies.sides if (each := side.correction()) is not None]
    return all(may_reach_least_gain(each.gains, gain_stderr(each)) for each in corrections)


def _check_usable(copies: Copies, correction: Correction) -> None:
    if usable_margin(correction.gains, gain_stderr(correction)).min() <= 0:
        raise NoiseError(
            f"{copies.source} cannot tell 0 from 1 with these circuits and shots: a gain is "
            f"{correction.gains.min():.2f}. Use shallower states, another device, or more shots.",
            copies,
        )
