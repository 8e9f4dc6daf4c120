"""Any SamplerV2 but IBM's for a real device."""

import copy
import hashlib
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, BitArray, StatevectorSampler
from qiskit_aer.primitives import SamplerV2 as AerSampler

from qswap._internal import private_api
from qswap._internal.bits import from_columns, to_columns
from qswap.execution.backends import is_named_simulator, random_shots
from qswap.execution.device import Device, Job
from qswap.execution.handles import HandleDevice
from qswap.hardware.dealing import AER_SEED_STRIDE, JobLimits
from qswap.hardware.machine import Machine
from qswap.schemes.batch import Batch, Sweep


class SamplerDevice(HandleDevice):
    """A sampler. One that qswap knows gets a new seed for each call; any other, a witness.

    Args:
        sampler: The sampler, which is never changed.
        behind: The device of its backend, where it shows one.
    """

    def __init__(self, sampler: BaseSamplerV2, behind: Device | None) -> None:
        self.provider = sampler
        self._behind = None if behind is None else behind.behind_sampler()
        self.witnessed = not self._is_known(sampler)
        name = type(sampler).__name__
        if behind is not None:
            # An unknown sampler may add noise that its backend does not have.
            self.machine = replace(behind.machine, noisy=behind.machine.noisy or self.witnessed)
        elif type(sampler) is StatevectorSampler:
            self.machine = Machine(name, paid=False, noisy=False)
        else:
            free = hasattr(sampler, "seed") or is_named_simulator(name.lower())
            self.machine = Machine(name, paid=not free, target=getattr(sampler, "target", None))

    def _is_known(self, sampler: BaseSamplerV2) -> bool:
        """Say whether qswap knows how a sampler seeds its shots. A subclass may do otherwise."""
        return type(sampler) in (StatevectorSampler, AerSampler)

    @property
    def identity(self) -> str:
        """The sampler's class, its backend, and a hash of the options that it passes to that."""
        name = type(self.provider).__name__
        if self._behind is not None:
            name += f" on {self._behind.identity}"
        if options := run_options(self.provider):
            text = json.dumps(options, sort_keys=True, default=lambda each: type(each).__name__)
            name += f" with options {hashlib.sha256(text.encode()).hexdigest()[:8]}"
        return name

    def restrict(self, qubits: Iterable[int]) -> None:
        """Restrict the sampler's backend too, since that compiles the circuits."""
        super().restrict(qubits)
        if self._behind is not None:
            self._behind = copy.copy(self._behind)
            self._behind.restrict(self.machine.qubits or ())

    def configure(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Take options for the backend of Aer's or Qiskit's sampler. No other has a known way in."""
        passes_them_on = isinstance(self.provider, AerSampler | BackendSamplerV2)
        if not (passes_them_on and isinstance(self._behind, HandleDevice)):
            raise ValueError(
                f"qswap cannot pass options to a {type(self.provider).__name__}. Set "
                f"{', '.join(options)} on the sampler itself."
            )
        self._behind = copy.copy(self._behind)
        options = self._behind.configure(options)
        self.run_options = self._behind.run_options
        self.notes = self._behind.notes
        self.machine = replace(self._behind.machine, noisy=self.machine.noisy)
        return options

    def compile(self, sweep: Sweep) -> QuantumCircuit:
        """Compile as for the sampler's backend."""
        return super().compile(sweep) if self._behind is None else self._behind.compile(sweep)

    def limits(self, batch: Batch) -> JobLimits:
        """Keep to the backend's limits, and repeat a row rather than let Aer's seeds overlap."""
        limits = super().limits(batch) if self._behind is None else self._behind.limits(batch)
        shots = min(limits.shots, AER_SEED_STRIDE)
        return replace(limits, shots=shots, sizes=JobLimits.sizes)

    def start(self, job: Job) -> Any:
        """Run a job's PUBs."""
        sampler = self._reseeded(job.seed)
        if self.run_options:
            sampler = private_api.with_run_options(
                sampler, run_options(sampler) | {**self.run_options}
            )
        return sampler.run(job.pubs)

    def read(self, result: Any, job: Job) -> list[BitArray]:
        """Return the shots of each PUB in turn."""
        return read_pubs(result, job)

    def _reseeded(self, seed: int) -> Any:
        """Return the sampler, with any integer seed replaced by one for this call alone."""
        sampler = self.provider
        if not isinstance(sampler, StatevectorSampler | AerSampler):
            return sampler
        own = sampler.seed
        if own is None:
            own = run_options(sampler).get("seed_simulator")
        if not isinstance(own, int | np.integer):
            return sampler
        rng = np.random.default_rng([int(own), seed])
        # This one gives every row the same numbers unless it holds a Generator.
        if isinstance(sampler, StatevectorSampler):
            return private_api.with_seed(sampler, rng)
        return private_api.with_seed(sampler, int(rng.integers(2**62)))


def run_options(sampler: BaseSamplerV2) -> dict[str, Any]:
    """Return the options that a sampler passes to its backend's `run`."""
    return getattr(getattr(sampler, "options", None), "run_options", None) or {}


def backend_of(sampler: BaseSamplerV2) -> Any:
    """Return the backend that a sampler runs on, if it shows one."""
    if isinstance(sampler, AerSampler):
        return private_api.simulator_of(sampler)
    backend = getattr(sampler, "backend", None)
    return backend() if callable(backend) else backend


def is_ibms(sampler: BaseSamplerV2) -> bool:
    """Say whether a sampler is of IBM's client, without importing that."""
    client = sys.modules.get("qiskit_ibm_runtime")
    return client is not None and isinstance(sampler, client.Sampler)


def pub_bits(pub_result: Any, circuit: QuantumCircuit) -> BitArray:
    """Return all of a circuit's classical bits from its PUB's result, in the PUB's own shape."""
    registers = [register for register in circuit.cregs if len(register)]
    parts = [pub_result.data[register.name] for register in registers]
    if len(registers) == 1 and list(registers[0]) == list(circuit.clbits):
        return parts[0]
    columns = np.zeros((parts[0].size * parts[0].num_shots, circuit.num_clbits), bool)
    for register, part in zip(registers, parts, strict=True):
        columns[:, [circuit.find_bit(bit).index for bit in register]] = to_columns(part)
    packed = from_columns(columns).array.reshape(*parts[0].shape, parts[0].num_shots, -1)
    return BitArray(packed, circuit.num_clbits)


def read_pubs(result: Sequence[Any], job: Job) -> list[BitArray]:
    """Read a sampler's result. Of more shots than were asked for, a random choice is kept."""
    found = []
    for index, ((circuit, _, _), pub_result) in enumerate(zip(job.pubs, result, strict=True)):
        bits = pub_bits(pub_result, circuit)
        if bits.num_shots != job.shots:
            kept = random_shots(bits.num_shots, job, index)
            bits = BitArray(bits.array[..., kept, :], bits.num_bits)
        found.append(bits)
    return found
