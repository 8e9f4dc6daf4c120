"""A trained model: its states, its circuit, and its file. None of these needs JAX."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import ComplexArray, FloatArray, Seed, generator, whole
from qswap.analysis.estimate import Estimate
from qswap.ensembles import Ensemble, haar
from qswap.ensembles.ensemble import ensemble_of
from qswap.ensembles.sources import Dynamic
from qswap.execution.options import RunOptions, SwapOptions
from qswap.quddpm.embedding import Embedding
from qswap.quddpm.quality import Quality
from qswap.tasks.calls import Call, call_of, runs_circuits
from qswap.tasks.distances import estimate_mmd
from qswap.tasks.sampling import measure_circuit
from qswap.variational.ansatz import Ansatz

_KIND = "QuDDPM"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Denoising steps. Each applies the ansatz to the state and fresh ancillas, and measures those.

    Attributes:
        num_qubits: The qubits of a generated state.
        angles: Of shape (steps, layers, qubits and then ancillas, 2), in the order that they run.
        history: For each step, the objective after each iteration.
        settings: The arguments of its training.
        embedding: If the steps act on fewer qubits than the data's, or on purifications, what takes
            their output to a sample.
        quality: How far its samples are from its data, before any embedding; None if that was not checked.
    """

    num_qubits: int
    angles: FloatArray
    history: list[list[float]] = field(default_factory=list)
    settings: Mapping[str, Any] = field(default_factory=dict)
    embedding: Embedding | None = None
    quality: Quality | None = None

    @property
    def ansatz(self) -> Ansatz:
        """The circuit of one step."""
        return Ansatz(self.angles.shape[2], self.angles.shape[1])

    @property
    def denoised_qubits(self) -> int:
        """The number of qubits that hold a state from step to step."""
        return self.num_qubits if self.embedding is None else self.embedding.num_qubits

    @property
    def ancillas(self) -> int:
        """The number of qubits that each step measures."""
        return self.ansatz.num_qubits - self.denoised_qubits

    def kraus(self, step: int) -> ComplexArray:
        """Give one step's Kraus operators.

        Args:
            step: Its index, from 0 for the one that meets the noise.

        Returns:
            An operator on `denoised_qubits` for each outcome of the ancillas.
        """
        d = 2**self.denoised_qubits
        return self.ansatz.columns(self.angles[step], d).reshape(-1, d, d)

    def denoise(self, states: ComplexArray, step: int, rng: np.random.Generator) -> ComplexArray:
        """Apply one step, and draw each state's outcome by its Born weight.

        Args:
            states: State vectors of `denoised_qubits`, one a row.
            step: The step's index.
            rng: A NumPy Generator for the outcomes.

        Returns:
            The states that are left, one a row.
        """
        branches = states @ self.kraus(step).swapaxes(1, 2)
        chances = np.einsum("bni,bni->bn", branches.view(float), branches.view(float))
        outcomes = (chances.cumsum(0)[:-1] < rng.random(len(states))).sum(0)
        index = np.arange(len(states))
        return branches[outcomes, index] / np.sqrt(chances[outcomes, index, None])

    def trajectory(
        self, size: int | None = None, rng: Seed = None, *, every: int = 1
    ) -> list[Ensemble]:
        """Follow Haar noise through the steps.

        Args:
            size: The number of states. Without it, they are those that the model was trained on.
            rng: A seed or a NumPy Generator, for a given `size`.
            every: Keep only one stage in this many, counted back from the last.

        Returns:
            The noise, and what it has become after each step that is kept.

        Raises:
            ValueError: If `size` or `every` is no positive whole number.
        """
        if size is None:
            size = self.settings["size"]
            rng = self.settings["seed"]
        rng = generator(rng)
        states = haar(size, self.denoised_qubits, rng).states
        as_ensemble = Ensemble if self.embedding is None else self.embedding.ensemble
        stages = [as_ensemble(states)]
        for step in range(len(self.angles)):
            states = self.denoise(states, step, rng)
            steps_left = len(self.angles) - 1 - step
            if steps_left % whole("every", every) == 0:
                stages.append(as_ensemble(states))
        return stages

    def sample(self, size: int, rng: Seed = None) -> Ensemble:
        """Generate states from fresh Haar noise.

        Args:
            size: The number of states.
            rng: A seed or a NumPy Generator.

        Returns:
            The states, with equal weights.

        Raises:
            ValueError: If `size` is no positive whole number.
        """
        return self.trajectory(size, rng, every=len(self.angles))[-1]

    def to_circuit(self, *, noise: bool = False) -> QuantumCircuit:
        """Build the dynamic circuit.

        Args:
            noise: Whether to begin by making the denoised qubits maximally mixed, which is Haar noise
                on average.

        Returns:
            A circuit whose lowest qubits take the noise state, and end as the sample.
        """
        data = QuantumRegister(self.num_qubits, "data")
        ancillas = QuantumRegister(self.ancillas, "ancilla")
        bits = ClassicalRegister(len(self.angles) * self.ancillas, "outcomes")
        circuit = QuantumCircuit(data, ancillas, bits, name="quddpm")
        denoised = data[: self.denoised_qubits]
        if self.embedding is not None:
            if purifying := self.embedding.circuit.num_qubits - self.num_qubits:
                circuit.add_register(QuantumRegister(purifying, "environment"))
            # These are the isometry's qubits.
            wires = [qubit for qubit in circuit.qubits if qubit not in ancillas]
            denoised = wires[: self.denoised_qubits]
            for qubit in data[self.denoised_qubits :]:
                circuit.reset(qubit)
        if noise:
            for qubit in denoised:
                circuit.h(ancillas[0])
                circuit.cx(ancillas[0], qubit)
                circuit.reset(ancillas[0])
        for step, angles in enumerate(self.angles):
            circuit.compose(self.ansatz.circuit(angles), [*denoised, *ancillas], inplace=True)
            circuit.measure(ancillas, bits[step * self.ancillas : (step + 1) * self.ancillas])
            circuit.reset(ancillas)
        if self.embedding is not None:
            circuit.compose(self.embedding.circuit, wires, inplace=True)
        return circuit

    @runs_circuits
    def measure(self, shots: int = 1024, **run: Unpack[RunOptions]) -> Call[BitArray]:
        """Run the dynamic circuit, and measure its samples in the Z basis.

        Args:
            shots: The number of samples.
            **run: The keywords below.

        Returns:
            Each sample's bits.

        Raises:
            BackendError: If the device has no reset, or cannot run the circuit.
        """
        circuit = self.to_circuit(noise=True)
        result = ClassicalRegister(self.num_qubits, "result")
        circuit.add_register(result)
        circuit.measure(circuit.qregs[0], result)
        return call_of(measure_circuit, (circuit, shots), run)

    @runs_circuits
    def estimate_mmd(
        self,
        data: Ensemble,
        k: int = 1,
        shots: int = 10_000,
        *,
        size: int = 1000,
        access: str = "chosen",
        error: float | None = None,
        max_k: int | None = None,
        diagonal: bool = True,
        groups: Any = None,
        method: str = "auto",
        **run: Unpack[SwapOptions],
    ) -> Call[Estimate[Any]]:
        """Compare the model with data by SWAP tests.

        For k = 1 the dynamic circuit itself is tested; on a noisy device, the interval includes a
        bound on what its correction leaves. Its states never repeat, so for higher k, states are
        sampled in simulation and prepared again.

        Args:
            data: The ensemble to compare with.
            k: The order of MMD-k.
            shots: The whole budget.
            size: The number of states to sample, for k above 1.
            access: How pairs are met, as for `qswap.estimate_mmd`.
            error: Stop early, once the 95% interval lies within this of the value.
            max_k: Give each pair enough shots for later analysis up to this k.
            diagonal: False leaves out each state's overlap with itself, as suits samples.
            groups: For random pairs, a radius of balls whose states count as one.
            method: "auto", "u-statistic" or "references", as for `qswap.estimate_mmd`.
            **run: The keywords below.

        Returns:
            The estimate.

        Raises:
            ValueError: If the dimensions differ, or the shots are too few.
            BackendError: If the device has no reset, or cannot run the circuits.
        """
        notes: tuple[str, ...] = ()
        if k == 1:
            states = ensemble_of(Dynamic(self.to_circuit(noise=True), self.num_qubits))
        else:
            # A fixed seed lets the same call find its stored run.
            states = self.sample(size, 0 if run.get("rng") is None else run["rng"])
            notes = (
                f"The dynamic circuit serves k = 1 only, so this tests {size:,} of the model's "
                "simulated states, prepared again. The error bar is for those states.",
            )
        keywords = {
            "error": error,
            "max_k": max_k,
            "diagonal": diagonal,
            "groups": groups,
            "method": method,
            **run,
        }
        call = call_of(estimate_mmd, (states, data, k, shots, access), keywords)
        return Call(replace(call.task, notes=notes), call.options)

    def __repr__(self) -> str:
        steps, layers = self.angles.shape[:2]
        loss = f", final loss {self.history[-1][-1]:.2g}" if self.history else ""
        if self.quality is not None:
            verdict = "" if self.quality.ok else "FAILED: "
            loss += f"; {verdict}{self.quality}"
        within = "" if self.embedding is None else f", denoised on {self.denoised_qubits}"
        return (
            f"<QuDDPM of {self.num_qubits} qubit(s){within}: {steps} steps of {layers} layers with "
            f"{self.ancillas} ancilla(s){loss}>"
        )

    def save(self, path: storage.PathLike) -> None:
        """Write the model, for `quddpm.load`.

        Args:
            path: The .npz file.

        Raises:
            OSError: If it cannot be written.
        """
        write_model(self, path, _KIND)


def load(path: storage.PathLike) -> Model:
    """Read what `Model.save` wrote.

    Args:
        path: The .npz file.

    Returns:
        The model.

    Raises:
        ValueError: If the file is damaged, or holds something else.
    """
    return read_model(path, _KIND)


def write_model(model: Model, path: storage.PathLike, kind: str) -> None:
    """Write a model, or a checkpoint of one."""
    facts = {
        "num_qubits": model.num_qubits,
        "settings": dict(model.settings),
        "quality": model.quality,
    }
    arrays = {
        "lengths": [len(losses) for losses in model.history],
        "history": [loss for losses in model.history for loss in losses],
        "angles": model.angles,
    }
    if model.embedding is not None:
        arrays["embedding"] = model.embedding.images
    storage.save(path, kind, facts, arrays)


def read_model(path: storage.PathLike, kind: str, remedy: str = "") -> Model:
    """Invert `write_model`. The error for a damaged file ends with `remedy`."""
    with storage.load(path, kind, remedy) as (facts, arrays):
        steps = np.split(arrays["history"], np.cumsum(arrays["lengths"], dtype=int))[:-1]
        history = [losses.tolist() for losses in steps]
        embedding = Embedding(arrays["embedding"]) if "embedding" in arrays else None
        quality = Quality(*facts["quality"]) if facts.get("quality") else None
        return Model(
            facts["num_qubits"], arrays["angles"], history, facts["settings"], embedding, quality
        )
