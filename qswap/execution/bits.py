"""The one place where bit order is converted. Column i is bit i; strings put bit 0 on the right."""

from collections.abc import Iterable

import numpy as np
from qiskit.primitives import BitArray

from qswap.arguments import BoolArray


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
