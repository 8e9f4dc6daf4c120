"""Run folders of format version 1, read as today's values. Their files are never rewritten."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qswap._internal import storage
from qswap._internal.circuit_files import circuit_fingerprint, circuits_from
from qswap.circuits.standard import in_standard_gates
from qswap.ensembles.ensemble import ensemble_from, ensemble_of
from qswap.ensembles.sources import Dynamic
from qswap.execution.run_records import RunRecord
from qswap.execution.task import Description, Input
from qswap.planning.plans import CircuitPlan, CopyPlan, Design, Pairing, PairPlan, Pairs, Settings
from qswap.schemes.batch import Batch, JobTable, Role, Rows, Sweep

Arrays = Mapping[str, np.ndarray]


def run_record(facts: Mapping[str, Any], circuit_file: Path) -> RunRecord:
    """Read a task file."""
    # Names with an underscore were states that the function makes for itself.
    inputs = {name: each[1] for name, each in facts["inputs"].items() if not name.startswith("_")}
    if "circuit" in inputs:  # Its hash did not cover what a custom gate does.
        inputs["circuit"] = circuit_fingerprint(read_input(circuit_file))
    task = Description(facts["function"], inputs, facts["arguments"])
    return RunRecord(task, facts["backend"], facts["rng"], facts["seed"], facts["identity"], 1)


def read_input(path: Path, remedy: str = "") -> Input:
    """Read an ensemble, a dynamic circuit or a circuit, each of which was its own kind of file."""
    with storage.load(path, ("ensemble", "dynamic", "circuit"), remedy) as (facts, arrays):
        if "qpy" not in arrays:
            return ensemble_from(arrays)
        (circuit,) = circuits_from(arrays["qpy"])
        if "num_qubits" in facts:
            return ensemble_of(Dynamic(circuit, facts["num_qubits"]))
        return in_standard_gates(circuit)


def batch(facts: Mapping[str, Any], arrays: Arrays) -> Batch:
    """Read a plan file, in which arrays named "note." said what the bits meant."""
    notes = {n.removeprefix("note."): a for n, a in arrays.items() if n.startswith("note.")}
    if not facts["jobs"]:
        zeros = tuple(notes[f"{name}.zeros"] for name, _ in notes["blocks"])
        return Batch(_pair_plan(notes), zeros=zeros)
    sweeps = _sweeps(facts, arrays)
    shots, sizes = np.array(facts["jobs"]).T
    jobs = JobTable(shots, np.cumsum(sizes), *arrays["entries"])
    if "blocks" in notes:
        seed = int(notes["dice"][0]) if "dice" in notes else 0
        return Batch(_pair_plan(notes), _of_pairs(sweeps, notes), jobs, seed)
    if "states0" in notes:
        plan = _copy_plan(notes)
        return Batch(plan, _of_copies(sweeps, plan), jobs)
    return Batch(CircuitPlan(int(arrays["shots.0"][0])), sweeps, jobs)


def _sweeps(facts: Mapping[str, Any], arrays: Arrays) -> tuple[Sweep, ...]:
    """Read each request as data, whose rows are the plan's entries in turn."""
    circuits = circuits_from(arrays["circuits"])
    sweeps = []
    first_entry = 0
    for index, (place, method, level, _) in enumerate(facts["requests"]):
        shots = arrays[f"shots.{index}"]
        rows = Rows.of_data(arrays[f"values.{index}"], shots, first_entry + np.arange(len(shots)))
        sweeps.append(Sweep(circuits[place], rows, (), method, level))
        first_entry += len(shots)
    return tuple(sweeps)


def _of_pairs(sweeps: Sequence[Sweep], notes: Arrays) -> tuple[Sweep, ...]:
    """The requests were one of data for each template, and then two of calibration for each."""
    templates = notes["skeletons"].tolist()
    result = []
    for index, sweep in enumerate(sweeps):
        if index < len(templates):
            template = index
            rows = replace(sweep.rows, entries=notes["order"][sweep.rows.entries])
        else:
            template, second = divmod(index - len(templates), 2)
            role = Role.ORTHOGONAL if second else Role.IDENTICAL
            rows = Rows.of_role(role, sweep.rows.values, sweep.rows.shots)
        errors = notes["readout"][template] if "readout" in notes else None
        key = tuple(templates[template])
        result.append(replace(sweep, rows=rows, template=key, readout_errors=errors))
    return tuple(result)


def _of_copies(sweeps: Sequence[Sweep], plan: CopyPlan) -> tuple[Sweep, ...]:
    """The requests of the first ensemble came first."""
    of_first = len(plan.sides[0].run_starts())
    return tuple(replace(s, template=(int(s.rows.entries[0] >= of_first), 0)) for s in sweeps)


def _pair_plan(notes: Arrays) -> PairPlan:
    """A block that priced a transport plan had a number after its name."""
    designs = dict(notes["blocks"].tolist())
    blocks = {}
    for name, design in designs.items():
        columns = (notes[f"{name}.{each}"] for each in ("rows", "columns", "shots", "draws"))
        blocks[Pairing(name.rstrip("0123456789"))] = Pairs(Design[design.upper()], *columns)
    return PairPlan(blocks, pricing=any(name[-1].isdigit() for name in designs))


def _copy_plan(notes: Arrays) -> CopyPlan:
    sides = [side for side in (0, 1) if f"states{side}" in notes]
    return CopyPlan(
        tuple(Settings(notes[f"states{s}"], notes[f"bases{s}"], notes[f"parts{s}"]) for s in sides)
    )
