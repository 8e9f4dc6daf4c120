"""The controlled-SWAP test, whose outcome is an ancilla's bit."""

from qiskit import QuantumCircuit

from qswap._internal.arguments import BoolArray
from qswap.circuits.swap import controlled_swap
from qswap.schemes.pairs import PairScheme


class ControlledSwap(PairScheme):
    """H on an ancilla, a controlled SWAP of the two states, and H."""

    name = "cswap"

    def comparison(self) -> QuantumCircuit:
        """Return the test's gates and its measurement."""
        return controlled_swap(self.num_qubits)

    def outcomes(self, bits: BoolArray) -> BoolArray:
        """Return the ancilla's bit."""
        return bits[:, 0]
