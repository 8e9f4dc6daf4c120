"""What a preview foresees of later rounds and of the error, against the mock's bill."""

import pickle
import re

import pytest
from helpers import reference
from helpers.devices import noise
from helpers.ibm_mock import NAME
from helpers.inputs import of_mixed_depth, scrambler
from helpers.rough_device import RoughDevice
from helpers.vendor import Cloud, Vendor

import qswap as qs
from qswap.ensembles import cluster, haar
from qswap.schemes import invented

A, B = cluster(6, rng=0), haar(6, rng=1)
PROJECTED = qs.Ensemble.projected(scrambler(2, 1, 0), [1])


@pytest.mark.parametrize(
    ("function", "keywords", "within"),
    [
        (qs.estimate_mmd, {"shots": 30_000}, 0.15),
        (qs.estimate_wasserstein, {"shots": 40_000}, 0.15),
        (qs.estimate_mmd, {"error": 0.05}, 0.6),
    ],
)
def test_all_rounds_are_foreseen(ibm, function, keywords, within):
    run = {"backend": NAME, "test": "bell", "rng": 0, **keywords}
    cost = qs.plan(function, A, B, **run)
    estimate = function(A, B, **run)
    assert cost.jobs == pytest.approx(len(ibm.jobs), rel=within)
    assert cost.seconds == pytest.approx(ibm.bill, rel=within)
    assert ibm.bill <= sum(ibm.caps) <= cost.max_seconds
    assert 1 / 1.5 < cost.error / estimate.error() < 1.5


def test_the_ceiling_holds_for_rounds_that_cannot_be_foreseen(ibm, monkeypatch):
    run = {"backend": NAME, "test": "bell", "rng": 0, "error": 0.01, "shots": 20_000, "k": 1}
    monkeypatch.setattr(invented, "_MOST_AMPLITUDES", 0)
    cost = qs.plan(qs.estimate_frame_potential, B, **run)
    qs.estimate_frame_potential(B, **run)
    assert cost.error is None and len(ibm.jobs) > 1 and sum(ibm.caps) <= cost.max_seconds


def test_a_fake_backend_is_priced_as_the_real_one(ibm):
    call = qs.estimate_wasserstein, haar(40, rng=0), haar(40, rng=1), 50_000
    real, fake = (qs.plan(*call, backend=name, rng=0) for name in (NAME, "fake_manila"))
    assert fake.jobs == real.jobs <= 5
    assert fake.max_seconds == pytest.approx(real.max_seconds, rel=0.05)


def test_measured_labels_are_foreseen_with_their_bound():
    run = {"shots": 50_000, "backend": "fake_manila", "test": "bell", "rng": 0}
    expected = qs.plan(qs.estimate_mmd, PROJECTED, B, **run).error
    assert 1 / 1.5 < expected / qs.estimate_mmd(PROJECTED, B, **run).error() < 1.5
    with pytest.raises(ValueError, match=r"at any budget.*No shot was taken"):
        qs.estimate_mmd(PROJECTED, B, error=0.03, **run)


@pytest.mark.parametrize("seed", range(3))
def test_the_advised_budget_is_accepted(seed):
    run = {"error": 0.02, "backend": "fake_manila", "rng": seed}
    (note,) = qs.plan(qs.estimate_mmd, A, B, **run).notes
    advised = int(re.search(r"Allow about ([\d,]+)", note)[1].replace(",", ""))
    assert not qs.plan(qs.estimate_mmd, A, B, shots=advised, **run).notes


def test_a_target_out_of_reach_is_refused_before_any_shot(ibm, tmp_path):
    run = {"backend": NAME, "error": 0.005, "store": "run"}
    assert "would be refused" in repr(qs.plan(qs.estimate_mmd, A, B, **run))
    with pytest.raises(ValueError, match=r"Allow about [\d,]+ shots.*No shot was taken"):
        qs.estimate_mmd(A, B, **run)
    mixed = reference.random_ensemble(3, 2, 0, rank=2)
    with pytest.raises(ValueError, match="at any budget"):
        qs.estimate_mmd(mixed, B, shots=10**7, **run)
    assert not ibm.jobs and not (tmp_path / "run" / "run-task.npz").exists()


def test_a_target_on_torino_is_reached_or_refused(cli):
    words = ["distance", "cluster:8:2", "haar:8:2", "--test", "bell", "--seed", 1]
    code, _, err = cli(*words, "--backend", "fake_torino", "--error", 0.02, "--shots", 50_000)
    assert code and "Allow about" in err


def test_the_shots_needed_on_a_device_suffice(cli):
    device = RoughDevice(angle=0.02, readout=(0.015, 0.015), trajectories=64)
    needed = qs.shots_needed(A, B, 0.03, backend=device)
    assert needed == needed.by_test["cswap"].shots > qs.shots_needed(A, B, 0.03)
    for test in ("cswap", "bell", "shadow"):
        need = needed.by_test[test]
        error = qs.estimate_mmd(A, B, 2, need.shots, backend=device, test=test, rng=0).error()
        assert 0.02 < error < 0.035
    assert needed.cheaper != "cswap" and f'"{needed.cheaper}" is cheapest' in repr(
        pickle.loads(pickle.dumps(needed))
    )
    code, out, _ = cli("shots", "cluster:5", "haar:5", "--backend", "fake_manila")
    assert code == 0 and "Cheapest" in out and "s of QPU time" in out
    with pytest.raises(ValueError, match="states no error rates"):
        qs.shots_needed(A, B, 0.03, backend=noise())


def test_a_target_on_a_device_too_noisy_for_any_estimate_is_refused():
    wide = haar(2, 5, rng=0), haar(2, 5, rng=1)
    with pytest.raises(ValueError, match="No shot was taken"):
        qs.estimate_mmd(*wide, 2, 4000, error=0.001, backend="fake_guadalupe", rng=2)


@pytest.mark.acceptance
def test_circuits_of_many_shapes_have_a_budget_and_a_first_stage():
    a, b = of_mixed_depth(4, [1, 2, 3, 4], 0), of_mixed_depth(3, [5, 6, 7], 1)
    device = RoughDevice(depolarizing=0.0005)
    assert qs.shots_needed(a, b, 0.3, backend=device, test="bell") >= 28_000
    cost = qs.plan(qs.estimate_wasserstein, a, a, 10**6, error=0.2, test="bell", backend=device)
    assert cost.calibration_shots > 1900


def test_jobs_stay_few_where_a_job_holds_100_circuits():
    run = {"shots": 100_000, "backend": Vendor(Cloud())}
    assert qs.plan(qs.estimate_mmd, A, B, twirl=False, **run).jobs <= 5
    assert qs.plan(qs.estimate_mmd, A, B, access="random", mitigate=False, **run).jobs <= 10
    states = qs.ensembles.basis(2, [1, 1, 0, 0]), qs.ensembles.basis(2, [1, 0, 1, 1])
    assert qs.plan(qs.tomography.classical_mmd, *states, **run).jobs <= 32
