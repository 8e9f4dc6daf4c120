"""An ensemble that depends on parameters: one circuit, with a row of latent values for each state."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qswap._internal.arguments import ComplexArray, FloatArray, IntArray, check_amplitudes
from qswap.ensembles.ensemble import Ensemble, ensemble_of
from qswap.ensembles.lowering import evaluated, lower_rotations
from qswap.ensembles.preparation import Preparation
from qswap.ensembles.rotations import product
from qswap.ensembles.sources import Gates, Source


class Undefined(ValueError):
    """Some parameters lie outside the domain of an angle's expression, such as a root's."""


class Values(dict[str, float]):
    """Parameters' values by name, so that they suit a circuit that was built in another process."""

    def __missing__(self, parameter: Any) -> float:
        if isinstance(parameter, str):
            raise KeyError(parameter)
        return self[parameter.name]

    def __contains__(self, parameter: object) -> bool:
        return super().__contains__(getattr(parameter, "name", parameter))


class Point(NamedTuple):
    """A trainable ensemble at one setting of its parameters.

    Attributes:
        circuits: Each state's gates.
        generators: Those of the trained rotations, in shape (states, rotations, 2, 2).
        slopes: For each state, the derivative of each `Link`.
    """

    circuits: Preparation
    generators: ComplexArray
    slopes: FloatArray


class Link(NamedTuple):
    """A trained parameter's part in the angle of a trained rotation."""

    rotation: int
    parameter: int
    derivative: Any


class Trainable:
    """The states that a circuit makes of some latent values, as a function of its other parameters.

    Args:
        circuit: The circuit.
        latent: The names of the parameters that are not trained.
        values: A row for each state, with a column for each of those.
        weights: Each state's probability.

    Attributes:
        parameters: The trained ones, in the circuit's order.
        gate_of: The free gate of each trained rotation, which is one that a trained parameter moves.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        latent: Sequence[str],
        values: FloatArray,
        weights: FloatArray,
    ) -> None:
        self.weights = weights
        self.parameters: list[Parameter] = [p for p in circuit.parameters if p.name not in latent]
        self._latent = dict(zip(map(circuit.get_parameter, latent), values.T, strict=True))
        self._rotations = lower_rotations(circuit)
        self.num_qubits = self._rotations.fixed.num_qubits
        self._angles = [each.angle for each in self._rotations.rotations]
        # The gates and the generators have four entries each.
        check_amplitudes(
            len(weights), 4 * (len(self._angles) + self._rotations.fixed.gates.shape[1])
        )
        place = {parameter: index for index, parameter in enumerate(self.parameters)}
        self._trained = [i for i, a in enumerate(self._angles) if a.parameters & place.keys()]
        self.gate_of = self._rotations.gate_of[self._trained]
        self._links = [
            Link(rotation, place[parameter], _derivative(self._angles[index], parameter))
            for rotation, index in enumerate(self._trained)
            for parameter in sorted(
                self._angles[index].parameters & place.keys(), key=place.__getitem__
            )
        ]
        self._link_rotations = np.array([link.rotation for link in self._links], int)
        self._link_parameters = np.array([link.parameter for link in self._links], int)

    @property
    def num_rotations(self) -> int:
        """The number of trained rotations."""
        return len(self._trained)

    @cached_property
    def separating(self) -> IntArray:
        """The trained rotations that can change an overlap between two of the states.

        Any other is followed only by gates that all states share, and so is one unitary on them all.
        """
        latent = self._latent.keys()
        differing = [i for i, angle in enumerate(self._angles) if angle.parameters & latent]
        return np.flatnonzero(self._rotations.lead_to(differing)[self._trained])

    def at(self, parameters: FloatArray) -> Point:
        """Bind the trained parameters."""
        if self._tangent is None:
            angles, slopes = self._evaluated(parameters)
        else:
            angles, slopes = self._tangent
            angles = angles.copy()
            columns = np.take(self._trained, self._link_rotations)
            np.add.at(angles.T, columns, (slopes * parameters[self._link_parameters]).T)
        if not (np.isfinite(angles).all() and np.isfinite(slopes).all()):
            raise Undefined(
                f"An angle or its slope is not finite and real at the parameters {parameters}."
            )
        circuits, generators = self._rotations.bound(angles)
        return Point(circuits, generators[:, self._trained], slopes)

    def moved(self, parameters: FloatArray, step: FloatArray) -> FloatArray:
        """Take a step, or as much of it as leaves every angle defined."""
        while True:
            try:
                self.at(parameters + step)
            except Undefined:
                step = step / 2
            else:
                return parameters + step

    def ensemble(self, parameters: FloatArray) -> Ensemble:
        """Return the states, with their circuits."""
        circuits = self.at(parameters).circuits
        return ensemble_of(Gates([circuits], np.zeros(len(self.weights), int)), self.weights)

    def gradient(self, point: Point, by_angle: FloatArray) -> FloatArray:
        """Apply the chain rule to a gradient in each state's trained angles."""
        parts = (by_angle[:, self._link_rotations] * point.slopes).sum(0)
        return np.bincount(self._link_parameters, parts, len(self.parameters))

    def leverage(self, point: Point) -> FloatArray:
        """Return for each parameter how far a unit of it moves the angles; 1 if it hardly does."""
        squares = self.weights @ point.slopes**2
        lengths = np.sqrt(np.bincount(self._link_parameters, squares, len(self.parameters)))
        # Where slopes vary, one that is near 0 now must not send its parameter far away.
        return lengths.clip(1) if self._tangent is None else np.where(lengths > 0, lengths, 1)

    def random_parameters(self, rng: np.random.Generator) -> FloatArray:
        """Draw a start that turns each angle anywhere."""
        count = len(self.parameters)
        if self._tangent is None:  # Roots, logarithms and arcsines are all defined here.
            return rng.uniform(0, 1, count)
        return rng.uniform(-np.pi, np.pi, count) / self.leverage(self.at(np.zeros(count)))

    def named(self, parameters: FloatArray) -> Values:
        """Return the values of the trained parameters, as Qiskit assigns them."""
        return Values(
            zip((each.name for each in self.parameters), parameters.tolist(), strict=True)
        )

    @cached_property
    def _tangent(self) -> tuple[FloatArray, FloatArray] | None:
        """The angles at 0 and their slopes, if those are constant. Qiskit evaluates row by row."""
        trained = set(self.parameters)
        if any(trained & getattr(link.derivative, "parameters", set()) for link in self._links):
            return None
        return self._evaluated(np.zeros(len(self.parameters)))

    def _evaluated(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        values = self._latent | dict(zip(self.parameters, parameters[:, None], strict=True))

        def table(expressions: list[Any]) -> FloatArray:
            columns = np.empty((len(expressions), len(self.weights)))
            for column, expression in zip(columns, expressions, strict=True):
                try:
                    column[:] = evaluated(expression, values)
                except ValueError, ZeroDivisionError:
                    column[:] = np.nan
            return columns.T

        return table(self._angles), table([link.derivative for link in self._links])


def _derivative(angle: Any, parameter: Parameter) -> Any:
    try:
        return angle.gradient(parameter)
    except RuntimeError:
        raise ValueError(f"Qiskit cannot differentiate the angle {angle}.") from None


class Shifted(Source):
    """A trainable ensemble's N states, and then all N again with each parameter shift.

    Circuit (1 + 2 r) N + i is state i with pi / 2 added to trained rotation r, and N further on it
    is subtracted. Gates are built only for the circuits that are asked for.
    """

    def __init__(self, model: Trainable, point: Point) -> None:
        self._gate_of = model.gate_of
        self._point = point
        self.width = model.num_qubits
        self.dimension = 2**self.width
        self.groups = np.broadcast_to(0, len(model.weights) * (1 + 2 * model.num_rotations))
        self.preparations = (point.circuits,)

    def preparation(self, members: IntArray) -> Preparation:
        """Return the gates of some circuits."""
        variants, states = np.divmod(members, len(self._point.circuits.gates))
        circuits = self._point.circuits.take(states)
        rows = np.flatnonzero(variants)
        rotations, is_subtracted = np.divmod(variants[rows] - 1, 2)
        signs = (1 - 2 * is_subtracted)[:, None, None]
        generators = self._point.generators[states[rows], rotations]
        shifts = (np.eye(2) - 1j * signs * generators) / np.sqrt(2)
        places = rows, self._gate_of[rotations]
        circuits.gates[places] = product(circuits.gates[places], shifts)
        return circuits

    def registers(self, members: IntArray) -> ComplexArray:
        """Return the amplitudes of some states."""
        return self.preparation(members).states()

    @cached_property
    def purifications(self) -> ComplexArray:
        """All the simulated states."""
        check_amplitudes(len(self), self.dimension)
        return self.registers(np.arange(len(self)))[:, None]

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what tells it from another. It is never stored."""
        return {"gates": self._point.circuits.gates}
