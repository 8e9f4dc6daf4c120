"""Simulators and fake devices."""

import numpy as np
import pytest
from helpers import reference
from helpers.devices import Small
from helpers.inputs import of_mixed_depth
from qiskit import transpile
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2, FakeTorino

import qswap as qs
from qswap.execution import device

TESTS = ["cswap", "bell"]


def test_small_jobs_and_a_stop_after_the_third(tmp_path):
    a, b, backend = qs.Ensemble(np.eye(8)[:5]), qs.Ensemble(np.eye(8)[:7]), Small(stop=3)
    run = {"backend": backend, "store": tmp_path, "rng": 1}
    with pytest.raises(KeyboardInterrupt):
        qs.estimate_overlaps(a, b, 50, **run)
    assert qs.status(tmp_path).jobs == {"saved": 3, "not submitted": 2}
    for changed, message in (((b, b, 50), "another a"), ((a, b, 60), "another shots_per_pair")):
        with pytest.raises(ValueError, match=message):
            qs.estimate_overlaps(*changed, **run)
    estimate = qs.resume(tmp_path, backend)
    assert backend.sizes == [8, 8, 8, 8, 3] and reference.agrees(estimate, np.eye(5, 7))
    assert (estimate.value == qs.estimate_overlaps(a, b, 50, backend=Small(), rng=1).value).all()


@pytest.mark.parametrize("backend", [None, "aer", "fake_manila"])
def test_a_stored_run_gives_the_same_result_again(backend, tmp_path):
    a, b = of_mixed_depth(4, [1, 2], 0), qs.ensembles.haar(3, 2, rng=1)
    first = qs.estimate_mmd(a, b, 2, 25_000, backend=backend, store=tmp_path, test="bell", rng=0)
    again = qs.resume(tmp_path)
    assert again.value == first.value and "no new shot" in repr(again)
    assert again.data.circuit(1, 2) == first.data.circuit(1, 2)
    assert reference.agrees(first, qs.mmd(a, b, 2))


@pytest.mark.parametrize("test", TESTS)
def test_what_a_fake_device_gets_is_in_its_target(test):
    zero, plus = qs.Ensemble([[1, 0]]), qs.Ensemble([[1, 1]], normalize=True)
    backend = FakeManilaV2()
    estimate = qs.estimate_overlaps(zero, plus, 4000, backend=backend, test=test, rng=0)
    assert reference.agrees(estimate, 0.5) and 4000 < estimate.shots <= 6000
    circuit = estimate.data.circuit(0, 0)
    for step in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        assert backend.target.instruction_supported(step.name, qubits)


def test_far_physical_qubits_and_a_compiler_that_misses_the_target(monkeypatch):
    one, backend = qs.Ensemble([[0, 1]]), AerSimulator.from_backend(FakeTorino(), noise_model=None)

    def laid_out(sweep, target, *_):
        return transpile(sweep.circuit, target=target, initial_layout=[108, 109, 110])

    with monkeypatch.context() as patch:
        patch.setattr(device, "compile_for", laid_out)
        estimate = qs.estimate_overlaps(one, one, 300, backend=backend)
    assert (estimate.value, estimate.shots) == (1, 300)
    monkeypatch.setattr("qswap.hardware.compiling._best_try", lambda circuit, *_: circuit)
    with pytest.raises(qs.BackendError, match="has no u on"):
        qs.estimate_overlaps(one, one, backend=backend)


@pytest.mark.parametrize("rank", [1, 2])
def test_the_bell_test_measures_overlaps(rank):
    a, b = reference.random_ensemble(3, 4, 0, rank), reference.random_ensemble(2, 4, 1)
    estimate = qs.estimate_overlaps(a, b, 20_000, backend="aer", test="bell", rng=2)
    assert reference.agrees(estimate, reference.overlaps(a, b))


def test_check_and_bad_backends(cli):
    code, out, _ = cli("check", "--backend", "fake_manila", "--seed", 0)
    assert code == 0 and "Usable" in out
    assert "needs 7 qubits" in cli("check", "--backend", "fake_manila", "--qubits", 3)[2]
    assert "fake_torino" in cli("check", "--backend", "fake_turin")[2]
    assert "backend must be" in cli("check", "--backend", "torino")[2]


@pytest.mark.parametrize(("test", "gates"), [("cswap", 30), ("bell", 7)])
@pytest.mark.acceptance
def test_10000_pairs_go_in_few_jobs(test, gates, ibm):
    a, b = qs.ensembles.haar(100, 2, rng=0), qs.ensembles.haar(100, 2, rng=1)
    cost = qs.plan(qs.estimate_overlaps, a, b, 100, backend="ibm_loopback", test=test)
    assert (cost.pairs, cost.shots - cost.calibration_shots) == (10_000, 10**6) and cost.jobs <= 5
    cost = qs.plan(qs.estimate_overlaps, a, b, 100, backend="fake_fez", test=test, parallel=1)
    assert cost.two_qubit_gates <= gates and 250 < cost.seconds < 400 and not ibm.jobs


def test_states_next_to_a_product_reach_a_device():
    a = qs.Ensemble([np.eye(8)[0] + 1e-8 * qs.ensembles.haar(1, 3, rng=0).states[0]])
    assert qs.estimate_overlaps(a, a, 100, backend=Small()).value == 1
