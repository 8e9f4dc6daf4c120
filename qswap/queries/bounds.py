"""Lower bounds on the statistical queries that learn a random Clifford circuit's distribution.

Lemmas and theorems are numbered as in Hinsche et al., "Learnability of the output distributions of
local quantum circuits", arXiv:2110.05517.
"""

from qswap._internal.arguments import fraction, whole

# Each layer shrinks the excess of the second moment by this factor (Lemma 7).
_DECAY_PER_LAYER = 4 / 5
# A random circuit's mean distance from uniform is at least this (Lemma 19).
_MEAN_DISTANCE = 1 / 6
# Near the ends of a float's range.
_TINY = 1e-300
_MAX_EXPONENT = 1000


def second_moment(num_qubits: int, depth: int | None = None, same: bool = True) -> float:
    """Return 4^n E[P(x) P(y)], over random Clifford circuits with outcome distribution P.

    For a uniformly random Clifford it is (1 + [x = y]) / (1 + 2^-n) (Lemma 4). For brickwork of
    depth d it is at most (1 + [x = y]) (1 + n (4/5)^d) (Lemma 7).

    Args:
        num_qubits: n.
        depth: d, or None for a uniformly random Clifford on all the qubits.
        same: Whether x = y.

    Returns:
        Lemma 4's value, or Lemma 7's upper bound.

    Raises:
        ValueError: If `num_qubits` or `depth` is out of range.

    Examples:
        >>> round(qs.queries.bounds.second_moment(2), 6)
        1.6
    """
    n = whole("num_qubits", num_qubits)
    if depth is None:
        distinct = 1 / (1 + 2.0**-n)
    else:
        distinct = 1 + n * _DECAY_PER_LAYER ** whole("depth", depth, 0)
    return 2 * distinct if same else distinct


def distinguishing_chance(num_qubits: int, tolerance: float, depth: int | None = None) -> float:
    """Bound the chance that one query tells a random circuit from uniform (Lemmas 5 and 8).

    This is Chebyshev's inequality on `second_moment`. So it falls as (4/5)^d, where Lemma 8 has 2^-d.

    Args:
        num_qubits: The circuit's width.
        tolerance: How far an answer may be off, for a function from -1 to 1.
        depth: Its layers of bricks, or None for a uniformly random Clifford on all the qubits.

    Returns:
        An upper bound on the chance that the function's two means differ by over `tolerance`.

    Raises:
        ValueError: If `tolerance` is not in (0, 1), or `depth` is out of range.
    """
    excess = 0 if depth is None else second_moment(num_qubits, depth, same=False) - 1
    variance = excess + (1 + excess) * 2.0**-num_qubits
    return min(1, variance / fraction("tolerance", tolerance) ** 2)


def far_chance(epsilon: float) -> float:
    """Bound the chance that a random circuit is far from uniform (Lemmas 6 and 9).

    Args:
        epsilon: The total variation distance that counts as far.

    Returns:
        The lower bound (1/6 - epsilon) / (1 - epsilon), or 0 if that is negative.

    Raises:
        ValueError: If `epsilon` is not in (0, 1).
    """
    return max(0.0, (_MEAN_DISTANCE - fraction("epsilon", epsilon)) / (1 - epsilon))


def queries_needed(
    num_qubits: int,
    tolerance: float,
    depth: int | None = None,
    *,
    epsilon: float = 1 / 12,
    delta: float = 0.1,
    bounds: tuple[float, float] = (-1, 1),
) -> float:
    """Bound the queries that any learner needs (Lemma 2, Theorems 1 and 3).

    The bound is (1 - 2 delta) `far_chance` / `distinguishing_chance`.

    Args:
        num_qubits: The circuit's width.
        tolerance: How far an answer may be off.
        depth: Its layers of bricks, or None for a uniformly random Clifford on all the qubits.
        epsilon: The total variation distance to be reached.
        delta: The chance that the learner may fail.
        bounds: The range of the functions that may be asked.

    Returns:
        A lower bound on the number of queries.

    Raises:
        ValueError: If `epsilon` or `delta` is not in (0, 1), the tolerance is not under half of
            the range, or `depth` is out of range.

    Examples:
        Each further qubit of a deep circuit doubles it:

        >>> [round(qs.queries.bounds.queries_needed(n, tolerance=0.1)) for n in (20, 21)]
        [763, 1525]
    """
    low, high = bounds
    chance = distinguishing_chance(num_qubits, 2 * tolerance / (high - low), depth)
    advantage = 1 - 2 * fraction("delta", delta)
    return max(0.0, advantage * far_chance(epsilon) / max(chance, _TINY))


def stated_queries(depth: int, tolerance: float, delta: float = 0.1) -> float:
    """Return Theorem 1 as stated, up to a constant. Its proof supports only `queries_needed`.

    Args:
        depth: The circuit's layers of bricks, d.
        tolerance: How far an answer may be off, tau.
        delta: The chance that the learner may fail.

    Returns:
        tau^2 2^d (1 - 2 delta).

    Raises:
        ValueError: If `depth` is not from 0 to 1,000, or `delta` is not in (0, 1).
    """
    growth = 2.0 ** whole("depth", depth, 0, _MAX_EXPONENT)
    return float(tolerance**2 * growth * (1 - 2 * fraction("delta", delta)))
