"""Sparse counts of SWAP-test outcomes, which remember how their pairs were drawn."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Self

import numpy as np

from qswap._internal import storage
from qswap._internal.arguments import BoolArray, FloatArray, IntArray

DESIGNS = {
    "all": "every pair",
    "drawn": "pairs drawn by weight",
    "random": "random pairs",
    "adaptive": "pairs chosen in rounds",
}
RAW = "raw "
_COLUMNS = ("rows", "columns", "shots", "draws", "zeros", "bits")


@dataclass(frozen=True, eq=False)
class Side:
    """All that estimators know of one ensemble.

    Attributes:
        counted: whether the weights were unknown, and are the shares of the labels in the tallies.
        blurred: whether labels do not tell its states apart, which leaves only the first moment.
        radius: for labels that stand for balls of states, the most infidelity to a ball's centre.
    """

    weights: FloatArray
    pure: bool
    fingerprint: str
    counted: bool = False
    blurred: bool = False
    radius: float = 0.0


@dataclass(frozen=True, eq=False)
class Pairs:
    """A plan: `shots[e]` tests of state `rows[e]` against `columns[e]`, sorted by row and column.

    The design is "all" (each pair that has weight), "drawn" (pair e came up `draws[e]` times in
    draws by weight), "random" (each shot drew its own pair by weight) or "adaptive" (earlier
    outcomes chose the shots). Within one ensemble, a pair is listed once, with row <= column.
    """

    design: str
    rows: IntArray
    columns: IntArray
    shots: IntArray
    draws: IntArray

    def __len__(self) -> int:
        return len(self.rows)

    def measured(self, zeros: IntArray, bits: BoolArray | None = None) -> "Block":
        """Return the plan with its outcomes."""
        return Block(self.design, self.rows, self.columns, self.shots, self.draws, zeros, bits)


@dataclass(frozen=True, eq=False)
class Block(Pairs):
    """Pairs with their outcomes: `zeros[e]` shots gave 0. `bits` has every shot, pair after pair."""

    zeros: IntArray
    bits: BoolArray | None = None

    @classmethod
    def of_records(
        cls,
        name: str,
        rows: IntArray,
        columns: IntArray,
        shots: IntArray,
        zeros: IntArray,
        bits: BoolArray | None = None,
    ) -> "Block":
        """Add up random pairs that come in any order, and more than once."""
        if name != "ab":
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        none = np.zeros(0, int)
        nothing = cls("random", none, none, none, none, none, none.astype(bool))
        return nothing + cls("random", rows, columns, shots, shots, zeros, bits)

    @property
    def means(self) -> FloatArray:
        """Each pair's mean outcome, counting 0 as +1 and 1 as -1."""
        return 2 * self.zeros / self.shots - 1

    @property
    def stderr(self) -> FloatArray:
        """The means' standard errors. Half a shot of each outcome keeps them above zero."""
        smoothed = (self.zeros + 0.5) / (self.shots + 1)
        return 2 * np.sqrt(smoothed * (1 - smoothed) / self.shots)

    def find(self, row: int, column: int) -> int:
        """Return the position of a pair."""
        (found,) = np.nonzero((self.rows == row) & (self.columns == column))
        if not len(found):
            raise ValueError(f"The pair ({row}, {column}) was not measured.")
        return int(found[0])

    def __add__(self, other: "Block") -> "Block":
        # Drawn pairs only add shots to a block that has every pair.
        design = "all" if {self.design, other.design} == {"all", "drawn"} else self.design
        design = "adaptive" if other.design == "adaptive" else design
        if (self.design == "random") != (other.design == "random"):
            raise ValueError(
                f"Tallies of {DESIGNS[self.design]} and of {DESIGNS[other.design]} cannot be "
                "added: the sum would bias estimates. Estimate from each, and average those."
            )
        both = {n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in _COLUMNS[:-1]}
        keys = both["rows"] * (both["columns"].max(initial=0) + 1) + both["columns"]
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        bits = None
        if self.bits is not None and other.bits is not None:
            by_pair = np.argsort(np.repeat(keys, both["shots"]), kind="stable")
            bits = np.concatenate([self.bits, other.bits])[by_pair]
        shots, draws, zeros = (np.add.reduceat(both[n][order], starts) for n in _COLUMNS[2:5])
        rows, columns = both["rows"][order[starts]], both["columns"][order[starts]]
        return Block(design, rows, columns, shots, draws, zeros, bits)


@dataclass(frozen=True, eq=False, repr=False)
class Tallies:
    """The outcomes of SWAP tests between two ensembles, and within each.

    Attributes:
        a, b: the ensembles' weights and identities.
        dimension: the states' dimension.
        blocks: a `Block` for some of "ab", "aa" and "bb". With noise correction, "same" and "apart"
            hold each compiled circuit's identical and orthogonal pairs, by its two skeletons.
            "ab1", "ab2", ... each price one transport plan. Where readout errors were undone
            shot by shot, "raw ab" and so on hold the outcomes as they were read.
        source: what produced the shots.
        runs: an identifier for each run, so that no shot is added twice.
        test: "cswap" or "bell".
        structures: with noise correction, each state's skeleton; first a's, then b's.
        notes: what a reader of any estimate from these shots should know.
    """

    a: Side
    b: Side
    dimension: int
    blocks: Mapping[str, Block]
    source: str = ""
    runs: tuple[int, ...] = field(default=())
    test: str = "cswap"
    structures: IntArray | None = None
    notes: tuple[str, ...] = ()

    def uncorrected(self) -> Self:
        """Return the tallies with their calibration set aside, so that estimates are raw."""
        blocks = {n: self.blocks.get(RAW + n, b) for n, b in self.blocks.items() if RAW not in n}
        return replace(self, blocks=blocks, structures=None)

    @property
    def shots(self) -> int:
        """The number of shots in all."""
        return sum(int(block.shots.sum()) for name, block in self.blocks.items() if RAW not in name)

    def sides(self, name: str) -> tuple[Side, Side]:
        """Return the two sides that a block compares."""
        return getattr(self, name[0]), getattr(self, name[1])

    def block(self, name: str) -> Block:
        """Return a block that must be there."""
        if name not in self.blocks:
            raise ValueError(
                f"These tallies have no block {name!r}, only {', '.join(self.blocks)}. "
                "estimate_mmd measures the pairs within each ensemble; the others do not."
            )
        return self.blocks[name]

    def label_counts(self, letter: str) -> IntArray:
        """Return how often random shots met each state of one side."""
        counts = np.zeros(len(getattr(self, letter).weights))
        for name in self.blocks.keys() & {"ab", "aa", "bb"}:
            block = self.blocks[name]
            for side, labels in zip(name, (block.rows, block.columns), strict=True):
                if side == letter and block.design == "random":
                    counts += np.bincount(labels, block.shots, len(counts))
        return counts

    def recounted(self) -> Self:
        """Return the tallies with unknown weights estimated from all their labels."""
        for letter in "ab":
            if (side := getattr(self, letter)).counted and (
                counts := self.label_counts(letter)
            ).any():
                self = replace(self, **{letter: replace(side, weights=counts / counts.sum())})
        return self

    def refuse_blurred(self, use: str, letters: str = "ab") -> None:
        """Refuse to go past the first moment of states that have no usable label."""
        if any(getattr(self, letter).blurred for letter in letters):
            raise ValueError(
                f"{use} needs the same state twice, and these labels are too many ever to repeat. "
                "Only k = 1 can be measured."
            )

    def refuse_adaptive(self, use: str) -> None:
        """Refuse tallies whose outcomes chose their own shots, since those bias a pair's mean."""
        if any(block.design == "adaptive" for block in self.blocks.values()):
            raise ValueError(
                f"These pairs were chosen in rounds, for the Wasserstein distance, which would bias "
                f'{use}. Measure again, with method="plugin" or another estimate_ function.'
            )

    def __repr__(self) -> str:
        blocks = (f"{n}: {len(b):,} ({DESIGNS[b.design]})" for n, b in self.blocks.items())
        return f"<Tallies of {self.shots:,} shots from {self.source}; pairs in {', '.join(blocks)}>"

    def __add__(self, other: "Tallies") -> Self:
        if not isinstance(other, Tallies):
            return NotImplemented
        if [_identity(self.a), _identity(self.b)] != [_identity(other.a), _identity(other.b)]:
            raise ValueError("Only tallies of the same two ensembles, in the same order, add up.")
        for each in (self, other):
            each.refuse_adaptive("a sum of tallies")
        mine, theirs = (
            f"{t.test} tests on {t.source}" + ", corrected" * (t.structures is not None)
            for t in (self, other)
        )
        if mine != theirs:
            raise ValueError(f"Tallies of {mine} and of {theirs} cannot be added.")
        if self.structures is not None and _drifted(self, other):
            raise ValueError(
                f"The noise of {self.source} changed between these runs, so their tallies cannot "
                "be added. Estimate from each, and average those."
            )
        if set(self.runs) & set(other.runs):
            raise ValueError(
                "These tallies share a run or a seed, so their sum would count shots twice. "
                "Give each run its own rng."
            )
        blocks = {**self.blocks, **other.blocks}
        for name in self.blocks.keys() & other.blocks.keys():
            blocks[name] = self.blocks[name] + other.blocks[name]
        return replace(
            self,
            blocks=blocks,
            runs=self.runs + other.runs,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
        ).recounted()

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented

    def _arrays(self) -> Iterator[tuple[str, Any]]:
        yield "a.weights", self.a.weights
        yield "b.weights", self.b.weights
        if self.structures is not None:
            yield "structures", self.structures
        for name, block in self.blocks.items():
            for column in _COLUMNS:
                if getattr(block, column) is not None:
                    yield f"{name}.{column}", getattr(block, column)

    def save(self, path: storage.PathLike) -> None:
        """Write the tallies to an .npz file."""
        facts = {
            "sides": [astuple(side)[1:] for side in (self.a, self.b)],
            "dimension": hex(self.dimension),
            "designs": {name: block.design for name, block in self.blocks.items()},
            "source": self.source,
            "runs": self.runs,
            "test": self.test,
            "notes": self.notes,
        }
        storage.save(path, "tallies", facts, dict(self._arrays()))

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Read what `save` wrote."""
        with storage.load(path, "tallies") as (facts, arrays):
            a, b = (
                Side(arrays[f"{n}.weights"], *s) for n, s in zip("ab", facts["sides"], strict=True)
            )
            blocks = {
                name: Block(
                    design,
                    **{c: arrays[f"{name}.{c}"] for c in _COLUMNS if f"{name}.{c}" in arrays},
                )
                for name, design in facts["designs"].items()
            }
            dimension = int(facts["dimension"], 16)
            run = facts["source"], tuple(facts["runs"]), facts["test"], arrays.get("structures")
            return cls(a, b, dimension, blocks, *run, tuple(facts["notes"]))


def _identity(side: Side) -> tuple[object, ...]:
    return side.fingerprint, side.counted, len(side.weights)


def _drifted(first: Tallies, second: Tallies) -> bool:
    """Whether two calibrations of one circuit differ by more than chance allows."""
    for x, y in ((first.blocks[name], second.blocks[name]) for name in ("same", "apart")):
        i, j = np.nonzero((x.rows[:, None] == y.rows) & (x.columns[:, None] == y.columns))
        if (abs(x.means[i] - y.means[j]) > 4.5 * np.hypot(x.stderr[i], y.stderr[j])).any():
            return True
    return False
