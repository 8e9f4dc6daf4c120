"""The `Ensemble` class."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal import storage
from qswap._internal.arguments import ComplexArray, FloatArray, IntArray, check_amplitudes
from qswap.ensembles import validation
from qswap.ensembles.preparation import Preparation, Skeleton
from qswap.ensembles.synthesis import synthesize

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class Ensemble:
    """A weighted set of quantum states. It copies its input, and never changes.

    Args:
        states: an (N, d) array with one state a row, or Statevectors. Any d >= 2 will do.
        weights: N non-negative numbers, rescaled to sum to 1. Equal if left out.
        normalize: rescale states whose norm is not 1, instead of refusing them.

    Attributes:
        weights: each state's probability.
        dimension: d. Circuits pad it with zeros to a power of two.
        preparations: the gates of a circuit-defined ensemble, grouped by skeleton; else empty.
        groups: for each state, the index of its group of circuits.
    """

    weights: FloatArray
    dimension: int
    preparations: tuple[Preparation, ...]
    groups: IntArray
    _amplitudes: ComplexArray | None
    # For a `carrier`: how many of its highest qubits are measured as a label, and what runs first.
    label_bits = 0
    prefix: QuantumCircuit | None = None

    def __init__(
        self, states: Any, weights: ArrayLike | None = None, *, normalize: bool = False
    ) -> None:
        self._hold(validation.unit_vectors(states, normalize)[:, None], weights)

    @classmethod
    def from_density_matrices(cls, matrices: Any, weights: ArrayLike | None = None) -> Ensemble:
        """Build an ensemble of mixed states. Circuits purify them with extra qubits."""
        return cls.__new__(cls)._hold(validation.purifications(matrices), weights)

    @classmethod
    def from_bloch(
        cls, vectors: ArrayLike, weights: ArrayLike | None = None, *, normalize: bool = False
    ) -> Ensemble:
        """Build one-qubit states from (N, 3) Bloch vectors. Those inside the sphere are mixed."""
        return cls.__new__(cls)._hold(validation.bloch_states(vectors, normalize), weights)

    @classmethod
    def from_circuits(
        cls, circuits: Iterable[QuantumCircuit], weights: ArrayLike | None = None
    ) -> Ensemble:
        """Build the states that circuits prepare from |0...0>, ignoring final measurements.

        No state vector is computed until one is asked for, so the circuits may be wide.
        """
        from qiskit import QuantumCircuit

        from qswap.ensembles.lowering import lower

        lowered: list[Preparation] = []
        for row, circuit in enumerate(
            [circuits] if isinstance(circuits, QuantumCircuit) else circuits
        ):
            try:
                if not isinstance(circuit, QuantumCircuit):
                    raise ValueError(f"It is a {type(circuit).__name__}, not a QuantumCircuit.")
                if circuit.parameters:
                    raise ValueError(
                        f"It has unbound parameters, such as {circuit.parameters[0]}. "
                        "Bind them, or use Ensemble.from_template."
                    )
                lowered.append(lower(circuit, np.empty((1, 0))))
                if lowered[-1].num_qubits != lowered[0].num_qubits:
                    raise ValueError(
                        f"It has {lowered[-1].num_qubits} qubits and the first has "
                        f"{lowered[0].num_qubits}; the states must have equal dimensions."
                    )
            except ValueError as error:
                name = getattr(circuit, "name", "circuit")
                label = "" if name.startswith("circuit") else f" ({name})"
                raise ValueError(f"Circuit {row}{label}: {error}") from None
        if not lowered:
            raise ValueError("An ensemble needs at least one state, and circuits is empty.")
        alike: dict[Skeleton, list[int]] = {}
        for row, preparation in enumerate(lowered):
            alike.setdefault(preparation.skeleton, []).append(row)
        groups, preparations = np.empty(len(lowered), int), []
        for group, (skeleton, rows) in enumerate(alike.items()):
            groups[rows] = group
            gates = np.concatenate([lowered[row].gates for row in rows])
            preparations.append(Preparation(lowered[0].num_qubits, skeleton, gates))
        return cls._prepared(preparations, groups, weights)

    @classmethod
    def from_template(
        cls, circuit: QuantumCircuit, values: ArrayLike, weights: ArrayLike | None = None
    ) -> Ensemble:
        """Build one state for each row of `values`, whose columns follow `circuit.parameters`."""
        from qswap.ensembles.lowering import lower

        table, count = validation.numbers("values", values, float), circuit.num_parameters
        if table.ndim == 1:
            table = table[:, None] if count == 1 else table[None]
        if table.ndim != 2 or table.shape[1] != count or not len(table):
            raise ValueError(
                f"values must have shape (N, {count}), one column for each of the circuit's "
                f"parameters, not {np.shape(values)}."
            )
        return cls._prepared([lower(circuit, table)], np.zeros(len(table), int), weights)

    @classmethod
    def projected(cls, circuit: QuantumCircuit, measured: Iterable[int]) -> Ensemble:
        """Build the states that measuring some qubits leaves on the others, with Born weights.

        Estimates run two copies of the circuit, and take each state's label from its measured bits.
        """
        from qswap.ensembles.sources import Projected

        return Projected(cls.from_circuits([circuit]).preparations[0], measured)

    def depolarized(self, strength: float) -> Ensemble:
        """Return the states after the channel (1 - strength) rho + strength I / d."""
        if not 0 <= strength <= 1:
            raise ValueError(f"strength must lie from 0 to 1, not {strength!r}.")
        noise = strength * np.eye(self.dimension) / self.dimension
        matrices = (1 - strength) * self.density_matrices + noise
        return Ensemble.from_density_matrices(matrices, self.weights)

    def _hold(self, amplitudes: ComplexArray, weights: ArrayLike | None) -> Ensemble:
        self._amplitudes, self.preparations = _frozen(amplitudes), ()
        self.dimension = amplitudes.shape[2]
        self.groups = np.broadcast_to(0, len(amplitudes))
        self.weights = _frozen(validation.probabilities(weights, len(amplitudes)))
        return self

    @classmethod
    def _prepared(
        cls, preparations: Sequence[Preparation], groups: IntArray, weights: ArrayLike | None
    ) -> Ensemble:
        self = cls.__new__(cls)
        self._amplitudes, self.preparations = None, tuple(preparations)
        self.dimension = 2 ** preparations[0].num_qubits
        self.groups = _frozen(groups)
        self.weights = _frozen(validation.probabilities(weights, len(groups)))
        return self

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        qubits = f"{self.num_qubits} qubit{'s' * (self.num_qubits > 1)}"
        return "<Ensemble of {:,} {} state{} of {}{}{}>".format(
            len(self),
            "pure" if self.is_pure else "mixed",
            "s" * (len(self) > 1),
            qubits if self.dimension == 2**self.num_qubits else f"dimension {self.dimension}",
            ", from circuits" * bool(self.preparations),
            ", weighted" * bool(np.ptp(self.weights)),
        )

    @property
    def num_qubits(self) -> int:
        """The number of qubits that hold one state."""
        return (self.dimension - 1).bit_length()

    @property
    def width(self) -> int:
        """The number of qubits that prepare one state: `num_qubits`, and more to purify it."""
        rank = 1 if self._amplitudes is None else self._amplitudes.shape[1]
        return self.num_qubits + (rank - 1).bit_length()

    @property
    def is_pure(self) -> bool:
        """Whether every state is pure."""
        return self.width == self.num_qubits

    @property
    def states(self) -> ComplexArray:
        """The state vectors, of shape (N, d), with qubit 0 as the lowest bit of the index."""
        if not self.is_pure:
            raise ValueError("Mixed states have no state vectors. Use .density_matrices.")
        return self._purifications[:, 0]

    @property
    def density_matrices(self) -> ComplexArray:
        """The density matrices, of shape (N, d, d)."""
        check_amplitudes(len(self), self.dimension**2)
        return self._purifications.swapaxes(1, 2) @ self._purifications.conj()

    @property
    def bloch_vectors(self) -> FloatArray:
        """The Bloch vectors of one-qubit states, of shape (N, 3)."""
        if self.dimension != 2:
            raise ValueError(f"Bloch vectors need dimension 2, not {self.dimension}.")
        rho = self.density_matrices
        z = (rho[:, 0, 0] - rho[:, 1, 1]).real
        return np.stack([2 * rho[:, 1, 0].real, 2 * rho[:, 1, 0].imag, z], -1)

    @cached_property
    def _purifications(self) -> ComplexArray:
        if self._amplitudes is not None:
            return self._amplitudes
        return _frozen(self.simulate(range(self.num_qubits))[:, None])

    @cached_property
    def _row_in_group(self) -> IntArray:
        order = np.argsort(self.groups, kind="stable")
        rows = np.empty(len(self), int)
        rows[order] = np.arange(len(self)) - np.searchsorted(self.groups[order], self.groups[order])
        return rows

    def simulate(self, qubits: Sequence[int]) -> ComplexArray:
        """Return the circuits' states on `qubits`, which no gate may join to the other qubits."""
        advice = "The estimate_ functions measure circuits that are too wide for a state vector."
        check_amplitudes(len(self), 2 ** len(qubits), advice)
        states = np.empty((len(self), 2 ** len(qubits)), complex)
        for group, preparation in enumerate(self.preparations):
            states[self.groups == group] = preparation.states(qubits)
        return states

    def registers(self, members: IntArray) -> ComplexArray:
        """Return the amplitudes that prepare some states, padded and purified to `width` qubits."""
        chosen = self._purifications[members]
        padded = np.zeros(
            (len(chosen), 2 ** (self.width - self.num_qubits), 2**self.num_qubits), complex
        )
        padded[:, : chosen.shape[1], : self.dimension] = chosen
        return padded.reshape(len(chosen), -1)

    def preparation(self, members: IntArray) -> Preparation:
        """Return the gates that prepare some states, which must be of one group."""
        if not self.preparations:
            return synthesize(self.registers(members))
        return self.preparations[self.groups[members[0]]].take(self._row_in_group[members])

    @property
    def carrier(self) -> Ensemble:
        """What circuits prepare. Unless labels are measured, that is the ensemble's own states."""
        return self

    def _arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        yield "weights", self.weights
        if self._amplitudes is not None:
            yield "amplitudes", self._amplitudes
            return
        yield "groups", self.groups
        for group, preparation in enumerate(self.preparations):
            yield f"skeleton{group}", np.array([(q[0], q[-1]) for q in preparation.skeleton])
            yield f"gates{group}", preparation.gates

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the states and weights, by which tallies and run folders know them."""
        digest = hashlib.sha256()
        for name, array in self._arrays():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]

    def save(self, path: storage.PathLike) -> None:
        """Write the ensemble, circuits and weights included, to an .npz file."""
        storage.save(path, "ensemble", {}, dict(self._arrays()))

    @classmethod
    def load(cls, path: storage.PathLike) -> Ensemble:
        """Read what `save` wrote. `qswap.load_ensemble` reads other files too."""
        with storage.load(path, "ensemble") as (_, arrays):
            if "amplitudes" in arrays:
                self = Ensemble.__new__(Ensemble)._hold(arrays["amplitudes"], arrays["weights"])
            else:
                preparations = []
                for group in range(arrays["groups"].max() + 1):
                    pairs = arrays[f"skeleton{group}"]
                    skeleton = tuple((p,) if p == q else (p, q) for p, q in pairs.tolist())
                    gates = arrays[f"gates{group}"]
                    preparations.append(Preparation(int(pairs.max()) + 1, skeleton, gates))
                self = Ensemble._prepared(preparations, arrays["groups"], arrays["weights"])
            self.weights = _frozen(arrays["weights"])  # Rescaling again would move the last digit.
            if "measured" in arrays:
                from qswap.ensembles.sources import Projected

                return Projected(self.preparations[0], arrays["measured"].tolist())
            return self


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def check_comparable(*ensembles: Ensemble) -> None:
    """Refuse arguments that are not ensembles of one dimension."""
    for ensemble in ensembles:
        if not isinstance(ensemble, Ensemble):
            raise TypeError(
                f"Expected an Ensemble, not a {type(ensemble).__name__}. Wrap states in "
                "qswap.Ensemble(states), or circuits in qswap.Ensemble.from_circuits(circuits)."
            )
    if len({ensemble.dimension for ensemble in ensembles}) > 1:
        sizes = (str(e.dimension) if e.num_qubits < 20 else f"2^{e.num_qubits}" for e in ensembles)
        raise ValueError(f"The ensembles must have equal dimensions, not {' and '.join(sizes)}.")
