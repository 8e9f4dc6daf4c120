"""Diffusion models: losses, gradients, circuits, checkpoints, and what they learn."""

import warnings

import numpy as np
import pytest
from helpers import ROOT, reference
from helpers.targets import around, band, ghz_phases, on_sphere, three_clusters, two_rings
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator

import qswap as qs
from qswap.ensembles import circular, cluster, haar, ising
from qswap.losses.arrays import double_precision, jax
from qswap.quddpm import Model, training
from qswap.quddpm.objective import objective


def random_model(qubits, ancillas, steps):
    return Model(qubits, np.random.default_rng(0).normal(size=(steps, 2, qubits + ancillas, 2)))


@pytest.mark.parametrize(("qubits", "k"), [(1, 1), (1, 3), (2, 5), (2, None)])
def test_losses_are_the_exact_distances_and_gradients_their_slopes(qubits, k):
    model, inputs = random_model(qubits, 2, 1), haar(5, qubits, 1).states
    target = reference.random_ensemble(7, 2**qubits, 2)
    branches = (inputs @ model.kraus(0).swapaxes(1, 2)).reshape(-1, 2**qubits)
    outputs = qs.Ensemble(branches, (abs(branches) ** 2).sum(1), normalize=True)
    angles, way = model.angles[0], np.random.default_rng(3).normal(size=model.ansatz.shape)
    with double_precision():
        function = objective(model.ansatz, inputs, target, (k,) if k else ())
        value, gradient = function(angles)
        slope = float(function(angles + 1e-6 * way)[0] - function(angles - 1e-6 * way)[0]) / 2e-6
    truth = reference.mmd(outputs, target, k) if k else reference.wasserstein(outputs, target)
    assert float(value) == pytest.approx(truth) and np.vdot(gradient, way) == pytest.approx(
        slope, 1e-5
    )
    assert not jax.config.jax_enable_x64


@pytest.mark.acceptance
def test_sampled_outcomes_keep_the_probabilities_in_the_gradient():
    model, inputs, target = random_model(1, 1, 1), haar(200_000, rng=1).states, cluster(9, rng=2)
    with double_precision():
        exact, sampled = (
            np.asarray(objective(model.ansatz, inputs, target, (2,), rng)(model.angles[0])[1])
            for rng in (None, np.random.default_rng(0))
        )
    np.testing.assert_allclose(sampled, exact, atol=0.03 * abs(exact).max())


def test_the_circuit_on_aer_matches_branch_by_branch():
    model, start = random_model(2, 1, 3), haar(1, 2, 0)
    circuit = model.to_circuit().compose(qs.circuits.state_circuit(start), [0, 1], front=True)
    circuit.save_statevector(conditional=True)
    branches = (
        AerSimulator().run(circuit, shots=3000, seed_simulator=0).result().data()["statevector"]
    )
    assert len(branches) == 8
    for outcome, state in branches.items():
        expected = start.states[0]
        for step in range(3):
            expected = model.kraus(step)[int(outcome, 16) >> step & 1] @ expected
        assert abs(np.vdot(state.data[:4], expected)) == pytest.approx(np.linalg.norm(expected))


def test_the_stored_model_on_backends(tmp_path):
    model = qs.quddpm.load(ROOT / "circuits" / "cluster_model.npz")
    states, data = model.sample(50_000, 0), circular(9, 1)
    ones = np.mean(abs(states.states[:, 1]) ** 2)
    assert ones < 0.03
    assert model.measure(2000, rng=0).array.mean() == pytest.approx(ones, abs=reference.Z * 0.004)
    assert model.measure(50, backend="fake_torino", rng=0).array.mean() < 0.4
    estimate = model.estimate_mmd(data, shots=4000, store=tmp_path, rng=0)
    assert (
        reference.agrees(estimate, qs.mmd(states, data, 1))
        and qs.resume(tmp_path).value == estimate.value
    )
    assert "reset" in estimate.data.circuit(0, 3).count_ops()
    with pytest.raises(ValueError, match="Only k = 1"):
        estimate.data.mmd(2)
    assert "prepared again" in repr(model.estimate_mmd(data, 2, rng=0))
    with pytest.raises(qs.BackendError, match="needs reset"):
        model.measure(backend="fake_miami")


def test_a_stopped_training_resumes_to_the_same_model(tmp_path, monkeypatch, cli):
    data, options = cluster(40, rng=0), {"steps": 6, "layers": 3, "ancillas": 1, "rng": 1}
    whole, save = qs.quddpm.train(data, **options), training.write_model

    def stop(model, *arguments, **keywords):
        save(model, *arguments, **keywords)
        if len(model.angles) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "write_model", stop)
        qs.quddpm.train(data, store=tmp_path, **options)
    with pytest.raises(ValueError, match="another k"):
        qs.quddpm.train(data, k=3, store=tmp_path, **options)
    resumed = qs.quddpm.train(data, store=tmp_path, **options)
    assert (resumed.angles == whole.angles).all() and resumed.history == whole.history
    small = ("--steps", 6, "--layers", 3, "--ancillas", 1, "--seed", 0)
    assert cli("train", "cluster:40", *small, "--out", tmp_path / "m.npz")[0] == 0
    assert cli("generate", tmp_path / "m.npz", "--out", tmp_path / "s.npy")[0] == 0
    assert qs.mmd(qs.load_ensemble(tmp_path / "s.npy"), data) < 0.01


def cut_short(content):
    return content[: len(content) // 2]


def overwritten(content):
    middle = len(content) // 2
    return content[:middle] + b"????" + content[middle + 4 :]


@pytest.mark.parametrize("damage", [cut_short, overwritten, lambda content: b""])
def test_a_damaged_checkpoint_is_named_and_deleting_it_mends_the_training(damage, tmp_path):
    data = cluster(40, rng=0)
    options = {"steps": 2, "layers": 3, "ancillas": 1, "rng": 1, "store": tmp_path}
    expected = qs.quddpm.train(data, **options)
    checkpoint = tmp_path / "checkpoint.npz"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    with pytest.raises(ValueError, match=r"Delete it.*from the first step") as error:
        qs.quddpm.train(data, **options)
    assert str(checkpoint) in str(error.value)

    checkpoint.unlink()
    again = qs.quddpm.train(data, **options)
    assert (again.angles == expected.angles).all()
    assert again.history == expected.history


def test_a_model_whose_array_header_is_damaged_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    random_model(1, 2, 600).save(path)
    path.write_bytes(path.read_bytes().replace(b"(600, ", b"(400, "))
    with pytest.raises(ValueError, match=r"model\.npz"):
        qs.quddpm.load(path)


def test_a_checkpoint_supplies_the_seed_unless_one_is_given(tmp_path):
    data = cluster(40, rng=0)
    options = {"steps": 2, "layers": 3, "ancillas": 1, "store": tmp_path}
    first = qs.quddpm.train(data, rng=1, **options)
    assert qs.quddpm.train(data, **options).settings == first.settings
    with pytest.raises(ValueError, match="another seed"):
        qs.quddpm.train(data, rng=2, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "wasserstein", "iterations": 15},
        {"outcomes": "sampled", "iterations": 100, "learning_rate": 0.05},
    ],
)
@pytest.mark.acceptance
def test_other_recipes_learn(options):
    data = cluster(40, rng=0)
    model = qs.quddpm.train(data, 6, 3, 1, rng=1, size=60, **options)
    assert qs.wasserstein(model.sample(200, 2), data) < 0.05


def test_a_blind_loss_is_named_before_training(monkeypatch):
    monkeypatch.setattr(training, "haar", None)
    with warnings.catch_warnings(), pytest.raises(UserWarning, match=r"MMD-1 cannot.*Use k=2"):
        warnings.simplefilter("error", UserWarning)
        qs.quddpm.train(circular(1000, 0), k=1, rng=0)


@pytest.mark.acceptance
def test_a_weak_schedule_is_named_at_the_callers_line():
    with pytest.warns(UserWarning, match="ends far from Haar|has not learned") as caught:
        qs.quddpm.train(cluster(40, rng=0), 1, 3, 1, rng=0, schedule=[0.1], iterations=1)
    assert "ends far" in str(caught[0].message) and caught[0].filename == __file__


@pytest.mark.parametrize("data", [cluster(3000, 1, 0), cluster(3000, 2, 0), ising(3000, 4, 0)])
def test_the_default_schedule_ends_near_haar(data):
    last = qs.quddpm.diffuse(data, 30, 0)[-1]
    assert qs.haar_distance(last, 1) < 0.003 and qs.haar_distance(last, 2) < 0.003


@pytest.mark.parametrize("n", [3, 8])
def test_ising_ground_states(n):
    terms = [("ZZ", [q, q + 1], -1) for q in range(n - 1)] + [("X", [q], -0.7) for q in range(n)]
    ground = np.linalg.eigh(SparsePauliOp.from_sparse_list(terms, n).to_matrix())[1][:, 0]
    assert abs(ising(1, n, fields=(0.7, 0.7)).states[0] @ ground) == pytest.approx(1)


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", [101, 102, 103])
def test_the_standard_tasks(seed):
    rng = np.random.default_rng(seed)
    data = circular(1000, rng)
    model = qs.quddpm.train(data, rng=rng)
    assert model.settings["k"] == 2, model.quality.missed
    states = model.sample(2000, rng)
    with pytest.warns(UserWarning, match="cannot tell"):
        blind = qs.quddpm.train(data, k=1, rng=rng).sample(2000, rng)
    good, bad = (np.mean(each.bloch_vectors[:, 1] ** 2) for each in (states, blind))
    distance = qs.wasserstein(states, circular(2000, rng))
    data = cluster(100, 2, rng, scale=0.06)
    states = qs.quddpm.train(data, 20, 6, 1, rng=rng).sample(2000, rng)
    gap = abs(np.mean(abs(states.states[:, 0]) ** 2) - np.mean(abs(data.states[:, 0]) ** 2))
    states = qs.quddpm.train(ising(100, 4, rng), 30, 12, 2, rng=rng).sample(500, rng)
    spin = np.mean(abs(states.states) ** 2 @ abs(1 - np.bitwise_count(np.arange(16)) / 2))
    held_out = qs.wasserstein(states, ising(500, 4, rng))
    print(f"{good=:.4f} {distance=:.4f} {bad=:.2f} {gap=:.4f} {spin=:.3f} {held_out=:.3f}")
    assert good <= 0.001 and distance <= 0.005 and bad > 0.2
    assert gap <= 0.015 and abs(spin - 0.96) <= 0.03 and held_out <= 0.06


def test_a_failed_training_says_so_also_from_its_file(tmp_path):
    with pytest.warns(UserWarning, match="has not learned the data"):
        model = qs.quddpm.train(three_clusters(300, np.random.default_rng(0)), 2, 3, 1, k=1, rng=0)
    model.save(tmp_path / "model.npz")
    assert "FAILED" in repr(qs.quddpm.load(tmp_path / "model.npz"))


@pytest.mark.acceptance
def test_three_clusters_that_look_like_a_circle_to_mmd_2(tmp_path):
    centres = on_sphere(np.arange(3) * 2 * np.pi / 3, 0)
    data = qs.Ensemble(centres)
    model = qs.quddpm.train(data, rng=5, store=tmp_path)
    nearest = qs.overlaps(model.sample(1000, 0), data).max(1)
    assert model.settings["k"] > 2 and np.mean(nearest < 0.95) < 0.03
    assert (qs.quddpm.train(data, rng=5, store=tmp_path).angles == model.angles).all()


@pytest.mark.acceptance
@pytest.mark.parametrize("name", ["three clusters", "rings", "GHZ-2", "GHZ-3", "band"])
def test_defaults_reach_the_floor(name):
    family = {
        "three clusters": three_clusters,
        "band": band,
        "rings": two_rings,
        "GHZ-2": lambda size, rng: ghz_phases(size, 2, rng),
        "GHZ-3": lambda size, rng: ghz_phases(size, 3, rng),
    }[name]
    passed = 0
    for rng in map(np.random.default_rng, range(300, 310)):
        samples = qs.quddpm.train(family(500, rng), rng=rng).sample(2000, rng)
        floor = np.mean([qs.wasserstein(family(500, rng), family(500, rng)) for _ in range(10)])
        distance = qs.wasserstein(samples, family(500, rng))
        print(f"{distance:.4f} for a floor of {floor:.4f}")
        passed += distance <= 2 * floor + 0.005
    print(name, passed, "of 10")
    # Rings stay about 0.18 radians wide, which leaves less room for chance in their shares.
    assert passed >= (8 if name == "rings" else 9)


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(200, 206))
def test_a_small_cluster_keeps_its_width(seed):
    rng = np.random.default_rng(seed)
    centres = on_sphere(np.array([0.3, 2.3]), 0)

    def widths(states):
        infidelities = 1 - qs.overlaps(states, qs.Ensemble(centres))
        nearest = infidelities.argmin(1)
        return np.array([np.median(infidelities[nearest == i, i]) ** 0.5 for i in range(2)])

    data = around(centres, [0.77, 0.23], 0.08, 500, rng)
    model = qs.quddpm.train(data, rng=rng)
    ratios = widths(model.sample(2000, rng)) / widths(data)
    print(model.settings["k"], model.quality.missed, ratios.round(2))
    np.testing.assert_allclose(ratios, 1, atol=0.3)
