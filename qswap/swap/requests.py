"""Pairs of states to requests: one template for each two skeletons, and a row for each pair."""

from collections.abc import Iterator

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import FloatArray, IntArray
from qswap.circuits.swap import pair_template
from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.preparation import Preparation, Skeleton
from qswap.execution.jobs import MPS, Request

MAX_TEST_QUBITS = 27
_MANY_SKELETONS = 4


def simulation_method(a: Ensemble, b: Ensemble) -> str:
    """Choose Aer's method for the tests of two ensembles."""
    qubits = a.width + b.width + 1
    bond = sum(max((p.bond_bits() for p in e.preparations), default=e.width // 2) for e in (a, b))
    if a.prefix is not None or b.prefix is not None:
        return "statevector"
    if qubits <= MAX_TEST_QUBITS:
        return MPS if qubits > max(19, 3 * bond + 12) else "statevector"
    if all(side.preparations or side.width <= 13 for side in (a, b)) and (
        a.preparations or b.preparations
    ):
        return MPS
    raise ValueError(
        f"SWAP tests of these amplitudes take {qubits} qubits, and the limit is "
        f"{MAX_TEST_QUBITS}. Use the exact functions, or give the states as circuits."
    )


class Templates:
    """The circuits that test the states of two ensembles, numbered first a's and then b's.

    Args:
        unify: prepare states of many skeletons from their amplitudes instead, where that takes no
            more gates, since each two skeletons must be compiled and calibrated.

    Attributes:
        structures: for each state, the index of its skeleton.
    """

    def __init__(self, a: Ensemble, b: Ensemble, test: str = "cswap", unify: bool = False) -> None:
        self.sides = tuple(_unified(side) if unify else side for side in (a, b))
        self.test, self.num_qubits = test, a.num_qubits
        self.method = simulation_method(*self.sides)
        index: dict[tuple[Skeleton, object], int] = {}
        structures = []
        for side in self.sides:
            samples = side.preparations or [side.preparation(np.zeros(1, int))]
            kind = side.label_bits, side.prefix is not None and side.fingerprint
            known = [index.setdefault((sample.skeleton, kind), len(index)) for sample in samples]
            structures.append(np.array(known)[side.groups])
        self.structures = np.concatenate(structures)
        self._circuits: dict[tuple[int, int], QuantumCircuit] = {}

    def preparation(self, members: IntArray) -> Preparation:
        """Return the gates of some states of one skeleton, in increasing order."""
        count = len(self.sides[0])
        split = members[members < count], members[members >= count] - count
        parts = [side.preparation(m) for side, m in zip(self.sides, split, strict=True) if len(m)]
        gates = np.concatenate([part.gates for part in parts])
        return Preparation(parts[0].num_qubits, parts[0].skeleton, gates)

    def is_pure(self, members: IntArray) -> bool:
        """Whether the circuits of some states prepare them without purifying qubits."""
        return all(self.sides[int(m >= len(self.sides[0]))].is_pure for m in members)

    def requests(
        self, first: IntArray, second: IntArray, shots: IntArray
    ) -> Iterator[tuple[IntArray, tuple[int, int], Request]]:
        """Yield requests, each with the positions of the pairs that it tests, and its skeletons."""
        turn = self.structures[first] > self.structures[second]
        first, second = np.where(turn, second, first), np.where(turn, first, second)
        keys = self.structures[first] * len(self.structures) + self.structures[second]
        order = np.argsort(keys, kind="stable")
        for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            key = divmod(int(keys[positions[0]]), len(self.structures))
            (left, x), (right, y) = (self._angles(m[positions]) for m in (first, second))
            if key not in self._circuits:
                sides = [
                    self.sides[int(m[positions[0]] >= len(self.sides[0]))] for m in (first, second)
                ]
                self._circuits[key] = pair_template(left, right, self.num_qubits, self.test, sides)
            request = Request(self._circuits[key], np.hstack([x, y]), shots[positions], self.method)
            yield positions, key, request

    def _angles(self, members: IntArray) -> tuple[Preparation, FloatArray]:
        distinct, inverse = np.unique(members, return_inverse=True)
        preparation = self.preparation(distinct)
        return preparation, preparation.angles()[inverse]


def _unified(side: Ensemble) -> Ensemble:
    if len(side.preparations) <= _MANY_SKELETONS or side.num_qubits > 10:
        return side
    deepest = max(sum(len(step) == 2 for step in p.skeleton) for p in side.preparations)
    cheap = side.dimension - side.num_qubits - 1 <= max(deepest, 4)
    return Ensemble(side.states) if cheap else side
