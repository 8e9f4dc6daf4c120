"""Shots of a Clifford circuit."""

from typing import Any

from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal.arguments import whole
from qswap.clifford.gates import plain
from qswap.clifford.shots import MAX_BYTES
from qswap.clifford.support import NotAffine, support
from qswap.execution.jobs import STABILIZER
from qswap.execution.seam import only_preview
from qswap.execution.single import measure


def sample(circuit: QuantumCircuit, shots: int = 1024, backend: Any = None, **run: Any) -> BitArray:
    """Return a Clifford circuit's classical bits, shot by shot.

    Without a backend, the support is found once and the shots are drawn from it. With one, or
    with a run folder, or if the distribution may not be affine, every shot is measured.
    """
    gates = plain(circuit)
    shots = whole("shots", shots, 1, MAX_BYTES // ((gates.num_clbits + 7) // 8))
    if backend is None and not run.get("store") and run.get("confirm") is not only_preview:
        try:
            return support(gates).sample(shots, run.get("rng"))
        except NotAffine:
            pass
    backend = "aer" if backend is None else backend
    return measure("clifford.sample", gates, shots, STABILIZER, backend=backend, **run)
