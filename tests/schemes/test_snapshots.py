"""Estimates from single copies that were measured elsewhere."""

import math
import pickle

import numpy as np
import pytest
from helpers import reference
from helpers.snapshots import arrays, measure, snapshots
from scipy import stats

import qswap as qs
from qswap.analysis.snapshots.moments import Dense, Products
from qswap.ensembles import circular, cluster, haar


def check_honest(estimates, truth, widest=2.5):
    values = np.array([estimate.value for estimate in estimates])
    assert abs(values.mean() - truth) < reference.Z * stats.sem(values)
    assert reference.could_cover(reference.coverage(estimates, truth), len(estimates))
    assert np.mean([estimate.stderr for estimate in estimates]) < widest * values.std()


def quench(measured, rng):
    """Two qubits that are left by measuring the others of a random state, with its Born weights."""
    projected = qs.Ensemble.projected(haar(1, measured + 2, rng).states[0], range(2, measured + 2))
    return qs.Ensemble(projected.states, projected.weights)


@pytest.mark.parametrize(
    ("design", "size", "qubits", "shots", "schedule"),
    [
        ("random", 4, 3, 600, "random bases"),
        ("random", 3, 1, 1500, "every state in every basis"),
        ("lopsided", 100, 1, 4000, "every basis, whatever the state"),
        ("each state in turn", 4, 2, 1440, "every state in every basis"),
        ("pauli runs", 2, 3, 2000, "runs in random bases"),
        ("haar runs", 3, 2, 3000, "random axes"),
    ],
)
def test_every_way_to_choose_bases_gives_the_frame_potential(design, size, qubits, shots, schedule):
    a = reference.random_ensemble(size, 2**qubits, 0, rank=1 + size % 2)
    weights = a.weights if design == "each state in turn" else None
    estimates = [snapshots(a, shots, s, design, weights).frame_potential(2) for s in range(40)]
    assert estimates[0].method.endswith(schedule)
    truth = a.weights @ reference.overlaps(a, a) ** 2 @ a.weights
    check_honest(estimates, truth, widest=4 if "runs" in design else 2.5)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_distances_agree_with_the_exact_ones(k):
    a, b = reference.random_ensemble(3, 4, 0, rank=2), cluster(4, 2, 1, scale=0.3)
    x, y = snapshots(a, 60_000, 0), snapshots(b, 60_000, 1)
    for estimate, truth in [
        (x.mmd(y, k), reference.mmd(a, b, k)),
        (x.mmd(b, k), reference.mmd(a, b, k)),
        (x.haar_distance(k), qs.haar_distance(a, k)),
        (x.trace_distance(y, k), qs.trace_distance(a, b, k)),
        (x.trace_distance(k=k), qs.trace_distance(a, k=k)),
        (x.wasserstein(y), reference.wasserstein(a, b)),
        (x.wasserstein(b), reference.wasserstein(a, b)),
    ]:
        assert reference.agrees(estimate, truth) and abs(estimate.value - truth) < 0.06
        assert pickle.loads(pickle.dumps(estimate)).interval() == estimate.interval()


def test_an_ensemble_is_at_no_distance_from_its_own_snapshots():
    a = haar(3, 2, 0)  # Complex amplitudes, so a mirrored Y or a reversed order would show.
    data = snapshots(a, 30_000, 0)
    assert abs(data.mmd(a).value) < 0.01 and data.wasserstein(a).value < 0.02
    assert data.trace_distance(a).interval()[0] < 0.01
    mirrored = qs.from_snapshots(*arrays(a, 30_000, 0), qubits=[1, 0])
    assert mirrored.mmd(a).interval()[0] > 0.05


@pytest.mark.parametrize("shots", [300, 3000])
def test_like_counts_in_sorted_order_keep_their_own_noise(shots):
    def counted(seed):
        labels, bases, bits = arrays(haar(1, 1, 0), shots, seed, "in turn")
        return qs.from_snapshots(labels, bases, bits[np.lexsort([bits[:, 0], bases[:, 0]])])

    check_honest([counted(seed).mmd(counted(seed + 100), 1) for seed in range(60)], 0)


def test_pairs_of_states_and_the_tensor_give_one_number():
    rng = np.random.default_rng(0)
    moment = Products(rng.random(2), rng.normal(size=(3, 2, 16)))
    factors = rng.normal(size=(3, 5, 16))
    np.testing.assert_allclose(
        moment.expectations(factors), Dense(moment.tensor).expectations(factors)
    )


def test_a_quench_of_twelve_measured_qubits_takes_a_hundred_thousand_shots():
    a = quench(12, 0)
    estimate = snapshots(a, 100_000, 1).frame_potential(2)
    assert estimate.error() < 0.02 and abs(estimate.value - qs.frame_potential(a)) < 0.02


def test_weight_that_never_repeats_is_in_the_interval():
    a = qs.Ensemble([[1, 0]] + [[0, 1]] * 50_000, [50_000] + [1] * 50_000)
    estimate = snapshots(a, 5000, 0).frame_potential(2)
    assert (
        estimate.value > 0.8 and reference.agrees(estimate, 1 / 2) and "too few" in repr(estimate)
    )


def test_known_equal_weights_make_the_repeated_states_a_fair_sample():
    a, b = cluster(20_000, rng=0), circular(20_000, rng=1)
    x, y = (snapshots(each, 20_000, seed, weights=each.weights) for seed, each in enumerate([a, b]))
    estimate = x.mmd(y)
    assert estimate.error() < 0.3 and reference.agrees(estimate, qs.mmd(a, b))


def test_readout_errors_are_undone_and_never_mimic_a_design():
    a = qs.Ensemble([[np.cos(angle), np.sin(angle)] for angle in np.arange(8) * np.pi / 8])
    labels, bases, bits = arrays(a, 200_000, 0)
    bits ^= np.random.default_rng(1).random(bits.shape) < np.where(bits, 0.06, 0.02)
    raw = qs.from_snapshots(labels, bases, bits)
    assert raw.frame_potential().value < 1 / 3 + 0.015 and raw.haar_distance().interval()[0] > 0.02
    exact, measured = (
        qs.from_snapshots(labels, bases, bits, readout=[[0.02, 0.06]], readout_shots=shots)
        for shots in (None, 500)
    )
    estimate = exact.frame_potential()
    assert abs(estimate.value - qs.frame_potential(a)) < 0.01
    assert estimate.raw == raw.frame_potential().value
    assert measured.frame_potential().stderr > 2 * estimate.stderr


@pytest.mark.parametrize("k", [2, 3])
def test_the_z_basis_gives_collisions_and_nothing_else(k):
    a = reference.random_ensemble(8, 16, 0)
    truth = a.weights @ (abs(a.states) ** (2 * k)).sum(1)
    runs = [snapshots(a, 800, seed, "z") for seed in range(40)]
    check_honest([data.collision(k) for data in runs], truth)
    with pytest.raises(ValueError, match=r"too few bases.*collision"):
        runs[0].frame_potential()


def test_collisions_take_any_width_and_claim_nothing_from_none():
    bits = np.random.default_rng(0).integers(2, size=(1000, 80))
    estimate = qs.from_snapshots(None, np.full(bits.shape, "Z"), bits).collision()
    assert estimate.value == 0 and estimate.error() == pytest.approx(3 / math.comb(1000, 2))


def random_axes(count, qubits, rng):
    axes = np.random.default_rng(rng).normal(size=(count, qubits, 3))
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True)


def digits(numbers, qubits):
    return np.asarray(numbers)[:, None] // 3 ** np.arange(qubits) % 3


ANGLES = np.random.default_rng(0).uniform(0, np.pi, (50, 1))
MISLEADING = {
    "repeat too seldom": [
        digits(range(26), 3),
        digits(np.sort(np.random.default_rng(0).integers(81, size=150)), 4),
    ],
    "bases are missing": [digits(np.random.default_rng(0).integers(26, size=700), 3)],
    "go together": [random_axes(40, 1, 0).repeat(2, axis=1)],
    "favour some": [
        np.stack([np.sin(ANGLES), 0 * ANGLES, np.cos(ANGLES)], -1),
        np.random.default_rng(0).choice(3, (100, 4), p=[0.25, 0.25, 0.5]),
    ],
    "repeat too often": [np.tile(np.random.default_rng(0).integers(3, size=(60, 6)), (2, 1))],
    "short list": [random_axes(6, 1, 0)[np.random.default_rng(0).integers(6, size=(99, 2)), 0]],
}


@pytest.mark.parametrize("message", MISLEADING)
def test_settings_that_would_bias_the_value_are_refused(message):
    for settings in MISLEADING[message]:
        bases = settings.repeat(40, axis=0)
        with pytest.raises(ValueError, match=message):
            qs.from_snapshots(None, bases, np.zeros(bases.shape[:2])).frame_potential(1)


def test_bases_that_follow_the_state_are_refused():
    labels = np.random.default_rng(0).integers(3, size=3000)
    with pytest.raises(ValueError, match="depend on the state"):
        qs.from_snapshots(labels, labels[:, None], np.zeros((3000, 1))).frame_potential()


def test_axes_may_be_shared_in_any_order_and_in_runs_of_any_length():
    a, values = haar(2, 2, 0), []
    for seed in range(30):
        rng, axes = np.random.default_rng(seed), random_axes(100, 2, seed)
        axes[0] = [0, 0, 1]
        sides = []
        for kept in 100, 90:
            bases = rng.permutation(np.vstack([axes[:kept].repeat(20, 0), axes[:1].repeat(900, 0)]))
            labels = rng.integers(2, size=len(bases))
            sides.append(qs.from_snapshots(labels, bases, measure(a, labels, bases, rng), "equal"))
        values.append((sides[0].mmd(sides[1], 1), sides[0].frame_potential(1)))
    for estimates, truth in zip(
        zip(*values, strict=True), (0, qs.frame_potential(a, 1)), strict=True
    ):
        check_honest(estimates, truth, widest=4)


def test_pauli_runs_that_are_shared_in_part_are_refused():
    _, bases, bits = arrays(haar(1, 4, 0), 5000, 0, "pauli runs")
    whole, again, part = (qs.from_snapshots(None, bases[n:], bits[n:]) for n in (0, 0, 50))
    assert abs(whole.mmd(again, 1).value) < 1e-9
    with pytest.raises(ValueError, match="same order"):
        whole.mmd(part, 1)


def test_tomography_goes_on_without_a_state_that_lacks_shots():
    a = haar(4, 2, 0)
    labels, bases, bits = arrays(a, 36_000, 0, "each state in turn")
    kept = (labels < 3) | (bases == 2).all(1)
    estimate = qs.from_snapshots(labels[kept], bases[kept], bits[kept], [1] * 4).frame_potential()
    assert "25% of the weight" in repr(estimate) and reference.agrees(
        estimate, qs.frame_potential(a)
    )


def test_states_that_are_drawn_for_whole_blocks_count_as_few_draws():
    a, estimates = qs.Ensemble([[1, 0], [0, 1]], [3, 1]), []
    for rng in map(np.random.default_rng, range(40)):
        labels = rng.choice(2, 100, p=a.weights).repeat(60)
        bases = rng.integers(3, size=(6000, 1))
        bits = measure(a, labels, np.eye(3)[bases], rng)
        estimates.append(qs.from_snapshots(labels, bases, bits).frame_potential())
    check_honest(estimates, 10 / 16)


def test_labels_bases_and_bits_may_be_written_in_several_ways():
    labels, bases, bits = arrays(haar(4, 2, 0), 2000, 0)
    expected = qs.from_snapshots(labels, bases, bits).frame_potential().value
    bath = labels[:, None] >> np.arange(2) & 1
    flipped = np.arange(len(bits))[:, None] % 2
    for given in [
        (labels.astype(float), np.array(list("xyz"))[bases], 1 - 2 * bits),
        ([f"state {each}" for each in labels], bases.astype(float), bits.astype(bool)),
        (bath, np.eye(3)[bases] * (1 - 2 * flipped[..., None]), bits ^ flipped),
    ]:
        assert qs.from_snapshots(*given).frame_potential().value == pytest.approx(expected)
    assert qs.from_snapshots(bath, bases, bits).labels == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bases": [[1, 3]]}, "holds 3"),
        ({"bases": [[0]]}, "shape of bits"),
        ({"bits": [[1, 2]]}, "0 or 1"),
        ({"labels": [None]}, "row 0 has none"),
        ({"labels": [1, 2]}, "one for each"),
        ({"weights": {"b": 1}}, "lack its label 'a'"),
        ({"qubits": [0, 0]}, "different columns"),
        ({"readout": [[0.98, 0.97]] * 2}, "wrong bit"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        qs.from_snapshots(**{"labels": ["a"], "bases": [[0, 1]], "bits": [[0, 1]]} | changes)


@pytest.mark.acceptance
def test_sixteen_measured_qubits_take_a_million_shots():
    a = quench(16, 0)
    estimate = snapshots(a, 10**6, 1).frame_potential(2)
    print(estimate)
    assert estimate.error() < 0.015 and abs(estimate.value - qs.frame_potential(a)) < 0.015


@pytest.mark.acceptance
@pytest.mark.parametrize("design", ["random", "in turn", "pauli runs", "haar runs"])
def test_intervals_cover(design):
    hits = {}
    for seed in range(120):
        qubits, size = 1 + seed % 2, [1, 5, 300][seed % 3]
        a = reference.random_ensemble(size, 2**qubits, seed, rank=1 + seed % 5 // 4)
        b = a if seed % 7 < 2 else cluster(size, qubits, seed, scale=0.4)
        x, y = snapshots(a, 5000, seed, design), snapshots(b, 5000, seed + 1000, design)
        for estimate, truth in [
            (x.frame_potential(2), qs.frame_potential(a, 2)),
            (x.haar_distance(3), qs.haar_distance(a, 3)),
            (x.mmd(y, 2), qs.mmd(a, b, 2)),
            (x.trace_distance(y, 2), qs.trace_distance(a, b, 2)),
            (x.wasserstein(y), qs.wasserstein(a, b)),
        ]:
            low, high = estimate.interval()
            hits.setdefault(estimate.name, []).append(low - 1e-9 <= truth <= high + 1e-9)
    rates = {name: round(float(np.mean(own)), 3) for name, own in hits.items()}
    print(design, rates)
    assert min(rates.values()) >= 0.92
