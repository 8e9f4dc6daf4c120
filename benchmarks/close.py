"""The 95% half-widths of the default estimates, against the U-statistic with 2k shots a pair."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import qswap as qs
from qswap.ensembles import circular, cluster, haar

HEADER = "| Task | Half-width | U-statistic's | Ratio, squared |\n" + "| --- " * 4 + "|"
TRIALS = 15
Family = Callable[[int], qs.Ensemble]


def half_width(estimate: qs.Estimate) -> float:
    low, high = estimate.interval()
    return (high - low) / 2


def row(task: str, draw: Callable[[], Callable[..., qs.Estimate]], trials: int = TRIALS) -> str:
    """Give the medians over fresh ensembles, which both methods measure."""
    calls = [draw() for _ in range(trials)]
    ours = np.median([half_width(call()) for call in calls])
    usual = np.median([half_width(call(method="u-statistic")) for call in calls])
    return f"| {task} | {ours:.2g} | {usual:.2g} | {(usual / ours) ** 2:.3g} |"


def mmd(first: Family, second: Family) -> Callable[..., qs.Estimate]:
    return partial(qs.estimate_mmd, first(250), second(250))


def frame_potential(qubits: int, shots: int) -> Callable[..., qs.Estimate]:
    return partial(qs.estimate_frame_potential, haar(1000, qubits), shots=shots)


def rows() -> Iterator[str]:
    yield row("MMD-2, two circles", partial(mmd, circular, circular))
    for qubits in 1, 2:
        spread, tight = (partial(family, num_qubits=qubits) for family in (haar, cluster))
        yield row(f"MMD-2, two Haar samples of {qubits} q", partial(mmd, spread, spread))
        yield row(f"MMD-2, two clusters of {qubits} q", partial(mmd, tight, tight))
        yield row(f"MMD-2, cluster against Haar, {qubits} q", partial(mmd, tight, spread))
    for qubits in 5, 6:
        for shots in 10**5, 10**6:
            task = f"Frame potential 2, 1,000 Haar states of {qubits} q, {shots:,} shots"
            yield row(task, partial(frame_potential, qubits, shots), trials=3)
