import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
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


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("QSWAP_HOME", str(tmp_path / "home"))


@pytest.fixture
def ibm(tmp_path, monkeypatch):
    """A mock of IBM's service, with an account for it. No other address can be reached."""
    from helpers import ibm_mock
    from qiskit_ibm_runtime.api import client_parameters

    from qswap.execution import queue

    service, lookup = ibm_mock.Service(), socket.getaddrinfo

    def guarded(host, port, *rest, **options):
        assert (host, port) == ("127.0.0.1", service.server_port), f"{host}:{port} is off limits"
        return lookup(host, port, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("QISKIT_IBM", "IBM_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    environment = dict.fromkeys(("IAM_URL", "GLOBAL_SEARCH_URL", "GLOBAL_CATALOG_URL"), service.url)
    environment |= {"QISKIT_IBM_TOKEN": ibm_mock.TOKEN, "QISKIT_IBM_INSTANCE": ibm_mock.CRN}
    for name, value in (environment | {"HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(client_parameters, "default_runtime_url_resolver", lambda *_: service.url)
    monkeypatch.setattr(queue, "time", service.clock)
    yield service
    service.shutdown()
    service.server_close()
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        assert not any(key.encode() in file.read_bytes() for key in (ibm_mock.TOKEN, service.jwt))
