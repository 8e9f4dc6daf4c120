import json

import pytest
from helpers import ROOT
from helpers.reference import chance_of_zero
from qiskit import qasm2
from qiskit.quantum_info import Statevector

import qswap as qs
from qswap.readers.circuits import read_circuits

CIRCUITS = ROOT / "circuits"
EXPECTED = json.loads((CIRCUITS / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_reference_circuits(name):
    case, (circuit,) = EXPECTED[name], read_circuits(CIRCUITS / name)
    built = qs.swap_test(*(qs.Ensemble(case[side], normalize=True) for side in "ab"))
    assert chance_of_zero(circuit) == pytest.approx((1 + case["overlap"]) / 2)
    assert Statevector(circuit.remove_final_measurements(inplace=False)).equiv(
        Statevector(built.remove_final_measurements(inplace=False))
    )
    assert qasm2.dumps(built).count("cswap ") == circuit.count_ops()["cswap"]
