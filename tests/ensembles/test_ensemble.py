import numpy as np
import pytest
from helpers import reference
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate, Parameter, ParameterVector
from qiskit.circuit.library import (
    PauliEvolutionGate,
    PermutationGate,
    StatePreparation,
    XGate,
    efficient_su2,
    zz_feature_map,
)
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import SparsePauliOp, Statevector, random_clifford, random_unitary
from qiskit.transpiler import CouplingMap

import qswap as qs
from qswap.circuits import state_circuit

seeds = st.integers(0, 10**6)


def same_state(x, y):
    return abs(abs(np.vdot(x, y)) - 1) < 1e-10


@given(seeds, st.integers(1, 5))
def test_circuits_give_qiskits_states(seed, width):
    circuits = [
        random_circuit(width, 4, max_operands=min(width, 4), seed=seed + i) for i in range(3)
    ]
    states = qs.Ensemble.from_circuits(circuits).states
    np.testing.assert_allclose(states, [Statevector(c).data for c in circuits], atol=1e-10)


@pytest.mark.parametrize("template", [zz_feature_map(3), efficient_su2(3, reps=2)])
def test_templates_bind_columns_in_parameter_order(template):
    values = np.random.default_rng(0).normal(size=(5, template.num_parameters))
    expected = [Statevector(template.assign_parameters(row)).data for row in values]
    np.testing.assert_allclose(
        qs.Ensemble.from_template(template, values).states, expected, atol=1e-10
    )


@given(seeds, st.integers(1, 6), st.sampled_from([0, 1e-12, 1e-9, 1e-8, 1e-7, 1]))
def test_preparation_next_to_product_and_sparse_states(seed, width, distance):
    rng = np.random.default_rng(seed)
    product = np.ones(1)
    for _ in range(width):
        product = np.kron(product, [[1, 0], [0, 1], [1, 1], rng.normal(size=2)][rng.integers(4)])
    ensemble = qs.Ensemble(
        product + distance * rng.normal(size=2 * 2**width).view(complex), normalize=True
    )
    circuit = state_circuit(ensemble)
    assert same_state(Statevector(circuit).data, ensemble.states[0])
    assert circuit.count_ops().get("cz", 0) == 2**width - width - 1


def test_unusual_operations():
    vector = qs.ensembles.haar(1, 2, rng=0).states[0]
    disguised = Gate("h", 1, [])
    disguised.definition = QuantumCircuit(1)
    disguised.definition.x(0)
    circuit = QuantumCircuit(3)
    circuit.append(StatePreparation(vector), [2, 0])
    circuit.append(disguised, [1])
    circuit.append(random_clifford(2, seed=1), [1, 2])
    circuit.append(random_unitary(8, seed=2), [0, 2, 1])
    circuit.append(StatePreparation(vector).inverse(), [0, 1])
    circuit.append(XGate().control(2, ctrl_state=1, annotated=True), [0, 1, 2])
    circuit.append(PermutationGate([2, 0, 1]), [0, 1, 2])
    circuit.cx(0, 1, ctrl_state=0)
    assert same_state(qs.Ensemble.from_circuits([circuit]).states[0], Statevector(circuit).data)


@pytest.mark.parametrize("state", [[0, 0.6, 0.8j, 0], "1+", 2])
def test_initialize_and_final_measurements_leave_the_circuit_alone(state):
    circuit = QuantumCircuit(2)
    circuit.initialize(state, [0, 1])
    expected = Statevector(circuit).data
    circuit.measure_all()
    before = circuit.copy()
    assert same_state(qs.Ensemble.from_circuits([circuit]).states[0], expected)
    assert circuit == before


def test_a_circuit_changed_in_place_is_read_afresh():
    first, second = QuantumCircuit(1), QuantumCircuit(1)
    a, old = qs.Ensemble.from_circuits([first]), qs.Ensemble.from_circuits([second])
    second.x(0)
    assert qs.overlaps(a, old) == pytest.approx(1)
    assert qs.overlaps(a, qs.Ensemble.from_circuits([second])) == pytest.approx(0)


def test_single_precision_states_are_accepted_everywhere():
    states = (qs.ensembles.haar(6, 2, rng=0).states * (1 + 2e-7)).astype(np.complex64)
    a = qs.Ensemble(states)
    exact = qs.overlaps(a, a)
    assert exact.min() >= 0 and exact.max() <= 1
    for backend in (None, "aer"):
        assert (np.diag(qs.estimate_overlaps(a, a, 50, backend=backend, rng=0).value) == 1).all()


def test_other_ways_in():
    plus = qs.Ensemble([Statevector.from_label("+"), Statevector.from_label("r")], [3, 1])
    np.testing.assert_allclose(plus.bloch_vectors, [[1, 0, 0], [0, 1, 0]], atol=1e-15)
    np.testing.assert_allclose(plus.weights, [0.75, 0.25])
    vectors = [[0, 0, -1], [0.1, -0.2, 0.3], [0, 0, 0]]
    np.testing.assert_allclose(qs.Ensemble.from_bloch(vectors).bloch_vectors, vectors, atol=1e-15)
    assert qs.Ensemble.from_bloch(vectors[:1]).is_pure
    assert same_state(qs.Ensemble([1, 1], normalize=True).states[0], plus.states[0])


def test_families():
    assert abs(qs.ensembles.circular(50, rng=0).bloch_vectors[:, 1]).max() < 1e-15
    assert qs.haar_distance(qs.ensembles.haar(20_000, 2, rng=0), 2) < 1e-4
    ratios = np.divide(*qs.ensembles.cluster(20_000, rng=0).states.T[::-1])
    assert (ratios.real.std(), ratios.imag.std()) == pytest.approx((0.08, 0.08), rel=0.03)
    assert (qs.ensembles.basis(2).states == np.eye(4)).all()


@pytest.mark.parametrize("kind", ["pure", "mixed", "circuits"])
def test_saving_keeps_the_ensemble_whole(kind, tmp_path):
    ensemble = reference.random_ensemble(4, 3, 0, rank=1 + (kind == "mixed"))
    if kind == "circuits":
        ensemble = qs.Ensemble.from_circuits(
            [random_circuit(3, 3, seed=s) for s in range(3)], [1, 2, 4]
        )
    ensemble.save(tmp_path / "e.npz")
    loaded = qs.load_ensemble(tmp_path / "e.npz")
    assert loaded.fingerprint == ensemble.fingerprint
    assert (loaded.density_matrices == ensemble.density_matrices).all()


def circuit_with(*steps):
    circuit = QuantumCircuit(2, 1)
    for name, *arguments in steps:
        getattr(circuit, name)(*arguments)
    return [circuit]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: qs.Ensemble([[1, 0], [1, 1]]), "row 1 has norm 1.41421.*normalize=True"),
        (lambda: qs.Ensemble([[1, 0], [0, 0]], normalize=True), "row 1.*zero"),
        (lambda: qs.Ensemble([[1, 0], [np.nan, 0]]), "row 1 holds NaN"),
        (lambda: qs.Ensemble([[1, 0], [1, 0, 0]]), "equal dimension"),
        (lambda: qs.Ensemble([]), "empty"),
        (lambda: qs.Ensemble(np.eye(2), [1, -1]), "row 1 is negative"),
        (lambda: qs.Ensemble(np.eye(2), [1]), "each of 2 states"),
        (lambda: qs.Ensemble(np.eye(2), [0, 0]), "all zero"),
        (lambda: qs.Ensemble(np.ones((2, 2, 2))), "from_density_matrices"),
        (lambda: qs.Ensemble(circuit_with(("h", 0))), "from_circuits"),
        (lambda: qs.Ensemble.from_bloch([[1, 1, 0]]), "length 1.41421"),
        (lambda: qs.Ensemble.from_density_matrices([np.eye(2)]), "trace 2"),
        (lambda: qs.Ensemble.from_density_matrices([np.diag([2, -1])]), "negative eigenvalue"),
        (lambda: qs.Ensemble.from_circuits(circuit_with(("rx", Parameter("t"), 0))), "unbound"),
        (lambda: qs.Ensemble.from_circuits(circuit_with(("rx", np.nan, 0))), "NaN"),
        (
            lambda: qs.Ensemble.from_circuits(circuit_with(("h", 0), ("reset", 0))),
            "reset after use",
        ),
        (
            lambda: qs.Ensemble.from_circuits(circuit_with(("measure", 0, 0), ("h", 0))),
            "after it is measured",
        ),
        (
            lambda: qs.Ensemble.from_circuits([QuantumCircuit(1), QuantumCircuit(2)]),
            "Circuit 1.*equal dim",
        ),
        (
            lambda: qs.Ensemble.from_template(
                circuit_with(("rx", ParameterVector("x", 1)[0], 0))[0], [[1, 2]]
            ),
            r"\(N, 1\)",
        ),
        (lambda: qs.Ensemble.from_circuits([QuantumCircuit(40)]).states, "limit"),
        (lambda: qs.ensembles.haar(10**10), "at most"),
        (lambda: qs.ensembles.haar(1, 40), "limit"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("line", [None, 5])
def test_transpiled_circuits_keep_their_state(line):
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit.swap(0, 1)
    device = {"coupling_map": CouplingMap.from_line(line), "initial_layout": [3, 2]} if line else {}
    compiled = transpile(circuit, basis_gates=["u", "cz"], **device)
    np.testing.assert_allclose(
        abs(qs.Ensemble.from_circuits([compiled]).states), [[0, 0, 1, 0]], atol=1e-12
    )


def test_an_evolution_with_two_meanings_is_refused():
    circuit = QuantumCircuit(1)
    circuit.append(PauliEvolutionGate(SparsePauliOp(["X", "Z"]), 1.0), [0])
    with pytest.raises(ValueError, match="two meanings"):
        qs.Ensemble.from_circuits([circuit])
    assert len(qs.Ensemble.from_circuits([circuit.decompose()])) == 1


def test_rounding_makes_no_state_mixed_and_bit_strings_are_no_amplitudes():
    matrices = qs.ensembles.haar(20, 2, rng=0).density_matrices
    assert qs.Ensemble.from_density_matrices(matrices.astype(np.complex64)).is_pure
    with pytest.raises(ValueError, match="must be numbers"):
        qs.Ensemble(["01", "10"], normalize=True)
