"""Snapshots from files: tables, text with a basis and a sign for each qubit, and NumPy's arrays."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal import storage
from qswap._internal.operators import PAULIS
from qswap.ensembles.validation import TOLERANCE
from qswap.readers import text
from qswap.schemes.snapshot_data import SnapshotData
from qswap.schemes.snapshots import Weights, from_snapshots

_BASIS_COLUMN = re.compile(r"basis_?(\d+)")
_BIT_COLUMN = re.compile(r"bit_?(\d+)")
_COLUMNS = "Name them basis0, bit0, basis1, bit1, ..., and optionally label."


class _Arrays(NamedTuple):
    labels: ArrayLike | None
    bases: ArrayLike
    bits: ArrayLike


def load_snapshots(
    path: storage.PathLike,
    qubits: Iterable[int] | None = None,
    *,
    weights: Weights = None,
    readout: ArrayLike | None = None,
    readout_shots: int | None = None,
) -> SnapshotData:
    """Read single copies that were measured elsewhere; see `from_snapshots`.

    Args:
        path: A table with the columns basis0, bit0, basis1, ..., and optionally label. Or text with
            the number of qubits, and then a line such as "X 1 Z -1" for each shot. Or PennyLane's
            array of bits and recipes, as .npy. Or an .npz file of bases (or recipes), bits and
            optionally labels; or RandomMeas.jl's export of a measurement group.
        qubits: The qubits to keep, in this order; by default all.
        weights: The states' weights by label; or "equal". By default they are counted.
        readout: For each qubit of the file, the chances that a 0 reads as 1 and a 1 as 0.
        readout_shots: The shots that each of those was measured with.

    Returns:
        The snapshots.

    Raises:
        ValueError: If the file has none of those forms. The message names the cause.
    """
    path = Path(path).expanduser()
    with storage.reading(path, "snapshots") as file:
        match path.suffix.lower():
            case ".npy":
                arrays = _of_pennylane(storage.read_npy(file))
            case ".npz":
                arrays = _of_named_arrays(storage.read_npz(file))
            case _:
                arrays = _of_text(text.read_text(file, path))
        return from_snapshots(
            *arrays, weights, qubits=qubits, readout=readout, readout_shots=readout_shots
        )


def _of_pennylane(array: np.ndarray) -> _Arrays:
    if array.ndim != 3 or len(array) != 2:
        raise ValueError(
            f"its shape is {array.shape}, where PennyLane's bits and recipes have (2, shots, qubits)."
        )
    bits, recipes = array
    return _Arrays(None, recipes, bits)


def _of_named_arrays(arrays: Mapping[str, np.ndarray]) -> _Arrays:
    if "measurement_results" in arrays:
        return _of_randommeas(arrays)
    bases = "recipes" if "recipes" in arrays else "bases"
    if arrays.keys() - {"labels"} != {bases, "bits"}:
        raise ValueError(
            f"it holds {', '.join(arrays)}. Save bases (or recipes), bits, and optionally labels."
        )
    return _Arrays(arrays.get("labels"), arrays[bases], arrays["bits"])


def _of_randommeas(arrays: Mapping[str, np.ndarray]) -> _Arrays:
    """Each setting's unitaries act before the measurement, whose results count from 1."""
    results = arrays["measurement_results"]
    unitaries = arrays.get("measurement_settings")
    if results.ndim != 3 or unitaries is None or unitaries.shape != (*results.shape[::2], 2, 2):
        raise ValueError(
            "it needs measurement_results of shape (NU, NM, N), and measurement_settings of shape "
            "(NU, N, 2, 2), as export_MeasurementGroup writes them."
        )
    if not np.isin(results, (1, 2)).all():
        raise ValueError("its measurement_results must be 1 and 2, as RandomMeas.jl counts.")
    if abs(unitaries @ unitaries.conj().swapaxes(2, 3) - np.eye(2)).max() > TOLERANCE:
        raise ValueError("its measurement_settings are not all unitary.")
    first_rows = unitaries[:, :, 0]
    axes = np.einsum("sqa,pab,sqb->sqp", first_rows, PAULIS[1:], first_rows.conj()).real
    bases = np.repeat(axes, results.shape[1], axis=0)
    return _Arrays(None, bases, results.reshape(len(bases), -1) == 2)


def _of_text(contents: str) -> _Arrays:
    first_line, _, rest = contents.lstrip().partition("\n")
    if first_line.strip().isdecimal():
        # The blank line in place of the first keeps every line's number.
        return _of_bases_and_signs(int(first_line), contents.replace(first_line, "", 1), rest)
    table = text.table(contents, _is_shot, spaced=True)
    names = [name.lower() for name in table.names]
    bases, bits = (_numbered(names, pattern) for pattern in (_BASIS_COLUMN, _BIT_COLUMN))
    others = set(range(len(table.columns))) - {*bases.values(), *bits.values()}
    others -= {
        place for place in others if names and not names[place] and table.is_numbering(place)
    }
    if (
        not bases
        or bases.keys() != bits.keys()
        or [names[i] for i in others] not in ([], ["label"])
    ):
        raise ValueError(f"its columns are {', '.join(table.names) or 'unnamed'}. {_COLUMNS}")
    first = min(bases)
    if sorted(bases) != list(range(first, first + len(bases))):
        raise ValueError(f"its qubits' numbers have a gap: {sorted(bases)}. {_COLUMNS}")
    return _Arrays(
        [re.sub(r"^(\d+)\.0+$", r"\1", x) for x in table.columns[others.pop()]] if others else None,
        np.transpose([_bases(table, bases[qubit]) for qubit in sorted(bases)]),
        np.transpose([table.numbers(bits[qubit]) for qubit in sorted(bits)]),
    )


def _of_bases_and_signs(num_qubits: int, contents: str, shots: str) -> _Arrays:
    if not shots.strip():
        raise ValueError("no line holds a shot.")
    table = text.table(contents, _is_shot, spaced=True)
    if table.names or len(table.columns) != 2 * num_qubits:
        raise ValueError(f"each line must hold a basis and a sign for each of {num_qubits} qubits.")
    bases = np.transpose([_bases(table, place) for place in range(0, 2 * num_qubits, 2)])
    signs = np.transpose([table.numbers(place) for place in range(1, 2 * num_qubits, 2)])
    is_sign = (abs(signs) == 1).all(1)
    if not is_sign.all():
        raise ValueError(
            f"line {table.lines[is_sign.argmin()]} has an outcome that is not 1 or -1."
        )
    return _Arrays(None, bases, signs < 0)


def _is_shot(row: list[str]) -> bool:
    """Whether a row has two cells that could be a basis or an outcome, as no header has."""
    return sum(bool(re.fullmatch(r"[XYZxyz]|[-+\u2212]?\d([.,]0*)?", cell)) for cell in row) > 1


def _numbered(names: list[str], pattern: re.Pattern[str]) -> dict[int, int]:
    """Return the place of each qubit's column of one kind."""
    matches = ((pattern.fullmatch(name.replace(" ", "")), i) for i, name in enumerate(names))
    return {int(match[1]): place for match, place in matches if match}


def _bases(table: text.Table, place: int) -> list[float]:
    """Read a column of letters, or else of the numbers that stand for them."""
    letters = {"X": 0, "Y": 1, "Z": 2}
    column = [cell.upper() for cell in table.columns[place]]
    if column[0] not in letters:
        return table.numbers(place)
    for cell, line in zip(column, table.lines, strict=True):
        if cell not in letters:
            raise ValueError(f"line {line}: the basis {cell!r:.60} is none of X, Y and Z.")
    return [letters[cell] for cell in column]
