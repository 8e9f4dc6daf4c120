"""Frozen dataclasses in a file: their fields as JSON, arrays and circuits.

Reading builds only classes that are marked `storable`, so a file can run no code. The names of
those classes and of their fields are part of the format: renaming one takes a migration, and a
new field needs a default.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from enum import Enum
from typing import Any

import numpy as np

_STORABLE: dict[str, Any] = {}


def storable[Kind: type](kind: Kind) -> Kind:
    """Mark a dataclass or an enum as one that files may hold."""
    _STORABLE[kind.__name__] = kind
    return kind


def encode(value: Any) -> tuple[Any, dict[str, np.ndarray], list[Any]]:
    """Split a value into a tree for JSON, and the arrays and circuits that the tree refers to."""
    arrays: dict[str, np.ndarray] = {}
    circuits: dict[int, Any] = {}

    def node(item: Any) -> Any:
        if isinstance(item, Enum):
            return {"type": type(item).__name__, "member": item.value}
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, np.ndarray):
            name = f"array{len(arrays)}"
            arrays[name] = item
            return {"array": name}
        if isinstance(item, tuple | list):
            return [node(each) for each in item]
        if isinstance(item, Mapping):
            return {"items": [node(pair) for pair in item.items()]}
        if _STORABLE.get(type(item).__name__) is type(item):
            parts = {field.name: node(getattr(item, field.name)) for field in fields(item)}
            return {"type": type(item).__name__, "fields": parts}
        if hasattr(item, "qubits"):
            circuits.setdefault(id(item), item)
            return {"circuit": list(circuits).index(id(item))}
        raise TypeError(f"A {type(item).__name__} cannot be stored. Mark its class as storable.")

    return node(value), arrays, list(circuits.values())


def decode(tree: Any, arrays: Mapping[str, np.ndarray], circuits: Sequence[Any] = ()) -> Any:
    """Invert `encode`. Lists come back as tuples."""

    def value(node: Any) -> Any:
        match node:
            case list():
                return tuple(map(value, node))
            case {"array": name}:
                return arrays[name]
            case {"circuit": index}:
                return circuits[index]
            case {"items": pairs}:
                return dict(map(value, pairs))
            case {"type": name} if name not in _STORABLE:
                raise ValueError(f"it holds a {name}, which this qswap does not know.")
            case {"type": name, "member": member}:
                return _STORABLE[name](member)
            case {"type": name, "fields": parts}:
                return _STORABLE[name](**{key: value(part) for key, part in parts.items()})
        return node

    return value(tree)
