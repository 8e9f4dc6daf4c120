"""What a run will cost, as the user sees it before any of it is spent."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from qiskit.transpiler import Target

from qswap._internal.arguments import counted
from qswap._internal.notebook import html_table
from qswap.analysis.tiles import NO_TILES, TileMap
from qswap.hardware.figures import survival, two_qubit_gates, used_qubits
from qswap.hardware.machine import Account, Machine
from qswap.hardware.pricing import Cost
from qswap.schemes.batch import Batch, Role, Sweep

_LABEL_WIDTH = 19
_LINE_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Preview:
    """The cost of a run.

    Attributes:
        backend: The backend's name.
        paid: Whether it is a real device.
        pairs: The different circuits that give data; for SWAP tests, the pairs of states.
        shots: All the tests in these jobs.
        calibration_shots: Those of them that calibrate or check the device.
        later_shots: The most that further rounds, which depend on these results, can add.
        jobs: The number of submissions, later rounds included.
        rows: The circuits in them with their angles bound, repeats included. Some vendors charge
            for each.
        two_qubit_gates: Those of the largest compiled test. A cswap counts as one.
        depth: That of the deepest.
        survival: The worst circuit's chance of a shot without error, by the device's figures.
        seconds: Estimated QPU time, later rounds included; None where the backend has no timing.
        max_seconds: The most that can be billed, which is the sum of the caps that the jobs are
            posted with, later rounds included; None where the backend takes no cap.
        qubits: The physical qubits in use; None where circuits are not compiled for a chip.
        instance: The name of the IBM instance that pays.
        allowance: The QPU seconds that it has left; None if they are unlimited or unknown.
        error: The half-width to expect of the 95% interval; None where there is no forecast.
            For a matrix of overlaps it is their mean, and for a hierarchy that of the widest order.
        parallel: The most tests that share one execution.
        executions: The times that the device runs a circuit, later rounds included.
        tiles: Where those tests run. Of several circuits, these are the tiles of the busiest.
        notes: Anything else to know before going on.
    """

    backend: str
    paid: bool
    pairs: int
    shots: int
    calibration_shots: int
    later_shots: int
    jobs: int
    rows: int
    two_qubit_gates: int
    depth: int
    survival: float | None
    seconds: float | None
    max_seconds: float | None = None
    qubits: tuple[int, ...] | None = None
    instance: str | None = None
    allowance: float | None = None
    error: float | None = None
    parallel: int = 1
    executions: int = 0
    tiles: TileMap = NO_TILES
    notes: tuple[str, ...] = ()

    @property
    def fits(self) -> bool:
        """False if the estimated time passes the allowance, so that the run would be refused."""
        return self.seconds is None or self.allowance is None or self.seconds <= self.allowance

    def to_dict(self) -> dict[str, Any]:
        """Return the preview as plain values, ready for JSON."""
        qubits = None if self.qubits is None else list(self.qubits)
        lists = {"qubits": qubits, "tiles": self.tiles.to_list(), "notes": list(self.notes)}
        return asdict(self) | lists | {"fits": self.fits}

    def __repr__(self) -> str:
        lines = self._of_circuits() | self._of_bill()
        table = [
            textwrap.fill(
                text,
                _LINE_WIDTH,
                initial_indent=label.ljust(_LABEL_WIDTH),
                subsequent_indent=" " * _LABEL_WIDTH,
                break_on_hyphens=False,
            )
            for label, text in lines.items()
        ]
        return "\n".join([*table, *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        lines = self._of_circuits() | self._of_bill()
        return html_table("What the run would cost", lines.items(), notes=self.notes)

    def _of_circuits(self) -> dict[str, str]:
        shots = f"{self.shots:,}"
        if self.calibration_shots:
            shots += f", of which {self.calibration_shots:,} calibrate"
        if self.later_shots:
            shots = f"up to {self.shots + self.later_shots:,} in all; the first round has {shots}"
        lines = {
            "Backend": f"{self.backend} (a real device)" if self.paid else self.backend,
            "Pairs or circuits": f"{self.pairs:,}",
            "Shots": shots,
            "Jobs": f"{self.jobs:,}, with {counted(self.rows, 'bound circuit')}",
            "Two-qubit gates": f"{self.two_qubit_gates:,}",
            "Depth": f"{self.depth:,}",
        }
        if self.parallel > 1:
            lines["Side by side"] = f"{self.parallel} tests, in {self.executions:,} executions"
        if self.tiles:
            lines["Qubits"] = ", ".join(tile.name for tile in self.tiles)
        elif self.qubits is not None:
            lines["Qubits"] = ", ".join(map(str, self.qubits))
        if self.survival is not None:
            lines["Error-free shots"] = f"about {self.survival:.0%}"
        if self.error is not None:
            lines["Expected error"] = f"± {self.error:.2g} (95% interval)"
        return lines

    def _of_bill(self) -> dict[str, str]:
        lines = {}
        if self.seconds is not None:
            lines["QPU time"] = f"about {self.seconds:,.0f} s"
        if self.max_seconds is not None:
            lines["Billed at most"] = f"{self.max_seconds:,.0f} s"
        if self.instance is not None:
            lines["Instance"] = self.instance
        if self.allowance is not None:
            lines["Allowance left"] = f"{self.allowance:,.0f} s"
        if not self.fits:
            lines["Allowance left"] += ", so this run does not fit, and would be refused"
        return lines


def preview(
    machine: Machine,
    batch: Batch,
    cost: Cost,
    later: Cost,
    account: Account,
    notes: Sequence[str] = (),
) -> Preview:
    """Describe a compiled batch and its price.

    Args:
        machine: What it runs on.
        batch: The batch.
        cost: The price of those of its jobs that are left.
        later: The price of the rounds after it. Their jobs, rows and times are added.
        account: What pays.
        notes: Anything else that the user should know.

    Returns:
        What the user is shown.
    """
    tests = [sweep.unpacked for sweep in batch.sweeps]
    circuits = [sweep.circuit for sweep in tests]
    total = cost + later
    chance = None
    qubits = None
    if machine.target is not None:
        chance = min(_survival(sweep, machine.target) for sweep in tests)
        qubits = tuple(sorted(set().union(*(used_qubits(s.circuit) for s in batch.sweeps))))
    if cost.seconds and cost.max_seconds and cost.seconds > cost.max_seconds:
        notes = [
            *notes,
            "max_execution_time is below the estimate: jobs may be cut off, and billed.",
        ]
    return Preview(
        backend=machine.name,
        paid=machine.paid,
        pairs=sum(len(np.unique(s.rows.entries[s.rows.roles == Role.DATA])) for s in tests),
        shots=cost.shots,
        calibration_shots=cost.calibration_shots,
        later_shots=batch.plan.later_shots,
        jobs=total.jobs,
        rows=total.rows,
        two_qubit_gates=max(map(two_qubit_gates, circuits)),
        depth=max(circuit.depth() for circuit in circuits),
        survival=chance,
        seconds=total.seconds,
        max_seconds=total.max_seconds,
        qubits=qubits,
        instance=account.instance,
        allowance=account.allowance,
        parallel=batch.parallel,
        executions=total.executions,
        tiles=batch.tiles,
        notes=tuple(notes),
    )


def _survival(sweep: Sweep, target: Target) -> float:
    """Return a test's chance of no error; with tiles, its geometric mean over those."""
    if sweep.tiling is None:
        return survival(sweep.circuit, target)
    return float(survival(sweep.tiling.circuit, target) ** (1 / len(sweep.tiling.tiles)))
