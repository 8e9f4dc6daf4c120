"""The real client against a mock of IBM's service: no shot is lost, and none is paid for twice."""

import errno
import io
import itertools
import json
import math
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
from helpers import reference
from helpers.devices import Killed, stopping_at_write
from helpers.ibm_mock import NAME, TOKEN
from qiskit_ibm_runtime import Batch, QiskitRuntimeService, Sampler

import qswap as qs
from qswap.execution import ibm as client
from qswap.execution import queue

A, B = qs.ensembles.cluster(3, rng=0), qs.ensembles.haar(3, rng=1)


def call(function=qs.estimate_mmd, **options):
    return function(A, B, **{"k": 2, "shots": 6000, "backend": NAME, "store": "run"} | options)


def check(estimate, ibm, posts=0):
    """The estimate is right, holds every shot that ran, and each job was posted once."""
    assert reference.agrees(estimate, qs.mmd(A, B, 2)) and estimate.stderr < 0.2
    assert 5500 < estimate.shots == ibm.shots <= 6000
    assert len(ibm.tags) == len(set(ibm.tags)) + posts
    assert TOKEN not in repr(estimate)


def test_a_finished_run_is_not_paid_for_again(ibm):
    first = call(store=None)
    check(first, ibm)
    assert len(ibm.jobs) <= 3 and all(60 < job["cost"] < 100 for job in ibm.jobs.values())
    with pytest.warns(UserWarning, match="no new shot"):
        again = call(store=None)
    check(again, ibm)
    assert again.value == first.value == qs.resume(first.data.folder).value
    fresh = call(store=None, fresh=True)
    assert (first.data + fresh.data).shots == ibm.shots == 2 * first.shots


@pytest.mark.parametrize("after", [pytest.param(False, marks=pytest.mark.acceptance), True])
@pytest.mark.parametrize(
    "error",
    [Killed(), pytest.param(OSError(errno.ENOSPC, "disk full"), marks=pytest.mark.acceptance)],
)
def test_a_stop_at_every_write(ibm, monkeypatch, after, error):
    backend = QiskitRuntimeService().backend(NAME)
    for stop in itertools.count():
        ibm.jobs.clear()
        with stopping_at_write(stop, after, error, monkeypatch):
            try:
                call(store=f"run{stop}", backend=backend)
                break
            except type(error):
                pass
        check(call(store=f"run{stop}", backend=backend), ibm)
    assert stop > 8


@pytest.mark.parametrize(("faults", "twins"), [(["drop"], 0), ([504, 504], 2), (["fail"], 0)])
def test_faults_that_need_no_resuming(ibm, faults, twins):
    ibm.faults, ibm.outages = faults.copy(), 3 * (faults == ["fail"])
    estimate = call()
    check(estimate, ibm, twins)
    states = [job["state"]["status"] for job in ibm.jobs.values()]
    assert states.count("Cancelled") == twins
    assert ("failed" in repr(estimate)) == ("Failed" in states) == (faults == ["fail"])


@pytest.mark.parametrize("faults", [[429] * 11, ["fail"] * 6])
def test_faults_that_stop_the_run(ibm, faults):
    ibm.faults = faults.copy()
    with pytest.raises(qs.BackendError) as stop:
        call()
    shown = "".join(traceback.format_exception(stop.value))
    assert "qswap resume run" in shown and TOKEN not in shown and ibm.jwt not in shown
    ibm.faults.clear()
    check(qs.resume("run"), ibm)


def test_a_job_that_is_listed_late_is_not_posted_again(ibm, monkeypatch):
    ibm.faults, ibm.listing = ["drop"], False
    with pytest.raises(qs.BackendError):
        call()
    ibm.outages = 1
    with pytest.raises(qs.BackendError, match="look up"):
        call()
    monkeypatch.setattr(queue.time, "sleep", lambda _: setattr(ibm, "listing", True))
    check(call(), ibm)


def test_jobs_stay_out_of_an_expired_batch(ibm):
    backend = QiskitRuntimeService().backend(NAME)
    with Batch(backend):
        check(call(backend=backend), ibm)
    assert ibm.sessions == 1


def test_a_second_process_is_turned_away(ibm):
    ibm.hold = True
    call(lambda *a, **k: qs.submit(qs.estimate_mmd, *a, **k))
    holding = (
        "import filelock; f = filelock.FileLock('run/run.lock'); f.acquire(); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", holding], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(qs.BackendError, match="Another process"):
            call()
        assert qs.status("run").jobs == {"queued": len(ibm.jobs)}
        other.kill()
    ibm.hold = False
    check(call(), ibm)


def test_jobs_keep_within_the_limits(ibm, monkeypatch):
    monkeypatch.setattr(client, "MAX_EXECUTIONS", 1000)
    check(call(), ibm)
    assert max(job["shots"] for job in ibm.jobs.values()) <= 1000


def test_the_command_line_asks_submits_cancels_and_resumes(ibm, cli, monkeypatch):
    words = ["haar:3", "cluster:3", "--backend", NAME, "--shots", 6000, "--json"]
    plan = json.loads(cli("plan", *words)[1])
    assert plan["paid"] and plan["pairs"] == 15 and 3 < plan["seconds"] < 10
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    code, _, err = cli("distance", *words)
    assert code == 1 and "QPU time" in err and not ibm.jobs and not Path("home").exists()
    ibm.hold = True
    folder = json.loads(cli("distance", *words, "--yes", "--no-wait")[1])["pending"]
    assert cli("distance", *words, "--no-wait")[0] == 0 and len(ibm.jobs) == plan["jobs"]
    assert "queued" in cli("status", folder)[1]
    assert "cancelled" in cli("cancel", folder)[1]
    ibm.hold = False
    assert "was cancelled" in cli("resume", folder)[2]
    assert "--yes" in cli("resume", folder)[2] and ibm.shots == 0
    result = json.loads(cli("resume", folder, "--yes", "--json")[1])
    assert result["shots"] == plan["shots"] == ibm.shots


def test_no_other_address_can_be_reached(ibm):
    import socket

    with pytest.raises(AssertionError, match="off limits"):
        socket.getaddrinfo("localhost", ibm.server_port)


def test_the_users_own_sampler_keeps_its_batch_and_its_options(ibm):
    ibm.batches_expire, ibm.faults = False, ["drop"]
    backend = QiskitRuntimeService().backend(NAME)
    with Batch(backend) as batch:
        sampler = Sampler(batch, {"environment": {"job_tags": ["mine"]}})
        sampler.options.execution.rep_delay = 3e-4
        check(call(backend=sampler), ibm)
    assert {(job["session_id"], job["tags"][0]) for job in ibm.jobs.values()} == {("batch", "mine")}
    assert {job["params"]["options"]["rep_delay"] for job in ibm.jobs.values()} == {3e-4}
    assert sampler.options.environment.job_tags == ["mine"] and qs.status("run").finished
    with pytest.raises(ValueError, match="another backend"):
        call()


def test_a_sampler_with_default_options_is_the_same_run_as_the_name(ibm):
    ibm.hold = True
    sampler = Sampler(QiskitRuntimeService().backend(NAME))
    folder = qs.submit(qs.estimate_mmd, A, B, shots=6000, backend=sampler).folder
    ibm.hold = False
    check(qs.resume(folder), ibm)


def test_a_prepared_batch_is_one_job_of_the_real_client(ibm, monkeypatch):
    backend = QiskitRuntimeService().backend(NAME)
    batch = qs.prepare(qs.estimate_mmd, A, B, shots=6000, backend=backend, rng=0)
    assert not ibm.jobs
    job = Sampler(backend).run(batch.pubs)
    check(batch.analyze(job.result(poll_interval=0.01)), ibm)
    monkeypatch.setattr(client, "MAX_EXECUTIONS", 5000)
    with pytest.raises(ValueError, match="limits of one job"):
        qs.prepare(qs.estimate_mmd, A, B, shots=6000, backend=backend)


def test_twirling_on_the_users_sampler_takes_no_extra_shot(ibm):
    ibm.hold = True
    options = {"twirling": {"enable_measure": True}}
    sampler = Sampler(QiskitRuntimeService().backend(NAME), options)
    status = qs.submit(qs.estimate_mmd, A, B, 2, 6000, "random", backend=sampler)
    programs = [job["params"]["quantum_program"] for job in ibm.jobs.values()]
    posted = sum(p["shots"] * math.prod(item["shape"]) for p in programs for item in p["items"])
    assert posted == status.planned_shots <= 6000
    assert sampler.options.twirling.num_randomizations == "auto"


def test_a_damaged_old_folder_blocks_no_other_run(ibm):
    (old := Path("home/runs/0123456789abcdef-1")).mkdir(parents=True)
    (old / "run-task.npz").write_bytes(b"PK")
    with pytest.warns(UserWarning, match="passed over"):
        check(call(store=None), ibm)
