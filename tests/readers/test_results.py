"""Results and counts as vendors, spreadsheets and people save them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import RuntimeEncoder

import qswap as qs

CASES = Path(__file__).with_name("cases")
WRITTEN = Path(__file__).with_name("written")
T = {"001": 50, "111": 50}


def counts(path, **options):
    return qs.load_samples(path, **options).get_counts()


@pytest.fixture
def typed(tmp_path):
    """Read text in which a slash parts the lines."""

    def read(text, **options):
        (tmp_path / "a.csv").write_text(text.replace(" / ", "\n") + "\n")
        return counts(tmp_path / "a.csv", **options)

    return read


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("job-result.json", {}),
        ("legacy-result.json", {}),
        ("braket-result.json", {}),
        ("register-lists.json", {}),
        ("tuple-counts.txt", {}),
        ("shots.b8", {"num_bits": 3}),
        ("first-bit-first.01", {}),
        ("first-bit-first.01", {"big_endian": True}),
        ("first-bit-first.npy", {"big_endian": True}),
        ("counter-lines.txt", {"pub": 0}),
    ],
)
def test_the_target_in_each_form(name, options):
    assert counts(CASES / name, **options) == T


@pytest.mark.parametrize(
    "path",
    sorted(WRITTEN.glob("*-short.*")) + sorted(WRITTEN.glob("*-long.*")),
    ids=lambda p: p.name,
)
def test_results_that_each_tool_wrote(path):
    outcomes = ["001", "111"] if "short" in path.name else ["0000000001", "1100000001"]
    found = counts(path, num_bits=len(outcomes[0]) if path.suffix.endswith("8") else None)
    assert sorted(found) == outcomes and sum(found.values()) == 24


def test_what_a_file_leaves_open_is_asked_for():
    assert counts(CASES / "register-values.csv", num_bits=3) == {"011": 4, "101": 4}
    assert counts(CASES / "mitigated-counts.json", shots=100).keys() == T.keys()
    packed = qs.load_samples(CASES / "packed-little.npy", num_bits=16, big_endian=True)
    assert {"x0 = 1", "x1 + x9 = 0"} <= {check.label for check in qs.clifford.learn(packed).checks}
    for name, options, message in [
        ("register-values.csv", {}, "num_bits="),
        ("shots.b8", {}, "num_bits="),
        ("mitigated-counts.json", {}, "shots="),
        ("counter-lines.txt", {}, "holds 2 sets of counts"),
        ("job-result.json", {"big_endian": True}, "always has bit 0 last"),
    ]:
        with pytest.raises(ValueError, match=message):
            counts(CASES / name, **options)


def test_reversed_bits_are_noticed(cli):
    words = "learn", CASES / "first-bit-first.npy", "--circuit", CASES / "target.qasm"
    assert "With their bits reversed, 100% would pass" in cli(*words)[1]
    assert "reversed" not in cli(*words, "--big-endian")[1]


def test_several_pubs_and_registers_are_chosen_by_name(tmp_path):
    circuit = QuantumCircuit(3)
    circuit.add_register(ClassicalRegister(1, "low"), ClassicalRegister(2, "high"))
    circuit.x([0, 1])
    circuit.measure(range(3), range(3))
    result = StatevectorSampler().run([(circuit, None, 5), (circuit, None, 7)]).result()
    (path := tmp_path / "job.json").write_text(json.dumps(result, cls=RuntimeEncoder))
    for source in result, path:
        with pytest.raises(ValueError, match=r"2 PUBs.*pub="):
            counts(source)
        with pytest.raises(ValueError, match=r"registers low, high.*register="):
            counts(source, pub=1)
        assert counts(source, pub=1, register="high") == {"01": 7}
        assert counts(source, pub=0, register=["low", "high"]) == {"011": 5}
    legacy = AerSimulator().run(circuit, shots=4).result()
    assert counts(legacy) == {"011": 4} and counts(legacy, register="high") == {"01": 4}
    circuit = QuantumCircuit(2)
    circuit.measure_all()
    assert qs.clifford.learn(StatevectorSampler().run([circuit]).result()).subspace.dimension == 0


def test_a_job_as_ibms_service_returns_it():
    from ibm_quantum_schemas.common import CompressedTensorModel

    def tensor(array):
        return CompressedTensorModel.from_numpy(np.array(array, bool)).model_dump()

    flips = [[[0, 0, 0]], [[1, 1, 0]]]
    read = np.array([[[1, 0, 0], [1, 1, 1]]] * 2) ^ flips
    job = {
        "schema_version": "v2.0",
        "data": [{"results": {"meas": tensor(read), "measurement_flips.meas": tensor(flips)}}],
        "passthrough_data": {"post_processor": {"twirling": True}},
    }
    assert counts(job) == {"001": 2, "111": 2}


def test_a_class_that_a_file_names_is_never_called(tmp_path):
    marker = tmp_path / "called"
    attack = {
        "__type__": "settings",
        "__module__": "pathlib",
        "__class__": "Path",
        "__value__": str(marker),
    }
    (tmp_path / "job.json").write_text(json.dumps(attack))
    with pytest.raises(ValueError, match="holds no shots"):
        counts(tmp_path / "job.json")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("bitstring,shots,probability / 00,100,0.75 / 11,100,0.25", {}, {"00": 75, "11": 25}),
        ("bitstring,shots,probability / 00,75,0.75 / 11,25,0.25", {}, {"00": 75, "11": 25}),
        ("bitstring;count / 00;2.000 / 11;15", {}, {"00": 2000, "11": 15}),
        ('bitstring,count / 00,"1,200" / 11,350', {}, {"00": 1200, "11": 350}),
        ("bitstring,percent / 00,75 / 11,25", {"shots": 8}, {"00": 6, "11": 2}),
        ("0,1 / 00,5 / 11,7", {}, {"00": 5, "11": 7}),
        ("0,1 / 1,1 / 1,1", {"header": True}, {"11": 2}),
        ("c[0],c[1] / 1,0 / 1,0", {}, {"01": 2}),
        ("q0,q1,count / 1,0,5 / 1,1,1", {}, {"01": 5, "11": 1}),
        ("job,bitstring,count / x,01,5 / y,01,2", {}, {"01": 7}),
        ("bitstring,note / 01, / 10,odd one / 01,", {}, {"01": 2, "10": 1}),
        ("bitstring,kept / 01,1 / 10,0", {"ignore": ["kept"]}, {"01": 1, "10": 1}),
        ("0 / 11", {"num_bits": 4, "base": 2}, {"0000": 1, "0011": 1}),
        ("'0011 / '0001", {}, {"0011": 1, "0001": 1}),
        ('="0011",2 / ="0001",3', {}, {"0011": 2, "0001": 3}),
        (",count / 0,3 / 1,4 / 2,5", {"num_bits": 2}, {"00": 3, "01": 4, "10": 5}),
        (",a,b / 7,True,False / 2,True,True", {}, {"10": 1, "11": 1}),
        (",bitstring,count / 0,00,5 / # 1,01,900 / 2,11,7", {}, {"00": 5, "11": 7}),
        ("bitstring,# / 00,400 / 11,40", {}, {"00": 400, "11": 40}),
        ("shots,bitstring / 0,00 / 1,11 / 2,11", {}, {"00": 1, "11": 2}),
        ("# q0 q1 q2 / 1 0 0 / 1 0 0", {}, {"001": 2}),
        (",0,1,2 / 0,1,0,0 / 1,1,0,0", {"big_endian": False}, {"100": 2}),
        ("bitstring\tcount / 00\t2.000 / 11\t15", {}, {"00": 2000, "11": 15}),
        ("0 0 10 / 1 1 11", {"num_bits": 2}, {"00": 10, "11": 11}),
        ("480 000 / 520 111", {}, {"000": 480, "111": 520}),
        ("{'00': 5, '11': 7, '00': 3}", {}, {"00": 8, "11": 7}),
        ('="0011" / ="0000"', {}, {"0011": 1, "0000": 1}),
        ("shots,3 / backend,fez / bitstring,count / 00,3", {}, {"00": 3}),
        ("Shots: 2 / 00 / 11 / 11", {}, {"00": 1, "11": 2}),
        ("01: 3 / 10: 4", {}, {"01": 3, "10": 4}),
    ],
)
def test_tables(typed, text, options, expected):
    assert typed(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("bitstring,percent / 00,75 / 11,25", {}, "shots="),
        ("0,1 / 1,1 / 1,1", {}, "header="),
        ("bitstring,kept / 01,1 / 10,0", {}, r"'kept' is not understood.*ignore="),
        ("q0,q1,kept / 0,1,1 / 1,0,0", {}, "'kept' is not understood"),
        ("bitstring,count,p / 00,75,0.5 / 11,25,0.5", {}, "disagree"),
        ("0 / 11", {"num_bits": 4}, "base=2"),
        ("bitstring / 1.01E+11", {}, "spreadsheet rounded"),
        ("bitstring;count / 00;2.000 / 11;5.000", {}, "decimal="),
        ("00 10 / 11 11", {}, "counts or more bits"),
        ("bitstring,count / 00,5 / 11,7,1 / 01,2", {}, "line 3 has a value too many"),
        ("bitstring,count / 00,n/a / 11,7", {}, "line 2"),
        ("0 / 100 / 111", {"num_bits": 3}, "header="),
        ("bitstring;count / 00;512.125 / 11;487.875", {}, "decimal="),
        ("id,bitstring / 1,00 / #2,11 / 3,11", {}, "comment or a row"),
        ("O101 / 0101", {}, "line 1"),
    ],
)
def test_what_is_unclear_is_named(typed, text, options, message):
    with pytest.raises(ValueError, match=message):
        typed(text, **options)


def test_workbooks_and_compressed_files(tmp_path):
    frame = pd.DataFrame({"bitstring": list(T), "count": list(T.values())})
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_csv(tmp_path / "a.csv.bz2")
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(json.dumps(T).encode()))
    assert [counts(path) for path in tmp_path.glob("a.*")] == [T] * 3
    frame.to_pickle(tmp_path / "b.pkl")
    with pytest.raises(ValueError, match="a pickle"):
        counts(tmp_path / "b.pkl")


def test_big_endian_in_memory():
    rows = np.array([[1, 0, 0], [1, 1, 1]] * 50)
    assert counts(rows, big_endian=True) == counts({"m": rows}) == T
    assert qs.clifford.learn(rows, big_endian=True).subspace == qs.clifford.learn(T).subspace


def test_too_many_lines_are_refused(tmp_path):
    (path := tmp_path / "bits.txt").write_text("1\n" * 11_000_001)
    with pytest.raises(ValueError, match="limit of 11,000,000 lines"):
        qs.load_samples(path)
