"""The gates and measurements that best explain why some checks fail more than they should.

Under Pauli noise, minus the logarithm of a parity's bias is a sum over the operations that can flip it.
Each part of the circuit is expected at a usual rate, with some scatter. A suspect is a part whose own
rate explains much more than that scatter could.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its subpackages load on first use, which keeps commands quick to start.

from qswap._internal.arguments import FloatArray, IntArray, z_score
from qswap.clifford.checks import Evidence, in_short
from qswap.clifford.faults import Faults, Kind, Part
from qswap.clifford.model import Rate

# The share of an operation's errors that flips a parity which it can flip at all.
FLIPPING_SHARE = {
    Kind.COUPLER: 8 / 15,
    Kind.PULSE: 2 / 3,
    Kind.WAIT: 2 / 3,
    Kind.MEASUREMENT: 1.0,
    Kind.RESET: 1.0,
}
# All these are conventions.
# Parts scatter by one of these shares of their usual rates, and a whole kind of them by the next.
_SCATTERS = (0.1, 0.3, 0.6)
_KIND_SCATTER = 1.0
# A faulty part is expected to have this many times its usual rate on top of that.
_USUAL_EXCESS = 4
# A suspect's excess is this many standard errors, and at a first look the next. Others are alike if
# they are within the last factor as likely to be at fault.
_SUSPECT_STDERRS = 3.5
_DOUBTFUL_STDERRS = 2.5
_ALIKE_ODDS = 10
# Its excess is also this many times its usual rate, since a smaller one is nothing to act on.
_LEAST_EXCESS = 1.5
# Where a device states nothing, the kinds are taken to start in these proportions, as on IBM's chips. None
# is fitted below this share of that.
_TYPICAL_RATES = {
    Kind.COUPLER: 0.005,
    Kind.PULSE: 0.0004,
    Kind.MEASUREMENT: 0.015,
    Kind.RESET: 0.002,
    Kind.WAIT: 0.01,
}
_LEAST_SHARE = 0.2
# Cost limits: on the suspects, on the checks that each is summed with, and on those sums in all.
_MOST_SUSPECTS = 10
_PARTNERS = 4
_MOST_PARITIES = 2500
# A sum is left out if neither its checks nor the shots leave it this many standard errors of bias.
_VISIBLE_STDERRS = 4


@dataclass(frozen=True, repr=False)
class Suspect:
    """A part of a device that fails more often than the others.

    Attributes:
        kind: "two-qubit gate", "one-qubit gate", "measurement", "reset" or "wait".
        qubits: Its qubits.
        rate: The chance of an error each time that it acts: a wrong bit, or any Pauli. For a two-qubit
            gate that is 5/4 of the error that IBM would state, and for one on one qubit 3/2.
        interval: The 95% interval of `rate`, if this part and none that is alike is at fault. It
            reaches 1 if the part leaves no bias to measure.
        usual: The rate to expect of it.
        alike: The kinds and qubits of other parts that explain the shots about as well.
    """

    kind: str
    qubits: tuple[int, ...]
    rate: float
    interval: tuple[float, float]
    usual: float
    alike: tuple[Part, ...] = ()

    @property
    def name(self) -> str:
        """The part, in words."""
        return _name(Part(Kind(self.kind), self.qubits))

    def to_dict(self) -> dict[str, Any]:
        """Return the suspect as plain values, ready for JSON.

        Returns:
            Each attribute by its name.
        """
        return vars(self) | {"alike": [part._asdict() for part in self.alike]}

    def __repr__(self) -> str:
        low, high = self.interval
        rate = Rate(self.rate, low, high) if high < 1 else f"{low:.0%} or more"
        line = f"{self.name}: {rate}, where {self.usual:.2%} is usual"
        if self.alike:
            line += f"; or {in_short(list(map(_name, self.alike)), ', ')}"
        return line


def _name(part: Part) -> str:
    if part.kind is Kind.COUPLER:
        return f"the gate on qubits {part.qubits[0]} and {part.qubits[1]}"
    what = "gates on" if part.kind is Kind.PULSE else f"{part.kind} of"
    return f"the {what} qubit {part.qubits[0]}"


def losses_of(parts: list[Part], rates: FloatArray) -> FloatArray:
    """Return what each part's rate takes from the logarithm of a bias, each time that it acts."""
    shares = np.array([FLIPPING_SHARE[part.kind] for part in parts])
    return -np.log(np.maximum(1 - 2 * shares * rates, np.finfo(float).eps))


def _rate_of(part: Part, loss: float) -> float:
    return float(-np.expm1(-max(loss, 0)) / 2 / FLIPPING_SHARE[part.kind])


class _Found(NamedTuple):
    """A suspect's part, its excess loss and the error of that, and the parts that are alike."""

    part: int
    excess: float
    stderr: float
    alike: list[int]


def find_suspects(
    faults: Faults, checks: list[int], offset: int, evidence: Evidence, stated: FloatArray | None
) -> tuple[Suspect, ...]:
    """List the parts that are to blame, the worst first.

    Args:
        faults: The circuit.
        checks: The masks of its checks.
        offset: A string that passes them.
        evidence: The shots.
        stated: Each part's rate by the device's figures, if those are known.

    Returns:
        The suspects.
    """
    fit = _Fit(faults, checks, offset, evidence, stated)
    # A first look finds what could be suspects. The usual rates and their scatter then come from the rest.
    usual, losses = fit.usual_losses([])
    doubtful = [each.part for each in fit.select(usual, losses, _SCATTERS[1], _DOUBTFUL_STDERRS)]
    usual, losses = fit.usual_losses(doubtful)
    scatter = max(_SCATTERS, key=lambda each: fit.likelihood(usual, losses, each, doubtful[:1]))
    found = fit.select(usual, losses, scatter, _SUSPECT_STDERRS)
    found = [each for each in found if each.excess >= _LEAST_EXCESS * usual[each.part]]
    found.sort(key=lambda each: -each.excess / usual[each.part])
    suspects = []
    for place, excess, stderr, alike in found:
        part = faults.parts[place]
        loss = usual[place] + excess
        reach = z_score(0.95) * stderr
        high = 1.0 if fit.erases_all(place) else _rate_of(part, loss + reach)
        suspects.append(
            Suspect(
                kind=part.kind.value,
                qubits=part.qubits,
                rate=_rate_of(part, loss),
                interval=(_rate_of(part, loss - reach), high),
                usual=_rate_of(part, usual[place]),
                alike=tuple(faults.parts[other] for other in alike),
            )
        )
    return tuple(suspects)


class _Fit:
    """The losses of the checks and of sums of two, and how the circuit's parts would cause them."""

    def __init__(
        self,
        faults: Faults,
        checks: list[int],
        offset: int,
        evidence: Evidence,
        stated: FloatArray | None,
    ) -> None:
        self.faults = faults
        self.shots = evidence.shots

        def bias(mask: int) -> float:
            return evidence.mean(mask) * (-1) ** (mask & offset).bit_count()

        # Where the checks are too many, those that fail most are kept.
        biases = sorted((bias(mask), mask) for mask in checks)[: _MOST_PARITIES // 2]
        visible = _VISIBLE_STDERRS / self.shots**0.5
        for i, j in _partners(faults, [mask for _, mask in biases]).tolist():
            (first, x), (second, y) = biases[i], biases[j]
            if len(biases) < _MOST_PARITIES and max(own := bias(x ^ y), first * second) > visible:
                biases.append((own, x ^ y))
        self.exposure = faults.exposure([mask for _, mask in biases])
        self.counts = faults.by_part(self.exposure)
        self.losses = -np.log(np.maximum([value for value, _ in biases], self.shots**-0.5))
        self.of_kind = np.array([[part.kind is kind for part in faults.parts] for kind in Kind])
        self.is_stated = np.zeros(len(faults.parts), bool) if stated is None else stated > 0
        typical = np.array([_TYPICAL_RATES[part.kind] for part in faults.parts])
        self.start = losses_of(
            faults.parts, typical if stated is None else np.where(self.is_stated, stated, typical)
        )

    def erases_all(self, part: int) -> bool:
        """Say whether no parity that a part can flip shows a bias, so that any higher rate fits too."""
        own = self.losses[self.counts[[part]].nonzero()[1]]
        return bool(np.exp(-own.min()) < _VISIBLE_STDERRS / self.shots**0.5)

    def usual_losses(self, suspects: list[int]) -> tuple[FloatArray, FloatArray]:
        """Return each part's usual loss, and that with the suspects' excess."""
        columns = np.vstack(
            [(self.of_kind * self.start) @ self.counts, self.counts[suspects].toarray()]
        )
        variances = (np.expm1(2 * self.losses) + 1 / self.shots) / self.shots
        weights = 1 / np.sqrt(variances + (_SCATTERS[1] * np.median(self.losses)) ** 2)
        solution, _ = scipy.optimize.nnls((columns * weights).T, self.losses * weights)
        scales, excess = np.split(solution, [len(Kind)])
        totals = columns[: len(Kind)].sum(1)
        overall = max(scales @ totals, 1 / self.shots) / max(totals.sum(), 1 / self.shots)
        fitted = np.maximum(scales, _LEAST_SHARE * overall) @ self.of_kind
        usual = np.where(self.is_stated, 1, fitted) * self.start
        rates = usual.copy()
        rates[suspects] += excess
        return usual, rates

    def _covariance(self, usual: FloatArray, losses: FloatArray, scatter: float) -> FloatArray:
        """Return that of the parities' losses: from the shots, and from the parts' scatter."""
        touched, by_pauli = self.exposure
        at_sites = losses[self.faults.part_of_site]
        at_paulis = np.repeat(at_sites, by_pauli.shape[0] // len(at_sites))
        shared = touched.T @ scipy.sparse.diags_array(at_sites) @ touched
        shared += by_pauli.T @ scipy.sparse.diags_array(at_paulis) @ by_pauli
        # No bias is known worse than one that is lost in the noise.
        scale = np.minimum(
            1, np.sqrt(np.log(self.shots) / np.maximum(shared.diagonal(), 1 / self.shots))
        )
        covariance = np.expm1(scale[:, None] * shared.toarray() * scale) / self.shots
        seen = np.expm1(2 * self.losses) / self.shots
        covariance += np.diag((seen - covariance.diagonal()).clip(0) + 1 / self.shots**2)
        scatters = scipy.sparse.diags_array((scatter * usual) ** 2)
        covariance += (self.counts.T @ scatters @ self.counts).toarray()
        of_kinds = _KIND_SCATTER * (self.of_kind * usual) @ self.counts
        return covariance + of_kinds.T @ of_kinds

    def likelihood(
        self, usual: FloatArray, losses: FloatArray, scatter: float, free: list[int]
    ) -> float:
        """Return the log likelihood of a scatter, where some parts may have any rate."""
        root = scipy.linalg.cholesky(self._covariance(usual, losses, scatter), lower=True)
        columns = scipy.linalg.solve_triangular(root, self.counts[free].toarray().T, lower=True)
        residual = scipy.linalg.solve_triangular(
            root, self.losses - usual @ self.counts, lower=True
        )
        axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
        misfit = residual @ residual - ((residual @ axes) ** 2).sum()
        return float(-misfit / 2 - np.log(root.diagonal()).sum() - np.log(sizes).sum())

    def select(
        self, usual: FloatArray, losses: FloatArray, scatter: float, least_score: float
    ) -> list[_Found]:
        """Add the likeliest part to blame, as long as one stands out."""
        root = scipy.linalg.cholesky(self._covariance(usual, losses, scatter), lower=True)
        columns = scipy.linalg.solve_triangular(root, self.counts.toarray().T, lower=True)
        residual = scipy.linalg.solve_triangular(
            root, self.losses - usual @ self.counts, lower=True
        )
        chosen: list[int] = []
        alike = []
        left, rest = columns.copy(), residual.copy()
        least_precision = 1e-9 * (columns**2).sum(0) + np.finfo(float).tiny
        while len(chosen) < _MOST_SUSPECTS:
            precisions = np.einsum("pc,pc->c", left, left)
            stderr = 1 / np.sqrt(np.maximum(precisions, least_precision))
            scores = rest @ left * stderr
            # The log odds that a part is at fault, if the chance of an excess falls as its square.
            expected = _USUAL_EXCESS * usual
            odds = (
                scores**2 / 2
                + np.log(stderr / expected)
                - 2 * np.log1p(scores.clip(0) * stderr / expected)
            )
            odds[(scores < least_score) | (precisions <= least_precision)] = -np.inf
            best = int(odds.argmax())
            if np.isinf(odds[best]):
                break
            direction = left[:, best] * stderr[best]
            along = direction @ left
            # Another part is alike if it is nearly as likely, and explains nothing besides.
            besides = (rest - direction * scores[best]) @ left
            is_spent = besides**2 < _SUSPECT_STDERRS**2 * (precisions - along**2) + least_precision
            rivals = np.flatnonzero((odds > odds[best] - np.log(_ALIKE_ODDS)) & is_spent)
            alike.append(
                [int(other) for other in rivals[np.argsort(-odds[rivals])] if other != best]
            )
            chosen.append(best)
            rest -= direction * scores[best]
            left -= np.outer(direction, along)
        inverse = np.linalg.inv(columns[:, chosen].T @ columns[:, chosen])
        excess = inverse @ (residual @ columns[:, chosen])
        every = map(
            _Found,
            chosen,
            excess.tolist(),
            np.sqrt(inverse.diagonal()).tolist(),
            alike,
            strict=True,
        )
        return [each for each in every if each.excess > 0]


def _partners(faults: Faults, checks: list[int]) -> IntArray:
    """List pairs of checks that share many sites, each check's best partner first."""
    touched = faults.exposure(checks).touched
    shared = (touched.T @ touched).toarray()
    sizes = shared.diagonal().copy()
    likeness = shared / np.maximum(sizes[:, None] + sizes - shared, 1)
    np.fill_diagonal(likeness, 0)
    best = np.argsort(-likeness, kind="stable")[:, :_PARTNERS]
    pairs = np.column_stack([np.repeat(np.arange(len(checks)), best.shape[1]), best.ravel()])
    pairs = np.sort(pairs[likeness[pairs[:, 0], pairs[:, 1]] > 0])
    _, firsts = np.unique(pairs, axis=0, return_index=True)
    return pairs[np.sort(firsts)]
