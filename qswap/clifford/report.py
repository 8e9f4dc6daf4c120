"""Which of a circuit's checks a device kept, and what is to blame for the others."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray
from scipy.special import betaincinv

from qswap._internal.arguments import FloatArray, fraction
from qswap._internal.bits import mirrored, to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.checks import MIN_BIAS, Check, Evidence, listed
from qswap.clifford.faults import Faults, Kind
from qswap.clifford.gates import as_qiskit, plain
from qswap.clifford.light import lightest
from qswap.clifford.model import Rate
from qswap.clifford.placing import placed
from qswap.clifford.shots import Form, as_bits
from qswap.clifford.support import support
from qswap.clifford.suspects import Suspect, find_suspects, losses_of

# Conventions. A bias is clearly above or below a level at two standard errors, about 95%; and a
# check holds only if random bits would give its bias, among all the checks, at most 1 time in 100.
_CLEAR_STDERRS = 2
_MAX_PVALUE = 0.01
# Each end of a 95% interval leaves out this much.
_TAIL = 0.025
# The opposite order of bits is tried on so many shots, and named if clearly more of them pass.
_HINT_SHOTS = 1000
_HINT_STDERRS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The intended checks, with their biases in a device's samples. A negative bias is a flip.

    Each group of checks has its weakest first.

    Attributes:
        held: The checks whose bias is clearly above the least that counts.
        broken: Those whose bias is clearly below it.
        unclear: Those for which the samples are too few to say.
        error_free: The share of shots that pass every check, with its interval. Errors that no check
            sees are among them, and so is one in 2^checks of any shots that are wholly random.
        shots: The number of shots.
        suspects: The gates and measurements that best explain an excess of errors, the worst first.
        couplers: Those of the device; or without one, those that the circuit uses.
        notes: A hint, if the bits fit far better in the opposite order.
    """

    held: tuple[Check, ...]
    broken: tuple[Check, ...]
    unclear: tuple[Check, ...]
    error_free: Rate
    shots: int
    suspects: tuple[Suspect, ...] = ()
    couplers: tuple[tuple[int, ...], ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def inside(self) -> float:
        """The share of shots that pass every check."""
        return self.error_free.value

    @property
    def ok(self) -> bool:
        """Whether every check held."""
        return not self.broken and not self.unclear

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, ready for JSON.

        Returns:
            Each attribute but the couplers by its name, with `ok` and `inside`.
        """
        return {
            "ok": self.ok,
            "inside": self.inside,
            "error_free": list(self.error_free),
            "shots": self.shots,
            "notes": list(self.notes),
            "suspects": [suspect.to_dict() for suspect in self.suspects],
            "held": [check.to_dict() for check in self.held],
            "broken": [check.to_dict() for check in self.broken],
            "unclear": [check.to_dict() for check in self.unclear],
        }

    def __repr__(self) -> str:
        lines = [
            f"{self.error_free} of {self.shots:,} shots pass all of the circuit's checks.",
            *self.notes,
        ]
        if self.suspects:
            lines += ["Suspects:", *(f"  {suspect}" for suspect in self.suspects)]
        groups = [("Broken:", self.broken), ("Unclear:", self.unclear), ("Held:", self.held)]
        for heading, checks in groups:
            if checks:
                lines += [heading, *listed(checks)]
        return "\n".join(lines)


def report(
    samples: Any,
    circuit: Any,
    *,
    backend: Any = None,
    shots: int | None = None,
    big_endian: bool | None = None,
    min_bias: float = MIN_BIAS,
) -> Report:
    """Say which parity checks of the intended circuit the samples break, and what is to blame.

    Args:
        samples: A BitArray, counts, probabilities or strings, with bit 0 on the right.
        circuit: The Clifford circuit that was meant, Qiskit's or Stim's; best as it was transpiled for
            the run. Or only its subspace, which gives no names and no suspects.
        backend: The device that ran it, its name, or its Target. Its figures predict each bias, and
            say what is usual. A circuit that is not laid out is placed as `sample` places it.
        shots: The number of shots behind probabilities.
        big_endian: Whether bit 0 comes first instead. A vendor's result has its own order.
        min_bias: The least bias at which a check holds.

    Returns:
        Each check with its bias, as held, broken or unclear; and the suspects.

    Raises:
        ValueError: If the circuit is not Clifford, or the samples cannot be read at its width.
        NotAffine: If the circuit's distribution cannot be shown to be affine.

    Examples:
        Bit 2 of a GHZ state is flipped in half of the shots:

        >>> ghz = qs.clifford.AffineSubspace(["000", "111"])
        >>> result = qs.clifford.report({"000": 250, "111": 250, "100": 250, "011": 250}, ghz)
        >>> [check.label for check in result.broken], result.inside
        (['x1 + x2 = 0'], 0.5)
    """
    min_bias = fraction("min_bias", min_bias)
    if isinstance(circuit, AffineSubspace):
        if backend is not None:
            raise ValueError("A backend's figures need the circuit, and this is only its subspace.")
        bits = as_bits(samples, circuit.num_bits, shots, Form(big_endian))
        evidence = Evidence(to_words(bits), bits.num_bits)
        wanted = circuit.light_checks
        checks = [evidence.check(f2.mask_of(own), parity, len(wanted)) for own, parity in wanted]
        return _with_hint(_sorted(checks, evidence, min_bias), bits, circuit)

    circuit = as_qiskit(circuit)
    gates = plain(circuit)
    intended = support(gates)
    bits = as_bits(samples, intended.num_bits, shots, Form(big_endian))
    evidence = Evidence(to_words(bits), bits.num_bits)
    device = None if backend is None else placed(circuit, backend)
    faults = Faults(gates if device is None else device.circuit)
    masks = _in_order_of_reading(intended, faults)
    if not masks:
        return _sorted([], evidence, min_bias)
    offset = int(intended.offset, 2)
    stated = None if device is None else device.stated_rates(faults.parts)
    names = _bit_names(circuit) if gates.clbits == circuit.clbits else None
    checks = []
    for mask, predicted in zip(masks, _predicted(faults, masks, stated), strict=True):
        check = evidence.check(mask, (mask & offset).bit_count() % 2, len(masks))
        checks.append(
            replace(
                check,
                names=tuple(names[bit] for bit in check.bits) if names else (),
                qubits=tuple(map(faults.qubit_of_clbit.get, check.bits)),
                predicted=predicted,
            )
        )
    used = [part.qubits for part in faults.parts if part.kind is Kind.COUPLER]
    result = _with_hint(_sorted(checks, evidence, min_bias), bits, intended)
    return replace(
        result,
        suspects=find_suspects(faults, masks, offset, evidence, stated)
        if result.inside < 1
        else (),
        couplers=tuple(used if device is None else device.couplers),
    )


def _with_hint(result: Report, bits: BitArray, intended: AffineSubspace) -> Report:
    """Say so if some checks do not hold, and the shots would pass them with their bits reversed."""
    if result.ok:
        return result
    some = BitArray(bits.array[:: 1 + bits.num_shots // _HINT_SHOTS], bits.num_bits)
    others = [mirrored(some)]
    if bits.num_bits % 8 == 0:  # Packed by Stim, and read as a BitArray's bytes.
        others.append(BitArray(some.array[:, ::-1].copy(), bits.num_bits))
    passed = max(int(intended.contains(each).sum()) for each in others)
    as_given = int(intended.contains(some).sum())
    if passed - as_given <= _HINT_STDERRS * (passed + as_given) ** 0.5:
        return result
    note = (
        f"With their bits reversed, {passed / some.num_shots:.0%} would pass. If bit 0 comes first in "
        "them, give big_endian=True (--big-endian)."
    )
    return replace(result, notes=(note,))


def _in_order_of_reading(intended: AffineSubspace, faults: Faults) -> list[int]:
    """Return light checks. Among equally light ones, those are taken whose bits are read close in time."""
    n = intended.num_bits
    order = [*faults.qubit_of_clbit, *(bit for bit in range(n) if bit not in faults.qubit_of_clbit)]
    by_time = f2.pack(f2.unpack(intended._dual.masks, n)[:, order])
    light = f2.from_integers(lightest(f2.to_integers(by_time), n), n)
    return f2.to_integers(f2.pack(f2.unpack(light, n)[:, np.argsort(order)]))


def _bit_names(circuit: QuantumCircuit) -> list[str]:
    names = []
    for index, clbit in enumerate(circuit.clbits):
        registers = circuit.find_bit(clbit).registers
        names.append(f"{registers[0][0].name}[{registers[0][1]}]" if registers else f"x{index}")
    return names


def _predicted(faults: Faults, masks: list[int], stated: FloatArray | None) -> list[float | None]:
    if stated is None:
        return [None] * len(masks)
    return np.exp(
        -losses_of(faults.parts, stated) @ faults.by_part(faults.exposure(masks))
    ).tolist()


def _sorted(checks: list[Check], evidence: Evidence, min_bias: float) -> Report:
    """Sort checks by how they fared, and count the shots that pass them all."""
    held, broken, unclear = [], [], []
    for check in sorted(checks, key=attrgetter("bias")):
        margin = _CLEAR_STDERRS * check.stderr
        if check.bias + margin < min_bias:
            broken.append(check)
        elif check.bias - margin > min_bias and check.pvalue <= _MAX_PVALUE:
            held.append(check)
        else:
            unclear.append(check)
    failures = evidence.failures([(check.bits, check.parity) for check in checks])
    failed = int(np.bitwise_count(np.bitwise_or.reduce(failures)).sum())
    passed = evidence.shots - failed
    # The limits of Clopper and Pearson.
    low = betaincinv(passed, failed + 1, _TAIL) if passed else 0
    high = betaincinv(passed + 1, failed, 1 - _TAIL) if failed else 1
    error_free = Rate(passed / evidence.shots, float(low), float(high))
    return Report(tuple(held), tuple(broken), tuple(unclear), error_free, evidence.shots)
