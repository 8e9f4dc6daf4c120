"""The correction of device noise."""

import numpy as np
import pytest
from helpers import reference
from helpers.devices import noise
from helpers.inputs import of_mixed_depth
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties
from scipy import stats

import qswap as qs
from qswap.analysis.noise import Response
from qswap.schemes.batch import Role

TESTS = ["cswap", "bell"]


def test_calibration_pairs_are_identical_and_orthogonal():
    a, b = of_mixed_depth(4, [1, 3], 0), reference.random_ensemble(2, 4, 1, rank=2)
    sweeps = qs.prepare(qs.estimate_mmd, a, b, shots=10_000, rng=0).batch.sweeps
    calibrated = [sweep for sweep in sweeps if Role.DATA in sweep.rows.roles]
    assert len(calibrated) == 6
    for sweep in calibrated:
        circuit = sweep.circuit.remove_final_measurements(inplace=False)
        for role, overlap in ((Role.IDENTICAL, 1), (Role.ORTHOGONAL, 0)):
            values = sweep.rows.values[sweep.rows.roles == role]
            states = qs.Ensemble.from_template(circuit, values).states
            np.testing.assert_allclose((abs(states[:, ::2]) ** 2).sum(1), (1 + overlap) / 2)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_corrected_powers_are_unbiased(k):
    zeros, gain, offset = np.arange(13), np.array([0.7]), np.array([0.1])
    response = Response(np.zeros(13, int), gain, offset, np.zeros((2, 1)), np.zeros(1))
    chances = stats.binom.pmf(zeros, 12, (1 + 0.7 * 0.6 + 0.1) / 2)
    assert chances @ response.power(np.full(13, 12), zeros, k) == pytest.approx(0.6**k)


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


def test_readout_errors_of_the_bell_test_are_undone_and_the_raw_shots_kept():
    a, b = qs.ensembles.haar(4, 2, 0), qs.ensembles.haar(3, 2, 1)
    backend, truth = GenericBackendV2(4, noise_info=False, seed=0), qs.overlaps(a, b)
    for qubit, error in enumerate((0.01, 0.08, 0.1, 0.03)):
        backend.target.update_instruction_properties(
            "measure", (qubit,), InstructionProperties(error=error)
        )
    estimate = qs.estimate_overlaps(a, b, 50_000, backend=backend, test="bell", rng=0)
    assert (abs(estimate.value - truth) < reference.z_for(12) * estimate.stderr).all()
    assert estimate.raw[1, 2] == pytest.approx(1 - 2 * estimate.data.bitstrings(1, 2).array.mean())
    assert abs(estimate.raw - truth).max() > 0.05 and estimate.shots <= 1.5 * 12 * 50_000


def test_a_target_error_on_noisy_devices():
    a, b = of_mixed_depth(4, [1, 2, 3], 0), qs.ensembles.haar(3, 2, rng=1)
    run = {"shots": 10**7, "test": "bell", "rng": 0}
    assert qs.estimate_mmd(a, b, error=0.2, backend=noise(0.002, (0, 0)), **run).error() <= 0.2
    hopeless = qs.estimate_mmd(b, b, error=0.02, backend=noise(readout=(0.2, 0.2)), **run)
    assert hopeless.shots < 50_000 and "at any budget" in repr(hopeless)


def test_a_useless_device_gives_an_error_and_keeps_the_shots():
    a = qs.ensembles.haar(2, rng=0)
    with pytest.raises(qs.NoiseError, match="cannot tell identical") as stop:
        qs.estimate_mmd(a, a, 2, 5000, backend=noise(0.6), rng=0)
    assert stop.value.data.uncorrected().mmd(2).shots > 4000
    assert not qs.check_backend(backend=noise(0.6), rng=0).ok
    assert "not corrected" in repr(qs.estimate_mmd(a, a, backend=noise(0.6), mitigate=False))
    with pytest.raises(ValueError, match="calibration shots"):
        qs.estimate_mmd(a, a, 2, 100, backend=noise())


def test_many_skeletons_share_one_calibration():
    a = of_mixed_depth(12, range(1, 13), 0)
    estimate = qs.estimate_mmd(a, a, 2, 5000, backend=noise(), test="bell", rng=0)
    assert len(estimate.data.calibration.identical) == 1 and reference.agrees(estimate, 0)


CASES = {
    "amplitudes": lambda s: (
        qs.ensembles.cluster(6, 2, s, scale=0.2),
        qs.ensembles.haar(6, 2, s + 1),
    ),
    "circuits": lambda s: (of_mixed_depth(6, [1, 8], s), of_mixed_depth(6, [2, 8], s + 1)),
}


@pytest.mark.acceptance
@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("case", CASES)
def test_correction_on_torino(test, case):
    a, b = CASES[case](10)
    run = {"backend": "fake_torino", "test": test}
    estimate, truth = qs.estimate_overlaps(a, b, 400_000, rng=0, **run), qs.overlaps(a, b)
    errors = [abs(values - truth).mean() for values in (estimate.raw, estimate.value)]
    hits = []
    for seed in range(0, 20, 2):
        a, b = CASES[case](seed)
        data = qs.estimate_mmd(a, b, 3, 200_000, rng=seed, **run).data
        hits += [reference.coverage([data.mmd(k)], qs.mmd(a, b, k)) for k in (2, 3)]
    print(f"{test}, {case}: error {errors[0]:.4f} to {errors[1]:.4f}; covered {np.mean(hits):.0%}")
    assert errors[1] <= errors[0] / 5 and np.mean(hits) >= 0.9
