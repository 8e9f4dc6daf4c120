"""Noisy shots of Clifford circuits from Stim and NumPy, with no code of qswap's."""

import numpy as np
import stim
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

NAMES = {"sx": "SQRT_X", "sxdg": "SQRT_X_DAG", "sdg": "S_DAG", "id": "I", "reset": "R"}


def ghz(n, order=None):
    """A chain of CXs, along some order of the qubits."""
    order = list(range(n) if order is None else order)
    circuit = QuantumCircuit(n)
    circuit.h(order[0])
    circuit.cx(order[:-1], order[1:])
    return circuit


def noisy_shots(circuit, shots, seed, couplers=0.0, readout=0.0, decay=0.0, worse=None):
    """Return a row for each shot, with bit 0 last.

    `couplers` is each two-qubit gate's chance of a Pauli, or `worse` that of some pairs. `readout` and
    `decay` are one chance, or one for each qubit and for each bit.
    """
    if not circuit.num_clbits:
        circuit = circuit.measure_all(inplace=False)
    readout = np.broadcast_to(readout, circuit.num_qubits)
    lines, clbits = [], []
    for step in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in step.qubits]
        targets = " ".join(map(str, qubits))
        if step.name == "measure":
            lines.append(f"M({readout[qubits[0]]}) {targets}")
            clbits.append(circuit.find_bit(step.clbits[0]).index)
        elif step.name != "barrier":
            lines.append(f"{NAMES.get(step.name, step.name)} {targets}")
            if len(qubits) == 2:
                chance = (worse or {}).get(tuple(sorted(qubits)), couplers)
                lines.append(f"DEPOLARIZE2({chance}) {targets}")
    bits = stim.Circuit("\n".join(lines)).compile_sampler(seed=seed).sample(shots)
    bits = bits[:, np.argsort(clbits)]
    return (bits & (np.random.default_rng(seed).random(bits.shape) >= decay))[:, ::-1]


def repetition_code(distance, rounds):
    """Data on the even qubits, in |+>, so that the first round's parities are random."""
    data, syndromes = ClassicalRegister(distance, "data"), []
    circuit = QuantumCircuit(QuantumRegister(2 * distance - 1), data)
    ancillas = range(1, 2 * distance - 1, 2)
    circuit.h(range(0, 2 * distance, 2))
    for number in range(rounds):
        syndromes.append(ClassicalRegister(distance - 1, f"round{number}"))
        circuit.add_register(syndromes[-1])
        for step in -1, 1:
            circuit.cx([ancilla + step for ancilla in ancillas], ancillas)
        circuit.measure(ancillas, syndromes[-1])
        circuit.reset(ancillas)
    circuit.measure(range(0, 2 * distance, 2), data)
    return circuit


def noisy_code(name, distance, rounds, chance):
    """One of Stim's own codes, with the same chance of an error at every gate, reading, reset and wait."""
    return stim.Circuit.generated(
        name,
        distance=distance,
        rounds=rounds,
        after_clifford_depolarization=chance,
        before_measure_flip_probability=chance,
        after_reset_flip_probability=chance,
        before_round_data_depolarization=chance,
    )
