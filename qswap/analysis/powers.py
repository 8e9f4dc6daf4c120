"""Unbiased estimates of a power of one pair's overlap, and their variance."""

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray

# Stands in for 0 under a logarithm or a division. It is near the least normal float.
TINY = 1e-300
# A shot's variance below this is rounding error in 1 - X^2.
_LEAST_SHOT_VARIANCE = 1e-16
# NumPy's hypergeometric draw takes counts below 10^9. Larger ones are scaled down to this.
_MOST_HYPERGEOMETRIC_SHOTS = 10**8
# A pair's variance is taken at an overlap this many standard errors below the measured one, since
# a few zeros in a row would show none. Empirical: `python -m tuning.wasserstein` refits it.
_VARIANCE_BOUND_STDERRS = 2


def overlap_power(shots: IntArray, zeros: IntArray, k: int) -> FloatArray:
    """Estimate each pair's overlap to the power k, without bias.

    The U-statistic Z_k is the mean product of k distinct outcomes of +-1. For T shots that sum to
    S, it follows from Z_0 = 1 and (T - j) Z_{j+1} = S Z_j - j Z_{j-1}.

    Args:
        shots: Each pair's shots, at least k.
        zeros: How many of them gave 0, which counts as +1.
        k: The power.

    Returns:
        Each pair's Z_k.
    """
    # Past half the shots the recurrence loses digits, but there a product of k outcomes is that
    # of all of them times that of the others.
    order = np.minimum(k, shots - k)
    total = 2.0 * zeros - shots
    previous = np.zeros(len(total))
    current = np.ones(len(total))
    result = np.ones(len(total))
    for j in range(order.max(initial=0)):
        following = (total * current - j * previous) / np.maximum(shots - j, 1)
        previous = current
        current = np.where(j < order, following, 0)
        result = np.where(order == j + 1, current, result)
    product_is_negative = (shots - zeros) % 2 == 1
    return np.where((order < k) & product_is_negative, -result, result)


def power_variance(
    shots: IntArray, overlap: FloatArray, k: int, variance: FloatArray | None = None
) -> FloatArray:
    """Compute the variance of `overlap_power` at a known overlap.

    Args:
        shots: Each pair's shots T.
        overlap: Its true overlap X.
        k: The power.
        variance: One shot's variance V. By default 1 - X^2, which holds unless noise was corrected.

    Returns:
        The sum of C(k, j)^2 / C(T, j) X^(2k - 2j) V^j, for j from 1 to k.
    """
    square = np.clip(overlap**2, TINY, 1)
    if variance is None:
        variance = 1 - square
    log_square = np.log(square)
    log_ratio = np.log(np.clip(variance, _LEAST_SHOT_VARIANCE, None)) - log_square
    log_term = k * log_square
    total = np.zeros(np.broadcast(shots, overlap).shape)
    for j in range(1, k + 1):
        log_term = log_term + log_ratio + np.log((k - j + 1) ** 2 / (j * (shots - j + 1.0)))
        total += np.exp(log_term)
    return total


def wilson(shots: IntArray, zeros: IntArray, z: float | FloatArray) -> FloatArray:
    """Return the mean outcome from which the observed one lies `z` standard deviations below."""
    spread = z * np.sqrt(zeros * (1 - zeros / shots) + z * z / 4)
    return 2 * (zeros + z * z / 2 + spread) / (shots + z * z) - 1


def exact_limits(shots: IntArray, zeros: IntArray, tail: float) -> tuple[FloatArray, FloatArray]:
    """Return the Clopper-Pearson limits of the mean outcome, each passed with chance `tail`."""
    from scipy.special import betaincinv

    ones = shots - zeros
    low = np.where(zeros > 0, betaincinv(zeros, ones + 1, tail), 0)
    high = np.where(ones > 0, betaincinv(zeros + 1, ones, 1 - tail), 1)
    return 2 * low - 1, 2 * high - 1


def variance_bound(shots: IntArray, zeros: IntArray) -> FloatArray:
    """Return the variance of each pair's mean outcome, at the least overlap that is plausible."""
    least_overlap = wilson(shots, zeros, -_VARIANCE_BOUND_STDERRS).clip(0)
    return (1 - least_overlap**2) / shots


def some_shots(
    shots: IntArray, zeros: IntArray, kept: IntArray, rng: np.random.Generator
) -> IntArray:
    """Return the zeros among `kept` of each pair's shots, taken at random."""
    scale = 1 + np.maximum(shots - 1, 0) // _MOST_HYPERGEOMETRIC_SHOTS
    drawn = rng.hypergeometric(zeros // scale, shots // scale - zeros // scale, kept // scale)
    # A draw from counts that were scaled down has 1 / scale of the mean and of the variance.
    mean = zeros * (kept / np.maximum(shots, 1))
    result = np.round(mean + (drawn - mean / scale) * np.sqrt(scale)).astype(int)
    fewest = np.maximum(0, kept - shots + zeros)
    most = np.minimum(kept, zeros)
    return result.clip(fewest, most)
