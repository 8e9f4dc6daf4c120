"""What is known of a device, and of the account that pays for it, without running anything."""

from dataclasses import dataclass

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qswap.hardware.figures import duration, used_qubits
from qswap.hardware.placement import Errors


@dataclass(frozen=True, eq=False)
class Machine:
    """What a device states of itself, and how it has been set up.

    Attributes:
        name: Its name.
        paid: Whether it may be a real device.
        noisy: Whether its results need correcting.
        target: What circuits are compiled for; None where any circuit runs.
        pause: The seconds from the end of one shot to the next, where it states them.
        qubits: The physical qubits that may be used; None for any.
        parallel: The most tests that may run side by side; None for as many as it holds well.
        init_qubits: Whether it resets the qubits before each shot.
        longest_cap: The highest cap on a job's seconds that it takes; None if it takes none.
        chosen_cap: The cap that the user has set for every job, in place of qswap's own.
    """

    name: str
    paid: bool = True
    noisy: bool = True
    target: Target | None = None
    pause: float | None = None
    qubits: tuple[int, ...] | None = None
    parallel: int | None = None
    init_qubits: bool = True
    longest_cap: int | None = None
    chosen_cap: int | None = None

    @property
    def takes_tiles(self) -> bool:
        """Whether it is a noisy chip with a map of its couplers, and may run tests side by side."""
        if not self.noisy or self.target is None or self.parallel == 1:
            return False
        return bool(Errors.of(self.target).couplers)

    def shot_seconds(self, circuit: QuantumCircuit) -> float | None:
        """Return the time from one shot of a compiled circuit to the next, if that is known."""
        if self.pause is None or self.target is None:
            return None
        seconds = self.pause + duration(circuit, self.target)
        if self.init_qubits:
            seconds += _reset_seconds(circuit, self.target)
        return seconds


def _reset_seconds(circuit: QuantumCircuit, target: Target) -> float:
    """Return the time of the slowest reset among a circuit's qubits, which all reset at once."""
    if "reset" not in target:
        return 0.0
    stated = (target["reset"].get((qubit,)) for qubit in used_qubits(circuit))
    return max((figures.duration or 0.0 for figures in stated if figures), default=0.0)


@dataclass(frozen=True)
class Account:
    """What a device's jobs are billed to.

    Attributes:
        instance: The name of the provider's instance; None where there is none.
        allowance: The QPU seconds that it has left; None if they are unlimited or unknown.
    """

    instance: str | None = None
    allowance: float | None = None
