"""The one place where bit order is converted. Column i is bit i; strings put bit 0 on the right."""

from collections.abc import Iterable

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray


def to_columns(bits: BitArray) -> BoolArray:
    """Return one row a shot, with bit i in column i."""
    packed = bits.array.reshape(-1, bits.array.shape[-1])
    return np.unpackbits(packed[:, ::-1], axis=1, count=bits.num_bits, bitorder="little").view(bool)


def from_columns(columns: np.ndarray) -> BitArray:
    """Invert `to_columns`."""
    packed = np.packbits(columns, axis=1, bitorder="little")
    return BitArray(np.ascontiguousarray(packed[:, ::-1]), columns.shape[1])


def from_integers(values: Iterable[int], num_bits: int) -> BitArray:
    """Return the shots whose bits spell `values`."""
    size = (num_bits + 7) // 8
    packed = np.frombuffer(b"".join([value.to_bytes(size) for value in values]), np.uint8)
    return BitArray(packed.reshape(-1, size), num_bits)


def outcome_value(outcome: str | int) -> int:
    """Read one outcome as backends write it: a number, hexadecimal, or bits with bit 0 last."""
    if not isinstance(outcome, str):
        return int(outcome)
    if outcome.startswith(("0x", "0X")):
        return int(outcome, 16)
    return int(outcome.replace(" ", ""), 2)


def mirrored(bits: BitArray) -> BitArray:
    """Return the shots with the order of their bits reversed."""
    return from_columns(to_columns(bits)[:, ::-1])


def to_words(bits: BitArray) -> np.ndarray:
    """Return one row of 64-bit words a shot, with bit i at place i % 64 of word i // 64."""
    packed = bits.array.reshape(-1, bits.array.shape[-1])
    padded = np.zeros((len(packed), -(-bits.num_bits // 64) * 8), np.uint8)
    padded[:, : packed.shape[1]] = packed[:, ::-1]
    padded[:, packed.shape[1] - 1] &= 255 >> (-bits.num_bits % 8)
    return padded.view("<u8")


def from_words(words: np.ndarray, num_bits: int) -> BitArray:
    """Invert `to_words`."""
    packed = np.ascontiguousarray(words).view(np.uint8)[:, : (num_bits + 7) // 8]
    return BitArray(np.ascontiguousarray(packed[:, ::-1]), num_bits)
