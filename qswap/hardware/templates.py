"""A scheme's circuits as a device gets them: each compiled once, copied onto tiles, and scheduled."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector
from qiskit.transpiler import Target

from qswap._internal.arguments import IntArray
from qswap._internal.private_api import set_layout
from qswap.analysis.tiles import Tile, TileMap
from qswap.circuits.frames import Frames
from qswap.hardware.compiling import routed
from qswap.hardware.figures import preparation_share, readout_errors, stated_gain
from qswap.hardware.machine import Machine
from qswap.hardware.placement import Errors, in_u_and_cz, without_idle_qubits
from qswap.hardware.scheduling import decoupled
from qswap.hardware.tiling import Workload, best_tiles
from qswap.schemes.batch import Batch, Sweep, Tiling, tile_slice
from qswap.schemes.scheme import StatedNoise

Compiler = Callable[[Sweep], QuantumCircuit]
# Sweeps without rows, by the numbers that identify them in every round.
Compiled = Mapping[tuple[int, ...], Sweep]


def templates_for(
    batch: Batch, compile_sweep: Compiler, machine: Machine, earlier: Compiled, side_by_side: bool
) -> Compiled:
    """Compile those of a batch's circuits that are new, and find their tiles.

    Args:
        batch: A scheme's batch.
        compile_sweep: What compiles one circuit for the device.
        machine: The device.
        earlier: The templates of earlier rounds, which keep their qubits and their tiles.
        side_by_side: Whether tests may run on several tiles.

    Returns:
        The earlier templates and the new ones.
    """
    known = dict(earlier)
    for sweep in batch.sweeps:
        if sweep.template not in known:
            template = _template(sweep.without_rows(), compile_sweep, machine)
            if side_by_side and not sweep.is_witness:
                template = _with_tiles(template, machine, Workload.of(sweep, batch))
            known[sweep.template] = _with_echoes(template, machine)
    return known


def stated_noise(template: Sweep, target: Target) -> StatedNoise:
    """Return what a device's figures say of a compiled test; with tiles, their mean over those."""
    if template.tiling is None:
        circuit = template.circuit
        return StatedNoise(stated_gain(circuit, target), readout_errors(circuit, target))
    tiles = template.tiling.tiles
    by_tile = readout_errors(template.tiling.circuit, target).reshape(len(tiles), -1)
    return StatedNoise(float(np.mean([tile.stated_gain for tile in tiles])), by_tile.mean(0))


def _template(sweep: Sweep, compile_sweep: Compiler, machine: Machine) -> Sweep:
    """Return a sweep with its circuit in the device's gates."""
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


def _with_tiles(template: Sweep, machine: Machine, workload: Workload) -> Sweep:
    """Give a compiled template its tiles, if it has any. Nothing is compiled again."""
    best = best_tiles(template.circuit, machine, workload)
    if best is None or machine.target is None:
        return template
    tiles = map(Tile, map(tuple, best.qubits.tolist()), best.gains.tolist(), strict=True)
    couplers = tuple(sorted(Errors.of(machine.target).couplers))
    wide = _side_by_side(template.circuit, best.qubits)
    template = replace(template, tiling=Tiling(TileMap(tuple(tiles), couplers), wide))
    if template.readout_errors is None:
        return template
    return replace(template, readout_errors=stated_noise(template, machine.target).readout_errors)


def _side_by_side(circuit: QuantumCircuit, tiles: IntArray) -> QuantumCircuit:
    """Copy a compiled circuit onto each tile, with parameters and bits of its own, tile after tile."""
    narrow = without_idle_qubits(circuit)
    qubits = QuantumRegister(circuit.num_qubits, "q")
    bits = ClassicalRegister(len(tiles) * circuit.num_clbits, "outcome")
    angles = list(ParameterVector("tile_angle", len(tiles) * circuit.num_parameters))
    wide = QuantumCircuit(qubits, bits, name=circuit.name)
    for index, tile in enumerate(tiles.tolist()):
        own = narrow.assign_parameters(angles[tile_slice(index, circuit.num_parameters)])
        wide.compose(own, tile, bits[tile_slice(index, circuit.num_clbits)], inplace=True)
    set_layout(wide, wide, range(wide.num_qubits), range(wide.num_qubits))
    return wide
