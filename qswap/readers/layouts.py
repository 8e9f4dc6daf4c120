"""From an array in a file to an ensemble, where the shape may mean several things."""

import math
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import one_of, whole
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


@dataclass(frozen=True, eq=False)
class Contents:
    """The numbers in a file, before it is settled what they mean.

    Attributes:
        array: The states, in any layout, or a stack of ensembles.
        weights: Their weights, if the file has any.
        layout: The layout, if a header or the array's name gives it.
        rounding: How far printing may have moved each number.
        is_text: Whether it was text, in which complex numbers are often written as two real ones.
        doubtful_names: The columns' names, if those suggest that some are no amplitudes.
    """

    array: np.ndarray
    weights: np.ndarray | None = None
    layout: str | None = None
    rounding: float = 0.0
    is_text: bool = False
    doubtful_names: str = ""

    def have_norm_one(self, norms: np.ndarray, size: int) -> np.ndarray:
        """Say for each norm, of `size` real numbers, whether rounding explains its distance from 1."""
        return abs(norms - 1) <= max(validation.TOLERANCE, self.rounding * size**0.5)


def _choices(problem: str, *names: str) -> ValueError:
    listed = "; ".join(f'"{name}" for {LAYOUTS[name]}' for name in names)
    return ValueError(f"{problem} Say which with layout= (--layout on the command line): {listed}.")


def _matrices(array: np.ndarray) -> np.ndarray:
    """Return density matrices that were flattened to rows, or written one below another."""
    if array.ndim != 2 or not array.size:
        return array
    count, width = array.shape
    side = math.isqrt(width)
    if (
        side > 1
        and side**2 == width
        and validation.are_density_matrices(array.reshape(-1, side, side))
    ):
        return array.reshape(-1, side, side)
    return array.reshape(-1, width, width) if count % width == 0 else array


def only_layout(contents: Contents, normalize: bool) -> str:
    """Return the one layout that an array can have, or name those that it could."""
    array = contents.array
    if not np.isfinite(array).all():
        return "rows"  # Whose error names the row.
    if array.ndim == 3 and array.shape[1] == array.shape[2]:
        return "density"
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not array.size:
        return "rows"
    count, width = array.shape
    is_real = array.dtype.kind != "c"
    squares = np.square(abs(array))
    rows, columns = (
        contents.have_norm_one(squares.sum(axis) ** 0.5, 2 * array.shape[axis]).all()
        for axis in (1, 0)
    )
    if width == 1:
        if columns or not (is_real and count > 2):
            return "vector"
        raise ValueError(
            f"its {count:,} numbers are no state of norm 1. If they are several states, give their "
            'dimension= (--dimension) and a layout= of "rows", "interleaved" or "split". If they are '
            'one, give layout="vector" with normalize=True.'
        )
    if validation.are_density_matrices(matrices := _matrices(array)):
        if not (rows or normalize):
            return "density"
        if np.triu(matrices, 1).any() or not rows:
            raise _choices(
                "its rows could be states, or make up density matrices.", "rows", "density"
            )
    if contents.doubtful_names and not rows:
        raise ValueError(
            f"its columns {contents.doubtful_names} are not the amplitudes of states of norm 1. Leave "
            'out any others with ignore= (--ignore); or if all are, give layout="rows".'
        )
    if is_real and width == 3:
        raise _choices(
            "rows of three real numbers could be Bloch vectors or states.", "bloch", "rows"
        )
    may_be_parts = is_real and contents.is_text and width % 2 == 0
    if may_be_parts and width > 2 and not (columns and not rows):
        problem = f"rows of {width} real numbers could be real states, or parts of complex ones."
        raise _choices(problem, "rows", "interleaved", "split")
    if not rows and count > 1 and (columns or (may_be_parts and not normalize)):
        possible = ["rows", "columns", "vector"] if is_real and width == 2 else ["rows", "columns"]
        raise _choices("its rows are not of norm 1.", *possible)
    return "rows"


def build(
    contents: Contents, layout: str, dimension: int | None, normalize: bool, big_endian: bool
) -> Ensemble:
    """Return the ensemble. Norms that rounding can explain are set to 1."""
    if one_of("layout", layout, LAYOUTS) == "density":
        matrices = _matrices(contents.array)
        if contents.rounding and validation.are_density_matrices(matrices):
            traces = np.einsum("nii->n", matrices).real[:, None, None]
            matrices = matrices / np.where(
                contents.have_norm_one(traces, matrices[0].size), traces, 1
            )
        return Ensemble.from_density_matrices(matrices, contents.weights, big_endian=big_endian)
    kind = float if layout in ("bloch", "interleaved", "split") else complex
    array = validation.numbers("states", contents.array, kind)
    if dimension is not None and array.size in array.shape:
        array = array.ravel()
    array = _as_rows(array, layout)
    if dimension is not None:
        if array.size % whole("dimension", dimension, 2) or array.shape[1:] not in (
            (),
            (dimension,),
        ):
            raise ValueError(
                f"its amplitudes, in shape {array.shape}, are no states of dimension {dimension}."
            )
        array = array.reshape(-1, dimension)
    if contents.rounding:
        norms = np.linalg.norm(array, axis=-1, keepdims=True)
        close = contents.have_norm_one(norms, array.shape[-1] * (1 + np.iscomplexobj(array)))
        if close.size > 2 and close[:-1].all() and norms[-1] > 1 and not close[-1]:
            raise ValueError("only its last row is not of norm 1. If that is a total, delete it.")
        # Among mixed Bloch vectors, one just inside the sphere is mixed too.
        if layout == "bloch" and not close.all():
            close &= norms > 1
        array /= np.where(close, norms, 1)
    if layout != "bloch":
        return Ensemble(array, contents.weights, normalize=normalize, big_endian=big_endian)
    return Ensemble.from_bloch(array, contents.weights, normalize=normalize)


def _as_rows(array: np.ndarray, layout: str) -> np.ndarray:
    if layout in ("interleaved", "split"):
        if array.shape[-1] % 2:
            raise ValueError(
                f"{array.shape[-1]} columns cannot be pairs of real and imaginary parts."
            )
        if layout == "interleaved":
            return array[..., ::2] + 1j * array[..., 1::2]
        real, imaginary = np.split(array, 2, -1)
        return real + 1j * imaginary
    if layout == "vector":
        is_in_parts = array.shape[1:] == (2,) and not array.imag.any()
        array = array @ [1, 1j] if is_in_parts else array.squeeze()
        if array.ndim != 1:
            raise ValueError("one state needs one amplitude a row, or its real and imaginary part.")
    return array.T if layout == "columns" else array
