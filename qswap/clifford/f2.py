"""Linear algebra over F_2, on rows of 64-bit words. Bit i is place i % 64 of word i // 64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qswap._internal.arguments import BoolArray, IntArray

Words = NDArray[Any]


def pack(bits: np.ndarray) -> Words:
    """Pack a matrix of bits, row by row."""
    packed = np.zeros((len(bits), -(-bits.shape[1] // 64) * 8), np.uint8)
    packed[:, : (bits.shape[1] + 7) // 8] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view("<u8")


def unpack(words: Words, num_bits: int) -> BoolArray:
    """Invert `pack`."""
    return np.unpackbits(words.view(np.uint8), axis=1, count=num_bits, bitorder="little").view(bool)


def transpose(words: Words, num_bits: int) -> Words:
    """Return the matrix's columns as rows."""
    step = 64 * max(1, 2**14 // num_bits)
    parts = (unpack(words[start : start + step], num_bits) for start in range(0, len(words), step))
    empty = np.zeros((num_bits, 0), "<u8")
    return np.hstack([empty, *(pack(np.ascontiguousarray(part.T)) for part in parts)])


def to_integers(words: Words) -> list[int]:
    """Return each row as a Python integer."""
    return [int.from_bytes(row.tobytes(), "little") for row in words]


def from_integers(values: list[int], num_bits: int) -> Words:
    """Invert `to_integers`."""
    width = -(-num_bits // 64)
    data = bytearray(b"".join(value.to_bytes(8 * width, "little") for value in values))
    return np.frombuffer(data, "<u8").reshape(len(values), width)


def _sums(rows: Words) -> Words:
    """Return the 256 sums of up to eight rows, indexed by the byte that selects them."""
    table = np.zeros((256, rows.shape[1]), rows.dtype)
    for place, row in enumerate(rows):
        np.bitwise_xor(table[: 1 << place], row, out=table[1 << place : 2 << place])
    return table


def _add_selected(target: Words, table: Words, selectors: np.ndarray) -> None:
    step = max(1, 2**15 // max(1, table.shape[1]))
    for start in range(0, len(target), step):
        target[start : start + step] ^= table.take(selectors[start : start + step], axis=0)


def multiply(left: Words, right: Words) -> Words:
    """Return the matrix product, eight rows of `right` at a time. Surplus bits must be 0."""
    result = np.zeros((len(left), right.shape[1]), right.dtype)
    for byte in range((len(right) + 7) // 8):
        rows, selectors = right[8 * byte : 8 * byte + 8], left.view(np.uint8)[:, byte]
        if rows.any() and selectors.any():
            _add_selected(result, _sums(rows), selectors)
    return result


def products(rows: Words, others: Words, num_bits: int) -> Words:
    """Return the inner product of each row with each of `others`, packed."""
    return multiply(rows, transpose(others, num_bits))


def row_reduce(words: Words) -> tuple[Words, IntArray]:
    """Return the non-zero rows of the reduced row-echelon form, and each one's lowest bit.

    Each step clears eight columns with one table of sums (the method of four Russians).
    """
    matrix, pivots = words.copy(), list[int]()
    for byte in range(8 * matrix.shape[1]):
        rank, column = len(pivots), matrix.view(np.uint8)[:, byte].copy()
        if rank == len(matrix):
            break
        where = np.zeros(256, int)
        where[column[rank:]] = np.arange(rank, len(matrix))
        values = np.flatnonzero(np.bincount(column[rank:]))
        chosen: list[int] = []
        # For each pivot's place: its reduced byte, and above that which chosen rows sum to it.
        reduced: dict[int, int] = {}
        for value in [*column[rank : rank + 12].tolist(), *values.tolist()]:
            entry = value | 256 << len(chosen)
            for place, other in reduced.items():
                entry ^= other * (entry >> place & 1)
            if entry & 255:
                place = (entry & -entry).bit_length() - 1
                reduced = {p: e ^ entry * (e >> place & 1) for p, e in reduced.items()}
                reduced[place] = entry
                chosen.append(where[value])
                if len(chosen) == 8:
                    break
        if not chosen:
            continue
        tail, places = matrix[:, byte // 8 :], sorted(reduced)
        rows = _sums(tail[chosen])[[reduced.get(place, 0) >> 8 for place in range(8)]]
        _add_selected(tail, _sums(rows), column)
        # The chosen rows are now zero, so the rows in the new pivots' way can move there.
        slots = range(rank, rank + len(chosen))
        tail[[c for c in chosen if c not in slots]] = tail[[s for s in slots if s not in chosen]]
        tail[slots] = rows[places]
        pivots += [8 * byte + place for place in places]
    return matrix[: len(pivots)].copy(), np.array(pivots, int)


def null_space(rows: Words, pivots: IntArray, num_bits: int) -> tuple[Words, IntArray]:
    """Return a basis orthogonal to reduced rows, and for each vector the bit that it alone has."""
    own = np.setdiff1d(np.arange(num_bits), pivots)
    bits = np.zeros((num_bits, len(own)), bool)
    bits[pivots] = unpack(rows, num_bits)[:, own]
    bits[own, np.arange(len(own))] = True
    return pack(bits.T), own


def shortest_spans(vectors: list[int]) -> list[int]:
    """Return a basis of the same space whose vectors span as few neighbouring bits as can be."""
    by_top: dict[int, int] = {}
    for vector in vectors:
        while vector and vector.bit_length() in by_top:
            vector ^= by_top[vector.bit_length()]
        if vector:
            by_top[vector.bit_length()] = vector
    by_bottom: dict[int, int] = {}
    for _, vector in sorted(by_top.items()):
        while (bottom := (vector & -vector).bit_length()) in by_bottom:
            vector ^= by_bottom[bottom]
        by_bottom[bottom] = vector
    return list(by_bottom.values())


class Span:
    """The span of vectors given as Python integers, which grows one vector at a time."""

    def __init__(self) -> None:
        self.by_top: dict[int, int] = {}

    def reduce(self, vector: int) -> int:
        """Return 0 for a vector in the span, and else a vector with a new highest bit."""
        while (top := vector.bit_length() - 1) in self.by_top:
            vector ^= self.by_top[top]
        return vector

    def add(self, vector: int) -> bool:
        """Add a vector, and say whether it was new."""
        if rest := self.reduce(vector):
            self.by_top[rest.bit_length() - 1] = rest
        return bool(rest)
