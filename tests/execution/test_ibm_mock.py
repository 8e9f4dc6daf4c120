"""The mock of IBM's service is as hard as the service, when IBM's client is used directly."""

import numpy as np
import pytest
from helpers import ibm_chip, reference
from helpers.ibm_mock import NAME
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Statevector
from qiskit_ibm_runtime import QiskitRuntimeService, Sampler
from qiskit_ibm_runtime.exceptions import RuntimeJobFailureError
from qiskit_ibm_runtime.fake_provider import FakeFez


def run(circuit, shots=10, values=None, **options):
    sampler = Sampler(QiskitRuntimeService().backend(NAME), options)
    job = sampler.run([(circuit, values)], shots=shots)
    return job.result(poll_interval=0.1)[0].data.c


def after(gate, *qubits):
    circuit = QuantumCircuit(3, 1)
    getattr(circuit, gate)(*qubits)
    circuit.measure(qubits[-1], 0)
    return circuit


def conditional(inside):
    circuit = after("x", 0)
    with circuit.if_test((circuit.clbits[0], 1)):
        inside(circuit)
    return circuit


def nest(circuit):
    with circuit.if_test((circuit.clbits[0], 1)):
        circuit.x(1)


@pytest.mark.parametrize(
    ("circuit", "keywords", "reason"),
    [
        (after("h", 0), {}, "h is not supported"),
        (after("cx", 0, 2), {}, "not coupled"),
        (conditional(lambda circuit: circuit.cx(0, 2)), {}, "not coupled"),
        (conditional(nest), {}, "holds if_else"),
        (conditional(lambda circuit: circuit.reset(1)), {}, "holds reset"),
        (conditional(lambda circuit: circuit.measure(1, 0)), {}, "holds measure"),
        (after("x", 0), {"shots": 2 * 10**7}, "executions"),
        (after("x", 0), {"execution": {"rep_delay": 5}}, "rep_delay"),
    ],
)
def test_invalid_jobs_fail(ibm, circuit, keywords, reason):
    with pytest.raises(RuntimeJobFailureError, match=reason):
        run(circuit, **keywords)


def test_a_plain_conditional_runs(ibm):
    assert run(conditional(lambda circuit: circuit.cx(1, 2))).get_counts() == {"1": 10}


def test_a_dead_coupler_is_stated_and_scrambles(ibm):
    ibm.chip.kill_coupler(0, 1)
    assert QiskitRuntimeService().backend(NAME).target["cx"][1, 0].error == 1
    assert run(after("cx", 1, 2), 400).array.sum() == 0
    assert abs(run(after("cx", 0, 1), 400).array.mean() - 0.5) < 0.025 * reference.z_for(1)


def test_readout_drifts_from_job_to_job(ibm):
    ibm.readout_errors = [0.01, 0.1]
    for error in ibm.readout_errors:
        misread = run(after("id", 0), 10_000).array.mean()
        assert abs(misread - error) < reference.z_for(2) * (error / 10_000) ** 0.5


def packed(pairs):
    """On each pair of a chip's qubits, equal bits that are 1 with the chance cos²(angle / 2)."""
    angles = ParameterVector("angle", len(pairs))
    circuit = QuantumCircuit(156, 2 * len(pairs))
    for index, (first, second) in enumerate(pairs):
        circuit.sx(first)
        circuit.rz(angles[index], first)
        circuit.sx([first, second])
        circuit.cz(first, second)
        circuit.rz(np.pi, second)
        circuit.sx(second)
        circuit.measure([first, second], [2 * index, 2 * index + 1])
    return circuit


def by_parts(circuit, values, shots, readout_error=0.0):
    rng = np.random.default_rng(0)
    return ibm_chip.run_by_parts(circuit, np.array(values), shots, rng, set(), readout_error)


def test_each_part_of_a_packed_circuit_gets_its_own_angles_and_its_own_faults(ibm):
    ibm.use(FakeFez)
    pairs = [(row + q, row + q + 1) for row in (0, 40, 100, 120, 140) for q in range(0, 15, 3)]
    for gate in ibm.chip.properties["gates"]:
        for figure in gate["parameters"]:
            if figure["name"] == "gate_error":
                figure["value"] = 0.001
    ibm.chip.kill_coupler(*pairs[0])
    ones = np.random.default_rng(0).random((300, len(pairs))) < 0.5
    bits = run(packed(pairs), 4, np.pi * ~ones).to_bool_array("little")
    right = bits == np.repeat(ones, 2, axis=1)[:, None]
    assert right[..., 2:].all()
    assert right[..., :2].mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("dynamic", [False, True])
def test_parts_and_rows_have_their_own_random_numbers(dynamic):
    circuit = QuantumCircuit(5, 3)
    circuit.rz(Parameter("angle"), 0)
    circuit.sx([0, 2, 4])
    circuit.barrier()
    circuit.measure([0, 2, 4], range(3))
    if dynamic:
        circuit.reset([0, 2, 4])
    assert len(ibm_chip.parts(circuit)) == 3
    series = by_parts(circuit, np.zeros((3, 1)), 4000).transpose(0, 2, 1).reshape(9, -1)
    assert np.corrcoef(series) == pytest.approx(np.eye(9), abs=0.07)


@pytest.mark.parametrize("most_numpy_qubits", [0, 10])
def test_a_part_follows_its_state_vector_and_is_misread(monkeypatch, most_numpy_qubits):
    monkeypatch.setattr(ibm_chip, "MOST_NUMPY_QUBITS", most_numpy_qubits)
    first, second = ParameterVector("angle", 2)
    circuit = QuantumCircuit(3, 3)
    for angle in first, first - 2 * second, 0.4:
        circuit.sx([0, 1])
        circuit.rz(angle, 1)
        circuit.ecr(1, 0)
        circuit.rz(second, 0)
        circuit.cx(1, 2)
    values = [[0.3, 1.1], [2.0, 0.5]]
    states = [Statevector(circuit.assign_parameters(row)) for row in values]
    circuit.measure([2, 0, 1], range(3))
    flips = np.array([[0.95, 0.05], [0.05, 0.95]])
    for state, bits in zip(states, by_parts(circuit, values, 20_000, 0.05), strict=True):
        expected = np.kron(flips, np.kron(flips, flips)) @ state.probabilities([2, 0, 1])
        found = np.bincount(bits @ [1, 2, 4], minlength=8) / len(bits)
        assert found == pytest.approx(expected, abs=0.014)


@pytest.mark.parametrize(
    "condition", [lambda c: (c[0], 1), lambda c: (c, 1), lambda c: expr.equal(c, 1)]
)
def test_a_condition_joins_the_qubit_that_it_reads_to_the_one_that_it_turns(condition):
    circuit = QuantumCircuit(3, 2)
    circuit.sx(0)
    circuit.measure(0, 0)
    flip = QuantumCircuit(1)
    flip.x(0)
    circuit.if_test(condition(circuit.cregs[0]), flip, [2], [])
    circuit.measure(2, 1)
    assert len(ibm_chip.parts(circuit)) == 1
    (bits,) = by_parts(circuit, [[]], 100)
    assert bits.any() and (bits[:, 0] == bits[:, 1]).all()


def test_control_instructions_are_counted_over_rows_and_not_shots(ibm):
    ibm.simulate = False
    circuit = QuantumCircuit(2, 1)
    circuit.rz(Parameter("angle"), 0)
    circuit.sx([0, 1])
    circuit.cx(0, 1)
    for _ in range(100):
        circuit.reset(0)
    circuit.measure(0, 0)
    rows = 26_800_000 // (50 + 1 + 2 + 5 + 100 * 17 + 10)
    assert run(circuit, 2, np.zeros((rows, 1))).shape == (rows,)
    with pytest.raises(RuntimeJobFailureError, match="control instructions"):
        run(circuit, 1, np.zeros((rows + 1, 1)))


def test_a_payload_past_the_limit_fails(ibm, monkeypatch):
    monkeypatch.setattr(ibm_chip, "MAX_PAYLOAD_BYTES", 50_000)
    circuit = after("rz", Parameter("angle"), 0)
    values = np.random.default_rng(0).random((6000, 1))
    assert run(circuit, 1, values[:4000]).shape == (4000,)
    with pytest.raises(RuntimeJobFailureError, match="payload"):
        run(circuit, 1, values)
