"""The folder that a paid run gets by default, in which the same call finds it again."""

import hashlib
import os
import re
import warnings
from pathlib import Path
from typing import Any

from qswap.execution.folder import Folder
from qswap.execution.settings import Settings
from qswap.execution.task import Task

_VERSION_1_NAME = re.compile(r"[0-9a-f]{16}-\d+")


def default_folder(
    task: Task[Any, Any], backend: str | None, rng: int | None, settings: Settings, fresh: bool
) -> Folder:
    """Return the task's latest folder; or the next, if that is finished and a fresh run is wanted."""
    home = Path(os.environ.get("QSWAP_HOME") or Path.home() / ".qswap") / "runs"
    digest = hashlib.sha256(f"{task.key} {backend} {rng}{settings.suffix}".encode()).hexdigest()[
        :16
    ]
    name = f"{task.function}-{digest}"
    own = [folder for folder in _in_order(home, f"{name}-*") if folder.started]
    earlier = own
    if not own and settings == Settings():  # That format had no others.
        earlier = _of_version_1(home, task, backend, rng)
    if earlier and not (fresh and earlier[-1].finished):
        return earlier[-1]
    number = _number(own[-1].path) + 1 if own else 1
    return Folder(home / f"{name}-{number}")


def _number(path: Path) -> int:
    return int(path.name.rpartition("-")[2])


def _in_order(home: Path, pattern: str) -> list[Folder]:
    numbered = [path for path in home.glob(pattern) if re.fullmatch(r".+-\d+", path.name)]
    return [Folder(path) for path in sorted(numbered, key=_number)]


def _of_version_1(
    home: Path, task: Task[Any, Any], backend: str | None, rng: int | None
) -> list[Folder]:
    """Find the task among the folders of format version 1, whose names were another hash."""
    found = []
    for folder in _in_order(home, "*"):
        try:
            if not (_VERSION_1_NAME.fullmatch(folder.path.name) and folder.started):
                continue
            record = folder.record
        except (ValueError, OSError) as error:
            warnings.warn(
                f"An earlier run cannot be read, and is passed over: {error}", stacklevel=1
            )
            continue
        if (record.backend, record.rng) == (backend, rng) and not task.differences(record.task):
            found.append(folder)
    return found
