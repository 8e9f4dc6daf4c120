"""The outcomes of SWAP tests, which remember their labels, their design and their calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qswap._internal.arguments import FloatArray, one_of
from qswap.analysis.blocks import Block
from qswap.analysis.calibration import CalibratedRound, Calibration, Turn
from qswap.analysis.data import RunData
from qswap.planning.plans import AGAINST_REFERENCES, Design, Pairing, Side


@dataclass(frozen=True, eq=False, repr=False)
class Tallies(RunData):
    """The outcomes of SWAP tests between two ensembles, and within each.

    Attributes:
        a: The first ensemble's weights, labels and identity.
        b: The second's.
        dimension: The states' dimension; 0 if it is not known.
        blocks: The counts of some of "ab", "aa" and "bb", and of "ar" and "br" for references.
        test: The scheme's name, such as "cswap".
        pricing: For each transport plan that was measured afresh, the counts of its cells.
        calibration: What corrects the device's noise; None if nothing does.
        by_round: Where there are several rounds or runs, each one with its own calibration.
        mixes_tiles: Whether they are a sum of runs that had different tiles.
        piloted: Whether the first round was a pilot.
    """

    a: Side
    b: Side
    dimension: int
    blocks: Mapping[Pairing, Block]
    test: str = "cswap"
    pricing: tuple[Block, ...] = ()
    calibration: Calibration | None = None
    by_round: tuple[CalibratedRound, ...] = ()
    mixes_tiles: bool = False
    piloted: bool = False

    @property
    def shots(self) -> int:
        """The number of shots in all, calibration included."""
        measured = sum(int(block.shots.sum()) for block in (*self.blocks.values(), *self.pricing))
        calibrating = 0 if self.calibration is None else self.calibration.shots
        return measured + calibrating + self.other_shots

    @property
    def labels(self) -> tuple[list[int | str], list[int | str]]:
        """The label of each state of `a` and of `b`, in the order of the rows and columns."""
        a, b = (list(side.labels or range(len(side.weights))) for side in (self.a, self.b))
        return a, b

    @property
    def across(self) -> Pairing:
        """The block that compares `a` with `b`: "ab", or "aa" if they are one and only that ran."""
        is_one = bool(self.a.fingerprint) and self.a.fingerprint == self.b.fingerprint
        return Pairing.AA if is_one and list(self.blocks) == [Pairing.AA] else Pairing.AB

    def block(self, name: str) -> Block:
        """Look up one block.

        Args:
            name: "ab", "aa" or "bb"; or "ar" or "br", for an ensemble against the references.

        Returns:
            Its pairs, with their counts.

        Raises:
            ValueError: If it was not measured.
        """
        pairing = Pairing(one_of("block", name, list(Pairing)))
        if pairing not in self.blocks:
            method = "references" if pairing in AGAINST_REFERENCES else "u-statistic"
            raise ValueError(
                f"These tallies have no block {str(name)!r}, only {', '.join(self.blocks)}. "
                f'estimate_mmd measures it, with method="{method}".'
            )
        return self.blocks[pairing]

    def uncorrected(self) -> Self:
        """Set the calibration aside.

        Returns:
            Tallies whose estimates are raw: those of what the device made.
        """
        if self.calibration is None:
            return self
        return replace(
            self,
            blocks={pairing: block.raw for pairing, block in self.blocks.items()},
            pricing=tuple(block.raw for block in self.pricing),
            calibration=None,
            by_round=(),
            other_shots=self.other_shots + self.calibration.shots,
        )

    def __repr__(self) -> str:
        blocks = (f"{p}: {len(b):,} ({b.design.value})" for p, b in self.blocks.items())
        return f"<Tallies of {self.shots:,} shots from {self.source}; pairs in {', '.join(blocks)}>"

    def __add__(self, other: Tallies) -> Self:
        if not isinstance(other, Tallies):
            return NotImplemented
        _check_addable(self, other)
        total = replace(
            self,
            runs=self.runs + other.runs,
            rounds=self.rounds + other.rounds,
            tiles=self.tiles.joined(other.tiles),
            mixes_tiles=_mix_tiles(self, other),
            by_round=_with_own_calibration(self) + _with_own_calibration(other),
            other_shots=self.other_shots + other.other_shots,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
        )
        return extended(total, other.blocks, other.calibration)

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented


def _with_own_calibration(data: Tallies) -> tuple[CalibratedRound, ...]:
    """Keep a run apart within a sum, since the device may have drifted between the two."""
    if data.by_round or data.calibration is None or not data.calibration.held_out:
        return data.by_round
    return (CalibratedRound.of(data.blocks, data.calibration),)


def extended[Data: Tallies](
    data: Data, blocks: Mapping[Pairing, Block], calibration: Calibration | None = None
) -> Data:
    """Add counts to tallies, and estimate unknown weights afresh from all their labels."""
    total = dict(data.blocks)
    for pairing, block in blocks.items():
        total[pairing] = total[pairing] + block if pairing in total else block
    if calibration is None:
        calibration = data.calibration
    elif data.calibration is not None:
        calibration = data.calibration + calibration
    data = replace(data, blocks=total, calibration=calibration)
    if not (data.a.counted or data.b.counted):
        return data
    a_counts, b_counts = label_counts(data)
    return replace(data, a=_recounted(data.a, a_counts), b=_recounted(data.b, b_counts))


def without_pilot[Data: Tallies](data: Data) -> Data:
    """Set aside all shots so far. They chose the design of those to come, so they would bias them."""
    return replace(data, blocks={}, calibration=None, by_round=(), other_shots=data.shots)


def _recounted(side: Side, counts: FloatArray) -> Side:
    return replace(side, weights=counts / counts.sum()) if side.counted and counts.any() else side


def label_counts(data: Tallies) -> tuple[FloatArray, FloatArray]:
    """Return how often random shots met each state of `a`, and each of `b`."""
    counts = np.zeros(len(data.a.weights)), np.zeros(len(data.b.weights))
    for pairing, block in data.blocks.items():
        if block.design is Design.RANDOM:
            first, second = pairing.pick(*counts)
            first += np.bincount(block.rows, block.draws, len(first))
            second += np.bincount(block.columns, block.draws, len(second))
    return counts


def unread_references(data: Tallies) -> tuple[str, ...]:
    """Return a note, if there are shots against references, for a result that reads none of them."""
    unread = sum(int(data.blocks[p].shots.sum()) for p in AGAINST_REFERENCES if p in data.blocks)
    if not unread:
        return ()
    return (
        f"This reads none of the {unread:,} shots against references. To spend them all on pairs "
        'of the states, measure with method="u-statistic".',
    )


def refuse_unlabelled(use: str, *sides: Side) -> None:
    """Refuse to go past the first moment of states that have no usable label."""
    if any(side.unlabelled for side in sides):
        raise ValueError(
            f"{use} needs the same state twice, and these labels are too many ever to repeat. "
            "Only k = 1 can be measured."
        )


def refuse_adaptive(use: str, data: Tallies) -> None:
    """Refuse tallies whose outcomes chose their own shots, since those bias a pair's mean."""
    if any(block.design is Design.ADAPTIVE for block in data.blocks.values()):
        raise ValueError(
            "These pairs were chosen in rounds, for the Wasserstein distance, which would bias "
            f'{use}. Measure again, with method="plugin" or another estimate_ function.'
        )


def _check_addable(first: Tallies, second: Tallies) -> None:
    if not (_same_ensemble(first.a, second.a) and _same_ensemble(first.b, second.b)):
        raise ValueError("Only tallies of the same two ensembles, in the same order, add up.")
    for data in (first, second):
        refuse_adaptive("a sum of tallies", data)
    if _origin(first) != _origin(second):
        raise ValueError(f"Tallies of {_origin(first)} and of {_origin(second)} cannot be added.")
    if _has_drifted(first, second):
        raise ValueError(
            f"The noise of {first.source} changed between these runs, so their tallies cannot "
            "be added. Estimate from each, and average those."
        )
    if set(first.runs) & set(second.runs):
        raise ValueError(
            "These tallies share a run or a seed, so their sum would count shots twice. "
            "Give each run its own rng, and its sampler its own seed."
        )


def _has_drifted(first: Tallies, second: Tallies) -> bool:
    """Compare the calibrations of runs on the same tiles. On others they are bound to differ."""
    if first.calibration is None or second.calibration is None or _mix_tiles(first, second):
        return False
    return first.calibration.differs_from(second.calibration)


def _mix_tiles(first: Tallies, second: Tallies) -> bool:
    return first.mixes_tiles or second.mixes_tiles or first.tiles.places != second.tiles.places


def _same_ensemble(x: Side, y: Side) -> bool:
    return (x.fingerprint, x.counted, len(x.weights)) == (y.fingerprint, y.counted, len(y.weights))


def _origin(data: Tallies) -> str:
    origin = f"{data.test} tests on {data.source}"
    if data.calibration is None:
        return origin
    if not data.calibration.held_out:
        return f"{origin}, corrected without held-out pairs"
    if data.calibration.turn is Turn.NONE:
        return f"{origin}, corrected without twirls"
    return f"{origin}, corrected"
