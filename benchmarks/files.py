"""Readers and run folders, against the least that a script would do with the same file."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from qiskit import qasm2, qasm3
from qiskit.primitives import BitArray
from qiskit.quantum_info import Statevector

import qswap as qs
from benchmarks.harness import Row


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in (1000, 10_000, 100_000):
            np.savetxt(path := folder / "a.txt", qs.ensembles.haar(size, 2).states)
            theirs = partial(np.loadtxt, path, complex)
            yield Row.of(
                f"Text, {size:,} states", partial(qs.load_ensemble, path), "np.loadtxt", theirs
            )
            np.savetxt(path, qs.ensembles.haar(size, 2).states.view(float), delimiter=",")
            ours = partial(qs.load_ensemble, path, layout="interleaved")
            theirs = partial(np.loadtxt, path, delimiter=",")
            yield Row.of(f"CSV of real parts, {size:,} states", ours, "np.loadtxt", theirs)
        for size in (1000, 10_000, 100_000):
            bits = qs.clifford.sample(qs.clifford.brickwork(50, 4), size)
            (path := folder / "c.json").write_text(json.dumps(bits.get_counts()))
            yield Row.of(
                f"Counts, {size:,} shots",
                partial(qs.load_samples, path),
                "BitArray.from_counts",
                lambda p=path: BitArray.from_counts(json.loads(p.read_text()), 50),
            )
        (path := folder / "s.txt").write_text("\n".join(bits.get_bitstrings()))
        yield Row.of(
            "Bit strings, 100,000 lines",
            partial(qs.load_samples, path),
            "BitArray.from_samples",
            lambda: BitArray.from_samples([int(s, 2) for s in path.read_text().split()], 50),
        )
        table = np.random.default_rng().integers([100, 100, 1], size=(100_000, 3))
        np.savetxt(path := folder / "r.csv", table, "%d", ",")
        yield Row.of(
            "Records, 100,000 rows",
            partial(qs.load_records, path, block="ab"),
            "np.loadtxt, and np.unique of the rows",
            lambda: np.unique(np.loadtxt(path, int, delimiter=","), axis=0, return_counts=True),
        )
        for size in (10, 100):
            (own := folder / f"qasm{size}").mkdir()
            for index in range(size):
                qasm2.dump(qs.clifford.brickwork(5, 6), own / f"{index}.qasm")
            gates = qasm2.LEGACY_CUSTOM_INSTRUCTIONS
            yield Row.of(
                f"States of {size} OpenQASM files",
                lambda p=own: qs.load_ensemble(p).states,
                "Statevector",
                lambda p=own, g=gates: [
                    Statevector(qasm2.load(f, custom_instructions=g)) for f in p.iterdir()
                ],
            )
        (own := folder / "qasm3").mkdir()
        for index in range(30):
            (own / f"{index}.qasm").write_text(qasm3.dumps(qs.clifford.brickwork(5, 6)))
        yield Row.of(
            "States of 30 OpenQASM 3 files",
            lambda: qs.load_ensemble(own).states,
            "Statevector",
            lambda: [Statevector(qasm3.load(str(path))) for path in own.iterdir()],
        )
        for size in (10, 45):
            # Above 2,113 shots, each pair is an Aer job of its own.
            a, store = qs.ensembles.haar(size), folder / f"run{size}"
            run = partial(qs.estimate_overlaps, a, a, 2200, backend="aer")
            run(store=store)
            yield Row.alone(f"Reopen a run of {size**2:,} pairs", partial(qs.resume, store))
