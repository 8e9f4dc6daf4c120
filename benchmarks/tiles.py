"""QPU time and error with tests side by side, against one test at a time on the best qubits."""

from collections.abc import Iterator
from typing import Any

import qswap as qs
from qswap.ensembles import circular, cluster, haar

HEADER = (
    "| Task | Tiles | QPU time | Alone | Ratio | 95% half-width | Alone | Ratio |\n"
    + "| --- " * 8
    + "|"
)
TESTS = [("bell", 1), ("cswap", 1), ("bell", 2)]


def measured(a: qs.Ensemble, b: qs.Ensemble, **run: Any) -> tuple[qs.Preview, float]:
    """Return the preview of MMD-2, and the half-width that its rehearsal gives."""
    return qs.plan(qs.estimate_mmd, a, b, **run), qs.estimate_mmd(a, b, **run).error()


def row(task: str, a: qs.Ensemble, b: qs.Ensemble, **run: Any) -> str:
    packed, error = measured(a, b, **run)
    alone, error_alone = measured(a, b, parallel=1, **run)
    assert packed.seconds and alone.seconds
    return (
        f"| {task} | {packed.parallel} | {packed.seconds:,.0f} s | {alone.seconds:,.0f} s "
        f"| {alone.seconds / packed.seconds:.1f} | {error:.4f} | {error_alone:.4f} "
        f"| {error / error_alone:.2f} |"
    )


def rows() -> Iterator[str]:
    for test in "bell", "cswap":
        task = f"100 states of 1 q, {test}, fake_fez, 2.5 million tests"
        yield row(task, cluster(100), circular(100), shots=2_500_000, backend="fake_fez", test=test)
    for backend in "fake_fez", "fake_marrakesh", "fake_torino":
        for test, qubits in TESTS:
            task = f"10 states of {qubits} q, {test}, {backend}, 10 million tests"
            a, b = cluster(10, qubits), haar(10, qubits)
            yield row(task, a, b, shots=10**7, backend=backend, test=test)
