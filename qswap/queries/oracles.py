"""Two ways to meet an unknown distribution: by samples, and by expectation values."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray
from qiskit.quantum_info import Statevector

from qswap._internal.arguments import (
    BoolArray,
    FloatArray,
    Seed,
    fraction,
    generator,
    one_of,
    whole,
)
from qswap._internal.bits import from_words, to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.shots import as_bits
from qswap.clifford.support import NotAffine, born_distribution

MAX_LISTED_BITS = 20
Query = Callable[[BoolArray], Any]


class Distribution:
    """An `AffineSubspace`, a circuit's outcomes, a vector of 2^n probabilities, or samples."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, QuantumCircuit):
            source = _of_circuit(source)
        self.affine = source if isinstance(source, AffineSubspace) else None
        if self.affine:
            self.num_bits = self.affine.num_bits
        elif (
            isinstance(source, np.ndarray | list)
            and np.ndim(source) == 1
            and np.asarray(source).dtype.kind == "f"
        ):
            chances = np.asarray(source)
            self.num_bits = (len(chances) - 1).bit_length()
            if (
                len(chances) != 2**self.num_bits
                or not (chances >= 0).all()
                or abs(chances.sum() - 1) > 1e-6
            ):
                raise ValueError(
                    "A vector of probabilities needs 2^n entries, none negative, that sum to 1."
                )
            self.listed = np.arange(len(chances), dtype="<u8")[:, None], chances / chances.sum()
        else:
            bits = as_bits(source)
            words, counts = np.unique(to_words(bits), axis=0, return_counts=True)
            self.num_bits, self.listed = bits.num_bits, (words, counts / counts.sum())

    @cached_property
    def listed(self) -> tuple[f2.Words, FloatArray]:
        """Every outcome, and its probability."""
        assert self.affine is not None
        if (dimension := self.affine.dimension) > MAX_LISTED_BITS:
            raise ValueError(
                f"An exact answer would list 2^{dimension} strings, and the limit is "
                f'2^{MAX_LISTED_BITS}. Ask for parities, or use answers="empirical".'
            )
        return self.affine.members(), np.full(2**dimension, 2.0**-dimension)

    def probabilities(self) -> FloatArray:
        """Return the probability of each of the 2^n strings."""
        size = 2 ** whole("The number of bits", self.num_bits, 1, MAX_LISTED_BITS)
        return np.bincount(self.listed[0][:, 0].astype(int), self.listed[1], size)

    def sample(self, shots: int, rng: np.random.Generator) -> BitArray:
        """Draw outcomes."""
        if self.affine:
            return self.affine.sample(shots, rng)
        words, chances = self.listed
        return from_words(
            rng.choice(words, whole("shots", shots, 1, 10**8), p=chances), self.num_bits
        )

    def parity_means(self, masks: f2.Words) -> FloatArray:
        """Return the mean of (-1)^parity for each mask."""
        if self.affine:
            return self.affine.parity_means(masks)
        words, chances = self.listed
        return np.array(
            [chances @ (1 - 2.0 * (np.bitwise_count(words & mask).sum(1) % 2)) for mask in masks]
        )


def _of_circuit(circuit: QuantumCircuit) -> Any:
    try:
        return born_distribution(circuit)
    except ValueError as error:
        if isinstance(error, NotAffine) or circuit.num_qubits > MAX_LISTED_BITS:
            raise
        if circuit.num_clbits or "reset" in circuit.count_ops():
            raise ValueError(
                f"{error} Give such a circuit without measurements or resets."
            ) from None
        return Statevector(circuit).probabilities()


class SampleOracle:
    """Gives samples when called with their number, and counts them in `queries`."""

    def __init__(self, distribution: Any, rng: Seed = None) -> None:
        self._distribution, self._rng = Distribution(distribution), generator(rng)
        self.num_bits, self.queries = self._distribution.num_bits, 0

    def __call__(self, shots: int = 1) -> BitArray:
        bits = self._distribution.sample(shots, self._rng)
        self.queries += bits.num_shots
        return bits


class QueryOracle:
    """Gives the mean of a bounded function to within `tolerance`, and counts the `queries`.

    Args:
        answers: "exact"; "empirical", from enough fresh samples to be within the tolerance but for
            a chance `delta`; or "adversarial", as close to the uniform distribution's as it may be.
        bounds: the range of the functions that may be asked.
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
        if not (0 < tolerance < math.inf and -math.inf < bounds[0] < bounds[1] < math.inf):
            raise ValueError(
                f"tolerance must be positive and bounds rising, not {tolerance} and {bounds}."
            )
        self._distribution, self._rng = Distribution(distribution), generator(rng)
        self.num_bits, self.queries = self._distribution.num_bits, 0
        self.tolerance, self.bounds = tolerance, bounds
        self.answers = one_of("answers", answers, ("exact", "empirical", "adversarial"))
        width = (bounds[1] - bounds[0]) / tolerance
        self._shots = math.ceil(width**2 * math.log(2 / fraction("delta", delta)) / 2)

    @cached_property
    def _uniform(self) -> Distribution:
        return Distribution(AffineSubspace.from_checks(self.num_bits, []))

    def __call__(self, function: Query) -> float:
        """Ask for a function's mean. It gets one string a row, with bit i in column i."""

        def mean(words: f2.Words, chances: FloatArray | None = None) -> float:
            values = np.asarray(function(f2.unpack(words, self.num_bits)), float)
            if (
                values.shape != (len(words),)
                or not (abs(values - np.clip(values, *self.bounds)) < 1e-12).all()
            ):
                raise ValueError(f"A query must give one value in {self.bounds} for each row.")
            return float(np.average(values, weights=chances))

        if self.answers == "empirical":
            answer = mean(to_words(self._distribution.sample(self._shots, self._rng)))
        else:
            answer = mean(*self._distribution.listed)
        if self.answers == "adversarial":
            answer = float(
                np.clip(
                    mean(*self._uniform.listed), answer - self.tolerance, answer + self.tolerance
                )
            )
        self.queries += 1
        return answer

    def parities(self, masks: Sequence[int]) -> FloatArray:
        """Ask, one query each, for the means of (-1)^parity, stretched to `bounds` and back.

        This needs no list of strings, so it works at any width.
        """
        means = self._distribution.parity_means(f2.from_integers(list(masks), self.num_bits))
        self.queries += len(masks)
        if self.answers == "empirical":
            return (
                2 * self._rng.binomial(self._shots, ((1 + means) / 2).clip(0, 1)) / self._shots - 1
            )
        slack = self.parity_tolerance * (self.answers == "adversarial")
        return np.clip([mask == 0 for mask in masks], means - slack, means + slack)

    @property
    def parity_tolerance(self) -> float:
        """The tolerance on the range from -1 to 1 (Theorem 3)."""
        return 2 * self.tolerance / (self.bounds[1] - self.bounds[0])
