"""The progress bar that long work shows."""

import sys
from typing import Any

from tqdm import tqdm

# Matters of taste: short work shows no bar, and large counts are written as 1.5k or 2M.
_DELAY_SECONDS = 2
_LARGEST_PLAIN_TOTAL = 1000


def progress(total: float | None, unit: str, label: str) -> tqdm:
    """Return a bar that appears once work has taken a while, in a terminal or a notebook."""
    in_notebook = "ipykernel" in sys.modules
    in_terminal = sys.stderr is not None and sys.stderr.isatty()
    # Passing disable=False would override TQDM_DISABLE=1, which hides the bar everywhere.
    options: dict[str, Any] = {} if in_notebook or in_terminal else {"disable": True}
    return tqdm(
        total=total,
        unit=f" {unit}",
        desc=label,
        unit_scale=total is None or total > _LARGEST_PLAIN_TOTAL,
        delay=_DELAY_SECONDS,
        leave=False,
        **options,
    )
