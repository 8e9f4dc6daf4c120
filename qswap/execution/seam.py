"""The one step from circuits to bits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit.primitives import BitArray

from qswap.execution.jobs import Request, gather
from qswap.execution.local import Simulator
from qswap.progress import progress


def execute(
    requests: Sequence[Request], device: Simulator, rng: np.random.Generator
) -> list[BitArray]:
    """Run requests, and return each one's shots, row after row."""
    requests = [replace(r, circuit=device.compile(r.circuit)) for r in requests]
    jobs, results = device.pack(requests), []
    with progress(sum(job.total for job in jobs), "shots", device.name) as bar:
        for job in jobs:
            results.append(device.run(requests, job, int(rng.integers(2**62))))
            bar.update(job.total)
    shots = gather(requests, jobs, results)
    return [BitArray(s, r.circuit.num_clbits) for s, r in zip(shots, requests, strict=True)]
