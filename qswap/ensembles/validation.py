"""Users' arrays to clean states and weights, or to an error that names the row."""

from typing import Any

import numpy as np

from qswap._internal.arguments import MAX_STATES, BoolArray, ComplexArray, FloatArray, whole

# Wide enough for single precision and six printed digits; narrow enough to catch a mistake.
TOLERANCE = 1e-5
# For rounding: a density matrix's eigenvalue up to this is zero. They are about 8 times the machine
# epsilon of single precision, and 45 times that of double.
_SINGLE_PRECISION_ZERO = 1e-6
_DOUBLE_PRECISION_ZERO = 1e-14
# A negative eigenvalue shows how coarsely the input was rounded. By a rule of thumb, positive ones
# up to so many times its size are rounding too.
_ROUNDING_MARGIN = 4


def numbers(name: str, values: Any, dtype: type) -> np.ndarray:
    """Return a finite copy of `values` as a real or complex array."""
    try:
        if not hasattr(values, "__len__"):
            values = list(values)
        if isinstance(values, list) and values and hasattr(values[0], "qubits"):  # Circuits.
            raise TypeError
        array = np.asarray(values)
        if array.dtype.kind in "SU":  # NumPy would read the bit string "10" as the number ten.
            raise TypeError
        array = array.astype(complex)
    except TypeError, ValueError:
        raise ValueError(
            f"{name} must be numbers, in rows of equal dimension. "
            "For circuits, use Ensemble.from_circuits."
        ) from None
    if array.ndim and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise ValueError(f"{name}: row {row} holds NaN or infinity.")
    if dtype is complex:
        return array
    if array.imag.any():
        raise ValueError(f"{name} must be real, not complex.")
    return array.real.copy()


def _refuse(bad: BoolArray, message: str, values: np.ndarray) -> None:
    """Raise `message` for the first bad row, if there is one, with its number and its value."""
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(message.format(row=row, value=values[row]))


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
    parts = array.view(float)
    norms = np.sqrt(np.einsum("ij,ij->i", parts, parts))
    _refuse(
        (norms == 0) | np.isinf(norms),
        "states: row {row} has norm {value:g}: a zero or overflowing vector is no state.",
        norms,
    )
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
