"""How `make docs` builds the site. Its sources are the manual, the notebooks and the docstrings."""

import re

from sphinx.application import Sphinx

import qswap

project = "qswap"
release = qswap.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

# The source folder is the repository's root, so that links work there and on the site alike.
root_doc = "docs/index"
include_patterns = ["docs/**", "notebooks/*.ipynb", "CHANGELOG.md"]
myst_heading_anchors = 3
# The notebooks are stored with their outputs, and the tests run them.
nb_execution_mode = "off"

autodoc_default_options = {"members": True}
default_role = "code"
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme = "furo"
html_title = "qswap"
html_show_copyright = False

# Code in backticks; or else a bar, or a word's last underscore, which would be markup.
_MARKUP = re.compile(r"(`[^`]*`)|(\||_\b)")


def escape_prose(
    _app: Sphinx, _kind: str, _name: str, _member: object, _options: object, lines: list[str]
) -> None:
    """Keep kets and the like as they are written, since docstrings are plain text for `help`."""
    is_example = False
    for index, line in enumerate(lines):
        is_example = bool(line.strip()) and (is_example or line.lstrip().startswith(">>>"))
        if not is_example:
            lines[index] = _MARKUP.sub(lambda found: found[1] or "\\" + found[2], line)


def setup(app: Sphinx) -> None:
    """Escape each docstring before Napoleon, at priority 500, reads its sections."""
    app.connect("autodoc-process-docstring", escape_prose, priority=400)
