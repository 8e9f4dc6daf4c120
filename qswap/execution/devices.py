"""From the `backend` argument to the device that runs on it."""

import sys
from typing import TYPE_CHECKING, Any, TypeAlias

from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qswap._internal.arguments import extra
from qswap.execution.local import Local

if TYPE_CHECKING:
    from qswap.execution.ibm import Ibm

Device: TypeAlias = "Local | Ibm"


def connect(backend: Any) -> Device:
    """Return the device for a name, a noise model or a BackendV2."""
    if isinstance(backend, NoiseModel):
        return Local(AerSimulator(noise_model=backend), "aer")
    if isinstance(backend, BackendV2):
        runtime = sys.modules.get("qiskit_ibm_runtime")
        if not (runtime and isinstance(backend, runtime.IBMBackend)):
            return Local(backend)
    elif backend == "aer":
        return Local(AerSimulator(), "aer")
    elif not (isinstance(backend, str) and backend.startswith(("fake_", "ibm_"))):
        raise ValueError(
            'backend must be None, "aer", a name such as "fake_torino" or "ibm_fez", an Aer '
            f"NoiseModel or a BackendV2, not {backend!r}."
        )
    with extra("ibm", "IBM's real and fake backends"):
        from qswap.execution import ibm
    if isinstance(backend, str) and backend.startswith("fake_"):
        return Local(ibm.fake_backend(backend), runner=AerSimulator())
    return ibm.Ibm(ibm.real_backend(backend) if isinstance(backend, str) else backend)
