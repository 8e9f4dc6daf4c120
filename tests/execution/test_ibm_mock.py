"""The mock of IBM's service is as hard as the service, when IBM's client is used directly."""

import pytest
from helpers import reference
from helpers.ibm_mock import NAME
from qiskit import QuantumCircuit
from qiskit_ibm_runtime import QiskitRuntimeService, Sampler
from qiskit_ibm_runtime.exceptions import RuntimeJobFailureError


def run(circuit, shots=10, **options):
    job = Sampler(QiskitRuntimeService().backend(NAME), options).run([circuit], shots=shots)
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
