"""The correction of device noise."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers import reference
from helpers.devices import noise
from helpers.inputs import of_mixed_depth
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties
from qiskit_aer import AerSimulator
from scipy import stats

import qswap as qs
from qswap.analysis.noise import Response
from qswap.analysis.powers import overlap_power
from qswap.schemes.batch import Role

TESTS = ["cswap", "bell"]


KNOWN = {Role.IDENTICAL: 1, Role.BASIS: 1, Role.HALF: 1 / 2}


@pytest.mark.parametrize(
    ("a", "b", "twirl", "circuits", "held_out"),
    [
        (of_mixed_depth(4, [1, 3], 0), reference.random_ensemble(2, 4, 1, rank=2), True, 6, 3),
        (of_mixed_depth(4, [2], 0), of_mixed_depth(3, [2], 1), False, 1, 4),
        (qs.ensembles.haar(3, 2, 0), qs.ensembles.basis(2), True, 1, 1),
    ],
)
def test_known_pairs_have_their_overlaps(a, b, twirl, circuits, held_out):
    sweeps = qs.prepare(qs.estimate_mmd, a, b, shots=10_000, twirl=twirl, rng=0).batch.sweeps
    calibrated = [sweep for sweep in sweeps if Role.DATA in sweep.rows.roles]
    assert len(calibrated) == circuits
    for sweep in calibrated:
        known = sweep.rows.take(sweep.rows.roles != Role.DATA)
        assert len(set(known.roles)) == 2 + held_out
        circuit = sweep.circuit.remove_final_measurements(inplace=False)
        states = qs.Ensemble.from_template(circuit, known.values).states
        means = 2 * (abs(states[:, ::2]) ** 2).sum(1) - 1
        if twirl:
            means *= np.where(known.flips[:, 0], -1, 1)
        np.testing.assert_allclose(means, [KNOWN.get(role, 0) for role in known.roles], atol=1e-9)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_corrected_powers_are_unbiased(k):
    zeros = np.arange(13)
    response = replace(Response.ideal(13), gain=np.full(13, 0.7), offset=np.full(13, 0.1))
    chances = stats.binom.pmf(zeros, 12, (1 + 0.7 * 0.6 + 0.1) / 2)
    powers = response.power(partial(overlap_power, np.full(13, 12), zeros), k)
    assert chances @ powers == pytest.approx(0.6**k)


@pytest.mark.parametrize("gate", ["cx", "cz"])
def test_a_noise_model_is_felt_and_corrected(gate, tmp_path):
    a, b = qs.ensembles.cluster(6, rng=0), qs.ensembles.circular(5, rng=1)
    estimate = qs.estimate_mmd(a, b, 2, 100_000, backend=noise(0.03, (0, 0), gate), rng=2)
    assert reference.agrees(estimate, qs.mmd(a, b, 2)) and estimate.shots <= 100_000
    assert estimate.data.calibration.identical.means < 0.9 and estimate.raw != estimate.value
    estimate.data.save(tmp_path / "t.npz")
    assert qs.load_tallies(tmp_path / "t.npz").mmd(2).interval() == estimate.interval()
    with pytest.raises(ValueError, match="changed between"):
        estimate.data + qs.estimate_mmd(a, b, 2, 20_000, backend=noise(0.1), rng=3).data


@pytest.mark.parametrize("twirl", [True, False])
@pytest.mark.acceptance
def test_the_bell_test_undoes_each_pairs_errors_and_keeps_the_raw_shots(twirl):
    # Product states that are opposite on one qubit or on both: no one line corrects them all.
    circuits = [QuantumCircuit(2) for _ in range(4)]
    for index, circuit in enumerate(circuits):
        circuit.rx(np.pi * (index % 2), 0)
        circuit.rx(np.pi * (index // 2), 1)
    a = qs.Ensemble.from_circuits(circuits)
    backend = GenericBackendV2(4, noise_info=False, seed=0)
    for qubit, error in enumerate((0.01, 0.08, 0.1, 0.03)):
        backend.target.update_instruction_properties(
            "measure", (qubit,), InstructionProperties(error=error)
        )
    run = {"backend": AerSimulator.from_backend(backend), "test": "bell", "twirl": twirl, "rng": 0}
    estimate = qs.estimate_overlaps(a, a, 64_000, **run)
    # The bound is five times the shot noise of a gain of 0.6, and below what one line would leave.
    assert abs(estimate.value - np.eye(4)).max() < 5 / 0.6 / 64_000**0.5
    raw = estimate.raw
    assert np.ptp(raw[~np.eye(4, dtype=bool)]) > 0.07
    assert raw[1, 2] == pytest.approx(1 - 2 * estimate.data.bitstrings(1, 2).array.mean())
    assert estimate.shots <= 1.5 * 16 * 64_000


@pytest.mark.acceptance
def test_a_target_error_on_noisy_devices():
    a, b = of_mixed_depth(4, [1, 2, 3], 0), qs.ensembles.haar(3, 2, rng=1)
    run = {"shots": 10**7, "test": "bell", "rng": 0}
    assert qs.estimate_mmd(a, b, error=0.2, backend=noise(0.002, (0, 0)), **run).error() <= 0.2
    # Noise in the preparation of mixed states has a bound, which no shots shrink.
    mixed = reference.random_ensemble(2, 2, 0, rank=2)
    hopeless = qs.estimate_frame_potential(mixed, error=0.005, backend=noise(0.1), **run)
    assert hopeless.shots < 10**6 and "at any budget" in repr(hopeless)


def test_a_useless_device_gives_an_error_and_keeps_the_shots():
    a = qs.ensembles.haar(2, rng=0)
    with pytest.raises(qs.NoiseError, match="cannot tell identical") as stop:
        qs.estimate_mmd(a, a, 2, 5000, backend=noise(0.6), rng=0)
    assert stop.value.data.uncorrected().mmd(2).shots > 4000
    assert not qs.check_backend(backend=noise(0.6), rng=0).ok
    as_made = qs.estimate_mmd(a, a, shots=2000, backend=noise(0.6), mitigate=False)
    assert "the value for what the device made" in repr(as_made)
    with pytest.raises(ValueError, match="calibration shots"):
        qs.estimate_mmd(a, a, 2, 100, backend=noise())


@pytest.mark.acceptance
def test_many_skeletons_share_one_calibration():
    a = of_mixed_depth(12, range(1, 13), 0)
    estimate = qs.estimate_mmd(a, a, 2, 5000, backend=noise(), test="bell", rng=0)
    assert len(estimate.data.calibration.identical) == 1 and reference.agrees(estimate, 0)


CASES = {
    "amplitudes": lambda s, size=6: (
        qs.ensembles.cluster(size, 2, s, scale=0.2),
        qs.ensembles.haar(size, 2, s + 1),
    ),
    "circuits": lambda s, size=6: (
        of_mixed_depth(size, [1, 8], s),
        of_mixed_depth(size, [2, 8], s + 1),
    ),
}


@pytest.mark.acceptance
@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("case", CASES)
def test_correction_on_torino(test, case):
    a, b = CASES[case](10, 4)
    run = {"backend": "fake_torino", "test": test}
    estimate, truth = qs.estimate_overlaps(a, b, 400_000, rng=0, **run), qs.overlaps(a, b)
    errors = [abs(values - truth).mean() for values in (estimate.raw, estimate.value)]
    hits = []
    for seed in range(0, 20, 2):
        a, b = CASES[case](seed)
        data = qs.estimate_mmd(a, b, 3, 100_000, rng=seed, **run).data
        hits += [reference.coverage([data.mmd(k)], qs.mmd(a, b, k)) for k in (2, 3)]
    print(f"{test}, {case}: error {errors[0]:.4f} to {errors[1]:.4f}; covered {np.mean(hits):.0%}")
    assert errors[1] <= errors[0] / 5
    # A run's two orders err together, so each run counts once.
    assert reference.could_cover(np.mean(hits), runs=len(hits) // 2)
