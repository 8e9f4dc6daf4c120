"""Parity checks: their biases in samples, and how surprising those are."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import bdtrc, xlogy

from qswap._internal.arguments import FloatArray
from qswap.clifford import f2
from qswap.clifford.f2 import Words

# The default for the least bias that counts as a check. It is a convention, and is not derived.
MIN_BIAS = 0.125
# The false-alarm rate is split evenly four ways: among all parities, among them by weight, among
# them by span, and for checks that every shot passes.
FALSE_ALARM_SHARES = 4
# Near the smallest float. A smaller tail is bounded through its logarithm.
_TINY = 1e-300
# A longer equation, or a longer list of them, is printed without its middle.
_MAX_TERMS = 6
_MAX_LINES = 20


@dataclass(frozen=True)
class Check:
    """The claim that some bits sum to `parity`, modulo 2, and how well samples bear it out.

    Attributes:
        bits: Their indices. Bit 0 is the rightmost of a string.
        parity: Their sum, 0 or 1.
        bias: The share of shots that pass the check, less the share that fail.
        stderr: The standard error of `bias`.
        pvalue: A bound on the chance that random bits give such a bias, corrected for the search.
        names: In a report on a circuit, what its registers call those bits.
        qubits: There, the qubit that each was read from; None for a bit that is never written.
        predicted: There, the bias that a device's figures lead to, if one was given.
    """

    bits: tuple[int, ...]
    parity: int
    bias: float
    stderr: float
    pvalue: float
    names: tuple[str, ...] = ()
    qubits: tuple[int | None, ...] = ()
    predicted: float | None = None

    @property
    def mask(self) -> int:
        """The bits, as an integer."""
        return f2.mask_of(self.bits)

    def to_dict(self) -> dict[str, Any]:
        """Return the check as plain values, ready for JSON.

        Returns:
            Each attribute by its name.
        """
        return asdict(self) | {"bits": list(self.bits)}

    @property
    def label(self) -> str:
        """The check as an equation, shortened if it is long."""
        terms = list(self.names) or [f"x{bit}" for bit in self.bits]
        return f"{in_short(terms, ' + ')} = {self.parity}"

    def __str__(self) -> str:
        chance = f"p = {self.pvalue:.1g}" if self.pvalue > _TINY else f"p < {_TINY}"
        line = f"{self.label:<40} bias {self.bias:.3f} ± {self.stderr:.3f}"
        if self.predicted is not None:
            line += f", for {self.predicted:.3f} predicted"
        if not self.qubits:
            return f"{line}  {chance}"
        qubits = [str(qubit) for qubit in dict.fromkeys(self.qubits) if qubit is not None]
        return f"{line}  (qubits {in_short(qubits, ', ') or 'none'})"


def in_short(terms: list[str], joint: str) -> str:
    """Join some terms, and leave out the middle of many."""
    if len(terms) > _MAX_TERMS:
        terms = [*terms[:3], f"({len(terms) - 4} more)", terms[-1]]
    return joint.join(terms)


def listed(checks: Sequence[Check]) -> list[str]:
    """Return an indented line for each check, and leave out the middle of a long list."""
    shown: Sequence[Check | str] = checks
    if len(checks) > _MAX_LINES:
        shown = [*checks[:10], f"... {len(checks) - 15} more", *checks[-5:]]
    return [f"  {line}" for line in shown]


class Evidence:
    """Samples held by column, so that a parity of all of them is a sum of a few rows."""

    def __init__(self, words: Words, num_bits: int) -> None:
        self.shots = len(words)
        self.num_bits = num_bits
        self.columns = f2.transpose(words, num_bits)

    @cached_property
    def bit_means(self) -> FloatArray:
        """The mean sign of each bit."""
        return 1 - 2 * np.bitwise_count(self.columns).sum(1) / self.shots

    def failures(self, checks: Sequence[tuple[Sequence[int], int]]) -> Words:
        """Mark in a row the shots that fail each check, which is given as its bits and their parity."""
        every_shot = f2.pack(np.ones((1, self.shots), bool))[0]
        rows = np.empty((len(checks), len(every_shot)), every_shot.dtype)
        for row, (bits, parity) in zip(rows, checks, strict=True):
            np.bitwise_xor.reduce(self.columns[list(bits)], axis=0, out=row)
            if parity:
                row ^= every_shot
        return rows

    def mean(self, mask: int) -> float:
        """Return the mean of (-1)^parity."""
        odd = np.bitwise_xor.reduce(self.columns[list(f2.indices(mask))], axis=0)
        return 1 - 2 * int(np.bitwise_count(odd).sum()) / self.shots

    def check(self, mask: int, parity: int | None = None, family: float | None = None) -> Check:
        """Measure a check.

        Args:
            mask: Its bits.
            parity: Their intended sum. By default, the commoner one.
            family: The number of checks tested, if they were fixed before the data were seen.
                By default the check was found by searching, and pays for any search at all.

        Returns:
            The check, with its Bonferroni-corrected p-value.
        """
        mean = self.mean(mask)
        if parity is None:
            parity = 1 if mean < 0 else 0
        log_factor = _search_cost(mask, self.num_bits) if family is None else math.log(family)
        pvalue = math.exp(min(0, self._log_tail(abs(mean)) + log_factor))
        # The second term keeps the error above 0 when every shot agrees.
        stderr = math.sqrt((1 - mean**2) / self.shots + 2 / self.shots**2)
        bias = -mean if parity else mean
        return Check(f2.indices(mask), parity, bias, stderr, pvalue)

    def _log_tail(self, bias: float) -> float:
        """Return the log of the chance that fair coins give so large a bias, of either sign."""
        passed = round(self.shots * (1 + bias) / 2)
        tail = bdtrc(passed - 1, self.shots, 0.5)
        if tail > _TINY:
            return math.log(2 * tail)
        # The Chernoff bound, whose rate is the relative entropy to a fair coin.
        rate = (xlogy(1 + bias, 1 + bias) + xlogy(1 - bias, 1 - bias)) / 2
        return float(math.log(2) - self.shots * rate)


def _search_cost(mask: int, n: int) -> float:
    """Return the log of the factor that corrects one parity's p-value for any search at all."""
    weight = mask.bit_count()
    span = mask.bit_length() - f2.lowest_bit(mask)
    # Weight or span k gets the part 1 / (k (k + 1)) of its share, and those parts sum to 1.
    # There are C(n, k) parities of weight k, and at most n 2^(k - 2) of span k.
    log_choices = math.lgamma(n + 1) - math.lgamma(weight + 1) - math.lgamma(n - weight + 1)
    by_weight = log_choices + math.log(weight * (weight + 1))
    by_span = math.log(n * span * (span + 1)) + max(0, span - 2) * math.log(2)
    among_all = n * math.log(2)
    return math.log(FALSE_ALARM_SHARES) + min(among_all, by_weight, by_span)
