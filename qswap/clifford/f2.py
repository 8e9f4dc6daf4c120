"""Linear algebra over F_2, on rows of 64-bit words. Bit i is place i % 64 of word i // 64."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qswap._internal.arguments import BoolArray, IntArray

Words = NDArray[Any]

# Cost limits, which change no result. Large matrices are taken in blocks that stay in the cache:
# about a million unpacked bits, or this many words.
_BLOCK_BITS = 2**20
_BLOCK_WORDS = 2**15
# Eight random bytes and four to spare hold eight independent ones, 15 times in 16. These rows are
# tried as pivots first, since they are in place already.
_FIRST_ROWS = 12


def word_count(num_bits: int) -> int:
    """Return the number of words in a row of so many bits."""
    return (num_bits + 63) // 64


def pack(bits: np.ndarray) -> Words:
    """Pack a matrix of bits, row by row."""
    num_rows, num_bits = bits.shape
    packed = np.zeros((num_rows, 8 * word_count(num_bits)), np.uint8)
    packed[:, : (num_bits + 7) // 8] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view("<u8")


def unpack(words: Words, num_bits: int) -> BoolArray:
    """Invert `pack`."""
    return np.unpackbits(words.view(np.uint8), axis=1, count=num_bits, bitorder="little").view(bool)


def transpose(words: Words, num_bits: int) -> Words:
    """Return the matrix's columns as rows."""
    step = 64 * max(1, _BLOCK_BITS // 64 // num_bits)
    blocks = [np.zeros((num_bits, 0), "<u8")]
    for start in range(0, len(words), step):
        bits = unpack(words[start : start + step], num_bits)
        blocks.append(pack(np.ascontiguousarray(bits.T)))
    return np.hstack(blocks)


def to_integers(words: Words) -> list[int]:
    """Return each row as a Python integer."""
    return [int.from_bytes(row.tobytes(), "little") for row in words]


def from_integers(values: list[int], num_bits: int) -> Words:
    """Invert `to_integers`."""
    width = word_count(num_bits)
    data = bytearray(b"".join(value.to_bytes(8 * width, "little") for value in values))
    return np.frombuffer(data, "<u8").reshape(len(values), width)


def indices(mask: int) -> tuple[int, ...]:
    """Return the places of an integer's ones."""
    data = np.frombuffer(mask.to_bytes(mask.bit_length() // 8 + 1, "little"), np.uint8)
    return tuple(np.flatnonzero(np.unpackbits(data, bitorder="little")).tolist())


def mask_of(places: Iterable[int]) -> int:
    """Return the integer with ones at some distinct places."""
    return sum(1 << place for place in places)


def lowest_bit(mask: int) -> int:
    """Return the place of an integer's lowest one."""
    return (mask & -mask).bit_length() - 1


def parity_signs(words: Words, mask: Words) -> NDArray[Any]:
    """Return (-1)^(row . mask) for each row."""
    return 1.0 - 2 * (np.bitwise_count(words & mask).sum(1) % 2)


def _sums(rows: Words) -> Words:
    """Return the 256 sums of up to eight rows, indexed by the byte that selects them."""
    table = np.zeros((256, rows.shape[1]), rows.dtype)
    for place, row in enumerate(rows):
        np.bitwise_xor(table[: 1 << place], row, out=table[1 << place : 2 << place])
    return table


def _add_selected(target: Words, table: Words, selectors: np.ndarray) -> None:
    """Add to each row of `target` the row of `table` that its selector names."""
    step = max(1, _BLOCK_WORDS // max(1, table.shape[1]))
    for start in range(0, len(target), step):
        target[start : start + step] ^= table.take(selectors[start : start + step], axis=0)


def multiply(left: Words, right: Words) -> Words:
    """Return the matrix product, eight rows of `right` at a time. Surplus bits must be 0."""
    result = np.zeros((len(left), right.shape[1]), right.dtype)
    for byte in range((len(right) + 7) // 8):
        rows = right[8 * byte : 8 * byte + 8]
        selectors = left.view(np.uint8)[:, byte]
        if rows.any() and selectors.any():
            _add_selected(result, _sums(rows), selectors)
    return result


def products(rows: Words, others: Words, num_bits: int) -> Words:
    """Return the inner product of each row with each of `others`, packed."""
    return multiply(rows, transpose(others, num_bits))


def row_reduce(words: Words) -> tuple[Words, IntArray]:
    """Bring a matrix to reduced row-echelon form.

    Each step clears eight columns with one table of sums (the method of four Russians).

    Args:
        words: The matrix, which is left as it is.

    Returns:
        The rows that are not zero, and each one's pivot, which is its lowest bit.
    """
    matrix = words.copy()
    pivots: list[int] = []
    for byte in range(8 * matrix.shape[1]):
        rank = len(pivots)
        if rank == len(matrix):
            break
        column = matrix.view(np.uint8)[:, byte].copy()
        chosen, recipes = _pivots_in_byte(column, rank)
        if not chosen:
            continue
        tail = matrix[:, byte // 8 :]
        pivot_rows = _sums(tail[chosen])[[recipes.get(place, 0) for place in range(8)]]
        _add_selected(tail, _sums(pivot_rows), column)
        # The chosen rows are now zero, so the rows in the new pivots' way can move there.
        slots = range(rank, rank + len(chosen))
        vacant = [row for row in chosen if row not in slots]
        in_the_way = [row for row in slots if row not in chosen]
        tail[vacant] = tail[in_the_way]
        places = sorted(recipes)
        tail[slots] = pivot_rows[places]
        pivots += [8 * byte + place for place in places]
    return matrix[: len(pivots)].copy(), np.array(pivots, int)


def _pivots_in_byte(column: np.ndarray, rank: int) -> tuple[list[int], dict[int, int]]:
    """Eliminate within eight columns.

    Args:
        column: Each row's byte in those columns.
        rank: The number of rows at the top that have a pivot already.

    Returns:
        Rows below those whose bytes are a basis, and for each new pivot's place in the byte, a
        mask of the chosen rows that sum to its reduced row.
    """
    candidates = column[rank:]
    row_with = np.zeros(256, int)
    row_with[candidates] = np.arange(rank, len(column))
    distinct = np.flatnonzero(np.bincount(candidates))
    chosen: list[int] = []
    # For each pivot's place: its reduced byte, and above that which chosen rows sum to it.
    reduced: dict[int, int] = {}
    for value in [*candidates[:_FIRST_ROWS].tolist(), *distinct.tolist()]:
        entry = value | (256 << len(chosen))
        for place, other in reduced.items():
            if (entry >> place) & 1:
                entry ^= other
        if not entry & 255:
            continue
        pivot = lowest_bit(entry)
        for place, other in reduced.items():
            if (other >> pivot) & 1:
                reduced[place] = other ^ entry
        reduced[pivot] = entry
        chosen.append(row_with[value])
        if len(chosen) == 8:
            break
    return chosen, {place: entry >> 8 for place, entry in reduced.items()}


def null_space(rows: Words, pivots: IntArray, num_bits: int) -> tuple[Words, IntArray]:
    """Return a basis orthogonal to reduced rows, and for each vector the bit that it alone has."""
    own_bits = np.setdiff1d(np.arange(num_bits), pivots)
    bits = np.zeros((num_bits, len(own_bits)), bool)
    bits[pivots] = unpack(rows, num_bits)[:, own_bits]
    bits[own_bits, np.arange(len(own_bits))] = True
    return pack(bits.T), own_bits


def shortest_spans(vectors: list[int]) -> list[int]:
    """Return a basis of the same space whose vectors span as few neighbouring bits as can be."""
    # That is so once no two vectors share their highest bit, and no two their lowest.
    span = Span(vectors)
    by_bottom: dict[int, int] = {}
    for _, vector in sorted(span.by_top.items()):
        while (bottom := lowest_bit(vector)) in by_bottom:
            vector ^= by_bottom[bottom]
        by_bottom[bottom] = vector
    return list(by_bottom.values())


class Span:
    """The span of vectors given as Python integers, which grows one vector at a time.

    Args:
        vectors: Those that it holds at first.

    Attributes:
        by_top: A basis, in which each vector is keyed by a highest bit that no other has.
    """

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self.by_top: dict[int, int] = {}
        for vector in vectors:
            self.add(vector)

    def __contains__(self, vector: int) -> bool:
        return not self.reduce(vector)

    @property
    def dimension(self) -> int:
        """The number of independent vectors."""
        return len(self.by_top)

    def reduce(self, vector: int) -> int:
        """Return 0 for a vector in the span, and else a vector with a new highest bit."""
        while (top := vector.bit_length() - 1) in self.by_top:
            vector ^= self.by_top[top]
        return vector

    def add(self, vector: int) -> bool:
        """Add a vector, and say whether it was new."""
        rest = self.reduce(vector)
        if rest:
            self.by_top[rest.bit_length() - 1] = rest
        return bool(rest)
