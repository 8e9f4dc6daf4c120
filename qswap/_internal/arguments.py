"""The types, limits and checks of arguments that many functions share."""

import numbers
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

# These tell the reader an array's kind; NumPy's own dtype inference is too weak to check them.
FloatArray = NDArray[Any]
ComplexArray = NDArray[Any]
IntArray = NDArray[Any]
BoolArray = NDArray[Any]
Seed = int | np.random.Generator | None

MAX_K = 1000
MAX_SHOTS = 10**12
MAX_STATES = 10**7
MAX_QUBITS = 10_000
MAX_GATES = 10**7
MAX_AMPLITUDES = 2**26
# Diagonalising density matrices takes several copies of them.
MAX_DENSITY_ENTRIES = 2**24
MAX_PAIRS = 3 * 10**7


def whole(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int within its limits. Whole floats such as 1e6 pass."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not (isinstance(value, numbers.Integral) or float(value).is_integer()):
        raise ValueError(f"{name} must be a whole number, not {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least:,}, not {int(value):,}.")
    if most is not None and value > most:
        raise ValueError(f"{name} must be at most {most:,}, not {int(value):,}.")
    return int(value)


def fraction(name: str, value: float) -> float:
    """Return `value`, which must lie strictly between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < value < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}.")
    return float(value)


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    """Return `value`, which must be among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r:.60}."
        )
    return value


def listed[Each](name: str, values: Iterable[Each], what: str) -> list[Each]:
    """Return `values` as a list, of which `what` says what it must hold."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of {what}, not a {type(values).__name__}.")
    return list(values)


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in "1 shot" and "2,000 shots"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def generator(rng: Seed) -> np.random.Generator:
    """Turn a seed into a Generator; a Generator is used as it is."""
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise ValueError(
            f"The seed must be a non-negative integer or a numpy Generator, not {rng!r}."
        ) from None


def check_amplitudes(
    size: int, dimension: int, advice: str = "Use fewer or smaller states."
) -> None:
    """Refuse, before it is allocated, an array of states that passes the limit."""
    if size * dimension > MAX_AMPLITUDES:
        raise ValueError(
            f"{size:,} states of {(dimension - 1).bit_length()} qubits pass the limit of "
            f"{MAX_AMPLITUDES:,} amplitudes (1 GB). {advice}"
        )


def check_density_entries(size: int, dimension: int) -> None:
    """Refuse, before they are allocated, mixed states that pass the limit."""
    if size * dimension**2 > MAX_DENSITY_ENTRIES:
        raise ValueError(
            f"{size:,} density matrices of {(dimension - 1).bit_length()} qubits pass the limit of "
            f"{MAX_DENSITY_ENTRIES:,} entries."
        )


@contextmanager
def extra(name: str, feature: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra which provides it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f'{feature} need {error.name}, from the "{name}" extra. In a clone of qswap, run: '
            f'pip install ".[{name}]"'
        ) from error


def z_score(level: float) -> float:
    """Check the level of a two-sided interval, and return its normal quantile."""
    return NormalDist().inv_cdf((1 + fraction("level", level)) / 2)
