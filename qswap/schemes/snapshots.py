"""Snapshots that were taken elsewhere, from arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal.arguments import BoolArray, FloatArray, IntArray, one_of, whole
from qswap.analysis.snapshots.correction import Correction
from qswap.analysis.snapshots.shots import Shots, distinct_rows, numbered
from qswap.ensembles import validation
from qswap.planning.plans import Side
from qswap.schemes.named_states import by_label, label_text, named_side
from qswap.schemes.snapshot_data import SnapshotData

MAX_SNAPSHOTS = 10**8
_LETTERS = np.array(list("XYZ"))
# A qubit whose two readout errors add up to this reads nearly at random.
_WORST_READOUT = 0.9
# Axes that agree to this many digits are one.
_AXIS_DIGITS = 6
# Wide enough for axes that were saved with three digits.
_LENGTH_TOLERANCE = 2e-3

type Weights = Mapping[Any, float] | ArrayLike | str | None


def from_snapshots(
    labels: ArrayLike | None,
    bases: ArrayLike,
    bits: ArrayLike,
    weights: Weights = None,
    *,
    qubits: Iterable[int] | None = None,
    readout: ArrayLike | None = None,
    readout_shots: int | None = None,
) -> SnapshotData:
    """Take in single copies that were measured elsewhere, such as classical shadows.

    The bases may be drawn at random for each shot, or for each run of shots, or go through all 3^n.
    Keep runs of random Paulis in the order in which they were taken.

    Args:
        labels: Which state each shot met: a number, a text, or a row of bits such as a bath's
            outcome, which stands for the number whose bit 0 is in column 0. None if there is only one state.
        bases: Of shape (shots, n), with qubit j in column j: 0, 1 and 2, or the letters X, Y and Z.
            Or of shape (shots, n, 3), the Bloch vector that reads as 0.
        bits: Of shape (shots, n): 0 for the eigenvalue +1, and 1 for -1. Or those eigenvalues.
        weights: The states' weights by label, as a mapping or a list; or "equal". By default each is
            its label's share of the shots.
        qubits: The columns to keep, in this order; by default all.
        readout: For each column, the chances that a 0 reads as 1 and that a 1 reads as 0, which are
            then undone. Errors in the labels are not.
        readout_shots: The shots that each of those was measured with, for the error bars. Without
            it they count as exact.

    Returns:
        The snapshots, whose methods give estimates.

    Raises:
        ValueError: If the shapes do not fit, or a value is none of those.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> bases = rng.integers(3, size=(30_000, 1))
        >>> bits = np.where(bases == 2, 0, rng.integers(2, size=bases.shape))  # The state |0>.
        >>> round(qs.from_snapshots(None, bases, bits).frame_potential(k=1).value, 1)
        1.0
    """
    ones = _ones(bits, "bits")
    count, width = ones.shape
    kept = _kept(qubits, width)
    bases = np.asarray(bases)
    if bases.shape not in (ones.shape, (*ones.shape, 3)):
        raise ValueError(f"bases must have the shape of bits, {ones.shape}, not {bases.shape}.")
    # A run goes on until any qubit's basis changes, kept or not.
    changes = reduce(np.logical_or, (bases[1:] != bases[:-1]).reshape(count - 1, bases[0].size).T)
    if bases.ndim == 2:
        axes, settings = _of_paulis(bases[:, kept])
        ones = ones[:, kept]
    else:
        axes, settings, reversed_axes = _of_vectors(bases[:, kept])
        ones = ones[:, kept] ^ reversed_axes
        if reversed_axes.any() and readout is not None:
            raise ValueError("readout needs axes that never point along -X, -Y or -Z.")
    side, states = _states(labels, weights, count)
    shots = Shots(side, states, settings, axes, ones, changes)
    if readout is None:
        if readout_shots is not None:
            raise ValueError("readout_shots applies to readout, and none is given.")
        return SnapshotData(shots)
    errors = _readout_errors(readout, width, kept)
    if readout_shots is not None:
        readout_shots = whole("readout_shots", readout_shots, 1)
    correction = Correction.of_readout(errors, readout_shots, shots.are_paulis)
    return SnapshotData(replace(shots, correction=correction))


def _ones(bits: ArrayLike, name: str) -> BoolArray:
    """Say which outcomes have the eigenvalue -1."""
    table = np.asarray(bits)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be numbers of shape (shots, qubits), not {table.shape}.")
    whole("The number of snapshots", len(table), 1, MAX_SNAPSHOTS)
    is_one = table == 1
    if (is_one | (table == 0)).all():
        return is_one
    if (is_one | (table == -1)).all():
        return ~is_one
    raise ValueError(
        f"{name} must all be 0 or 1, or all +1 or -1, and they hold {np.unique(table)[:5].tolist()}."
    )


def _kept(qubits: Iterable[int] | None, width: int) -> list[int]:
    if qubits is None:
        return list(range(width))
    if not isinstance(qubits, Iterable):
        raise ValueError(f"qubits must be a list of columns, not {qubits!r}.")
    kept = [whole("A qubit", qubit, 0, width - 1) for qubit in qubits]
    if not 0 < len(kept) == len(set(kept)):
        raise ValueError(f"qubits must list different columns, at least one, not {kept}.")
    return kept


def _of_paulis(bases: np.ndarray) -> tuple[FloatArray, IntArray]:
    """Return the axes of each distinct setting, and each shot's setting."""
    names = np.arange(3, dtype=np.int8)
    if bases.dtype.kind in "OSU":
        bases = np.strings.upper(bases.astype(str))
        names = names.astype(str) if bases[0, 0].isdecimal() else _LETTERS
    is_x, is_y, is_z = (bases == name for name in names)
    known = is_x | is_y | is_z
    if not known.all():
        row, column = np.argwhere(~known)[0]
        raise ValueError(
            f"bases: row {row} holds {bases[row, column].item()!r}. They must be 0, 1 and 2, or X, "
            "Y and Z."
        )
    digits = is_y + 2 * is_z.astype(np.uint8)
    examples, settings = distinct_rows(digits, 3)
    return np.eye(3)[digits[examples]], settings


def _of_vectors(bases: np.ndarray) -> tuple[FloatArray, IntArray, BoolArray]:
    """The same for Bloch vectors, and which of them were turned round to lie along X, Y or Z."""
    vectors = validation.numbers("bases", bases, float)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if abs(lengths - 1).max() > _LENGTH_TOLERANCE:
        raise ValueError(f"bases: row {abs(lengths - 1).max((1, 2)).argmax()} is no unit vector.")
    vectors = np.round(vectors / lengths, _AXIS_DIGITS)
    along_pauli = (vectors == 0).sum(-1) == 2
    reversed_axes = along_pauli & (vectors.sum(-1) < 0)
    if along_pauli.all():
        return *_of_paulis(abs(vectors).argmax(-1)), reversed_axes
    # Adding 0 turns -0 into 0, which would otherwise count as another number.
    vectors = np.where(along_pauli[..., None], abs(np.round(vectors)), vectors) + 0.0
    starts = np.append(True, (vectors[1:] != vectors[:-1]).any((1, 2)))
    axes, of_runs = np.unique(vectors[starts], axis=0, return_inverse=True)
    return axes, of_runs.ravel()[np.cumsum(starts) - 1], reversed_axes


def _states(labels: ArrayLike | None, weights: Weights, count: int) -> tuple[Side, IntArray]:
    """Return the ensemble's labels and weights, and each shot's state."""
    if labels is None and weights is None:
        return named_side({"0": 1}, pure=False, counted=False), np.zeros(count, int)
    texts, kinds = _distinct_labels(labels, count)
    if weights is None:
        shares = dict(zip(texts, np.bincount(kinds).tolist(), strict=True))
    elif np.isscalar(weights):
        one_of("weights, unless it has one for each label,", str(weights), ["equal"])
        shares = dict.fromkeys(texts, 1)
    else:
        shares = by_label("these snapshots", weights, set(texts))
    side = named_side(shares, pure=False, counted=weights is None and len(texts) > 1)
    places = {str(label): place for place, label in enumerate(side.labels or ())}
    return side, np.array([places[text] for text in texts])[kinds]


def _distinct_labels(labels: ArrayLike | None, count: int) -> tuple[list[str], IntArray]:
    """Return the labels that occur, as text, and which of them each shot has."""
    given = np.zeros(count, int) if labels is None else np.asarray(labels)
    if given.ndim not in (1, 2) or len(given) != count:
        raise ValueError(f"labels needs one for each of {count:,} shots, not shape {given.shape}.")
    if given.size > count:
        ones = _ones(given, "labels of several columns")
        examples, kinds = distinct_rows(ones, 2)
        rows = np.packbits(ones[examples], axis=1, bitorder="little")
        return [str(int.from_bytes(row, "little")) for row in rows], kinds
    given = given.ravel()
    missing = given != given
    if isinstance(labels, np.ma.MaskedArray):
        missing |= np.ma.getmaskarray(labels).ravel()
    if given.dtype.kind == "O":
        missing |= np.array([label is None for label in given])
    if missing.any():
        raise ValueError(f"labels: row {missing.argmax()} has none. Leave such shots out.")
    if given.dtype.kind == "i":
        examples, kinds = numbered(given.astype(int))
    else:
        if given.dtype.kind in "OS":
            given = np.array([x.decode() if isinstance(x, bytes) else label_text(x) for x in given])
        _, examples, kinds = np.unique(given, return_index=True, return_inverse=True)
    return list(map(label_text, given[examples].tolist())), kinds


def _readout_errors(errors: ArrayLike, width: int, kept: list[int]) -> FloatArray:
    table = validation.numbers("readout", errors, float)
    if table.shape != (width, 2):
        raise ValueError(f"readout must have shape ({width}, 2), a row a qubit, not {table.shape}.")
    table = table[kept]
    if table.min() < 0 or table.sum(1).max() > _WORST_READOUT:
        raise ValueError(
            "readout holds the chances of a wrong bit, from 0 up, and a qubit's two must add up to "
            f"at most {_WORST_READOUT}."
        )
    return table
