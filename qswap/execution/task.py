"""A task: what is asked, of which ensembles, at what budget."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.circuit_files import circuit_bytes, circuit_fingerprint, circuits_from
from qswap.analysis.data import RunData
from qswap.ensembles.ensemble import Ensemble, ensemble_arrays, ensemble_from
from qswap.planning.budget import Conditions
from qswap.planning.plans import Plan
from qswap.schemes.scheme import Scheme

type Input = Ensemble | QuantumCircuit


@dataclass(frozen=True)
class Description:
    """A task as plain values, in which each ensemble or circuit is its hash.

    Attributes:
        function: The public function that asks it.
        inputs: The hash of each ensemble or circuit, by the name of its argument.
        arguments: The other arguments.
        notes: What its result should tell the reader. They do not make it another task.
    """

    function: str
    inputs: Mapping[str, str]
    arguments: Mapping[str, Any]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Task[Data: RunData, Result](ABC):
    """A question for a device. It keeps no state: each plan follows from the data so far.

    A subclass's fields are ensembles, circuits, and values for JSON. Their names and defaults are
    part of the stored format, so a new field needs a default that keeps the old meaning.

    Attributes:
        function: The public function that asks it, and its name in a stored run.
        notes: What its result should tell the reader.
    """

    function: ClassVar[str]
    notes: tuple[str, ...] = field(default=(), compare=False)

    @abstractmethod
    def scheme(self, conditions: Conditions) -> Scheme[Data]:
        """Return what builds the circuits, and reads their bits."""

    @abstractmethod
    def start(self, scheme: Any, conditions: Conditions) -> Data:
        """Return the data before any shot, or refuse a task that has no hope."""

    @abstractmethod
    def next_plan(
        self, data: Data, conditions: Conditions, rng: np.random.Generator
    ) -> Plan | None:
        """Return the next round; None if the data are all that is needed."""

    @abstractmethod
    def result(self, data: Data) -> Result:
        """Return the answer."""

    def half_width(self, data: Data, level: float = 0.95) -> float | None:
        """Return how far off the answer from some data may be; None if it has no such figure."""
        return None

    @property
    def has_target(self) -> bool:
        """Whether the task is to stop at some error."""
        return False

    def shortfall(self, data: Data) -> str | None:
        """Say how the data of a whole budget miss the task's target; None if they miss none."""
        return None

    @property
    def fast_path_pair(self) -> tuple[Ensemble, Ensemble] | None:
        """The two ensembles, if the fast path can draw the task's shots."""
        return None

    def drawn_pair(self, plan: Any) -> tuple[Ensemble, Ensemble]:
        """Return the ensembles from which the fast path draws one round."""
        assert self.fast_path_pair is not None
        return self.fast_path_pair

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """The ensembles or the circuit, by the names of their arguments."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            name: value
            for name, value in given.items()
            if isinstance(value, Ensemble | QuantumCircuit)
        }

    @cached_property
    def description(self) -> Description:
        """The task as plain values. Arguments that have their field's default are left out."""
        arguments = {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if each.compare and each.name not in self.inputs
            if getattr(self, each.name) != each.default
        }
        inputs = {name: input_fingerprint(value) for name, value in self.inputs.items()}
        return Description(self.function, inputs, json.loads(json.dumps(arguments)), self.notes)

    def differences(self, other: Description) -> list[str]:
        """Name what sets this task apart from a stored one."""
        if other.function != self.function:
            return ["function"]
        mine = {**self.description.inputs, **self.description.arguments}
        theirs = {**other.inputs, **other.arguments}
        if mine.get("test") != theirs.get("test"):  # Another scheme's task has other fields too.
            return ["test"]
        defaults = {each.name: each.default for each in fields(self)}
        return [
            name
            for name in mine | theirs
            if mine.get(name, defaults.get(name)) != theirs.get(name, defaults.get(name))
        ]

    @cached_property
    def key(self) -> str:
        """A hash of all that is asked, which is the same in every process."""
        asked = self.function, self.description.inputs, self.description.arguments
        return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return self.key == other.key if isinstance(other, Task) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.key)


def input_fingerprint(value: Input) -> str:
    """Return the hash by which a stored task knows an ensemble or a circuit."""
    return value.fingerprint if isinstance(value, Ensemble) else circuit_fingerprint(value)


def input_arrays(value: Input) -> dict[str, np.ndarray]:
    """Return what a file holds of an ensemble or a circuit."""
    if isinstance(value, Ensemble):
        return ensemble_arrays(value)
    return {"qpy": circuit_bytes([value])}


def input_from(arrays: Mapping[str, np.ndarray]) -> Input:
    """Invert `input_arrays`."""
    return ensemble_from(arrays) if "weights" in arrays else circuits_from(arrays["qpy"])[0]
