"""Tallies from records of SWAP tests that were taken elsewhere."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray, whole
from qswap.analysis.blocks import Block
from qswap.analysis.tallies import extended
from qswap.planning.plans import Pairing, Side
from qswap.schemes.swap_data import SwapData

_LARGEST_COUNT = 1e15
# No states give a negative mean outcome. One this many standard deviations below 0 is no accident.
_INVERTED_STDERRS = 5
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Records:
    """One block's rows: the two labels as text, the outcome, and how many shots gave it."""

    first: np.ndarray
    second: np.ndarray
    outcomes: FloatArray
    counts: FloatArray

    def take(self, rows: BoolArray) -> "Records":
        """Return some of the rows."""
        return Records(self.first[rows], self.second[rows], self.outcomes[rows], self.counts[rows])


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
        ab: For tests across the ensembles, rows of (label, label, outcome), and optionally a
            count. An outcome is the ancilla's bit, or +1 for bit 0 and -1 for bit 1.
        aa: The same for tests within the first ensemble.
        bb: The same for tests within the second.
        dimension: The states' dimension, which the Wasserstein estimate can use.
        pure: Whether each label stands for one pure state.

    Returns:
        The tallies. Their `labels` are sorted as people count, with 2 before 10.

    Raises:
        ValueError: If a row is malformed, or the outcomes look inverted.

    Examples:
        >>> rows = [(10, "u", 0, 90), (10, "u", 1, 10), (2, "u", 0, 60), (2, "u", 1, 40)]
        >>> overlaps = qs.from_records(ab=rows).overlaps()
        >>> overlaps.labels
        ([2, 10], ['u'])
        >>> overlaps.value.round(2).tolist()
        [[0.2], [0.8]]
    """
    given = {Pairing.AB: ab, Pairing.AA: aa, Pairing.BB: bb}
    tables = {name: _records(name, rows) for name, rows in given.items() if rows is not None}
    if not tables:
        raise ValueError("Give the records of at least one of ab, aa and bb.")
    return tallied(tables, dimension, pure)


def tallied(tables: Mapping[Pairing, Records], dimension: int | None, pure: bool) -> SwapData:
    """Count each block's records."""
    tables = {name: _with_counts(name, records) for name, records in tables.items()}
    zero = _outcome_of_bit_0(tables)
    texts = {name: (each.first.tolist(), each.second.tolist()) for name, each in tables.items()}
    seen: tuple[set[str], set[str]] = set(), set()
    for pairing, columns_of_text in texts.items():
        for side, column in zip(pairing.pick(*seen), columns_of_text, strict=True):
            side.update(column)
    a_labels, b_labels = map(_in_order, seen)
    blocks = {}
    for pairing, records in tables.items():
        first_labels, second_labels = pairing.pick(a_labels, b_labels)
        first, second = texts[pairing]
        rows = _indices(first, first_labels)
        columns = _indices(second, second_labels)
        shots = records.counts.astype(int)
        zeros = np.where(records.outcomes == zero, shots, 0)
        blocks[pairing] = Block.of_records(pairing, rows, columns, shots, zeros)
        _check_not_inverted(pairing, blocks[pairing])
    counts = np.hstack([[b.rows, b.columns, b.shots, b.zeros] for b in blocks.values()])
    empty = SwapData(
        _side(a_labels, pure),
        _side(b_labels, pure),
        0 if dimension is None else whole("dimension", dimension, 2),
        {},
        source="records",
        runs=(int(_hash(counts)[:15], 16),),
        notes=("Any noise in these records is not corrected.",),
    )
    return extended(empty, blocks)


def _in_order(labels: set[str]) -> list[str]:
    """Sort numbers by their value, and other labels by their text and the numbers in it."""
    if all(map(_NUMBER.fullmatch, labels)):
        return sorted(labels, key=lambda label: (float(label), label))

    def key(label: str) -> tuple[list[str | int], str]:
        parts = re.split(r"(\d+)", label)
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], label

    return sorted(labels, key=key)


def _indices(column: list[str], labels: list[str]) -> IntArray:
    index = {label: place for place, label in enumerate(labels)}
    return np.fromiter(map(index.__getitem__, column), int, len(column))


def _side(texts: list[str], pure: bool) -> Side:
    """Return a side of unknown weights. Labels that are all written as integers become those."""
    labels: tuple[int | str, ...] = tuple(texts)
    if all(re.fullmatch(r"0|-?[1-9][0-9]*", text) for text in texts):
        labels = tuple(map(int, texts))
    texts = texts or [""]
    weights = np.full(len(texts), 1 / len(texts))
    return Side(weights, pure, _hash(np.array(texts)), counted=True, labels=labels or None)


def _hash(array: np.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:32]


def _records(name: str, table: Any) -> Records:
    rows = np.asarray(table, object)
    if rows.ndim != 2 or rows.shape[1] not in (3, 4) or not len(rows):
        raise ValueError(f"{name} must be rows of label, label, outcome, and optionally a count.")
    try:
        numbers = rows[:, 2:].astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: outcomes and counts must be numbers ({error}).") from None
    counts = numbers[:, 1] if rows.shape[1] == 4 else np.ones(len(rows))
    first, second = (np.array([_text(label) for label in column]) for column in rows.T[:2])
    return Records(first, second, numbers[:, 0], counts)


def _text(label: object) -> str:
    """Write a label. 3 and 3.0 are one, as when a table of numbers passes through floats."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label)


def _with_counts(name: str, records: Records) -> Records:
    """Check the counts, and drop the rows that have none."""
    counts = records.counts
    good = (counts >= 0) & (counts < _LARGEST_COUNT) & (counts == counts.round())
    if not (good.all() and counts.any()):
        raise ValueError(
            f"{name}: the count {counts[good.argmin()]:g} is no positive whole number."
        )
    return records.take(counts > 0)


def _outcome_of_bit_0(tables: Mapping[Pairing, Records]) -> int:
    """Return how the records write that the ancilla read 0: as that bit, or as the sign +1."""
    outcomes = np.concatenate([records.outcomes for records in tables.values()])
    values = set(np.unique(outcomes).tolist())
    if values == {1}:
        raise ValueError(
            "Every outcome is 1, which could be the bit 1 or the sign +1. Write 0 for +1."
        )
    if not (values <= {0, 1} or values <= {-1, 1}):
        raise ValueError(
            f"Outcomes must be all 0 and 1, or all +1 and -1, not {sorted(values)[:5]}."
        )
    return 1 if -1 in values else 0


def _check_not_inverted(name: str, block: Block) -> None:
    shots = block.shots.sum()
    if 2 * block.zeros.sum() - shots < -_INVERTED_STDERRS * np.sqrt(shots):
        raise ValueError(
            f"In {name}, the ancilla read 1 in over half the shots, which no states can cause. "
            "The outcomes look inverted: bit 0, or +1, is the one that identical states give."
        )
