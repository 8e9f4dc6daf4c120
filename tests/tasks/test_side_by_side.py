"""Estimates from tests that run side by side, on a chip whose tiles disturb each other."""

import csv
import json

import numpy as np
import pytest
from helpers import reference
from helpers.crowded_chip import CrowdedChip
from helpers.inputs import families, of_mixed_depth, scrambler
from qiskit import qasm3
from qiskit.primitives import BaseSamplerV2
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeMarrakesh

import qswap as qs
from qswap.ensembles import basis, circular, cluster, haar

A, B = cluster(5, rng=1), haar(4, rng=2)
TRUTH = reference.mmd(A, B, 2)


def covers(estimate, truth):
    low, high = estimate.interval()
    return np.mean((low <= truth + 1e-9) & (truth - 1e-9 <= high))


def spoiled(seed, function, *arguments, chip=None, **keywords):
    """Return a chip with one tile ten times worse than stated and one dead, and those two tiles."""
    chip = CrowdedChip(seed, **chip or {})
    tiles = qs.plan(function, *arguments, **keywords, backend=chip, rng=seed).tiles
    bad, dead = (tiles[i] for i in np.random.default_rng(seed).permutation(len(tiles))[:2])
    chip.bad = bad.qubits
    chip.dead = dict.fromkeys(dead.qubits, ("stuck", "random")[seed % 2])
    return chip, bad, dead


@pytest.mark.acceptance
def test_intervals_cover_where_the_raw_value_does_not():
    hits, raw_hits, errors = [], [], []
    for seed in range(12):
        a, b = cluster(5, rng=seed), haar(5, rng=seed + 100)
        call = qs.estimate_mmd, a, b, 2, 300_000
        chip, _, _ = spoiled(seed, *call, test="bell")
        estimate = qs.estimate_mmd(*call[1:], test="bell", backend=chip, rng=seed)
        low, high = estimate.interval()
        hits.append(covers(estimate, reference.mmd(a, b, 2)))
        raw_hits.append(low <= estimate.raw <= high)
        errors.append(estimate.value - reference.mmd(a, b, 2))
    assert sum(hits) >= 10 and sum(raw_hits) <= 1 and abs(np.mean(errors)) < 0.012


@pytest.mark.parametrize("seed", [0, 1])
def test_a_dead_tile_is_named_and_dropped(seed):
    chip, bad, dead = spoiled(seed, qs.estimate_mmd, A, B, 2, 10**6, test="bell")
    estimate = qs.estimate_mmd(A, B, 2, 10**6, test="bell", backend=chip, rng=seed)
    tiles = {tile.qubits: tile for tile in estimate.data.tiles}
    assert tiles[dead.qubits].dropped and abs(tiles[dead.qubits].gain) < 0.2
    assert {q for q, tile in tiles.items() if tile.dropped} <= {dead.qubits, bad.qubits}
    assert str(list(dead.qubits)) in repr(estimate) and "dropped" in repr(estimate)
    kept = np.mean([tile.gain for tile in tiles.values() if not tile.dropped])
    assert estimate.data.calibration.gain[0] == pytest.approx(kept, abs=0.015)
    assert estimate.shots == estimate.data.rounds[0] > 990_000
    assert abs(estimate.value - TRUTH) < 0.02


def test_a_dead_tile_that_cannot_be_spared_biases_nothing():
    a, b = cluster(200, rng=0), circular(200, rng=1)
    call = qs.estimate_mmd, a, b, 1, 400_000
    chip, _, _ = spoiled(3, *call, test="bell", chip={"num_qubits": 14})
    estimate = qs.estimate_mmd(*call[1:], test="bell", backend=chip, rng=3)
    assert "could not be spared" in repr(estimate)
    assert [(t.poor, t.dropped) for t in estimate.data.tiles if t.gain < 0.2] == [(True, False)]
    assert abs(estimate.value - qs.mmd(a, b, 1)) < 0.03 < qs.mmd(a, b, 1) - estimate.raw


def test_later_rounds_keep_their_tiles_and_leave_a_dead_one_out(tmp_path):
    a, b = haar(6, 2, rng=0), haar(6, 2, rng=1)
    shape = {"angle": 0.05, "trajectories": 4}
    chip, _, dead = spoiled(1, qs.estimate_wasserstein, a, b, 300_000, test="bell", chip=shape)
    run = {"test": "bell", "backend": chip, "rng": 1, "store": tmp_path}
    estimate = qs.estimate_wasserstein(a, b, 300_000, **run)
    gains = [each.calibration.gain[0] for each in estimate.data.by_round]
    living = np.mean([tile.gain for tile in estimate.data.tiles if not tile.dropped])
    assert len(gains) == 5 and abs(np.mean(gains[1:]) - living) < 0.06
    assert dead.qubits in [tile.qubits for tile in estimate.data.tiles if tile.dropped]
    assert abs(estimate.value - reference.wasserstein(a, b)) < 0.04
    assert qs.resume(tmp_path, chip).value == estimate.value
    assert qs.status(tmp_path, chip).shots == estimate.shots


def test_single_copies_do_without_a_dead_tile():
    a, b = basis(2), cluster(3, 2, rng=0)
    shape = {"num_qubits": 20, "angle": 0.05, "trajectories": 16}
    chip, _, _ = spoiled(1, qs.tomography.estimate_mmd, a, b, 1, 200_000, chip=shape)
    chip.bad = ()
    estimate = qs.tomography.estimate_mmd(a, b, 1, 200_000, backend=chip, rng=1)
    assert "were dropped" in repr(estimate) and estimate.shots == estimate.data.rounds[0]
    # With the dead tile in, the interval would be ± 0.9.
    assert abs(estimate.value - qs.mmd(a, b, 1)) < 0.07 and estimate.error() < 0.3


@pytest.mark.acceptance
def test_without_twirls_tiles_leave_the_interval_as_narrow():
    a, b = cluster(100, rng=0), haar(100, rng=1)
    run = {"twirl": False, "test": "bell", "backend": "fake_fez"}
    errors = [
        [qs.estimate_mmd(a, b, 1, 50_000, parallel=most, rng=i, **run).error() for i in range(6)]
        for most in (None, 1)
    ]
    assert np.mean(errors[0]) < 2 * np.mean(errors[1])


def test_drift_between_packed_jobs_cancels():
    a, b = cluster(6, rng=0), cluster(6, rng=1, scale=0.1)
    chip = CrowdedChip(1, angle=0, readout=(0.0, 0.08), rows=100)
    estimate = qs.estimate_mmd(a, b, 2, 400_000, backend=chip, test="bell", rng=0)
    assert len(chip.readouts) > 3 and np.ptp(chip.readouts) > 0.04
    assert abs(estimate.value - reference.mmd(a, b, 2)) < 0.02


ROUTES = {
    "cswap": (A, B, {}),
    "no twirl": (A, B, {"twirl": False}),
    "random pairs": (A, B, {"access": "unknown"}),
    "unlike circuits": (of_mixed_depth(3, [1], 0), of_mixed_depth(3, [2], 1), {"test": "bell"}),
    "labels": (qs.Ensemble.projected(scrambler(2, 1, 0), [1]), B, {"test": "bell"}),
    "mixed": (reference.random_ensemble(3, 2, 0, rank=2), B, {"test": "bell"}),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_runs_side_by_side_on_a_fake_device(route):
    a, b, keywords = ROUTES[route]
    estimate = qs.estimate_mmd(a, b, 2, 100_000, backend="fake_fez", rng=0, **keywords)
    assert len(estimate.data.tiles) > 1 and estimate.shots <= 100_000
    assert abs(estimate.value - reference.mmd(a, b, 2)) < 0.06


@pytest.mark.parametrize("qubits", [1, 2])
def test_single_copies_run_side_by_side(qubits):
    a, b = basis(qubits), cluster(3, qubits, rng=0)
    estimate = qs.tomography.estimate_mmd(a, b, 1, 200_000, backend="fake_fez", rng=0)
    assert len(estimate.data.tiles) > 10 and abs(estimate.value - qs.mmd(a, b, 1)) < 0.03
    assert all(abs(tile.gain - tile.stated_gain) < 0.1 for tile in estimate.data.tiles)


def test_each_pair_gets_its_own_bits_back():
    states = basis(2)
    run = {"backend": "fake_fez", "test": "bell", "mitigate": False, "rng": 0}
    result = qs.estimate_overlaps(states, states, 3000, **run)
    assert "nothing checked" in repr(result.data.notes)
    assert len(result.data.tiles) > 5 and abs(result.value - np.eye(4)).max() < 0.15
    bits = result.data.bitstrings(2, 2)
    assert bits.num_shots == 3000 and 1 - 2 * bits.array.mean() == pytest.approx(result.value[2, 2])


def test_tallies_keep_their_tiles_and_add_across_tilings(tmp_path):
    run = {"backend": "fake_fez", "test": "bell", "shots": 10**6}
    packed = qs.estimate_mmd(A, B, rng=0, **run).data
    alone = qs.estimate_mmd(A, B, rng=1, parallel=1, **run).data
    packed.save(tmp_path / "tallies.npz")
    assert qs.load_tallies(tmp_path / "tallies.npz").tiles == packed.tiles
    assert packed.calibration.differs_from(alone.calibration)
    again = qs.estimate_mmd(A, B, rng=2, parallel=1, **run).data
    for total in packed + alone + again, alone + packed + again:
        assert abs(total.mmd(2).value - TRUTH) < 0.01 and total.tiles == packed.tiles


def test_the_check_shows_each_tile():
    chip, _, dead = spoiled(0, qs.check_backend, 1, 200_000, test="bell")
    check = qs.check_backend(1, 200_000, backend=chip, test="bell", rng=0)
    assert check.ok and len(check.tiles) >= 10 and set(dead.qubits) < set(check.qubits)
    (line,) = (each for each in repr(check).splitlines() if each.startswith(f"{dead.name} "))
    assert line.endswith("dropped") and json.dumps(check.to_dict())
    assert qs.plot.tiles(check).figure


def test_a_packed_batch_is_exported_and_read_back(tmp_path):
    run = {"backend": "fake_manila", "test": "bell", "rng": 0}
    one, other = cluster(2, rng=0), haar(2, rng=1)
    batch = qs.prepare(qs.estimate_mmd, one, other, 1, 20_000, **run)
    assert batch.batch.parallel == 2
    assert (
        abs(batch.analyze(SamplerV2(seed=0).run(batch.pubs).result()).value - qs.mmd(one, other, 1))
        < 0.1
    )
    batch.export(tmp_path / "job")
    with open(tmp_path / "job" / "manifest.csv") as manifest:
        files = list(csv.DictReader(manifest))
    circuits = [qasm3.load(str(tmp_path / "job" / each["file"])) for each in files[-3:]]
    assert all(circuit.count_ops()["measure"] == 4 for circuit in circuits)
    results = SamplerV2(seed=1).run(batch.pubs).result()
    rows = [each.join_data().get_counts(row) for each in results for row in range(each.data.size)]
    counts = dict(zip((each["name"] for each in files), rows, strict=True))
    estimate = qs.load_batch(tmp_path / "job").analyze(counts)
    assert abs(estimate.value - qs.mmd(one, other, 1)) < 0.1


def test_a_sampler_of_a_simulator_gets_each_tile_apart():
    class FakeSampler(BaseSamplerV2):
        target = CrowdedChip().machine.target

        def run(self, pubs):
            widths.extend(circuit.num_clbits for circuit, _, _ in pubs)
            return SamplerV2(seed=0).run(pubs)

    widths = []
    estimate = qs.estimate_mmd(A, B, 2, 30_000, backend=FakeSampler(), test="bell", rng=0)
    assert set(widths) == {2} and len(widths) == 2 + len(estimate.data.tiles) > 5
    assert abs(estimate.value - TRUTH) < 0.1


@pytest.mark.parametrize(("fake", "test"), [(FakeFez, "bell"), (FakeMarrakesh, "cswap")])
def test_the_mock_is_posted_what_the_preview_said(ibm, fake, test):
    ibm.use(fake)
    shown = []
    run = {"backend": "ibm_loopback", "test": test, "rng": 0}
    estimate = qs.estimate_mmd(A, B, 2, 10**6, confirm=lambda p: not shown.append(p), **run)
    (preview,) = shown
    assert ibm.shots == preview.executions < 10**6 / 25 and len(ibm.jobs) == preview.jobs
    assert ibm.bill == pytest.approx(preview.seconds, rel=0.02)
    assert abs(estimate.value - TRUTH) < 0.01 and estimate.shots == preview.shots
    with pytest.raises(ValueError, match="another value of parallel"):
        qs.estimate_mmd(A, B, 2, 10**6, store=estimate.data.folder, parallel=2, **run)


@pytest.mark.acceptance
def test_wide_rows_keep_to_ibms_payload(ibm):
    ibm.use(FakeFez)
    ibm.simulate = False
    a, b = haar(300, rng=0), haar(300, rng=1)
    qs.submit(qs.estimate_mmd, a, b, 2, 500_000, backend="ibm_loopback", rng=0)
    assert len(ibm.jobs) > 1
    assert all(job["state"]["status"] != "Failed" for job in ibm.jobs.values())


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("test", "qubits", "chips"), [("bell", 1, 200), ("cswap", 1, 200), ("bell", 2, 100)]
)
def test_intervals_cover(test, qubits, chips):
    hits = {"overlaps": [], "MMD-2": [], "MMD-3": [], "Wasserstein": []}
    for seed in range(chips):
        a, b = families(qubits, seed, large=True)
        shots = [50_000, 200_000, 10**6][seed % 3]
        shape = {"trajectories": 16, "joint": 4}
        chip, _, _ = spoiled(seed, qs.estimate_mmd, a, b, 3, shots, test=test, chip=shape)
        run = {"backend": chip, "test": test, "rng": seed}
        data = qs.estimate_mmd(a, b, 3, shots, **run).data
        if len(a) < 10:
            hits["overlaps"].append(covers(data.overlaps(), reference.overlaps(a, b)))
        for k in 2, 3:
            hits[f"MMD-{k}"].append(covers(data.mmd(k), reference.mmd(a, b, k)))
        if qubits > 1 or seed < chips // 4:
            distance = qs.estimate_wasserstein(a, b, min(shots, 200_000), **run)
            hits["Wasserstein"].append(covers(distance, qs.wasserstein(a, b)))
    rates = {name: float(np.mean(own).round(3)) for name, own in hits.items()}
    print(f"{test}, {qubits} qubits, {chips} chips: {rates}")
    assert min(rates.values()) >= 0.92


@pytest.mark.acceptance
@pytest.mark.parametrize("route", ["copies", "no twirl"])
def test_other_routes_cover(route):
    hits = []
    for seed in range(60):
        qubits = 1 + seed // 2 % 2
        a, b = cluster(4, qubits, seed), haar(4, qubits, seed + 100)
        function, keywords = qs.estimate_mmd, {"twirl": False, "test": "bell"}
        if route == "copies":
            function, keywords = qs.tomography.estimate_mmd, {}
        shape = {"trajectories": 16, "joint": 4}
        chip, _, _ = spoiled(seed, function, a, b, 2, 200_000, chip=shape, **keywords)
        estimate = function(a, b, 2, 200_000, backend=chip, rng=seed, **keywords)
        hits.append(covers(estimate, reference.mmd(a, b, 2)))
    print(f"{route}: covered {np.mean(hits):.0%}")
    assert np.mean(hits) >= 0.92


@pytest.mark.acceptance
@pytest.mark.parametrize("backend", ["fake_fez", "fake_marrakesh"])
@pytest.mark.parametrize(("test", "qubits"), [("bell", 1), ("cswap", 1), ("bell", 2)])
def test_equal_shots_give_nearly_as_narrow_an_interval(backend, test, qubits):
    ratios = {}
    for shots in 10**5, 10**6, 10**7:
        errors = np.zeros(2)
        for seed in range(3):
            a, b = families(qubits, seed, large=True)
            run = {"shots": shots, "backend": backend, "test": test, "rng": seed}
            errors += [qs.estimate_mmd(a, b, parallel=most, **run).error() for most in (None, 1)]
        ratios[shots] = round(float(errors[0] / errors[1]), 3)
    print(f"{backend}, {test}, {qubits} qubits: {ratios}")
    assert max(ratios.values()) <= 1.2


@pytest.mark.acceptance
@pytest.mark.parametrize(("test", "shots"), [("bell", 3 * 10**6), ("cswap", 3 * 10**6)])
def test_a_hundred_states_to_half_a_percent_take_under_forty_seconds(test, shots):
    a, b = cluster(100, rng=1), circular(100, rng=2)
    shown = []
    run = {"backend": "fake_fez", "test": test, "rng": 3}
    estimate = qs.estimate_mmd(a, b, 2, shots, confirm=lambda p: not shown.append(p), **run)
    print(f"{test}: ± {estimate.error():.4f} in {shown[0].seconds:.1f} s")
    assert estimate.error() <= 0.005 and shown[0].seconds <= 40
    assert abs(estimate.value - qs.mmd(a, b)) < 0.008
