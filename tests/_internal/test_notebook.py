"""Results render as tables in Jupyter, with the figures of their printed form."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import qswap as qs

A, B = qs.ensembles.cluster(6, rng=1), qs.ensembles.circular(6, rng=2)
RESULTS = {
    "estimate": lambda: qs.estimate_mmd(A, B, shots=2000, rng=0),
    "corrected": lambda: qs.estimate_mmd(A, B, shots=4000, backend="fake_manila", rng=0),
    "range": lambda: qs.estimate_wasserstein(A, B, shots=100, rng=0),
    "hierarchy": lambda: qs.hierarchy(A, B, max_k=3, samples=False),
    "tested hierarchy": lambda: qs.estimate_hierarchy(A, B, max_k=2, samples=True, rng=0),
    "witness": lambda: qs.witness(A, B),
    "measured witness": lambda: qs.estimate_witness(A, B, rng=0),
    "preview": lambda: qs.plan(qs.estimate_mmd, A, B, backend="fake_manila"),
    "check": lambda: qs.check_backend(backend="fake_manila", shots=2000, rng=0),
    "shots": lambda: qs.shots_needed(A, B, error=0.2, rng=0),
}


def decimals(text):
    return set(re.findall(r"\d+\.\d+", text))


def shown(result):
    return " ".join(ElementTree.fromstring(f"<p>{result._repr_html_()}</p>").itertext())


@pytest.mark.parametrize("name", RESULTS)
def test_a_table_has_the_printed_figures(name):
    result = RESULTS[name]()
    assert "<td" in result._repr_html_()
    assert decimals(repr(result)) <= decimals(shown(result))


def test_users_text_stays_text():
    text = "<img src=x onerror=alert(1)> & co"
    estimate = replace(RESULTS["estimate"](), name=text, method=text, notes=(text,))
    assert "<img" not in estimate._repr_html_()
    assert shown(estimate).count(text) == 3
