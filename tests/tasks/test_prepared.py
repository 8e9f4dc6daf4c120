"""Circuits that the user runs: as PUBs on a sampler, and as OpenQASM on any machine."""

import csv
import json
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from helpers import reference
from helpers.devices import noise
from helpers.inputs import of_mixed_depth, scrambler
from qiskit import qasm2, qasm3
from qiskit.primitives import StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qswap as qs
from qswap.ensembles import cluster, haar

A = reference.skewed(cluster(4, rng=0, scale=0.2), 1, 0.7)
B = reference.skewed(haar(3, rng=2), 3, 0.7)
NOISE = noise(0.01, (0.03, 0.06))


def prepared(a=A, shots=20_000, rng=1, **options):
    return qs.prepare(qs.estimate_mmd, a, B, 2, shots, rng=rng, **options)


def sampled(batch, seed=0, noise_model=None):
    options = {"backend_options": {"noise_model": noise_model}}
    return SamplerV2(seed=seed, options=options).run(batch.pubs).result()


def counted(folder, seed=0, noise_model=None, shots=int, same_seed=False):
    """Run an export as a user of another machine would: from the manifest and the files alone."""
    with (folder / "manifest.csv").open() as file:
        rows = list(csv.DictReader(file))
    # One call serves rows of equal shots, unless each is to start from the same seed.
    calls = defaultdict(dict)
    for row in rows:
        text = (folder / row["file"]).read_text()
        circuit = (qasm2 if text.startswith("OPENQASM 2") else qasm3).loads(text)
        calls[shots(row["shots"]), same_seed and row["name"]][row["name"]] = circuit
    simulator, counts, rng = AerSimulator(noise_model=noise_model), {}, np.random.default_rng(seed)
    for (each, _), circuits in calls.items():
        own_seed = seed if same_seed else int(rng.integers(2**62))
        result = simulator.run(
            list(circuits.values()), shots=each, seed_simulator=own_seed
        ).result()
        counts |= {name: result.get_counts(index) for index, name in enumerate(circuits)}
    return {row["name"]: counts[row["name"]] for row in rows}


def test_one_job_of_equal_shots_within_the_budget():
    batch = prepared()
    assert len({shots for _, _, shots in batch.pubs}) == 1
    assert (
        19_500
        < sum(len(values) * shots for _, values, shots in batch.pubs)
        == batch.shots
        <= 20_000
    )
    estimate = batch.analyze(sampled(batch, noise_model=noise(0.0, (0.1, 0.1))))
    truth = qs.mmd(A, B)
    assert reference.agrees(estimate, truth) and abs(estimate.raw - truth) > 2 * estimate.stderr
    assert (
        prepared(mitigate=False).analyze(sampled(prepared(mitigate=False))).data.calibration is None
    )


def test_every_form_of_result_gives_the_same_estimate():
    a = qs.Ensemble.projected(scrambler(2, 1, 0), [1])
    batch = prepared(a, 3000, mitigate=False)
    result = sampled(batch)
    bits = [pub.join_data() for pub in result]
    counts = [[each.get_counts(row) for row in range(each.size)] for each in bits]
    numbers = [each.get_int_counts(row) for each in bits for row in range(each.size)]
    expected = batch.analyze(result)
    assert reference.agrees(expected, qs.mmd(a, B))
    for form in (list(result), bits, counts, numbers):
        assert batch.analyze(form).interval() == expected.interval()


@pytest.mark.acceptance
def test_analysis_in_another_process(tmp_path):
    batch = prepared(backend="fake_manila", test="bell")
    batch.save(tmp_path / "batch.npz")
    result = SamplerV2.from_backend(FakeManilaV2(), seed=0).run(batch.pubs).result()
    bits = [pub.join_data() for pub in result]
    counts = [[each.get_counts(row) for row in range(each.size)] for each in bits]
    (tmp_path / "counts.json").write_text(json.dumps(counts))
    code = "import json, qswap; print(qswap.load_batch('batch.npz').analyze(json.load(open('counts.json'))))"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == repr(batch.analyze(counts)), done.stderr
    assert reference.agrees(batch.analyze(result), qs.mmd(A, B))


def test_a_call_that_would_adapt_gets_one_round():
    a, b = haar(6, 2, 0), haar(7, 2, 1)
    batch = qs.prepare(qs.estimate_wasserstein, a, b, 60_000, error=0.001, mitigate=False, rng=0)
    estimate = batch.analyze(sampled(batch))
    assert reference.agrees(estimate, qs.wasserstein(a, b)) and estimate.error() < 0.1
    assert 58_000 < estimate.shots <= 60_000 and "ran out" in repr(estimate)


def test_several_templates_and_exact_shots_a_pair():
    a, b = of_mixed_depth(3, [1, 2], 0), haar(2, 2, 1)
    batch = qs.prepare(qs.estimate_overlaps, a, b, 3000, test="bell", rng=0)
    estimate = batch.analyze(sampled(batch))
    assert (estimate.data.blocks["ab"].shots == 3000).all() and len(batch.pubs) > 3
    assert reference.agrees(estimate, qs.overlaps(a, b))


@pytest.mark.parametrize("shots", [200, 3000])
def test_an_integer_seed_that_repeats_rows_is_refused(shots):
    batch = prepared(shots=shots, mitigate=False)
    with pytest.raises(ValueError, match="not independent"):
        batch.analyze(StatevectorSampler(seed=7).run(batch.pubs).result())
    result = StatevectorSampler(seed=np.random.default_rng(7)).run(batch.pubs).result()
    assert reference.agrees(batch.analyze(result), qs.mmd(A, B))


def test_tallies_add_only_if_neither_the_batch_nor_the_sampler_seed_is_shared():
    def data(rng, seed, shots=6000):
        batch = prepared(shots=shots, rng=rng, mitigate=False)
        return batch.analyze(sampled(batch, seed)).data

    first = data(1, 10**6)
    assert (first + data(2, 10**9)).mmd().stderr < 0.8 * first.mmd().stderr
    for other in (data(1, 10**9), data(2, 10**6), data(2, 10**6, 30_000)):
        with pytest.raises(ValueError, match="share a run or a seed"):
            first + other


def test_results_that_do_not_fit_are_refused():
    batch = prepared()
    result = sampled(batch)
    bits = [pub.join_data() for pub in result]
    rows = [each.get_counts(row) for each in bits for row in range(each.size)]
    other = prepared(qs.Ensemble(haar(4, rng=5).states, A.weights))
    for given, message in (
        (sampled(other), "another batch"),
        (bits[:1], "2 PUBs"),
        (bits[::-1], "PUB 0.*classical bits"),
        ([bits[0][1:], bits[1]], "PUB 0.*rows"),
        ([each.get_counts() for each in bits], "adds them all up"),
        ([*rows[:-1], {"0": 0.5, "1": 0.5}], "not probabilities"),
        ([*rows[:-1], {"000": 5}], "not a bit for each qubit"),
        (SamplerV2().run(batch.pubs), r"result\(\) first"),
    ):
        with pytest.raises(ValueError, match=message):
            batch.analyze(given)
    with pytest.raises(ValueError, match="takes no store"):
        prepared(store="run")


@pytest.mark.parametrize("backend", [[], ["--backend", "fake_manila", "--parallel", 1]])
def test_export_and_analyze_on_the_command_line(backend, cli, tmp_path):
    A.save(tmp_path / "a.npz")
    B.save(tmp_path / "b.npz")
    words = ["export", tmp_path / "a.npz", tmp_path / "b.npz", "-o", tmp_path / "job", *backend]
    code, out, err = cli(
        *words, "--shots", 20_000, "--test", "bell", "--seed", 1, "--json", "--no-twirl"
    )
    assert code == 0, err
    assert "not empty" in cli(*words)[2]
    counts = counted(tmp_path / "job", noise_model=NOISE)
    assert json.loads(out)["circuits"] == len(counts)

    def analyzed(content, *more):
        (tmp_path / "c.json").write_text(json.dumps(content))
        code, out, err = cli("analyze", tmp_path / "job", tmp_path / "c.json", "--json", *more)
        return err if code else json.loads(out)

    result = analyzed(counts, "--save", tmp_path / "t.npz")
    assert reference.agrees(qs.load_tallies(tmp_path / "t.npz").mmd(), qs.mmd(A, B))
    assert result["shots"] == json.loads(out)["shots"] and result["raw"] != result["value"]
    assert analyzed({f"circuits/{name}.qasm": counts[name] for name in reversed(counts)}) == result
    assert "under its name" in analyzed(list(counts.values()))
    mirrored = {name: {key[::-1]: n for key, n in own.items()} for name, own in counts.items()}
    assert "--big-endian" in analyzed(mirrored)
    assert analyzed(mirrored, "--big-endian")["raw"] == result["raw"]
    tuples = {
        name: {str(tuple(map(int, key))): n for key, n in own.items()}
        for name, own in mirrored.items()
    }
    assert analyzed(tuples, "--big-endian")["raw"] == result["raw"]
    assert f"no counts for {min(counts)}" in analyzed(dict(list(counts.items())[1:]))
    assert "takes no --metric" in analyzed(counts, "--k", 3)


def test_stale_counts_of_another_export_are_refused(tmp_path):
    batches = [
        prepared(a, mitigate=False) for a in (A, qs.Ensemble(haar(4, rng=5).states, A.weights))
    ]
    for name, batch in zip("ab", batches, strict=True):
        batch.export(tmp_path / name)
    stale, fresh = counted(tmp_path / "a"), counted(tmp_path / "b")
    with pytest.raises(ValueError, match="counts of another"):
        batches[1].analyze(stale | dict(list(fresh.items())[:40]))


def test_one_seed_for_every_file_is_refused(tmp_path):
    batch = prepared(mitigate=False)
    batch.export(tmp_path)
    with pytest.raises(ValueError, match="not independent"):
        batch.analyze(counted(tmp_path, 5, same_seed=True))


@pytest.mark.parametrize("access", ["chosen", "random"])
def test_a_machine_that_gives_every_circuit_the_same_shots(access, tmp_path):
    batch = prepared(shots=3000, access=access, mitigate=False)
    batch.export(tmp_path)
    estimate = batch.analyze(counted(tmp_path, shots=lambda _: 1000))
    assert reference.agrees(estimate, qs.mmd(A, B))
    assert estimate.shots == 1000 * batch.num_circuits
    if access == "chosen":
        assert (estimate.data.blocks["ab"].shots == 1000).all()
    else:
        assert "beyond those planned" in repr(estimate)
        assert estimate.shots - estimate.data.other_shots == batch.shots - 32
    with pytest.raises(ValueError, match=r"[ab]\[\d\] against .* needs \d+ shots, and got 1"):
        batch.analyze(counted(tmp_path, shots=lambda _: 1))


def test_exported_gates_are_those_that_every_reader_knows(tmp_path):
    prepared(shots=600).export(tmp_path)
    circuit = qasm2.load(max(tmp_path.glob("circuits/*.qasm")), strict=True)
    assert set(circuit.count_ops()) <= {"u3", "cx", "cz", "h", "measure"}


@pytest.mark.acceptance
@pytest.mark.parametrize("test", ["cswap", "bell"])
def test_a_weighted_corrected_mmd_covers_by_every_route(test, tmp_path):
    # Strong enough that its bias, even in the Bell test's one gate, dwarfs the shot noise.
    strong = noise(0.02, (0.06, 0.12), "cz")
    trials, found = 60, {"direct": [], "sampler": [], "openqasm": []}
    for seed in range(trials):
        a = reference.skewed(cluster(5, rng=seed, scale=0.3), seed + 1000, 1)
        b = reference.skewed(haar(4, rng=seed + 2000), seed + 3000, 1)
        call = {"k": 2, "shots": 24_000, "test": test, "rng": seed}
        # Gates are written as the noise model names them, for the same noise on every route.
        qs.prepare(qs.estimate_mmd, a, b, backend=strong, **call).save(tmp_path / "b.npz")
        batch = qs.load_batch(tmp_path / "b.npz")
        qs.prepare(qs.estimate_mmd, a, b, **call).export(folder := tmp_path / str(seed))
        estimates = (
            qs.estimate_mmd(a, b, backend=strong, **call),
            batch.analyze(sampled(batch, 10**9 * seed, strong)),
            qs.load_batch(folder).analyze(counted(folder, seed, strong)),
        )
        for rows, estimate in zip(found.values(), estimates, strict=True):
            truth = qs.mmd(a, b)
            covered = reference.coverage([estimate], truth)
            rows.append((covered, estimate.value - truth, estimate.raw - truth, estimate.error()))
    direct = np.array(found["direct"])
    for route, rows in found.items():
        covered, errors, raw, widths = np.transpose(rows)
        rms = np.sqrt(np.mean(errors**2))
        raw_rms = np.sqrt(np.mean(raw**2))
        print(
            f"{test}, {route}: covered {covered.mean():.1%}, error {raw_rms:.4f} to {rms:.4f}, "
            f"half-width {widths.mean():.4f}"
        )
        assert covered.mean() >= 0.92
        assert rms < raw_rms / 2
        assert rms < 1.5 * np.sqrt(np.mean(direct[:, 1] ** 2))
        assert widths.mean() < 1.15 * direct[:, 3].mean()
