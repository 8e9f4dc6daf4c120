"""From the `backend` argument to the device that runs on it."""

import copy
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from qiskit.primitives import BackendSamplerV2, BaseSamplerV2
from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qswap._internal.arguments import extra
from qswap.execution.aer import AerDevice, is_fake
from qswap.execution.analytic import ANALYTIC
from qswap.execution.backends import BackendDevice
from qswap.execution.device import Destination, Device
from qswap.execution.samplers import SamplerDevice, backend_of, is_ibms, run_options
from qswap.execution.settings import Settings, checked_parallel, plain_options


def connect(backend: Any) -> Device:
    """Return the device for a name, a noise model, a BackendV2 or a sampler."""
    if isinstance(backend, Device):
        return backend
    if isinstance(backend, NoiseModel):
        return AerDevice(AerSimulator(noise_model=backend), "aer")
    if isinstance(backend, BackendV2):
        return _of_backend(backend)
    if isinstance(backend, BaseSamplerV2):
        return _of_sampler(backend)
    if isinstance(backend, str) and is_device_name(backend):
        return _of_name(backend)
    if isinstance(backend, str) and backend == ANALYTIC:
        raise ValueError(
            'backend="analytic" runs no circuit, so there is none to price or to prepare.'
        )
    raise ValueError(
        'backend must be None, "aer", "analytic", a name such as "fake_torino" or "ibm_fez", an Aer '
        f"NoiseModel, a BackendV2 or a SamplerV2, not {backend!r}."
    )


def set_up[Kind: Destination](
    device: Kind,
    options: Any = None,
    qubits: Iterable[int] | None = None,
    parallel: int | None = None,
) -> tuple[Kind, Settings]:
    """Return a device under a call's keywords, and those as a run stores them."""
    options = plain_options(options)
    parallel = checked_parallel(parallel)
    if not options and qubits is None and parallel is None:
        return device, Settings()
    device = copy.copy(device)  # It may be the user's own, and serve other calls.
    if options:
        options = device.configure(options)
    if qubits is not None:
        device.restrict(qubits)
    if parallel is not None:
        most = min(parallel, device.machine.parallel or parallel)
        device.machine = replace(device.machine, parallel=most)
    return device, Settings(options, None if qubits is None else device.machine.qubits, parallel)


def is_device_name(name: str) -> bool:
    """Say whether a device can be found from this text alone."""
    return name == "aer" or (name.startswith(("fake_", "ibm_")) and " " not in name)


def _of_name(name: str) -> Device:
    if name == "aer":
        return AerDevice(AerSimulator(), "aer")
    with extra("ibm", "IBM's real and fake backends"):
        from qswap.execution import ibm, ibm_local
    if name.startswith("fake_"):
        return ibm_local.FakeIbmDevice(ibm_local.fake_backend(name), AerSimulator())
    return ibm.IbmDevice(ibm.real_backend(name))


def _is_ibm_device(backend: Any) -> bool:
    client = sys.modules.get("qiskit_ibm_runtime")
    return client is not None and isinstance(backend, client.IBMBackend)


def _of_backend(backend: BackendV2) -> Device:
    if _is_ibm_device(backend):
        from qswap.execution.ibm import IbmDevice

        return IbmDevice(backend)
    if is_fake(backend):
        from qswap.execution.ibm_local import FakeIbmDevice

        return FakeIbmDevice(backend)
    if isinstance(backend, AerSimulator):
        return AerDevice(backend)
    return BackendDevice(backend)


def _of_sampler(sampler: BaseSamplerV2) -> Device:
    backend = backend_of(sampler)
    if is_ibms(sampler):
        from qswap.execution.ibm import IbmDevice
        from qswap.execution.ibm_local import LocalIbmSampler

        if _is_ibm_device(backend):
            return IbmDevice(backend, sampler)
        return LocalIbmSampler(sampler, _of_backend(backend))
    if _is_ibm_device(backend) and type(sampler).__module__.startswith("qiskit_ibm_runtime."):
        raise ValueError(
            "IBM's server-side sampler is deprecated, and a stored run could not find its jobs "
            "again. Use qiskit_ibm_runtime.Sampler, which takes the same mode."
        )
    options = run_options(sampler)
    if type(sampler) is BackendSamplerV2 and not options:
        # It would only hide the backend's own jobs, which a stored run needs to find again.
        return _of_backend(backend)
    if isinstance(backend, AerSimulator):
        return SamplerDevice(sampler, AerDevice(backend, noise=options.get("noise_model")))
    return SamplerDevice(sampler, _of_backend(backend) if isinstance(backend, BackendV2) else None)
