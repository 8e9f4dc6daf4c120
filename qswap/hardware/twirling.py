"""From a scheme's sweeps to a device's: each template is compiled once, and each row twirled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal.bits import from_columns
from qswap.circuits.frames import Frames
from qswap.hardware.compiling import routed
from qswap.hardware.figures import preparation_share, readout_errors
from qswap.hardware.machine import Machine
from qswap.hardware.packing import in_single_units, with_tiles
from qswap.hardware.placement import in_u_and_cz
from qswap.hardware.scheduling import decoupled
from qswap.hardware.tiling import Workload
from qswap.schemes.batch import Batch, Sweep

# The angles of one round's twirls take up to 2 GB.
MAX_TWIRLED_VALUES = 2**28

Compiler = Callable[[Sweep], QuantumCircuit]


def compiled(
    batch: Batch,
    compile_sweep: Compiler,
    machine: Machine,
    earlier: Mapping[tuple[int, ...], Sweep],
    side_by_side: bool,
    rng: np.random.Generator,
) -> Batch:
    """Compile a batch's templates, find their tiles, and twirl their rows.

    Args:
        batch: A scheme's batch.
        compile_sweep: What compiles one circuit for the device.
        machine: The device.
        earlier: The templates of earlier rounds, which keep their qubits and their tiles.
        side_by_side: Whether tests may run on several tiles.
        rng: What draws the twirls.

    Returns:
        The batch, not yet packed.
    """
    known = dict(earlier)
    for sweep in batch.sweeps:
        if sweep.template not in known:
            template = _template(sweep, compile_sweep, machine)
            if side_by_side and not sweep.is_witness:
                template = with_tiles(template, machine, Workload.of(sweep, batch))
            known[sweep.template] = _with_echoes(template, machine)
    if any(known[sweep.template].tiling for sweep in batch.sweeps):
        batch = in_single_units(batch)
    _check_size(batch, known)
    return batch.with_sweeps([_on(known[s.template], s, rng) for s in batch.sweeps])


def _template(sweep: Sweep, compile_sweep: Compiler, machine: Machine) -> Sweep:
    """Return a sweep with its circuit in the device's gates, and its rows unchanged."""
    if not sweep.twirled:
        circuit = compile_sweep(sweep)
        errors = None if machine.target is None else readout_errors(circuit, machine.target)
        return replace(sweep, circuit=circuit, readout_errors=errors)
    # Routing comes first, so that the gates which it adds are twirled too.
    placed = routed(sweep, machine)
    circuit = compile_sweep(replace(sweep, circuit=Frames(placed).template(), laid_out=True))
    template = replace(sweep, circuit=circuit, routed=placed)
    if machine.target is None:
        return template
    share = preparation_share(placed, in_u_and_cz(machine.target))
    return replace(template, preparation_share=share)


def _with_echoes(template: Sweep, machine: Machine) -> Sweep:
    """Fill the waits of a twirled template, alone and on its tiles."""
    if not template.twirled or machine.target is None:
        return template
    tiling = template.tiling
    if tiling is not None:
        tiling = replace(tiling, circuit=decoupled(tiling.circuit, machine.target))
    return replace(template, circuit=decoupled(template.circuit, machine.target), tiling=tiling)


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
