"""The progress bar that long work shows."""

import sys

from tqdm import tqdm


def progress(total: float | None, unit: str, label: str) -> tqdm:
    """Return a bar that appears after two seconds, in a terminal or a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total,
        unit=f" {unit}",
        desc=label,
        unit_scale=total is None or total > 1000,
        delay=2,
        leave=False,
        **({} if watched else {"disable": True}),  # TQDM_DISABLE=1 hides it everywhere.
    )
