"""Circuits that the user runs. Each peer is a script that does the same with Qiskit alone."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import ParameterVector
from qiskit_aer.primitives import SamplerV2

import qswap as qs
from benchmarks.harness import Row, timed
from benchmarks.swap import with_test
from qswap.ensembles import haar


def template() -> QuantumCircuit:
    circuit, angles = QuantumCircuit(3, 1), ParameterVector("t", 4)
    circuit.u(angles[0], angles[1], 0, 1)
    circuit.u(angles[2], angles[3], 0, 2)
    return with_test(circuit)


def angles(pairs: int) -> np.ndarray:
    return np.random.default_rng().uniform(0, 3, (pairs, 4))


def rows() -> Iterator[Row]:
    for size, shots in ((10, 10**4), (100, 10**5), (1000, 4 * 10**5)):
        # With a pilot, `prepare` would not give the circuits that the sampler runs.
        plain = {"method": "u-statistic", "mitigate": False}
        call = partial(qs.estimate_mmd, haar(size), haar(size), 2, shots, **plain)
        label = f"{size:,} states, {shots:,} shots"
        pairs = sum(map(len, call().data.blocks.values()))
        pub = template(), angles(pairs), shots // pairs
        bits_alone = timed(lambda pub=pub: SamplerV2().run([pub]).result())[0]
        peer = "that sampler's bits alone"
        ours = partial(call, backend=SamplerV2())
        yield Row.of(f"MMD-2 on Aer's sampler, {label}", ours, peer, bits_alone)

        batch = qs.prepare(call)
        result = SamplerV2().run(batch.pubs).result()

        def around(call=call, batch=batch, result=result) -> None:
            qs.prepare(call)
            batch.analyze(result)

        yield Row.alone("The same, `prepare` and `analyze` alone", around)

    with tempfile.TemporaryDirectory() as name:
        folders = (Path(name) / str(number) for number in count())

        def dump_each(files: int) -> None:
            circuit, folder = template(), next(folders)
            folder.mkdir()
            for index, row in enumerate(angles(files)):
                qasm2.dump(circuit.assign_parameters(row), folder / f"{index}.qasm")

        for size in (3, 20, 60):
            batch = qs.prepare(qs.estimate_mmd, haar(size), haar(size))
            yield Row.of(
                f"Export {batch.num_circuits:,} circuits",
                lambda batch=batch: batch.export(next(folders)),
                "binding and dumping each",
                partial(dump_each, batch.num_circuits),
            )
