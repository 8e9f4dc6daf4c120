"""Snapshots in the forms that laboratories and other packages save."""

from pathlib import Path

import numpy as np
import pytest
from helpers.snapshots import arrays
from qiskit.quantum_info import Statevector, random_unitary

import qswap as qs
from qswap.ensembles import haar

STATES = haar(3, 2, 0)
LABELS, BASES, BITS = arrays(STATES, 1200, 0)
LETTERS = np.array(list("XYZ"))[BASES]


def distance(data):
    return data.mmd(STATES, k=1).value


def test_text_with_a_basis_and_a_sign_for_each_qubit(tmp_path):
    small = qs.load_snapshots(Path(__file__).parent / "cases" / "shadow.txt")
    assert (small.shots, small.num_qubits) == (4, 2)
    rows = zip(LETTERS.tolist(), (1 - 2 * BITS).tolist(), strict=True)
    lines = [f"{a} {x} {b} {y} " for (a, b), (x, y) in rows]
    (path := tmp_path / "shadow.txt").write_text("\r\n".join(["2", *lines, ""]))
    assert distance(qs.load_snapshots(path)) == distance(qs.from_snapshots(None, BASES, BITS))
    assert qs.load_snapshots(path, qubits=[1]).num_qubits == 1


@pytest.mark.parametrize("bases", [BASES, LETTERS], ids=["numbers", "letters"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_table_is_read_by_its_columns_names(bases, delimiter, tmp_path):
    columns = [BITS[:, 1], bases[:, 1], LABELS, bases[:, 0], BITS[:, 0]]
    rows = [["Bit 1", "basis_1", "label", "basis0", "bit0"], *zip(*columns, strict=True)]
    (path := tmp_path / "shots.csv").write_text(
        "\n".join(delimiter.join(map(str, r)) for r in rows)
    )
    data = qs.load_snapshots(path)
    assert data.labels == [0, 1, 2]
    assert distance(data) == distance(qs.from_snapshots(LABELS, BASES, BITS))


def test_pennylanes_bits_and_recipes(tmp_path):
    expected = distance(qs.from_snapshots(None, BASES, BITS))
    np.save(tmp_path / "shadow.npy", np.int8([BITS, BASES]))
    np.savez(tmp_path / "shadow.npz", bits=BITS, recipes=BASES)
    for name in "shadow.npy", "shadow.npz":
        assert distance(qs.load_snapshots(tmp_path / name)) == expected


@pytest.mark.parametrize("kind", ["haar", "pauli"])
def test_a_measurement_group_of_randommeas(kind, tmp_path):
    rng, state = np.random.default_rng(0), haar(1, 2, 0)
    # RandomMeas.jl's own three rotations.
    paulis = np.array([np.eye(2) * 2**0.5, [[1, 1], [1, -1]], [[1, -1j], [-1j, 1]]]) / 2**0.5
    unitaries = paulis[rng.integers(3, size=(300, 2))]
    if kind == "haar":
        unitaries = np.array([[random_unitary(2, rng).data for _ in "ab"] for _ in range(300)])
    results = []
    for first, second in unitaries:
        chances = Statevector(np.kron(second, first) @ state.states[0]).probabilities()
        results.append(1 + (rng.choice(4, (40, 1), p=chances) >> np.arange(2) & 1))
    path = tmp_path / "group.npz"
    np.savez(path, N=2, NU=300, NM=40, measurement_results=results, measurement_settings=unitaries)
    data = qs.load_snapshots(path)
    assert abs(data.mmd(state, k=1).value) < 0.08
    assert data.mmd(qs.Ensemble(state.states.conj()), k=1).value > 0.3


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("2\nZ 1 Z 0\nX 1 X 1\n", "line 2 has an outcome"),
        ("3\nZ 1 Z -1\nX 1 X 1\n", "each of 3 qubits"),
        ("2\nZ 1 Z -1\nX 1 W 1\n", "line 3: the basis 'W'"),
        ("2\n", "no line holds a shot"),
        ("Z,0\nX,1\n", "columns are unnamed"),
        ("basis0,bit0,count\nZ,0,17\nX,1,4\n", "column 'count' is not understood"),
        ("basis0,bit0,basis2,bit2\nZ,0,Z,1\nX,1,X,1\n", "gap"),
        ("basis0,bit0\n1,0\n3,1\n", "holds 3"),
    ],
)
def test_what_is_not_understood_is_named(contents, message, tmp_path):
    (path := tmp_path / "shots.txt").write_text(contents)
    with pytest.raises(ValueError, match=message):
        qs.load_snapshots(path)
