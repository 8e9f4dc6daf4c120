"""Estimates from single copies."""

import numpy as np
import pytest
from helpers import reference
from qiskit import QuantumCircuit

import qswap as qs


@pytest.mark.parametrize("rank", [1, 2])
def test_single_copies(rank, tmp_path):
    a, b = reference.random_ensemble(4, 4, 0, rank), reference.random_ensemble(3, 4, 1)
    estimate = qs.tomography.estimate_mmd(a, b, 3, 100_000, store=tmp_path, rng=0)
    assert (
        reference.agrees(estimate, qs.mmd(a, b, 3))
        and estimate.stderr < 0.02
        and estimate.shots <= 100_000
    )
    assert qs.resume(tmp_path).value == estimate.value
    found = qs.tomography.reconstruct(a, rng=0)
    np.testing.assert_allclose(found.density_matrices, a.density_matrices, atol=0.05)


def test_the_classical_limit():
    a, b = qs.ensembles.basis(2, [4, 3, 2, 1]), qs.Ensemble(np.eye(4)[[3, 3, 0]])
    assert reference.agrees(qs.tomography.classical_mmd(a, b, rng=0), qs.mmd(a, b, 7))
    wide = QuantumCircuit(40)
    wide.x(0)
    wide.cx(0, 39)
    ensemble = qs.Ensemble.from_circuits([wide, QuantumCircuit(40)])
    assert reference.agrees(qs.tomography.classical_mmd(ensemble, ensemble, 200, rng=0), 0)
    wide.h(3)
    with pytest.raises(ValueError, match="basis states"):
        qs.tomography.classical_mmd(qs.Ensemble.from_circuits([wide]), ensemble)
