"""Files that commands write, options that do not apply, and work that is told to stop."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import qswap as qs
from qswap._internal import storage

PAIR = "distance", "haar:3", "haar:3"


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("s.npz", states=qs.ensembles.haar(8).states.reshape(2, 4, 2))
    Path("g.qasm").write_text('OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; h q;')
    Path("c.json").write_text('{"00": 5}')
    Path("link.npz").symlink_to("s.npz")
    Path("folder.npz").mkdir()
    return {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("distance", "s.npz:0", "s.npz[1]", "--save", "s.npz"), "is an input"),
        (("distance", "s.npz:0", "s.npz:1", "--save", "link.npz"), "is an input"),
        (("distance", "g.qasm@0", "g.qasm@1", "--save", "g.qasm"), "is an input"),
        (("learn", "c.json", "--circuit", "g.qasm", "--save", "g.qasm"), "is an input"),
        (("learn", "c.json", "--save", "x.npz", "--save-model", "x.npz"), "two outputs"),
        ((*PAIR, "--save", "folder.npz"), "is a folder"),
        ((*PAIR, "--save", "results.csv"), "must end in .npz"),
        ((*PAIR, "--plot", "nowhere/a.png"), "no folder"),
        ((*PAIR, "--metric", "wasserstein", "--k", 3), "--k does not apply"),
        ((*PAIR, "--metric", "wasserstein", "--groups", 0.1), "--groups does not apply"),
        ((*PAIR, "--exact", "--test", "bell"), "--test does not apply"),
        ((*PAIR, "--error", "1e-9"), "error must be at least"),
        (("design", "haar:3", "--t", 0), "--t"),
        (("distance", "", "haar:3"), "source is empty"),
    ],
)
def test_a_refusal_comes_before_the_work(cli, inputs, words, message):
    code, out, error = cli(*words)
    assert code and not out and message in error
    assert all(path.read_bytes() == contents for path, contents in inputs.items())


def test_a_result_is_printed_though_saving_fails(cli, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    code, out, error = cli(*PAIR, "--save", tmp_path / "t.npz")
    assert code == 1 and "MMD-2" in out and "No space" in error
    assert cli("sample", "brickwork:2:1", "--out", tmp_path / "s.txt")[1].startswith("{")


def test_the_home_folder_and_other_formats(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    qs.ensembles.haar(2).save("~/x.npz")
    assert len(qs.Ensemble.load("~/x.npz")) == len(qs.load_ensemble(tmp_path / "x.npz")) == 2
    with pytest.raises(ValueError, match=r"as \.npz"):
        qs.ensembles.haar(2).save("~/x.csv")


def test_a_second_training_on_one_folder_is_refused(tmp_path):
    with storage.only_writer(tmp_path), pytest.raises(qs.BackendError, match="Another process"):
        qs.quddpm.train(qs.ensembles.haar(5), steps=1, store=tmp_path)


def command(*words):
    return subprocess.Popen(
        [sys.executable, "-m", "qswap", *map(str, words)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


@pytest.mark.acceptance
def test_a_long_simulation_says_so_and_stops_on_ctrl_c():
    words = "distance haar:2:5 cluster:2:5 --backend fake_guadalupe --shots 50000"
    with command(*words.split()) as process:
        assert "will take roughly" in process.stderr.readline()
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert process.wait(2) == 130


@pytest.mark.acceptance
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_worker_outlives_a_killed_study(tmp_path):
    with command("reproduce", "sample-complexity", "--out", tmp_path) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        time.sleep(15)
        workers = [Path(f"/proc/{pid}/cmdline") for pid in children.read_text().split()]
        process.kill()
    time.sleep(3)
    assert workers and not any(each.exists() and each.read_bytes() for each in workers)
