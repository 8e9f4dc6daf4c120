"""A run folder answers its own task, from its own files, or says why not."""

import shutil

import numpy as np
import pytest
from helpers import ROOT
from helpers.vendor import Cloud, Vendor
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Clifford, random_unitary

import qswap as qs
from qswap.ensembles import haar


def run(store, seed=0):
    a, b = haar(3, rng=seed), haar(3, rng=9)
    return qs.estimate_mmd(a, b, 2, 2000, backend="aer", store=store, rng=1)


def custom(name, gate):
    inner, circuit = QuantumCircuit(1, name=name), QuantumCircuit(1, 1)
    getattr(inner, gate)(0)
    circuit.append(inner.to_gate(), [0])
    circuit.measure(0, 0)
    return circuit


def nested(gate):
    circuit = QuantumCircuit(1, 1)
    with circuit.if_test((circuit.clbits[0], 0)):
        circuit.append(custom("oracle", gate).data[0].operation, [0])
    circuit.measure(0, 0)
    return circuit


def permuted(*swapped):
    """Large matrices that differ only where NumPy's printing leaves entries out."""
    order, circuit = np.arange(64), QuantumCircuit(6)
    order[list(swapped)] = swapped[::-1]
    circuit.x(4)
    circuit.unitary(np.eye(64)[order], range(6))
    return circuit.measure_all(inplace=False)


def abstract(gate):
    circuit = QuantumCircuit(1)
    circuit.append(Clifford.from_label(gate.upper()), [0])
    return circuit.measure_all(inplace=False)


@pytest.mark.parametrize(
    ("first", "second", "bits"),
    [
        (custom("oracle", "x"), custom("oracle", "z"), ("1", "0")),
        (custom("h", "x"), custom("h", "z"), ("1", "0")),
        (nested("x"), nested("z"), ("1", "0")),
        (abstract("x"), abstract("z"), ("1", "0")),
        (permuted(16, 17), permuted(16, 18), ("010001", "010010")),
    ],
)
def test_circuits_are_told_apart_by_what_their_gates_do(first, second, bits, tmp_path):
    assert qs.measure_circuit(first, 5, store=tmp_path).get_counts() == {bits[0]: 5}
    assert qs.resume(tmp_path).get_counts() == {bits[0]: 5}
    with pytest.raises(ValueError, match="another circuit"):
        qs.measure_circuit(second, 5, store=tmp_path)
    assert qs.measure_circuit(second, 5).get_counts() == {bits[1]: 5}


def test_a_delay_is_known_with_its_unit(tmp_path):
    def waiting(unit):
        circuit = QuantumCircuit(1)
        circuit.delay(100, 0, unit)
        return circuit.measure_all(inplace=False)

    assert qs.measure_circuit(waiting("ns"), 5, store=tmp_path) == qs.resume(tmp_path)
    with pytest.raises(ValueError, match="another circuit"):
        qs.measure_circuit(waiting("us"), 5, store=tmp_path)


def test_by_default_two_oracles_get_two_folders(tmp_path):
    backend = Vendor(Cloud())
    for gate, bit in (("x", "1"), ("z", "0")):
        assert qs.measure_circuit(custom("oracle", gate), 5, backend=backend).get_counts() == {
            bit: 5
        }
    assert len(list((tmp_path / "home" / "runs").iterdir())) == 2


@pytest.mark.parametrize("function", [qs.measure_circuit, qs.clifford.sample])
@pytest.mark.parametrize(
    "condition",
    [lambda c: (c[0], 1), lambda c: (c[0], True), lambda c: (c, 1), lambda c: expr.lift(c[0])],
)
def test_a_stored_circuit_with_a_condition(function, condition, tmp_path):
    circuit = QuantumCircuit(2)
    circuit.add_register(bits := ClassicalRegister(2))
    circuit.x(0)
    circuit.measure(0, 0)
    with circuit.if_test(condition(bits)):
        circuit.x(1)
    circuit.measure(1, 1)
    assert function(circuit, 9, store=tmp_path).get_counts() == {"11": 9}
    assert qs.resume(tmp_path).get_counts() == {"11": 9}


def of_many_kinds():
    circuit = QuantumCircuit(3)
    circuit.initialize(haar(1, 2, 0).states[0], [0, 1])
    circuit.unitary(random_unitary(4, 0), [1, 2])
    circuit.prepare_state([0.6, 0.8], 2)
    circuit.rx(1, 0)
    circuit.delay(16, 0)
    circuit.mcx([0, 1], 2, ctrl_state=1)
    with circuit.for_loop(range(2)) as turn:
        circuit.ry(turn, 1)
    return circuit.measure_all(inplace=False)


def test_a_stored_circuit_of_many_kinds_of_instruction(tmp_path):
    first, again = (qs.measure_circuit(of_many_kinds(), 50, store=tmp_path) for _ in range(2))
    assert first == again == qs.resume(tmp_path)


def test_a_folder_without_its_task_is_refused(tmp_path):
    run(tmp_path)
    (tmp_path / "run-task.npz").unlink()
    for call in (
        lambda: run(tmp_path, seed=5),
        lambda: qs.resume(tmp_path),
        lambda: qs.status(tmp_path),
    ):
        with pytest.raises(ValueError, match=r"no run-task\.npz"):
            call()


@pytest.mark.parametrize("name", ["bits-0-0", "plan-0", "finished", "input-a"])
def test_a_file_of_another_run_is_refused(name, tmp_path):
    run(tmp_path / "mine")
    run(tmp_path / "other", seed=5)
    shutil.copy(tmp_path / "other" / f"run-{name}.npz", tmp_path / "mine")
    with pytest.raises(ValueError, match=f"run-{name}.npz.*another run"):
        qs.resume(tmp_path / "mine")


def test_the_bits_of_another_job_or_format_are_refused(tmp_path):
    run(tmp_path)
    released = ROOT / "tests" / "stored" / "v1" / "run" / "run-bits-0-0.npz"
    for source in (tmp_path / "run-bits-0-1.npz", released):
        shutil.copy(source, tmp_path / "run-bits-0-0.npz")
        with pytest.raises(ValueError, match="another run, or to another job"):
            run(tmp_path)


def test_bits_of_the_wrong_size_in_a_version_1_folder_are_refused(tmp_path):
    released = ROOT / "tests" / "stored" / "v1"
    folder = shutil.copytree(released / "run", tmp_path / "run")
    shutil.copy(released / "clifford" / "run-bits-0-0.npz", folder)
    with pytest.raises(ValueError, match=r"run-bits-0-0\.npz.*it has 100 shots"):
        qs.resume(folder)


def test_a_lost_plan_is_refused(tmp_path):
    run(tmp_path)
    for file in (*tmp_path.glob("run-plan-*"), *tmp_path.glob("run-bits-*")):
        file.unlink()
    with pytest.raises(ValueError, match=r"run-plan-0\.npz is missing"):
        qs.resume(tmp_path)


def test_truncated_bits_are_named_with_the_way_on(tmp_path):
    first, file = run(tmp_path), tmp_path / "run-bits-0-1.npz"
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(ValueError, match=r"run-bits-0-1\.npz.*cut short.*Delete it and resume"):
        qs.resume(tmp_path)
    status = qs.status(tmp_path)
    assert not status.finished and status.jobs["damaged"] == 1 and file.name in repr(status)
    file.unlink()
    assert not qs.status(tmp_path).finished
    again = qs.resume(tmp_path)
    assert again.value == first.value and qs.status(tmp_path).finished
    assert "no new shot" not in repr(again)
