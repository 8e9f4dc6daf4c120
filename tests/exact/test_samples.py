"""States as samples: their error bars, their verdicts and their floor."""

import json
import pickle

import numpy as np
import pytest
from helpers import reference

import qswap as qs
from qswap.ensembles import basis, circular, cluster, haar

OCTAHEDRON = qs.Ensemble.from_bloch(np.vstack([np.eye(3), -np.eye(3)]))
GOLDEN = (1 + 5**0.5) / 2
CORNERS = [np.roll([0, x, y * GOLDEN], turn) for x in (1, -1) for y in (1, -1) for turn in range(3)]
ICOSAHEDRON = qs.Ensemble.from_bloch(CORNERS, normalize=True)
# MMD-2 of a great circle against the sphere is 3/8 - 1/3, and that of two spheres is 0.
POPULATIONS = {"circle": (circular, haar, 1 / 24), "equal": (haar, haar, 0.0)}


def left_out_in_turn(function, ensemble):
    """Return the jackknife's variance, by brute force."""
    n = len(ensemble)
    values = [function(ensemble[np.arange(n) != i]) for i in range(n)]
    return (n - 1) * np.var(values)


@pytest.mark.parametrize("rank", [1, 2])
def test_the_error_is_the_jackknifes(rank):
    states = reference.random_ensemble(40, 3, 0, rank).density_matrices
    states[:15] = states[0]
    a = qs.Ensemble.from_density_matrices(states)
    for function in qs.frame_potential, qs.haar_distance:
        value = function(a, 2, diagonal=False)
        variance = left_out_in_turn(lambda rest, f=function: f(rest, 2, diagonal=False), a)
        # Student's 97.5% quantile for 39 degrees of freedom is 2.023.
        assert value.interval()[1] - value == pytest.approx(2.023 * variance**0.5, rel=0.03)
        assert pickle.loads(pickle.dumps(value)).stderr == value.stderr
        assert json.loads(json.dumps(value)) == value


@pytest.mark.parametrize("size", [10, pytest.param(30, marks=pytest.mark.acceptance)])
@pytest.mark.parametrize("case", POPULATIONS)
@pytest.mark.acceptance
def test_intervals_cover_the_populations_value(case, size):
    first, second, truth = POPULATIONS[case]
    exact, measured = [], []
    for seed in range(100):
        a, b = first(size, rng=2 * seed), second(size, rng=2 * seed + 1)
        exact.append(qs.mmd(a, b, diagonal=False))
        measured.append(qs.estimate_mmd(a, b, 2, 10**5, diagonal=False, rng=seed))
    for values in exact, measured:
        assert reference.could_cover(reference.coverage(values, truth), len(values))
        scatter = np.sqrt(np.mean([(float(each) - truth) ** 2 for each in values]))
        assert np.mean([each.stderr for each in values]) < 1.7 * scatter


def test_a_sample_that_happens_to_be_even_still_has_an_error():
    values = [qs.frame_potential(haar(30, rng=seed), 1, diagonal=False) for seed in range(300)]
    assert reference.coverage(values, 1 / 2) > 0.97


def test_too_few_states_claim_nothing():
    assert qs.frame_potential(haar(2, rng=0), diagonal=False).stderr > 0.4
    for method in "u-statistic", "references":
        run = {"diagonal": False, "method": method, "rng": 0}
        assert qs.estimate_frame_potential(haar(3, rng=0), **run).stderr > 0.4


def test_a_target_that_needs_more_states_stops_early_and_says_so():
    a, b = cluster(10, rng=0), haar(10, rng=1)
    estimate = qs.estimate_mmd(a, b, 2, 10**8, error=0.02, diagonal=False, rng=0)
    assert estimate.shots < 10**6 and "takes more states" in repr(estimate)


def test_a_sample_of_haar_states_is_not_called_no_design(cli):
    sample = haar(200, 4, rng=0)
    assert qs.design_test(sample, 2).is_design is False
    assert qs.design_test(sample, 2, samples=True).is_design is not False
    assert qs.estimate_design(sample, 2, samples=True, rng=0).is_design is not False
    assert qs.design_test(haar(2000, rng=0), 2, samples=True)
    assert qs.design_test(circular(500, rng=0), 2, samples=True).is_design is False
    _, out, _ = cli("design", "haar:2000", "--samples", "--seed", 0, "--json")
    assert json.loads(out)["estimate"]["stderr"] > 0
    assert "Sampling error" in cli("distance", "haar:30", "haar:30", "--samples", "--exact")[1]


@pytest.mark.parametrize(("states", "t"), [(OCTAHEDRON, 3), (ICOSAHEDRON, 5)])
def test_a_near_miss_is_no_design(states, t):
    verdicts = [qs.estimate_design(states, t, rng=seed).is_design for seed in range(20)]
    assert verdicts.count(True) >= 17 and False not in verdicts
    assert qs.estimate_design(states, t + 1, rng=0).is_design is False
    near = qs.estimate_design(states, t + 1, 10**8, tolerance=0.02, rng=0)
    assert near and repr(near).startswith("No exact design, but an approximate")


def test_a_near_miss_of_many_states_is_no_design():
    repeated = qs.Ensemble.concatenate([OCTAHEDRON] * 5)
    assert qs.estimate_design(repeated, 4, rng=0).is_design is False


def test_a_small_distance_in_many_dimensions_is_no_design():
    mixed = qs.Ensemble.from_density_matrices([np.eye(64) / 64])
    assert qs.design_test(mixed, 1) and qs.design_test(basis(6), 1)
    assert [qs.design_test(mixed, t).is_design for t in (2, 8, 1000)] == [False] * 3


@pytest.mark.parametrize(("qubits", "sizes"), [(1, (100, 100)), (2, (20, 300)), (4, (100, 100))])
def test_the_floor_is_what_two_samples_of_one_ensemble_give(qubits, sizes):
    pairs = [[haar(n, qubits, 2 * seed + i) for i, n in enumerate(sizes)] for seed in range(12)]
    floors = [qs.wasserstein_floor(*pair, rng=0) for pair in pairs[:4]]
    assert np.mean(floors) == pytest.approx(np.mean([qs.wasserstein(*p) for p in pairs]), rel=0.2)


def test_a_difference_does_not_raise_the_floor():
    a, b = cluster(100, rng=0), cluster(100, rng=1)
    opposite = qs.Ensemble(b.states[:, ::-1])
    assert qs.wasserstein_floor(a, opposite, rng=0) == pytest.approx(qs.wasserstein(a, b), rel=0.5)


@pytest.mark.parametrize("tolerance", [None, 1e-5])
def test_a_sample_without_a_close_pair_is_not_taken_for_a_design(tolerance):
    orthogonal = basis(8)[:20]
    assert qs.design_test(orthogonal, 2, tolerance=tolerance, samples=True).is_design is None
    assert (
        qs.estimate_design(basis(2), 2, tolerance=tolerance, samples=True, rng=0).is_design is None
    )
