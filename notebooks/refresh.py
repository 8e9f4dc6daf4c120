"""Run each notebook, and store it with its outputs."""

from pathlib import Path

import nbclient
import nbformat

for path in sorted(Path(__file__).parent.glob("*.ipynb")):
    notebook = nbformat.read(path, 4)
    nbformat.write(nbclient.execute(notebook, record_timing=False), path)
