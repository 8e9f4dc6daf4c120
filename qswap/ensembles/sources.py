"""Ensembles that one circuit prepares, with a measurement deciding which state it is."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray, check_amplitudes, whole
from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.preparation import Preparation


class Carrier(Ensemble):
    """The one mixed state on the lowest qubits of a circuit. Its other qubits may be labels."""

    def __init__(self, preparation: Preparation, num_qubits: int, label_bits: int = 0) -> None:
        self.preparations, self.dimension, self.label_bits = (
            (preparation,),
            2**num_qubits,
            label_bits,
        )
        self.weights, self.groups, self._amplitudes = np.ones(1), np.zeros(1, int), None

    @property
    def width(self) -> int:
        """The number of qubits of the circuit."""
        return self.preparations[0].num_qubits


class Projected(Ensemble):
    """What measuring some qubits of a circuit leaves on the others. See `Ensemble.projected`.

    The exact states are computed only when they are asked for, so the circuit may be wide.
    """

    def __init__(self, whole_circuit: Preparation, measured: Iterable[int]) -> None:
        n = whole_circuit.num_qubits
        self.measured = [whole("A measured qubit", qubit, 0, n - 1) for qubit in measured]
        if not 0 < len(set(self.measured)) == len(self.measured) < n:
            raise ValueError(
                f"measured must list different qubits, at least one and fewer than all {n}, "
                f"not {self.measured}."
            )
        order = [qubit for qubit in range(n) if qubit not in self.measured] + self.measured
        place, kept = np.argsort(order).tolist(), n - len(self.measured)
        skeleton = tuple(tuple(sorted(place[q] for q in step)) for step in whole_circuit.skeleton)
        self._carrier = Carrier(Preparation(n, skeleton, whole_circuit.gates), kept, n - kept)
        self._whole = Ensemble._prepared([whole_circuit], np.zeros(1, int), None)
        self.preparations, self.dimension = (), 2**kept

    @property
    def carrier(self) -> Ensemble:
        """The circuit, with the kept qubits lowest."""
        return self._carrier

    @property
    def width(self) -> int:
        """The number of qubits of one state, which is pure."""
        return self.num_qubits

    @cached_property
    def _exact(self) -> tuple[IntArray, Ensemble]:
        check_amplitudes(1, 2**self._carrier.width, "The estimate_ functions can measure them.")
        rows = self._carrier.preparations[0].states().reshape(-1, self.dimension)
        chances = np.einsum("ij,ij->i", rows.view(float), rows.view(float))
        (labels,) = np.nonzero(chances > 1e-20)
        return labels, Ensemble(rows[labels], chances[labels], normalize=True)

    @property
    def labels(self) -> IntArray:
        """Each state's outcome, with the first of the measured qubits as bit 0."""
        return self._exact[0]

    def __getattr__(self, name: str) -> FloatArray:
        if name not in ("weights", "groups", "_amplitudes"):
            raise AttributeError(name)
        return getattr(self._exact[1], name)

    def __repr__(self) -> str:
        return f"<Ensemble of {self.num_qubits}-qubit states, projected from {self._carrier.width} qubits>"

    def _arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        yield from self._whole._arrays()
        yield "measured", np.array(self.measured)
