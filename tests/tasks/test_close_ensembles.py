"""Distances of close ensembles, by references and by a pilot's shots a pair."""

import numpy as np
import pytest
from helpers import reference
from helpers.close_ensembles import (
    FAMILIES,
    STABILIZER_STATES,
    many_states,
    nudged,
    parallel_circles,
)
from helpers.inputs import lumps, of_mixed_depth
from helpers.rough_device import RoughDevice
from qiskit.primitives import StatevectorSampler
from scipy import stats

import qswap as qs
from qswap.ensembles import basis, circular, cluster, haar
from qswap.execution.fast import FastPath


class Computed(FastPath):
    """Draws shots from plain inner products, since Aer would take most of a repeated run's time."""

    def chances(self, a, b, rows, columns):
        if not (a.is_pure and b.is_pure):
            return (1 + reference.overlaps(a, b)[rows, columns]) / 2
        products = (a.states[rows].conj() * b.states[columns]).sum(1)
        return ((1 + abs(products) ** 2) / 2).clip(0, 1)


def repeated(function, count, *arguments, **keywords):
    return [function(*arguments, backend=Computed(), rng=seed, **keywords) for seed in range(count)]


def half_width(estimate):
    return np.diff(estimate.interval())[0] / 2


def check_honest(estimates, truth):
    """The mean is right, the intervals cover, and they are about as wide as the errors."""
    values = np.array([estimate.value for estimate in estimates])
    assert abs(values.mean() - truth) < reference.Z * stats.sem(values)
    assert reference.could_cover(reference.coverage(estimates, truth), len(estimates))
    assert np.mean([half_width(estimate) for estimate in estimates]) < 3.5 * values.std()


@pytest.mark.parametrize(("qubits", "most"), [(1, 0.005), (2, 0.03)])
def test_two_samples_of_one_family_are_sharp_by_default(qubits, most):
    a, b = haar(250, qubits, 3), haar(250, qubits, 4)
    estimate = qs.estimate_mmd(a, b, rng=0)
    usual = qs.estimate_mmd(a, b, method="u-statistic", rng=0)
    assert estimate.method == "references" and estimate.shots <= 100_000
    assert abs(estimate.value - qs.mmd(a, b)) < most and reference.agrees(estimate, qs.mmd(a, b))
    assert half_width(estimate) < half_width(usual) / {1: 6, 2: 1.7}[qubits]
    assert len(usual.data.rounds) == 1 and list(usual.data.blocks) == ["ab", "aa", "bb"]


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_distant_ensembles_lose_little_to_the_pilot_and_never_read_it(qubits):
    a, b = cluster(200, qubits, 1), lumps(200, qubits, np.random.default_rng(qubits))
    estimate = qs.estimate_mmd(a, b, rng=0)
    assert estimate.error() < 1.2 * qs.estimate_mmd(a, b, method="u-statistic", rng=0).error()
    pilot, main = estimate.data.rounds
    assert sum(block.shots.sum() for block in estimate.data.blocks.values()) == main
    assert estimate.shots == pilot + main <= 100_000


def test_a_small_pilot_that_just_costs_every_pair_its_shots_does_little_harm():
    a, b = cluster(50, rng=1), haar(50, rng=1)
    usual = qs.estimate_mmd(a, b, shots=20_000, method="u-statistic", rng=0).error()
    errors = [estimate.error() for estimate in repeated(qs.estimate_mmd, 20, a, b, shots=20_000)]
    assert max(errors) < 1.2 * usual


def test_close_ensembles_never_read_the_pilot_either():
    data = qs.estimate_mmd(haar(50, rng=0), haar(50, rng=1), rng=0).data
    assert list(data.blocks) == ["ab", "aa", "bb", "ar", "br"]
    assert sum(block.shots.sum() for block in data.blocks.values()) == data.rounds[1]


def test_one_state_and_high_orders_need_no_pilot():
    assert qs.estimate_frame_potential(haar(1, rng=0), rng=0).value == 1
    assert len(qs.estimate_mmd(haar(2, rng=0), haar(2, rng=1), 600, 10**6).data.rounds) == 1


def test_an_order_that_the_shots_cannot_give_is_refused_by_the_test_too():
    a, b = haar(20, rng=0), cluster(20, rng=1)
    data = qs.estimate_mmd(a, b, shots=1100, method="references", rng=0).data
    with pytest.raises(ValueError, match="max_k=6"):
        data.two_sample_test(6)


CASES = {
    "weighted": (reference.skewed(haar(12, rng=0), 0), cluster(9, rng=1, scale=0.5), 2, 20_000),
    "one state each": (haar(1, rng=0), haar(1, rng=0), 2, 5000),
    "k = 4": (*parallel_circles(1, np.random.default_rng(0)), 4, 40_000),
    "two qubits": (
        haar(20, 2, 0),
        nudged(haar(20, 2, 0), 0.2, np.random.default_rng(1)),
        2,
        20_000,
    ),
    "drawn": (reference.skewed(haar(280, rng=0), 0, 2.5), circular(300, rng=1), 2, 6000),
}


@pytest.mark.parametrize("case", CASES)
def test_references_are_unbiased_with_honest_intervals(case):
    a, b, k, shots = CASES[case]
    estimates = repeated(qs.estimate_mmd, 60, a, b, k, shots, method="references")
    check_honest(estimates, reference.mmd(a, b, k))


def test_samples_cover_the_populations_distance():
    estimates = [
        qs.estimate_mmd(
            circular(40, rng=seed),
            haar(60, rng=seed + 100),
            shots=20_000,
            diagonal=False,
            method="references",
            rng=seed,
        )
        for seed in range(60)
    ]
    check_honest(estimates, 3 / 8 - 1 / 3)
    assert all(e.error() / 2 < e.sampling_error <= e.error() for e in estimates)


def test_a_design_is_confirmed_far_more_sharply():
    verdict = qs.estimate_design(STABILIZER_STATES, 3, 100_000, rng=0)
    assert verdict and abs(verdict.distance) < 5e-4
    beyond = qs.estimate_haar_distance(STABILIZER_STATES, 4, method="references", rng=0)
    assert beyond.value == pytest.approx(1 / 120, abs=0.002)
    assert reference.agrees(beyond, 1 / 120)


@pytest.mark.acceptance
def test_a_test_of_samples_keeps_its_level_and_gains_power():
    def rejections(scale, count, **keywords):
        tests = (
            qs.estimate_two_sample(
                cluster(150, rng=seed, scale=0.3),
                cluster(120, rng=seed + 100, scale=scale),
                shots=20_000,
                rng=seed,
                **keywords,
            )
            for seed in range(count)
        )
        return sum(test.pvalue <= 0.05 for test in tests)

    assert rejections(0.3, 40) <= stats.binom.isf(0.001, 40, 0.05)
    assert rejections(0.43, 15) >= rejections(0.43, 15, method="u-statistic") + 5


def test_small_overlaps_get_more_shots_a_pair():
    a = haar(1000, 5, 0)
    estimate = qs.estimate_frame_potential(a, rng=0)
    assert estimate.data.blocks["aa"].shots.min() > 30 and estimate.error() < 0.002
    assert abs(estimate.value - qs.frame_potential(a)) < 0.003


def test_large_overlaps_in_many_qubits_keep_few_shots_a_pair():
    a = qs.Ensemble(basis(3).states[np.arange(600) % 2])
    assert qs.estimate_frame_potential(a, rng=0).data.blocks["aa"].shots.min() == 4


def test_a_target_error_is_met_by_references_in_stages():
    a, b = haar(200, rng=1), haar(200, rng=2)
    estimate = qs.estimate_mmd(a, b, shots=10**6, error=0.008, rng=0)
    assert estimate.method == "references" and estimate.error() <= 0.008
    assert estimate.shots < 150_000 and reference.agrees(estimate, qs.mmd(a, b))


def test_the_tallies_add_save_and_show_their_circuits(tmp_path):
    a, b = haar(30, rng=1), nudged(haar(30, rng=1), 0.1, np.random.default_rng(0))
    first, second = (qs.estimate_mmd(a, b, shots=20_000, max_k=3, rng=seed) for seed in (0, 1))
    total = first.data + second.data
    total.save(tmp_path / "tallies.npz")
    again = qs.load_tallies(tmp_path / "tallies.npz")
    assert again.mmd(3).value == total.mmd(3).value and again.mmd(3).method == "references"
    assert reference.agrees(again.mmd(3), qs.mmd(a, b, 3))
    assert again.mmd(2, method="u-statistic").error() > 10 * again.mmd(2).error()
    assert "reads none of" in repr(again.mmd(2, method="u-statistic"))
    low, high = again.overlaps().interval()
    assert np.mean((low <= qs.overlaps(a, b)) & (qs.overlaps(a, b) <= high)) > 0.88
    assert abs(again.overlaps().value - qs.overlaps(a, b)).mean() < 0.07
    chance = reference.chance_of_zero(first.data.circuit(4, 0, "br"))
    assert chance == pytest.approx((1 + abs(b.states[4, 0]) ** 2) / 2)


@pytest.mark.parametrize("test", ["cswap", pytest.param("bell", marks=pytest.mark.acceptance)])
def test_real_circuits_of_any_shape_meet_the_references(test):
    a, b = of_mixed_depth(3, [1, 2], 0), haar(2, 2, 1)
    run = {"method": "references", "test": test, "mitigate": False, "rng": 0}
    call = qs.prepare(qs.estimate_mmd, a, b, shots=60_000, **run)
    sampler = StatevectorSampler(seed=np.random.default_rng(0))
    estimate = call.analyze(sampler.run(call.pubs).result())
    assert abs(estimate.value - reference.mmd(a, b, 2)) < 0.12
    assert reference.agrees(estimate, reference.mmd(a, b, 2))


def test_noise_is_corrected_and_a_stored_run_opens(tmp_path):
    a, b = cluster(40, rng=0, scale=0.3), cluster(40, rng=1, scale=0.5)
    run = {"backend": RoughDevice(0), "shots": 200_000, "rng": 0, "store": tmp_path / "run"}
    estimate = qs.estimate_mmd(a, b, **run)
    truth = reference.mmd(a, b, 2)
    assert estimate.method == "references" and reference.agrees(estimate, truth)
    assert abs(estimate.value - truth) < abs(estimate.raw - truth)
    assert qs.resume(tmp_path / "run", backend=RoughDevice(0)).interval() == estimate.interval()


@pytest.mark.parametrize(
    ("a", "keywords", "message"),
    [
        (haar(4, 3, 0), {}, "up to 3 for two"),
        (haar(4, 2, 0), {"k": 4}, "up to 3 for two"),
        (reference.random_ensemble(4, 2, 0, rank=2), {}, "pure states"),
        (haar(4, rng=0), {"access": "random"}, 'access="chosen"'),
        (haar(400, rng=0), {"shots": 1000}, "at least 1,477 shots"),
        (haar(4, rng=0), {"backend": "fake_manila", "twirl": False}, "needs twirls"),
    ],
)
def test_references_are_refused_where_they_cannot_serve(a, keywords, message):
    with pytest.raises(ValueError, match=message):
        qs.estimate_mmd(a, a, method="references", **keywords)


@pytest.mark.acceptance
@pytest.mark.parametrize("family", [haar, cluster, circular])
def test_a_hundred_thousand_shots_give_one_qubit_samples_to_four_thousandths(family):
    widths = []
    for seed in range(40):
        a, b = (family(200 + 2 * seed, rng=2 * seed + side) for side in (0, 1))
        widths.append(half_width(qs.estimate_mmd(a, b, rng=seed)))
    print(f"{family.__name__}: half-widths {np.quantile(widths, [0.5, 0.9]).round(4)}")
    assert np.median(widths) <= 0.004


@pytest.mark.acceptance
@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_cover_and_are_not_much_too_wide(family):
    for qubits in FAMILIES[family]:
        hits, ratios = [], []
        a, b = family(qubits, np.random.default_rng(100 + qubits))
        for shots in 10**3, 10**5, 10**8:
            estimates = repeated(qs.estimate_mmd, 100, a, b, shots=shots)
            needed = np.quantile([abs(e.value - qs.mmd(a, b)) for e in estimates], 0.95)
            hits.append(reference.coverage(estimates, qs.mmd(a, b)))
            ratios.append(np.mean([half_width(e) for e in estimates]) / needed)
        print(
            f"{family.__name__}, {qubits} qubits: cover {np.round(hits, 2)}, widths {np.round(ratios, 2)}"
        )
        assert np.mean(hits) >= 0.92 and np.median(ratios) <= 1.5


@pytest.mark.acceptance
@pytest.mark.parametrize("qubits", [5, 6])
def test_states_that_have_twins_are_covered_though_no_draw_may_meet_one(qubits):
    states = haar(400, qubits, 0).states
    a = qs.Ensemble(np.vstack([states, states]))
    estimates = repeated(qs.estimate_frame_potential, 400, a)
    assert reference.coverage(estimates, qs.frame_potential(a)) >= 0.92


@pytest.mark.acceptance
@pytest.mark.parametrize(("test", "qubits"), [("cswap", 1), ("bell", 1), ("bell", 2)])
def test_intervals_cover_on_rough_devices(test, qubits):
    families = [family for family, sizes in FAMILIES.items() if qubits in sizes]
    hits, errors = [], []
    for seed in range(80):
        a, b = families[seed % len(families)](qubits, np.random.default_rng(seed))
        estimate = qs.estimate_mmd(a, b, backend=RoughDevice(4000 + seed), test=test, rng=seed)
        hits.append(reference.coverage([estimate], qs.mmd(a, b)))
        errors.append(abs(estimate.value - qs.mmd(a, b)) / half_width(estimate))
    print(
        f"{test}, {qubits} qubits: cover {np.mean(hits)}, width {1 / np.quantile(errors, 0.95):.2f}"
    )
    assert np.mean(hits) >= 0.92


@pytest.mark.acceptance
def test_wasserstein_intervals_cover_and_are_mostly_not_too_wide():
    hits, ratios = [], []
    for family, sizes in FAMILIES.items():
        if family is many_states:
            continue
        a, b = family(sizes[-1], np.random.default_rng(200))
        truth = qs.wasserstein(a, b)
        for shots in 10**3, 10**6, 10**8:
            estimates = repeated(qs.estimate_wasserstein, 12, a, b, shots)
            needed = max(abs(estimate.value - truth) for estimate in estimates)
            hits += [low - 1e-9 <= truth <= high for low, high in (e.interval() for e in estimates)]
            ratios.append(np.mean([half_width(e) for e in estimates]) / max(needed, 1e-9))
    print(f"cover {np.mean(hits):.3f}; widths by quartile {np.quantile(ratios, [0.25, 0.5, 0.75])}")
    assert np.mean(hits) >= 0.92 and np.median(ratios) <= 2.5
