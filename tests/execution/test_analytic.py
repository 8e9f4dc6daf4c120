"""Shots from exact overlaps, and wide states whose preparations are loaded into Aer."""

import numpy as np
import pytest

import qswap as qs
from qswap.ensembles import cluster, haar
from qswap.execution import duration, fast


@pytest.mark.parametrize(
    "options",
    [{}, {"access": "random"}, {"access": "unknown"}, {"method": "references"}, {"test": "shadow"}],
    ids=str,
)
def test_each_design_is_right_without_aer(options, monkeypatch):
    monkeypatch.setattr(fast, "probabilities", None)
    monkeypatch.setattr(fast, "fast_outcomes", None)
    a, b = cluster(6, rng=0), haar(5, rng=1)
    estimate = qs.estimate_mmd(a, b, shots=400_000, backend="analytic", rng=2, **options)
    assert estimate.value == pytest.approx(qs.mmd(a, b), abs=0.02)
    assert "No circuit ran" in repr(estimate)


def test_wide_mixed_and_projected_states(tmp_path):
    wide = cluster(4, 16, 0, scale=0.001), cluster(3, 16, 1, scale=0.002)
    projected = qs.Ensemble.projected(haar(1, 12, 2).states[0], [0, 1])
    for a, b in wide, (haar(3, rng=3).depolarized(0.4), haar(3, rng=4)), (projected, projected[:2]):
        estimate = qs.estimate_mmd(a, b, shots=400_000, backend="analytic", rng=5)
        assert estimate.value == pytest.approx(qs.mmd(a, b), abs=0.02)
    stored = qs.estimate_wasserstein(*wide, backend="analytic", store=tmp_path)
    assert qs.resume(tmp_path).value == stored.value


def test_what_needs_a_circuit_refuses_it():
    a = haar(2, rng=0)
    with pytest.raises(ValueError, match="runs no circuit"):
        qs.plan(qs.estimate_mmd, a, a, backend="analytic")
    with pytest.raises(ValueError, match="serves estimates"):
        qs.measure_circuit(qs.swap_test(a, a), 5, backend="analytic")


def test_a_slow_default_run_names_it_first(monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fast, "probabilities", stop)
    with pytest.warns(UserWarning, match=r"roughly.*analytic"), pytest.raises(KeyboardInterrupt):
        qs.estimate_mmd(haar(200, 10), haar(200, 10))
    assert not duration.warn_if_long(5, "")


@pytest.mark.parametrize("test", ["cswap", "bell"])
def test_loaded_preparations_give_the_overlaps(test):
    a, b = (
        cluster(2, 5, 0),
        cluster(3, 5, 1).depolarized(0.2)[:1] if test == "bell" else cluster(3, 5, 1),
    )
    found = qs.estimate_overlaps(a, b, 2000, backend="aer", test=test, rng=0)
    np.testing.assert_allclose(found.value, qs.overlaps(a, b), atol=0.07)
