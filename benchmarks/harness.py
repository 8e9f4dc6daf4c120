"""Timing and peak memory, and the table that they go into."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

HEADER = "| Task | qswap | Memory | Peer | Its time | Ratio |\n" + "| --- " * 6 + "|"
MOST_SCALE = 100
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


def ratio(theirs: float, ours: float) -> str:
    """Write how many times longer the peer took, to two digits."""
    return f"{float(f'{theirs / ours:.2g}'):,.10g}"


@dataclass(frozen=True)
class Row:
    """One task, with what qswap took for it, and a peer if there is a fair one."""

    task: str
    ours: float
    memory: int
    peer: str = ""
    theirs: float | None = None

    @classmethod
    def alone(cls, task: str, ours: Work) -> Row:
        """Time a task that has no fair peer."""
        memory = peak(ours)
        return cls(task, timed(ours)[0], memory)

    @classmethod
    def of(cls, task: str, ours: Work, peer: str, theirs: Work | float, scale: int = 1) -> Row:
        """Time both. A peer that does a part of the task has its time scaled up, and is marked."""
        assert scale <= MOST_SCALE
        if scale > 1:
            peer += f", times {scale}"
        time_taken = timed(theirs)[0] if callable(theirs) else theirs
        return replace(cls.alone(task, ours), peer=peer, theirs=scale * time_taken)

    def __str__(self) -> str:
        cells = [self.task, seconds(self.ours), f"{self.memory / 1e6:,.0f} MB", self.peer, "", ""]
        if self.theirs is not None:
            cells[-2:] = seconds(self.theirs), ratio(self.theirs, self.ours)
        return f"| {' | '.join(cells)} |"
