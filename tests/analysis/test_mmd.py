import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from helpers import reference
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import qswap as qs
from qswap.analysis.powers import overlap_power, power_variance
from qswap.planning.population import Population


@pytest.mark.parametrize("shots", [1, 2, 7, 60, 201])
def test_powers_match_exact_rationals(shots):
    zeros = np.arange(shots + 1)
    for k in {1, 2, shots // 2, shots // 2 + 1, shots - 1, shots} & set(range(1, shots + 1)):
        expected = [
            float(
                Fraction(
                    sum(
                        (-1) ** j * math.comb(shots - z, j) * math.comb(z, k - j)
                        for j in range(k + 1)
                    ),
                    math.comb(shots, k),
                )
            )
            for z in range(shots + 1)
        ]
        np.testing.assert_allclose(
            overlap_power(np.full(shots + 1, shots), zeros, k), expected, atol=1e-12
        )


@given(st.integers(1, 8), st.integers(0, 20), st.floats(0, 1))
def test_powers_are_unbiased_with_the_stated_variance(k, extra, overlap):
    shots = k + extra
    zeros = np.arange(shots + 1)
    chances = stats.binom.pmf(zeros, shots, (1 + overlap) / 2)
    values = overlap_power(np.full(shots + 1, shots), zeros, k)
    assert chances @ values == pytest.approx(overlap**k, abs=1e-12)
    variance = power_variance(np.array([shots]), np.array([overlap]), k)
    assert variance == pytest.approx(chances @ values**2 - overlap ** (2 * k), abs=1e-12)


@pytest.mark.parametrize(("within", "skip"), [(False, False), (True, False), (True, True)])
def test_pairs_are_drawn_by_weight(within, skip):
    p = np.array([0.5, 0, 0.3, 0.15, 0.05])
    population, rng = Population(p, p, within, skip), np.random.default_rng(0)
    counts = np.zeros((5, 5))
    for _ in range(3000):
        rows, columns, some = population.draw(5, rng)
        counts[rows, columns] += some
    pairs = population.all()
    assert counts[pairs].sum() == 15_000
    expected = 15_000 * population.weights(*pairs) / population.mass
    assert stats.chisquare(counts[pairs], expected).pvalue > reference.FALSE_ALARM


def trials(a, b, k, shots, access, count):
    estimates = []
    for seed in range(count):
        try:
            estimates.append(qs.estimate_mmd(a, b, k, shots, access, rng=seed))
        except ValueError as error:
            assert "needs a pair with" in str(error)
    return estimates


def check_honest(estimates, truth, checks, least):
    values = np.array([estimate.value for estimate in estimates])
    assert abs(values.mean() - truth) < reference.z_for(checks) * stats.sem(values)
    assert reference.coverage(estimates, truth) >= least


@pytest.mark.parametrize("access", ["chosen", "random"])
@pytest.mark.parametrize("rank", [1, 2])
def test_mmd_is_unbiased_with_a_true_standard_error(access, rank):
    a, b = (
        reference.random_ensemble(25, 2, 0, rank),
        reference.skewed(qs.ensembles.cluster(15, rng=1), 2),
    )
    estimates = trials(a, b, 2, 3000, access, 200)
    check_honest(estimates, reference.mmd(a, b, 2), 4, 0.88)
    ratio = np.mean([e.stderr for e in estimates]) / np.std([e.value for e in estimates])
    assert 0.8 < ratio < 1.4


GRID = list(itertools.product([1, 2, 3, 5], ["chosen", "random"], [False, True], [1, 50], [1, 2]))


@pytest.mark.acceptance
@pytest.mark.parametrize(("k", "access", "skew", "budget", "qubits"), GRID)
def test_mmd_intervals_cover(k, access, skew, budget, qubits):
    a = qs.ensembles.cluster(24, qubits, rng=k, scale=0.2)
    b = qs.ensembles.circular(17, rng=k + 1) if qubits == 1 else qs.ensembles.haar(17, 2, rng=k + 1)
    if skew:
        a, b = reference.skewed(a, 3), reference.skewed(b, 4)
    shots = budget * (300 if access == "chosen" else 250 * k)
    estimates = trials(a, b, k, shots, access, 1000)
    assert len(estimates) > 400
    check_honest(estimates, reference.mmd(a, b, k), len(GRID), 0.92)


@pytest.mark.acceptance
def test_3000_shots_on_chosen_pairs_give_mmd_3_within_a_tenth():
    hits = []
    for seed in range(300):
        a, b = qs.ensembles.cluster(300, rng=3 * seed), qs.ensembles.circular(300, rng=3 * seed + 1)
        hits.append(
            abs(qs.estimate_mmd(a, b, 3, 3000, rng=3 * seed + 2).value - qs.mmd(a, b, 3)) < 0.1
        )
    print(f"within 0.1 in {np.mean(hits):.0%} of trials")
    assert np.mean(hits) >= 2 / 3


@pytest.mark.acceptance
@pytest.mark.parametrize(("size", "each"), list(itertools.product([1, 3, 30], [1, 10, 1000])))
@pytest.mark.parametrize("same", [False, True])
def test_plugin_intervals_cover(size, each, same):
    a = reference.skewed(qs.ensembles.haar(size, rng=0), 1, 0.7)
    b = a if same else qs.ensembles.cluster(size + 1, rng=2)
    shots = each * len(a) * len(b)
    estimates = [qs.estimate_wasserstein(a, b, shots, method="plugin", rng=s) for s in range(300)]
    assert reference.coverage(estimates, qs.wasserstein(a, b)) >= 0.92


@pytest.mark.parametrize(("k", "shots", "overlap"), [(2, 10, 0.6), (5, 30, 0.86), (10, 50, 0.92)])
def test_one_pair_with_few_shots_is_covered(k, shots, overlap):
    a, b = qs.Ensemble([[1, 0]]), qs.Ensemble([[overlap**0.5, (1 - overlap) ** 0.5]])
    assert reference.coverage(trials(a, b, k, shots, "chosen", 200), 2 - 2 * overlap**k) >= 0.92


def test_weight_that_random_shots_never_repeat_is_in_the_interval():
    a, b = qs.Ensemble([[1, 0]] + [[0, 1]] * 200, [200] + [1] * 200), qs.Ensemble([[1, 0]])
    estimates = trials(a, b, 3, 4000, "random", 100)
    assert reference.coverage(estimates, 0.5) >= 0.92
    assert "too light" in repr(estimates[0])
