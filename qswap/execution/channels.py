"""A device's gates, waits and readout with their noise, as Pauli transfer matrices.

A state is the real vector of the means of I, X, Y and Z, and a channel E on d dimensions is the
matrix R_ij = tr(P_i E(P_j)) / d. For two qubits, the first one's Pauli is the slower index.

The noise is that of Aer's `NoiseModel.from_backend`. After each gate its qubits are depolarised,
and then relax towards |0> for the gate's duration. The depolarising is just as strong as makes the
two together have the gate's stated error.
"""

import math
from functools import cache

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import Target

from qswap._internal.arguments import FloatArray
from qswap._internal.operators import PAULIS
from qswap.hardware.figures import stated_figures

# Qiskit's matrices have a gate's first qubit as the faster index.
_PAULI_PAIRS = np.array([np.kron(second, first) for first in PAULIS for second in PAULIS])

ZERO_STATE = np.array([1.0, 0.0, 0.0, 1.0])
# The mean of I is the trace, so this forgets a qubit.
TRACE = np.array([[1.0, 0.0, 0.0, 0.0]])
# RZ(t) is the sum of these three matrices, with the weights 1, cos t and sin t.
RZ_TERMS = np.array(
    [
        [[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]],
        [[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]],
        [[0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 0]],
    ],
    float,
)
# The operations without an angle that IBM's devices have.
FIXED_OPERATIONS = frozenset({"id", "x", "sx", "cx", "cz", "ecr", "reset"})


def rz(angle: float) -> FloatArray:
    """Return a turn about Z, without noise."""
    return RZ_TERMS[0] + math.cos(angle) * RZ_TERMS[1] + math.sin(angle) * RZ_TERMS[2]


class Channels:
    """The noisy operations of one device.

    Args:
        target: The device's figures. One that is missing stands for no noise.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self._qubit_properties = target.qubit_properties
        self._known: dict[tuple[str, tuple[int, ...]], FloatArray] = {}

    def operation(self, name: str, qubits: tuple[int, ...]) -> FloatArray:
        """Return one of `FIXED_OPERATIONS` with its noise; for "rz", the noise alone."""
        if (name, qubits) not in self._known:
            noise = self._noise(name, qubits)
            self._known[name, qubits] = noise if name == "rz" else noise @ _ideal(name)
        return self._known[name, qubits]

    def relaxation(self, qubit: int, seconds: float) -> FloatArray:
        """Return what a wait does: X and Y fade with T2, and Z returns to 1 with T1."""
        t1, t2 = self._lifetimes(qubit)
        channel = np.eye(4)
        channel[1, 1] = channel[2, 2] = math.exp(-seconds / t2)
        channel[3, 3] = math.exp(-seconds / t1)
        channel[3, 0] = 1 - channel[3, 3]
        return channel

    def readout(self, qubit: int) -> FloatArray:
        """Return the 2 x 4 matrix from a qubit's state to its chances of reading 0 and 1."""
        figures = stated_figures(self.target, "measure", (qubit,))
        error = getattr(figures, "error", None) or 0.0
        false_one = getattr(figures, "prob_meas1_prep0", error)
        false_zero = getattr(figures, "prob_meas0_prep1", error)
        confusion = np.array([[1 - false_one, false_zero], [false_one, 1 - false_zero]])
        populations = np.array([[1, 0, 0, 1], [1, 0, 0, -1]]) / 2
        return confusion @ populations

    def _lifetimes(self, qubit: int) -> tuple[float, float]:
        """Return T1 and T2. No qubit has a T2 above 2 T1, whatever its calibration found."""
        stated = self._qubit_properties[qubit] if self._qubit_properties else None
        t1 = getattr(stated, "t1", None) or math.inf
        t2 = getattr(stated, "t2", None) or math.inf
        return t1, min(t2, 2 * t1)

    def _noise(self, name: str, qubits: tuple[int, ...]) -> FloatArray:
        """Return the channel that follows an operation."""
        figures = stated_figures(self.target, name, qubits)
        # A reset leaves |0>, which cannot relax, and its stated error is no gate error.
        if figures is None or name == "reset":
            return np.eye(4 ** len(qubits))
        each = [self.relaxation(qubit, figures.duration or 0.0) for qubit in qubits]
        relaxation = each[0] if len(each) == 1 else np.kron(*each)
        kept = np.full(len(relaxation), _kept_by_depolarising(relaxation, figures.error or 0.0))
        kept[0] = 1
        return relaxation * kept


def _kept_by_depolarising(relaxation: FloatArray, error: float) -> float:
    """Return the factor on each Pauli's mean that brings a relaxation up to a gate's error."""
    # A channel of average gate error r shrinks the Paulis but I by 1 - r d / (d - 1) on average.
    paulis = len(relaxation) - 1
    dimension = math.isqrt(len(relaxation))
    wanted = 1 - error * dimension / (dimension - 1)
    by_relaxation = (float(relaxation.trace()) - 1) / paulis
    if wanted >= by_relaxation:
        return 1.0
    # The worst that can be, as on a dead coupler, is a random Pauli that is never I.
    least = -1 / paulis
    return least if wanted <= least * by_relaxation else wanted / by_relaxation


@cache
def _ideal(name: str) -> FloatArray:
    """Return one of `FIXED_OPERATIONS` without noise."""
    if name == "reset":
        return np.outer(ZERO_STATE, TRACE)
    gate = get_standard_gate_name_mapping()[name].to_matrix()
    paulis = PAULIS if len(gate) == 2 else _PAULI_PAIRS
    images = gate @ paulis @ gate.conj().T
    return np.einsum("iab,jba->ij", paulis, images).real / len(gate)
