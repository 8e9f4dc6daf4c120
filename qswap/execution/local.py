"""Backends whose `run` method gives the result: Aer, and any other BackendV2."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator

from qswap.execution.bits import from_integers
from qswap.execution.ideal import BackendError, succeeded
from qswap.execution.jobs import Job, Request, pack

# Aer seeds shot j of circuit i in a call with seed + 2113 i + j, so with more shots than this,
# neighbouring circuits would replay each other's random numbers.
_SEED_STRIDE = 2113
_ROWS_A_CALL = 2000
_SHOTS_A_CALL = 10**6


class Simulator:
    """Runs jobs on Aer."""

    def __init__(self, backend: BackendV2) -> None:
        self.backend = backend
        self.name = "aer"

    def compile(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Return the circuit as the backend will get it."""
        return circuit

    def pack(self, requests: Sequence[Request]) -> list[Job]:
        """Cut requests into jobs."""
        return pack(
            requests,
            lambda shots: 1 if shots > _SEED_STRIDE else min(_ROWS_A_CALL, _SHOTS_A_CALL // shots),
            _SHOTS_A_CALL,
        )

    def run(self, requests: Sequence[Request], job: Job, seed: int) -> np.ndarray:
        """Return a job's shots as rows of packed bytes."""
        parts = [(requests[index], rows) for index, rows in job.parts()]
        binds = [
            dict(zip(r.circuit.parameters, r.values[rows].T.tolist(), strict=True))
            for r, rows in parts
        ]
        result = self.backend.run(
            [request.circuit for request, _ in parts],
            parameter_binds=binds,
            shots=job.shots,
            memory=True,
            seed_simulator=seed,
            method=parts[0][0].method,
            max_parallel_experiments=0,
        ).result()
        words = [
            word for experiment in succeeded(result).results for word in experiment.data.memory
        ]
        if len(words) != job.total:
            raise BackendError(f"The backend returned {len(words):,} shots, not {job.total:,}.")
        return from_integers(
            [int(word, 16) for word in words], parts[0][0].circuit.num_clbits
        ).array


def connect(backend: str | BackendV2) -> Simulator:
    """Return the way to run on a backend."""
    if backend != "aer":
        raise ValueError(f"backend must be None or 'aer', not {backend!r}.")
    return Simulator(AerSimulator())
