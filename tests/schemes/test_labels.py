"""Measured labels, unknown weights, records, mixed states, balls and single copies."""

import numpy as np
import pytest
from helpers import reference
from helpers.devices import noise
from helpers.inputs import scrambler
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

import qswap as qs
from qswap.ensembles import circular, cluster, haar
from qswap.execution.fast import Remembered


def test_projected_states_and_weights(tmp_path):
    circuit = scrambler(4, 2, 0)
    qs.Ensemble.projected(circuit, [2, 0]).save(tmp_path / "p.npz")
    ensemble = qs.load_ensemble(tmp_path / "p.npz")
    rows = Statevector(circuit).data.reshape(2, 2, 2, 2).transpose(3, 1, 0, 2).reshape(4, 4)
    np.testing.assert_allclose(
        ensemble.states * np.sqrt(ensemble.weights)[:, None], rows, atol=1e-12
    )
    with pytest.raises(ValueError, match="different qubits"):
        qs.Ensemble.projected(circuit, [1, 1])


@pytest.mark.parametrize("test", ["cswap", "bell"])
def test_projected_ensembles_from_shots_alone(test, tmp_path):
    a, b = (
        qs.Ensemble.projected(scrambler(6, 5, 1), range(2, 6)),
        qs.Ensemble.projected(scrambler(4, 2, 2), [0, 3]),
    )
    run = {"shots": 60_000, "test": test, "rng": 0}
    estimate = qs.estimate_frame_potential(a, 2, store=tmp_path, **run)
    assert reference.agrees(estimate, qs.frame_potential(a, 2)) and estimate.stderr < 0.01
    assert estimate.data.circuit(3, 5, "aa").count_ops()["measure"] == 8 + (
        1 if test == "cswap" else 4
    )
    assert qs.resume(tmp_path).value == estimate.value
    plain = reference.random_ensemble(3, 4, 0)
    for x, y in ((a, b), (plain, b), (b, plain), (b, b)):
        assert reference.agrees(qs.estimate_mmd(x, y, **run), qs.mmd(x, y))
        assert reference.agrees(qs.estimate_wasserstein(x, y, **run), qs.wasserstein(x, y))


@pytest.mark.acceptance
def test_the_interval_allows_for_misread_labels():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    a = qs.Ensemble.projected(circuit, [1])  # |0> and |1>, which a wrong label mixes.
    run = {"backend": noise(0.0, (0.08, 0.08)), "rng": 0}
    estimate = qs.estimate_frame_potential(a, 2, 200_000, **run)
    assert reference.coverage([estimate], 1 / 2) and "Misread labels" in repr(estimate)
    wrong = 1 - estimate.data.calibration.labels.zeros / estimate.data.calibration.labels.shots
    assert wrong == pytest.approx(1 - 0.92**2, abs=0.01)
    distance = qs.estimate_wasserstein(a, qs.ensembles.basis(1), 100_000, **run)
    assert distance.value > 0.04 and reference.coverage([distance], 0)


@pytest.mark.parametrize("measured", [18, 40])
def test_labels_that_never_repeat_cost_no_shot(measured, ibm):
    circuit = QuantumCircuit(measured + 1)
    circuit.h(range(measured))
    a = qs.Ensemble.projected(circuit, range(measured))
    for function in (qs.estimate_mmd, qs.estimate_wasserstein):
        with pytest.raises(ValueError, match="repeat"):
            function(a, a, backend="ibm_loopback")
    assert not ibm.jobs and reference.agrees(qs.estimate_frame_potential(a, 1, 100, test="bell"), 1)


@pytest.mark.acceptance
def test_mixed_states_are_not_taken_for_device_noise():
    a, half = haar(4, rng=0).depolarized(0.6), haar(1).depolarized(1)
    assert qs.mmd(a, a, 3) == pytest.approx(0, abs=1e-12) == qs.wasserstein(a, a)
    run = {"backend": noise(), "test": "bell", "rng": 0}
    assert reference.agrees(qs.estimate_overlaps(half, half, 50_000, **run), 0.5)
    assert reference.agrees(qs.estimate_mmd(a, a, **run), 0)
    assert reference.agrees(qs.estimate_wasserstein(a, a, 100_000, **run), 0)
    assert reference.agrees(qs.estimate_frame_potential(a, **run), qs.frame_potential(a))


def tight(rng, size=1000):
    labels = np.arange(size) % 10
    return qs.Ensemble(
        haar(10, rng=rng).states[labels] + 0.01 * haar(size, rng=rng).states, normalize=True
    ), labels


def test_balls_given_or_found():
    (a, first), (b, second) = tight(np.random.default_rng(0)), tight(np.random.default_rng(1))
    assert qs.find_balls(a, 0.001).labels.max() == 9
    for groups in (0.001, (first, second)):
        estimate = qs.estimate_mmd(a, b, 2, 6000, "random", groups=groups, rng=0)
        assert (
            reference.agrees(estimate, qs.mmd(a, b))
            and estimate.stderr < 0.1
            and "VII.2" in repr(estimate)
        )


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (
            qs.estimate_mmd,
            {"access": "random", "groups": 0.01, "diagonal": False},
            "do not combine",
        ),
        (
            qs.estimate_mmd,
            {"access": "random", "groups": 1e-6, "shots": 400, "k": 4},
            "needs a pair",
        ),
        (qs.estimate_two_sample, {"access": "unknown"}, "known label"),
    ],
)
def test_refusals_come_before_any_shot(function, options, message, ibm):
    with pytest.raises(ValueError, match=message):
        function(haar(60, rng=0), haar(60, rng=1), backend="ibm_loopback", rng=0, **options)
    assert not ibm.jobs


def route(name):
    """Return a function from a seed to an estimate, and the truth."""
    rng, backend = np.random.default_rng(7), Remembered()
    a, b = reference.skewed(cluster(100, rng=rng), rng), reference.skewed(circular(100, rng), rng)
    if name.startswith("projected"):
        a, b = (qs.Ensemble.projected(scrambler(5, 3, seed), [0, 2, 4]) for seed in (0, 1))
        backend = None
    elif name == "balls":
        a, b = tight(rng)[0], tight(rng)[0]
        return lambda s: qs.estimate_mmd(a, b, 2, 3000, "random", groups=0.001, rng=s), qs.mmd(a, b)
    elif name == "mixed":
        a, b = a.depolarized(0.3), b.depolarized(0.5)
        return lambda s: qs.estimate_mmd(a, b, 2, 5000, backend=backend, rng=s), qs.mmd(a, b)
    elif name == "classical":
        a, b = qs.ensembles.basis(3, rng.random(8) ** 4), qs.ensembles.basis(3)
        return lambda s: qs.tomography.classical_mmd(a, b, 400, rng=s), qs.mmd(a, b)
    elif name == "rare":
        a, b = qs.ensembles.basis(1, [0.99, 0.01]), qs.Ensemble([[0, 1]])
        return lambda s: qs.tomography.classical_mmd(a, b, 300, rng=s), qs.mmd(a, b)
    elif name == "dominant":
        a = qs.ensembles.basis(1, [0.9999, 0.0001])
    elif name == "fourth power":
        a, b = qs.Ensemble([[1, 0]]), qs.Ensemble([[1, 1]], normalize=True)
        return lambda s: qs.tomography.estimate_mmd(a, b, 4, 300, rng=s), qs.mmd(a, b, 4)
    elif name.startswith("copies"):
        a, b = reference.random_ensemble(4, 4, 0, 2), cluster(5, 2, rng)
        return lambda s: qs.tomography.estimate_mmd(a, b, 2, int(name[7:]), rng=s), qs.mmd(a, b)
    run = {"shots": 20_000, "access": "unknown", "backend": backend}
    if name.endswith("W"):
        return lambda s: qs.estimate_wasserstein(a, b, rng=s, **run), qs.wasserstein(a, b)
    return lambda s: qs.estimate_mmd(a, b, rng=s, **run), qs.mmd(a, b)


@pytest.mark.acceptance
@pytest.mark.parametrize(
    "name",
    [
        "unknown",
        "unknown W",
        "projected",
        "projected W",
        "balls",
        "mixed",
        "classical",
        "rare",
        "dominant",
        "fourth power",
        "copies 500",
        "copies 9000",
    ],
)
def test_each_route_covers(name):
    estimate, truth = route(name)
    estimates = [estimate(seed) for seed in range(100 if name.endswith("W") else 400)]
    errors, covered = (
        np.array([e.value - truth for e in estimates]),
        reference.coverage(estimates, truth),
    )
    stderr = np.mean([e.stderr for e in estimates])
    print(
        f"{name}: bias {errors.mean():.4f} ± {errors.std():.4f} ({stderr:.4f}), covered {covered:.1%}"
    )
    assert covered >= 0.92 and (name != "unknown" or abs(errors.mean()) < 0.02)
    assert name.endswith("W") or abs(errors.mean()) < reference.Z * errors.std() / 20 + 0.005


@pytest.mark.acceptance
def test_balls_save_nineteen_shots_in_twenty():
    rng, backend = np.random.default_rng(3), Remembered()
    a, b = tight(rng)[0], tight(rng)[0]

    def hits(shots, groups):
        values = [
            qs.estimate_mmd(a, b, 2, shots, "random", groups=groups, backend=backend, rng=rng).value
            for _ in range(200)
        ]
        return np.mean(abs(np.array(values) - qs.mmd(a, b)) <= 0.1)

    with_balls, without = hits(2000, 0.001), hits(40_000, None)
    print(
        f"within 0.1: {with_balls:.0%} with balls at 2,000 shots, {without:.0%} without at 40,000"
    )
    assert with_balls >= 2 / 3 > without
