"""Records whose pairs were planned, with their weights, Bell-test bits and calibration rows."""

import functools
import itertools
import json

import numpy as np
import pytest
from helpers import reference
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector

import qswap as qs
from qswap.analysis import chance
from qswap.analysis.blocks import Block
from qswap.ensembles import circular, cluster, haar
from qswap.planning.plans import Pairing
from qswap.planning.population import Population

ASKS = 'design="all".*design="drawn".*weights=.*--design'


def weighted(ensemble, seed):
    return qs.Ensemble(ensemble.states, np.random.default_rng(seed).exponential(size=len(ensemble)))


def blocks(a, b):
    return {"ab": (a, b), "aa": (a, a), "bb": (b, b)}


def true_mmd(a, b):
    mean = {
        n: x.weights @ reference.overlaps(x, y) ** 2 @ y.weights
        for n, (x, y) in blocks(a, b).items()
    }
    return mean["aa"] + mean["bb"] - 2 * mean["ab"]


def rows(i, j, shots, zeros):
    ones = np.ones_like(i)
    return np.vstack(
        [np.column_stack(x) for x in ([i, j, 0 * i, zeros], [i, j, ones, shots - zeros])]
    )


def measured(x, y, i, j, shots, rng, gain=1.0, offset=0.0):
    means = gain * qs.overlaps(x, y)[i, j].clip(0, 1) + offset
    return rows(i, j, shots, rng.binomial(shots, (1 + means) / 2))


def drawn(a, b, pairs, shots, rng, ragged=0.0):
    tables = {}
    for name, (x, y) in blocks(a, b).items():
        i, j = (rng.choice(len(e), pairs, p=e.weights) for e in (x, y))
        tables[name] = measured(x, y, i, j, rng.binomial(shots, 1 - ragged, pairs), rng)
    return tables


def every_pair(a, b, shots_of, rng, **noise):
    tables = {}
    for name, (x, y) in blocks(a, b).items():
        i, j = np.indices((len(x), len(y))).reshape(2, -1)
        if name != "ab":
            i, j = i[i < j], j[i < j]
        tables[name] = measured(x, y, i, j, shots_of(i, j), rng, **noise)
    return tables


def write(path, tables):
    lines = [",".join(map(str, (name, *row))) for name, table in tables.items() for row in table]
    path.write_text("\n".join(["block,first,second,outcome,count", *lines]))
    return path


@pytest.mark.parametrize("trials", [25, pytest.param(400, marks=pytest.mark.acceptance)])
@pytest.mark.parametrize("ragged", [0, 0.05])
@pytest.mark.parametrize("size", [25, 200])
def test_pairs_drawn_for_many_shots_get_an_honest_error_bar(size, ragged, trials):
    a, b = weighted(cluster(size, rng=1), 1), weighted(circular(size, rng=2), 2)
    rng, truth = np.random.default_rng(0), true_mmd(a, b)
    estimates = []
    for _ in range(trials):
        tables = drawn(a, b, 300, 1000, rng, ragged)
        data = qs.from_records(**tables, design="drawn", weights=(a.weights, b.weights))
        estimates.append(data.mmd(2))
    spread = np.sqrt(np.mean([(each.value - truth) ** 2 for each in estimates]))
    stderr = np.mean([each.stderr for each in estimates])
    covered = reference.coverage(estimates, truth)
    print(f"error {spread:.3f}, stderr {stderr:.3f}, coverage {covered:.3f}")
    assert 0.7 < stderr / spread < 1.5 and reference.could_cover(covered, trials)
    with pytest.raises(ValueError, match=ASKS):
        qs.from_records(**tables)


UNEQUAL_SHOTS = {
    "scattered": lambda i, j: np.where((7 * i + 3 * j * j) % 5 < 2, 4, 1),
    "some rows": lambda i, j: np.where(i < 8, 4, 1),
    "a corner": lambda i, j: np.where((i < 8) & (j < 8), 4, 1),
    "some states": lambda i, j: np.where(i < 8, 2, 1) * np.where(j < 8, 2, 1),
}


@pytest.mark.parametrize("least", [4, 1000])
@pytest.mark.parametrize("pattern", UNEQUAL_SHOTS)
def test_all_pairs_with_unequal_shots(pattern, least):
    a, b = weighted(cluster(20, rng=1), 1), weighted(haar(24, rng=2), 2)
    rng = np.random.default_rng(0)
    tables = every_pair(a, b, lambda i, j: least * UNEQUAL_SHOTS[pattern](i, j), rng)
    data = qs.from_records(**tables, design="all", weights=(a.weights, b.weights))
    assert data.mmd(2).value == pytest.approx(true_mmd(a, b), abs=0.6 / np.sqrt(least))
    assert reference.agrees(data.wasserstein(), qs.wasserstein(a, b))
    with pytest.raises(ValueError, match=ASKS):
        qs.from_records(**tables)


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize(
    ("sizes", "shots"),
    [((200, 200), 10**5), ((20, 300), 10**5), ((30, 30), 10**5), ((8, 8), 10**6)],
)
def test_chosen_pairs_give_what_their_own_tallies_give(sizes, shots, noise):
    a, b = weighted(cluster(sizes[0], rng=1), 1), weighted(haar(sizes[1], rng=2), 2)
    if noise:
        a, b = a.depolarized(noise), b.depolarized(noise)
    own = qs.estimate_mmd(a, b, 2, shots, rng=0).data
    tables = {str(p): rows(x.rows, x.columns, x.shots, x.zeros) for p, x in own.blocks.items()}
    data = qs.from_records(
        **tables, design="drawn", weights=(a.weights, b.weights), dimension=2, pure=not noise
    )
    assert data.mmd(2).value == pytest.approx(own.mmd(2).value, abs=0.02)
    assert data.mmd(2).stderr == pytest.approx(own.mmd(2).stderr, rel=0.1)
    with pytest.raises(ValueError, match=ASKS):
        qs.from_records(**tables, pure=not noise)


def test_equal_shots_of_every_pair_stand_for_equal_weights():
    a, b = cluster(12, rng=1), haar(12, rng=2)
    tables = every_pair(a, b, lambda i, j: 0 * i + 2000, np.random.default_rng(0))
    estimate = qs.from_records(**tables).mmd(2)
    assert estimate.value == pytest.approx(true_mmd(a, b), abs=0.01)
    assert "equal weights" in repr(estimate)
    stated = qs.from_records(**tables, design="all", weights="equal")
    assert stated.mmd(2).value == pytest.approx(estimate.value)
    assert stated.two_sample_test().pvalue < 0.01


def random_block(p, q, pairing, shots, rng):
    counts = rng.multinomial(shots, np.outer(p, q).ravel())
    i, j = np.divmod(np.flatnonzero(counts), len(q))
    return Block.of_records(pairing, i, j, counts[counts > 0], counts[counts > 0])


@pytest.mark.parametrize("trials", [120, pytest.param(3000, marks=pytest.mark.acceptance)])
def test_the_pvalues_of_random_pairs_are_valid(trials):
    rng = np.random.default_rng(0)
    found = []
    for _ in range(trials):
        p, q = (
            rng.dirichlet(np.full(n, rng.choice([0.1, 1, 100])))
            for n in rng.choice([1, 2, 3, 10, 150], 2)
        )
        shots = int(10 ** rng.uniform(0, 12))
        across = random_block(p, q, Pairing.AB, shots, rng)
        within = random_block(p, p, Pairing.AA, shots, rng)
        checks = chance.uneven_pairs, chance.even_pairs
        found.append(
            [
                *(check(*case) for check in checks for case in ((across, False), (within, True))),
                chance.unlike_shares(*rng.multinomial([shots, 2 * shots], p)),
                chance.unlike_weights(across, Population(p, q)),
                chance.unlike_weights(within, Population(p, p, True)),
                chance.unlike_weights(within, Population(p, p, True, True)),
            ]
        )
    print(f"least p-value {np.exp(np.min(found)):.2g}")
    assert np.mean(np.less(found, np.log(0.05)), axis=0).max() < 0.05
    assert np.min(found) > np.log(0.01 / trials)


@pytest.mark.parametrize("shots", [30, 3000, 100_000])
def test_random_pairs_need_no_design_and_may_have_weights(shots):
    a, b = weighted(cluster(40, rng=1), 1), weighted(haar(6, rng=2), 2)
    tables = drawn(a, b, shots, 1, np.random.default_rng(0))
    for weights in (None, (a.weights, dict(enumerate(b.weights)))):
        assert reference.agrees(qs.from_records(**tables, weights=weights).mmd(1), qs.mmd(a, b, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "chosen"}, "design must be one of"),
        ({"design": "drawn"}, 'Give weights="equal"'),
        ({"design": "all", "weights": (np.ones(90), np.ones(90))}, "ab lacks 7,8.. of 8,100"),
        ({"design": "drawn", "weights": "equal"}, "drawn only once|do not follow"),
        ({"design": "drawn", "weights": (np.ones(90), np.ones(90))}, "do not follow the given"),
        ({"weights": "uniform"}, 'must be "equal"'),
        ({"weights": np.ones(90)}, "must be a pair"),
        ({"weights": (0.5, 0.5)}, "must be a pair"),
        ({"weights": (np.ones(90), None)}, "of b lack its label"),
        ({"weights": (np.ones(5), np.ones(90))}, "of a lack its label"),
        ({"weights": (-np.ones(90), np.ones(90))}, "negative"),
        ({"identical": [(0, 0, 0, 9)]}, "no row is orthogonal"),
        ({"identical": [(0, 0, 1, 99)], "orthogonal": [(0, 1, 0, 99)]}, "exchanged"),
        ({"bell_bits": "halves"}, "is a string"),
    ],
)
def test_refusals(options, message):
    a = qs.Ensemble(haar(90, rng=1).states, np.arange(1, 91) ** 2)
    with pytest.raises(ValueError, match=message):
        qs.from_records(**drawn(a, a, 300, 100, np.random.default_rng(0)), **options)


def test_equal_weights_do_not_say_how_many_states_were_never_drawn():
    a = haar(1000, rng=1)
    tables = drawn(a, a, 100, 100, np.random.default_rng(0))
    with pytest.raises(ValueError, match="drawn only once"):
        qs.from_records(**tables, design="drawn", weights="equal")


def test_nearly_every_pair_once_is_no_draw_by_unequal_weights():
    a = qs.Ensemble(haar(30, rng=1).states, np.linspace(0.8, 1.2, 30))
    i, j = np.indices((30, 30)).reshape(2, -1)[:, 3:]
    table = measured(a, a, i, j, 0 * i + 100, np.random.default_rng(0))
    with pytest.raises(ValueError, match="do not follow the given weights"):
        qs.from_records(table, design="drawn", weights=(a.weights, a.weights))


def test_mixed_states_must_meet_themselves():
    a = haar(5, rng=1)
    tables = every_pair(a, a, lambda i, j: 0 * i + 100, np.random.default_rng(0))
    for design in ("all", "drawn"):
        with pytest.raises(ValueError, match="meets itself"):
            qs.from_records(**tables, design=design, weights="equal", pure=False)


@pytest.mark.parametrize("reverse", [1, -1])
@pytest.mark.parametrize(
    ("layout", "first", "second"),
    [("halves", [0, 1, 2], [3, 4, 5]), ("adjacent", [0, 2, 4], [1, 3, 5])],
)
def test_bell_bits(layout, first, second, reverse, tmp_path):
    a, b = haar(2, 3, rng=1), haar(2, 3, rng=2)
    table = []
    for i, j in itertools.product(range(2), repeat=2):
        circuit = QuantumCircuit(6)
        circuit.prepare_state(a.states[i], first)
        circuit.prepare_state(b.states[j], second)
        circuit.cx(first, second)
        circuit.h(first)
        chances = Statevector(circuit).probabilities_dict()
        table += [(i, j, bits[::reverse], round(1e6 * p)) for bits, p in chances.items()]
    options = {"design": "all", "weights": "equal", "bell_bits": layout}
    path = write(tmp_path / "r.csv", {"ab": table})
    for data in (qs.from_records(table, **options), qs.load_records(path, **options)):
        np.testing.assert_allclose(data.overlaps().value, reference.overlaps(a, b), atol=1e-4)
        assert (data.test, data.dimension) == ("bell", 8)
    with pytest.raises(ValueError, match="--bell-bits"):
        qs.load_records(path)
    with pytest.raises(ValueError, match="leading zeros"):
        qs.from_records([*table, (0, 0, "11", 1)], **options)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_calibrated_bell_records_allow_for_noise_that_is_not_linear(n):
    circuit = QuantumCircuit(2 * n)
    circuit.cx(range(n), range(n, 2 * n))
    circuit.h(range(n))
    unitary = Operator(circuit).data
    readout = functools.reduce(np.kron, [[[0.98, 0.05], [0.02, 0.95]]] * (2 * n))

    def table(x, y, pairs):
        found = []
        for i, j in pairs:
            chances = readout @ abs(unitary @ np.kron(y[j], x[i])) ** 2
            found += [(i, j, f"{t:0{2 * n}b}", round(1e6 * p)) for t, p in enumerate(chances)]
        return found

    a, b = cluster(4, n, rng=1), haar(4, n, rng=2)
    pairs = list(itertools.product(range(4), repeat=2))
    tables = {name: table(x.states, y.states, pairs) for name, (x, y) in blocks(a, b).items()}
    known = np.linalg.qr(haar(2**n, n, rng=3).states)[0]
    tables["identical"] = table(known, known, [(0, 0), (1, 1)])
    tables["orthogonal"] = table(known, known, [(0, 1), (1, 0)])
    data = qs.from_records(**tables, design="all", weights="equal", bell_bits="halves")
    low, high = data.mmd(2).interval()
    assert low < true_mmd(a, b) < high


def test_calibration_rows_and_a_file_of_weights(tmp_path, cli):
    a, b = weighted(cluster(6, rng=1), 1), weighted(haar(5, rng=2), 2)
    rng = np.random.default_rng(0)
    tables = every_pair(a, b, lambda i, j: 10**5 * (1 + i), rng, gain=0.7, offset=-0.05)
    tables["identical"] = [("x", "x", 0, 825_000), ("x", "x", 1, 175_000)]
    tables["orthogonal"] = [("x", "y", 0, 475_000), ("x", "y", 1, 525_000)]
    data = qs.from_records(**tables, design="all", weights=(a.weights, b.weights))
    estimate = data.mmd(2)
    assert estimate.value == pytest.approx(true_mmd(a, b), abs=0.005)
    assert abs(estimate.raw - true_mmd(a, b)) > 0.03
    assert data.wasserstein().value == pytest.approx(qs.wasserstein(a, b), abs=0.01)

    lines = [f"{n},{i},{w}" for n, e in (("a", a), ("b", b)) for i, w in enumerate(e.weights)]
    (tmp_path / "w.csv").write_text("\n".join(["ensemble,label,weight", *lines]))
    path = write(tmp_path / "r.csv", tables)
    assert "--design" in cli("analyze", path)[2]
    flags = "--design", "all", "--weights", tmp_path / "w.csv"
    for words in ((path, *flags, "--save", tmp_path / "t.npz"), (tmp_path / "t.npz",)):
        found = json.loads(cli("analyze", *words, "--json")[1])
        assert (found["value"], found["stderr"]) == pytest.approx((estimate.value, estimate.stderr))
    assert "know their own" in cli("analyze", tmp_path / "t.npz", *flags)[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a0,1\nb0,1", "name its columns"),
        ("label,weight\n0,1", "line 2 does not say whose"),
        ("label,weight\na0,n/a\nb0,1", "line 2: 'n/a' is not a number"),
        ("label,weight\na0,1\na0,2", "line 3 repeats"),
        ("label,weight\na0,1\nb0,-2", "line 3: the weight -2"),
    ],
)
def test_bad_files_of_weights(content, message, tmp_path):
    (tmp_path / "w.csv").write_text(content)
    path = write(tmp_path / "r.csv", {"ab": [("a0", "b0", 0, 9)]})
    with pytest.raises(ValueError, match=message):
        qs.load_records(path, weights=tmp_path / "w.csv")


@pytest.mark.parametrize("name", ["frequency", "num_shots", "Number of shots"])
def test_names_of_the_count_column(name, tmp_path):
    (tmp_path / "r.csv").write_text(f"first,second,outcome,{name}\na0,b0,0,90\na0,b0,1,10")
    assert qs.load_records(tmp_path / "r.csv").shots == 100
