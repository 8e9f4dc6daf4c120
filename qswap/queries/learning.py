"""Learning and deciding with statistical queries alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qswap._internal.arguments import fraction, whole
from qswap.clifford.affine import AffineSubspace, indices
from qswap.clifford.learning import learn as from_samples
from qswap.queries.oracles import QueryOracle


@dataclass(frozen=True)
class QueryResult:
    """What queries revealed.

    Attributes:
        subspace: exact, if all the true checks span at most `span` neighbouring bits.
        queries, last_find: the queries in all, and those asked until the last check was found.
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

    It stops before a span whose parities would pass `max_queries`.
    """
    n, budget = oracle.num_bits, whole("max_queries", max_queries, 1, 10**9)
    if oracle.parity_tolerance >= 0.5:
        raise ValueError(
            "With a tolerance of a quarter of the range or more, a check can look like none."
        )
    checks: dict[int, tuple[tuple[int, ...], int]] = {}
    queries = last_find = span = 0
    while span < n:
        # Each check can be given a highest bit of its own, so a bit that has one needs no other.
        tops, each = [top for top in range(span, n) if top not in checks], 2 ** max(0, span - 1)
        if queries + len(tops) * each > budget:
            break
        for top in tops:
            for start in range(0, each, 2**16):
                middles = range(start, min(start + 2**16, each))
                masks = [(1 << span | middle << 1 | 1) << top - span for middle in middles]
                means = oracle.parities(masks)
                best, queries = int(np.argmax(abs(means) > 0.5)), queries + len(masks)
                if abs(means[best]) > 0.5:
                    checks[top] = indices(masks[best]), int(means[best] < 0)
                    last_find = queries - len(masks) + best + 1
                    break
        span += 1
    return QueryResult(AffineSubspace.from_checks(n, checks.values()), span, queries, last_find)


def decide(
    oracle: Any,
    learner: Callable[[Any], Any] | None = None,
    epsilon: float = 1 / 8,
    reference: AffineSubspace | None = None,
) -> bool:
    """Say whether an affine distribution is the reference, or over `epsilon` from it (Lemma 1).

    The reference is uniform by default. Any learner decides this at no further cost, so a lower
    bound for deciding is one for learning.
    """
    by_queries = isinstance(oracle, QueryOracle)
    learned: Any = (
        learner(oracle) if learner else learn(oracle) if by_queries else from_samples(oracle)
    )
    reference = reference or AffineSubspace.from_checks(oracle.num_bits, [])
    distance = getattr(learned, "subspace", learned).total_variation(reference)
    if not learner and by_queries and not learned.complete and distance <= epsilon / 2:
        raise ValueError(
            f"{learned.queries:,} queries covered spans of {learned.span} of the {oracle.num_bits} bits "
            "and found no difference, which decides nothing. Samples would: use a SampleOracle."
        )
    return bool(distance <= fraction("epsilon", epsilon) / 2)
