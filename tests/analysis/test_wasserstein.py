"""Wasserstein estimates: their errors, their intervals, and their rounds."""

import itertools

import numpy as np
import pytest
from helpers import reference
from helpers.devices import noise
from helpers.inputs import curve, lumps

import qswap as qs
from qswap.analysis import bracket
from qswap.ensembles import circular, cluster, haar
from qswap.execution.fast import Remembered


def test_most_pairs_need_no_shot():
    a, b = circular(300, 0), haar(300, rng=1)
    estimate = qs.estimate_wasserstein(a, b, 60_000, "random", rng=2)
    assert estimate.method == "low rank" and len(estimate.data.blocks["ab"]) < 45_000
    assert abs(estimate.value - qs.wasserstein(a, b)) < 0.05
    np.testing.assert_allclose([estimate.plan.sum(0), estimate.plan.sum(1)], 1 / 300)


def test_held_out_shots_reject_a_wrong_dimension():
    a, b = haar(40, 2, 0), haar(40, 2, 1)
    data = qs.estimate_wasserstein(a, b, 10**6, "random", rng=0).data
    object.__setattr__(data, "dimension", 2)
    assert bracket.by_fit(data, np.random.default_rng(0)) is None


@pytest.mark.parametrize(
    "backend",
    [None, "aer", pytest.param(noise(0.002, (0.003, 0.007)), marks=pytest.mark.acceptance)],
)
def test_rounds_keep_the_budget_and_resume(backend, tmp_path):
    a, b = reference.random_ensemble(5, 4, 0), reference.random_ensemble(6, 4, 1, rank=2)
    run = {"backend": backend, "test": "bell", "store": tmp_path / "run", "rng": 2}
    estimate = qs.estimate_wasserstein(a, b, 40_000, **run)
    assert reference.agrees(estimate, reference.wasserstein(a, b))
    assert 37_000 < estimate.shots <= 40_000 and estimate.error() < 0.2
    assert qs.resume(tmp_path / "run", backend).interval() == estimate.interval()
    estimate.data.save(tmp_path / "t.npz")
    assert qs.load_tallies(tmp_path / "t.npz").wasserstein().value == estimate.value
    for reuse in (estimate.data.overlaps, estimate.data.mmd, lambda: estimate.data + estimate.data):
        with pytest.raises(ValueError, match="chosen in rounds"):
            reuse()


def test_thin_data_give_a_wide_interval_and_say_so():
    a, b = haar(50, 4, 0), haar(60, 4, 1)
    estimate = qs.estimate_wasserstein(a, b, 500, rng=0)
    assert reference.agrees(estimate, qs.wasserstein(a, b)) and "too few" in repr(estimate)


def test_the_exact_plan_costs_the_distance():
    a, b = qs.Ensemble(haar(4, 2, 0).states, [1, 0, 2, 3]), haar(7, 2, 1)
    plan = qs.transport_plan(a, b)
    np.testing.assert_allclose(plan.sum(1), a.weights)
    assert (plan * (1 - reference.overlaps(a, b))).sum() == pytest.approx(
        reference.wasserstein(a, b)
    )


@pytest.mark.parametrize("access", ["chosen", "random"])
@pytest.mark.parametrize("function", [qs.estimate_mmd, qs.estimate_wasserstein])
def test_a_target_error_stops_early_or_says_that_it_could_not(function, access, tmp_path):
    a, b = cluster(30, rng=0), circular(30, 1)
    estimate = function(a, b, shots=10**8, access=access, error=0.05, store=tmp_path, rng=0)
    assert estimate.error() <= 0.05 and estimate.shots < 300_000
    assert qs.resume(tmp_path).value == estimate.value
    short = function(a, b, shots=9000, access=access, error=0.001, rng=0)
    assert short.shots <= 9000 and "ran out" in repr(short)


FAMILIES = {"cluster": cluster, "circular": circular, "haar": haar}


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("names", "size"),
    [
        (n, 100)
        for n in (
            "cluster circular",
            "circular haar",
            "circular circular",
            "haar haar",
            "cluster cluster",
        )
    ]
    + [("cluster circular", 300)],
)
def test_one_qubit_on_random_pairs(names, size):
    errors, widths = [], []
    for seed in range(100, 130):
        rng = np.random.default_rng(seed)
        a, b = (FAMILIES[name](size, rng=rng) for name in names.split())
        estimate = qs.estimate_wasserstein(a, b, 1000 * size, "random", rng=rng)
        errors.append(abs(estimate.value - qs.wasserstein(a, b)))
        widths.append(np.ptp(estimate.interval()))
    print(f"{names} {size}: error up to {max(errors):.3f}, width up to {max(widths):.3f}")
    assert np.mean(np.array(errors) <= 0.03) >= 0.9 and max(widths) <= 0.1


@pytest.mark.acceptance
@pytest.mark.parametrize("qubits", [2, 4])
@pytest.mark.parametrize("family", [haar, cluster, lumps])
def test_chosen_pairs_halve_the_shots(qubits, family):
    rng, backend = np.random.default_rng(5), Remembered()
    a, b = family(100, qubits, rng), haar(100, qubits, rng)
    truth, needs = qs.wasserstein(a, b), []
    for method in ("auto", "plugin"):
        shots = 3e7
        while True:
            runs = [
                qs.estimate_wasserstein(a, b, int(shots), method=method, backend=backend, rng=rng)
                for _ in range(10)
            ]
            if sum(abs(run.value - truth) > 0.03 for run in runs) > 1 or shots < 2e4:
                break
            shots /= 1.2
        needs.append(1.2 * shots)
    print(f"{family.__name__}, {qubits} qubits: {needs[0]:,.0f} against {needs[1]:,.0f}")
    assert needs[0] <= needs[1] / 2


@pytest.mark.acceptance
@pytest.mark.parametrize("qubits", [1, 2, 4, 6])
def test_intervals_cover(qubits):
    budgets = [{"shots": 10**power} for power in (3, 4, 5, 7)] + [{"shots": 10**8, "error": 0.06}]
    sizes, hits = (70, 64) if qubits < 4 else (14, 23), {}
    for seed in range(200, 230):
        rng, backend = np.random.default_rng(seed), Remembered()
        a, b = (
            (lumps, curve)[bit](n, qubits, rng)
            for bit, n in zip((seed % 2, seed % 3 % 2), sizes, strict=True)
        )
        a, b = (
            reference.skewed(a, rng, seed % 5 / 3),
            reference.skewed(a if seed % 7 == 0 else b, rng, seed % 4 / 3),
        )
        for access, budget in itertools.product(("chosen", "random"), budgets):
            estimate = qs.estimate_wasserstein(
                a, b, access=access, backend=backend, rng=rng, **budget
            )
            hits.setdefault(str(budget), []).append(
                reference.coverage([estimate], qs.wasserstein(a, b))
            )
    print(qubits, [round(np.mean(each), 2) for each in hits.values()])
    assert min(map(np.mean, hits.values())) >= 0.92


@pytest.mark.acceptance
@pytest.mark.parametrize("size", [3000, 10_000])
def test_many_states_with_few_shots_each_are_fitted(size):
    a, b = qs.ensembles.cluster(size, rng=0), qs.ensembles.circular(size, rng=1)
    estimate = qs.estimate_wasserstein(a, b, rng=0)
    low, high = estimate.interval()
    assert estimate.method == "low rank" and low < qs.wasserstein(a, b) < high < low + 0.25
