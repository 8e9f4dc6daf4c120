"""Circuits for the user to run, and the analysis of what comes back."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal import storage
from qswap._internal.arguments import counted
from qswap._internal.circuit_files import decode_with_circuits, encode_with_circuits
from qswap.execution.connect import connect, set_up
from qswap.execution.device import Destination, Job
from qswap.execution.rounds import Rounds, conditions_of
from qswap.execution.run import draw_seed
from qswap.execution.task import Description, Task, input_arrays, input_from
from qswap.hardware.witness import split_witness
from qswap.planning.budget import Conditions
from qswap.schemes.batch import Batch
from qswap.tasks import openqasm, returned
from qswap.tasks.calls import call_of
from qswap.tasks.kinds import stored_task

BATCH_FILE = "batch.npz"
_KIND = "batch"


@dataclass(frozen=True, eq=False, repr=False)
class PreparedBatch[Result]:
    """All the circuits of one call, and what their bits will mean. `prepare` makes one.

    Attributes:
        task: What is asked.
        conditions: What was assumed of the device.
        batch: The circuits, with a table of what each row of their parameters measures.
    """

    task: Task[Any, Result]
    conditions: Conditions
    batch: Batch

    @property
    def pubs(self) -> list[tuple[QuantumCircuit, np.ndarray | None, int]]:
        """The PUBs for one call of any SamplerV2's `run`. All have the same number of shots."""
        return [(c.copy(), values, shots) for c, values, shots in Job.of(self.batch, 0).pubs]

    @property
    def shots(self) -> int:
        """The number of tests in all. Side by side, many share one shot of a PUB."""
        return self.batch.shots

    @property
    def num_circuits(self) -> int:
        """The number of circuits with their angles bound, each of which `export` writes."""
        return sum(len(sweep.rows) for sweep in self.batch.sweeps)

    def __repr__(self) -> str:
        pubs = counted(len(self.batch.sweeps), "PUB")
        rows = counted(len(self.batch.jobs.rows), "row")
        packing = f", {self.batch.parallel} tests side by side" if self.batch.parallel > 1 else ""
        return (
            f"<Batch for {self.task.function} on {self.conditions.source}: {pubs}, "
            f"{rows} of {counted(int(self.batch.jobs.shots[0]), 'shot')}{packing}>"
        )

    def analyze(self, results: Any, *, big_endian: bool = False, verify: bool = True) -> Result:
        """Turn the circuits' shots into the answer.

        Args:
            results: For `pubs`: the sampler's result; or for each PUB, a BitArray of all its bits
                or a list of each row's counts; or one list of all rows' counts. For exported
                files: a dict from each circuit's name to its counts.
            big_endian: Whether bit 0 is written first, as by Braket, Cirq and pytket.
            verify: False skips the check that the results are of this batch.

        Returns:
            What the prepared function returns.

        Raises:
            ValueError: If the results do not fit the batch, or the sampler repeated its random
                numbers, as an integer seed can make it do.
            NoiseError: If the device cannot tell identical from orthogonal states.
        """
        if isinstance(results, Mapping):
            found = openqasm.from_named_counts(self.batch, results)
        else:
            found = returned.from_pubs(self.batch, results)
        if big_endian:
            found = [each.mirrored() for each in found]
        batch, bits, left_out = returned.reconciled(self.batch, found)
        _, _, testimony = split_witness(batch, bits)
        if verify and testimony is not None:
            testimony.check_same_batch()
        rounds = Rounds(self.task, self.conditions)
        rounds.add(batch, bits)
        notes = []
        if left_out:
            notes.append(
                f"{left_out:,} shots beyond those planned would bias this, and are unused."
            )
        return rounds.result(notes, other_shots=rounds.data.other_shots + left_out)

    def save(self, path: storage.PathLike) -> None:
        """Write all that `analyze` needs, for `load_batch` to read in any later process.

        Args:
            path: The .npz file.

        Raises:
            OSError: If it cannot be written.
        """
        inputs = {name: input_arrays(value) for name, value in self.task.inputs.items()}
        tree, arrays = encode_with_circuits((inputs, self.conditions, self.batch))
        storage.save(path, _KIND, {"task": asdict(self.task.description), "values": tree}, arrays)

    def export(self, folder: storage.PathLike) -> None:
        """Write each circuit as OpenQASM, with manifest.csv to list their shots, and the batch.

        Circuits that were compiled for a backend, or have control flow, are in OpenQASM 3. Others
        are in OpenQASM 2.

        Args:
            folder: A folder that is new or empty.

        Raises:
            ValueError: If it is neither, or the circuits number over a million.
        """
        folder = Path(folder).expanduser()
        check_export_folder(folder)
        openqasm.write_circuits(self.batch, folder)
        self.save(folder / BATCH_FILE)


def check_export_folder(folder: Path) -> None:
    """Refuse a place whose files an export could replace, or be mixed up with."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"Cannot export to {folder}: it is not empty. Choose a new folder.")


def prepare[Result](
    function: Callable[..., Result], /, *arguments: Any, **keywords: Any
) -> PreparedBatch[Result]:
    """Build the circuits of a call, for you to run wherever you like. Nothing runs here.

    A call that would adapt to its results gets one round, which spends all its `shots`. About 3%
    of them go to a witness, by which `analyze` knows repeated random numbers and mixed-up results.

    Args:
        function: Any of qswap's functions that run circuits, such as `estimate_mmd`.
        *arguments: Its arguments.
        **keywords: Its keywords, but none that steer a run. With a `backend`, the circuits are
            compiled for it. Without one they are as written, and are calibrated as for a noisy
            device unless `mitigate=False`. `qubits` keeps them to part of the backend. They are
            packed side by side as for a run, so pass `parallel=1` if you are to simulate them.
            `options` belong to the sampler that you run them on.

    Returns:
        The batch, with `.pubs`, `.analyze`, `.save` and `.export`.

    Raises:
        ValueError: If the function would refuse the call, or it passes one job's limits.
        BackendError: If the circuits do not fit the backend.

    Examples:
        >>> from qiskit_aer.primitives import SamplerV2
        >>> z_basis = qs.ensembles.basis(1)
        >>> x_basis = qs.Ensemble([[1, 1], [1, -1]], normalize=True)
        >>> batch = qs.prepare(qs.estimate_mmd, z_basis, x_basis, k=2, shots=100_000, rng=1)
        >>> result = SamplerV2(seed=2).run(batch.pubs).result()
        >>> round(batch.analyze(result).value, 1)
        0.5
    """
    call = call_of(function, arguments, keywords)
    if call.options.get("options"):
        raise ValueError(
            "prepare runs nothing. Give the options to the sampler that runs its PUBs."
        )
    if steering := sorted(
        call.options.keys() - {"backend", "rng", "qubits", "parallel", "options"}
    ):
        raise ValueError(f"prepare runs nothing, so it takes no {' or '.join(steering)}.")
    backend = call.options.get("backend")
    qubits = call.options.get("qubits")
    if backend is None and qubits is not None:
        raise ValueError("qubits are those of a backend. Give the backend to compile for.")
    device = Destination() if backend is None else connect(backend)
    device, _ = set_up(device, qubits=qubits, parallel=call.options.get("parallel"))
    seed = draw_seed(call.options.get("rng"))
    conditions = replace(conditions_of(device, seed), witnessed=True, one_round=True)
    batch = Rounds(call.task, conditions).first_batch(device, seed)
    return PreparedBatch(call.task, conditions, batch)


def load_batch(path: storage.PathLike) -> PreparedBatch[Any]:
    """Read a batch that was saved or exported.

    Args:
        path: The file that `save` wrote, or the folder that `export` wrote.

    Returns:
        The batch, ready to `analyze`.

    Raises:
        ValueError: If the file is damaged, or holds something else.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        path = path / BATCH_FILE
    remedy = "Preparing the same call again, with the same integer rng, gives the same batch."
    with storage.load(path, _KIND, remedy) as (facts, arrays):
        inputs, conditions, batch = decode_with_circuits(facts["values"], arrays)
        inputs = {name: input_from(own) for name, own in inputs.items()}
        return PreparedBatch(stored_task(Description(**facts["task"]), inputs), conditions, batch)
