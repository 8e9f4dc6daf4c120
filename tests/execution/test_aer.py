"""Noise on Aer: idle qubits, models with errors on given pairs, and independent rows."""

import numpy as np
import pytest
from helpers.chips import places, swap_template, sweep_of
from helpers.devices import noise
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qswap as qs
from qswap._internal.bits import to_columns
from qswap.execution.connect import connect
from qswap.execution.device import Job


@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize("has_parameter", [True, False])
def test_an_idle_qubit_of_a_fake_device_decays(by_name, has_parameter):
    device = connect("fake_manila" if by_name else FakeManilaV2())
    target = device.machine.target
    lifetime = target.qubit_properties[0].t1
    circuit = QuantumCircuit(5, 1)
    circuit.x(0)
    circuit.rz(Parameter("angle") if has_parameter else 1.0, 0)
    circuit.barrier()
    circuit.delay(round(lifetime / target.dt), 1)
    circuit.barrier()
    circuit.measure(0, 0)
    (bits,) = device.run(Job((sweep_of(circuit),), 20_000, seed=0))
    misread = target["measure"][0,].error
    assert abs(bits.bitcount().mean() - misread - (1 - 2 * misread) / np.e) < 0.02
    assert places(circuit, "delay") == [(1,)]


def test_a_model_of_a_device_has_that_devices_gain():
    one = qs.ensembles.haar(1, 2, rng=0)
    run = {"shots_per_pair": 20_000, "mitigate": False, "rng": 0}
    model = NoiseModel.from_backend(FakeManilaV2())
    modelled, fake = (
        qs.estimate_overlaps(one, one, backend=backend, **run).value.item()
        for backend in (model, "fake_manila")
    )
    # A model knows no durations, so it lacks the fake device's idle noise.
    assert 0 < modelled - fake < 0.12


def test_gates_go_only_on_the_pairs_that_have_noise_and_in_their_direction():
    model = NoiseModel()
    for pair in (0, 2), (3, 2):
        model.add_quantum_error(depolarizing_error(0.02, 2), "cx", pair)
    device = connect(model)
    assert set(places(device.compile(sweep_of(swap_template())), "cx")) == {(0, 2), (3, 2)}
    assert device.machine.target["cx"][0, 2].error == pytest.approx(0.015)


def test_a_gate_with_noise_on_all_pairs_needs_no_routing():
    model = noise(gate="cz")
    model.add_quantum_error(depolarizing_error(0.02, 2), "cx", (0, 1))
    device = connect(model)
    assert device.machine.target is None
    circuit = swap_template().decompose("cswap")
    assert "cx" not in device.compile(sweep_of(circuit)).count_ops()


@pytest.mark.parametrize(("width", "shots"), [(2, 1), (2, 2500), (6, 4), (6, 16)])
def test_noisy_rows_get_their_own_angles_and_their_own_random_numbers(width, shots):
    circuit = QuantumCircuit(width, 2)
    circuit.ry(Parameter("angle"), 0)
    circuit.h(1)
    for qubit in range(2, width):
        circuit.cx(1, qubit)
    circuit.measure([0, 1], [0, 1])
    rows = max(8, 2000 // shots)
    known = np.random.default_rng(0).random((2, rows, 1)) < 0.5
    device = connect(noise(readout=(0.01, 0.01)))
    compiled = device.compile(sweep_of(circuit))
    job = Job(tuple(sweep_of(compiled, np.pi * each) for each in known), shots, seed=1)
    bits = to_columns(device.run(job)[0]).reshape(2, rows, shots, 2)
    assert (bits[..., 0] == known).mean() > 0.97
    coins = bits[..., 1]
    stream = coins.reshape(2 * rows, shots)
    neighbours = [(coins[0], coins[1]), (stream[1:], stream[:-1])]
    if shots > 2113:
        neighbours.append((stream[1:, :-2113], stream[:-1, 2113:]))
    assert all(abs((first == second).mean() - 0.5) < 0.05 for first, second in neighbours)
