"""Two ways to meet an unknown distribution: by samples, and by expectation values."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, FloatArray, Seed, fraction, generator, one_of
from qswap._internal.bits import to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.queries.distribution import Distribution

ANSWERS = ("exact", "empirical", "adversarial")
# How far rounding may carry a function's value outside its bounds.
_ROUNDING = 1e-12

Query = Callable[[BoolArray], Any]


class SampleOracle:
    """Gives samples of a distribution, and counts them.

    This is the SAMPLE oracle of Hinsche et al., arXiv:2110.05517.

    Args:
        distribution: An `AffineSubspace`, a circuit, a vector of 2^n probabilities, or samples.
        rng: A seed or a NumPy Generator.

    Attributes:
        num_bits: The strings' length.
        queries: The samples given so far.

    Raises:
        ValueError: If the distribution cannot be read. A circuit that is not Clifford must have
            at most 20 qubits, and no measurements or resets.

    Examples:
        >>> oracle = qs.queries.SampleOracle([0.5, 0.0, 0.0, 0.5], rng=0)
        >>> sorted(oracle(100).get_counts()), oracle.queries
        (['00', '11'], 100)
    """

    def __init__(self, distribution: Any, rng: Seed = None) -> None:
        self._distribution = Distribution(distribution)
        self._rng = generator(rng)
        self.num_bits = self._distribution.num_bits
        self.queries = 0

    def __call__(self, shots: int = 1) -> BitArray:
        """Draw fresh samples.

        Args:
            shots: Their number. Each counts as one query.

        Returns:
            The samples.

        Raises:
            ValueError: If `shots` is out of range.
        """
        bits = self._distribution.sample(shots, self._rng)
        self.queries += bits.num_shots
        return bits


class QueryOracle:
    """Answers statistical queries: for a bounded function f, some v with |v - E f(x)| <= tolerance.

    This is the SQ oracle of Hinsche et al., arXiv:2110.05517.

    Args:
        distribution: An `AffineSubspace`, a circuit, a vector of 2^n probabilities, or samples.
        tolerance: How far an answer may be off.
        answers: "exact"; "empirical", from enough fresh samples to keep the tolerance; or
            "adversarial", as close to the uniform distribution's answer as the tolerance allows.
        bounds: The range of the functions that may be asked.
        delta: The chance that an empirical answer breaks the tolerance.
        rng: A seed or a NumPy Generator, for empirical answers.

    Attributes:
        num_bits: The strings' length.
        queries: The queries answered so far.
        tolerance: As given.
        answers: As given.
        bounds: As given.

    Raises:
        ValueError: If the distribution cannot be read, or an argument is out of range.

    Examples:
        Bit 0 is always 1, and the adversary leans towards the uniform distribution's 0.5:

        >>> oracle = qs.queries.QueryOracle(["01", "11"], tolerance=0.25)
        >>> oracle(lambda bits: bits[:, 0]), oracle.queries
        (0.75, 1)
    """

    def __init__(
        self,
        distribution: Any,
        tolerance: float = 0.1,
        answers: str = "adversarial",
        *,
        bounds: tuple[float, float] = (-1, 1),
        delta: float = 1e-9,
        rng: Seed = None,
    ) -> None:
        low, high = bounds
        if not (0 < tolerance < math.inf and -math.inf < low < high < math.inf):
            raise ValueError(
                f"tolerance must be positive and bounds rising, not {tolerance} and {bounds}."
            )
        self._distribution = Distribution(distribution)
        self._rng = generator(rng)
        self.num_bits = self._distribution.num_bits
        self.queries = 0
        self.tolerance = tolerance
        self.bounds = bounds
        self.answers = one_of("answers", answers, ANSWERS)
        # The samples for one empirical answer, by Hoeffding's bound.
        width = (high - low) / tolerance
        self._shots = math.ceil(width**2 * math.log(2 / fraction("delta", delta)) / 2)

    @cached_property
    def _uniform(self) -> Distribution:
        return Distribution(AffineSubspace.from_checks(self.num_bits, []))

    def __call__(self, function: Query) -> float:
        """Ask for a function's mean.

        Args:
            function: Gets one string a row, with bit i in column i, and gives a value for each row.

        Returns:
            Its mean, to within the tolerance.

        Raises:
            ValueError: If a value is outside `bounds`, or an answer that is not empirical would
                have to list over 2^20 strings.
        """
        if self.answers == "empirical":
            samples = self._distribution.sample(self._shots, self._rng)
            answer = self._mean(function, to_words(samples))
        else:
            answer = self._mean(function, *self._distribution.outcomes)
        if self.answers == "adversarial":
            uniform = self._mean(function, *self._uniform.outcomes)
            answer = float(np.clip(uniform, answer - self.tolerance, answer + self.tolerance))
        self.queries += 1
        return answer

    def _mean(self, function: Query, words: f2.Words, weights: FloatArray | None = None) -> float:
        values = np.asarray(function(f2.unpack(words, self.num_bits)), float)
        overshoot = abs(values - np.clip(values, *self.bounds))
        if values.shape != (len(words),) or not (overshoot < _ROUNDING).all():
            raise ValueError(f"A query must give one value in {self.bounds} for each row.")
        return float(np.average(values, weights=weights))

    def parities(self, masks: Sequence[int]) -> FloatArray:
        """Ask for the means of (-1)^(mask . x), stretched to `bounds` and back.

        For a subspace this needs no list of strings, so it works at any width.

        Args:
            masks: Each parity's bits, as an integer. Each counts as one query.

        Returns:
            The means, on the range from -1 to 1, each to within `parity_tolerance`.

        Examples:
            >>> oracle = qs.queries.QueryOracle(["00", "11"], answers="exact")
            >>> oracle.parities([0b01, 0b11]).tolist()
            [0.0, 1.0]
        """
        means = self._distribution.parity_means(f2.from_integers(list(masks), self.num_bits))
        self.queries += len(masks)
        if self.answers == "exact":
            return means
        if self.answers == "empirical":
            even = self._rng.binomial(self._shots, ((1 + means) / 2).clip(0, 1))
            return 2 * even / self._shots - 1
        uniform = [1.0 if mask == 0 else 0.0 for mask in masks]
        return np.clip(uniform, means - self.parity_tolerance, means + self.parity_tolerance)

    @property
    def parity_tolerance(self) -> float:
        """The tolerance on the range from -1 to 1 (Theorem 3)."""
        low, high = self.bounds
        return 2 * self.tolerance / (high - low)
