"""Axes, legends and files."""

from pathlib import Path
from typing import Any

from qswap._internal import storage
from qswap._internal.arguments import extra

with extra("plot", "Plots"):
    from matplotlib.figure import Figure


def axes(ax: Any, three_d: bool = False) -> Any:
    """Return the user's Axes, or new ones. Flat Axes make way for a sphere."""
    if ax is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(4.6, 4.2 if three_d else 3.4), layout="constrained")
        return figure.add_subplot(projection="3d" if three_d else None)
    if three_d and ax.name != "3d":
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
    texts = ax.legend(
        handles, ["x"] * len(handles), fontsize="small", frameon=False, **options
    ).get_texts()
    for text, label in zip(texts, labels, strict=True):
        text.set(text=str(label), parse_math=False)


def save(picture: Any, path: storage.PathLike) -> None:
    """Write a figure, or that of some Axes, in the format that the file's name gives."""
    with storage.writing(path) as file:
        picture.figure.savefig(file, format=Path(path).suffix[1:].lower() or "png", dpi=130)
