"""A batch as OpenQASM files and a manifest, and the counts that come back under their names."""

import csv
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit, qasm2, qasm3, transpile

from qswap._internal import storage
from qswap._internal.arguments import whole
from qswap._internal.progress import progress
from qswap.circuits.qasm_text import bound_texts
from qswap.schemes.batch import Batch
from qswap.tasks.returned import Returned, from_counts

MANIFEST = "manifest.csv"
CIRCUITS = "circuits"
MAX_FILES = 10**6
# These are in the first qelib1.inc, which every reader of OpenQASM 2 knows.
_PORTABLE_GATES = ["u3", "cx", "cz", "h", "x", "z", "s", "sdg"]
_HASH_DIGITS = 6
_NAMES_SHOWN = 3


def circuit_names(batch: Batch) -> list[list[str]]:
    """Name each row of each sweep, such that no other batch's counts can pass for its own."""
    total = sum(len(sweep.rows) for sweep in batch.sweeps)
    numbers = iter(range(total))
    digits = len(str(total - 1))
    prefix = f"c{batch.digest.hex()[:_HASH_DIGITS]}"
    return [
        [f"{prefix}-{next(numbers):0{digits}}" for _ in range(len(s.rows))] for s in batch.sweeps
    ]


def write_circuits(batch: Batch, folder: Path) -> None:
    """Write a file for each row, and last the manifest that lists them."""
    total = whole("The number of files", sum(len(s.rows) for s in batch.sweeps), 0, MAX_FILES)
    (folder / CIRCUITS).mkdir(parents=True)
    manifest = io.StringIO()
    table = csv.writer(manifest, lineterminator="\n")
    table.writerow(["name", "file", "shots", "bits", "measures"])
    with progress(total, "files", "Writing OpenQASM") as bar:
        for sweep, names, meanings in zip(
            batch.sweeps, circuit_names(batch), batch.describe(), strict=True
        ):
            template, dumps = _portable(sweep.circuit)
            texts = bound_texts(template, dumps, sweep.values_for(template))
            for name, text, shots, meaning in zip(
                names, texts, sweep.rows.shots, meanings, strict=True
            ):
                file = f"{CIRCUITS}/{name}.qasm"
                (folder / file).write_text(f"{text.rstrip()}\n", encoding="utf-8")
                table.writerow([name, file, shots, template.num_clbits, meaning])
                bar.update()
    with storage.writing(folder / MANIFEST) as stream:
        stream.write(manifest.getvalue().encode())


def _portable(circuit: QuantumCircuit) -> tuple[QuantumCircuit, Callable[[QuantumCircuit], str]]:
    """Return a circuit with its writer. Physical qubits and control flow need OpenQASM 3."""
    if circuit.layout is not None:
        return circuit, qasm3.dumps
    plain = transpile(circuit, basis_gates=_PORTABLE_GATES, optimization_level=0)
    return plain, qasm3.dumps if plain.has_control_flow_op() else qasm2.dumps


def from_named_counts(batch: Batch, counts: Mapping[Any, Any]) -> list[Returned]:
    """Match counts to rows by name. A circuit's file, with or without its folder, names it too."""
    given: dict[str, Any] = {}
    for key, own in counts.items():
        name = Path(str(key).replace("\\", "/")).stem
        if name in given:
            raise ValueError(f"There are two sets of counts for {name}.")
        given[name] = own
    names = circuit_names(batch)
    wanted = {name for own in names for name in own}
    if unknown := sorted(given.keys() - wanted):
        raise ValueError(
            f"The batch has no circuit {_some(unknown)}. Are these the counts of another? Use "
            f"the names in its manifest, {min(wanted)} to {max(wanted)}."
        )
    if missing := sorted(wanted - given.keys()):
        raise ValueError(f"There are no counts for {_some(missing)}. Every circuit needs its own.")
    return [
        from_counts({name: given[name] for name in own}, sweep.circuit.num_clbits)
        for sweep, own in zip(batch.sweeps, names, strict=True)
    ]


def _some(names: list[str]) -> str:
    shown = ", ".join(names[:_NAMES_SHOWN])
    return (
        shown if len(names) <= _NAMES_SHOWN else f"{shown} and {len(names) - _NAMES_SHOWN:,} more"
    )
