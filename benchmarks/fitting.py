"""An exact fit down to a loss of 0.001. All use L-BFGS from one start. JAX compiles once for each fit."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit
from scipy.optimize import minimize

import qswap as qs
from benchmarks.harness import Row, peak, timed

LAYERS = 2
ENOUGH = 1e-3
Z = Parameter("z")
# PennyLane still looks for this where older versions of JAX had it.
jax.core.is_concrete = jax._src.core.is_concrete


def in_qiskit(qubits):
    angles = iter(ParameterVector("theta", 2 * qubits * LAYERS))
    circuit = QuantumCircuit(qubits)
    circuit.ry(Z, range(qubits))
    for _ in range(LAYERS):
        for qubit in range(qubits - 1):
            circuit.cz(qubit, qubit + 1)
        for qubit in range(qubits):
            circuit.ry(next(angles), qubit)
            circuit.rz(next(angles), qubit)
    return circuit


def ensemble(circuit, angles, values):
    rows = np.column_stack([np.tile(angles, (len(values), 1)), values])
    return qs.Ensemble.from_template(circuit, rows)


def descend(loss, start, has_gradient):
    def stop(intermediate_result):
        if intermediate_result.fun <= ENOUGH:
            raise StopIteration

    options = {"maxfun": 10**6, "maxcor": 20}
    found = minimize(
        loss, start, jac=has_gradient, method="L-BFGS-B", callback=stop, options=options
    )
    assert found.fun <= ENOUGH


def with_qswap(circuit, data, values, start):
    assert qs.fit(circuit, data, {Z: values}, initial=start, tolerance=ENOUGH).distance <= ENOUGH


def with_differences(circuit, data, values, start):
    descend(lambda angles: qs.mmd(ensemble(circuit, angles, values), data), start, False)


def with_pennylane(circuit, data, values, start):
    jax.clear_caches()
    qubits = circuit.num_qubits

    @qml.qnode(qml.device("default.qubit", wires=range(qubits)[::-1]), interface="jax")
    def states(angles):
        for qubit in range(qubits):
            qml.RY(values, qubit)
        for layer in angles.reshape(LAYERS, qubits, 2):
            for qubit in range(qubits - 1):
                qml.CZ([qubit, qubit + 1])
            for qubit in range(qubits):
                qml.RY(layer[qubit, 0], qubit)
                qml.RZ(layer[qubit, 1], qubit)
        return qml.state()

    def potential(left, right):
        return jnp.mean(abs(left.conj() @ right.T) ** 4)

    @jax.jit
    @jax.value_and_grad
    def loss(angles):
        own = states(angles)
        return potential(own, own) - 2 * potential(own, data.states) + constant

    constant = qs.frame_potential(data, 2)
    with jax.enable_x64(True):
        descend(loss, start, True)


def rows() -> Iterator[Row]:
    for qubits, size in ((4, 50), (8, 50), (8, 400)):
        rng = np.random.default_rng(qubits)
        circuit = in_qiskit(qubits)
        values = rng.uniform(0, np.pi, size)
        truth = rng.uniform(-np.pi, np.pi, circuit.num_parameters - 1)
        data = qs.Ensemble(ensemble(circuit, truth, values).states)
        problem = circuit, data, values, truth + rng.normal(0, 0.5, len(truth))
        ours = partial(with_qswap, *problem)
        memory, seconds = peak(ours), timed(ours)[0]
        task = f"fit, {qubits} q, {size} states, {len(truth)} parameters"
        for name, peer in (
            ("differences of `mmd`", with_differences),
            ("PennyLane with JAX", with_pennylane),
        ):
            yield Row(task, seconds, memory, name, timed(partial(peer, *problem))[0])
