"""Sampling brickwork circuits to packed bits, and learning from clean samples."""

from collections.abc import Iterator

import galois
import numpy as np
import stim
from qiskit import QuantumCircuit

import qswap as qs
from benchmarks.harness import Row, timed

NAMES = {"sx": "SQRT_X"}


def to_stim(circuit: QuantumCircuit) -> stim.Circuit:
    lines = [
        " ".join([NAMES.get(s.name, s.name), *(str(circuit.find_bit(q).index) for q in s.qubits)])
        for s in circuit.data
    ]
    return stim.Circuit("\n".join([*lines, "M " + " ".join(map(str, range(circuit.num_qubits)))]))


def rows() -> Iterator[Row]:
    for qubits, depth, shots in ((100, 100, 10**7), (1000, 20, 2 * 10**6), (100, 100, 1000)):
        circuit = qs.clifford.brickwork(qubits, depth)
        same, known = to_stim(circuit), qs.clifford.born_distribution(circuit)
        peer = timed(lambda c=same, n=shots: c.compile_sampler().sample(n, bit_packed=True))[0]
        task = f"{qubits} qubits, depth {depth}, {shots:,} shots"
        yield Row(task, timed(lambda c=circuit, n=shots: qs.clifford.sample(c, n))[0], "Stim", peer)
        ours = timed(lambda k=known, n=shots: k.sample(n))[0]
        yield Row("the same, with the support known", ours, "Stim", peer)
    bits = qs.clifford.sample(qs.clifford.brickwork(1000, 8), qs.clifford.samples_needed(1000))
    table = bits.to_bool_array()
    matrix = galois.GF2((table ^ table[0]).astype(np.uint8))
    matrix[:9].row_reduce()
    ours = timed(lambda: qs.clifford.learn(bits, "exact"))[0]
    yield Row("Exact learning, 1,000 bits", ours, "galois", timed(matrix.row_reduce)[0])
