"""Both papers' experiments, each written to a folder as numbers and figures."""

import csv
import io
import json
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from qswap import __version__
from qswap._internal import storage
from qswap._internal.arguments import one_of, whole
from qswap.plot import save
from qswap.plot import studies as figures
from qswap.studies import complexity, diffusion, hierarchy, moments, separation
from qswap.studies.workers import run_tasks

STUDIES: dict[str, tuple[Any, Any]] = {
    "sample-complexity": (complexity, figures.sample_complexity),
    "hierarchy": (hierarchy, figures.hierarchy),
    "quddpm": (diffusion, figures.quddpm),
    "clifford-moments": (moments, figures.clifford_moments),
    "separation": (separation, figures.separation),
}


def reproduce(
    name: str,
    out: storage.PathLike,
    *,
    quick: bool = False,
    seed: int = 0,
    executor: Executor | None = None,
) -> dict[str, Any]:
    """Run a study, and write results.json, results.csv and PNG figures to the folder `out`.

    Finished tasks are kept there, so the same call goes on after a kill. The results are the same
    on any `executor`; by default, all cores work.
    """
    (study, draw), out = STUDIES[one_of("name", name, STUDIES)], Path(out).expanduser()
    results = run_tasks(study.tasks(quick), whole("seed", seed, 0), executor, out / "tasks")
    rows = [row for result in results for row in (result if isinstance(result, list) else [result])]
    record = {
        "study": name,
        "quick": quick,
        "seed": seed,
        "version": __version__,
        **study.summary(rows),
    }
    columns = dict.fromkeys(
        key for row in rows for key, x in row.items() if not isinstance(x, list)
    )
    writer = csv.DictWriter(table := io.StringIO(), list(columns), extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    for file, text in (
        ("results.json", json.dumps(record, indent=2)),
        ("results.csv", table.getvalue()),
    ):
        with storage.writing(out / file) as stream:
            stream.write(text.encode())
    for title, figure in draw(rows, record).items():
        save(figure, out / f"{title}.png")
    return record
