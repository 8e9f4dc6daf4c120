"""Waits, and the echoes in them."""

import pytest
from helpers.chips import places, swap_template, sweep_of
from helpers.rough_device import RoughDevice
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator
from qiskit.transpiler import Target

from qswap.execution.connect import connect
from qswap.execution.device import Job
from qswap.hardware.compiling import check_target
from qswap.hardware.figures import duration, used_qubits
from qswap.hardware.scheduling import decoupled, with_delays


def ramsey(gates):
    """Qubit 0 waits on the equator while qubit 1 runs some gates. It should read 1."""
    circuit = QuantumCircuit(5, 1)
    circuit.sx(0)
    circuit.barrier()
    for _ in range(gates):
        circuit.x(1)
    circuit.barrier()
    circuit.sx(0)
    circuit.measure(0, 0)
    circuit.barrier()
    return circuit


def ones(device, circuit, shots=4000):
    job = Job((sweep_of(circuit),), shots, seed=0)
    return device.run(job)[0].bitcount().mean()


def test_an_echo_cancels_a_detuning():
    device = RoughDevice(angle=0, readout=(0, 0), lifetime=1.0, detuning=50e3)
    circuit = ramsey(300)
    echoed = decoupled(circuit, device.machine.target)
    assert places(echoed, "x").count((0,)) == 2 and set(places(echoed, "delay")) == {(0,)}
    assert ones(device, circuit) < 0.6 and ones(device, echoed) > 0.99


def test_a_short_wait_is_not_worth_two_gates():
    result = decoupled(ramsey(4), RoughDevice().machine.target)
    assert (0,) not in places(result, "x") and places(result, "delay") == [(0,)]


def test_echoes_keep_the_circuit_its_length_and_the_grid():
    device = connect("fake_manila")
    target = device.machine.target
    circuit = device.compile(sweep_of(swap_template()))
    result = decoupled(circuit, target)
    check_target(result, target, "manila")
    delays = [step.operation.duration for step in result.get_instructions("delay")]
    assert len(places(result, "x")) > len(places(circuit, "x"))
    assert all(each % target.granularity == 0 and each >= target.min_length for each in delays)
    assert duration(result, target) == pytest.approx(duration(circuit, target))
    assert result.layout == circuit.layout and used_qubits(result) == used_qubits(circuit)
    bound = [each.assign_parameters(range(6)) for each in (circuit, result)]
    before, after = (Operator(each.remove_final_measurements(False)) for each in bound)
    assert before.equiv(after)


def test_what_cannot_be_scheduled_is_left_alone():
    circuit = ramsey(100)
    no_durations = Target.from_configuration(["sx", "x", "measure", "delay"], 5, dt=1e-9)
    assert decoupled(circuit, no_durations) is circuit
    with circuit.if_test((0, 1)):
        circuit.x(0)
    target = RoughDevice().machine.target
    assert decoupled(circuit, target) is with_delays(circuit, target) is circuit
