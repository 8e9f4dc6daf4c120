"""The `Ensemble` class: states and their weights."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal import storage
from qswap._internal.arguments import (
    ComplexArray,
    FloatArray,
    IntArray,
    check_amplitudes,
    check_density_entries,
    counted,
    listed,
)
from qswap.ensembles import sectors, sources, validation
from qswap.ensembles.preparation import Preparation
from qswap.ensembles.sources import Amplitudes, Gates, Projection, Source, read_only, source_from

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class Ensemble:
    """A weighted set of quantum states. It copies its input, and never changes.

    Qubit 0 is the lowest bit of an amplitude's index, as in Qiskit. An index such as `a[:30]` gives
    an ensemble of those states, with their weights rescaled.

    Args:
        states: An (N, d) array with one state a row, or Statevectors, QuTiP's kets or a
            tensor of torch. Any d >= 2 will do.
        weights: N non-negative numbers, rescaled to sum to 1. Equal if left out.
        normalize: Whether to rescale states whose norm is not 1, instead of refusing them.
        big_endian: Whether the amplitudes have qubit 0 as the highest bit instead, as in Cirq,
            PennyLane and QuTiP.

    Raises:
        ValueError: If a row is no state, or the weights do not fit. The message names the row.

    Examples:
        >>> ensemble = qs.Ensemble([[1, 0], [0, 1]], weights=[3, 1])
        >>> ensemble
        <Ensemble of 2 pure states of 1 qubit, weighted>
        >>> ensemble.weights
        array([0.75, 0.25])
    """

    _source: Source
    _circuit_weights: FloatArray

    def __init__(
        self,
        states: Any,
        weights: ArrayLike | None = None,
        *,
        normalize: bool = False,
        big_endian: bool = False,
    ) -> None:
        vectors = validation.unit_vectors(states, normalize)[:, None]
        self._source = Amplitudes(validation.in_qiskits_order(vectors, big_endian))
        self._circuit_weights = read_only(validation.probabilities(weights, len(self._source)))

    @classmethod
    def from_density_matrices(
        cls, matrices: Any, weights: ArrayLike | None = None, *, big_endian: bool = False
    ) -> Ensemble:
        """Build an ensemble of mixed states. Circuits purify them with extra qubits.

        Args:
            matrices: An (N, d, d) array, or DensityMatrix objects, or QuTiP's.
            weights: N non-negative numbers, rescaled to sum to 1. Equal if left out.
            big_endian: Whether they have qubit 0 as the highest bit.

        Returns:
            The ensemble. It counts as pure if every matrix has rank 1.

        Raises:
            ValueError: If a matrix is not Hermitian, positive and of trace 1.
        """
        purifications = validation.in_qiskits_order(validation.purifications(matrices), big_endian)
        return ensemble_of(Amplitudes(purifications), weights)

    @classmethod
    def from_bloch(
        cls, vectors: ArrayLike, weights: ArrayLike | None = None, *, normalize: bool = False
    ) -> Ensemble:
        """Build one-qubit states from their Bloch vectors.

        Args:
            vectors: An (N, 3) array of x, y and z. Those inside the sphere are mixed states.
            weights: N non-negative numbers, rescaled to sum to 1. Equal if left out.
            normalize: Whether to stretch every vector to a pure state.

        Returns:
            The ensemble.

        Raises:
            ValueError: If a vector is longer than 1, or the shape is wrong.
        """
        return ensemble_of(Amplitudes(validation.bloch_states(vectors, normalize)), weights)

    @classmethod
    def from_circuits(
        cls, circuits: Iterable[QuantumCircuit], weights: ArrayLike | None = None
    ) -> Ensemble:
        """Build the states that circuits prepare from |0...0>, ignoring final measurements.

        No state vector is computed until one is asked for, so the circuits may be wide.

        Args:
            circuits: Circuits of equal width, with no unbound parameter.
            weights: One non-negative number for each, rescaled to sum to 1. Equal if left out.

        Returns:
            The ensemble, which keeps the gates for a backend to run.

        Raises:
            ValueError: If a circuit prepares no single state. The message names the circuit.
        """
        from qiskit import QuantumCircuit

        if isinstance(circuits, QuantumCircuit):
            circuits = [circuits]
        lowered: list[Preparation] = []
        for row, circuit in enumerate(listed("circuits", circuits, "QuantumCircuits")):
            try:
                lowered.append(_lowered(circuit))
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
        return ensemble_of(Gates.grouped(lowered), weights)

    @classmethod
    def from_template(
        cls, circuit: QuantumCircuit, values: ArrayLike, weights: ArrayLike | None = None
    ) -> Ensemble:
        """Build the states that one parameterised circuit prepares, such as a feature map.

        Args:
            circuit: The template.
            values: One row for each state, whose columns follow `circuit.parameters`.
            weights: One non-negative number for each row, rescaled to sum to 1. Equal if left out.

        Returns:
            The ensemble. All its states share one compiled circuit on a backend.

        Raises:
            TypeError: If `circuit` is no QuantumCircuit.
            ValueError: If the columns do not match the parameters, or the circuit prepares no
                single state.
        """
        from qswap.ensembles.lowering import lower

        if not hasattr(circuit, "num_parameters"):
            raise TypeError(f"circuit must be a QuantumCircuit, not a {type(circuit).__name__}.")
        table = validation.numbers("values", values, float)
        count = circuit.num_parameters
        if table.ndim == 1:
            table = table[:, None] if count == 1 else table[None]
        if table.ndim != 2 or table.shape[1] != count or not len(table):
            raise ValueError(
                f"values must have shape (N, {count}), one column for each of the circuit's "
                f"parameters, not {np.shape(values)}."
            )
        return ensemble_of(Gates([lower(circuit, table)], np.zeros(len(table), int)), weights)

    @classmethod
    def projected(cls, circuit: QuantumCircuit | ArrayLike, measured: Iterable[int]) -> Ensemble:
        """Build the states that measuring some qubits leaves on the others, with Born weights.

        Estimates run two copies of the circuit, and take each state's label from its measured bits.

        Args:
            circuit: The circuit that prepares the whole state; or that state, as a Statevector or
                an array. Estimates can run a state vector of up to 10 qubits.
            measured: The qubits to measure. The first is bit 0 of a state's label.

        Returns:
            The ensemble, whose states are computed only when they are asked for.

        Raises:
            ValueError: If `measured` is empty, repeats a qubit, or leaves none.

        Examples:
            >>> ghz = np.array([1, 0, 0, 0, 0, 0, 0, 1]) / np.sqrt(2)
            >>> qs.Ensemble.projected(ghz, measured=[1, 2]).labels.tolist()
            [0, 3]
        """
        if not hasattr(circuit, "qubits"):
            states = validation.unit_vectors(circuit, normalize=False)
            if len(states) > 1:
                raise ValueError(
                    f"Expected a circuit or one state vector, not shape {states.shape}."
                )
            return ensemble_of(sources.ProjectedAmplitudes(states[0], measured))
        (whole_circuit,) = source_of(cls.from_circuits([circuit])).preparations
        return ensemble_of(Projection(whole_circuit, measured))

    @classmethod
    def concatenate(
        cls, ensembles: Iterable[Ensemble], weights: ArrayLike | None = None
    ) -> Ensemble:
        """Join ensembles. Each one's states keep their order and their relative weights.

        Args:
            ensembles: Ensembles of one dimension.
            weights: Each ensemble's share of the whole. By default it goes by their numbers of
                states, so that samples of equal weights join into one.

        Returns:
            The ensemble. It keeps the circuits if every part is made of circuits.

        Raises:
            ValueError: If there is no ensemble, the dimensions differ, or the weights do not fit.

        Examples:
            >>> a = qs.ensembles.haar(50, rng=1)
            >>> qs.Ensemble.concatenate([a[:30], a[-5:]])
            <Ensemble of 35 pure states of 1 qubit>
        """
        parts = listed("ensembles", ensembles, "Ensembles")
        if not parts:
            raise ValueError("An ensemble needs at least one state, and ensembles is empty.")
        check_comparable(*parts)
        shares = list(map(len, parts)) if weights is None else weights
        shares = validation.probabilities(shares, len(parts))
        joint = np.concatenate([s * part.weights for s, part in zip(shares, parts, strict=True)])
        is_even = weights is None and not any(np.ptp(part.weights) for part in parts)
        return ensemble_of(sources.joined([p._source for p in parts]), None if is_even else joint)

    def in_sector(self, sector: ArrayLike) -> Ensemble:
        """Write the states in the basis of a subspace that holds them all, such as a symmetry sector.

        No overlap changes, but Haar now means random states of that subspace, in `haar_distance`,
        `trace_distance`, `design_test` and `expressibility`.

        Args:
            sector: The indices of the basis states that span it, as `qs.ensembles.sector` gives
                them; or an orthonormal basis, with one vector in each row.

        Returns:
            An ensemble with the same weights, whose dimension is the sector's.

        Raises:
            ValueError: If a state lies outside the sector, or that has under two dimensions.

        Examples:
            >>> a = qs.Ensemble([[0, 1, 0, 0], [0, 0, 1, 0]]).in_sector(qs.ensembles.sector(2, ones=1))
            >>> a.dimension, round(qs.haar_distance(a, k=1), 9)
            (2, 0.0)
        """
        coordinates = sectors.coordinates(self._source.purifications, sector)
        return ensemble_of(Amplitudes(coordinates), self.weights)

    def depolarized(self, strength: float) -> Ensemble:
        """Apply the channel (1 - strength) rho + strength I / d to each state.

        Args:
            strength: From 0, which changes nothing, to 1.

        Returns:
            The mixed states, with the same weights.

        Raises:
            ValueError: If `strength` lies outside that range, or the matrices would pass the limit.
        """
        if not (isinstance(strength, Real) and 0 <= float(strength) <= 1):
            raise ValueError(f"strength must lie from 0 to 1, not {strength!r}.")
        check_density_entries(len(self), self.dimension)
        if self.is_pure and strength:
            return ensemble_of(
                Amplitudes(validation.depolarized(self.states, strength)), self.weights
            )
        noise = strength * np.eye(self.dimension) / self.dimension
        matrices = (1 - strength) * self.density_matrices + noise
        return Ensemble.from_density_matrices(matrices, self.weights)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: int | slice | ArrayLike) -> Ensemble:
        """Return the states at an index, a slice, a list of indices or a mask, with their weights."""
        members = np.atleast_1d(np.arange(len(self))[index])  # type: ignore[index]
        if members.ndim != 1 or not self.weights[members].any():
            raise IndexError(f"{index!r:.60} picks no list of states that have any weight.")
        return ensemble_of(sources.members_of(self._source, members), self.weights[members])

    # A state is an ensemble again, so NumPy would descend for ever if it could iterate.
    __iter__ = None

    def __repr__(self) -> str:
        source = self._source
        if not source.chosen:
            return (
                f"<Ensemble of {self.num_qubits}-qubit states, "
                f"projected from {source.width} qubits>"
            )
        states = counted(len(self), "pure state" if self.is_pure else "mixed state")
        size = counted(self.num_qubits, "qubit")
        if self.dimension != 2**self.num_qubits:
            size = f"dimension {self.dimension}"
        parts = [f"{states} of {size}"]
        if source.preparations:
            parts.append("from circuits")
        if np.ptp(self.weights):
            parts.append("weighted")
        return f"<Ensemble of {', '.join(parts)}>"

    @cached_property
    def weights(self) -> FloatArray:
        """Each state's probability."""
        if isinstance(self._source, Projection):
            born = self._source.born_weights
            return read_only(validation.probabilities(born, len(born)))
        return self._circuit_weights

    @property
    def labels(self) -> IntArray:
        """Each state's label in tallies: its index or, if it is projected, its outcome."""
        if isinstance(self._source, Projection):
            return self._source.outcomes
        return np.arange(len(self))

    @cached_property
    def dimension(self) -> int:
        """The dimension d of a state. Circuits pad it with zeros to a power of two."""
        return self._source.dimension

    @property
    def num_qubits(self) -> int:
        """The number of qubits that hold one state."""
        return self._source.num_qubits

    @cached_property
    def is_pure(self) -> bool:
        """Whether every state is pure."""
        return self._source.prepares_pure_states or self._source.label_bits > 0

    @property
    def states(self) -> ComplexArray:
        """The state vectors, of shape (N, d). Mixed states have none, and raise ValueError."""
        if not self.is_pure:
            raise ValueError("Mixed states have no state vectors. Use .density_matrices.")
        return self._source.purifications[:, 0]

    @property
    def density_matrices(self) -> ComplexArray:
        """The density matrices, of shape (N, d, d)."""
        check_amplitudes(len(self), self.dimension**2)
        purifications = self._source.purifications
        return purifications.swapaxes(1, 2) @ purifications.conj()

    @property
    def bloch_vectors(self) -> FloatArray:
        """The Bloch vectors of one-qubit states, of shape (N, 3)."""
        if self.dimension != 2:
            raise ValueError(f"Bloch vectors need dimension 2, not {self.dimension}.")
        rho = self.density_matrices
        z = (rho[:, 0, 0] - rho[:, 1, 1]).real
        return np.stack([2 * rho[:, 1, 0].real, 2 * rho[:, 1, 0].imag, z], -1)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the states and weights, by which tallies and run folders know them."""
        return self._source.fingerprint(self._circuit_weights)

    def save(self, path: storage.PathLike) -> None:
        """Write the ensemble, circuits and weights included.

        Args:
            path: The .npz file.

        Raises:
            OSError: If it cannot be written. An older file of that name is then kept.
        """
        storage.save(path, "ensemble", {}, ensemble_arrays(self))

    @classmethod
    def load(cls, path: storage.PathLike) -> Ensemble:
        """Read what `save` wrote. `qswap.load_ensemble` reads other files too.

        Args:
            path: The .npz file.

        Returns:
            The ensemble.

        Raises:
            ValueError: If the file is damaged, or holds something else.
        """
        with storage.load(path, "ensemble") as (_, arrays):
            return ensemble_from(arrays)


def _lowered(circuit: Any) -> Preparation:
    from qiskit import QuantumCircuit

    from qswap.ensembles.lowering import lower

    if not isinstance(circuit, QuantumCircuit):
        raise ValueError(f"It is a {type(circuit).__name__}, not a QuantumCircuit.")
    if circuit.parameters:
        raise ValueError(
            f"It has unbound parameters, such as {circuit.parameters[0]}. "
            "Bind them, or use Ensemble.from_template."
        )
    return lower(circuit, np.empty((1, 0)))


def ensemble_of(source: Source, weights: ArrayLike | None = None) -> Ensemble:
    """Return the ensemble that a source makes, given a weight for each of its circuits."""
    ensemble = Ensemble.__new__(Ensemble)
    ensemble._source = source
    ensemble._circuit_weights = read_only(validation.probabilities(weights, len(source)))
    return ensemble


def source_of(ensemble: Ensemble) -> Source:
    """Return how circuits make an ensemble's states."""
    return ensemble._source


def circuit_weights(ensemble: Ensemble) -> FloatArray:
    """Return the weight of each circuit: its state's, or 1 where one circuit makes them all."""
    return ensemble._circuit_weights


def ensemble_arrays(ensemble: Ensemble) -> dict[str, np.ndarray]:
    """Return what a file holds of an ensemble."""
    return {"weights": ensemble._circuit_weights} | ensemble._source.arrays()


def ensemble_from(arrays: Mapping[str, np.ndarray]) -> Ensemble:
    """Invert `ensemble_arrays`."""
    ensemble = ensemble_of(source_from(arrays), arrays["weights"])
    # Rescaling the weights again has moved their last digit, and with it the fingerprint.
    ensemble._circuit_weights = read_only(arrays["weights"])
    return ensemble


def check_comparable(*ensembles: Ensemble) -> None:
    """Refuse arguments that are not ensembles of one dimension."""
    for ensemble in ensembles:
        if hasattr(ensemble, "frame_potential"):
            raise TypeError(
                "Expected an Ensemble, and these are shots. Call their own method, as in "
                "data.mmd(...) or data.trace_distance(...)."
            )
        if not isinstance(ensemble, Ensemble):
            raise TypeError(
                f"Expected an Ensemble, not a {type(ensemble).__name__}. Wrap states in "
                "qswap.Ensemble(states), or circuits in qswap.Ensemble.from_circuits(circuits)."
            )
    if len({ensemble.dimension for ensemble in ensembles}) > 1:
        sizes = (str(e.dimension) if e.num_qubits < 20 else f"2^{e.num_qubits}" for e in ensembles)
        raise ValueError(f"The ensembles must have equal dimensions, not {' and '.join(sizes)}.")
