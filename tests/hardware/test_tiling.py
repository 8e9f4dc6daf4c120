"""Which tiles are chosen, what they cost, and that a packed circuit is its tests."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from helpers.crowded_chip import CrowdedChip
from qiskit_ibm_runtime.fake_provider import FakeFez

import qswap as qs
from qswap.ensembles import cluster, haar
from qswap.execution.connect import connect
from qswap.hardware import compiling
from qswap.hardware.figures import used_qubits
from qswap.schemes.batch import SPARE, Role

device = cache(connect)


def preview(backend, qubits=1, test="bell", shots=10**6, **run):
    a, b = cluster(6, qubits, 1), haar(6, qubits, 2)
    backend = device(backend) if isinstance(backend, str) else backend
    return qs.plan(qs.estimate_mmd, a, b, shots=shots, backend=backend, test=test, rng=0, **run)


@pytest.mark.parametrize(
    "backend", ["fake_fez", pytest.param("fake_marrakesh", marks=pytest.mark.acceptance)]
)
@pytest.mark.parametrize(
    ("qubits", "test", "saving"), [(1, "bell", 30), (1, "cswap", 20), (2, "bell", 15)]
)
def test_ten_million_tests_cost_far_less_time(backend, qubits, test, saving):
    packed = preview(backend, qubits, test, 10**7)
    alone = preview(backend, qubits, test, 10**7, parallel=1)
    assert alone.parallel == 1 and not alone.tiles and alone.executions == alone.shots
    assert 0.999 * 10**7 < min(packed.shots, alone.shots) <= max(packed.shots, alone.shots) <= 10**7
    assert alone.seconds >= saving * packed.seconds and packed.error <= 1.2 * alone.error


@pytest.mark.parametrize("backend", ["fake_fez", "fake_sherbrooke", "fake_miami"])
def test_tiles_are_apart_and_on_working_couplers(backend):
    target = device(backend).machine.target
    tiles = preview(backend, test="cswap").tiles
    distance = target.build_coupling_map().distance
    assert len(tiles) >= 3
    for one, other in combinations(tiles, 2):
        assert min(distance(a, b) for a in one.qubits for b in other.qubits) >= 2
    gains = [tile.stated_gain for tile in tiles]
    assert gains == sorted(gains, reverse=True) and gains[-1] > 0.6


def test_the_cap_the_budget_and_the_qubits_limit_the_tiles():
    assert preview("fake_fez", parallel=7).parallel == 7
    assert preview("fake_fez", shots=4000).parallel == 1
    assert 2 <= preview("fake_fez", shots=20_000).parallel <= 8
    part = preview("fake_fez", qubits=1, shots=10**5, parallel=1000)
    assert 20 <= part.parallel <= 40
    a = haar(3, rng=0)
    kept = qs.plan(qs.estimate_mmd, a, a, backend=device("fake_fez"), qubits=range(30, 70))
    assert kept.parallel > 2 and set(kept.qubits) <= set(range(30, 70))
    with pytest.raises(ValueError, match="parallel"):
        qs.estimate_mmd(a, a, parallel=0)


def test_a_poor_part_of_the_chip_is_left_empty():
    backend = FakeFez()
    for (qubit,), figures in backend.target["measure"].items():
        figures.error = 0.005 if qubit < 60 else 0.035
    tiles = preview(backend).tiles
    on_good_part = [max(tile.qubits) < 60 for tile in tiles]
    assert sum(on_good_part) >= 14 and np.mean(on_good_part) > 0.55


def test_tiles_cost_no_more_compiling(monkeypatch):
    calls = []
    passes = compiling._passes
    monkeypatch.setattr(compiling, "_passes", lambda *given: calls.append(1) or passes(*given))
    preview("fake_fez", test="cswap", parallel=1)
    alone = len(calls)
    assert preview("fake_fez", test="cswap").parallel > 20 and len(calls) == 2 * alone > 0


def test_the_preview_shows_the_tiles():
    shown = preview("fake_fez")
    assert f"{shown.parallel} tests, in {shown.executions:,} executions" in repr(shown)
    assert all(tile.name in repr(shown) for tile in shown.tiles)
    assert shown.to_dict()["tiles"][0]["qubits"] == list(shown.tiles[0].qubits)
    assert set(shown.qubits) == {qubit for tile in shown.tiles for qubit in tile.qubits}


@pytest.mark.parametrize("twirl", [True, False])
def test_every_test_has_one_seat_and_no_pair_is_tied_to_a_tile(twirl):
    a, b = haar(4, rng=0), haar(4, rng=1)
    run = {"backend": CrowdedChip(), "test": "bell", "twirl": twirl, "rng": 0}
    prepared = qs.prepare(qs.estimate_mmd, a, b, shots=400_000, **run)
    sweep = prepared.batch.sweeps[-1]
    seats, tests = sweep.seating.seats, sweep.unpacked.rows
    assert sorted(seats[seats != SPARE]) == list(range(len(tests)))
    assert np.count_nonzero(seats == SPARE) < sweep.parallel and prepared.shots <= 400_000
    assert len(used_qubits(sweep.circuit)) == 2 * sweep.parallel >= 20
    _, tiles = sweep.seating.rows_and_tiles
    for role in Role.IDENTICAL, Role.ORTHOGONAL:
        assert np.ptp(np.bincount(tiles[tests.roles == role], minlength=sweep.parallel)) <= 1
    for entry in range(tests.entries.max() + 1):
        assert (
            np.bincount(tiles[tests.entries == entry]).max() <= np.sum(tests.entries == entry) / 2
        )


def test_a_chip_without_room_gets_the_rows_of_one_test_at_a_time():
    run = {"test": "cswap", "shots": 3 * 10**6}
    assert preview("fake_manila", **run).rows == preview("fake_manila", parallel=1, **run).rows
