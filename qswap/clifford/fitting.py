"""From shots and their subspace to a model of their noise."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.causes import Cause, Checks, fitted_causes
from qswap.clifford.chains import fitting_basis
from qswap.clifford.checks import Evidence
from qswap.clifford.cumulants import Failures, rate_of
from qswap.clifford.decay import Decay, decayed, evening_rates, measured_decay
from qswap.clifford.f2 import Words
from qswap.clifford.model import Flip, Model, Rate

# Intervals are at 95%, by Student's law for the jackknife's 16 groups.
_STDERRS = 2.13


def fitted_model(words: Words, subspace: AffineSubspace, rng: np.random.Generator) -> Model:
    """Fit flips and decay to some shots, which are in random order."""
    n = subspace.num_bits
    evidence = Evidence(words, n)
    basis = fitting_basis(subspace, evidence)
    checks = tuple(basis.checks)
    masks = f2.from_integers([f2.mask_of(bits) for bits, _ in checks], n)
    holds_bit = f2.unpack(masks, n)
    is_noisy = evidence.failures(checks).any(1)
    decay = measured_decay(evidence, subspace, holds_bit[~is_noisy].any(0))
    if not is_noisy.any():
        return Model(subspace, checks, (), _as_rates(decay.rates, decay))

    # With as much of the opposite decay, decay is just one more flip, and the checks' failures are
    # independent of the outcome.
    evened = words.copy()
    decayed(evened, evening_rates(decay.rates), rng)
    noisy = np.flatnonzero(is_noisy)
    failures = Evidence(evened, n).failures([checks[place] for place in noisy])
    bits_of: dict[Checks, list[int]] = defaultdict(list)
    for bit in np.flatnonzero(holds_bit.any(0) & ~holds_bit[~is_noisy].any(0)).tolist():
        bits_of[tuple(np.flatnonzero(holds_bit[noisy, bit]).tolist())].append(bit)
    places = np.append(0, np.cumsum(is_noisy))
    branches = [
        tuple(places[list(ends)].tolist()) for ends in basis.branches if is_noisy[list(ends)].all()
    ]
    breakers = _breakers(masks, n)
    # A sum holds a check if the flip that breaks only that check breaks it.
    terms = f2.products(f2.from_integers(basis.sums, n), breakers[noisy], n)
    causes = fitted_causes(Failures(failures, len(words)), [*bits_of, *branches], terms)

    rates = decay.rates.copy()
    found = {cause.checks for cause in causes}
    for broken, bits in bits_of.items():
        if broken not in found:
            rates[bits] = 0
    flips = []
    for cause in causes:
        broken = tuple(noisy[list(cause.checks)].tolist())
        if bits := bits_of.get(cause.checks, []):
            cause = _less_decay(cause, bits, rates, decay.stderr)
        ways: list[tuple[int, ...]] = [(bit,) for bit in bits]
        ways = ways or [_fewest_bits(broken, breakers, subspace)]
        flips.append(Flip(ways[0], broken, _rate(cause), tuple(ways[1:])))
    flips = sorted((flip for flip in flips if flip.rate.value), key=lambda flip: -flip.rate.value)
    return Model(subspace, checks, tuple(flips), _as_rates(rates, decay))


def _less_decay(cause: Cause, bits: list[int], rates: FloatArray, stderr: FloatArray) -> Cause:
    """Take some bits' decay out of their cause. If that is too weak for it, lower their `rates`."""
    added = -np.log1p(-abs(evening_rates(rates[bits]))).sum() / 2
    total = max(cause.strength - added, 0)
    of_decay = -np.log1p(-abs(rates[bits])).sum() / 2
    if of_decay > total:
        rates[bits] *= total / of_decay
    error = np.hypot(cause.stderr, np.linalg.norm(stderr[bits]) / 2)
    return Cause(cause.checks, max(total - of_decay, 0), float(error))


def _rate(cause: Cause) -> Rate:
    reach = _STDERRS * cause.stderr
    strengths = np.array([cause.strength, max(cause.strength - reach, 0), cause.strength + reach])
    return Rate(*rate_of(strengths).tolist())


def _as_rates(rates: FloatArray, decay: Decay) -> tuple[Rate, ...]:
    reach = _STDERRS * decay.stderr
    low = np.minimum(rates, decay.rates - reach)
    high = np.maximum(rates, decay.rates + reach)
    return tuple(map(Rate, rates.tolist(), low.tolist(), high.tolist(), strict=True))


def _breakers(masks: Words, num_bits: int) -> Words:
    """Return for each of some independent checks a set of bits whose flip breaks that one alone."""
    count = len(masks)
    augmented = np.hstack([f2.unpack(masks, num_bits), np.eye(count, dtype=bool)])
    reduced, pivots = f2.row_reduce(f2.pack(augmented))
    breakers = np.zeros((count, num_bits), bool)
    breakers[:, pivots] = f2.unpack(reduced, num_bits + count)[:, num_bits:].T
    return f2.pack(breakers)


def _fewest_bits(
    broken: Sequence[int], breakers: Words, subspace: AffineSubspace
) -> tuple[int, ...]:
    """Return few bits whose flip breaks just these checks. Steps within the subspace break none."""
    bits = np.bitwise_xor.reduce(breakers[list(broken)], axis=0)
    steps = subspace._short_basis
    while len(steps):
        weights = np.bitwise_count(steps ^ bits).sum(1)
        if weights.min() >= np.bitwise_count(bits).sum():
            break
        bits = bits ^ steps[weights.argmin()]
    return f2.indices(f2.to_integers(bits[None])[0])
