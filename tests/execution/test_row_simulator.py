"""All rows of a fake device at once: the chances are Aer's, and the shots follow them."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.chips import sweep_of
from qiskit import QuantumCircuit
from qiskit.circuit import Delay, Measure, Parameter, ParameterVector, Reset
from qiskit.circuit.library import CXGate, IGate, RZGate, SXGate, XGate
from qiskit.primitives import BitArray
from qiskit.providers import QubitProperties
from qiskit.transpiler import InstructionProperties, Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime import Sampler
from scipy import stats

import qswap as qs
from qswap._internal.bits import to_columns
from qswap.execution.channels import Channels
from qswap.execution.connect import connect
from qswap.execution.device import Job
from qswap.execution.fusing import can_fuse, fused
from qswap.execution.ibm_local import FakeIbmDevice, fake_backend
from qswap.execution.row_simulator import chances
from qswap.hardware.scheduling import with_delays
from qswap.schemes.batch import STABILIZER, Batch

# Aer drops the Kraus operators of a channel whose weights are below 1e-8.
TOLERANCE = 1e-7
fake = cache(fake_backend)


def aers_chances(circuit, values, target):
    """Each row's chances by Aer's density matrix, and then its model's readout errors."""
    used = {circuit.find_bit(qubit).index for step in circuit.data for qubit in step.qubits}
    # The noise of a whole chip takes Aer many seconds to build and to load.
    part = Target(num_qubits=target.num_qubits, qubit_properties=target.qubit_properties)
    for name in circuit.count_ops():
        own = {qubits: each for qubits, each in target[name].items() if used.issuperset(qubits)}
        part.add_instruction(target.operation_from_name(name), own)
    names = list(target.operation_names)
    backend = SimpleNamespace(version=2, target=part, dt=target.dt, operation_names=names)
    model = NoiseModel.from_backend(backend)
    unread = circuit.copy_empty_like()
    read = {}
    for step in circuit.data:
        if step.name == "measure":
            read[circuit.find_bit(step.clbits[0]).index] = circuit.find_bit(step.qubits[0]).index
        else:
            unread.append(step)
    qubits = [read[clbit] for clbit in sorted(read)]
    unread.save_probabilities(qubits)
    simulator = AerSimulator(method="density_matrix", noise_model=model)
    result = simulator.run([unread.assign_parameters(row) for row in values], shots=1).result()
    confusion = np.ones((1, 1))
    for qubit in qubits:
        error = model._local_readout_errors.get((qubit,))
        confusion = np.kron(np.eye(2) if error is None else error.probabilities, confusion)
    return np.array([result.data(row)["probabilities"] for row in range(len(values))]) @ confusion


def assert_chances_are_aers(circuit, target, values=None):
    if values is None:
        values = np.random.default_rng(0).uniform(-7, 7, (3, circuit.num_parameters))
    assert can_fuse(circuit, 9)
    found = chances(fused(circuit, Channels(target)), values)
    np.testing.assert_allclose(found, aers_chances(circuit, values, target), rtol=0, atol=TOLERANCE)


def random_circuit(target, gate, pairs, seed):
    """Gates, waits and resets in a random order. One qubit and some classical bits go unread."""
    rng = np.random.default_rng(seed)
    qubits = sorted({qubit for pair in pairs for qubit in pair})
    circuit = QuantumCircuit(target.num_qubits, 11)
    angles = ParameterVector("angle", 12)
    for _ in range(8):
        for qubit in qubits:
            first, second = (angles[index] for index in rng.choice(len(angles), 2, replace=False))
            choices = [first, first + np.pi, 2 * first - second / 3 + 1, 0.7]
            for _ in range(rng.integers(3)):
                circuit.sx(qubit)
                circuit.rz(choices[rng.integers(len(choices))], qubit)
            extras = [XGate(), IGate(), Delay(1600), Delay(2, "us"), Reset()]
            circuit.append(extras[rng.choice(5, p=[0.3, 0.2, 0.25, 0.2, 0.05])], [qubit])
        circuit.append(target.operation_from_name(gate), pairs[rng.integers(len(pairs))])
    for qubit, clbit in zip(rng.permutation(qubits)[1:], rng.permutation(11), strict=False):
        circuit.sx(qubit)
        circuit.measure(qubit, clbit)
    return with_delays(circuit, target)


def joined_pairs(target, gate, first, width):
    """The couplers among some qubits that are joined to a first coupler."""
    qubits = set(first)
    while len(qubits) < width:
        qubits.update(next(pair for pair in target[gate] if len(qubits.intersection(pair)) == 1))
    return [pair for pair in target[gate] if qubits.issuperset(pair)]


@pytest.mark.parametrize(
    ("name", "gate"), [("fake_fez", "cz"), ("fake_manila", "cx"), ("fake_sherbrooke", "ecr")]
)
@pytest.mark.parametrize("width", [2, 3, 5])
def test_the_chances_of_random_circuits_are_aers(name, gate, width):
    target = fake(name).target
    pairs = joined_pairs(target, gate, min(target[gate]), width)
    assert_chances_are_aers(random_circuit(target, gate, pairs, seed=width), target)


@pytest.mark.parametrize(("name", "gate"), [("fake_fez", "cz"), ("fake_sherbrooke", "ecr")])
def test_the_chances_across_a_dead_coupler_are_aers(name, gate):
    target = fake(name).target
    dead = next(pair for pair, figures in target[gate].items() if figures.error == 1)
    assert_chances_are_aers(random_circuit(target, gate, [dead], seed=1), target)


@pytest.mark.parametrize(
    ("t1", "t2"), [(2e-5, 9e-5), (2e-5, 3e-5), (2e-5, None), (None, 2e-5), (None, None)]
)
@pytest.mark.parametrize(
    ("duration", "error"), [(4e-7, 0.05), (4e-7, 1e-5), (4e-7, None), (None, 0.05), (4e-7, 0.7)]
)
def test_the_chances_under_odd_or_missing_figures_are_aers(t1, t2, duration, error):
    lifetimes = [QubitProperties(t1, t2), QubitProperties(5e-5, 1e-5), QubitProperties(t1, t2)]
    target = Target(num_qubits=3, dt=1e-9, qubit_properties=lifetimes)
    figures = InstructionProperties(duration, error)
    for operation in SXGate(), XGate(), IGate(), RZGate(Parameter("t")), Reset():
        target.add_instruction(operation, {(0,): figures, (1,): None, (2,): None})
    target.add_instruction(CXGate(), {(0, 1): figures, (2, 1): None})
    target.add_instruction(Delay(Parameter("t")), {(qubit,): None for qubit in range(3)})
    lopsided = InstructionProperties(1e-6, 0.06)
    lopsided.prob_meas1_prep0 = 0.02
    lopsided.prob_meas0_prep1 = 0.1
    even = InstructionProperties(1e-6, 0.03)
    target.add_instruction(Measure(), {(0,): lopsided, (1,): even, (2,): None})
    for seed in range(2):
        assert_chances_are_aers(random_circuit(target, "cx", [(0, 1), (2, 1)], seed), target)


@pytest.mark.parametrize("name", ["fake_fez", "fake_sherbrooke"])
@pytest.mark.parametrize("test", ["cswap", "bell"])
@pytest.mark.parametrize("twirl", [True, False])
def test_an_estimate_takes_few_jobs_without_aer_and_has_its_chances(name, test, twirl, monkeypatch):
    jobs = []
    run = FakeIbmDevice.run
    states = qs.ensembles.haar(12, 2, rng=0)
    with monkeypatch.context() as patch:
        patch.setattr(FakeIbmDevice, "run", lambda self, job: jobs.append(job) or run(self, job))
        patch.setattr(AerSimulator, "run", None)
        options = {"test": test, "twirl": twirl, "rng": 0}
        qs.estimate_overlaps(states, states, shots_per_pair=1000, backend=fake(name), **options)
    assert len(jobs) <= 2
    sweep = jobs[0].sweeps[0]
    target = fake(name).target
    assert_chances_are_aers(with_delays(sweep.circuit, target), target, sweep.rows.values[:3])


def coins(qubits=(0, 1, 2), clbits=(9, 0, 4)):
    """Three qubits that no gate joins. The first has an angle, and the others are nearly fair."""
    circuit = QuantumCircuit(5, 10)
    circuit.sx(qubits)
    circuit.rz(Parameter("angle"), qubits[0])
    circuit.sx(qubits[0])
    circuit.measure(qubits, clbits)
    return circuit


def test_the_shots_of_each_sweep_and_row_follow_aers_chances():
    device = connect("fake_manila")
    target = device.machine.target
    values = np.array([[0.3], [1.5], [2.6]])
    circuits = [coins(), coins((4, 2, 3))]
    shots = 60_000
    (bits,) = device.run(Job(tuple(sweep_of(each, values) for each in circuits), shots, seed=0))
    columns = to_columns(bits)
    assert not np.delete(columns, [0, 4, 9], axis=1).any()
    outcomes = (columns[:, [0, 4, 9]] @ [1, 2, 4]).reshape(-1, shots)
    expected = np.concatenate([aers_chances(each, values, target) for each in circuits])
    for row, own in zip(outcomes, expected, strict=True):
        assert stats.chisquare(np.bincount(row, minlength=8), shots * own / own.sum()).pvalue > 1e-3


@pytest.mark.parametrize(("rows", "shots"), [(20_000, 1), (2000, 10), (4, 5000)])
def test_a_seed_fixes_the_shots_and_no_two_rows_share_them(rows, shots):
    device = connect("fake_manila")
    sweeps = (sweep_of(coins(), np.ones((rows, 1))),) * 2
    first, again, other = (
        to_columns(device.run(Job(sweeps, shots, seed))[0])[:, 0].reshape(2, rows, shots)
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    for one, two in (first, other), (first[0], first[1]), (first[:, 1:], first[:, :-1]):
        assert abs((one == two).mean() - 0.5) < 0.015


def test_a_circuit_without_parameters_runs_once_for_each_row():
    circuit = coins().assign_parameters([0.0])
    (bits,) = connect("fake_manila").run(Job((sweep_of(circuit, np.zeros((3, 0))),), 100, seed=0))
    assert isinstance(bits, BitArray)
    assert bits.num_shots == 300
    assert to_columns(bits)[:, 9].mean() > 0.9


def test_only_static_narrow_circuits_with_linear_angles_are_fused():
    assert can_fuse(coins(), 3)
    assert not can_fuse(coins(), 2)
    assert not can_fuse(coins(clbits=(0, 0, 1)), 9)
    reused, squared, foreign, branching = (coins() for _ in range(4))
    reused.x(0)
    angle = Parameter("other")
    squared.rz(angle * angle, 3)
    foreign.rx(0.1, 3)
    with branching.if_test((0, 1)):
        branching.x(3)
    assert not any(can_fuse(circuit, 9) for circuit in (reused, squared, foreign, branching))


@pytest.mark.parametrize("choice", ["noise", "method", "stabilizer"])
def test_a_chosen_noise_or_method_stays_on_aer(choice, monkeypatch):
    backend = fake_backend("fake_manila")
    if choice == "noise":
        backend.set_options(noise_model=NoiseModel.from_backend(backend))
    if choice == "method":
        backend.set_options(method="statevector")
    fields = {"method": STABILIZER} if choice == "stabilizer" else {}
    calls = []
    run = AerSimulator.run
    monkeypatch.setattr(AerSimulator, "run", lambda *a, **k: calls.append(1) or run(*a, **k))
    connect(backend).run(Job((sweep_of(coins(), **fields),), 10, seed=0))
    assert calls


def test_ibms_sampler_on_a_fake_device_keeps_to_aers_limits():
    backend = fake_backend("fake_manila")
    batch = Batch(None, (sweep_of(coins()),))
    assert connect(backend).limits(batch).rows > 100_000
    assert connect(Sampler(backend)).limits(batch).rows <= 2000
