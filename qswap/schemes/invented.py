"""Outcomes that a batch of SWAP tests might give, for a forecast. No estimate is ever made of them."""

from collections.abc import Sequence

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap.ensembles.sources import Source
from qswap.schemes.batch import Batch, Role
from qswap.schemes.calibration import HELD_OUT

# States are simulated for a forecast up to this many amplitudes in all, and this many at a time.
_MOST_AMPLITUDES = 2**24
_CHUNK_AMPLITUDES = 2**20
_KNOWN_OVERLAPS = {Role.IDENTICAL: 1.0} | {role: kind.overlap for role, kind in HELD_OUT.items()}


def can_invent(sources: Sequence[Source]) -> bool:
    """Say whether a plan names each shot's states, and those are narrow enough to simulate."""
    return all(s.chosen and len(s) * 2**s.width <= _MOST_AMPLITUDES for s in sources)


def pair_overlaps(first: Source, second: Source, rows: IntArray, columns: IntArray) -> FloatArray:
    """Return the overlap of each pair (rows[e], columns[e])."""
    step = max(1, _CHUNK_AMPLITUDES >> max(first.width, second.width))
    overlaps = np.empty(len(rows))
    for start in range(0, len(rows), step):
        some = slice(start, start + step)
        left = first.purifications[rows[some]]
        right = second.purifications[columns[some]]
        products = np.einsum("erd,esd->ers", left.conj(), right)
        overlaps[some] = (abs(products) ** 2).sum((1, 2))
    return overlaps


def invented_outcomes(
    batch: Batch,
    overlaps: FloatArray,
    gains: Sequence[float],
    dimension: int,
    rng: np.random.Generator,
) -> list[BoolArray]:
    """Draw each sweep's outcomes, as if a shot with an error had met maximally mixed states."""
    outcomes = []
    for sweep, gain in zip(batch.sweeps, gains, strict=True):
        rows = sweep.rows
        own = np.where(rows.roles == Role.DATA, overlaps[rows.entries], 0.0)
        for role, overlap in _KNOWN_OVERLAPS.items():
            own[rows.roles == role] = overlap
        means = gain * own.clip(0, 1) + (1 - gain) / dimension
        zeros = rng.binomial(rows.shots, (1 + means.clip(-1, 1)) / 2)
        counts = np.column_stack([zeros, rows.shots - zeros]).ravel()
        outcomes.append(np.repeat(np.tile([False, True], len(rows)), counts))
    return outcomes
