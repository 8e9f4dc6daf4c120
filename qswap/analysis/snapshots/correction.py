"""Undoing a device's noise in states that were estimated from its bits.

Twirled noise multiplies each Pauli by a gain that depends only on the qubits that it acts on. Qubits
that are measured for a label count too, so dividing by the gains also undoes misread labels.
"""

from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.walsh import walsh_transform

# A label that is read mostly in error has a corrected weight near 0. Its state is then divided by
# this share of the weight as read, which keeps it finite.
_LEAST_WEIGHT_SHARE = 1 / 4


@dataclass(frozen=True, eq=False)
class Correction:
    """What a device does to the means of signs. Sets of qubits go by their bit masks.

    Attributes:
        offsets: For each circuit and qubit, what is added to the mean of its sign.
        gains: For each circuit, set of label qubits and set of the state's qubits, what multiplies
            the mean product of their signs, once the offsets are taken away.
        circuits: Each state's circuit; None if there is only one.
        variations: Copies that are each a standard error off, in independent directions.
        gate_error: The chance of an error in entangling gates, under which real states can fare
            otherwise than the known ones did.
        label_residual: The relative error that wrong labels leave, if they are not undone.
    """

    offsets: FloatArray
    gains: FloatArray
    circuits: IntArray | None = None
    variations: tuple[Correction, ...] = ()
    gate_error: float = 0.0
    label_residual: float = 0.0

    @classmethod
    def of_readout(cls, errors: FloatArray, shots: int | None, along_paulis: bool) -> Correction:
        """Return the correction of qubits that are misread independently.

        Args:
            errors: For each qubit, the chance that a 0 reads as 1, and that a 1 reads as 0.
            shots: The shots that each chance was measured with; None if they are exact.
            along_paulis: False for random axes, over which an offset averages out.
        """
        offsets = np.diff(errors).T * along_paulis
        gains = reduce(np.kron, [np.array([1, 1 - each.sum()]) for each in errors[::-1]])
        if shots is None:
            return cls(offsets, gains[None, None])
        # One more error than was seen keeps a perfect record from claiming to be exact.
        stderr = np.sqrt((errors * (1 - errors) + 1 / shots) / shots)
        steps = np.diag(stderr.ravel()).reshape(-1, *stderr.shape)
        variations = tuple(cls.of_readout(errors + step, None, along_paulis) for step in steps)
        return cls(offsets, gains[None, None], variations=variations)

    def without_labels(self) -> Correction:
        """Return the correction of the mean state."""
        variations = tuple(each.without_labels() for each in self.variations)
        return replace(self, gains=self.gains[:, :1], variations=variations, label_residual=0.0)

    def applied(
        self, factors: FloatArray, states: IntArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Correct some states.

        Args:
            factors: Estimates of them in Paulis, of shape (estimates, states, d^2).
            states: Their indices.
            weights: Those of all the ensemble's states.

        Returns:
            The corrected estimates, and the weights of these states.
        """
        circuits = np.zeros(1, int) if self.circuits is None else self.circuits[states]
        centred = _centred(factors, self.offsets[circuits])
        supports = _supports(self.offsets.shape[1])
        corrected = centred / self.gains[:, 0, supports][circuits]
        if self.gains.shape[1] == 1:
            return corrected, weights[states]
        unmixed = np.array([self._unmixed(each, states, weights) for each in centred])
        true_weights = unmixed[0, :, 0] / factors[0, :, 0]
        divisors = np.maximum(true_weights, _LEAST_WEIGHT_SHARE * weights[states])
        corrected += (unmixed - true_weights[:, None] * corrected) / divisors[:, None]
        return corrected, true_weights.clip(0)

    def _unmixed(self, points: FloatArray, states: IntArray, weights: FloatArray) -> FloatArray:
        """Return each state times its weight. The labels that lack a state get the mean one."""
        mean = np.average(points, axis=0, weights=weights[states])
        weighted = np.outer(mean, weights)
        weighted[:, states] = points.T * weights[states]
        gains = self.gains[0].T[_supports(self.offsets.shape[1])]
        rows = zip(weighted, gains, strict=True)
        unmixed = np.array([walsh_transform(walsh_transform(row) / own) for row, own in rows])
        return unmixed[:, states].T / len(weights)


def _centred(factors: FloatArray, offsets: FloatArray) -> FloatArray:
    """Take each qubit's offset away, given a row of offsets for each state or one for all."""
    if not offsets.any():
        return factors
    centred = factors.copy()
    for qubit, own in enumerate(offsets.T):
        by_pauli = centred.reshape(*factors.shape[:2], -1, 4, 4**qubit)
        by_pauli[..., 1:, :] -= own[:, None, None, None] * by_pauli[..., :1, :]
    return centred


@cache
def _supports(num_qubits: int) -> IntArray:
    """Return the set of qubits that each Pauli acts on."""
    qubits = np.arange(num_qubits)
    digits = np.arange(4**num_qubits)[:, None] // 4**qubits % 4
    return (digits > 0) @ (1 << qubits)
