"""Axes, legends and files."""

from pathlib import Path
from typing import Any

from qswap._internal import storage
from qswap._internal.arguments import extra

with extra("plot", "Plots"):
    from matplotlib.figure import Figure

# A matter of taste: sharp on a screen, and small enough to keep in a notebook.
_DOTS_PER_INCH = 130


def axes(ax: Any, three_d: bool = False) -> Any:
    """Return the user's Axes, or new ones. Flat Axes make way for a sphere."""
    if ax is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(4.6, 4.2 if three_d else 3.4), layout="constrained")
        return figure.add_subplot(projection="3d" if three_d else None)
    if three_d and ax.name != "3d":
        # The flat Axes remember their sphere, so that a second call draws on the same one.
        if not hasattr(ax, "qswap_sphere"):
            ax.set_visible(False)
            ax.qswap_sphere = ax.figure.add_subplot(ax.get_subplotspec(), projection="3d")
        return ax.qswap_sphere
    return ax


def panels(rows: int, columns: int) -> tuple[Figure, Any]:
    """Return a figure that opens no window, and its Axes in one list."""
    figure = Figure(figsize=(4.4 * columns, 3.6 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def legend(ax: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """Add a legend whose labels stay text, even with $ or a leading underscore."""
    placeholders = ["x"] * len(handles)
    box = ax.legend(handles, placeholders, fontsize="small", frameon=False, **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False)


def save(picture: Any, path: storage.PathLike) -> None:
    """Write a picture to a file, whole or not at all.

    Args:
        picture: A matplotlib Figure, or Axes, whose whole figure is written.
        path: The file. Its suffix gives the format, such as .png, .pdf or .svg; PNG if it has none.

    Raises:
        FileNotFoundError: If the file's folder does not exist.
        ValueError: If matplotlib knows no such format.
    """
    file_format = Path(path).suffix.removeprefix(".").lower() or "png"
    with storage.writing(path) as file:
        picture.figure.savefig(file, format=file_format, dpi=_DOTS_PER_INCH)
