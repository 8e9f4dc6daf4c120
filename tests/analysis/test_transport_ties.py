"""Wasserstein estimates where plans tie, states repeat, or ensembles are close."""

import json

import numpy as np
import pytest
from helpers import reference
from helpers.devices import noise
from helpers.inputs import curve, lumps
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qswap as qs
from qswap.analysis import debiasing
from qswap.analysis.cells import Cells
from qswap.analysis.lowrank import Factors
from qswap.ensembles import haar
from qswap.ensembles.alike import first_alike
from qswap.ensembles.ensemble import source_of
from qswap.exact.solver import solve
from qswap.execution.fast import Remembered
from qswap.tasks import transport

SIX = qs.Ensemble([[1, 0], [0, 1], [1, 1], [1, -1], [1, 1j], [1, -1j]], normalize=True).states
TETRAHEDRON = qs.Ensemble.from_bloch(
    [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], normalize=True
).states


def clumps(centres, counts, spread=0.0, rng=0):
    states = np.repeat(centres, counts, axis=0)
    shifts = np.random.default_rng(rng).normal(size=(len(states), 2 * states.shape[1]))
    return qs.Ensemble(states + spread * shifts.view(complex), normalize=True)


def shuffled_copy(ensemble, spread, rng):
    shifts = haar(len(ensemble), ensemble.num_qubits, rng).states
    return qs.Ensemble(rng.permutation(ensemble.states + spread * shifts), normalize=True)


def test_held_out_shots_take_a_first_order_error_out_of_a_price():
    a, b = haar(30, 1, 0), haar(40, 1, 1)
    data = qs.estimate_wasserstein(a, b, 10**9, "random", rng=0).data
    # Every overlap of this fit is a tenth too far from 1/2, and b's states are a little off.
    errors = np.random.default_rng(2).normal(0, 0.01, (40, 3))
    fitted = Factors(0.55 * a.bloch_vectors, b.bloch_vectors + errors)
    plan = solve(-fitted.overlaps(2), a.weights, b.weights)
    error = (plan.matrix() * reference.overlaps(a, b)).sum() + plan.value
    correction = debiasing.correction(data, plan, fitted, Cells.of(data))
    assert error < -0.04 and correction.value == pytest.approx(error, abs=3e-4)


def test_folds_deal_every_shot_once():
    data = qs.estimate_wasserstein(haar(9, 1, 0), haar(8, 1, 1), 300, "random", rng=0).data
    cells = Cells.of(data)
    folds = list(cells.folds(4, np.random.default_rng(0)))
    assert sum(part.zeros.sum() for _, part in folds) == cells.zeros.sum()
    assert sum(part.shots.sum() for _, part in folds) == 300
    assert all(others.shots.sum() + part.shots.sum() == 300 for others, part in folds)


@pytest.mark.parametrize("shots", [10**5, 10**8])
def test_the_fit_covers_where_plans_tie(shots):
    a, b = clumps(SIX, [15, 2] * 3, 1e-5, 0), clumps(SIX, [2, 15] * 3, 1e-5, 1)
    backend, truth = Remembered(), qs.wasserstein(a, b)
    estimates = [qs.estimate_wasserstein(a, b, shots, backend=backend, rng=s) for s in range(8)]
    assert {estimate.method for estimate in estimates} == {"low rank"}
    assert reference.could_cover(reference.coverage(estimates, truth), 8)
    # The mean of all the shots has a standard error of about 1 / sqrt(shots).
    assert abs(np.mean([estimate.value for estimate in estimates]) - truth) < 6 / shots**0.5
    assert max(np.ptp(estimate.interval()) for estimate in estimates) < 30 / shots**0.5


def test_repeats_are_tested_once_and_planned_for_all(tmp_path):
    a, b = clumps(SIX, 50), clumps(SIX, [65, 35] * 3)
    estimate = qs.estimate_wasserstein(a, b, store=tmp_path / "run", rng=0)
    assert len(estimate.data.blocks["ab"]) == 36
    assert estimate.value == pytest.approx(0.075, abs=0.003) and reference.agrees(estimate, 0.075)
    np.testing.assert_allclose([estimate.plan.sum(0), estimate.plan.sum(1)], 1 / 300)
    assert (estimate.plan * (1 - reference.overlaps(a, b))).sum() == pytest.approx(0.075)
    np.testing.assert_array_equal(estimate.data.a.weights, a.weights)
    estimate.data.save(tmp_path / "t.npz")
    for again in (qs.resume(tmp_path / "run"), qs.load_tallies(tmp_path / "t.npz").wasserstein()):
        assert again.interval() == estimate.interval()
        np.testing.assert_array_equal(again.plan, estimate.plan)


@pytest.mark.parametrize("backend", [None, noise(0.002, (0.003, 0.007))])
def test_repeats_may_be_mixed_and_weighted(backend):
    matrices = reference.random_ensemble(3, 2, 0, rank=2).density_matrices[[0, 1, 0, 2, 1, 2]]
    a = qs.Ensemble.from_density_matrices(matrices, [0, 1, 2, 0, 3, 0])
    b = clumps(TETRAHEDRON, [1, 3, 1, 2])
    estimate = qs.estimate_wasserstein(a, b, 40_000, backend=backend, test="bell", rng=0)
    assert estimate.value == pytest.approx(reference.wasserstein(a, b), abs=0.04)
    np.testing.assert_allclose(estimate.plan.sum(1), a.weights)
    np.testing.assert_allclose(estimate.plan.sum(0), b.weights)


def test_merged_tallies_add_only_to_their_like():
    a, b = clumps(SIX[:2], 20), clumps(SIX[1:3], 20)
    first, second = (qs.estimate_wasserstein(a, b, 20_000, rng=seed).data for seed in (0, 1))
    assert (first + second).wasserstein().value == pytest.approx(qs.wasserstein(a, b), abs=0.03)
    with pytest.raises(ValueError, match="add up"):
        first + qs.estimate_mmd(a, b, shots=2000, rng=2).data


def test_a_stored_run_that_tested_its_repeats_takes_no_more_shots(tmp_path, monkeypatch):
    a, b = clumps(SIX, 5), clumps(SIX, [7, 3] * 3)
    with monkeypatch.context() as unmerged:
        unmerged.setattr(transport, "with_repeats", lambda side, _: side)
        stored = qs.estimate_wasserstein(a, b, 30_000, store=tmp_path, rng=0)
    resumed = qs.resume(tmp_path)
    assert (resumed.shots, resumed.interval()) == (stored.shots, stored.interval())


def test_circuits_are_alike_only_with_the_same_gates():
    template = QuantumCircuit(2)
    template.ry(Parameter("angle"), 0)
    plain = [template.assign_parameters([angle]) for angle in (0.1, 0.2, 0.1)]
    entangled = plain[0].copy()
    entangled.cz(0, 1)
    ensemble = qs.Ensemble.from_circuits([entangled, *plain, entangled])
    assert first_alike(source_of(ensemble)).tolist() == [0, 1, 2, 1, 0]


def test_a_wide_bracket_prints_a_range_alone():
    a, b = haar(50, 4, 0), haar(60, 4, 1)
    wide = qs.estimate_wasserstein(a, b, 5000, rng=0)
    low, high = wide.interval()
    assert wide.range_only and "±" not in repr(wide) and low <= wide.value <= high
    assert f"from {wide.format(low)} to {wide.format(high)}" in repr(wide)
    assert (wide.to_dict()["range_only"], wide.to_dict()["interval"]) == (True, [low, high])
    narrow = qs.estimate_wasserstein(haar(3, 1, 0), haar(3, 1, 1), 5000, rng=0)
    assert "±" in repr(narrow) and narrow.to_dict()["value"] == narrow.value


def test_the_command_line_prints_that_range_too(cli):
    command = "distance", "haar:50:4", "haar:60:4", "--metric", "wasserstein", "--shots", 5000
    _, table, _ = cli(*command)
    assert "±" not in table and " to " in table
    assert json.loads(cli(*command, "--json")[1])["range_only"] is True


def test_shots_needed_allows_for_the_purities_of_many_mixed_states():
    a, b = haar(100, 1, 0).depolarized(0.2), haar(100, 1, 1).depolarized(0.4)
    shots = qs.shots_needed(a, b, 0.1, metric="wasserstein")
    estimate = qs.estimate_wasserstein(a, b, shots, rng=5)
    assert abs(estimate.value - qs.wasserstein(a, b)) < 0.1 and shots < 200_000
    with pytest.raises(ValueError, match=r"purities.*Allow more"):
        qs.estimate_wasserstein(a, b, 150)


def test_a_fit_finds_the_partners_in_a_shuffled_copy():
    rng = np.random.default_rng(0)
    a = haar(150, 2, rng)
    b = shuffled_copy(a, 0.165, rng)
    estimate = qs.estimate_wasserstein(a, b, 250_000, rng=rng)
    assert abs(estimate.value - qs.wasserstein(a, b)) < 0.05 and estimate.interval()[1] < 0.1


TIES = {
    "six": (SIX, 50, [65, 35] * 3),
    "tetrahedron": (TETRAHEDRON, [30, 25, 3, 2], [4, 6, 20, 40]),
    "basis": (np.eye(4), 18, [32, 4, 26, 10]),
}


@pytest.mark.acceptance
@pytest.mark.parametrize("name", TIES)
@pytest.mark.parametrize("spread", [0, 0.003])
def test_intervals_cover_ties(name, spread):
    centres, first, second = TIES[name]
    a, b = clumps(centres, first, spread, 0), clumps(centres, second, spread, 1)
    backend, truth, shares = Remembered(), qs.wasserstein(a, b), {}
    for access in ("chosen", "random"):
        estimates = [
            qs.estimate_wasserstein(a, b, 10 ** (5 + seed % 4), access, backend=backend, rng=seed)
            for seed in range(40)
        ]
        shares[access] = reference.coverage(estimates, truth)
    print(name, spread, shares)
    assert min(shares.values()) >= 0.92


@pytest.mark.acceptance
def test_rounds_that_a_fit_guides_cover():
    hits = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        a = reference.skewed((lumps, curve, haar)[seed % 3](70, 2, rng), rng, seed % 2)
        b = shuffled_copy(a, 0.1, rng) if seed % 5 < 2 else curve(80, 2, rng)
        estimate = qs.estimate_wasserstein(a, b, 10 ** (5 + seed // 20), rng=rng)
        hits.append(reference.coverage([estimate], qs.wasserstein(a, b)))
    print(np.mean(hits))
    assert np.mean(hits) >= 0.92


@pytest.mark.acceptance
def test_500_states_against_a_close_copy_at_the_default_budget():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        a = haar(500, 2, rng)
        b = shuffled_copy(a, 0.165, rng)
        estimate, truth = qs.estimate_wasserstein(a, b, rng=rng), qs.wasserstein(a, b)
        print(f"{truth:.3f}: {estimate}")
        assert abs(estimate.value - truth) < 0.05 and reference.agrees(estimate, truth)
