"""Ensembles from files."""

import re
from pathlib import Path

import numpy as np

from qswap._internal import storage
from qswap._internal.arguments import whole
from qswap.ensembles.ensemble import Ensemble
from qswap.readers import layouts, tables
from qswap.readers.text import read_text

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_FORMATS = ".npy, .npz, .csv, .tsv, .txt, .dat, .qpy, .qasm, or a folder of .qasm files"


def load_ensemble(
    path: storage.PathLike,
    *,
    normalize: bool = False,
    layout: str | None = None,
    index: int | None = None,
    big_endian: bool = False,
) -> Ensemble:
    """Read an ensemble from an array, a table, circuits, or a folder of OpenQASM files.

    Args:
        normalize: rescale states whose norm is not 1, instead of refusing them.
        layout: what the numbers are, where their shape leaves that open: "rows", "columns",
            "bloch", "interleaved", "split", "vector" or "density".
        index: which ensemble of a stack to take.
        big_endian: the amplitudes have qubit 0 as the highest bit, as in Cirq and PennyLane.
    """
    path = Path(path).expanduser()
    suffix, rounding, named = path.suffix.lower(), 0.0, None
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    if path.is_dir() or suffix not in (".npy", ".npz", *_TEXT_SUFFIXES):
        _refuse_options(path, layout, index, big_endian)
        return _from_circuits(path)
    with storage.reading(path, "an ensemble") as file:
        if suffix in _TEXT_SUFFIXES:
            header, table, rounding = tables.numbers(read_text(file, path))
            array, weights, named = layouts.by_header(header, table)
        else:
            arrays = storage.read_npz(file) if suffix == ".npz" else {"": storage.read_npy(file)}
            if "qswap" in arrays:
                _refuse_options(path, layout, index, big_endian)
                return Ensemble.load(path)
            weights = arrays.pop("weights", None)
            # Any other array could be the weights under another name, so none is passed over.
            if len(arrays) != 1:
                raise ValueError(
                    f"it holds the arrays {', '.join(arrays) or '(none)'}. Save one array of states, "
                    "and optionally weights: np.savez(path, states=states, weights=weights)."
                )
            ((name, array),) = arrays.items()
            named = {"density_matrices": "density", "bloch": "bloch"}.get(name)
        array = _picked(array, index, layout or named)
        weights = (
            weights[index]
            if weights is not None and weights.ndim == 2 and index is not None
            else weights
        )
        layout = (
            layout or named or layouts.guess(array, suffix in _TEXT_SUFFIXES, normalize, rounding)
        )
        return layouts.build(array, weights, layout, normalize, rounding, big_endian)


def _refuse_options(path: Path, layout: str | None, index: int | None, big_endian: bool) -> None:
    if layout or index is not None or big_endian:
        raise ValueError(f"{path} is no plain array, so it takes no layout, index or bit order.")


def _picked(array: np.ndarray, index: int | None, layout: str | None) -> np.ndarray:
    """Return one ensemble of a stack, or the array itself if it is none."""
    if array.dtype.kind not in "biufc":
        raise ValueError(f"it must hold numbers, not {array.dtype}.")
    square = array.ndim == 3 and array.shape[1] == array.shape[2]
    matrices = square and (
        layout == "density"
        or (
            np.allclose(np.einsum("nii->n", array), 1, atol=1e-3)
            and np.allclose(array, array.conj().swapaxes(1, 2), atol=1e-4)
        )
    )
    if index is not None:
        if array.ndim < 3 or matrices:
            raise ValueError(f"its array of shape {array.shape} is no stack, so it takes no index.")
        return array[whole("index", index, -len(array), len(array) - 1)]
    if array.ndim > 2 and array.shape[-1] > 1 and not matrices:
        raise ValueError(
            f"its array of shape {array.shape} is no list of density matrices. If it is a stack of "
            "ensembles, pick one with index= (FILE:INDEX on the command line)."
        )
    return array


def _from_circuits(path: Path) -> Ensemble:
    from qswap.readers.circuits import QASM_SUFFIXES, read_circuits

    suffixes = (*QASM_SUFFIXES, ".qpy")
    if path.is_dir():
        files = [f for f in path.iterdir() if f.suffix.lower() in suffixes and f.name[0] != "."]
        if not files:
            raise ValueError(f"The folder {path} holds no .qasm files.")
    elif path.suffix.lower() in suffixes:
        files = [path]
    else:
        raise ValueError(f"{path} is of no known format. Use {_FORMATS}.")
    files.sort(key=lambda f: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), f.name), f.name))
    circuits = [circuit for file in files for circuit in read_circuits(file)]
    try:
        return Ensemble.from_circuits(circuits)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
