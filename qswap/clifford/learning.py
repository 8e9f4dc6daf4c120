"""Learning an affine distribution from samples, clean or noisy. docs/clifford.md has the method."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import fraction, one_of, whole
from qswap._internal.bits import to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.checks import FALSE_ALARM_SHARES, MIN_BIAS, Check, Evidence, listed
from qswap.clifford.search import find_checks
from qswap.clifford.shots import as_bits

METHODS = ("auto", "exact")
_EXACT_FAMILY = "checks that every shot passes"

# A cost limit on the shots asked of an oracle. They give a sensitivity of 0.05, under `MIN_BIAS`.
_ORACLE_SHOTS = 20_000
# The sensitivity is quoted for a search of 2^20 parities, which is one window's worth.
_SENSITIVITY_BITS = 20

# The exact method also looks for noise. A full search costs far more than elimination, so it is
# made only up to this width, and with many more shots than clean samples would need.
_NOISE_SEARCH_BITS = 128
_NOISE_SEARCH_SHOTS_PER_BIT = 4
_NOISE_SEARCH_EXTRA_SHOTS = 200

# The thresholds of the verdict are conventions, and follow from no model of the noise.
# Samples are called noisy only at a false-alarm rate this many times below `delta`.
_NOISE_STRICTNESS = 100
# The samples must be able to show a check of this bias.
_STRONG_BIAS = 0.5
# The weakest check must pass the sensitivity by this many standard errors.
_SENSITIVITY_STDERRS = 2
# Ten times the shots show a bias about three times smaller.
_ADVISED_FACTOR = 10
# The weakest check must be this many times stronger than any weak parity. Where there is no
# check, the gap is measured from the second value.
_GAP_FACTOR = 4
_GAP_WITHOUT_CHECKS = 0.25
# No bit is taken to be so noisy that it alone leaves less than this of a check's bias. A check
# may fall short of that by some standard errors.
_MIN_BIAS_PER_BIT = 0.5
_BIAS_PER_BIT_STDERRS = 3
# How far the sum of two checks may fall below the product of their biases: a fixed slack for
# correlated errors, and some standard errors.
_PRODUCT_SLACK = 0.1
_PRODUCT_STDERRS = 5
# A cost limit on the pairs of checks that are compared, weakest first.
_MAX_CHECK_PAIRS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """An affine distribution, learned from samples.

    Attributes:
        subspace: The strings that pass every check.
        checks: Independent parity checks that define `subspace`, strongest first.
        shots: The number of samples.
        method: "auto" or "exact".
        problems: The ways in which the samples are too few, or fit no noisy affine distribution.
        weak: Parities that are significant, but too weak to count as checks.
        searched: The families of parities that were tried. A check outside them can be missed.
        sensitivity: About the least bias that these samples can show.
        reach: About the least bias at which a check of any shape is found; 1 if only exact ones are.
    """

    subspace: AffineSubspace
    checks: tuple[Check, ...]
    shots: int
    method: str
    problems: tuple[str, ...]
    weak: tuple[Check, ...]
    searched: tuple[str, ...]
    sensitivity: float
    reach: float

    @property
    def ok(self) -> bool:
        """Whether the samples are enough, and fit. If not, `problems` says why."""
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON.

        Returns:
            Each attribute by its name, and `ok`. The subspace gives `num_bits` and `dimension`.
        """
        return {
            "num_bits": self.subspace.num_bits,
            "dimension": self.subspace.dimension,
            "ok": self.ok,
            "problems": self.problems,
            "shots": self.shots,
            "method": self.method,
            "searched": self.searched,
            "sensitivity": self.sensitivity,
            "reach": self.reach,
            "checks": [check.to_dict() for check in self.checks],
            "weak": [check.to_dict() for check in self.weak],
        }

    def __repr__(self) -> str:
        lines = [
            f"Dimension {self.subspace.dimension} in {self.subspace.num_bits} bits, from "
            f"{self.shots:,} shots: {'a good fit' if self.ok else 'NOT RELIABLE'}."
        ]
        if self.method == "auto" and self.ok and self.reach > max(_STRONG_BIAS, self.sensitivity):
            lines.append(
                f"A long check, as deep circuits have, would be missed below bias {self.reach:.2f}."
            )
        lines += self.problems
        lines += listed(self.checks)
        if self.weak:
            lines.append(
                f"Left out as the device's own bias: {len(self.weak)} weak parities, up to "
                f"{self.weak[0].label} at {self.weak[0].bias:.2f}."
            )
        lines.append(f"Searched: {'; '.join(self.searched)}.")
        return "\n".join(lines)


def samples_needed(num_bits: int, delta: float = 0.01) -> int:
    """Return how many clean samples the exact method needs: n + ceil(log2(1 / delta)) + 1.

    That is one more than Algorithm 3 of Hinsche et al. (arXiv:2110.05517) takes, since the first
    sample only fixes the offset.

    Args:
        num_bits: The strings' length, n.
        delta: The chance allowed that the samples span only a part of the subspace.

    Returns:
        The number of samples.

    Raises:
        ValueError: If `num_bits` is not a positive whole number, or `delta` is not in (0, 1).

    Examples:
        >>> qs.clifford.samples_needed(100, delta=0.01)
        108
    """
    return whole("num_bits", num_bits) + math.ceil(-math.log2(fraction("delta", delta))) + 1


def learn(
    samples: Any,
    method: str = "auto",
    *,
    shots: int | None = None,
    num_bits: int | None = None,
    delta: float = 0.01,
    min_bias: float = MIN_BIAS,
) -> Learned:
    """Find the affine subspace that a Clifford circuit's samples came from.

    Clean samples span it (Hinsche et al., arXiv:2110.05517, Algorithm 3). Noisy ones span every
    string, so the default method searches for the parities s whose bias, |E (-1)^(s . x)|, is
    too large for chance. Beyond 24 bits it cannot try them all, and says which it tried.

    Args:
        samples: A BitArray, counts, probabilities or strings, with bit 0 on the right; or an
            oracle, which is a function from a number of shots to any of those.
        method: "auto" for clean or noisy samples; "exact" is Algorithm 3, for clean ones.
        shots: The number of shots behind probabilities, or to ask of an oracle. By default an
            oracle is asked for 20,000, or for `samples_needed` by the exact method.
        num_bits: The width of integer or hexadecimal outcomes.
        delta: The chance allowed that random bits give a check.
        min_bias: Significant parities below this are put down to the device, and left out.

    Returns:
        The subspace, its checks with their biases, and whether it can be relied on.

    Raises:
        ValueError: If the samples cannot be read, or an argument is out of range.

    Examples:
        A GHZ state, of whose shots 6% have a flipped bit:

        >>> counts = {"000": 470, "111": 470, "001": 15, "110": 15, "100": 15, "011": 15}
        >>> learned = qs.clifford.learn(counts)
        >>> learned.ok, learned.subspace.basis
        (True, ['111'])
        >>> [round(check.bias, 2) for check in learned.checks]
        [0.94, 0.94]
    """
    one_of("method", method, METHODS)
    delta = fraction("delta", delta)
    min_bias = fraction("min_bias", min_bias)
    if callable(samples):
        oracle = samples
        if shots is None and method == "exact":
            shots = samples_needed(num_bits or as_bits(oracle(1)).num_bits, delta)
        shots = whole("shots", shots or _ORACLE_SHOTS)
        samples = oracle(shots)
    bits = as_bits(samples, num_bits, shots)
    if method == "exact":
        return _learn_exactly(bits, delta)
    return _learn_by_search(bits, delta, min_bias)


def _hull_pvalue(hull: AffineSubspace, shots: int) -> float:
    """Bound the chance that so many samples of a larger subspace would all lie in one this small."""
    return math.ldexp(1, min(0, hull.dimension + 2 - shots))


def _exact_checks(hull: AffineSubspace, shots: int, pvalue: float) -> list[Check]:
    """List the checks that every shot passes."""
    stderr = math.sqrt(2) / shots
    return [Check(bits, parity, 1.0, stderr, pvalue) for bits, parity in hull.checks]


def _learn_exactly(bits: BitArray, delta: float) -> Learned:
    """Return the samples' affine hull."""
    n = bits.num_bits
    shots = bits.num_shots
    hull = AffineSubspace(bits)
    pvalue = _hull_pvalue(hull, shots)
    checks = _exact_checks(hull, shots, pvalue)
    problems = []
    needed = samples_needed(n, delta)
    if hull.dimension < n and pvalue > delta and shots < needed:
        problems.append(f"Too few samples: the subspace may be larger. Use {needed:,}.")
    if noisy := _sign_of_noise(bits, checks, delta / _NOISE_STRICTNESS):
        problems.append(
            f"The samples are noisy: {noisy.label} has bias {noisy.bias:.2f}, and clean ones "
            'give only 0 or 1. Use method="auto".'
        )
    return Learned(
        subspace=hull,
        checks=tuple(checks),
        shots=shots,
        method="exact",
        problems=tuple(problems),
        weak=(),
        searched=(_EXACT_FAMILY,),
        sensitivity=1.0,
        reach=1.0,
    )


def _sign_of_noise(bits: BitArray, exact: Sequence[Check], delta: float) -> Check | None:
    """Return a parity that is significantly biased and yet not constant, if one is found."""
    n = bits.num_bits
    words = to_words(bits)
    evidence = Evidence(words, n)
    suspects = [evidence.check(_most_biased_neighbours(evidence))]
    many_shots = _NOISE_SEARCH_SHOTS_PER_BIT * n + _NOISE_SEARCH_EXTRA_SHOTS
    if n <= _NOISE_SEARCH_BITS and evidence.shots > many_shots:
        suspects += find_checks(words, evidence, exact, delta, MIN_BIAS).checks
    return next((check for check in suspects if check.pvalue < delta and check.bias < 1), None)


def _most_biased_neighbours(evidence: Evidence) -> int:
    """Return the most biased parity of one bit or two neighbours, where noise shows first."""
    columns = evidence.columns
    parities = np.vstack([columns, columns[1:] ^ columns[:-1]])
    excess = abs(evidence.shots - 2 * np.bitwise_count(parities).sum(1, dtype=int))
    # A constant parity shows no noise.
    excess[excess == evidence.shots] = 0
    is_pair, bit = divmod(int(excess.argmax()), evidence.num_bits)
    return 0b11 << bit if is_pair else 1 << bit


def _learn_by_search(bits: BitArray, delta: float, min_bias: float) -> Learned:
    """Return the subspace that the strongest independent parities define."""
    n = bits.num_bits
    shots = bits.num_shots
    hull = AffineSubspace(bits)
    pvalue = FALSE_ALARM_SHARES * _hull_pvalue(hull, shots)
    hull_is_significant = pvalue <= delta
    exact = _exact_checks(hull, shots, pvalue) if hull_is_significant else []

    words = to_words(bits)
    evidence = Evidence(words, n)
    findings = find_checks(words, evidence, exact, delta, min_bias)
    ranked = sorted(findings.checks, key=lambda check: (-check.bias, len(check.bits)))
    basis = _independent(exact + ranked)
    checks = tuple(check for check in basis if check.bias >= min_bias)

    sensitivity = _sensitivity(n, shots, delta)
    result = Learned(
        subspace=AffineSubspace.from_checks(n, [(check.bits, check.parity) for check in checks]),
        checks=checks,
        shots=shots,
        method="auto",
        problems=(),
        weak=tuple(basis[len(checks) :]),
        searched=findings.searched if findings.complete else (*findings.searched, _EXACT_FAMILY),
        sensitivity=sensitivity,
        reach=max(sensitivity, findings.reach),
    )
    problems = [
        f"Poor fit to a noisy affine distribution: {misfit}"
        for misfit in _misfits(result, evidence, ranked)
    ]
    if shortage := _shortage(result, hull_is_significant):
        problems.append(shortage)
    return replace(result, problems=tuple(problems))


def _independent(checks: Sequence[Check]) -> list[Check]:
    """Keep each check that is no sum of earlier ones."""
    span = f2.Span()
    return [check for check in checks if span.add(check.mask)]


def _sensitivity(num_bits: int, shots: int, delta: float) -> float:
    """Return the bias b at which Hoeffding's bound, 2 exp(-shots b^2 / 2), is significant."""
    tests = FALSE_ALARM_SHARES * 2 ** min(num_bits, _SENSITIVITY_BITS)
    return min(1, math.sqrt(2 * math.log(2 * tests / delta) / shots))


def _shortage(result: Learned, hull_is_significant: bool) -> str | None:
    """Say how the samples are too few, if they are."""
    if not result.checks and not hull_is_significant:
        # Each factor of 2 in the p-value takes one more sample.
        needed = samples_needed(result.subspace.num_bits) + math.ceil(math.log2(FALSE_ALARM_SHARES))
        return (
            f"Too few samples to find checks: use at least {needed:,} clean ones, or more if noisy."
        )
    weakest = min((check.bias for check in result.checks), default=1)
    # Bits that vary and yet never fail a check show clean samples. Unused bits show nothing.
    is_one_string = result.subspace.dimension == 0
    telling = is_one_string or any(len(check.bits) > 1 for check in result.checks)
    if weakest == 1 and hull_is_significant and telling:
        return None
    clearly_visible = result.sensitivity + _SENSITIVITY_STDERRS / result.shots**0.5
    if result.sensitivity <= _STRONG_BIAS and weakest >= clearly_visible:
        return None
    advice = f"Use about {_ADVISED_FACTOR * result.shots:,}"
    if weakest == 1:
        advice += ', or method="exact" if they are free of noise'
    return (
        f"Too few samples: a check with a bias under {result.sensitivity:.2f} would be missed. "
        f"{advice}."
    )


def _misfits(result: Learned, evidence: Evidence, found: Sequence[Check]) -> Iterator[str]:
    """Yield the ways in which the samples differ from an affine distribution with bit flips."""
    weakest = result.checks[-1].bias if result.checks else _GAP_WITHOUT_CHECKS
    if result.weak and result.weak[0].bias > weakest / _GAP_FACTOR:
        yield (
            "no clear gap parts checks from weak parities, such as "
            f"{result.weak[0].label} with bias {result.weak[0].bias:.2f}."
        )
    if first_misfit := (
        _too_weak(result.checks)
        or _contradiction(result, found)
        or _anticorrelation(result.checks, evidence)
    ):
        yield first_misfit


def _too_weak(checks: Sequence[Check]) -> str | None:
    """Name a check that is weaker than flips of its few bits could make it."""
    for check in checks:
        if check.bias + _BIAS_PER_BIT_STDERRS * check.stderr < _MIN_BIAS_PER_BIT ** len(check.bits):
            return f"{check.label} has bias {check.bias:.2f}, too weak for so few bits."
    return None


def _contradiction(result: Learned, found: Sequence[Check]) -> str | None:
    """Name a significant sum of checks whose parity is not the sum of theirs."""
    span = f2.Span(check.mask for check in result.checks)
    offset = int(result.subspace.offset, 2)
    for check in found:
        if check.mask in span and (check.mask & offset).bit_count() % 2 != check.parity:
            return f"{check.label} has bias {check.bias:.2f}, against the other checks."
    return None


def _anticorrelation(checks: Sequence[Check], evidence: Evidence) -> str | None:
    """Name two checks whose sum has less than the product of their biases, as no independent flips give."""
    if not checks or checks[-1].bias == 1:
        return None
    shot_noise = _PRODUCT_STDERRS / math.sqrt(evidence.shots)
    for first, second in islice(combinations(reversed(checks), 2), _MAX_CHECK_PAIRS):
        bias = evidence.mean(first.mask ^ second.mask) * (-1) ** (first.parity + second.parity)
        if bias < first.bias * second.bias - _PRODUCT_SLACK - shot_noise:
            return f"{first.label} and {second.label} hold together too rarely."
    return None
