"""What the data of every scheme record about their run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from qswap.analysis.tiles import NO_TILES, TileMap


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunData(ABC):
    """The shots of a run so far.

    Attributes:
        source: What produced the shots.
        runs: Numbers that identify the shots, so that none is added twice.
        rounds: The shots that each round took.
        other_shots: Shots that were spent and that no estimate reads, such as a witness's.
        notes: What a reader of any result from these shots should know.
        tiles: Where tests ran side by side, with the gain that each tile measured.
        folder: The run folder, if there is one.
    """

    source: str = ""
    runs: tuple[int, ...] = ()
    rounds: tuple[int, ...] = ()
    other_shots: int = 0
    notes: tuple[str, ...] = ()
    tiles: TileMap = NO_TILES
    folder: Path | None = None

    @property
    @abstractmethod
    def shots(self) -> int:
        """The number of shots in all."""
