"""Timing and peak memory, and the table that they go into."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

HEADER = "| Task | qswap | Memory | Peer | Its time | Ratio |\n" + "| --- " * 6 + "|"
Work = Callable[[], Any]


def timed(work: Work, budget: float = 1.0) -> tuple[float, Any]:
    """Return the best time of up to 20 runs, as many as fit in `budget` seconds, and the result."""
    times: list[float] = []
    while len(times) < 20 and sum(times) < budget:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak(work: Work) -> int:
    """Return how many more bytes this process and its children hold at most, during one run."""
    process, done = psutil.Process(), threading.Event()

    before = process.memory_info().rss
    earlier_children = set(process.children())

    def held() -> int:
        own = max(0, process.memory_info().rss - before)
        return own + sum(
            child.memory_info().rss for child in set(process.children()) - earlier_children
        )

    sizes = [0]

    def watch() -> None:
        while not done.wait(0.005):
            with suppress(psutil.Error):
                sizes.append(held())

    (watcher := threading.Thread(target=watch)).start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max(sizes)


def python(*words: object) -> Work:
    """Return work that runs a new interpreter."""
    return lambda: subprocess.run(
        [sys.executable, *map(str, words)], check=True, capture_output=True
    )


def seconds(value: float) -> str:
    """Write a time in the unit that suits it."""
    unit, scale = next(
        (u, s) for u, s in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if value * s >= 0.995 or s == 1e6
    )
    return f"{float(f'{value * scale:.2g}'):,.10g} {unit}"


@dataclass(frozen=True)
class Row:
    """One task, with what qswap and a peer took for it."""

    task: str
    ours: float
    memory: int
    peer: str
    theirs: float

    @classmethod
    def of(cls, task: str, ours: Work, peer: str, theirs: Work | float, scale: float = 1) -> Row:
        """Time both. A peer that does only a part of the task has its time multiplied by `scale`."""
        memory, mine = peak(ours), timed(ours)[0]
        return cls(
            task, mine, memory, peer, scale * (timed(theirs)[0] if callable(theirs) else theirs)
        )

    def __str__(self) -> str:
        ratio, memory = float(f"{self.theirs / self.ours:.2g}"), f"{self.memory / 1e6:,.0f} MB"
        cells = self.task, seconds(self.ours), memory, self.peer, seconds(self.theirs)
        return f"| {' | '.join(cells)} | {ratio:,.10g} |"
