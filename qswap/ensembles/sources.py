"""How circuits make an ensemble's states. This is internal; users see only `Ensemble`."""

from __future__ import annotations

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qswap._internal.arguments import (
    ComplexArray,
    FloatArray,
    IntArray,
    check_amplitudes,
    listed,
    whole,
)
from qswap.ensembles.preparation import Builder, Preparation, Skeleton
from qswap.ensembles.synthesis import synthesize

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

# An outcome that is less likely than this is rounding error, and leaves no state.
_IMPOSSIBLE = 1e-20
# A limit on time: a SWAP test of a projected state vector runs 2^n gates on twice its qubits.
_MOST_PROJECTED_QUBITS = 10


class Source(ABC):
    """The circuits behind an ensemble. Each leaves its state on its lowest `num_qubits` qubits.

    Attributes:
        dimension: The states' dimension. Circuits pad it with zeros to a power of two.
        width: The qubits of a circuit: those of the state, then any that purify or label it.
        groups: For each circuit, the index of its group in `preparations`.
        preparations: The circuits' gates, by skeleton. Empty if they come from amplitudes.
        chosen: Whether each state has a circuit of its own, so that a plan can choose it.
        label_bits: How many of the highest qubits are measured, to say which state was made.
        prefix: A circuit with measurements and resets, which runs before the gates.
    """

    dimension: int
    width: int
    groups: IntArray
    preparations: tuple[Preparation, ...] = ()
    chosen = True
    label_bits = 0
    prefix: QuantumCircuit | None = None

    def __len__(self) -> int:
        """Return the number of circuits."""
        return len(self.groups)

    @property
    def num_qubits(self) -> int:
        """The number of qubits that hold one state."""
        return (self.dimension - 1).bit_length()

    @property
    def prepares_pure_states(self) -> bool:
        """Whether a circuit leaves a pure state, before any label is read."""
        return self.width == self.num_qubits

    @property
    @abstractmethod
    def purifications(self) -> ComplexArray:
        """The array v of shape (N, rank, d), where state n is the sum over r of |v[n, r]><v[n, r]|."""

    @abstractmethod
    def preparation(self, members: IntArray) -> Preparation:
        """Return the gates of some circuits, which must be of one group."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Return what a file holds of the source; `source_from` reads it."""

    def fingerprint(self, weights: FloatArray) -> str:
        """Hash the circuits with their weights."""
        digest = hashlib.sha256()
        for name, array in ({"weights": weights} | self.arrays()).items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]

    def registers(self, members: IntArray) -> ComplexArray:
        """Return the amplitudes that prepare some states, padded and purified to `width` qubits."""
        states = self.purifications[members]
        shape = len(states), 2 ** (self.width - self.num_qubits), 2**self.num_qubits
        padded = np.zeros(shape, complex)
        padded[:, : states.shape[1], : self.dimension] = states
        return padded.reshape(len(states), -1)


class Amplitudes(Source):
    """States given as numbers. Their gates are synthesised when a circuit needs them."""

    def __init__(self, purifications: ComplexArray) -> None:
        count, rank, self.dimension = purifications.shape
        self.width = self.num_qubits + (rank - 1).bit_length()
        self.groups = np.broadcast_to(0, count)
        self._purifications = read_only(purifications)

    @property
    def purifications(self) -> ComplexArray:
        """The states as they were given."""
        return self._purifications

    def preparation(self, members: IntArray) -> Preparation:
        """Return the gates of some states."""
        return synthesize(self.registers(members))

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what a file holds of the source."""
        return {"amplitudes": self._purifications}


class Gates(Source):
    """States given as circuits. No state vector is computed until one is asked for."""

    def __init__(self, preparations: Sequence[Preparation], groups: IntArray) -> None:
        self.preparations = tuple(preparations)
        self.groups = read_only(groups)
        self.width = preparations[0].num_qubits
        self.dimension = 2**self.width

    @classmethod
    def grouped(cls, circuits: Sequence[Preparation]) -> Gates:
        """Gather single circuits by their skeletons."""
        alike: dict[Skeleton, list[int]] = {}
        for row, circuit in enumerate(circuits):
            alike.setdefault(circuit.skeleton, []).append(row)
        groups = np.empty(len(circuits), int)
        preparations = []
        for group, (skeleton, rows) in enumerate(alike.items()):
            groups[rows] = group
            gates = np.concatenate([circuits[row].gates for row in rows])
            preparations.append(Preparation(circuits[0].num_qubits, skeleton, gates))
        return cls(preparations, groups)

    @cached_property
    def purifications(self) -> ComplexArray:
        """The simulated states."""
        return read_only(self.simulate(range(self.num_qubits))[:, None])

    def simulate(self, qubits: Sequence[int]) -> ComplexArray:
        """Return the circuits' states on `qubits`, which no gate may join to the other qubits."""
        advice = "The estimate_ functions measure circuits that are too wide for a state vector."
        check_amplitudes(len(self), 2 ** len(qubits), advice)
        states = np.empty((len(self), 2 ** len(qubits)), complex)
        for group, preparation in enumerate(self.preparations):
            states[self.groups == group] = preparation.states(qubits)
        return states

    @cached_property
    def _row_in_group(self) -> IntArray:
        order = np.argsort(self.groups, kind="stable")
        rows = np.empty(len(self), int)
        rows[order] = np.arange(len(self)) - np.searchsorted(self.groups[order], self.groups[order])
        return rows

    def preparation(self, members: IntArray) -> Preparation:
        """Return the gates of some circuits, which must be of one group."""
        return self.preparations[self.groups[members[0]]].take(self._row_in_group[members])

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what a file holds of the source."""
        arrays = {"groups": self.groups}
        for group, preparation in enumerate(self.preparations):
            ends = [(qubits[0], qubits[-1]) for qubits in preparation.skeleton]
            arrays[f"skeleton{group}"] = np.array(ends)
            arrays[f"gates{group}"] = preparation.gates
        return arrays


class _OneCircuit(Source):
    """One circuit, in which measurements decide what state it leaves."""

    chosen = False

    def __init__(self, preparation: Preparation, num_qubits: int) -> None:
        self.preparations = (preparation,)
        self.groups = np.zeros(1, int)
        self.width = preparation.num_qubits
        self.dimension = 2**num_qubits

    def preparation(self, members: IntArray) -> Preparation:
        """Return the circuit's gates, once for each member."""
        return self.preparations[0].take(members)


class Projection(_OneCircuit):
    """What measuring some qubits of a circuit leaves on the others, which are moved lowest."""

    def __init__(self, circuit: Preparation, measured: Iterable[int]) -> None:
        width = circuit.num_qubits
        self._circuit = circuit
        self._measured = _checked_measured(measured, width)
        self.label_bits = len(self._measured)
        kept = [qubit for qubit in range(width) if qubit not in self._measured]
        place = np.argsort(kept + self._measured).tolist()
        skeleton = tuple(tuple(sorted(place[q] for q in step)) for step in circuit.skeleton)
        super().__init__(Preparation(width, skeleton, circuit.gates), len(kept))

    def _whole_state(self) -> ComplexArray:
        """Return the amplitudes before the measurement, with the measured qubits highest."""
        check_amplitudes(1, 2**self.width, "The estimate_ functions can measure them.")
        return self.preparations[0].states()

    @cached_property
    def _branches(self) -> tuple[IntArray, FloatArray, ComplexArray]:
        rows = self._whole_state().reshape(-1, self.dimension)
        chances = np.einsum("ij,ij->i", rows.view(float), rows.view(float))
        outcomes = np.flatnonzero(chances > _IMPOSSIBLE)
        states = rows[outcomes] / np.sqrt(chances[outcomes, None])
        return outcomes, chances[outcomes], read_only(states[:, None])

    @property
    def outcomes(self) -> IntArray:
        """Each possible outcome, with the first of the measured qubits as bit 0."""
        return self._branches[0]

    @property
    def born_weights(self) -> FloatArray:
        """The chance of each of `outcomes`."""
        return self._branches[1]

    @property
    def purifications(self) -> ComplexArray:
        """The state that each of `outcomes` leaves."""
        return self._branches[2]

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what a file holds of the source."""
        circuit = Gates([self._circuit], np.zeros(1, int))
        return circuit.arrays() | {"measured": np.array(self._measured)}


class ProjectedAmplitudes(Projection):
    """The same, of a state vector. Its gates are synthesised only when a circuit needs them."""

    def __init__(self, state: ComplexArray, measured: Iterable[int]) -> None:
        self.width = (len(state) - 1).bit_length()
        if len(state) != 2**self.width:
            raise ValueError(f"A state of qubits has 2^n amplitudes, and this has {len(state):,}.")
        self._state = read_only(state)
        self._measured = _checked_measured(measured, self.width)
        self.label_bits = len(self._measured)
        self.dimension = 2 ** (self.width - self.label_bits)
        self.groups = np.zeros(1, int)

    @cached_property
    def preparations(self) -> tuple[Preparation, ...]:  # type: ignore[override]
        """The one circuit."""
        if self.width > _MOST_PROJECTED_QUBITS:
            raise ValueError(
                f"A state vector of {self.width} qubits would take {2**self.width:,} gates, and the "
                f"limit is {_MOST_PROJECTED_QUBITS} qubits. To measure it, give Ensemble.projected "
                "its circuit, or prepare its parts directly: Ensemble(a.states, a.weights)."
            )
        return (synthesize(self._whole_state()[None]),)

    def _whole_state(self) -> ComplexArray:
        kept = [qubit for qubit in range(self.width) if qubit not in self._measured]
        # The first axis of the reshaped array is the highest qubit.
        axes = [self.width - 1 - qubit for qubit in reversed(kept + self._measured)]
        return self._state.reshape((2,) * self.width).transpose(axes).flatten()

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what a file holds of the source."""
        return {"state": self._state, "measured": np.array(self._measured)}


def _checked_measured(measured: Iterable[int], width: int) -> list[int]:
    given = listed("measured", measured, "qubits")
    qubits = [whole("A measured qubit", qubit, 0, width - 1) for qubit in given]
    if not 0 < len(set(qubits)) == len(qubits) < width:
        raise ValueError(
            f"measured must list different qubits, at least one and fewer than all {width}, "
            f"not {qubits}."
        )
    return qubits


class Dynamic(_OneCircuit):
    """The output of a circuit with measurements and resets. Only its average can be measured."""

    def __init__(self, circuit: QuantumCircuit, num_qubits: int) -> None:
        super().__init__(Builder(circuit.num_qubits, 1).finish(), num_qubits)
        self.circuit = circuit
        self.prefix = circuit

    def with_free_gates(self) -> Dynamic:
        """Return the same states from a skeleton, whose gates a calibration can choose."""
        from qswap.ensembles.lowering import lower_dynamic

        twin = copy.copy(self)
        twin.preparations = (lower_dynamic(self.circuit),)
        twin.prefix = None
        return twin

    @property
    def purifications(self) -> ComplexArray:
        """Refuse: the branches are too many to list."""
        raise ValueError("The states of a dynamic circuit can only be measured.")

    def fingerprint(self, weights: FloatArray) -> str:
        """Hash the circuit."""
        from qswap._internal.circuit_files import circuit_fingerprint

        return circuit_fingerprint(self.circuit)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what a file holds of the source."""
        from qswap._internal.circuit_files import circuit_bytes

        return {"qpy": circuit_bytes([self.circuit]), "num_qubits": np.array(self.num_qubits)}


def members_of(source: Source, members: IntArray) -> Source:
    """Return the source of some states. Those of a projection have no circuits of their own."""
    if not isinstance(source, Gates):
        return Amplitudes(source.purifications[members])
    return Gates.grouped([source.preparation(member) for member in members[:, None]])


def joined(sources: Sequence[Source]) -> Source:
    """Return the states of several sources in turn, as circuits if they all are."""
    if all(isinstance(source, Gates) for source in sources):
        circuits = (s.preparation(np.array([i])) for s in sources for i in range(len(s)))
        return Gates.grouped(list(circuits))
    parts = [source.purifications for source in sources]
    rank = max(part.shape[1] for part in parts)
    padded = [np.pad(part, ((0, 0), (0, rank - part.shape[1]), (0, 0))) for part in parts]
    return Amplitudes(np.concatenate(padded))


def source_from(arrays: Mapping[str, np.ndarray]) -> Source:
    """Invert `Source.arrays`."""
    if "amplitudes" in arrays:
        return Amplitudes(arrays["amplitudes"])
    if "state" in arrays:
        return ProjectedAmplitudes(arrays["state"], arrays["measured"].tolist())
    if "qpy" in arrays:
        from qswap._internal.circuit_files import circuits_from

        return Dynamic(circuits_from(arrays["qpy"])[0], int(arrays["num_qubits"]))
    preparations = []
    for group in range(arrays["groups"].max() + 1):
        ends = arrays[f"skeleton{group}"]
        skeleton = tuple((p,) if p == q else (p, q) for p, q in ends.tolist())
        preparations.append(Preparation(int(ends.max()) + 1, skeleton, arrays[f"gates{group}"]))
    if "measured" in arrays:
        return Projection(preparations[0], arrays["measured"].tolist())
    return Gates(preparations, arrays["groups"])


def read_only(array: np.ndarray) -> np.ndarray:
    """Return the array itself, closed to writing."""
    array.flags.writeable = False
    return array
