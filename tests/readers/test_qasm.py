"""OpenQASM as several tools write it."""

from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Statevector, random_unitary
from qiskit.transpiler import CouplingMap

import qswap as qs
from qswap.readers.circuits import read_circuit

CASES = Path(__file__).with_name("cases")
WRITTEN = Path(__file__).with_name("written")
QASM2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[1];\n'
QASM3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[1] q;\nbit[1] c;\n'


def holds(path, state, **options):
    expected = qs.Ensemble(state, normalize=True, **options)
    return qs.overlaps(qs.load_ensemble(path), expected).item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "state"),
    [
        *((name, [1, 0, 0, 1]) for name in ("physical", "gphase", "braket", "ryy")),
        ("swap-before", [0, 0, 1, 0]),
        ("swap-transpiled", [0, 0, 1, 0]),
        ("initialize", [1, 1]),
        ("sxdg", [1, -1]),
        ("hqslib", [1, -1, -1, 1]),
    ],
)
def test_known_states(name, state):
    assert holds(CASES / f"{name}.qasm", state)


@pytest.mark.parametrize("path", sorted(WRITTEN.glob("*.qasm")), ids=lambda path: path.stem)
def test_programs_give_the_state_that_their_own_tool_computed(path):
    assert holds(path, np.load(path.with_suffix(".npy")), big_endian=True)


def test_conditions_on_one_bit_and_physical_qubits_run():
    for name in "bit-condition", "physical":
        circuit = read_circuit(CASES / f"{name}.qasm")
        assert qs.clifford.sample(circuit, 50, rng=0).get_counts().keys() == {"00", "11"}
        assert qs.measure_circuit(circuit, 50, rng=0).get_counts().keys() == {"00", "11"}


def test_a_gates_angles_go_by_their_places_and_not_by_their_names(tmp_path):
    gate = "gate g(theta, phi) a { ry(theta) a; rz(phi) a; } g(1.0, 2.0) q[0];"
    (tmp_path / "a.qasm").write_text(QASM3 + gate)
    assert holds(tmp_path / "a.qasm", [np.cos(0.5), np.exp(2j) * np.sin(0.5)])


@pytest.mark.parametrize("head", [QASM2, QASM3])
def test_an_included_definition_wins_over_the_built_in(head, tmp_path):
    (tmp_path / "own.inc").write_text("// Not the usual one.\ngate sx a { x a; }\n")
    (tmp_path / "a.qasm").write_text(head + 'include "own.inc";\nsx q[0];')
    assert holds(tmp_path / "a.qasm", [0, 1])


def test_a_circuit_that_was_routed_through_spare_qubits():
    circuit = QuantumCircuit(2)
    circuit.unitary(random_unitary(4, seed=0), [0, 1])
    line = {"coupling_map": CouplingMap.from_line(5), "basis_gates": ["u", "cx"]}
    routed = transpile(circuit, initial_layout=[4, 0], seed_transpiler=0, **line)
    assert qs.mmd(qs.Ensemble.from_circuits([routed]), qs.Ensemble([Statevector(circuit)])) < 1e-9


def test_measuring_some_qubits_drops_none_that_is_in_use(tmp_path):
    text = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[5]; creg c[1]; x q[1]; measure q[4] -> c[0];'
    (tmp_path / "a.qasm").write_text(text)
    assert holds(tmp_path / "a.qasm", np.eye(32)[2])


@pytest.mark.parametrize("head", [QASM2, QASM3])
@pytest.mark.parametrize(("count", "calls"), [(30, 2), (600, 1)])
def test_gates_that_unfold_too_far_are_refused(head, count, calls, tmp_path):
    gates = "".join(f"gate g{i + 1} a {{ {f'g{i} a; ' * calls}}}\n" for i in range(count))
    (tmp_path / "a.qasm").write_text(f"{head}gate g0 a {{ x a; }}\n{gates}g{count} q[0];")
    with pytest.raises(ValueError, match="limit"):
        qs.load_ensemble(tmp_path / "a.qasm")


@pytest.mark.parametrize("body", ["x q[0];", "c[0] = measure q[0];"])
def test_an_endless_loop_is_refused_and_one_that_ends_runs(body, tmp_path, cli):
    (path := tmp_path / "a.qasm").write_text(
        f"{QASM3}while (!c[0]) {{ {body} }} c[0] = measure q[0];"
    )
    code, _, error = cli("sample", path)
    assert code == 1 and "did not end" in error
    path.write_text(f"{QASM3}while (!c[0]) {{ h q[0]; c[0] = measure q[0]; }}")
    assert cli("sample", path, "--shots", 3)[1].split() == ["1"] * 3
