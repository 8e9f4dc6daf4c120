"""The tests' own chip for tests that run side by side, against closed forms."""

import numpy as np
import pytest
from helpers.chips import sweep_of
from helpers.crowded_chip import BURST_REACH, CrowdedChip
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qswap as qs
from qswap._internal.bits import to_columns
from qswap.execution.device import Job

WIDTH = 12
FLAWLESS = {
    "angle": 0,
    "depolarizing": 0,
    "lifetime": 1e3,
    "detuning": 0,
    "readout": (0, 0),
    "crosstalk": 0,
    "readout_crosstalk": 0,
    "flicker": 0,
    "bursts": 0,
}


def chip_with(**errors):
    return CrowdedChip(num_qubits=WIDTH, **FLAWLESS | errors)


def run(chip, circuit, shots=40_000, values=None):
    (bits,) = chip.run(Job((sweep_of(circuit, values),), shots, seed=0))
    return to_columns(bits)


def reading(qubits, ones=(), pairs=()):
    """Flip some qubits, put a cz on some pairs, and measure."""
    circuit = QuantumCircuit(WIDTH, len(qubits))
    for qubit in ones:
        circuit.x(qubit)
    for pair in pairs:
        circuit.cz(*pair)
    circuit.measure(qubits, range(len(qubits)))
    return circuit


def ramsey(neighbour, gate, last_turn):
    """Qubit 0 waits on the equator, while a neighbour waits after a gate. Both are measured."""
    circuit = QuantumCircuit(WIDTH, 2)
    circuit.sx(0)
    if gate:
        getattr(circuit, gate)(neighbour)
    circuit.delay(1000, [0, neighbour])
    circuit.rz(last_turn, 0)
    circuit.sx(0)
    circuit.delay(8, neighbour)
    circuit.measure([0, neighbour], [0, 1])
    return circuit


@pytest.mark.parametrize("legs", [1, 2])
def test_each_tile_of_a_packed_circuit_gets_its_own_angles(legs):
    angles = ParameterVector("angle", 4)
    circuit = QuantumCircuit(WIDTH, 4)
    for tile, angle in enumerate(angles):
        circuit.sx(3 * tile)
        circuit.rz(angle, 3 * tile)
        circuit.sx(3 * tile)
        circuit.cz(3 * tile, 3 * tile + 1)
        circuit.measure(3 * tile, tile)
    ones = np.random.default_rng(0).random((50, 4)) < 0.5
    bits = run(chip_with(legs=legs), circuit, 1000, np.pi * ~ones)
    assert (bits == np.repeat(ones, 1000, axis=0)).all()


@pytest.mark.parametrize("joint", [0, 6])
@pytest.mark.parametrize(("neighbour", "gate", "z"), [(2, None, 1), (2, "x", -1), (3, "x", 0)])
def test_zz_turns_a_qubit_by_the_state_of_a_near_one(joint, neighbour, gate, z):
    chip = chip_with(crosstalk=0.5, joint=joint)
    ones = run(chip, ramsey(neighbour, gate, np.pi / 2))[:, 0].mean()
    assert ones == pytest.approx((1 - np.sin(z * chip.zz[0, 2])) / 2, abs=0.01)


@pytest.mark.parametrize("joint", [0, 6])
def test_a_neighbour_on_the_equator_dephases(joint):
    chip = chip_with(crosstalk=1, joint=joint)
    ones = run(chip, ramsey(2, "sx", 0))[:, 0].mean()
    assert ones == pytest.approx((1 + np.cos(chip.zz[0, 2])) / 2, abs=0.007)


def test_zz_correlates_the_outcomes_of_tiles_that_share_a_state():
    chip = chip_with(crosstalk=0.5)
    bits = run(chip, ramsey(2, "sx", np.pi / 2))
    assert np.corrcoef(bits.T)[0, 1] == pytest.approx(np.sin(chip.zz[0, 2]), abs=0.02)


def test_a_near_one_in_another_tile_spoils_the_readout():
    chip = chip_with(readout_crosstalk=0.05)
    circuit = reading([0, 4, 5, 8], ones=[2, 9], pairs=[(8, 9)])
    wrong = run(chip, circuit).mean(axis=0)
    assert wrong[:2] == pytest.approx([chip.spill[0, 2], chip.spill[4, 2]], abs=0.004)
    assert not wrong[2:].any()


def test_all_tiles_share_a_rows_readout_error():
    chip = chip_with(readout=(0.1, 0.1), flicker=0.3)
    bits = run(chip, reading([0, 11]), 1000, np.zeros((1000, 0)))
    means = 0.1 * (chip.unevenness * (1 - chip.asymmetries))[[0, 11]]
    factors = bits.reshape(1000, 1000, 2).mean(axis=1) / means
    assert factors.mean(axis=0) == pytest.approx(1, abs=0.04)
    assert np.cov(factors.T)[0, 1] == pytest.approx(0.3**2, abs=0.02)


def test_a_burst_hits_distant_qubits_at_once():
    bits = run(chip_with(bursts=0.1), reading([0, 5, 11], ones=[0, 11]), 100_000)
    both_fell = ~bits[:, 0] & ~bits[:, 2]
    assert both_fell.mean() == pytest.approx(0.1 * BURST_REACH**2 * (1 + 1 / 4) / 2, abs=0.003)
    assert bits[:, 1].mean() == pytest.approx(0.1 * BURST_REACH / 4, abs=0.002)


def test_a_bad_qubit_is_ten_times_worse_than_stated():
    chip = chip_with(depolarizing=0.01)
    target = chip.machine.target
    chip.bad = [1, 8]
    wrong = run(chip, reading([0, 4, 8], pairs=[(0, 1), (4, 5)]), 100_000).mean(axis=0)
    # Of a cz's stated error, two thirds flip any one of its qubits.
    assert wrong[0] == pytest.approx(10 * 2 / 3 * target["cz"][0, 1].error, abs=0.003)
    assert wrong[1] == pytest.approx(2 / 3 * target["cz"][4, 5].error, abs=0.001)
    misread = 10 * target["measure"][8,].error * (1 - chip.asymmetries[8])
    assert wrong[2] == pytest.approx(misread, abs=0.004)


def test_dead_qubits_give_junk_even_if_they_are_not_measured():
    chip = chip_with(dead={0: "stuck", 2: "random", 5: "random", 8: "stuck"})
    circuit = QuantumCircuit(WIDTH, 4)
    circuit.x([0, 8])
    circuit.cz(4, 5)
    # Qubit 7 ends in 0 if qubit 8 is 1 at the cz, and otherwise in 1.
    circuit.sx(7)
    circuit.cz(7, 8)
    circuit.sx(7)
    circuit.measure([0, 2, 4, 7], range(4))
    assert run(chip, circuit).mean(axis=0) == pytest.approx([0, 0.5, 0.5, 1], abs=0.01)
    chip.dead = []
    assert (run(chip, circuit) == [1, 0, 0, 0]).all()
    with pytest.raises(ValueError, match="stuck"):
        chip.dead = {0: "gone"}


def test_a_measurement_in_mid_circuit_is_kept():
    circuit = QuantumCircuit(WIDTH, 3)
    circuit.x([0, 2])
    circuit.measure(0, 0)
    circuit.reset(0)
    circuit.measure([0, 2], [1, 2])
    assert (run(chip_with(crosstalk=0.15), circuit, 100) == [1, 0, 1]).all()


def test_the_stated_errors_vary_and_leave_out_bad_and_dead_qubits():
    plain = CrowdedChip().machine.target
    spoilt = CrowdedChip(bad=[3], dead=[5]).machine.target
    for name in "sx", "cz", "measure":
        errors = [figures.error for figures in plain[name].values()]
        assert errors == [figures.error for figures in spoilt[name].values()]
        assert max(errors) > 2 * min(errors)


def test_it_runs_an_estimate():
    a, b = qs.ensembles.cluster(5, rng=0), qs.ensembles.haar(5, rng=1)
    estimate = qs.estimate_mmd(a, b, 1, 100_000, backend=CrowdedChip(), test="bell", rng=0)
    assert abs(estimate.value - qs.mmd(a, b, 1)) < 0.05
