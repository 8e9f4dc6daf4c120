"""The output of a circuit with measurements and resets, as one side of SWAP tests."""

from functools import cached_property

from qiskit import QuantumCircuit

from qswap._internal import storage
from qswap.ensembles.preparation import Builder
from qswap.ensembles.sources import Carrier
from qswap.execution.folder import circuit_bytes, circuits_from
from qswap.execution.single import Circuit


class Dynamic(Carrier):
    """The states that a circuit leaves on its lowest qubits. Only their average can be measured."""

    prefix: QuantumCircuit

    def __init__(self, circuit: QuantumCircuit, num_qubits: int) -> None:
        super().__init__(Builder(circuit.num_qubits, 1).finish(), num_qubits)
        self.prefix = circuit

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the circuit."""
        return Circuit(self.prefix).fingerprint

    def save(self, path: storage.PathLike) -> None:
        """Write the circuit to an .npz file."""
        storage.save(
            path, "dynamic", {"num_qubits": self.num_qubits}, {"qpy": circuit_bytes([self.prefix])}
        )

    @classmethod
    def load(cls, path: storage.PathLike) -> "Dynamic":
        """Read what `save` wrote."""
        with storage.load(path, "dynamic") as (facts, arrays):
            return cls(circuits_from(arrays["qpy"])[0], facts["num_qubits"])
