"""Pairs of known overlap, as more rows for the very circuits that measure the data."""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import BoolArray, ComplexArray, IntArray
from qswap._internal.random_states import random_states
from qswap.analysis.calibration import Calibration, HeldOut, Turn
from qswap.ensembles.preparation import Preparation, gate_from_zero
from qswap.ensembles.synthesis import synthesize
from qswap.schemes.batch import KNOWN_BITS, Batch, Role, Rows
from qswap.schemes.steering import BASIS_STATES, steered, unseen_share
from qswap.schemes.templates import Templates
from qswap.schemes.turns import exchanged, turned_by_qubit, turned_whole

# Without twirls, each kind of pair is tested on this many states, so that no one sets the gain.
_STATES = 48
# The fewest shots that calibrate a circuit. Where a run has several, the one whose calibration is
# worst decides whether it is usable, so each needs more.
_LEAST_SHOTS_ALONE = 50
LEAST_SHOTS = 200
# In any round, this many units give each kind of pair a row.
_LEAST_UNITS = 12
# Each of the two kinds that give the line gets this many times the shots of a held-out one.
_LINE_WEIGHT = 3

HELD_OUT = {
    Role.HALF: HeldOut.HALF,
    Role.BASIS: HeldOut.BASIS,
    Role.ONE_FLIP: HeldOut.ONE_FLIP,
    Role.ALL_FLIPS: HeldOut.ALL_FLIPS,
}


def held_out_roles(turn: Turn, num_qubits: int) -> list[Role]:
    """List the held-out families that show what a turn leaves of the noise."""
    if turn is Turn.WHOLE:  # The mean outcome then depends on the overlap alone.
        return [Role.HALF]
    roles = [Role.BASIS]
    if num_qubits > 1:  # Each set of qubits has its own gain, and these two are the extremes.
        roles += [Role.ONE_FLIP, Role.ALL_FLIPS]
    if turn is Turn.NONE:
        roles.append(Role.HALF)
    return roles


def calibrated(
    batch: Batch,
    templates: Templates,
    members: IntArray,
    held_out: list[Role],
    turn: Turn,
    first_time: bool,
    rng: np.random.Generator,
) -> Batch:
    """Add rows of known overlap to each sweep of a batch.

    Args:
        batch: The tests of the data.
        templates: Their circuits.
        members: The two circuits that each entry of the plan tests, of shape (2, entries).
        held_out: The families to add to the identical and the orthogonal pairs.
        turn: What the data's pairs are turned by. With none, rows are not twirled either.
        first_time: Whether some circuit has no calibration from an earlier round.
        rng: What draws the states.

    Returns:
        The batch with those rows, each of a whole number of the plan's units.
    """
    unit = batch.plan.unit
    roles = [Role.IDENTICAL, Role.ORTHOGONAL, *held_out]
    weights = np.array([_LINE_WEIGHT if role not in held_out else 1 for role in roles])
    least = _LEAST_SHOTS_ALONE if len(batch.sweeps) == 1 else LEAST_SHOTS
    if not first_time:
        least = _LEAST_UNITS
    sweeps = []
    for sweep, units in zip(batch.sweeps, share_out(batch, least), strict=True):
        known = _KnownPairs(templates, members[:, sweep.rows.entries], turn, rng)
        tables = [sweep.rows]
        for role, count in zip(roles, units * weights // weights.sum(), strict=True):
            states = min(count, _STATES) if turn is Turn.NONE else count
            shots = unit * np.diff(np.arange(states + 1) * count // states)
            left, right = known.pairs(role, states)
            tables.append(Rows.of_role(role, np.hstack([left.angles(), right.angles()]), shots))
        sweeps.append(sweep.with_rows(Rows.joined(tables)))
    return batch.with_sweeps(sweeps)


def share_out(batch: Batch, least: int) -> IntArray:
    """Give each circuit `least` shots of calibration, and more by the root of its data, in units."""
    budget = batch.plan.calibration_shots
    loads = np.array([sweep.rows.shots.sum() for sweep in batch.sweeps])
    needed = least * len(loads)
    if budget < needed:
        raise ValueError(
            f"Correcting the noise of {len(loads):,} compiled circuit(s) takes {needed:,} "
            f"calibration shots, and this budget leaves {budget:,}. "
            f"Use {needed / max(budget, 1):.2g} times the shots, or mitigate=False."
        )
    units = budget // batch.plan.unit
    even = min(max(least // batch.plan.unit, _LEAST_UNITS), units // len(loads))
    shares = np.sqrt(loads) / np.sqrt(loads).sum()
    return even + (shares * (units - even * len(loads))).astype(int)


def with_allowances(calibration: Calibration, templates: Templates) -> Calibration:
    """Allow for noise in the preparations that steered states cannot show."""
    pure = all(source.prepares_pure_states for source in templates.sources)
    if pure and not templates.skeletons.any():  # The data's own circuits give the line.
        return calibration
    _, examples = np.unique(templates.skeletons, return_index=True)
    models = [templates.preparation(np.array([each])) for each in examples]
    if any(model.resets for model in models):
        # Resets can heal an error or spread it. So a shot with an error may have any overlap from 0
        # to 1, where the line takes it to have about 1 / d.
        return replace(calibration, allowance=1 - 2.0**-templates.num_qubits)
    return replace(calibration, relative_allowance=max(map(unseen_share, models)))


class _KnownPairs:
    """Draws pairs of known overlap for the circuit that tests members[0] against members[1]."""

    def __init__(
        self, templates: Templates, members: IntArray, turn: Turn, rng: np.random.Generator
    ) -> None:
        self._templates = templates
        self._members = members.ravel()
        self._turn = turn
        self._rng = rng
        self._num_qubits = templates.num_qubits
        self._examples = sorted(members[:, 0], key=lambda member: templates.skeletons[member])

    def pairs(self, role: Role, count: int) -> tuple[Preparation, Preparation]:
        """Return the first and the second state of some pairs."""
        if self._turn is Turn.WHOLE:
            return self._of_random_states(role, count)
        if role not in HELD_OUT and self._has_own_pairs:
            return self._of_own_circuits(role, count)
        return self._of_product_states(role, count)

    @property
    def _has_own_pairs(self) -> bool:
        """Unlike skeletons share no known state, and a mixed one does not overlap itself by 1."""
        low, high = self._templates.skeletons[self._examples]
        sources = map(self._templates.source, self._examples)
        return low == high and all(source.prepares_pure_states for source in sources)

    def _of_random_states(self, role: Role, count: int) -> tuple[Preparation, Preparation]:
        overlap = {Role.IDENTICAL: 1, Role.ORTHOGONAL: 0, Role.HALF: 1 / 2}[role]
        pairs = np.zeros((2, count, 2**self._num_qubits))
        pairs[0, :, 0] = 1
        pairs[1, :, :2] = np.sqrt([overlap, 1 - overlap])
        first, second = turned_whole(pairs, self._rng)
        return synthesize(first), synthesize(second)

    def _of_own_circuits(self, role: Role, count: int) -> tuple[Preparation, Preparation]:
        chosen = np.sort(self._rng.choice(self._members, count))
        left = right = self._templates.preparation(chosen)
        if role is Role.ORTHOGONAL:
            right = _flipped(left, self._flips(role, count))
        if self._turn is Turn.NONE:
            return left, right
        left, right = exchanged(left, right, self._rng.random(count) < 1 / 2)
        return turned_by_qubit(left, right, self._num_qubits, self._rng)

    def _of_product_states(self, role: Role, count: int) -> tuple[Preparation, Preparation]:
        axes = gate_from_zero(random_states((count, self._num_qubits), 2, self._rng))
        states = axes[..., 0]
        changed = axes.sum(-1) / np.sqrt(2) if role is Role.HALF else axes[..., 1]
        others = np.where(self._flips(role, count)[..., None], changed, states)
        low, high = self._examples
        return self._steered(low, states, role), self._steered(high, others, role)

    def _steered(self, member: int, states: ComplexArray, role: Role) -> Preparation:
        label_bits = self._templates.source(member).label_bits
        label = BASIS_STATES[KNOWN_BITS.get(role, 0)]
        labels = np.broadcast_to(label, (len(states), label_bits, 2))
        model = self._templates.preparation(np.array([member]))
        return steered(model, np.hstack([states, labels]), self._rng, role is Role.BASIS)

    def _flips(self, role: Role, count: int) -> BoolArray:
        """Choose the qubits on which the second state differs from the first."""
        flips = np.full((count, self._num_qubits), role is Role.ALL_FLIPS)
        if role is Role.ORTHOGONAL:
            flips = self._rng.random(flips.shape) < 1 / 2
        if role not in (Role.IDENTICAL, Role.BASIS):
            flips[np.arange(count), self._rng.integers(self._num_qubits, size=count)] = True
        return flips


def _flipped(preparation: Preparation, flips: BoolArray) -> Preparation:
    """Return the same circuits with X gates first, which gives orthogonal states."""
    qubit_of_gate = [step[0] for step in preparation.skeleton if len(step) == 1]
    gates = preparation.gates.copy()
    for qubit, rows in enumerate(flips.T):
        first_gate = qubit_of_gate.index(qubit)
        gates[rows, first_gate] = gates[rows, first_gate, :, ::-1]
    return replace(preparation, gates=gates)
