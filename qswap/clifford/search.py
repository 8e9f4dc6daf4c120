"""The search for biased parities. In general this is learning parity with noise, and is hard.

Each stage proposes parities of one shape from some of the shots, and all the shots then test each.
So the constants here decide which checks are found and how fast, and never the false-alarm rate.
Those called trade-offs follow from no formula: `python -m tuning.clifford_search` measures them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from qswap._internal.arguments import BoolArray, IntArray
from qswap._internal.progress import progress
from qswap.clifford import f2
from qswap.clifford.checks import Check, Evidence
from qswap.clifford.f2 import Words
from qswap.clifford.spectra import MAX_TRANSFORM_BITS, pair_peaks, peaks

# Cost limits on the shots that propose parities, which are held as one byte a bit: 128 MB.
MAX_PROPOSING_SHOTS = 2**20
MAX_PROPOSING_BITS = 2**27

# Windows of neighbouring bits, which hold a shallow circuit's checks. Each further bit doubles the
# time. Every span of up to bits - stride + 1 lies whole in some window. These are trade-offs.
WINDOW_BITS = 20
WINDOW_STRIDE = 4
# A cost limit: longer strings than this, which would take over 60 such windows, get smaller ones.
MAX_BITS_FOR_FULL_WINDOWS = 256
# Trade-offs, as above.
SMALL_WINDOW_BITS = 16
SMALL_WINDOW_STRIDE = 3

# Longer windows, in which pairs of shots share the first bits and the rest are transformed. They
# share as many bits as leave this many pairs, which show a bias of 0.29. These are trade-offs.
PAIRS_PER_WINDOW = 8000
PAIR_WINDOW_BITS = 18
PAIR_WINDOW_STRIDE = 4
# Derived: with fewer shared bits, these would reach at most one bit further than plain windows.
MIN_SHARED_BITS = 4
# A cost limit, since a peak's part on the shared bits takes a transform of them.
MAX_SHARED_BITS = 20

# Cost limits on the parities of few bits, wherever they lie. Those of two bits are always tried;
# this allows three up to 311 bits, and four up to 106.
MAX_LIGHT_WEIGHT = 4
MAX_LIGHT_PARITIES = 5 * 10**6
# Each is screened on a few shots, and tested if its sum passes so many standard deviations. One
# random parity in 37,000 does. These are trade-offs. The sums have 16 bits, so shots < 2^14.
SCREEN_SHOTS = 1024
SCREEN_SIGMAS = 4.2
# Derived: the screen's threshold is a bias of 4.2 / sqrt(1024) = 0.13, which a check of this bias
# passes 99 times in 100.
SCREEN_REACH = 0.2

# Pairs of shots search all the free bits if this many are expected, which show a bias of 0.58.
# With fewer, elimination is tried instead. This is a trade-off.
MIN_PAIRS = 500
# Derived: the shared bits must fit a signed 64-bit integer, here with a margin.
MAX_KEY_BITS = 59

# Elimination solves for the checks of a set of shots, a few more than there are free bits. Each
# spare shot halves the false solutions, and is one more that must have no error. The sets are
# drawn from a pool some times their size. These are trade-offs.
SPARE_SHOTS = 4
POOL_SETS = 50
MAX_ROUNDS = 400
# Cost limits on rounds x bits and rounds x bits^2, as a round's time grows with each in turn.
MAX_ROUND_BITS = 4 * 10**4
MAX_ROUND_ENTRIES = 10**7
# Derived: where three sets are expected to have no error, at least one has none 95 times in 100.
CLEAN_SETS = 3

# A cost limit on the known checks that are tried as additions to a new one.
MAX_POLISH_CHECKS = 1000


@dataclass(frozen=True)
class Findings:
    """What a search found, and where it looked.

    Attributes:
        checks: Every significant check, in the order of finding. They need not be independent.
        searched: A description of each family of parities that was covered.
        complete: Whether those are all the parities.
        reach: The bias that a parity outside the short and light ones needs, to be proposed.
    """

    checks: tuple[Check, ...]
    searched: tuple[str, ...]
    complete: bool
    reach: float


def find_checks(
    words: Words, evidence: Evidence, exact: Sequence[Check], delta: float, min_bias: float
) -> Findings:
    """Search samples for biased parities.

    Args:
        words: The shots, one a row, in random order.
        evidence: The same shots, by column.
        exact: The checks that every shot is known to pass.
        delta: The largest p-value that is significant.
        min_bias: The least bias of a strong check. Sums with strong checks are not sought again.

    Returns:
        The checks.
    """
    search = _Search(words, evidence, exact, delta, min_bias)
    free = search.free_bits()
    complete = len(free) <= MAX_TRANSFORM_BITS
    for bit in range(evidence.num_bits):
        search.test(1 << bit)
    if complete:
        search.transform(free)
        search.searched.append("every parity")
    else:
        search.windows()
        search.pair_windows()
        search.light_parities()
        search.any_shape()
    return Findings(tuple(search.found.values()), tuple(search.searched), complete, search.reach)


class _Search:
    """The stages of a search, and what they have found so far.

    Attributes:
        columns: The shots that propose parities, with bit i of every shot in row i.
        found: Each significant check, by its mask.
        strong: The span of the checks that are exact or strong.
    """

    def __init__(
        self,
        words: Words,
        evidence: Evidence,
        exact: Sequence[Check],
        delta: float,
        min_bias: float,
    ) -> None:
        self.evidence = evidence
        self.delta = delta
        self.min_bias = min_bias
        self.num_bits = evidence.num_bits
        self.rng = np.random.default_rng(0)
        self.columns = _proposing_shots(words, self.num_bits)
        self.shots = self.columns.shape[1]
        self.found: dict[int, Check] = {}
        self.strong = f2.Span(check.mask for check in exact)
        self.searched: list[str] = []
        self.reach = 0.0

    def free_bits(self) -> list[int]:
        """List bits on which each parity has one equivalent, given the strong checks."""
        return [bit for bit in range(self.num_bits) if bit not in self.strong.by_top]

    def test(self, mask: int) -> None:
        """Keep a parity if all the shots bear it out."""
        if not mask or mask in self.found:
            return
        check = self.evidence.check(mask)
        if check.pvalue <= self.delta:
            self.found[mask] = check
            if check.bias >= self.min_bias:
                self.strong.add(mask)

    def _values(self, bits: Sequence[int]) -> IntArray:
        """Return some bits of each shot as an integer, with the first of them lowest."""
        values = np.zeros(self.shots, np.int64)
        for bit in reversed(bits):
            values += values
            values += self.columns[bit]
        return values

    def transform(self, bits: Sequence[int]) -> None:
        """Try every parity of some bits."""
        for parity in peaks(self._values(bits), len(bits)):
            self.test(_placed(parity, bits))

    def _by_pairs(self, bits: Sequence[int], num_shared: int) -> float:
        """Try every parity of some bits, by pairs that share the first. Return the bias needed."""
        shared = bits[:num_shared]
        others = bits[num_shared:]
        result = pair_peaks(self._values(shared), len(shared), self._values(others), len(others))
        for on_shared, on_others in result.parities:
            self.test(_placed(on_shared, shared) | _placed(on_others, others))
        return result.reach

    def _sliding(self, width: int, stride: int) -> list[range]:
        """List windows of neighbouring bits, of which the last may be cut short."""
        starts = range(0, self.num_bits - width + stride, stride)
        return [range(start, min(start + width, self.num_bits)) for start in starts]

    def windows(self) -> None:
        """Try every parity of a few neighbouring bits."""
        if self.num_bits <= MAX_BITS_FOR_FULL_WINDOWS:
            width, stride = WINDOW_BITS, WINDOW_STRIDE
        else:
            width, stride = SMALL_WINDOW_BITS, SMALL_WINDOW_STRIDE
        windows = self._sliding(width, stride)
        with progress(len(windows), "windows", "Searching for checks") as bar:
            for window in windows:
                self.transform(window)
                bar.update()
        self.searched.append(f"every parity within {width - stride + 1} neighbouring bits")

    def pair_windows(self) -> None:
        """Try the strong parities of longer windows."""
        # N shots give N^2 / 2 pairs, and each shared bit halves them.
        halvings = (self.shots**2 // (2 * PAIRS_PER_WINDOW)).bit_length() - 1
        num_shared = min(MAX_SHARED_BITS, halvings)
        width = num_shared + PAIR_WINDOW_BITS
        if num_shared < MIN_SHARED_BITS or self.num_bits <= width:
            return
        for window in self._sliding(width, PAIR_WINDOW_STRIDE):
            reach = self._by_pairs(window, num_shared)
        span = width - PAIR_WINDOW_STRIDE + 1
        self.searched.append(f"within {span}, for a bias over about {reach:.2f}")

    def light_parities(self) -> None:
        """Try every parity of a few bits, however far apart they lie."""
        weights = [2]
        for weight in range(3, MAX_LIGHT_WEIGHT + 1):
            if math.comb(self.num_bits, weight) <= MAX_LIGHT_PARITIES:
                weights.append(weight)
        for weight in weights:
            self._screen(weight)
        self.searched.append(
            f"every parity of up to {weights[-1]} bits, for a bias over {SCREEN_REACH}"
        )

    def _screen(self, weight: int) -> None:
        """Screen the parities of one weight on a few shots, and test those that stand out."""
        shots = min(SCREEN_SHOTS, self.shots)
        threshold = min(SCREEN_SIGMAS * math.sqrt(shots), shots - 1)
        columns = f2.pack(self.columns[:, :shots])
        hashes = self._hashes()
        # A parity is a head and a tail of higher bits. All tails are screened at once.
        tail_weight = min(2, weight - 1)
        tails = np.array(list(combinations(range(self.num_bits), tail_weight)))
        tail_parities = np.bitwise_xor.reduce(columns[tails], axis=1)
        first_tail_above = np.searchsorted(tails[:, 0], np.arange(self.num_bits), "right")
        for head in map(list, combinations(range(self.num_bits), weight - tail_weight)):
            above = slice(first_tail_above[head[-1]], None)
            parities = tail_parities[above] ^ np.bitwise_xor.reduce(columns[head])
            odd = np.bitwise_count(parities).sum(1, dtype=np.int16)
            hits = tails[above][abs(shots - 2 * odd) > threshold]
            hashes = self._test_hits(head, hits, hashes)

    def _hashes(self) -> IntArray:
        """Give each bit a random word, such that those of a strong check's bits sum to 0."""
        hashes = self.rng.integers(2**63, size=self.num_bits)
        for top, mask in sorted(self.strong.by_top.items()):
            hashes[top] = np.bitwise_xor.reduce(hashes[list(f2.indices(mask)[:-1])])
        return hashes

    def _test_hits(self, head: list[int], tails: IntArray, hashes: IntArray) -> IntArray:
        """Test a head with each tail, but no sum of strong checks. Return the updated hashes."""
        while len(tails):
            head_hash = np.bitwise_xor.reduce(hashes[head])
            tails = tails[np.bitwise_xor.reduce(hashes[tails], axis=1) != head_hash]
            if not len(tails):
                break
            bits = [*head, *tails[0].tolist()]
            dimension = self.strong.dimension
            self.test(f2.mask_of(bits))
            if self.strong.dimension > dimension:
                # One step of elimination, after which the new check's bits sum to 0 as well.
                hashes = np.minimum(hashes, hashes ^ np.bitwise_xor.reduce(hashes[bits]))
            tails = tails[1:]
        return hashes

    def any_shape(self) -> None:
        """Search the bits that the strong checks leave free, again as long as they get fewer."""
        while True:
            free = self.free_bits()
            known = set(self.found)
            self.reach, family = self._among(free)
            for mask in set(self.found) - known:
                self._polish(mask)
            if len(free) <= MAX_TRANSFORM_BITS or len(self.free_bits()) == len(free):
                break
        if family:
            self.searched.append(family)

    def _among(self, free: list[int]) -> tuple[float, str | None]:
        """Search some bits by the best method that fits. Return its reach, and what it covered."""
        if len(free) <= MAX_TRANSFORM_BITS:
            self.transform(free)
            return 0.0, "every other parity, up to sums with the checks found"
        num_shared = len(free) - (MAX_TRANSFORM_BITS - 1)
        if num_shared <= MAX_KEY_BITS and self.shots**2 / 2 ** (num_shared + 1) > MIN_PAIRS:
            reach = self._by_pairs(free, num_shared)
            return (
                reach,
                f"every other parity, by pairs of shots, for a bias over about {reach:.2f}",
            )
        size = len(free) + SPARE_SHOTS
        rounds = min(MAX_ROUNDS, MAX_ROUND_BITS // len(free), MAX_ROUND_ENTRIES // len(free) ** 2)
        if size > self.shots or not rounds:
            return 1.0, None
        self._by_elimination(free, size, rounds)
        # A set passes a check of bias b with chance ((1 + b) / 2)^size.
        reach = min(1, 2 * (CLEAN_SETS / rounds) ** (1 / size) - 1)
        return reach, f"every other parity, by elimination, for a bias over about {reach:.3f}"

    def _by_elimination(self, free: list[int], size: int, rounds: int) -> None:
        """Solve for the checks of random sets of shots, of which some may have no error."""
        pool = f2.pack(self.columns[free, : POOL_SETS * size].T)
        for _ in range(rounds):
            shots = pool[self.rng.choice(len(pool), size, replace=False)]
            directions, pivots = f2.row_reduce(shots ^ shots[0])
            solutions, _ = f2.null_space(directions, pivots, len(free))
            for parity in f2.to_integers(solutions):
                mask = _placed(parity, free)
                if mask not in self.strong:
                    self.test(mask)

    def _polish(self, mask: int) -> None:
        """Add known checks to a new one while that makes it stronger."""
        bias = self.found[mask].bias
        others = [other for other in self.found if other != mask]
        for other in others[:MAX_POLISH_CHECKS]:
            if other == mask:
                continue
            bias_of_sum = abs(self.evidence.mean(mask ^ other))
            if bias_of_sum > bias:
                mask ^= other
                bias = bias_of_sum
        self.test(mask)


def shuffled(words: Words, rng: np.random.Generator) -> Words:
    """Return shots in a random order. Sorting first makes that depend on their counts alone."""
    if words.shape[1] == 1:
        return rng.permutation(np.sort(words[:, 0]))[:, None]
    return words[rng.permutation(np.lexsort(words.T))]


def _proposing_shots(words: Words, num_bits: int) -> BoolArray:
    """Return as many shots as the limits allow, with one row a bit."""
    count = min(MAX_PROPOSING_SHOTS, MAX_PROPOSING_BITS // num_bits)
    return np.ascontiguousarray(f2.unpack(words[:count], num_bits).T)


def _placed(parity: int, bits: Sequence[int]) -> int:
    """Move a parity of some bits to those bits' own places."""
    return f2.mask_of(bits[place] for place in f2.indices(parity))
