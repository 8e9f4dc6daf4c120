"""The keywords that set a device up for one run, and so make it another run."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qswap._internal.arguments import whole

# Options are written to the run folder, where no credential may go.
_CREDENTIAL = re.compile(r"token|password|secret|api_?key|credential", re.IGNORECASE)


@dataclass(frozen=True)
class Settings:
    """A run's `options`, `qubits` and `parallel`, in the one form that its device gives them.

    Attributes:
        options: What the sampler or the backend is given.
        qubits: The physical qubits that may be used; None for any.
        parallel: The most tests side by side; None for as many as the chip holds well.
    """

    options: Mapping[str, Any] = field(default_factory=dict)
    qubits: tuple[int, ...] | None = None
    parallel: int | None = None

    @classmethod
    def from_json(cls, facts: Mapping[str, Any]) -> Settings:
        """Read settings as a run folder holds them."""
        qubits = facts.get("qubits")
        qubits = None if qubits is None else tuple(qubits)
        return cls(facts.get("options", {}), qubits, facts.get("parallel"))

    @property
    def suffix(self) -> str:
        """What they add to the text that is hashed for a run's name. The defaults add nothing."""
        if self == Settings():
            return ""
        cap = [] if self.parallel is None else [self.parallel]
        return " " + json.dumps([self.options, self.qubits, *cap], sort_keys=True)

    def differences(self, other: Settings) -> list[str]:
        """Name what sets these apart from a stored run's."""
        changed = []
        if self.options != other.options:
            changed.append("value of options")
        if self.qubits != other.qubits:
            changed.append("choice of qubits")
        if self.parallel != other.parallel:
            changed.append("value of parallel")
        return changed


def checked_parallel(parallel: int | None) -> int | None:
    """Check a call's cap on the tests that run side by side."""
    return None if parallel is None else whole("parallel", parallel, 1)


def plain_options(options: Any) -> dict[str, Any]:
    """Return a copy of the `options` keyword as JSON's values, which a run folder can hold."""
    if options is None:
        return {}
    if not (isinstance(options, Mapping) or hasattr(options, "model_dump")):
        raise ValueError(
            f'options must be a dict, such as {{"rep_delay": 1e-4}}, not a {type(options).__name__}.'
        )
    try:
        plain: dict[str, Any] = json.loads(json.dumps(options, default=_plain))
    except TypeError as error:
        raise ValueError(f"options are stored with the run, as JSON: {error}") from None
    if secret := next(filter(_CREDENTIAL.search, _names(plain)), None):
        raise ValueError(
            f"options are stored with the run, so they cannot hold {secret}. Give credentials to "
            "the provider or the backend itself."
        )
    return plain


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):  # One of IBM's classes of options.
        return value.model_dump(exclude_defaults=True)
    raise TypeError(f"a {type(value).__name__} has no such form. Set it on the backend itself.")


def _names(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        yield name
        if isinstance(value, Mapping):
            yield from _names(value)
