import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Operator

from qswap.circuits.qasm_text import bound_texts


@pytest.mark.parametrize("language", [qasm2, qasm3])
def test_each_text_is_the_bound_circuit(language):
    angles = ParameterVector("t", 12)
    template = QuantumCircuit(2, global_phase=angles[0])
    template.rx(0.25, 0)
    for index, angle in enumerate(angles):
        template.ry(angle, index % 2)
        template.cz(0, 1)
    template.rz(np.pi - angles[2] + 2 * angles[11], 1)
    values = np.random.default_rng(0).normal(size=(3, 12)) * [[1], [1e-7], [0]]
    texts = list(bound_texts(template, language.dumps, values))
    for text, row in zip(texts, values, strict=True):
        read = qasm2.loads(text, strict=True) if language is qasm2 else qasm3.loads(text)
        assert Operator(read).equiv(template.assign_parameters(row), rtol=0, atol=1e-12)


def test_braces_of_control_flow_stay():
    template = QuantumCircuit(1, 1)
    template.rx(ParameterVector("t", 1)[0], 0)
    template.measure(0, 0)
    with template.if_test((0, 1)):
        template.x(0)
    (text,) = bound_texts(template, qasm3.dumps, np.array([[0.5]]))
    assert qasm3.loads(text).count_ops() == {"rx": 1, "measure": 1, "if_else": 1}
