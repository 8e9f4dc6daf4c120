"""Which of a circuit's checks a device kept."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from qiskit import QuantumCircuit

from qswap._internal.arguments import fraction
from qswap._internal.bits import to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.checks import MIN_BIAS, Check, Evidence, listed
from qswap.clifford.shots import as_bits
from qswap.clifford.support import born_distribution

# Conventions. A bias is clearly above or below a level at two standard errors, about 95%; and a
# check holds only if random bits would give its bias, among all the checks, at most 1 time in 100.
_CLEAR_STDERRS = 2
_MAX_PVALUE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The intended checks, with their biases in a device's samples. A negative bias is a flip.

    Each group of checks has its weakest first.

    Attributes:
        held: The checks whose bias is clearly above the least that counts.
        broken: Those whose bias is clearly below it.
        unclear: Those for which the samples are too few to say.
        inside: The share of shots that pass every check.
        shots: The number of shots.
    """

    held: tuple[Check, ...]
    broken: tuple[Check, ...]
    unclear: tuple[Check, ...]
    inside: float
    shots: int

    @property
    def ok(self) -> bool:
        """Whether every check held."""
        return not self.broken and not self.unclear

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, ready for JSON.

        Returns:
            Each attribute by its name, and `ok`.
        """
        return {
            "ok": self.ok,
            "inside": self.inside,
            "shots": self.shots,
            "held": [check.to_dict() for check in self.held],
            "broken": [check.to_dict() for check in self.broken],
            "unclear": [check.to_dict() for check in self.unclear],
        }

    def __repr__(self) -> str:
        lines = [f"{self.inside:.1%} of {self.shots:,} shots pass all of the circuit's checks."]
        groups = [("Broken:", self.broken), ("Unclear:", self.unclear), ("Held:", self.held)]
        for heading, checks in groups:
            if checks:
                lines += [heading, *listed(checks)]
        return "\n".join(lines)


def report(
    samples: Any,
    circuit: QuantumCircuit | AffineSubspace,
    *,
    shots: int | None = None,
    min_bias: float = MIN_BIAS,
) -> Report:
    """Say which parity checks of the intended circuit the samples break.

    Args:
        samples: A BitArray, counts, probabilities or strings, with bit 0 on the right.
        circuit: The Clifford circuit that was meant, or its subspace.
        shots: The number of shots behind probabilities.
        min_bias: The least bias at which a check holds.

    Returns:
        Each check with its bias, as held, broken or unclear.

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
    intended = circuit if isinstance(circuit, AffineSubspace) else born_distribution(circuit)
    bits = as_bits(samples, intended.num_bits, shots)
    min_bias = fraction("min_bias", min_bias)
    evidence = Evidence(to_words(bits), bits.num_bits)
    wanted = intended.checks
    checks = [evidence.check(f2.mask_of(places), parity, len(wanted)) for places, parity in wanted]
    held, broken, unclear = [], [], []
    for check in sorted(checks, key=attrgetter("bias")):
        margin = _CLEAR_STDERRS * check.stderr
        if check.bias + margin < min_bias:
            broken.append(check)
        elif check.bias - margin > min_bias and check.pvalue <= _MAX_PVALUE:
            held.append(check)
        else:
            unclear.append(check)
    inside = float(intended.contains(bits).mean())
    return Report(tuple(held), tuple(broken), tuple(unclear), inside, bits.num_shots)
