"""Sampling brickwork circuits to packed bits, and learning from samples."""

from collections.abc import Iterator
from functools import partial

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
    for qubits, depth, shots in ((100, 100, 1000), (100, 100, 10**7), (1000, 20, 2 * 10**6)):
        circuit = qs.clifford.brickwork(qubits, depth)
        same, known = to_stim(circuit), qs.clifford.born_distribution(circuit)
        peer = timed(lambda c=same, n=shots: c.compile_sampler().sample(n, bit_packed=True))[0]
        task = f"Sample {qubits:,} q, depth {depth}, {shots:,} shots"
        yield Row.of(task, partial(qs.clifford.sample, circuit, shots), "Stim", peer)
        yield Row.alone("The same, support known", partial(known.sample, shots))
    pairs = qs.clifford.brickwork(5000, 1)
    same = to_stim(pairs)
    ours = partial(qs.clifford.sample, pairs, 1000)
    peer = timed(lambda: same.compile_sampler().sample(1000, bit_packed=True))[0]
    yield Row.of("Sample 2,500 separate pairs, 1,000 shots", ours, "Stim", peer)
    galois.GF2.Random((9, 9)).row_reduce()
    for width in (30, 300, 1000, 3000):
        bits = qs.clifford.sample(
            qs.clifford.brickwork(width, 8), qs.clifford.samples_needed(width)
        )
        table = bits.to_bool_array()
        matrix = galois.GF2((table ^ table[0]).astype(np.uint8))
        ours = partial(qs.clifford.learn, bits, "exact")
        yield Row.of(f"Exact learning, {width:,} bits", ours, "galois", matrix.row_reduce)
    for width in (10, 20, 100):
        table = qs.clifford.sample(qs.clifford.brickwork(width, 4), 20_000).to_bool_array()
        table = table ^ (np.random.default_rng().random(table.shape) < 0.01)
        ours, theirs = partial(qs.clifford.learn, table), partial(plain_windows, table)
        yield Row.of(
            f"Noisy learning, {width} bits, 20,000 shots", ours, "NumPy transforms alone", theirs
        )


def plain_windows(table: np.ndarray) -> None:
    """Transform the same windows of 20 bits by the usual butterflies, and test nothing."""
    for start in range(0, max(1, table.shape[1] - 16), 4):
        width = (window := table[:, start : start + 20]).shape[1]
        sums = np.bincount(window @ (1 << np.arange(width)), minlength=2**width)
        for bit in range(width):
            low, high = sums.reshape(-1, 2, 2**bit).swapaxes(0, 1)
            sums = np.stack([low + high, low - high], 1).ravel()
