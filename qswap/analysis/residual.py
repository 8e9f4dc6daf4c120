"""How far a device departs from a straight line, as held-out pairs of known overlap measure it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis.blocks import Block
from qswap.analysis.calibration import Calibration, HeldOut, Turn

# A limit on a measured number lies this many standard errors out: the end of its 95% interval.
LIMIT_STDERRS = 2
# A departure that passes its bound by this many standard errors shows that the bound is wrong.
REFUTING_STDERRS = 4
# The preparations may cause this many times their stated share of the measured loss of gain.
_MISSTATED_FACTOR = 2
# No twirl reaches the coherent errors of one-qubit gates. Two states that are each off by an angle t
# can move an overlap together by t^2 / 2, and a calibrated gate is off by about 0.015 rad.
_UNTWIRLED_DEPARTURE = 1e-4
# The overlaps at which a departure is measured.
_OVERLAPS = (1.0, 0.0, 1 / 2)


class Departure(NamedTuple):
    """For each circuit, a family's corrected overlap less its true one, and the standard error."""

    value: FloatArray
    stderr: FloatArray


def departure(calibration: Calibration, family: HeldOut) -> Departure:
    """Correct a held-out family, and compare it with its known overlap."""
    block = calibration.held_out[family]
    overlap = family.overlap
    corrected = (block.means - calibration.offset) / calibration.gain
    of_line = np.hypot(
        overlap * calibration.identical.stderr, (1 - overlap) * calibration.orthogonal.stderr
    )
    return Departure(corrected - overlap, np.hypot(block.stderr, of_line) / calibration.gain)


def most_departure(calibration: Calibration) -> FloatArray:
    """Bound each circuit's departure by its loss of gain alone, where its errors are stochastic."""
    loss, gain = _loss_and_gain(calibration)
    if calibration.turn is Turn.WHOLE:
        # Given one state, the other is uniform at its overlap, so the mean outcome is linear
        # unless both preparations fail. That has a chance of at most the square of half their loss,
        # and then moves the overlap by up to 1/2.
        share = min(1, _MISSTATED_FACTOR * calibration.preparation_share)
        return (share * loss) ** 2 / 8 / gain + _UNTWIRLED_DEPARTURE
    return loss / gain


def _loss_and_gain(calibration: Calibration) -> tuple[FloatArray, FloatArray]:
    """Return a limit on the loss of gain, and the gain, before any scoring of bits lowered it."""
    identical, orthogonal = calibration.identical.raw, calibration.orthogonal.raw
    gain = np.maximum(identical.means - orthogonal.means, calibration.gain)
    stderr = np.hypot(identical.stderr, orthogonal.stderr)
    return (1 - gain + LIMIT_STDERRS * stderr).clip(0, 1), gain


@dataclass(frozen=True, eq=False)
class Residual:
    """What the correction may leave in an overlap, for each compiled circuit.

    Attributes:
        bounds: The departures at an overlap of 1, of 0 and of 1/2, in three rows.
        stderr: Their standard errors.
        allowances: What noise that no known pair can show may add, in two rows: to any overlap,
            and for each unit of overlap.
    """

    bounds: FloatArray
    stderr: FloatArray
    allowances: FloatArray

    @classmethod
    def none(cls) -> Residual:
        """Return that of one circuit without noise."""
        return cls(np.zeros((len(_OVERLAPS), 1)), np.zeros((len(_OVERLAPS), 1)), np.zeros((2, 1)))

    @classmethod
    def of(cls, calibration: Calibration) -> Residual:
        """Take the worst family at each overlap."""
        bounds, stderr = np.zeros((2, len(_OVERLAPS), len(calibration.gain)))
        for row, overlap in enumerate(_OVERLAPS):
            if families := [each for each in calibration.held_out if each.overlap == overlap]:
                bounds[row], stderr[row] = _bounded(calibration, families)
        if calibration.held_out and calibration.turn is Turn.NONE:
            bounds += LIMIT_STDERRS * _scatter(calibration)
        loss, gain = _loss_and_gain(calibration)
        shares = calibration.allowance, calibration.relative_allowance
        return cls(bounds, stderr, np.outer(shares, loss / gain))

    def at(self, overlaps: FloatArray, circuits: np.ndarray) -> Departure:
        """Return the bound at some overlaps, each of which ran on one of the circuits."""
        shares = shares_at(overlaps)
        bounds = (shares * self.bounds[:, circuits]).sum(0)
        return Departure(bounds, np.linalg.norm(shares * self.stderr[:, circuits], axis=0))

    def allowance_at(self, overlaps: FloatArray, circuits: np.ndarray) -> FloatArray:
        """Return the allowance at some overlaps, each of which ran on one of the circuits."""
        absolute, relative = self.allowances[:, circuits]
        return absolute + relative * overlaps.clip(0, 1)


def shares_at(overlaps: FloatArray) -> FloatArray:
    """Return how much of the departures at 1, at 0 and at 1/2 applies at each overlap, in rows."""
    x = overlaps.clip(0, 1)
    return np.array([x, 1 - x, 4 * x * (1 - x)])


def _bounded(calibration: Calibration, families: list[HeldOut]) -> Departure:
    """Return the worst departure as measured; or its bound, where that is tighter and holds."""
    values, errors = np.swapaxes([departure(calibration, each) for each in families], 0, 1)
    # All circuits end in the same comparison, so their departures are pooled, by precision. One
    # whose own is surely larger keeps that. The standard error enters the interval in its own right.
    precision = (errors**-2).sum(1, keepdims=True)
    pooled = (values / errors**2).sum(1, keepdims=True) / precision
    sizes = np.maximum(abs(pooled) - precision**-0.5, abs(values) - LIMIT_STDERRS * errors)
    size = sizes.max(0).clip(0)
    stderr = np.full(len(size), precision.min() ** -0.5)
    if calibration.turn is Turn.NONE:  # Coherent errors move an overlap, and hardly the gain.
        return Departure(size, stderr)
    bound = most_departure(calibration)
    holds = (abs(values) - REFUTING_STDERRS * errors).max(0) <= bound
    by_bound = holds & (bound < size + stderr)
    return Departure(np.where(by_bound, bound, size), np.where(by_bound, 0, stderr))


def _scatter(calibration: Calibration) -> FloatArray:
    """Return how much the corrected overlap varies from one known pair to another, by row."""
    identical = _between_states(calibration.identical)
    orthogonal = _between_states(calibration.orthogonal)
    half = _between_states(calibration.held_out[HeldOut.HALF])
    beyond_ends = (half - (identical + orthogonal) / 2).clip(0)
    return np.array([identical, orthogonal, beyond_ends]) / calibration.gain


def _between_states(block: Block) -> FloatArray:
    """Without twirls, each entry in a calibration's table of them is of one known pair."""
    if block.twirls is None:
        return np.zeros(len(block))
    return np.sqrt(block.twirls.correlations() * (1 - block.means**2))


def label_errors(calibration: Calibration) -> FloatArray:
    """Return for each circuit a limit on the chance that a shot's labels are wrong."""
    known = calibration.labels
    if known is None:
        return np.zeros(len(calibration.gain))
    return ((1 - known.means + LIMIT_STDERRS * known.stderr) / 2).clip(max=1)
