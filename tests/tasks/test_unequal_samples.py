"""Tests of a small sample against a large one."""

import numpy as np
import pytest
from helpers import reference
from qiskit_aer.primitives import SamplerV2
from scipy import stats

import qswap as qs
from qswap.ensembles import circular, cluster, haar


def rejections(samples, trials, **options):
    rng = np.random.default_rng(0)
    tests = (qs.estimate_two_sample(*samples(rng), rng=rng, **options) for _ in range(trials))
    return sum(test.pvalue <= 0.05 for test in tests)


@pytest.mark.parametrize("order", [1, -1])
def test_every_pair_of_the_measured_states_gets_the_same_shots(order):
    small, large = haar(10, rng=0), cluster(500, rng=1, scale=0.5)
    test = qs.estimate_two_sample(*(small, large)[::order], shots=10**9, rng=0)
    assert test.statistic == pytest.approx(qs.mmd(small, large, diagonal=False), abs=0.02)

    test = qs.estimate_two_sample(*(small, large)[::order], rng=0)
    shots = np.concatenate([block.shots for block in test.data.blocks.values()])
    assert np.ptp(shots) <= 1 and len(shots) == 54 * 53 // 2 and shots.sum() > 98_000
    kept = np.flatnonzero((test.data.a, test.data.b)[::order][1].weights)
    assert len(kept) == 44 and np.ptp(kept) > 400
    truth = qs.mmd(small, qs.Ensemble(large.states[kept]), diagonal=False)
    assert test.statistic == pytest.approx(truth, abs=0.06)
    assert "44 of the 500 states" in repr(test.data.mmd(2))


def test_tallies_of_different_picks_do_not_add():
    a, b = haar(10, rng=0), haar(500, rng=1)
    first, second = (qs.estimate_two_sample(a, b, rng=seed).data for seed in (0, 1))
    with pytest.raises(ValueError, match="same two ensembles"):
        first + second


def test_a_saved_batch_keeps_its_pick(tmp_path):
    batch = qs.prepare(qs.estimate_two_sample, haar(5, rng=0), haar(60, rng=1), shots=600, rng=2)
    result = SamplerV2(seed=0).run(batch.pubs).result()
    batch.save(tmp_path / "batch.npz")
    data = qs.load_batch(tmp_path / "batch.npz").analyze(result).data
    assert set(data.block("ab").columns) == set(np.flatnonzero(data.b.weights))


def test_two_states_can_give_a_small_pvalue():
    up, down = qs.Ensemble([[1, 0]] * 2), qs.Ensemble([[0, 1]] * 300)
    test = qs.estimate_two_sample(up, down, shots=5000, rng=0)
    assert test.pvalue < 0.01


def test_the_hierarchy_of_samples_plans_alike():
    found = qs.estimate_hierarchy(circular(30, 1), haar(3000, rng=2), 2, 10**5, samples=True, rng=0)
    assert np.count_nonzero(found.estimates[0].data.b.weights) < 100
    fixed = qs.estimate_hierarchy(circular(30, 1), haar(300, rng=2), 2, 10**5, samples=False, rng=0)
    assert fixed.estimates[0].data.b.weights.all()


@pytest.mark.parametrize("trials", [12, pytest.param(200, marks=pytest.mark.acceptance)])
@pytest.mark.parametrize("access", ["chosen", "random"])
def test_more_states_cost_no_power(access, trials):
    def samples(rng):
        return cluster(10, rng=rng, scale=0.3), haar(500, rng=rng)

    def exact(rng):
        a, b = samples(rng)
        return qs.two_sample_test(a, qs.Ensemble(b.states[:50]), 2, rng, permutations=199)

    rng = np.random.default_rng(1)
    without_shot_noise = sum(exact(rng).pvalue <= 0.05 for _ in range(trials))
    assert rejections(samples, trials, access=access) >= 0.9 * without_shot_noise > 0.7 * trials


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("sizes", "noise", "shots", "access"),
    [
        ((10, 500), 0.2, 20_000, "chosen"),
        ((10, 500), 0, 100_000, "chosen"),
        ((300, 30), 0, 2000, "chosen"),
        ((10, 500), 0, 3000, "random"),
    ],
)
def test_the_level_is_kept(sizes, noise, shots, access):
    def samples(rng):
        drawn = [cluster(n, 1, rng, scale=0.5) for n in sizes]
        return [each.depolarized(noise) for each in drawn] if noise else drawn

    rejected = rejections(samples, 600, shots=shots, access=access)
    print(f"{rejected} of 600")
    assert stats.binomtest(rejected, 600, 0.05).pvalue > reference.FALSE_ALARM
