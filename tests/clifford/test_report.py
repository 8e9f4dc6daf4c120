"""Reports on a device's shots: names, predictions, suspects, and their pictures."""

import json

import numpy as np
import pytest
from helpers.noisy_bits import ghz, noisy_code, noisy_shots, repetition_code
from qiskit import qasm2, transpile
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2

import qswap as qs
from qswap.clifford import Model, born_distribution, brickwork, report, sample


def couplers_of(circuit):
    steps = [step for step in circuit.data if len(step.qubits) == 2]
    return sorted({tuple(sorted(circuit.find_bit(q).index for q in s.qubits)) for s in steps})


def test_a_repetition_code_shows_its_detectors_by_name():
    circuit = repetition_code(3, 3)
    result = report(noisy_shots(circuit, 2000, 0, readout=0.01), circuit)
    expected = {f"round{r}[{i}] + round{r + 1}[{i}] = 0" for r in (0, 1) for i in (0, 1)}
    expected |= {f"data[{i}] + data[{i + 1}] + round2[{i}] = 0" for i in (0, 1)}
    assert {check.label for check in result.held} == expected
    assert {check.qubits for check in result.held} == {(1, 1), (3, 3), (0, 2, 1), (2, 4, 3)}


def test_the_share_of_error_free_shots():
    result = report(noisy_shots(ghz(10), 20_000, 0, readout=0.02), ghz(10))
    assert result.error_free.low < 0.98**10 < result.error_free.high < result.error_free.low + 0.012
    assert not result.suspects


def test_a_devices_figures_predict_each_bias_on_its_own_qubits():
    backend, layout = FakeGuadalupeV2(), [12, 13, 14, 11, 8]
    circuit = transpile(ghz(5).measure_all(inplace=False), backend, initial_layout=layout)
    result = report(sample(circuit, 8000, backend=backend, rng=0), circuit, backend=backend)
    assert {check.qubits for check in result.held} == {(12, 13), (13, 14), (14, 11), (11, 8)}
    for check in result.held:
        assert check.predicted == pytest.approx(check.bias, abs=0.025) and check.predicted < 0.97
    assert len(result.couplers) == 16


@pytest.mark.parametrize("qubits", [(7,), (3, 4)])
def test_a_bad_part_is_the_first_suspect(qubits):
    readout = np.where(np.arange(12) == 7, 0.05, 0.01) if qubits == (7,) else 0.01
    shots = noisy_shots(ghz(12), 20_000, 1, 0.01, readout, worse={qubits: 0.05})
    (suspect,) = report(shots, ghz(12)).suspects
    assert suspect.qubits == qubits and suspect.rate == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("name", ["repetition_code:memory", "surface_code:rotated_memory_z"])
def test_even_noise_in_resets_and_waits_makes_no_suspect(name):
    circuit = noisy_code(name, 3, 4, 0.003)
    assert not report(circuit.compile_sampler(seed=0).sample(20_000)[:, ::-1], circuit).suspects


def test_parts_that_cannot_be_told_apart_are_named_together():
    circuit = brickwork(12, 0)
    circuit.h(range(0, 12, 2))
    circuit.cx(range(0, 12, 2), range(1, 12, 2))
    readout = np.where(np.arange(12) == 4, 0.1, 0.01)
    suspect = report(noisy_shots(circuit, 20_000, 0, 0.005, readout), circuit).suspects[0]
    assert {suspect.qubits, *(part.qubits for part in suspect.alike)} >= {(4,), (5,)}


def test_a_bit_that_always_flips_has_no_upper_limit():
    readout = np.where(np.arange(8) == 3, 1, 0.01)
    suspect = report(noisy_shots(ghz(8), 5000, 0, 0.005, readout), ghz(8)).suspects[0]
    assert suspect.qubits == (3,) and suspect.interval[1] == 1


def test_pictures_name_the_checks_and_the_suspects():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    readout = np.where(np.arange(50) == 17, 0.5, 0.01)
    result = report(noisy_shots(ghz(50), 5000, 0, 0.005, readout), ghz(50))
    labels = [label.get_text() for label in qs.plot.checks(result).get_yticklabels()]
    assert len(labels) == 49 and set(labels[:2]) == {"x16 + x17 = 0", "x17 + x18 = 0"}
    assert "weakest of 49" in qs.plot.checks(result, pyplot.subplots()[1]).get_xlabel()
    listed = qs.plot.suspects(result).get_legend().get_texts()
    assert listed[0].get_text().startswith("1: the measurement of qubit 17")
    with pytest.raises(ValueError, match="names no qubits"):
        qs.plot.suspects(report({"00": 5}, born_distribution(ghz(2))))
    pyplot.close("all")


def test_the_command_reports_saves_and_draws(tmp_path, cli):
    circuit, shots = tmp_path / "ghz.qasm", tmp_path / "shots.npy"
    qasm2.dump(ghz(6), circuit)
    np.save(shots, noisy_shots(ghz(6), 5000, 0, 0.005, [0.01, 0.01, 0.1, 0.01, 0.01, 0.01]))
    files = ["--save-model", tmp_path / "model.npz", "--chip", tmp_path / "chip.png"]
    _, output, _ = cli("learn", shots, "--circuit", circuit, *files, "--json")
    record = json.loads(output)
    assert record["report"]["suspects"][0]["qubits"] == [2]
    assert Model.load(tmp_path / "model.npz").flips[0].bits == (2,)
    assert (tmp_path / "chip.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.acceptance
@pytest.mark.parametrize("name", ["GHZ 30", "GHZ 100", "repetition code"])
def test_a_part_that_is_five_times_worse_comes_first(name):
    circuit = repetition_code(9, 5) if name == "repetition code" else ghz(int(name[4:]))
    pairs, n = couplers_of(circuit), circuit.num_qubits
    first = covered = false = 0
    for seed in range(100, 160):
        rng = np.random.default_rng(seed)
        readout = 0.01 * rng.lognormal(0, 0.25, n)
        rates = {pair: 0.005 * rng.lognormal(0, 0.25) for pair in pairs}
        sound = noisy_shots(circuit, 20_000, seed + 1000, 0, readout, worse=rates)
        false += bool(report(sound, circuit).suspects)
        if seed % 2:
            qubits, truth = (int(rng.integers(n)),), 0.05
            readout[qubits] = truth
        else:
            qubits, truth = pairs[rng.integers(len(pairs))], 0.025
            rates[qubits] = truth
        shots = noisy_shots(circuit, 20_000, seed, 0, readout, worse=rates)
        for suspect in report(shots, circuit).suspects[:1]:
            first += suspect.qubits == qubits
            low, high = suspect.interval
            covered += suspect.qubits == qubits and low <= truth <= high
    print(f"{name}: first {first}, and covered {covered}, of 60; false suspects in {false}")
    assert first >= 54 and covered >= 54 and false <= 6


@pytest.mark.acceptance
def test_a_thousand_bits():
    shots = noisy_shots(ghz(1000), 20_000, 0, 0.002, 0.01, worse={(500, 501): 0.02})
    assert report(shots, ghz(1000)).suspects[0].qubits == (500, 501)
