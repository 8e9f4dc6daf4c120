"""Training, which no library offers as such, so there is no peer. A QuDDPM runs in a new process."""

from collections.abc import Iterator
from functools import partial

import qswap as qs
from benchmarks.harness import Row, python

TRAINING = "import qswap as qs; qs.quddpm.train(qs.ensembles.circular({}))"


def rows() -> Iterator[Row]:
    for size in (100, 1000):
        work = python("-c", TRAINING.format(size))
        yield Row.alone(f"QuDDPM, {size:,} states on the circle", work)
    for side in (2, 3):
        work = partial(qs.born.train, qs.born.bars_and_stripes(side, side), iterations=100)
        yield Row.alone(f"Born machine, {side**2} q, 100 iterations", work)
