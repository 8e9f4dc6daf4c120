"""Exact gradients of a user's circuit, by running its gates backwards.

They are in NumPy, since JAX would take longer to load and compile than most such trainings do.
"""

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.preparation import apply_cz, with_gate
from qswap.ensembles.trainable import Point, Trainable, Undefined
from qswap.losses.moments import target_of
from qswap.losses.transport import optimal_plan
from qswap.variational.optimize import Objective

# No distance is above 2, so a line search turns back from this.
_OUT_OF_BOUNDS = 3.0


def objective(model: Trainable, data: Ensemble, k: int | None) -> Objective:
    """Return MMD-k, or for None the Wasserstein distance, as a function of the parameters."""
    weights = model.weights
    target = None if k is None else target_of(data, (k,), len(weights))

    def loss_and_gradient(parameters: FloatArray) -> tuple[float, FloatArray]:
        try:
            point = model.at(parameters)
        except Undefined:
            return _OUT_OF_BOUNDS, np.zeros(len(parameters))
        states = point.circuits.states().T
        if k is None or target is None:
            plan = optimal_plan(states, weights, data)
            loss = plan.cost(states, np.zeros(len(weights)))
            costates = plan.costates(states)
        else:
            loss = target.distance(states, weights, (k,))
            costates = target.costates(states, weights, k)
        return float(loss), model.gradient(point, _by_angle(model, point, states, costates))

    return loss_and_gradient


def _by_angle(
    model: Trainable, point: Point, states: ComplexArray, costates: ComplexArray
) -> FloatArray:
    """Return Re <costate | d state / d angle> for each state and trained rotation.

    Both columns are taken back to just before each free gate. There the derivative of a state is
    -i K / 2 times the state, for the rotation's generator K.
    """
    circuits = point.circuits
    inverses = np.ascontiguousarray(circuits.gates.conj().transpose(1, 3, 2, 0))
    is_trained = np.isin(np.arange(len(inverses)), model.gate_of)
    elements = np.zeros(inverses.shape, complex)
    both = np.array([costates, states], order="C")
    gate = len(inverses)
    for qubits in reversed(circuits.skeleton):
        if len(qubits) == 2:
            apply_cz(both, *qubits)
            continue
        gate -= 1
        both = with_gate(both, inverses[gate], qubits[0])
        if is_trained[gate]:
            bra, ket = both.reshape(2, -1, 2, 2 ** qubits[0], both.shape[-1])
            elements[gate] = np.einsum("haln,hbln->abn", bra.conj(), ket)
    return np.einsum("rabn,nrab->nr", elements[model.gate_of], point.generators).imag / 2
