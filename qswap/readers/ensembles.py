"""Ensembles from files."""

import re
from pathlib import Path

import numpy as np

from qswap import storage
from qswap.ensembles.ensemble import Ensemble

_FORMATS = ".npy, .npz, .qpy, .qasm, or a folder of .qasm files"


def load_ensemble(path: storage.PathLike, *, normalize: bool = False) -> Ensemble:
    """Read an ensemble from .npy, .npz, QPY or OpenQASM, or from a folder of OpenQASM files.

    Args:
        normalize: rescale states whose norm is not 1, instead of refusing them.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    if path.is_dir() or suffix not in (".npy", ".npz"):
        return _from_circuits(path)
    with storage.reading(path, "an ensemble") as file:
        arrays = storage.read_npz(file) if suffix == ".npz" else {"states": storage.read_npy(file)}
        if "qswap" not in arrays:
            return _from_arrays(arrays, normalize)
    return Ensemble.load(path)


def _from_arrays(arrays: dict[str, np.ndarray], normalize: bool) -> Ensemble:
    weights = arrays.pop("weights", None)
    # Any other array could be the weights under another name, so none is passed over.
    if len(arrays) != 1:
        raise ValueError(
            f"it holds the arrays {', '.join(arrays) or '(none)'}. Save one array of states, and "
            "optionally weights: np.savez(path, states=states, weights=weights)."
        )
    ((name, array),) = arrays.items()
    if name == "density_matrices":
        return Ensemble.from_density_matrices(array, weights)
    if name == "bloch":
        return Ensemble.from_bloch(array, weights, normalize=normalize)
    return Ensemble(array, weights, normalize=normalize)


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
