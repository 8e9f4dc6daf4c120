"""A batch: circuits, their rows of parameters, and what the bits of each row will mean."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import BoolArray, FloatArray, IntArray
from qswap._internal.values import storable
from qswap.analysis.tiles import NO_TILES, TileMap
from qswap.planning.plans import PairPlan, Plan

# Aer's methods of simulation.
AUTOMATIC = "automatic"
STATEVECTOR = "statevector"
MATRIX_PRODUCT = "matrix_product_state"
STABILIZER = "stabilizer"

NO_ENTRY = -1
SPARE = -1


class Role(IntEnum):
    """What a row's shots are for. Files hold these numbers."""

    DATA = 0
    IDENTICAL = 1
    ORTHOGONAL = 2
    WITNESS = 3
    HALF = 4
    BASIS = 5
    ONE_FLIP = 6
    ALL_FLIPS = 7


# In these rows, any label qubit and each qubit of a single copy is steered to read this bit.
KNOWN_BITS = {Role.IDENTICAL: 0, Role.ORTHOGONAL: 1}
_OF_ROLES = {
    Role.IDENTICAL: "calibration by identical states",
    Role.ORTHOGONAL: "calibration by orthogonal states",
    Role.WITNESS: "the witness",
    Role.HALF: "held-out states of overlap 1/2",
    Role.BASIS: "held-out identical states",
    Role.ONE_FLIP: "held-out states that are opposite on one qubit",
    Role.ALL_FLIPS: "held-out states that are opposite on every qubit",
}


@storable
@dataclass(frozen=True, eq=False)
class Rows:
    """A table with one row for each way in which a circuit is run.

    Attributes:
        values: The circuit's parameters, one column each.
        shots: The row's number of shots.
        roles: Its `Role`.
        entries: For data, the entry of the plan that it measures; else `NO_ENTRY`.
        flips: Once it is twirled, which of its classical bits read inverted.
        origins: If rows were cut into units for tiles, the row that each was cut from.
    """

    values: FloatArray
    shots: IntArray
    roles: IntArray
    entries: IntArray
    flips: BoolArray | None = None
    origins: IntArray | None = None

    @classmethod
    def of_data(cls, values: FloatArray, shots: IntArray, entries: IntArray) -> Rows:
        """Return rows that each measure an entry of the plan."""
        return cls(values, shots, np.full(len(shots), Role.DATA, np.int8), entries)

    @classmethod
    def of_role(cls, role: Role, values: FloatArray, shots: IntArray) -> Rows:
        """Return rows that check or calibrate the device."""
        return cls(values, shots, np.full(len(shots), role, np.int8), np.full(len(shots), NO_ENTRY))

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        """Return several tables, which are not yet twirled, as one."""
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.shots for part in parts]),
            np.concatenate([part.roles for part in parts]),
            np.concatenate([part.entries for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.shots)

    @property
    def known_bits(self) -> BoolArray:
        """Each row's entry in `KNOWN_BITS`; 0 where it has none."""
        return np.isin(self.roles, [role for role, bit in KNOWN_BITS.items() if bit])

    def take(self, rows: np.ndarray) -> Rows:
        """Return some of the rows."""
        return Rows(
            values=self.values[rows],
            shots=self.shots[rows],
            roles=self.roles[rows],
            entries=self.entries[rows],
            flips=None if self.flips is None else self.flips[rows],
            origins=None if self.origins is None else self.origins[rows],
        )

    def shots_of(self, role: Role, per_shot: np.ndarray) -> np.ndarray:
        """Given something for each shot, row after row, return it for the shots of one role."""
        chosen = self.roles == role
        return per_shot if chosen.all() else per_shot[np.repeat(chosen, self.shots)]


@storable
@dataclass(frozen=True, eq=False)
class Tiling:
    """The tiles on which a template runs, in every round.

    Attributes:
        tiles: Their qubits, and what is known of each.
        circuit: The template on all of them. Parameters and bits go tile after tile.
    """

    tiles: TileMap
    circuit: QuantumCircuit

    @property
    def in_use(self) -> IntArray:
        """The tiles that get tests: those that have not proved poor; or all, if most have."""
        kept = np.flatnonzero([not tile.poor for tile in self.tiles])
        return kept if len(kept) >= self.fewest_in_use else np.arange(len(self.tiles))

    @property
    def fewest_in_use(self) -> int:
        """The fewest tiles that any round can have."""
        return (len(self.tiles) + 1) // 2


def tile_slice(tile: int, size: int) -> slice:
    """Return where a tile's parameters or bits lie in a packed circuit, if each tile has `size`."""
    return slice(tile * size, (tile + 1) * size)


@storable
@dataclass(frozen=True, eq=False)
class Seating:
    """Which test each tile runs, in each row of a packed sweep.

    Attributes:
        tests: The sweep that was packed. Its rows no longer have their values.
        seats: A row of `tests` for each wide row and tile; or `SPARE`, where a filler runs and its
            bits are discarded.
    """

    tests: Sweep
    seats: IntArray

    @cached_property
    def rows_and_tiles(self) -> tuple[IntArray, IntArray]:
        """For each row of `tests`, its wide row and its tile."""
        wide_rows, tiles = np.nonzero(self.seats != SPARE)
        order = np.argsort(self.seats[wide_rows, tiles])
        return wide_rows[order], tiles[order]


@storable
@dataclass(frozen=True, eq=False)
class Sweep:
    """One circuit, with the rows that it is run for.

    Attributes:
        circuit: The template, as written or as compiled.
        rows: Its parameters' values, with their shots and their meaning.
        template: Numbers that identify the template in every round of a run.
        method: The Aer method that suits the circuit; other backends ignore it.
        level: The transpiler's optimisation level. At 0 the gates stay as they were written, and a
            circuit that is as wide as the device and in its gates counts as laid out.
        readout_errors: Once it is compiled, the chance that the device states for each
            classical bit to be misread.
        laid_out: Whether the circuit's qubits are the device's own, so that none may be moved.
        twirled: Whether each row gets a twirl of its own.
        routed: Once it is twirled, the circuit that the template twirls, with the old parameters.
        preparation_share: Once it is twirled, the share of its stated errors that falls on making
            the states; 1 where the device does not say.
        tiling: Once it is compiled, its tiles; None if it runs alone.
        seating: If this is the packed form of another sweep, where that one's rows are.
    """

    circuit: QuantumCircuit
    rows: Rows
    template: tuple[int, ...] = ()
    method: str = AUTOMATIC
    level: int = 2
    readout_errors: FloatArray | None = None
    laid_out: bool = False
    twirled: bool = False
    routed: QuantumCircuit | None = None
    preparation_share: float = 1.0
    tiling: Tiling | None = None
    seating: Seating | None = None

    @property
    def is_witness(self) -> bool:
        """Whether it checks how a sampler ran the batch."""
        return bool(self.rows.roles[0] == Role.WITNESS)

    @property
    def unpacked(self) -> Sweep:
        """The sweep with a row for each test: this one, or the one that was packed into it."""
        if self.seating is None:
            return self
        tests = self.seating.tests
        wide_rows, _ = self.seating.rows_and_tiles
        return tests.with_rows(replace(tests.rows, shots=self.rows.shots[wide_rows]))

    @property
    def parallel(self) -> int:
        """The number of its tiles, poor ones included."""
        return 1 if self.seating is None else self.seating.seats.shape[1]

    def roles_in(self, rows: IntArray) -> IntArray:
        """Return the role of each test that some rows hold."""
        if self.seating is None:
            return self.rows.roles[rows]
        seats = self.seating.seats[rows]
        return self.seating.tests.rows.roles[seats[seats != SPARE]]

    def with_rows(self, rows: Rows) -> Sweep:
        """Return the same circuit with another table."""
        return replace(self, rows=rows)

    def without_rows(self) -> Sweep:
        """Return the template alone."""
        return self.with_rows(self.rows.take(np.zeros(0, int)))

    def values_for(self, compiled: QuantumCircuit) -> FloatArray:
        """Return the columns of values that a compiled form of the circuit still takes."""
        if compiled.num_parameters == self.circuit.num_parameters:
            return self.rows.values
        column = {parameter.name: place for place, parameter in enumerate(self.circuit.parameters)}
        return self.rows.values[:, [column[parameter.name] for parameter in compiled.parameters]]


@storable
@dataclass(frozen=True, eq=False)
class JobTable:
    """How a batch's rows are dealt into submissions. A row may come up more than once.

    Attributes:
        shots: For each job, the shots that it gives each of its rows.
        ends: For each job, where its stretch of `sweeps` and `rows` ends.
        sweeps: For each row of each job in turn, the index of its sweep.
        rows: Its index in that sweep.
    """

    shots: IntArray
    ends: IntArray
    sweeps: IntArray
    rows: IntArray

    def __len__(self) -> int:
        return len(self.shots)

    def stretch(self, job: int) -> slice:
        """Return where a job's rows lie in `sweeps` and `rows`."""
        return slice(int(self.ends[job - 1]) if job else 0, int(self.ends[job]))

    def total(self, job: int) -> int:
        """Return the executions that a job takes in all."""
        stretch = self.stretch(job)
        return int(self.shots[job]) * (stretch.stop - stretch.start)

    def parts(self, job: int) -> list[tuple[int, IntArray]]:
        """List the sweeps that a job runs, each by its index and with its rows."""
        sweeps = self.sweeps[self.stretch(job)]
        starts = np.flatnonzero(np.diff(sweeps, prepend=-1))
        rows = np.split(self.rows[self.stretch(job)], starts[1:])
        return list(zip(sweeps[starts].tolist(), rows, strict=True))


_NOTHING = np.zeros(0, int)


@storable
@dataclass(frozen=True, eq=False)
class Batch:
    """One round's circuits.

    Attributes:
        plan: What they measure.
        sweeps: The circuits, with their tables.
        jobs: The submissions. There are none until the batch is dealt.
        seed: For any random numbers that reading the bits takes.
        zeros: On the fast path, which leaves no circuit to run: each block's counts of 0.
        outcomes: The same for single copies: for each ensemble, each shot's bits as a number.
    """

    plan: Plan
    sweeps: tuple[Sweep, ...] = ()
    jobs: JobTable = JobTable(_NOTHING, _NOTHING, _NOTHING, _NOTHING)
    seed: int = 0
    zeros: tuple[IntArray, ...] = ()
    outcomes: tuple[IntArray, ...] = ()

    @property
    def shots(self) -> int:
        """The number of tests in all."""
        if self.zeros and isinstance(self.plan, PairPlan):
            return sum(int(pairs.shots.sum()) for pairs in self.plan.blocks.values())
        if self.outcomes:
            return sum(map(len, self.outcomes))
        return sum(int(sweep.unpacked.rows.shots.sum()) for sweep in self.sweeps)

    @property
    def executions(self) -> int:
        """The times that the device runs a circuit, however many tests that holds."""
        return sum(int(sweep.rows.shots.sum()) for sweep in self.sweeps)

    @property
    def parallel(self) -> int:
        """The most tests in one execution."""
        return max((sweep.parallel for sweep in self.sweeps), default=1)

    @property
    def tiles(self) -> TileMap:
        """The tiles of the circuit that has the most tests."""
        tests = (sweep.unpacked for sweep in self.sweeps if not sweep.is_witness)
        busiest = max(tests, key=lambda sweep: sweep.rows.shots.sum(), default=None)
        return NO_TILES if busiest is None or busiest.tiling is None else busiest.tiling.tiles

    def roles_in(self, job: int) -> IntArray:
        """Return the role of each test in a job's rows. Each has the job's shots."""
        return np.concatenate([self.sweeps[s].roles_in(rows) for s, rows in self.jobs.parts(job)])

    def shots_in(self, job: int) -> int:
        """Return the number of tests in a job."""
        return int(self.jobs.shots[job]) * len(self.roles_in(job))

    @property
    def num_bits(self) -> int:
        """The most classical bits that a circuit has."""
        return max(sweep.circuit.num_clbits for sweep in self.sweeps)

    @property
    def digest(self) -> bytes:
        """A hash of all the rows, which another batch does not share."""
        digest = hashlib.sha256()
        for sweep in self.sweeps:
            digest.update(f"{sorted(sweep.circuit.count_ops().items())}".encode())
            digest.update(sweep.rows.values.tobytes() + sweep.rows.shots.tobytes())
        return digest.digest()

    def with_sweeps(self, sweeps: Sequence[Sweep]) -> Batch:
        """Return the same plan with other circuits or rows."""
        return replace(self, sweeps=tuple(sweeps))

    def needed_shots(self, sweep: Sweep) -> IntArray:
        """Return the fewest shots that serve each row of a sweep."""
        rows, least = sweep.rows, self.plan.least_shots
        of_data = rows.shots if least is None else np.minimum(rows.shots, least)
        return np.where(rows.roles == Role.DATA, of_data, 1)

    def describe(self) -> list[list[str]]:
        """Say in a few words what each row of each sweep measures."""
        of_entries = self.plan.describe()
        return [_described(sweep, of_entries) for sweep in self.sweeps]

    def by_entry(self, per_shot: Sequence[np.ndarray]) -> tuple[np.ndarray, IntArray]:
        """Sort the shots of data into the plan's order.

        Args:
            per_shot: For each sweep, something for each of its shots, row after row.

        Returns:
            The same for the shots of data, entry after entry; and each entry's number of shots.
        """
        tables = [sweep.rows for sweep in self.sweeps]
        found = [t.shots_of(Role.DATA, each) for t, each in zip(tables, per_shot, strict=True)]
        entries = np.concatenate([t.entries[t.roles == Role.DATA] for t in tables])
        shots = np.concatenate([t.shots[t.roles == Role.DATA] for t in tables])
        order = np.argsort(entries, kind="stable")
        old_starts = (np.cumsum(shots) - shots)[order]
        new_starts = np.cumsum(shots[order]) - shots[order]
        result = np.concatenate(found)
        if (old_starts != new_starts).any():
            moves = np.repeat(old_starts - new_starts, shots[order])
            result = result[np.arange(len(result)) + moves]
        return result, np.bincount(entries, shots).astype(int)


def _described(sweep: Sweep, of_entries: Sequence[str]) -> list[str]:
    if sweep.seating is not None:
        counts = (sweep.seating.seats != SPARE).sum(1)
        return [f"{count} tests side by side" for count in counts]
    table = zip(sweep.rows.roles, sweep.rows.entries, strict=True)
    return [of_entries[entry] if role == Role.DATA else _OF_ROLES[role] for role, entry in table]
