"""The options and the output that commands share."""

import json
import secrets
from collections.abc import Mapping
from typing import Annotated, Any

import typer


def count(text: str) -> int:
    """Parse a whole number as people type one: 20000, 20,000 or 2e4."""
    try:
        value = float(str(text).replace(",", ""))
    except ValueError:
        value = 0.5
    if not value.is_integer():
        raise typer.BadParameter(f"{text!r} is not a whole number.")
    return int(value)


def option(text: str, *names: str, **settings: Any) -> Any:
    """Declare an option with its help."""
    return typer.Option(*names, help=text, **settings)


SOURCE = "A file, a folder of OpenQASM files, or a family such as haar:200."
Source = Annotated[str, typer.Argument(help=SOURCE, show_default=False)]
Json = Annotated[bool, option("Print JSON instead of a table.", "--json")]
SeedOption = Annotated[int | None, option("Makes the result repeatable.", min=0)]
Normalize = Annotated[bool, option("Rescale states whose norm is not 1.", "--normalize")]


def some_seed(seed: int | None) -> int:
    """Return the user's seed, or a fresh one that the output can report."""
    return secrets.randbelow(10**9) if seed is None else seed


def show(table: Mapping[str, Any], record: Mapping[str, Any], as_json: bool) -> None:
    """Print `record` as JSON, or else `table` and the record's notes."""
    if as_json:
        print(json.dumps(record, indent=2))
        return
    width = max(map(len, table))
    for label, text in table.items():
        print(f"{label:<{width}}  {text}")
    for note in record.get("notes", ()):
        print(f"Note: {note}")
