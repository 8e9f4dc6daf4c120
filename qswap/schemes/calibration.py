"""Identical and orthogonal states, as more rows for the very circuits that measure the data."""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import BoolArray, ComplexArray, IntArray
from qswap.ensembles.preparation import Preparation, dagger, gate_from_zero
from qswap.schemes.batch import Batch, Role, Rows
from qswap.schemes.templates import Templates

# Each kind of pair is tested on this many states, so that no one state's noise sets the gain.
_STATES = 48
# The fewest shots on either kind of pair. Where a run has several circuits, the one whose
# calibration is worst decides whether it is usable, so each needs more.
_LEAST_SHOTS_ALONE = 25
LEAST_SHOTS = 100


def calibrated(
    batch: Batch, templates: Templates, first: IntArray, second: IntArray, rng: np.random.Generator
) -> Batch:
    """Add rows of known overlap to each sweep of a batch that tests first[e] against second[e]."""
    loads = np.array([sweep.rows.shots.sum() for sweep in batch.sweeps])
    budgets = _share_out(batch.plan.calibration_shots, loads)
    sweeps = []
    for sweep, shots in zip(batch.sweeps, budgets, strict=True):
        entries = sweep.rows.entries
        known = _known_pairs(templates, first[entries], second[entries], shots, rng)
        sweeps.append(sweep.with_rows(Rows.joined([sweep.rows, *known])))
    return batch.with_sweeps(sweeps)


def _share_out(budget: int, loads: IntArray) -> IntArray:
    """Return each circuit's shots on either kind of pair, given its shots of data."""
    least = _LEAST_SHOTS_ALONE if len(loads) == 1 else LEAST_SHOTS
    needed = 2 * least * len(loads)
    if budget < needed:
        raise ValueError(
            f"Correcting the noise of {len(loads):,} compiled circuit(s) takes {needed:,} "
            f"calibration shots, and this budget leaves {budget:,}. "
            f"Use {needed / max(budget, 1):.2g} times the shots, or mitigate=False."
        )
    shares = np.sqrt(loads) / np.sqrt(loads).sum()
    return least + (shares * (budget // 2 - least * len(loads))).astype(int)


def _known_pairs(
    templates: Templates, first: IntArray, second: IntArray, shots: int, rng: np.random.Generator
) -> tuple[Rows, Rows]:
    """Return rows of identical pairs and of orthogonal pairs, for the circuit that tests these."""
    count = min(_STATES, shots)
    num_qubits = templates.num_qubits
    flips = rng.integers(2, size=(count, num_qubits)).astype(bool)
    flips[np.arange(count), rng.integers(num_qubits, size=count)] = True
    chosen = np.sort(rng.choice(np.append(first, second), count))
    low, high = sorted((first[0], second[0]), key=lambda member: templates.skeletons[member])
    one_skeleton = templates.skeletons[low] == templates.skeletons[high]
    if one_skeleton and all(templates.source(member).prepares_pure_states for member in chosen):
        left = identical = templates.preparation(chosen)
        orthogonal = _flipped(identical, flips)
    else:
        # Unlike skeletons share no known state, and a mixed one does not overlap itself by 1.
        left_model = templates.preparation(np.array([low]))
        right_model = templates.preparation(np.array([high]))
        frames = gate_from_zero(_random_qubits((count, num_qubits), rng))
        states = frames[..., 0]
        opposite = np.where(flips[..., None], frames[..., 1], states)
        left = _product(left_model, states, rng)
        identical = _product(right_model, states, rng)
        orthogonal = _product(right_model, opposite, rng)
    each = np.full(count, shots // count)
    return (
        Rows.of_role(Role.IDENTICAL, np.hstack([left.angles(), identical.angles()]), each),
        Rows.of_role(Role.ORTHOGONAL, np.hstack([left.angles(), orthogonal.angles()]), each),
    )


def _flipped(preparation: Preparation, flips: BoolArray) -> Preparation:
    """Return the same circuits with X gates first, which gives orthogonal states."""
    qubit_of_gate = [step[0] for step in preparation.skeleton if len(step) == 1]
    gates = preparation.gates.copy()
    for qubit, rows in enumerate(flips.T):
        first_gate = qubit_of_gate.index(qubit)
        gates[rows, first_gate] = gates[rows, first_gate, :, ::-1]
    return replace(preparation, gates=gates)


def _random_qubits(shape: tuple[int, ...], rng: np.random.Generator) -> ComplexArray:
    states = rng.normal(size=(*shape, 4)).view(complex)
    return states / np.linalg.norm(states, axis=-1, keepdims=True)


def _product(model: Preparation, states: ComplexArray, rng: np.random.Generator) -> Preparation:
    """Fill a skeleton so that it ends in the product of `states`, of shape (rows, qubits, 2)."""
    rows = len(states)
    basis = np.eye(2, dtype=complex)
    held = [np.tile(basis[0], (rows, 1))] * model.num_qubits
    gates = np.empty((rows, *model.gates.shape[1:]), complex)
    latest_gate: dict[int, int] = {}

    def steer(qubit: int, state: ComplexArray) -> None:
        gates[:, latest_gate[qubit]] = gate_from_zero(state) @ dagger(gate_from_zero(held[qubit]))

    gates_met = 0
    for step in model.skeleton:
        if len(step) == 1:
            latest_gate[step[0]] = gates_met
            gates_met += 1
            continue
        # A CZ meets a basis state and a random state, so it has its noise and entangles nothing.
        bit, first_controls = rng.integers(2, size=(2, rows)).astype(bool)[..., None]
        control = np.where(bit, basis[1], basis[0])
        target = _random_qubits((rows,), rng)
        target_after = np.where(bit, target * [1, -1], target)
        for qubit, controls in zip(step, (first_controls, ~first_controls), strict=True):
            steer(qubit, np.where(controls, control, target))
            held[qubit] = np.where(controls, control, target_after)
    for qubit in range(model.num_qubits):
        steer(qubit, states[:, qubit] if qubit < states.shape[1] else _random_qubits((rows,), rng))
    return replace(model, gates=gates)
