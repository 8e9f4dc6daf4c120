"""Input past a limit."""

import subprocess
import sys

import pytest

REFUSALS = """
import re, resource, time
import numpy as np
from qiskit import QuantumCircuit
import qswap as qs
from qswap.cli import sources

a, wide = qs.ensembles.haar(5), QuantumCircuit(40)
wide.h(0)
wide.cx(range(39), range(1, 40))
deep = qs.Ensemble.from_circuits([qs.circuits.haar_brickwork(20, 20)])
looping = QuantumCircuit(1, 1)
with looping.for_loop(range(10**9)):
    looping.measure(0, 0)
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
qs.ensembles.haar(65, 20)
qs.ensembles.haar(1, 20).depolarized(0.1)
qs.quddpm.train(qs.ensembles.haar(100, 10))
qs.estimate_mmd(deep, deep)
qs.measure_circuit(looping, 1)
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


# Each is just below a limit of docs/limits.md, in the way that takes the most memory.
LARGEST = [
    "qs.mmd(haar(64, 20), haar(64, 20))",
    "qs.mmd(haar(2000, 14), haar(2000, 14))",
    "qs.wasserstein(haar(64, 20), haar(64, 20))",
    "qs.Ensemble(np.ones((64, 2**20), complex), normalize=True)",
    "qs.mmd(haar(10**7, 2), haar(10**7, 2))",
    "qs.mmd(*[haar(16, 10).depolarized(0.1)] * 2)",
    "qs.Ensemble.from_density_matrices(haar(2**12, 6).density_matrices)",
    "qs.overlaps(haar(11_500), haar(11_500))",
    "qs.moment_operator(haar(10, 6), 2)",
    "qs.trace_distance(haar(2048, 7), haar(2048, 7))",
    "qs.estimate_mmd(haar(10**7), haar(10**7), shots=10**12, backend='analytic')",
    "qs.estimate_overlaps(haar(5470), haar(5470), 10, backend='analytic').value",
    "qs.estimate_wasserstein(haar(5470), haar(5470), backend='analytic')",
    "qs.estimate_overlaps(haar(1, 13), haar(1, 13))",
    "qs.estimate_mmd(haar(2), haar(2), shots=10**8, backend='fake_manila')",
    "qs.estimate_mmd(haar(1000, 3), haar(1000, 3), shots=10**7, test='shadow')",
    "qs.estimate_frame_potential(haar(8000, 6), shots=10**5, test='shadow')",
    "qs.from_snapshots(None, *(rng.integers(0, n, (10**8, 1), 'i1') for n in (3, 2))).frame_potential(1)",
    "qs.clifford.sample(qs.clifford.brickwork(64, 2), 2**28)",
    "qs.clifford.learn({'00': 25 * 10**6, '11': 25 * 10**6})",
    "qs.clifford.brickwork(1000, 2000)",
    "qs.quddpm.train(haar(100, 8), steps=1, ancillas=4, iterations=1)",
    "qs.born.train(['0' * 16, '1' * 16], iterations=1)",
    "np.save('a.npy', np.zeros((2**25, 64), bool)[1:]); qs.load_samples('a.npy')",
    "Path('a.csv').write_text('0.6,0.8\\n' * 10**7); qs.load_ensemble('a.csv')",
    "Path('a.txt').write_text('0101\\n' * 11_000_000); qs.load_samples('a.txt')",
    "Path('a.csv').write_text('a1,b1,0\\n' * 11_000_000); qs.load_records('a.csv')",
]
UNDER_A_CAP = """
import resource
from pathlib import Path
import numpy as np
import qswap as qs
haar, rng = qs.ensembles.haar, np.random.default_rng(0)
resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
"""


@pytest.mark.acceptance
@pytest.mark.parametrize("work", LARGEST)
def test_work_just_below_a_limit_fits_in_four_gigabytes(work, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP + work], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-600:]
