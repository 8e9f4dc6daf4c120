"""Where on a chip a circuit may go: the parts of a target that are worth using."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from statistics import median

from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import Barrier, CircuitInstruction, Gate
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import CouplingMap, InstructionProperties, Target

from qswap._internal.private_api import append_unchecked, set_layout
from qswap._internal.walk import walk
from qswap.hardware.figures import DEAD_ERROR, used_qubits

# A qubit or a coupler is very bad if its error is this many times the device's median. Where the
# first choice leaves no room, the next lets in only the less bad ones.
_TIMES_THE_MEDIAN = (8, 25)
# An error below these is never very bad, however good the rest of the chip is.
_HARMLESS_TURN = 0.002
_HARMLESS_COUPLER = 0.01
_HARMLESS_READOUT = 0.04

Qubits = tuple[int, ...]


@dataclass(frozen=True)
class Errors:
    """A target's stated errors. Where it has several gates in one place, the worst counts.

    Attributes:
        turns: Of each qubit's one-qubit gates.
        couplers: Of the two-qubit gates on each pair, which is in increasing order.
        readouts: Of each qubit's measurement.
    """

    turns: dict[Qubits, float]
    couplers: dict[Qubits, float]
    readouts: dict[Qubits, float]

    @classmethod
    def of(cls, target: Target) -> Errors:
        """Read a target. An error that it does not state is 0."""
        errors = cls({}, {}, {})
        for name, by_qubits in target.items():
            operation = target.operation_from_name(name)
            if name == "measure":
                table = errors.readouts
            elif isinstance(operation, Gate) and operation.num_qubits in (1, 2):
                table = errors.turns if operation.num_qubits == 1 else errors.couplers
            else:
                continue
            for qubits, figures in by_qubits.items():
                if qubits is not None:
                    place = tuple(sorted(qubits))
                    stated = figures.error if figures and figures.error else 0.0
                    table[place] = max(table.get(place, 0.0), stated)
        return errors

    def far_above_median(self, times: float) -> set[Qubits]:
        """Return the qubits and pairs that are dead, or have `times` the median error."""
        return (
            _outliers(self.turns, times, _HARMLESS_TURN)
            | _outliers(self.couplers, times, _HARMLESS_COUPLER)
            | _outliers(self.readouts, times, _HARMLESS_READOUT)
        )

    def very_bad(self) -> set[Qubits]:
        """Return the qubits and pairs that are used only if a circuit fits nowhere else."""
        return self.far_above_median(_TIMES_THE_MEDIAN[0])

    def dead(self) -> set[Qubits]:
        """Return the qubits and pairs that do not work."""
        tables = self.turns, self.couplers, self.readouts
        return {place for table in tables for place, error in table.items() if error >= DEAD_ERROR}


def _outliers(errors: Mapping[Qubits, float], times: float, harmless: float) -> set[Qubits]:
    if not errors:
        return set()
    most = min(max(times * median(errors.values()), harmless), DEAD_ERROR)
    return {place for place, error in errors.items() if error >= most}


@dataclass(frozen=True, eq=False)
class Region:
    """A part of a chip.

    Attributes:
        target: Its gates, on qubits that are numbered from 0 without a gap.
        physical: The chip's own number for each of them.
        chip_qubits: The number of qubits of the whole chip.
    """

    target: Target
    physical: Qubits
    chip_qubits: int

    @property
    def is_connected(self) -> bool:
        """Whether any two of its qubits can be brought together."""
        coupling = self.target.build_coupling_map()
        if coupling is None:
            return any(gate.num_qubits == 2 for gate in self.target.operations)
        return coupling.size() == len(self.physical) and bool(coupling.is_connected())

    def on_chip(self, compiled: QuantumCircuit, source: QuantumCircuit) -> QuantumCircuit:
        """Move a circuit from the region to the chip.

        Args:
            compiled: What the transpiler made of `without_idle_qubits(source)` for the region.
            source: The circuit as it was written.

        Returns:
            The same gates on the chip's own qubits, with a `.layout` that refers to `source`.
        """
        result = _moved(compiled, self.chip_qubits, dict(enumerate(self.physical)))
        used = sorted(used_qubits(source))
        starts = list(range(len(used)))
        moves = list(range(compiled.num_qubits))
        if compiled.layout is not None:
            starts = compiled.layout.initial_index_layout(filter_ancillas=True)
            moves = compiled.layout.routing_permutation()
        start_of = {qubit: self.physical[start] for qubit, start in zip(used, starts, strict=True)}
        spare = iter(sorted(set(range(self.chip_qubits)) - set(start_of.values())))
        initial = [start_of[q] if q in start_of else next(spare) for q in range(self.chip_qubits)]
        end_of = {self.physical[start]: self.physical[end] for start, end in enumerate(moves)}
        set_layout(result, source, initial, [end_of.get(q, q) for q in range(self.chip_qubits)])
        return result


def regions(target: Target, width: int, allowed: Collection[int] | None) -> Iterator[Region]:
    """Yield parts of a chip that may hold a circuit, from the choosiest to all that is not dead.

    Args:
        target: The chip.
        width: The qubits that the circuit uses.
        allowed: The physical qubits that may be used; None for any.
    """
    errors = Errors.of(target)
    candidates = set(range(target.num_qubits) if allowed is None else allowed)
    for table in errors.turns, errors.readouts:
        if table:  # IBM lists no gates for a qubit that it knows to be faulty.
            candidates &= {qubit for (qubit,) in table}
    choices = [*map(errors.far_above_median, _TIMES_THE_MEDIAN), errors.dead()]
    for index, avoided in enumerate(choices):
        if avoided in choices[:index]:
            continue
        qubits = {qubit for qubit in candidates if (qubit,) not in avoided}
        if errors.couplers:
            pairs = [p for p in errors.couplers if p not in avoided and qubits.issuperset(p)]
            # If no island is large enough, a circuit of separate parts may still fit on several.
            qubits = _on_large_islands(qubits, pairs, width) or qubits
        if len(qubits) >= width:
            physical = tuple(sorted(qubits))
            yield Region(_part(target, physical, avoided), physical, target.num_qubits)


def _on_large_islands(qubits: set[int], pairs: list[Qubits], width: int) -> set[int]:
    """Return the qubits of each connected part that has at least `width` of them."""
    coupling = CouplingMap()
    for qubit in range(max(qubits, default=-1) + 1):
        coupling.add_physical_qubit(qubit)
    for pair in pairs:
        coupling.add_edge(*pair)
    islands = [set(island.graph.nodes()) for island in coupling.connected_components()]
    return qubits & set().union(*(island for island in islands if len(island) >= width))


def _part(target: Target, physical: Qubits, avoided: set[Qubits]) -> Target:
    index = {qubit: place for place, qubit in enumerate(physical)}
    part = Target(num_qubits=len(physical), dt=target.dt)
    for name, by_qubits in target.items():
        operation = target.operation_from_name(name)
        if isinstance(operation, type):
            part.add_instruction(operation, name=name)
        elif None in by_qubits:
            part.add_instruction(operation, dict(by_qubits), name)
        else:
            kept = {
                tuple(index[qubit] for qubit in qubits): figures
                for qubits, figures in by_qubits.items()
                if all(qubit in index for qubit in qubits) and tuple(sorted(qubits)) not in avoided
            }
            if kept:
                part.add_instruction(operation, kept, name)
    return part


def in_u_and_cz(target: Target) -> Target:
    """Return a chip with the same couplers and errors, whose only gates are u and cz."""
    errors = Errors.of(target)
    both_ways = errors.couplers | {pair[::-1]: error for pair, error in errors.couplers.items()}
    gates = get_standard_gate_name_mapping()
    result = Target(num_qubits=target.num_qubits)
    for name, table in ("u", errors.turns), ("cz", both_ways):
        figures = {place: InstructionProperties(error=error) for place, error in table.items()}
        result.add_instruction(gates[name], figures or None)
    for name, by_qubits in target.items():
        operation = target.operation_from_name(name)
        if isinstance(operation, type):
            result.add_instruction(operation, name=name)
        elif name in ("measure", "reset", "delay"):
            result.add_instruction(operation, dict(by_qubits))
    return result


def without_idle_qubits(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a circuit on only the qubits that it uses, which are all that need a good place."""
    used = sorted(used_qubits(circuit))
    if len(used) == circuit.num_qubits:
        return circuit
    return _moved(circuit, len(used), {qubit: place for place, qubit in enumerate(used)})


def _moved(circuit: QuantumCircuit, num_qubits: int, places: Mapping[int, int]) -> QuantumCircuit:
    """Return a circuit on new qubits. Old ones that have no place may be only in barriers."""
    result = QuantumCircuit(name=circuit.name, metadata=circuit.metadata)
    taken = {register.name for register in circuit.cregs}
    result.add_register(QuantumRegister(num_qubits, None if "q" in taken else "q"))
    result.add_bits(circuit.clbits)
    result.add_register(*circuit.cregs)
    for variable in circuit.iter_input_vars():
        result.add_input(variable)
    for variable in circuit.iter_declared_vars():
        result.add_uninitialized_var(variable)
    for stretch in circuit.iter_declared_stretches():
        result.add_stretch(stretch)
    new_qubits = list(result.qubits)
    for instruction, qubits, _ in walk(circuit):
        kept = [new_qubits[places[qubit]] for qubit in qubits if qubit in places]
        if len(kept) == len(qubits):
            append_unchecked(result, instruction.replace(qubits=kept))
        elif kept:
            append_unchecked(result, CircuitInstruction(Barrier(len(kept)), kept))
    return result
