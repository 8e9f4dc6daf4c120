"""Users' own circuits on a chip."""

import pytest
from helpers.chips import ghz, line, places
from helpers.devices import noise
from qiskit import QuantumCircuit, transpile

import qswap as qs
from qswap.execution.connect import connect
from qswap.hardware.figures import two_qubit_gates, used_qubits

SAMPLERS = [qs.measure_circuit, qs.clifford.sample]


def watched(backend):
    """A device, and the list of the circuits that it is given."""
    device, sent = connect(backend), []
    start = device.start
    device.start = lambda job: sent.append(job.sweeps[0].circuit) or start(job)
    return device, sent


def bad_at_the_start():
    return line(10, cz={(0, 1): 0.02, (1, 2): 0.02})


@pytest.mark.parametrize("function", SAMPLERS)
@pytest.mark.parametrize("has_layout", [True, False])
def test_a_circuit_that_is_laid_out_runs_as_given(function, has_layout):
    backend = bad_at_the_start()
    circuit = transpile(ghz(5), backend, initial_layout=range(5), optimization_level=0)
    if not has_layout:
        circuit = QuantumCircuit(10, 5).compose(circuit)
    device, sent = watched(backend)
    function(circuit, 10, backend=device)
    assert sent[0].count_ops() == circuit.count_ops()
    assert places(sent[0], "cz") == places(circuit, "cz")


@pytest.mark.parametrize("function", SAMPLERS)
def test_a_resumed_run_keeps_the_layout(function, tmp_path):
    # This is narrower than the device and not in its gates, so only its layout holds it in place.
    circuit = transpile(ghz(3), coupling_map=[[0, 1], [1, 2]], optimization_level=0)
    device, sent = watched(bad_at_the_start())

    def interrupted(job):
        raise KeyboardInterrupt

    device.start, start = interrupted, device.start
    with pytest.raises(KeyboardInterrupt):
        function(circuit, 10, backend=device, store=tmp_path)
    (tmp_path / "run-plan-0.npz").unlink()
    device.start = start
    assert qs.resume(tmp_path, device).num_shots == 10
    assert used_qubits(sent[0]) == {0, 1, 2}


def test_a_layout_that_clashes():
    device = connect(line(5))
    elsewhere = transpile(ghz(2), coupling_map=[[0, 2], [1, 2]], initial_layout=[0, 2])
    with pytest.raises(qs.BackendError, match=r"\(0, 2\), which .* does not couple"):
        qs.measure_circuit(elsewhere, 10, backend=device)
    device.restrict([1, 2])
    with pytest.raises(qs.BackendError, match=r"qubits \[0\], which are not among"):
        qs.measure_circuit(transpile(ghz(2), line(5), initial_layout=[0, 1]), 10, backend=device)


@pytest.mark.parametrize("function", SAMPLERS)
@pytest.mark.parametrize("backend", [bad_at_the_start(), noise()])
def test_a_mirror_circuit_keeps_every_gate_and_gets_good_qubits(function, backend):
    half = ghz(3).remove_final_measurements(False)
    circuit = half.compose(half.inverse())
    circuit.measure_all()
    device, sent = watched(backend)
    counts = function(circuit, 200, backend=device, rng=0).get_counts()
    assert two_qubit_gates(sent[0]) == 4 and counts["000"] > 150
    assert device.machine.target is None or min(used_qubits(sent[0])) >= 2


def test_a_dynamic_circuit_is_placed():
    circuit = QuantumCircuit(3, 2)
    circuit.x(0)
    circuit.measure(0, 0)
    with circuit.if_test((circuit.cregs[0], 1)):
        circuit.cx(0, 2)
    circuit.measure(2, 1)
    device, sent = watched(bad_at_the_start())
    assert qs.measure_circuit(circuit, 100, backend=device, rng=0).get_counts()["11"] > 85
    assert min(used_qubits(sent[0])) >= 2
