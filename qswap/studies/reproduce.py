"""Both papers' experiments, each written to a folder as numbers and figures."""

import csv
import io
import json
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qswap import __version__
from qswap._internal import storage
from qswap._internal.arguments import one_of, whole
from qswap.plot import save
from qswap.plot import studies as figures
from qswap.studies import diffusion, hierarchy, moments, scaling, separation
from qswap.studies.workers import Piece, Record, run_pieces


@dataclass(frozen=True)
class Study:
    """The three parts of an experiment.

    Attributes:
        pieces: From `quick` to the work. Each piece gives one row, or a list of them.
        summary: From all rows to the headline numbers.
        figures: From the rows and the summary to Matplotlib figures, by file name.
    """

    pieces: Callable[[bool], list[Piece]]
    summary: Callable[[list[Record]], Record]
    figures: Callable[[list[Record], Record], dict[str, Any]]


STUDIES = {
    "sample-complexity": Study(scaling.pieces, scaling.summary, figures.sample_complexity),
    "hierarchy": Study(hierarchy.pieces, hierarchy.summary, figures.hierarchy),
    "quddpm": Study(diffusion.pieces, diffusion.summary, figures.quddpm),
    "clifford-moments": Study(moments.pieces, moments.summary, figures.clifford_moments),
    "separation": Study(separation.pieces, separation.summary, figures.separation),
}


def reproduce(
    name: str,
    out: storage.PathLike,
    *,
    quick: bool = False,
    seed: int = 0,
    executor: Executor | None = None,
) -> dict[str, Any]:
    """Run one of the papers' experiments, and write its numbers and figures to a folder.

    From Yao, Li, Chen and Zhuang (arXiv:2601.22005):

    - "sample-complexity": the shots against the number N of states, which grow as N^(2 - 2/k) for
      the paper's estimator of MMD-k (Figs. 1 and 3), with qswap's estimators and single copies
      beside it.
    - "hierarchy": the hard pairs, whose MMD-k is 0 below k = N and 8 / 4^N there, and Fig. 4a.
    - "quddpm": a diffusion model of the circle (Figs. 4b to 4e, 7 and 8).

    From Hinsche and others (arXiv:2110.05517):

    - "clifford-moments": random circuits' output distributions (Lemmas 4 to 9, 18 and 19).
    - "separation": the cost of learning those from samples, and from statistical queries.

    Args:
        name: One of the five names above.
        out: The folder, which is made if need be. It gets results.json, results.csv with every
            row, and PNG figures. Each finished piece of work is kept in its subfolder `tasks`, so
            the same call goes on after a kill.
        quick: Whether to run a small version, in under a minute.
        seed: A non-negative integer. A seed gives the same results on any executor.
        executor: Where the pieces run, such as a Dask client's `get_executor()`; by default, in a
            process on each core.

    Returns:
        What results.json holds: the "study", "quick", "seed" and qswap's "version", and the study's
        headline numbers beside the paper's.

    Raises:
        ValueError: If `name` is no study, `seed` is no non-negative integer, or a result that is
            kept in `out` is damaged.
        ImportError: If the `plot` extra is missing, or the `train` extra for "quddpm" and
            "separation".

    Examples:
        The hard pair of three states has an MMD-3 of 8 / 4^3.

        >>> from concurrent.futures import ThreadPoolExecutor
        >>> with ThreadPoolExecutor(1) as serial:
        ...     results = qs.reproduce("hierarchy", "results", quick=True, executor=serial)
        >>> pair = results["hard_pairs"]["3"]
        >>> round(pair["ours"], 6), pair["paper"]
        (0.125, 0.125)
    """
    study = STUDIES[one_of("name", name, STUDIES)]
    folder = Path(out).expanduser()
    results = run_pieces(study.pieces(quick), whole("seed", seed, 0), executor, folder / "tasks")
    rows = _rows(results)
    record = {
        "study": name,
        "quick": quick,
        "seed": seed,
        "version": __version__,
        **study.summary(rows),
    }
    _write_text(folder / "results.json", json.dumps(record, indent=2))
    _write_text(folder / "results.csv", _csv_table(rows))
    for title, figure in study.figures(rows, record).items():
        save(figure, folder / f"{title}.png")
    return record


def _rows(results: list[Record | list[Record]]) -> list[Record]:
    """Return the rows of all pieces as one list."""
    rows = []
    for result in results:
        if isinstance(result, list):
            rows.extend(result)
        else:
            rows.append(result)
    return rows


def _csv_table(rows: list[Record]) -> str:
    """Return the rows as CSV, without the lists that only the figures need."""
    keys = (key for row in rows for key, value in row.items() if not isinstance(value, list))
    columns = list(dict.fromkeys(keys))
    table = io.StringIO()
    writer = csv.DictWriter(table, columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue()


def _write_text(path: Path, text: str) -> None:
    with storage.writing(path) as file:
        file.write(text.encode())
