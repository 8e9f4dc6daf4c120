"""The independent causes that break checks, each known by the set of checks that it breaks.

Their strengths are fitted to the cumulants of small sets of checks. Where two checks fail together more
often than the causes so far explain, the set grows by the checks that fail with them, into a new cause.
"""

from collections.abc import Iterable
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap.clifford import f2
from qswap.clifford.cumulants import Cumulants, Failures

type Checks = tuple[int, ...]

# A pair of checks starts a cause if it fails together by more standard errors than any of so many pairs
# would by chance. If a third check has a cause with each, this many are enough: such causes are common in
# codes, too weak to stand out, and add up in long parities.
_CLOSE_STDERRS = 0.5
# Fewer checks than this have no long parities, and are spared the time.
_CHECKS_OF_A_CODE = 16
# From this many on, checks are tried as further members.
_NEIGHBOUR_STDERRS = 2
# Cost limits: on the checks of one cumulant, on the rounds of adding causes, on the causes that a round
# adds for each check, and on the checks of a cause whose pairs are all fitted.
_HIGHEST_ORDER = 4
_MOST_ROUNDS = 6
_CAUSES_A_CHECK = 3
_MOST_PAIRED = 24
# A cost limit on the passes in which causes that were dropped may come back.
_MOST_RETURNS = 5
# For rounding: this share of its diagonal keeps a matrix invertible.
_RIDGE = 1e-9


class Cause(NamedTuple):
    """The checks that something breaks, its strength, and the standard error of that."""

    checks: Checks
    strength: float
    stderr: float


def fitted_causes(failures: Failures, expected: Iterable[Checks], sums: f2.Words) -> list[Cause]:
    """Find the causes behind some checks' failures, starting from those that are expected anyway.

    Args:
        failures: The shots that fail each check.
        expected: Causes to fit, whether or not they stand out.
        sums: Sums of checks to fit too, each as a row with a bit for each check.

    Returns:
        The causes that have any strength.
    """
    fit = _Fit(failures, sums)
    fit.add({*expected, *((check,) for check in range(len(failures.rows)))})
    for _ in range(_MOST_ROUNDS):
        new = fit.unexplained()
        if not new:
            break
        fit.add(new)
    return fit.result()


class _Fit:
    """Causes, the sets of checks that they are fitted to, and their strengths."""

    def __init__(self, failures: Failures, sums: f2.Words) -> None:
        self.failures = failures
        self.count = len(failures.rows)
        self.causes: list[Checks] = []
        self.breaks = np.zeros((0, self.count), bool)
        self.strengths = np.zeros(0)
        self._sets: set[Checks] = set()
        self._measured: list[tuple[IntArray, Cumulants]] = []
        self._solution = np.zeros((0, 0))
        self._sums = sums
        self._of_sums = failures.of_sums(sums)
        self._shared = failures.shared()

    def add(self, causes: set[Checks]) -> None:
        """Add causes, with the sets of checks that tell them from others, and fit all again."""
        new = sorted(causes)
        breaks = np.zeros((len(new), self.count), bool)
        sets: set[Checks] = set()
        for row, checks in zip(breaks, new, strict=True):
            row[list(checks)] = True
            sets.update(
                combinations(checks, 2) if len(checks) <= _MOST_PAIRED else pairwise(checks)
            )
            sets.update((checks[:1], checks[:3], checks[:_HIGHEST_ORDER]))
        self.causes += new
        self.breaks = np.vstack([self.breaks, breaks])
        for members in _by_order(sets - self._sets):
            self._measured.append((members, self.failures.cumulants(members)))
        self._sets |= sets
        self._solve()

    def _design(self, members: IntArray) -> BoolArray:
        """Say for each cause and each set whether it breaks all of that."""
        return np.logical_and.reduce([self.breaks[:, column] for column in members.T])

    def _solve(self) -> None:
        """Fit by weighted least squares, with no strength below 0."""
        from scipy.sparse import csr_array, diags_array
        from scipy.sparse.linalg import splu

        flipped = f2.unpack(f2.multiply(self._sums, f2.pack(self.breaks.T)), len(self.causes))
        designs = [self._design(members) for members, _ in self._measured]
        design = csr_array(np.hstack([*designs, flipped.T]))
        measured = [*(own for _, own in self._measured), self._of_sums]
        values, replicas, variances = map(np.concatenate, zip(*measured, strict=True))
        weighted = design @ diags_array(1 / variances)
        normal = weighted @ design.T
        normal = (normal + diags_array(_RIDGE * normal.diagonal())).tocsc()
        targets = weighted @ np.column_stack([values, replicas])
        kept = np.arange(len(self.causes))
        for _ in range(_MOST_RETURNS):
            while (solution := splu(normal[kept][:, kept]).solve(targets[kept]))[:, 0].min() < 0:
                kept = kept[solution[:, 0] >= 0]
            solved = kept
            # A dropped cause returns if it would gain half a standard error.
            slopes = targets[:, 0] - normal[:, kept] @ solution[:, 0]
            kept = np.union1d(kept, np.flatnonzero(slopes > np.sqrt(normal.diagonal()) / 2))
            if len(kept) == len(solved):
                break
        kept = solved
        self._solution = np.zeros_like(targets)
        self._solution[kept] = solution
        self.strengths = self._solution[:, 0]

    def unexplained(self) -> set[Checks]:
        """Grow new causes from the pairs that fail together too often."""
        first, second = np.triu_indices(self.count, 1)
        weighted = self.breaks.T * self.strengths.astype(np.float32)
        shared = self._shared[first, second]
        excess = shared - (weighted @ self.breaks)[first, second]
        inflations = np.exp(4 * np.diag(self._shared))
        x, y = inflations[first], inflations[second]
        variances = shared.clip(0) * x * y + (x - 1) * (y - 1) / 16 + 1 / self.failures.shots
        scores = excess / np.sqrt(variances / self.failures.shots)
        are_near = np.zeros((self.count, self.count), bool)
        are_near[first, second] = are_near[second, first] = scores > _NEIGHBOUR_STDERRS
        order = np.argsort(-scores)[: _CAUSES_A_CHECK * self.count]
        linked = (weighted @ self.breaks > 0).astype(np.float32)
        are_close = (linked @ linked)[first[order], second[order]] > 0
        are_close &= self.count >= _CHECKS_OF_A_CODE
        by_chance = max(np.sqrt(2 * np.log1p(len(scores))), _NEIGHBOUR_STDERRS)
        seeds = order[scores[order] > np.where(are_close, _CLOSE_STDERRS, by_chance)]
        growing: dict[Checks, float] = {
            (int(first[at]), int(second[at])): float(excess[at]) for at in seeds
        }
        found = set(growing)
        while growing:
            growing = self._grown(growing, are_near, found)
        return found - set(self.causes)

    def _grown(
        self, growing: dict[Checks, float], are_near: BoolArray, found: set[Checks]
    ) -> dict[Checks, float]:
        """Add a check to each of some sets, given what is unexplained of each. Return those to go on with."""
        sets = np.array(list(growing))
        owners, others = np.nonzero(are_near[sets].all(1))
        if not len(owners):
            return {}
        members = np.column_stack([sets[owners], others])
        measured = self.failures.cumulants(members)
        excess = measured.values - self.strengths @ self._design(members)
        scores = excess / np.sqrt(measured.variances)
        grown = {}
        for owner, (checks, own_excess) in enumerate(growing.items()):
            tried = np.flatnonzero((owners == owner) & (scores > _NEIGHBOUR_STDERRS))
            if not len(tried):
                continue
            # One cause may break them all; or only the likeliest, if several share the set.
            found.add(
                tuple(sorted([*checks, *others[tried[excess[tried] > own_excess / 2]].tolist()]))
            )
            best = tried[scores[tried].argmax()]
            larger = tuple(sorted(members[best].tolist()))
            found.add(larger)
            if len(larger) < _HIGHEST_ORDER:
                grown[larger] = float(excess[best])
        return grown

    def result(self) -> list[Cause]:
        """List the causes that have any strength."""
        replicas = self._solution[:, 1:]
        variances = (replicas.shape[1] - 1) * replicas.var(1)
        shots = self.failures.shots
        stderr: FloatArray = np.sqrt(np.maximum(variances, (self.strengths + 1 / shots) / shots))
        every = map(Cause, self.causes, self.strengths.tolist(), stderr.tolist(), strict=True)
        return [cause for cause in every if cause.strength > 0]


def _by_order(sets: set[Checks]) -> list[IntArray]:
    orders = sorted({len(each) for each in sets})
    return [np.array(sorted(each for each in sets if len(each) == order)) for order in orders]
