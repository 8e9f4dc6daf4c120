"""Clifford circuits' distributions, against Stim, state vectors and shots measured on Aer."""

from collections import Counter

import numpy as np
import pytest
import stim
from helpers import reference
from hypothesis import given
from hypothesis import strategies as st
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit.classical import expr
from qiskit.circuit.library import PermutationGate, UnitaryGate
from qiskit.quantum_info import Clifford, Statevector
from qiskit_aer.noise import NoiseModel, depolarizing_error
from scipy import stats

import qswap as qs
from qswap.circuits.cliffords import two_qubit_cliffords
from qswap.clifford import AffineSubspace, born_distribution, brickwork, f2, learn, sample
from qswap.readers.circuits import read_circuits


def uniform(counts, size):
    return len(counts) == size and stats.chisquare(list(counts)).pvalue > reference.FALSE_ALARM


def members(subspace):
    strings = [f"{x:0{subspace.num_bits}b}" for x in range(2**subspace.num_bits)]
    return {s for s, inside in zip(strings, subspace.contains(strings), strict=True) if inside}


def test_the_bricks_are_the_whole_group():
    names = {"sx": "SQRT_X"}
    texts = [
        "I 0 1\n" + "\n".join(" ".join([names.get(n, n), *map(str, q)]) for n, q in word)
        for word in two_qubit_cliffords()
    ]
    assert len({str(stim.Circuit(text).to_tableau()) for text in texts}) == len(texts) == 11_520


@pytest.mark.acceptance
def test_global_cliffords_are_uniform():
    rng = np.random.default_rng(0)
    one = Counter(
        Clifford(qs.clifford.random_clifford(1, rng)).tableau.tobytes() for _ in range(600)
    )
    two = Counter(
        Clifford(qs.clifford.random_clifford(2, rng)).symplectic_matrix[1:].tobytes()
        for _ in range(4000)
    )
    assert uniform(one.values(), 24) and uniform(two.values(), 360)


@given(st.integers(1, 140), st.integers(1, 140), st.integers(0, 99), st.floats(0.01, 0.5))
def test_row_reduction(rows, columns, seed, density):
    matrix = np.random.default_rng(seed).random((rows, columns)) < density
    reduced, pivots = f2.row_reduce(f2.pack(matrix))
    span, bits = f2.Span(), f2.unpack(reduced, columns)
    assert sum(map(span.add, f2.to_integers(f2.pack(matrix)))) == len(pivots)
    assert not any(map(span.reduce, f2.to_integers(reduced)))
    assert (bits[:, pivots] == np.eye(len(pivots))).all() and (bits.argmax(1) == pivots).all()
    null = f2.unpack(f2.null_space(reduced, pivots, columns)[0], columns)
    assert len(null) == columns - len(pivots) and not (matrix.astype(int) @ null.T % 2).any()


@given(st.integers(2, 6), st.integers(0, 5), st.integers(0, 999))
def test_small_distributions_match_state_vectors(n, depth, seed):
    circuits = brickwork(n, depth, seed), qs.clifford.random_clifford(n, seed)
    a, b = map(born_distribution, circuits)
    p, q = (Statevector(circuit).probabilities() for circuit in circuits)
    np.testing.assert_allclose(a.probability(range(2**n)), p, atol=1e-12)
    assert a.total_variation(b) == pytest.approx(abs(p - q).sum() / 2, abs=1e-9)
    assert born_distribution(a.to_circuit()) == a == AffineSubspace.from_checks(n, a.checks)
    assert a.dimension == 0 or uniform(a.sample(3000, seed).get_counts().values(), 2**a.dimension)


@pytest.mark.parametrize("n", [2, 5, 9, 17, 31, 63, 64, 65, 100, 129])
def test_supports_equal_stims(n):
    for seed in range(20):
        circuit = brickwork(n, 1 + seed % 10, seed)
        ours = born_distribution(circuit)
        theirs = reference.stim_samples(circuit, n + 40, seed)
        assert ours == AffineSubspace(theirs) == AffineSubspace(ours.sample(n + 40, seed))


@given(st.integers(0, 9999))
def test_dynamic_circuits_match_shots_on_aer(seed):
    rng, c, d = np.random.default_rng(seed), ClassicalRegister(2), ClassicalRegister(3)
    circuit = QuantumCircuit(QuantumRegister(3), c, d)
    for _ in range(5):
        circuit.compose(brickwork(3, 2, rng), inplace=True)
        qubit, other, bit = rng.integers(3, size=3).tolist()
        circuit.measure(qubit, int(rng.integers(5)))
        if rng.random() < 0.3:
            circuit.reset(qubit)
        parity = expr.bit_xor(c[0], expr.logic_not(d[bit]))
        with circuit.if_test(parity if rng.random() < 0.5 else (d[bit], bit % 2)) as otherwise:
            circuit.x(other)
        with otherwise:
            circuit.y(qubit)
    assert members(born_distribution(circuit)) == set(
        sample(circuit, 700, "aer", rng=seed).get_counts()
    )


def test_made_up_names_do_not_change_a_stored_run(tmp_path):
    def run():
        circuit = QuantumCircuit(QuantumRegister(2), bits := ClassicalRegister(2))
        circuit.h(0)
        circuit.measure(0, 0)
        with circuit.if_test((bits, 1)):
            circuit.x(1)
        circuit.measure(1, 1)
        return sample(circuit, 50, store=tmp_path)

    assert run() == run() == qs.resume(tmp_path)


def test_what_is_not_affine_is_measured():
    circuit = QuantumCircuit(QuantumRegister(3), c := ClassicalRegister(2), ClassicalRegister(1))
    circuit.h([0, 1])
    circuit.measure([0, 1], c)
    with circuit.if_test((c, 3)):
        circuit.x(2)
    circuit.measure(2, 2)
    with pytest.raises(qs.clifford.NotAffine, match="no parity"):
        born_distribution(circuit)
    assert set(sample(circuit, 200, rng=0).get_counts()) == {"000", "001", "010", "111"}


def test_gates_as_users_write_them():
    named, twice = QuantumCircuit(1, name="h"), QuantumCircuit(1)
    named.x(0)
    twice.t([0, 0])
    circuit = QuantumCircuit(4, 2)
    circuit.append(named.to_gate(), [0])
    circuit.ry(np.pi / 2, 1)
    circuit.append(twice.to_gate(), [1])
    circuit.rz(1.5707963, 1)
    circuit.append(UnitaryGate(np.array([[1, 1], [1, -1]]) / 2**0.5), [1])
    circuit.rxx(np.pi / 2, 2, 3)
    circuit.iswap(0, 2)
    circuit.append(PermutationGate([2, 0, 1]), [0, 1, 2])
    circuit.append(Clifford(brickwork(2, 1, 0)), [0, 3])
    truth = {key for key, p in Statevector(circuit).probabilities_dict().items() if p > 1e-9}
    assert (
        members(born_distribution(circuit))
        == truth
        == set(sample(circuit, 400, "aer").get_counts())
    )
    circuit.rx(0.001, 0)
    with pytest.raises(ValueError, match=r"rx\(0.001\)"):
        sample(circuit, 1)


def test_bit_order_and_many_qubits(tmp_path):
    circuit = QuantumCircuit(3)
    circuit.x(0)
    bits = sample(circuit, 20)
    for form in (bits, bits.get_counts(), bits.get_bitstrings(), bits.to_bool_array()):
        assert members(learn(form).subspace) == {"001"}
    circuit = QuantumCircuit(2000)
    circuit.h(range(2000))
    born_distribution(circuit).save(tmp_path / "s.npz")
    assert AffineSubspace.load(tmp_path / "s.npz").log2_probability("01" * 1000) == -2000


def test_no_record_is_a_shift_of_another():
    circuit = QuantumCircuit(1, 2)
    for bit in range(2):
        circuit.h(0)
        circuit.measure(0, bit)
        circuit.reset(0)
    a, b = (sample(circuit, 20_000, "aer", rng=s).array[:, 0] % 2 * 2.0 - 1 for s in (1, 2))
    assert abs(np.fft.irfft(np.fft.rfft(a) * np.fft.rfft(b).conj())).max() < 6.5 * 20_000**0.5


def test_public_circuits(data):
    def born(name):
        return born_distribution(read_circuits(next(data.glob(f"*/{name}*.qasm")))[0])

    assert (born("ghz_n127").dimension, born("ghz_n127").basis) == (1, ["1" * 127 + "0" * 127])
    assert born("bv_n14") == AffineSubspace(["1" * 13])
    assert members(born("cat_state")) == {"0000", "1111"}
    assert members(born("lpn_n5")) == {"00000", "01101"}
    assert born("error_correction").checks == [((0, 1, 2, 3, 4), 0)]
    assert born("qec_sm") == AffineSubspace(["01 000"])
    assert born("steane") == AffineSubspace(["0000000", "0011110", "0101101", "1001011"])
    with pytest.raises(ValueError, match="T gate"):
        born("qec_en")


@pytest.mark.parametrize(("backend", "n"), [("noise", 40), ("fake_manila", 4), ("fake_fez", 20)])
def test_noisy_backends_and_run_folders(backend, n, tmp_path):
    if backend == "noise":
        backend = NoiseModel()
        backend.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), "cx")
    circuit = brickwork(n, 2, 5)
    bits = sample(circuit, 1500, backend, rng=0, store=tmp_path)
    assert learn(bits).subspace == born_distribution(circuit)
    report = qs.clifford.report(bits, circuit)
    assert report.ok and report.inside < 1
    assert (
        qs.resume(tmp_path, backend)
        == bits
        == sample(brickwork(n, 2, 5), 1500, backend, store=tmp_path)
    )


def test_ibm(ibm):
    circuit = QuantumCircuit(
        QuantumRegister(2), ClassicalRegister(1, "c"), ClassicalRegister(2, "d")
    )
    circuit.x(0)
    circuit.measure([0, 1], [1, 0])
    assert sample(circuit, 50, "ibm_loopback").get_counts() == {"010": 50}
    with pytest.warns(UserWarning, match="finished run"):
        assert (
            qs.submit(sample, circuit, 50, backend="ibm_loopback").finished and len(ibm.jobs) == 1
        )


@pytest.mark.parametrize("name", ["delay", "barrier", "reset", "h"])
def test_a_custom_gate_is_not_taken_for_its_namesake(name):
    inner, circuit = QuantumCircuit(1, name=name), QuantumCircuit(1)
    inner.x(0)
    circuit.append(inner.to_gate(), [0])
    assert born_distribution(circuit) == AffineSubspace(["1"])


def test_a_break_inside_a_condition_ends_its_loop():
    circuit = QuantumCircuit(1, 1)
    with circuit.for_loop(range(4)):
        circuit.x(0)
        circuit.measure(0, 0)
        with circuit.if_test((circuit.clbits[0], 1)):
            circuit.break_loop()
    assert sample(circuit, 5).get_counts() == {"1": 5}
