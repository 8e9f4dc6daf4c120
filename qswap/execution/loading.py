"""Ideal tests of wide states, whose preparations are simulated apart and then loaded into Aer.

Until the comparison begins the two registers are in a product state. Aer would still carry all
their 4^n amplitudes through each of the preparations' gates, of which there can be 2^n.
"""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction

from qswap._internal.arguments import FloatArray
from qswap._internal.private_api import append_unchecked
from qswap._internal.walk import walk
from qswap.ensembles.preparation import Preparation, Skeleton, u_gate
from qswap.schemes.batch import STATEVECTOR, Sweep

# Matters of speed. Below this width, Aer binds and runs the gates sooner than circuits are built.
_LEAST_QUBITS = 10
# The amplitudes that one job loads: 128 MB, of which Aer makes copies.
_JOB_AMPLITUDES = 2**23


@dataclass(frozen=True, eq=False)
class Loaded:
    """A test's template, cut where its parameters end.

    Attributes:
        skeleton: The gates that prepare the states.
        comparison: The instructions after those, on all the template's wires.
    """

    skeleton: Skeleton
    comparison: QuantumCircuit

    @classmethod
    def of(cls, sweep: Sweep) -> Loaded | None:
        """Cut a template that is as it was built; None if it is narrow, or of another form."""
        circuit = sweep.circuit
        if sweep.method != STATEVECTOR or sweep.twirled or circuit.num_qubits < _LEAST_QUBITS:
            return None
        skeleton = []
        for step, qubits, _ in walk(circuit):
            if step.name != "cz" and not (step.name == "u" and step.is_parameterized()):
                break
            skeleton.append(tuple(qubits))
        while skeleton and len(skeleton[-1]) == 2:  # A comparison may begin with CZs.
            skeleton.pop()
        comparison = circuit.copy_empty_like()
        for step in circuit.data[len(skeleton) :]:
            append_unchecked(comparison, step)
        if comparison.num_parameters or not skeleton:
            return None
        return cls(tuple(skeleton), comparison)

    @property
    def rows_a_job(self) -> int:
        """The most rows whose states are held at once."""
        return max(1, _JOB_AMPLITUDES >> self.comparison.num_qubits)

    def circuits(self, values: FloatArray) -> list[QuantumCircuit]:
        """Return for each row of angles a circuit that loads its states, and compares them."""
        template = self.comparison
        gates = u_gate(*values.reshape(len(values), -1, 3).transpose(2, 0, 1))
        preparation = Preparation(template.num_qubits, self.skeleton, gates)
        states = np.ones((len(values), 1))
        for register in template.qregs:
            own = preparation.states([template.find_bit(qubit).index for qubit in register])
            states = (own[:, :, None] * states[:, None]).reshape(len(values), -1)
        circuits = []
        for state in states:
            circuit = template.copy()
            # Aer knows this by name. Qiskit's own class would check each amplitude in Python.
            load = Instruction("set_statevector", template.num_qubits, 0, [state])
            circuit.data.insert(0, CircuitInstruction(load, template.qubits))
            circuits.append(circuit)
        return circuits
