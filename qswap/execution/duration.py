"""Roughly how long Aer takes, so that its jobs stay short and a long run can say so first."""

import warnings

from qiskit import QuantumCircuit

from qswap.hardware.figures import operations, used_qubits

# Timed on one core of a small server. Another machine may differ by a factor of three.
SECONDS_AN_AMPLITUDE = 1e-9
_SECONDS_A_GATE = 2e-6
# A gate with its noise takes about this many plain ones.
_NOISE_FACTOR = 4
# Aer cannot be stopped within a job, and shows no progress there.
JOB_SECONDS = 1.5
_LONG_SECONDS = 60
_UNITS = [(86400, "days"), (3600, "hours"), (60, "minutes")]


def pass_seconds(circuit: QuantumCircuit, noisy: bool, by_density_matrix: bool) -> float:
    """Return the time to simulate a circuit once."""
    amplitudes = (4 if by_density_matrix else 2) ** min(len(used_qubits(circuit)), 100)
    a_gate = _SECONDS_A_GATE + SECONDS_AN_AMPLITUDE * amplitudes
    return len(circuit) * a_gate * (_NOISE_FACTOR if noisy else 1)


def branches(circuit: QuantumCircuit) -> bool:
    """Say whether outcomes change a circuit's state, so that each shot must be simulated alone."""
    measured: set[int] = set()
    for step, qubits in operations(circuit):
        if step.name == "reset" or step.is_control_flow() or measured.intersection(qubits):
            return True
        if step.name == "measure":
            measured.update(qubits)
    return False


def warn_if_long(seconds: float, advice: str) -> bool:
    """Warn of a simulation that will take minutes or more, and say whether it will."""
    if seconds < _LONG_SECONDS:
        return False
    size, unit = next(each for each in _UNITS if seconds >= each[0])
    warnings.warn(
        f"This simulation will take roughly {seconds / size:,.1f} {unit}. {advice}".strip(),
        skip_file_prefixes=(__file__.rpartition("execution")[0],),
    )
    return True
