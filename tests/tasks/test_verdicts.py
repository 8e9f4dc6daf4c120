"""Two-sample tests, the hierarchy, designs, and the planning of shots."""

import json

import numpy as np
import pytest
from helpers import reference
from scipy import stats

import qswap as qs
from qswap.ensembles import circular, cluster, haar, hard_pair

TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


@pytest.mark.parametrize(("rank", "dimension"), [(1, 2), (1, 12), (2, 3)])
def test_the_diagonal_can_be_left_out(rank, dimension):
    a, b = (reference.random_ensemble(n, dimension, n, rank) for n in (15, 22))

    def within(e):
        weights = np.outer(e.weights, e.weights) * (1 - np.eye(len(e)))
        return np.average(reference.overlaps(e, e) ** 2, weights=weights)

    truth = within(a) + within(b) - 2 * a.weights @ reference.overlaps(a, b) ** 2 @ b.weights
    assert qs.mmd(a, b, 2, diagonal=False) == pytest.approx(truth)
    assert reference.agrees(qs.estimate_mmd(a, b, 2, 10**7, diagonal=False, rng=0), truth)
    a, b = (qs.Ensemble.from_density_matrices(e.density_matrices) for e in (a, b))
    assert qs.two_sample_test(a, b).statistic == pytest.approx(qs.mmd(a, b, diagonal=False))


ROUTES = {
    "states": lambda a, b, rng: qs.two_sample_test(a, b, 2, rng, permutations=199),
    "wasserstein": lambda a, b, rng: qs.two_sample_test(a, b, rng=rng, metric="wasserstein"),
    "drawn": lambda a, b, rng: qs.estimate_two_sample(a, b, 2, 1500, rng=rng),
    "all": lambda a, b, rng: qs.estimate_two_sample(a, b, 2, 10**6, rng=rng),
    "random": lambda a, b, rng: qs.estimate_two_sample(a, b, 2, 3000, "random", rng=rng),
}


@pytest.mark.parametrize("trials", [30, pytest.param(1000, marks=pytest.mark.acceptance)])
@pytest.mark.parametrize("route", ROUTES)
def test_true_nulls_are_rejected_at_the_stated_rate(route, trials):
    rng, test = np.random.default_rng(0), ROUTES[route]
    samples = ([cluster(n, 1, rng, scale=0.5) for n in (4, 48)] for _ in range(trials))
    rejected = sum(test(a, b, rng).pvalue <= 0.05 for a, b in samples)
    print(f"{route}: {rejected} of {trials}")
    assert stats.binomtest(rejected, trials, 0.05).pvalue > reference.FALSE_ALARM
    assert test(cluster(30, rng=rng), haar(30, rng=rng), rng).pvalue <= 0.05


def test_the_question_decides_the_order():
    a, b = circular(200, 1), haar(200, rng=2)
    assert qs.hierarchy(a, b, samples=True, rng=0).k == 2
    assert qs.estimate_hierarchy(a, b, samples=True, rng=0).k == 2
    assert qs.hierarchy(a, b, samples=False).k == 1
    assert qs.hierarchy(*hard_pair(4), samples=True, rng=0).k is None
    assert [qs.hierarchy(*hard_pair(n), 20, samples=False).k for n in (2, 7, 20)] == [2, 7, 20]
    for n in (2, 3, 4):
        assert qs.estimate_hierarchy(*hard_pair(n), samples=False, rng=n).k == n


def test_designs():
    sic = qs.Ensemble.from_bloch(TETRAHEDRON, normalize=True)
    assert qs.design_test(sic, 2) and qs.estimate_design(sic, 2, rng=1)
    assert qs.design_test(sic, 3).is_design is qs.estimate_design(sic, 3, rng=0).is_design is False
    assert qs.estimate_design(sic, 2, 100, rng=0).is_design is None
    assert reference.agrees(qs.estimate_frame_potential(sic, 3, backend="aer", rng=0), 5 / 18)
    bent = qs.design_test(qs.Ensemble(sic.states, [1.000155, 1, 1, 1]), 2)
    assert not bent and 1e-9 < bent.distance < 1.01e-9 and "tolerance of 8e-10" in repr(bent)


@pytest.mark.parametrize(
    ("metric", "access"), [("mmd", "chosen"), ("mmd", "random"), ("wasserstein", "chosen")]
)
def test_planned_shots_reach_the_error_without_waste(metric, access):
    a, b = cluster(25, 2, 0), haar(25, 2, 1)
    shots = qs.shots_needed(a, b, 0.05, metric=metric, access=access)
    estimate = getattr(qs, f"estimate_{metric}")(a, b, shots=shots, access=access, rng=9)
    assert 0.025 < estimate.error() < 0.06


def test_the_bounds_scale_as_the_theorems_say():
    f, even = qs.formulas, np.ones(50)
    assert f.mmd_shots(100, 2, 0.1, 1 / np.e) == pytest.approx(200**0.5 * 100)
    assert f.mmd_shots_general(1000, 2, 0.1, 0.3) == f.mmd_shots(1000, 2, 0.1, 0.3)
    assert f.weighted_mmd_shots(even, even, 3) == pytest.approx(6 ** (1 / 3) * 50 ** (4 / 3))
    assert f.weighted_mmd_shots_high_order(even, even, 9) == pytest.approx(
        f.mmd_shots_high_order(50, 9)
    )
    assert f.depolarized_shots(9, 2, 2e-8, 2, 0.1, 0.3) == pytest.approx(
        f.mmd_shots(9, 2, 0.0936, 0.3)
    )
    assert f.weighted_wasserstein_shots(even, even, 0.1, 0.3) < f.wasserstein_shots(50, 0.1, 0.3)
    low, high = f.tomography_copies(10, 4, 2, 0.1, 0.3)
    assert low == pytest.approx(40 * 20**4 / np.log(20)) and low < high


def test_the_command_line(cli):
    def record(*words):
        return json.loads(cli(*words, "--seed", 1, "--json")[1])

    assert record("hierarchy", "hard-a:3", "hard-b:3", "--fixed", "--shots", "1e6")["k"] == 3
    assert record("test", "cluster:30", "haar:30", "--shots", "1e4")["pvalue"] < 0.01
    assert record("design", "basis:2", "-t", 1)["is_design"] is True
    assert record("shots", "cluster:30", "haar:30")["shots"] < 10**5
    assert record("distance", "haar:30", "haar:30", "--error", 0.1, "--samples")["shots"] < 20_000
    assert "--fixed" in cli("hierarchy", "haar:3", "haar:3")[2] + cli("hierarchy", "--help")[1]
