"""A trained Born machine. It needs no JAX."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import FloatArray, Seed, generator, whole
from qswap.queries.oracles import Distribution
from qswap.variational.ansatz import Ansatz


@dataclass(frozen=True, eq=False, repr=False)
class BornMachine:
    """The outcomes of the layered ansatz on |0...0>.

    Attributes:
        angles: of shape (layers, qubits, 2).
        history: the loss after each iteration.
    """

    angles: FloatArray
    history: list[float]

    @property
    def ansatz(self) -> Ansatz:
        """The circuit's layout."""
        return Ansatz(self.angles.shape[1], self.angles.shape[0])

    def probabilities(self) -> FloatArray:
        """Return the probability of each of the 2^n strings."""
        return abs(self.ansatz.columns(self.angles, 1)[:, 0]) ** 2

    def sample(self, shots: int, rng: Seed = None) -> BitArray:
        """Draw strings from the simulated circuit."""
        return Distribution(self.probabilities()).sample(shots, generator(rng))

    def total_variation(self, other: Any) -> float:
        """Return the distance to a subspace, a circuit's outcomes, probabilities or samples."""
        theirs = Distribution(other)
        if theirs.num_bits != self.ansatz.num_qubits:
            raise ValueError(
                f"The strings have {self.ansatz.num_qubits} and {theirs.num_bits} bits."
            )
        return float(abs(self.probabilities() - theirs.probabilities()).sum() / 2)

    def to_circuit(self) -> QuantumCircuit:
        """Return the circuit, with its measurements."""
        return self.ansatz.circuit(self.angles).measure_all(inplace=False)

    def save(self, path: storage.PathLike) -> None:
        """Write the machine to an .npz file."""
        storage.save(path, "Born machine", {}, {"angles": self.angles, "history": self.history})

    def __repr__(self) -> str:
        layers, qubits, _ = self.angles.shape
        return f"<Born machine of {qubits} qubits and {layers} layers, final loss {self.history[-1]:.2g}>"


def load(path: storage.PathLike) -> BornMachine:
    """Read what `BornMachine.save` wrote."""
    with storage.load(path, "Born machine") as (_, arrays):
        return BornMachine(arrays["angles"], arrays["history"].tolist())


def bars_and_stripes(rows: int = 3, columns: int = 3) -> list[str]:
    """List the pictures whose rows, or whose columns, are each of one colour."""
    rows, columns = whole("rows", rows, 1, 16), whole("columns", columns, 1, 16)
    bars = {"".join(line) * rows for line in product("01", repeat=columns)}
    return sorted(
        bars | {"".join(bit * columns for bit in line) for line in product("01", repeat=rows)}
    )
