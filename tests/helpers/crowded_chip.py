"""A rough device that is wide enough for many tests at once, and on which they disturb each other.

A tile is here a set of qubits that a circuit's cz gates connect. Two qubits are near if they are in
different tiles and at most two couplers apart. Qubits on which nothing acts stay in |0>, and
disturb nothing. To every error of `RoughDevice`, the chip adds these, and its target states none.

ZZ crosstalk. Each near pair is turned by exp(-i angle ZZ / 2) over the time from the circuit's
start to its last measurements, however long that is, in `MOMENTS` equal, evenly spaced parts.
Neighbouring tiles are paired off, from the lowest qubit up, and each pair of at most `joint` qubits
is one state vector, in which the turn is exact and entangles. Between all other neighbours, each
qubit gets exp(-i angle z Z / 2), where z = ±1 is drawn from the other's populations in that
trajectory at that moment. One random number serves all moments, so z holds while the populations
do. That gives the exact state of each tile beside a neighbour whose Z is conserved, but z does not
collapse the neighbour, so it leaves out the correlation with the neighbour's outcome.

Readout crosstalk. At its last measurement, a qubit is misread more often for each near qubit that
truly ends in 1, whether that one is measured or not.

Shared errors. Each row scales the readout errors of all qubits by one random factor. In a burst,
which lasts one shot, most qubits of the chip relax to 0, or else are scrambled, just before the last
measurements.

Bad and dead qubits, which `CrowdedChip` describes.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from helpers.rough_device import CHUNK, RoughDevice, _last_outcomes, _scheduled, _Trajectories

# Crosstalk reaches across one idle qubit.
NEAR_COUPLERS = 2
# Enough moments for crosstalk to meet the preparation, the middle and the end of a test.
MOMENTS = 4
# From place to place, errors are between this many times less and this many times more than usual.
UNEVENNESS = 1.6
BAD_FACTOR = 10
# The chance that a burst hits any one qubit.
BURST_REACH = 0.8
DEAD_MODES = ("stuck", "random")


class CrowdedChip(RoughDevice):
    """A line or a ladder of qubits that runs whole packed circuits, with crosstalk between tiles.

    Args:
        seed: Fixes the chip's errors. A job's own seed fixes its readout and its shots.
        angle: The coherent error of a cz, as for `RoughDevice`.
        num_qubits: The qubits of the whole chip.
        legs: 1 for a line, 2 for a ladder, more for a grid. Qubits are numbered along each leg.
        crosstalk: Each near pair's ZZ angle is half this to all of it, in radians, of either sign.
        joint: The most qubits of two tiles that are evolved as one state.
        readout_crosstalk: A near 1 adds half this to all of it to the chance of a misreading.
        flicker: The standard deviation of each row's factor on readout errors, whose mean is 1.
        bursts: The chance of a burst in each shot.
        bad: Qubits whose depolarising errors, on them and on their couplers, and whose readout
            errors are ten times what the target states.
        dead: Qubits that give junk, as {qubit: mode}; a list of qubits means "random". A "stuck"
            one falls to 0 before each cz and always reads 0. A "random" one scrambles both qubits
            of each cz and reads at random.
        **rough: The other arguments of `RoughDevice`. Unless `trajectories` is given, each shot has
            its own, so that shots share nothing but the errors that are meant to be shared.

    Attributes:
        bad: As above. It may be set at any time, and holds for the jobs that are fetched later.
        dead: Likewise.
        zz: The ZZ angle of each pair of qubits within two couplers, the lower one first.
        spill: For each such pair, in both orders, what the second's 1 adds to the first's error.
        unevenness: Each qubit's factor on its readout and depolarising errors, which is stated.
    """

    by_parts = False

    def __init__(
        self,
        seed=0,
        angle=0.15,
        *,
        num_qubits=40,
        legs=1,
        crosstalk=0.15,
        joint=6,
        readout_crosstalk=0.03,
        flicker=0.3,
        bursts=0.01,
        bad=(),
        dead=(),
        **rough,
    ):
        if num_qubits % legs:
            raise ValueError(f"{num_qubits} qubits do not make {legs} equal legs.")
        self.legs = legs
        super().__init__(seed, angle, num_qubits=num_qubits, **rough)
        self.joint = joint
        self.flicker = flicker
        self.bursts = bursts
        self.bad = bad
        self.dead = dead
        (rng,) = np.random.default_rng(seed).spawn(1)
        self.unevenness = UNEVENNESS ** rng.uniform(-1, 1, num_qubits)
        self.stated_readout *= self.unevenness
        for place in self.depolarizing:
            self.depolarizing[place] *= self.unevenness[list(place)].mean()
        self.machine = replace(self.machine, name=f"crowded chip {seed}", target=self._target())
        graph = _graph(num_qubits, self._couplers(num_qubits))
        distances = shortest_path(graph, directed=False)
        self.zz = {}
        self.spill = {}
        for pair in combinations(range(num_qubits), 2):
            if distances[pair] <= NEAR_COUPLERS:
                self.zz[pair] = crosstalk * rng.choice([-1, 1]) * rng.uniform(0.5, 1)
                self.spill[pair] = readout_crosstalk * rng.uniform(0.5, 1)
                self.spill[pair[::-1]] = readout_crosstalk * rng.uniform(0.5, 1)

    @property
    def dead(self):
        return self._dead

    @dead.setter
    def dead(self, qubits):
        modes = dict(qubits) if isinstance(qubits, Mapping) else dict.fromkeys(qubits, "random")
        if not set(modes.values()) <= set(DEAD_MODES):
            raise ValueError(f"A dead qubit's mode is one of {DEAD_MODES}, unlike in {modes}.")
        self._dead = modes

    def _couplers(self, num_qubits):
        length = num_qubits // self.legs
        along = [(qubit, qubit + 1) for qubit in range(num_qubits) if (qubit + 1) % length]
        rungs = [(qubit, qubit + length) for qubit in range(num_qubits - length)]
        return along + rungs

    def _mixing_chance(self, place):
        if len(place) == 2 and any(self.dead.get(qubit) == "random" for qubit in place):
            return 1.0
        if any(qubit in self.bad for qubit in place):
            return min(1.0, BAD_FACTOR * self.depolarizing[place])
        return self.depolarizing[place]

    def _decay_chance(self, qubit, seconds):
        if self.dead.get(qubit) == "stuck":
            return 1.0
        return super()._decay_chance(qubit, seconds)

    def _shots(self, sweep, shots, misread, rng):
        """Return a row of bits for each shot of each of a sweep's rows."""
        steps = _scheduled(sweep.circuit)
        tiles = _tiles(steps, sweep.circuit.num_qubits)
        near = [(a, b) for a, b in self.zz if a in tiles and b in tiles and tiles[a] != tiles[b]]
        groups = _groups(tiles, near, self.joint)
        stages = _stages(steps, groups)
        count = min(shots, self.trajectories or shots)
        if any(step.name in ("measure", "reset") for step in steps):
            count = shots
        values = sweep.rows.values
        bits = np.zeros((len(values), shots, sweep.circuit.num_clbits), bool)
        size = max(1, CHUNK // (count * 2 ** max(map(len, stages[0]))))
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            states = self._evolve_all(stages, near, values[rows], count, rng)
            readings = self._read(states, steps, near, shots, misread, rng)
            for clbit, reading in readings.items():
                bits[rows, :, clbit] = reading
        return bits.reshape(-1, sweep.circuit.num_clbits)

    def _evolve_all(self, stages, near, values, count, rng):
        """Run all groups side by side, with crosstalk between stages, and return their states."""
        states = {group: _Neighbours(group, len(values), count, rng) for group in stages[0]}
        holders = {qubit: states[group] for group in states for qubit in group}
        exact = [(a, b) for a, b in near if self.zz[a, b] and holders[a] is holders[b]]
        drawn = [(a, b) for a, b in near if self.zz[a, b] and holders[a] is not holders[b]]
        kicked = sorted({qubit for pair in drawn for qubit in pair})
        dice = {qubit: rng.random((len(values), count), np.float32) for qubit in kicked}
        for index, stage in enumerate(stages):
            for group, steps in stage.items():
                self._evolve(states[group], steps, values)
            if index == MOMENTS:
                break
            for a, b in exact:
                phases = np.exp(-0.5j * self.zz[a, b] / MOMENTS * np.array([1, -1, -1, 1]))
                holders[a].couple((a, b), np.diag(phases))
            signs = {qubit: holders[qubit].z_signs(qubit, dice[qubit]) for qubit in kicked}
            for a, b in drawn:
                holders[a].kick(a, self.zz[a, b] / MOMENTS * signs[b])
                holders[b].kick(b, self.zz[a, b] / MOMENTS * signs[a])
        return list(states.values())

    def _read(self, states, steps, near, shots, misread, rng):
        """Return what is read into each classical bit, of shape (rows, shots)."""
        final = {}
        early = {}
        for group in states:
            final |= group.sample(shots)
            early |= group.outcomes
        shape = (states[0].rows, shots)
        self._burst(final, shape, rng)
        last = _last_outcomes(steps, final)
        factors = 1.0
        if self.flicker:
            factors = rng.gamma(self.flicker**-2, self.flicker**2, (shape[0], 1))
        readings = {}
        for clbit, (qubit, found) in (early | last).items():
            of_zero, of_one = self._misread_chances(qubit, misread)
            chances = factors * np.where(found, of_one, of_zero)
            if clbit in last:
                for other in (b if a == qubit else a for a, b in near if qubit in (a, b)):
                    chances += self.spill[qubit, other] * final[other]
            readings[clbit] = found ^ (rng.random(shape) < chances)
            if self.dead.get(qubit) == "stuck":
                readings[clbit] = np.zeros(shape, bool)
            elif self.dead.get(qubit) == "random":
                readings[clbit] = rng.random(shape) < 0.5
        return readings

    def _misread_chances(self, qubit, misread):
        """Return a qubit's mean chances, in this job, of misreading a 0 and a 1."""
        if qubit in self.bad:
            lopsided = 1 + self.asymmetries[qubit] * np.array([-1, 1])
            return BAD_FACTOR * self.stated_readout[qubit] * lopsided
        return self.unevenness[qubit] * misread[qubit]

    def _burst(self, final, shape, rng):
        """Spoil the true outcomes of a few shots, in place. Half of the bursts scramble."""
        struck = np.nonzero(rng.random(shape) < self.bursts)
        count = len(struck[0])
        scrambles = rng.random(count) < 0.5
        for found in final.values():
            junk = scrambles & (rng.random(count) < 0.5)
            found[struck] = np.where(rng.random(count) < BURST_REACH, junk, found[struck])


class _Neighbours(_Trajectories):
    """Trajectories that act on those of other qubits, and are acted on, through signs of Z."""

    def _ones(self, qubit):
        """Return a view of the amplitudes in which a qubit is 1, as (rows, ..., count)."""
        self.settle(qubit)
        return np.moveaxis(self.states, 1 + self.order.index(qubit), 0)[1]

    def z_signs(self, qubit, dice):
        """Draw a qubit's Z in each trajectory by a uniform number, and leave the state as it is."""
        ones = self._ones(qubit).reshape(self.rows, -1, self.count)
        populations = (ones.real**2 + ones.imag**2).sum(axis=1)
        return np.where(dice < populations, -1, 1)

    def kick(self, qubit, angles):
        """Turn a qubit about Z, by an angle for each trajectory."""
        ones = self._ones(qubit)
        angles = angles.astype(np.float32).reshape(self.rows, *[1] * (ones.ndim - 2), self.count)
        ones *= np.cos(angles) + np.complex64(1j) * np.sin(angles)


def _graph(num_qubits, pairs):
    graph = np.zeros((num_qubits, num_qubits))
    for pair in pairs:
        graph[pair] = 1
    return graph


def _tiles(steps, num_qubits):
    """Return, for each qubit that is acted on, all the qubits of its tile."""
    pairs = {step.qubits for step in steps if step.name == "cz"}
    _, labels = connected_components(_graph(num_qubits, pairs), directed=False)
    active = sorted({qubit for step in steps for qubit in step.qubits})
    return {qubit: tuple(np.flatnonzero(labels == labels[qubit]).tolist()) for qubit in active}


def _groups(tiles, near, joint):
    """Return, for each qubit, those that share its state vector: its tile, or that and another."""
    groups = dict(tiles)
    for a, b in near:
        both = tiles[a] + tiles[b]
        if groups[a] == tiles[a] and groups[b] == tiles[b] and len(both) <= joint:
            groups |= dict.fromkeys(both, both)
    return groups


def _stages(steps, groups):
    """Cut a circuit at the moments of crosstalk, and return each group's steps in each stage."""
    start = max(step.lead + step.seconds for step in steps)
    readouts = [step.lead + step.seconds for step in steps if step.name == "last measure"]
    span = start - min(readouts, default=0.0)
    moments = span * (np.arange(MOMENTS) + 0.5) / MOMENTS
    stages = [{group: [] for group in groups.values()} for _ in range(MOMENTS + 1)]
    for step in steps:
        middle = start - step.lead - step.seconds / 2
        stages[np.searchsorted(moments, middle)][groups[step.qubits[0]]].append(step)
    return stages
