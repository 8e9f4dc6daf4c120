"""Which parities each gate and measurement of a circuit can flip, by following them back through it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its subpackages load on first use, which keeps commands quick to start.
from qiskit import QuantumCircuit

from qswap._internal.arguments import IntArray
from qswap.clifford import f2
from qswap.clifford.support import DeferredCircuit

# The others on one qubit only turn a phase, which devices do without error.
_PULSES = {"h", "sx", "sxdg", "x", "y"}
_GATES_A_SWAP = 3
# The name of a step at which a bit can only flip.
_FLIP = "flip"
# The Paulis on two qubits.
_PAULIS = 16
# A cost limit on the sites times parities that are unpacked at once.
_BLOCK_ENTRIES = 2**22


class Kind(StrEnum):
    """What can fail."""

    COUPLER = "two-qubit gate"
    PULSE = "one-qubit gate"
    MEASUREMENT = "measurement"
    RESET = "reset"
    WAIT = "wait"


class Part(NamedTuple):
    """All of a circuit's operations of one kind on the same qubits, which share one rate of error."""

    kind: Kind
    qubits: tuple[int, ...]


class Exposure(NamedTuple):
    """How some parities meet a circuit's operations, which are its sites.

    Attributes:
        touched: A row for each site, with a 1 for each parity that an error there can flip.
        by_pauli: The same with 16 rows for each site: the Pauli that the parity is there.
    """

    touched: scipy.sparse.csr_array
    by_pauli: scipy.sparse.csr_array


class Faults(DeferredCircuit):
    """A circuit of plain gates with the sites at which it can fail.

    A qubit's first preparation counts as a reset. It waits while others are measured in mid-circuit.

    Attributes:
        parts: Its parts.
        part_of_site: For each site, the place of its part.
        qubit_of_clbit: The qubit that each classical bit was last read from, in the order of reading.
    """

    def __init__(self, circuit: QuantumCircuit) -> None:
        super().__init__(most_wires=np.inf)
        self.qubit_of_clbit: dict[int, int] = {}
        self._places: dict[Part, int] = {}
        self._sites: list[int] = []
        # Each gate's name and wires, and the number of sites that follow it.
        self._steps: list[tuple[str, list[int], int]] = []
        # In steps: when each qubit last had a gate, or was read; and the last reading in mid-circuit.
        self._gate_at: dict[int, int] = {}
        self._read_at: dict[int, int] = {}
        self._pause_at = -1
        self.run(circuit, range(circuit.num_qubits), range(circuit.num_clbits))
        self.parts = list(self._places)
        self.part_of_site: IntArray = np.array(self._sites, int)

    def add_gate(self, name: str, wires: list[int], qubits: Sequence[int] = ()) -> None:
        """Keep a gate, with its sites if it is one of the circuit's own."""
        super().add_gate(name, wires, qubits)
        for qubit in qubits:
            self._use_again(qubit)
        for qubit, wire in zip(qubits, wires, strict=False):
            if self._gate_at.get(qubit, math.inf) < self._pause_at:
                self._add_sites(Part(Kind.WAIT, (qubit,)), 1)
                self._steps.append(("id", [wire], 1))
            self._gate_at[qubit] = len(self._steps)
        count = 0
        if len(qubits) == 2:
            count = _GATES_A_SWAP if name == "swap" else 1
            self._add_sites(Part(Kind.COUPLER, tuple(sorted(qubits))), count)
        elif qubits and name in _PULSES:
            count = 1
            self._add_sites(Part(Kind.PULSE, tuple(qubits)), count)
        self._steps.append((name, wires, count))

    def ready_wire(self, qubit: int) -> int:
        """Return a qubit's wire. A new one may start as 1."""
        is_new = qubit not in self.wire_of_qubit
        wire = super().ready_wire(qubit)
        if is_new:
            self._add_sites(Part(Kind.RESET, (qubit,)), 1)
            self._steps.append((_FLIP, [wire], 1))
        return wire

    def measure(self, qubit: int, clbit: int) -> None:
        """Copy the outcome to a wire of its own, where it can be misread."""
        wire = self.ready_wire(qubit)
        record = self.new_wire()
        self.add_gate("cx", [wire, record])
        self.wire_of_clbit[clbit] = record
        self._add_sites(Part(Kind.MEASUREMENT, (qubit,)), 1)
        self._steps.append((_FLIP, [record], 1))
        self.qubit_of_clbit.pop(clbit, None)
        self.qubit_of_clbit[clbit] = qubit
        self._gate_at.pop(qubit, None)
        self._read_at[qubit] = len(self._steps)

    def reset(self, qubit: int) -> None:
        """Drop a qubit's wire, and any wait that it had."""
        super().reset(qubit)
        self._use_again(qubit)
        self._gate_at.pop(qubit, None)

    def _use_again(self, qubit: int) -> None:
        """Note that a qubit's last reading, if it had one, was in mid-circuit."""
        self._pause_at = max(self._pause_at, self._read_at.pop(qubit, -1))

    def _add_sites(self, part: Part, count: int) -> None:
        self._sites += [self._places.setdefault(part, len(self._places))] * count

    def exposure(self, parities: Sequence[int]) -> Exposure:
        """Follow some parities of the classical bits, given as masks, back to the start."""
        # Bit p of x[w] and of z[w] says whether parity p has an X part, and a Z part, on wire w.
        x: dict[int, int] = defaultdict(int)
        z: dict[int, int] = defaultdict(int)
        for place, mask in enumerate(parities):
            for clbit in f2.indices(mask):
                if clbit in self.wire_of_clbit:
                    z[self.wire_of_clbit[clbit]] ^= 1 << place
        at_sites: list[tuple[int, int, int, int]] = []
        for name, wires, count in reversed(self._steps):
            first, last = wires[0], wires[-1]
            if name == _FLIP:
                at_sites.append((0, z[first], 0, 0))
            elif first == last:
                at_sites += [(x[first], z[first], 0, 0)] * count
            else:
                at_sites += [(x[first], z[first], x[last], z[last])] * count
            _step_back(name, first, last, x, z)
        return _exposure(at_sites[::-1], len(parities))

    def by_part(self, exposure: Exposure) -> Any:
        """Count for each part and each parity the sites that can flip it."""
        sites = np.arange(len(self.part_of_site))
        owners = scipy.sparse.csr_array((np.ones(len(sites)), (self.part_of_site, sites)))
        return owners @ exposure.touched


def _step_back(name: str, a: int, b: int, x: dict[int, int], z: dict[int, int]) -> None:
    """Conjugate by a gate, but for signs. Paulis change nothing else."""
    match name:
        case "h":
            x[a], z[a] = z[a], x[a]
        case "s" | "sdg":
            z[a] ^= x[a]
        case "sx" | "sxdg":
            x[a] ^= z[a]
        case "cx":
            x[b] ^= x[a]
            z[a] ^= z[b]
        case "cz":
            z[a] ^= x[b]
            z[b] ^= x[a]
        case "cy":
            for part in ("s", b, b), ("cx", a, b), ("s", b, b):
                _step_back(*part, x, z)
        case "ecr":
            for part in ("cx", a, b), ("s", a, a), ("sx", b, b):
                _step_back(*part, x, z)
        case "swap":
            x[a], x[b] = x[b], x[a]
            z[a], z[b] = z[b], z[a]


def _exposure(at_sites: list[tuple[int, int, int, int]], count: int) -> Exposure:
    sites: list[IntArray] = []
    parities: list[IntArray] = []
    paulis: list[IntArray] = []
    step = max(1, _BLOCK_ENTRIES // count)
    for start in range(0, len(at_sites), step):
        planes = zip(*at_sites[start : start + step], strict=True)
        bits = [
            f2.unpack(f2.from_integers(list(each), count), count).view(np.uint8) for each in planes
        ]
        codes = bits[0] | bits[1] << 1 | bits[2] << 2 | bits[3] << 3
        rows, columns = np.nonzero(codes)
        sites.append(start + rows)
        parities.append(columns)
        paulis.append(codes[rows, columns])
    site, parity, pauli = (np.concatenate(each) for each in (sites, parities, paulis))
    ones = np.ones(len(site))
    return Exposure(
        scipy.sparse.csr_array((ones, (site, parity)), (len(at_sites), count)),
        scipy.sparse.csr_array(
            (ones, (_PAULIS * site + pauli, parity)), (_PAULIS * len(at_sites), count)
        ),
    )
