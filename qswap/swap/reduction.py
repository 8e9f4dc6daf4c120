"""From the bits of one round to blocks of tallies."""

from collections.abc import Mapping, Sequence

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap._internal.bits import to_columns
from qswap.analysis.tallies import RAW, Block, Pairs
from qswap.circuits.swap import outcomes
from qswap.ensembles.ensemble import Ensemble
from qswap.execution.folder import Round
from qswap.swap import labels

FIELDS = ("rows", "columns", "shots", "draws")


def reduce_round(
    plan: Round, results: Sequence[BitArray], ensembles: Mapping[str, Ensemble], test: str
) -> dict[str, Block]:
    """Return a round's blocks. Its requests are those of data, and then two of calibration for each."""
    notes = plan.notes
    pairs = {
        name: Pairs(design, *(notes[f"{name}.{field}"] for field in FIELDS))
        for name, design in notes["blocks"].tolist()
    }
    if not results:
        return {name: each.measured(notes[f"{name}.zeros"]) for name, each in pairs.items()}
    columns, count = list(map(to_columns, results)), len(notes["skeletons"])
    shots = np.concatenate([each.shots for each in pairs.values()])
    ends = np.cumsum([each.shots.sum() for each in pairs.values()])[:-1]

    def by_block(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
        return np.split(_sorted_by_pair(np.concatenate(parts[:count]), shots, notes["order"]), ends)

    found = None
    if any(side.label_bits for side in ensembles.values()):
        found = by_block(
            [
                labels.read(r.circuit, x)
                for r, x in zip(plan.requests[:count], columns, strict=False)
            ]
        )

    def tallied(ones: Sequence[BoolArray]) -> dict[str, Block]:
        blocks = {}
        for index, ((name, each), own) in enumerate(
            zip(pairs.items(), by_block(ones), strict=True)
        ):
            counts = np.add.reduceat(own, np.cumsum(each.shots) - each.shots, dtype=int)
            blocks[name] = each.measured(each.shots - counts, own)
            if found:
                sides = [ensembles[letter] for letter in name]
                blocks[name] = labels.relabelled(name, blocks[name], found[index], sides)
        return blocks

    ones = [outcomes(each, test, ensembles["a"].num_qubits) for each in columns]
    blocks = tallied(ones)
    if "readout" in notes:
        rng, errors = np.random.default_rng(notes["dice"]), notes["readout"]
        errors = np.vstack([errors, np.repeat(errors, 2, axis=0)])
        ones = [_unread(x, own, rng) for x, own in zip(columns, errors, strict=False)]
        blocks = tallied(ones) | {RAW + name: block for name, block in blocks.items()}
    if len(ones) > count:
        for name, some in (("same", ones[count::2]), ("apart", ones[count + 1 :: 2])):
            sizes, counts = np.array([(len(x), x.sum()) for x in some]).T
            first, second = notes["skeletons"].T
            blocks[name] = Block("all", first, second, sizes, np.ones_like(sizes), sizes - counts)
    return blocks


def _unread(bits: BoolArray, errors: FloatArray, rng: np.random.Generator) -> BoolArray:
    """Return outcomes of the Bell test whose mean is linear in the overlap, despite readout errors.

    A pair of qubits gives (1 + Z1 + Z2 - Z1 Z2) / 2, and readout shrinks each term by another
    factor. So each Z is stretched back, and a coin with the product as its mean gives the outcome.
    """
    stretches = (1 / (1 - 2 * errors.clip(0, 0.1))).reshape(2, -1)
    means = np.ones(len(bits))
    for qubit, stretch in enumerate(stretches.T):
        first, second = np.outer(stretch, [1, -1])
        table = 1 + first[:, None] + second - np.outer(first, second)
        means *= (table / abs(table).max())[
            bits[:, qubit] * 1, bits[:, qubit + stretches.shape[1]] * 1
        ]
    return rng.uniform(-1, 1, len(bits)) > means


def _sorted_by_pair(bits: np.ndarray, shots: IntArray, order: IntArray) -> np.ndarray:
    """Rearrange the shots of the pairs `order`, one pair after another, into the pairs' own order."""
    starts = np.empty(len(shots), int)
    starts[order] = np.cumsum(shots[order]) - shots[order]
    return bits[np.repeat(starts - (np.cumsum(shots) - shots), shots) + np.arange(len(bits))]
