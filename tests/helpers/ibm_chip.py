"""The device behind the mock of IBM's service. It checks, times and runs jobs without qswap's code."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0.models import ParamsModel
from qiskit.circuit import Clbit, Gate, Parameter, ParameterExpression
from qiskit.circuit.classical import expr
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

MAX_EXECUTIONS = 10**7
MAX_PAYLOAD_BYTES = 50 * 10**6
# The most control instructions that a job may give one qubit. Shots repeat them at no cost.
MAX_INSTRUCTIONS = 26_800_000
START_INSTRUCTIONS = 50
INSTRUCTIONS = {
    **dict.fromkeys(("rz", "delay", "id"), 1),
    **dict.fromkeys(("sx", "x", "rx"), 2),
    **dict.fromkeys(("cz", "cx", "ecr", "rzz"), 5),
    "measure": 10,
    "reset": 17,
}
SUB_JOB_EXECUTIONS = 10**6
SUB_JOB_SECONDS = 2
# Aer is the quicker for a part with more qubits than this, above all for a Clifford circuit.
MOST_NUMPY_QUBITS = 10
# The most amplitudes, and the most shots, that NumPy works on at once.
CHUNK = 2**20
# Aer adds small numbers to its seed for each row and shot, so seeds are drawn from a wide range.
SEEDS = 2**53
_IDLE = ("delay", "id")
_SECONDS_IN = {"ns": 1e-9, "us": 1e-6}
_CONDITIONALS = ("if_else", "switch_case", "while_loop")


class Program:
    """What a job was posted with."""

    def __init__(self, params):
        decoded, _ = quantum_program_from_2_0(ParamsModel.model_validate(params))
        self.params = params
        self.items = decoded.items
        self.shots = decoded.shots
        self.options = params.get("options") or {}

    def executions(self, item):
        return self.shots * math.prod(item.shape)

    @property
    def total(self):
        return sum(map(self.executions, self.items))

    @property
    def payload(self):
        """The bytes that were posted."""
        return len(json.dumps(self.params))

    @property
    def instructions(self):
        """The control instructions of the busiest qubit, over all bound circuits."""
        starts = 0
        counts = Counter()
        for item in self.items:
            rows = math.prod(item.shape)
            starts += rows * START_INSTRUCTIONS
            for name, qubits, _ in _steps(item.circuit):
                for qubit in qubits:
                    counts[qubit] += rows * INSTRUCTIONS.get(name, 0)
        return starts + max(counts.values(), default=0)


def _steps(circuit, qubits=None, inside=False):
    """Yield each instruction's name and physical qubits, and whether a conditional holds it."""
    qubits = qubits or range(circuit.num_qubits)
    for step in circuit.data:
        own = tuple(qubits[circuit.find_bit(qubit).index] for qubit in step.qubits)
        yield step.name, own, inside
        for block in getattr(step.operation, "blocks", ()):
            yield from _steps(block, own, inside or step.name in _CONDITIONALS)


class Chip:
    """A fake backend's configuration and properties, under another name.

    Gates are perfect, but for those whose stated error is 1, which scramble their qubits. The
    independent parts of a circuit run one by one, so it may be as wide as the chip.
    """

    def __init__(self, fake, name):
        folder = Path(fake.dirname)
        renamed = {"backend_name": name}
        self.configuration = json.loads((folder / fake.conf_filename).read_text()) | renamed
        self.properties = json.loads((folder / fake.props_filename).read_text()) | renamed

    def kill_coupler(self, *pair):
        """Give a coupler the error 1.0, with which IBM leaves a dead one in the properties."""
        for (_, qubits), figure in self._figures("gate_error").items():
            if sorted(qubits) == sorted(pair):
                figure["value"] = 1.0

    def _figures(self, name):
        return {
            (gate["gate"], tuple(gate["qubits"])): figure
            for gate in self.properties["gates"]
            for figure in gate["parameters"]
            if figure["name"] == name
        }

    def objection(self, program):
        """Return why the service would fail a job; None if it is valid."""
        if program.total > MAX_EXECUTIONS:
            return f"The job has {program.total} executions, over the limit."
        if (payload := program.payload) > MAX_PAYLOAD_BYTES:
            return f"The job has a payload of {payload} bytes, over the limit."
        if (instructions := program.instructions) > MAX_INSTRUCTIONS:
            return f"The job gives a qubit {instructions} control instructions, over the limit."
        least, most = self.configuration["rep_delay_range"]
        if not least <= self._rep_delay(program) * 1e6 <= most:
            return "The rep_delay is out of range."
        found = (self._objection_to(item.circuit) for item in program.items)
        return next(filter(None, found), None)

    def _objection_to(self, circuit):
        if circuit.num_qubits > self.configuration["n_qubits"]:
            return "The circuit has too many qubits."
        offered = {
            *self.configuration["basis_gates"],
            *self.configuration["supported_instructions"],
        }
        for name, qubits, inside in _steps(circuit):
            if name == "barrier":
                continue
            if name not in offered:
                return f"The instruction {name} is not supported."
            if inside and name in (*_CONDITIONALS, "measure", "reset"):
                return f"A conditional holds {name}."
            is_gate = name not in (*_CONDITIONALS, "for_loop")
            if (
                is_gate
                and len(qubits) > 1
                and list(qubits) not in self.configuration["coupling_map"]
            ):
                return f"Qubits {qubits} are not coupled."
        return None

    def seconds(self, program):
        """Return the QPU time that a job takes."""
        lengths = {key: _in_seconds(each) for key, each in self._figures("gate_length").items()}
        for qubit, figures in enumerate(self.properties["qubits"]):
            (readout,) = (each for each in figures if each["name"] == "readout_length")
            lengths["measure", (qubit,)] = _in_seconds(readout)
        total = SUB_JOB_SECONDS * math.ceil(program.total / SUB_JOB_EXECUTIONS)
        for item in program.items:
            busy_until = Counter()
            for name, qubits, _ in _steps(item.circuit):
                end = max(busy_until[qubit] for qubit in qubits) + lengths.get((name, qubits), 0)
                for qubit in qubits:
                    busy_until[qubit] = end
            shot = self._rep_delay(program) + max(busy_until.values())
            if program.options.get("init_qubits", True):
                shot += max(lengths.get(("reset", (qubit,)), 0) for qubit in busy_until)
            total += program.executions(item) * shot
        return total

    def _rep_delay(self, program):
        chosen = program.options.get("rep_delay")
        return self.configuration["default_rep_delay"] * 1e-6 if chosen is None else chosen

    def result(self, program, seed, readout_error=0.0, simulate=True):
        """Return a job's result as the service sends it. Unless it is simulated, all bits are 0."""
        errors = self._figures("gate_error").items()
        dead = {gate for gate, figure in errors if len(gate[1]) == 2 and figure["value"] == 1}
        data = []
        for index, item in enumerate(program.items):
            circuit = item.circuit
            shape = (*item.shape, program.shots, circuit.num_clbits)
            if simulate:
                rng = np.random.default_rng([seed, index])
                rows = math.prod(item.shape)
                values = np.reshape(item.circuit_arguments, (rows, circuit.num_parameters))
                bits = run_by_parts(circuit, values, program.shots, rng, dead, readout_error)
            else:
                bits = np.zeros(shape, bool)
            arrays = {
                register.name: bits.reshape(shape)[..., _places(circuit, register)]
                for register in circuit.cregs
            }
            results = {
                name: CompressedTensorModel.from_numpy(array).model_dump(mode="json")
                for name, array in arrays.items()
            }
            data.append({"results": results, "metadata": {}})
        posted = program.params["quantum_program"]
        echoed = {key: posted[key] for key in ("passthrough_data", "semantic_role")}
        return {"schema_version": "v2.0", "data": data, "metadata": {"chunk_timing": []}} | echoed


def _places(circuit, register):
    return [circuit.find_bit(bit).index for bit in register]


def _in_seconds(figure):
    return figure["value"] * _SECONDS_IN[figure["unit"]]


def run_by_parts(circuit, values, shots, rng, dead, readout_error):
    """Return a circuit's classical bits, of shape (rows, shots, bits).

    Args:
        circuit: A circuit on the chip's own qubits.
        values: A row of values of its parameters for each time that it is bound.
        shots: The shots of each row.
        rng: The source of every part's random numbers.
        dead: The name and the qubits of each gate that scrambles its qubits.
        readout_error: The chance of misreading a bit.
    """
    columns = dict(zip(circuit.parameters, values.T, strict=True))
    bits = np.zeros((len(values), shots, circuit.num_clbits), bool)
    for steps in parts(circuit):
        written = sorted({circuit.find_bit(bit).index for step in steps for bit in step.clbits})
        if not written:
            continue
        broken = dead & {(step.name, _qubits(circuit, step)) for step in steps}
        if not broken and _suits_numpy(steps):
            for clbit, found in _by_numpy(steps, columns, len(values), shots, rng).items():
                misread = rng.random(found.shape) < readout_error
                bits[:, :, circuit.find_bit(clbit).index] = found ^ misread
        else:
            noise = _noise(broken, readout_error)
            found = _by_aer(circuit, steps, columns, len(values), shots, rng, noise)
            bits[:, :, written] = found[..., written]
    return bits


def parts(circuit):
    """Sort a circuit's instructions into lists that share no qubit and no classical bit."""
    steps = [step for step in circuit.data if step.name != "barrier"]
    if circuit.num_vars:
        return [steps]
    parents = {}

    def root(wire):
        while parents.setdefault(wire, wire) != wire:
            parents[wire] = parents[parents[wire]]
            wire = parents[wire]
        return wire

    for step in steps:
        for wire in (*step.qubits[1:], *step.clbits, *_bits_read(step)):
            parents[root(wire)] = root(step.qubits[0])
    found = {}
    for step in steps:
        found.setdefault(root(step.qubits[0]), []).append(step)
    return list(found.values())


def _bits_read(step):
    """List the classical bits of a condition, which an instruction need not list as its own."""
    if step.name not in _CONDITIONALS:
        return []
    test = step.operation.target if step.name == "switch_case" else step.operation.condition
    if isinstance(test, tuple):
        test = test[0]
    read = [each.var for each in expr.iter_vars(expr.lift(test))]
    return [bit for each in read for bit in ([each] if isinstance(each, Clbit) else each)]


def _qubits(circuit, step):
    return tuple(circuit.find_bit(qubit).index for qubit in step.qubits)


def _suits_numpy(steps):
    """Say whether a part is narrow, and has only rz, fixed gates and final measurements."""
    measured = set()
    for step in steps:
        if step.name in _IDLE:
            continue
        if measured.intersection(step.qubits):
            return False
        if step.name == "measure":
            measured.update(step.qubits)
        elif step.name != "rz" and (
            step.is_parameterized() or not isinstance(step.operation, Gate)
        ):
            return False
    return len({qubit for step in steps for qubit in step.qubits}) <= MOST_NUMPY_QUBITS


def _by_numpy(steps, columns, rows, shots, rng):
    """Return the true outcomes of each classical bit of a part, of shape (rows, shots)."""
    qubits = list(dict.fromkeys(qubit for step in steps for qubit in step.qubits))
    outcomes = np.empty((rows, shots), np.int16)
    size = max(1, CHUNK // max(2 ** len(qubits), shots))
    for start in range(0, rows, size):
        chunk = slice(start, min(start + size, rows))
        bounds = np.cumsum(_chances(steps, qubits, columns, chunk), axis=1)
        # Row r's bounds run from r to r + 1, so that one search serves all rows.
        offsets = np.arange(len(bounds))[:, None]
        draws = offsets + rng.random((len(bounds), shots))
        places = np.searchsorted((offsets + bounds / bounds[:, -1:]).ravel(), draws, "right")
        outcomes[chunk] = places % bounds.shape[1]
    masks = {qubit: 1 << place for place, qubit in enumerate(reversed(qubits))}
    measures = (step for step in steps if step.name == "measure")
    return {step.clbits[0]: outcomes & masks[step.qubits[0]] > 0 for step in measures}


def _chances(steps, qubits, columns, chunk):
    """Return the chance of each outcome in some rows, the first qubit's bit leading."""
    rows = chunk.stop - chunk.start
    states = np.zeros((*[2] * len(qubits), rows), complex)
    states.reshape(-1, rows)[0] = 1
    for step in steps:
        if step.name in (*_IDLE, "measure"):
            continue
        # In Qiskit's matrices, the last qubit's bit leads.
        axes = [qubits.index(qubit) for qubit in reversed(step.qubits)]
        view = np.moveaxis(states, axes, range(len(axes)))
        if step.name == "rz":
            view[1] *= np.exp(1j * _angles(step.params[0], columns, chunk))
        else:
            view[...] = (step.matrix @ view.reshape(2 ** len(axes), -1)).reshape(view.shape)
    return abs(states.reshape(-1, rows).T) ** 2


def _angles(angle, columns, chunk):
    if isinstance(angle, Parameter):
        return columns[angle][chunk]
    if not isinstance(angle, ParameterExpression) or not angle.parameters:
        return float(angle)
    names = list(angle.parameters)
    rows = zip(*(columns[name][chunk].tolist() for name in names), strict=True)
    return np.array([angle.bind_all(dict(zip(names, row, strict=True))) for row in rows], float)


def _by_aer(circuit, steps, columns, rows, shots, rng, noise):
    """Run a part alone, and return all of the circuit's classical bits."""
    part = circuit.copy_empty_like()
    part.global_phase = 0
    for step in steps:
        part.append(step)
    if part.parameters:
        pub = (part, np.transpose([columns[each] for each in part.parameters]), shots)
    else:
        # A part that has no parameters of its own still needs fresh shots for each row.
        pub = (part, None, rows * shots)
    options = {"backend_options": {"noise_model": noise}}
    (result,) = SamplerV2(seed=int(rng.integers(SEEDS)), options=options).run([pub]).result()
    bits = np.zeros((rows, shots, circuit.num_clbits), bool)
    for register in circuit.cregs:
        places = [circuit.find_bit(bit).index for bit in register]
        found = result.data[register.name].to_bool_array("little")
        bits[:, :, places] = found.reshape(rows, shots, register.size)
    return bits


def _noise(dead, readout_error):
    model = NoiseModel()
    for name, qubits in sorted(dead):
        model.add_quantum_error(depolarizing_error(1, 2), name, qubits)
    if readout_error:
        right = 1 - readout_error
        model.add_all_qubit_readout_error(
            ReadoutError([[right, readout_error], [readout_error, right]])
        )
    return None if model.is_ideal() else model
