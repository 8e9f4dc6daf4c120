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
from qswap.readers.files import opened
from qswap.readers.tables import Column, Table
from qswap.schemes.snapshot_data import SnapshotData
from qswap.schemes.snapshots import Weights, from_snapshots

_BASIS = r"basis[_ ]?\d+"
_BIT = r"bit[_ ]?\d+"
_MISSING = r"(?i)^(nan|inf|#?n/a|#.*[!?])$"
_ADVICE = "Name the columns basis0, bit0, basis1, bit1, ..., and optionally label, with a row for each shot."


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
    ignore: Iterable[str] = (),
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
        ignore: The names of a table's columns to leave out.

    Returns:
        The snapshots.

    Raises:
        ValueError: If the file has none of those forms. The message names the cause.
    """
    with opened(Path(path).expanduser(), "snapshots") as source:
        match source.suffix:
            case ".npy":
                arrays = _of_pennylane(storage.read_npy(source.file))
            case ".npz":
                arrays = _of_named_arrays(storage.read_npz(source.file))
            case _:
                arrays = _of_text(source.text(), ignore)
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


def _of_text(text: str, ignore: Iterable[str]) -> _Arrays:
    if found := re.match(r"\s*(\d+) *(?=\n|\Z)", text):
        if not text[found.end() :].strip():
            raise ValueError("no line holds a shot.")
        # A comment in place of the first line keeps every line's number.
        return _of_bases_and_signs(int(found[1]), Table(text.replace(found[1], "#", 1), _BIT))
    table = Table(text, f"{_BASIS}|{_BIT}|label", ignore=ignore)
    table.take_index()
    bases, bits = (_by_qubit(table.take_all(pattern)) for pattern in (_BASIS, _BIT))
    label = table.take("label")
    if not table.has_header:
        raise ValueError(f"its columns are unnamed. {_ADVICE}")
    table.refuse_left(_ADVICE)
    if label is not None:
        table.refuse(table.text(label).str.contains(_MISSING), [label], ": {} stands for no label")
    qubits = sorted(bases)
    if not bases or qubits != sorted(bits) or qubits[-1] - qubits[0] >= len(qubits):
        raise ValueError(
            f"its bases and bits have a gap: they are of qubits {qubits} and {sorted(bits)}."
        )
    return _Arrays(
        None if label is None else table.text(label).str.replace(r"^(\d+)\.0+$", "${1}").to_list(),
        np.transpose([_bases(table, bases[qubit]) for qubit in qubits]),
        np.transpose([table.numbers(bits[qubit]) for qubit in qubits]),
    )


def _of_bases_and_signs(num_qubits: int, table: Table) -> _Arrays:
    columns = table.left
    if table.has_header or len(columns) != 2 * num_qubits:
        raise ValueError(f"each line must hold a basis and a sign for each of {num_qubits} qubits.")
    signs = np.transpose(list(map(table.numbers, columns[1::2])))
    is_sign = (abs(signs) == 1).all(1)
    if not is_sign.all():
        raise ValueError(
            f"line {table.lines[is_sign.argmin()]} has an outcome that is not 1 or -1."
        )
    return _Arrays(None, np.transpose([_bases(table, each) for each in columns[::2]]), signs < 0)


def _by_qubit(columns: list[Column]) -> dict[int, Column]:
    found = {int(re.sub(r"\D", "", each.name)): each for each in columns}
    if len(found) < len(columns):
        raise ValueError(f"two of its columns are for one qubit. {_ADVICE}")
    return found


def _bases(table: Table, column: Column) -> np.ndarray:
    """Read a column of letters, or else of the numbers that stand for them."""
    letters = table.text(column).str.to_uppercase()
    if not letters[0].isalpha():
        return table.numbers(column)
    numbers = letters.replace_strict({"X": 0, "Y": 1, "Z": 2}, default=None)
    table.refuse(numbers.is_null(), [column], ": the basis {} is none of X, Y and Z")
    return numbers.to_numpy()
