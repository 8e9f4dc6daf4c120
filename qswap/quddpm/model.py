"""A trained model: its states, its circuit, and its file. None of these needs JAX."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import ComplexArray, FloatArray, Seed, generator, whole
from qswap.analysis.estimate import Estimate
from qswap.ensembles import Ensemble, haar
from qswap.execution.single import measure_circuit
from qswap.swap.api import estimate_mmd
from qswap.swap.dynamic import Dynamic
from qswap.variational.ansatz import Ansatz


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Denoising steps, each of which applies the ansatz to the state and fresh ancillas, and measures those.

    Attributes:
        angles: of shape (steps, layers, qubits and then ancillas, 2), in the order that they run.
        history: for each step, the objective after each iteration.
        settings: the arguments of its training.
    """

    num_qubits: int
    angles: FloatArray
    history: list[list[float]] = field(default_factory=list)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def ansatz(self) -> Ansatz:
        """The circuit of one step."""
        return Ansatz(self.angles.shape[2], self.angles.shape[1])

    @property
    def ancillas(self) -> int:
        """The number of qubits that each step measures."""
        return self.ansatz.num_qubits - self.num_qubits

    def kraus(self, step: int) -> ComplexArray:
        """Return a step's operator for each outcome of its ancillas."""
        d = 2**self.num_qubits
        return self.ansatz.columns(self.angles[step], d).reshape(-1, d, d)

    def denoise(self, states: ComplexArray, step: int, rng: np.random.Generator) -> ComplexArray:
        """Apply one step to state vectors, and draw each one's outcome."""
        branches, index = states @ self.kraus(step).swapaxes(1, 2), np.arange(len(states))
        chances = np.einsum("bni,bni->bn", branches.view(float), branches.view(float))
        picks = (chances.cumsum(0)[:-1] < rng.random(len(states))).sum(0)
        return branches[picks, index] / np.sqrt(chances[picks, index, None])

    def trajectory(
        self, size: int | None = None, rng: Seed = None, *, every: int = 1
    ) -> list[Ensemble]:
        """Return Haar noise, and what it has become after `every` steps, up to the last.

        Without a `size`, these are the states that the model was trained on.
        """
        if size is None:
            size, rng = self.settings["size"], self.settings["seed"]
        rng, steps = generator(rng), len(self.angles)
        stages = [haar(size, self.num_qubits, rng)]
        states = stages[0].states
        for step in range(steps):
            states = self.denoise(states, step, rng)
            if (steps - 1 - step) % whole("every", every) == 0:
                stages.append(Ensemble(states))
        return stages

    def sample(self, size: int, rng: Seed = None) -> Ensemble:
        """Generate states from fresh Haar noise."""
        return self.trajectory(size, rng, every=len(self.angles))[-1]

    def to_circuit(self, *, noise: bool = False) -> QuantumCircuit:
        """Return the dynamic circuit. Its lowest qubits take the noise state, and end as the sample.

        Args:
            noise: begin by making those qubits maximally mixed, which is Haar noise on average.
        """
        data, ancillas = (
            QuantumRegister(self.num_qubits, "data"),
            QuantumRegister(self.ancillas, "ancilla"),
        )
        bits = ClassicalRegister(len(self.angles) * self.ancillas, "outcomes")
        circuit = QuantumCircuit(data, ancillas, bits, name="quddpm")
        for qubit in data if noise else ():
            circuit.h(ancillas[0])
            circuit.cx(ancillas[0], qubit)
            circuit.reset(ancillas[0])
        for step, angles in enumerate(self.angles):
            circuit.compose(self.ansatz.circuit(angles), inplace=True)
            circuit.measure(ancillas, bits[step * self.ancillas : (step + 1) * self.ancillas])
            circuit.reset(ancillas)
        return circuit

    def measure(self, shots: int = 1024, **run: Any) -> BitArray:
        """Run the dynamic circuit on a backend, and return its samples' bits in the Z basis."""
        circuit = self.to_circuit(noise=True)
        circuit.add_register(result := ClassicalRegister(self.num_qubits, "result"))
        circuit.measure(circuit.qregs[0], result)
        return measure_circuit(circuit, shots, **run)

    def estimate_mmd(
        self, data: Ensemble, k: int = 1, shots: int = 10_000, *, size: int = 1000, **run: Any
    ) -> Estimate[Any]:
        """Compare the model with data by SWAP tests.

        For k = 1 the dynamic circuit itself is tested. Its states never repeat, so for higher k,
        `size` states are sampled in simulation and prepared again.
        """
        if k == 1:
            return estimate_mmd(
                Dynamic(self.to_circuit(noise=True), self.num_qubits), data, 1, shots, **run
            )
        # A fixed seed lets the same call find its stored run.
        states = self.sample(size, 0 if run.get("rng") is None else run["rng"])
        estimate = estimate_mmd(states, data, k, shots, **run)
        note = (
            f"The dynamic circuit serves k = 1 only, so this tests {size:,} of the model's simulated "
            "states, prepared again. The error bar is for those states."
        )
        return replace(estimate, notes=(*estimate.notes, note))

    def __repr__(self) -> str:
        steps, layers = self.angles.shape[:2]
        loss = f", final loss {self.history[-1][-1]:.2g}" if self.history else ""
        return (
            f"<QuDDPM of {self.num_qubits} qubit(s): {steps} steps of {layers} layers with "
            f"{self.ancillas} ancilla(s){loss}>"
        )

    def save(self, path: storage.PathLike, *, kind: str = "QuDDPM") -> None:
        """Write the model to an .npz file."""
        facts = {"num_qubits": self.num_qubits, "settings": dict(self.settings)}
        arrays = {
            "lengths": [len(each) for each in self.history],
            "history": [x for each in self.history for x in each],
        }
        storage.save(path, kind, facts, arrays | {"angles": self.angles})


def load(path: storage.PathLike, *, kind: str = "QuDDPM", remedy: str = "") -> Model:
    """Read what `Model.save` wrote. The error for a damaged file ends with `remedy`."""
    with storage.load(path, kind, remedy) as (facts, arrays):
        parts = np.split(arrays["history"], np.cumsum(arrays["lengths"], dtype=int))[:-1]
        return Model(
            facts["num_qubits"], arrays["angles"], [p.tolist() for p in parts], facts["settings"]
        )
