"""Parity checks: their biases in samples, and how surprising those are."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import bdtrc, xlogy

from qswap.clifford import f2
from qswap.clifford.affine import indices
from qswap.clifford.f2 import Words


@dataclass(frozen=True)
class Check:
    """The claim that some bits sum to `parity`, modulo 2.

    Attributes:
        bits: their indices; bit 0 is the rightmost of a string.
        bias: the share of shots that pass it, less the share that fail.
        pvalue: a bound on the chance that luck gives such a bias, corrected for the search.
    """

    bits: tuple[int, ...]
    parity: int
    bias: float
    stderr: float
    pvalue: float

    @property
    def mask(self) -> int:
        """The bits, as an integer."""
        return sum(1 << bit for bit in self.bits)

    def to_dict(self) -> dict[str, Any]:
        """Return the check as plain values, ready for JSON."""
        return asdict(self) | {"bits": list(self.bits)}

    @property
    def label(self) -> str:
        """The check as an equation, shortened if it is long."""
        terms = [f"x{bit}" for bit in self.bits]
        if len(terms) > 6:
            terms[3:-1] = [f"({len(terms) - 4} more)"]
        return f"{' + '.join(terms)} = {self.parity}"

    def __str__(self) -> str:
        chance = f"p = {self.pvalue:.1g}" if self.pvalue > 1e-300 else "p < 1e-300"
        return f"{self.label:<40} bias {self.bias:.3f} ± {self.stderr:.3f}  {chance}"


class Evidence:
    """Samples held by column, so that a parity of all of them is a sum of a few rows."""

    def __init__(self, words: Words, num_bits: int) -> None:
        self.shots, self.num_bits = len(words), num_bits
        self.columns = f2.transpose(words, num_bits)

    def mean(self, mask: int) -> float:
        """Return the mean of (-1)^parity."""
        odd = np.bitwise_xor.reduce(self.columns[list(indices(mask))], axis=0)
        return 1 - 2 * int(np.bitwise_count(odd).sum()) / self.shots

    def check(self, mask: int, parity: int | None = None, family: float | None = None) -> Check:
        """Measure a check. By default it has the commoner parity, and was found by searching.

        Args:
            family: the number of checks tested, if they were fixed before the data were seen.
        """
        mean = self.mean(mask)
        parity = int(mean < 0) if parity is None else parity
        cost = _search_cost(mask, self.num_bits) if family is None else math.log(family)
        pvalue = math.exp(min(0, self._log_tail(abs(mean)) + cost))
        stderr = math.sqrt((1 - mean**2) / self.shots + 2 / self.shots**2)
        return Check(indices(mask), parity, mean * (1 - 2 * parity), stderr, pvalue)

    def _log_tail(self, bias: float) -> float:
        """Return the log of the chance that fair coins give so large a bias, of either sign."""
        if (exact := bdtrc(round(self.shots * (1 + bias) / 2) - 1, self.shots, 0.5)) > 1e-300:
            return math.log(2 * exact)
        rate = (xlogy(1 + bias, 1 + bias) + xlogy(1 - bias, 1 - bias)) / 2
        return float(math.log(2) - self.shots * rate)


def _search_cost(mask: int, n: int) -> float:
    """Return the log of the factor that corrects one parity's p-value for any search at all.

    A quarter of the false-alarm rate is shared among all parities, a quarter among them by
    weight, and a quarter by span. The last quarter is for checks that every shot passes.
    """
    weight, span = mask.bit_count(), (mask // (mask & -mask)).bit_length()
    choices = math.lgamma(n + 1) - math.lgamma(weight + 1) - math.lgamma(n - weight + 1)
    by_weight = choices + math.log(weight * (weight + 1))
    by_span = math.log(n * span * (span + 1)) + max(0, span - 2) * math.log(2)
    return math.log(4) + min(n * math.log(2), by_weight, by_span)
