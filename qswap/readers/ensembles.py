"""Ensembles from files."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qswap._internal import storage
from qswap._internal.arguments import whole
from qswap.ensembles.ensemble import Ensemble
from qswap.readers import layouts, tables
from qswap.readers.text import read_text

_ARRAY_SUFFIXES = (".npy", ".npz")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_FORMATS = ".npy, .npz, .csv, .tsv, .txt, .dat, .qpy, .qasm, or a folder of .qasm files"
# The names that give an array of an .npz file its layout.
_LAYOUT_OF_NAME = {"density_matrices": "density", "bloch": "bloch"}
# These only tell density matrices from a stack of ensembles. They are looser than the checks of the
# matrices themselves, so that slightly wrong ones get the error that says what is wrong.
_TRACE_TOLERANCE = 1e-3
_HERMITIAN_TOLERANCE = 1e-4
# Numbers in file names are padded to so many digits, enough for any 64-bit one.
_NAME_DIGITS = 20


@dataclass(frozen=True, eq=False)
class _Contents:
    """The numbers in a file, before it is settled what they mean.

    Attributes:
        array: The states, in any layout, or a stack of ensembles.
        weights: Their weights, if the file has any.
        layout: The layout, if a header or the array's name gives it.
        rounding: How far printing may have moved each number.
    """

    array: np.ndarray
    weights: np.ndarray | None
    layout: str | None
    rounding: float = 0.0


def load_ensemble(
    path: storage.PathLike,
    *,
    normalize: bool = False,
    layout: str | None = None,
    index: int | None = None,
    big_endian: bool = False,
) -> Ensemble:
    """Read an ensemble from an array, a table, circuits, or a folder of OpenQASM files.

    Nothing is ever unpickled. Norms that are off only by a table's printed digits are rescaled.

    Args:
        path: A .npy or .npz file, such as `Ensemble.save` writes; a table in a .csv, .tsv, .txt or
            .dat file; a .qpy or .qasm file; or a folder of those last two, read in the order of
            their names, with 2 before 10.
        normalize: Rescale states whose norm is not 1, instead of refusing them.
        layout: What the numbers are, where their shape leaves that open: "rows", "columns",
            "bloch", "interleaved", "split", "vector" or "density".
        index: Which ensemble of a stack to take.
        big_endian: Whether the amplitudes have qubit 0 as the highest bit, as in Cirq and
            PennyLane.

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
    suffix = path.suffix.lower()
    is_text = suffix in _TEXT_SUFFIXES
    if path.is_dir() or not (is_text or suffix in _ARRAY_SUFFIXES):
        _refuse_options(path, layout, index, big_endian)
        return _from_circuits(path)
    with storage.reading(path, "an ensemble") as file:
        if is_text:
            contents = _table_contents(read_text(file, path))
        elif suffix == ".npy":
            contents = _Contents(storage.read_npy(file), weights=None, layout=None)
        else:
            arrays = storage.read_npz(file)
            if "qswap" in arrays:
                _refuse_options(path, layout, index, big_endian)
                return Ensemble.load(path)
            contents = _npz_contents(arrays)
        layout = layout or contents.layout
        array, weights = _pick_from_stack(contents, index, layout)
        layout = layout or layouts.guess(array, is_text, normalize, contents.rounding)
        return layouts.build(array, weights, layout, normalize, contents.rounding, big_endian)


def _refuse_options(path: Path, layout: str | None, index: int | None, big_endian: bool) -> None:
    """Refuse the options that only a plain array can take."""
    if layout or index is not None or big_endian:
        raise ValueError(f"{path} is no plain array, so it takes no layout, index or bit order.")


def _table_contents(text: str) -> _Contents:
    """Return the contents of a text file."""
    header, table, rounding = tables.numbers(text)
    array, weights, layout = layouts.by_header(header, table)
    return _Contents(array, weights, layout, rounding)


def _npz_contents(arrays: dict[str, np.ndarray]) -> _Contents:
    """Return the contents of an .npz file that another program wrote."""
    names = [name for name in arrays if name != "weights"]
    # Any other array could be the weights under another name, so none is passed over.
    if len(names) != 1:
        raise ValueError(
            f"it holds the arrays {', '.join(names) or '(none)'}. Save one array of states, "
            "and optionally weights: np.savez(path, states=states, weights=weights)."
        )
    (name,) = names
    return _Contents(arrays[name], arrays.get("weights"), _LAYOUT_OF_NAME.get(name))


def _pick_from_stack(
    contents: _Contents, index: int | None, layout: str | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the states and weights of one ensemble of a stack; or all, if they are no stack."""
    array, weights = contents.array, contents.weights
    if array.dtype.kind not in "biufc":
        raise ValueError(f"it must hold numbers, not {array.dtype}.")
    are_matrices = _are_density_matrices(array, layout)
    if index is None:
        if array.ndim > 2 and array.shape[-1] > 1 and not are_matrices:
            raise ValueError(
                f"its array of shape {array.shape} is no list of density matrices. If it is a "
                "stack of ensembles, pick one with index= (FILE:INDEX on the command line)."
            )
        return array, weights
    if array.ndim < 3 or are_matrices:
        raise ValueError(f"its array of shape {array.shape} is no stack, so it takes no index.")
    array = array[whole("index", index, -len(array), len(array) - 1)]
    if weights is not None and weights.ndim == 2:
        weights = weights[index]
    return array, weights


def _are_density_matrices(array: np.ndarray, layout: str | None) -> bool:
    """Whether an array is a list of density matrices, by its layout or else by its values."""
    if array.ndim != 3 or array.shape[1] != array.shape[2]:
        return False
    if layout == "density":
        return True
    if not np.allclose(np.einsum("nii->n", array), 1, atol=_TRACE_TOLERANCE):
        return False
    return np.allclose(array, array.conj().swapaxes(1, 2), atol=_HERMITIAN_TOLERANCE)


def _from_circuits(path: Path) -> Ensemble:
    """Return the states of the circuits in a file or a folder."""
    from qswap.readers.circuits import QASM_SUFFIXES, read_circuits

    suffixes = (*QASM_SUFFIXES, ".qpy")
    if path.is_dir():
        visible = [file for file in path.iterdir() if not file.name.startswith(".")]
        files = [file for file in visible if file.suffix.lower() in suffixes]
        if not files:
            raise ValueError(f"The folder {path} holds no .qasm files.")
    elif path.suffix.lower() in suffixes:
        files = [path]
    else:
        raise ValueError(f"{path} is of no known format. Use {_FORMATS}.")
    files.sort(key=_natural_order)
    circuits = [circuit for file in files for circuit in read_circuits(file)]
    try:
        return Ensemble.from_circuits(circuits)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _natural_order(file: Path) -> tuple[str, str]:
    """Return a key that sorts files by name, with 2 before 10."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(_NAME_DIGITS), file.name)
    return padded, file.name
