"""A compiled circuit with its noise, as a few matrices that serve all its rows of angles.

Each run of a qubit's gates and waits becomes one 4 x 4 Pauli transfer matrix. That is linear in
(1, cos t, sin t) of each RZ whose angle t differs from row to row, so a run with three of those is
a sum of 27 fixed matrices, and only their weights depend on the row.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.walk import walk
from qswap.execution.channels import FIXED_OPERATIONS, RZ_TERMS, TRACE, Channels, rz
from qswap.hardware.figures import delay_seconds

# Any one-qubit gate takes three RZs. A run with more is cut, as each one triples its terms.
_ANGLES_A_RUN = 3
_TERMS_A_RUN = 3**_ANGLES_A_RUN
# Row 3 i + k is row i of an RZ's term k, so one product gives all three terms side by side.
_INTERLEAVED_RZ = RZ_TERMS.swapaxes(0, 1).reshape(-1, 4)
_IDENTITY = np.eye(4)


class Step(NamedTuple):
    """A run on one qubit; or a run on each of two, and then a gate between them.

    Attributes:
        qubits: The physical qubits.
        runs: The index of each one's run.
        gate: The 16 x 16 matrix of the gate, if there is one.
        size: The numbers that each qubit is left with: 4 for its state, 2 for the chances of its
            readings, or 1 once it is traced out.
    """

    qubits: tuple[int, ...]
    runs: tuple[int, ...]
    gate: FloatArray | None = None
    size: int = 4


@dataclass(frozen=True, eq=False)
class FusedCircuit:
    """What is left to do for each row of a circuit.

    Attributes:
        steps: In order. A qubit is read or traced out straight after its last two-qubit gate.
        terms: The fixed matrices of each run, flattened, in shape (runs, 27, 16).
        columns: The parameter behind each angle of each run, in shape (runs, 3).
        slopes: What each of those parameters is multiplied by; 0 where a run has fewer angles.
        clbits: The classical bit that each measured qubit is read into.
    """

    steps: tuple[Step, ...]
    terms: FloatArray
    columns: IntArray
    slopes: FloatArray
    clbits: dict[int, int]

    def run_matrices(self, values: FloatArray) -> FloatArray:
        """Return each run's matrix for each row of parameters, in shape (runs, rows, 4, 4)."""
        runs, rows = len(self.terms), len(values)
        factors = np.ones((3, runs, _ANGLES_A_RUN, rows))
        if values.size:
            angles = values.T[self.columns] * self.slopes[..., None]
            np.cos(angles, out=factors[1])
            np.sin(angles, out=factors[2])
        weights, *later = factors.transpose(2, 1, 0, 3)
        for factor in later:
            weights = (factor[:, :, None] * weights[:, None]).reshape(runs, -1, rows)
        return (weights.swapaxes(1, 2) @ self.terms).reshape(runs, rows, 4, 4)


def can_fuse(circuit: QuantumCircuit, most_qubits: int) -> bool:
    """Say whether a circuit is narrow, has only IBM's usual gates, and measures only at the end."""
    used: set[int] = set()
    measured: set[int] = set()
    written: set[int] = set()
    for instruction, qubits, clbits in walk(circuit):
        name = instruction.name
        if name == "barrier":
            continue
        used.update(qubits)
        if len(used) > most_qubits or not measured.isdisjoint(qubits):
            return False
        if name == "measure" and written.isdisjoint(clbits):
            measured.update(qubits)
            written.update(clbits)
        elif name == "rz":
            if _slopes(instruction.params[0]) is None:
                return False
        elif name == "delay":
            if not isinstance(instruction.params[0], int | float):
                return False
        elif name not in FIXED_OPERATIONS:
            return False
    return bool(measured)


def fused(circuit: QuantumCircuit, channels: Channels) -> FusedCircuit:
    """Fuse a circuit that `can_fuse`, with a device's noise. Only its delays count as waits."""
    fuser = _Fuser(channels, {parameter: i for i, parameter in enumerate(circuit.parameters)})
    clbits = {}
    for instruction, qubits, written in walk(circuit):
        name = instruction.name
        if name == "measure":
            clbits[qubits[0]] = written[0]
        elif name == "rz":
            fuser.add_rz(qubits[0], instruction.params[0])
        elif name == "delay":
            seconds = delay_seconds(instruction.operation, channels.target) or 0.0
            fuser.add(qubits[0], channels.relaxation(qubits[0], seconds))
        elif name == "barrier":
            continue
        elif len(qubits) == 1:
            fuser.add(qubits[0], channels.operation(name, tuple(qubits)))
        else:
            fuser.close(tuple(qubits), channels.operation(name, tuple(qubits)))
    return fuser.finish(clbits)


def _slopes(angle: float | ParameterExpression) -> dict[Parameter, float] | None:
    """Return an angle's slope in each of its parameters; None if it is not linear in them."""
    if isinstance(angle, Parameter):
        return {angle: 1.0}
    if not isinstance(angle, ParameterExpression):
        return {}
    try:
        ordered = sorted(angle.parameters, key=str)
        return {parameter: float(angle.gradient(parameter)) for parameter in ordered}
    except TypeError, RuntimeError:  # The slope has a parameter in it, or does not exist.
        return None


def _offset(angle: float | ParameterExpression) -> float:
    """Return an angle's value where all its parameters are 0."""
    if isinstance(angle, ParameterExpression):
        return float(angle.bind(dict.fromkeys(angle.parameters, 0)))
    return angle


class _Run:
    """A qubit's operations since its last step.

    Attributes:
        terms: The 4 x 4 terms side by side, so that one product applies a channel to them all.
        columns: The parameter behind each angle so far.
        slopes: What each of those is multiplied by.
    """

    def __init__(self) -> None:
        self.terms: FloatArray = _IDENTITY
        self.columns: list[int] = []
        self.slopes: list[float] = []


class _Fuser:
    """Collects a circuit's operations into steps."""

    def __init__(self, channels: Channels, column_of: dict[Parameter, int]) -> None:
        self._channels = channels
        self._column_of = column_of
        self._open: dict[int, _Run] = defaultdict(_Run)
        self._closed: list[_Run] = []
        self._steps: list[Step] = []

    def add(self, qubit: int, channel: FloatArray) -> None:
        """Add a channel that is the same in every row."""
        run = self._open[qubit]
        run.terms = channel.dot(run.terms)

    def add_rz(self, qubit: int, angle: float | ParameterExpression) -> None:
        """Add an RZ, as one turn for each parameter in its angle and one for the rest."""
        for parameter, slope in (_slopes(angle) or {}).items():
            if len(self._open[qubit].columns) == _ANGLES_A_RUN:
                self.close((qubit,))
            run = self._open[qubit]
            run.terms = _INTERLEAVED_RZ.dot(run.terms).reshape(4, -1)
            run.columns.append(self._column_of[parameter])
            run.slopes.append(slope)
        if not isinstance(angle, Parameter):
            self.add(qubit, rz(_offset(angle)))
        self.add(qubit, self._channels.operation("rz", (qubit,)))

    def close(self, qubits: tuple[int, ...], gate: FloatArray | None = None) -> None:
        """End the runs of some qubits with a step."""
        self._steps.append(Step(qubits, tuple(map(self._end_run, qubits)), gate))

    def finish(self, clbits: dict[int, int]) -> FusedCircuit:
        """Read or trace out each qubit as early as can be, since that shrinks the state."""
        last_step = {q: index for index, step in enumerate(self._steps) for q in step.qubits}
        last_step = dict.fromkeys(clbits, -1) | last_step
        for qubit in sorted(last_step, key=last_step.__getitem__, reverse=True):
            ending = self._channels.readout(qubit) if qubit in clbits else TRACE
            # All runs have one shape, so this one ends in rows of zeros, which its step drops.
            self.add(qubit, np.eye(4, len(ending)) @ ending)
            step = Step((qubit,), (self._end_run(qubit),), size=len(ending))
            self._steps.insert(last_step[qubit] + 1, step)
        terms = np.zeros((len(self._closed), _TERMS_A_RUN, 4, 4))
        columns = np.zeros((len(self._closed), _ANGLES_A_RUN), int)
        slopes = np.zeros(columns.shape)
        for index, run in enumerate(self._closed):
            own = run.terms.reshape(4, -1, 4).swapaxes(0, 1)
            terms[index, : len(own)] = own
            columns[index, : len(run.columns)] = run.columns
            slopes[index, : len(run.slopes)] = run.slopes
        flattened = terms.reshape(-1, _TERMS_A_RUN, 16)
        return FusedCircuit(tuple(self._steps), flattened, columns, slopes, clbits)

    def _end_run(self, qubit: int) -> int:
        """Set a qubit's run aside, and return its index."""
        self._closed.append(self._open[qubit])
        del self._open[qubit]
        return len(self._closed) - 1
