"""The tests' own unkind device, against Aer and closed forms."""

import numpy as np
import pytest
from helpers.chips import swap_template, sweep_of
from helpers.rough_device import DT, SECONDS, RoughDevice
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error, thermal_relaxation_error

import qswap as qs
from qswap._internal.bits import to_columns
from qswap._internal.walk import walk
from qswap.execution.device import Job
from qswap.hardware.scheduling import with_delays


def with_noise_written_out(circuit, device):
    result = circuit.copy_empty_like()
    for step, qubits, _ in walk(with_delays(circuit, device.machine.target)):
        place = tuple(sorted(qubits))
        if step.name not in ("sx", "x", "cz", "delay"):
            result.append(step)
            continue
        seconds = step.params[0] * DT if step.name == "delay" else SECONDS[step.name]
        for qubit in qubits:
            lifetime = device.lifetimes[qubit]
            result.append(thermal_relaxation_error(lifetime, lifetime, seconds), [qubit])
        if step.name == "delay":
            result.rz(device.detunings[place] * seconds, qubits)
        else:
            result.unitary(device.gates[step.name, place], place[::-1])
            result.append(depolarizing_error(device.depolarizing[place], len(place)), place)
    return result


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_agrees_with_aer(dynamic):
    device = RoughDevice(1, 0.3, depolarizing=0.02, lifetime=2e-5, detuning=2e5, readout=(0, 0))
    circuit = swap_template().remove_final_measurements(False)
    circuit = QuantumCircuit(3, 4).compose(circuit)
    if dynamic:
        circuit.measure(0, 3)
        circuit.reset(1)
        circuit.cry(1.0, 0, 1)
    circuit.measure(range(3), range(3))
    compiled = device.compile(sweep_of(circuit))
    values = np.array([[1.0, 2, 3, 2, 1, 0], [3, 0, 1, 0.5, 2, 2]])
    (bits,) = device.run(Job((sweep_of(compiled, np.repeat(values, 200, axis=0)),), 100, seed=0))
    for row, outcomes in zip(values, bits.array.reshape(2, -1), strict=True):
        noisy = with_noise_written_out(compiled.assign_parameters(row), device)
        simulator = AerSimulator(method="density_matrix", shot_branching_enable=True)
        result = simulator.run(noisy, shots=20_000, seed_simulator=0).result()
        counts = result.get_counts().int_outcomes()
        expected = np.array([counts.get(outcome, 0) for outcome in range(16)])
        assert abs(np.bincount(outcomes, minlength=16) - expected).max() < 0.022 * 20_000


def test_its_readout_is_lopsided_and_moves_from_job_to_job():
    device = RoughDevice(angle=0, depolarizing=0, lifetime=1.0)
    circuit = QuantumCircuit(8, 2)
    circuit.x(1)
    circuit.measure([0, 1], [0, 1])
    for seed in range(5):
        (bits,) = device.run(Job((sweep_of(circuit),), 100_000, seed))
        wrong = (to_columns(bits) != [False, True]).mean(axis=0)
        expected = device.readouts[-1] * (1 + device.asymmetries[:2] * [-1, 1])
        assert wrong == pytest.approx(expected, abs=0.0035)
    assert 0.01 <= min(device.readouts) < max(device.readouts) - 0.01 <= 0.03


def test_a_cap_on_rows_makes_a_run_take_several_jobs():
    device, a = RoughDevice(rows=10), qs.ensembles.haar(6, 1, rng=0)
    b = qs.ensembles.haar(5, 1, rng=1)
    estimate = qs.estimate_overlaps(a, b, 500, backend=device, test="bell", mitigate=False, rng=0)
    assert len(device.readouts) >= 3
    assert abs(estimate.value - qs.overlaps(a, b)).mean() < 0.15
