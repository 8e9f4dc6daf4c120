"""Tallies from records of SWAP tests that were taken elsewhere."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from qswap._internal.arguments import IntArray, whole
from qswap.analysis.tallies import Block, Side
from qswap.swap.data import SwapData


def from_records(
    ab: Any = None,
    aa: Any = None,
    bb: Any = None,
    *,
    dimension: int | None = None,
    pure: bool = True,
) -> SwapData:
    """Tally tests in which each shot met two states drawn by weights that need not be known.

    Args:
        ab, aa, bb: for tests across the ensembles and within each, rows of (label, label, outcome),
            and optionally a count. An outcome is the ancilla's bit, or +1 for bit 0 and -1 for 1.
        dimension: the states' dimension, which the Wasserstein estimate can use.
        pure: whether each label stands for one pure state.
    """
    tables = {n: _columns(n, t) for n, t in (("ab", ab), ("aa", aa), ("bb", bb)) if t is not None}
    if not tables:
        raise ValueError("Give the records of at least one of ab, aa and bb.")
    return from_columns(tables, dimension, pure)


def from_columns(
    tables: Mapping[str, list[np.ndarray]], dimension: int | None, pure: bool
) -> SwapData:
    """Tally each block's four columns: two of labels as text, the outcomes and the counts."""
    tables = {name: _counted(name, columns) for name, columns in tables.items()}
    zeros, sides, index = _zeros(tables), [], dict[tuple[str, int], IntArray]()
    for letter in "ab":
        places = [(name, i) for name in tables for i in (0, 1) if name[i] == letter]
        columns = {place: tables[place[0]][place[1]].tolist() for place in places}
        names = sorted(set().union(*columns.values())) or [""]
        numbers = {label: number for number, label in enumerate(names)}
        index |= {
            place: np.array([numbers[x] for x in column]) for place, column in columns.items()
        }
        sides.append(
            Side(np.full(len(names), 1 / len(names)), pure, _hash(np.array(names)), counted=True)
        )
    blocks = {
        name: Block.of_records(
            name, index[name, 0], index[name, 1], table[3], table[3] * zeros[name]
        )
        for name, table in tables.items()
    }
    for name, block in blocks.items():
        if 2 * block.zeros.sum() - (shots := block.shots.sum()) < -5 * np.sqrt(shots):
            raise ValueError(
                f"In {name}, the ancilla read 1 in over half the shots, which no states can cause. "
                "The outcomes look inverted: bit 0, or +1, is the one that identical states give."
            )
    run = int(
        _hash(np.concatenate([[b.rows, b.columns, b.shots, b.zeros] for b in blocks.values()], 1))[
            :15
        ],
        16,
    )
    size = 0 if dimension is None else whole("dimension", dimension, 2)
    note = "Any noise in these records is not corrected."
    return SwapData(sides[0], sides[1], size, blocks, "records", (run,), notes=(note,)).recounted()


def _hash(array: np.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:32]


def _columns(name: str, table: Any) -> list[np.ndarray]:
    rows = np.asarray(table, object)
    if rows.ndim != 2 or rows.shape[1] not in (3, 4) or not len(rows):
        raise ValueError(f"{name} must be rows of label, label, outcome, and optionally a count.")
    try:
        numbers = rows[:, 2:].astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: outcomes and counts must be numbers ({error}).") from None
    counts = numbers[:, 1] if rows.shape[1] == 4 else np.ones(len(rows))
    # 3 and 3.0 are one label, as when a table of numbers passes through floats.
    labels = [
        [str(int(x) if isinstance(x, float) and x.is_integer() else x) for x in c]
        for c in rows.T[:2]
    ]
    return [*np.array(labels), numbers[:, 0], counts]


def _counted(name: str, columns: list[np.ndarray]) -> list[np.ndarray]:
    """Check the counts, and drop the rows that have none."""
    counts = columns[3].astype(float)
    good = (counts >= 0) & (counts < 1e15) & (counts == counts.round())
    if not (good.all() and counts.any()):
        raise ValueError(
            f"{name}: the count {counts[good.argmin()]:g} is no positive whole number."
        )
    return [column[counts > 0] for column in (*columns[:3], counts.astype(int))]


def _zeros(tables: Mapping[str, list[np.ndarray]]) -> dict[str, IntArray]:
    """Return which rows had the ancilla in 0."""
    values = set(np.unique(np.concatenate([table[2] for table in tables.values()])).tolist())
    if values == {1}:
        raise ValueError(
            "Every outcome is 1, which could be the bit 1 or the sign +1. Write 0 for +1."
        )
    if not (values <= {0, 1} or values <= {-1, 1}):
        raise ValueError(
            f"Outcomes must be all 0 and 1, or all +1 and -1, not {sorted(values)[:5]}."
        )
    return {name: table[2] == (1 if -1 in values else 0) for name, table in tables.items()}
