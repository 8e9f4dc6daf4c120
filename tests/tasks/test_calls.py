"""Calls as values: their keywords, their tasks, and their results."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from helpers import ROOT
from helpers.devices import noise
from helpers.inputs import scrambler

import qswap as qs
from qswap.ensembles import basis, cluster, haar
from qswap.tasks.calls import call_of

A, B = cluster(6, rng=0), haar(5, rng=1)
GHZ = qs.clifford.AffineSubspace(["000", "111"]).to_circuit()
MODEL = qs.quddpm.load(ROOT / "circuits" / "cluster_model.npz")
PROJECTED = qs.Ensemble.projected(scrambler(3, 1, 0), [0, 1])
CALLS = {
    "overlaps": partial(qs.estimate_overlaps, A, B, 100),
    "mmd": partial(qs.estimate_mmd, A, B, 2, 4000),
    "balls": partial(qs.estimate_mmd, A, B, 2, 4000, "random", groups=0.01),
    "projected": partial(qs.estimate_frame_potential, PROJECTED, 2, 4000),
    "haar": partial(qs.estimate_haar_distance, A, 2, 4000),
    "wasserstein": partial(qs.estimate_wasserstein, A, B, 4000),
    "plugin": partial(qs.estimate_wasserstein, A, B, 4000, method="plugin"),
    "design": partial(qs.estimate_design, A, 2, 4000),
    "hierarchy": partial(qs.estimate_hierarchy, A, B, 2, 4000, samples=True),
    "two sample": partial(qs.estimate_two_sample, A, B, 2, 4000),
    "check": partial(qs.check_backend, 1, 4000),
    "copies": partial(qs.tomography.estimate_mmd, A, B, 2, 1000),
    "reconstruct": partial(qs.tomography.reconstruct, A, 1000),
    "classical": partial(qs.tomography.classical_mmd, basis(1), basis(1, [1, 3]), 1000),
    "clifford": partial(qs.clifford.sample, GHZ, 100),
    "circuit": partial(qs.measure_circuit, GHZ, 100),
    "model's bits": partial(MODEL.measure, 100),
    "dynamic": partial(MODEL.estimate_mmd, A, 1, 4000),
    "model's states": partial(MODEL.estimate_mmd, A, 2, 2000, size=5),
}


def shown(result):
    if isinstance(result, qs.Ensemble):
        return result.fingerprint
    return result.get_bitstrings() if hasattr(result, "get_bitstrings") else repr(result)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("keyword", "meant"), [("seed", "rng"), ("bakend", "backend")])
def test_an_unknown_keyword_is_refused_with_the_known_ones(name, keyword, meant):
    for use in (lambda f, **k: f(**k), qs.plan, qs.prepare, qs.submit):
        with pytest.raises(TypeError, match=f"'{keyword}'. Did you mean {meant}.*store, fresh"):
            use(CALLS[name], **{keyword: 1})


@pytest.mark.parametrize("name", CALLS)
def test_every_call_is_priced_stored_resumed_and_pickled(name, tmp_path):
    backend = noise()
    cost = qs.plan(CALLS[name], backend=backend, rng=1, store=tmp_path)
    assert not list(tmp_path.iterdir())
    result = CALLS[name](backend=backend, rng=1, store=tmp_path)
    status = qs.status(tmp_path)
    assert status.finished and cost.shots <= status.shots <= cost.shots + cost.later_shots
    assert shown(pickle.loads(pickle.dumps(result))) == shown(result)
    again = CALLS[name](backend=backend, rng=1, store=tmp_path)
    assert shown(qs.resume(tmp_path, backend)) == shown(again)
    assert shown(again)[:60] == shown(result)[:60]


@pytest.mark.parametrize("name", CALLS)
def test_every_call_is_prepared_saved_and_analyzed(name, tmp_path):
    from qiskit_aer.primitives import SamplerV2

    batch = qs.prepare(CALLS[name], rng=1)
    batch.save(tmp_path / "b.npz")
    result = SamplerV2(seed=2).run(batch.pubs).result()
    found = batch.analyze(result)
    assert type(found) is type(CALLS[name](rng=1))
    assert shown(qs.load_batch(tmp_path / "b.npz").analyze(result)) == shown(found)
    assert getattr(found, "shots", batch.shots) == batch.shots


def test_tasks_are_frozen_hashable_values():
    def task(b, **options):
        return call_of(qs.estimate_mmd, (A, b), options).task

    same = {task(B), task(haar(5, rng=1), k=2.0, shots=100_000, backend="aer", rng=4)}
    assert len(same) == 1 and not same & {task(A), task(B, k=3), task(B, test="bell")}
    assert pickle.loads(pickle.dumps(task(B))) in same
    with pytest.raises(AttributeError):
        task(B).k = 3


def test_a_wasserstein_estimate_arrives_from_a_process_pool():
    call = partial(CALLS["wasserstein"], backend="aer", rng=0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        arrived = pool.submit(call).result()
    local = call()
    assert arrived.interval(0.99) == local.interval(0.99)
    assert arrived.data.circuit(1, 2) == local.data.circuit(1, 2)


def test_errors_pickle_with_what_they_keep():
    with pytest.raises(qs.NoiseError) as stop:
        qs.estimate_mmd(A, B, 2, 5000, backend=noise(0.6), rng=0)
    copy = pickle.loads(pickle.dumps(stop.value))
    assert (str(copy), copy.data.shots) == (str(stop.value), stop.value.data.shots)
    pending = pickle.loads(pickle.dumps(qs.Pending(Path("run"))))
    assert pending.folder == Path("run") and str(pending).endswith("qswap resume run")


def test_only_qswaps_own_functions_have_a_plan():
    with pytest.raises(ValueError, match="mmd is not one of qswap's functions that run circuits"):
        qs.plan(qs.mmd, A, B)
    with pytest.raises(ValueError, match="no queue"):
        qs.submit(qs.estimate_mmd, A, B, backend="aer")
