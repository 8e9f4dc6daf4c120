"""The files that commands write. All are checked before any work is done."""

import importlib
import json
import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

PICTURES = (".png", ".pdf", ".svg")
NPZ = (".npz",)
_LINES_A_WRITE = 2**14


class Output(NamedTuple):
    """A file that a flag asks for, if it does, and the suffixes that it may have."""

    path: Path | None
    suffixes: tuple[str, ...]


def check_outputs(inputs: Iterable[str | Path | None], *outputs: Output) -> None:
    """Refuse a file that could not be written, or that would replace an input or another output."""
    taken = {_identity(_file_of(source)): "an input" for source in inputs if source}
    for path, suffixes in outputs:
        if path is None:
            continue
        path = path.expanduser()
        problem = _obstacle(path, suffixes)
        if _identity(path) in taken:
            problem = f"it is {taken[_identity(path)]}"
        if problem:
            raise ValueError(f"Cannot write {path}: {problem}.")
        taken[_identity(path)] = "named for two outputs"
        if suffixes == PICTURES:
            os.environ["MPLBACKEND"] = "agg"
            importlib.import_module("qswap.plot.canvas")


def _file_of(source: str | Path) -> Path:
    """Return the file behind a source such as states.npz:0 or circuit.qasm@1."""
    path = Path(source).expanduser()
    names = [path.name, *(path.name.rpartition(mark)[0] for mark in ":[@")]
    files = (path.parent / name for name in names if name)
    return next(filter(Path.exists, files), path)


def _identity(path: Path) -> object:
    """Return what any two names of one file share, also through links."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino


def _obstacle(path: Path, suffixes: tuple[str, ...]) -> str | None:
    if path.is_dir():
        return "it is a folder"
    if not path.parent.is_dir():
        return f"there is no folder {path.parent}"
    if path.suffix.lower() not in suffixes and (path.suffix or suffixes != NPZ):
        return f"its name must end in {' or '.join(suffixes)}"
    if path.exists() and not os.access(path, os.W_OK):
        return "it is read-only"
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        return f"its folder takes no new file ({error.strerror})"
    return None


def write_bits(bits: Any, path: Path | None, as_json: bool) -> None:
    """Write shots to a file or the screen: counts in .json and .csv, else one shot a row."""
    import numpy as np

    from qswap._internal import storage

    suffix = ".json" if as_json else ".txt"
    if path:
        suffix = path.suffix.lower()
    with storage.writing(path) if path else nullcontext(sys.stdout.buffer) as file:
        if suffix == ".npy":
            np.save(file, bits.to_bool_array())
        elif suffix == ".json":
            file.write(json.dumps(bits.get_counts(), indent=2, sort_keys=True).encode() + b"\n")
        elif suffix == ".csv":
            lines = (f"{key},{value}\n" for key, value in sorted(bits.get_counts().items()))
            file.write("".join(["bitstring,count\n", *lines]).encode())
        else:
            for start in range(0, bits.num_shots, _LINES_A_WRITE):
                packed = bits.array[start : start + _LINES_A_WRITE]
                digits = np.unpackbits(packed, axis=1)[:, -bits.num_bits :] + ord("0")
                file.write(np.insert(digits, bits.num_bits, ord("\n"), axis=1).tobytes())
