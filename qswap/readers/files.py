"""Users' files: what kind each is, and its bytes or its text."""

import csv
import importlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from qswap._internal import storage

# A memory limit: a file is read whole, and its cells take several times its size.
MAX_TEXT_BYTES = 2 * 10**8
# A line takes up to 300 bytes of memory, however short it is.
MAX_LINES = 11 * 10**6
# A workbook is compressed, and each of its cells becomes a Python object.
MAX_WORKBOOK_BYTES = 3 * 10**7

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DECOMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
_UNREAD = {
    (".pkl", ".pickle", ".pt", ".pth", ".qu"): "a pickle, and loading one could run code",
    (".h5", ".hdf5", ".jld2", ".nc"): "an HDF5 file",
    (".parquet", ".feather", ".arrow"): "a table in Arrow's or Parquet's format",
    (".zip", ".tar", ".tgz", ".7z"): "an archive. Unpack it",
}


class Opened(NamedTuple):
    """A file's bytes, decompressed, and the suffix that says what they are."""

    file: IO[bytes]
    suffix: str

    def text(self, limit: int = MAX_TEXT_BYTES) -> str:
        """Return the text, which must be UTF-8 and not empty. A workbook's is its sheet as CSV."""
        if self.suffix in WORKBOOKS:
            limit = MAX_WORKBOOK_BYTES
        if self.file.seek(0, io.SEEK_END) > limit:
            raise ValueError(f"it passes the limit of {limit // 10**6} MB.")
        self.file.seek(0)
        if self.suffix in WORKBOOKS:
            return _sheet_as_csv(self.file)
        try:
            text = io.TextIOWrapper(self.file, "utf-8-sig").read()
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8 text. Save it again with that encoding.") from None
        if not text or text.isspace():
            raise ValueError("it is empty.")
        if text.count("\n") > MAX_LINES:
            raise ValueError(
                f"it passes the limit of {MAX_LINES:,} lines. Give repeated rows once, with a count."
            )
        return text


def suffix_of(path: Path) -> str:
    """Return a file's suffix in lower case; for a compressed one, that of its contents."""
    is_compressed = path.suffix.lower() in _DECOMPRESSORS
    return (Path(path.stem) if is_compressed else path).suffix.lower()


@contextmanager
def opened(path: Path, what: str) -> Iterator[Opened]:
    """Open a file. Any error in the block names it, and `what` it was to be read as."""
    with storage.reading(path, what) as file:
        suffix = suffix_of(path)
        for suffixes, kind in _UNREAD.items():
            if suffix in suffixes:
                raise ValueError(f"it is {kind}. qswap reads arrays as .npy, and tables as .csv.")
        if module := _DECOMPRESSORS.get(path.suffix.lower()):
            contents = importlib.import_module(module).open(file).read(MAX_TEXT_BYTES + 1)
            if len(contents) > MAX_TEXT_BYTES:
                raise ValueError(f"unpacked, it passes the limit of {MAX_TEXT_BYTES // 10**6} MB.")
            file = io.BytesIO(contents)
        yield Opened(file, suffix)


def _sheet_as_csv(file: IO[bytes]) -> str:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(file)
    every = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    sheets = [sheet for sheet in every if sheet.height]
    if len(sheets) != 1:
        names = ", ".join(sheet.name for sheet in sheets) or "none"
        raise ValueError(f"it needs one sheet with data, and has {names}. Save one by itself.")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in sheets[0].to_python(skip_empty_area=False):
        # A workbook has no integers, and Python would write 11 as 11.0.
        writer.writerow(
            str(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row
        )
    return text.getvalue()
