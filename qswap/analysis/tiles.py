"""The places on a chip where tests ran side by side, and what each of them gave."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, overload

from qswap._internal.values import storable


@storable
@dataclass(frozen=True)
class Tile:
    """The qubits of one test.

    Attributes:
        qubits: Their physical numbers.
        stated_gain: The gain that the device's own figures lead one to expect.
        gain: The gain that its calibration measured; None if it had none, or has not run.
        stderr: The standard error of that.
        poor: Whether it proved to add more noise than signal, so that later rounds avoid it.
        dropped: Whether shots of it were left out for that.
    """

    qubits: tuple[int, ...]
    stated_gain: float
    gain: float | None = None
    stderr: float | None = None
    poor: bool = False
    dropped: bool = False

    @property
    def name(self) -> str:
        """Its qubits, as in 4-5-6."""
        return "-".join(map(str, self.qubits))


@storable
@dataclass(frozen=True, repr=False)
class TileMap(Sequence[Tile]):
    """A sequence of tiles, from the best to the worst by the device's figures, with their chip.

    Attributes:
        tiles: The tiles. There are none where tests run one at a time.
        couplers: Each pair of the chip's qubits that is coupled, the lower one first.
    """

    tiles: tuple[Tile, ...] = ()
    couplers: tuple[tuple[int, ...], ...] = ()

    @overload
    def __getitem__(self, index: int) -> Tile: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[Tile, ...]: ...

    def __getitem__(self, index: int | slice) -> Tile | tuple[Tile, ...]:
        return self.tiles[index]

    def __len__(self) -> int:
        return len(self.tiles)

    @property
    def places(self) -> frozenset[tuple[int, ...]]:
        """The qubits of each tile."""
        return frozenset(tile.qubits for tile in self.tiles)

    def joined(self, other: TileMap) -> TileMap:
        """Return these tiles, and those of another run that lie elsewhere."""
        more = [tile for tile in other if tile.qubits not in self.places]
        return TileMap((*self.tiles, *more), self.couplers or other.couplers)

    def to_list(self) -> list[dict[str, Any]]:
        """Return the tiles as plain values, ready for JSON."""
        return [asdict(tile) | {"qubits": list(tile.qubits)} for tile in self.tiles]

    def __repr__(self) -> str:
        if not self.tiles:
            return "No tiles: one test at a time."
        names = [tile.name for tile in self.tiles]
        width = max(len("Qubits"), *map(len, names))
        lines = [f"{'Qubits':<{width}}  Stated gain  Measured"]
        for name, tile in zip(names, self.tiles, strict=True):
            measured = "" if tile.gain is None else f"{tile.gain:.3f} ± {tile.stderr:.3f}"
            if tile.dropped:
                measured += ", dropped"
            elif tile.poor:
                measured += ", poor"
            lines.append(f"{name:<{width}}  {tile.stated_gain:<11.3f}  {measured}".rstrip())
        return "\n".join(lines)


NO_TILES = TileMap()
