"""What each tile's calibration shows, and which tiles would add more noise than signal.

A tile's rows fall into two folds, and each fold counts or not by the calibration of the other. So
a tile is not judged on the shots that are then kept, which would make the line look too good.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap._internal.bits import to_columns
from qswap.analysis.tiles import Tile
from qswap.schemes.batch import Batch, Role, Sweep
from qswap.schemes.scheme import Scheme

_FOLDS = 2
# A tile is judged by a limit on its gain that lies this many standard errors above it.
_LIMIT_STDERRS = 2
# A lower gain pulls a mean outcome towards that of mixed states. For one qubit, the pull is at most
# half the loss.
_PULL = 1 / 2
# Half a shot of the opposite score adds this to a sum of squared deviations, and keeps a perfect
# record from claiming to be exact.
_PRIOR_SQUARES = 2
_DROPPED = "The shots that it spoiled were dropped."
_KEPT = "Its shots could not be spared, and widen the ±. With qubits=, a new run can avoid it."
_UNCHECKED = "The tests ran on several tiles, and without a calibration nothing checked those."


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


class _RowScores(NamedTuple):
    """Each row's role, tile, fold and shots, and the sums of their scores and of their squares."""

    roles: IntArray
    tiles: IntArray
    folds: IntArray
    shots: IntArray
    sums: FloatArray
    squares: FloatArray

    def gains(self, count: int, folds: Sequence[int]) -> _Gains:
        """Measure each of `count` tiles by some of the folds."""
        value, variance = np.zeros((2, count))
        for role, sign in (Role.IDENTICAL, 1), (Role.ORTHOGONAL, -1):
            rows = (self.roles == role) & np.isin(self.folds, folds)
            shots, sums, squares = (
                np.bincount(self.tiles[rows], each[rows], count)
                for each in (self.shots, self.sums, self.squares)
            )
            means = sums / np.maximum(shots, 1)
            deviations = squares - means * sums + _PRIOR_SQUARES
            value += sign * means
            variance += np.divide(deviations, shots**2, np.full(count, np.inf), where=shots > 0)
        return _Gains(value, np.sqrt(variance))


class _Finding(NamedTuple):
    """What a round shows of one sweep's tiles: their gains, and which of its rows are worth keeping."""

    gains: _Gains
    poor_tiles: IntArray
    kept_rows: BoolArray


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
    # A pilot has so few shots a tile that good ones would often look poor.
    judging = not batch.plan.pilot
    findings = [
        _finding(scheme, *each, judging) for each in zip(batch.sweeps, bits, tiles, strict=True)
    ]
    if not any(findings):
        return Screened(batch, bits, (_UNCHECKED,))
    judged = list(zip(batch.sweeps, findings, strict=True))
    kept = [np.ones(len(s.rows), bool) if own is None else own.kept_rows for s, own in judged]
    dropping = not all(map(np.all, kept)) and scheme.can_spare(batch, kept)
    sweeps = [s if own is None else _recorded(s, own, dropping) for s, own in judged]
    outcome = _DROPPED if dropping else _KEPT
    notes = tuple(
        f"The tile on qubits {list(sweep.tiling.tiles[tile].qubits)} proved far worse than the "
        f"others. {outcome}"
        for sweep, own in judged
        if own is not None and sweep.tiling is not None
        for tile in own.poor_tiles
    )
    if dropping:
        bits = [
            BitArray(own.array[np.repeat(rows, sweep.rows.shots)], own.num_bits)
            for sweep, own, rows in zip(sweeps, bits, kept, strict=True)
        ]
        sweeps = [s.with_rows(s.rows.take(rows)) for s, rows in zip(sweeps, kept, strict=True)]
    return Screened(batch.with_sweeps(sweeps), bits, notes)


def _finding(
    scheme: Scheme[Any], sweep: Sweep, bits: BitArray, tiles: IntArray | None, judging: bool
) -> _Finding | None:
    """Measure a sweep's tiles, and maybe judge them; None if it has none, or no calibration."""
    rows = sweep.rows
    if sweep.tiling is None or tiles is None or Role.IDENTICAL not in rows.roles:
        return None
    scores = scheme.gain_scores(to_columns(bits))
    if scores is None:
        return None
    starts = np.cumsum(rows.shots) - rows.shots
    sums, squares = (np.add.reduceat(each, starts) for each in (scores, scores**2))
    table = _RowScores(rows.roles, tiles, _folds(rows.roles, tiles), rows.shots, sums, squares)
    count = len(sweep.tiling.tiles)
    unit = float(rows.shots.mean())
    is_poor = np.array([_poor(table.gains(count, [1 - fold]), unit) for fold in range(_FOLDS)])
    kept = ~(judging & is_poor[table.folds, tiles])
    return _Finding(table.gains(count, range(_FOLDS)), np.unique(tiles[~kept]), kept)


def _recorded(sweep: Sweep, finding: _Finding, dropping: bool) -> Sweep:
    """Return a sweep whose tiles hold what a round has shown of them."""
    assert sweep.tiling is not None
    tiles = []
    gains = zip(sweep.tiling.tiles, *(each.tolist() for each in finding.gains), strict=True)
    for index, (tile, gain, stderr) in enumerate(gains):
        if (
            index in finding.poor_tiles
        ):  # It may have failed only now, so earlier rounds say nothing.
            tile = replace(tile, gain=None, stderr=None, poor=True, dropped=dropping)
        tiles.append(_pooled(tile, gain, stderr))
    tiling = replace(sweep.tiling, tiles=replace(sweep.tiling.tiles, tiles=tuple(tiles)))
    return replace(sweep, tiling=tiling)


def _pooled(tile: Tile, gain: float, stderr: float) -> Tile:
    """Combine a tile's gain so far with one more measurement, each by its precision."""
    if math.isinf(stderr):
        return tile
    if tile.gain is None or tile.stderr is None:
        return replace(tile, gain=gain, stderr=stderr)
    share = tile.stderr**2 / (tile.stderr**2 + stderr**2)
    return replace(tile, gain=tile.gain + share * (gain - tile.gain), stderr=stderr * share**0.5)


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
    # Information is signal^2 / variance, so a tile of relative gain g and relative variance v adds
    # to it if 2 g > v. All shots of a row share the tile's offset from the others, which raises v.
    variance = 1 + unit * (_PULL * loss) ** 2
    return (loss > 0) & (2 * (usual - loss) < usual * variance)
