"""Files of every released format open whole, and damaged ones are refused."""

import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, reference
from helpers.ibm_mock import NAME
from helpers.inputs import of_mixed_depth
from qiskit import QuantumCircuit

import qswap as qs
from qswap.ensembles import cluster, haar

STORED = ROOT / "tests" / "stored"
VERSIONS = sorted(STORED.iterdir())


def with_raw(estimate):
    return estimate.interval()[0] + estimate.raw


def analyzed(path):
    counts = json.loads(path.with_name("batch-counts.json").read_text())
    return with_raw(qs.load_batch(path).analyze(counts))


def as_first_estimated(path):
    """MMD-1 of pure one-qubit states, by the formula under which these shots were stored."""
    estimate = qs.resume(path)
    points = []
    for side in estimate.data.sides:
        states, bases = side.settings.states, side.settings.bases
        sums = np.zeros((len(side.side.weights), 4))
        np.add.at(sums, (states, 0), 1)
        np.add.at(sums, (states, bases[:, 0] + 1), 3 - 6 * side.bits[:, 0])
        points.extend(sums / sums[:, :1] / np.sqrt(2))
    powers = np.inner(points, points)
    np.fill_diagonal(powers, 1)
    weights = np.append(estimate.data.a.weights, -estimate.data.b.weights)
    assert estimate.value == pytest.approx(weights @ powers @ weights, abs=0.05)
    return weights @ powers @ weights


READERS = {
    "ensemble.npz": lambda path: qs.frame_potential(qs.load_ensemble(path)),
    "tallies.npz": lambda path: qs.load_tallies(path).mmd(2).value,
    "adaptive-tallies.npz": lambda path: qs.load_tallies(path).wasserstein().value,
    "corrected-tallies.npz": lambda path: with_raw(qs.load_tallies(path).mmd(2)),
    "records-tallies.npz": lambda path: qs.load_tallies(path).overlaps().value[2, 0],
    "model.npz": lambda path: qs.quddpm.load(path).sample(5, 0).bloch_vectors.sum(),
    "born.npz": lambda path: qs.born.load(path).probabilities()[0],
    "subspace.npz": lambda path: qs.clifford.AffineSubspace.load(path).dimension,
    "batch.npz": analyzed,
    "run": lambda path: qs.resume(path).value,
    "fast-rounds": lambda path: qs.resume(path).value,
    "references": lambda path: qs.resume(path).value,
    "corrected": lambda path: with_raw(qs.resume(path)),
    "projected": lambda path: qs.resume(path).value,
    "copies": as_first_estimated,
    "dynamic": lambda path: qs.resume(path).value,
    "check": lambda path: qs.resume(path).gain,
    "clifford": lambda path: qs.resume(path).get_counts()["1011"],
    "unfinished": lambda path: qs.resume(path).interval()[0],
    "rounds": lambda path: qs.resume(path).value,
}
UNFINISHED = ("unfinished", "rounds")


def expected_values(version):
    lines = (version / "values.txt").read_text().splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*.npz")}


@pytest.mark.parametrize(
    ("version", "name"),
    [(version, name) for version in VERSIONS for name in expected_values(version)],
    ids=lambda each: getattr(each, "name", each),
)
def test_stored_files_still_open_and_stay_as_they_are(version, name, tmp_path):
    shutil.copytree(version, tmp_path, dirs_exist_ok=True)
    before = contents(tmp_path)
    # The shots that an unfinished run still takes depend on Aer's version.
    tolerance = 0.3 if name in UNFINISHED else 1e-9
    expected = expected_values(version)[name]
    assert READERS[name](tmp_path / name) == pytest.approx(expected, abs=tolerance)
    assert before.items() <= contents(tmp_path).items()


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_an_unfinished_run_keeps_its_rounds_and_takes_the_rest(version, tmp_path):
    folder = shutil.copytree(version / "rounds", tmp_path / "run")
    before = qs.status(folder)
    assert not before.finished and 0 < before.shots < before.planned_shots < 3000
    previews = []
    estimate = qs.resume(folder, confirm=lambda cost: previews.append(cost) or True)
    assert previews[0].shots == before.planned_shots - before.shots
    assert len(estimate.data.rounds) == 5 and sum(estimate.data.rounds[:3]) == before.planned_shots
    assert 3900 < estimate.shots == qs.status(folder).shots <= 4000
    assert reference.agrees(estimate, qs.wasserstein(haar(5, 2, 0), haar(6, 2, 1)))


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_the_same_call_finds_its_stored_run_with_its_circuits(version, tmp_path):
    folder = shutil.copytree(version / "corrected", tmp_path / "run")
    a, b = of_mixed_depth(3, [1, 2], 0), haar(2, 2, 1)
    run = {"backend": "fake_manila", "test": "bell", "store": folder}
    estimate = qs.estimate_mmd(a, b, 2, 8000, **run, rng=3)
    assert with_raw(estimate) == pytest.approx(expected_values(version)["corrected"])
    assert estimate.data.circuit(1, 0).num_qubits == 5
    saved = qs.load_tallies(version / "corrected-tallies.npz")
    assert (saved.shots, saved.bitstrings(1, 0)) == (estimate.shots, estimate.data.bitstrings(1, 0))
    with pytest.raises(ValueError, match="another shots"):
        qs.estimate_mmd(a, b, 2, 9000, **run)


def oracle(gate):
    inner, circuit = QuantumCircuit(1, name="oracle"), QuantumCircuit(2, 3)
    getattr(inner, gate)(0)
    circuit.append(inner.to_gate(), [1])
    circuit.measure([0, 1], [0, 2])
    return circuit


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
@pytest.mark.parametrize("way", ["resume", "the same call"])
def test_jobs_that_are_still_in_the_queue_are_fetched_and_not_paid_again(
    version, way, ibm, tmp_path
):
    home = shutil.copytree(version / "queued", tmp_path / "home")
    ibm.jobs = json.loads((home / "jobs.json").read_text())
    posted, ibm.hold = len(ibm.jobs), True
    folders = {qs.status(folder).function: folder for folder in (home / "runs").iterdir()}
    assert qs.status(folders["estimate_mmd"]).jobs == {"queued": posted - 1}
    ibm.hold = False
    a, b = cluster(3, rng=0), haar(3, rng=1)
    if way == "resume":
        estimate, bits = (qs.resume(folders[name]) for name in ("estimate_mmd", "measure_circuit"))
    else:
        estimate = qs.estimate_mmd(a, b, k=2, shots=6000, backend=NAME, rng=9)
        bits = qs.measure_circuit(oracle("x"), 50, backend=NAME)
    assert reference.agrees(estimate, qs.mmd(a, b)) and estimate.stderr < 0.2
    assert bits.get_counts() == {"100": 50}
    assert (len(ibm.jobs), ibm.shots) == (posted, estimate.shots + 50)
    assert qs.measure_circuit(oracle("z"), 50, backend=NAME).get_counts() == {"000": 50}


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
@pytest.mark.parametrize(
    "name", ["ensemble.npz", "tallies.npz", "model.npz", "born.npz", "subspace.npz", "run"]
)
def test_a_damaged_file_gives_an_error_or_the_same_number(version, name, tmp_path):
    shutil.copytree(version, tmp_path, dirs_exist_ok=True)
    path, rng = tmp_path / name, np.random.default_rng(0)
    expected, errors = READERS[name](path), 0
    for file in sorted(path.glob("*.npz")) if path.is_dir() else [path]:
        whole = file.read_bytes()
        for place in rng.integers(len(whole), size=8 if path.is_dir() else 150):
            flipped = whole[:place] + bytes([whole[place] ^ 8]) + whole[place + 1 :]
            for damaged in (whole[:place], flipped):
                file.write_bytes(damaged)
                try:
                    assert READERS[name](path) == expected
                except ValueError as error:
                    errors += 1
                    assert file.name in str(error)
        file.write_bytes(whole)
    assert errors > 50
