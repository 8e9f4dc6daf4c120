"""The uniform distribution on an affine subspace of bit strings.

Algorithms and lemmas are numbered as in Hinsche et al., arXiv:2110.05517.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import FloatArray, IntArray, Seed, generator, whole
from qswap._internal.bits import from_words, to_words
from qswap.clifford import drawing, f2
from qswap.clifford.f2 import Words
from qswap.clifford.light import lightest
from qswap.clifford.shots import MAX_BYTES, as_bits

# Cost limits: the checks' null space takes a byte for each pair of bits, and a list 2^m rows.
_MAX_CHECKED_BITS = 10**5
_MAX_LISTED_DIMENSION = 24
# The smallest float is 2^-1074.
_MAX_FLOAT_DIMENSION = 1074

# The indices of some bits, and their sum modulo 2.
type Parity = tuple[tuple[int, ...], int]


class NotAffine(ValueError):
    """The circuit's distribution cannot be shown to be uniform on an affine subspace.

    Args:
        cause: What in the circuit stands in the way.

    Attributes:
        cause: The same.
    """

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The circuit's distribution cannot be shown to be affine: {cause}. "
            "qswap.clifford.sample measures such circuits shot by shot."
        )
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        # An exception is otherwise rebuilt from its message, which would be wrapped again.
        return type(self), (self.cause,), self.__dict__


class _Dual(NamedTuple):
    """Independent parity checks, and for each the bit that no other has."""

    masks: Words
    own_bits: IntArray


class AffineSubspace:
    """The smallest affine subspace that holds some bit strings, and the uniform distribution on it.

    The subspace is {R b + t : b in F_2^m}, for a basis R and an offset t. Every Clifford circuit's
    outcomes are uniform on one (Hinsche et al., arXiv:2110.05517, Lemma 12). Two subspaces are
    equal if they hold the same strings.

    Args:
        points: Strings with bit 0 on the right, a BitArray, or counts.

    Attributes:
        num_bits: The strings' length.
        dimension: m, where the subspace has 2^m strings.

    Raises:
        ValueError: If there are no points, or they are not bit strings of one length.

    Examples:
        >>> subspace = qs.clifford.AffineSubspace(["001", "010", "100"])
        >>> subspace.dimension, "111" in subspace
        (2, True)
        >>> subspace.checks
        [((0, 1, 2), 1)]
    """

    def __init__(self, points: Any) -> None:
        bits = as_bits(points)
        outside = to_words(bits)
        n = bits.num_bits
        self._become(n, outside[0], _spread_out(outside, n) ^ outside[0])
        outside = outside[~self._holds(outside)]
        while len(outside):
            directions = _spread_out(outside, n) ^ self._offset
            self._become(n, self._offset, np.vstack([self._basis, directions]))
            outside = outside[~self._holds(outside)]

    @classmethod
    def _spanned(cls, num_bits: int, point: Words, directions: Words) -> AffineSubspace:
        """Return the subspace through one point, along directions that need not be independent."""
        subspace = cls.__new__(cls)
        subspace._become(num_bits, point, directions)
        return subspace

    def _become(self, num_bits: int, point: Words, directions: Words) -> None:
        """Take the canonical form: a reduced basis, and the offset that is 0 at its pivots."""
        self.__dict__.pop("_dual", None)
        self.num_bits = num_bits
        self._basis, self._pivots = f2.row_reduce(directions)
        self.dimension = len(self._pivots)
        at_pivots = f2.unpack(point[None], num_bits)[0, self._pivots]
        self._offset = point ^ np.bitwise_xor.reduce(self._basis[at_pivots], axis=0)

    @classmethod
    def from_checks(
        cls, num_bits: int, checks: Iterable[tuple[Iterable[int], int]]
    ) -> AffineSubspace:
        """Return the strings that pass some parity checks.

        Args:
            num_bits: The strings' length.
            checks: Each as (bit indices, parity): those bits must sum to the parity, modulo 2.

        Returns:
            The subspace. With no checks, it holds every string.

        Raises:
            ValueError: If an index or a parity is out of range, or no string passes every check.

        Examples:
            >>> ghz = qs.clifford.AffineSubspace.from_checks(3, [((0, 1), 0), ((1, 2), 0)])
            >>> ghz.offset, ghz.basis
            ('000', ['111'])
        """
        n = whole("num_bits", num_bits, 1, _MAX_CHECKED_BITS)
        # The augmented matrix of the equations, with the parities in column n.
        rows = []
        for bits, parity in checks:
            mask = f2.mask_of({whole("A check's bit", bit, 0, n - 1) for bit in bits})
            rows.append(mask | (whole("A check's parity", int(parity), 0, 1) << n))
        reduced, pivots = f2.row_reduce(f2.from_integers(rows, n + 1))
        if n in pivots:
            raise ValueError("The checks contradict each other, so no string passes them all.")
        equations = f2.unpack(reduced, n + 1)
        solution = np.zeros((1, n), bool)
        solution[0, pivots] = equations[:, n]
        directions, _ = f2.null_space(f2.pack(equations[:, :n]), pivots, n)
        return cls._spanned(n, f2.pack(solution)[0], directions)

    @cached_property
    def _dual(self) -> _Dual:
        return _Dual(*f2.null_space(self._basis, self._pivots, self.num_bits))

    @property
    def offset(self) -> str:
        """One string of the subspace."""
        return str(from_words(self._offset[None], self.num_bits).get_bitstrings()[0])

    @property
    def basis(self) -> list[str]:
        """Strings whose sums, added to `offset`, give all the others."""
        return [f"{row:0{self.num_bits}b}" for row in f2.to_integers(self._basis)]

    @property
    def checks(self) -> list[Parity]:
        """Independent parity checks that define the subspace, each as (bit indices, parity)."""
        offset = int(self.offset, 2)
        masks = f2.shortest_spans(f2.to_integers(self._dual.masks))
        return [(f2.indices(mask), (mask & offset).bit_count() % 2) for mask in masks]

    @cached_property
    def light_checks(self) -> list[Parity]:
        """The same, chosen to have few bits each."""
        offset = int(self.offset, 2)
        masks = lightest(f2.to_integers(self._dual.masks), self.num_bits)
        return [(f2.indices(mask), (mask & offset).bit_count() % 2) for mask in masks]

    @cached_property
    def _short_basis(self) -> Words:
        """A basis whose strings each have their ones close together."""
        return f2.from_integers(f2.shortest_spans(f2.to_integers(self._basis)), self.num_bits)

    def _twins(self) -> IntArray:
        """Give one number to bits that always agree or always differ, and -1 to constant ones."""
        numbers = {0: -1}
        columns = f2.to_integers(f2.transpose(self._basis, self.num_bits))
        return np.array([numbers.setdefault(column, len(numbers) - 1) for column in columns])

    def __repr__(self) -> str:
        return f"<AffineSubspace of dimension {self.dimension} in {self.num_bits} bits>"

    def _key(self) -> tuple[int, bytes, bytes]:
        return self.num_bits, self._offset.tobytes(), self._basis.tobytes()

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, AffineSubspace) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def _holds(self, words: Words) -> Any:
        syndromes = f2.products(words ^ self._offset, self._dual.masks, self.num_bits)
        return ~syndromes.any(1)

    def contains(self, strings: Any) -> Any:
        """Say whether strings lie in the subspace.

        Args:
            strings: One string or integer; or several, as a list, a BitArray or a dict's keys.

        Returns:
            A bool for one string, and an array of them for several.

        Raises:
            ValueError: If they are not strings of `num_bits` bits.
        """
        if isinstance(strings, str | int | np.integer):
            return bool(self.contains([strings])[0])
        if isinstance(strings, dict):
            strings = list(strings)
        return self._holds(to_words(as_bits(strings, self.num_bits)))

    __contains__ = contains

    def probability(self, strings: Any) -> Any:
        """Return 2^-dimension for a string inside, and else 0 (Algorithm 1).

        Args:
            strings: One string or several, as for `contains`.

        Returns:
            A float for one string, and an array of them for several.

        Raises:
            ValueError: If they are not strings of `num_bits` bits, or 2^-dimension underflows.

        Examples:
            >>> qs.clifford.AffineSubspace(["00", "11"]).probability(["00", "01"]).tolist()
            [0.5, 0.0]
        """
        if self.dimension > _MAX_FLOAT_DIMENSION:
            raise ValueError(f"2^-{self.dimension} is too small for a float. Use log2_probability.")
        result = np.where(self.contains(strings), math.ldexp(1, -self.dimension), 0.0)
        return result if result.ndim else float(result)

    def log2_probability(self, strings: Any) -> Any:
        """Return -dimension for a string inside, and else -inf.

        Args:
            strings: One string or several, as for `contains`.

        Returns:
            A float for one string, and an array of them for several.

        Raises:
            ValueError: If they are not strings of `num_bits` bits.
        """
        result = np.where(self.contains(strings), -self.dimension, -np.inf)
        return result if result.ndim else float(result)

    def members(self) -> Words:
        """List all the strings.

        Returns:
            One row of 64-bit words a string, with bit i at place i % 64 of word i // 64.

        Raises:
            ValueError: If the dimension is over 24.
        """
        dimension = whole("The dimension to list", self.dimension, 0, _MAX_LISTED_DIMENSION)
        coefficients = np.arange(2**dimension, dtype="<u8")[:, None]
        return f2.multiply(coefficients, self._basis) ^ self._offset

    def parity_means(self, masks: Words) -> FloatArray:
        """Return the mean of (-1)^(mask . x) over the strings x.

        Args:
            masks: One row of words a parity, laid out as by `members`.

        Returns:
            For each, +1 or -1 if the parity is constant on the subspace, and else 0.
        """
        varies = f2.products(masks, self._basis, self.num_bits).any(1)
        return np.where(varies, 0.0, f2.parity_signs(masks, self._offset))

    def total_variation(self, other: AffineSubspace) -> float:
        """Return the exact total variation distance, 1 - |A and B| / max(|A|, |B|).

        Args:
            other: A subspace of strings of the same length.

        Returns:
            The distance between the two uniform distributions, from 0 to 1.

        Raises:
            ValueError: If the strings differ in length.

        Examples:
            >>> bell = qs.clifford.AffineSubspace(["00", "11"])
            >>> bell.total_variation(qs.clifford.AffineSubspace.from_checks(2, []))
            0.5
        """
        if other.num_bits != self.num_bits:
            raise ValueError(f"The strings have {self.num_bits} and {other.num_bits} bits.")
        joint = self._spanned(self.num_bits, self._offset, np.vstack([self._basis, other._basis]))
        if not joint._holds(other._offset[None])[0]:
            return 1.0
        # They meet, in a subspace of dimension dim A + dim B - dim(A + B).
        return 1 - math.ldexp(1, min(self.dimension, other.dimension) - joint.dimension)

    def sample(self, shots: int, rng: Seed = None) -> BitArray:
        """Draw strings uniformly (Algorithm 2).

        Args:
            shots: The number of strings.
            rng: A seed or a NumPy Generator.

        Returns:
            The strings.

        Raises:
            ValueError: If `shots` is not a positive whole number, or the strings would pass 2 GB.

        Examples:
            >>> sorted(qs.clifford.AffineSubspace(["00", "11"]).sample(100, rng=0).get_counts())
            ['00', '11']
        """
        num_bytes = (self.num_bits + 7) // 8
        shots = whole("shots", shots, 1, MAX_BYTES // num_bytes)
        seed = int(generator(rng).integers(2**63))
        method: drawing.FromChecks | drawing.FromBasis
        if drawing.checks_are_cheaper(self._basis, self._dual.masks):
            method = drawing.FromChecks(self.num_bits, self._offset, *self._dual)
        else:
            method = drawing.FromBasis(self._offset, self._basis)
        return BitArray(drawing.draw(method, shots, num_bytes, seed), self.num_bits)

    def to_circuit(self) -> QuantumCircuit:
        """Build a circuit whose outcomes have this distribution.

        Returns:
            H, CX and X gates, and a measurement of qubit i into bit i.
        """
        circuit = QuantumCircuit(self.num_bits, self.num_bits)
        for row in f2.to_integers(self._basis):
            pivot, *others = f2.indices(row)
            circuit.h(pivot)
            for other in others:
                circuit.cx(pivot, other)
        for bit in f2.indices(int(self.offset, 2)):
            circuit.x(bit)
        circuit.measure(circuit.qubits, circuit.clbits)
        return circuit

    def save(self, path: storage.PathLike) -> None:
        """Write the subspace to an .npz file.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            FileNotFoundError: If its folder does not exist.
        """
        storage.save(path, "subspace", {"num_bits": self.num_bits}, self._arrays())

    def _arrays(self) -> dict[str, Words]:
        return {"offset": self._offset, "basis": self._basis}

    @classmethod
    def load(cls, path: storage.PathLike) -> AffineSubspace:
        """Read what `save` wrote.

        Args:
            path: The file.

        Returns:
            The subspace.

        Raises:
            FileNotFoundError: If there is no such file.
            ValueError: If it is damaged, or holds something else.
        """
        with storage.load(path, "subspace") as (facts, arrays):
            return cls._spanned(facts["num_bits"], arrays["offset"], arrays["basis"])


def _spread_out(points: Words, num_bits: int) -> Words:
    """Return a few of the points, evenly spaced, which very likely span the others."""
    # Little more than n random points do. Twice that and a word more allows for points that are
    # repeated or sorted. This only saves time, since the rest are tested and any miss is added.
    enough = 2 * num_bits + 64
    return points[:: 1 + len(points) // enough]
