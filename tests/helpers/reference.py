"""Plain, slow answers to test against, and the tolerances of statistical tests."""

import numpy as np
from qiskit.quantum_info import Statevector
from scipy import optimize, stats

import qswap as qs

# Each seeded statistical check would fail by chance once in 10,000 seeds.
FALSE_ALARM = 1e-4
Z = stats.norm.isf(FALSE_ALARM / 2)


def z_for(checks):
    return stats.norm.isf(FALSE_ALARM / 2 / checks)


def overlaps(a, b):
    return np.einsum("iab,jba->ij", a.density_matrices, b.density_matrices).real


def mmd(a, b, k):
    def mean(x, y):
        return x.weights @ overlaps(x, y) ** k @ y.weights

    return mean(a, a) + mean(b, b) - 2 * mean(a, b)


def wasserstein(a, b):
    gaps = a.density_matrices[:, None] - b.density_matrices[None]
    costs = (abs(gaps) ** 2).sum(axis=(2, 3)) / 2
    n, m = costs.shape
    margins = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
    return optimize.linprog(costs.ravel(), A_eq=margins, b_eq=[*a.weights, *b.weights]).fun


def skewed(ensemble, rng, spread=1.5):
    weights = np.exp(spread * np.random.default_rng(rng).normal(size=len(ensemble)))
    if not ensemble.is_pure:
        return qs.Ensemble.from_density_matrices(ensemble.density_matrices, weights)
    return qs.Ensemble(ensemble.states, weights)


def random_ensemble(size, dimension, rng, rank=1):
    rng = np.random.default_rng(rng)
    factors = rng.normal(size=(size, dimension, 2 * rank)).view(complex)
    factors /= np.linalg.norm(factors, axis=(1, 2), keepdims=True)
    weights = rng.random(size) + 0.05
    if rank == 1:
        return qs.Ensemble(factors[..., 0], weights)
    return qs.Ensemble.from_density_matrices(factors @ factors.conj().swapaxes(1, 2), weights)


def agrees(estimate, truth):
    low, high = estimate.interval(1 - FALSE_ALARM)
    return np.all((low <= truth + 1e-9) & (truth - 1e-9 <= high))


def coverage(estimates, truth):
    return np.mean([low <= truth <= high for low, high in (e.interval() for e in estimates)])


def could_cover(share, runs):
    """Say whether 95% intervals cover in so small a share of a few runs by chance, once in 100."""
    return stats.binom.cdf(share * runs, runs, 0.95) > 0.01


def stim_samples(circuit, shots, seed, depolarizing=0.0, readout=0.0):
    """Return Stim's shots of a brickwork circuit, as rows with bit 0 last."""
    import stim

    lines = []
    for step in circuit.data:
        qubits = " ".join(str(circuit.find_bit(qubit).index) for qubit in step.qubits)
        lines.append(f"{'SQRT_X' if step.name == 'sx' else step.name} {qubits}")
        lines += [f"DEPOLARIZE2({depolarizing}) {qubits}"] * (step.name == "cx")
    lines.append(f"M({readout}) " + " ".join(map(str, range(circuit.num_qubits))))
    return stim.Circuit("\n".join(lines)).compile_sampler(seed=seed).sample(shots)[:, ::-1]


def chance_of_zero(circuit):
    return Statevector(circuit.remove_final_measurements(inplace=False)).probabilities([0])[0]
