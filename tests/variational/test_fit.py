"""Training a user's own circuit, exactly and from shots."""

import json

import numpy as np
import pytest
from helpers import reference
from helpers.ibm_mock import NAME
from helpers.targets import random_model
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate, efficient_su2
from qiskit.quantum_info import SparsePauliOp, Statevector

import qswap as qs
from qswap.ensembles.trainable import Trainable
from qswap.execution.run import Run
from qswap.variational.adjoint import objective

Z = Parameter("z")
T = ParameterVector("t", 3)
VALUES = np.array([0.3, 1.1, 2.0])
WEIGHTS = np.array([0.5, 0.3, 0.2])
START = np.array([0.4, 0.9, 0.6])


def awkward(nonlinear=True):
    """Shared parameters, expressions, controlled and custom gates, and a global phase."""
    inner = QuantumCircuit(1, global_phase=T[0])
    inner.u(T[0], 0.3, T[2] - Z, 0)
    circuit = QuantumCircuit(2, global_phase=T[1])
    circuit.h(0)
    circuit.ry(Z * T[0] + 1, 1)
    circuit.append(inner.to_gate().control(1, annotated=False), [0, 1])
    circuit.append(PauliEvolutionGate(SparsePauliOp("XY"), T[1] / 3), [0, 1])
    circuit.crx((T[1] * T[2]).sin() if nonlinear else -2 * T[1], 1, 0)
    return circuit


def by_qiskit(circuit, parameters):
    rows = [dict(zip(T, parameters, strict=True)) | {Z: value} for value in VALUES]
    return qs.Ensemble([Statevector(circuit.assign_parameters(row)) for row in rows], WEIGHTS)


def by_differences(distance, circuit, data):
    def at(shift):
        return distance(by_qiskit(circuit, START + shift), data)

    return np.array([(at(shift) - at(-shift)) / 2e-5 for shift in 1e-5 * np.eye(3)])


def guided(k):
    """The loss of a first iteration from shots."""
    return lambda a, b: qs.mmd(a, b, k) + qs.mmd(a, b, 1)


def tilted_circle():
    circuit = QuantumCircuit(1)
    circuit.ry(Z, 0)
    circuit.rz(T[0], 0)
    turns = np.linspace(0.5, 2, 4)
    return circuit, qs.Ensemble.from_template(circuit, [(0.7, z) for z in turns]), {Z: turns}


@pytest.mark.parametrize(
    ("k", "rank", "nonlinear"), [(3, 2, True), (3, 1, False), (1, 1, True), (None, 2, False)]
)
def test_exact_gradients_match_differences_of_qiskits_states(k, rank, nonlinear):
    circuit, data = awkward(nonlinear), reference.random_ensemble(4, 4, 0, rank=rank)
    distance = qs.wasserstein if k is None else lambda a, b: qs.mmd(a, b, k)
    loss, gradient = objective(Trainable(circuit, ["z"], VALUES[:, None], WEIGHTS), data, k)(START)
    assert loss == pytest.approx(distance(by_qiskit(circuit, START), data))
    np.testing.assert_allclose(gradient, by_differences(distance, circuit, data), atol=1e-6)


def first_gradients(count, circuit, data, k, shots, **run):
    """Return the first iteration's gradient and loss, of runs that stop after it."""
    call = qs.fit.build(
        circuit, data, {Z: VALUES}, k, shots, weights=WEIGHTS, initial=START, iterations=1, **run
    )
    leverage = call.task.model.leverage(call.task.model.at(START))
    found = []
    for seed in range(count):
        whole = Run(call.task, rng=seed, **call.options)
        batch = whole._rounds.next_batch(whole.device, seed)
        whole._rounds.add(batch, whole._measure(0, batch))
        descent = whole._rounds.data
        found.append([*descent.gradients[0] * leverage, descent.losses[0]])
    return np.array(found)


@pytest.mark.parametrize("k", [1, 3])
def test_gradients_from_few_shots_are_unbiased(k):
    circuit, data = awkward(), by_qiskit(awkward(), [2, -1, 1])
    found = first_gradients(60, circuit, data, k, 20_000).mean(0)
    expected = by_differences(guided(k), circuit, data)
    loss = qs.mmd(by_qiskit(circuit, START), data, k) - qs.frame_potential(data, k)
    assert abs(expected).max() > 0.25
    np.testing.assert_allclose(found, [*expected, loss], atol=0.06)


@pytest.mark.acceptance
def test_gradients_are_corrected_for_noise():
    circuit, data = awkward(), qs.Ensemble(by_qiskit(awkward(), [2, -1, 1]).states)
    run = {"backend": "fake_manila", "test": "bell"}
    expected = by_differences(guided(2), circuit, data)
    corrected = first_gradients(8, circuit, data, 2, 400_000, **run).mean(0)[:3]
    raw = first_gradients(4, circuit, data, 2, 400_000, mitigate=False, **run).mean(0)[:3]
    print(expected, corrected, raw)
    # Unlike circuits share no known pair, so part of their noise stays, as in any estimate.
    assert abs(corrected - expected).max() < abs(raw - expected).max() / 2


def test_rotations_that_are_not_shifted_among_the_own_states_change_no_overlap():
    circuit = QuantumCircuit(3)
    angles = ParameterVector("a", 5)
    circuit.h(range(3))
    circuit.ry(angles[0], 0)
    circuit.cz(0, 1)
    circuit.rx(angles[1], 0)
    circuit.ry(angles[2], 1)
    circuit.rx(Z, 1)
    circuit.ry(angles[3], 1)
    circuit.cz(1, 2)
    circuit.rx(angles[4], 2)
    model = Trainable(circuit, ["z"], VALUES[:, None], WEIGHTS)
    start = np.linspace(0.3, 1.5, 5)
    moves = [
        qs.overlaps(model.ensemble(start + step)) - qs.overlaps(model.ensemble(start))
        for step in np.eye(5)
    ]
    assert len(model.separating) == sum(abs(each).max() > 1e-9 for each in moves) == 2


def test_an_exact_fit_gives_parameters_that_qiskit_assigns():
    circuit, data, latent = random_model(np.random.default_rng(1))
    fit = qs.fit(circuit, data, latent, rng=1)
    (values,) = latent.values()
    trained = circuit.assign_parameters(fit.parameters)
    states = qs.Ensemble([Statevector(trained.assign_parameters([each])) for each in values])
    assert qs.mmd(states, data) < 1e-8 and qs.mmd(fit.ensemble, states) < 1e-12
    assert fit.history[0] > 0.1 and fit.history[-1] == fit.distance and fit.shots == 0
    assert qs.fit(circuit, data, latent, initial=fit.parameters).history[0] < 1e-8


def test_one_state_a_vector_of_latent_values_and_the_wasserstein_loss():
    target = qs.ensembles.haar(1, 2, rng=0)
    assert qs.fit(efficient_su2(2, reps=1), target, k=1, rng=0).distance < 1e-8
    circuit = QuantumCircuit(1)
    circuit.u(*T, 0)
    circuit.rx(Z, 0)
    table = np.random.default_rng(0).normal(size=(6, 3))
    data = qs.Ensemble.from_template(circuit, np.column_stack([table, np.full(6, 0.8)]))
    fit = qs.fit(circuit, data, {T: table}, loss="wasserstein", rng=0)
    assert fit.parameters[Z] % (2 * np.pi) == pytest.approx(0.8, abs=1e-3)


def test_a_fit_from_shots_keeps_to_its_budget_and_measures_where_it_ended():
    circuit, data, latent = tilted_circle()
    fit = qs.fit(circuit, data, latent, shots=100_000, iterations=15, initial=[2.5], rng=1)
    low, high = fit.estimate.interval(0.999)
    assert 90_000 < fit.shots <= 100_000 and len(fit.history) == 16
    assert low <= qs.mmd(fit.ensemble, data) <= min(high, 0.01)
    start = qs.Ensemble.from_template(circuit, [(2.5, z) for z in latent[Z]])
    assert fit.history[0] == pytest.approx(qs.mmd(start, data), abs=0.15)
    assert json.loads(json.dumps(fit.to_dict()))["parameters"] == {"t[0]": fit.parameters[T[0]]}


def test_an_interrupted_fit_resumes_to_the_same_end(tmp_path, cli):
    circuit, data = awkward(), qs.ensembles.haar(3, 2, rng=0)
    run = {"shots": 3000, "iterations": 3, "rng": 1, "backend": "aer"}
    whole = qs.fit(circuit, data, {Z: VALUES}, store=tmp_path, **run)
    for file in [*tmp_path.glob("run-*-[23]*.npz"), tmp_path / "run-finished.npz"]:
        file.unlink()
    assert not qs.status(tmp_path).finished
    assert qs.resume(tmp_path).parameters == pytest.approx(whole.parameters)
    assert qs.fit(awkward(), data, {Z: VALUES}, store=tmp_path, **run).distance == whole.distance
    assert "Fit of 3 parameters" in cli("resume", tmp_path)[1]
    with pytest.raises(ValueError, match="another circuit"):
        qs.fit(awkward(False), data, {Z: VALUES}, store=tmp_path, **run)


@pytest.mark.acceptance
def test_on_a_paid_device_each_iteration_is_one_job_that_was_previewed(ibm):
    circuit, data, latent = tilted_circle()
    seen = []
    run = {"shots": 30_000, "iterations": 4, "backend": NAME, "store": "run", "rng": 0}
    ibm.hold = True
    qs.submit(qs.fit, circuit, data, latent, confirm=lambda cost: seen.append(cost) or True, **run)
    ibm.hold = False
    fit = qs.resume("run")
    assert seen[0].jobs == len(ibm.jobs) == 5 and fit.shots <= 30_000
    assert qs.resume("run").distance == fit.distance and len(ibm.jobs) == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"latent": {"y": [1]}}, "no parameter y"),
        ({"latent": {Z: [1, 2], T[0]: [1, 2]}}, "no parameter to train"),
        ({"latent": {Z: [1, 2], T[0]: [1]}}, "one value for each state"),
        ({"latent": {Z: [np.nan]}}, "NaN"),
        ({"data": qs.ensembles.haar(2, 2)}, "dimension 2, and the data have 4"),
        ({"backend": "fake_fez"}, "backend is for a fit from shots"),
        ({"shots": 100}, "need at least"),
        ({"shots": 10**5, "loss": "wasserstein"}, "exact fit"),
        ({"initial": [1, 2]}, "initial needs"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = dict(zip(["circuit", "data", "latent"], tilted_circle(), strict=True))
    with pytest.raises(ValueError, match=message):
        qs.fit(**arguments | change)


@pytest.mark.parametrize("run", [{}, {"shots": 50_000, "iterations": 12, "backend": "analytic"}])
def test_no_step_leaves_an_expressions_domain(run):
    circuit = QuantumCircuit(1)
    circuit.ry(2 * (T[0] ** 0.5).arcsin(), 0)
    circuit.rz(Z, 0)
    data = qs.Ensemble.from_template(circuit, [(0.05, z) for z in VALUES])
    for seed in range(3):
        assert qs.fit(circuit, data, {Z: VALUES}, rng=seed, **run).parameters[T[0]] < 0.2


def test_a_stored_fit_suits_a_circuit_that_is_built_again(tmp_path):
    def built():
        circuit = QuantumCircuit(2)
        circuit.h([0, 1])
        circuit.cp((np.pi - Parameter("a")) * (np.pi - Parameter("z")) * 2, 0, 1)
        return circuit

    run = {"shots": 8000, "iterations": 2, "backend": "analytic", "store": tmp_path}
    qs.fit(built(), qs.ensembles.haar(5, 2, rng=0), {"z": VALUES}, **run)
    assert built().assign_parameters(qs.resume(tmp_path).parameters).num_parameters == 1


def test_a_preview_keeps_to_the_budget():
    cost = qs.plan(qs.fit, *tilted_circle(), shots=30_000, iterations=3, backend="fake_manila")
    assert cost.jobs == 4 and 29_000 < cost.shots + cost.later_shots <= 30_000


def test_a_fit_is_neither_priced_without_shots_nor_prepared():
    with pytest.raises(ValueError, match="runs no circuit"):
        qs.plan(qs.fit, *tilted_circle())
    with pytest.raises(ValueError, match="depends on the last"):
        qs.prepare(qs.fit, *tilted_circle(), shots=10**5)


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("run", "seeds", "limit"),
    [
        ({}, 21, 1e-4),
        ({"shots": 1_600_000}, 31, 0.02),
        ({"shots": 1_600_000, "backend": "fake_torino", "parallel": 1}, 5, 0.05),
    ],
    ids=["exact", "shots", "noisy"],
)
def test_random_circuits_of_eight_parameters(run, seeds, limit):
    distances = []
    for rng in map(np.random.default_rng, range(700, 700 + seeds)):
        circuit, data, latent = random_model(rng)
        fit = qs.fit(circuit, data, latent, rng=rng, **run)
        distances.append(qs.mmd(fit.ensemble, data))
    print(np.round(np.sort(distances), 4))
    assert np.median(distances) < limit
