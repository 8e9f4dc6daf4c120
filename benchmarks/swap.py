"""Estimates on the ideal simulator. Overlaps get 100 shots a pair."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import zz_feature_map
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

import qswap as qs
from benchmarks.harness import Row
from qswap.ensembles import circular, cluster, haar

SHOTS = 100


def with_qswap(
    circuit: QuantumCircuit, x: np.ndarray, y: np.ndarray, backend: str | None
) -> object:
    a = qs.Ensemble.from_template(circuit, x)
    b = qs.Ensemble.from_template(circuit, y)
    return qs.estimate_overlaps(a, b, SHOTS, backend=backend).value


def with_kernel(circuit: QuantumCircuit, x: np.ndarray, y: np.ndarray) -> object:
    return FidelityStatevectorKernel(feature_map=circuit, shots=SHOTS).evaluate(x, y)


def kernel_rows() -> Iterator[Row]:
    for qubits, backend, sizes in ((2, None, (10, 100, 1000)), (10, "analytic", (10, 50, 300))):
        circuit = zz_feature_map(qubits)
        for size in sizes:
            x, y = np.random.default_rng().uniform(0, np.pi, (2, size, qubits))
            yield Row.of(
                f"Overlaps, {size:,} points of a {qubits} q feature map"
                + f", {backend}" * bool(backend),
                partial(with_qswap, circuit, x, y, backend),
                "FidelityStatevectorKernel",
                partial(with_kernel, circuit, x, y),
            )


def structured(size: int) -> dict[str, tuple[qs.Ensemble, qs.Ensemble]]:
    skewed = qs.Ensemble(haar(size).states, weights=1 / np.arange(1, size + 1))
    return {
        "4 states repeated": (haar(4)[np.arange(size) % 4], haar(size)),
        "skewed weights": (skewed, circular(size)),
    }


def rows() -> Iterator[Row]:
    yield from kernel_rows()
    for name, function, each in (
        ("MMD-2", qs.estimate_mmd, 100),
        ("Wasserstein", qs.estimate_wasserstein, 1000),
    ):
        for size in (100, 1000, 10_000):
            work = partial(function, cluster(size), circular(size), shots=each * size)
            yield Row.alone(
                f"{name}, cluster against circle, {size:,} states, {each * size:,} shots", work
            )
        for kind, pair in structured(1000).items():
            work = partial(function, *pair, shots=each * 1000)
            yield Row.alone(f"{name}, {kind}, 1,000 states", work)
    wide = haar(100, 10), haar(100, 10)
    yield Row.alone(
        "MMD-2, 100 states of 10 q, analytic", partial(qs.estimate_mmd, *wide, backend="analytic")
    )
    yield Row.alone("`depolarized`, 1,000 states of 4 q", partial(haar(1000, 4).depolarized, 0.1))
