import numpy as np
import pytest
from qiskit.quantum_info import Operator

from qswap.variational.ansatz import Ansatz


@pytest.mark.parametrize("qubits", [2, 5])
def test_one_ansatz_for_qiskit_and_arrays(qubits):
    ansatz = Ansatz(qubits, 3)
    angles = np.random.default_rng(0).normal(size=ansatz.shape)
    np.testing.assert_allclose(
        ansatz.columns(angles, 4), Operator(ansatz.circuit(angles)).data[:, :4], atol=1e-12
    )
