"""The device behind the mock of IBM's service. It checks, times and runs jobs without qswap's code."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0.models import ParamsModel
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

MAX_EXECUTIONS = 10**7
SUB_JOB_EXECUTIONS = 10**6
SUB_JOB_SECONDS = 2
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

    Gates are perfect, but for those whose stated error is 1, which scramble their qubits.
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
        options = {"backend_options": {"noise_model": self._noise(readout_error)}}
        data = []
        for index, item in enumerate(program.items):
            if simulate:
                values = item.circuit_arguments if item.circuit.parameters else None
                sampler = SamplerV2(seed=10**6 * (1000 * seed + index), options=options)
                (pub,) = sampler.run([(item.circuit, values)], shots=program.shots).result()
                arrays = {name: bits.to_bool_array("little") for name, bits in pub.data.items()}
            else:
                shape = (*item.shape, program.shots)
                arrays = {r.name: np.zeros((*shape, r.size), bool) for r in item.circuit.cregs}
            results = {
                name: CompressedTensorModel.from_numpy(array).model_dump(mode="json")
                for name, array in arrays.items()
            }
            data.append({"results": results, "metadata": {}})
        posted = program.params["quantum_program"]
        echoed = {key: posted[key] for key in ("passthrough_data", "semantic_role")}
        return {"schema_version": "v2.0", "data": data, "metadata": {"chunk_timing": []}} | echoed

    def _noise(self, readout_error):
        model = NoiseModel()
        for (name, qubits), figure in self._figures("gate_error").items():
            if len(qubits) == 2 and figure["value"] == 1:
                model.add_quantum_error(depolarizing_error(1, 2), name, qubits)
        if readout_error:
            right = 1 - readout_error
            model.add_all_qubit_readout_error(
                ReadoutError([[right, readout_error], [readout_error, right]])
            )
        return None if model.is_ideal() else model


def _in_seconds(figure):
    return figure["value"] * _SECONDS_IN[figure["unit"]]
