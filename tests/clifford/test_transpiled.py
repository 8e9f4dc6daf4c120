"""Clifford circuits as hardware users hold them: transpiled, saved, initialised, or from Stim."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import stim
from qiskit import QuantumCircuit, qasm2, qasm3, qpy, transpile
from qiskit.circuit import Gate
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Operator, Statevector
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeGuadalupeV2, FakeSherbrooke

import qswap as qs
from qswap.clifford import AffineSubspace, born_distribution, brickwork, random_clifford
from qswap.clifford.gates import plain

HERE = Path(__file__).parent


@cache
def target(name):
    return {"cz": FakeFez, "ecr": FakeSherbrooke, "cx": FakeGuadalupeV2}[name]().target


def measured(circuit):
    return circuit.measure_all(inplace=False)


def compiled(circuit, device, level, seed=0):
    return transpile(circuit, target=target(device), optimization_level=level, seed_transpiler=seed)


def through_qpy(circuit):
    file = io.BytesIO()
    qpy.dump(circuit, file)
    return qpy.load(io.BytesIO(file.getvalue()))[0]


def through_qasm2(circuit):
    return qasm2.loads(qasm2.dumps(circuit), custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)


@pytest.mark.parametrize("device", ["cz", "ecr", "cx"])
@pytest.mark.parametrize("level", [2, 3])
def test_any_level_and_target_and_file(level, device):
    circuit = brickwork(9, 3, level)
    truth = born_distribution(circuit)
    result = compiled(measured(circuit), device, level)
    copies = through_qpy(result), through_qasm2(result), qasm3.loads(qasm3.dumps(result))
    assert all(born_distribution(each) == truth for each in (result, *copies))
    assert born_distribution(compiled(circuit, device, level)) == truth


def test_the_rewritten_gates_are_the_same_unitary_and_no_more_entangling():
    for seed in range(10):
        given = transpile(
            brickwork(4, 4, seed), basis_gates=["rz", "sx", "cz"], optimization_level=3
        )
        wrapped = QuantumCircuit(4, 1)
        with wrapped.if_test((0, 0)):
            wrapped.compose(given, inplace=True)
        wrapped.measure(0, 0)
        (block,) = plain(wrapped).data[0].operation.blocks
        order = [wrapped.find_bit(qubit).index for qubit in wrapped.data[0].qubits]
        same = QuantumCircuit(4, 1).compose(block, order)
        assert Operator(same).equiv(Operator(given))
        assert same.num_nonlocal_gates() <= given.num_nonlocal_gates()


def test_a_transpiled_circuit_runs_where_it_is_laid_out():
    circuit = measured(brickwork(14, 2, 0))
    bits = qs.clifford.sample(compiled(circuit, "cz", 3), 300, "fake_fez", rng=0)
    assert born_distribution(circuit).contains(bits).mean() > 0.6


def test_the_given_files(cli):
    from qswap.readers.circuits import read_circuit

    assert born_distribution(read_circuit(HERE / "clifford-level2.qasm")) == AffineSubspace(
        ["00", "10"]
    )
    assert set(cli("sample", HERE / "target.stim")[1].split()) == {"001", "111"}


def test_gates_that_cancel():
    ghz = QuantumCircuit(3)
    ghz.h(0)
    ghz.t(0)
    ghz.cx(0, 1)
    ghz.tdg(0)
    ghz.cx(1, 2)
    ghz.ccx(0, 1, 2)
    ghz.ccx(1, 0, 2)
    assert born_distribution(ghz) == AffineSubspace(["000", "111"])


@pytest.mark.parametrize("seed", range(4))
def test_initialize(seed):
    gates = random_clifford(4, seed)
    later = brickwork(5, 1, seed)
    circuit = QuantumCircuit(5)
    circuit.initialize(Statevector(gates).data, [3, 0, 1, 4])
    truth = born_distribution(QuantumCircuit(5).compose(gates, [3, 0, 1, 4]).compose(later))
    circuit.compose(later, inplace=True)
    assert born_distribution(circuit) == truth == born_distribution(through_qpy(circuit))
    w_state = QuantumCircuit(3)
    w_state.initialize(np.array([0, 1, 1, 0, 1, 0, 0, 0]) / 3**0.5)
    with pytest.raises(ValueError, match="no stabilizer state"):
        born_distribution(w_state)


def with_a_t_gate(circuit, rng):
    spoiled = circuit.copy()
    gate = QuantumCircuit(circuit.qubits)
    gate.t(int(rng.integers(circuit.num_qubits)))
    spoiled.data.insert(int(rng.integers(len(circuit))), gate.data[0])
    return spoiled


def test_a_t_gate_is_named_or_does_not_matter():
    rng = np.random.default_rng(0)
    refused = 0
    for seed in range(40):
        circuit = with_a_t_gate(brickwork(5, 3, seed), rng)
        transpiled = transpile(circuit, basis_gates=["rz", "sx", "cz"], optimization_level=3)
        for each, name in (circuit, "the T gate"), (transpiled, "rz"):
            try:
                found = born_distribution(each)
            except ValueError as error:
                assert name in str(error)
                refused += 1
                continue
            strings = [f"{x:05b}" for x in range(32)]
            exact = Statevector(circuit).probabilities()
            np.testing.assert_allclose(found.probability(strings), exact, atol=1e-9)
    assert 30 < refused < 80


@pytest.mark.parametrize(
    "circuit",
    [
        stim.Circuit.generated(
            "surface_code:rotated_memory_x", distance=3, rounds=3, after_clifford_depolarization=0.1
        ),
        stim.Circuit("X 0\nM 0\nH 1\nCZ 1 rec[-1] 1 sweep[0] rec[-1] sweep[1]\nH 1\nM 1 2"),
        stim.Circuit("H 0 1\nMPAD 0 1"),
        stim.Circuit("RX 0 1\nMX !0\nMRX !1 1\nMXX !0 1\nMR !2\nMZZ !2 !3\nMRY !3\nMY 3"),
        stim.Circuit("H 0\nM !0\nCY rec[-1] 1\nCZ 2 rec[-1]\nMPAD 0\nMPP X2*Y3 !Z1\nMRY 3\nMY 3 2"),
        stim.Circuit(
            "RX 0 1\nISWAP 0 1\nC_XYZ 1\nCX sweep[0] 1\nHERALDED_ERASE(0.5) 0\nMXX 0 1\nM 0"
        ),
    ],
)
def test_stims_circuits(circuit):
    shots = circuit.without_noise().compile_sampler(seed=0).sample(300)
    assert born_distribution(circuit) == AffineSubspace(shots[:, ::-1])


@pytest.mark.acceptance
def test_a_hundred_transpiled_circuits():
    rng = np.random.default_rng(1)
    accepted = 0
    for seed in range(100):
        n = int(rng.integers(5, 101))
        circuit = brickwork(n, int(rng.integers(1, 12)), seed)
        if seed % 3 == 0:
            circuit = random_clifford(min(n, 40), seed)
        result = compiled(measured(circuit), ("cz", "ecr")[seed % 2], 2 + seed // 2 % 2, seed)
        try:
            found = born_distribution(result)
        except ValueError as error:
            print(seed, n, error)
            continue
        assert found == born_distribution(circuit)
        accepted += 1
    print(f"{accepted} of 100")
    assert accepted >= 98


def test_a_preparations_name_does_not_hide_a_reset():
    inner = QuantumCircuit(2, name="initialize_pair")
    inner.h(0)
    inner.cx(0, 1)
    inner.reset(0)
    circuit = QuantumCircuit(2)
    circuit.append(inner, [0, 1])
    assert born_distribution(circuit) == AffineSubspace(["00", "10"])


def test_rounded_angles_and_bare_matrices():
    class Flip(Gate):
        def __array__(self, dtype=None, copy=None):
            return np.array([[0, 1], [1, 0]], dtype)

    circuit = QuantumCircuit(2)
    for _ in range(6):
        circuit.rx(1.570796, 0)
    circuit.append(Flip("flip", 1, []), [1])
    assert born_distribution(circuit) == AffineSubspace(["11"])


def test_wide_parts_may_meet_after_a_condition():
    circuit = QuantumCircuit(600, 600)
    circuit.h(range(0, 600, 2))
    circuit.cx(range(0, 600, 2), range(1, 600, 2))
    circuit.measure([0, 598], [0, 598])
    with circuit.if_test(expr.bit_xor(circuit.clbits[0], circuit.clbits[598])):
        circuit.x(301)
    circuit.measure(range(600), range(600))
    pairs = [((bit, bit + 1), 0) for bit in range(0, 600, 2) if bit != 300]
    expected = AffineSubspace.from_checks(600, [*pairs, ((0, 300, 301, 598), 0)])
    assert born_distribution(circuit) == expected
