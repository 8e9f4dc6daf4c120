"""Correction of pairs that met the device at different times, each by its own rounds' calibration."""

import math
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.blocks import Block
from qswap.analysis.calibration import CalibratedRound, Calibration
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Pairing

# A round's own gain is divided by only if it is this many standard errors clear of 0.
_LEAST_GAIN_STDERRS = 8


class Lines(NamedTuple):
    """The line of each pair of a block.

    Attributes:
        gain: Its rounds' gains, weighted by the shots that it had in each.
        offset: The same for their offsets.
        error_factor: How many times as uncertain those are as the line of all rounds together.
    """

    gain: FloatArray
    offset: FloatArray
    error_factor: float


def own_lines(data: Tallies, pairing: Pairing, block: Block) -> Lines | None:
    """Return the lines of a block's own rounds; None where that of all rounds has to serve."""
    if data.calibration is None or len(data.by_round) < 2:
        return None
    rounds = _rounds_of(data, pairing, block)
    if not rounds or not all(map(_is_sharp, rounds)):
        return None
    size_a = len(data.a.weights)
    width = block.columns.max() + 1
    keys = block.rows * width + block.columns
    gain, offset, shots = np.zeros((3, len(block)))
    variance = 0.0  # In units of that of one known shot.
    for each in rounds:
        own = each.blocks[pairing]
        places = np.searchsorted(keys, own.rows * width + own.columns)
        circuits = each.calibration.circuits_of(pairing, own, size_a)
        gain[places] += own.shots * each.calibration.gain[circuits]
        offset[places] += own.shots * each.calibration.offset[circuits]
        shots[places] += own.shots
        share = own.shots.sum() / block.shots.sum()
        variance += share**2 / _shots_of(each.calibration, circuits)
    if (shots != block.shots).any():  # The rounds must account for every shot.
        return None
    pooled_shots = _shots_of(data.calibration, data.calibration.circuits_of(pairing, block, size_a))
    return Lines(gain / shots, offset / shots, math.sqrt(max(1, variance * pooled_shots)))


def _shots_of(calibration: Calibration, circuits: IntArray) -> int:
    """Count the shots of identical states on some circuits."""
    return int(calibration.identical.shots[np.unique(circuits)].sum())


def _rounds_of(data: Tallies, pairing: Pairing, block: Block) -> list[CalibratedRound]:
    if any(block is priced for priced in data.pricing):
        pricing = [each for each in data.by_round if each.pricing]
        if len(pricing) != len(data.pricing):
            return []
        return [each for each, own in zip(pricing, data.pricing, strict=True) if own is block]
    return [each for each in data.by_round if not each.pricing and pairing in each.blocks]


def _is_sharp(one_round: CalibratedRound) -> bool:
    calibration = one_round.calibration
    return bool((calibration.gain > _LEAST_GAIN_STDERRS * calibration.gain_stderr).all())
