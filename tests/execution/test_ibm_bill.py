"""The rate limit, overtime, the allowance and the bill, with the real client against the mock."""

import io
import json
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import reference
from helpers.ibm_mock import CRN, NAME, OTHER_CRN, TOKEN, ended
from qiskit import QuantumCircuit
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.fake_provider import FakeFez

import qswap as qs
from qswap.execution import forecast, ibm_options
from qswap.execution import ibm as client
from qswap.hardware.pricing import most_billed_later

A, B = qs.ensembles.cluster(3, rng=0), qs.ensembles.haar(3, rng=1)
# Wasserstein takes several rounds for these.
MANY = qs.ensembles.haar(12, rng=0), qs.ensembles.haar(12, rng=1)
FLIP = QuantumCircuit(1, 1)
FLIP.x(0)
FLIP.measure(0, 0)
RUN = {"backend": NAME, "store": "run"}


def flip(shots=100, **run):
    return qs.measure_circuit(FLIP, shots, **RUN | run)


def leave_in_the_queue(ibm, shots=100):
    ibm.hold = True
    qs.submit(qs.measure_circuit, FLIP, shots, **RUN)
    ibm.hold = False


def agreeing(seen):
    """Return a `confirm` that keeps what it is shown."""
    return lambda cost: seen.append(cost) or True


@pytest.fixture
def small_jobs(monkeypatch):
    """Each 100 shots make a job."""
    monkeypatch.setattr(client, "MAX_EXECUTIONS", 100)


@pytest.mark.acceptance
def test_the_sixth_submission_waits_for_its_turn(ibm, small_jobs):
    assert flip(1200).get_counts() == {"1": 1200}
    assert ibm.turned_away and ibm.clock.slept > 100
    assert len(ibm.jobs) == len(set(ibm.tags)) == 12


def test_a_submission_that_is_turned_away_needs_no_job_list(ibm):
    ibm.faults, ibm.broken = [429, 429], {"list"}
    assert flip().get_counts() == {"1": 100} and len(ibm.jobs) == 1


def test_a_429_after_a_server_error_may_hide_a_job(ibm):
    ibm.faults = [504, 429]
    assert flip().get_counts() == {"1": 100}
    assert ibm.turned_away == 1 and len(ibm.jobs) == 1


def test_a_known_job_is_seen_fetched_and_cancelled_without_the_job_list(ibm):
    ibm.hold, ibm.broken = True, {"list"}
    for store in ("kept", "cancelled"):
        qs.submit(qs.measure_circuit, FLIP, 100, backend=NAME, store=store)
    assert qs.status("kept").jobs == {"queued": 1}
    assert qs.cancel("cancelled").jobs == {"cancelled": 1}
    ibm.hold = False
    assert qs.resume("kept").get_counts() == {"1": 100} and len(ibm.jobs) == 2


@pytest.mark.parametrize("code", [1304, 1305])
@pytest.mark.parametrize("status", ["Failed", "Cancelled"])
def test_overtime_stops_the_run_until_a_higher_cap_is_agreed(ibm, status, code):
    ibm.faults = [ended(status, code)]
    for attempt in (lambda: flip(confirm=lambda _: True), flip, lambda: qs.resume("run")):
        with pytest.raises(qs.BackendError, match=r"ran too long.*resubmit=True.*--resubmit"):
            attempt()
    with pytest.raises(qs.BackendError, match="declined"):
        qs.resume("run", confirm=lambda _: False)
    (cap,) = ibm.caps
    seen = []
    assert qs.resume("run", confirm=agreeing(seen)).get_counts() == {"1": 100}
    assert ibm.caps == [cap, 2 * cap] and [cost.max_seconds for cost in seen] == [2 * cap]
    assert "ran too long" in repr(seen[0])


def test_overtime_is_known_without_the_job_list(ibm):
    ibm.faults, ibm.broken = [ended("Cancelled", 1305)], {"list"}
    with pytest.raises(qs.BackendError, match="ran too long"):
        flip()
    qs.resume("run", resubmit=True)
    assert ibm.caps[1:] == [2 * ibm.caps[0]]


def test_each_consent_doubles_the_cap_once(ibm):
    ibm.slowdown = 100
    leave_in_the_queue(ibm)
    with pytest.raises(qs.BackendError, match="ran too long"):
        qs.resume("run", resubmit=True)
    assert qs.resume("run", resubmit=True).get_counts() == {"1": 100}
    cap = ibm.caps[0]
    assert ibm.caps == [cap, 2 * cap, 4 * cap]
    assert qs.status("run").usage == pytest.approx(ibm.bill) and ibm.bill > 3 * cap


def test_the_cap_stays_within_ibms_limit(ibm, monkeypatch):
    monkeypatch.setattr(ibm_options, "MAX_SECONDS", 100)
    ibm.slowdown = 100
    with pytest.raises(qs.BackendError, match="with a cap of 100 s"):
        flip()
    for _ in range(2):
        with pytest.raises(qs.BackendError, match="No cap can be higher"):
            qs.resume("run", resubmit=True)
    assert ibm.caps[1:] == [100]


def test_after_overtime_no_more_is_posted_and_what_was_is_kept(ibm, small_jobs):
    ibm.faults = [None, ended("Cancelled", 1305)]
    with pytest.raises(qs.BackendError, match="ran too long"):
        flip(300)
    assert qs.status("run").jobs == {"saved": 1, "overtime": 1, "not submitted": 1}
    seen = []
    assert qs.resume("run", confirm=agreeing(seen)).get_counts() == {"1": 300}
    cap = ibm.caps[0]
    assert ibm.caps == [cap, cap, 2 * cap, cap] and [c.max_seconds for c in seen] == [3 * cap]


def test_leave_to_raise_a_cap_gives_up_no_other_job(ibm, small_jobs):
    leave_in_the_queue(ibm, 200)
    ibm.jobs["job0"]["state"] = ended("Cancelled", 1305)
    ibm.broken = {"job1"}
    with pytest.raises(qs.BackendError, match="job1"):
        qs.resume("run", resubmit=True)
    assert len(ibm.jobs) == 3


def test_overtime_at_the_command_line(ibm, cli, monkeypatch):
    ibm.faults = [ended("Cancelled", 1305)]
    words = ["sample", "brickwork:2:1", "--backend", NAME, "--store", "run", "--yes"]
    for command in (words, words, ["resume", "run", "--yes"]):
        code, _, err = cli(*command)
        assert code == 1 and "qswap resume run --resubmit" in err
    (cap,) = ibm.caps
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert f"Billed at most     {2 * cap} s" in cli("resume", "run")[2] and ibm.caps == [cap]
    assert cli("resume", "run", "--yes", "--resubmit")[0] == 0 and ibm.caps == [cap, 2 * cap]


@pytest.mark.parametrize("store", [None, "run"])
def test_a_run_beyond_the_allowance_is_refused(ibm, store):
    ibm.allowances[CRN] = 10
    run = {"shots": 10**6, "backend": NAME, "store": store}
    cost = qs.plan(qs.estimate_mmd, A, B, **run)
    assert (cost.instance, cost.allowance, cost.fits) == ("open", 10, False) and cost.seconds > 250
    assert "does not fit" in repr(cost) and CRN not in repr(cost) + json.dumps(cost.to_dict())
    with pytest.raises(qs.BackendError, match="open has 10 s left") as refusal:
        qs.estimate_mmd(A, B, **run, confirm=lambda _: True)
    assert not hasattr(refusal.value, "__notes__")
    assert not ibm.jobs and not list(Path().iterdir())


def test_later_rounds_count_against_the_allowance(ibm):
    cost = qs.plan(qs.estimate_wasserstein, *MANY, 200_000, backend=NAME, rng=0)
    assert cost.later_shots > cost.shots / 2
    ibm.allowances[CRN] = 0.9 * cost.seconds
    with pytest.raises(qs.BackendError, match="allowance"):
        qs.estimate_wasserstein(*MANY, 200_000, backend=NAME, rng=0)
    assert not ibm.jobs


def test_the_allowance_falls_with_the_bill_and_stops_no_fetch(ibm):
    ibm.allowances[CRN] = 3
    leave_in_the_queue(ibm)
    assert [qs.status("run").jobs for _ in range(2)][-1] == {"done": 1}
    cost = qs.plan(qs.measure_circuit, FLIP, 100, backend=NAME)
    assert cost.allowance == pytest.approx(3 - ibm.bill) and not cost.fits
    assert qs.resume("run").get_counts() == {"1": 100}


@pytest.mark.parametrize(("allowance", "broken"), [(None, set()), (600, {"usage"})])
def test_an_unlimited_or_unreadable_allowance_stops_nothing(ibm, allowance, broken):
    ibm.allowances[CRN], ibm.broken = allowance, broken
    seen = []
    assert flip(confirm=agreeing(seen)).get_counts() == {"1": 100}
    assert (seen[0].instance, seen[0].allowance, seen[0].fits) == ("open", None, True)


def test_the_allowance_is_that_of_the_backends_own_instance(ibm, monkeypatch):
    ibm.allowances = {CRN: 600, OTHER_CRN: 1}
    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    service = QiskitRuntimeService(channel="ibm_quantum_platform", token=TOKEN)
    poor = service.backend(NAME, instance=OTHER_CRN)
    service.backend(NAME, instance=CRN)
    cost = qs.plan(qs.measure_circuit, FLIP, 100, backend=poor)
    assert (cost.instance, cost.allowance, service.active_instance()) == ("group", 1, CRN)


@pytest.mark.parametrize(
    ("shots", "options"),
    [
        (20_000, None),
        (3 * 10**6, None),
        (3 * 10**6, {"rep_delay": 0}),
        (3 * 10**6, {"rep_delay": 0, "init_qubits": False}),
    ],
)
@pytest.mark.parametrize("on_fez", [False, True])
def test_the_preview_matches_the_bill(ibm, shots, options, on_fez):
    ibm.simulate = False
    if on_fez:
        ibm.use(FakeFez)
    seen = []
    run = {"test": "bell", "options": options, "confirm": agreeing(seen)}
    qs.submit(qs.estimate_mmd, A, B, 2, shots, **RUN, **run)
    billed = qs.status("run").usage
    (cost,) = seen
    assert cost.jobs == len(ibm.jobs) and cost.executions == ibm.shots
    assert cost.seconds == pytest.approx(ibm.bill, rel=0.15) and billed == pytest.approx(ibm.bill)
    assert ibm.bill <= cost.max_seconds == sum(ibm.caps)


def test_a_later_round_that_could_pass_the_ceiling_is_asked_for(ibm, monkeypatch):
    run = {"shots": 20_000, "backend": NAME, "mitigate": False, "test": "bell", "rng": 0}
    monkeypatch.setattr(forecast, "most_billed_later", lambda *_: 0.0)
    ibm.accounting = False
    answers = iter([True, False])
    with pytest.raises(qs.BackendError, match="nothing more"):
        qs.estimate_wasserstein(*MANY, **run, confirm=lambda _: next(answers))
    monkeypatch.setattr(forecast, "most_billed_later", most_billed_later)
    seen = []
    qs.estimate_wasserstein(*MANY, **run, store="run", confirm=agreeing(seen))
    assert len(seen) == 1 and Path("run/run-plan-1.npz").exists()


def test_the_expected_error_is_printed():
    cost = qs.plan(qs.estimate_mmd, A, B)
    assert "± 0.012" in repr(replace(cost, error=0.0123))
    assert "±" not in repr(replace(cost, error=None))


def test_usage_is_recorded_and_shown(ibm, cli, monkeypatch):
    estimate = qs.estimate_mmd(A, B, shots=6000, **RUN)
    assert reference.agrees(estimate, qs.mmd(A, B)) and f"{ibm.bill:.1f} s" in repr(estimate)
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    assert f"QPU time billed: {ibm.bill:.1f} s\n" in cli("status", "run")[1]
    assert json.loads(cli("status", "run", "--json")[1])["usage"] == pytest.approx(ibm.bill)


@pytest.mark.parametrize(("accounting", "broken"), [(False, set()), (True, {"metrics"})])
def test_usage_that_comes_late_loses_no_shot(ibm, monkeypatch, accounting, broken):
    ibm.accounting, ibm.broken = accounting, broken
    assert flip().get_counts() == {"1": 100}
    assert (qs.status("run").usage, qs.status("run").uncounted_jobs) == (None, 1)
    ibm.accounting, ibm.broken = True, set()
    with monkeypatch.context() as signed_out:
        signed_out.delenv("QISKIT_IBM_TOKEN")
        assert qs.status("run").finished
    assert qs.status("run").usage == ibm.bill > 0
    qs.resume("run")
    ibm.broken = {"metrics"}
    assert (qs.status("run").usage, qs.status("run").uncounted_jobs) == (ibm.bill, 0)


def test_a_pilot_is_previewed_and_paid_for_once_across_a_stop(ibm):
    a = qs.ensembles.haar(12, rng=0)
    b = qs.Ensemble(a.states, range(10, 22))
    call = {"shots": 200_000, "test": "bell", "parallel": 1, "rng": 0, **RUN}
    cost = qs.plan(qs.estimate_mmd, a, b, **call)
    ibm.hold = True
    qs.submit(qs.estimate_mmd, a, b, **call)
    ibm.hold = False
    assert len(ibm.jobs) == 1 and not qs.status("run").finished
    estimate = qs.resume("run")
    assert estimate.method == "references" and reference.agrees(estimate, qs.mmd(a, b))
    assert (len(ibm.jobs), ibm.shots) == (cost.jobs, estimate.shots)
    assert estimate.shots <= cost.shots + cost.later_shots <= 200_000
    assert qs.estimate_mmd(a, b, **call).value == estimate.value and len(ibm.jobs) == 2
