"""The learned model of a noisy Clifford distribution, against Stim's noise."""

import json

import numpy as np
import pytest
from helpers import reference
from helpers.noisy_bits import ghz, noisy_code, noisy_shots, repetition_code
from qiskit import QuantumCircuit

from qswap.clifford import AffineSubspace, Model, born_distribution, brickwork, learn


def tree(n):
    circuit = QuantumCircuit(n)
    circuit.h(0)
    circuit.cx([(qubit - 1) // 2 for qubit in range(1, n)], range(1, n))
    return circuit


def uneven_noise(circuit, seed):
    rng = np.random.default_rng(seed)
    return {
        "couplers": 0.005,
        "readout": rng.uniform(0.002, 0.02, circuit.num_qubits),
        "decay": rng.uniform(0.01, 0.04, circuit.num_clbits or circuit.num_qubits),
    }


def largest_gap(model, fresh, circuit):
    """Over every bit, every check, and every product of two of either."""
    moments = []
    for bits in fresh, model.sample(len(fresh), 0).to_bool_array():
        signs = 1 - 2 * bits[:, ::-1].astype("f4")
        checks = [signs[:, list(own)].prod(1) for own, _ in born_distribution(circuit).checks]
        tables = [np.column_stack([np.ones(len(bits), "f4"), *x]) for x in (signs.T, checks)]
        moments.append(np.concatenate([(x.T @ x).ravel() / len(x) for x in tables]))
    return abs(moments[0] - moments[1]).max()


def drawn(chances, shots, seed):
    outcomes = np.random.default_rng(seed).choice(len(chances), shots, p=chances / chances.sum())
    return learn(outcomes, num_bits=len(chances).bit_length() - 1)


@pytest.mark.parametrize(
    ("bits", "decay"),
    [(8, 0.03), (12, 0.02), pytest.param(100, 0.01, marks=pytest.mark.acceptance)],
)
def test_decay_is_no_check(bits, decay):
    learned = learn(noisy_shots(ghz(bits), 20_000, 0, decay=decay))
    assert learned.ok and learned.subspace == born_distribution(ghz(bits))
    assert np.mean([rate.value for rate in learned.model.decay]) == pytest.approx(decay, abs=0.003)


def test_uneven_outcomes_are_a_poor_fit():
    porter_thomas = np.random.default_rng(0).exponential(size=2**14)
    dicke = 1.0 * (np.bitwise_count(np.arange(2**16)) == 8)
    lopsided = {"0" * 8: 16_000, "1" * 8: 4000}
    for learned in drawn(porter_thomas, 20_000, 0), drawn(dicke, 20_000, 0), learn(lopsided):
        assert not learned.ok and "Poor fit" in repr(learned)


def test_the_rates_of_single_bits_are_found_and_covered():
    truth = np.linspace(0.005, 0.05, 10)
    hits = []
    for seed in range(10):
        flips = learn(noisy_shots(ghz(10), 8000, seed, readout=truth)).model.flips
        rates = {flip.bits[0]: flip.rate for flip in flips if len(flip.bits) == 1}
        assert [rates[bit].value for bit in range(10)] == pytest.approx(truth, abs=0.015)
        hits += [rates[bit].low <= truth[bit] <= rates[bit].high for bit in range(10)]
    assert reference.could_cover(np.mean(hits), len(hits))


def test_the_model_samples_like_the_device_and_scores_other_shots():
    circuit = ghz(16, np.random.default_rng(0).permutation(16).tolist())
    noise = uneven_noise(circuit, 0) | {"couplers": 0.02}
    model = learn(noisy_shots(circuit, 20_000, 0, **noise)).model
    fresh = noisy_shots(circuit, 100_000, 1, **noise)
    assert largest_gap(model, fresh, circuit) < 0.03
    assert model.score(fresh).ok
    assert not model.score(noisy_shots(circuit, 5000, 2, readout=0.15)).ok
    with pytest.raises(ValueError, match="bits"):
        model.score({"01": 5000})
    with pytest.raises(ValueError, match="shots that judge"):
        model.score(fresh[:10])


def test_a_model_without_checks_does_not_fit_bell_pairs():
    bits = np.random.default_rng(0).random((2000, 20)) < 0.5
    assert not learn(bits).model.score(bits[:, :10].repeat(2, axis=1)).ok


def test_decay_beyond_the_model_gives_no_good_fit_to_one_string():
    assert not learn(noisy_shots(ghz(12), 10_000, 1, 0.005, 0.01, 0.3)).ok


def test_a_surface_codes_detectors_fire_as_in_the_model():
    circuit = noisy_code("surface_code:rotated_memory_z", 3, 4, 0.002)
    shots = circuit.compile_sampler(seed=1).sample(20_000)
    learned = learn(shots[:, ::-1])
    invented = learned.model.sample(20_000, 0).to_bool_array(order="little").copy()
    real, model = (
        circuit.compile_m2d_converter().convert(measurements=each, append_observables=False).mean(0)
        for each in (shots, invented)
    )
    assert learned.ok and abs(real - model).max() < 0.01


def test_a_model_is_saved_and_exported(tmp_path):
    shots = noisy_shots(ghz(6), 20_000, 0, 0.02, 0.01, 0.02)
    learned = learn(shots)
    learned.model.save(tmp_path / "model.npz")
    assert Model.load(tmp_path / "model.npz") == learned.model
    assert json.loads(json.dumps(learned.to_dict(), allow_nan=False))["model"]["flips"]
    learned.subspace.save(tmp_path / "subspace.npz")
    with pytest.raises(ValueError, match="subspace"):
        Model.load(tmp_path / "subspace.npz")

    fired, _, _ = learned.model.to_stim().compile_sampler(seed=0).sample(100_000)
    failed = [shots[:, ::-1][:, list(bits)].sum(1) % 2 ^ odd for bits, odd in learned.model.checks]
    np.testing.assert_allclose(np.cov(fired.T), np.cov(failed), atol=0.008)


def test_clean_shots_give_a_model_without_noise():
    subspace = AffineSubspace(["0011", "1100", "0110"])
    model = learn(subspace.sample(2000, 0)).model
    assert AffineSubspace(model.sample(5000, 1)) == subspace


CIRCUITS = {
    "GHZ 8": lambda seed: ghz(8),
    "GHZ 30": lambda seed: ghz(30),
    "GHZ 100": lambda seed: ghz(100),
    "GHZ 60, shuffled": lambda seed: ghz(60, np.random.default_rng(seed).permutation(60).tolist()),
    "GHZ 63, a tree": lambda seed: tree(63),
    "brickwork 12 x 12": lambda seed: brickwork(12, 12, seed),
    "brickwork 30 x 2": lambda seed: brickwork(30, 2, seed),
    "brickwork 100 x 4": lambda seed: brickwork(100, 4, seed),
    "repetition code": lambda seed: repetition_code(9, 4),
}


@pytest.mark.acceptance
@pytest.mark.parametrize("name", CIRCUITS)
def test_noisy_distributions_are_learned(name):
    right, gaps = 0, []
    for seed in range(100, 120):
        circuit = CIRCUITS[name](seed)
        noise = uneven_noise(circuit, seed)
        learned = learn(noisy_shots(circuit, 20_000, seed, **noise))
        right += learned.ok and learned.subspace == born_distribution(circuit)
        if seed < 105:
            fresh = noisy_shots(circuit, 200_000, seed + 1000, **noise)
            gaps.append(largest_gap(learned.model, fresh, circuit))
    print(f"{name}: {right} of 20; gaps {np.round(gaps, 3)}")
    # The aim for parities is from 30 bits on. A deep circuit's few checks hide some causes of three.
    assert right >= 18 and max(gaps) <= (0.05 if name == "brickwork 12 x 12" else 0.03)


def far_from_any_model(name, rng):
    weights = np.bitwise_count(np.arange(2**12))
    match name:
        case "Porter-Thomas":
            return rng.exponential(size=2 ** rng.integers(8, 17))
        case "Dicke":
            return 1.0 * (weights == rng.integers(2, 7))
        case "W":
            return 1.0 * (weights[: 2 ** rng.integers(8, 13)] == 1)
        case "a random half":
            return 1.0 * (rng.random(2**12) < 0.5)
        case "five peaks":
            return 1.0 * np.isin(np.arange(2**12), rng.integers(2**12, size=5))
        case "uneven on a subspace":
            return rng.exponential(size=2**12) * (weights % 2)


@pytest.mark.acceptance
@pytest.mark.parametrize(
    "name", ["Porter-Thomas", "Dicke", "W", "a random half", "five peaks", "uneven on a subspace"]
)
def test_other_distributions_are_a_poor_fit(name):
    rngs = map(np.random.default_rng, range(20))
    poor = sum(not drawn(far_from_any_model(name, rng), 20_000, rng).ok for rng in rngs)
    print(f"{name}: {poor} of 20")
    assert poor >= 18
