"""Plans: what one round measures, as a list of entries that each get some shots."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.values import storable


@storable
class Pairing(StrEnum):
    """Whose states a block of tests compares: those of a, of b, or the known references."""

    AB = "ab"
    AA = "aa"
    BB = "bb"
    AR = "ar"
    BR = "br"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def within(self) -> bool:
        """Whether both states are of one ensemble."""
        return self in (Pairing.AA, Pairing.BB)

    def pick[Each](self, a: Each, b: Each, references: Each | None = None) -> tuple[Each, Each]:
        """Given something for each ensemble, return it for a pair's first and second state."""
        first = b if self in (Pairing.BB, Pairing.BR) else a
        if self in AGAINST_REFERENCES:
            assert references is not None
            return first, references
        return first, a if self is Pairing.AA else b


AMONG_STATES = (Pairing.AB, Pairing.AA, Pairing.BB)
AGAINST_REFERENCES = (Pairing.AR, Pairing.BR)


@storable
class Design(Enum):
    """How a block's pairs came to be measured, which decides how they must be averaged."""

    ALL = "every pair"
    DRAWN = "pairs drawn by weight"
    RANDOM = "random pairs"
    ADAPTIVE = "pairs chosen in rounds"


@storable
@dataclass(frozen=True, eq=False)
class Side:
    """All that plans and estimators know of one ensemble.

    Attributes:
        weights: Each state's probability.
        pure: Whether each label stands for one pure state.
        fingerprint: A hash of the ensemble, so that only tallies of the same one add.
        counted: Whether the weights were unknown, and are the shares of the labels in the tallies.
        unlabelled: Whether no label tells its states apart, which leaves only the first moment.
        radius: For labels that stand for balls of states, the most infidelity to a ball's centre.
        labels: The user's own label of each state; None where states go by their index.
    """

    weights: FloatArray
    pure: bool
    fingerprint: str = ""
    counted: bool = False
    unlabelled: bool = False
    radius: float = 0.0
    labels: tuple[int | str, ...] | None = None


@storable
@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of states, sorted by row and column. Within one ensemble, row <= column.

    Attributes:
        design: How they were chosen.
        rows: Each pair's first state.
        columns: Its second.
        shots: Its number of tests.
        draws: How often it came up in draws by weight.
    """

    design: Design
    rows: IntArray
    columns: IntArray
    shots: IntArray
    draws: IntArray

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan(ABC):
    """One round of a task.

    Attributes:
        calibration_shots: The most shots that may be added to calibrate the device.
        later_shots: The most that later rounds may take.
        later_rounds: The most that there can be of them; None if that is not known.
        least_shots: The fewest that serve an entry, if it may get more or fewer than planned.
            None if the numbers of shots are themselves part of the design.
        unit: What every entry's shots are a multiple of, and the shots of one twirl.
        pilot: Whether its outcomes are only to choose the design of the later rounds.
    """

    calibration_shots: int = 0
    later_shots: int = 0
    later_rounds: int | None = None
    least_shots: int | None = None
    unit: int = 1
    pilot: bool = False

    def blocks_of(self, entries: IntArray) -> IntArray:
        """Number the groups of entries that every job must hold in the same proportions."""
        return np.zeros_like(entries)

    @abstractmethod
    def describe(self) -> list[str]:
        """Say in a few words what each entry measures."""


@storable
@dataclass(frozen=True, eq=False)
class PairPlan(Plan):
    """Tests of pairs. The entries are the pairs of each block in turn.

    Attributes:
        blocks: The pairs.
        pricing: Whether they measure one transport plan afresh, and are to be kept apart.
        sides: The two ensembles as the pairs stand for them, if that leaves some states out.
        replaces_pilot: Whether they follow a pilot, which is then set aside.
    """

    blocks: Mapping[Pairing, Pairs]
    pricing: bool = False
    sides: tuple[Side, Side] | None = None
    replaces_pilot: bool = False

    @property
    def shots(self) -> IntArray:
        """Each entry's shots."""
        return np.concatenate([np.zeros(0, int), *(pairs.shots for pairs in self.blocks.values())])

    def blocks_of(self, entries: IntArray) -> IntArray:
        """Return the position of each entry's block."""
        return np.searchsorted(np.cumsum(list(map(len, self.blocks.values()))), entries, "right")

    def describe(self) -> list[str]:
        """Name each pair."""
        lines = []
        for pairing, pairs in self.blocks.items():
            first, second = pairing.pick("a", "b", "reference")
            members = zip(pairs.rows.tolist(), pairs.columns.tolist(), strict=True)
            lines += [f"{first}[{i}] against {second}[{j}]" for i, j in members]
        return lines


@storable
@dataclass(frozen=True, eq=False, kw_only=True)
class FitPlan(PairPlan):
    """A round of a training. Unless it is the last, its pairs lie as `planning.shifts` says.

    Attributes:
        parameters: Those of the states that it tests.
        is_last: Whether it measures the distance that was reached, and no gradient.
    """

    parameters: FloatArray
    is_last: bool = False


@storable
@dataclass(frozen=True, eq=False)
class Settings:
    """What each shot of one ensemble's single copies measures.

    Attributes:
        states: Each shot's state.
        bases: Its Pauli for each qubit: 0, 1 and 2 are X, Y and Z.
        parts: The independent set of that state's shots to which it belongs. Odd ones make up the
            second half.
    """

    states: IntArray
    bases: IntArray
    parts: IntArray

    def __len__(self) -> int:
        return len(self.states)

    def take(self, shots: IntArray) -> Settings:
        """Return some of the shots."""
        return Settings(self.states[shots], self.bases[shots], self.parts[shots])

    def run_starts(self) -> IntArray:
        """Return where each run of shots of one state in one basis begins."""
        changes = (np.diff(self.states) != 0) | (self.bases[1:] != self.bases[:-1]).any(1)
        return np.append(0, np.flatnonzero(changes) + 1)


@storable
@dataclass(frozen=True, eq=False)
class CopyPlan(Plan):
    """Single copies. The entries are the runs of equal settings, of each ensemble in turn.

    Attributes:
        sides: The settings of each ensemble.
        drawn: Whether the shots drew their states by weight, so that none may be left out.
        random_labels: Whether each unit drew its state by weight, and a basis regardless of that.
        chances: For each ensemble of which only some states were chosen, each state's chance to be
            in one half of the shots; else None.
    """

    sides: tuple[Settings, ...]
    drawn: bool = False
    random_labels: bool = False
    chances: tuple[FloatArray | None, ...] = ()

    def describe(self) -> list[str]:
        """Name each state with its bases, that of qubit 0 on the right."""
        lines = []
        for letter, settings in zip("ab", self.sides, strict=False):
            for start in settings.run_starts():
                bases = "".join("XYZ"[basis] for basis in settings.bases[start, ::-1])
                lines.append(f"{letter}[{settings.states[start]}] in {bases}")
        return lines


@storable
@dataclass(frozen=True, eq=False)
class CircuitPlan(Plan):
    """Shots of one circuit, which is the only entry."""

    shots: int

    def describe(self) -> list[str]:
        """Name the entry."""
        return ["the circuit"]
