"""From a scheme's sweeps to a device's: each template is compiled once, and each row twirled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal.bits import from_columns
from qswap.circuits.frames import Frames
from qswap.hardware.compiling import routed
from qswap.hardware.figures import readout_errors
from qswap.hardware.preview import Machine
from qswap.hardware.scheduling import decoupled
from qswap.schemes.batch import Batch, Sweep

# The angles of one round's twirls take up to 2 GB.
MAX_TWIRLED_VALUES = 2**28

Compiler = Callable[[Sweep], QuantumCircuit]


def compiled(
    batch: Batch,
    compile_sweep: Compiler,
    machine: Machine,
    earlier: Mapping[tuple[int, ...], Sweep],
    rng: np.random.Generator,
) -> Batch:
    """Compile a batch's templates. Those of `earlier` rounds keep their qubits and calibration."""
    known = dict(earlier)
    for sweep in batch.sweeps:
        if sweep.template not in known:
            known[sweep.template] = _template(sweep, compile_sweep, machine)
    _check_size(batch, known)
    return batch.with_sweeps([_on(known[s.template], s, rng) for s in batch.sweeps])


def _template(sweep: Sweep, compile_sweep: Compiler, machine: Machine) -> Sweep:
    """Return a sweep with its circuit as the device will get it, and its rows unchanged."""
    target = machine.target
    if not sweep.twirled:
        circuit = compile_sweep(sweep)
        errors = None if target is None else readout_errors(circuit, target)
        return replace(sweep, circuit=circuit, readout_errors=errors)
    # Routing comes first, so that the gates which it adds are twirled too.
    placed = routed(sweep, machine)
    circuit = compile_sweep(replace(sweep, circuit=Frames(placed).template(), laid_out=True))
    if target is not None:
        circuit = decoupled(circuit, target)
    return replace(sweep, circuit=circuit, routed=placed)


def _on(template: Sweep, sweep: Sweep, rng: np.random.Generator) -> Sweep:
    """Give a compiled template a sweep's rows."""
    if template.routed is None:
        return template.with_rows(replace(sweep.rows, values=sweep.values_for(template.circuit)))
    frames = Frames(template.routed)
    values, flips = frames.rows(sweep.rows.values, rng)
    if template.circuit.num_parameters < frames.num_parameters:
        values = values[:, [parameter.index for parameter in template.circuit.parameters]]
    return template.with_rows(replace(sweep.rows, values=values, flips=flips))


def _check_size(batch: Batch, templates: Mapping[tuple[int, ...], Sweep]) -> None:
    twirled = [sweep for sweep in batch.sweeps if sweep.twirled]
    values = sum(len(s.rows) * templates[s.template].circuit.num_parameters for s in twirled)
    if values > MAX_TWIRLED_VALUES:
        raise ValueError(
            f"Twirling these circuits takes {values:,} angles, and the limit is "
            f"{MAX_TWIRLED_VALUES:,}. Use fewer shots, and add the tallies of several runs; or "
            'use test="bell", or chosen pairs.'
        )


def unflipped(batch: Batch, bits: Sequence[BitArray]) -> list[BitArray]:
    """Undo the flips that twirls gave each row's readout."""
    result = []
    for sweep, own in zip(batch.sweeps, bits, strict=True):
        if sweep.rows.flips is None:
            result.append(own)
            continue
        masks = np.repeat(from_columns(sweep.rows.flips).array, sweep.rows.shots, axis=0)
        result.append(BitArray(own.array ^ masks, own.num_bits))
    return result
