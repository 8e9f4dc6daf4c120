"""A call of a public function as a value, which can be performed, priced, submitted or prepared."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial, wraps
from types import UnionType
from typing import Any, get_args

from qswap._internal.errors import Pending
from qswap.execution.options import NOISE_KEYWORDS, RUN_KEYWORDS, SWAP_KEYWORDS
from qswap.execution.run import Run
from qswap.execution.task import Task

# What other libraries call qswap's keywords.
_SYNONYMS = {"seed": "rng", "random_state": "rng", "sampler": "backend", "device": "backend"}


@dataclass(frozen=True)
class Call[Result]:
    """A task, with the keywords that say where and how it runs."""

    task: Task[Any, Result]
    options: Mapping[str, Any]

    def perform(self) -> Result:
        """Run the task, and return its answer."""
        run = Run(self.task, **self.options)
        if not run.drive():
            assert run.store.path is not None
            raise Pending(run.store.path)
        return run.result()


@dataclass(frozen=True)
class Computation[Result]:
    """A call whose arguments ask for no circuit to run."""

    perform: Callable[[], Result]


def runs_circuits[**Arguments, Result](
    build: Callable[Arguments, Call[Result] | Computation[Result]],
) -> Callable[Arguments, Result]:
    """Turn a function that builds a call into the public one that performs it."""
    signature = inspect.signature(build, eval_str=True)
    (options,) = get_args(signature.parameters["run"].annotation)
    own = [name for name in signature.parameters if name not in ("self", "run")]
    keywords = dict.fromkeys([*own, *options.__annotations__])

    def checked(
        *arguments: Arguments.args, **given: Arguments.kwargs
    ) -> Call[Result] | Computation[Result]:
        check_keywords(build.__name__, given, keywords)
        return build(*arguments, **given)

    @wraps(build)
    def function(*arguments: Arguments.args, **given: Arguments.kwargs) -> Result:
        return checked(*arguments, **given).perform()

    explained = RUN_KEYWORDS
    if "mitigate" in options.__annotations__:
        explained += NOISE_KEYWORDS
    if "test" in options.__annotations__:
        explained += SWAP_KEYWORDS
    section = f"Keyword Args:\n{textwrap.indent(explained, '    ')}\nReturns:"
    function.__doc__ = inspect.cleandoc(build.__doc__ or "").replace("Returns:", section, 1)
    call = signature.return_annotation
    (result,) = get_args(get_args(call)[0] if isinstance(call, UnionType) else call)
    vars(function).update(build=checked, __signature__=signature.replace(return_annotation=result))
    return function


def call_of(function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Call[Any]:
    """Return what calling one of qswap's functions would do, without doing it."""
    if isinstance(function, partial):
        return call_of(function.func, function.args + arguments, {**function.keywords, **keywords})
    if inspect.ismethod(function):
        return call_of(function.__func__, (function.__self__, *arguments), keywords)
    if not hasattr(function, "build"):
        raise ValueError(
            f"{getattr(function, '__name__', repr(function))} is not one of qswap's functions that "
            "run circuits. Give one such as qswap.estimate_mmd, followed by its arguments."
        )
    call = function.build(*arguments, **keywords)
    if not isinstance(call, Call):
        raise ValueError(f"This call of {function.__name__} runs no circuit. Give it shots.")
    return call


def check_keywords(function: str, given: Collection[str], known: Collection[str]) -> None:
    """Refuse a keyword that is not known, and list those that are."""
    for name in given:
        if name in known:
            continue
        near = difflib.get_close_matches(_SYNONYMS.get(name, name), known, 1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise TypeError(
            f"{function} has no keyword {name!r}.{hint} Its keywords are {', '.join(known)}."
        )
