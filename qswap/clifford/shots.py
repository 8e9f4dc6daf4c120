"""Samples in the forms that users hold them, to a BitArray."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import FloatArray, IntArray, whole
from qswap._internal.bits import from_columns, from_integers

MAX_BITS = 20_000
MAX_BYTES = 2**31
MAX_COUNTS = 10**8
_ASK_WIDTH = "Give the number of bits with num_bits= (--bits on the command line)."


def as_bits(samples: Any, num_bits: int | None = None, shots: int | None = None) -> BitArray:
    """Return one entry a shot, from a BitArray, counts, probabilities, strings or an array.

    Args:
        num_bits: the width, which integers and hexadecimal strings leave out.
        shots: the number of shots, which probabilities leave out.
    """
    if num_bits is not None:
        whole("num_bits", num_bits, 1, MAX_BITS)
    if isinstance(samples, str) or not hasattr(samples, "__iter__") + isinstance(samples, BitArray):
        raise ValueError(
            f"samples must be a BitArray, counts or a list of bit strings, not {samples!r:.60}. "
            "For a file, use qswap.load_samples."
        )
    if isinstance(samples, BitArray):
        if samples.size > 1:
            raise ValueError(
                f"The BitArray has shape {samples.shape}, so it holds the shots of several "
                "circuits. Index it to choose one."
            )
        bits = BitArray(samples.array.reshape(-1, samples.array.shape[-1]), samples.num_bits)
    elif isinstance(samples, Mapping):
        # Qiskit's QuasiDistribution knows both.
        num_bits = num_bits or getattr(samples, "_num_bits", None)
        shots = shots or getattr(samples, "shots", None)
        keys = _from_keys(list(samples), num_bits)
        counts = _counts(list(samples.values()), shots)
        whole(
            "The number of shots", counts.sum(), 1, min(MAX_COUNTS, MAX_BYTES // keys.array[0].size)
        )
        bits = BitArray(np.repeat(keys.array, counts, axis=0), keys.num_bits)
    else:
        rows = samples if isinstance(samples, np.ndarray) else list(samples)
        table = len(rows) and np.ndim(rows[0])
        bits = _from_table(np.asarray(rows), num_bits) if table else _from_keys(rows, num_bits)
    if not bits.num_shots:
        raise ValueError("There are no samples.")
    whole("The number of bits", bits.num_bits, 1, MAX_BITS)
    for name, given, found in (
        ("num_bits", num_bits, bits.num_bits),
        ("shots", shots, bits.num_shots),
    ):
        if given not in (None, found):
            raise ValueError(f"The samples have {name} = {found:,}, not {given:,}.")
    return bits


def _from_table(table: np.ndarray, num_bits: int | None) -> BitArray:
    """Read rows of bits as they are written, with bit 0 last; or a BitArray's packed bytes."""
    if table.ndim == 2 and table.shape[1] == 1 and table.dtype.kind in "US":
        return _from_keys(table[:, 0], num_bits)
    if table.ndim == 2 and num_bits and num_bits > table.shape[1] == (num_bits + 7) // 8:
        if table.dtype == np.uint8 and not (table[:, 0] >> (num_bits - 1) % 8 > 1).any():
            return BitArray(table, num_bits)
    elif table.ndim == 2 and ((table == 0) | (table == 1)).all():
        return from_columns(table[:, ::-1] == 1)
    raise ValueError(
        f"An array of shape {table.shape} must hold one shot a row, as zeros and ones, or as a "
        f"BitArray's packed bytes. For the latter: {_ASK_WIDTH}"
    )


def _from_keys(keys: Sequence[Any] | np.ndarray, num_bits: int | None) -> BitArray:
    keys = keys.tolist() if isinstance(keys, np.ndarray) else keys
    if not keys:
        raise ValueError("There are no samples.")
    if not isinstance(keys[0], str | bytes):
        return _from_numbers([whole("An outcome", key, 0) for key in keys], num_bits)
    words = [key.decode() for key in keys] if isinstance(keys[0], bytes) else list(map(str, keys))
    others = (text := "".join(words)).encode().translate(None, b"01")
    if others:
        words = ["".join(word.split()) for word in words]
        others = (text := "".join(words)).encode().translate(None, b"01")
    sizes = set(map(len, words))
    if sizes == {1} and (num_bits or 1) > 1 and text.isdecimal():
        return _from_numbers(list(map(int, words)), num_bits)
    if text and not others and len(sizes) == 1:
        columns = np.frombuffer(text.encode(), np.uint8).reshape(len(words), -1)
        return from_columns(columns[:, ::-1] == ord("1"))
    for word in words:
        if not re.fullmatch(r"0x[0-9a-f]+|0b[01]+|[0-9]+", word, re.IGNORECASE):
            raise ValueError(f"{word!r:.60} is no bit string, hexadecimal number or integer.")
    if not text.isdecimal():
        if plain := [word for word in words if word.isdecimal()]:
            raise ValueError(f"{plain[0]!r:.60} lacks the prefix, 0x or 0b, that others have.")
        if num_bits is None and len(sizes) == 1 and {word[:2] for word in words} == {"0b"}:
            num_bits = len(words[0]) - 2
        return _from_numbers([int(word, 0) for word in words], num_bits)
    padded = [word for word in words if len(word) > 1 and word[0] == "0"]
    if odd := [word for word in words if word.strip("01")]:
        if padded:
            raise ValueError(f"{odd[0]!r:.60} is no bit string, though {padded[0]!r:.60} is.")
        return _from_numbers(list(map(int, words)), num_bits)
    # Zeros and ones of unequal lengths: bit strings that lost their leading zeros, or integers.
    if num_bits and not padded and (max(sizes) > 4000 or max(map(int, words)) >> num_bits):
        return _from_numbers([int(word, 2) for word in words], num_bits)
    short, long = min(words, key=len), max(words, key=len)
    raise ValueError(
        f"The bit strings differ in length, such as {short!r:.60} and {long!r:.60}."
        + (not padded)
        * f" If a spreadsheet dropped their leading zeros: {_ASK_WIDTH} If they could be "
        "integers too, write them with the prefix 0b."
    )


def _from_numbers(values: list[int], num_bits: int | None) -> BitArray:
    least = max(1, max(values).bit_length())
    if num_bits is None:
        raise ValueError(
            f"The outcomes are numbers, which do not show their width (at least {least}). {_ASK_WIDTH}"
        )
    if least > num_bits:
        raise ValueError(
            f"The outcome {max(values)} needs {least} bits, and num_bits is {num_bits}."
        )
    return from_integers(values, num_bits)


def _counts(values: list[Any], shots: int | None) -> IntArray:
    try:
        weights: FloatArray = np.array(values, float)
    except (TypeError, ValueError):
        weights = np.full(1, np.nan)
    if weights.ndim != 1 or not np.isfinite(weights).all() or abs(weights).max() > 1e15:
        raise ValueError("Each outcome's count or probability must be one finite number.")
    total, whole_numbers = weights.sum(), (weights == weights.round()).all()
    if whole_numbers and weights.min() >= 0 and (total != 1 or isinstance(values[0], int)):
        return weights.astype(int)
    if abs(total - 1) > 0.02:
        raise ValueError(
            f"The values are neither counts nor probabilities: they sum to {total:.6g}, and are "
            "not all whole and non-negative."
        )
    if shots is None:
        raise ValueError(
            "These are probabilities, which do not show how many shots they came from. "
            "Give that with shots= (--shots on the command line)."
        )
    # The nearest distribution to quasi-probabilities lowers all by one amount, and stops at 0.
    ordered = np.sort(weights / total)[::-1]
    shift = ((np.cumsum(ordered) - 1) / np.arange(1, len(ordered) + 1)).max()
    shares = (weights / total - shift).clip(0) * whole("shots", shots, 1, MAX_COUNTS)
    counts = shares.astype(int)
    # Ties are broken by a fixed shuffle, since the keys' order would favour small outcomes.
    order = np.lexsort([np.random.default_rng(0).random(len(shares)), counts - shares])
    counts[order[: int(shots) - counts.sum()]] += 1
    return counts
