"""Users' arrays to clean states and weights, or to an error that names the row."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qswap._internal.arguments import (
    MAX_AMPLITUDES,
    MAX_STATES,
    BoolArray,
    ComplexArray,
    FloatArray,
    check_density_entries,
    whole,
)

# Wide enough for single precision and six printed digits; narrow enough to catch a mistake.
TOLERANCE = 1e-5
# For rounding: a density matrix's eigenvalue up to this is zero. They are about 8 times the machine
# epsilon of single precision, and 45 times that of double.
_SINGLE_PRECISION_ZERO = 1e-6
_DOUBLE_PRECISION_ZERO = 1e-14
# A negative eigenvalue shows how coarsely the input was rounded. By a rule of thumb, positive ones
# up to so many times its size are rounding too.
_ROUNDING_MARGIN = 4
# These are looser than the checks of density matrices, so that slightly wrong ones get the error that
# says what is wrong.
_MEANT_TRACE = 1e-2
_MEANT_HERMITIAN = 1e-3


def numbers(name: str, values: Any, dtype: type) -> np.ndarray:
    """Return a finite copy of `values` as a real or complex array."""
    try:
        if isinstance(values, Iterable) and not (hasattr(values, "__len__") or _is_foreign(values)):
            values = list(values)
        if isinstance(values, list) and values and hasattr(values[0], "qubits"):  # Circuits.
            raise TypeError
        array = np.asarray(_converted(values))
        if array.dtype.kind in "SU":  # NumPy would read the bit string "10" as the number ten.
            raise TypeError
        is_too_large = array.size > MAX_AMPLITUDES
        array = array if is_too_large else array.astype(complex)
    except TypeError, ValueError:
        raise ValueError(
            f"{name} must be numbers, in rows of equal dimension. "
            "For circuits, use Ensemble.from_circuits."
        ) from None
    if is_too_large:
        raise ValueError(f"{name} has {array.size:,} numbers, and the limit is {MAX_AMPLITUDES:,}.")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise ValueError(f"{name}: row {row} holds NaN or infinity.")
    if dtype is complex:
        return array
    if array.imag.any():
        raise ValueError(f"{name} must be real, not complex.")
    return array.real.copy()


def _converted(values: Any) -> Any:
    """Return QuTiP's objects and torch's tensors, or a list of those, as arrays."""
    if isinstance(values, list | tuple) and values and _is_foreign(values[0]):
        return list(map(_converted, values))
    if hasattr(values, "isket"):
        return values.full().ravel() if values.isket else values.full()
    if hasattr(values, "resolve_conj"):
        return values.numpy(force=True)
    return values


def _is_foreign(value: Any) -> bool:
    return hasattr(value, "isket") or hasattr(value, "resolve_conj")


def are_density_matrices(array: np.ndarray) -> bool:
    """Say whether a stack is near enough to density matrices to have been meant as such."""
    if array.ndim != 3 or array.shape[1] != array.shape[2] or array.shape[1] < 2:
        return False
    if not np.allclose(np.einsum("nii->n", array), 1, atol=_MEANT_TRACE):
        return False
    return np.allclose(array, array.conj().swapaxes(1, 2), atol=_MEANT_HERMITIAN)


def in_qiskits_order(purifications: ComplexArray, big_endian: bool) -> ComplexArray:
    """Reverse the qubits of states whose qubit 0 is the highest bit of the last axis."""
    if not big_endian:
        return purifications
    dimension = purifications.shape[-1]
    if dimension.bit_count() > 1:
        raise ValueError(
            f"States of dimension {dimension} have no qubits for big_endian to reverse."
        )
    order = np.arange(dimension).reshape([2] * (dimension.bit_length() - 1)).T.ravel()
    return purifications.take(order, axis=-1)


def _refuse(bad: BoolArray, message: str, values: np.ndarray) -> None:
    """Raise `message` for the first bad row, if there is one, with its number and its value."""
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(message.format(row=row, value=values[row]))


def depolarized(states: ComplexArray, strength: float) -> ComplexArray:
    """Return purifications of pure states under that channel: the roots of their density matrices."""
    dimension = states.shape[1]
    floor = np.sqrt(strength / dimension)
    peak = np.sqrt(1 - strength + strength / dimension) - floor
    return peak * states.conj()[:, :, None] * states[:, None] + floor * np.eye(dimension)


def norms_of(states: ComplexArray) -> FloatArray:
    """Return the norm of each contiguous row, without a copy."""
    parts = states.view(float)
    return np.sqrt(np.einsum("ij,ij->i", parts, parts))


def unit_vectors(states: Any, normalize: bool) -> ComplexArray:
    """Return state vectors of shape (N, d), each of norm 1."""
    array = np.atleast_2d(numbers("states", states, complex))
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.size == 0:
        raise ValueError("An ensemble needs at least one state, and states is empty.")
    if array.ndim != 2 or array.shape[1] < 2:
        raise ValueError(
            f"states must have shape (N, d), one state of dimension d >= 2 in each row, not "
            f"{array.shape}. For density matrices, use Ensemble.from_density_matrices."
        )
    whole("The number of states", len(array), 1, MAX_STATES)
    array = np.ascontiguousarray(array)
    norms = norms_of(array)
    _refuse(
        (norms == 0) | np.isinf(norms),
        "states: row {row} has norm {value:g}: a zero or overflowing vector is no state.",
        norms,
    )
    if not normalize and abs(norms - 1).max() > TOLERANCE and are_density_matrices(array[None]):
        raise ValueError("states is a density matrix. Use Ensemble.from_density_matrices.")
    if not normalize:
        _refuse(
            abs(norms - 1) > TOLERANCE,
            "states: row {row} has norm {value:.6g}, not 1. Each row is one state; to rescale the "
            "rows, pass normalize=True (--normalize on the command line).",
            norms,
        )
    array /= norms[:, None]
    return array


def purifications(matrices: Any) -> ComplexArray:
    """Return v of shape (N, rank, d), where matrix n is the sum over r of |v[n, r]><v[n, r]|."""
    array = numbers("matrices", matrices, complex)
    if array.ndim == 2:
        array = array[None]
    if array.ndim != 3 or array.shape[1] != array.shape[2] or array.shape[1] < 2 or not len(array):
        raise ValueError(f"matrices must have shape (N, d, d) with d >= 2, not {array.shape}.")
    check_density_entries(*array.shape[:2])
    gaps = abs(array - array.conj().swapaxes(1, 2)).max(axis=(1, 2))
    _refuse(gaps > TOLERANCE, "Density matrix {row} is not Hermitian (by {value:.3g}).", gaps)
    values, vectors = np.linalg.eigh(array)
    least = values[:, 0]
    traces = values.sum(1)
    _refuse(
        least < -TOLERANCE, "Density matrix {row} has a negative eigenvalue, {value:.3g}.", least
    )
    _refuse(
        abs(traces - 1) > TOLERANCE, "Density matrix {row} has trace {value:.6g}, not 1.", traces
    )
    rank = _greatest_rank(array, values)
    values = values[:, -rank:].clip(0)
    amplitudes = np.sqrt(values / values.sum(1, keepdims=True))
    return np.ascontiguousarray((vectors[..., -rank:] * amplitudes[:, None]).swapaxes(1, 2))


def _greatest_rank(matrices: ComplexArray, eigenvalues: FloatArray) -> int:
    """Count eigenvalues above the input's rounding; with the rest, pure states would seem mixed."""
    is_single_precision = (matrices == matrices.astype(np.complex64)).all()
    zero = _SINGLE_PRECISION_ZERO if is_single_precision else _DOUBLE_PRECISION_ZERO
    zero = max(zero, -_ROUNDING_MARGIN * eigenvalues[:, 0].min())
    return int((eigenvalues > zero).sum(1).max())


def bloch_states(vectors: Any, normalize: bool) -> ComplexArray:
    """Return the purifications of Bloch vectors: pure on the sphere, mixed inside it."""
    array = np.atleast_2d(numbers("vectors", vectors, float))
    if array.ndim != 2 or array.shape[1] != 3 or not len(array):
        raise ValueError(f"Bloch vectors must have shape (N, 3), not {array.shape}.")
    lengths = np.linalg.norm(array, axis=1)
    if normalize:
        _refuse(lengths == 0, "Bloch vector {row} is zero, and has no direction.", lengths)
    else:
        _refuse(
            lengths > 1 + TOLERANCE,
            "Bloch vector {row} has length {value:.6g}, more than 1. To rescale the vectors to "
            "pure states, pass normalize=True (--normalize on the command line).",
            lengths,
        )
    x, y, z = array.T
    half_angle = np.arctan2(np.hypot(x, y), z) / 2
    phase = np.exp(1j * np.arctan2(y, x))
    along = np.stack([np.cos(half_angle), phase * np.sin(half_angle)], -1)
    if normalize or (lengths > 1 - TOLERANCE).all():
        return along[:, None]
    # A vector of length r mixes the states along and against it, with weights (1 +- r) / 2.
    against = np.stack([np.sin(half_angle), -phase * np.cos(half_angle)], -1)
    eigenvalues = (1 + np.outer(lengths.clip(0, 1), [1, -1])) / 2
    return np.stack([along, against], 1) * np.sqrt(eigenvalues)[..., None]


def probabilities(weights: Any, size: int) -> FloatArray:
    """Return weights that sum to 1; equal ones for None."""
    if weights is None:
        return np.full(size, 1 / size)
    array = numbers("weights", weights, float)
    if array.shape != (size,):
        raise ValueError(
            f"weights needs one number for each of {size} states, not shape {array.shape}."
        )
    _refuse(array < 0, "weights: row {row} is negative, {value:g}.", array)
    if not array.any():
        raise ValueError("weights are all zero; at least one must be positive.")
    array /= array.max()  # So that the sum cannot overflow.
    return array / array.sum()
