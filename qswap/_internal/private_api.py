"""Every use of a dependency's private names. pyproject.toml bounds the versions that have them."""

import copy
from typing import Any, TypeVar

Sampler = TypeVar("Sampler")


def with_seed(sampler: Sampler, seed: Any) -> Sampler:
    """Return Qiskit's or Aer's sampler with another seed. Both take one only when they are built."""
    reseeded: Any = copy.copy(sampler)
    reseeded._seed = seed
    return reseeded


def simulator_of(aer_sampler: Any) -> Any:
    """Return the simulator of Aer's sampler. After `from_backend`, no option shows its noise."""
    return aer_sampler._backend


def instance_of(ibm_backend: Any) -> str:
    """Return the instance that an IBM backend posts its jobs to, which may not be the active one."""
    return ibm_backend._instance
