"""The search for biased parities. In general this is learning parity with noise, and is hard."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.linalg import hadamard

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.progress import progress
from qswap.clifford import f2
from qswap.clifford.affine import indices
from qswap.clifford.checks import Check, Evidence
from qswap.clifford.f2 import Words

WHOLE_BITS = 24
_MOST_PAIRS = 10**6


def spectrum(values: IntArray, num_bits: int, signs: FloatArray | None = None) -> FloatArray:
    """Return the sum of (-1)^parity over some values, for every parity (Walsh-Hadamard)."""
    sums: FloatArray = np.bincount(values, signs, 2**num_bits).astype(np.float32)
    for done in range(0, num_bits, 5):
        size = 2 ** min(5, num_bits - done)
        sums = (hadamard(size, np.float32) @ sums.reshape(-1, size).T).ravel()
    return sums


def _strongest(sums: FloatArray, count: int) -> Iterator[int]:
    """Yield independent parities that stand out of a spectrum of `count` values, best first."""
    found: IntArray = np.flatnonzero(abs(sums) > math.sqrt(2 * count * math.log(5 * len(sums))))
    rest, sizes = found, abs(sums[found])
    while rest.any():
        found, sizes, rest = (each[rest > 0] for each in (found, sizes, rest))
        best = sizes.argmax()
        yield int(found[best])
        rest = np.minimum(rest, rest ^ rest[best])


class Search:
    """Proposes parities from some of the samples, and keeps those that all of them bear out.

    Attributes:
        found: each significant check, by its mask.
        searched: a description of each family of parities that was covered.
        complete: whether those are all the parities.
        reach: the bias that a parity outside the short and light ones needs, to be proposed.
    """

    def __init__(
        self, words: Words, evidence: Evidence, exact: Sequence[int], delta: float, min_bias: float
    ) -> None:
        self.evidence, self.delta, self.min_bias = evidence, delta, min_bias
        self.n, self.rng = evidence.num_bits, np.random.default_rng(0)
        # Sorting first makes the result depend on the counts alone, not on the shots' order.
        some = self.rng.permutation(len(words))[: min(2**20, 2**27 // self.n)]
        self.bits = np.ascontiguousarray(f2.unpack(words[np.lexsort(words.T)[some]], self.n).T)
        self.found: dict[int, Check] = {}
        self.searched: list[str] = []
        self.strong, self.reach = f2.Span(), 0.0
        for mask in exact:
            self.strong.add(mask)
        free = self._free()
        self.complete = len(free) <= WHOLE_BITS
        for bit in range(self.n):
            self._try(1 << bit)
        if self.complete:
            self._transform(free)
            self.searched.append("every parity")
        else:
            self._local()
            self._dense()

    def _free(self) -> list[int]:
        """List bits on which each parity has one equivalent, given the strong checks."""
        return [bit for bit in range(self.n) if bit not in self.strong.by_top]

    def _try(self, mask: int) -> None:
        if mask and mask not in self.found:
            check = self.evidence.check(mask)
            if check.pvalue <= self.delta:
                self.found[mask] = check
                if check.bias >= self.min_bias:
                    self.strong.add(mask)

    def _values(self, columns: Sequence[int]) -> IntArray:
        values = np.zeros(self.bits.shape[1], np.int64)
        for column in reversed(columns):
            values += values
            values += self.bits[column]
        return values

    def _transform(self, columns: Sequence[int]) -> None:
        for parity in _strongest(spectrum(self._values(columns), len(columns)), self.bits.shape[1]):
            self._try(_spread(parity, columns))

    def _local(self) -> None:
        """Try all parities within a window, and all of low weight."""
        width, stride = (20, 4) if self.n <= 256 else (16, 3)
        starts = range(0, self.n - width + stride, stride)
        with progress(len(starts), "windows", "Searching for checks") as bar:
            for start in starts:
                self._transform(range(start, min(start + width, self.n)))
                bar.update()
        self.searched.append(f"every parity within {width - stride + 1} neighbouring bits")
        shared = min(20, (self.bits.shape[1] ** 2 // 16_000).bit_length() - 1)
        if shared > 3 and self.n > shared + 18:
            for start in range(0, self.n - shared - 14, 4):
                window = range(start, min(start + shared + 18, self.n))
                least = self._by_pairs(window[:shared], window[shared:])
            self.searched.append(f"within {shared + 15}, for a bias over about {least:.2f}")
        weights = [2, *(w for w in (3, 4) if math.comb(self.n, w) <= 5 * 10**6)]
        for weight in weights:
            self._light(weight)
        self.searched.append(f"every parity of up to {weights[-1]} bits, for a bias over 0.2")

    def _light(self, weight: int) -> None:
        screen = f2.pack(self.bits[:, :1024])
        shots, marks = min(1024, self.bits.shape[1]), self._marks()
        tails = np.array(list(combinations(range(self.n), min(2, weight - 1))))
        sums = np.bitwise_xor.reduce(screen[tails], axis=1)
        starts = np.searchsorted(tails[:, 0], np.arange(self.n), "right")
        for head in map(list, combinations(range(self.n), weight - tails.shape[1])):
            rest = slice(starts[head[-1]], None)
            odd = np.bitwise_count(sums[rest] ^ np.bitwise_xor.reduce(screen[head]))
            sizes = abs(shots - 2 * odd.sum(1, dtype=np.int16))
            hits = tails[rest][sizes > min(4.2 * math.sqrt(shots), shots - 1)]
            while len(hits):
                own = np.bitwise_xor.reduce(marks[head])
                hits = hits[np.bitwise_xor.reduce(marks[hits], axis=1) != own]
                if len(hits):
                    known, chosen = len(self.strong.by_top), [*head, *hits[0].tolist()]
                    self._try(sum(1 << bit for bit in chosen))
                    if len(self.strong.by_top) > known:
                        change = np.bitwise_xor.reduce(marks[chosen])
                        marks = np.minimum(marks, marks ^ change)
                    hits = hits[1:]

    def _marks(self) -> IntArray:
        """Give each bit a random word, such that those of a known check's bits sum to 0."""
        marks = self.rng.integers(2**63, size=self.n)
        for top, mask in sorted(self.strong.by_top.items()):
            marks[top] = np.bitwise_xor.reduce(marks[list(indices(mask)[:-1])])
        return marks

    def _dense(self) -> None:
        """Look for checks of any shape, among the bits that the known checks leave free."""
        shots = self.bits.shape[1]
        while True:
            free, before = self._free(), set(self.found)
            shared = len(free) - WHOLE_BITS + 1
            if len(free) <= WHOLE_BITS:
                self._transform(free)
                self.reach = 0.0
                line = "every other parity, up to sums with the checks found"
            elif shared < 60 and shots**2 / 2 ** (shared + 1) > 500:
                self.reach = least = self._by_pairs(free[:shared], free[shared:])
                line = f"every other parity, by pairs of shots, for a bias over about {least:.2f}"
            else:
                line = self._by_elimination(free)
            for mask in set(self.found) - before:
                self._polish(mask)
            if len(self._free()) == len(free) or len(free) <= WHOLE_BITS:
                self.searched += [line] * bool(line)
                return

    def _by_pairs(self, shared: Sequence[int], others: Sequence[int]) -> float:
        """Add pairs of shots that agree on the `shared` bits, and return the least bias seen.

        In such a sum those bits drop out of every parity, and its bias is squared.
        """
        keys, values = self._values(shared), self._values(others)
        order = np.argsort(keys, kind="stable")
        keys, values, sums = keys[order], values[order], list[IntArray]()
        for gap in range(1, len(keys)):
            agree = np.flatnonzero(keys[gap:] == keys[:-gap])
            sums.append(values[agree] ^ values[agree + gap])
            if not len(agree) or sum(map(len, sums)) > _MOST_PAIRS:
                break
        pairs = np.concatenate(sums)
        for parity in _strongest(spectrum(pairs, len(others)), len(pairs)):
            signs = 1.0 - 2 * (np.bitwise_count(values & parity) % 2)
            rest = self._complete(keys, len(shared), signs)
            self._try(_spread(parity, others) | _spread(rest, shared))
        return float(min(1, (7.5 / math.sqrt(max(len(pairs), 1))) ** 0.5))

    @staticmethod
    def _complete(keys: IntArray, num_bits: int, signs: FloatArray) -> int:
        """Return the parity of `keys` that best matches `signs`, 22 bits at a time."""
        if num_bits <= WHOLE_BITS:
            return int(abs(spectrum(keys, num_bits, signs)).argmax())
        low, high = keys % 2**22, keys >> 22
        agree = np.flatnonzero(high[1:] == high[:-1])
        part = int(
            spectrum(low[agree] ^ low[agree + 1], 22, signs[agree] * signs[agree + 1]).argmax()
        )
        signs = signs * (1.0 - 2 * (np.bitwise_count(low & part) % 2))
        return part | Search._complete(high, num_bits - 22, signs) << 22

    def _by_elimination(self, free: list[int]) -> str:
        """Solve for the checks of small sets of shots, in the hope that one set has no error."""
        size, rounds = len(free) + 4, min(400, 4 * 10**4 // len(free), 10**7 // len(free) ** 2)
        self.reach = 1.0
        if size > self.bits.shape[1] or not rounds:
            return ""
        shots = f2.pack(self.bits[free, : 50 * size].T)
        for _ in range(rounds):
            some = shots[self.rng.choice(len(shots), size, replace=False)]
            checks, _ = f2.null_space(*f2.row_reduce(some ^ some[0]), len(free))
            for parity in f2.to_integers(checks):
                if self.strong.reduce(mask := _spread(parity, free)):
                    self._try(mask)
        self.reach = min(1, 2 * (3 / rounds) ** (1 / size) - 1)
        return f"every other parity, by elimination, for a bias over about {self.reach:.3f}"

    def _polish(self, mask: int) -> None:
        """Add known checks to a new one while that makes it stronger."""
        bias = self.found[mask].bias
        for other in [m for m in self.found if m != mask][:1000]:
            if mask != other and (new := abs(self.evidence.mean(mask ^ other))) > bias:
                mask, bias = mask ^ other, new
        self._try(mask)


def _spread(parity: int, columns: Sequence[int]) -> int:
    """Move a parity of some columns to those columns' own places."""
    return sum(1 << columns[place] for place in indices(parity))
