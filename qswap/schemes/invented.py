"""Outcomes that a batch of SWAP tests might give, for a forecast. No estimate is ever made of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap.ensembles.sources import Dynamic, Projection, Source
from qswap.planning.plans import PairPlan
from qswap.schemes.batch import Batch, Role, Sweep
from qswap.schemes.calibration import HELD_OUT
from qswap.schemes.labels import label_places
from qswap.schemes.scheme import StatedNoise

# States are simulated for a forecast up to this many amplitudes in all, and this many at a time.
_MOST_AMPLITUDES = 2**22
_CHUNK_AMPLITUDES = 2**20
_KNOWN_OVERLAPS = {Role.IDENTICAL: 1.0} | {role: kind.overlap for role, kind in HELD_OUT.items()}


class Invented(NamedTuple):
    """For each shot of one sweep: its outcome, its two labels, and whether those are misread."""

    outcomes: BoolArray
    labels: IntArray
    misread: BoolArray


def can_invent(sources: Sequence[Source]) -> bool:
    """Say whether all the states can be listed, and are narrow enough to simulate."""
    return all(
        not isinstance(each, Dynamic) and len(each) * 2**each.width <= _MOST_AMPLITUDES
        for each in sources
    )


def invent(
    batch: Batch,
    sources: tuple[Source, Source],
    references: Source | None,
    noise: Sequence[StatedNoise],
    rng: np.random.Generator,
) -> list[Invented]:
    """Draw each sweep's shots, as if one with an error had met maximally mixed states."""
    assert isinstance(batch.plan, PairPlan)
    return [
        _of_sweep(sweep, batch.plan, sources, references, own, rng)
        for sweep, own in zip(batch.sweeps, noise, strict=True)
    ]


def _of_sweep(
    sweep: Sweep,
    plan: PairPlan,
    sources: tuple[Source, Source],
    references: Source | None,
    noise: StatedNoise,
    rng: np.random.Generator,
) -> Invented:
    rows = sweep.rows
    labelled = any(source.label_bits for source in sources)
    # Shots of one row are alike, unless each measures its own labels.
    groups = np.repeat(np.arange(len(rows)), rows.shots if labelled else 1)
    shots = np.ones(len(groups), int) if labelled else rows.shots
    roles, entries = rows.roles[groups], rows.entries[groups]
    overlaps = np.zeros(len(groups))
    labels = np.zeros((len(groups), 2), int)
    for role, overlap in _KNOWN_OVERLAPS.items():
        overlaps[roles == role] = overlap
    start = 0
    for pairing, pairs in plan.blocks.items():
        own = np.flatnonzero((entries >= start) & (entries < start + len(pairs)))
        first, second = pairing.pick(*sources, references)
        left, labels[own, 0] = _states(first, pairs.rows[entries[own] - start], rng)
        right, labels[own, 1] = _states(second, pairs.columns[entries[own] - start], rng)
        overlaps[own] = _pair_overlaps(first, second, left, right)
        start += len(pairs)

    means = noise.gain * overlaps + (1 - noise.gain) / 2 ** sources[0].num_qubits
    zeros = rng.binomial(shots, (1 + means.clip(-1, 1)) / 2)
    counts = np.column_stack([zeros, shots - zeros]).ravel()
    outcomes = np.repeat(np.tile([False, True], len(shots)), counts)
    all_right = np.prod(1 - noise.readout_errors[label_places(sweep.circuit)])
    return Invented(outcomes, labels, rng.random(len(groups)) >= all_right)


def _states(
    source: Source, circuits: IntArray, rng: np.random.Generator
) -> tuple[IntArray, IntArray]:
    """Return the state that each of some circuits makes, and the label that it then reads."""
    if not isinstance(source, Projection):
        return circuits, np.zeros_like(circuits)
    weights = source.born_weights
    states = rng.choice(len(weights), len(circuits), p=weights / weights.sum())
    return states, source.outcomes[states]


def _pair_overlaps(first: Source, second: Source, rows: IntArray, columns: IntArray) -> FloatArray:
    """Return the overlap of each pair (rows[e], columns[e])."""
    step = max(1, _CHUNK_AMPLITUDES // max(each.purifications[0].size for each in (first, second)))
    overlaps = np.empty(len(rows))
    for start in range(0, len(rows), step):
        some = slice(start, start + step)
        left = first.purifications[rows[some]]
        right = second.purifications[columns[some]]
        products = np.einsum("erd,esd->ers", left.conj(), right)
        overlaps[some] = (abs(products) ** 2).sum((1, 2))
    return overlaps
