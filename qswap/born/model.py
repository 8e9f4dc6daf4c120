"""A trained Born machine. It needs no JAX."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import FloatArray, Seed, generator, whole
from qswap.queries.distribution import Distribution
from qswap.variational.ansatz import Ansatz

# A cost limit: a side of 16 gives 2^16 pictures.
_MAX_SIDE = 16


@dataclass(frozen=True, eq=False, repr=False)
class BornMachine:
    """The distribution P(x) = |<x|U|0...0>|^2 of a layered circuit U, as `train` returns it.

    Each layer turns every qubit by RX and RY, and then applies a CZ to each pair of neighbours.

    Attributes:
        angles: The rotations, of shape (layers, qubits, 2).
        history: The loss at the start, and as training went on.
    """

    angles: FloatArray
    history: list[float]

    @property
    def ansatz(self) -> Ansatz:
        """The circuit's layout."""
        layers, qubits, _ = self.angles.shape
        return Ansatz(qubits, layers)

    def probabilities(self) -> FloatArray:
        """Compute the distribution exactly.

        Returns:
            The probability of each of the 2^n strings, at the index that the string spells.
        """
        state = self.ansatz.columns(self.angles, 1)[:, 0]
        return abs(state) ** 2

    def sample(self, shots: int, rng: Seed = None) -> BitArray:
        """Draw strings from the simulated circuit.

        Args:
            shots: The number of strings.
            rng: A seed or a NumPy Generator.

        Returns:
            The strings.

        Raises:
            ValueError: If `shots` is out of range.
        """
        return Distribution(self.probabilities()).sample(shots, generator(rng))

    def total_variation(self, other: Any) -> float:
        """Return the total variation distance, half the sum of |P(x) - Q(x)|.

        Args:
            other: Q, as an `AffineSubspace`, a circuit, a vector of 2^n probabilities, or samples.

        Returns:
            The distance, from 0 to 1.

        Raises:
            ValueError: If `other` cannot be read, or its strings have another length.
        """
        theirs = Distribution(other)
        if theirs.num_bits != self.ansatz.num_qubits:
            raise ValueError(
                f"The strings have {self.ansatz.num_qubits} and {theirs.num_bits} bits."
            )
        return float(abs(self.probabilities() - theirs.probabilities()).sum() / 2)

    def to_circuit(self) -> QuantumCircuit:
        """Build the circuit for Qiskit.

        Returns:
            The gates, and a measurement of every qubit.
        """
        return self.ansatz.circuit(self.angles).measure_all(inplace=False)

    def save(self, path: storage.PathLike) -> None:
        """Write the machine to an .npz file, which `qswap.born.load` reads.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            FileNotFoundError: If its folder does not exist.
        """
        storage.save(path, "Born machine", {}, {"angles": self.angles, "history": self.history})

    def __repr__(self) -> str:
        layers, qubits, _ = self.angles.shape
        return f"<Born machine of {qubits} qubits and {layers} layers, final loss {self.history[-1]:.2g}>"


def load(path: storage.PathLike) -> BornMachine:
    """Read what `BornMachine.save` wrote.

    Args:
        path: The file.

    Returns:
        The machine.

    Raises:
        FileNotFoundError: If there is no such file.
        ValueError: If it is damaged, or holds something else.
    """
    with storage.load(path, "Born machine") as (_, arrays):
        return BornMachine(arrays["angles"], arrays["history"].tolist())


def bars_and_stripes(rows: int = 3, columns: int = 3) -> list[str]:
    """List the pictures whose rows, or whose columns, are each of one colour.

    Args:
        rows: The pictures' height.
        columns: Their width.

    Returns:
        The 2^rows + 2^columns - 2 pictures in order, each as a bit string, row after row.

    Raises:
        ValueError: If a side is not from 1 to 16.

    Examples:
        >>> qs.born.bars_and_stripes(2, 2)
        ['0000', '0011', '0101', '1010', '1100', '1111']
    """
    rows = whole("rows", rows, 1, _MAX_SIDE)
    columns = whole("columns", columns, 1, _MAX_SIDE)
    bars = {"".join(row) * rows for row in product("01", repeat=columns)}
    stripes = {"".join(bit * columns for bit in column) for column in product("01", repeat=rows)}
    return sorted(bars | stripes)
