"""Tallies in a file, in every format version."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from qswap._internal import storage, values
from qswap.analysis.blocks import Block
from qswap.analysis.calibration import FITTED_ALLOWANCES, Calibration
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Design, Pairing, Side


def save_tallies(data: Tallies, path: storage.PathLike) -> None:
    """Write tallies to an .npz file. It names no run folder, since the file may travel."""
    kept = {f.name: getattr(data, f.name) for f in fields(Tallies) if f.name != "folder"}
    tree, arrays, _ = values.encode(kept)
    storage.save(path, "tallies", {"fields": tree}, arrays)


def read_tallies[Data: Tallies](
    kind: type[Data], facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Data:
    """Read what `save_tallies` wrote, in this release or an earlier one."""
    if facts["version"] == 1:
        return _from_version_1(kind, facts, arrays)
    return kind(**values.decode(facts["fields"], arrays))


def _from_version_1[Data: Tallies](
    kind: type[Data], facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Data:
    """Version 1 kept every count in one table of blocks, whose names said what they were."""
    designs = facts["designs"]

    def block(name: str) -> Block:
        rows, columns, shots, draws, zeros = (
            arrays[f"{name}.{each}"] for each in ("rows", "columns", "shots", "draws", "zeros")
        )
        bits = arrays.get(f"{name}.bits")
        as_read = block(f"raw {name}") if f"raw {name}" in designs else None
        return Block(
            Design[designs[name].upper()], rows, columns, shots, draws, zeros, bits, as_read
        )

    calibration = None
    other_shots = 0
    if "structures" in arrays:
        allowance = FITTED_ALLOWANCES[facts["test"]]
        calibration = Calibration(block("same"), block("apart"), arrays["structures"], allowance)
    elif "same" in designs:
        other_shots = int(arrays["same.shots"].sum() + arrays["apart.shots"].sum())
    a = Side(arrays["a.weights"], *facts["sides"][0])
    b = Side(arrays["b.weights"], *facts["sides"][1])
    notes = tuple(facts["notes"])
    if facts["source"] == "records":
        a, b = (replace(s, labels=tuple(f"?{i}" for i in range(len(s.weights)))) for s in (a, b))
        notes += ("This file kept no labels. Its states are in their labels' order as text.",)
    return kind(
        a=a,
        b=b,
        dimension=int(facts["dimension"], 16),
        blocks={Pairing(name): block(name) for name in designs if name in list(Pairing)},
        test=facts["test"],
        pricing=tuple(block(name) for name in designs if name.removeprefix("ab").isdecimal()),
        calibration=calibration,
        source=facts["source"],
        runs=tuple(facts["runs"]),
        other_shots=other_shots,
        notes=notes,
    )
