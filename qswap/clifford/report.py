"""Which of a circuit's checks a device kept."""

from dataclasses import dataclass
from typing import Any

from qiskit import QuantumCircuit

from qswap._internal.arguments import fraction
from qswap._internal.bits import to_words
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.checks import Check, Evidence
from qswap.clifford.learning import listed
from qswap.clifford.shots import as_bits
from qswap.clifford.support import born_distribution


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The intended checks, with their biases in a device's samples. A negative bias is a flip.

    Attributes:
        held, broken: the checks whose bias is clearly above, or below, the least that counts.
        unclear: those for which the samples are too few to say.
        inside: the share of shots that pass every check.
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
        """Return the report as plain values, ready for JSON."""
        groups = {n: [c.to_dict() for c in getattr(self, n)] for n in ("held", "broken", "unclear")}
        return {"ok": self.ok, "inside": self.inside, "shots": self.shots, **groups}

    def __repr__(self) -> str:
        lines = [f"{self.inside:.1%} of {self.shots:,} shots pass all of the circuit's checks."]
        for name in ("broken", "unclear", "held"):
            if checks := getattr(self, name):
                lines += [f"{name.capitalize()}:", *listed(checks)]
        return "\n".join(lines)


def report(
    samples: Any,
    circuit: QuantumCircuit | AffineSubspace,
    *,
    shots: int | None = None,
    min_bias: float = 0.125,
) -> Report:
    """Say which checks of the intended circuit, or subspace, the samples break."""
    intended = circuit if isinstance(circuit, AffineSubspace) else born_distribution(circuit)
    bits, wanted = as_bits(samples, intended.num_bits, shots), intended.checks
    evidence, least = Evidence(to_words(bits), bits.num_bits), fraction("min_bias", min_bias)
    groups: dict[str, list[Check]] = {"held": [], "broken": [], "unclear": []}
    for own, parity in wanted:
        check = evidence.check(sum(1 << bit for bit in own), parity, len(wanted))
        if check.bias + 2 * check.stderr < least:
            groups["broken"].append(check)
        else:
            held = check.bias - 2 * check.stderr > least and check.pvalue <= 0.01
            groups["held" if held else "unclear"].append(check)
    held_, broken, unclear = (tuple(sorted(g, key=lambda c: c.bias)) for g in groups.values())
    return Report(held_, broken, unclear, float(intended.contains(bits).mean()), bits.num_shots)
