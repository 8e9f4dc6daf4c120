"""Ensembles as other programs print them."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers.texts import FORMS, STATES, saved
from qiskit.quantum_info import Statevector

import qswap as qs

CASES = Path(__file__).with_name("cases")


@pytest.mark.parametrize("form", FORMS)
def test_printed_forms(form, tmp_path):
    (tmp_path / "a.txt").write_bytes(FORMS[form].encode())
    found = qs.load_ensemble(tmp_path / "a.txt")
    np.testing.assert_allclose(
        found.density_matrices, qs.Ensemble(STATES).density_matrices, atol=1e-12
    )


def test_weights_rounding_and_layouts(tmp_path):
    def load(text, **options):
        (tmp_path / "a.csv").write_text(text)
        return qs.load_ensemble(tmp_path / "a.csv", **options)

    weighted = load("weight,x,y,z\n3,0.5774,0.5774,0.5774\n1,0.7071,0,0.7071\n")
    assert weighted.is_pure and weighted.weights.tolist() == [0.75, 0.25]
    assert not load("x,y,z\n" + "0.99,0,0\n" * 64).is_pure
    long = qs.ensembles.haar(1, 3, 0).states
    for text in (str(long[0]), repr(Statevector(long[0]))):
        np.testing.assert_allclose(load(text).states, long, atol=1e-7)
    for text, layout in (
        (saved(STATES.T), "columns"),
        (saved(qs.Ensemble(STATES).density_matrices.reshape(3, 4)), "density"),
        (saved(STATES.view(float), header="Var1 Var2 Var3 Var4", comments=""), "interleaved"),
        (saved(STATES.view(float)), "interleaved"),
        (saved(np.hstack([STATES.real, STATES.imag])), "split"),
        (saved(qs.Ensemble(STATES).bloch_vectors), "bloch"),
    ):
        with pytest.raises(ValueError, match=f'"{layout}" for'):
            load(text)
        assert qs.mmd(load(text, layout=layout), qs.Ensemble(STATES), 3) < 1e-20
    for text, message in (
        ("[[1, 0], ..., [0, 1]]", "shortened"),
        ("1,0\n0,l\n", "line 2"),
        ("x,y,z\n#DIV/0!,0,1\n0,0,1", "line 2"),
        ("x,y,z\n(0.6),0,0.8", "negative"),
        ("x,z\n0.6,0.8", "x, y and z"),
        ("0,1\n1.0,0.0\n0.6,0.8", "could be a header"),
        ("O.6,0.8\n1,0", "line 1"),
    ):
        with pytest.raises(ValueError, match=message):
            load(text)


def test_stacks_and_bit_order(tmp_path, cli, data):
    stack = qs.ensembles.haar(24, 3, 0).states.reshape(3, 8, 8)
    np.save(path := tmp_path / "s.npy", stack)
    with pytest.raises(ValueError, match="index="):
        qs.load_ensemble(path)
    turned = qs.load_ensemble(path, index=-1, big_endian=True).states[0]
    np.testing.assert_allclose(turned, Statevector(stack[2, 0]).reverse_qargs().data)
    out = cli(
        "distance", f"{path}:0", f"{path}[1]", "--exact", "--json", "--plot", tmp_path / "p.svg"
    )[1]
    assert json.loads(out)["value"] == pytest.approx(qs.mmd(*map(qs.Ensemble, stack[:2])))
    fiducial = qs.load_ensemble(data / "sic" / "d3.txt", layout="vector", normalize=True)
    assert qs.design_test(qs.ensembles.weyl_orbit(fiducial.states), 2)


def test_one_density_matrix_and_a_long_list_are_never_rescaled_into_something_else():
    mixed = qs.load_ensemble(CASES / "one-density-matrix.npy")
    assert len(mixed) == 1 and not mixed.is_pure
    with pytest.raises(ValueError, match="from_density_matrices"):
        qs.Ensemble(mixed.density_matrices[0])
    for normalize in False, True:
        with pytest.raises(ValueError, match="dimension="):
            qs.load_ensemble(CASES / "2x4_column.txt", normalize=normalize)
    packing = qs.load_ensemble(CASES / "2x4_column.txt", layout="split", dimension=2)
    assert len(packing) == 4 and qs.frame_potential(packing, 1) == pytest.approx(0.5625)
    assert len(qs.load_ensemble(CASES / "states.mat")) == 4


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("name,x,y,z / #1,0,0,1 / #2,1,0,0 / # a remark / ref,0,1,0", [1, 1, 1]),
        ('x,y,z,weight / 0,0,1,"1,200" / 1,0,0,350', [1200, 350]),
        ("x;y;z;weight / 0,6;0;0,8;1.200 / 1;0;0;350", [1200, 350]),
        ("x,y,z,note / 0,0,1, / 1,0,0,see above", [1, 1]),
        ("0,i / -j,0", [1, 1]),
        ("00,01,10,11 / 1,0,0,0 / 0,0.6,0.8,0", [1, 1]),
    ],
)
def test_every_row_counts(text, weights, tmp_path):
    (tmp_path / "a.csv").write_text(text.replace(" / ", "\n"))
    np.testing.assert_allclose(qs.load_ensemble(tmp_path / "a.csv").weights * sum(weights), weights)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z,group / 0,0,1,a / 1,0,0,b", "'group' is not understood"),
        ("alpha,beta,fidelity / 1,0,0.99 / 0,1,0.98", "ignore="),
        ("x;y;z;weight / 0;0;1;1.200 / 1;0;0;350", "decimal="),
        ("1/sqrt(2),1/sqrt(2) / 1,0 / 0.0,1", "line 1"),
        ("|00>,|11> / 0.7071,0.7071", "each basis state"),
        ("0,0.6j,0.8 / 1,1j,0 / 2,0,1", "numbers the rows"),
        ("0 / 0.5 / 0.5 / 0.5 / 0.5", "header="),
        ("re00,im00,re01,im01,re10,im10,re11,im11 / .5,0,.5,0,.5,0,.5,0", "density"),
        ("state,amplitude / 00,0.6 / 11,0.8", "all basis states"),
    ],
)
def test_every_column_is_accounted_for(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text.replace(" / ", "\n"))
    with pytest.raises(ValueError, match=message):
        qs.load_ensemble(tmp_path / "a.csv")


def test_other_libraries_objects_in_memory():
    class Ket:  # As QuTiP's.
        isket = True

        def full(self):
            return np.array([[0], [1], [0], [0]])

    assert qs.Ensemble([Ket(), Ket()]).states.tolist() == [[0, 1, 0, 0]] * 2
    assert qs.Ensemble(Ket(), big_endian=True).states.tolist() == [[0, 0, 1, 0]]
    matrix = qs.Ensemble.from_density_matrices(np.diag([0.5, 0.5, 0, 0]), big_endian=True)
    np.testing.assert_allclose(matrix.density_matrices[0], np.diag([0.5, 0, 0.5, 0]))
