"""The uniform distribution on an affine subspace of bit strings."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import FloatArray, IntArray, Seed, generator, whole
from qswap._internal.bits import from_words, to_words
from qswap._internal.threads import threaded
from qswap.clifford import f2
from qswap.clifford.f2 import Words
from qswap.clifford.shots import MAX_BYTES, as_bits


class AffineSubspace:
    """The smallest affine subspace that holds some bit strings, and the uniform distribution on it.

    Args:
        points: strings with bit 0 on the right, a BitArray, or counts.

    Attributes:
        num_bits: the strings' length.
        dimension: m, where the subspace has 2^m strings.
    """

    def __init__(self, points: Any) -> None:
        bits = as_bits(points)
        words, n = to_words(bits), bits.num_bits
        # Well-mixed points span it after little more than n, so the rest are only tested.
        self._hold(n, words[0], words[:: 1 + len(words) // (2 * n + 64)] ^ words[0])
        while len(words := words[~self._holds(words)]):
            more = words[:: 1 + len(words) // (2 * n + 64)] ^ self._offset
            self._hold(n, self._offset, np.vstack([self._basis, more]))

    @classmethod
    def _of(cls, num_bits: int, offset: Words, directions: Words) -> "AffineSubspace":
        self = cls.__new__(cls)
        self._hold(num_bits, offset, directions)
        return self

    def _hold(self, num_bits: int, offset: Words, directions: Words) -> None:
        self.__dict__.pop("_checks", None)
        self.num_bits = num_bits
        self._basis, self._pivots = f2.row_reduce(directions)
        self.dimension = len(self._pivots)
        used = f2.unpack(offset[None], num_bits)[0, self._pivots]
        self._offset = offset ^ np.bitwise_xor.reduce(self._basis[used], axis=0)

    @classmethod
    def from_checks(
        cls, num_bits: int, checks: Iterable[tuple[Iterable[int], int]]
    ) -> "AffineSubspace":
        """Return the strings that pass parity checks, each given as (bit indices, parity)."""
        n, rows = whole("num_bits", num_bits, 1, 10**5), []
        for bits, parity in checks:
            mask = sum({1 << whole("A check's bit", bit, 0, n - 1) for bit in bits})
            rows.append(mask | whole("A check's parity", int(parity), 0, 1) << n)
        reduced, pivots = f2.row_reduce(f2.from_integers(rows, n + 1))
        if n in pivots:
            raise ValueError("The checks contradict each other, so no string passes them all.")
        matrix, offset = f2.unpack(reduced, n + 1), np.zeros((1, n), bool)
        offset[0, pivots] = matrix[:, n]
        return cls._of(n, f2.pack(offset)[0], f2.null_space(f2.pack(matrix[:, :n]), pivots, n)[0])

    @cached_property
    def _checks(self) -> tuple[Words, IntArray]:
        return f2.null_space(self._basis, self._pivots, self.num_bits)

    @property
    def offset(self) -> str:
        """One string of the subspace."""
        return str(from_words(self._offset[None], self.num_bits).get_bitstrings()[0])

    @property
    def basis(self) -> list[str]:
        """Strings whose sums, added to `offset`, give all the others."""
        return [f"{row:0{self.num_bits}b}" for row in f2.to_integers(self._basis)]

    @property
    def checks(self) -> list[tuple[tuple[int, ...], int]]:
        """Independent parity checks that define the subspace, each as (bit indices, parity)."""
        offset, masks = int(self.offset, 2), f2.shortest_spans(f2.to_integers(self._checks[0]))
        return [(indices(mask), (mask & offset).bit_count() % 2) for mask in masks]

    def __repr__(self) -> str:
        return f"<AffineSubspace of dimension {self.dimension} in {self.num_bits} bits>"

    def _key(self) -> tuple[int, bytes, bytes]:
        return self.num_bits, self._offset.tobytes(), self._basis.tobytes()

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, AffineSubspace) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def _holds(self, words: Words) -> Any:
        return ~f2.products(words ^ self._offset, self._checks[0], self.num_bits).any(1)

    def contains(self, strings: Any) -> Any:
        """Say whether one string lies in the subspace; for several, return an array."""
        if isinstance(strings, dict):
            strings = list(strings)
        single = isinstance(strings, str | int | np.integer)
        inside = self._holds(to_words(as_bits([strings] if single else strings, self.num_bits)))
        return bool(inside[0]) if single else inside

    __contains__ = contains

    def probability(self, strings: Any) -> Any:
        """Return 2^-dimension for a string inside, and else 0 (Algorithm 1)."""
        if self.dimension > 1074:
            raise ValueError(f"2^-{self.dimension} is too small for a float. Use log2_probability.")
        return self.contains(strings) * math.ldexp(1, -self.dimension)

    def log2_probability(self, strings: Any) -> Any:
        """Return -dimension for a string inside, and else -inf."""
        result = np.where(self.contains(strings), -self.dimension, -np.inf)
        return result if result.ndim else float(result)

    def members(self) -> Words:
        """List all the strings, as rows of words."""
        selectors = np.arange(
            2 ** whole("The dimension to list", self.dimension, 0, 24), dtype="<u8"
        )
        return f2.multiply(selectors[:, None], self._basis) ^ self._offset

    def parity_means(self, masks: Words) -> FloatArray:
        """Return the mean of (-1)^parity for each row of words: +-1 for a check, and else 0."""
        signs = 1 - 2.0 * (np.bitwise_count(masks & self._offset).sum(1) % 2)
        return signs * ~f2.products(masks, self._basis, self.num_bits).any(1)

    def total_variation(self, other: "AffineSubspace") -> float:
        """Return the exact total variation, 1 - |A and B| / max(|A|, |B|)."""
        if other.num_bits != self.num_bits:
            raise ValueError(f"The strings have {self.num_bits} and {other.num_bits} bits.")
        both = self._of(self.num_bits, self._offset, np.vstack([self._basis, other._basis]))
        if not both._holds(other._offset[None])[0]:
            return 1.0
        return 1 - math.ldexp(1, min(self.dimension, other.dimension) - both.dimension)

    def sample(self, shots: int, rng: Seed = None) -> BitArray:
        """Draw strings uniformly (Algorithm 2)."""
        size, width = (self.num_bits + 7) // 8, len(self._offset)
        shots = whole("shots", shots, 1, MAX_BYTES // size)
        result, seed = np.empty((shots, size), np.uint8), int(generator(rng).integers(2**63))
        checks, own = self._checks
        by_checks = 16 * np.count_nonzero(checks) + 32 * len(own) < self.dimension * (width + 4)
        step = max(1, 2**19 // size) if by_checks else max(4096, 2**16 // width)
        # The checks as they lie among a BitArray's bytes, and the place of each one's own bit.
        masks = np.zeros((len(own), 8 * width), np.uint8)
        masks[:, :size] = from_words(checks, self.num_bits).array
        parities = f2.unpack(self._offset[None], self.num_bits)[0, own].view(np.uint8)

        def fill(start: int) -> None:
            out, source = result[start : start + step], np.random.SFC64([seed, start])
            if not by_checks:
                free = source.random_raw((len(out), self.dimension // 64 + 1))
                free[:, -1] &= (1 << self.dimension % 64) - 1
                out[:] = from_words(f2.multiply(free, self._basis) ^ self._offset, 8 * size).array
                return
            # All bits are drawn freely, and then each check sets the one that it alone has.
            raw = source.random_raw(out.size // 8 + 2)
            drawn = raw.view(np.uint8)[: out.size].reshape(out.shape)
            words = np.ndarray((len(out), width), "<u8", raw, strides=(size, 8))
            drawn[:, 0] &= 255 >> (-self.num_bits % 8)
            for mask, bit, parity in zip(masks.view("<u8"), own.tolist(), parities, strict=True):
                first, *others = np.flatnonzero(mask)
                total = words[:, first] & mask[first]
                for word in others:
                    total ^= words[:, word] & mask[word]
                drawn[:, size - 1 - bit // 8] ^= (np.bitwise_count(total) & 1 ^ parity) << bit % 8
            out[:] = drawn

        threaded(fill, range(0, shots, step))
        return BitArray(result, self.num_bits)

    def to_circuit(self) -> QuantumCircuit:
        """Return a circuit of H, CX and X gates whose measurements have this distribution."""
        circuit = QuantumCircuit(self.num_bits, self.num_bits)
        for row in f2.to_integers(self._basis):
            pivot, *others = indices(row)
            circuit.h(pivot)
            for other in others:
                circuit.cx(pivot, other)
        for bit in indices(int(self.offset, 2)):
            circuit.x(bit)
        circuit.measure(circuit.qubits, circuit.clbits)
        return circuit

    def save(self, path: storage.PathLike) -> None:
        """Write the subspace to an .npz file."""
        arrays = {"offset": self._offset, "basis": self._basis}
        storage.save(path, "subspace", {"num_bits": self.num_bits}, arrays)

    @classmethod
    def load(cls, path: storage.PathLike) -> "AffineSubspace":
        """Read what `save` wrote."""
        with storage.load(path, "subspace") as (facts, arrays):
            return cls._of(facts["num_bits"], arrays["offset"], arrays["basis"])


def indices(mask: int) -> tuple[int, ...]:
    """Return the places of an integer's ones."""
    data = np.frombuffer(mask.to_bytes(mask.bit_length() // 8 + 1, "little"), np.uint8)
    return tuple(np.flatnonzero(np.unpackbits(data, bitorder="little")).tolist())
