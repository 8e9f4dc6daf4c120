"""Learning an affine distribution from samples, clean or noisy. docs/clifford.md has the method."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import Any

import numpy as np

from qswap._internal.arguments import fraction, one_of, whole
from qswap._internal.bits import to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.checks import Check, Evidence
from qswap.clifford.search import Search
from qswap.clifford.shots import as_bits

METHODS = ("auto", "exact")
_ORACLE_SHOTS = 20_000
_EXACT = "checks that every shot passes"


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """An affine distribution, learned from samples.

    Attributes:
        checks: independent parity checks that define `subspace`, strongest first.
        ok: False if the samples are too few or fit no noisy affine distribution; see `problems`.
        weak: parities that are significant, but too weak to count as checks.
        searched: the families of parities that were tried. A check outside them can be missed.
        sensitivity: about the least bias that these samples can show.
        reach: about the least bias at which a check of any shape is found; 1 if only exact ones are.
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
        """Whether the samples are enough, and fit."""
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        facts = ("ok", "problems", "shots", "method", "searched", "sensitivity", "reach")
        return {
            "num_bits": self.subspace.num_bits,
            "dimension": self.subspace.dimension,
            **{name: getattr(self, name) for name in facts},
            "checks": [check.to_dict() for check in self.checks],
            "weak": [check.to_dict() for check in self.weak],
        }

    def __repr__(self) -> str:
        lines = [
            f"Dimension {self.subspace.dimension} in {self.subspace.num_bits} bits, from "
            f"{self.shots:,} shots: {'a good fit' if self.ok else 'NOT RELIABLE'}.",
            *self.problems,
            *listed(self.checks),
        ]
        if self.method == "auto" and self.ok and self.reach > max(0.5, self.sensitivity):
            lines.insert(
                1,
                f"A long check, as deep circuits have, would be missed below bias {self.reach:.2f}.",
            )
        if self.weak:
            lines.append(
                f"Left out as the device's own bias: {len(self.weak)} weak parities, up to "
                f"{self.weak[0].label} at {self.weak[0].bias:.2f}."
            )
        return "\n".join([*lines, f"Searched: {'; '.join(self.searched)}."])


def listed(lines: Sequence[object]) -> list[str]:
    """Indent some lines, and leave out the middle of a long list."""
    shown = lines if len(lines) <= 20 else [*lines[:10], f"... {len(lines) - 15} more", *lines[-5:]]
    return [f"  {line}" for line in shown]


def samples_needed(num_bits: int, delta: float = 0.01) -> int:
    """Return how many clean samples Algorithm 3 needs, to fail with chance at most `delta`.

    That is one more than the paper says, since the first sample only fixes the offset.
    """
    return whole("num_bits", num_bits) + math.ceil(-math.log2(fraction("delta", delta))) + 1


def learn(
    samples: Any,
    method: str = "auto",
    *,
    shots: int | None = None,
    num_bits: int | None = None,
    delta: float = 0.01,
    min_bias: float = 0.125,
) -> Learned:
    """Find the affine subspace that a Clifford circuit's samples came from.

    Args:
        samples: a BitArray, counts, probabilities or strings; or an oracle, which is a function
            from a number of shots to any of those.
        method: "auto" for clean or noisy samples; "exact" is Algorithm 3, for clean ones.
        shots: the number of shots behind probabilities, or to ask of an oracle.
        num_bits: the width of integer or hexadecimal outcomes.
        delta: the chance allowed for reporting a check that is only luck.
        min_bias: significant parities below this are put down to the device, and left out.
    """
    one_of("method", method, METHODS)
    delta, min_bias = fraction("delta", delta), fraction("min_bias", min_bias)
    if callable(samples):
        if shots is None and method == "exact":
            shots = samples_needed(num_bits or as_bits(samples(1)).num_bits, delta)
        shots = whole("shots", shots or _ORACLE_SHOTS)
        samples = samples(shots)
    bits = as_bits(samples, num_bits, shots)
    n, count, words, hull = bits.num_bits, bits.num_shots, to_words(bits), AffineSubspace(bits)
    evidence = Evidence(words, n)
    # The chance that so many samples of a larger subspace would all lie in one this small.
    luck = math.ldexp(1, min(0, hull.dimension + 2 - count))
    certain = method == "exact" or 4 * luck <= delta
    pvalue = luck if method == "exact" else 4 * luck
    exact = [
        Check(own, parity, 1.0, math.sqrt(2) / count, pvalue)
        for own, parity in (hull.checks if certain else ())
    ]
    if method == "exact":
        problems = tuple(_unclean(words, evidence, hull, luck, delta))
        return Learned(hull, tuple(exact), count, method, problems, (), (_EXACT,), 1.0, 1.0)

    search = Search(words, evidence, [check.mask for check in exact], delta, min_bias)
    ranked = sorted(search.found.values(), key=lambda check: (-check.bias, len(check.bits)))
    span = f2.Span()
    basis = [check for check in exact + ranked if span.add(check.mask)]
    checks = tuple(check for check in basis if check.bias >= min_bias)
    subspace = AffineSubspace.from_checks(n, [(check.bits, check.parity) for check in checks])
    sensitivity = min(1, math.sqrt(2 * math.log(2 ** min(n, 20) * 8 / delta) / count))
    searched = search.searched + [_EXACT] * (not search.complete)
    weak = tuple(basis[len(checks) :])
    result = Learned(
        subspace,
        checks,
        count,
        method,
        (),
        weak,
        tuple(searched),
        sensitivity,
        max(sensitivity, search.reach),
    )
    return replace(
        result, problems=(*_misfits(result, evidence, ranked), *_too_few(result, certain))
    )


def _unclean(
    words: f2.Words, evidence: Evidence, hull: AffineSubspace, luck: float, delta: float
) -> Iterator[str]:
    n = hull.num_bits
    if hull.dimension < n and luck > delta and evidence.shots < samples_needed(n, delta):
        yield f"Too few samples: the subspace may be larger. Use {samples_needed(n, delta):,}."
    # Noise shows first in single bits and in neighbours.
    sums = np.vstack([evidence.columns, evidence.columns[1:] ^ evidence.columns[:-1]])
    sizes = abs(evidence.shots - 2 * np.bitwise_count(sums).sum(1, dtype=int)) % evidence.shots
    pair, bit = divmod(int(sizes.argmax()), n)
    found = [evidence.check((1 + 2 * pair) << bit)]
    if n <= 128 and evidence.shots > 4 * n + 200:
        exact = [sum(1 << bit for bit in own) for own, _ in hull.checks]
        found += Search(words, evidence, exact, delta / 100, 0.125).found.values()
    if check := next((c for c in found if c.pvalue < delta / 100 and c.bias < 1), None):
        yield (
            f"The samples are noisy: {check.label} has bias {check.bias:.2f}, and clean ones "
            'give only 0 or 1. Use method="auto".'
        )


def _too_few(result: Learned, certain: bool) -> Iterator[str]:
    weakest = min((check.bias for check in result.checks), default=None)
    # Bits that vary and yet never fail a check show clean samples. Unused bits show nothing.
    if (
        weakest == 1
        and certain
        and (not result.subspace.dimension or any(len(c.bits) > 1 for c in result.checks))
    ):
        return
    if not certain and weakest is None:
        needed = samples_needed(result.subspace.num_bits) + 2
        yield f"Too few samples to find checks: use at least {needed:,} clean ones, or more if noisy."
    elif result.sensitivity > 0.5 or (weakest or 1) < result.sensitivity + 2 / result.shots**0.5:
        yield (
            f"Too few samples: a check with a bias under {result.sensitivity:.2f} would be missed. "
            f"Use about {10 * result.shots:,}"
            + ', or method="exact" if they are free of noise' * (weakest in (None, 1))
            + "."
        )


def _misfits(result: Learned, evidence: Evidence, found: Sequence[Check]) -> Iterator[str]:
    """Yield the ways in which the samples differ from an affine distribution with bit flips."""
    head, checks = "Poor fit to a noisy affine distribution:", result.checks
    weakest = checks[-1].bias if checks else 0.25
    if result.weak and result.weak[0].bias > weakest / 4:
        yield (
            f"{head} no clear gap parts checks from weak parities, such as "
            f"{result.weak[0].label} with bias {result.weak[0].bias:.2f}."
        )
    for check in checks:
        if check.bias + 3 * check.stderr < 0.5 ** len(check.bits):
            yield f"{head} {check.label} has bias {check.bias:.2f}, too weak for so few bits."
            return
    span, offset = f2.Span(), int(result.subspace.offset, 2)
    for check in checks:
        span.add(check.mask)
    for check in found:
        if not span.reduce(check.mask) and (check.mask & offset).bit_count() % 2 != check.parity:
            yield f"{head} {check.label} has bias {check.bias:.2f}, against the other checks."
            return
    # Under independent errors, the sum of two checks has at least the product of their biases.
    for first, second in islice(combinations(reversed(checks), 2), 2000 * (weakest < 1)):
        mean = evidence.mean(first.mask ^ second.mask) * (-1) ** (first.parity + second.parity)
        if mean < first.bias * second.bias - 0.1 - 5 / math.sqrt(result.shots):
            yield f"{head} {first.label} and {second.label} hold together too rarely."
            return
