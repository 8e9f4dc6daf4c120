"""Checks that few shots fail, such as a code's detectors. A likely error breaks few of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import IntArray
from qswap.clifford import f2
from qswap.clifford.checks import Evidence

# Cost limits: on the passes over sums of two, and on the sums that each check offers in one.
_MOST_SWEEPS = 8
_PARTNERS = 3
# Cost limits on eliminations, each of which finds some of the detectors that sums of two miss: on their
# rounds, on those of one round, and on the number of checks for which they are worth their time.
_ROUNDS = 3
_ELIMINATIONS = 12
_ELIMINATED_CHECKS = range(16, 512)
# Each draws on this many shots for each check.
_SHOTS_A_CHECK = 8
# Those fail at most so many checks, as one error may; or are among this share of the cleanest.
_FEW_ERRORS = 4
_CLEANEST_SHARE = 0.1


class Quiet(NamedTuple):
    """The masks of the checks that complete a basis, and of the next best, which follow from them."""

    chosen: list[int]
    spare: list[int]


def quietest(fixed: list[int], light: list[int], offset: int, evidence: Evidence) -> Quiet:
    """Complete a basis with checks that few shots fail.

    Args:
        fixed: The masks of the checks that it has.
        light: Those of a whole basis, from which the search starts.
        offset: A string that passes them all.
        evidence: The shots.

    Returns:
        The other checks.
    """
    if len(fixed) == len(light):
        return Quiet([], [])
    search = _Search(fixed, offset, evidence)
    chosen = search.swept(search.best_among(light), light)
    found: list[int] = []
    for _ in range(_ROUNDS if len(light) in _ELIMINATED_CHECKS else 0):
        found = list(search.by_elimination(fixed + chosen))
        chosen = search.swept(search.best_among([*chosen, *found]), light)
    spare = search.ranked(sorted({*found} - {*fixed, *chosen}))[: len(chosen)]
    return Quiet(chosen, spare)


class _Search(NamedTuple):
    fixed: list[int]
    offset: int
    evidence: Evidence

    def failures(self, masks: list[int]) -> f2.Words:
        checks = [(f2.indices(mask), (mask & self.offset).bit_count() % 2) for mask in masks]
        return self.evidence.failures(checks)

    def ranked(self, masks: list[int]) -> list[int]:
        order = np.argsort(_counts(self.failures(masks)), kind="stable")
        return [masks[place] for place in order]

    def best_among(self, masks: list[int]) -> list[int]:
        """Take checks in the order of their failures, unless they follow from those taken."""
        span = f2.Span(self.fixed)
        return sorted(filter(span.add, self.ranked(list(dict.fromkeys(masks)))))

    def swept(self, chosen: list[int], light: list[int]) -> list[int]:
        """Replace checks by sums of two, as long as those fail less."""
        for _ in range(_MOST_SWEEPS):
            sums = list(self.better_sums(chosen, light))
            if not sums or (better := self.best_among(chosen + sums)) == chosen:
                break
            chosen = better
        return chosen

    def better_sums(self, chosen: list[int], light: list[int]) -> Iterator[int]:
        """Yield sums of a chosen check and any known one that fail less than the chosen one does."""
        known = list(dict.fromkeys([*self.fixed, *light, *chosen]))
        rows = self.failures(known)
        for mask, row in zip(chosen, self.failures(chosen), strict=True):
            counts = _counts(rows ^ row)
            for place in np.argsort(counts)[: _PARTNERS + 1]:
                if counts[place] < _counts(row) and known[place] != mask:
                    yield mask ^ known[place]

    def by_elimination(self, basis: list[int]) -> Iterator[int]:
        """Yield checks that only one fails, of as many shots with few errors as there are checks."""
        failed = f2.unpack(self.failures(basis), self.evidence.shots)
        errors = failed.sum(0)
        most = max(_FEW_ERRORS, np.quantile(errors, _CLEANEST_SHARE))
        pool = np.flatnonzero((errors > 0) & (errors <= most))
        n = self.evidence.num_bits
        bits = f2.unpack(f2.from_integers(basis, n), n)
        rng = np.random.default_rng(0)
        for _ in range(_ELIMINATIONS):
            shots = rng.permutation(pool)[: _SHOTS_A_CHECK * len(basis)]
            reduced, _ = f2.row_reduce(f2.pack(np.hstack([failed[:, shots], bits])))
            masks = f2.unpack(reduced, len(shots) + n)[:, len(shots) :]
            yield from f2.to_integers(f2.pack(masks))


def _counts(rows: f2.Words) -> IntArray:
    return np.bitwise_count(rows).sum(-1)
