"""The few dimensions that some data span, in which a model is trained in place of all of them.

From Haar noise, training stalls above about five qubits, but physical data often span far fewer. A mixed
state takes part as its purification sqrt(rho), which varies smoothly with it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import Isometry

from qswap._internal.arguments import ComplexArray, check_amplitudes
from qswap._internal.walk import synthesized
from qswap.ensembles.ensemble import Ensemble, ensemble_of, source_of
from qswap.ensembles.sources import Amplitudes

# Conventions. A subspace may leave out this much of the states on average, and the next of any one.
_MOST_MEAN_LOSS = 0.005
_MOST_LOSS = 0.1
# Up to this dimension training works as it is, so only rounding errors may be left out.
_SMALL_DIMENSION = 8
_ROUNDING = 1e-9
# A cost limit: a subspace is sought with up to this many qubits.
_MOST_QUBITS = 5


@dataclass(frozen=True, eq=False)
class Embedding:
    """An isometry from the qubits that a model denoises to those of its data.

    Attributes:
        images: What it makes of each basis state, as a purification: of shape (basis states, rank, d).
    """

    images: ComplexArray

    @classmethod
    def principal(cls, data: Ensemble) -> Embedding | None:
        """Return the fewest principal directions that hold the data; None if pure data need all."""
        rows = _purified(data)
        _, _, directions = np.linalg.svd(np.sqrt(data.weights)[:, None] * rows, full_matrices=False)
        dimension = rows.shape[1]
        most_mean_loss = _ROUNDING if dimension <= _SMALL_DIMENSION else _MOST_MEAN_LOSS
        for qubits in range(1, _MOST_QUBITS + 1):
            if 2**qubits >= dimension and data.is_pure:
                return None
            basis = _completed(directions[: 2**qubits], 2**qubits)
            losses = 1 - (abs(rows @ basis.conj().T) ** 2).sum(1)
            if (
                data.weights @ losses <= most_mean_loss
                and losses[data.weights > 0].max() <= _MOST_LOSS
            ):
                return cls(basis.reshape(2**qubits, -1, 2**data.num_qubits))
        if data.is_pure:
            return None
        raise ValueError(
            f"These mixed states' purifications span over {2**_MOST_QUBITS} dimensions, which is more "
            "than a QuDDPM can learn."
        )

    @property
    def num_qubits(self) -> int:
        """The qubits of its input."""
        return len(self.images).bit_length() - 1

    def coordinates(self, data: Ensemble) -> ComplexArray:
        """Return the inputs whose images are nearest to some data."""
        rows = _purified(data) @ self._rows.conj().T
        # A state without weight may lie wholly outside.
        rows[:, 0] += data.weights == 0
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def ensemble(self, states: ComplexArray) -> Ensemble:
        """Return the images of some inputs."""
        check_amplitudes(len(states), self._rows.shape[1])
        return ensemble_of(Amplitudes(np.tensordot(states, self.images, 1)))

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """Its gates, on the data's qubits and then any that purify them. The lowest take the input."""
        return synthesized(Isometry(self._rows.T, 0, 0), ["u", "cx"])

    @property
    def _rows(self) -> ComplexArray:
        return self.images.reshape(len(self.images), -1)


def _purified(data: Ensemble) -> ComplexArray:
    """Return a row for each state: its amplitudes on whole qubits, or those of its root."""
    if data.is_pure:
        return source_of(data).registers(np.arange(len(data)))
    size = 2**data.num_qubits
    check_amplitudes(len(data), size**2)
    _, lengths, vectors = np.linalg.svd(source_of(data).purifications, full_matrices=False)
    roots = np.zeros((len(data), size, size), complex)
    roots[:, : data.dimension, : data.dimension] = (
        vectors.conj().swapaxes(1, 2) * lengths[:, None] @ vectors
    )
    return roots.reshape(len(data), -1)


def _completed(rows: ComplexArray, count: int) -> ComplexArray:
    """Return orthonormal rows, with more of them if there are under `count`."""
    columns = np.hstack([rows.T, np.eye(rows.shape[1], count - len(rows))])
    return np.linalg.qr(columns).Q.T
