"""`options` and `qubits` reach the device or are refused, and belong to the run."""

import json

import numpy as np
import pytest
from helpers.ibm_mock import NAME
from helpers.vendor import Cloud, Opaque, Vendor
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import QiskitRuntimeService, Sampler
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.options_models import SamplerOptions

import qswap as qs
from qswap.execution import device as devices
from qswap.execution.connect import connect

A, B = qs.ensembles.cluster(2, rng=0), qs.ensembles.haar(2, rng=1)
FLIP = QuantumCircuit(1, 1)
FLIP.x(0)
FLIP.measure(0, 0)


def posted(ibm, name):
    return [job["params"]["options"][name] for job in ibm.jobs.values()]


@pytest.fixture
def compiled_for(monkeypatch):
    """The machine's qubits at each compilation."""
    seen = []
    compile_sweep = devices.Destination.compile

    def spy(self, sweep):
        seen.append(self.machine.qubits)
        return compile_sweep(self, sweep)

    monkeypatch.setattr(devices.Destination, "compile", spy)
    return seen


def test_options_reach_ibm_in_any_form_and_name_the_run(ibm):
    ibm.hold = True

    def folder(**run):
        return qs.submit(qs.measure_circuit, FLIP, 10, backend=NAME, **run).folder

    nested = {"execution": {"rep_delay": 1e-4, "init_qubits": False}}
    forms = [nested, nested["execution"], SamplerOptions(**nested)]
    (same,) = {folder(options=form) for form in forms}
    assert (posted(ibm, "rep_delay"), posted(ibm, "init_qubits")) == ([1e-4], [False])
    assert folder() == folder(options={}, qubits=None) != same
    assert folder(qubits=[1, 0]) == folder(qubits=np.arange(2)) != folder(qubits=[0, 2])
    assert len(ibm.jobs) == 4


def test_resume_restores_them_and_other_ones_are_refused(ibm, compiled_for):
    run = {"backend": NAME, "store": "run", "shots": 20_000, "test": "bell", "mitigate": False}
    settings = {"options": {"rep_delay": 1e-4, "max_execution_time": 50}, "qubits": [2, 3, 4]}
    a, b = qs.ensembles.haar(12, rng=0), qs.ensembles.haar(12, rng=1)
    ibm.hold = True
    qs.submit(qs.estimate_wasserstein, a, b, **run, **settings)
    ibm.hold = False
    first_round = len(ibm.jobs)
    for name in settings:
        with pytest.raises(ValueError, match=f"another .*{name}"):
            qs.estimate_wasserstein(a, b, **run, **settings | {name: None})
    qs.resume("run")
    assert len(ibm.jobs) > first_round and set(compiled_for) == {(2, 3, 4)}
    assert set(posted(ibm, "rep_delay")) == {1e-4} and set(ibm.caps) == {50}


def test_options_lie_over_a_samplers_own_and_leave_it_unchanged(ibm):
    sampler = Sampler(QiskitRuntimeService().backend(NAME), {"execution": {"init_qubits": False}})
    options = {"rep_delay": 1e-4, "dynamical_decoupling": {"enable": True}}
    qs.measure_circuit(FLIP, 10, backend=sampler, options=options)
    assert (posted(ibm, "rep_delay"), posted(ibm, "init_qubits")) == ([1e-4], [False])
    echoed = ibm.jobs["job0"]["params"]["quantum_program"]["passthrough_data"]
    assert echoed["post_processor"]["options"]["dynamical_decoupling"]["enable"]
    assert sampler.options.execution.rep_delay is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rep_delay": 5}, "from 0 to 0.0005 s"),
        ({"rep_delay": float("nan")}, "from 0 to"),
        ({"rep_dealy": 1e-4}, "no option rep_dealy.*rep_delay"),
        ({"execution": {"delay": 1}}, r"no option execution\.delay"),
        ({"dynamical_decoupling": {"sequence_type": "XYZ"}}, "sequence_type cannot be 'XYZ'"),
        ({"rep_delay": 1e-4, "execution": {"rep_delay": 2e-4}}, "both plainly"),
        ({"max_execution_time": 10**6}, "at most 10,800"),
        ({"execution": {"meas_type": "kerneled"}}, "needs bits"),
        ({"default_shots": 10}, "function's own shots"),
        ({"experimental": {"api_key": "x"}}, "cannot hold api_key"),
        ({"rep_delay": object()}, "as JSON"),
        ("rep_delay", "must be a dict"),
    ],
)
def test_bad_options_are_refused_at_once_on_real_and_fake_devices(ibm, options, message, tmp_path):
    for backend in (NAME, "fake_manila"):
        with pytest.raises(ValueError, match=message):
            qs.measure_circuit(FLIP, 10, backend=backend, options=options, store="run")
    assert not ibm.jobs and not (tmp_path / "run").exists()


def test_decoupling_is_refused_with_control_flow(ibm):
    circuit = FLIP.copy()
    with circuit.if_test((circuit.clbits[0], 1)):
        circuit.x(0)
    for backend in (NAME, "fake_manila"):
        with pytest.raises(ValueError, match="control flow"):
            qs.measure_circuit(circuit, 10, backend=backend, options={"dynamical_decoupling": True})
    assert not ibm.jobs


@pytest.mark.parametrize(
    "make",
    [
        lambda: "fake_manila",
        FakeManilaV2,
        lambda: Sampler(FakeManilaV2()),
        lambda: connect("fake_manila"),
    ],
)
def test_a_rehearsal_prices_the_options_and_says_that_they_change_no_shot(make):
    backend = make()
    quick = qs.plan(qs.measure_circuit, FLIP, 10**5, backend=backend, options={"rep_delay": 5e-5})
    usual = qs.plan(qs.measure_circuit, FLIP, 10**5, backend=backend)
    assert usual.seconds - quick.seconds == pytest.approx(10**5 * (250e-6 - 50e-6))
    assert quick.seconds < quick.max_seconds < usual.max_seconds and len(quick.qubits) == 1
    assert "change" in repr(quick) and not usual.notes


def test_a_rehearsed_result_says_so_too():
    run = {"shots": 3000, "backend": "fake_manila", "test": "bell", "mitigate": False}
    assert "change no shot" in repr(qs.estimate_mmd(A, B, **run, options={"rep_delay": 1e-4}))


def test_a_cap_below_the_estimate_is_pointed_out():
    options = {"max_execution_time": 1}
    cost = qs.plan(qs.measure_circuit, FLIP, 100, backend="fake_manila", options=options)
    assert cost.max_seconds == 1 and "below the estimate" in repr(cost)


@pytest.mark.parametrize(
    "make",
    [
        lambda: None,
        lambda: "aer",
        SamplerV2,
        lambda: BackendSamplerV2(backend=AerSimulator(), options={"run_options": {"n": 1}}),
    ],
)
@pytest.mark.filterwarnings("ignore:Option n")
def test_aer_gets_its_own_options_and_refuses_ibms(make, monkeypatch):
    calls = []
    run = AerSimulator.run

    def spy(self, circuits, **options):
        calls.append(options.get("precision"))
        return run(self, circuits, **options)

    monkeypatch.setattr(AerSimulator, "run", spy)
    backend = make()
    qs.estimate_overlaps(
        A, B, 100, backend=backend, mitigate=False, options={"precision": "single"}
    )
    assert set(calls) == {"single"} and "single" not in repr(getattr(backend, "options", ""))
    for function, arguments in ((qs.estimate_mmd, (A, B)), (qs.clifford.sample, (FLIP,))):
        with pytest.raises(ValueError, match="no option rep_delay"):
            function(*arguments, backend=backend, options={"rep_delay": 1e-4})
    with pytest.raises(ValueError, match="Use rng"):
        qs.estimate_mmd(A, B, backend=backend, options={"seed_simulator": 1})


def test_another_vendor_gets_the_options_that_it_declares():
    priorities = []

    class Urgent(Vendor):
        def run(self, circuits, shots, priority=0, **options):
            priorities.append(priority)
            return super().run(circuits, shots, **options)

    qs.measure_circuit(FLIP, 10, backend=Urgent(Cloud()), options={"priority": 3})
    assert priorities == [3]
    with pytest.raises(ValueError, match=r"no option rep_delay.* takes priority"):
        qs.measure_circuit(FLIP, 10, backend=Urgent(Cloud()), options={"rep_delay": 1e-4})


def test_options_that_have_no_way_in_are_refused():
    options = {"rep_delay": 1e-4}
    for sampler in (StatevectorSampler(), Opaque(SamplerV2())):
        with pytest.raises(ValueError, match="on the sampler itself"):
            qs.measure_circuit(FLIP, 10, backend=sampler, options=options)
    with pytest.raises(ValueError, match="Give the options to the sampler"):
        qs.prepare(qs.measure_circuit, FLIP, 10, backend="fake_manila", options=options)
    with pytest.raises(ValueError, match="Give the backend"):
        qs.prepare(qs.measure_circuit, FLIP, 10, qubits=[0])


@pytest.mark.parametrize("through", [qs.plan, qs.prepare])
def test_qubits_reach_whatever_compiles(through, compiled_for):
    for backend in ("fake_manila", Sampler(FakeManilaV2())):
        through(qs.measure_circuit, FLIP, 10, backend=backend, qubits=[4, 3])
    assert set(compiled_for) == {(3, 4)}


def test_the_command_line(ibm, cli, compiled_for):
    sources = ["haar:2", "haar:2", "--backend", NAME, "--test", "bell", "--on-qubits", "0,2-4"]
    flags = ["--option", "execution.rep_delay=1e-4", "--options", '{"max_execution_time": 40}']
    flags += ["--option", "init_qubits=False", "--shots", 6000]
    cost = json.loads(cli("plan", *sources, *flags, "--json")[1])
    assert cli("distance", *sources, *flags, "--yes")[0] == 0
    assert cli("export", *sources, "--shots", 6000, "--out", "files")[0] == 0
    assert cost["max_seconds"] == sum(ibm.caps) == 40 * len(ibm.jobs)
    assert set(posted(ibm, "rep_delay")) == {1e-4} and set(posted(ibm, "init_qubits")) == {False}
    assert set(compiled_for) == {(0, 2, 3, 4)}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["distance", "--on-qubits", "4-2"], "numbers and ranges"),
        (["distance", "--option", "rep_delay"], "NAME=VALUE"),
        (["distance", "--option", "a=1", "--option", "a=2"], "sets a twice"),
        (["distance", "--exact", "--on-qubits", "0"], "runs no circuits"),
        (["test", "--option", "rep_delay=1e-4"], "no option rep_delay"),
    ],
)
def test_flags_that_cannot_be_followed(cli, words, message):
    code, _, err = cli(*words, "haar:3", "haar:3")
    assert code == 1 and message in err


def test_the_preview_names_the_qubits_that_were_allowed():
    cost = qs.plan(qs.estimate_mmd, A, B, backend="fake_manila", test="bell", qubits=[1, 0])
    assert cost.qubits == (0, 1) and "Qubits             0, 1" in repr(cost)
