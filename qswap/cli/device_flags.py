"""Reading `--on-qubits` and `--option`."""

import json
import re
from collections.abc import Sequence
from typing import Any

# No chip has a qubit whose number is longer, and this keeps a mistyped range from filling memory.
_RANGE = re.compile(r"(\d{1,5})(?:-(\d{1,5}))?")


def qubit_list(text: str | None, flag: str = "--on-qubits") -> list[int] | None:
    """Read qubits as in 0,1,5-9."""
    if text is None:
        return None
    qubits: list[int] = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        if not span:
            raise ValueError(f"{flag} takes numbers and ranges, as in 0,1,5-9, not {text!r}.")
        qubits += span
    return qubits


def sampler_options(texts: Sequence[str] | None) -> dict[str, Any] | None:
    """Gather JSON objects, and pairs NAME=VALUE in which dots nest the names."""
    if not texts:
        return None
    options: dict[str, Any] = {}
    for text in texts:
        _merge(options, _one_option(text))
    return options


def _one_option(text: str) -> dict[str, Any]:
    value = _value(text)
    if isinstance(value, dict):
        return value
    path, equals, written = text.partition("=")
    if not equals:
        raise ValueError(
            f"--option takes NAME=VALUE, as in rep_delay=1e-4, or a JSON object, not {text!r}."
        )
    value = _value(written)
    for name in reversed(path.split(".")):
        value = {name.strip(): value}
    return value


def _value(text: str) -> Any:
    """Read JSON, or Python's True and False. Anything else is a string."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text


def _merge(options: dict[str, Any], more: dict[str, Any]) -> None:
    for name, value in more.items():
        if name not in options:
            options[name] = value
        elif isinstance(options[name], dict) and isinstance(value, dict):
            _merge(options[name], value)
        else:
            raise ValueError(f"--option sets {name} twice.")
