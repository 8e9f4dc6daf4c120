"""Paid runs that are refused before any shot."""

import pytest
from helpers.chips import ghz, line
from qiskit import QuantumCircuit, transpile

import qswap as qs
from qswap.execution.backends import BackendDevice
from qswap.hardware.preview import Machine


def paid(backend):
    device = BackendDevice(backend)
    device.machine = Machine("laboratory", target=backend.target)
    return device


@pytest.mark.parametrize("mitigate", [True, False])
def test_swap_tests_without_hope(mitigate):
    a = qs.ensembles.haar(2, 2, rng=0)
    device = paid(line(5, cz={(qubit, qubit + 1): 0.2 for qubit in range(4)}))
    with pytest.raises(ValueError, match="free of errors"):
        qs.plan(qs.estimate_overlaps, a, a, backend=device, mitigate=mitigate)
    assert qs.plan(qs.estimate_overlaps, a, a, backend=device, test="bell").survival > 0.1


def test_a_circuit_laid_out_on_a_dead_coupler():
    backend = line(5, cz={(0, 1): 1.0})
    circuit = transpile(ghz(2), backend, initial_layout=[0, 1])
    with pytest.raises(ValueError, match=r"cz on qubits \(., .\) does not work"):
        qs.plan(qs.measure_circuit, circuit, 100, backend=paid(backend))


def test_one_bit_with_a_good_light_cone_is_hope_enough():
    circuit = QuantumCircuit(3, 2)
    circuit.cx(0, 1)
    for _ in range(2000):
        circuit.cz(1, 2)
    circuit.measure(1, 1)
    with pytest.raises(ValueError, match="even the best measured bit"):
        qs.plan(qs.measure_circuit, circuit, 100, backend=paid(line(5)))
    circuit.measure(0, 0)
    assert qs.plan(qs.measure_circuit, circuit, 100, backend=paid(line(5))).survival < 1e-3


@pytest.mark.parametrize("inside", ["nested conditionals", "measure inside", "reset inside", None])
def test_conditionals_that_ibm_rejects(inside, ibm):
    circuit = QuantumCircuit(2, 2)
    circuit.measure([0, 1], [0, 1])
    with circuit.if_test((0, 1)) as otherwise:
        circuit.x(0)
    with otherwise:
        circuit.x(1)
        if inside == "nested conditionals":
            with circuit.if_test((1, 1)):
                circuit.x(0)
        elif inside == "measure inside":
            circuit.measure(1, 1)
        elif inside == "reset inside":
            circuit.reset(1)
    if inside is None:
        assert qs.plan(qs.measure_circuit, circuit, 100, backend="ibm_loopback").jobs == 1
        return
    with pytest.raises(qs.BackendError, match=inside):
        qs.measure_circuit(circuit, 100, backend="ibm_loopback")
    assert not ibm.jobs
