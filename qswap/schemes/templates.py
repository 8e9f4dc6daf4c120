"""Pairs of states as sweeps: one template for each two skeletons, and a row for each pair."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.calibration import Turn
from qswap.circuits.swap import pair_template
from qswap.ensembles.preparation import Preparation
from qswap.ensembles.sources import Amplitudes, Dynamic, Source
from qswap.ensembles.synthesis import skeleton_for, synthesize
from qswap.schemes.batch import MATRIX_PRODUCT, STATEVECTOR, Rows, Sweep
from qswap.schemes.turns import turn_for, turned_by_qubit, turned_whole

MAX_TEST_QUBITS = 27
# A bound from counting gates. Circuits that reach it would take days, and most reach about half its bits.
MAX_BOND_BITS = 16
# A state vector is quick up to this many qubits, whatever the entanglement.
_QUICK_QUBITS = 19
# A matrix product costs about the cube of its bond dimension, times 2^12 for Aer's bookkeeping.
_BOND_POWER = 3
_MATRIX_PRODUCT_OVERHEAD = 12
# More skeletons than this are rebuilt from their amplitudes on a noisy device, if the states are
# this narrow, and that takes no more CZs than the deepest has or than two qubits ever need.
_MANY_SKELETONS = 4
_MOST_REBUILT_QUBITS = 10
_FEW_CZS = 4


def simulation_method(a: Source, b: Source) -> str:
    """Choose Aer's method for the tests of two ensembles."""
    if isinstance(a, Dynamic) or isinstance(b, Dynamic):
        return STATEVECTOR
    qubits = a.width + b.width + 1
    if qubits <= _QUICK_QUBITS:
        return STATEVECTOR
    if qubits <= MAX_TEST_QUBITS:
        cost = _BOND_POWER * (_bond_bits(a) + _bond_bits(b)) + _MATRIX_PRODUCT_OVERHEAD
        return MATRIX_PRODUCT if cost < qubits else STATEVECTOR
    if all(source.preparations or source.width <= MAX_TEST_QUBITS // 2 for source in (a, b)):
        return MATRIX_PRODUCT
    raise ValueError(
        f"SWAP tests of these amplitudes take {qubits} qubits, and the limit is "
        f"{MAX_TEST_QUBITS}. Use the exact functions, or give the states as circuits."
    )


def refuse_too_entangled(a: Source, b: Source) -> None:
    """Refuse to simulate tests that are too wide for a state vector, and may be too entangled for less."""
    if a.width + b.width < MAX_TEST_QUBITS or not (a.preparations and b.preparations):
        return
    if (bits := _bond_bits(a) + _bond_bits(b)) > MAX_BOND_BITS:
        raise ValueError(
            f"Simulating tests of these circuits may need a bond dimension of 2^{bits}, and the limit "
            f'is 2^{MAX_BOND_BITS}. Use backend="analytic" if their state vectors fit; or your own '
            'AerSimulator(method="matrix_product_state") if they are less entangled than their gates allow.'
        )


def _bond_bits(source: Source) -> int:
    return max((each.bond_bits() for each in source.preparations), default=source.width // 2)


class Templates:
    """The tests of two sources' circuits, which are numbered a's, then b's, then any references.

    Args:
        a: The first ensemble's source.
        b: The second's.
        comparison: The test's own gates and measurements.
        unify: Whether to prepare states of many skeletons from their amplitudes instead, where
            that is no deeper, since each two skeletons must be compiled and calibrated.
        references: The known states that the others may meet.

    Attributes:
        skeletons: For each circuit, the index of its skeleton.
    """

    def __init__(
        self,
        a: Source,
        b: Source,
        comparison: QuantumCircuit,
        unify: bool = False,
        references: Source | None = None,
    ) -> None:
        self.sources = (_unified(a), _unified(b)) if unify else (a, b)
        self._numbered = self.sources if references is None else (*self.sources, references)
        self._starts = np.cumsum([0, *map(len, self._numbered[:-1])])
        self.num_qubits = a.num_qubits
        self._comparison = comparison
        self._method = simulation_method(*self.sources)
        self._circuits: dict[tuple[int, int], QuantumCircuit] = {}
        index: dict[Hashable, int] = {}
        skeletons = []
        for source in self._numbered:
            samples = source.preparations or [skeleton_for(source.width)]
            keys = [(s.skeleton, s.resets, source.label_bits, id(source.prefix)) for s in samples]
            of_groups = np.array([index.setdefault(key, len(index)) for key in keys])
            skeletons.append(of_groups[source.groups])
        self.skeletons = np.concatenate(skeletons)

    def source(self, member: int) -> Source:
        """Return the source of one circuit."""
        return self._numbered[np.searchsorted(self._starts, member, "right") - 1]

    def preparation(self, members: IntArray) -> Preparation:
        """Return the gates of some circuits of one skeleton, given in increasing order."""
        by_source = np.split(members, np.searchsorted(members, self._starts[1:]))
        parts = [
            source.preparation(own - start)
            for source, start, own in zip(self._numbered, self._starts, by_source, strict=True)
            if len(own)
        ]
        return replace(parts[0], gates=np.concatenate([part.gates for part in parts]))

    def sweeps(self, first: IntArray, second: IntArray, shots: IntArray) -> Iterator[Sweep]:
        """Yield the tests of the pairs (first[e], second[e]), in which pair e is entry e."""
        for key, entries, left, right in self._by_template(first, second):
            values = np.hstack([self._angles(left), self._angles(right)])
            rows = Rows.of_data(values, shots[entries], entries)
            yield Sweep(self._circuits[key], rows, key, self._method)

    def twirled_sweeps(
        self,
        first: IntArray,
        second: IntArray,
        shots: IntArray,
        unit: int,
        rng: np.random.Generator,
    ) -> Iterator[Sweep]:
        """Yield the same tests with a row for each unit of shots, in its own order and turn."""
        for key, entries, left, right in self._by_template(first, second):
            pair_of_row = np.repeat(np.arange(len(entries)), shots[entries] // unit)
            members = np.array([left, right])[:, pair_of_row]
            # Each label is read from its own state's register, so those states keep their places.
            if key[0] == key[1] and not self.source(left[0]).label_bits:
                members = rng.permuted(members, axis=0)
            values = np.hstack([each.angles() for each in self._turned(members, rng)])
            rows = Rows.of_data(values, np.full(len(values), unit), entries[pair_of_row])
            yield Sweep(self._circuits[key], rows, key, self._method, twirled=True)

    def _by_template(
        self, first: IntArray, second: IntArray
    ) -> Iterator[tuple[tuple[int, int], IntArray, IntArray, IntArray]]:
        """Build each template, and yield its key, its entries, and their left and right circuits."""
        # The overlap is symmetric, so two skeletons need only one order.
        turned = self.skeletons[first] > self.skeletons[second]
        first, second = np.where(turned, second, first), np.where(turned, first, second)
        keys = self.skeletons[first] * len(self.skeletons) + self.skeletons[second]
        order = np.argsort(keys, kind="stable")
        for entries in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            key = divmod(int(keys[entries[0]]), len(self.skeletons))
            left, right = first[entries], second[entries]
            if key not in self._circuits:
                self._circuits[key] = pair_template(
                    self._example(left[0]),
                    self._example(right[0]),
                    (self.source(left[0]), self.source(right[0])),
                    self._comparison,
                )
            yield key, entries, left, right

    def _example(self, member: int) -> Preparation:
        """Return some gates on one circuit's skeleton."""
        source = self.source(member)
        return (
            self.preparation(np.array([member]))
            if source.preparations
            else skeleton_for(source.width)
        )

    def _distinct(self, members: IntArray) -> tuple[Preparation, IntArray]:
        """Return the gates of the different circuits among some, and which of them each one is."""
        used = np.bincount(members.ravel()) > 0
        return self.preparation(np.flatnonzero(used)), (np.cumsum(used) - 1)[members]

    def _angles(self, members: IntArray) -> FloatArray:
        preparation, places = self._distinct(members)
        return preparation.angles().take(places, axis=0)

    def _turned(self, members: IntArray, rng: np.random.Generator) -> Iterable[Preparation]:
        """Return the gates of the pairs (members[0], members[1]), each after a turn of its own."""
        if turn_for(*self.sources) is Turn.WHOLE:
            preparation, places = self._distinct(members)
            return map(synthesize, turned_whole(preparation.states()[places], rng))
        left, right = (gates.take(places) for gates, places in map(self._distinct, members))
        return turned_by_qubit(left, right, self.num_qubits, rng)


def _unified(source: Source) -> Source:
    if len(source.preparations) <= _MANY_SKELETONS or source.num_qubits > _MOST_REBUILT_QUBITS:
        return source
    deepest = max(sum(len(step) == 2 for step in each.skeleton) for each in source.preparations)
    from_amplitudes = source.dimension - source.num_qubits - 1
    if from_amplitudes > max(deepest, _FEW_CZS):
        return source
    return Amplitudes(source.purifications)
