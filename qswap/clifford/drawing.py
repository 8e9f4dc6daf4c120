"""Uniform draws from an affine subspace, written straight into a BitArray's bytes."""

import numpy as np
from numpy.typing import NDArray

from qswap._internal.arguments import IntArray
from qswap._internal.bits import from_words
from qswap._internal.threads import threaded
from qswap.clifford import f2
from qswap.clifford.f2 import Words

Bytes = NDArray[np.uint8]

# A rough model of what a shot costs, which only chooses the faster of two exact methods. The unit
# is one word of one basis vector. The choice decides which strings a seed gives.
_COST_PER_BASIS_VECTOR = 4
_COST_PER_CHECK = 32
_COST_PER_CHECK_WORD = 16
# Cost limits. A block of 512 kB stays in the cache, and one of 4,096 shots repays the tables that
# `f2.multiply` builds. Each block has its own seed, so these too decide which strings a seed gives.
_BLOCK_BYTES = 2**19
_MIN_BLOCK_SHOTS = 4096


class FromBasis:
    """Adds a random sum of the basis vectors to the offset. This suits a small subspace."""

    def __init__(self, offset: Words, basis: Words) -> None:
        self.offset = offset
        self.basis = basis
        self.block_shots = max(_MIN_BLOCK_SHOTS, _BLOCK_BYTES // offset.nbytes)

    def fill(self, block: Bytes, source: np.random.BitGenerator) -> None:
        """Write one random string into each row."""
        full_words, last_bits = divmod(len(self.basis), 64)
        coefficients = source.random_raw((len(block), full_words + 1))
        coefficients[:, -1] &= (1 << last_bits) - 1
        words = f2.multiply(coefficients, self.basis) ^ self.offset
        block[:] = from_words(words, 8 * block.shape[1]).array


class FromChecks:
    """Draws all bits freely, and then each check sets the one that it alone has. This suits few checks."""

    def __init__(self, num_bits: int, offset: Words, checks: Words, own_bits: IntArray) -> None:
        num_bytes = (num_bits + 7) // 8
        self.num_bits = num_bits
        self.own_bits = own_bits.tolist()
        self.block_shots = max(1, _BLOCK_BYTES // num_bytes)
        # The offset is 0 at every other bit of a check, so its own bit there is the check's parity.
        self.parities = f2.unpack(offset[None], num_bits)[0, own_bits].view(np.uint8)
        # The checks as they lie among a BitArray's bytes, whose first holds the highest bits.
        masks = np.zeros((len(checks), offset.nbytes), np.uint8)
        masks[:, :num_bytes] = from_words(checks, num_bits).array
        self.masks = masks.view("<u8")

    def fill(self, block: Bytes, source: np.random.BitGenerator) -> None:
        """Write one random string into each row."""
        shots, num_bytes = block.shape
        # Two views of the same random bytes. A row of `words` runs on into the next shot, whose
        # bytes the masks leave out; the two spare words are for the last row.
        raw = source.random_raw(block.size // 8 + 2)
        drawn = raw.view(np.uint8)[: block.size].reshape(block.shape)
        words = np.ndarray((shots, self.masks.shape[1]), "<u8", raw, strides=(num_bytes, 8))
        drawn[:, 0] &= 255 >> (-self.num_bits % 8)
        for mask, bit, parity in zip(self.masks, self.own_bits, self.parities, strict=True):
            first, *others = np.flatnonzero(mask)
            total = words[:, first] & mask[first]
            for word in others:
                total ^= words[:, word] & mask[word]
            failed = (np.bitwise_count(total) & 1) ^ parity
            drawn[:, num_bytes - 1 - bit // 8] ^= failed << (bit % 8)
        block[:] = drawn


def checks_are_cheaper(basis: Words, checks: Words) -> bool:
    """Say whether `FromChecks` would be faster than `FromBasis`."""
    dimension, width = basis.shape
    by_basis = dimension * (width + _COST_PER_BASIS_VECTOR)
    by_checks = _COST_PER_CHECK * len(checks) + _COST_PER_CHECK_WORD * np.count_nonzero(checks)
    return bool(by_checks < by_basis)


def draw(method: FromBasis | FromChecks, shots: int, num_bytes: int, seed: int) -> Bytes:
    """Return one string a row. The number of threads does not change them."""
    result = np.empty((shots, num_bytes), np.uint8)

    def fill(start: int) -> None:
        method.fill(result[start : start + method.block_shots], np.random.SFC64([seed, start]))

    threaded(fill, range(0, shots, method.block_shots))
    return result
