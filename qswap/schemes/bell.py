"""The SWAP test in the Bell basis, which needs no ancilla."""

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import BoolArray, FloatArray
from qswap.circuits.swap import bell_measurement
from qswap.schemes.batch import Role, Sweep
from qswap.schemes.pairs import PairScheme

# Undoing a larger readout error would cost more of the gain than it is worth.
_LARGEST_UNDONE_ERROR = 0.1
# A pair that is fully depolarised reads as a singlet this often. More is chance.
_MOST_FALSE_SINGLETS = 1 / 4


class Bell(PairScheme):
    """A Bell measurement of each two like qubits. Only a singlet changes sign under a SWAP."""

    name = "bell"

    def comparison(self) -> QuantumCircuit:
        """Return the test's gates and measurements."""
        return bell_measurement(self.num_qubits)

    def outcomes(self, bits: BoolArray) -> BoolArray:
        """Return the parity of the singlets, which read 11."""
        n = self.num_qubits
        return np.logical_xor.reduce(bits[:, :n] & bits[:, n : 2 * n], axis=1)

    def linear_outcomes(
        self, sweep: Sweep, bits: BoolArray, rng: np.random.Generator
    ) -> BoolArray | None:
        """Return outcomes whose mean is linear in the overlap, though each pair of qubits errs."""
        # Each pair's two bits get a score whose mean is a multiple of the SWAP of that pair alone.
        # Then a coin is tossed with the product of the scores as its mean.
        scores = self._scores(sweep, bits)
        if scores is None:
            return None
        n = self.num_qubits
        digits = bits.view(np.uint8)
        means = np.ones(len(bits))
        for qubit, table in enumerate(scores):
            means *= (table / abs(table).max())[digits[:, qubit], digits[:, n + qubit]]
        return rng.uniform(-1, 1, len(bits)) > means

    def _scores(self, sweep: Sweep, bits: BoolArray) -> list[FloatArray] | None:
        """Return a table of scores for each pair of qubits; None if the parity serves as it is."""
        n = self.num_qubits
        if not sweep.twirled:
            if sweep.readout_errors is None:
                return None
            errors = sweep.readout_errors.clip(0, _LARGEST_UNDONE_ERROR)
            return [_stated_scores(errors[[qubit, n + qubit]]) for qubit in range(n)]
        identical = sweep.rows.shots_of(Role.BASIS, bits)
        if n == 1 or not len(identical):  # One pair is linear, and so are states turned whole.
            return None
        return list(map(_measured_scores, (identical[:, :n] & identical[:, n : 2 * n]).mean(0)))


def _measured_scores(false_singlets: float) -> FloatArray:
    """Invert a pair's confusion matrix, given how often identical qubits read as a singlet."""
    # Twirled, a singlet turns into each of three triplets as often as each turns into it. So the
    # sign of orthogonal qubits has the mean 2 * false_singlets, where it should have 0.
    offset = 2 * min(false_singlets, _MOST_FALSE_SINGLETS)
    return np.array([[1, 1], [1, -1]]) - offset


def _stated_scores(errors: FloatArray) -> FloatArray:
    """Without twirls the matrix depends on the states, so only the stated readout is undone."""
    # Two qubits give (1 + Z1 + Z2 - Z1 Z2) / 2, and readout shrinks each term by another factor.
    first, second = np.outer(1 / (1 - 2 * errors), [1, -1])
    return 1 + first[:, None] + second - np.outer(first, second)
