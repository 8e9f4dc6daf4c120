"""Transport between states that repeat: each is moved once, and its moves are then shared out."""

from dataclasses import dataclass, replace

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.exact.kernel import Kernel
from qswap.exact.solver import Transport


@dataclass(frozen=True, eq=False)
class Repeats:
    """Some of a kernel's states, sorted into kinds of equal ones.

    Attributes:
        examples: One state of each kind.
        kinds: Each state's kind.
        weights: Each state's weight.
    """

    examples: IntArray
    kinds: IntArray
    weights: FloatArray

    @classmethod
    def of(cls, kernel: Kernel, states: IntArray, weights: FloatArray) -> Repeats:
        """Sort some of a kernel's states."""
        _, firsts, kinds = np.unique(kernel.keys(states), return_index=True, return_inverse=True)
        return cls(states[firsts], kinds, weights[states] / weights[states].sum())

    @property
    def totals(self) -> FloatArray:
        """The weight of each kind."""
        return np.bincount(self.kinds, self.weights)

    def shared(self, ends: IntArray, mass: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
        """Cut the moves that end at each kind among its states. Return each piece's move, state and mass."""
        moves = np.argsort(ends, kind="stable")
        states = np.argsort(self.kinds, kind="stable")
        move_limits = np.cumsum(mass[moves])[:-1]
        state_limits = np.cumsum(self.weights[states])[:-1]
        limits = np.sort(np.concatenate([[0, 1], move_limits, state_limits]))
        moves = moves[np.searchsorted(move_limits, limits[:-1], "right")]
        states = states[np.searchsorted(state_limits, limits[:-1], "right")]
        pieces = np.diff(limits)
        # Rounding leaves slivers where one kind ends and the next begins.
        real = (ends[moves] == self.kinds[states]) & (pieces > 0)
        return moves[real], states[real], pieces[real]


def for_each_state(plan: Transport, rows: Repeats, columns: Repeats) -> Transport:
    """Turn a plan between kinds into one between their states."""
    moves, starts, mass = rows.shared(plan.rows, plan.mass)
    moves, ends, mass = columns.shared(plan.columns[moves], mass)
    return replace(
        plan,
        rows=starts[moves],
        columns=ends,
        mass=mass,
        row_prices=plan.row_prices[rows.kinds],
        column_prices=plan.column_prices[columns.kinds],
    )
