"""The Wasserstein distance, whose plan is solved outside JAX and then held fixed."""

from typing import Any, NamedTuple

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.exact.overlaps import kernel_of
from qswap.exact.transport import cheapest
from qswap.losses.moments import abs_squared

# A state that never occurs must still be a state, and have a price. These offsets see to that, and
# are too small to move a loss.
_AMPLITUDE_OFFSET = 1e-20
_WEIGHT_OFFSET = 1e-14


class Plan(NamedTuple):
    """An optimal plan, whose edge e moves `mass[e]` from state `rows[e]` to `partners[e]`.

    Attributes:
        rows: Each edge's state.
        partners: The purifications of the data at their other ends, of shape (edges, rank, d).
        mass: What each moves.
        prices: The dual variable of each state's weight.
    """

    rows: Any
    partners: Any
    mass: Any
    prices: Any

    def cost(self, states: Any, weight_changes: Any) -> Any:
        """Return the distance. At the optimum only the edges' costs and the weights' prices move it."""
        purities = abs_squared(self.partners.conj() @ self.partners.swapaxes(1, 2)).sum((1, 2))
        costs = (1 + purities) / 2 - abs_squared(self._amplitudes(states)).sum(1)
        return self.mass @ costs + self.prices @ weight_changes

    def costates(self, states: ComplexArray) -> ComplexArray:
        """Return c such that the distance changes by Re <c | change of the states>."""
        pulls = np.einsum("e,er,erd->ed", self.mass, self._amplitudes(states), self.partners)
        by_state = np.zeros(states.T.shape, complex)
        np.add.at(by_state, self.rows, -2 * pulls)
        return by_state.T

    def _amplitudes(self, states: Any) -> Any:
        return (self.partners.conj() * states.T[self.rows, None]).sum(-1)


def num_edges(count: int, data: Ensemble) -> int:
    """Return the size of every plan. JAX compiles again for each shape, so empty edges fill it."""
    return count + len(data)


def optimal_plan(states: ComplexArray, weights: FloatArray, data: Ensemble) -> Plan:
    """Return the cheapest way to move some states onto the data."""
    count = len(weights)
    # The kernel numbers the states first, and the data after them.
    kernel = kernel_of(Ensemble(states.T + _AMPLITUDE_OFFSET, normalize=True), data)
    occupied = np.flatnonzero(data.weights)
    own = weights.astype(float) + _WEIGHT_OFFSET
    all_weights = np.append(own / own.sum(), data.weights)
    best = cheapest(kernel, np.arange(count), count + occupied, all_weights)
    padding = (0, num_edges(count, data) - len(best.mass))
    return Plan(
        rows=np.pad(best.rows, padding),
        partners=source_of(data).purifications[occupied[np.pad(best.columns, padding)]],
        mass=np.pad(best.mass, padding),
        prices=best.row_prices,
    )
