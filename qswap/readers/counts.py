"""The counts of exported circuits, from JSON."""

from pathlib import Path
from typing import Any

from qswap.readers.files import opened
from qswap.readers.printed import literal


def read_counts(path: Path) -> dict[str, Any]:
    """Read each circuit's counts by its name, from one file or from a folder with a file each."""
    if not path.is_dir():
        counts = _json(path)
        if not isinstance(counts, dict):
            raise ValueError(
                f"{path} must hold each circuit's counts under its name in the manifest."
            )
        return counts
    files = [f for f in path.iterdir() if f.suffix.lower() == ".json" and f.name[0] != "."]
    if not files:
        raise ValueError(f"The folder {path} holds no .json files.")
    return {file.name: _json(file) for file in files}


def _json(path: Path) -> Any:
    with opened(path, "counts in JSON") as source:
        return literal(source.text())
