"""The counts of exported circuits, from JSON."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from qswap._internal import storage
from qswap.readers import text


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
    with storage.reading(path, "counts in JSON") as file:
        return json.loads(text.read_text(file, path), object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own reader would keep the last of two equal keys, and drop the other's shots."""
    found = dict(pairs)
    if len(found) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"it has the key {key!r:.60} twice.")
    return found
