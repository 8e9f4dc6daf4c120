"""Tallies from tests that were taken elsewhere."""

import json

import numpy as np
import pytest
from helpers import reference
from helpers.inputs import scrambler
from qiskit import qasm2

import qswap as qs
from qswap.ensembles import cluster


def records(x, y, count, rng):
    i, j = (rng.choice(len(e), count, p=e.weights) for e in (x, y))
    return np.column_stack([i, j, rng.random(count) < (1 - qs.overlaps(x, y)[i, j]) / 2])


def test_records_from_python_and_a_file(tmp_path, cli):
    rng, a, b = np.random.default_rng(0), reference.random_ensemble(9, 2, 0), cluster(7, rng=1)
    tables = {
        "ab": records(a, b, 9000, rng),
        "aa": records(a, a, 5000, rng),
        "bb": records(b, b, 5000, rng),
    }
    data = qs.from_records(**tables)
    assert reference.agrees(data.mmd(2), qs.mmd(a, b)) and reference.agrees(
        data.wasserstein(), qs.wasserstein(a, b)
    )
    rows = [(name, *row) for name, table in tables.items() for row in table.tolist()]
    for text in (
        "block,first,second,outcome\n" + "".join(f"{n},{i},{j},{r}\n" for n, i, j, r in rows),
        "shots,outcome_a,outcome_b,ancilla,block\n"
        + "".join(f"{t},{i},{j},{r},{n}\n" for t, (n, i, j, r) in enumerate(rows)),
        "".join(f"{n[1]}{j};{n[0]}{i};{1 - 2 * r:+}\r\n" for n, i, j, r in rows),
    ):
        (tmp_path / "r.csv").write_text(text)
        assert json.loads(cli("analyze", tmp_path / "r.csv", "--json")[1])[
            "value"
        ] == pytest.approx(data.mmd(2).value)
    with pytest.raises(ValueError, match="inverted"):
        qs.from_records(tables["ab"] ^ [0, 0, 1])
    (tmp_path / "c.qasm").write_text(qasm2.dumps(scrambler(3, 1, 0)))
    assert cli("design", f"{tmp_path / 'c.qasm'}@0,2", "--shots", 5000)[0] == 0


@pytest.mark.parametrize(
    "labels",
    [list(range(12)), [f"psi{i}" for i in range(12)], [-2.5, -1, 0.25, *range(2, 11)]],
    ids=["integers", "names", "angles"],
)
def test_rows_come_in_the_order_of_their_labels_and_keep_them(labels, tmp_path):
    overlaps = np.linspace(0, 1, 12)
    rows = [
        (labels[i], "u", bit, round(110 * (1 + sign * overlaps[i])))
        for i in np.random.default_rng(0).permutation(12)
        for bit, sign in ((0, 1), (1, -1))
    ]
    qs.from_records(ab=rows).save(tmp_path / "t.npz")
    lines = ["first,second,outcome,count", *(",".join(map(str, row)) for row in rows)]
    (tmp_path / "r.csv").write_text("\n".join(lines))
    for data in (
        qs.load_tallies(tmp_path / "t.npz"),
        qs.load_records(tmp_path / "r.csv", block="ab"),
    ):
        estimate = data.overlaps()
        np.testing.assert_allclose(estimate.value[:, 0], overlaps, atol=1e-12)
        assert list(map(str, estimate.labels[0])) == list(map(str, labels))
        assert estimate.labels[1] == ["u"] and f"Rows: {labels[0]}, {labels[1]}" in repr(estimate)
