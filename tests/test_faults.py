"""Limits, damaged files, and files of every released format."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.texts import FILES, FORMS
from hypothesis import given, settings
from hypothesis import strategies as st

import qswap as qs

STORED = Path(__file__).parent / "stored"
REFUSALS = """
import re, resource, time
import numpy as np
from qiskit import QuantumCircuit
import qswap as qs
from qswap.cli import sources

a, wide = qs.ensembles.haar(5), QuantumCircuit(40)
wide.h(0)
wide.cx(range(39), range(1, 40))
qs.estimate_mmd(a, a, backend="aer", shots=100), qs.clifford, qs.quddpm, qs.tomography
open("q.qasm", "w").write("OPENQASM 2.0; qreg q[1000000000];")
with open("t.npy", "wb") as file:
    np.lib.format.write_array_header_1_0(file, {"descr": "<c16", "fortran_order": False, "shape": (2**35, 2)})
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
for call in '''
qs.Ensemble.from_circuits([wide]).states
qs.Ensemble.projected(wide, [0]).states
qs.ensembles.haar(1, 40)
qs.ensembles.basis(40)
qs.ensembles.ising(10, 40)
qs.mmd(a, a, 10**9)
qs.hierarchy(a, a, 10**9, samples=False)
qs.moment_operator(a, 100)
qs.two_sample_test(a, a, permutations=10**15)
qs.estimate_mmd(a, a, shots=10**15)
qs.estimate_mmd(a, a, shots=10**12, backend="aer")
qs.estimate_overlaps(a, a, 10**15)
qs.estimate_wasserstein(qs.ensembles.haar(10**5), qs.ensembles.haar(10**5))
qs.shots_needed(a, a, 1e-9)
qs.tomography.estimate_mmd(a, a, shots=10**15)
qs.clifford.sample(wide, 10**15)
qs.clifford.brickwork(10**9, 1)
qs.clifford.brickwork(10, 10**9)
qs.clifford.learn({1: 5}, num_bits=10**9)
qs.quddpm.train(a, steps=10**9)
qs.quddpm.train(a, ancillas=40)
qs.quddpm.train(a, size=10**10)
qs.born.train(["0" * 40])
sources.ensembles(0, "haar:10000000000", layouts=[])
qs.load_ensemble("q.qasm")
qs.load_ensemble("t.npy")
qs.load_samples("t.npy")
'''.strip().splitlines():
    start = time.process_time()
    try:
        eval(call)
    except ValueError as error:
        if time.process_time() - start < 2 and re.search("limit|most|up to|more than", str(error)):
            continue
    print(call)
"""


def test_input_past_a_limit_is_refused_before_it_is_allocated(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", REFUSALS], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.returncode) == ("", 0), done.stderr


READERS = {
    "ensemble.npz": lambda path: qs.frame_potential(qs.load_ensemble(path)),
    "tallies.npz": lambda path: qs.load_tallies(path).mmd(2).value,
    "model.npz": lambda path: qs.quddpm.load(path).sample(5, 0).bloch_vectors.sum(),
    "born.npz": lambda path: qs.born.load(path).probabilities()[0],
    "subspace.npz": lambda path: qs.clifford.AffineSubspace.load(path).dimension,
    "run": lambda path: qs.resume(path).value,
    "unfinished": lambda path: qs.resume(path).interval()[0],
}


@pytest.mark.parametrize("version", sorted(STORED.iterdir()), ids=lambda path: path.name)
@pytest.mark.parametrize("name", READERS)
def test_stored_files_still_open(version, name, tmp_path):
    shutil.copytree(version, tmp_path, dirs_exist_ok=True)
    expected = dict(line.split() for line in (version / "values.txt").read_text().splitlines())
    # The shots that an unfinished run still takes depend on Aer's version.
    assert READERS[name](tmp_path / name) == pytest.approx(
        float(expected[name]), abs=0.3 if name == "unfinished" else 1e-9
    )


@pytest.mark.parametrize("name", [name for name in READERS if name != "unfinished"])
def test_a_damaged_file_gives_an_error_or_the_same_number(name, tmp_path):
    shutil.copytree(STORED / "v1", tmp_path, dirs_exist_ok=True)
    path, rng = tmp_path / name, np.random.default_rng(0)
    expected, errors = READERS[name](path), 0
    for file in sorted(path.glob("*.npz")) if path.is_dir() else [path]:
        whole = file.read_bytes()
        for place in rng.integers(len(whole), size=8 if path.is_dir() else 150):
            for damaged in (
                whole[:place],
                whole[:place] + bytes([whole[place] ^ 8]) + whole[place + 1 :],
            ):
                file.write_bytes(damaged)
                try:
                    assert READERS[name](path) == expected
                except ValueError as error:
                    errors += 1
                    assert file.name in str(error)
        file.write_bytes(whole)
    assert errors > 50


TEXTS = [
    *((qs.load_ensemble, text) for text in FORMS.values()),
    *((qs.load_samples, text) for text in FILES.values()),
    (qs.load_records, "first,second,outcome,count\na1,b1,0,5\na2,b1,1,2\na1,a2,0,1\n"),
]


@settings(max_examples=1500)
@given(
    st.sampled_from(TEXTS),
    st.integers(0, 200),
    st.integers(0, 9),
    st.text('01.,;:-+ej"[]{}() \t\n#x', max_size=4),
)
def test_edited_text_is_read_or_refused_in_plain_words(
    tmp_path_factory, case, place, length, insert
):
    (reader, text), path = case, tmp_path_factory.getbasetemp() / "edited.txt"
    place %= len(text)
    path.write_text(text[:place] + insert + text[place + length :], encoding="utf-8")
    try:
        reader(path)
    except ValueError as error:
        assert "edited.txt" in str(error) and type(error.__cause__) is ValueError
