import numpy as np
import pytest
from helpers import reference
from helpers.reference import Z, agrees, chance_of_zero, z_for
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit

import qswap as qs
from qswap.execution.fast import FastPath


@pytest.mark.parametrize(
    ("sizes", "dimension", "rank", "share"),
    [
        ((300, 170), 2, 1, 1),
        ((1, 90), 3, 1, 1),
        ((40, 50), 8, 1, 0.5),
        ((700, 90), 4, 1, 0.1),
        ((9, 7), 3, 3, 1),
        ((2, 3), 256, 1, 1),
    ],
)
def test_the_fast_path_matches_one_circuit_a_pair(sizes, dimension, rank, share):
    rng = np.random.default_rng(0)
    a, b = (
        reference.random_ensemble(sizes[0], dimension, 1, rank),
        reference.random_ensemble(sizes[1], dimension, 2),
    )
    rows, columns = np.nonzero(rng.random(sizes) < share)
    fast = FastPath().chances(a, b, rows, columns)
    np.testing.assert_allclose(2 * fast - 1, qs.overlaps(a, b)[rows, columns], atol=1e-12)
    for e in rng.integers(len(rows), size=5 if dimension < 100 else 1):
        assert fast[e] == pytest.approx(chance_of_zero(qs.swap_test(a, b, rows[e], columns[e])))


def test_measured_shots_follow_each_pair_for_circuits_of_mixed_structure():
    a = qs.Ensemble.from_circuits([random_circuit(2, 1 + s % 3, seed=s) for s in range(6)])
    b = qs.ensembles.haar(5, 2, rng=0)
    estimate = qs.estimate_overlaps(a, b, 2000, backend="aer", rng=0)
    assert (abs(estimate.value - qs.overlaps(a, b)) < z_for(30) * estimate.stderr).all()


def test_wide_entangled_circuits():
    def ghz(angle):
        circuit = QuantumCircuit(40)
        circuit.ry(2 * angle, 0)
        circuit.cx(range(39), range(1, 40))
        return qs.Ensemble.from_circuits([circuit])

    assert qs.estimate_overlaps(ghz(0.3), ghz(1.0), 10**10, rng=0).value == pytest.approx(
        np.cos(0.7) ** 2, abs=1e-4
    )
    assert agrees(
        qs.estimate_overlaps(ghz(0.3), ghz(1.0), 1000, backend="aer", rng=0), np.cos(0.7) ** 2
    )
    with pytest.raises(ValueError, match="too wide for a state vector"):
        qs.mmd(ghz(0.3), ghz(1.0))


@pytest.mark.parametrize("backend", [None, "aer"])
def test_one_shot_tests_are_not_clipped_or_correlated(backend):
    zeros, one = qs.Ensemble([[1, 0]] * 200), qs.Ensemble([0, 1])
    assert abs(qs.estimate_overlaps(zeros, one, 1, backend=backend, rng=0).value.mean()) < 0.25


@pytest.mark.parametrize("shots", [2000, 6000])
def test_shots_are_independent_across_circuits_and_calls(shots):
    zeros, one, rng = qs.Ensemble([[1, 0]] * 4), qs.Ensemble([0, 1]), np.random.default_rng(0)
    runs = [
        qs.estimate_overlaps(zeros, one, shots, backend="aer", rng=r).data for r in (rng, rng, 1, 2)
    ]
    signs = np.array([1 - 2.0 * d.bitstrings(i, 0).array[:, 0] for d in runs for i in range(4)])
    spectra = np.fft.rfft(signs)
    i, j = np.triu_indices(len(signs), 1)
    every_lag = np.fft.irfft(spectra[i] * spectra[j].conj()) / np.sqrt(shots)
    assert abs(every_lag).max() < z_for(every_lag.size)


@pytest.mark.parametrize("backend", [None, "aer"])
def test_bits_circuits_and_seeds(backend):
    a, b = reference.random_ensemble(4, 2, 0), reference.random_ensemble(3, 2, 1)
    first, again = (qs.estimate_mmd(a, b, 2, 2000, "random", backend=backend, rng=5) for _ in "12")
    assert first.value == again.value and first.shots <= 2000
    for name, block in first.data.blocks.items():
        for i, j, shots, zeros in zip(
            block.rows, block.columns, block.shots, block.zeros, strict=True
        ):
            bits = first.data.bitstrings(i, j, name)
            assert (bits.num_shots, bits.get_counts().get("0", 0)) == (shots, zeros)
    assert 2 * chance_of_zero(first.data.circuit(2, 1, "bb")) - 1 == pytest.approx(
        qs.overlaps(b, b)[2, 1]
    )


@pytest.mark.parametrize("access", ["chosen", "random"])
def test_tallies_add_save_and_serve_another_k(access, tmp_path):
    a, b = qs.ensembles.cluster(30, rng=0), qs.ensembles.circular(20, rng=1)
    one, two = (
        qs.estimate_mmd(a, b, 1, 6000, access, max_k=3, backend="aer", rng=s).data for s in (1, 2)
    )
    (one + two).save(tmp_path / "t.npz")
    both = qs.load_tallies(tmp_path / "t.npz")
    assert both.shots == one.shots + two.shots
    assert both.mmd(3).value == sum([one, two]).mmd(3).value
    assert both.mmd(3).stderr < 0.85 * one.mmd(3).stderr
    assert abs(both.mmd(3).value - qs.mmd(a, b, 3)) < Z * both.mmd(3).stderr
    i, j = one.blocks["ab"].rows[7], one.blocks["ab"].columns[7]
    earlier = one.bitstrings(i, j).get_bitstrings()
    assert both.bitstrings(i, j).get_bitstrings()[: len(earlier)] == earlier


def test_tallies_refuse_what_would_bias():
    a, b = qs.ensembles.cluster(50, rng=0), qs.ensembles.circular(50, rng=1)
    chosen = qs.estimate_mmd(a, b, 1, 1000, rng=1).data
    for other, message in (
        (chosen, "twice"),
        (qs.estimate_mmd(a, b, 1, 1000, "random", rng=2).data, "would bias"),
        (qs.estimate_mmd(b, a, 1, 1000, rng=2).data, "same two ensembles"),
    ):
        with pytest.raises(ValueError, match=message):
            chosen + other
    with pytest.raises(ValueError, match="max_k=3"):
        chosen.mmd(3)
    with pytest.raises(ValueError, match="no block 'aa'"):
        qs.estimate_overlaps(a, b, 10).data.mmd()


def test_too_few_shots_say_how_many_would_do():
    a, b = qs.ensembles.cluster(300, rng=0), qs.ensembles.circular(300, rng=1)
    for call in (
        lambda shots: qs.estimate_mmd(a, b, 3, shots, "random", rng=0),
        lambda shots: qs.estimate_wasserstein(a, b, shots, "random", "plugin", rng=0),
    ):
        with pytest.raises(ValueError, match=r"Use about [\d,]+ shots") as refusal:
            call(1000)
        assert np.isfinite(
            call(int(str(refusal.value).split("about ")[1].split()[0].replace(",", ""))).value
        )
    with pytest.raises(ValueError, match="at least 48 shots"):
        qs.estimate_mmd(a, b, 3, 5)
    assert qs.estimate_mmd(a, b, 3, 48, rng=0).shots == 48


def test_the_plugin_says_that_it_is_biased_and_its_interval_allows_for_that():
    a, b = qs.ensembles.cluster(100, rng=0), qs.ensembles.circular(100, rng=1)
    estimate = qs.estimate_wasserstein(a, b, 10**6, "random", "plugin", rng=0)
    assert "biased low" in repr(estimate)
    assert qs.wasserstein(a, b) - estimate.value == pytest.approx(0.13, abs=0.04)
    assert agrees(estimate, qs.wasserstein(a, b))


@pytest.mark.parametrize("backend", [None, "aer", "fake_manila"])
def test_an_ensemble_against_itself_measures_each_pair_once(backend):
    a = qs.ensembles.haar(4, rng=0)
    result = qs.estimate_overlaps(a, a, 4000, backend=backend, test="bell", rng=0)
    low, high = result.interval()
    assert all((each == each.T).all() for each in (result.value, result.stderr, low, high))
    assert abs(result.value - reference.overlaps(a, a)).max() < 0.1
    assert result.data.block("aa").shots.tolist() == [4000] * 10
    assert result.data.bitstrings(3, 1) == result.data.bitstrings(1, 3)
