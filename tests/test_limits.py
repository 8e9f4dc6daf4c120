"""Input past a limit."""

import subprocess
import sys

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
