import json
import subprocess
import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, qpy
from qiskit.quantum_info import Statevector

import qswap as qs

QASM2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[1];\n'
QASM3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[1] q;\n'


def test_arrays(tmp_path):
    states = qs.ensembles.haar(3, 2, rng=0).states
    np.save(tmp_path / "a.npy", np.asfortranarray(states))
    np.savez_compressed(tmp_path / "b.npz", states=states, weights=[1, 1, 2])
    np.testing.assert_allclose(qs.load_ensemble(tmp_path / "a.npy").states, states)
    assert qs.load_ensemble(tmp_path / "b.npz").weights.tolist() == [0.25, 0.25, 0.5]


def test_circuits_in_each_format_and_in_natural_order(tmp_path):
    circuits = []
    for angle in range(11):
        circuits.append(circuit := QuantumCircuit(3))
        circuit.sx(0)
        circuit.ry(angle / 3, 1)
        circuit.cswap(0, 1, 2)
        text = (qasm2 if angle % 2 else qasm3).dumps(circuit)
        (tmp_path / f"state{angle}.qasm").write_text(text, encoding="utf-8-sig", newline="\r\n")
    expected = qs.Ensemble([Statevector(c) for c in circuits])
    assert np.diag(qs.overlaps(qs.load_ensemble(tmp_path), expected)) == pytest.approx(1)
    with (tmp_path / "all.qpy").open("wb") as file:
        qpy.dump(circuits, file)
    assert np.diag(qs.overlaps(qs.load_ensemble(tmp_path / "all.qpy"), expected)) == pytest.approx(
        1
    )


def test_a_files_own_gate_wins_over_the_built_in(tmp_path):
    (tmp_path / "own.qasm").write_text(QASM2 + "gate sx a { x a; }\nsx q[0];")
    assert abs(qs.load_ensemble(tmp_path / "own.qasm").states[0]) == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("x.npy", lambda p: None, "no such file"),
        ("x.npy", lambda p: p.write_bytes(b"junk"), "cannot be read"),
        ("x.npy", lambda p: np.save(p, np.array([{}], object)), "pickled"),
        ("x.npy", lambda p: np.save(p, [[1, 0], [np.nan, 0]]), "row 1 holds NaN"),
        ("x.npy", lambda p: np.save(p, [[1, 1]]), "--normalize"),
        ("x.npy", lambda p: np.save(p, np.eye(4)), "equal dimensions"),
        ("x.npz", lambda p: np.savez(p, states=np.eye(2), probs=[1, 3]), "states, probs"),
        ("x.qpy", lambda p: p.write_bytes(b"QISKIT"), "cannot be read as QPY"),
        ("x.qasm", lambda p: p.write_text(QASM2 + "frob q[0];"), "frob"),
        ("x.qasm", lambda p: p.write_text(QASM2 + "qreg r[1000000000];"), "limit"),
        ("x.qasm", lambda p: p.write_text(QASM3 + "rx(1/2) q[0];"), "1.0/2"),
        ("x.qasm", lambda p: p.write_text(QASM3 + "rx(pi*3/4 + 1/-2) q[0];"), "1.0/-2"),
        ("x.qasm", lambda p: p.write_text(QASM3 + "input float w; rx(w) q[0];"), "unbound"),
        ("x.doc", lambda p: p.write_text(""), "no known format"),
        ("x", lambda p: p.mkdir(), "no .qasm files"),
    ],
)
def test_bad_files_get_a_message_and_no_traceback(cli, tmp_path, name, write, message):
    write(tmp_path / name)
    code, out, err = cli("distance", tmp_path / name, "haar:3", "--exact")
    assert (code, out) == (1, "")
    assert message in err and "Traceback" not in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--k", 0], "k must be at least 1"),
        (["--shots", 3], "at least"),
        (["--exact", "--shots", 9], "no circuits"),
    ],
)
def test_bad_options(cli, words, message):
    code, _, err = cli("distance", "haar:9", "haar:9", *words)
    assert code == 1 and message in err


def test_the_reported_seed_repeats_a_run(cli, tmp_path):
    first = json.loads(
        cli("distance", "haar:20", "haar:20", "--json", "--save", tmp_path / "t.npz")[1]
    )
    assert (
        json.loads(cli("distance", "haar:20", "haar:20", "--json", "--seed", first["seed"])[1])
        == first
    )
    assert qs.load_tallies(tmp_path / "t.npz").mmd(2).value == first["value"]
    assert json.loads(cli("distance", "haar:20", "haar:20", "--exact", "--json")[1])["value"] > 1e-3
    assert "95% interval" in cli("distance", "haar:20", "cluster:5")[1]


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout


def test_imports_are_lazy():
    loaded = python("import qswap.cli, sys; print(*sys.modules)").split()
    assert not {"qiskit", "ot", "jax", "matplotlib"} & set(loaded)


@pytest.mark.parametrize(
    "work",
    [
        "qs.mmd(haar(10**6, rng=0), haar(10**6, rng=1), 2)",
        "qs.estimate_mmd(haar(10**5, rng=0), haar(10**5, rng=1), 2, 10**7)",
        "qs.estimate_mmd(haar(10**5, rng=0), haar(10**5, rng=1), 2, 3 * 10**6, 'random')",
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.acceptance
def test_large_ensembles_fit_in_a_gigabyte(work):
    status = python(
        f"import qswap as qs; haar = qs.ensembles.haar; {work}; print(open('/proc/self/status').read())"
    )
    assert int(status.split("VmHWM:")[1].split()[0]) < 10**6
