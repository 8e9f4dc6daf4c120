"""Results as tables in Jupyter."""

from collections.abc import Iterable, Sequence
from html import escape


def html_table(
    title: str,
    rows: Iterable[Sequence[object]],
    header: Sequence[object] = (),
    notes: Iterable[str] = (),
) -> str:
    """Write a result for `_repr_html_`. Everything is escaped, so users' labels stay text.

    Args:
        title: What the table shows.
        rows: The cells of each row, of which the first names it.
        header: The names of the columns, if they need any.
        notes: Sentences to put below.

    Returns:
        The HTML.
    """
    lines = [f"<p><strong>{escape(title)}</strong></p>", "<table>"]
    if header:
        lines.append(f"<thead><tr>{_cells('th', header)}</tr></thead>")
    lines.append("<tbody>")
    for name, *values in rows:
        lines.append(f"<tr>{_cells('th', [name])}{_cells('td', values)}</tr>")
    lines.append("</tbody></table>")
    lines += [f"<p>{escape(note)}</p>" for note in notes]
    # Jupyter would take what stands between two dollar signs for a formula.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(lines) + "</div>"


def _cells(tag: str, values: Iterable[object]) -> str:
    return "".join(
        f'<{tag} style="text-align: left">{escape(str(value))}</{tag}>' for value in values
    )
