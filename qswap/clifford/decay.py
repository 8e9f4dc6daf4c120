"""Decay: a 1 that reads as 0 more often than a 0 reads as 1. A negative rate is the reverse.

With rate g, the mean of a bit's sign z becomes g + (1 - |g|) z. That gives a bias to parities that
are no checks, which in a long one can pass any threshold.
"""

import math
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.checks import Check, Evidence
from qswap.clifford.f2 import Words

# A convention: a bit that leans further than this is not taken for a fair one that decays.
MAX_DECAY = 0.15
# Without decay, a check keeps at least this share of its bias, and this many standard errors.
_KEPT_SHARE = 1 / 2
_KEPT_STDERRS = 3
# A vote among this many copies of one random bit tells what it was.
_LEAST_COPIES = 3
# A cost limit on the shots of that test, which are held as floats.
_MOST_SIGNS = 2**22


class Decay(NamedTuple):
    """Each bit's rate, and the standard error of that. Both are 0 for a bit that is not random."""

    rates: FloatArray
    stderr: FloatArray


def decayed(words: Words, rates: FloatArray, rng: np.random.Generator) -> None:
    """Let each bit of some shots decay, in place."""
    hits = rng.poisson(-len(words) * np.log1p(-abs(rates)))
    bits = np.repeat(np.arange(len(rates)), hits)
    places = rng.integers(len(words), size=len(bits)) * words.shape[1] + bits // 64
    masks = np.uint64(1) << (bits % 64).astype(np.uint64)
    falls = rates[bits] > 0
    np.bitwise_and.at(words.reshape(-1), places[falls], ~masks[falls])
    np.bitwise_or.at(words.reshape(-1), places[~falls], masks[~falls])


def evening_rates(rates: FloatArray) -> FloatArray:
    """Return the opposite decay, after which a bit errs alike on 0 and on 1."""
    return -rates / (1 + abs(rates))


def is_of_decay(check: Check, evidence: Evidence) -> bool:
    """Say whether a parity's bias is gone once the decay that its bits show is undone."""
    bits = list(check.bits)
    means = evidence.bit_means[bits]
    decays = abs(means) <= MAX_DECAY
    rates = np.where(decays, means, 0)
    # Decay can bias only the shots in which it strikes.
    most = np.minimum(abs(rates) + _KEPT_STDERRS / math.sqrt(evidence.shots), 1)
    if check.bias * (1 - _KEPT_SHARE) > 1 - np.prod(1 - decays * most):
        return False
    if len(bits) == 1:
        return bool(decays[0])
    shots = min(evidence.shots, _MOST_SIGNS // len(bits))
    signs = 1 - 2 * f2.unpack(evidence.columns[bits], shots).astype(np.float32)
    undone = (signs - rates[:, None].astype(np.float32)) / (1 - abs(rates[:, None])).astype(
        np.float32
    )
    products = undone.prod(0)
    # The rates come from these very shots, so each shot also moves the mean through them.
    slopes = decays * ((1 / undone) @ products) / shots
    stderr = (products - slopes.astype(np.float32) @ undone).std() / math.sqrt(shots)
    bias = -products.mean() if check.parity else products.mean()
    return bool(bias < max(_KEPT_SHARE * check.bias, _KEPT_STDERRS * stderr))


def measured_decay(evidence: Evidence, subspace: AffineSubspace, is_exact: BoolArray) -> Decay:
    """Estimate the rates from the bits that should be fair, and draw them towards their mean.

    Args:
        evidence: The shots.
        subspace: What they would be uniform on.
        is_exact: The bits that are in a check which no shot fails, and so do not decay.

    Returns:
        Each bit's rate.
    """
    rates = evidence.bit_means.copy()
    stderr = np.full(len(rates), 1 / math.sqrt(evidence.shots))
    kinds = subspace._twins()
    for kind in np.flatnonzero(np.bincount(kinds[kinds >= 0]) >= _LEAST_COPIES):
        copies = np.flatnonzero((kinds == kind) & ~is_exact)
        if len(copies) >= _LEAST_COPIES:
            offset = f2.unpack(subspace._offset[None], subspace.num_bits)[0, copies]
            rates[copies], stderr[copies] = _among_copies(evidence, copies, offset)
    decays = (kinds >= 0) & ~is_exact
    if not decays.any():
        return Decay(*np.zeros((2, len(rates))))
    # This is the estimate of James and Stein. The intervals stay those of each bit alone.
    mean = rates[decays].mean()
    spread = max(0.0, rates[decays].var() - (stderr[decays] ** 2).mean())
    rates = mean + (rates - mean) * spread / (spread + stderr**2)
    return Decay(decays * rates.clip(-MAX_DECAY, MAX_DECAY), decays * stderr)


def _among_copies(
    evidence: Evidence, copies: np.ndarray, offset: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Compare bits with the vote of their copies, which is free of that one coin's own chance."""
    bits = f2.unpack(evidence.columns[copies], evidence.shots)
    ones = (bits ^ offset[:, None]).sum(0)
    means = []
    variance = np.zeros(len(copies))
    for shots in (2 * ones < len(copies), 2 * ones > len(copies)):
        count = max(int(shots.sum()), 1)
        read_one = np.bitwise_count(evidence.columns[copies] & f2.pack(shots[None])).sum(1) / count
        means.append(1 - 2 * read_one)
        variance += (read_one * (1 - read_one) + 1 / count) / count
    return np.mean(means, axis=0), np.sqrt(variance)
