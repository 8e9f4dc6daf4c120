"""A simulated device that is as unkind as a real one, and quick enough for studies of coverage.

All rows of a job are simulated at once, as quantum trajectories. Every mean is exact. Where a row
has more shots than trajectories, its shots share them, and so scatter more than independent ones.
"""

from dataclasses import dataclass

import numpy as np
from qiskit.circuit import Delay, Measure, Parameter, Reset
from qiskit.circuit.library import CZGate, RZGate, SXGate, XGate
from qiskit.transpiler import InstructionProperties, Target
from scipy.linalg import expm

from qswap._internal.bits import from_columns
from qswap.execution.device import Device, State
from qswap.hardware.compiling import check_target
from qswap.hardware.dealing import JobLimits
from qswap.hardware.figures import operations
from qswap.hardware.preview import Machine

DT = 4e-9
SECONDS = {"rz": 0.0, "sx": 32e-9, "x": 32e-9, "cz": 80e-9, "measure": 1.2e-6, "reset": 1.2e-6}
PAUSE = 250e-6
STATED_READOUT = 0.015
# One-qubit gates have this share of a cz's coherent angle, and of its depolarising noise.
ONE_QUBIT_SHARE = 0.1
# The amplitudes that are simulated together, which fit the processor's cache.
CHUNK = 2**18
# A job with few rows gets more trajectories, up to this many amplitudes in all.
CHEAP_AMPLITUDES = 2**17
MOST_SHOTS_A_ROW = 10_000

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
PAULI_PAIRS = np.array([np.kron(first, second) for first in PAULIS for second in PAULIS])
FLIPS = PAULIS.astype(np.complex64)


class RoughDevice(Device):
    """A line of qubits with coherent errors, decay, idle noise, and readout that drifts.

    Args:
        seed: Fixes the device's errors. A job's own seed fixes its readout and its shots.
        angle: Each coupler's cz is followed by a turn of half this to all of it, in radians, about
            its own random sum of two-qubit Paulis. The target does not state it.
        num_qubits: The length of the line.
        depolarizing: The mean chance that a cz leaves its qubits maximally mixed.
        lifetime: The mean T1, which is also T2, in seconds.
        detuning: Each qubit idles half this to all of it off its frequency, in hertz.
        readout: The range from which each job draws its mean readout error. A 1 is misread
            more often than a 0.
        rows: The most rows of a job.
        trajectories: The most trajectories of a row; by default, few enough to be quick. With as
            many as it has shots, they are independent, as they always are with a reset or a
            measurement in mid-circuit.

    Attributes:
        gates: The unitary of each sx, x and cz by name and qubits, the lower qubit's bit leading.
        readouts: The mean readout error of each job so far.
    """

    def __init__(
        self,
        seed=0,
        angle=0.15,
        *,
        num_qubits=8,
        depolarizing=0.004,
        lifetime=150e-6,
        detuning=20e3,
        readout=(0.01, 0.04),
        rows=2000,
        trajectories=None,
    ):
        rng = np.random.default_rng(seed)
        self.seed = seed
        self.readout = readout
        self.rows = rows
        self.trajectories = trajectories
        self.lifetimes = lifetime * rng.uniform(0.7, 1.3, num_qubits)
        signs = rng.choice([-1, 1], num_qubits)
        self.detunings = 2 * np.pi * detuning * signs * rng.uniform(0.5, 1, num_qubits)
        self.asymmetries = rng.uniform(0.2, 0.6, num_qubits)
        self.stated_readout = np.full(num_qubits, STATED_READOUT)
        self.gates = {}
        self.depolarizing = {}
        for qubit in range(num_qubits):
            self.depolarizing[qubit,] = ONE_QUBIT_SHARE * depolarizing * rng.uniform(0.7, 1.3)
            for gate in SXGate(), XGate():
                error = _random_turn(PAULIS, ONE_QUBIT_SHARE * angle, rng)
                self.gates[gate.name, (qubit,)] = error @ gate.to_matrix()
        for pair in self._couplers(num_qubits):
            self.depolarizing[pair] = depolarizing * rng.uniform(0.7, 1.3)
            self.gates["cz", pair] = _random_turn(PAULI_PAIRS, angle, rng) @ CZGate().to_matrix()
        self.machine = Machine(f"rough device {seed}", False, True, self._target(), PAUSE)
        self.readouts = []
        self._jobs = 0

    def _couplers(self, num_qubits):
        return [(qubit, qubit + 1) for qubit in range(num_qubits - 1)]

    def _target(self):
        qubits = [place for place in self.depolarizing if len(place) == 1]
        pairs = [place for place in self.depolarizing if len(place) == 2]
        turns = {qubit: self.depolarizing[qubit] / 2 for qubit in qubits}
        couplers = {
            pair[::way]: 0.75 * self.depolarizing[pair] for pair in pairs for way in (1, -1)
        }
        target = Target(num_qubits=len(qubits), dt=DT)
        for operation, errors in (
            (RZGate(Parameter("angle")), dict.fromkeys(qubits, 0.0)),
            (SXGate(), turns),
            (XGate(), turns),
            (CZGate(), couplers),
            (Measure(), dict(zip(qubits, self.stated_readout.tolist(), strict=True))),
            (Reset(), dict.fromkeys(qubits)),
        ):
            seconds = SECONDS[operation.name]
            figures = {place: InstructionProperties(seconds, errors[place]) for place in errors}
            target.add_instruction(operation, figures)
        target.add_instruction(Delay(Parameter("ticks")), dict.fromkeys(qubits))
        return target

    def limits(self, batch):
        return JobLimits(rows=self.rows, shots=MOST_SHOTS_A_ROW, executions=10**7)

    def submit(self, job):
        for sweep in job.sweeps:
            check_target(sweep.circuit, self.machine.target, self.machine.name)
        self._jobs += 1
        return f"job {self._jobs}"

    def state(self, job_id):
        return State.DONE, ""

    def cancel(self, job_id):
        """Every job has ended."""

    def fetch(self, job_id, job):
        rng = np.random.default_rng([self.seed, job.seed])
        level = rng.uniform(*self.readout)
        self.readouts.append(level)
        misread = level * (1 + np.outer(self.asymmetries, [-1, 1]))
        return [from_columns(self._shots(sweep, job.shots, misread, rng)) for sweep in job.sweeps]

    def _shots(self, sweep, shots, misread, rng):
        """Return a row of bits for each shot of each of a sweep's rows."""
        steps = _scheduled(sweep.circuit)
        qubits = sorted({qubit for step in steps for qubit in step.qubits})
        values = sweep.rows.values
        dimension = 2 ** len(qubits)
        quick = max(4, 2**9 // dimension, CHEAP_AMPLITUDES // (dimension * len(values)))
        count = min(shots, self.trajectories or quick)
        if any(step.name in ("measure", "reset") for step in steps):
            count = shots
        bits = np.zeros((len(values), shots, sweep.circuit.num_clbits), bool)
        size = max(1, CHUNK // (dimension * count))
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            states = _Trajectories(qubits, len(values[rows]), count, rng)
            self._evolve(states, steps, values[rows])
            outcomes = states.outcomes | _last_outcomes(steps, states.sample(shots))
            for clbit, (qubit, found) in outcomes.items():
                chances = np.where(found, *misread[qubit, ::-1].astype(np.float32))
                bits[rows, :, clbit] = found ^ (rng.random(found.shape, np.float32) < chances)
        return bits.reshape(-1, sweep.circuit.num_clbits)

    def _mixing_chance(self, place):
        """Return the chance that a gate leaves its qubits maximally mixed."""
        return self.depolarizing[place]

    def _decay_chance(self, qubit, seconds):
        return -np.expm1(-seconds / self.lifetimes[qubit])

    def _evolve(self, states, steps, values):
        """Run some steps, all but the last measurements."""
        mixing, elapsed = states.mixing, states.elapsed

        def suffer(qubit):
            states.disturb(qubit, min(1, mixing[qubit]), self._decay_chance(qubit, elapsed[qubit]))
            mixing[qubit] = elapsed[qubit] = 0.0

        for step in steps:
            qubit = step.qubits[0]
            if step.name == "rz":
                states.turn_about_z(qubit, step.angle(values))
            elif step.name in ("sx", "x"):
                states.turn(qubit, self.gates[step.name, step.qubits])
                mixing[qubit] += self._mixing_chance(step.qubits)
                elapsed[qubit] += step.seconds
            elif step.name == "delay":
                states.turn_about_z(qubit, self.detunings[qubit] * step.seconds)
                elapsed[qubit] += step.seconds
                suffer(qubit)
            elif step.name == "cz":
                for each in step.qubits:
                    elapsed[each] += step.seconds
                    suffer(each)
                states.couple(step.qubits, self.gates["cz", step.qubits])
                states.depolarize(step.qubits, self._mixing_chance(step.qubits))
            else:
                suffer(qubit)
                if step.name == "reset":
                    states.collapse(qubit, to_zero=True)
                elif step.name == "measure":
                    states.outcomes[step.clbit] = qubit, states.collapse(qubit, to_zero=False)


def _last_outcomes(steps, final):
    """Return the qubit and the true outcomes of each classical bit that is measured at the end."""
    last = [step for step in steps if step.name == "last measure"]
    return {step.clbit: (step.qubits[0], final[step.qubits[0]]) for step in last}


def _random_turn(paulis, angle, rng):
    axis = rng.normal(size=len(paulis) - 1)
    generator = np.tensordot(axis / np.linalg.norm(axis), paulis[1:], 1)
    return expm(-0.5j * angle * rng.uniform(0.5, 1) * generator)


@dataclass(frozen=True)
class _Step:
    """An instruction, which ends `lead` seconds before the circuit does.

    An rz has a number or an expression as its `value`, with its `columns`.
    """

    name: str
    qubits: tuple
    seconds: float
    lead: float
    clbit: int | None = None
    value: object = None
    columns: dict | None = None

    def angle(self, values):
        if not self.columns:
            return float(self.value)
        if isinstance(self.value, Parameter):
            return values[:, self.columns[self.value]]
        bindings = ({each: row[column] for each, column in self.columns.items()} for row in values)
        return np.array([self.value.bind_all(binding) for binding in bindings], float)


def _scheduled(circuit):
    """List a circuit's steps as late as possible, with a delay wherever a qubit waits."""
    columns = {parameter: column for column, parameter in enumerate(circuit.parameters)}
    lead = dict.fromkeys(range(circuit.num_qubits), 0.0)
    busy_later, written_later, steps = set(), set(), []
    used = {qubit for _, qubits in operations(circuit) for qubit in qubits}
    for instruction in reversed(circuit.data):
        name = instruction.name
        qubits = tuple(sorted(used & {circuit.find_bit(bit).index for bit in instruction.qubits}))
        end = max((lead[qubit] for qubit in qubits), default=0.0)
        for qubit in busy_later.intersection(qubits):
            if end - lead[qubit] > DT / 2:
                steps.append(_Step("delay", (qubit,), end - lead[qubit], lead[qubit]))
        seconds = instruction.params[0] * DT if name == "delay" else SECONDS.get(name, 0.0)
        lead |= dict.fromkeys(qubits, end + seconds)
        if name == "barrier":
            continue
        if name == "measure":
            clbit = circuit.find_bit(instruction.clbits[0]).index
            is_last = qubits[0] not in busy_later and clbit not in written_later
            steps.append(_Step("last measure" if is_last else name, qubits, seconds, end, clbit))
            written_later.add(clbit)
        elif name == "rz":
            (value,) = instruction.params
            own = {each: columns[each] for each in getattr(value, "parameters", ())}
            steps.append(_Step(name, qubits, seconds, end, value=value, columns=own))
        else:
            steps.append(_Step(name, qubits, seconds, end))
        busy_later.update(qubits)
    return steps[::-1]


class _Trajectories:
    """Pure states of shape (rows, 2, ..., 2, count), whose qubits' axes are in `order`.

    One-qubit gates wait in `pending`, of shape (2, 2, rows), until a cz takes them along. Noise is
    rare, so it touches only the trajectories that it hits.
    """

    def __init__(self, qubits, rows, count, rng):
        self.order = list(qubits)
        self.rows = rows
        self.count = count
        self.rng = rng
        self.states = np.zeros((rows, *[2] * len(qubits), count), np.complex64)
        self.states.reshape(rows, -1, count)[:, 0] = 1
        self.identity = np.repeat(FLIPS[0][:, :, None], rows, axis=2)
        self.pending = dict.fromkeys(qubits, self.identity)
        # Of each qubit since its last noise: the depolarising chances and the time of its gates.
        self.mixing = dict.fromkeys(qubits, 0.0)
        self.elapsed = dict.fromkeys(qubits, 0.0)
        # The qubit and the true outcomes of each classical bit that was measured in mid-circuit.
        self.outcomes = {}

    def turn(self, qubit, matrix):
        product = matrix.astype(np.complex64) @ self.pending[qubit].reshape(2, -1)
        self.pending[qubit] = product.reshape(2, 2, -1)

    def turn_about_z(self, qubit, angles):
        angles = np.asarray(angles, np.float32)
        self.pending[qubit] = self.pending[qubit].copy()
        self.pending[qubit][1] *= np.cos(angles) + np.complex64(1j) * np.sin(angles)

    def couple(self, pair, matrix):
        first, second = map(self._take_pending, pair)
        both = (first[:, None, :, None] * second[None, :, None, :]).reshape(4, -1)
        self._apply(pair, (matrix.astype(np.complex64) @ both).reshape(4, 4, -1))

    def settle(self, qubit):
        """Apply the gates that wait on a qubit."""
        if self.pending[qubit] is not self.identity:
            self._apply([qubit], self._take_pending(qubit))

    def _take_pending(self, qubit):
        matrices, self.pending[qubit] = self.pending[qubit], self.identity
        return matrices

    def _apply(self, qubits, matrices):
        order = [*qubits, *(qubit for qubit in self.order if qubit not in qubits)]
        axes = [0, *(1 + self.order.index(qubit) for qubit in order), len(order) + 1]
        columns = self.states.transpose(axes).reshape(self.rows, len(matrices), -1)
        by_row = np.ascontiguousarray(matrices.transpose(2, 0, 1))
        self.states = (by_row @ columns).reshape(self.states.shape)
        self.order = order

    def _hits(self, chance):
        """Choose each trajectory with a chance, and return the rows and places of those chosen."""
        total = self.rows * self.count
        chosen = self.rng.choice(total, self.rng.binomial(total, chance), False, shuffle=False)
        return np.divmod(chosen, self.count)

    def _change(self, qubit, rows, places, change):
        """Apply `change` to some trajectories, given as (hits, 2, rest), after the pending gates."""
        if not len(rows):
            return
        view = np.moveaxis(self.states, 1 + self.order.index(qubit), 1)
        hit = view[rows, ..., places]
        pending = self.pending[qubit][:, :, rows].transpose(2, 0, 1)
        changed = change(_times(pending, hit.reshape(len(rows), 2, -1)))
        view[rows, ..., places] = _times(pending.conj().swapaxes(1, 2), changed).reshape(hit.shape)

    def depolarize(self, qubits, chance):
        rows, places = self._hits(chance)
        for qubit in qubits:
            self._change(qubit, rows, places, self._random_paulis)

    def _random_paulis(self, states):
        return _times(FLIPS[self.rng.integers(4, size=len(states))], states)

    def disturb(self, qubit, mixing, decay):
        """Depolarise a qubit, and let it decay. Where T2 is T1, decay is a reset at random."""
        self.depolarize([qubit], mixing)
        self._change(qubit, *self._hits(decay), lambda states: self._collapsed(states, True)[0])

    def _collapsed(self, states, to_zero):
        weights = (abs(states) ** 2).sum(axis=2)
        ones = self.rng.random(len(states)) * weights.sum(axis=1) < weights[:, 1]
        every, found = np.arange(len(states)), ones.astype(int)
        result = np.zeros_like(states)
        kept = states[every, found] / np.sqrt(weights[every, found, None])
        result[every, 0 if to_zero else found] = kept
        return result, ones

    def collapse(self, qubit, to_zero):
        """Measure a qubit in every trajectory, and return the outcomes."""
        self._apply([qubit], self._take_pending(qubit))
        states = np.moveaxis(self.states, -1, 1)
        result, ones = self._collapsed(states.reshape(self.rows * self.count, 2, -1), to_zero)
        self.states = np.moveaxis(result.reshape(states.shape), 1, -1)
        return ones.reshape(self.rows, self.count)

    def sample(self, shots):
        """Return each qubit's outcomes, of shape (rows, shots). Shots take trajectories in turn."""
        for qubit in self.pending:
            self.settle(qubit)
        states = self.states.reshape(self.rows, -1, self.count)
        weights = (states.real**2 + states.imag**2).transpose(0, 2, 1)
        dimension = weights.shape[2]
        bounds = np.cumsum(weights, dtype=float)
        ends = bounds[dimension - 1 :: dimension].reshape(self.rows, self.count)
        sizes = np.diff(ends.ravel(), prepend=0).reshape(ends.shape)
        turns = np.arange(shots) % self.count
        draws = ends[:, turns] - sizes[:, turns] * self.rng.random((self.rows, shots))
        indices = np.searchsorted(bounds, draws)
        return {qubit: indices & (1 << bit) > 0 for bit, qubit in enumerate(self.order[::-1])}


def _times(matrices, states):
    return matrices[:, :, :1] * states[:, :1] + matrices[:, :, 1:] * states[:, 1:]
