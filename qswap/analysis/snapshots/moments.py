"""Moment operators in the basis of Paulis, held as tensors or as sums of products."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray, IntArray
from qswap._internal.operators import PAULIS, symmetric_projector
from qswap.formulas import haar_frame_potential

# A memory limit: a tensor of this many entries takes 128 MB.
MOST_ENTRIES = 2**24
# The entries of products that are formed at once: 8 MB.
_CHUNK_ENTRIES = 2**20


class Moment(ABC):
    """A k-th moment operator, or a difference of them."""

    @property
    @abstractmethod
    def tensor(self) -> FloatArray:
        """Its coordinates, with an axis of d^2 for each copy."""

    def expectations(self, factors: FloatArray) -> FloatArray:
        """Return its inner product with each of some products, given in shape (k, states, d^2)."""
        first, *others = factors
        matrix = self.tensor.reshape(first.shape[1], -1)
        parts = [
            (first[some] @ matrix * _row_products(others, some, len(first))).sum(1)
            for some in _chunks(len(first), matrix.shape[1])
        ]
        return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Dense(Moment):
    """An operator that is given by its coordinates."""

    coordinates: FloatArray

    @property
    def tensor(self) -> FloatArray:
        """Its coordinates."""
        return self.coordinates


@dataclass(frozen=True, eq=False)
class Products(Moment):
    """A weighted sum of products of k operators, averaged over their cyclic orders.

    Attributes:
        coefficients: Each product's weight.
        factors: Their operators, in shape (k, products, d^2).
    """

    coefficients: FloatArray
    factors: FloatArray

    @classmethod
    def signed_sum(cls, parts: Sequence[Products]) -> Products:
        """Return the first operator less any others."""
        first, *others = parts
        coefficients = np.concatenate([first.coefficients, *(-x.coefficients for x in others)])
        return cls(coefficients, np.hstack([each.factors for each in parts]))

    def take(self, some: IntArray) -> Products:
        """Return some of the products."""
        return Products(self.coefficients[some], self.factors[:, some])

    def paired(self, other: Products) -> FloatArray:
        """Return the inner product of each product with the same one of another sum."""
        turned = (np.roll(other.factors, turn, 0) for turn in range(len(self.factors)))
        return np.mean([np.einsum("fsp,fsp->fs", self.factors, y).prod(0) for y in turned], 0)

    def gram(self, other: Products) -> FloatArray:
        """Return the inner product of each product with each of another sum."""
        total = np.zeros((len(self.coefficients), len(other.coefficients)))
        for turn in range(len(self.factors)):
            pairs = zip(self.factors, np.roll(other.factors, turn, 0), strict=True)
            total += reduce(np.multiply, (x @ y.T for x, y in pairs))
        return total / len(self.factors)

    def features(self) -> FloatArray:
        """Return a row of coordinates for each product."""
        k, count, _ = self.factors.shape
        turned = (np.roll(self.factors, turn, 0) for turn in range(k))
        return sum(_row_products(list(each), slice(None), count) for each in turned) / k

    @cached_property
    def tensor(self) -> FloatArray:
        """Its coordinates."""
        k, count, size = self.factors.shape
        check_entries(size, k)
        first, *others = self.factors
        total = np.zeros((size, size ** (k - 1)))
        for some in _chunks(count, total.shape[1]):
            total += (first[some].T * self.coefficients[some]) @ _row_products(others, some, count)
        total = total.reshape((size,) * k)
        return sum(total.transpose(np.roll(range(k), turn)) for turn in range(k)) / k

    def expectations(self, factors: FloatArray) -> FloatArray:
        """Go by the tensor where that is small, which is linear in the states; else by their pairs."""
        k, count, size = self.factors.shape
        if size**k <= min(MOST_ENTRIES, k * k * count * size):
            return super().expectations(factors)
        others = Products(np.ones(factors.shape[1]), factors)
        places = np.arange(factors.shape[1])
        strips = (others.take(places[some]) for some in _chunks(len(places), count))
        return np.concatenate([strip.gram(self) @ self.coefficients for strip in strips])


def check_entries(size: int, k: int) -> None:
    """Refuse a tensor that would not fit in memory."""
    if size**k > MOST_ENTRIES:
        raise ValueError(
            f"This takes the whole moment operator, of {size}^{k} entries, and the limit is "
            f"{MOST_ENTRIES:,}. Use a lower k or fewer qubits; frame_potential has no such limit."
        )


def _chunks(count: int, entries_each: int) -> Iterator[slice]:
    step = max(1, _CHUNK_ENTRIES // entries_each)
    return (slice(start, start + step) for start in range(0, count, step))


def _row_products(matrices: Sequence[FloatArray], rows: slice, count: int) -> FloatArray:
    """Return the Kronecker products of some rows of matrices that have `count` rows."""
    ones = np.ones((len(range(count)[rows]), 1))
    return reduce(_kron_rows, (each[rows] for each in matrices), ones)


def _kron_rows(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the Kronecker product of each row of one matrix with the same row of another."""
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)


@cache
def _basis(num_qubits: int) -> ComplexArray:
    """Return the Paulis over the root of d, each flattened, with the highest qubit slowest."""
    return reduce(np.kron, [PAULIS / 2**0.5] * num_qubits).reshape(4**num_qubits, -1)


def coordinates(matrices: ComplexArray) -> FloatArray:
    """Return a row of d^2 coordinates for each of some Hermitian matrices."""
    basis = _basis(matrices.shape[-1].bit_length() - 1)
    return (matrices.reshape(len(matrices), -1) @ basis.conj().T).real


def matrices(rows: FloatArray) -> ComplexArray:
    """Invert `coordinates`."""
    num_qubits = rows.shape[-1].bit_length() // 2
    return (rows @ _basis(num_qubits)).reshape(len(rows), 2**num_qubits, -1)


def operator_of(tensor: FloatArray) -> ComplexArray:
    """Return the matrix on k copies that has these coordinates."""
    k = tensor.ndim
    num_qubits = len(tensor).bit_length() // 2
    entries = _on_each_axis(tensor, _basis(num_qubits)).reshape((2**num_qubits,) * 2 * k)
    rows_then_columns = [*range(0, 2 * k, 2), *range(1, 2 * k, 2)]
    return entries.transpose(rows_then_columns).reshape(2 ** (num_qubits * k), -1)


def tensor_of(operator: np.ndarray, num_qubits: int, k: int) -> FloatArray:
    """Invert `operator_of`."""
    copy_by_copy = np.arange(2 * k).reshape(2, k).T.ravel().tolist()
    entries = operator.reshape((2**num_qubits,) * 2 * k).transpose(copy_by_copy)
    return _on_each_axis(entries.reshape((4**num_qubits,) * k), _basis(num_qubits).conj().T).real


def _on_each_axis(tensor: np.ndarray, matrix: ComplexArray) -> ComplexArray:
    for _ in range(tensor.ndim):
        tensor = np.tensordot(tensor, matrix, (0, 0))
    return tensor


def symmetric_part(tensor: FloatArray) -> FloatArray:
    """Project onto the symmetric subspace, in which every moment of pure states lies."""
    num_qubits = len(tensor).bit_length() // 2
    projector = _projector(2**num_qubits, tensor.ndim)
    return tensor_of(projector @ operator_of(tensor) @ projector, num_qubits, tensor.ndim)


_projector = cache(symmetric_projector)


def padded(operators: ComplexArray) -> ComplexArray:
    """Fill some matrices up with zeros, to the dimension of a number of qubits."""
    dimension = operators.shape[-1]
    extra = (1 << (dimension - 1).bit_length()) - dimension
    return np.pad(operators, ((0, 0), (0, extra), (0, extra)))


def haar_moment(dimension: int, k: int) -> Dense:
    """Return the k-th moment of Haar-random pure states."""
    num_qubits = (dimension - 1).bit_length()
    check_entries(4**num_qubits, k)
    is_used = reduce(np.kron, [np.arange(2**num_qubits) < dimension] * k)
    operator = symmetric_projector(2**num_qubits, k) * is_used * haar_frame_potential(dimension, k)
    return Dense(tensor_of(operator, num_qubits, k))
