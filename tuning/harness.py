"""Sweeps of an estimator's constants over seeded simulations, and the rule that picks a value.

One constant varies at a time, and every value meets the same ensembles with the same seeds.

A value covers if its 95% intervals hold the truth in at least 95% of all trials, and no case falls
short of 95% by more than chance allows. Its score is its mean width or mean error, over that of the
current value. In those means each case counts in units of its own current width, so that hard cases
do not outweigh easy ones. The pick is the value with the least score among those that cover. The
current value stays if it covers and is not beaten by more than the noise, or if no value covers.

The families `lumps` and `curve` of the tests are held out for acceptance, and must stay out of here.
"""

import argparse
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import qswap as qs
from qswap.execution.fast import Remembered
from qswap.planning.repeats import TooFewRepeats

LEVEL = 0.95
# The chance that some case of a value that does cover is taken to fall short.
FALSE_ALARM = 0.05
# A score beats the current value's by this many standard errors, and by at least this share.
NOISE_STDERRS = 2
LEAST_GAIN = 0.02
BOOTSTRAP_SAMPLES = 200
# An interval that misses the truth by this much, as at a distance of exactly 0, holds it.
ROUNDING = 1e-9

BACKEND = Remembered()

Pair = tuple[qs.Ensemble, qs.Ensemble]
# Makes two ensembles from the states a side, the qubits and a generator.
Family = Callable[[int, int, np.random.Generator], Pair]


def haar_haar(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    return qs.ensembles.haar(size, qubits, rng), qs.ensembles.haar(size, qubits, rng)


def cluster_haar(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    return qs.ensembles.cluster(size, qubits, rng), qs.ensembles.haar(size, qubits, rng)


def two_clusters(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    """A tight and a wider cluster around one state, whose overlaps are all high."""
    wider = qs.ensembles.cluster(size, qubits, rng, scale=0.2)
    return qs.ensembles.cluster(size, qubits, rng), wider


def circle_haar(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    """For one qubit only."""
    return qs.ensembles.circular(size, rng), qs.ensembles.haar(size, qubits, rng)


def identical(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    ensemble = qs.ensembles.haar(size, qubits, rng)
    return ensemble, ensemble


def basis_states(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    """Overlaps of only 0 and 1, with many ties."""
    first, second = np.eye(2**qubits)[rng.integers(2**qubits, size=(2, size))]
    return qs.Ensemble(first), qs.Ensemble(second)


def skewed(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    """Haar states with log-normal weights."""
    a, b = haar_haar(size, qubits, rng)
    p, q = rng.lognormal(sigma=1.5, size=(2, size))
    return qs.Ensemble(a.states, p), qs.Ensemble(b.states, q)


def light_tail(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    """One heavy state and many light ones orthogonal to it, against the heavy one alone."""
    heavy, light = np.eye(2**qubits)[:2]
    tail = rng.uniform(0.05, 0.5)
    weights = [1 - tail, *np.full(size, tail / size)]
    return qs.Ensemble([heavy, *np.tile(light, (size, 1))], weights), qs.Ensemble([heavy])


def mixed_haar(size: int, qubits: int, rng: np.random.Generator) -> Pair:
    """Mixtures of two Haar states, against pure ones."""
    first, second = haar_haar(size, qubits, rng)
    shares = rng.random((size, 1, 1))
    mixtures = shares * first.density_matrices + (1 - shares) * second.density_matrices
    return qs.Ensemble.from_density_matrices(mixtures), qs.ensembles.haar(size, qubits, rng)


@dataclass(frozen=True)
class Case:
    """One kind of experiment. Each trial draws new ensembles and new shots."""

    family: Family
    size: int
    qubits: int
    shots: int
    access: str

    def __str__(self) -> str:
        return f"{self.family.__name__} {self.size}, {self.qubits} q, {self.shots} {self.access}"

    def exact(self, a: qs.Ensemble, b: qs.Ensemble) -> float:
        raise NotImplementedError

    def estimate(self, a: qs.Ensemble, b: qs.Ensemble, seed: int) -> qs.Estimate:
        raise NotImplementedError


class Goal(Enum):
    """What a constant should make small, among the values that cover."""

    WIDTH = "width"
    ERROR = "error"


@dataclass(frozen=True)
class Sweep:
    """A constant, the values to try beside its own, and the cases that it affects.

    `tied` gives other constants of the module that must change with a value.
    """

    module: ModuleType
    constant: str
    values: tuple[Any, ...]
    goal: Goal
    cases: tuple[Case, ...]
    tied: Callable[[Any], Mapping[str, Any]] | None = None

    @property
    def name(self) -> str:
        return f"{self.module.__name__.rpartition('.')[2]}.{self.constant}"

    @property
    def current(self) -> Any:
        return getattr(self.module, self.constant)


class Trial(NamedTuple):
    a: qs.Ensemble
    b: qs.Ensemble
    truth: float
    seed: int


class Results(NamedTuple):
    """Arrays with a row for each case and a column for each trial; NaN where shots were refused."""

    covered: np.ndarray
    error: np.ndarray
    width: np.ndarray
    seconds: np.ndarray

    def losses(self, goal: Goal) -> np.ndarray:
        return self.width if goal is Goal.WIDTH else self.error

    def covers(self) -> bool:
        hits = np.nansum(self.covered, axis=1)
        trials = np.isfinite(self.covered).sum(axis=1)
        least_chance = stats.binom.cdf(hits, trials, LEVEL).min()
        return bool(hits.sum() >= LEVEL * trials.sum() and least_chance > FALSE_ALARM / len(hits))


class Score(NamedTuple):
    """A value's loss over the current value's, with that ratio's standard error."""

    ratio: float
    stderr: float
    covers: bool


@cache
def draw_trial(case: Case, number: int) -> Trial:
    """Draw a trial's ensembles. Its seed depends on nothing else, so a sweep can run alone."""
    rng = np.random.default_rng([zlib.crc32(str(case).encode()), number])
    a, b = case.family(case.size, case.qubits, rng)
    for pair in ((a, b), (a, a), (b, b)):
        BACKEND.table(*pair)  # Aer runs here, and so outside the timing.
    return Trial(a, b, case.exact(a, b), int(rng.integers(2**32)))


def run_trial(case: Case, trial: Trial) -> tuple[float, ...]:
    """Return one entry for each field of `Results`."""
    a, b, truth, seed = trial
    start = time.process_time()
    try:
        estimate = case.estimate(a, b, seed)
    except TooFewRepeats:
        return (np.nan,) * len(Results._fields)
    low, high = estimate.interval(LEVEL)
    covered = low - ROUNDING <= truth <= high + ROUNDING
    return float(covered), abs(estimate.value - truth), high - low, time.process_time() - start


def run_case(case: Case, trials: int) -> np.ndarray:
    drawn = [draw_trial(case, number) for number in range(trials)]
    return np.array([run_trial(case, trial) for trial in drawn]).T


# Sweeps share their results at the current values.
run_case_unchanged = cache(run_case)


def measure(sweep: Sweep, value: Any, trials: int) -> Results:
    """Run a sweep's cases with its constant at one value."""
    if value == sweep.current:
        rows = [run_case_unchanged(case, trials) for case in sweep.cases]
    else:
        changes = {sweep.constant: value}
        if sweep.tied is not None:
            changes.update(sweep.tied(value))
        with patch.multiple(sweep.module, **changes):
            rows = [run_case(case, trials) for case in sweep.cases]
    return Results(*np.stack(rows, axis=1))


def score(results: Results, current: Results, goal: Goal) -> Score:
    """Compare a value with the current one. The standard error is a paired bootstrap's."""
    units = np.nanmean(current.width, axis=1, keepdims=True)
    own = results.losses(goal) / units
    reference = current.losses(goal) / units

    def ratio(trials: np.ndarray) -> float:
        return float(np.nanmean(own[:, trials]) / np.nanmean(reference[:, trials]))

    count = results.covered.shape[1]
    samples = np.random.default_rng(0).integers(count, size=(BOOTSTRAP_SAMPLES, count))
    stderr = float(np.std([ratio(sample) for sample in samples]))
    return Score(ratio(np.arange(count)), stderr, results.covers())


def pick(scores: Mapping[Any, Score], current: Any) -> Any:
    """Apply the rule at the top of this file."""
    candidates = [value for value, each in scores.items() if each.covers]
    if scores[current].covers:
        candidates = [value for value in candidates if beats_current(scores[value])]
    return min(candidates, key=lambda value: scores[value].ratio, default=current)


def beats_current(score: Score) -> bool:
    return 1 - score.ratio > max(LEAST_GAIN, NOISE_STDERRS * score.stderr)


def run(sweep: Sweep, trials: int, by_case: bool = False) -> Any:
    """Print a sweep's measurements, and return the value that it picks."""
    print(f"\n{sweep.name}")
    print(f"  {len(sweep.cases)} cases of {trials} trials, scored by {sweep.goal.value}")
    print(f"  {'Value':>32}  Coverage  Worst case   Error   Width  CPU ms   Score")
    current = measure(sweep, sweep.current, trials)
    scores = {}
    for value in sorted({*sweep.values, sweep.current}):
        results = measure(sweep, value, trials)
        scores[value] = score(results, current, sweep.goal)
        print_value(value, results, scores[value])
        if by_case:
            print_cases(sweep.cases, results)
    picked = pick(scores, sweep.current)
    if not scores[picked].covers:
        print("  No value covers.")
    elif picked != sweep.current and picked in (min(scores), max(scores)):
        print("  The pick is at the end of the values tried.")
    print(f"  Picks {picked}; the current value is {sweep.current}.", flush=True)
    return picked


def print_value(value: Any, results: Results, score: Score) -> None:
    worst = np.nanmean(results.covered, axis=1).min()
    remark = "" if score.covers else "  does not cover"
    print(
        f"  {value!s:>32}{np.nanmean(results.covered):>10.1%}{worst:>12.1%}"
        f"{np.nanmean(results.error):>8.4f}{np.nanmean(results.width):>8.4f}"
        f"{1000 * np.nanmedian(results.seconds):>8.1f}"
        f"{score.ratio:>8.3f} ± {score.stderr:.3f}{remark}"
    )


def print_cases(cases: Sequence[Case], results: Results) -> None:
    for case, covered, error, width, _ in zip(cases, *np.nanmean(results, axis=2), strict=True):
        print(f"{'':>44}{covered:>12.1%}{error:>8.4f}{width:>8.4f}  {case}")


def named(sweeps: Sequence[Sweep], word: str) -> list[Sweep]:
    """Return the sweeps of that name, with or without the module; else those that contain it."""
    exact = [sweep for sweep in sweeps if word in (sweep.name, sweep.constant)]
    return exact or [sweep for sweep in sweeps if word.lower() in sweep.name.lower()]


def main(description: str, sweeps: Sequence[Sweep], trials: int) -> None:
    """Run the sweeps that the command line names, or all of them."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="NAME", help="of a constant, or a part of it")
    parser.add_argument("--trials", type=int, default=trials, help=f"of each case ({trials})")
    parser.add_argument("--by-case", action="store_true", help="print each case's figures too")
    arguments = parser.parse_args()
    if arguments.trials < 2:
        parser.error(f"--trials must be at least 2, not {arguments.trials}.")
    for word in arguments.words:
        if not named(sweeps, word):
            names = ", ".join(sweep.name for sweep in sweeps)
            parser.error(f"No constant's name has {word}. They are {names}.")
    if arguments.words:
        sweeps = [sweep for word in arguments.words for sweep in named(sweeps, word)]

    # SciPy and POT load first, so that the limit on threads reaches their libraries too.
    qs.wasserstein(*haar_haar(2, 1, np.random.default_rng(0)))
    with threadpool_limits(1):
        for sweep in sweeps:
            run(sweep, arguments.trials, arguments.by_case)
