"""Ensembles from files."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from qswap._internal import storage
from qswap._internal.arguments import whole
from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.validation import are_density_matrices
from qswap.readers import layouts
from qswap.readers.files import WORKBOOKS, opened, suffix_of
from qswap.readers.layouts import Contents

_TABLES = (".csv", ".tsv", ".txt", ".dat", *WORKBOOKS)
_CIRCUITS = (".qasm", ".qasm2", ".qasm3", ".qpy")
_FORMATS = (
    ".npy, .npz, .mat, .csv, .tsv, .txt, .dat, .xlsx, .qpy, .qasm, or a folder of .qasm files"
)
# The names that give an array of an .npz or .mat file its layout.
_LAYOUT_OF_NAME = {"density_matrices": "density", "bloch": "bloch"}
# Numbers in file names are padded to so many digits, enough for any 64-bit one.
_NAME_DIGITS = 20


def load_ensemble(
    path: storage.PathLike,
    *,
    normalize: bool = False,
    layout: str | None = None,
    index: int | None = None,
    dimension: int | None = None,
    big_endian: bool = False,
    header: bool | None = None,
    ignore: Iterable[str] = (),
    decimal: str | None = None,
) -> Ensemble:
    """Read an ensemble from an array, a table, circuits, or a folder of OpenQASM files.

    Nothing is ever unpickled. Norms that are off only by a table's printed digits are rescaled.

    Args:
        path: A .npy or .npz file, such as `Ensemble.save` writes; MATLAB's .mat; a table as
            text or a workbook; a .qpy or .qasm file; or a folder of those last two, read in the order of
            their names, with 2 before 10.
        normalize: Rescale states whose norm is not 1, instead of refusing them.
        layout: What the numbers are, where their shape leaves that open: "rows", "columns",
            "bloch", "interleaved", "split", "vector" or "density".
        index: Which ensemble of a stack to take.
        dimension: The states' dimension, where their numbers are written in one long list.
        big_endian: Whether the amplitudes have qubit 0 as the highest bit, as in Cirq and
            PennyLane.
        header: Whether a table's first row of numbers names its columns, where that is unclear.
        ignore: The names of a table's columns to leave out.
        decimal: A table's decimal mark, "." or ",", where its numbers leave that open.

    Returns:
        The ensemble, with the file's weights if it has any.

    Raises:
        FileNotFoundError: If there is no such file or folder.
        ValueError: If the file holds no valid states, if its layout is open and not given, or if
            `layout`, `index` or `big_endian` does not apply to it.

    Examples:
        >>> np.savez("states.npz", states=np.eye(2), weights=[3, 1])
        >>> qs.load_ensemble("states.npz").weights.tolist()
        [0.75, 0.25]
        >>> np.savetxt("bloch.csv", np.eye(3), delimiter=",")
        >>> qs.load_ensemble("bloch.csv", layout="bloch").states.shape
        (3, 2)
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    hints: dict[str, Any] = {"header": header, "ignore": ignore or None, "decimal": decimal}
    hints = {name: value for name, value in hints.items() if value is not None}
    for_arrays = {
        "layout": layout,
        "index": index,
        "dimension": dimension,
        "big_endian": big_endian or None,
    }
    if path.is_dir() or suffix_of(path) in _CIRCUITS:
        _refuse_options(f"{path} holds circuits", hints | for_arrays)
        return _from_circuits(path)
    with opened(path, "an ensemble") as source:
        if source.suffix in _TABLES:
            from qswap.readers.state_tables import table_contents

            contents = table_contents(source.text(), **hints)
        elif source.suffix == ".npy":
            contents = Contents(storage.read_npy(source.file))
        elif source.suffix == ".mat":
            contents = _named_contents(_matlab_arrays(source.file))
        elif source.suffix != ".npz":
            raise ValueError(f"it is of no known format. Use {_FORMATS}.")
        elif "qswap" in (arrays := storage.read_npz(source.file)):
            _refuse_options("qswap wrote it", hints | for_arrays)
            del arrays
            return Ensemble.load(path)
        else:
            contents = _named_contents(arrays)
        layout = layout or contents.layout
        contents = _picked_from_stack(contents, index, layout)
        if dimension is not None and not layout:
            layout = "rows"
        layout = layout or layouts.only_layout(contents, normalize)
        return layouts.build(contents, layout, dimension, normalize, big_endian)


def _refuse_options(reason: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{reason}, so it is no plain array, and takes no {name}.")


def _matlab_arrays(file: IO[bytes]) -> dict[str, np.ndarray]:
    from scipy import io, sparse

    if file.read(6) != b"MATLAB":
        raise ValueError("it is no binary file of MATLAB's. If it is text, name it .txt.")
    if io.matlab.matfile_version(file)[0] > 1:
        raise ValueError(
            "it is in MATLAB's format 7.3, which is HDF5. Save it with the option -v7."
        )
    for name, shape, _ in io.whosmat(file):
        whole(
            f"The numbers in {name}", np.prod(shape, dtype=float), 0, storage.MAX_ARRAY_BYTES // 16
        )
    arrays = {name: value for name, value in io.loadmat(file).items() if not name.startswith("__")}
    for name, array in arrays.items():
        if sparse.issparse(array):
            arrays[name] = array = array.toarray()
        if name == "weights":
            arrays[name] = array.ravel()
        elif array.ndim == 3 and are_density_matrices(pages := np.moveaxis(array, -1, 0)):
            arrays[name] = pages  # MATLAB stacks matrices along the last axis.
    return arrays


def _named_contents(arrays: dict[str, np.ndarray]) -> Contents:
    """Return the contents of a file of named arrays that another program wrote."""
    names = [name for name in arrays if name != "weights"]
    # Any other array could be the weights under another name, so none is passed over.
    if len(names) != 1:
        raise ValueError(
            f"it holds the arrays {', '.join(names) or '(none)'}. Save one array of states, "
            "and optionally one named weights."
        )
    (name,) = names
    return Contents(arrays[name], arrays.get("weights"), _LAYOUT_OF_NAME.get(name))


def _picked_from_stack(contents: Contents, index: int | None, layout: str | None) -> Contents:
    """Return one ensemble of a stack; or all the contents, if they are no stack."""
    array, weights = contents.array, contents.weights
    if array.dtype.kind not in "biufc":
        raise ValueError(f"it must hold numbers, not {array.dtype}.")
    is_square = array.ndim == 3 and array.shape[1] == array.shape[2]
    are_matrices = (is_square and layout == "density") or are_density_matrices(array)
    if index is None:
        if array.ndim > 2 and array.shape[-1] > 1 and not are_matrices:
            raise ValueError(
                f"its array of shape {array.shape} is no list of density matrices. If it is a "
                "stack of ensembles, pick one with index= (FILE:INDEX on the command line)."
            )
        return contents
    if array.ndim < 3 or are_matrices:
        raise ValueError(f"its array of shape {array.shape} is no stack, so it takes no index.")
    array = array[whole("index", index, -len(array), len(array) - 1)]
    if weights is not None and weights.ndim == 2:
        weights = weights[index]
    return replace(contents, array=array, weights=weights)


def _from_circuits(path: Path) -> Ensemble:
    """Return the states of the circuits in a file or a folder."""
    from qswap.readers.circuits import as_measured, read_circuits

    files = [path]
    if path.is_dir():
        visible = [file for file in path.iterdir() if not file.name.startswith(".")]
        files = sorted(
            (file for file in visible if suffix_of(file) in _CIRCUITS), key=_natural_order
        )
        if not files:
            raise ValueError(f"The folder {path} holds no .qasm files.")
    circuits = [circuit for file in files for circuit in read_circuits(file)]
    try:
        return Ensemble.from_circuits(map(as_measured, circuits))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _natural_order(file: Path) -> tuple[str, str]:
    """Return a key that sorts files by name, with 2 before 10."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(_NAME_DIGITS), file.name)
    return padded, file.name
