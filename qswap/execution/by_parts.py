"""A packed job on a simulator, which could not hold the state of a whole chip."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal.bits import from_columns, to_columns
from qswap._internal.private_api import append_unchecked
from qswap._internal.walk import walk
from qswap.execution.device import Destination, Device, Job
from qswap.hardware.dealing import JobLimits, stacked
from qswap.hardware.packing import unpacked
from qswap.schemes.batch import Batch, Sweep, Tiling, tile_slice

# The parts of this many templates are kept from one job to the next.
_REMEMBERED_TILINGS = 16


def limits_by_parts(device: Destination, batch: Batch) -> JobLimits:
    """Say what one job may hold, given that a simulator takes each tile's row as one of its own."""
    if not device.by_parts:
        return device.limits(batch)
    limits = device.limits(unpacked(batch))
    return replace(
        limits,
        rows=max(1, limits.rows // batch.parallel),
        executions=max(1, limits.executions // batch.parallel),
    )


def simulate(device: Device, job: Job) -> list[BitArray]:
    """Run a job that costs nothing, with a circuit for each tile where the device needs that."""
    if not device.by_parts or all(sweep.tiling is None for sweep in job.sweeps):
        return device.run(job)
    parts = [_parts(sweep) for sweep in job.sweeps]
    narrow = replace(job, sweeps=tuple(part for own in parts for part in own))
    sizes = [len(own) * len(own[0].rows) * job.shots for own in parts]
    num_bits = max(part.circuit.num_clbits for part in narrow.sweeps)
    shots = stacked(device.run(narrow), num_bits, sum(sizes))
    by_sweep = np.split(to_columns(BitArray(shots, num_bits)), np.cumsum(sizes)[:-1])
    return [
        from_columns(np.hstack(np.split(columns[:, : own[0].circuit.num_clbits], len(own))))
        for own, columns in zip(parts, by_sweep, strict=True)
    ]


def _parts(sweep: Sweep) -> list[Sweep]:
    """Return a sweep for each tile."""
    if sweep.tiling is None:
        return [sweep]
    parts = []
    for tile, circuit in enumerate(_tile_circuits(sweep.tiling)):
        values = sweep.rows.values[:, tile_slice(tile, circuit.num_parameters)]
        parts.append(Sweep(circuit, replace(sweep.rows, values=values), method=sweep.method))
    return parts


@lru_cache(_REMEMBERED_TILINGS)
def _tile_circuits(tiling: Tiling) -> list[QuantumCircuit]:
    """Sort a packed circuit's instructions by their tile. No instruction spans two."""
    wide = tiling.circuit
    bits = ClassicalRegister(wide.num_clbits // len(tiling.tiles), "outcome")
    circuits = [QuantumCircuit(*wide.qregs, bits, name=wide.name) for _ in tiling.tiles]
    tile_of = {qubit: index for index, tile in enumerate(tiling.tiles) for qubit in tile.qubits}
    for instruction, qubits, clbits in walk(wide):
        if clbits:
            instruction = instruction.replace(clbits=[bits[each % len(bits)] for each in clbits])
        append_unchecked(circuits[tile_of[qubits[0]]], instruction)
    return circuits
