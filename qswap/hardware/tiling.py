"""Where on a chip copies of one compiled test can run side by side, and how many are worth it."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import rustworkx
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap.hardware.figures import GAIN_POWER, operations, stated_error, stated_gain
from qswap.hardware.machine import Machine
from qswap.hardware.placement import Errors, Qubits, without_idle_qubits
from qswap.hardware.pricing import SECONDS_A_SUB_JOB
from qswap.schemes.batch import Batch, Sweep

# The error of MMD-2 goes as gain^-2, and near an overlap of 1 noise adds to a shot's variance too.
# So a shot's information is taken as this power of its gain.
_INFORMATION_POWER = 6
# The tiles' mean gain stays above this share of the best single place's. Equal shots then give
# 0.965^-3 = 1.11 times the error, which leaves room below 1.2 for the scatter between tiles.
# Where all overlaps are near 1, the error goes as the root of the loss instead, and grows by more.
_LEAST_GAIN_SHARE = 0.965
# With fewer tests, a tile's share of the calibration could not show that it is dead.
_TESTS_A_TILE = 2500
# A device that states no timing is taken to be like IBM's.
_USUAL_SHOT_SECONDS = 250e-6
# Tiles are picked greedily, once for each of these powers of their gain. Low ones pack tightly,
# and high ones take the best places first.
_GREEDY_POWERS = (2, 8, 16, 32, 64)
# These bound the search for wide tests and on dense chips: its steps, the placements that it
# finds, and the best of those that are packed.
_MOST_SEARCH_STEPS = 2_000_000
_MOST_PLACEMENTS = 20_000
_MOST_CANDIDATES = 1500


class Workload(NamedTuple):
    """What one template may have to run in all: its tests, and the rounds that they come in."""

    shots: float
    rounds: int

    @classmethod
    def of(cls, sweep: Sweep, batch: Batch) -> Workload:
        """Take it that a sweep keeps its share of a batch's shots in any later rounds."""
        share = int(sweep.rows.shots.sum()) / batch.shots
        plan = batch.plan
        return cls(share * (batch.shots + plan.later_shots), 1 + (plan.later_rounds or 0))


class Placements(NamedTuple):
    """Tiles, from the best to the worst.

    Attributes:
        qubits: A row for each, with the physical qubit for each one that the circuit uses.
        gains: What the device's figures say of each.
    """

    qubits: IntArray
    gains: FloatArray

    def take(self, tiles: IntArray) -> Placements:
        """Return some of the tiles."""
        return Placements(self.qubits[tiles], self.gains[tiles])


def best_tiles(circuit: QuantumCircuit, machine: Machine, workload: Workload) -> Placements | None:
    """Choose the tiles that give the most information a second.

    Args:
        circuit: A test, compiled for the best place that it has alone.
        machine: The device. An idle qubit is left between any two tiles.
        workload: What they will run.

    Returns:
        The tiles; None if one test at a time is best.
    """
    most = int(min(workload.shots // _TESTS_A_TILE, machine.parallel or np.inf))
    # A conditional makes the whole chip wait, so a tile would idle through those of all the others.
    if most < 2 or machine.target is None or circuit.has_control_flow_op():
        return None
    candidates = _candidates(without_idle_qubits(circuit), machine.target, machine.qubits)
    clashes = _clashes(candidates.qubits, machine.target)
    gain_alone = stated_gain(circuit, machine.target)
    busy_seconds = workload.shots * (machine.shot_seconds(circuit) or _USUAL_SHOT_SECONDS)

    def information_rate(gains: FloatArray) -> float:
        seconds = SECONDS_A_SUB_JOB * workload.rounds + busy_seconds / len(gains)
        return float(gains.mean() ** _INFORMATION_POWER / seconds)

    choices = [
        candidates.take(apart[:count])
        for apart in _packings(candidates.gains, clashes)
        for count in range(2, min(most, len(apart)) + 1)
    ]
    good = [each for each in choices if each.gains.mean() >= _LEAST_GAIN_SHARE * gain_alone]
    best = max(good, key=lambda each: information_rate(each.gains), default=None)
    if best is None or information_rate(best.gains) <= information_rate(np.array([gain_alone])):
        return None
    return best


def _candidates(circuit: QuantumCircuit, target: Target, allowed: Qubits | None) -> Placements:
    """List the sets of good qubits that can run a circuit as it is, each in its best order."""
    chip = _good_part(target, allowed)
    shape = _shape(circuit)
    found = rustworkx.vf2_mapping(
        chip, shape, subgraph=True, induced=False, id_order=False, call_limit=_MOST_SEARCH_STEPS
    )
    rows = [sorted(each, key=each.__getitem__) for each in islice(found, _MOST_PLACEMENTS)]
    qubits = np.array(rows, int).reshape(-1, circuit.num_qubits)
    gains = _survivals(circuit, target, qubits) ** GAIN_POWER
    ranked = Placements(qubits, gains).take(
        np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]
    )
    _, firsts = np.unique(np.sort(ranked.qubits), axis=0, return_index=True)
    return ranked.take(np.sort(firsts)[:_MOST_CANDIDATES])


def _good_part(target: Target, allowed: Qubits | None) -> rustworkx.PyGraph:
    """Return the graph of a chip, without its qubits and couplers that are very bad."""
    errors = Errors.of(target)
    avoided = errors.very_bad()
    chip = rustworkx.PyGraph()
    chip.add_nodes_from(range(target.num_qubits))
    chip.add_edges_from_no_data([(a, b) for a, b in errors.couplers if (a, b) not in avoided])
    usable = set(range(target.num_qubits) if allowed is None else allowed)
    chip.remove_nodes_from([q for q in chip.node_indices() if (q,) in avoided or q not in usable])
    return chip


def _shape(circuit: QuantumCircuit) -> rustworkx.PyGraph:
    """Return the couplers that a circuit needs, and a few more that keep its parts together."""
    shape = rustworkx.PyGraph(multigraph=False)
    shape.add_nodes_from(range(circuit.num_qubits))
    for _, qubits in operations(circuit):
        shape.add_edges_from_no_data(list(pairwise(qubits)))
    parts = sorted(map(sorted, rustworkx.connected_components(shape)))
    for first, second in pairwise(parts):
        shape.add_edge(min(first, key=shape.degree), min(second, key=shape.degree), None)
    return shape


def _survivals(circuit: QuantumCircuit, target: Target, qubits: IntArray) -> FloatArray:
    """Return the chance of no error on each row of physical qubits; 0 if they lack a gate."""
    survivals = np.ones(len(qubits))
    for (name, own), count in Counter((s.name, own) for s, own in operations(circuit)).items():
        places, place_of_row = np.unique(qubits[:, own], axis=0, return_inverse=True)
        chances = [
            1 - stated_error(target, name, place)
            if target.instruction_supported(name, place)
            else 0
            for place in map(tuple, places.tolist())
        ]
        survivals *= np.array(chances)[place_of_row] ** count
    return survivals


def _clashes(qubits: IntArray, target: Target) -> BoolArray:
    """Say for each two tiles whether they share a qubit, or a coupler joins them."""
    near = np.eye(target.num_qubits, dtype=np.float32)
    for a, b in Errors.of(target).couplers:
        near[a, b] = near[b, a] = 1
    held = np.zeros((len(qubits), target.num_qubits), np.float32)
    np.put_along_axis(held, qubits, 1, axis=1)
    return held @ near @ held.T > 0


def _packings(gains: FloatArray, clashes: BoolArray) -> Iterator[IntArray]:
    """Yield sets of tiles of which no two clash, each from its best tile to its worst."""
    for power in _GREEDY_POWERS:
        worth = (gains / gains.max(initial=0)) ** power
        is_free = worth > 0
        blocked_worth = clashes @ worth
        chosen = []
        while is_free.any():
            # The next tile is the one that is worth the most, for the worth that it rules out.
            free = np.flatnonzero(is_free)
            tile = free[(worth[free] / np.maximum(blocked_worth[free], worth[free])).argmax()]
            lost = is_free & clashes[tile]
            blocked_worth -= worth[lost] @ clashes[lost]
            is_free &= ~lost
            chosen.append(tile)
        yield np.sort(np.array(chosen, int))
