"""Many tests in one execution: from a batch's rows to wide ones, and from their bits back.

Each row is seated on a random tile of a random wide row, and so are those of the calibration. A
tile's faults and its neighbours' crosstalk are then noise that varies from row to row, as a twirl's
does: the line corrects its mean, and its scatter enters the error bar. The same holds for what
strikes whole executions. Data and calibration are random shares of the very same seats, so the part
that is common to all seats cancels between them, and the rest is scatter between rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import IntArray
from qswap._internal.bits import from_columns, to_columns
from qswap.schemes.batch import NO_ENTRY, SPARE, Batch, Rows, Seating, Sweep


def in_single_units(batch: Batch) -> Batch:
    """Cut every row but a witness's into rows of one unit, so that a pair can meet many tiles."""
    unit = batch.plan.unit
    sweeps = []
    for sweep in batch.sweeps:
        rows = sweep.rows
        if not sweep.is_witness and (rows.shots != unit).any():
            origins = np.repeat(np.arange(len(rows)), rows.shots // unit)
            rows = replace(rows.take(origins), shots=np.full(len(origins), unit), origins=origins)
        sweeps.append(sweep.with_rows(rows))
    return batch.with_sweeps(sweeps)


def packed(batch: Batch, rng: np.random.Generator) -> Batch:
    """Seat the rows of each sweep that has tiles, which are all of one unit, in wide rows."""
    return batch.with_sweeps([s if s.tiling is None else _packed(s, rng) for s in batch.sweeps])


def _packed(sweep: Sweep, rng: np.random.Generator) -> Sweep:
    assert sweep.tiling is not None
    tests = sweep.rows
    seats = _seats(tests.roles, sweep.tiling.in_use, len(sweep.tiling.tiles), rng)
    # A spare seat repeats some test, so that all seats are under the same load.
    filled = np.where(seats == SPARE, rng.integers(len(tests), size=seats.shape), seats)
    rows = Rows.of_data(
        values=tests.values[filled].reshape(len(seats), -1),
        shots=np.full(len(seats), tests.shots[0]),
        entries=np.full(len(seats), NO_ENTRY),
    )
    without_values = sweep.with_rows(replace(tests, values=np.zeros((len(tests), 0))))
    seating = Seating(without_values, seats)
    tiling = sweep.tiling
    return Sweep(tiling.circuit, rows, method=sweep.method, tiling=tiling, seating=seating)


def _seats(roles: IntArray, in_use: IntArray, tiles: int, rng: np.random.Generator) -> IntArray:
    """Deal the rows of each role evenly to the tiles, and shuffle those of each tile."""
    order = np.lexsort([rng.random(len(roles)), roles])
    dealt = np.append(order, np.full(-len(order) % len(in_use), SPARE)).reshape(-1, len(in_use))
    seats = np.full((len(dealt), tiles), SPARE)
    seats[:, rng.permutation(in_use)] = rng.permuted(dealt, axis=0)
    return seats


def unpacked(batch: Batch) -> Batch:
    """Return a batch's tests as they were before they were packed, but for their parameters."""
    return batch.with_sweeps([sweep.unpacked for sweep in batch.sweeps])


def unpacked_bits(batch: Batch, bits: Sequence[BitArray]) -> list[BitArray]:
    """Return the shots of each sweep of `unpacked(batch)`, row after row."""
    return [_of_tests(sweep, own) for sweep, own in zip(batch.sweeps, bits, strict=True)]


def _of_tests(sweep: Sweep, bits: BitArray) -> BitArray:
    if sweep.seating is None:
        return bits
    wide_rows, tiles = sweep.seating.rows_and_tiles
    by_tile = to_columns(bits).reshape(bits.num_shots, sweep.seating.seats.shape[1], -1)
    shots = sweep.rows.shots[wide_rows]
    wide_starts = (np.cumsum(sweep.rows.shots) - sweep.rows.shots)[wide_rows]
    moves = wide_starts - (np.cumsum(shots) - shots)
    executions = np.arange(shots.sum()) + np.repeat(moves, shots)
    return from_columns(by_tile[executions, np.repeat(tiles, shots)])
