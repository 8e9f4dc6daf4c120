"""Tallies in which each ball of close states has one label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qswap._internal.arguments import IntArray
from qswap.analysis.estimate import Data
from qswap.analysis.tallies import Block, Side


def grouped(data: Data, balls: Sequence[tuple[IntArray, float]]) -> Data:
    """Merge labels, given for each side its states' balls and their radius.

    A random shot of two balls meets a random state of each, so a ball acts as one mixed state.
    """
    labels, sides = {}, {}
    for letter, (own, radius) in zip("ab", balls, strict=True):
        side: Side = getattr(data, letter)
        if len(own) != len(side.weights):
            raise ValueError(
                f"{letter} has {len(side.weights):,} states, and its balls {len(own):,}."
            )
        name, weights = (
            f"{side.fingerprint} in balls {hash(tuple(own.tolist()))}",
            np.bincount(own, side.weights),
        )
        labels[letter], sides[letter] = (
            own,
            replace(side, weights=weights, pure=False, fingerprint=name, radius=radius),
        )
    blocks = dict(data.blocks)
    for name in blocks.keys() - {"same", "apart"}:
        if (block := blocks[name]).design != "random":
            raise ValueError('Only random pairs can be grouped. Measure with access="random".')
        rows, columns = labels[name[-2]][block.rows], labels[name[-1]][block.columns]
        blocks[name] = Block.of_records(name[-2:], rows, columns, block.shots, block.zeros)
    structures = data.structures
    if structures is not None:
        parts = np.split(structures, [len(data.a.weights)])
        if any(np.ptp(part) for part in parts):
            raise ValueError(
                "States on unlike circuits have unlike noise, so they cannot be grouped."
            )
        structures = np.repeat(
            [part[0] for part in parts], [len(s.weights) for s in sides.values()]
        )
    return replace(data, a=sides["a"], b=sides["b"], blocks=blocks, structures=structures)
