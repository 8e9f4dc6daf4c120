"""Bit strings and counts from files."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import extra
from qswap.clifford.shots import ASK_WIDTH, Form, as_bits
from qswap.readers import printed
from qswap.readers.files import Opened, opened

# Stim's formats that only it can read.
_STIMS_OWN = (".r8", ".hits", ".dets", ".ptb64")


def load_samples(
    path: storage.PathLike | Any,
    *,
    shots: int | None = None,
    num_bits: int | None = None,
    big_endian: bool | None = None,
    base: int | None = None,
    pub: int | None = None,
    register: str | Sequence[str] | None = None,
    header: bool | None = None,
    ignore: Iterable[str] = (),
    decimal: str | None = None,
) -> BitArray:
    """Read measured bit strings, or their counts or probabilities.

    Args:
        path: A result as IBM, Qiskit, Braket, Quantinuum, pytket, Cirq or Stim saves it; counts as
            JSON or as a printed dict; one bit string a line; a table; or a .npy file with one shot a
            row. Or any such result, counts or array that is in memory.
        shots: The number of shots behind probabilities. For counts, it must be their total.
        num_bits: The width of integer, hexadecimal or packed outcomes. For bit strings, it must be
            their length.
        big_endian: Whether bit 0 comes first, as Cirq, Stim, pytket and Braket write it. By default it
            comes last, as in Qiskit, unless the format has its own order.
        base: 2 or 10, for outcomes such as 11 that could be either.
        pub: Which PUB, experiment or set of counts, if there are several.
        register: Which register or measurement key, if there are several. A list joins those, with
            the first as the lowest bits.
        header: Whether a table's first row of numbers names its columns, where that is unclear.
        ignore: The names of a table's columns to leave out.
        decimal: A table's decimal mark, "." or ",", where its numbers leave that open.

    Returns:
        The bits, with one entry a shot.

    Raises:
        FileNotFoundError: If there is no such file.
        ValueError: If there are no samples that can be read without guessing. The message names the
            keyword that settles it.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("counts.json").write_text('{"001": 3, "111": 5}')
        >>> qs.load_samples("counts.json").get_counts()
        {'001': 3, '111': 5}
        >>> qs.load_samples([[1, 0, 0]], big_endian=True).get_counts()
        {'001': 1}
    """
    form = Form(big_endian, base, pub, register)
    if not isinstance(path, str | os.PathLike):
        return as_bits(path, num_bits, shots, form)
    with opened(Path(path).expanduser(), "samples") as source:
        if source.suffix == ".npy":
            return as_bits(storage.read_npy(source.file), num_bits, shots, form)
        if source.suffix == ".npz":
            raise ValueError("it is an archive of arrays. Save the one of the shots with np.save.")
        if source.suffix in (".b8", *_STIMS_OWN):
            rows = _packed_by_stim(source, Path(path).expanduser(), num_bits)
            return as_bits(rows, num_bits, shots, form._replace(big_endian=True))
        text = source.text()
        if printed.is_literal(text):
            return as_bits(printed.literal(text), num_bits, shots, form)
        from qswap.readers.sample_tables import table_samples

        table = table_samples(text, num_bits, header=header, ignore=ignore, decimal=decimal)
        if table.names_bits:
            form = form._replace(big_endian=table.numbers_bits and big_endian is False)
        elif source.suffix == ".01" and big_endian is None:
            form = form._replace(big_endian=True)
        return as_bits(table.samples, num_bits, shots or table.shots, form)


def _packed_by_stim(source: Opened, path: Path, num_bits: int | None) -> np.ndarray:
    """Return a row of bytes for each shot."""
    if num_bits is None:
        raise ValueError(f"Stim's {source.suffix} format does not hold its width. {ASK_WIDTH}")
    if source.suffix in _STIMS_OWN:
        with extra("stim", "Such files"):
            import stim
        kind = source.suffix[1:]
        return stim.read_shot_data_file(
            path=path, format=kind, num_measurements=num_bits, bit_packed=True
        )
    packed = np.frombuffer(source.file.read(storage.MAX_ARRAY_BYTES + 1), np.uint8)
    size = (num_bits + 7) // 8
    if len(packed) % size or len(packed) > storage.MAX_ARRAY_BYTES:
        raise ValueError(
            f"its {len(packed):,} bytes are no shots of {num_bits} bits, within the limit."
        )
    return packed.reshape(-1, size)
