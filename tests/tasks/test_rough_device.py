"""Estimates on a device with coherent errors, decay, idle noise, misstated readout and drift."""

from contextlib import suppress

import numpy as np
import pytest
from helpers import reference
from helpers.inputs import families, lumps, of_mixed_depth, scrambler
from helpers.rough_device import RoughDevice
from qiskit.circuit.library import RZZGate
from qiskit_aer.noise import NoiseModel, coherent_unitary_error, depolarizing_error
from scipy import stats

import qswap as qs
from qswap.ensembles import basis, circular, cluster, haar, hard_pair
from qswap.schemes.batch import Role

TESTS = ["cswap", "bell"]
PLUS, PLUS_I = qs.Ensemble([[1, 1]], normalize=True), qs.Ensemble([[1, 1j]], normalize=True)


def zz(angle):
    """0.3% depolarising and RZZ(angle) after each CZ."""
    error = depolarizing_error(0.003, 2).compose(coherent_unitary_error(RZZGate(angle).to_matrix()))
    model = NoiseModel()
    model.add_all_qubit_quantum_error(error, "cz")
    return model


def covers(estimate, truth):
    low, high = estimate.interval()
    return np.mean((low <= truth + 1e-9) & (truth - 1e-9 <= high))


@pytest.mark.parametrize(
    ("test", "qubits"),
    [
        pytest.param("cswap", 1, marks=pytest.mark.acceptance),
        ("bell", 1),
        pytest.param("bell", 2, marks=pytest.mark.acceptance),
    ],
)
def test_intervals_cover_where_the_raw_value_does_not(test, qubits):
    hits, raw_hits, errors = [], [], []
    for seed in range(12):
        a, b = cluster(5, qubits, seed), haar(5, qubits, seed + 100)
        run = {"backend": RoughDevice(seed, rows=500), "test": test, "rng": seed}
        estimate = qs.estimate_mmd(a, b, 2, 300_000, **run)
        low, high = estimate.interval()
        hits.append(covers(estimate, reference.mmd(a, b, 2)))
        raw_hits.append(low <= estimate.raw <= high)
        errors.append(estimate.value - reference.mmd(a, b, 2))
    assert sum(hits) >= 10 and sum(raw_hits) <= 1
    assert abs(np.mean(errors)) < 0.012


@pytest.mark.acceptance
def test_a_small_zz_error_does_not_split_the_hard_pair():
    assert (
        qs.estimate_hierarchy(
            *hard_pair(3), shots=200_000, samples=False, backend=zz(0.05), rng=0
        ).k
        == 3
    )


def test_a_zz_error_is_corrected_with_twirls_and_allowed_for_without():
    run = {"k": 2, "shots": 400_000, "test": "bell", "backend": zz(0.05), "rng": 0}
    twirled = qs.estimate_mmd(PLUS, PLUS_I, **run)
    assert abs(twirled.value - 1.5) < 0.02 and twirled.error() < 0.02
    plain = qs.estimate_mmd(PLUS, PLUS_I, **run, twirl=False)
    assert abs(plain.value - 1.5) > 0.04 and covers(plain, 1.5)
    a, b = cluster(8, rng=1), haar(8, rng=2)
    estimate = qs.estimate_mmd(a, b, **run | {"backend": zz(0.1)})
    assert abs(estimate.value - reference.mmd(a, b, 2)) < 0.02


def test_drift_from_job_to_job_cancels():
    a, b = cluster(6, rng=0), cluster(6, rng=1, scale=0.1)
    device = RoughDevice(1, angle=0, readout=(0.0, 0.08), rows=1000)
    estimate = qs.estimate_mmd(a, b, 2, 400_000, backend=device, test="bell", rng=0)
    assert np.ptp(device.readouts) > 0.04 and reference.mmd(a, b, 2) < 0.01
    assert abs(estimate.value - reference.mmd(a, b, 2)) < 0.02


@pytest.mark.parametrize("twirl", [True, False])
def test_every_job_holds_its_share_of_every_block_and_of_the_calibration(twirl):
    class Watched(RoughDevice):
        def submit(self, job):
            (sweep,) = job.sweeps
            rows = sweep.rows
            blocks = np.searchsorted([30, 45], rows.entries, "right")
            kinds = np.where(rows.roles == Role.DATA, blocks, 2 + rows.roles)
            counts.append(np.bincount(kinds))
            changes.append(np.count_nonzero(np.diff(kinds)))
            return super().submit(job)

    counts, changes = [], []
    run = {"backend": Watched(rows=700 if twirl else 80), "twirl": twirl, "rng": 0}
    run["parallel"] = 1
    qs.estimate_mmd(haar(6, rng=0), haar(5, rng=1), 2, 100_000, **run)
    assert len(counts) == 5 and np.ptp(counts, axis=0).max() <= 1
    assert np.count_nonzero(counts[0]) >= 6 and min(changes) > 30


def test_rounds_that_choose_their_pairs_are_corrected_by_their_own_calibration():
    class Worsening(RoughDevice):
        def fetch(self, job_id, job):
            self.readout = (0.06, 0.06) if len(self.readouts) == 4 else (0.005, 0.005)
            return super().fetch(job_id, job)

    a, b = haar(6, rng=0), haar(6, rng=1)
    device = Worsening(angle=0, rows=10**5)
    estimate = qs.estimate_wasserstein(a, b, 10**6, backend=device, test="bell", rng=0)
    # By the line of all rounds, the last one's price would be off by over 0.05.
    assert len(device.readouts) == 5
    assert abs(estimate.value - reference.wasserstein(a, b)) < 0.015


@pytest.mark.acceptance
def test_a_sum_of_runs_corrects_each_by_its_own_calibration():
    a, b = cluster(5, rng=1), haar(4, rng=2)
    errors = []
    for seed in range(20):
        early, late = (RoughDevice(1, readout=(level, level)) for level in (0.01, 0.018))
        first = qs.estimate_mmd(a, b, 2, 20_000, test="bell", rng=seed, backend=early)
        second = qs.estimate_overlaps(a, b, 10_000, test="bell", rng=seed + 99, backend=late)
        with suppress(ValueError):  # Some sums show the drift, and are refused.
            errors.append((first.data + second.data).mmd(2).value - reference.mmd(a, b, 2))
    # One line for both runs would put the mean near 0.02.
    assert len(errors) > 12 and abs(np.mean(errors)) < 0.01


def test_one_light_state_does_not_cut_single_copies_into_single_shots():
    skewed = qs.Ensemble(haar(3, rng=0).states, [0.99, 0.0099, 0.0001])
    run = {"shots": 200_000, "backend": RoughDevice(), "rng": 0}
    assert qs.plan(qs.tomography.estimate_mmd, skewed, PLUS, **run).rows < 10_000
    estimate = qs.tomography.estimate_mmd(skewed, PLUS, **run)
    assert reference.agrees(estimate, reference.mmd(skewed, PLUS, 2))


def test_the_printed_error_spans_the_interval():
    a = reference.random_ensemble(3, 2, 0, rank=2)
    for estimate in (
        qs.estimate_mmd(a, PLUS, 2, 20_000, backend=RoughDevice(depolarizing=0.03), rng=0),
        qs.estimate_wasserstein(haar(3, rng=0), PLUS, 20_000, backend=RoughDevice(), rng=0),
    ):
        low, high = estimate.interval()
        assert f"± {estimate.format(estimate.stderr)} " in repr(estimate)
        assert max(high - estimate.value, estimate.value - low) == pytest.approx(
            1.96 * estimate.stderr, rel=1e-3
        )


def test_single_copies_are_corrected():
    a, b = cluster(4, rng=0), PLUS
    truth = reference.mmd(a, b, 2)
    estimate = qs.tomography.estimate_mmd(a, b, 2, 400_000, backend=RoughDevice(), rng=0)
    assert abs(estimate.value - truth) < 0.04 < truth - estimate.raw
    assert reference.agrees(estimate, truth)
    assert estimate.shots <= 400_000 and not estimate.notes
    as_made = qs.tomography.estimate_mmd(a, b, 2, 20_000, backend=RoughDevice(), mitigate=False)
    assert as_made.raw == as_made.value and "what the device made" in repr(as_made)
    mixed = qs.Ensemble.from_density_matrices([np.diag([0.9, 0.1])])
    found = qs.tomography.reconstruct(mixed, backend=RoughDevice(readout=(0.1, 0.1)), rng=0)
    assert found.bloch_vectors[0, 2] == pytest.approx(0.8, abs=0.05)


def test_wrong_bits_of_basis_states_are_bounded():
    a, b = basis(2, [1, 0, 0, 0]), basis(2, [0, 0, 1, 1])
    estimate = qs.tomography.classical_mmd(a, b, 20_000, backend=RoughDevice(), rng=0)
    assert estimate.value < 1.45 and covers(estimate, 1.5) and estimate.error() < 0.6


@pytest.mark.acceptance
def test_the_dynamic_circuit_is_corrected():
    model = qs.quddpm.train(cluster(20, rng=0), steps=2, layers=4, iterations=200, rng=0)
    far = basis(1, [0, 1])
    truth = qs.mmd(model.sample(20_000, rng=1), far, 1)
    device = RoughDevice(angle=0.02, depolarizing=0.0005, lifetime=1, readout=(0.04, 0.04))
    estimate = model.estimate_mmd(far, 1, 60_000, backend=device, rng=0)
    assert abs(estimate.value - truth) < 0.05 < truth - estimate.raw and covers(estimate, truth)


def test_the_check_names_what_the_correction_leaves():
    check = qs.check_backend(1, 200_000, backend=RoughDevice(), qubits=[3, 4, 5], rng=0)
    assert check.ok and check.qubits == (3, 4, 5) and 0 < check.residual < 0.02
    assert "leaves at most" in repr(check)
    plain = qs.check_backend(1, 200_000, backend=RoughDevice(), twirl=False, rng=0)
    assert plain.residual > 5 * check.residual


@pytest.mark.acceptance
@pytest.mark.parametrize("qubits", [1, 2, 3])
@pytest.mark.parametrize("test", TESTS)
def test_intervals_cover(test, qubits):
    hits = {"overlaps": [], "MMD-2": [], "MMD-3": [], "Wasserstein": []}
    for seed in range({1: 192, 2: 96, 3: 48}[qubits]):
        a, b = families(qubits, seed)
        shots = [30_000, 200_000, 10**6][seed % 3]
        run = {"backend": RoughDevice(1000 + seed), "test": test, "rng": seed}
        data = qs.estimate_mmd(a, b, 3, shots, **run).data
        hits["overlaps"].append(covers(data.overlaps(), reference.overlaps(a, b)))
        for k in 2, 3:
            hits[f"MMD-{k}"].append(covers(data.mmd(k), reference.mmd(a, b, k)))
        distance = qs.estimate_wasserstein(a, b, shots, **run)
        hits["Wasserstein"].append(covers(distance, reference.wasserstein(a, b)))
    rates = {name: float(np.mean(own).round(3)) for name, own in hits.items()}
    print(f"{test}, {qubits} qubits, {len(hits['MMD-2'])} devices: {rates}")
    assert min(rates.values()) >= 0.92


@pytest.mark.acceptance
@pytest.mark.parametrize("test", TESTS)
def test_verdicts_hold_their_rates(test):
    trials = 200
    false = {"hierarchy": 0, "design": 0, "two samples": 0}
    found = {"hierarchy": 0, "design": 0, "two samples": 0}
    stabilizer = qs.Ensemble([[1, 0], [0, 1], [1, 1], [1, -1], [1, 1j], [1, -1j]], normalize=True)
    for seed in range(trials):
        run = {"backend": RoughDevice(2000 + seed), "test": test, "rng": seed, "shots": 200_000}
        k = qs.estimate_hierarchy(*hard_pair(3), max_k=3, samples=False, **run).k
        false["hierarchy"] += k in (1, 2)
        found["hierarchy"] += k == 3
        false["design"] += qs.estimate_design(stabilizer, 2, **run).is_design is False
        a, b = (cluster(8, rng=3 * seed + side, scale=0.3) for side in (0, 1))
        false["two samples"] += qs.estimate_two_sample(a, b, **run).pvalue <= 0.05
        if seed % 10 == 0:
            found["design"] += 10 * (qs.estimate_design(basis(1), 2, **run).is_design is False)
            other = haar(8, rng=3 * seed + 2)
            found["two samples"] += 10 * (qs.estimate_two_sample(a, other, **run).pvalue <= 0.05)
    print(f"{test}, of {trials}: false alarms {false}; true differences {found}")
    assert max(false.values()) <= stats.binom.isf(0.01, trials, 0.05)
    assert min(found.values()) >= trials / 2


@pytest.mark.acceptance
@pytest.mark.parametrize("route", ["unlike", "mixed", "labels", "copies", "no twirl"])
def test_other_routes_cover(route):
    hits, errors = [], []
    for seed in range(60):
        run = {"backend": RoughDevice(3000 + seed), "rng": seed, "k": 2, "shots": 300_000}
        a, b = of_mixed_depth(4, [1], seed), of_mixed_depth(4, [3], seed + 100)
        function = qs.tomography.estimate_mmd if route == "copies" else qs.estimate_mmd
        if route == "copies" and seed % 2:
            a, b = cluster(4, rng=seed), haar(4, rng=seed + 100)
        elif route == "mixed":
            a, b = reference.random_ensemble(4, 2, seed, rank=2), cluster(4, rng=seed)
        elif route == "labels":
            a, b = qs.Ensemble.projected(scrambler(3, 2, seed), [1, 2]), cluster(4, rng=seed)
        elif route == "no twirl":
            a, b, run["twirl"] = (
                cluster(4, rng=seed),
                lumps(4, 1, np.random.default_rng(seed)),
                False,
            )
        if route != "copies":
            run["test"] = TESTS[seed % 2]
        estimate = function(a, b, **run)
        hits.append(covers(estimate, reference.mmd(a, b, 2)))
        errors.append((estimate.value - reference.mmd(a, b, 2), estimate.error()))
    scatter, width = np.sqrt(np.mean(np.square(errors), axis=0))
    print(f"{route}: covered {np.mean(hits):.0%}; error {scatter:.3f}, half-width {width:.3f}")
    assert np.mean(hits) >= 0.92


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("test", "qubits", "most"),
    [("cswap", 1, 0.01), ("bell", 1, 0.01), ("bell", 2, 0.01), ("bell", 3, 0.02)],
)
def test_intervals_keep_shrinking_on_fez(test, qubits, most):
    a, b = cluster(8, qubits, 1), haar(8, qubits, 2)
    run = {"shots": 2 * 10**6, "backend": "fake_fez", "test": test, "rng": 5}
    estimate = qs.estimate_mmd(a, b, **run)
    expected = qs.plan(qs.estimate_mmd, a, b, **run).error
    print(f"{test}, {qubits} qubits: half-width {estimate.error():.4f}, expected {expected:.4f}")
    assert estimate.error() <= most and abs(estimate.value - reference.mmd(a, b, 2)) < 1.5 * most
    assert 1 / 1.5 < expected / estimate.error() < 1.5


@pytest.mark.acceptance
def test_single_copies_on_torino():
    a, b = cluster(8, rng=1), circular(8, rng=2)
    estimate = qs.tomography.estimate_mmd(a, b, 2, 400_000, backend="fake_torino", rng=0)
    assert reference.agrees(estimate, reference.mmd(a, b, 2)) and estimate.error() < 0.05
