"""Where circuits go on a chip."""

import numpy as np
import pytest
from helpers.chips import ghz, line, places, swap_template, sweep_of
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import BackendSamplerV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator, Statevector
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_aer import AerSimulator

import qswap as qs
from qswap.execution.connect import connect
from qswap.hardware.compiling import routed
from qswap.hardware.figures import stated_error, survival, two_qubit_gates, used_qubits


def placed(circuit, backend, qubits=None, **fields):
    device = connect(backend)
    if qubits is not None:
        device.restrict(qubits)
    return device.compile(sweep_of(circuit, **fields))


@pytest.mark.parametrize(
    "errors", [{"cz": {(2, 3): 1.0}}, {"sx": {(3,): 1.0}}, {"measure": {(3,): 0.5}}]
)
def test_what_is_dead_is_never_used(errors):
    backend = line(6, **errors)
    assert used_qubits(placed(ghz(3), backend, [0, 1, 2, 3, 4])) == {0, 1, 2}
    with pytest.raises(qs.BackendError, match="needs 4 qubits that work"):
        placed(ghz(4), backend)


def test_what_is_very_bad_is_used_only_if_nothing_else_fits():
    # Only one qubit is read, so the transpiler alone would take the good couplers of qubit 0.
    backend = line(8, measure={(0,): 0.2}, cz={(0, 1): 1e-4, (1, 2): 1e-4})
    assert 0 not in used_qubits(placed(swap_template(), backend))
    assert used_qubits(placed(ghz(8), backend)) == set(range(8))


def test_separate_parts_fit_on_separate_qubits_and_idle_ones_need_no_place():
    circuit = QuantumCircuit(6, 2)
    circuit.h([0, 5])
    circuit.barrier()
    circuit.measure([0, 5], [0, 1])
    result = placed(circuit, line(6), [1, 4])
    starts = result.layout.initial_index_layout()
    assert {starts[0], starts[5]} == used_qubits(result) == {1, 4}
    with pytest.raises(qs.BackendError, match=r"among qubits=\[1, 4\]"):
        placed(ghz(2), line(6), [1, 4])


def test_the_layout_says_where_each_qubit_went():
    circuit = QuantumCircuit(4)
    circuit.ry(0.3, 0)
    circuit.ry(1.1, 3)
    for pair in (0, 1), (1, 3), (3, 0), (0, 1):
        circuit.cry(0.7, *pair)
    result = placed(circuit, line(6), [2, 3, 4], level=0)
    wide = QuantumCircuit(6).compose(circuit, range(4))
    assert used_qubits(result) == {2, 3, 4} and len(result.layout.final_index_layout()) == 4
    assert Operator.from_circuit(result).equiv(wide)


def test_a_restriction_reaches_the_backend_behind_a_sampler():
    class Own(BackendSamplerV2):
        pass

    assert used_qubits(placed(ghz(2), Own(backend=line(6)), np.array([4, 3]))) == {3, 4}


@pytest.mark.parametrize(
    ("qubits", "message"),
    [
        (3, "must list"),
        ("012", "must list"),
        ([], "empty"),
        ([1, 1], "twice"),
        ([0, 6], "at most 5"),
        ([-1], "at least 0"),
        ([0.5], "whole number"),
    ],
)
def test_bad_lists_of_qubits(qubits, message):
    with pytest.raises((TypeError, ValueError), match=message):
        connect(line(6)).restrict(qubits)


def test_a_simulator_without_a_chip_has_no_qubits_to_choose():
    with pytest.raises(ValueError, match="aer has none"):
        connect("aer").restrict([0, 1])


@pytest.mark.parametrize("backend", ["aer", "fake_manila", "fake_brisbane", "fake_fez"])
def test_routing_in_u_and_cz(backend):
    device, sweep = connect(backend), sweep_of(swap_template())
    target = device.machine.target
    result = routed(sweep, device.machine)
    assert set(result.count_ops()) == {"u", "cz", "measure"}
    free = [list(step.params) for step in result.data if step.is_parameterized()]
    angles = list(sweep.circuit.parameters)
    assert len(free) == 2 and angles[:3] in free and angles[3:] in free
    values = sweep.rows.values[0]
    bound = [each.assign_parameters(values) for each in (sweep.circuit, result)]
    zeros = AerSimulator().run(bound[1], shots=10_000, seed_simulator=0).result().get_counts()["0"]
    exact = Statevector(bound[0].remove_final_measurements(False)).probabilities([0])[0]
    assert abs(zeros / 10_000 - exact) < 0.02
    if target is None:
        assert two_qubit_gates(result) == 7
        return
    normal = device.compile(sweep)
    native = device.compile(sweep_of(result, laid_out=True))
    assert result.num_qubits == target.num_qubits and used_qubits(native) == used_qubits(result)
    assert two_qubit_gates(native) == two_qubit_gates(result) <= two_qubit_gates(normal)
    assert survival(native, target) > 0.9 * survival(normal, target)


@pytest.mark.parametrize("backend", ["fake_manila", line(5)])
def test_a_sweep_that_is_laid_out_is_only_translated(backend):
    first, second = Parameter("first"), Parameter("second")
    circuit = QuantumCircuit(5, 1)
    circuit.rz(first, 3)
    circuit.rz(second, 3)
    circuit.cz(3, 4)
    circuit.cz(4, 3)
    circuit.measure(3, 0)
    result = placed(circuit, backend, laid_out=True)
    assert used_qubits(result) == {3, 4} and two_qubit_gates(result) == 2
    assert [step.params for step in result.data if step.is_parameterized()] == [[first], [second]]


@pytest.mark.parametrize("backend", ["fake_torino", "fake_fez"])
def test_a_wide_ghz_state_avoids_dead_couplers(backend):
    device, sent = connect(backend), []
    start = device.start
    device.start = lambda job: sent.append(job.sweeps[0].circuit) or start(job)
    counts = qs.clifford.sample(ghz(50), 300, backend=device, rng=0).get_counts()
    errors = [stated_error(device.machine.target, "cz", pair) for pair in places(sent[0], "cz")]
    assert len(errors) >= 49 and max(errors) < 0.1
    assert min(counts["0" * 50], counts["1" * 50]) > 5


def test_a_very_bad_coupler_is_better_than_long_detours():
    # Without its one bad coupler this ring is a line, and the circuit's ring takes many SWAPs.
    coupling = CouplingMap.from_ring(16)
    backend = GenericBackendV2(16, ["rz", "sx", "x", "cz"], coupling_map=coupling, seed=0)
    for pair in backend.target["cz"]:
        figures = InstructionProperties(error=0.3 if set(pair) == {0, 15} else 0.035)
        backend.target.update_instruction_properties("cz", pair, figures)
    ring = QuantumCircuit(16)
    for qubit in range(16):
        ring.cz(qubit, (qubit + 1) % 16)
    assert two_qubit_gates(placed(ring, backend)) == 16
