"""From each shot's outcome to the counts of pairs, of twirls and of known overlaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qswap._internal.arguments import BoolArray, IntArray
from qswap.analysis.blocks import Block
from qswap.analysis.twirls import Twirls
from qswap.planning.plans import Design, Pairing, PairPlan
from qswap.schemes.batch import Batch, Role, Rows


def data_blocks(batch: Batch, outcomes: Sequence[BoolArray]) -> dict[Pairing, Block]:
    """Count the outcomes of each pair of the plan, given those of each sweep."""
    assert isinstance(batch.plan, PairPlan)
    ones, shots = batch.by_entry(outcomes)
    bounds = np.append(0, np.cumsum(shots))
    starts: IntArray = bounds[:-1]
    ones_by_entry: IntArray = np.add.reduceat(ones, starts, dtype=int)
    zeros = shots - ones_by_entry
    twirls = _twirls_by_entry(batch, outcomes)
    blocks = {}
    start = 0
    for pairing, pairs in batch.plan.blocks.items():
        stop = start + len(pairs)
        measured = replace(pairs, shots=shots[start:stop])
        block = Block.of(measured, zeros[start:stop], ones[bounds[start] : bounds[stop]])
        if twirls is not None:
            own = slice(*np.searchsorted(twirls.pairs, [start, stop]))
            table = Twirls(twirls.pairs[own] - start, twirls.shots[own], twirls.zeros[own])
            block = replace(block, twirls=table)
        blocks[pairing] = block
        start = stop
    return blocks


def known_block(batch: Batch, outcomes: Sequence[BoolArray], *roles: Role) -> Block | None:
    """Count each template's outcomes on some kinds of known pair; None if there are none."""
    total = None
    for sweep, own in zip(batch.sweeps, outcomes, strict=True):
        chosen = np.isin(sweep.rows.roles, roles)
        if not chosen.any():
            continue
        shots = sweep.rows.shots[chosen]
        zeros = _zeros_by_row(sweep.rows, own)[chosen]
        if (
            sweep.rows.origins is not None
        ):  # The rows of one known pair are alike, and count as one.
            _, pairs = np.unique(sweep.rows.origins[chosen], return_inverse=True)
            shots, zeros = (np.bincount(pairs, each).astype(int) for each in (shots, zeros))
        first, second, all_shots, all_zeros = np.array(
            [[*sweep.template, shots.sum(), zeros.sum()]]
        ).T
        twirls = Twirls(np.zeros(len(shots), int), shots, zeros)
        block = Block(
            Design.ALL, first, second, all_shots, np.ones(1, int), all_zeros, twirls=twirls
        )
        total = block if total is None else total + block
    return total


def _zeros_by_row(rows: Rows, outcomes: BoolArray) -> IntArray:
    return rows.shots - np.add.reduceat(outcomes, np.cumsum(rows.shots) - rows.shots, dtype=int)


def _twirls_by_entry(batch: Batch, outcomes: Sequence[BoolArray]) -> Twirls | None:
    """Return the twirls of all the plan's entries; None if no two shots share one."""
    # A row's tile is drawn as its twirl is, and counts as one.
    if not any(sweep.twirled or sweep.tiling for sweep in batch.sweeps):
        return None
    tables = [sweep.rows for sweep in batch.sweeps]
    is_data = np.concatenate([rows.roles == Role.DATA for rows in tables])
    shots = np.concatenate([rows.shots for rows in tables])[is_data]
    if shots.max() == 1:
        return None
    entries = np.concatenate([rows.entries for rows in tables])[is_data]
    zeros = np.concatenate(list(map(_zeros_by_row, tables, outcomes, strict=True)))[is_data]
    return Twirls.of(entries, shots, zeros)
