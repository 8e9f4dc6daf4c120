"""Random tables, written by pandas and by the csv module, and read back."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qswap as qs

AWKWARD = [
    "|0>",
    "|+⟩",
    "psi(1)",
    "a; b",
    "a,b",
    'say "x"',
    "#1",
    "NA",
    "=1+1",
    "it's",
    "1e3",
    "x\ty",
    "%p",
    "a\nb",
]
LABELS = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=6, unique=True)
WRITERS = st.tuples(st.sampled_from(",;\t"), st.sampled_from(["pandas", "index", "csv", "quoted"]))
SEEDS = st.integers(0, 1000)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "a.csv"

    def written(columns, writer):
        delimiter, kind = writer
        if kind in ("pandas", "index"):
            decimal = "," if delimiter == ";" else "."
            pd.DataFrame(columns).to_csv(
                path, sep=delimiter, index=kind == "index", decimal=decimal
            )
            return path
        with path.open("w", newline="", encoding="utf-8") as file:
            quoting = csv.QUOTE_ALL if kind == "quoted" else csv.QUOTE_MINIMAL
            rows = zip(*columns.values(), strict=True)
            csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([list(columns), *rows])
        return path

    return written


@settings(max_examples=80)
@given(LABELS, WRITERS, SEEDS, st.booleans())
def test_states(write, labels, writer, seed, in_parts):
    states = qs.ensembles.haar(len(labels), rng=seed).states
    weights = np.random.default_rng(seed).uniform(1, 2000, len(labels))
    columns = {"amp0": states[:, 0], "amp1": states[:, 1]}
    if in_parts:
        columns = dict(zip(["re0", "im0", "re1", "im1"], states.view(float).T, strict=True))
    found = qs.load_ensemble(write({"name": labels, **columns, "weight": weights}, writer))
    np.testing.assert_allclose(found.states, states, atol=1e-12)
    np.testing.assert_allclose(found.weights, weights / weights.sum())


@settings(max_examples=80)
@given(LABELS, WRITERS, SEEDS, st.sampled_from(["count", "frequency", "num_shots"]))
def test_records(write, labels, writer, seed, count):
    rng = np.random.default_rng(seed)
    rows = [(i, j, 0, int(rng.integers(1, 3000))) for i in labels for j in labels[:2]]
    columns = dict(zip(["first", "second", "outcome", count], zip(*rows, strict=True), strict=True))
    design = {"design": "all", "weights": "equal"}
    found = qs.load_records(write(columns, writer), block="ab", **design)
    expected = qs.from_records(rows, **design)
    assert found.labels == expected.labels
    assert found.block("ab").shots.tolist() == expected.block("ab").shots.tolist()


@settings(max_examples=80)
@given(LABELS, WRITERS, SEEDS, st.integers(1, 70))
def test_counts(write, notes, writer, seed, width):
    rng = np.random.default_rng(seed)
    outcomes = ["".join(rng.choice(["0", "1"], width)) for _ in notes]
    columns = {"note": notes, "bitstring": outcomes, "count": rng.integers(2, 3000, len(notes))}
    expected = pd.DataFrame(columns).groupby("bitstring")["count"].sum().to_dict()
    assert qs.load_samples(write(columns, writer)).get_counts() == expected
