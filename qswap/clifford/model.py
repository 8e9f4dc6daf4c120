"""A noisy Clifford distribution: uniform on a subspace, then independent flips, then decay."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import Seed, extra, generator, whole
from qswap._internal.bits import from_words, to_words
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace, Parity
from qswap.clifford.checks import in_short
from qswap.clifford.cumulants import strength_of
from qswap.clifford.decay import decayed
from qswap.clifford.f2 import Words
from qswap.clifford.scoring import Score, scored
from qswap.clifford.shots import as_bits

_KIND = "noisy subspace"
# So many flips are printed.
_SHOWN = 5
# A cost limit on the shots that get their noise at once.
_BLOCK_SHOTS = 2**16
# Fewer shots would let a model that is far off pass.
_FEWEST_SCORED = 1000


class Rate(NamedTuple):
    """A chance, with its 95% interval.

    Attributes:
        value: The estimate, which `float` gives too.
        low: The lower limit.
        high: The upper limit.
    """

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:.2%} ({self.low:.2%} to {self.high:.2%})"


class Flip(NamedTuple):
    """Bits that flip together, independently of all else.

    Attributes:
        bits: Their indices. Any other set that breaks the same checks gives the same distribution.
        checks: The checks that they break, as places in the model's `checks`.
        rate: Their chance in a shot, together with that of all such sets.
        alike: The other single bits that cannot be told from them.
    """

    bits: tuple[int, ...]
    checks: tuple[int, ...]
    rate: Rate
    alike: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True, repr=False)
class Model:
    """What `learn` takes a device to do: draw from a subspace, flip sets of bits, and let bits decay.

    Attributes:
        subspace: The strings that it would give without noise.
        checks: Checks that define it, each as (bit indices, parity), of which a likely error breaks few.
        flips: The flips, the likeliest first.
        decay: For each bit, the chance that a 1 then reads as 0; if negative, that a 0 reads as 1. A bit
            that is constant in the subspace has none, since that is a flip.

    Examples:
        >>> model = qs.clifford.learn({"00": 4700, "11": 4700, "01": 300, "10": 300}).model
        >>> round(model.flips[0].rate.value, 2), model.flips[0].alike
        (0.06, ((1,),))
        >>> len(model.sample(1000, rng=0).get_counts())
        4
    """

    subspace: AffineSubspace
    checks: tuple[Parity, ...]
    flips: tuple[Flip, ...]
    decay: tuple[Rate, ...]

    def sample(self, shots: int, rng: Seed = None) -> BitArray:
        """Draw strings, with the noise.

        Args:
            shots: The number of strings.
            rng: A seed or a NumPy Generator.

        Returns:
            The strings.

        Raises:
            ValueError: If `shots` is not a positive whole number, or the strings would pass 2 GB.
        """
        return from_words(self._words(shots, generator(rng)), self.subspace.num_bits)

    def _words(self, shots: int, rng: np.random.Generator) -> Words:
        words = to_words(self.subspace.sample(shots, rng))
        masks = f2.from_integers(
            [f2.mask_of(flip.bits) for flip in self.flips], self.subspace.num_bits
        )
        strengths = strength_of(np.array([flip.rate.value for flip in self.flips]))
        rates = np.array([rate.value for rate in self.decay])
        for start in range(0, shots, _BLOCK_SHOTS):
            block = words[start : start + _BLOCK_SHOTS]
            # A flip strikes a Poisson number of times, which is odd with just its chance.
            which = np.repeat(np.arange(len(masks)), rng.poisson(len(block) * strengths))
            rows = rng.integers(len(block), size=len(which))
            for column, own in zip(block.T, masks.T, strict=True):
                np.bitwise_xor.at(column, rows, own[which])
            decayed(block, rates, rng)
        return words

    def score(self, samples: Any, *, shots: int | None = None) -> Score:
        """Compare the model with shots that it was not fitted to.

        Args:
            samples: A BitArray, counts, probabilities or strings, with bit 0 on the right.
            shots: The number of shots behind probabilities.

        Returns:
            How far they are from the model's own, in three ways, and whether that is near enough.

        Raises:
            ValueError: If the samples cannot be read at the model's width, or are under 1,000.
        """
        words = to_words(as_bits(samples, self.subspace.num_bits, shots))
        whole("The number of shots that judge a model", len(words), _FEWEST_SCORED)
        return self._score(words)

    def _score(self, words: Words) -> Score:
        n = self.subspace.num_bits
        invented = self._words(len(words), np.random.default_rng(0))
        neighbours = [0b11 << bit for bit in range(n - 1)]
        return scored(words, words, invented, n, self.checks, neighbours)

    def to_stim(self) -> Any:
        """Export the noise as a Stim detector error model.

        Returns:
            A `stim.DetectorErrorModel`, whose detector i is `checks[i]`. Decay is a
            flip of half its rate there, which leaves out that it strikes only ones.

        Raises:
            ImportError: If the `stim` extra is missing.
        """
        with extra("stim", "Detector error models"):
            import stim

        checks_of: list[list[int]] = [[] for _ in self.decay]
        lines = []
        for place, (bits, _) in enumerate(self.checks):
            lines.append(f"detector D{place}")
            for bit in bits:
                checks_of[bit].append(place)
        errors = [(flip.rate.value, list(flip.checks)) for flip in self.flips]
        errors += [
            (abs(rate.value) / 2, own) for rate, own in zip(self.decay, checks_of, strict=True)
        ]
        for chance, checks in errors:
            if chance and checks:
                lines.append(f"error({chance!r}) {' '.join(f'D{check}' for check in checks)}")
        return stim.DetectorErrorModel("\n".join(lines))

    def to_dict(self) -> dict[str, Any]:
        """Return the model as plain values, ready for JSON.

        Returns:
            Its "checks", "flips" and "decay". Each rate is a list of its value and its two limits.
        """
        return {
            "checks": self.checks,
            "flips": [flip._asdict() for flip in self.flips],
            "decay": list(self.decay),
        }

    def save(self, path: storage.PathLike) -> None:
        """Write the model to an .npz file.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            FileNotFoundError: If its folder does not exist.
        """
        facts = {"num_bits": self.subspace.num_bits, **self.to_dict()}
        storage.save(path, _KIND, facts, self.subspace._arrays())

    @classmethod
    def load(cls, path: storage.PathLike) -> Model:
        """Read what `save` wrote.

        Args:
            path: The file.

        Returns:
            The model.

        Raises:
            FileNotFoundError: If there is no such file.
            ValueError: If it is damaged, or holds something else.
        """
        with storage.load(path, _KIND) as (facts, arrays):
            subspace = AffineSubspace._spanned(facts["num_bits"], arrays["offset"], arrays["basis"])
            flips = [
                Flip(
                    tuple(x["bits"]),
                    tuple(x["checks"]),
                    Rate(*x["rate"]),
                    tuple(map(tuple, x["alike"])),
                )
                for x in facts["flips"]
            ]
            checks = tuple((tuple(bits), parity) for bits, parity in facts["checks"])
            return cls(
                subspace, checks, tuple(flips), tuple(Rate(*rate) for rate in facts["decay"])
            )

    def __repr__(self) -> str:
        decays = [rate.value for rate in self.decay if rate.high > rate.low]
        if not (self.flips or any(decays)):
            return "Noise: none."
        lines = [
            f"Noise: {len(self.flips)} kinds of flip, and a mean decay of {np.mean(decays or 0):.2%}."
        ]
        for flip in self.flips[:_SHOWN]:
            ways = [
                in_short([f"x{bit}" for bit in way], " and ") for way in (flip.bits, *flip.alike)
            ]
            lines.append(f"  {in_short(ways, ' or '):<40} {flip.rate}")
        return "\n".join(lines)
