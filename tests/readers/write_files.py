"""Has each tool write the files in `written/`. It needs the tools, and is no part of the tests.

    python tests/readers/write_files.py cirq pytket braket      # and: qiskit stim pennylane

Each result is of one of two circuits, whose outcomes in Qiskit's order are 001 and 111 ("short"), or
0000000001 and 1100000001 ("long"). Beside each program lies the tool's own state vector, with qubit 0
as the highest bit.
"""

import json
import sys
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("written")
WIDTHS = {"short": 3, "long": 10}
SHOTS = 24


def write(name, text):
    (FOLDER / name).write_text(text)


def program(name, text, state):
    write(f"{name}.qasm", text)
    np.save(FOLDER / f"{name}.npy", np.ravel(state))


def cirq():
    import cirq

    for name, n in WIDTHS.items():
        q = cirq.LineQubit.range(n)
        circuit = cirq.Circuit(cirq.X(q[0]), cirq.H(q[-2]), cirq.CX(q[-2], q[-1]))
        result = cirq.sample(circuit + cirq.measure(*q, key="m"), repetitions=SHOTS, seed=1)
        write(f"cirq-{name}.json", cirq.to_json(result))
    q = cirq.LineQubit.range(3)
    circuit = cirq.Circuit(
        cirq.H.on_each(q), cirq.T(q[1]), cirq.X(q[1]) ** -0.5, cirq.ISWAP(q[0], q[1]), cirq.CCZ(*q),
        cirq.PhasedXPowGate(phase_exponent=0.3, exponent=0.2)(q[0]), cirq.CZ(q[1], q[2]) ** 0.3,
    )  # fmt: skip
    for version in "2.0", "3.0":
        state = cirq.final_state_vector(circuit, dtype=complex)
        program(f"cirq-{version[0]}", circuit.to_qasm(version=version), state)


def pytket():
    from pytket import Circuit
    from pytket.backends.backendresult import BackendResult
    from pytket.qasm import circuit_to_qasm_str
    from pytket.utils import OutcomeArray

    for name, n in WIDTHS.items():
        rows = [[1, *[0] * (n - 3), shot % 2, shot % 2] for shot in range(SHOTS)]
        shots = OutcomeArray.from_readouts(rows)
        result = BackendResult(shots=shots) if n == 3 else BackendResult(counts=shots.counts())
        write(f"pytket-{name}.json", json.dumps(result.to_dict(), default=int))
        write(f"pytket-{name}.txt", str(result.get_counts()))
    start = Circuit(3).H(0).Ry(0.3, 1).Rx(0.7, 2).T(0).CX(0, 2)
    plain = (
        start.copy().XXPhase(0.2, 0, 1).YYPhase(0.4, 1, 2).CSX(2, 0).V(1).ISWAPMax(0, 1).ECR(1, 2)
    )
    program("pytket-qelib", circuit_to_qasm_str(plain), plain.get_statevector())
    native = start.ZZMax(0, 1).PhasedX(0.3, 0.2, 0).ZZPhase(0.3, 0, 2).TK2(0.1, 0.2, 0.3, 1, 2)
    program("pytket-hqslib", circuit_to_qasm_str(native, "hqslib1"), native.get_statevector())


def braket():
    from braket.circuits import Circuit
    from braket.default_simulator import StateVectorSimulator
    from braket.ir.openqasm import Program

    for name, n in WIDTHS.items():
        circuit = Circuit().i(range(n)).x(0).h(n - 2).cnot(n - 2, n - 1)
        source = Program(source=circuit.to_ir("OPENQASM").source)
        write(f"braket-{name}.json", StateVectorSimulator().run(source, shots=SHOTS).json())
    start = Circuit().h(0).ry(1, 0.4).rx(2, 1.1).t(0)
    usual = start.copy().cnot(0, 2).xx(0, 2, 0.1).yy(1, 2, 0.5).zz(0, 1, 0.9).v(0).vi(1).si(2).ti(0)
    usual.phaseshift(1, 0.3).cphaseshift(0, 1, 0.7).ccnot(0, 1, 2).cv(2, 0).x(2, control=0).gphase(
        0.1
    )
    native = start.gpi2(0, 0.2).gpi(1, 0.5).ms(0, 2, 0.3, 0.8, 1.0).prx(1, 0.4, 0.9).xy(0, 1, 0.6)
    native.pswap(1, 2, 0.8).iswap(0, 2).ecr(0, 1).cphaseshift00(0, 1, 0.3).cphaseshift01(1, 2, 0.9)
    native.cphaseshift10(2, 0, 1.4).u(0, 0.1, 0.7, 1.2)
    for name, circuit in ("usual", usual), ("native", native):
        program(f"braket-{name}", circuit.to_ir("OPENQASM").source, circuit.to_unitary()[:, 0])


def qiskit():
    from qiskit import QuantumCircuit, qasm2, qasm3, transpile
    from qiskit.primitives import StatevectorSampler
    from qiskit.quantum_info import Statevector, random_statevector
    from qiskit_aer import AerSimulator
    from qiskit_ibm_runtime import RuntimeEncoder
    from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2

    for name, n in WIDTHS.items():
        circuit = QuantumCircuit(n)
        circuit.x(0)
        circuit.h(n - 2)
        circuit.cx(n - 2, n - 1)
        circuit.measure_all()
        result = StatevectorSampler(seed=1).run([circuit], shots=SHOTS).result()
        write(f"ibm-{name}.json", json.dumps(result, cls=RuntimeEncoder))
        legacy = AerSimulator().run(circuit, shots=SHOTS, memory=n == 3).result()
        write(f"aer-{name}.json", json.dumps(legacy.to_dict(), default=str))
    circuit = QuantumCircuit(3)
    circuit.initialize(random_statevector(8, seed=1))
    circuit.ryy(0.4, 0, 2)
    state = Statevector(circuit).reverse_qargs().data
    program("qiskit-initialize", qasm2.dumps(circuit), state)
    circuit.measure_all()
    routed = transpile(circuit, FakeGuadalupeV2(), initial_layout=[0, 4, 3], seed_transpiler=1)
    program("qiskit-routed-2", qasm2.dumps(routed), state)
    program("qiskit-routed-3", qasm3.dumps(routed), state)


def stim():
    import stim

    for name, n in WIDTHS.items():
        circuit = stim.Circuit(
            f"X 0\nH {n - 2}\nCX {n - 2} {n - 1}\nM {' '.join(map(str, range(n)))}"
        )
        for kind in "01", "b8", "r8":
            path = FOLDER / f"stim-{name}.{kind}"
            circuit.compile_sampler(seed=1).sample_write(SHOTS, filepath=str(path), format=kind)


def pennylane():
    import pennylane as qml

    for name, angle in ("phase", 0.4), ("plain", None):

        @qml.qnode(qml.device("default.qubit", wires=3))
        def circuit(angle=angle):
            qml.Hadamard(0)
            qml.Rot(0.1, 0.5, 0.9, 1)
            qml.IsingXX(0.3, [1, 2])
            qml.adjoint(qml.S)(0)
            qml.CRY(0.8, [0, 2])
            if angle:
                qml.GlobalPhase(angle, wires=0)
                qml.SX(2)
            return qml.state()

        program(f"pennylane-{name}", qml.to_openqasm(circuit, rotations=False)(), circuit())


if __name__ == "__main__":
    for tool in sys.argv[1:]:
        globals()[tool]()
