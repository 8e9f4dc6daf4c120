"""The SWAP test in the Bell basis, which needs no ancilla."""

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import BoolArray, FloatArray
from qswap.circuits.swap import bell_measurement
from qswap.schemes.pairs import PairScheme

# Undoing a larger readout error would cost more of the gain than it is worth.
_LARGEST_UNDONE_ERROR = 0.1


class Bell(PairScheme):
    """A Bell measurement of each two like qubits. Only a singlet changes sign under a SWAP."""

    name = "bell"
    allowance = 0.18  # Set by simulation, on IBM's fake devices.

    def comparison(self) -> QuantumCircuit:
        """Return the test's gates and measurements."""
        return bell_measurement(self.num_qubits)

    def outcomes(self, bits: BoolArray) -> BoolArray:
        """Return the parity of the singlets, which read 11."""
        n = self.num_qubits
        return np.logical_xor.reduce(bits[:, :n] & bits[:, n : 2 * n], axis=1)

    def outcomes_without_readout_errors(
        self, bits: BoolArray, errors: FloatArray, rng: np.random.Generator
    ) -> BoolArray:
        """Return outcomes whose mean is linear in the overlap, despite readout errors."""
        # Two qubits give (1 + Z1 + Z2 - Z1 Z2) / 2, and readout shrinks each term by another
        # factor. So each Z is stretched back, and a coin with the product as its mean is tossed.
        n = self.num_qubits
        stretches = 1 / (1 - 2 * errors.clip(0, _LARGEST_UNDONE_ERROR))
        digits = bits.view(np.uint8)
        means = np.ones(len(bits))
        for qubit in range(n):
            first, second = np.outer(stretches[[qubit, n + qubit]], [1, -1])
            table = 1 + first[:, None] + second - np.outer(first, second)
            means *= (table / abs(table).max())[digits[:, qubit], digits[:, n + qubit]]
        return rng.uniform(-1, 1, len(bits)) > means
