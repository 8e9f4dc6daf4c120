"""Learning affine distributions from clean, noisy and real samples."""

import json

import numpy as np
import pytest
from helpers import reference
from helpers.texts import COUNTS, FILES
from qiskit import QuantumCircuit
from qiskit.result import ProbDistribution, QuasiDistribution
from scipy import stats

import qswap as qs
from qswap.clifford import AffineSubspace, born_distribution, brickwork, learn, sample
from qswap.clifford.shots import as_bits


def ghz(n):
    circuit = QuantumCircuit(n)
    circuit.h(0)
    circuit.cx(range(n - 1), range(1, n))
    return circuit


def flipped(subspace, shots, rate, seed):
    rng = np.random.default_rng(seed)
    bits = subspace.sample(shots, rng).to_bool_array()
    return bits ^ (rng.random(bits.shape) < rate)


def test_algorithm_3_fails_no_more_often_than_delta():
    circuit, rng = QuantumCircuit(6), np.random.default_rng(0)
    circuit.h(range(6))
    needed = qs.clifford.samples_needed(6, 1 / 8)
    shots = iter(sample(circuit, 600 * needed, "aer", rng=rng).get_bitstrings())

    def oracle(count):
        return [next(shots) for _ in range(count)]

    runs = [learn(oracle, "exact", num_bits=6, delta=1 / 8) for _ in range(600)]
    failures = sum(run.subspace.dimension < 6 for run in runs)
    assert needed == 10 and failures <= stats.binom.isf(reference.FALSE_ALARM, 600, 1 / 8)


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_clean_samples_and_too_few(method):
    truth = born_distribution(brickwork(70, 6, 1))
    result = learn(truth.sample(100, 0), method)
    assert result.ok and result.subspace == truth and {c.bias for c in result.checks} == {1}
    assert "Too few" in repr(learn(truth.sample(30, 0), method))


@pytest.mark.parametrize(
    ("n", "bits", "rate"),
    [
        (40, range(0, 40, 2), 0.01),
        (46, range(0, 46, 2), 0.002),
        (90, range(0, 90, 2), 0.0003),
        (60, (1, 25, 40, 59), 0.05),
    ],
)
def test_checks_that_no_window_holds(n, bits, rate):
    truth = AffineSubspace.from_checks(n, [(bits, 1), ((3, 5), 0)])
    result = learn(flipped(truth, 10_000, rate, 0))
    assert result.ok and result.subspace == truth


def test_what_is_not_affine_or_not_clean_is_said():
    w_state = {f"{1 << bit:010b}": 500 for bit in range(10)}
    for counts in (w_state, {"00": 900, "01": 900, "10": 900}, {"0": 600, "1": 400}):
        assert "Poor fit" in repr(learn(counts))
    assert "noisy" in repr(learn(flipped(born_distribution(ghz(5)), 2000, 0.02, 0), "exact"))


def test_checks_that_never_fail_together_are_a_poor_fit():
    assert "together too rarely" in repr(learn({"00": 60_000, "01": 20_000, "10": 20_000}))


@pytest.mark.parametrize("kind", [QuasiDistribution, ProbDistribution])
def test_qiskits_distributions_keep_their_width_and_shots(kind):
    distribution = kind({"0001": 0.75, "0010": 0.25}, shots=8)
    assert as_bits(distribution).get_counts() == {"0001": 6, "0010": 2}
    assert as_bits(distribution, num_bits=2, shots=4).get_counts() == {"01": 3, "10": 1}


def test_quasi_probabilities_become_the_nearest_distribution():
    bits = as_bits({"00": 0.6, "01": -0.1, "10": 0.5}, shots=20)
    assert bits.get_counts() == {"00": 11, "10": 9}


def test_an_unused_bit_or_the_exact_method_hides_no_noise():
    truth = AffineSubspace.from_checks(21, [(range(1, 21, 2), 0), ([0], 0)])
    bits = flipped(truth, 5000, [0.04] * 20 + [0], 0)
    assert learn(bits).subspace == truth and not learn(bits[:64]).ok and not learn(bits, "exact").ok


def test_the_report_names_the_broken_check():
    bits = flipped(born_distribution(ghz(5)), 2000, [0.5, 0.01, 0.01, 0.01, 1], 0)
    report = qs.clifford.report(bits, ghz(5))
    assert [check.bits for check in report.broken] == [(0, 1), (3, 4)] and len(report.held) == 2


HARDWARE = {
    "IonQForte_n4i1": (4, 0.98, 0.81),
    "IonQForte_n8i1": (8, 0.98, 0.58),
    "IonQForte_n17i1": (17, 0.98, 0.35),
    "IonQAria_n5i1": (5, 1.00, 0.78),
    "IBMBrisbane_n3i1": (3, 0.90, 0.89),
    "IBMBrisbaneSimple_n5i1": (5, 0.84, 0.80),
    "IBMBrisbane_n5i1": (5, 0.57, 0.10),
}


@pytest.mark.parametrize("name", HARDWARE)
def test_hardware_files(name, data):
    path, (n, *biases) = data / "simon_hardware" / f"{name}.txt", HARDWARE[name]
    shots = 4096 if "Forte" in name else 8192
    samples = qs.load_samples(path, shots=shots, num_bits=2 * n)
    truth = AffineSubspace.from_checks(
        2 * n, [([n], 0), ([0] if "Simple" in name else range(n), 0)]
    )
    result, report = learn(samples), qs.clifford.report(samples, truth)
    measured = sorted(check.bias for check in report.held + report.broken + report.unclear)
    assert measured == pytest.approx(sorted(biases), abs=0.015)
    if name == "IBMBrisbane_n5i1":
        assert not result.ok and "Poor fit" in repr(result) and not report.ok
    else:
        assert result.ok and result.subspace == truth


@pytest.mark.parametrize("name", FILES)
def test_files(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert qs.load_samples(tmp_path / name, shots=16, num_bits=4).get_counts() == COUNTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{1: 3, 6: 2}", "--bits"),
        ("{'01': 0.5, '10': 0.5}", "--shots"),
        ("0110\n010\n", "differ in length"),
        ("0110\n0120\n", "no bit string"),
        ("{'01': -3}", "neither counts"),
        ("__import__('os')", "no line holds"),
        ("{'01': 1e14}", "at most"),
    ],
)
def test_unclear_files(text, message, tmp_path, cli):
    (tmp_path / "f.txt").write_text(text)
    code, _, error = cli("learn", tmp_path / "f.txt")
    assert code == 1 and message in error


@pytest.mark.parametrize("suffix", ["json", "txt", "csv", "npy"])
def test_sample_then_learn(suffix, tmp_path, cli):
    out = tmp_path / f"shots.{suffix}"
    assert cli("sample", "brickwork:12:2", "--seed", 3, "--out", out)[0] == 0
    record = json.loads(cli("learn", out, "--json")[1])
    checks = [(check["bits"], check["parity"]) for check in record["checks"]]
    assert record["ok"] and AffineSubspace.from_checks(12, checks) == born_distribution(
        brickwork(12, 2, 3)
    )


@pytest.mark.acceptance
@pytest.mark.parametrize("shape", [(100, 4), (20, 20), None])
def test_recovery_under_noise(shape):
    hits = 0
    for seed in range(20):
        circuit = brickwork(*shape, rng=seed) if shape else ghz(100)
        result = learn(reference.stim_samples(circuit, 20_000, seed, 0.005, 0.01))
        hits += result.ok and result.subspace == born_distribution(circuit)
    print(f"{shape or 'GHZ'}: {hits} of 20")
    assert hits >= 18


@pytest.mark.acceptance
def test_random_bits_rarely_give_a_check():
    rng, shapes = (
        np.random.default_rng(0),
        [(2000, 4), (500, 12), (5000, 18)] * 200 + [(20_000, 100)] * 20,
    )
    results = [learn(rng.random(shape) < 0.5) for shape in shapes]
    false = sum(bool(result.checks or result.weak) for result in results)
    print(f"false checks: {false} of {len(results)}")
    assert false <= len(results) / 100
