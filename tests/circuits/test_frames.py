"""Twirled rows mean the circuit that they twirl."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator

from qswap.circuits.frames import Frames
from qswap.schemes.turns import turned_whole


def probabilities(circuit):
    return Statevector(circuit.remove_final_measurements(inplace=False)).probabilities()


@given(st.integers(0, 10**6))
def test_each_row_gives_the_circuits_distribution_but_for_its_flips(seed):
    rng = np.random.default_rng(seed)
    circuit, angles = QuantumCircuit(3, 3), ParameterVector("x", 12)
    for layer in range(4):
        circuit.u(*angles[3 * layer : 3 * layer + 3], rng.integers(3))
        for qubit in range(3):
            circuit.u(*rng.normal(size=3), qubit)
        circuit.cz(*rng.permutation(3)[:2].tolist())
    circuit.measure(range(3), range(3))
    frames, values = Frames(circuit), rng.normal(size=(4, 12))
    template = frames.template()
    assert set(template.count_ops()) == {"rz", "sx", "cz", "measure"}
    for own, row, flips in zip(values, *frames.rows(values, rng), strict=True):
        twirled = probabilities(template.assign_parameters(row))
        expected = probabilities(circuit.assign_parameters(own))
        np.testing.assert_allclose(twirled[np.arange(8) ^ flips @ [1, 2, 4]], expected, atol=1e-10)


def test_a_reset_clears_the_twirl_and_half_the_readouts_are_flipped():
    circuit = QuantumCircuit(2, 2)
    circuit.u(np.pi, 0, 0, [0, 1])
    circuit.cz(0, 1)
    circuit.reset(0)
    circuit.measure([0, 1], [0, 1])
    frames = Frames(circuit)
    rows, flips = frames.rows(np.empty((200, 0)), np.random.default_rng(0))
    bound = [frames.template().assign_parameters(row) for row in rows]
    counts = AerSimulator().run(bound, shots=1).result().get_counts()
    read = np.array([int(*each, 2) for each in counts])
    assert ((read ^ flips @ [1, 2]) == 0b10).all() and flips.mean() == pytest.approx(0.5, abs=0.1)


def test_a_whole_turn_keeps_overlaps_and_is_haar():
    pairs = np.zeros((2, 40_000, 4))
    pairs[0, :, 0] = 1
    pairs[1, :, 1:3] = 0.5**0.5
    first, second = turned_whole(pairs, np.random.default_rng(0))
    np.testing.assert_allclose((first.conj() * second).sum(1), 0, atol=1e-12)
    # For orthogonal Haar states, E|x|^4 = 2 / (d (d + 1)) and E|x|^2 |y|^2 = 1 / (d (d + 1)).
    np.testing.assert_allclose((abs(first) ** 4).mean(0), 0.1, atol=0.003)
    np.testing.assert_allclose((abs(first * second) ** 2).mean(0), 0.05, atol=0.002)
    np.testing.assert_allclose(second.mean(0), 0, atol=0.01)
