"""Versioned files, written whole or not at all, that never run code when they are read."""

import json
import math
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from qswap._internal.errors import BackendError

FORMAT_VERSION = 2
MAX_ARRAY_BYTES = 2**31
_OTHER_FORMATS = (
    ".csv",
    ".tsv",
    ".txt",
    ".json",
    ".npy",
    ".mat",
    ".xlsx",
    ".qasm",
    ".qpy",
    ".h5",
    ".pkl",
)

PathLike = str | os.PathLike[str]


class NewerFormat(ValueError):
    """A later release wrote the file, which is not damaged."""


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file that takes the name `path` only once it is complete and on the disk."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Make a folder if need be, and hold it against other processes."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / "run.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise BackendError(f"Another process is working on the run in {folder}.") from None
    with held:
        yield


def sync_folder(folder: Path) -> None:
    """Put the names of a folder's files on the disk, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def reading(path: PathLike, what: str, remedy: str = "") -> Iterator[IO[bytes]]:
    """Open a file, and turn whatever its parser raises into an error that names the file."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    with path.open("rb") as file:
        try:
            yield file
        except ImportError:
            raise
        except Exception as error:
            cause = str(error) or type(error).__name__
            if isinstance(error, zipfile.BadZipFile):
                cause = "it is cut short, damaged, or no .npz file."
            if remedy and not isinstance(error, NewerFormat):
                cause = f"{cause.rstrip('.')}. {remedy}"
            raise ValueError(f"{path} cannot be read as {what}: {cause}") from error


def read_npy(file: IO[bytes]) -> np.ndarray:
    """Read one array, refusing from its header one that passes the limit."""
    formats = np.lib.format
    if formats.read_magic(file) == (1, 0):
        shape, _, dtype = formats.read_array_header_1_0(file)
    else:
        shape, _, dtype = formats.read_array_header_2_0(file)
    if dtype.hasobject:
        raise ValueError(
            "it holds pickled Python objects, and loading those could run code. "
            "Save a numeric array, such as np.array([state.data for state in states])."
        )
    if math.prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
        raise ValueError(f"its array of shape {shape} passes the limit of 2 GB.")
    file.seek(0)
    return formats.read_array(file, allow_pickle=False)


def read_npz(file: IO[bytes]) -> dict[str, np.ndarray]:
    """Read the arrays of an .npz file by name."""
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = read_npy(member)
                # The checksum is tested only at the end, which a damaged header can stop short of.
                if member.read(1):
                    raise zipfile.BadZipFile(name)
    return arrays


def save(
    path: PathLike, kind: str, facts: Mapping[str, Any], arrays: Mapping[str, Any] | None = None
) -> None:
    """Write JSON `facts` and `arrays` as one .npz file, whose checksums cover both."""
    if Path(path).suffix.lower() in _OTHER_FORMATS:
        raise ValueError(
            f"Cannot write {path}: qswap saves {kind} as .npz, and in no other format."
        )
    header = json.dumps({"kind": kind, "version": FORMAT_VERSION, "facts": facts}).encode()
    with writing(path) as file:
        np.savez(file, qswap=np.frombuffer(header, np.uint8), **(arrays or {}))


@contextmanager
def load(
    path: PathLike, kind: str | tuple[str, ...], remedy: str = ""
) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """Open what `save` wrote. An error in the block becomes a ValueError that names the file.

    Args:
        path: The file.
        kind: What it must hold, or several kinds that will do.
        remedy: A sentence on how to go on if the file is damaged.

    Yields:
        The facts, among them the format's "version", and the arrays.

    Raises:
        ValueError: If the file is damaged, or of another kind.
        NewerFormat: If a later release wrote it.
    """
    kinds = (kind,) if isinstance(kind, str) else kind
    with reading(path, f"qswap {kinds[0]}", remedy) as file:
        arrays = read_npz(file)
        if "qswap" not in arrays:
            raise ValueError("qswap did not write it.")
        header = json.loads(arrays.pop("qswap").tobytes())
        if header["version"] > FORMAT_VERSION:
            raise NewerFormat(
                f"it has format version {header['version']}, and this qswap reads up to "
                f"{FORMAT_VERSION}. Upgrade qswap."
            )
        if header["kind"] not in kinds:
            raise ValueError(f"it holds {header['kind']}.")
        yield header["facts"] | {"version": header["version"]}, arrays
