"""The Clifford paper's bounds. A depth of None means a uniformly random Clifford on all qubits."""

from qswap._internal.arguments import fraction, whole


def second_moment(num_qubits: int, depth: int | None = None, same: bool = True) -> float:
    """Return 4^n E[P(x) P(y)], for x = y or not: Lemma 4's value, or Lemma 7's upper bound."""
    n = whole("num_qubits", num_qubits)
    return (1 + same) * (
        1 / (1 + 2.0**-n) if depth is None else 1 + n * 0.8 ** whole("depth", depth, 0)
    )


def distinguishing_chance(num_qubits: int, tolerance: float, depth: int | None = None) -> float:
    """Bound the chance that one query tells a random circuit from uniform (Lemmas 5 and 8).

    This is Chebyshev's inequality on `second_moment`. So it falls as (4/5)^d, where Lemma 8 has 2^-d.
    """
    excess = 0 if depth is None else second_moment(num_qubits, depth, False) - 1
    return min(
        1, (excess + (1 + excess) * 2.0**-num_qubits) / fraction("tolerance", tolerance) ** 2
    )


def far_chance(epsilon: float) -> float:
    """Return the least chance that a random circuit is `epsilon` from uniform (Lemmas 6 and 9)."""
    return max(0.0, (1 / 6 - fraction("epsilon", epsilon)) / (1 - epsilon))


def queries_needed(
    num_qubits: int,
    tolerance: float,
    depth: int | None = None,
    *,
    epsilon: float = 1 / 12,
    delta: float = 0.1,
    bounds: tuple[float, float] = (-1, 1),
) -> float:
    """Return the lower bound on queries that those two give (Lemma 2, Theorems 1 and 3)."""
    chance = distinguishing_chance(num_qubits, 2 * tolerance / (bounds[1] - bounds[0]), depth)
    return max(0.0, (1 - 2 * fraction("delta", delta)) * far_chance(epsilon) / max(chance, 1e-300))


def stated_queries(depth: int, tolerance: float, delta: float = 0.1) -> float:
    """Return Theorem 1 as stated, up to a constant. Its proof supports only `queries_needed`."""
    return float(
        tolerance**2 * 2.0 ** whole("depth", depth, 0, 1000) * (1 - 2 * fraction("delta", delta))
    )
