"""From an array in a file to an ensemble, where the shape may mean several things."""

import math
import re
from collections.abc import Sequence

import numpy as np

from qswap._internal.arguments import one_of
from qswap.ensembles import validation
from qswap.ensembles.ensemble import Ensemble

LAYOUTS = {
    "rows": "one state a row",
    "columns": "one state a column",
    "bloch": "Bloch vectors",
    "interleaved": "re, im, re, im, ...",
    "split": "all real parts, then all imaginary ones",
    "vector": "one state, with an amplitude on each row",
    "density": "density matrices",
}
_WEIGHT = re.compile(r"w|weights?|p|prob(abilit(y|ies))?", re.IGNORECASE)
_PART = re.compile(r"(?<![a-z])(?:(re(?:al)?)|im(?:ag(?:inary)?)?)(?![a-z])", re.IGNORECASE)
_AXIS = re.compile(r"(?:bloch|[srnb]|sigma)?[\W_]*([xyz])\W*", re.IGNORECASE)


def _choices(problem: str, names: Sequence[str]) -> ValueError:
    listed = "; ".join(f'"{name}" for {LAYOUTS[name]}' for name in names)
    return ValueError(f"{problem} Say which with layout= (--layout on the command line): {listed}.")


def by_header(
    header: list[str], table: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None, str | None]:
    """Return a table's states and weights, and the layout that its column names give."""
    marked = [i for i, name in enumerate(header) if _WEIGHT.fullmatch(name)]
    weights = table[:, marked[0]] if marked else None
    names = [name for i, name in enumerate(header) if i not in marked[:1]]
    table = np.delete(table, marked[:1], 1)
    axes = [found[1].lower() for found in map(_AXIS.fullmatch, names) if found]
    if sorted(axes) == ["x", "y", "z"] and len(names) == 3:
        return table[:, np.argsort(axes)], weights, "bloch"
    parts = [_PART.search(name) for name in names]
    if any(parts):
        real = {_PART.sub("", names[i]): i for i, part in enumerate(parts) if part and part[1]}
        imaginary = {
            _PART.sub("", names[i]): i for i, part in enumerate(parts) if part and not part[1]
        }
        if real.keys() != imaginary.keys() or 2 * len(real) != len(names):
            raise ValueError(
                f"the columns {', '.join(names[:8])} do not pair up as real and imaginary parts."
            )
        keys = sorted(real, key=lambda key: int(re.sub(r"\D", "", key) or 0))
        table = (
            table[:, [real[key] for key in keys]] + 1j * table[:, [imaginary[key] for key in keys]]
        )
        return table, weights, "vector" if len(keys) == 1 else "rows"
    if axes or {"theta", "phi"} & {name.lower() for name in names}:
        raise ValueError(
            f"it has the columns {', '.join(names[:8])}; Bloch vectors need just x, y and z."
        )
    amplitudes = names and all(
        re.fullmatch(r"\|?[01]{2,}\W?|amp.*", name, re.IGNORECASE) for name in names
    )
    return table, weights, "rows" if amplitudes else None


def _slack(rounding: float, size: int) -> float:
    """Return how far rounding each of a state's real numbers can move its norm."""
    return max(validation.TOLERANCE, rounding * size**0.5)


def _matrices(array: np.ndarray) -> np.ndarray:
    """Return density matrices that were flattened to rows, or written one below another."""
    side = math.isqrt(array.shape[-1])
    if array.ndim != 2 or not array.size:
        return array
    if side > 1 and side**2 == array.shape[1]:
        flat = array.reshape(-1, side, side)
        if np.allclose(np.einsum("nii->n", flat), 1, atol=0.01):
            return flat
    count, width = array.shape
    return array.reshape(-1, width, width) if count % width == 0 else array


def guess(array: np.ndarray, is_text: bool, normalize: bool, rounding: float) -> str:
    """Return the one layout that an array can have, or name those that it could."""
    if array.ndim == 3 and array.shape[1] == array.shape[2]:
        return "density"
    if array.ndim != 2 or not array.size:
        return "rows"
    count, width = array.shape
    real = array.dtype.kind != "c"
    rows, columns = (
        abs(np.linalg.norm(array, axis=axis) - 1).max() <= _slack(rounding, 2 * array.shape[axis])
        for axis in (1, 0)
    )
    flat = _matrices(array)
    hermitian = (
        flat.ndim == 3
        and len(flat) == count
        and np.allclose(flat, flat.conj().swapaxes(1, 2), atol=1e-3)
    )
    if hermitian and np.triu(flat, 1).any():
        raise _choices(
            "its rows could be states, or flattened density matrices.", ["rows", "density"]
        )
    if width == 1:
        return "vector"
    if real and width == 3:
        raise _choices(
            "rows of three real numbers could be Bloch vectors or states of dimension 3.",
            ["bloch", "rows"],
        )
    if real and is_text and width % 2 == 0 and width > 2 and (rows or normalize):
        raise _choices(
            f"rows of {width} real numbers could be real states, or parts of complex ones.",
            ["rows", "interleaved", "split"],
        )
    if not rows and count > 1 and (columns or (real and is_text and width == 2 and not normalize)):
        possible = ["rows", "columns"]
        if real and width == 2:
            possible.append("vector")
        raise _choices("its rows are not of norm 1 (normalize=True rescales them).", possible)
    return "rows"


def build(
    array: np.ndarray,
    weights: np.ndarray | None,
    layout: str,
    normalize: bool,
    rounding: float,
    reverse: bool,
) -> Ensemble:
    """Return the ensemble. Norms that `rounding` can explain are set to 1."""
    if one_of("layout", layout, LAYOUTS) == "density":
        return Ensemble.from_density_matrices(_reversed(_matrices(array), reverse, 2), weights)
    array = validation.numbers(
        "states", array, float if layout in ("bloch", "interleaved", "split") else complex
    )
    if layout in ("interleaved", "split"):
        if array.shape[-1] % 2:
            raise ValueError(
                f"{array.shape[-1]} columns cannot be pairs of real and imaginary parts."
            )
        if layout == "interleaved":
            real, imaginary = array[..., ::2], array[..., 1::2]
        else:
            real, imaginary = np.split(array, 2, -1)
        array = real + 1j * imaginary
    elif layout == "vector":
        if array.shape[1:] == (2,) and not array.imag.any():
            array = array[:, 0] + 1j * array[:, 1]
        else:
            array = array.squeeze()
        if array.ndim != 1:
            raise ValueError("one state needs one amplitude a row, or its real and imaginary part.")
    elif layout == "columns":
        array = array.T
    if rounding:
        norms = np.linalg.norm(array, axis=-1, keepdims=True)
        real_numbers = 2 * array.shape[-1] if np.iscomplexobj(array) else array.shape[-1]
        close = abs(norms - 1) <= _slack(rounding, real_numbers)
        # Among mixed Bloch vectors, one just inside the sphere is mixed too.
        if layout == "bloch" and not close.all():
            close &= norms > 1
        array = array / np.where(close, norms, 1)
    if layout == "bloch":
        return Ensemble.from_bloch(array, weights, normalize=normalize)
    if array.shape[2:] == (1,):
        array = array[..., 0]
    return Ensemble(_reversed(array, reverse, 1), weights, normalize=normalize)


def _reversed(array: np.ndarray, wanted: bool, axes: int) -> np.ndarray:
    """Reverse the order of the qubits on the last axes."""
    if not wanted:
        return array
    n = array.shape[-1].bit_length() - 1
    if array.shape[-1] != 2**n:
        raise ValueError(f"states of dimension {array.shape[-1]} have no qubits to reverse.")
    order = np.arange(2**n).reshape([2] * n).T.ravel()
    return array[..., order][..., order, :] if axes == 2 else array[..., order]
