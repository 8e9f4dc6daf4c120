"""A cheap run of known overlaps, which says whether a device can do SWAP tests at some width."""

from dataclasses import asdict, dataclass
from typing import Any, Unpack

import numpy as np

from qswap._internal.arguments import MAX_SHOTS, whole
from qswap.analysis.noise import NoiseError, Response
from qswap.analysis.tallies import Pairs
from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.families import haar
from qswap.execution.compiling import two_qubit_gates
from qswap.swap.experiment import Experiment, SwapOptions

_OVERLAPS = (0, 0.25, 0.5, 0.75, 1)
_PAIRS_EACH = 8


@dataclass(frozen=True, repr=False)
class DeviceCheck:
    """What a device made of known overlaps.

    Attributes:
        gain: the mean outcome of identical states less that of orthogonal ones; ideally 1.
        raw, corrected: the mean result at each of the `known` overlaps.
    """

    backend: str
    num_qubits: int
    test: str
    ok: bool
    verdict: str
    gain: float
    two_qubit_gates: int
    shots: int
    known: list[float]
    raw: list[float]
    corrected: list[float] | None
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        lines = [
            f"{self.backend}, {self.num_qubits}-qubit states, {self.test} test "
            f"({self.two_qubit_gates} two-qubit gates, {self.shots:,} shots)"
        ]
        for label in ("known", "raw", "corrected"):
            if values := getattr(self, label):
                lines.append(f"{label:<10}" + "".join(f"{value:7.3f}" for value in values))
        return "\n".join([*lines, self.verdict, *self.notes])


def check_backend(
    num_qubits: int = 1, shots: int = 10_000, **run: Unpack[SwapOptions]
) -> DeviceCheck:
    """Test random states of known overlaps, and say whether the backend gets them right."""
    num_qubits, shots = (
        whole("num_qubits", num_qubits, 1, 8),
        whole("shots", shots, 1000, MAX_SHOTS),
    )
    known = np.repeat(_OVERLAPS, _PAIRS_EACH)
    first, other = (haar(len(known), num_qubits, seed).states for seed in (1, 2))
    other = other - first * np.einsum("ij,ij->i", first.conj(), other)[:, None]
    other = other / np.linalg.norm(other, axis=1, keepdims=True)
    second = np.sqrt(known)[:, None] * first + np.sqrt(1 - known)[:, None] * other
    sides = {"_a": Ensemble(first), "_b": Ensemble(second)}
    arguments = {"num_qubits": num_qubits, "shots": shots}
    with Experiment("check_backend", sides, arguments, **run) as experiment:
        index, each = np.arange(len(known)), shots * 6 // 10 // len(known)
        pairs = Pairs("all", index, index, np.full(len(known), each), np.ones_like(index))
        data = experiment.measure(lambda _: {"ab": pairs}, shots - each * len(known))

    def by_overlap(values: np.ndarray) -> list[float]:
        return list(values.reshape(len(_OVERLAPS), -1).mean(1).tolist())

    block = data.block("ab")
    raw = by_overlap(data.uncorrected().block("ab").means)
    try:
        response = Response.of(data, "ab")
    except NoiseError as error:
        ok, verdict, gain, corrected = False, f"Not usable. {error}", raw[-1] - raw[0], None
    else:
        gain, corrected = float(response.gain[0]), by_overlap(response.overlaps(block.means))
        variance = (block.stderr / gain) ** 2 / _PAIRS_EACH + response.overlap_variance(known)
        allowed = 4 * np.sqrt(by_overlap(variance)) + response.residual[0]
        worst = abs(np.array(corrected) - _OVERLAPS)
        ok = bool((worst <= allowed).all())
        verdict = (
            f"Usable: an overlap costs about {gain**-2:.2g} times the shots of an ideal device."
            if ok
            else f"Not usable: results are off by {worst.max():.2f}, more than their error bars."
        )
    gates = max(map(two_qubit_gates, data.compiled.values()), default=0)
    facts = data.source, num_qubits, data.test, ok, verdict, gain, gates, data.shots
    return DeviceCheck(*facts, list(_OVERLAPS), raw, corrected, data.notes)
