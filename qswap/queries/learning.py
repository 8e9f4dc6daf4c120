"""Learning and deciding with statistical queries alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qswap._internal.arguments import fraction, whole
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.learning import learn as learn_from_samples
from qswap.queries.oracles import QueryOracle

# Derived: a parity's mean is 0, or +-1 for a check, so halfway tells them apart.
_THRESHOLD = 0.5
# Cost limits: on the queries in all, and on those asked at once. A whole batch counts as asked,
# even if its first parity is a check.
_MAX_QUERIES = 10**9
_BATCH = 2**16


@dataclass(frozen=True)
class QueryResult:
    """What queries revealed.

    Attributes:
        subspace: The strings that pass the checks found. It is exact if all the true checks span
            at most `span` neighbouring bits.
        span: The most neighbouring bits within which every parity was covered.
        queries: The queries in all.
        last_find: Those asked until the last check was found.
    """

    subspace: AffineSubspace
    span: int
    queries: int
    last_find: int

    @property
    def complete(self) -> bool:
        """Whether every parity was covered, so that no check can have been missed."""
        return self.span == self.subspace.num_bits


def learn(oracle: QueryOracle, max_queries: int = 10**6) -> QueryResult:
    """Ask for parities of ever more neighbouring bits, which finds a shallow circuit's checks.

    Checks that span s of n bits take up to about n 2^(s - 1) queries. No learner does well on deep
    circuits (Hinsche et al., arXiv:2110.05517, Theorem 1).

    Args:
        oracle: Queries to a distribution that is uniform on an affine subspace.
        max_queries: It stops before a span whose parities would pass this number.

    Returns:
        The subspace, the span that was covered, and the cost.

    Raises:
        ValueError: If `max_queries` is out of range, or the oracle's tolerance is a quarter of its
            range or more.

    Examples:
        >>> truth = qs.clifford.born_distribution(qs.clifford.brickwork(8, depth=2, rng=0))
        >>> result = qs.queries.learn(qs.queries.QueryOracle(truth))
        >>> result.subspace == truth, result.complete
        (True, True)
    """
    n = oracle.num_bits
    budget = whole("max_queries", max_queries, 1, _MAX_QUERIES)
    if oracle.parity_tolerance >= _THRESHOLD:
        raise ValueError(
            "With a tolerance of a quarter of the range or more, a check can look like none."
        )
    # Each check can be given a highest bit of its own, so a bit that has one needs no other.
    by_top: dict[int, tuple[tuple[int, ...], int]] = {}
    queries = 0
    last_find = 0
    covered = 0
    for span in range(1, n + 1):
        tops = [top for top in range(span - 1, n) if top not in by_top]
        if queries + len(tops) * _parities_of_span(span) > budget:
            break
        for top in tops:
            scan = _scan(oracle, top, span)
            if scan.check is not None:
                by_top[top] = scan.check
                last_find = queries + scan.until_check
            queries += scan.queries
        covered = span
    return QueryResult(AffineSubspace.from_checks(n, by_top.values()), covered, queries, last_find)


class _Scan(NamedTuple):
    """The queries that a scan asked, the check that it found, and the queries until that one."""

    queries: int
    check: tuple[tuple[int, ...], int] | None = None
    until_check: int = 0


def _parities_of_span(span: int) -> int:
    """Count the parities that have both ends of a window, and any of the bits between."""
    return 2 ** max(0, span - 2)


def _scan(oracle: QueryOracle, top: int, span: int) -> _Scan:
    """Ask for the parities with one highest bit and one span, until one is a check."""
    bottom = top - span + 1
    ends = (1 << top) | (1 << bottom)
    total = _parities_of_span(span)
    for start in range(0, total, _BATCH):
        stop = min(start + _BATCH, total)
        masks = [ends | (middle << (bottom + 1)) for middle in range(start, stop)]
        means = oracle.parities(masks)
        hits = np.flatnonzero(abs(means) > _THRESHOLD)
        if len(hits):
            first = int(hits[0])
            parity = 1 if means[first] < 0 else 0
            return _Scan(stop, (f2.indices(masks[first]), parity), start + first + 1)
    return _Scan(total)


def decide(
    oracle: Any,
    learner: Callable[[Any], Any] | None = None,
    epsilon: float = 1 / 8,
    reference: AffineSubspace | None = None,
) -> bool:
    """Say whether an affine distribution is the reference, or over `epsilon` from it.

    Any learner decides this at no further cost, so a lower bound for deciding is one for learning
    (Hinsche et al., arXiv:2110.05517, Lemma 1).

    Args:
        oracle: A `QueryOracle` or a `SampleOracle`.
        learner: A function from the oracle to an `AffineSubspace`, or to a result with a
            `subspace`. By default `qswap.queries.learn` or `qswap.clifford.learn`, to suit the oracle.
        epsilon: The total variation distance that counts as far.
        reference: By default, the uniform distribution on all strings.

    Returns:
        Whether what was learned lies within epsilon / 2 of the reference.

    Raises:
        ValueError: If `epsilon` is not in (0, 1), or the default learner runs out of queries
            without finding a difference.

    Examples:
        >>> qs.queries.decide(qs.queries.QueryOracle(["00", "11"]))
        False
        >>> qs.queries.decide(qs.queries.QueryOracle(["00", "01", "10", "11"]))
        True
    """
    out_of_queries = False
    learned: Any
    if learner is not None:
        learned = learner(oracle)
    elif isinstance(oracle, QueryOracle):
        learned = learn(oracle)
        out_of_queries = not learned.complete
    else:
        learned = learn_from_samples(oracle)
    if reference is None:
        reference = AffineSubspace.from_checks(oracle.num_bits, [])
    distance = getattr(learned, "subspace", learned).total_variation(reference)
    is_near = bool(distance <= fraction("epsilon", epsilon) / 2)
    if is_near and out_of_queries:
        raise ValueError(
            f"{learned.queries:,} queries covered spans of {learned.span} of the {oracle.num_bits} bits "
            "and found no difference, which decides nothing. Samples would: use a SampleOracle."
        )
    return is_near
