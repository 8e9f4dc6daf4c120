"""Every public name explains its arguments and its result, and its examples run."""

import dataclasses
import doctest
import importlib
import inspect
import pkgutil
import re

import numpy as np
import pytest

import qswap as qs


def public(owner, path):
    """Yield each function, class, method and property that can be reached from a module."""
    names = getattr(owner, "__all__", None) or [n for n in dir(owner) if not n.startswith("_")]
    for name in names:
        member = (
            inspect.getattr_static(owner, name) if inspect.isclass(owner) else getattr(owner, name)
        )
        member = getattr(member, "__func__", member)
        if inspect.ismodule(member):
            if member.__name__ == f"{owner.__name__}.{name}":
                yield from public(member, f"{path}.{name}")
        elif hasattr(member, "fget") or hasattr(member, "attrname"):
            yield f"{path}.{name}", member
        elif (inspect.isfunction(member) or inspect.isclass(member)) and belongs(member, owner):
            yield f"{path}.{name}", member
            if inspect.isclass(member):
                yield from public(member, f"{path}.{name}")


def belongs(member, owner):
    if inspect.ismodule(owner) and not hasattr(owner, "__all__"):
        return member.__module__ == owner.__name__
    return member.__module__.startswith("qswap")


PUBLIC = dict(public(qs, "qs"))


def gaps(member):
    text = inspect.getdoc(member) or ""
    if not text:
        yield "a docstring"
    if not callable(member) or (inspect.isclass(member) and "__init__" not in vars(member)):
        return
    signature = inspect.signature(member)
    names = [n for n in signature.parameters if n not in ("self", "cls") and n[0] != "_"]
    if hasattr(member, "build"):
        names += ["backend", "rng", "store", "fresh", "wait", "confirm", "executor"]
        names += ["options", "qubits"]
    yield from (name for name in names if not re.search(rf"^ +\**{name}: \S", text, re.MULTILINE))
    returns = inspect.isfunction(member) and signature.return_annotation not in (None, "None")
    if returns and names and "Returns:" not in text:
        yield "its result"


def test_every_public_name_explains_every_argument():
    assert len(PUBLIC) > 200 and dataclasses.is_dataclass(PUBLIC["qs.Estimate"])
    missing = {name: list(gaps(member)) for name, member in PUBLIC.items()}
    assert {name: found for name, found in missing.items() if found} == {}


def with_examples():
    modules = pkgutil.walk_packages(qs.__path__, "qswap.")
    for module in (importlib.import_module(m.name) for m in modules if "__main__" not in m.name):
        yield from (test for test in doctest.DocTestFinder().find(module) if test.examples)


EXAMPLES = {test.name: test for test in with_examples()}


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = EXAMPLES[name]
    test.globs = {"qs": qs, "np": np}
    assert doctest.DocTestRunner().run(test).failed == 0


def test_the_main_functions_have_an_example():
    main = {
        "mmd",
        "wasserstein",
        "estimate_mmd",
        "estimate_wasserstein",
        "prepare",
        "learn",
        "train",
    }
    assert main <= {name.rpartition(".")[2] for name in EXAMPLES}
