"""Tallies in which each ball of close states has one label."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qswap.analysis.blocks import Block
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Design, Pairing, Side

if TYPE_CHECKING:
    from qswap.exact.balls import Balls

UNLIKE_CIRCUITS = "States on unlike circuits have unlike noise, so they cannot be grouped."


def grouped[Data: Tallies](data: Data, first: Balls, second: Balls) -> Data:
    """Merge labels. A random shot meets a random state of a ball, so that acts as a mixed state."""
    a = _grouped_side("a", data.a, first)
    b = _grouped_side("b", data.b, second)
    blocks = {
        pairing: _grouped_block(pairing, block, *pairing.pick(first, second))
        for pairing, block in data.blocks.items()
    }
    calibration = data.calibration
    if calibration is not None:
        by_side = np.split(calibration.skeletons, [len(data.a.weights)])
        if any(np.ptp(skeletons) for skeletons in by_side):
            raise ValueError(UNLIKE_CIRCUITS)
        skeletons = np.repeat([by_side[0][0], by_side[1][0]], [len(a.weights), len(b.weights)])
        calibration = replace(calibration, skeletons=skeletons)
    return replace(data, a=a, b=b, blocks=blocks, calibration=calibration, by_round=())


def _grouped_side(letter: str, side: Side, balls: Balls) -> Side:
    if len(balls.labels) != len(side.weights):
        raise ValueError(
            f"{letter} has {len(side.weights):,} states, and its balls {len(balls.labels):,}."
        )
    return replace(
        side,
        weights=np.bincount(balls.labels, side.weights),
        pure=False,
        fingerprint=f"{side.fingerprint} in balls {hash(tuple(balls.labels.tolist()))}",
        radius=balls.radius,
        labels=None,
    )


def _grouped_block(pairing: Pairing, block: Block, first: Balls, second: Balls) -> Block:
    if block.design is not Design.RANDOM:
        raise ValueError('Only random pairs can be grouped. Measure with access="random".')
    rows = first.labels[block.rows]
    columns = second.labels[block.columns]
    merged = replace(block, bits=None).renamed(pairing, rows, columns)
    if block.as_read is None:
        return merged
    return replace(merged, as_read=_grouped_block(pairing, block.as_read, first, second))
