"""A paid backend of another vendor: no shot is lost, and none is paid for twice."""

import errno
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import reference
from helpers.devices import Killed, stopping_at_write
from helpers.vendor import Cloud, Forgetful, Vendor
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2

import qswap as qs
from qswap.execution import queue

A, B = qs.ensembles.cluster(2, rng=0), qs.ensembles.haar(2, rng=1)


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(queue, "FIRST_PAUSE", 0.001)
    return Cloud()


def call(backend, function=qs.estimate_mmd, **options):
    defaults = {"shots": 3000, "test": "bell", "mitigate": False, "store": "run"}
    return function(A, B, backend=backend, **defaults | options)


def submit(backend, **options):
    return call(backend, lambda *a, **k: qs.submit(qs.estimate_mmd, *a, **k), **options)


def check(estimate, cloud):
    """The estimate is right, holds every shot that ran, and each job was posted once."""
    assert reference.agrees(estimate, qs.mmd(A, B, 2)) and estimate.stderr < 0.2
    assert 2800 < estimate.shots == cloud.shots <= 3000
    assert len(cloud.tags) == len(set(cloud.tags))
    assert all(job.status.name != "QUEUED" for job in cloud.jobs.values())


def as_the_message_says(error, cloud, store="run"):
    """Look for the tag in the vendor's list of jobs, and tell `resume` what is there."""
    found = [job for job, tag in zip(cloud.jobs, cloud.tags, strict=True) if tag in str(error)]
    ruling = {"job_id": found[0]} if found else {"resubmit": True}
    return qs.resume(store, Vendor(cloud), **ruling)


def test_a_finished_run_is_not_paid_for_again(cloud):
    first = call(Vendor(cloud), store=None)
    with pytest.warns(UserWarning, match="no new shot") as warned:
        assert call(BackendSamplerV2(backend=Vendor(cloud)), store=None).value == first.value
    assert warned[0].filename == __file__
    check(first, cloud)
    fresh = call(Vendor(cloud), store=None, fresh=True)
    assert (first.data + fresh.data).shots == cloud.shots == 2 * first.shots


@pytest.mark.parametrize("after", [pytest.param(False, marks=pytest.mark.acceptance), True])
@pytest.mark.parametrize(
    "error",
    [Killed(), pytest.param(OSError(errno.ENOSPC, "disk full"), marks=pytest.mark.acceptance)],
)
def test_a_stop_at_every_write(cloud, monkeypatch, after, error):
    doubts = 0
    for stop in itertools.count():
        cloud.jobs.clear()
        store = f"run{stop}"
        with stopping_at_write(stop, after, error, monkeypatch):
            try:
                call(Vendor(cloud), store=store)
                break
            except type(error):
                pass
        posted = len(cloud.jobs)
        try:
            estimate = call(Vendor(cloud), store=store)
        except qs.BackendError as doubt:
            assert "may or may not" in str(doubt) and len(cloud.jobs) == posted
            doubts += 1
            estimate = as_the_message_says(doubt, cloud, store)
        check(estimate, cloud)
    # Only a stop between a job's intent and its id leaves a doubt.
    assert stop > 10 and doubts == len(cloud.jobs)


@pytest.mark.parametrize("faults", [["drop"], [None, "drop"], ["refuse"]])
def test_a_lost_reply_stops_the_run_until_the_user_has_looked(cloud, faults):
    cloud.faults = faults.copy()
    with pytest.raises(qs.BackendError, match="may or may not") as stop:
        call(Vendor(cloud))
    assert not hasattr(stop.value, "__notes__")
    posted = len(cloud.jobs)
    for again in (call, lambda backend: qs.resume("run", backend)):
        with pytest.raises(qs.BackendError, match="could pay for it twice"):
            again(Vendor(cloud))
    assert len(cloud.jobs) == posted and qs.status("run").jobs["in doubt"] == 1
    with pytest.raises(qs.BackendError, match="no job job77"):
        qs.resume("run", Vendor(cloud), job_id="job77")
    if faults[0] is None:
        with pytest.raises(ValueError, match="another job of this run"):
            qs.resume("run", Vendor(cloud), job_id="job0")
    check(as_the_message_says(stop.value, cloud), cloud)


def test_submit_returns_at_once_and_cancel_cancels(cloud):
    cloud.hold = True
    submitted = submit(Vendor(cloud))
    assert submitted.jobs == {"queued": len(cloud.jobs)} and submitted.ids == list(cloud.jobs)
    assert qs.status("run").jobs == {"submitted": len(cloud.jobs)}
    with pytest.raises(qs.Pending):
        qs.resume("run", Vendor(cloud), wait=False)
    with pytest.raises(ValueError, match="pass it as backend="):
        qs.cancel("run")
    assert qs.cancel("run", Vendor(cloud)).jobs == {"cancelled": len(cloud.jobs)}
    cloud.hold = False
    with pytest.raises(qs.BackendError, match="was cancelled"):
        qs.resume("run", Vendor(cloud))
    assert cloud.shots == 0
    check(qs.resume("run", Vendor(cloud)), cloud)


@pytest.mark.parametrize(("fault", "reason"), [("fail", "ions were lost"), ("flag", "No ions")])
def test_a_failed_job_is_retried_once_in_each_call(cloud, fault, reason):
    cloud.faults = [fault, fault]
    with pytest.raises(qs.BackendError, match=reason):
        call(Vendor(cloud))
    cloud.faults = [fault]
    estimate = qs.resume("run", Vendor(cloud))
    check(estimate, cloud)
    assert repr(estimate).count("failed") == 3


def test_a_job_that_cannot_be_got_back_is_paid_again_only_if_asked(cloud):
    cloud.hold = True
    backend = Forgetful(cloud)
    assert "no job back" in repr(submit(backend))
    submit(Forgetful(other := Cloud(hold=True)), store="other")
    cloud.hold = other.hold = False
    check(qs.resume("run", backend), cloud)
    with pytest.raises(qs.BackendError, match="no retrieve_job"):
        qs.resume("other", Forgetful(other))
    posted = len(other.jobs)
    assert "abandoned" in repr(qs.resume("other", Forgetful(other), resubmit=True))
    assert len(other.jobs) == 2 * posted


def test_damaged_shots_are_fetched_again(cloud, tmp_path):
    first = call(Vendor(cloud))
    (tmp_path / "run" / "run-bits-0-0.npz").unlink()
    assert qs.resume("run", Vendor(cloud)).value == first.value
    check(first, cloud)


@pytest.mark.parametrize("memory", ["hex", "binary", None])
def test_outcomes_in_each_form(cloud, memory):
    cloud.memory = memory
    a, b = qs.ensembles.haar(2, 2, rng=0), qs.ensembles.haar(2, 2, rng=1)
    run = {"backend": Vendor(cloud), "test": "bell", "mitigate": False, "rng": 0}
    estimate = qs.estimate_overlaps(a, b, 2000, **run)
    assert (abs(estimate.value - qs.overlaps(a, b)) < reference.z_for(4) / np.sqrt(2000)).all()


@pytest.mark.parametrize("memory", ["hex", "binary"])
@pytest.mark.parametrize("function", [qs.measure_circuit, qs.clifford.sample])
def test_bits_stay_in_place_where_unmeasured_ones_are_dropped(cloud, memory, function):
    cloud.memory, cloud.drops_unmeasured = memory, True
    circuit = QuantumCircuit(3, 10)
    circuit.x([0, 2])
    circuit.measure([0, 1, 2], [9, 1, 4])
    assert function(circuit, 20, backend=Vendor(cloud)).get_counts() == {"1000010000": 20}


def test_a_sampler_that_loses_a_reply_in_its_thread_is_not_run_again(cloud):
    cloud.faults = ["drop"]
    sampler = BackendSamplerV2(backend=Vendor(cloud), options={"run_options": {"priority": 1}})
    circuit = qs.swap_test(A, A)
    for _ in range(2):
        with pytest.raises(qs.BackendError, match="may or may not"):
            qs.measure_circuit(circuit, 10, backend=sampler, store="run")
    assert len(cloud.jobs) == 1
    assert qs.resume("run", sampler, resubmit=True).get_counts() == {"0": 10}


def test_a_job_that_the_vendor_has_purged(cloud, monkeypatch):
    monkeypatch.setattr(queue, "LONGEST_PAUSE", 0.001)
    cloud.hold = True
    submit(Vendor(cloud))
    later = Cloud(jobs={f"old{i}": None for i in range(9)})
    with pytest.raises(qs.BackendError, match="no job job") as stop:
        qs.resume("run", Vendor(later))
    assert "resubmit=True" in "".join(stop.value.__notes__) and len(later.jobs) == 9
    assert reference.agrees(qs.resume("run", Vendor(later), resubmit=True), qs.mmd(A, B))


def test_a_prepared_batch_keeps_to_the_vendors_shots(cloud):
    backend = Vendor(cloud)
    backend.configuration = lambda: SimpleNamespace(max_shots=40)
    batch = qs.prepare(qs.estimate_mmd, A, B, shots=10**6, backend=backend, mitigate=False)
    assert {shots for _, _, shots in batch.pubs} == {32}


def test_results_in_another_order_are_sorted_by_name(cloud):
    cloud.reverses = True
    check(call(Vendor(cloud)), cloud)


def test_the_id_of_another_runs_job_is_refused_and_can_be_mended(cloud):
    call(Vendor(cloud), store="other")
    others, cloud.faults = len(cloud.jobs), ["drop"]
    with pytest.raises(qs.BackendError, match="may or may not"):
        call(Vendor(cloud))
    with pytest.raises(qs.BackendError, match="job that was fetched is"):
        qs.resume("run", Vendor(cloud), job_id="job0")
    estimate = qs.resume("run", Vendor(cloud), job_id=f"job{others}")
    assert len(cloud.jobs) == 2 * others and 2 * estimate.shots == cloud.shots


def test_a_lost_record_of_attempts_is_not_paid_again(cloud, tmp_path):
    cloud.hold = True
    submit(Vendor(cloud))
    posted = len(cloud.jobs)
    (tmp_path / "run" / "run-attempts-0-0.npz").unlink()
    with pytest.raises(qs.BackendError, match=r"run-attempts-0-0\.npz is missing"):
        call(Vendor(cloud))
    assert len(cloud.jobs) == posted


def test_jobs_without_an_id_or_a_known_status(cloud):
    class Plain(Forgetful):
        def run(self, circuits, shots, **_):
            job = super().run(circuits, shots)
            return SimpleNamespace(
                job_id=lambda: None, status=lambda: "finished", result=job.result
            )

    check(call(Plain(cloud)), cloud)


def test_one_job_out_of_reach_does_not_keep_the_others_from_being_cancelled(cloud):
    cloud.hold = True
    submit(Vendor(cloud))
    del cloud.jobs["job0"]
    assert qs.cancel("run", Vendor(cloud)).jobs == {"out of reach": 1, "cancelled": len(cloud.jobs)}
