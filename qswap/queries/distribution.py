"""A distribution of bit strings, in whichever form it was given."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray
from qiskit.quantum_info import Statevector

from qswap._internal.arguments import FloatArray, whole
from qswap._internal.bits import from_words, to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace, NotAffine
from qswap.clifford.shots import MAX_COUNTS, as_bits
from qswap.clifford.support import born_distribution

# A cost limit: exact answers go through a list of up to a million strings.
MAX_LISTED_BITS = 20
# Probabilities in single precision may miss a sum of 1 by about this much.
_SUM_TOLERANCE = 1e-6


class Outcomes(NamedTuple):
    """Strings as rows of words, and the probability of each."""

    words: f2.Words
    probabilities: FloatArray


class Distribution:
    """An `AffineSubspace`, a circuit's outcomes, a vector of 2^n probabilities, or samples.

    Attributes:
        num_bits: The strings' length.
        affine: The subspace, if the distribution is known to be uniform on one.
    """

    def __init__(self, source: Any) -> None:
        if isinstance(source, QuantumCircuit):
            source = _of_circuit(source)
        self.affine: AffineSubspace | None = None
        if isinstance(source, AffineSubspace):
            self.affine = source
            self.num_bits = source.num_bits
        elif _is_float_vector(source):
            self.num_bits = (len(source) - 1).bit_length()
            self.outcomes = _of_vector(np.asarray(source), self.num_bits)
        else:
            bits = as_bits(source)
            words, counts = np.unique(to_words(bits), axis=0, return_counts=True)
            self.num_bits = bits.num_bits
            self.outcomes = Outcomes(words, counts / counts.sum())

    @cached_property
    def outcomes(self) -> Outcomes:
        """Every outcome, and its probability. A subspace's are listed only when they are needed."""
        assert self.affine is not None
        dimension = self.affine.dimension
        if dimension > MAX_LISTED_BITS:
            raise ValueError(
                f"An exact answer would list 2^{dimension} strings, and the limit is "
                f'2^{MAX_LISTED_BITS}. Ask for parities, or use answers="empirical".'
            )
        return Outcomes(self.affine.members(), np.full(2**dimension, 2.0**-dimension))

    def probabilities(self) -> FloatArray:
        """Return the probability of each of the 2^n strings."""
        size = 2 ** whole("The number of bits", self.num_bits, 1, MAX_LISTED_BITS)
        words, probabilities = self.outcomes
        return np.bincount(words[:, 0].astype(int), probabilities, size)

    def sample(self, shots: int, rng: np.random.Generator) -> BitArray:
        """Draw outcomes."""
        if self.affine is not None:
            return self.affine.sample(shots, rng)
        words, probabilities = self.outcomes
        drawn = rng.choice(words, whole("shots", shots, 1, MAX_COUNTS), p=probabilities)
        return from_words(drawn, self.num_bits)

    def parity_means(self, masks: f2.Words) -> FloatArray:
        """Return the mean of (-1)^parity for each mask."""
        if self.affine is not None:
            return self.affine.parity_means(masks)
        words, probabilities = self.outcomes
        return np.array([probabilities @ f2.parity_signs(words, mask) for mask in masks])


def _is_float_vector(source: Any) -> bool:
    if not isinstance(source, np.ndarray | list):
        return False
    array = np.asarray(source)
    return array.ndim == 1 and array.dtype.kind == "f"


def _of_vector(probabilities: FloatArray, num_bits: int) -> Outcomes:
    total = probabilities.sum()
    if (
        len(probabilities) != 2**num_bits
        or not (probabilities >= 0).all()
        or abs(total - 1) > _SUM_TOLERANCE
    ):
        raise ValueError(
            "A vector of probabilities needs 2^n entries, none negative, that sum to 1."
        )
    words = np.arange(len(probabilities), dtype="<u8")[:, None]
    return Outcomes(words, probabilities / total)


def _of_circuit(circuit: QuantumCircuit) -> AffineSubspace | FloatArray:
    """Return a Clifford circuit's subspace, or any other small circuit's probabilities."""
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
