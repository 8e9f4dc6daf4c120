"""The scripts that refit the estimators' constants still reach them, and pick by their rule."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

SCRIPTS = ["mmd_interval", "wasserstein"]


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return import_module("tuning.harness")


@pytest.mark.parametrize("script", SCRIPTS)
def test_each_constant_exists_and_can_be_named_alone(harness, script):
    sweeps = import_module(f"tuning.{script}").SWEEPS
    for sweep in sweeps:
        assert set(sweep.values) - {sweep.current}
        assert harness.named(sweeps, sweep.name) == [sweep]


@pytest.mark.parametrize(
    ("script", "name"), [("mmd_interval", "_UNSEEN_LABEL_BIAS"), ("wasserstein", "PURITY_PART")]
)
def test_a_sweep_changes_the_intervals_and_restores_its_constant(harness, script, name, capsys):
    [sweep] = harness.named(import_module(f"tuning.{script}").SWEEPS, name)
    before = sweep.current
    widths = {np.nansum(harness.measure(sweep, value, 2).width) for value in sweep.values}
    assert len(widths) == len(sweep.values)
    picked = harness.run(sweep, 2, by_case=True)
    assert f"Picks {picked}; the current value is {before}." in capsys.readouterr().out
    assert sweep.current == before


@pytest.mark.parametrize(
    ("current_covers", "ratio", "stderr", "covers", "expected"),
    [
        (True, 0.9, 0.01, True, "other"),
        (True, 0.9, 0.1, True, "current"),
        (True, 0.99, 0.0, True, "current"),
        (True, 0.5, 0.01, False, "current"),
        (False, 1.2, 0.01, True, "other"),
        (False, 0.5, 0.01, False, "current"),
    ],
)
def test_a_pick_covers_and_beats_the_noise(
    harness, current_covers, ratio, stderr, covers, expected
):
    scores = {
        "current": harness.Score(1.0, 0.0, current_covers),
        "other": harness.Score(ratio, stderr, covers),
    }
    assert harness.pick(scores, "current") == expected


def test_one_case_that_falls_short_is_not_averaged_away(harness):
    covered = np.ones((10, 100))
    results = harness.Results(covered, error=covered, width=covered, seconds=covered)
    covered[0, :7] = 0
    assert results.covers()
    covered[0, :20] = 0
    assert not results.covers()
