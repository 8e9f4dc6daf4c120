"""Samplers as backends. A seed that repeats shots must never reach an error bar."""

import numpy as np
import pytest
from helpers import reference
from helpers.devices import noise
from helpers.vendor import Opaque
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import Sampler as IbmSampler
from qiskit_ibm_runtime import Session
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qswap as qs
from qswap.ensembles import cluster, haar


def ibms(backend, seed):
    return IbmSampler(backend, {"simulator": {"seed_simulator": seed}})


SEEDED = {
    "statevector": lambda: StatevectorSampler(seed=1),
    "aer": lambda: AerSampler(seed=1),
    "aer's run option": lambda: AerSampler(options={"run_options": {"seed_simulator": 1}}),
    "backend": lambda: BackendSamplerV2(backend=AerSimulator(), options={"seed_simulator": 1}),
    "ibm": lambda: ibms(AerSimulator(), 1),
}


def two_skeletons():
    """States |00>, on circuits of two shapes, so that a job has two PUBs."""
    longer = QuantumCircuit(2)
    longer.cz(0, 1)
    return qs.Ensemble.from_circuits([QuantumCircuit(2), longer] * 2)


@pytest.mark.parametrize("name", SEEDED)
def test_shots_are_independent_across_rows_circuits_and_calls(name):
    sampler, orthogonal = SEEDED[name](), qs.Ensemble([[0, 1, 0, 0]])
    runs = [
        qs.estimate_overlaps(two_skeletons(), orthogonal, 1000, backend=sampler, rng=seed).data
        for seed in (1, 2, 1)
    ]
    signs = np.array([1 - 2.0 * d.bitstrings(i, 0).array[:, 0] for d in runs for i in range(4)])
    assert (signs[:4] == signs[8:]).all() and runs[0].folder is None
    correlations = (signs[:8] @ signs[:8].T)[np.triu_indices(8, 1)] / np.sqrt(1000)
    assert abs(correlations).max() < reference.z_for(28)


def test_rows_of_many_shots_do_not_replay_each_other():
    zeros, one = qs.Ensemble([[1, 0]] * 3), qs.Ensemble([0, 1])
    options = {"backend_options": {"noise_model": noise(), "method": "statevector"}}
    run = {"backend": AerSampler(seed=1, options=options), "mitigate": False, "rng": 0}
    data = qs.estimate_overlaps(zeros, one, 6000, **run).data
    signs = np.array([1 - 2.0 * data.bitstrings(i, 0).array[:, 0] for i in range(3)])
    spectra = np.fft.rfft(signs - signs.mean())
    i, j = np.triu_indices(3, 1)
    every_lag = np.fft.irfft(spectra[i] * spectra[j].conj()) / np.sqrt(6000)
    assert abs(every_lag).max() < reference.z_for(every_lag.size)


@pytest.mark.parametrize(
    "make",
    [
        lambda: AerSampler(seed=3, options={"backend_options": {"noise_model": noise(0.03)}}),
        lambda: AerSampler(seed=3, options={"run_options": {"noise_model": noise(0.03)}}),
        lambda: AerSampler.from_backend(FakeManilaV2(), seed=3),
        lambda: ibms(Session(FakeManilaV2()), 3),
        lambda: Opaque(AerSampler(seed=3, options={"backend_options": {"noise_model": noise()}})),
    ],
)
@pytest.mark.acceptance
def test_a_noisy_sampler_is_corrected(make):
    a, b = cluster(3, rng=0), qs.Ensemble([[0, 1]])
    estimate = qs.estimate_mmd(a, b, 2, 40_000, backend=make(), rng=0)
    truth = qs.mmd(a, b, 2)
    assert abs(estimate.value - truth) < abs(estimate.raw - truth) / 2
    assert reference.agrees(estimate, truth) and 39_000 < estimate.shots <= 40_000


def test_a_twirling_sampler_that_rounds_shots_up():
    sampler = ibms(FakeManilaV2(), 0)
    sampler.options.twirling.enable_measure = True
    one = qs.Ensemble([[0, 1]])
    estimate = qs.estimate_overlaps(one, one, 100, backend=sampler, test="bell", mitigate=False)
    assert estimate.shots == 100 and estimate.value > 0.7


def test_an_unknown_sampler_counts_as_paid_and_gets_one_job_a_round():
    sampler, (a, b) = Opaque(AerSampler(seed=5)), (haar(4, rng=0), haar(3, rng=1))
    estimate = qs.estimate_mmd(a, b, 2, 10_000, backend=sampler, rng=0)
    assert reference.agrees(estimate, qs.mmd(a, b)) and len(sampler.calls) == 1
    assert sum(len(values) * shots for _, values, shots in sampler.calls[0]) == estimate.shots
    assert qs.resume(estimate.data.folder, sampler).value == estimate.value
    assert len(sampler.calls) == 1 and estimate.shots <= 10_000


@pytest.mark.parametrize(
    ("inner", "a", "options", "repeat"),
    [
        (StatevectorSampler(seed=1), haar(3, 2, 0), {"shots": 300}, "every row"),
        (ibms(AerSimulator(), 1), two_skeletons(), {"shots": 300}, "every circuit"),
        (AerSampler(seed=1), haar(3, 2, 0), {"error": 0.02}, "every call"),
    ],
)
def test_a_hidden_seed_that_repeats_shots_is_refused(inner, a, options, repeat):
    run = {"backend": Opaque(inner), "mitigate": False, "rng": 0}
    with pytest.raises(ValueError, match=f"not independent.*{repeat}"):
        qs.estimate_mmd(a, haar(2, 2, 1), **options, **run)
    mended = run | {"backend": Opaque(AerSampler())}
    assert qs.estimate_mmd(a, haar(2, 2, 1), **options, **mended).shots > 200


@pytest.mark.parametrize("sampler", [AerSampler(), StatevectorSampler(), Opaque(AerSampler())])
def test_each_register_lands_in_its_place(sampler):
    circuit = QuantumCircuit(3, 1)
    circuit.add_register(ClassicalRegister(9, "late"))
    circuit.x([0, 2])
    circuit.measure([0, 1, 2, *[1] * 7], [9, 0, 1, *range(2, 9)])
    assert qs.clifford.sample(circuit, 3000, sampler).get_counts() == {"1000000010": 3000}


def test_one_circuit_is_not_cut_into_pieces_that_a_hidden_seed_would_repeat():
    circuit = QuantumCircuit(16)
    circuit.h(range(16))
    bits = qs.clifford.sample(circuit, 10_000, Opaque(StatevectorSampler(seed=1)))
    assert len(bits.get_counts()) > 9000


def test_noise_in_a_run_option_reaches_the_gates():
    gains = [
        qs.check_backend(
            backend=AerSampler(seed=0, options={kind: {"noise_model": noise(0.1)}}), rng=0
        ).gain
        for kind in ("run_options", "backend_options")
    ]
    assert gains[0] == pytest.approx(gains[1], abs=0.08) and gains[0] < 0.6


class Sorting(Opaque):
    """A sampler whose machine returns only counts."""

    def run(self, pubs, *, shots=None):
        job = super().run(pubs, shots=shots)
        for pub in job.result():
            for bits in pub.data.values():
                bits.array.sort(axis=-2)
        return job


def test_a_sampler_that_sorts_its_shots_is_sound():
    a, b = haar(2, rng=0), haar(2, rng=1)
    estimate = qs.estimate_mmd(a, b, error=0.02, backend=Sorting(AerSampler()), mitigate=False)
    assert len(estimate.data.rounds) > 1 and abs(estimate.value - qs.mmd(a, b)) < 0.05
