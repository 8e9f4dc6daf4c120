"""Every estimate with test="shadow", against brute force."""

import json
import pickle
import re
from functools import partial

import numpy as np
import pytest
from helpers import reference
from helpers.inputs import scrambler
from helpers.rough_device import RoughDevice
from qiskit import QuantumCircuit
from qiskit_aer.noise import NoiseModel, ReadoutError, pauli_error
from qiskit_aer.primitives import SamplerV2

import qswap as qs
from qswap.ensembles import basis, circular, cluster, haar, hard_pair

SHADOW = {"test": "shadow", "rng": 0}
A, B = cluster(6, rng=1), circular(5, rng=2)
PROJECTED = qs.Ensemble.projected(scrambler(4, 3, 1), [1, 2, 3])


def judged(estimates, truths):
    """Return the coverage, and the mean half-width over that which the true errors need."""
    errors = np.array([each.value for each in estimates]) - truths
    low, high = np.transpose([each.interval() for each in estimates])
    need = 1.96 * np.sqrt(np.mean(errors**2))
    return np.mean((low <= truths) & (truths <= high)), np.mean(high - low) / 2 / need


@pytest.mark.parametrize("backend", [None, "aer"])
@pytest.mark.parametrize("access", ["chosen", "random", "unknown"])
def test_weighted_and_mixed_states_of_any_dimension(access, backend):
    a, b = reference.random_ensemble(4, 3, 0, rank=2), reference.random_ensemble(3, 3, 1)
    estimate = qs.estimate_mmd(a, b, 2, 200_000, access, max_k=3, backend=backend, **SHADOW)
    data = estimate.data
    assert 199_000 < estimate.shots <= 200_000 and estimate.error() < 0.03
    assert estimate.value == pytest.approx(reference.mmd(a, b, 2), abs=0.02)
    assert data.mmd(3).value == pytest.approx(reference.mmd(a, b, 3), abs=0.02)
    assert data.frame_potential().value == pytest.approx(qs.frame_potential(a), abs=0.02)
    assert data.haar_distance().value == pytest.approx(qs.haar_distance(a), abs=0.02)
    assert data.wasserstein().value == pytest.approx(qs.wasserstein(a, b), abs=0.02)
    assert data.trace_distance().value == pytest.approx(qs.trace_distance(a, b), abs=0.03)
    assert abs(data.snapshots[1].mmd(b).value) < 0.003


def test_the_fast_path_keeps_the_order_of_qubits():
    a = qs.Ensemble(np.kron([1, 1j], [0, 1])[None], normalize=True)
    (side,) = qs.estimate_frame_potential(a, 1, 2000, **SHADOW).data.sides
    bases = side.settings.bases
    assert side.bits[bases[:, 0] == 2, 0].all() and not side.bits[bases[:, 1] == 1, 1].any()


def test_overlaps_and_the_witness():
    found = qs.estimate_overlaps(A, B, 20_000, **SHADOW)
    np.testing.assert_allclose(found.value, qs.overlaps(A, B), atol=0.025)
    assert found.shots <= 11 * 20_000 and 0.002 < found.stderr.mean() < 0.01
    same = qs.estimate_overlaps(B, B, **SHADOW).value
    assert (same == same.T).all()
    witness = qs.estimate_witness(A, B, **SHADOW)
    np.testing.assert_allclose(np.append(*witness), np.append(*qs.witness(A, B)), atol=0.004)
    assert witness.total == pytest.approx(witness.estimate.value)


def test_verdicts():
    assert qs.estimate_hierarchy(*hard_pair(3), 3, 100_000, samples=False, **SHADOW).k == 3
    verdicts = [qs.estimate_design(basis(1), t, 100_000, **SHADOW).is_design for t in (1, 2)]
    assert verdicts == [True, False]
    a, b = circular(150, rng=0), haar(400, rng=1)
    assert qs.estimate_hierarchy(a, b, 2, 200_000, samples=True, **SHADOW).k == 2
    assert qs.estimate_two_sample(b[:100], b[100:], **SHADOW).pvalue > 0.05
    with pytest.raises(ValueError, match="more shots than the other"):
        qs.estimate_mmd(a, b, **SHADOW).data.two_sample_test()


def test_white_noise_is_no_design():
    noisy = basis(1).depolarized(0.24)  # Its frame potential is Haar's.
    verdict = qs.estimate_design(noisy, 2, 100_000, **SHADOW)
    assert verdict.is_design is False
    assert verdict.frame_potential == pytest.approx(qs.frame_potential(noisy), abs=0.01)


def test_samples_leave_out_the_diagonal():
    estimate = qs.estimate_mmd(A, B, shots=400_000, diagonal=False, **SHADOW)
    exact = qs.mmd(A, B, diagonal=False)
    assert estimate.value == pytest.approx(float(exact), abs=0.02)
    assert 0.5 < estimate.stderr / exact.stderr < 2


def test_a_target_error_stops_early_and_may_need_rounds():
    a, b = cluster(3000, rng=1), circular(3000, rng=2)
    estimate = qs.estimate_mmd(a, b, shots=10**7, error=0.04, **SHADOW)
    assert len(estimate.data.rounds) > 1 and estimate.shots < 200_000 and estimate.error() <= 0.04
    assert estimate.value == pytest.approx(qs.mmd(a, b), abs=0.06)


@pytest.mark.parametrize(("access", "shots"), [("random", 100_000), ("chosen", 10_000)])
def test_far_more_states_than_shots(access, shots):
    a, b = cluster(100_000, rng=1), circular(100_000, rng=2)
    estimate = qs.estimate_mmd(a, b, 2, shots, access, **SHADOW)
    assert estimate.value == pytest.approx(qs.mmd(a, b), abs=0.1) and estimate.error() < 0.12


def test_light_states_are_sampled_beside_a_heavy_one():
    a = qs.Ensemble([[0, 1], *cluster(20_000, rng=0).states], [20_000, *[1] * 20_000])
    estimate = qs.estimate_frame_potential(a, 2, 20_000, **SHADOW)
    assert estimate.value == pytest.approx(qs.frame_potential(a), abs=0.04) and not estimate.notes


def test_measured_labels_beside_chosen_states():
    estimate = qs.estimate_mmd(PROJECTED, A, **SHADOW)
    assert estimate.value == pytest.approx(qs.mmd(PROJECTED, A), abs=0.02)
    np.testing.assert_allclose(estimate.data.a.weights, PROJECTED.weights, atol=0.01)
    found = qs.tomography.reconstruct(PROJECTED, rng=0)
    assert qs.wasserstein(found, PROJECTED) < 0.01


def test_the_first_moment_needs_no_label_to_repeat():
    wide = qs.Ensemble.projected(scrambler(13, 2, 0), range(1, 13))
    estimate = qs.estimate_frame_potential(wide, 1, 3000, **SHADOW)
    assert estimate.value == pytest.approx(qs.frame_potential(wide, 1), abs=0.05)
    assert estimate.error() < 0.07
    with pytest.raises(ValueError, match=r"none was spent. Use at least"):
        qs.estimate_frame_potential(wide, 4, 600, **SHADOW)


def test_misread_labels_are_undone():
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx(0, [1, 2])
    circuit.h([1, 2])  # Any wrong bit of the label names the opposite state.
    ghz = qs.Ensemble.projected(circuit, [1, 2])
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.97, 0.03], [0.09, 0.91]]))
    estimate = qs.estimate_frame_potential(ghz, backend=noise, **SHADOW)
    assert estimate.raw < 0.33 and estimate.value == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("twirl", [True, False])
def test_lopsided_readout_is_undone_for_each_circuit(twirl):
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.98, 0.02], [0.2, 0.8]]))
    a = qs.Ensemble.concatenate([qs.Ensemble.from_circuits([scrambler(2, d, d)]) for d in (1, 2)])
    b = haar(2, 2, rng=0)
    found = qs.estimate_overlaps(a, b, 50_000, backend=noise, twirl=twirl, **SHADOW)
    np.testing.assert_allclose(found.value, qs.overlaps(a, b), atol=0.035)
    assert abs(found.raw - qs.overlaps(a, b)).max() > 0.06


def test_stores_files_and_prepared_batches(tmp_path):
    call = partial(qs.estimate_mmd, A, B, 2, 20_000, **SHADOW)
    estimate = call(store=tmp_path / "fast")
    assert qs.resume(tmp_path / "fast").value == estimate.value
    with pytest.raises(ValueError, match="another test"):
        call(store=tmp_path / "fast", test="cswap")
    noisy = call(backend=RoughDevice())
    noisy.data.save(tmp_path / "copies.npz")
    assert qs.load_tallies(tmp_path / "copies.npz").mmd().interval() == noisy.interval()
    assert pickle.loads(pickle.dumps(noisy)).interval() == noisy.interval()
    qs.prepare(call).save(tmp_path / "batch.npz")
    batch = qs.load_batch(tmp_path / "batch.npz")
    found = batch.analyze(SamplerV2().run(batch.pubs).result())
    assert found.value == pytest.approx(qs.mmd(A, B), abs=0.12)


def test_runs_add_and_keep_their_dimension():
    qutrits = qs.Ensemble(np.eye(3))
    call = partial(qs.estimate_haar_distance, qutrits, 1, 5000, test="shadow")
    first, second = call(rng=0).data, call(rng=1).data
    (snapshots,) = (first + second).snapshots
    assert snapshots.shots == first.shots + second.shots
    assert abs(snapshots.haar_distance(1).value) < 0.01
    with pytest.raises(ValueError, match="same shots"):
        first + first
    with pytest.raises(ValueError, match="same access"):
        first + call(rng=1, access="random").data


def test_the_least_budget_gives_an_estimate():
    assert qs.estimate_frame_potential(haar(10, rng=0), 16, 320, **SHADOW).shots == 320


def test_the_mean_state_ignores_wrong_labels():
    noise = NoiseModel()
    for qubit in 1, 2, 3:
        noise.add_readout_error(ReadoutError([[0.7, 0.3], [0.3, 0.7]]), [qubit])
    estimate = qs.estimate_frame_potential(PROJECTED, 1, 20_000, backend=noise, **SHADOW)
    assert estimate.value == pytest.approx(qs.frame_potential(PROJECTED, 1), abs=0.03)


def test_phase_errors_that_known_states_half_feel_are_allowed_for():
    error = pauli_error([("Z", 0.01), ("I", 0.99)])
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(error.tensor(error), ["cx", "cz"])
    mixed = qs.Ensemble([[1, 0]]).depolarized(0.1)
    low, high = qs.estimate_frame_potential(mixed, 2, 500_000, backend=noise, **SHADOW).interval()
    assert low < 0.905**2 < high < low + 0.1


def test_the_advised_budget_runs():
    call = partial(qs.estimate_wasserstein, A, B, backend=RoughDevice(), **SHADOW)
    with pytest.raises(ValueError, match="at least") as refusal:
        call(shots=10)
    assert call(shots=int(re.search(r"least (\d+)", str(refusal.value))[1])).shots > 10


def test_what_single_copies_cannot_do_is_refused_at_once():
    for call, cause in (
        (partial(qs.estimate_mmd, A, B, method="references"), "for SWAP tests"),
        (partial(qs.estimate_mmd, A, B, k=21), "order"),
        (partial(qs.estimate_mmd, A, B, shots=10**8), "single copies"),
        (partial(qs.estimate_frame_potential, haar(2, 7)), "qubits"),
        (partial(qs.estimate_haar_distance, haar(2, 5), k=3), "whole moment"),
        (partial(qs.estimate_wasserstein, haar(900), B, 1000), "none was spent"),
        (partial(qs.estimate_wasserstein, haar(2000), B, 200, "random"), "none was spent"),
        (partial(qs.estimate_witness, haar(9000, 6), haar(2, 6), 4, 150_000), "up to 4,096 states"),
        (partial(qs.estimate_two_sample, A, B, access="unknown"), "known weights"),
    ):
        with pytest.raises(ValueError, match=cause):
            call(**SHADOW)


def test_the_schemes_are_compared(cli):
    close = haar(100, 3, rng=0), haar(100, 3, rng=1)
    needed = qs.shots_needed(*close, 0.05, access="random", test="shadow")
    assert needed == needed.by_test["shadow"].shots
    assert qs.estimate_mmd(*close, 2, needed, "random", **SHADOW).error() < 0.07
    assert qs.shots_needed(A, B, 0.1, k=21).by_test["shadow"].shots is None
    words = "shots", "cluster:2000", "circular:2000", "--access", "random", "--error", 0.2, "--json"
    assert json.loads(cli(*words)[1])["cheaper"] == "shadow"


def test_a_forecast_is_near_the_run():
    run = {"shots": 50_000, "backend": "fake_manila", **SHADOW}
    expected = qs.plan(qs.estimate_frame_potential, PROJECTED, **run).error
    assert 0.5 < expected / qs.estimate_frame_potential(PROJECTED, **run).error() < 2


def test_commands(cli, tmp_path):
    words = "distance", "cluster:5", "circular:5", "--test", "shadow", "--seed", 1, "--json"
    found = json.loads(cli(*words, "--save", tmp_path / "t.npz")[1])
    assert found["method"] == "single copies"
    assert json.loads(cli("analyze", tmp_path / "t.npz", "--json")[1])["value"] == found["value"]
    rows = np.random.default_rng(0).choice(["X 1", "X -1", "Y 1", "Y -1", "Z 1", "Z 1"], 6000)
    (tmp_path / "zero.txt").write_text("\n".join(["1", *rows]))
    purity = json.loads(cli("snapshots", tmp_path / "zero.txt", "--k", 1, "--json")[1])
    assert purity["value"] == pytest.approx(1, abs=0.02)
    out = cli("snapshots", tmp_path / "zero.txt", "--known", "basis:1", "--json")[1]
    assert json.loads(out)["value"] == pytest.approx(0.5, abs=0.03)
    code, _, err = cli("snapshots", tmp_path / "zero.txt", "--metric", "mmd")
    assert code and "needs a second file" in err


def zipf(ensemble):
    return qs.Ensemble(ensemble.states, 1 / np.arange(1, len(ensemble) + 1))


FAMILIES = {
    "one state": lambda: (haar(1, rng=1), haar(1, rng=2)),
    "equal": lambda: (haar(30, rng=1),) * 2,
    "far": lambda: (cluster(20, rng=1), circular(20, rng=2)),
    "close": lambda: (haar(250, rng=1), haar(250, rng=2)),
    "many": lambda: (cluster(5000, rng=1), circular(5000, rng=2)),
    "skewed": lambda: (zipf(cluster(3000, rng=1)), zipf(haar(3000, rng=2))),
    "mixed": lambda: (reference.random_ensemble(5, 2, 0, rank=2), haar(5, rng=1)),
    "two qubits": lambda: (cluster(50, 2, rng=1), haar(50, 2, rng=2)),
    "three qubits": lambda: (cluster(10, 3, rng=1), haar(10, 3, rng=2)),
}


@pytest.mark.acceptance
@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_cover_and_are_tight(family):
    a, b = FAMILIES[family]()
    coverages = []
    for access, k in ("chosen", 2), ("chosen", 3), ("random", 2), ("unknown", 2):
        run = partial(qs.estimate_mmd, a, b, k, 20_000, access, test="shadow")
        coverage, ratio = judged([run(rng=5000 + seed) for seed in range(150)], qs.mmd(a, b, k))
        print(f"{family}, {access}, k = {k}: covers {coverage:.0%}, at {ratio:.2f} times the need")
        coverages.append(coverage)
        labels_repeat = access == "chosen" or len(a) < 1000
        assert ratio <= 1.5 or not labels_repeat
    assert np.mean(coverages) >= 0.92


@pytest.mark.acceptance
@pytest.mark.parametrize("family", ["one state", "equal", "far", "close", "mixed", "two qubits"])
def test_wasserstein_covers(family):
    a, b = FAMILIES[family]()
    coverages = []
    for access, shots in ("chosen", 20_000), ("chosen", 500_000), ("unknown", 100_000):
        run = partial(qs.estimate_wasserstein, a, b, shots, access, test="shadow")
        coverage, ratio = judged([run(rng=seed) for seed in range(50)], qs.wasserstein(a, b))
        print(f"{family}, {access}, {shots}: covers {coverage:.0%}, at {ratio:.2f} times the need")
        coverages.append(coverage)
    assert np.mean(coverages) >= 0.92


@pytest.mark.acceptance
@pytest.mark.parametrize(("measured", "shots", "most"), [(12, 10**5, 0.02), (16, 10**6, 0.015)])
def test_a_quench(measured, shots, most):
    a = qs.Ensemble.projected(scrambler(measured + 2, 10, 0), range(2, measured + 2))
    estimate = qs.estimate_frame_potential(a, 2, shots, **SHADOW)
    print(estimate, qs.frame_potential(a))
    assert estimate.error() <= most and abs(estimate.value - qs.frame_potential(a)) <= most


@pytest.mark.acceptance
@pytest.mark.parametrize("case", ["one qubit", "two qubits", "2 labels", "16 labels"])
def test_the_rough_device(case):
    estimates, truths = [], []
    for seed in range(100, 160):
        run = {"shots": 300_000, "backend": RoughDevice(seed), "test": "shadow", "rng": seed}
        if case.endswith("labels"):
            width = int(case.split()[0]).bit_length()
            a = qs.Ensemble.projected(scrambler(width, 3, seed), range(1, width))
            estimates.append(qs.estimate_frame_potential(a, **run))
            truths.append(qs.frame_potential(a))
        else:
            qubits = 1 if case == "one qubit" else 2
            a, b = cluster(5, qubits, seed), haar(5, qubits, seed + 100)
            estimates.append(qs.estimate_mmd(a, b, **run))
            truths.append(reference.mmd(a, b, 2))
    coverage, ratio = judged(estimates, np.array(truths))
    raw = np.mean([each.raw for each in estimates]) - np.mean(truths)
    print(f"{case}: covers {coverage:.0%}, at {ratio:.2f} times the need; raw bias {raw:.3f}")
    # With entangling gates, the bound on what the correction leaves misses the aim of 1.5.
    assert coverage >= 0.92 and ratio <= (1.5 if case == "one qubit" else 2.2)


@pytest.mark.acceptance
def test_a_full_chip():
    call = partial(qs.estimate_mmd, A, B, shots=10**7, backend="fake_fez", **SHADOW)
    packed, alone = qs.plan(call), qs.plan(call, parallel=1)
    print(f"{packed.parallel} tiles: {packed.seconds:.0f} s, against {alone.seconds:.0f} s")
    assert alone.seconds / packed.seconds >= 70
