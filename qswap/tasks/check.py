"""A cheap run of known overlaps, which says whether a device can do SWAP tests at some width."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from qswap._internal.arguments import MAX_SHOTS, FloatArray, whole
from qswap._internal.notebook import html_table
from qswap.analysis.noise import NoiseError, Response
from qswap.analysis.residual import LIMIT_STDERRS
from qswap.analysis.tiles import NO_TILES, TileMap
from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.families import haar
from qswap.execution.options import SwapOptions
from qswap.hardware.figures import two_qubit_gates, used_qubits
from qswap.planning.budget import Conditions
from qswap.planning.plans import Design, Pairing, PairPlan, Pairs
from qswap.schemes.swap_data import SwapData
from qswap.tasks.calls import Call, runs_circuits
from qswap.tasks.pair_tasks import PairTask, swap_call

MAX_CHECK_QUBITS = 8
_LEAST_SHOTS = 1000
_OVERLAPS = (0, 0.25, 0.5, 0.75, 1)
_PAIRS_EACH = 8
_KNOWN = np.repeat(_OVERLAPS, _PAIRS_EACH)
# These pairs get this many shots in 100, and the calibration gets the rest.
_DATA_PERCENT = 60
# A sound device is this many standard errors off at some overlap once in 3,000 checks.
_ALLOWED_STDERRS = 4


@dataclass(frozen=True, repr=False)
class DeviceCheck:
    """What a device made of known overlaps.

    Attributes:
        backend: The device's name.
        num_qubits: The qubits of one state.
        test: The test that was checked.
        ok: Whether corrected results lie within their error bars.
        verdict: The same in words, with what noise costs in shots.
        gain: The mean outcome of identical states less that of orthogonal ones; ideally 1.
        two_qubit_gates: Those of the compiled test.
        shots: The shots spent.
        known: The true overlaps.
        raw: The mean result at each, as measured.
        corrected: The same after correction; None if the device is too noisy for one.
        notes: What a reader should know about the run.
        residual: The most that the correction may leave in an overlap, as held-out pairs show it.
            Every estimate's interval includes its own. None if nothing was corrected.
        qubits: The physical qubits that the test ran on.
        stderr: The standard error of each corrected result.
        tiles: Where the tests ran side by side, with each tile's own gain.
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
    residual: float | None = None
    qubits: tuple[int, ...] = ()
    stderr: list[float] | None = None
    tiles: TileMap = NO_TILES

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        return asdict(self) | {"tiles": self.tiles.to_list()}

    def _title(self) -> str:
        return (
            f"{self.backend}, {self.num_qubits}-qubit states, {self.test} test "
            f"({self.two_qubit_gates} two-qubit gates, {self.shots:,} shots)"
        )

    def _rows(self) -> list[list[str]]:
        overlaps = (
            ("known", self.known),
            ("raw", self.raw),
            ("corrected", self.corrected),
            ("±", self.stderr),
        )
        return [
            [label, *(f"{value:.3f}" for value in values)] for label, values in overlaps if values
        ]

    def _conclusions(self) -> list[str]:
        lines = []
        if self.residual is not None:
            where = f"qubits {', '.join(map(str, self.qubits))}"
            if self.tiles:
                where = f"these {len(self.tiles)} tiles"
            lines.append(
                f"On {where}, the correction leaves at most {self.residual:.2g} in an overlap, "
                "beside shot noise."
            )
        return [*lines, self.verdict, *self.notes]

    def _repr_html_(self) -> str:
        return html_table(self._title(), self._rows(), notes=self._conclusions())

    def __repr__(self) -> str:
        lines = [self._title()]
        for label, *values in self._rows():
            lines.append(f"{label:<10}" + "".join(f"{value:>7}" for value in values))
        if self.tiles:
            lines.append(repr(self.tiles))
        return "\n".join([*lines, *self._conclusions()])


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckTask(PairTask[DeviceCheck]):
    """See `check_backend`."""

    function = "check_backend"
    num_qubits: int
    shots: int

    @cached_property
    def pair(self) -> tuple[Ensemble, Ensemble]:
        """Random states, and for each a partner at its known overlap."""
        first = haar(len(_KNOWN), self.num_qubits, rng=1).states
        other = haar(len(_KNOWN), self.num_qubits, rng=2).states
        orthogonal = other - first * np.einsum("ij,ij->i", first.conj(), other)[:, None]
        orthogonal /= np.linalg.norm(orthogonal, axis=1, keepdims=True)
        second = np.sqrt(_KNOWN)[:, None] * first + np.sqrt(1 - _KNOWN)[:, None] * orthogonal
        return Ensemble(first), Ensemble(second)

    def next_plan(
        self, data: SwapData, conditions: Conditions, rng: np.random.Generator
    ) -> PairPlan | None:
        """Return the one round, which tests each state against its partner."""
        if data.rounds:
            return None
        shots = conditions.usable(self.shots)
        each = shots * _DATA_PERCENT // 100 // len(_KNOWN)
        unit = self.grain(data, conditions, each * len(_KNOWN)).dividing_unit(each)
        each -= each % unit
        index = np.arange(len(_KNOWN))
        pairs = Pairs(Design.ALL, index, index, np.full(len(index), each), np.ones_like(index))
        rest = shots - each * len(index)
        return PairPlan({Pairing.AB: pairs}, calibration_shots=rest, least_shots=1, unit=unit)

    def result(self, data: SwapData) -> DeviceCheck:
        """Compare the results with the known overlaps."""
        block = data.block(Pairing.AB)
        raw = _by_overlap(block.raw.means)
        try:
            response = Response.of(data, Pairing.AB)
        except NoiseError as error:
            return self._report(data, False, f"Not usable. {error}", raw[-1] - raw[0], None)
        gain = float(response.gain[0])
        corrected = _by_overlap(response.overlaps(block.means))
        variance = (block.stderr / gain) ** 2 / _PAIRS_EACH + response.overlap_variance(_KNOWN)
        left = response.residual.at(np.array(_OVERLAPS), np.zeros(len(_OVERLAPS), int))
        allowed = _ALLOWED_STDERRS * np.sqrt(_by_overlap(variance) + left.stderr**2) + left.value
        errors = abs(corrected - _OVERLAPS)
        ok = bool((errors <= allowed).all())
        if ok:
            verdict = (
                f"Usable: an overlap costs about {gain**-2:.2g} times the shots of an ideal device."
            )
        else:
            verdict = (
                f"Not usable: results are off by {errors.max():.2f}, more than their error bars."
            )
        report = self._report(data, ok, verdict, gain, corrected.tolist())
        report = replace(report, stderr=np.sqrt(_by_overlap(variance)).tolist())
        if data.calibration is None:
            return report
        return replace(report, residual=float((left.value + LIMIT_STDERRS * left.stderr).max()))

    def _report(
        self, data: SwapData, ok: bool, verdict: str, gain: float, corrected: list[float] | None
    ) -> DeviceCheck:
        places = [tile.qubits for tile in data.tiles] or map(used_qubits, data.compiled.values())
        return DeviceCheck(
            backend=data.source,
            num_qubits=self.num_qubits,
            test=self.test,
            ok=ok,
            verdict=verdict,
            gain=float(gain),
            two_qubit_gates=max(map(two_qubit_gates, data.compiled.values()), default=0),
            shots=data.shots,
            known=list(_OVERLAPS),
            raw=_by_overlap(data.block(Pairing.AB).raw.means).tolist(),
            corrected=corrected,
            notes=data.notes,
            qubits=tuple(sorted(set().union(*places))),
            tiles=data.tiles,
        )


def _by_overlap(values: FloatArray) -> FloatArray:
    return values.reshape(len(_OVERLAPS), -1).mean(1)


@runs_circuits
def check_backend(
    num_qubits: int = 1, shots: int = 10_000, **run: Unpack[SwapOptions]
) -> Call[DeviceCheck]:
    """Test random states of known overlaps, and say whether the backend gets them right.

    The pairs are twirled, dealt into jobs and corrected just as an estimate's are, and run on the
    tiles that an estimate of as many shots would get.

    Args:
        num_qubits: The qubits of one state, up to 8.
        shots: The whole budget; at least 1,000.
        **run: The keywords below.

    Returns:
        The verdict, the gain, and the results at each known overlap.

    Raises:
        BackendError: If the device cannot run the circuits.

    Examples:
        >>> qs.check_backend(num_qubits=1, backend="aer", rng=1).ok
        True
    """
    num_qubits = whole("num_qubits", num_qubits, 1, MAX_CHECK_QUBITS)
    shots = whole("shots", shots, _LEAST_SHOTS, MAX_SHOTS)
    return swap_call(CheckTask, run, num_qubits=num_qubits, shots=shots)
