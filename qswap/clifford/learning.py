"""Learning an affine distribution from samples, clean or noisy. docs/clifford.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import fraction, one_of, whole
from qswap._internal.bits import to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.checks import FALSE_ALARM_SHARES, MIN_BIAS, Check, Evidence, in_short, listed
from qswap.clifford.cumulants import strength_of
from qswap.clifford.decay import is_of_decay
from qswap.clifford.fitting import fitted_model
from qswap.clifford.model import Model, Rate
from qswap.clifford.scoring import Score, scored
from qswap.clifford.search import find_checks, shuffled
from qswap.clifford.shots import MAX_COUNTS, Form, as_bits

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

# The next five are conventions.
# Samples are called noisy only at a false-alarm rate this many times below `delta`.
_NOISE_STRICTNESS = 100
# The samples must be able to show a check of this bias.
_STRONG_BIAS = 0.5
# The weakest check must pass the sensitivity by this many standard errors.
_SENSITIVITY_STDERRS = 2
# Ten times the shots show a bias about three times smaller.
_ADVISED_FACTOR = 10
# The most noise that the model allows: the chance that one bit flips, or one set of several bits.
_MOST_BIT_RATE = 0.25
_MOST_SET_RATE = 0.1
# One shot in this many is held out of the fit, to judge it.
_HELD_OUT_PART = 4
# Fewer shots than this are too few to part, or to show any misfit.
_LEAST_JUDGED_SHOTS = 32
# A cost limit on the parities outside the model that it is judged by.
_MOST_SUSPECTS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """An affine distribution, learned from samples.

    Attributes:
        subspace: The strings that pass every check.
        checks: Independent parity checks that define `subspace`, strongest first.
        shots: The number of samples.
        method: "auto" or "exact".
        problems: The ways in which the samples are too few, or fit no noisy affine distribution.
        weak: Parities that are significant, and that neither decay nor a check explains.
        searched: The families of parities that were tried. A check outside them can be missed.
        sensitivity: About the least bias that these samples can show.
        reach: About the least bias at which a check of any shape is found; 1 if only exact ones are.
        model: The subspace with its noise, which samples like the device.
        score: How well that fits the shots that were held out; None if they are too few.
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
    model: Model
    score: Score | None = None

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
            "model": self.model.to_dict(),
            "score": None if self.score is None else self.score.to_dict(),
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
        if self.method == "auto":
            lines.append(repr(self.model))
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
    big_endian: bool | None = None,
    delta: float = 0.01,
    min_bias: float = MIN_BIAS,
) -> Learned:
    """Find the affine subspace that a Clifford circuit's samples came from.

    Clean samples span it (Hinsche et al., arXiv:2110.05517, Algorithm 3). Noisy ones span every
    string, so the default method searches for the parities s whose bias, |E (-1)^(s . x)|, is
    too large for chance. Beyond 24 bits it cannot try them all, and says which it tried. A
    parity is no check if decay explains it. The noise is then fitted to three quarters of the shots,
    and the rest judge the fit.

    Args:
        samples: A BitArray, counts, probabilities or strings, with bit 0 on the right; or an
            oracle, which is a function from a number of shots to any of those.
        method: "auto" for clean or noisy samples; "exact" is Algorithm 3, for clean ones.
        shots: The number of shots behind probabilities, or to ask of an oracle. By default an
            oracle is asked for 20,000, or for `samples_needed` by the exact method.
        num_bits: The width of integer or hexadecimal outcomes.
        big_endian: Whether bit 0 comes first instead. A vendor's result has its own order.
        delta: The chance allowed that random bits give a check.
        min_bias: The least bias that the model lets noise leave of a check.

    Returns:
        The subspace, its checks with their biases, a model of the noise, and whether they can be relied on.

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
    bits = as_bits(samples, num_bits, shots, Form(big_endian))
    if method != "exact":
        whole("The number of shots", bits.num_shots, 1, MAX_COUNTS)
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
    model = Model(hull, tuple((c.bits, c.parity) for c in checks), (), (Rate(0.0, 0.0, 0.0),) * n)
    score = None
    # Few shots are spent on spanning the subspace, and only more can show repeats in it.
    if not problems and shots >= max(_LEAST_JUDGED_SHOTS, 2 * needed):
        score = model._score(to_words(bits))
        problems += _poor_fits(score.problems)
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
        model=model,
        score=score,
    )


def _sign_of_noise(bits: BitArray, exact: Sequence[Check], delta: float) -> Check | None:
    """Return a parity that is significantly biased and yet not constant, if one is found."""
    n = bits.num_bits
    words = to_words(bits)
    evidence = Evidence(words, n)
    suspects = [evidence.check(_most_biased_neighbours(evidence))]
    many_shots = _NOISE_SEARCH_SHOTS_PER_BIT * n + _NOISE_SEARCH_EXTRA_SHOTS
    if n <= _NOISE_SEARCH_BITS and evidence.shots > many_shots:
        words = shuffled(words, np.random.default_rng(0))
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

    rng = np.random.default_rng(0)
    words = shuffled(to_words(bits), rng)
    evidence = Evidence(words, n)
    findings = find_checks(words, evidence, exact, delta, min_bias)
    ranked = sorted(findings.checks, key=lambda check: (-check.bias, len(check.bits)))
    checks, weak = _needed(exact + ranked, evidence, min_bias)
    subspace = AffineSubspace.from_checks(n, [(check.bits, check.parity) for check in checks])

    held_out = shots // _HELD_OUT_PART if shots >= _LEAST_JUDGED_SHOTS else 0
    model = fitted_model(words[held_out:], subspace, rng)
    score = None
    if held_out:
        suspects = [check.mask for check in [*weak, *ranked][:_MOST_SUSPECTS]]
        score = scored(words, words[:held_out], model._words(shots, rng), n, model.checks, suspects)
    sensitivity = _sensitivity(n, shots, delta)
    result = Learned(
        subspace=subspace,
        checks=tuple(checks),
        shots=shots,
        method="auto",
        problems=(
            *_poor_fits(_too_noisy(model, evidence)),
            *_poor_fits(score.problems if score else ()),
        ),
        weak=tuple(weak),
        searched=findings.searched if findings.complete else (*findings.searched, _EXACT_FAMILY),
        sensitivity=sensitivity,
        reach=max(sensitivity, findings.reach),
        model=model,
        score=score,
    )
    if shortage := _shortage(result, hull_is_significant):
        return replace(result, problems=(*result.problems, shortage))
    return result


def _needed(
    ranked: Sequence[Check], evidence: Evidence, min_bias: float
) -> tuple[list[Check], list[Check]]:
    """Return the parities that neither stronger ones nor decay explain: the checks, and the weak ones."""
    span = f2.Span()
    checks: list[Check] = []
    weak: list[Check] = []
    for check in ranked:
        if check.mask in span:
            continue
        is_strong = check.bias >= min_bias
        is_needed = check.bias == 1 or not is_of_decay(check, evidence)
        if is_needed:
            (checks if is_strong else weak).append(check)
        if is_needed or not is_strong:
            span.add(check.mask)
    return checks, weak


def _poor_fits(misfits: Sequence[str]) -> list[str]:
    return [f"Poor fit to a noisy affine distribution: {misfit}" for misfit in misfits]


def _too_noisy(model: Model, evidence: Evidence) -> list[str]:
    """Name a check or a flip that has too much noise, given how many bits it may stand for."""
    checks = model.checks
    margin = _SENSITIVITY_STDERRS / math.sqrt(evidence.shots)
    for own, parity in checks:
        mask = f2.mask_of(own)
        if abs(evidence.mean(mask)) + margin < (1 - 2 * _MOST_BIT_RATE) ** len(own):
            check = evidence.check(mask, parity)
            return [f"{check.label} has a bias of only {check.bias:.2f}."]
    for flip in model.flips:
        most, ways = _MOST_BIT_RATE, 1 + len(flip.alike)
        if len(flip.bits) > 1:
            most, ways = _MOST_SET_RATE, min(len(checks[place][0]) for place in flip.checks)
        found, allowed = strength_of(np.array([flip.rate.low, most]))
        if found > ways * allowed:
            bits = in_short([f"x{bit}" for bit in flip.bits], " and ")
            return [f"{bits} would have to flip in {flip.rate.value:.0%} of the shots."]
    return []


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
