"""What each tile's calibration shows, and which tiles would add more noise than signal.

A tile's rows fall into two folds, and each fold counts or not by the calibration of the other. So
no shot decides whether it is itself kept, and the choice biases neither the data nor the line.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap._internal.bits import to_columns
from qswap.schemes.batch import Batch, Role, Sweep
from qswap.schemes.scheme import Scheme

_FOLDS = 2
# A tile is judged by a limit on its gain that lies this many standard errors above it.
_LIMIT_STDERRS = 3
# A lower gain pulls a mean outcome towards that of mixed states. For one qubit, the pull is at most
# half the loss.
_PULL = 1 / 2


class Screened(NamedTuple):
    """A round without the shots of its poor tiles.

    Attributes:
        batch: The rows that count. Its tilings hold what was measured.
        bits: Their shots.
        notes: What a reader should know of that.
    """

    batch: Batch
    bits: Sequence[BitArray]
    notes: tuple[str, ...]


class _Gains(NamedTuple):
    """Each tile's gain, and its standard error. That is infinite where it has no known pair."""

    value: FloatArray
    stderr: FloatArray


class _Calibrated(NamedTuple):
    """Each row of a sweep: its role, its tile, its fold, its shots, and the sum of their signs."""

    roles: IntArray
    tiles: IntArray
    folds: IntArray
    shots: IntArray
    sums: FloatArray

    def gains(self, count: int, folds: Sequence[int]) -> _Gains:
        """Measure each of `count` tiles by some of the folds."""
        value, variance = np.zeros((2, count))
        for role, sign in (Role.IDENTICAL, 1), (Role.ORTHOGONAL, -1):
            rows = (self.roles == role) & np.isin(self.folds, folds)
            shots = np.bincount(self.tiles[rows], self.shots[rows], count)
            sums = np.bincount(self.tiles[rows], self.sums[rows], count)
            value += sign * sums / np.maximum(shots, 1)
            # One more shot, of mean 0, keeps a perfect record from claiming to be exact.
            of_a_shot = 1 - (sums / (shots + 1)) ** 2
            variance += np.divide(of_a_shot, shots, np.full(count, np.inf), where=shots > 0)
        return _Gains(value, np.sqrt(variance))


def screened(
    scheme: Scheme[Any], batch: Batch, bits: Sequence[BitArray], tiles: Sequence[IntArray | None]
) -> Screened:
    """Leave out the rows of poor tiles, if the scheme can do without them.

    Args:
        scheme: What reads the bits.
        batch: The tests, unpacked.
        bits: Each sweep's shots, without the flips of their twirls.
        tiles: For each sweep, the tile of each row; None if it was not packed.

    Returns:
        The rest of the round.
    """
    judged = [_judged(scheme, *each) for each in zip(batch.sweeps, bits, tiles, strict=True)]
    sweeps, kept = zip(*judged, strict=True)
    batch = batch.with_sweeps(sweeps)
    poor = [
        sweep.tiling.tiles[tile].name
        for sweep, own, rows in zip(sweeps, tiles, kept, strict=True)
        if sweep.tiling is not None and own is not None
        for tile in np.unique(own[~rows])
    ]
    if not poor:
        return Screened(batch, bits, ())
    finding = f"Qubits {' and '.join(poor)} proved far worse than the other tiles"
    if not scheme.can_spare(batch, kept):
        note = (
            f"{finding}. Their shots could not be spared; the correction and the ± allow for them."
        )
        return Screened(batch, bits, (note,))
    rest = [s.with_rows(s.rows.take(rows)) for s, rows in zip(sweeps, kept, strict=True)]
    rest_bits = [
        BitArray(own.array[np.repeat(rows, sweep.rows.shots)], own.num_bits)
        for sweep, own, rows in zip(sweeps, bits, kept, strict=True)
    ]
    return Screened(batch.with_sweeps(rest), rest_bits, (f"{finding}, and were dropped.",))


def _judged(
    scheme: Scheme[Any], sweep: Sweep, bits: BitArray, tiles: IntArray | None
) -> tuple[Sweep, BoolArray]:
    """Return a sweep with what its tiles measured, and which of its rows are worth keeping."""
    rows = sweep.rows
    if sweep.tiling is None or tiles is None or Role.IDENTICAL not in rows.roles:
        return sweep, np.ones(len(rows), bool)
    signs = scheme.signs(to_columns(bits))
    sums = np.add.reduceat(signs, np.cumsum(rows.shots) - rows.shots)
    calibrated = _Calibrated(rows.roles, tiles, _folds(rows.roles, tiles), rows.shots, sums)
    count = len(sweep.tiling.tiles)
    unit = float(rows.shots.mean())
    is_poor = np.array([_poor(calibrated.gains(count, [1 - fold]), unit) for fold in range(_FOLDS)])
    gains = calibrated.gains(count, range(_FOLDS))
    measured = list(sweep.tiling.tiles)
    for index, tile in enumerate(measured):
        if gains.stderr[index] < (tile.stderr or np.inf):
            tile = replace(tile, gain=float(gains.value[index]), stderr=float(gains.stderr[index]))
        measured[index] = replace(tile, dropped=tile.dropped or bool(is_poor[:, index].any()))
    tiling = replace(sweep.tiling, tiles=replace(sweep.tiling.tiles, tiles=tuple(measured)))
    return replace(sweep, tiling=tiling), ~is_poor[calibrated.folds, tiles]


def _folds(roles: IntArray, tiles: IntArray) -> IntArray:
    """Deal the rows of each tile and role to the folds in turn."""
    folds = np.empty(len(roles), int)
    folds[np.lexsort([roles, tiles])] = np.arange(len(roles)) % _FOLDS
    return folds


def _poor(gains: _Gains, unit: float) -> BoolArray:
    """Say which tiles surely lower the information of the whole, with rows of `unit` shots."""
    is_measured = np.isfinite(gains.stderr)
    usual = float(np.median(gains.value[is_measured])) if is_measured.any() else 0.0
    loss = (usual - gains.value - _LIMIT_STDERRS * gains.stderr).clip(0)
    # Information is signal^2 / variance, so a tile helps if twice its share of the signal passes
    # its share of the variance. To that of its shots, it adds the gap between its rows and others.
    variance = 1 + unit * (_PULL * loss) ** 2
    return (loss > 0) & (2 * (usual - loss) < usual * variance)
