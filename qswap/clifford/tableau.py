"""A stabilizer state on Qiskit's tableaux, with independent parts kept apart."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages load on first use, which keeps commands quick to start.
from qiskit.quantum_info import Clifford

from qswap._internal.arguments import BoolArray, IntArray
from qswap._internal.private_api import apply_gates
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.merging import Gate, merged

# Small parts share a tableau of about this many wires, on which a gate costs no more than on two.
_SHARED_WIRES = 256


class _Part(NamedTuple):
    """Some wires, in rising order, that no gate joins to any other; and the gates on them."""

    wires: IntArray
    clifford: Clifford


class Tableaux:
    """The state that some gates make of zeros."""

    def __init__(self) -> None:
        self._parts: list[_Part] = []

    def apply(self, gates: Sequence[Gate], num_wires: int) -> None:
        """Apply more gates. They may use new wires, up to `num_wires` in all."""
        labels = self._labels(gates, num_wires)
        self._parts = [self._part(np.flatnonzero(labels == each)) for each in np.unique(labels)]
        if len(self._parts) == 1:
            apply_gates(self._parts[0].clifford, merged(gates, num_wires))
            return
        owners, places = (each.tolist() for each in self._addresses())
        by_part: list[list[Gate]] = [[] for _ in self._parts]
        for name, wires in gates:
            by_part[owners[wires[0]]].append((name, [places[wire] for wire in wires]))
        for part, own in zip(self._parts, by_part, strict=True):
            apply_gates(part.clifford, merged(own, len(part.wires)))

    def distribution(self, wires: Sequence[int]) -> AffineSubspace:
        """Return the distribution of some wires, if they were measured now."""
        owners, places = (each[wires] for each in self._addresses())
        outcome = np.zeros((1, len(wires)), bool)
        bases = []
        for owner in np.unique(owners):
            bits = np.flatnonzero(owners == owner)
            outcome[0, bits], own = _outcomes(self._parts[owner].clifford, places[bits])
            basis = np.zeros((len(own), len(wires)), bool)
            basis[:, bits] = own
            bases.append(f2.pack(basis))
        return AffineSubspace._spanned(len(wires), f2.pack(outcome)[0], np.vstack(bases))

    def _labels(self, gates: Sequence[Gate], num_wires: int) -> IntArray:
        """Give each wire a number, which is the same for all that must share a tableau."""
        if num_wires <= _SHARED_WIRES:
            return np.zeros(num_wires, int)
        links = [wires for _, wires in gates if len(wires) == 2]
        for part in self._parts:
            links.extend(pairwise(part.wires.tolist()))
        ends = np.array(links, int).reshape(-1, 2).T
        graph = scipy.sparse.coo_array((np.ones(len(links)), ends), (num_wires, num_wires))
        _, components = scipy.sparse.csgraph.connected_components(graph, directed=False)
        sizes = np.bincount(components)
        return ((np.cumsum(sizes) - 1) // _SHARED_WIRES)[components]

    def _part(self, wires: IntArray) -> _Part:
        """Return a part on some wires, which takes over all the parts among them."""
        inside = [part for part in self._parts if part.wires[0] in wires]
        if inside and len(inside[0].wires) == len(wires):
            return inside[0]
        n = len(wires)
        # Gates act on columns, so those are kept contiguous.
        tableau = np.eye(2 * n, 2 * n + 1, dtype=bool, order="F")
        for part in inside:
            places = np.searchsorted(wires, part.wires)
            rows = np.append(places, n + places)
            tableau[np.ix_(rows, np.append(rows, 2 * n))] = part.clifford.tableau
        return _Part(wires, Clifford(tableau, validate=False, copy=False))

    def _addresses(self) -> tuple[IntArray, IntArray]:
        """Return each wire's part, and its place there."""
        owners, places = np.empty((2, sum(len(part.wires) for part in self._parts)), int)
        for number, part in enumerate(self._parts):
            owners[part.wires] = number
            places[part.wires] = np.arange(len(part.wires))
        return owners, places


def _outcomes(clifford: Clifford, wires: IntArray) -> tuple[BoolArray, BoolArray]:
    """Return one outcome of some wires, and a basis of its differences from the others."""
    # The stabilizers' X parts lead from one outcome to all the others.
    basis, pivots = f2.row_reduce(f2.pack(clifford.stab_x[:, wires]))
    checks, own_bits = f2.null_space(basis, pivots, len(wires))
    # Each check is a product of Zs, and so of the stabilizers whose destabilizers it flips.
    factors = f2.multiply(checks, f2.pack(clifford.destab_x[:, wires].T))
    outcome = np.zeros(len(wires), bool)
    outcome[own_bits] = _sign_bits(clifford, f2.unpack(factors, clifford.num_qubits))
    return outcome, f2.unpack(basis, len(wires))


def _sign_bits(clifford: Clifford, factors: BoolArray) -> IntArray:
    """Return the signs of products of stabilizers that have no X part.

    Each stabilizer is i^k X^x Z^z. A product gathers those powers of i, and a factor -1 each time
    that an X is moved past a Z on the same wire.

    Args:
        clifford: The tableau.
        factors: For each product, a row that says which stabilizers it has.

    Returns:
        For each product, 1 if it is minus a string of Zs, and 0 if it is plus.
    """
    used = np.flatnonzero(factors.any(0))
    x = clifford.stab_x[used]
    z = clifford.stab_z[used]
    chosen = f2.pack(factors[:, used])

    def count_chosen(among: f2.Words) -> IntArray:
        return np.bitwise_count(chosen & among).sum(1)

    # Y is i X Z, and the tableau's own sign is i^2.
    powers = (np.count_nonzero(x & z, axis=1) + 2 * clifford.stab_phase[used]) % 4
    factors_of_i = count_chosen(f2.pack(powers[None] & 1))
    factors_of_minus_one = count_chosen(f2.pack(powers[None] & 2))
    z_meets_x = f2.unpack(f2.multiply(f2.pack(z), f2.pack(x.T)), len(used))
    exchanges = count_chosen(f2.multiply(chosen, f2.pack(np.triu(z_meets_x, 1))))
    return (factors_of_i // 2 + factors_of_minus_one + exchanges) % 2
