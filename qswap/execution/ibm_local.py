"""IBM's fake devices and its sampler's local mode, on which a call for a real device is rehearsed."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import Sampler, fake_provider
from qiskit_ibm_runtime.options_models import SamplerOptions

from qswap.execution import ibm_options
from qswap.execution.aer import AerDevice
from qswap.execution.channels import Channels
from qswap.execution.device import Destination, Device, Job
from qswap.execution.fusing import can_fuse, fused
from qswap.execution.ibm import job_limits, sampler_for
from qswap.execution.row_simulator import sampled
from qswap.execution.samplers import SamplerDevice, read_pubs
from qswap.hardware.dealing import JobLimits
from qswap.hardware.figures import two_qubit_gates, used_qubits
from qswap.hardware.machine import Machine
from qswap.hardware.scheduling import with_delays
from qswap.schemes.batch import STABILIZER, Batch, Sweep

# A row's state has up to 4^n numbers. From 9 qubits on, Aer is quicker for rows of few shots.
_MOST_FUSED_QUBITS = 8
# Without Aer only memory limits a job: 150 MB for its rows, at the 141 angles of a two-qubit test.
_FUSED_LIMITS = JobLimits(rows=2**17, executions=10**7, sizes=None)
_FUSED_JOB_SECONDS = 5
# For each two-qubit gate, timed on one core.
_SECONDS_A_NUMBER = 4e-9


def _fused_seconds(sweep: Sweep) -> float:
    """Return roughly the time of one row."""
    numbers = 4 ** len(used_qubits(sweep.circuit))
    return (1 + two_qubit_gates(sweep.circuit)) * numbers * _SECONDS_A_NUMBER


def fake_backend(name: str) -> Any:
    """Return the fake device of a name, without loading all the others."""
    kinds = {
        kind.backend_name: kind
        for kind in vars(fake_provider).values()
        if isinstance(getattr(kind, "backend_name", None), str)
    }
    if name not in kinds:
        raise ValueError(f"There is no backend {name!r}. The fake ones are {', '.join(kinds)}.")
    return kinds[name]()


class FakeIbmDevice(AerDevice):
    """A fake device, which is priced as the real one, and takes the same options.

    Narrow circuits that measure only at the end are simulated for all their rows at once, and the
    others by Aer. The noise is the same either way.

    Args:
        backend: The fake device.
        simulator: An AerSimulator to run on in its place.
    """

    def __init__(self, backend: BackendV2, simulator: AerSimulator | None = None) -> None:
        super().__init__(backend, simulator=simulator)
        self._channels = Channels(backend.target)
        self._may_fuse = True
        self._sampler_options = SamplerOptions()
        self.machine = ibm_options.machine_under(self._sampler_options, self.machine, backend)

    def configure(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Check options as for the real device, and let them change the preview."""
        options = ibm_options.nested(options)
        self._sampler_options = ibm_options.overlaid(self._sampler_options, options)
        self.machine = ibm_options.machine_under(self._sampler_options, self.machine, self._backend)
        self.notes = (
            f"On {self.machine.name} the options are checked and priced, but change no shot.",
        )
        return options

    def limits(self, batch: Batch) -> JobLimits:
        """Refuse options that the real device would, and keep to the simulator's limits."""
        ibm_options.check_circuits(self._sampler_options, batch)
        if not self._fuses(batch.sweeps):
            return super().limits(batch)
        # These jobs can be stopped at any time, and each begins by fusing its circuits.
        rows = int(_FUSED_JOB_SECONDS / max(map(_fused_seconds, batch.sweeps)))
        return replace(_FUSED_LIMITS, rows=min(_FUSED_LIMITS.rows, max(1, rows)))

    def simulated_seconds(self, batch: Batch) -> float:
        """Say roughly how long all of a batch's rows take."""
        if not self._fuses(batch.sweeps):
            return super().simulated_seconds(batch)
        return sum(len(sweep.rows) * _fused_seconds(sweep) for sweep in batch.sweeps)

    def run(self, job: Job) -> list[BitArray]:
        """Simulate a job, and return its shots in order."""
        if not self._fuses(job.sweeps):
            return super().run(job)
        rng = np.random.default_rng(job.seed)
        num_bits = max(sweep.circuit.num_clbits for sweep in job.sweeps)
        parts = []
        for sweep in job.sweeps:
            circuit = fused(with_delays(sweep.circuit, self._channels.target), self._channels)
            parts.append(sampled(circuit, sweep.rows.values, job.shots, num_bits, rng).array)
        return [BitArray(np.concatenate(parts), num_bits)]

    def as_priced(self) -> Destination:
        """Return the same machine with IBM's few large jobs, in place of Aer's many small ones."""
        return _WithIbmJobs(self.machine)

    def behind_sampler(self) -> FakeIbmDevice:
        """Return the device with Aer's limits, since a sampler gives Aer every circuit."""
        device = copy.copy(self)
        device._may_fuse = False
        return device

    def _fuses(self, sweeps: Sequence[Sweep]) -> bool:
        """Whether all rows can be simulated at once. The user's own noise or method needs Aer."""
        if not (
            self._may_fuse and self.machine.noisy and self._builds_noise and self._chooses_method
        ):
            return False
        return all(
            sweep.method != STABILIZER and can_fuse(sweep.circuit, _MOST_FUSED_QUBITS)
            for sweep in sweeps
        )


class _WithIbmJobs(Destination):
    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def limits(self, batch: Batch) -> JobLimits:
        return job_limits(self.machine, batch)


class LocalIbmSampler(SamplerDevice):
    """IBM's sampler on a fake device or on Aer, which gives every PUB of a call the same seed."""

    def __init__(self, sampler: Sampler, behind: Device) -> None:
        super().__init__(sampler, behind)
        self._options = sampler.options
        # It loads the whole chip's noise for every circuit, which would take seconds a tile.
        machine = replace(self.machine, parallel=1)
        self.machine = ibm_options.machine_under(self._options, machine, sampler.backend())

    def _is_known(self, sampler: Sampler) -> bool:
        return type(sampler) is Sampler

    @property
    def identity(self) -> str:
        """The backend, and a hash of any of the sampler's own options that change its results."""
        return super().identity + ibm_options.options_suffix(self.provider.options)

    def configure(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Lay options over the sampler's own."""
        options = ibm_options.nested(options)
        self._options = ibm_options.overlaid(self._options, options)
        backend = self.provider.backend()
        self.machine = ibm_options.machine_under(self._options, self.machine, backend)
        if options.keys() - {"twirling", "dynamical_decoupling"}:
            self.notes = (
                "In local mode, only twirling and dynamical_decoupling change the shots.",
            )
        return options

    def run(self, job: Job) -> list[BitArray]:
        """Run each PUB in a call of its own, if there is a seed to replace."""
        sampler = sampler_for(job, self.provider, self._options)
        own = sampler.options.simulator.seed_simulator
        if own is None:
            return read_pubs(sampler.run(job.pubs).result(), job)
        rng = np.random.default_rng([own, job.seed])
        results = []
        for pub in job.pubs:
            sampler.options.simulator.seed_simulator = int(rng.integers(2**62))
            results += sampler.run([pub]).result()
        return read_pubs(results, job)
