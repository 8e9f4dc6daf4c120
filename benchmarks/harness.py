"""Timing, and the table that it goes into."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


def timed(work: Callable[[], Any], budget: float = 1.5) -> tuple[float, Any]:
    """Return the best time of up to five runs, as many as fit in `budget` seconds, and the result."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < budget:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def seconds(value: float) -> str:
    """Write a time in the unit that suits it."""
    unit, scale = next(
        (u, s) for u, s in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if value * s >= 1 or s == 1e6
    )
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


@dataclass(frozen=True)
class Row:
    """One task, with the seconds that qswap and a peer took for it."""

    task: str
    ours: float
    peer: str
    theirs: float

    def __str__(self) -> str:
        ratio = float(f"{self.theirs / self.ours:.2g}")
        return f"| {self.task} | {seconds(self.ours)} | {self.peer} | {seconds(self.theirs)} | {ratio:,g} |"


HEADER = "| Task | qswap | Peer | Peer's time | Ratio |\n| --- | --- | --- | --- | --- |"
