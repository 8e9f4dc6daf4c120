"""Published and closed-form answers, each reached exactly and by circuits."""

import json
import shutil

import numpy as np
import pytest
from helpers.reference import agrees
from qiskit import QuantumCircuit

import qswap as qs


def check_distances(a, b, mmds, wasserstein):
    for k, expected in enumerate(mmds, 1):
        assert qs.mmd(a, b, k) == pytest.approx(expected, abs=1e-6)
    assert qs.wasserstein(a, b) == pytest.approx(wasserstein, abs=1e-6)
    for backend, shots, error in ((None, 10**9, 1e-3), ("aer", 100_000, 0.05)):
        data = qs.estimate_mmd(a, b, 1, shots, max_k=3, backend=backend, rng=0).data
        for k, expected in enumerate(mmds, 1):
            assert agrees(data.mmd(k), expected)
            assert data.mmd(k).value == pytest.approx(expected, abs=error)
        estimate = qs.estimate_wasserstein(a, b, shots, method="plugin", backend=backend, rng=0)
        assert agrees(estimate, wasserstein)
        assert estimate.value == pytest.approx(wasserstein, abs=error)


def test_z_basis_against_x_basis():
    check_distances(
        qs.ensembles.basis(), qs.Ensemble([[1, 1], [1, -1]], normalize=True), [0, 0.5, 0.75], 0.5
    )


def test_the_maximally_mixed_state():
    mixed = qs.Ensemble.from_density_matrices([np.eye(2) / 2])
    assert qs.overlaps(mixed, mixed) == pytest.approx(0.5)
    assert qs.haar_distance(mixed, 2) == pytest.approx(1 / 12)
    for backend in (None, "aer"):
        estimate = qs.estimate_overlaps(mixed, mixed, 20_000, backend=backend, rng=0)
        assert agrees(estimate, 0.5)
        assert "fidelity" not in repr(estimate).lower()
    check_distances(mixed, mixed, [0, 0], 0)


@pytest.mark.parametrize(
    ("d", "potential", "mmds", "wasserstein"),
    [
        (2, 0.277778, [0, 0.166667, 0.277778], 0.211325),
        (3, 0.125, None, None),
        (4, 0.07, [0, 0.15, 0.222135], 0.437073),
    ],
)
def test_sics(data, d, potential, mmds, wasserstein):
    sic = qs.ensembles.weyl_orbit(np.loadtxt(data / "sic" / f"d{d}.txt") @ [1, 1j])
    # The published fiducial for d = 3 is good to only five digits.
    assert qs.haar_distance(sic, 2) < 1e-9 < 1e-3 < qs.haar_distance(sic, 3)
    assert qs.frame_potential(sic, 3) == pytest.approx(potential, abs=1e-6)
    measured = qs.estimate_overlaps(sic, sic, 10**9, rng=0).value
    assert (measured**3).mean() == pytest.approx(potential, abs=1e-4)
    if mmds:
        check_distances(sic, qs.Ensemble(np.eye(d)), mmds, wasserstein)


@pytest.mark.parametrize(("n", "overlap"), [(12, 0.6175828276), (57, 0.0891586785)])
def test_wide_swap_tests_of_qasmbench(data, n, overlap):
    whole = QuantumCircuit.from_qasm_file(data / "qasmbench" / f"swap_test_n{2 * n + 1}.qasm")
    halves = [QuantumCircuit(n), QuantumCircuit(n)]
    for gate in whole.get_instructions("rx"):
        half, qubit = divmod(whole.find_bit(gate.qubits[0]).index - 1, n)
        halves[half].append(gate.operation, [qubit])
    a, b = (qs.Ensemble.from_circuits([half]) for half in halves)
    assert qs.overlaps(a, b) == pytest.approx(overlap, abs=1e-10)
    assert qs.estimate_overlaps(a, b, 10**12, rng=0).value == pytest.approx(overlap, abs=5e-6)
    assert agrees(qs.estimate_overlaps(a, b, 5000, backend="aer", rng=0), overlap)


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["--k", 1], 0.484375), (["--k", 2], 0.49951172), (["--metric", "wasserstein"], 0.484375)],
)
def test_folders_of_qasmbench_files(data, tmp_path, cli, words, expected):
    for folder, name in (("a", "lpn_n5"), ("b", "error_correctiond3_n5")):
        (tmp_path / folder).mkdir()
        for file in (name, "qec_en_n5"):
            shutil.copy(data / "qasmbench" / f"{file}.qasm", tmp_path / folder)
    for mode, error in (
        (["--exact"], 1e-8),
        ([], 0.03),
        (["--backend", "aer", "--shots", "4e4"], 0.05),
    ):
        _, out, _ = cli(
            "distance", tmp_path / "a", tmp_path / "b", *words, *mode, "--seed", 0, "--json"
        )
        assert json.loads(out)["value"] == pytest.approx(expected, abs=error)
