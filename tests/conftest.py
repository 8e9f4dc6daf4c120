import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def data():
    """The folder of public data files; docs/development.md says what it holds."""
    folder = os.environ.get("QSWAP_TEST_DATA")
    if not folder:
        pytest.skip("QSWAP_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process, and return its exit code, output and errors."""
    from qswap.cli import main

    def run(*words):
        monkeypatch.setattr("sys.argv", ["qswap", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run
